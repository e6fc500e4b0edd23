//! What clients see when they look back: search hits, edits that can be undone, and grants.

use super::{Grant, Millis, RunId, SessionId};
use serde::Serialize;
use utoipa::ToSchema;

/// A message that a search found.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Hit {
    pub session_id: SessionId,
    /// The session's.
    pub title: String,
    pub seq: u64,
    pub run_id: RunId,
    #[schema(value_type = i64)]
    pub at: Millis,
    pub role: Speaker,
    /// Plain text around the first match.
    pub snippet: Vec<SnippetPart>,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    User,
    Assistant,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SnippetPart {
    pub text: String,
    pub matched: bool,
}

/// The files that a run edited.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct RunEdits {
    pub run_id: RunId,
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct StoredGrant {
    pub id: i64,
    #[serde(flatten)]
    pub grant: Grant,
    #[schema(value_type = i64)]
    pub created_at: Millis,
}
