//! A client of the daemon's HTTP API. It reads plain JSON, so that a renamed field fails a test.

use super::daemon::Errand;
use super::wait::wait_for;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use std::sync::LazyLock;

/// The session of a message that names no other.
pub const SESSION: &str = "main";

/// It keeps no connection, so none outlives a daemon.
pub static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
    let builder = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false);
    builder.pool_max_idle_per_host(0).build().unwrap()
});

impl Errand {
    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        CLIENT.request(method, format!("{}{path}", self.url))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).bearer_auth(self.token())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.request(Method::GET, path).fetch()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Response {
        self.request(Method::POST, path).json(&body).fetch()
    }

    /// Changes the settings of [`SESSION`].
    #[track_caller]
    pub fn patch(&self, settings: Value) -> Response {
        self.request(Method::PATCH, &format!("/v1/sessions/{SESSION}")).json(&settings).fetch()
    }

    /// A `POST /v1/send` for [`SESSION`] and the work directory, unless `fields` says otherwise.
    pub fn message(&self, content: &str, fields: Value) -> RequestBuilder {
        let mut body = json!({"content": content, "session_id": SESSION, "work_dir": self.work});
        body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.request(Method::POST, "/v1/send").json(&body)
    }

    /// Returns the run when it ends or waits.
    #[track_caller]
    pub fn send(&self, content: &str) -> Run {
        self.send_with(content, json!({}))
    }

    #[track_caller]
    pub fn send_with(&self, content: &str, fields: Value) -> Run {
        self.message(content, fields).fetch().run()
    }

    /// Sends with `allow_all`.
    #[track_caller]
    pub fn send_trusted(&self, content: &str) -> Run {
        self.send_with(content, json!({"permissions": "allow_all"}))
    }

    /// Sends a message as a stream, and returns as soon as it is stored.
    #[track_caller]
    pub fn begin(&self, content: &str) -> Events {
        self.begin_with(content, json!({}))
    }

    #[track_caller]
    pub fn begin_with(&self, content: &str, mut fields: Value) -> Events {
        fields["stream"] = true.into();
        let mut events = self.message(content, fields).stream();
        events.until("user_message");
        events
    }

    /// Sends as a stream, with `allow_all`.
    #[track_caller]
    pub fn begin_trusted(&self, content: &str) -> Events {
        self.begin_with(content, json!({"permissions": "allow_all"}))
    }

    /// The run, once it ends or waits.
    #[track_caller]
    pub fn wait(&self, run_id: &str) -> Run {
        self.get(&format!("/v1/runs/{run_id}?wait=50")).run()
    }

    #[track_caller]
    pub fn cancel(&self, run_id: &str) -> Run {
        self.request(Method::POST, &format!("/v1/runs/{run_id}/cancel")).fetch().ok();
        self.wait(run_id)
    }

    #[track_caller]
    pub fn pending(&self) -> Vec<Value> {
        self.get("/v1/pending").ok()["pending"].as_array().unwrap().clone()
    }

    /// Answers the one question of a run, and returns the run when it ends or waits again.
    #[track_caller]
    pub fn answer(&self, run: &Run, answer: Value) -> Run {
        self.post(&run.question_path(), answer).ok();
        self.wait(run.id())
    }

    #[track_caller]
    pub fn decide(&self, run: &Run, decision: &str) -> Run {
        self.answer(run, json!({"decision": decision}))
    }
}

/// Sending a request from a plain function.
pub trait Fetch {
    fn fetch(self) -> Response;
    fn stream(self) -> Events;
}

impl Fetch for RequestBuilder {
    #[track_caller]
    fn fetch(self) -> Response {
        let response = wait_for("a response", async { self.send().await }).unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Response { status, headers, text: wait_for("a body", response.text()).unwrap() }
    }

