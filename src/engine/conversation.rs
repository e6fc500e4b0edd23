//! The conversation in a form that belongs to no provider. It is stored in the journal as it is.

use crate::protocol::{ModelName, is_default};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Neighbours may have the same role; wire adapters merge them. Every call is followed by its
/// result, in call order, before any other message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    User { text: String, images: Vec<Image> },
    Assistant(Assistant),
    Tool(ToolResult),
}

impl Message {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), images: Vec::new() }
    }

    /// An estimate, for where no provider has counted.
    pub fn tokens(&self) -> u64 {
        const FRAMING: u64 = 4;
        const IMAGE: u64 = 1500;
        FRAMING
            + match self {
                Self::User { text, images } => tokens_in(text.len()) + IMAGE * images.len() as u64,
                Self::Assistant(reply) => reply.tokens(),
                Self::Tool(result) => tokens_in(result.text.len()),
            }
    }
}

/// About how many tokens this many bytes of text are.
pub fn tokens_in(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

/// In a conversation it always has text or calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assistant {
    /// Who wrote it. Only the same model gets `reasoning` and `private` back.
    pub model: ModelName,
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reasoning: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Vec<ToolCall>,
    /// What the wire adapter must replay unchanged, such as signed reasoning. Opaque to all others.
    /// It refers to calls by position, since the engine may replace their ids.
    #[serde(default, skip_serializing_if = "is_default")]
    pub private: Option<serde_json::Value>,
}

impl Assistant {
    /// Only the words that people read, if it has any.
    pub fn as_shown(&self) -> Option<Message> {
        let (model, text) = (self.model.clone(), super::guardrail::shown(&self.text).to_owned());
        let (reasoning, calls, private) = Default::default();
        (!text.trim().is_empty()).then_some(Message::Assistant(Self {
            model,
            text,
            reasoning,
            calls,
            private,
        }))
    }

    pub fn tokens(&self) -> u64 {
        let calls: usize = self.calls.iter().map(|call| call.name.len() + call.arguments.len()).sum();
        tokens_in(self.text.len() + self.reasoning.len() + calls)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The provider's id. The engine replaces one that is empty or already in the conversation.
    pub id: String,
    pub name: String,
    /// JSON text as the model wrote it, valid or not; `{}` where it wrote none.
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    /// The name in the call, so `run_tool` for a wrapped one.
    pub name: String,
    /// Never empty.
    pub text: String,
    pub is_error: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: Arc<str>,
}
