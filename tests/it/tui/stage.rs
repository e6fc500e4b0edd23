//! The UI's state and painter on an emulated terminal, with the test as daemon, keyboard and clock.

use crate::support::prelude::{Value, json};
use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use errand::frontends::tui::{App, Effect, Input, Painter, Start, Traits};
use errand::protocol::ui::{Request, VERSION};

pub struct Stage {
    pub app: App,
    painter: Painter,
    pub emulator: vt100::Parser,
    now: i64,
    /// What was asked of the daemon that changes anything.
    pub requests: Vec<Value>,
    pub version: &'static str,
    pub jobs: Value,
    /// All that was written to the terminal.
    pub written: String,
}

pub fn session(id: &str, title: &str, front_end: &str) -> Value {
    json!({"id": id, "title": title, "created_at": 0, "updated_at": 0, "waiting": false, "tokens": 9,
        "unread": 0, "schedules": 0,
        "front_end": front_end, "cost_usd": 0.0312})
}

pub fn confirmation(summary: &str, details: &[&str], diff: Option<&str>) -> Value {
    let grant = json!({"tool": "t", "dir": "/home/ada/shop", "scope": "s"});
    json!({"kind": "confirm", "summary": summary, "details": details, "diff": diff, "grant": grant})
}

impl Stage {
    pub fn new(width: u16, height: u16) -> Self {
        Self::with(Traits { has_colour: true, reflows: false }, width, height)
    }

    pub fn with(traits: Traits, width: u16, height: u16) -> Self {
        let [dir, user, logs] = ["/home/ada/shop", "/home/ada", "/logs"].map(Into::into);
        let start =
            Start { session: "s".into(), dir, user, logs, shell: Default::default(), nonce: "k".into() };
        let mut stage = Self {
            app: App::new(start),
            painter: Painter::new(traits),
            emulator: super::emulator(width, height),
            now: 600_000,
            requests: Vec::new(),
            version: VERSION,
            jobs: json!([]),
            written: String::new(),
        };
        stage.take(Input::Connected);
        stage
    }

    /// Answers every request that follows, and draws.
    pub fn take(&mut self, input: Input) {
        self.app.take(input, self.now);
        for effect in self.app.effects() {
            match effect {
                Effect::Send(request) => {
                    let reply = self.reply(request);
                    self.frame(json!({"ui": reply}));
                }
                Effect::List(listing) => {
                    let files = ["README.md", "src/", "src/cart.rs", "src/main.rs", "docs/買い物 かご.md"];
                    self.take(Input::Listed(listing, files.map(String::from).into()));
                }
                _ => {}
            }
        }
        self.draw();
    }

    fn reply(&mut self, request: Request) -> Value {
        let standing = json!({"session": "s", "view": session("s", "Fix the cart", "cli"),
            "models": [["acme/swift-2", 200_000]], "jobs": self.jobs, "unread": 0});
        match request {
            Request::Version => json!({"version": self.version}),
            Request::Watch { .. } => {
                json!({"watching": {"past": [], "is_cut": false, "after": 0, "standing": standing}})
            }
            Request::Standing { .. } => json!({"standing": standing}),
            Request::Skills { .. } => json!({"skills": [["release", "Tag and publish a release 🚀"]]}),
            Request::Typed => json!({"typed": ["the oldest", "/release now"]}),
            Request::Sessions => {
                let mut waiting = session("b", "京都の旅程を考えて 🗾", "tg");
                waiting["waiting"] = json!(true);
                json!({"sessions": [standing["view"], session("a", "Compare two laptops", "chat"), waiting]})
            }
            request => {
                self.requests.push(json!(request));
                json!("done")
            }
        }
    }

    pub fn draw(&mut self) {
        let (height, width) = self.emulator.screen().size();
        let size = (width.get().into(), height.get().into());
        let screen = self.app.screen(size, self.now);
        assert!(screen.live.len() <= size.1 && screen.live.iter().all(|row| row.width() <= size.0));
        let bytes = self.painter.paint(screen, size);
        self.emulator.process(bytes.as_bytes());
        self.written += &bytes;
    }

