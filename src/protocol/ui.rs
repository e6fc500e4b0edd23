//! What the terminal UI and the daemon say over the socket, beyond what every command does.
//!
//! Each [`Request`] gets one [`Reply`] or an error. [`News`] comes at any time after a `Watch`.

use super::*;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// Of a terminal that stays open, and answers each question by its id.
pub const ORIGIN_PREFIX: &str = "cli-ui-";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Keeps this shape, and its reply too, in every version.
    Version,
    /// Follows a session, which need not exist yet, in place of any other: from the record `after`,
    /// or else with its recent past.
    Watch {
        session: SessionId,
        after: Option<u64>,
    },
    /// Sent again with the same `key`, it is accepted once. The reply is the session's standing.
    Say {
        session: SessionId,
        dir: PathBuf,
        text: String,
        key: String,
        shell: BTreeMap<String, String>,
    },
    Command {
        session: SessionId,
        dir: PathBuf,
        text: String,
    },
    Answer {
        question: QuestionId,
        answer: Answer,
    },
    /// Of the run in progress.
    Cancel {
        session: SessionId,
    },
    Standing {
        session: SessionId,
    },
    Sessions,
    Skills {
        dir: PathBuf,
    },
    /// What was last typed into terminals.
    Typed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Done,
    Version(String),
    Watching {
        past: Vec<Event>,
        /// Whether there are earlier events still.
        is_cut: bool,
        /// The record that the news goes on from.
        after: u64,
        standing: Box<Standing>,
    },
    /// With how the session that the terminal is now to be in stands.
    Command {
        text: String,
        standing: Box<Standing>,
    },
    Standing(Box<Standing>),
    /// The last used first.
    Sessions(Vec<SessionView>),
    /// The name and description of each.
    Skills(Vec<(String, String)>),
    /// Oldest first.
    Typed(Vec<String>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    Event(std::sync::Arc<Event>),
    /// Of any session. All that are open are told of at a connection's first `Watch`.
    Opened(std::sync::Arc<Question>),
    Closed(QuestionId),
    /// The session can no longer be followed.
    Lost(SessionId, Error),
}

/// What a status line tells of a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standing {
    pub session: SessionId,
    /// `None` until it exists.
    pub view: Option<SessionView>,
    /// The one that was set or, on joining it, that of its latest run.
    pub work_dir: Option<PathBuf>,
    /// Each with its context window, the likeliest to be used first.
    pub models: Vec<(ModelName, Option<u64>)>,
    pub jobs: Vec<JobView>,
    /// Results of other sessions' schedules that nobody has seen.
    pub unread: u32,
}
