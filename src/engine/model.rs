//! One model call: the request, and its reply or classified failure.

use super::conversation::{Assistant, Message};
use crate::protocol::{Reasoning, Stopped, Usage};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelRequest {
    /// Empty for none.
    pub system: Arc<str>,
    pub messages: Vec<Arc<Message>>,
    pub tools: Arc<[ToolSpec]>,
    pub tool_choice: ToolChoice,
    /// `None` leaves it to the provider.
    pub reasoning: Option<Reasoning>,
    /// Equal for requests that share a prefix, for providers that route their cache by a key.
    pub cache_key: Option<String>,
    /// Sampling fields under their chat-completions names (`temperature`, `max_tokens`, `stop`,
    /// `response_format`, ...). Empty for the agent's own runs.
    pub sampling: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: serde_json::Value,
}

impl ToolSpec {
    /// An estimate of what it adds to a request.
    pub fn tokens(&self) -> u64 {
        super::conversation::tokens_in(
            self.name.len() + self.description.len() + self.parameters.to_string().len(),
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ToolChoice {
    #[default]
    Auto,
    /// The tools are still sent, so that the cached prefix holds.
    Forbidden,
    Required,
    Named(String),
}

/// A piece of a reply that is still arriving.
#[derive(Clone, Debug, PartialEq)]
pub enum Delta {
    Text(String),
    Reasoning(String),
}

/// A reply that the provider finished. The message may be empty; the engine decides what then.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub message: Assistant,
    pub stop: Stop,
    /// As reported, without a cost unless the provider states one. `None` if it reported nothing.
    pub usage: Option<Usage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The model ended its turn, with or without calls.
    End,
    OutputLimit,
    /// The provider's own refusal or content filter.
    Refusal,
}

impl Stop {
    /// How the reply stopped short, if it did.
    pub fn short(self) -> Option<Stopped> {
        match self {
            Self::End => None,
            Self::OutputLimit => Some(Stopped::OutputLimit),
            Self::Refusal => Some(Stopped::Refused),
        }
    }
}

/// A failed call, classified once, by its adapter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    /// For a person: the provider's name, its reason, and what to do. Holds no secret.
    pub message: String,
    /// How long the provider asked us to stay away.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
    /// How many bytes of a reply had come. The provider bills a call that it began to answer.
    #[serde(default, skip_serializing_if = "crate::protocol::is_default")]
    pub received: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Timeout,
    RateLimit,
    Quota,
    Key,
    /// The request is too large for the model, and a smaller one may pass.
    Overflow,
    /// The stream went quiet and the provider failed its health probes.
    Silent,
    /// An overload, a 5xx, or a stream that broke off: the same request may pass later.
    Transient,
    Unreachable,
    /// The provider refused an image in the request.
    MediaRejected,
    /// The provider refused replayed reasoning or its signature.
    ReasoningRejected,
    UnknownModel,
    /// Anything else: the same request would fail again.
    Rejected,
}
