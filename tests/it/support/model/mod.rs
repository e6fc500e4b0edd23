//! A strict, scripted model provider on loopback.
//!
//! It fails its test, when dropped, if a request was malformed, rewrote what had been sent before or
//! had no reply scripted, or if a scripted reply was never asked for.

pub mod checks;
pub mod openai;
mod request;
mod script;

pub use checks::Change;
pub use request::*;
pub use script::{Ending, Reply, Tokens, call, computed, fail, raw, say};

use super::loopback::{Incoming, Loopback, Step, whole_response};
use super::wait::wait_for;
use script::{Content, Delivery};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::watch;

pub struct Model {
    server: Loopback,
    state: Arc<Mutex<State>>,
    log: watch::Receiver<Vec<Request>>,
}

type Fallback = Box<dyn FnMut(&Request) -> Reply + Send>;

#[derive(Default)]
struct State {
    script: VecDeque<Reply>,
    fallback: Option<Fallback>,
    conversations: checks::Conversations,
    log: watch::Sender<Vec<Request>>,
    faults: Vec<String>,
    forgets: bool,
}

impl Model {
    pub fn start(script: impl IntoIterator<Item = Reply>) -> Self {
        let state = State { script: script.into_iter().collect(), ..State::default() };
        let log = state.log.subscribe();
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        Self {
            server: Loopback::start(move |incoming| shared.lock().unwrap().respond(&incoming)),
            state,
            log,
        }
    }

    pub fn base_url(&self) -> String {
        format!("{}/v1", self.server.url)
    }

    /// The configuration of a provider with this name and its one model, `NAME/scripted`. It ends
    /// inside that model's table, so more of the model's keys may follow.
    pub fn config(&self, name: &str) -> String {
        let provider = format!("[providers.{name}]\nkind = \"openai\"\nbase_url = \"{}\"", self.base_url());
        format!("{provider}\n\n[[models]]\nname = \"{name}/scripted\"\n")
    }

    /// Adds to the script.
    pub fn then(&self, replies: impl IntoIterator<Item = Reply>) {
        self.state().script.extend(replies);
    }

    /// Answers every request that comes once the script has run out.
    pub fn otherwise(&self, reply: impl FnMut(&Request) -> Reply + Send + 'static) {
        self.state().fallback = Some(Box::new(reply));
    }

    /// Lets any request begin a new conversation.
    pub fn serve_many_conversations(&self) {
        self.state().conversations.many = true;
    }

    /// Lets a request carry on a conversation that began elsewhere.
    pub fn serve_any_conversation(&self) {
        self.state().conversations.any = true;
    }

    /// Keeps only the last request, for a test that makes thousands.
    pub fn forget_old_requests(&self) {
        self.state().forgets = true;
    }

    pub fn requests(&self) -> Vec<Request> {
        self.log.borrow().clone()
    }

    #[track_caller]
    pub fn last(&self) -> Request {
        self.log.borrow().last().cloned().expect("the model has had no request")
    }

    /// The request with this index, from 0, once it has arrived.
    #[track_caller]
    pub fn request(&self, index: usize) -> Request {
        let mut log = self.log.clone();
        wait_for(&format!("request {index}"), log.wait_for(|log| log.len() > index)).unwrap()[index].clone()
    }

    /// Waits until the client has abandoned a reply that was being held.
    #[track_caller]
    pub fn wait_for_hang_up(&self) {
        wait_for("a hang-up", self.server.hang_ups.clone().wait_for(|count| *count > 0)).unwrap();
    }

    /// The faults so far, which then no longer fail the test.
    pub fn take_faults(&self) -> Vec<String> {
        std::mem::take(&mut self.state().faults)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let (mut faults, unused) = (self.take_faults(), self.state().script.len());
        if unused > 0 {
            faults.push(format!("{unused} scripted replies were never asked for"));
        }
        if self.state.is_poisoned() {
            faults.push("a computed reply panicked".into());
        }
        if faults.is_empty() && !std::thread::panicking() {
            return;
        }
        eprintln!("--- the model's faults: {faults:#?}\n--- the last request that it got:");
        for message in self.log.borrow().last().iter().flat_map(|request| &request.messages).skip(1) {
            eprintln!("{}", errand::text::head(&message.raw, 1500));
        }
        assert!(std::thread::panicking(), "the model was misused: {faults:#?}");
    }
}

impl State {
    fn respond(&mut self, incoming: &Incoming) -> Vec<Step> {
        let number = self.log.borrow().len();
        let steps = match (incoming.method.as_str(), incoming.path.as_str()) {
            ("GET", openai::MODELS_PATH) => Ok(json_response(200, &openai::models())),
            ("POST", openai::CHAT_PATH) => openai::decode(incoming).and_then(|request| {
                let steps = self.reply_to(&request).map(|reply| perform(reply, &request, number));
                self.log.send_modify(|log| {
                    log.retain(|_| !self.forgets);
                    log.push(request);
                });
                steps
            }),
            (method, path) => Err(format!("there is no route {method} {path}")),
        };
        steps.unwrap_or_else(|fault| {
            self.faults.push(format!("request {number}: {fault}"));
            json_response(400, &openai::error(fault.into()))
        })
    }

    fn reply_to(&mut self, request: &Request) -> Result<Reply, String> {
        checks::shape(request)?;
        let scripted = self.script.pop_front().or_else(|| self.fallback.as_mut().map(|make| make(request)));
        let mut reply = scripted.ok_or("the script has no reply left")?;
        let mut expected = std::mem::take(&mut reply.expected);
        while let Content::Computed(make) = reply.content {
            reply = make(request);
            expected.append(&mut reply.expected);
        }
        self.conversations.admit(request, &expected)?;
        Ok(reply)
    }
}

fn json_response(status: u16, body: &serde_json::Value) -> Vec<Step> {
    whole_response(status, "application/json", body.to_string())
}

fn perform(reply: Reply, request: &Request, number: usize) -> Vec<Step> {
    let (status, content_type, pieces) = match reply.content {
        Content::Answer(answer) => (200, "text/event-stream", openai::encode(&answer, request, number)),
        Content::Raw(pieces) => (200, "text/event-stream", pieces),
        Content::Error(status, error) => (status, "application/json", vec![openai::error(error).to_string()]),
        Content::Computed(_) => unreachable!("it was computed when the request arrived"),
    };
    let headers = reply.headers.into_iter().chain([("content-type".into(), content_type.into())]);
    let mut steps = vec![Step::Head(status, headers.collect())];
    match reply.delivery {
        Delivery::Bytewise => steps.extend(pieces.concat().bytes().map(|byte| Step::Chunk(vec![byte]))),
        _ => steps.extend(pieces.into_iter().map(|piece| Step::Chunk(piece.into()))),
    }
    steps.push(Step::End);
    match reply.delivery {
        Delivery::Held(hold) => steps.insert(0, Step::Wait(hold)),
        Delivery::HeldMidway(hold) => steps.insert(2, Step::Wait(hold)),
        Delivery::Cut => steps.truncate(2),
        Delivery::Whole | Delivery::Bytewise => {}
    }
    steps
}
