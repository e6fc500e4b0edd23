//! The channel from a session to one client that watches it.

use crate::protocol::{Event, EventKind, RunId, RunStatus, RunView, SessionId};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use tokio::sync::mpsc;

/// How far a client may fall behind. Past this it is cut off, and catches up from the journal.
const MAX_BACKLOG_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub enum Update {
    Event(Arc<Event>),
    /// The watched run, at first and whenever its status or its open question changes.
    Run(RunView),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    Status,
    Events,
}

pub(super) fn channel(run: Option<RunId>, detail: Detail) -> (Watcher, Updates) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let backlog = Arc::new(AtomicUsize::new(0));
    (
        Watcher {
            run,
            detail,
            max_backlog: MAX_BACKLOG_BYTES,
            shown: None,
            sender,
            backlog: backlog.clone(),
        },
        Updates { receiver, backlog },
    )
}

/// The session's end. Its methods return whether it is to be kept.
pub(super) struct Watcher {
    run: Option<RunId>,
    detail: Detail,
    max_backlog: usize,
    shown: Option<(RunStatus, Vec<crate::protocol::QuestionId>)>,
    sender: mpsc::UnboundedSender<(Update, usize)>,
    backlog: Arc<AtomicUsize>,
}

impl Watcher {
    /// For a stateless run, which has no journal to catch up from. The run's own limits bound it.
    pub fn never_cut_off(self) -> Self {
        Self { max_backlog: usize::MAX, ..self }
    }

    pub fn is_open(&self) -> bool {
        !self.sender.is_closed()
    }

    pub fn event(&mut self, event: &Arc<Event>) -> bool {
        if self.detail == Detail::Events && !self.send(Update::Event(event.clone()), event.size()) {
            return false;
        }
        match &event.kind {
            _ if self.run.as_ref() != Some(&event.run_id) => {}
            EventKind::Joined { into } => self.run = Some(into.clone()),
            EventKind::RunEnded(outcome) => {
                self.send(ended(event.run_id.clone(), event.session_id.clone(), outcome.clone()), 0);
                return false;
            }
            _ => {}
        }
        true
    }

    /// `view` gives a run as it stands, unless it has ended.
    pub fn status(&mut self, view: impl FnOnce(&RunId) -> Option<RunView>) -> bool {
        let Some(run) = &self.run else { return self.is_open() };
        let Some(view) = view(run) else { return false };
        let standing =
            Some((view.outcome.status, view.pending.iter().map(|question| question.id.clone()).collect()));
        if standing == self.shown {
            return self.is_open();
        }
        self.shown = standing;
        let size = size_of::<RunView>() + view.outcome.text.len();
        self.send(Update::Run(view), size)
    }

    fn send(&self, update: Update, size: usize) -> bool {
        self.backlog.fetch_add(size, Ordering::Relaxed) <= self.max_backlog
            && self.sender.send((update, size)).is_ok()
    }
}

pub(super) fn ended(run_id: RunId, session_id: SessionId, outcome: crate::protocol::Outcome) -> Update {
    Update::Run(RunView { run_id, session_id, outcome, pending: Vec::new() })
}

/// The client's end.
pub(super) struct Updates {
    receiver: mpsc::UnboundedReceiver<(Update, usize)>,
    backlog: Arc<AtomicUsize>,
}

impl Updates {
    pub async fn next(&mut self) -> Option<Update> {
        let (update, size) = self.receiver.recv().await?;
        self.backlog.fetch_sub(size, Ordering::Relaxed);
        Some(update)
    }
}
