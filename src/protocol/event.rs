//! What happens in a session, as it is streamed to clients.

use super::{
    Millis, ModelName, Outcome, Question, QuestionId, Reasoning, RunId, SessionId, Settlement, Usage,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    /// The journal record that this tells of. Events without one are live only, and never replayed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
    #[schema(value_type = i64)]
    pub at: Millis,
    pub session_id: SessionId,
    pub run_id: RunId,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EventKind {
    /// A person's message was stored.
    UserMessage {
        text: String,
        /// The names of the files that came with it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<String>,
        /// Who wrote it, in a chat.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        author: Option<String>,
    },
    /// The message with this event's `run_id` became part of a run in progress.
    Joined {
        into: RunId,
    },
    RunStarted {
        work_dir: String,
    },
    Skill {
        name: String,
    },
    ModelSelected {
        model: ModelName,
        reasoning: Option<Reasoning>,
    },
    TextDelta {
        text: String,
    },
    ReasoningDelta {
        text: String,
    },
    /// The deltas since the last `assistant_message` are void.
    Withdrawn,
    AssistantMessage {
        text: String,
        reasoning: String,
        calls: Vec<CallView>,
        model: ModelName,
        usage: Usage,
    },
    ToolStarted {
        call_id: String,
        tool: String,
        title: String,
    },
    ToolOutput {
        call_id: String,
        text: String,
    },
    ToolResult {
        call_id: String,
        tool: String,
        text: String,
        is_error: bool,
        display: Option<Display>,
    },
    Question {
        question: Box<Question>,
    },
    QuestionSettled {
        question_id: QuestionId,
        settlement: Settlement,
    },
    /// Something that a person should know, such as a retry.
    Notice {
        text: String,
    },
    /// A firing's result has joined the session. It belongs to no run, and may come during one.
    ScheduleResult {
        schedule_id: String,
        title: String,
        /// Markdown, complete as a chat gets it.
        text: String,
        failed: bool,
    },
    RunEnded(Outcome),
}

impl Event {
    /// About how many bytes it holds, for bounding queues and pages.
    pub fn size(&self) -> usize {
        use EventKind::*;
        size_of::<Self>()
            + match &self.kind {
                UserMessage { text, .. }
                | TextDelta { text }
                | ReasoningDelta { text }
                | ScheduleResult { text, .. }
                | ToolOutput { text, .. } => text.len(),
                ToolResult { text, display: Some(Display::Diff(diff)), .. } => text.len() + diff.len(),
                ToolResult { text, .. } | RunEnded(Outcome { text, .. }) => text.len(),
                AssistantMessage { text, reasoning, calls, .. } => {
                    text.len()
                        + reasoning.len()
                        + calls.iter().map(|call| call.arguments.len()).sum::<usize>()
                }
                _ => 0,
            }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CallView {
    pub id: String,
    pub tool: String,
    /// JSON text as the model wrote it, so not always valid.
    pub arguments: String,
}

/// A part of a tool's result that is for people, and is not sent to the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Display {
    Diff(String),
    Todo(Vec<TodoItem>),
    /// The name of a file that the call made. It is fetched as an attachment of its run.
    File(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TodoItem {
    #[schemars(length(min = 1, max = 500))]
    pub text: String,
    pub status: TodoStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Pending,
    InProgress,
    Done,
}
