//! The daemon's side of the terminal's socket.

use super::{JSON, odd_value, replace_within};
use crate::support::fuzz::{damage, holds};
use crate::support::prelude::*;
use errand::protocol::socket::Frame;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

struct Terminal(BufReader<UnixStream>);

impl Terminal {
    fn open(errand: &Errand, hello: &[u8]) -> Self {
        let stream = UnixStream::connect(errand.home.join("errand.sock")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let mut terminal = Self(BufReader::new(stream));
        terminal.write(hello);
        terminal
    }

    fn admitted(errand: &Errand) -> Self {
        Self::open(errand, json!({"token": errand.token()}).to_string().as_bytes())
    }

    /// A daemon that has refused a line may be gone before its end.
    fn write(&mut self, line: &[u8]) {
        let _ = self.0.get_mut().write_all(&[line, b"\n"].concat());
    }

    /// The next frame, which a real client must be able to read.
    fn read(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        assert!(serde_json::from_str::<Frame>(&line).is_ok(), "{line:?}");
        line
    }

    fn ask(&mut self, line: &[u8]) -> String {
        self.write(line);
        self.read()
    }
}

/// Of every kind but those that stop the daemon, start a program or reach another server.
fn requests(errand: &Errand) -> Vec<Value> {
    let (dir, shell) = (&errand.work, json!({"LANG": "C"}));
    let message = json!({"content": "hi", "session_id": "a", "work_dir": dir, "model": "auto",
        "exclude_tools": ["calculate"], "attachments": [{"name": "a.txt", "data": "aGk="}]});
    let answer = json!({"question": "q", "answer": {"decision": "deny", "reason": "no", "answers": [["a"]]}});
    let draft = json!({"reminder": "tea", "at": "2999-01-01 09:00", "zone": "UTC", "budget_tokens": 5});
    let all = json!([
        "pending", "status", "sign_in_link", "mcp_endpoint",
        {"send": {"request": message, "key": "k", "shell": shell, "after": 0}},
        {"follow": {"run": "r", "after": 0}},
        {"answer": answer},
        {"cancel": {"run": "r"}},
        {"usage": {"days": 7, "session": "a"}},
        {"unpair": {"whom": "telegram:1"}},
        {"mcp": {"show": "a"}},
        {"task": [{"wait": {"run": "r", "wait_s": 0}}, {"work_dir": dir}]},
        {"work": {"schedules": {"limit": 5}}},
        {"work": {"create": draft}},
        {"work": {"change": ["1", draft]}},
        {"work": {"tail": "1"}},
        {"admin": {"sessions": {"limit": 5}}},
        {"admin": {"edits": {"dir": dir}}},
        {"admin": {"undo": {"dir": dir, "run": "r"}}},
        {"ui": "sessions"}, {"ui": "typed"},
        {"ui": {"watch": {"session": "a", "after": 0}}},
        {"ui": {"say": {"session": "b", "dir": dir, "text": "hi", "key": "k", "shell": shell}}},
        {"ui": {"command": {"session": "b", "dir": dir, "text": "/usage 7"}}},
        {"ui": {"answer": answer}},
        {"ui": {"cancel": {"session": "b"}}},
        {"ui": {"standing": {"session": "a"}}},
        {"ui": {"skills": {"dir": dir}}},
    ]);
    all.as_array().unwrap().clone()
}

#[test]
fn every_line_gets_a_frame_and_the_daemon_serves_on() {
    // No script: the model of these runs is nobody's concern.
    let pages = Pages::plain();
    let mut errand = Errand::new();
    errand
        .configure(&format!("[providers.mock]\nbase_url = '{}'\n[[models]]\nname = 'mock/m'", pages.url("")));
    errand.serve();
    let samples = requests(&errand);
    for sample in &samples {
        assert_lacks(Terminal::admitted(&errand).ask(sample.to_string().as_bytes()), "cannot read");
    }
    let odd = prop::option::weighted(0.7, (any::<Index>(), odd_value()));
    holds(200, (select(samples), odd, damage(JSON)), |(mut request, odd, harm)| {
        let mut line = match odd {
            Some((place, odd)) => {
                replace_within(&mut request, place, odd);
                request.to_string().into_bytes()
            }
            None => harm.to_bytes(request.to_string()),
        };
        line.retain(|byte| *byte != b'\n');
        let mut terminal = Terminal::admitted(&errand);
        terminal.ask(&line);
        terminal.write(br#"{"ui":"version"}"#);
        while !terminal.read().starts_with(r#"{"ui":{"version""#) {}
        assert_lacks(errand.daemon().stderr.text(), "panicked");
    });
}

#[test]
fn a_damaged_greeting_is_refused_unless_it_still_holds_the_token() {
    let (errand, _model) = start([]);
    let hello = json!({"token": errand.token()});
    holds(60, damage(JSON), |harm| {
        let mut line = harm.to_bytes(hello.to_string());
        line.retain(|byte| *byte != b'\n');
        let reply = Terminal::open(&errand, &line).ask(br#""pending""#);
        let has_token = String::from_utf8_lossy(&line).contains(&errand.token());
        assert!(has_token || reply.starts_with(r#"{"error""#), "{reply}");
    });
    assert_has(Terminal::open(&errand, &[b' '; 5000]).read(), &["over 4 KiB"]);
}

#[test]
fn a_line_that_cannot_be_read_is_answered_and_the_connection_goes_on() {
    let (errand, _model) = start([]);
    let mut terminal = Terminal::admitted(&errand);
    assert_has(terminal.ask(b"\"\xff\""), &["not UTF-8"]);
    assert_has(terminal.ask(&[b'['; 101]), &["100 levels"]);
    assert!(terminal.ask(json!("a".repeat(100_000)).to_string().as_bytes()).len() < 1000);
    assert_eq!(terminal.ask(br#""pending""#), "{\"pending\":[]}\n");
}
