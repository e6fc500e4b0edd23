//! What the engine knows of a tool call: its class, its plan before it runs, and its output.

use super::conversation::Image;
use super::jobs::JobAction;
use super::knowledge::Learned;
use super::model::ToolSpec;
use crate::protocol::{Confirmation, Display, Prompt, SecretRequest, Usage, is_default};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::sync::Arc;

/// The tool through which deferred tools are called.
pub const RUN_TOOL: &str = "run_tool";
/// It makes a real call of the tool that its `name` gives.
pub const TEST_TOOL: &str = "test_tool";

/// The tools that exist, as far as the engine needs to know them.
pub trait Catalog {
    /// Those sent with every request.
    fn specs(&self) -> Arc<[ToolSpec]>;
    /// About how many tokens `specs` adds to a request.
    fn spec_tokens(&self) -> u64;
    /// The names of the others.
    fn deferred(&self) -> Vec<String>;
    /// What the servers behind some of them have to say, for the system prompt.
    fn instructions(&self) -> String;
    /// Validates a call. The error is written for the model, and holds the schema.
    fn check(&self, tool: &str, args: &mut serde_json::Value) -> Result<Class, String>;
}

/// A call that was unwrapped and is valid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    /// Its place in the round.
    pub index: usize,
    pub call_id: String,
    pub tool: String,
    pub args: Arc<serde_json::Value>,
    pub class: Class,
}

/// A call's plan, and whether a stored grant covers it.
#[derive(Clone, Debug, PartialEq)]
pub struct Planned {
    pub plan: Plan,
    pub granted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// Concurrent, deduplicated, and safe to repeat.
    ReadOnly,
    /// Runs alone, and touches nothing outside the session, so it too is safe to repeat.
    Inward,
    /// Runs alone, and is never started twice.
    Changing,
    /// Concurrent, and never started twice.
    Alongside,
    /// A subagent: concurrent, and attached to again after a restart.
    Agent,
    /// Its result comes at once, and its output later, as a report. It is never started twice.
    Background,
    /// A subagent in the background.
    BackgroundAgent,
}

impl Class {
    pub fn is_concurrent(self) -> bool {
        matches!(self, Self::ReadOnly | Self::Alongside | Self::Agent)
    }

    /// Whether its start must be on disk first.
    pub fn changes_things(self) -> bool {
        !matches!(self, Self::ReadOnly | Self::Inward)
    }
}

/// What a call would do, found out without doing it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// A short line for progress displays, such as the path or the command.
    pub title: String,
    pub need: Need,
    pub touches: Touches,
}

/// What a call needs before it has a result.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Need {
    #[default]
    Nothing,
    Approval(Risk, Confirmation),
    /// The call is a question, and the answers are its result.
    Answers(Vec<Prompt>),
    /// The same, but its result is only whether the secret was stored.
    Secret(SecretRequest),
    /// The call is about the session's background jobs, and the session gives its result.
    Jobs(JobAction),
}

/// Which permission modes let a call run unasked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Risk {
    /// It stays inside the work directory or the sandbox: `workspace` and `allow_all`.
    Contained,
    /// `allow_all` only.
    Wide,
    /// No mode and no grant: a guard that should hold cannot.
    Unguarded,
}

/// What a call reads or may change, for deduplication.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Touches {
    /// Nothing on this machine; an equal call gives an equal result.
    #[default]
    Nothing,
    /// Reads these files, which are as stamped.
    Files(Vec<Stamp>),
    /// Reads what no stamp can vouch for, such as a whole tree or a page asked for afresh. An
    /// equal call runs again, and only a result that came out equal is shortened.
    Unstamped,
    /// Changes these paths and no others.
    Writes(Vec<PathBuf>),
    /// May change any file.
    Anything,
}

/// A file's state as its metadata tells it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub path: PathBuf,
    pub modified_ns: i64,
    pub len: u64,
}

/// A call's result. A failure is a result too: the model reads it and tries something else.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    pub is_error: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<Image>,
    #[serde(skip_serializing_if = "is_default")]
    pub display: Option<Display>,
    #[serde(skip_serializing_if = "is_default")]
    pub learned: Learned,
    /// What the call spent on models, for the run's budget. Its usage rows are stored already.
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Option<Usage>,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }
}
