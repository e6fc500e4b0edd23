//! What goes into the engine, and what comes out.

use crate::engine::briefing::{Check, Checks};
use crate::engine::budget::{Account, Amount};
use crate::engine::knowledge::Knowledge;
use crate::engine::model::{Delta, Failure, ModelRequest, Reply};
use crate::engine::record::Entry;
use crate::engine::routing::{RouteQuery, Routing};
use crate::engine::schedule::Report;
use crate::engine::setup::{Incoming, Setup};
use crate::engine::tool::{Invocation, Need, Output, Planned};
use crate::protocol::*;
use std::sync::Arc;

/// Names one attempt at an effect. What comes back under a ticket no longer awaited is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub(super) u64);

#[derive(Debug)]
pub enum Input {
    /// The first input after a replay.
    Resume,
    /// Accepting the same id again does nothing.
    Message {
        id: RunId,
        message: Box<Incoming>,
        setup: Setup,
    },
    /// A firing's result. The same id again does nothing.
    Report {
        id: RunId,
        report: Box<Report>,
    },
    Answer {
        question: QuestionId,
        answer: Answer,
    },
    Cancel {
        run: RunId,
    },
    /// Cancels the run in progress and every queued one; for a guest, those of their own.
    CancelAll {
        role: Role,
        author: Option<String>,
    },
    /// Cancels the runs and background jobs of the person with this `Author::id`.
    CancelFrom {
        author: String,
    },
    StopJob {
        id: String,
    },
    /// From the parent's session: a person's message there has settled this subagent's question.
    Settle {
        question: QuestionId,
        settlement: Settlement,
    },
    /// A subagent's question was answered. The subagent will say so too, but later.
    ChildSettled {
        question: QuestionId,
        settlement: Settlement,
    },
    Child {
        ticket: Ticket,
        news: super::FromChild,
    },
    Delta {
        ticket: Ticket,
        delta: Delta,
    },
    Progress {
        ticket: Ticket,
        text: String,
    },
    /// The end of an [`Effect::Call`].
    Finished {
        ticket: Ticket,
        output: Output,
    },
    /// The end of any other effect.
    Returned {
        ticket: Ticket,
        value: Returned,
    },
}

#[derive(Debug)]
pub enum Returned {
    Route(Routing),
    Reply(Result<Reply, Failure>),
    /// One for each call, in order. An error is that call's result.
    Plans(Vec<Result<Planned, String>>),
    Checks(Checks<String>, Usage),
    Woke,
}

#[derive(Debug)]
pub enum Effect {
    Route(RouteQuery, Account),
    Consult(Checks<Check>, Account),
    Ask { model: ModelName, request: ModelRequest },
    Plan { scope: CallScope, calls: Vec<Invocation> },
    Call { scope: CallScope, call: Invocation, cleared: Need },
    Wake { at: Millis },
}

/// The run that calls belong to, as it stands.
#[derive(Clone, Debug)]
pub struct CallScope {
    pub run: RunId,
    pub setup: Arc<Setup>,
    pub knowledge: Arc<Knowledge>,
    pub origin: Origin,
    /// The `Author::id` of the person that it works for, in a chat.
    pub author: Option<String>,
    pub spent: Amount,
}

/// One decision. The entries are committed together; only then do the events go out and the
/// effects start.
#[derive(Debug, Default)]
pub struct Step {
    pub entries: Vec<Entry>,
    pub events: Vec<Event>,
    pub effects: Vec<(Ticket, Effect)>,
    /// Inputs for the sessions of subagents.
    pub forwards: Vec<(SessionId, Input)>,
}
