//! The replies that a test scripts, in terms that belong to no wire format.

use super::{Change, Request};
use crate::support::wait::Hold;
use serde_json::Value;

pub struct Reply {
    pub(super) content: Content,
    pub(super) delivery: Delivery,
    pub(super) headers: Vec<(String, String)>,
    pub(super) expected: Vec<Change>,
}

pub(super) enum Content {
    Answer(Answer),
    /// The pieces of a 200 stream, exactly as given.
    Raw(Vec<String>),
    Error(u16, Value),
    Computed(Box<dyn FnOnce(&Request) -> Reply + Send>),
}

#[derive(Default)]
pub(super) struct Answer {
    pub text: String,
    /// Each call's tool and arguments.
    pub calls: Vec<(String, String)>,
    pub ending: Ending,
    pub tokens: Tokens,
}

#[derive(Clone, Copy, Default)]
pub enum Ending {
    #[default]
    Complete,
    OutputLimit,
    Refusal,
}

#[derive(Clone, Copy)]
pub struct Tokens {
    /// The cached ones included.
    pub input: u64,
    pub output: u64,
    pub cached: u64,
}

impl Default for Tokens {
    fn default() -> Self {
        Self { input: 100, output: 10, cached: 0 }
    }
}

pub(super) enum Delivery {
    Whole,
    Held(Hold),
    HeldMidway(Hold),
    Cut,
    Bytewise,
}

impl From<Content> for Reply {
    fn from(content: Content) -> Self {
        Self { content, delivery: Delivery::Whole, headers: Vec::new(), expected: Vec::new() }
    }
}

/// Text, streamed a word at a time.
pub fn say(text: &str) -> Reply {
    Content::Answer(Answer { text: text.into(), ..Answer::default() }).into()
}

/// A call. `arguments` is JSON, or a string of anything at all.
pub fn call(tool: &str, arguments: impl ToString) -> Reply {
    say("").and_call(tool, arguments)
}

/// A 200 stream of exactly these pieces.
pub fn raw(pieces: impl IntoIterator<Item = String>) -> Reply {
    Content::Raw(pieces.into_iter().collect()).into()
}

/// An HTTP error. `error` is a message, or the whole JSON body.
pub fn fail(status: u16, error: impl Into<Value>) -> Reply {
    Content::Error(status, error.into()).into()
}

/// A reply made when its request arrives.
pub fn computed(make: impl FnOnce(&Request) -> Reply + Send + 'static) -> Reply {
    Content::Computed(Box::new(make)).into()
}

impl Reply {
    pub fn and_call(self, tool: &str, arguments: impl ToString) -> Self {
        self.with_answer(|answer| answer.calls.push((tool.into(), arguments.to_string())))
    }

    pub fn ending(self, ending: Ending) -> Self {
        self.with_answer(|answer| answer.ending = ending)
    }

    pub fn tokens(self, tokens: Tokens) -> Self {
        self.with_answer(|answer| answer.tokens = tokens)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends nothing until released.
    pub fn held(self, hold: &Hold) -> Self {
        Self { delivery: Delivery::Held(hold.clone()), ..self }
    }

    /// Sends the first piece, and the rest when released.
    pub fn held_midway(self, hold: &Hold) -> Self {
        Self { delivery: Delivery::HeldMidway(hold.clone()), ..self }
    }

    /// Sends the first piece, then drops the connection.
    pub fn cut(self) -> Self {
        Self { delivery: Delivery::Cut, ..self }
    }

    pub fn bytewise(self) -> Self {
        Self { delivery: Delivery::Bytewise, ..self }
    }

    /// Names a way in which the request that gets this reply must differ from the one before.
    pub fn expecting(mut self, change: Change) -> Self {
        self.expected.push(change);
        self
    }

    fn with_answer(mut self, change: impl FnOnce(&mut Answer)) -> Self {
        let Content::Answer(answer) = &mut self.content else { panic!("only for `say` and `call`") };
        change(answer);
        self
    }
}
