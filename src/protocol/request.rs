//! What clients ask for.

use super::{ModelName, SessionId};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use utoipa::ToSchema;

/// The most that one message may hold.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// The most files that one message may bring, and their size in all.
pub const MAX_ATTACHMENTS: usize = 20;
pub const MAX_ATTACHMENT_BYTES: usize = 32 << 20;

/// The most that one request may hold: such a message and its files, encoded as JSON.
pub const MAX_REQUEST_BYTES: usize = 4 * MAX_MESSAGE_BYTES + MAX_ATTACHMENT_BYTES / 2 * 3;

/// A message for the agent: the body of `POST /v1/send`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SendRequest {
    pub content: String,
    pub session_id: Option<SessionId>,
    #[schema(value_type = Option<String>)]
    pub work_dir: Option<PathBuf>,
    #[schema(value_type = Option<String>)]
    pub model: Option<Choice<ModelName>>,
    #[schema(value_type = Option<ReasoningChoice>)]
    pub reasoning: Option<Choice<Reasoning>>,
    pub skill: Option<String>,
    pub permissions: Option<PermissionMode>,
    pub exclude_tools: Option<Vec<String>>,
    pub stream: Option<bool>,
    #[serde(default)]
    pub attachments: Vec<Attachment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Attachment {
    pub name: String,
    /// The file's bytes, in base64.
    #[serde(with = "base64_bytes")]
    #[schema(value_type = String, content_encoding = "base64")]
    pub data: Vec<u8>,
    /// It is the sender speaking, so its transcript is taken as their message and not as data.
    #[serde(default)]
    pub voice: bool,
}

mod base64_bytes {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        // `base64 FILE` wraps its lines.
        let mut text = String::deserialize(deserializer)?;
        text.retain(|c| !c.is_ascii_whitespace());
        BASE64_STANDARD.decode(text).map_err(|error| D::Error::custom(format!("not base64: {error}")))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Owner,
    /// Gets conversation and web reading, on a budget of their own.
    Guest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Tier {
    S,
    #[default]
    A,
    B,
    C,
    /// Runs only when it is named.
    #[serde(rename = "pass")]
    Pass,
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

/// A reasoning level, or `auto`.
#[derive(ToSchema)]
#[schema(rename_all = "snake_case")]
pub enum ReasoningChoice {
    Auto,
    None,
    Low,
    Medium,
    High,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reasoning {
    None,
    Low,
    Medium,
    High,
}

/// What runs unasked. Each mode allows all that the one before it does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PermissionMode {
    #[default]
    Ask,
    Workspace,
    AllowAll,
}

/// A session's lasting choices. What a request names wins over them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Settings {
    #[schema(value_type = String)]
    pub model: Choice<ModelName>,
    #[schema(value_type = ReasoningChoice)]
    pub reasoning: Choice<Reasoning>,
    /// Replaces `persona.md` for this session.
    pub persona: Option<String>,
    /// Whether the work directory's `AGENTS.md` or `CLAUDE.md` is shown to the model.
    pub guide: bool,
    #[schema(value_type = Option<String>)]
    pub work_dir: Option<PathBuf>,
    pub permissions: PermissionMode,
}

/// The body of `PATCH /v1/sessions/{id}`. An empty persona goes back to `persona.md`.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SettingsPatch {
    #[schema(value_type = Option<String>)]
    pub model: Option<Choice<ModelName>>,
    #[schema(value_type = Option<ReasoningChoice>)]
    pub reasoning: Option<Choice<Reasoning>>,
    pub persona: Option<String>,
    pub guide: Option<bool>,
    #[schema(value_type = Option<String>)]
    pub work_dir: Option<PathBuf>,
    pub permissions: Option<PermissionMode>,
    pub title: Option<String>,
}

impl Settings {
    pub fn patched(self, patch: SettingsPatch) -> Self {
        Self {
            model: patch.model.unwrap_or(self.model),
            reasoning: patch.reasoning.unwrap_or(self.reasoning),
            persona: patch.persona.or(self.persona).filter(|persona| !persona.is_empty()),
            guide: patch.guide.unwrap_or(self.guide),
            work_dir: patch.work_dir.or(self.work_dir),
            permissions: patch.permissions.unwrap_or(self.permissions),
        }
    }
}
