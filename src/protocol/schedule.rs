//! Schedules, their firings, and the work that is running.

use super::{Millis, ModelName, Origin, RunId, SessionId, Usage};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use utoipa::ToSchema;

/// A schedule as it is asked for. In a change, what is left out stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ScheduleDraft {
    /// What a model is to do, in full: a firing sees only this and its previous result
    pub task: Option<String>,
    /// In place of task: text that is sent as it is, with no model call
    pub reminder: Option<String>,
    /// Five fields, such as "0 8 * * MON-FRI"
    pub cron: Option<String>,
    /// In place of cron, once: "in 2h", "17:30" or "2027-03-01 09:00"
    pub at: Option<String>,
    /// IANA name. Default: the owner's
    pub zone: Option<String>,
    pub title: Option<String>,
    /// A shell line that runs first. If it prints nothing, the firing ends there
    pub check: Option<String>,
    /// Tools that would ask and that it needs, such as run_command, edit_file or http_request
    pub tools: Option<Vec<String>>,
    /// Hosts that it needs, besides those of URLs in the task
    pub hosts: Option<Vec<String>>,
    /// Stored secrets that http_request may send to those hosts
    pub secrets: Option<Vec<String>>,
    /// Whether the check and commands have network
    pub network: Option<bool>,
    /// For each firing. Default 1
    pub budget_usd: Option<f64>,
    /// For each firing. Default 1000000
    pub budget_tokens: Option<u64>,
    /// The session that results join. Default: that of `chat`, else a new one. It cannot be changed.
    #[schemars(skip)]
    pub session_id: Option<SessionId>,
    /// The id of a paired chat that results are pushed to. It cannot be changed.
    #[schemars(skip)]
    pub chat: Option<Origin>,
    /// Default: the session's.
    #[schemars(skip)]
    #[schema(value_type = Option<String>)]
    pub work_dir: Option<PathBuf>,
    /// Default: the session's.
    #[schemars(skip)]
    pub model: Option<ModelName>,
}

/// What a schedule does and when, as it was approved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ScheduleTerms {
    pub title: String,
    pub kind: ScheduleKind,
    /// The task, or the reminder.
    pub text: String,
    pub cron: Option<String>,
    /// Its one time, if it has no `cron`.
    #[schema(value_type = Option<i64>)]
    pub at: Option<Millis>,
    /// `None` for the machine's zone, where that has no name.
    pub zone: Option<String>,
    pub check: Option<String>,
    pub tools: Vec<String>,
    pub hosts: Vec<String>,
    pub secrets: Vec<String>,
    pub network: bool,
    pub budget_usd: f64,
    pub budget_tokens: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScheduleKind {
    #[default]
    Task,
    Reminder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScheduleState {
    Active,
    Paused,
    /// Its one time has come.
    Done,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ScheduleView {
    pub id: String,
    /// Counts up in the order of creation.
    pub number: i64,
    #[serde(flatten)]
    pub terms: ScheduleTerms,
    /// Its timing in English.
    pub when: String,
    pub state: ScheduleState,
    /// Why Errand paused it.
    pub problem: Option<String>,
    /// Up to three; none unless it is active.
    #[schema(value_type = Vec<i64>)]
    pub next: Vec<Millis>,
    pub last: Option<FiringView>,
    pub session_id: SessionId,
    pub chat: Option<Origin>,
    #[schema(value_type = String)]
    pub work_dir: PathBuf,
    pub model: Option<ModelName>,
    #[schema(value_type = i64)]
    pub created_at: Millis,
}

/// What a draft would come to, for a person to confirm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SchedulePreview {
    #[serde(flatten)]
    pub terms: ScheduleTerms,
    pub when: String,
    #[schema(value_type = Vec<i64>)]
    pub next: Vec<Millis>,
    /// All that the decision depends on, a line each.
    pub details: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FiringView {
    pub id: i64,
    #[schema(value_type = i64)]
    pub due_at: Millis,
    #[schema(value_type = i64)]
    pub started_at: Millis,
    #[schema(value_type = Option<i64>)]
    pub ended_at: Option<Millis>,
    /// Whether a person asked for it, out of turn.
    pub manual: bool,
    pub status: FiringStatus,
    /// The result in Markdown if it is `done`; else, in plain text, why there is none.
    pub text: String,
    /// The calls that its schedule does not allow, a line each.
    pub denied: Vec<String>,
    pub usage: Usage,
    /// The session with its steps, if it had a run. The list of sessions leaves it out.
    pub run_session_id: Option<SessionId>,
    pub delivery: DeliveryStatus,
    pub delivery_error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FiringStatus {
    Running,
    Done,
    /// Its check printed nothing.
    Quiet,
    Failed,
    Cancelled,
    /// Errand was not running, or the machine slept.
    Missed,
    /// The firing before it was still running.
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DeliveryStatus {
    /// There is nothing to deliver, or not yet.
    None,
    /// On its way to the chat.
    Pending,
    Delivered,
    /// The chat did not take it. It counts as unread in its session.
    Failed,
    /// It has no chat, and waits in its session.
    Unread,
    Read,
}

/// A background command, a subagent or a firing that is running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WorkView {
    pub id: String,
    pub kind: WorkKind,
    /// Whether it may outlast the run that started it.
    pub background: bool,
    pub title: String,
    /// The conversation that it works for.
    pub session_id: SessionId,
    /// The run that started it; `None` for a firing.
    pub run_id: Option<RunId>,
    /// The session of a subagent's or a firing's own steps.
    pub run_session_id: Option<SessionId>,
    #[schema(value_type = i64)]
    pub started_at: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WorkKind {
    Command,
    Subagent,
    Firing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WorkTail {
    #[serde(flatten)]
    pub work: WorkView,
    /// A command's last output, or else the last steps, as plain text.
    pub tail: String,
}

/// What can be done to a schedule that exists, besides changing its terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum ScheduleAction {
    Pause,
    Resume,
    /// Fires it now, out of turn.
    Run,
    Remove,
}

/// What a terminal, a slash command or the model asks about schedules and running work.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkRequest {
    /// The newest first.
    Schedules {
        limit: usize,
    },
    /// With its firings. Those that were unread no longer are.
    Show(String),
    Create(Box<ScheduleDraft>),
    Change(String, Box<ScheduleDraft>),
    Act(String, ScheduleAction),
    Jobs,
    Tail(String),
    Stop(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkReply {
    Schedules {
        schedules: Vec<ScheduleView>,
        total: usize,
    },
    /// The details are those of a [`SchedulePreview`].
    Shown {
        schedule: ScheduleView,
        details: Vec<String>,
        firings: Vec<FiringView>,
    },
    Saved {
        schedule: ScheduleView,
        details: Vec<String>,
    },
    Acted(ScheduleView, ScheduleAction),
    Jobs(Vec<WorkView>),
    Tail(WorkTail),
    Stopped(WorkView),
}
