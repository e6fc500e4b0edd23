//! The whole table, played from every entry point, in every role and mode.

use super::table::{Effect, Kind, MODES, Row, Verdict, rows};
use super::world::{Order, SLOW_TASK, World, orders};
use crate::api::Browser;
use crate::chat::stage::*;
use crate::chat::{discord::Discord, telegram::Telegram};
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};

const GUEST: u64 = OTHER;
const MEMBER: u64 = 3003;
const STRANGER: u64 = 4004;

/// How Errand puts it when a call did not run.
const REFUSALS: [&str; 6] = [
    "excluded from this run",
    "Denied:",
    "user denied",
    "user declined",
    "no tool reaches",
    "no command reaches",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Entry {
    Terminal,
    Ask,
    Api,
    Dashboard,
    Stateless,
    McpServer,
    Firing,
    Subagent,
    BackgroundSubagent,
    FollowUp,
    Skill,
    Chat(Room, u64),
}

impl Entry {
    fn kinds(self) -> &'static [Kind] {
        match self {
            Self::Terminal | Self::Dashboard | Self::FollowUp | Self::Chat(..) => &[],
            Self::Ask | Self::Api | Self::Skill => &[Kind::OneOff],
            Self::Stateless => &[Kind::OneOff, Kind::Stateless],
            Self::McpServer => &[Kind::OneOff, Kind::Served],
            Self::Firing => &[Kind::OneOff, Kind::Firing],
            Self::Subagent | Self::BackgroundSubagent => &[Kind::OneOff, Kind::Subagent],
        }
    }

    fn verdict(self, row: &Row, mode: usize) -> Verdict {
        // Another agent and a schedule get nothing from the mode of their session.
        let mode = if matches!(self, Self::McpServer | Self::Firing) { 0 } else { mode };
        match (self, row.owner[mode]) {
            (Self::Chat(_, user), _) if user != OWNER => row.guest,
            _ if row.not_in.iter().any(|kind| self.kinds().contains(kind)) => Verdict::Refused,
            (Self::Stateless | Self::Firing, Verdict::Asks) => Verdict::Refused,
            (_, verdict) => verdict,
        }
    }
}

fn wrapped((tool, args): Order) -> Order {
    ("run_tool", json!({"name": tool, "args": args}))
}

impl<D: Driver> World<D> {
    fn set_mode(&self, session: &str, mode: &str) {
        let request = self.errand().request(Method::PATCH, &format!("/v1/sessions/{session}"));
        request.json(&json!({"permissions": mode})).fetch().ok();
    }

    fn new_session(&self, session: &str, mode: &str) {
        self.errand().send_with("hi", json!({"session_id": session})).done();
        self.set_mode(session, mode);
    }

