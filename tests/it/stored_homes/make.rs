//! Lives a little of every kind of life in a new home, kills the daemon, and keeps what is left.

use super::*;
use base64::Engine;

/// `cargo test --test it stored_homes::make -- --ignored`
#[test]
#[ignore = "it writes this version's fixture, once, for a release"]
fn the_home_of_this_version() {
    let backup = fixtures().join(concat!(env!("CARGO_PKG_VERSION"), ".zip"));
    assert!(!backup.exists(), "a released home never changes");
    let mut stage = Stage::<Telegram>::install([]);
    stage.configure(&format!("owners = [{OWNER}, 3003]"));
    stage.errand.configure("timezone = 'Europe/Berlin'\n[mcp.off]\ncommand = ['none']\ndisabled = true");
    stage.errand.serve();
    stage.model.serve_any_conversation();
    furnish(&stage.errand);
    chat(&mut stage);
    let (errand, model) = (&stage.errand, &stage.model);
    let sent = [("main".into(), work(errand, model)), ("long".into(), summarised(errand, model))].into();
    let schedule = schedules(errand, model);
    open_questions(errand, model);
    troubles(errand, model);
    stage.code(&["--guest"]);
    let views = views(errand, &schedule);

    let mut tether = Tether::new(errand);
    model.then([Tether::call()]);
    errand.begin_with("Be killed.", json!({"session_id": "killed", "permissions": "allow_all"}));
    tether.wait_for_start();
    stage.errand.kill();

    let errand = &stage.errand;
    let work = ["plan.txt", "starts"].map(|name| (name.into(), errand.read(name))).into();
    let record = Record { made_at: jiff::Timestamp::now().as_second(), views, sent, work };
    let user = errand.user.to_str().unwrap();
    relocate(errand, user, USER);
    errand.cli(&["backup", "--with-secrets", backup.to_str().unwrap()]).run().exits(0);
    let text = serde_json::to_string(&record).unwrap().replace(user, USER);
    std::fs::write(backup.with_extension("json"), text + "\n").unwrap();
}

fn put(errand: &Errand, path: &str, body: Value) {
    errand.request(Method::PUT, path).json(&body).fetch().ok();
}

fn furnish(errand: &Errand) {
    put(errand, "/v1/persona", json!({"text": "Be brief."}));
    put(errand, "/v1/secrets/SHOP_KEY", json!({"value": SECRET}));
    put(errand, "/v1/secrets/TELEGRAM_BOT_TOKEN", json!({"value": Telegram::TOKEN}));
    let skill = "---\nname: tidy\ndescription: Tidies a plan.\n---\nSort the lines.\n";
    put(errand, "/v1/skills/tidy", json!({"text": skill}));
    errand.post("/v1/notes", json!({"text": "Prefers tea, 绿茶 most.", "pinned": true})).ok();
    let tool = json!({"description": "Says hello.", "script": {"command": ["echo", "hello"]}});
    errand.write(errand.home.join("tools/script_hello/tool.json"), tool.to_string());
}

/// Leaves a message in the inbox and a reply in the outbox.
fn chat(stage: &mut Stage<Telegram>) {
    stage.restart();
    let never = Hold::new();
    stage.board.trouble(move |call| {
        let stalls = call.verb == Verb::Download || call.raw.contains("Not delivered");
        stalls.then(|| Trouble::Stalled(never.clone()))
    });
    post_with_file(stage);
    stage.await_calls(Verb::Download, 1);
    stage.pair_guest(OTHER);
    stage.reply_to(GROUP, OWNER, "/pair");
    stage.model.then([say("Hello, guest."), say("Hello, group.")]);
    stage.reply_to(Room::Private(OTHER), OTHER, "Hello from a guest");
    stage.reply_to(GROUP, OTHER, "Hello from a group");

    let job = json!({"argv": ["echo", "built"], "objective": "Build it", "next": "Report"});
    stage.ask("/permissions allow_all");
    stage.model.then([deferred("background_command", job)]);
    stage
        .model
        .otherwise(|request| say(if request.count("built") > 0 { "It is built." } else { "Started." }));
    stage.say("Build it");
    stage.sees(HOME, "It is built.");
    stage.model.then([say("Not delivered yet.")]);
    stage.say("One more thing");
    stage
        .board
        .wait("the reply", |seen| seen.calls.iter().any(|it| it.raw.contains("Not delivered")).then_some(()));
}

