//! The journal's records. They are stored as JSON, so a released shape only ever gains fields
//! that have defaults.

use super::conversation::{Assistant, ToolCall};
use super::dedup::Read;
use super::guardrail;
use super::history::{Cut, Fold, Section};
use super::jobs::JobSpec;
use super::ladder::Remedy;
use super::model::Failure;
use super::routing::Kind;
use super::schedule::Report;
use super::setup::{Incoming, Setup, Task};
use super::summary::Summary;
use super::tool::{Output, Touches};
use crate::protocol::*;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Counts from 1 in each session.
    pub seq: u64,
    pub at: Millis,
    pub run: RunId,
    pub record: Record,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// A message arrived. `setup` is left out where it equals that of the message before.
    Accepted {
        message: Incoming,
        setup: Option<Arc<Setup>>,
    },
    /// The message began a run. `system` is left out where the prompt has not changed.
    Started {
        work_dir: String,
        system: Option<Arc<str>>,
        context: Vec<Section>,
    },
    /// The message became part of the run in progress.
    Joined {
        into: RunId,
        role: Joining,
    },
    Replied {
        message: Assistant,
        spend: Spend,
    },
    /// A helper call was made for the run. The router, which made it, has stored its usage row.
    Helped {
        usage: Usage,
    },
    /// A model call whose reply was not kept.
    Discarded {
        spend: Spend,
    },
    Failed {
        failure: Failure,
        remedy: Remedy,
        notice: Option<String>,
        /// The estimated size of the request, if it was too large.
        #[serde(default, skip_serializing_if = "is_default")]
        overflowed: Option<u64>,
        spend: Spend,
    },
    /// The run goes on with another model, or goes back to one at the time given.
    Switched {
        to: ModelName,
        not_before: Option<Millis>,
        notice: String,
    },
    /// The conversation was made smaller, or rid of what a provider refused.
    Trimmed {
        cut: Cut,
        notice: String,
    },
    /// Parts of the turn context that the visible history lacks.
    Restated {
        context: Vec<Section>,
    },
    /// The decision model has had its say in this turn's context.
    Briefed {
        context: Vec<Section>,
        usage: Usage,
    },
    Compacted {
        fold: Fold,
        summary: Summary,
        notice: String,
        spend: Spend,
    },
    NotCompacted {
        notice: String,
        spend: Spend,
    },
    JobStarted {
        job: JobSpec,
    },
    JobEnded {
        job: String,
        output: Output,
    },
    /// The jobs were reported into the run in progress or, with no report, stopped.
    JobsClosed {
        jobs: Vec<String>,
        report: Option<String>,
    },
    /// A schedule's result has joined the session. It belongs to no run.
    Reported {
        report: Box<Report>,
    },
    /// Errand's own words to the model.
    Noted {
        text: String,
        why: Note,
    },
    Asked {
        index: usize,
        question: Box<Question>,
    },
    Settled {
        question: QuestionId,
        settlement: Settlement,
    },
    /// A call that is not safe to repeat is about to start.
    CallStarted {
        index: usize,
        touches: Touches,
    },
    CallFinished {
        index: usize,
        call_id: String,
        tool: String,
        output: Output,
        read: Option<Read>,
    },
    /// The daemon started again, and took up the run's work.
    Resumed,
    Ended {
        outcome: Outcome,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Joining {
    /// Its text enters the conversation as the user's.
    Steer,
    /// It settled the open question, and reaches the model in that call's result.
    Answer,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Repeating,
    /// The last reply was unusable.
    Correction,
    WrapUp(Stopped),
}

/// What one model call took.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub model: ModelName,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub role: Role,
    pub usage: Usage,
    /// The provider reported no counts, so they were estimated from the text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub estimated: bool,
    pub elapsed_ms: Millis,
}

impl Record {
    /// Whether it must be on disk, and not just committed, before the effects that follow it.
    pub fn needs_flush(&self) -> bool {
        matches!(self, Self::CallStarted { .. })
    }

    pub fn spend(&self) -> Option<&Spend> {
        match self {
            Self::Replied { spend, .. }
            | Self::Compacted { spend, .. }
            | Self::NotCompacted { spend, .. }
            | Self::Discarded { spend }
            | Self::Failed { spend, .. } => Some(spend),
            _ => None,
        }
    }

    /// The tool calls that the model asked for in it.
    pub fn calls(&self) -> &[ToolCall] {
        match self {
            Self::Replied { message, .. } => &message.calls,
            _ => &[],
        }
    }

    fn event(&self) -> Option<EventKind> {
        Some(match self {
            Self::Accepted { message: Incoming { task: Task::FollowUp(_), .. }, .. } => {
                EventKind::Notice { text: "The background work has finished.".into() }
            }
            Self::Accepted { message, .. } => EventKind::UserMessage {
                text: message.words(),
                attachments: message.attached.iter().map(|file| file.name.clone()).collect(),
                author: message.author.as_ref().map(|author| author.name.clone()),
            },
            Self::Started { work_dir, .. } => EventKind::RunStarted { work_dir: work_dir.clone() },
            Self::Joined { into, .. } => EventKind::Joined { into: into.clone() },
            Self::Replied { message, spend } => EventKind::AssistantMessage {
                text: guardrail::shown(&message.text).into(),
                reasoning: message.reasoning.clone(),
                calls: (message.calls.iter())
                    .map(|call| CallView {
                        id: call.id.clone(),
                        tool: call.name.clone(),
                        arguments: call.arguments.clone(),
                    })
                    .collect(),
                model: message.model.clone(),
                usage: spend.usage,
            },
            Self::Failed { notice, .. } => EventKind::Notice { text: notice.clone()? },
            Self::Compacted { notice, .. }
            | Self::NotCompacted { notice, .. }
            | Self::Switched { notice, .. }
            | Self::Trimmed { notice, .. } => EventKind::Notice { text: notice.clone() },
            Self::Asked { question, .. } => EventKind::Question { question: question.clone() },
            Self::Settled { question, settlement } => {
                EventKind::QuestionSettled { question_id: question.clone(), settlement: settlement.clone() }
            }
            Self::CallFinished { call_id, tool, output, .. } => EventKind::ToolResult {
                call_id: call_id.clone(),
                tool: tool.clone(),
                text: output.text.clone(),
                is_error: output.is_error,
                display: output.display.clone(),
            },
            Self::Reported { report } => EventKind::ScheduleResult {
                schedule_id: report.schedule.clone(),
                title: report.title.clone(),
                text: report.text.clone(),
                failed: report.failed,
            },
            Self::Resumed => EventKind::Withdrawn,
            Self::Ended { outcome } => EventKind::RunEnded(outcome.clone()),
            Self::Briefed { .. }
            | Self::JobStarted { .. }
            | Self::JobEnded { .. }
            | Self::JobsClosed { .. }
            | Self::Helped { .. }
            | Self::Discarded { .. }
            | Self::Restated { .. }
            | Self::Noted { .. }
            | Self::CallStarted { .. } => return None,
        })
    }
}

impl Entry {
    /// What clients are told of it, both as it happens and when they read the past.
    pub fn event(&self, session: &SessionId) -> Option<Event> {
        let kind = self.record.event()?;
        Some(Event {
            seq: Some(self.seq),
            at: self.at,
            session_id: session.clone(),
            run_id: self.run.clone(),
            kind,
        })
    }
}
