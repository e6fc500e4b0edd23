//! One model behind a mock of its wire format, and the conversations that the tests send it.

use super::replies::Script;
use super::strict;
use crate::support::loopback::{Incoming, Loopback, Step, whole_response};
use crate::support::wait::wait_for;
use errand::config::Config;
use errand::engine::conversation::{Assistant, Image, Message, ToolCall, ToolResult};
use errand::engine::model::{Delta, Failure, ModelRequest, Reply, ToolSpec};
use errand::providers::{Catalog, Model};
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::io::Write;
use std::sync::{Arc, Mutex};

pub const KEY: &str = "dummy-key-for-wire-tests";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

pub const WIRES: [Wire; 5] = [Wire::Chat, Wire::Responses, Wire::Anthropic, Wire::Gemini, Wire::Ollama];

impl Wire {
    pub fn kind(self) -> &'static str {
        ["openai", "openai-responses", "anthropic", "gemini", "ollama"][self as usize]
    }

    /// Keeps a message for `tests/conformance/run`, which checks it against the vendor's types.
    pub fn keep_sample(self, what: &str, body: &Value) {
        let Some(path) = std::env::var_os("ERRAND_WIRE_SAMPLES") else { return };
        let test = std::thread::current().name().map(String::from);
        let line = json!({"wire": self.kind(), "what": what, "test": test, "body": body}).to_string() + "\n";
        if line.len() < 50_000 {
            let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
            file.write_all(line.as_bytes()).unwrap();
        }
    }
}

pub fn discover(config: &str, env: &[(&str, &str)]) -> Catalog {
    let config = Config::parse(config, "config.toml".as_ref()).unwrap();
    let env =
        [("ERRAND_DETECT_URLS", "")].iter().chain(env).map(|&(name, value)| (name.into(), value.into()));
    wait_for("discovery", Catalog::discover(&config, &env.collect()))
}

pub fn call(model: &Model, request: &ModelRequest) -> (Result<Reply, Failure>, Vec<Delta>) {
    let mut deltas = Vec::new();
    (wait_for("a reply", model.call(request, &mut |delta| deltas.push(delta))), deltas)
}

pub fn json_response(status: u16, body: Value) -> Vec<Step> {
    whole_response(status, "application/json", body.to_string())
}