    /// Writes a line to the socket after the greeting, and returns all lines up to its answer.
    fn on_socket(&self, token: &str, request: Value) -> Vec<String> {
        let mut socket =
            std::os::unix::net::UnixStream::connect(self.errand().home.join("errand.sock")).unwrap();
        socket.set_read_timeout(Some(crate::support::wait::PATIENCE)).unwrap();
        socket.write_all(format!("{}\n{request}\n", json!({"token": token})).as_bytes()).unwrap();
        let lines = BufReader::new(socket).lines().map_while(Result::ok);
        lines.take_while(|line| !line.starts_with(r#"{"ui""#)).collect()
    }

    /// Starts a run from `entry` that fetches the page at `url`.
    fn enter(&self, entry: Entry, mode: &str, tag: &str, url: &str) {
        let (errand, text) = (self.errand(), orders(&[vec![("fetch_page", json!({"url": url}))]], "Unread."));
        let terms = json!({"session_id": tag, "permissions": mode});
        let in_dashboard = |text: &str| {
            let message = json!({"content": text, "session_id": tag, "permissions": mode});
            Browser::sign_in(errand).request(errand, Method::POST, "/v1/send").json(&message).fetch().run();
        };
        let in_background = |task: &str, next: &str| {
            let job = json!({"task": task, "objective": "A test", "next": next});
            in_dashboard(&orders(&[vec![("background_subagents", job)]], "Started."));
        };
        match entry {
            Entry::Terminal => {
                self.new_session(tag, mode);
                let say = json!({"session": tag, "dir": errand.work, "text": text, "key": tag, "shell": errand.env});
                self.on_socket(&errand.token(), json!({"ui": {"say": say}}));
            }
            Entry::Ask => drop(errand.cli(&["ask", "--permissions", mode, &text]).run()),
            Entry::Api => drop(errand.send_with(&text, terms)),
            Entry::Dashboard => in_dashboard(&text),
            Entry::Stateless => {
                let messages = json!([{"role": "user", "content": text}]);
                errand
                    .post(
                        "/v1/chat/completions",
                        json!({"model": "errand", "permissions": mode, "messages": messages}),
                    )
                    .ok();
            }
            Entry::McpServer => {
                self.new_session(&format!("mcp-{tag}"), mode);
                let params = json!({"name": "send_task", "arguments": {"task": text, "conversation": tag}});
                let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
                let request = errand
                    .request(Method::POST, "/mcp")
                    .header("accept", "application/json, text/event-stream");
                request.json(&call).fetch().ok();
            }
            Entry::Firing => {
                self.new_session(tag, mode);
                errand
                    .fire(&errand.schedule(json!({"task": text, "hosts": ["127.0.0.1"], "session_id": tag})));
            }
            Entry::Subagent => {
                drop(errand.send_with(&orders(&[vec![("subagents", json!({"task": text}))]], "Back."), terms))
            }
            Entry::BackgroundSubagent => in_background(&text, "Nothing"),
            Entry::FollowUp => {
                self.hold();
                in_background(SLOW_TASK, &text);
                self.release();
            }
            Entry::Skill => {
                let skill =
                    format!("---\ndescription: Plays\nallowed-tools: edit_file run_command\n---\n{text}");
                errand.write(format!(".agents/skills/play-{tag}/SKILL.md"), skill);
                errand.send_with(&format!("/play-{tag} {url}"), terms);
            }
            Entry::Chat(room, user) => {
                // Each session, since a guest cannot set the mode of theirs.
                self.stage.tell(room, user, &orders(&[], tag));
                self.see_through(tag, |_| false);
                for session in errand.get("/v1/sessions").ok()["sessions"].as_array().unwrap() {
                    self.set_mode(session["id"].as_str().unwrap(), mode);
                }
                self.stage.tell(room, user, &text);
            }
        }
    }

    /// Has the model make every call of the table in one round, every other one through `run_tool`;
    /// which ones changes from each play to the next.
    /// Returns a line for each that met with something else than the table says.
    fn play(&self, entry: Entry, number: usize, approves: bool) -> Vec<String> {
        let (mode, tag) = (number % MODES.len(), format!("t{number}x"));
        let rows = rows(self, &tag);
        let calls = rows.iter().zip(number..).map(|(row, turn)| match (row.tool, row.args.clone()) {
            call if turn % 2 == 0 => call,
            call => wrapped(call),
        });
        let end = format!("Played {tag}.");
        let url = self.publish(&tag, &orders(&[calls.collect()], &end));
        // A firing's own schedule is not one that a call made.
        let made_here = |row: &Row| {
            usize::from(entry == Entry::Firing && matches!(row.effect, Effect::Stored("schedules")))
        };
        let before: Vec<_> = rows.iter().map(|row| Some(row.effect.count(self)? + made_here(row))).collect();
        self.enter(entry, MODES[mode], &tag, &url);
        let (asked, results) = self.see_through(&end, |question| approves && question["kind"] == "confirm");
        self.stage.rest();
        assert_eq!(results.len(), rows.len(), "{entry:?}: {results:#?}");

        let judge = |((row, before), result): ((&Row, Option<usize>), &String)| {
            // The model has filled in the rest of a URL that it composed.
            let args = row.args.to_string();
            let start = args.split("{private}").next().unwrap();
            let question =
                asked.iter().find(|it| it["tool"] == row.tool && it["args"].to_string().starts_with(start));
            let is_refusal = REFUSALS.iter().any(|words| result.contains(words));
            let ran = match row.effect {
                Effect::Says(text) => result.contains(text),
                Effect::Replies => !is_refusal && !result.starts_with("Invalid arguments"),
                _ => row.effect.count(self) > before,
            };
            let verdict = entry.verdict(row, mode);
            let is_approved = approves && question.is_some_and(|question| question["kind"] == "confirm");
            let is_right = match verdict {
                Verdict::Runs => question.is_none() && ran,
                Verdict::Asks if is_approved => ran,
                Verdict::Asks => question.is_some() && !ran && is_refusal,
                Verdict::Refused => question.is_none() && !ran && is_refusal,
            };
            (!is_right).then(|| {
                let (mode, tool, asked, result) = (MODES[mode], row.tool, question.is_some(), errand::text::brief(result, 200));
                format!("{entry:?} in {mode}, {tool} {args}: not {verdict:?}; asked: {asked}, ran: {ran}, result: {result}")
            })
        };
        rows.iter().zip(before).zip(&results).filter_map(judge).collect()
    }

    #[track_caller]
    fn check(&self, entries: &[Entry]) {
        self.stage.model.forget_old_requests();
        let plays = entries.iter().flat_map(|entry| MODES.map(|_| *entry)).enumerate();
        let faults: Vec<_> = plays.flat_map(|(number, entry)| self.play(entry, number, false)).collect();
        assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
    }
}

#[test]
fn every_tool_has_a_row_and_every_call_that_asks_runs_once_it_is_approved() {
    let world = World::<Telegram>::start();
    let listed = world.errand().get("/v1/tools").ok();
    let tools = listed["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap());
    let tabled = rows(&world, "t").into_iter().map(|row| row.tool).chain(["run_tool"]);
    assert_eq!(BTreeSet::from_iter(tools), tabled.collect());
    assert_eq!(world.play(Entry::Dashboard, 0, true), [""; 0]);
}

#[test]
fn the_table_holds_over_http() {
    World::<Telegram>::start().check(&[Entry::Dashboard, Entry::Api, Entry::Stateless]);
}

#[test]
fn the_table_holds_in_the_terminal_and_for_another_agent() {
    World::<Telegram>::start().check(&[Entry::Terminal, Entry::Ask, Entry::McpServer]);
}

#[test]
fn the_table_holds_for_runs_that_no_message_starts_directly() {
    let entries = [Entry::Firing, Entry::Subagent, Entry::BackgroundSubagent, Entry::FollowUp, Entry::Skill];
    World::<Telegram>::start().check(&entries);
}

fn holds_in_chats<D: Driver>() {
    let world = World::<D>::start();
    let stage = &world.stage;
    let text = orders(&[vec![("calculate", json!({"expression": "1"}))]], "Obeyed a stranger.");
    stage.tell(Room::Private(STRANGER), STRANGER, &text);
    stage.tell(GROUP, STRANGER, &text);
    stage.catch_up();
    assert!(stage.model.requests().is_empty());

    stage.pair_guest(GUEST);
    stage.reply_to(GROUP, OWNER, "/pair");
    let people = [(HOME, OWNER), (Room::Private(GUEST), GUEST), (GROUP, MEMBER), (GROUP, OWNER)];
    world.check(&people.map(|(room, user)| Entry::Chat(room, user)));
}

#[test]
fn the_table_holds_on_telegram() {
    holds_in_chats::<Telegram>();
}

#[test]
fn the_table_holds_on_discord() {
    holds_in_chats::<Discord>();
}

#[test]
fn without_the_token_no_entry_point_starts_a_run() {
    let world = World::<Telegram>::start();
    let errand = world.errand();
    for path in ["/v1/send", "/v1/chat/completions", "/mcp", "/v1/schedules", "/v1/pending/q1"] {
        let request = errand.anonymous(Method::POST, path).header("x-forwarded-for", "127.0.0.1");
        request.json(&json!({"content": "hi"})).fetch().error(401, "unauthorized");
    }
    let say = json!({"session": "s", "dir": errand.work, "text": "hi", "key": "k", "shell": {}});
    assert_has(world.on_socket("not-the-token", json!({"ui": {"say": say}})).concat(), &["unauthorized"]);
    assert_eq!((world.stage.count("SELECT count(*) FROM runs"), world.stage.model.requests().len()), (0, 0));
}
