//! What goes into the engine, and what comes out.

use crate::engine::knowledge::Knowledge;
use crate::engine::model::{Delta, Failure, ModelRequest, Reply};
use crate::engine::record::Entry;
use crate::engine::routing::{RouteQuery, Routing};
use crate::engine::setup::{Incoming, Setup};
use crate::engine::tool::{Invocation, Need, Output, Planned};
use crate::protocol::{Answer, Event, Millis, ModelName, QuestionId, Role, RunId};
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
    Woke,
}

#[derive(Debug)]
pub enum Effect {
    Route(RouteQuery),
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
}

/// One decision. The entries are committed together; only then do the events go out and the
/// effects start.
#[derive(Debug, Default)]
pub struct Step {
    pub entries: Vec<Entry>,
    pub events: Vec<Event>,
    pub effects: Vec<(Ticket, Effect)>,
}