pub fn stream(chunks: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Vec<Step> {
    let head = Step::Head(200, vec![("content-type".into(), "text/event-stream".into())]);
    [head]
        .into_iter()
        .chain(chunks.into_iter().map(|chunk| Step::Chunk(chunk.into())))
        .chain([Step::End])
        .collect()
}

pub trait Respond: Fn(&[Incoming]) -> Vec<Step> + Send + Sync + 'static {}
impl<F: Fn(&[Incoming]) -> Vec<Step> + Send + Sync + 'static> Respond for F {}

pub struct Rig {
    pub wire: Wire,
    pub model: Arc<Model>,
    pub seen: Arc<Mutex<Vec<Incoming>>>,
    pub server: Loopback,
    responses: Arc<Mutex<VecDeque<Vec<Step>>>>,
}

impl Rig {
    pub fn new(wire: Wire) -> Self {
        Self::with(wire, "", "reasoning = true")
    }

    /// With further keys for the provider, which is named after its kind, and for the model.
    pub fn with(wire: Wire, provider: &str, model: &str) -> Self {
        Self::serving(wire, "m", provider, model)
    }

    pub fn serving(wire: Wire, id: &str, provider: &str, model: &str) -> Self {
        Self::start(wire, id, provider, model, |_| whole_response(503, "text/plain", "nothing is scripted"))
    }

    /// A chat server that answers the last of the requests that it has seen.
    pub fn routed(provider: &str, respond: impl Respond) -> Self {
        Self::start(Wire::Chat, "m", provider, "", respond)
    }

    fn start(wire: Wire, id: &str, provider: &str, model: &str, otherwise: impl Respond) -> Self {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let responses = Arc::new(Mutex::new(VecDeque::new()));
        let (log, queue) = (seen.clone(), responses.clone());
        let server = Loopback::start(move |incoming| {
            let mut log = log.lock().unwrap();
            log.push(incoming);
            queue.lock().unwrap().pop_front().unwrap_or_else(|| otherwise(&log))
        });
        let (kind, url) = (wire.kind(), &server.url);
        let config = format!(
            "[providers.mock-{kind}]\nkind = '{kind}'\nbase_url = '{url}/v1'\napi_key_env = 'WIRE_KEY'\n{provider}\n\
             [[models]]\nname = 'mock-{kind}/{id}'\n{model}"
        );
        let model = discover(&config, &[("WIRE_KEY", KEY)]).models()[0].clone();
        Self { wire, model, seen, server, responses }
    }

    pub fn then(&self, response: Vec<Step>) -> &Self {
        self.responses.lock().unwrap().push_back(response);
        self
    }

    /// Panics if the request broke a rule of the wire format.
    pub fn call(&self, request: &ModelRequest) -> (Result<Reply, Failure>, Vec<Delta>) {
        let outcome = call(&self.model, request);
        let sent = self.sent();
        strict::read(self.wire, &sent);
        self.wire.keep_sample("request", &sent);
        outcome
    }

    pub fn reply(&self, request: &ModelRequest, script: &Script) -> Reply {
        self.then(stream(script.streamed(self.wire))).call(request).0.unwrap()
    }

    pub fn failure(&self, request: &ModelRequest, response: Vec<Step>) -> Failure {
        self.then(response).call(request).0.unwrap_err()
    }

    /// The body that `request` becomes.
    pub fn encode(&self, request: &ModelRequest) -> Value {
        self.reply(request, &Script::saying("ok"));
        self.sent()
    }

    pub fn sent_bytes(&self) -> Vec<u8> {
        self.seen.lock().unwrap().iter().rfind(|seen| seen.method == "POST").unwrap().body.clone()
    }

    pub fn sent(&self) -> Value {
        serde_json::from_slice(&self.sent_bytes()).unwrap()
    }
}

pub fn tool(name: &str, parameters: Value) -> ToolSpec {
    ToolSpec { name: name.into(), description: "Reads a file.".into(), parameters }
}

pub fn read_tool(name: &str) -> ToolSpec {
    tool(name, json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}))
}

/// With a system prompt and the tool `read`.
pub fn request(messages: impl IntoIterator<Item = Message>) -> ModelRequest {
    ModelRequest {
        system: "Be brief.".into(),
        messages: messages.into_iter().map(Arc::new).collect(),
        tools: [read_tool("read")].into(),
        ..ModelRequest::default()
    }
}

pub fn hello() -> ModelRequest {
    request([Message::user("Hello")])
}

pub fn picture() -> Message {
    Message::User {
        text: "Look.".into(),
        images: vec![Image { media_type: "image/png".into(), base64: "AAECAw==".into() }],
    }
}

/// A message of some other model. Each call is an id, a name and arguments.
pub fn foreign(text: &str, calls: &[(&str, &str, &str)]) -> Assistant {
    let call = |&(id, name, arguments): &(&str, &str, &str)| ToolCall {
        id: id.into(),
        name: name.into(),
        arguments: arguments.into(),
    };
    Assistant {
        model: "other/model".into(),
        text: text.into(),
        reasoning: String::new(),
        calls: calls.iter().map(call).collect(),
        private: None,
    }
}

/// Appends a message, and a result for each of its calls.
pub fn answer(request: &mut ModelRequest, message: Assistant) {
    let results = message.calls.iter().map(|call| ToolResult {
        call_id: call.id.clone(),
        name: call.name.clone(),
        text: format!("result of {}", call.arguments),
        is_error: call.arguments.contains("missing"),
    });
    let results: Vec<_> = results.map(Message::Tool).collect();
    request.messages.extend([Message::Assistant(message)].into_iter().chain(results).map(Arc::new));
}

pub fn calls_of(reply: &Reply) -> Vec<(&str, &str)> {
    reply.message.calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect()
}

pub fn shown(deltas: &[Delta]) -> String {
    deltas.iter().map(|delta| if let Delta::Text(text) = delta { text.as_str() } else { "" }).collect()
}
