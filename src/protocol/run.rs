//! Runs and sessions as clients see them.

use super::{Error, Millis, ModelName, Question, RunId, SessionId, Settings};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunView {
    pub run_id: RunId,
    pub session_id: SessionId,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub pending: Vec<Question>,
}

/// Where a run stands, or how it ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Outcome {
    pub status: RunStatus,
    /// The answer; before the end, the model's latest words.
    pub text: String,
    pub model: Option<ModelName>,
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// Why a run that is done stopped short of finishing its task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Stopped>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    #[default]
    Running,
    Waiting,
    Done,
    Failed,
    Cancelled,
}

impl RunStatus {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Running | Self::Waiting)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stopped {
    RoundLimit,
    Repeating,
    /// The answer reached the model's output limit.
    OutputLimit,
    Refused,
}

impl Stopped {
    /// Completes "The run stopped because ...".
    pub fn explain(self) -> &'static str {
        match self {
            Self::RoundLimit => "it reached its limit of tool rounds",
            Self::Repeating => "it kept repeating the same calls",
            Self::OutputLimit => "the answer reached the model's output limit",
            Self::Refused => "the model refused",
        }
    }
}

/// Tokens and their cost, for one model call or summed over many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    /// The whole prompt, the two cache counts included.
    pub input_tokens: u64,
    /// The whole reply, reasoning included.
    pub output_tokens: u64,
    pub cache_write_tokens: u64,
    pub cache_hit_tokens: u64,
    /// `None` where a price is unknown.
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// A sum has a cost only if all of its tokens have one.
    pub fn add(&mut self, other: &Self) {
        self.cost_usd = match (self.tokens(), other.tokens()) {
            (_, 0) => self.cost_usd,
            (0, _) => other.cost_usd,
            _ => self.cost_usd.zip(other.cost_usd).map(|(ours, theirs)| ours + theirs),
        };
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.cache_hit_tokens = self.cache_hit_tokens.saturating_add(other.cache_hit_tokens);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SessionView {
    pub id: SessionId,
    /// The start of its first message.
    pub title: String,
    #[schema(value_type = i64)]
    pub created_at: Millis,
    #[schema(value_type = i64)]
    pub updated_at: Millis,
    /// The run in progress, if any.
    pub run_id: Option<RunId>,
    /// Whether a question is open.
    pub waiting: bool,
    /// Results of its schedules that nobody has seen.
    pub unread: u32,
    /// Its schedules that are not done. Erasing it removes them.
    pub schedules: u32,
    /// Where its first message came from: `cli`, `chat`, `tg`, `dc` or `api`.
    pub front_end: Option<String>,
    pub tokens: u64,
    /// Of the calls whose price is known; `None` if there is none.
    pub cost_usd: Option<f64>,
    #[serde(flatten)]
    pub settings: Settings,
}

/// What a request's input tokens are spent on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Breakdown {
    pub system_prompt: u64,
    pub tool_schemas: u64,
    pub turn_context: u64,
    pub user_messages: u64,
    pub replies: u64,
    pub tool_results: u64,
}

/// A background job that is running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobView {
    /// Unique in its session.
    pub id: String,
    pub session_id: SessionId,
    /// The run that started it.
    pub run_id: RunId,
    pub call_id: String,
    pub tool: String,
    pub title: String,
    pub started_at: Millis,
}