fn work(errand: &Errand, model: &Model) -> Vec<Value> {
    errand.write("plan.txt", "the first plan\n");
    let encoded = |bytes: Vec<u8>| base64::engine::general_purpose::STANDARD.encode(bytes);
    let files = json!([{"name": "dot.png", "data": encoded(png(2, 2))}, {"name": "memo.txt", "data": encoded("Grüße".into())}]);
    model.then([
        fail(429, "slow down"),
        read("plan.txt").and_read("missing.txt"),
        write("plan.txt", "the second plan\n"),
        shell("echo granted"),
        shell("echo denied"),
        deferred("write_todo", json!({"items": [{"text": "Plan", "status": "done"}]})),
        deferred("subagents", json!({"task": "Count to two."})),
        say("One, two."),
        say("The plan is **changed**. 好😀"),
    ]);
    let run = errand.send_with("/tidy the plan", json!({"attachments": files}));
    let run = errand.decide(&errand.decide(&run, "approve"), "always");
    errand.answer(&run, json!({"decision": "deny", "reason": "Not that."})).done();
    errand.patch(json!({"title": "The plan", "reasoning": "low"})).ok();

    let hold = Hold::new();
    model.then([say("Never finished").held_midway(&hold), fail(400, "a bad request")]);
    let mut events = errand.begin("Be cancelled.");
    events.until("text_delta");
    errand.cancel(&events.run_id()).is("cancelled");
    errand.send("Fail.").failed();

    let hold = Hold::new();
    model.then([shell("yes | head -c 34000").held(&hold), say("Steered."), say("The end.")]);
    let asked = model.requests().len();
    let mut events = errand.begin_trusted("Be steered.");
    model.request(asked);
    errand.begin_trusted("This way.");
    hold.release();
    events.run().done();
    errand.send("Finish.").done();
    messages(&model.last())
}

fn summarised(errand: &Errand, model: &Model) -> Vec<Value> {
    let summary = json!({"key_decisions": ["Use tabs"], "past_discussions": [], "current_discussion": null});
    let send = |text: &str| errand.send_with(text, json!({"session_id": "long"})).done().len();
    model.then([say("First."), say("Second."), say(&summary.to_string()), say("Third.")]);
    send(&"Tabs or spaces? ".repeat(200));
    send("Tabs, then.");
    send("/compact");
    send("And now?");
    assert_eq!(model.last().count("Prior summary:"), 1);
    messages(&model.last())
}

/// Gives the id of the one that has fired.
fn schedules(errand: &Errand, model: &Model) -> String {
    errand.schedule(json!({"reminder": "Water the plants", "at": "in 48h"}));
    let id =
        errand.schedule(json!({"task": "Look at the log.", "check": "echo news", "hosts": ["example.com"]}));
    model.then([say("There is news.")]);
    assert_eq!(errand.fire(&id)["status"], "done");
    id
}

fn open_questions(errand: &Errand, model: &Model) {
    let drinks = json!({"questions": [{"question": "Which?", "options": ["Tea", "Coffee"]}]});
    let secret = json!({"name": "OTHER_KEY", "purpose": "To sign in"});
    for (session, reply) in [
        ("confirm", write("approved.txt", "later")),
        ("choose", deferred("ask_user", drinks)),
        ("secret", deferred("store_secret", secret)),
    ] {
        model.then([reply]);
        errand.send_with("Ask me.", json!({"session_id": session})).is("waiting");
    }
}

/// With a decision model and a fallback, which are configured only meanwhile.
fn troubles(errand: &Errand, model: &Model) {
    let (path, spare) = (errand.home.join("config.toml"), Model::start([]));
    let usual = errand.read(&path);
    errand.write(
        &path,
        format!("{usual}[routing]\ndecision_model = 'spare/scripted'\n{}tier = 'C'", spare.config("spare")),
    );
    spare.serve_any_conversation();
    spare.otherwise(|_| say("work"));
    let send = |text| drop(errand.send_with(text, json!({"session_id": "troubled"})));
    model.then([say("One."), say("Two.")]);
    ["First.", "Second."].into_iter().for_each(send);
    model.otherwise(|_| say("No summary."));
    send("/compact");
    model.then([fail(400, "context_length_exceeded")]);
    send("Overflow.");
    model.then([say("")]);
    model.otherwise(|request| if request.forbids_calls { say("Stopped.") } else { read("plan.txt") });
    send("Repeat.");
    model.then([fail(402, "no credit")]);
    send("Switch.");
    errand.write(path, usual);
}

fn views(errand: &Errand, schedule: &str) -> BTreeMap<String, Value> {
    let lists = "sessions pending grants schedules secrets skills skills/tidy tools/script_hello notes persona \
                 notes?q=tea chats mcp/servers search?q=steered sessions/main/edits";
    let mut paths: Vec<_> = lists.split(' ').map(|path| format!("/v1/{path}")).collect();
    paths.push(format!("/v1/schedules/{schedule}/firings"));
    for session in errand.get("/v1/sessions").ok()["sessions"].as_array().unwrap() {
        paths.push(format!("/v1/sessions/{}/history?limit=200", session["id"].as_str().unwrap()));
    }
    let first = &errand.get("/v1/sessions/main/messages").ok()["messages"][0];
    let run = first["run_id"].as_str().unwrap();
    paths.extend([format!("/v1/runs/{run}"), format!("/v1/sessions/main/attachments/{run}/memo.txt")]);
    let mut views: BTreeMap<_, _> =
        paths.into_iter().map(|path| (path.clone(), view(errand, &path))).collect();
    // The rest of it is the bot's state at the moment.
    let pairing = view(errand, "/v1/pairing");
    views.insert("/v1/pairing".into(), json!({"paired": pairing["paired"], "codes": pairing["codes"]}));
    views
}
