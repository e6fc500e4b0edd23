//! What the terminal and the daemon say over the Unix socket: one JSON value a line.
//!
//! The client opens with a [`Hello`]. Each [`Request`] then gets one reply, and a client that
//! follows a run also gets its events, its questions and each change of its status.

use super::*;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The prefix of every terminal's origin.
pub const ORIGIN_PREFIX: &str = "cli-";

#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    pub token: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Sends a message and follows its run. Sent again with the same `key`, it only follows, from
    /// the record `after`.
    Send {
        request: SendRequest,
        key: String,
        shell: BTreeMap<String, String>,
        after: Option<u64>,
    },
    /// Follows a run from the record `after`, or else from now.
    Follow {
        run: RunId,
        after: Option<u64>,
    },
    Answer {
        question: QuestionId,
        answer: Answer,
    },
    Cancel {
        run: RunId,
    },
    Ui(ui::Request),
    Pending,
    Status,
    SignInLink,
    Mcp(McpRequest),
    Work(WorkRequest),
    /// From another agent, by way of `errand mcp serve`. The reply is the run.
    Task(TaskRequest, TaskSite),
    McpEndpoint,
    Usage {
        days: u32,
        session: Option<SessionId>,
    },
    /// Sets up a bot if need be, with a token from `shell`, and makes a pairing code.
    Pair {
        platform: Option<String>,
        role: Role,
        shell: BTreeMap<String, String>,
    },
    Admin(AdminRequest),
    Unpair {
        whom: String,
    },
    /// The connection closes when the daemon has exited.
    Stop,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Frame {
    Done,
    Error(Error),
    Following {
        run: RunId,
    },
    /// The run goes on from the record `after`.
    Answered {
        run: RunId,
        after: u64,
    },
    Ui(ui::Reply),
    News(ui::News),
    Pending(Vec<Question>),
    Status(Box<Status>),
    SignInLink(SignInLink),
    Mcp(Vec<McpServerView>),
    Work(Box<WorkReply>),
    /// How other agents reach the daemon over HTTP.
    McpEndpoint {
        url: String,
        token: String,
    },
    Usage(Box<UsageReport>),
    /// As its request says.
    Admin(serde_json::Value),
    Invitation(Invitation),
    /// What was done, for a person.
    Unpaired(String),
    Event(std::sync::Arc<Event>),
    Run(RunView),
    /// A question of the followed session that terminals are to ask.
    Offered(QuestionId),
    /// The daemon is shutting down on purpose.
    Stopping,
}
