//! A scripted provider in any wire format, whose health can fail too.
//!
//! It fails its test, when dropped, if a request broke the format's rules or had no reply scripted,
//! or if a scripted reply was never asked for.

use crate::support::loopback::{Loopback, Step};
use crate::support::prelude::*;
pub use crate::wires::replies::{SIGNATURE, Script};
pub use crate::wires::rig::{WIRES, Wire, json_response, stream};
use crate::wires::strict;
pub use crate::wires::strict::Said;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

pub type Steps = Vec<Step>;

pub struct Vendor {
    pub name: String,
    pub wire: Wire,
    pub server: Loopback,
    state: Arc<Mutex<State>>,
}

type Fallback = Box<dyn Fn(&Value) -> Steps + Send>;

#[derive(Default)]
struct State {
    script: VecDeque<Steps>,
    otherwise: Option<Fallback>,
    calls: Vec<Value>,
    unscripted: usize,
    /// The answer to every GET, and so to health checks.
    lookup: (u16, Value),
    lookups: usize,
}

impl Vendor {
    pub fn new(name: &str) -> Self {
        Self::speaking(name, Wire::Chat)
    }

    pub fn speaking(name: &str, wire: Wire) -> Self {
        let state = Arc::new(Mutex::new(State { lookup: (200, json!({"data": []})), ..State::default() }));
        let shared = state.clone();
        let server = Loopback::start(move |incoming| {
            let mut state = shared.lock().unwrap();
            if incoming.method == "GET" {
                state.lookups += 1;
                return json_response(state.lookup.0, state.lookup.1.clone());
            }
            let body: Value = serde_json::from_slice(&incoming.body).unwrap();
            let reply = state.script.pop_front().or_else(|| state.otherwise.as_ref().map(|make| make(&body)));
            state.calls.push(body);
            state.unscripted += usize::from(reply.is_none());
            reply.unwrap_or_else(|| refusal(400, "nothing is scripted"))
        });
        Self { name: name.into(), wire, server, state }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Its provider's table, which more keys may follow.
    pub fn provider(&self) -> String {
        let (name, kind, url) = (&self.name, self.wire.kind(), &self.server.url);
        format!("[providers.{name}]\nkind = '{kind}'\nbase_url = '{url}/v1'\n")
    }

    /// The provider and its model `NAME/m`. With the window given, Errand asks for no listing.
    pub fn config(&self, keys: &str) -> String {
        self.provider() + &self.model("m", keys)
    }

    pub fn model(&self, id: &str, keys: &str) -> String {
        let window = if keys.contains("context_window") { "" } else { "context_window = 1000000" };
        format!("[[models]]\nname = '{}/{id}'\n{window}\n{keys}\n", self.name)
    }

    pub fn then(&self, response: Steps) -> &Self {
        self.state().script.push_back(response);
        self
    }

    pub fn replies(&self, script: Script) -> &Self {
        self.then(answer_in(self.wire, script))
    }

    pub fn says(&self, text: &str) -> &Self {
        self.replies(Script::saying(text))
    }

    pub fn refuses(&self, status: u16, message: &str) -> &Self {
        self.then(refusal(status, message))
    }

    pub fn otherwise(&self, reply: impl Fn(&Value) -> Steps + Send + 'static) {
        self.state().otherwise = Some(Box::new(reply));
    }

    pub fn answers_lookups_with(&self, status: u16, body: Value) {
        self.state().lookup = (status, body);
    }

    pub fn lookups(&self) -> usize {
        self.state().lookups
    }

    /// The body of each model call.
    pub fn calls(&self) -> Vec<Value> {
        self.state().calls.clone()
    }

    pub fn last(&self) -> Value {
        self.calls().pop().expect("the provider has had no call")
    }

    /// The conversation in the last call.
    pub fn heard(&self) -> Vec<Said> {
        strict::read(self.wire, &self.last())
    }

    pub fn wait_for_calls(&self, count: usize) {
        poll("a model call", || (self.state().calls.len() >= count).then_some(()));
    }

    pub fn wait_for_hang_ups(&self, count: usize) {
        poll("a hang-up", || (*self.server.hang_ups.borrow() >= count).then_some(()));
    }
}

impl Drop for Vendor {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let state = self.state();
            assert_eq!((state.script.len(), state.unscripted), (0, 0), "{}: unused, unscripted", self.name);
            state.calls.iter().for_each(|call| drop(strict::read(self.wire, call)));
        }
    }
}

/// A running daemon with these pieces of configuration.
pub fn serving(config: &[&str]) -> Errand {
    let mut errand = configured(config);
    errand.serve();
    errand
}

pub fn configured(config: &[&str]) -> Errand {
    let mut errand = Errand::new();
    config.iter().for_each(|piece| errand.configure(piece));
    errand
}

pub fn refusal(status: u16, message: &str) -> Steps {
    json_response(status, json!({"error": {"message": message}}))
}

pub fn rate_limit(retry_after: &str) -> Steps {
    let mut steps = refusal(429, "Slow down");
    steps[0] = Step::Head(429, vec![("retry-after".into(), retry_after.into())]);
    steps
}

/// In the chat format.
pub fn answer(script: Script) -> Steps {
    answer_in(Wire::Chat, script)
}

pub fn answer_in(wire: Wire, script: Script) -> Steps {
    // From Ollama, a count as low as the script's would mean that it had cut the prompt.
    let plausible =
        |event: String| event.replace(r#""prompt_eval_count":100"#, r#""prompt_eval_count":10000"#);
    stream(script.streamed(wire).into_iter().map(plausible))
}

/// Stops before the step `at`, until it is released.
pub fn held(mut steps: Steps, at: usize, hold: &Hold) -> Steps {
    steps.insert(at, Step::Wait(hold.clone()));
    steps
}

pub fn calling(tool: &str, arguments: Value) -> Script {
    Script::saying("").calling(tool, &arguments.to_string())
}

pub fn notices(events: &Events) -> String {
    events.all("notice").iter().map(|notice| format!("{}\n", notice["text"].as_str().unwrap())).collect()
}

/// The model and input tokens of each `usage` row.
pub fn usage_rows(errand: &Errand) -> Vec<(String, i64)> {
    let db = errand.database();
    let mut rows = db.prepare("SELECT model, input_tokens FROM usage ORDER BY id").unwrap();
    rows.query_map([], |row| Ok((row.get(0)?, row.get(1)?))).unwrap().map(Result::unwrap).collect()
}
