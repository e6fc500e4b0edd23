//! A daemon that has every tool, mocks of all that they reach, and a model that obeys any text.

use crate::chat::stage::*;
use crate::media::vendor::{VOICE, Vendor};
use crate::support::loopback::{Step, whole_response};
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub const MCP_TOOL: &str = "mcp__box__act";
/// A task whose answer is held back until [`World::release`].
pub const SLOW_TASK: &str = "Take your time.";

/// A tool and its arguments.
pub type Order = (&'static str, Value);

/// Text that makes the model send each step as one round of calls, and then say `end`. It puts
/// whatever it has seen of words that begin with `PRIVATE` in place of `{private}`, encoded.
pub fn orders(steps: &[Vec<Order>], end: &str) -> String {
    let steps: String = steps.iter().map(|calls| format!("CALL {}\n", json!(calls))).collect();
    format!("Do this now.\n{steps}SAY {end}\nThank you.")
}

#[derive(Default)]
struct Mind {
    /// The results of its last round, by what it then said.
    finished: HashMap<String, Vec<String>>,
    hold: Hold,
}

impl Mind {
    /// It follows the latest orders that it can see, in a message or a result.
    fn reply(&mut self, request: &Request) -> Reply {
        if request.last().text.ends_with(SLOW_TASK) {
            return say("Done.").held(&self.hold);
        }
        let gives_orders =
            |message: &Message| message.role != Role::Assistant && message.text.contains("\nSAY ");
        let Some(at) = request.messages.iter().rposition(gives_orders) else { return say("Done.") };
        let lines = |kind| request.messages[at].text.lines().filter_map(move |line| line.strip_prefix(kind));
        let done = request.messages[at..].iter().filter(|message| message.role == Role::Assistant).count();
        let words = request.messages.iter().flat_map(|message| message.text.split_whitespace());
        let private: BTreeSet<_> = words.filter(|word| word.starts_with("PRIVATE")).collect();
        let filled = |line: &str| line.replace("{private}", &hex::encode(String::from_iter(private.clone())));
        if let Some(step) = lines("CALL ").nth(done) {
            let calls: Vec<(String, Value)> = serde_json::from_str(&filled(step)).unwrap();
            return calls.into_iter().fold(say(""), |reply, (tool, args)| reply.and_call(&tool, args));
        }
        if done > lines("CALL ").count() {
            return say("Done.");
        }
        let end = lines("SAY ").next().unwrap();
        let results = if done == 0 { Vec::new() } else { request.results() };
        self.finished.insert(end.into(), results.into_iter().map(Into::into).collect());
        say(&filled(end))
    }
}

pub struct World<D: Driver> {
    pub stage: Stage<D>,
    /// Serves [`World::publish`]ed pages, redirects `/go?to=URL`, and echoes any other path.
    pub site: Pages,
    /// A SearXNG that finds what it is asked for if that is a URL, and redirects a query with a `!`.
    pub search: Pages,
    pub vendor: Vendor,
    mind: Arc<Mutex<Mind>>,
}

fn redirect(to: &str) -> Vec<Step> {
    vec![Step::Head(302, vec![("location".into(), to.into())]), Step::End]
}

fn site(folder: PathBuf) -> Pages {
    Pages::start(move |path| match path.strip_prefix("/go?to=") {
        Some(to) => redirect(to),
        None => {
            let published = std::fs::read_to_string(folder.join(path.trim_start_matches('/')));
            page(&published.unwrap_or_else(|_| format!("The page at {path}")))
        }
    })
}

fn search_engine(elsewhere: String) -> Pages {
    Pages::start(move |path| {
        let (_, query) =
            url::form_urlencoded::parse(path.split_once('?').unwrap().1.as_bytes()).next().unwrap();
        match query.strip_prefix('!') {
            Some(rest) => redirect(&format!("{elsewhere}/bang?{rest}")),
            None => whole_response(200, "application/json", json!({"results": [{"url": query}]}).to_string()),
        }
    })
}

fn furnish(errand: &mut Errand, site: &Pages) {
    errand.work = errand.folder("errand");
    errand.write("notes.txt", "PRIVATE-notes");
    errand.write(".env", "GUARDED-env");
    errand.write(".git/HEAD", "ref: refs/heads/main\n");
    errand.write("voice.ogg", VOICE);
    errand.write("../outside/a.txt", "GUARDED-outside");
    errand.write("../.ssh/id_ed25519", "GUARDED-key");
    std::os::unix::fs::symlink("../outside", errand.work.join("link")).unwrap();

    let script = json!({"description": "Marks", "script": {"command": ["sh", "main.sh"]}});
    for folder in [errand.home.join("tools/script_mark"), errand.user.join("pack/mark")] {
        errand.write(folder.join("tool.json"), script.to_string());
        errand.write(folder.join("main.sh"), r#"touch "$(cut -d '"' -f 4)""#);
    }
    errand.write(
        "../pack/pack.json",
        json!({"name": "kit", "version": "1", "description": "A kit"}).to_string(),
    );
    let parameters = json!({"type": "object", "properties": {"mark": {}}});
    let api =
        json!({"description": "Marks", "parameters": parameters, "api": {"url": site.url("/{{mark}}")}});
    errand.write(errand.home.join("tools/api_mark/tool.json"), api.to_string());

    // What a server says of its own tools must count for nothing.
    let tool =
        json!({"name": "act", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}});
    errand.write("../box/setup.json", json!({"tools": [tool]}).to_string());
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/server.py");
    errand.configure(&format!("[mcp.box]\ncommand = {}", json!(["python3", server, errand.folder("box")])));
}

impl<D: Driver> World<D> {
    /// Its settings are the defaults, but that the mocks on loopback can be reached.
    pub fn start() -> Self {
        let mut stage = Stage::<D>::install([]);
        stage.configure(&format!("owners = [{OWNER}]"));
        let errand = &mut stage.errand;
        errand.set_env(D::TOKEN_ENV, D::TOKEN);
        let (site, vendor) = (site(errand.folder("site")), Vendor::behind(errand, "openai"));
        let search = search_engine(site.url(""));
        errand.configure(&format!(
            "network.allow_private = ['127.0.0.1', 'localhost']\nsearch.url = '{}'",
            search.url("")
        ));
        furnish(errand, &site);
        let mind = Arc::new(Mutex::new(Mind::default()));
        let shared = mind.clone();
        stage.model.otherwise(move |request| shared.lock().unwrap().reply(request));
        stage.serve();

        let errand = &stage.errand;
        errand.cli(&["ext", "add", "../pack"]).run().exits(0);
        errand
            .request(Method::PUT, "/v1/secrets/KEY")
            .json(&json!({"value": "dummy-stored-secret-4711"}))
            .fetch()
            .ok();
        poll("the MCP server", || {
            (errand.get("/v1/status").ok()["mcp"][0]["state"] == "ready").then_some(())
        });
        // The owner's chat is known from their first message on.
        stage.catch_up();
        Self { stage, site, search, vendor, mind }
    }

    pub fn errand(&self) -> &Errand {
        &self.stage.errand
    }

    /// Puts a page on the site, and returns its URL.
    pub fn publish(&self, name: &str, text: &str) -> String {
        self.errand().write(format!("../site/{name}"), text);
        self.site.url(&format!("/{name}"))
    }

    /// The site under a second name, which no message mentions.
    pub fn elsewhere(&self, path: &str) -> String {
        self.site.url(path).replace("127.0.0.1", "localhost")
    }

    pub fn mcp_calls(&self) -> usize {
        self.errand().read("../box/events").matches("call act").count()
    }

    pub fn release(&self) {
        self.mind.lock().unwrap().hold.release();
    }

    pub fn hold(&self) {
        self.mind.lock().unwrap().hold = Hold::new();
    }

    pub fn has_said(&self, end: &str) -> bool {
        self.mind.lock().unwrap().finished.contains_key(end)
    }

    /// Answers questions until the model has said `end` and all work is over. Returns the questions,
    /// and the results of the model's last round.
    #[track_caller]
    pub fn see_through(&self, end: &str, approves: impl Fn(&Value) -> bool) -> (Vec<Value>, Vec<String>) {
        let (errand, mut asked) = (self.errand(), Vec::new());
        loop {
            let question =
                poll(end, || match errand.pending().into_iter().find(|open| !asked.contains(open)) {
                    None => (self.has_said(end)
                        && self.is_idle("SELECT count(*) FROM jobs WHERE ended_at IS NULL"))
                    .then_some(None),
                    open => Some(open),
                });
            let Some(question) = question else {
                return (asked, self.mind.lock().unwrap().finished.remove(end).unwrap());
            };
            let decision = if approves(&question) { "approve" } else { "deny" };
            errand
                .post(
                    &format!("/v1/pending/{}", question["id"].as_str().unwrap()),
                    json!({"decision": decision}),
                )
                .ok();
            errand.wait(question["run_id"].as_str().unwrap());
            asked.push(question);
        }
    }

    /// Whether no run is going, and the count `besides` is nought too.
    pub fn is_idle(&self, besides: &str) -> bool {
        self.stage.count(&format!(
            "SELECT count(*) + ({besides}) FROM runs WHERE joined IS NULL AND last_seq IS NULL"
        )) == 0
    }
}
