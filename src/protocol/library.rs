//! What clients see of all that outlasts a session: tools, skills and notes.

use super::Millis;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ToolView {
    pub name: String,
    pub kind: ToolKind,
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: serde_json::Value,
    /// Why it cannot be used.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    /// Built in, and sent with every request.
    Core,
    /// Built in, and only named in a request.
    Deferred,
    Script,
    Api,
    Ext,
    Mcp,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SourceFile {
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SkillView {
    pub name: String,
    pub description: String,
    /// Of its `SKILL.md`.
    pub path: String,
    /// Whether it came with the work directory, and is not the owner's own.
    pub from_project: bool,
    /// Only a person may start it.
    pub manual: bool,
    /// Why it cannot be used.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Note {
    pub id: i64,
    pub text: String,
    /// Whether it is in the turn context of the owner's private sessions.
    pub pinned: bool,
    #[schema(value_type = i64)]
    pub created_at: Millis,
    #[schema(value_type = i64)]
    pub updated_at: Millis,
}

/// What is left out stays as it is. A new note needs `text`.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NotePatch {
    pub text: Option<String>,
    pub pinned: Option<bool>,
}