    #[track_caller]
    fn stream(self) -> Events {
        let response = wait_for("a stream", async { self.send().await }).unwrap();
        assert_eq!(response.status(), 200, "{:?}", wait_for("a body", response.text()));
        assert!(response.headers()["content-type"].as_bytes().starts_with(b"text/event-stream"));
        Events { response, buffer: Vec::new(), seen: Vec::new() }
    }
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Response {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The body of a success; null if it has none.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "{self:?}");
        if self.text.is_empty() { Value::Null } else { self.json() }
    }

    /// The message of an error, which must have this status and code.
    #[track_caller]
    pub fn error(&self, status: u16, code: &str) -> String {
        let error = &self.json()["error"];
        assert_eq!((self.status, error["code"].as_str()), (status, Some(code)), "{self:?}");
        error["message"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn run(&self) -> Run {
        let run = self.json();
        let status_fits = self.status == 200 || self.status == 502 && run["status"] == "failed";
        assert!(status_fits && run["run_id"].is_string(), "{self:?}");
        Run(run)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run(pub Value);

impl std::ops::Deref for Run {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Run {
    pub fn id(&self) -> &str {
        self["run_id"].as_str().unwrap()
    }

    #[track_caller]
    pub fn is(&self, status: &str) -> &Self {
        assert_eq!(self["status"], status, "{:#}", self.0);
        self
    }

    /// The answer of a run that must be done.
    #[track_caller]
    pub fn done(&self) -> &str {
        self.is("done")["text"].as_str().unwrap()
    }

    /// The error message of a run that must have failed.
    #[track_caller]
    pub fn failed(&self) -> &str {
        self.is("failed")["error"]["message"].as_str().unwrap()
    }

    /// The one question of a run that must be waiting.
    #[track_caller]
    pub fn question(&self) -> &Value {
        assert_eq!(self.is("waiting")["pending"].as_array().unwrap().len(), 1, "{:#}", self.0);
        &self["pending"][0]
    }

    #[track_caller]
    pub fn question_id(&self) -> &str {
        self.question()["id"].as_str().unwrap()
    }

    #[track_caller]
    pub fn question_path(&self) -> String {
        format!("/v1/pending/{}", self.question_id())
    }
}

/// A stream of server-sent events. Dropping it disconnects.
pub struct Events {
    response: reqwest::Response,
    buffer: Vec<u8>,
    /// Every frame that has been read.
    pub seen: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub event: String,
    pub id: Option<u64>,
    pub data: Value,
}

impl Events {
    /// The next frame, or `None` at the end of the stream.
    #[track_caller]
    pub fn read(&mut self) -> Option<Frame> {
        loop {
            let Some(end) = memchr::memmem::find(&self.buffer, b"\n\n") else {
                self.buffer.extend(wait_for("an event", self.response.chunk()).unwrap()?);
                continue;
            };
            let block = String::from_utf8(self.buffer.drain(..end + 2).collect()).unwrap();
            let field = |name| block.lines().find_map(|line| line.strip_prefix(name));
            if let Some(data) = field("data: ") {
                let (event, id) =
                    (field("event: ").unwrap().into(), field("id: ").map(|id| id.parse().unwrap()));
                self.seen.push(Frame { event, id, data: serde_json::from_str(data).unwrap() });
                return self.seen.last().cloned();
            }
        }
    }

    /// Reads up to the next event of this type, and returns its data.
    #[track_caller]
    pub fn until(&mut self, event: &str) -> Value {
        while let Some(frame) = self.read() {
            if frame.event == event {
                return frame.data;
            }
        }
        panic!("the stream ended without {event}: {:#?}", self.seen);
    }

    /// Reads a streamed `/v1/send` to its end.
    #[track_caller]
    pub fn run(&mut self) -> Run {
        let run = Run(self.until("run"));
        assert_eq!(self.read(), None);
        run
    }

    /// The id that the first message seen was given.
    pub fn run_id(&self) -> String {
        self.all("user_message")[0]["run_id"].as_str().unwrap().into()
    }

    /// The data of each event of this type that has been read.
    pub fn all(&self, event: &str) -> Vec<&Value> {
        self.seen.iter().filter(|frame| frame.event == event).map(|frame| &frame.data).collect()
    }
}
