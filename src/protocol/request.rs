//! What clients ask for.

use super::{ModelName, SessionId};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// The most that one message may hold.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// The most that one request may hold: a message of that size, escaped as JSON usually is.
pub const MAX_REQUEST_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

/// A message for the agent: the body of `POST /v1/send`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SendRequest {
    pub content: String,
    pub session_id: Option<SessionId>,
    pub work_dir: Option<PathBuf>,
    pub model: Option<Choice<ModelName>>,
    pub reasoning: Option<Choice<Reasoning>>,
    pub skill: Option<String>,
    pub permissions: Option<PermissionMode>,
    pub exclude_tools: Option<Vec<String>>,
    pub stream: Option<bool>,
}

/// The word `auto`, or a fixed value.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice<T> {
    #[default]
    Auto,
    #[serde(untagged)]
    Fixed(T),
}

impl<T> Choice<T> {
    pub fn fixed(self) -> Option<T> {
        match self {
            Self::Auto => None,
            Self::Fixed(value) => Some(value),
        }
    }
}

// Written out because an untagged enum would hide the list of valid words from the error.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for Choice<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)? {
            word if word == "auto" => Ok(Self::Auto),
            word => T::deserialize(serde::de::value::StringDeserializer::new(word)).map(Self::Fixed),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reasoning {
    None,
    Low,
    Medium,
    High,
}

/// What runs unasked. Each mode allows all that the one before it does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PermissionMode {
    #[default]
    Ask,
    Workspace,
    AllowAll,
}

/// A session's lasting choices. A request's own `model` and `reasoning` win over them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub model: Choice<ModelName>,
    pub reasoning: Choice<Reasoning>,
    /// Replaces `persona.md` for this session.
    pub persona: Option<String>,
    /// Whether the work directory's `AGENTS.md` or `CLAUDE.md` is shown to the model.
    pub guide: bool,
}

/// The body of `PATCH /v1/sessions/{id}`. An empty persona goes back to `persona.md`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SettingsPatch {
    pub model: Option<Choice<ModelName>>,
    pub reasoning: Option<Choice<Reasoning>>,
    pub persona: Option<String>,
    pub guide: Option<bool>,
}

impl Settings {
    pub fn patched(self, patch: SettingsPatch) -> Self {
        Self {
            model: patch.model.unwrap_or(self.model),
            reasoning: patch.reasoning.unwrap_or(self.reasoning),
            persona: patch.persona.or(self.persona).filter(|persona| !persona.is_empty()),
            guide: patch.guide.unwrap_or(self.guide),
        }
    }
}
