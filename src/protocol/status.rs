//! The daemon's account of itself.

use super::{ChatStatus, McpServerView, Millis, ModelName};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub version: String,
    pub pid: u32,
    pub url: String,
    #[schema(value_type = String)]
    pub home: PathBuf,
    /// In the order that they would be tried.
    pub models: Vec<ModelName>,
    pub cooldowns: Vec<Cooldown>,
    pub sandbox: String,
    #[serde(default)]
    pub mcp: Vec<McpServerView>,
    /// How many questions are open.
    pub pending: usize,
    pub chat: ChatStatus,
    /// What is wrong, and how to mend it.
    pub problems: Vec<String>,
}

/// A model that is passed over for a while, after a rate limit or a quota or key failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Cooldown {
    pub model: ModelName,
    #[schema(value_type = i64)]
    pub until: Millis,
    pub reason: String,
}

/// A link that signs one browser in.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SignInLink {
    pub url: String,
    #[schema(value_type = i64)]
    pub expires_at: Millis,
}