    pub fn resize(&mut self, width: u16, height: u16) {
        self.emulator.set_size(height.try_into().unwrap(), width.try_into().unwrap());
        self.take(Input::Terminal(vec![Event::Resize(width, height)]));
    }

    pub fn wait(&mut self, millis: i64) {
        self.now += millis;
        self.take(Input::Tick);
    }

    pub fn frame(&mut self, frame: Value) {
        self.take(Input::Frame(serde_json::from_value(frame).unwrap()));
    }

    pub fn event(&mut self, kind: &str, fields: Value) {
        self.event_of("r", kind, fields);
    }

    pub fn event_of(&mut self, run: &str, kind: &str, fields: Value) {
        let event = merged(json!({"at": self.now, "session_id": "s", "run_id": run, "type": kind}), fields);
        self.frame(json!({"news": {"event": event}}));
    }

    pub fn begin(&mut self, text: &str) {
        self.event("user_message", json!({"text": text}));
        self.event("run_started", json!({"work_dir": "/home/ada/shop"}));
    }

    pub fn delta(&mut self, text: &str) {
        self.event("text_delta", json!({"text": text}));
    }

    /// Each call's id is its place in the list.
    pub fn says(&mut self, text: &str, calls: &[(&str, Value)]) {
        let call = |(id, (tool, args)): (usize, &(&str, Value))| json!({"id": id.to_string(), "tool": tool, "arguments": args.to_string()});
        let calls: Vec<_> = calls.iter().enumerate().map(call).collect();
        let message =
            json!({"text": text, "reasoning": "", "calls": calls, "model": "acme/swift-2", "usage": usage()});
        self.event("assistant_message", message);
    }

    pub fn result(&mut self, call: &str, text: &str, more: Value) {
        let result = json!({"call_id": call, "tool": "t", "text": text, "is_error": false});
        self.event("tool_result", merged(result, more));
    }

    pub fn end(&mut self) {
        self.event("run_ended", json!({"status": "done", "text": "", "usage": usage()}));
    }

    pub fn ask(&mut self, id: &str, body: Value) {
        let question = json!({"id": id, "session_id": "s", "run_id": "r", "origin": "cli-ui-1", "call_id": "0",
            "tool": "t", "args": {}, "expires_at": 0});
        let question = merged(question, body);
        self.frame(json!({"news": {"opened": question}}));
        self.event("question", json!({"question": question}));
    }

    /// One key at a time, as a person types.
    pub fn keys(&mut self, keys: &str) {
        for key in keys.chars() {
            self.burst(&key.to_string());
            self.wait(100);
        }
    }

    /// All at once, as from a terminal that does not mark what is pasted.
    pub fn burst(&mut self, keys: &str) {
        self.take(Input::Terminal(keys.chars().map(|key| Event::Key(key_event(key))).collect()));
    }

    pub fn paste(&mut self, text: &str) {
        self.take(Input::Terminal(vec![Event::Paste(text.into())]));
    }

    pub fn screen(&self) -> String {
        super::visible(self.emulator.screen()).join("\n").trim_end().into()
    }

    pub fn everything(&mut self) -> String {
        super::everything(&mut self.emulator)
    }

    /// The field `name` of each request of this kind.
    pub fn sent(&self, kind: &str, name: &str) -> Vec<Value> {
        self.requests.iter().filter_map(|request| Some(request.get(kind)?[name].clone())).collect()
    }
}

fn usage() -> Value {
    json!({"input_tokens": 23_000, "output_tokens": 1000, "cache_write_tokens": 0, "cache_hit_tokens": 0})
}

fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn key_event(key: char) -> KeyEvent {
    match key {
        '\r' => KeyCode::Enter.into(),
        '\t' => KeyCode::Tab.into(),
        '\x1b' => KeyCode::Esc.into(),
        '\x7f' => KeyCode::Backspace.into(),
        '↑' => KeyCode::Up.into(),
        '↓' => KeyCode::Down.into(),
        ..'\x1b' => KeyEvent::new(KeyCode::Char((key as u8 + b'a' - 1).into()), KeyModifiers::CONTROL),
        _ => KeyCode::Char(key).into(),
    }
}
