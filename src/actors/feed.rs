//! Following a session or a run: the past from the journal, then the present from the session.
//!
//! A feed knows the last record that it passed on. Whenever it loses its session (it read too
//! slowly, or the actor was rebuilt) it attaches again and reads the gap from the journal, so that
//! it neither misses nor repeats a journalled event.

use super::session::Command;
use super::watch::{self, Detail, Update, Updates};
use super::{Agent, now, unavailable};
use crate::engine::Input;
use crate::protocol::{Error, ErrorCode, Event, EventKind, RunId, RunStatus, RunView, SessionId};
use crate::store;
use futures_util::Stream;
use std::collections::VecDeque;
use std::sync::Arc;

/// How often in a row a feed attaches without hearing anything before it gives up.
const MAX_SILENT_ATTACHES: u32 = 3;

pub struct Feed {
    agent: Agent,
    pub session: SessionId,
    /// The run that is followed, if not the whole session.
    pub run: Option<RunId>,
    detail: Detail,
    /// The last record passed on, or `None` to start from the present.
    cursor: Option<u64>,
    /// Records up to this one come from the journal.
    stored_until: u64,
    backlog: VecDeque<Event>,
    source: Source,
    /// The run of any deltas that were passed on and not yet followed by their message.
    streaming: Option<RunId>,
    silent_attaches: u32,
}

enum Source {
    Detached,
    Live(Updates),
    /// The run has ended; this is the last update.
    Last(Update),
    Finished,
}

impl Feed {
    pub(super) fn new(
        agent: Agent,
        session: SessionId,
        run: Option<RunId>,
        detail: Detail,
        cursor: Option<u64>,
    ) -> Self {
        let (backlog, source) = (VecDeque::new(), Source::Detached);
        Self {
            agent,
            session,
            run,
            detail,
            cursor,
            stored_until: 0,
            backlog,
            source,
            streaming: None,
            silent_attaches: 0,
        }
    }

    /// Attaches to the session, in one step with `input`, and returns once that is committed.
    pub(super) async fn attach_with(&mut self, input: Option<Input>) -> Result<(), Error> {
        let (watcher, updates) = watch::channel(self.run.clone(), self.detail);
        let seq = self
            .agent
            .command(&self.session, Command::Apply { input: input.map(Box::new), watcher: Some(watcher) })
            .await?;
        (self.stored_until, self.source) = (seq, Source::Live(updates));
        self.cursor.get_or_insert(seq);
        Ok(())
    }

    /// A run that has ended is read from the database alone, without waking its session.
    pub(super) async fn attach(&mut self) -> Result<(), Error> {
        let Some(id) = &self.run else {
            self.agent.session(self.session.clone()).await?;
            return self.attach_with(None).await;
        };
        let run = self.agent.stored_run(id.clone()).await?;
        self.attach_to(run).await
    }

    pub(super) async fn attach_to(&mut self, run: store::runs::StoredRun) -> Result<(), Error> {
        self.run = Some(run.id.clone());
        let Some((seq, outcome)) = run.end else { return self.attach_with(None).await };
        (self.stored_until, self.source) = (seq, Source::Last(watch::ended(run.id, run.session, outcome)));
        Ok(())
    }

    /// `None` once the followed run has ended. Not cancel-safe: to select on it, use `into_stream`.
    pub async fn next(&mut self) -> Result<Option<Update>, Error> {
        loop {
            let Some(update) = self.next_of_session().await? else { return Ok(None) };
            let Update::Event(event) = &update else { return Ok(Some(update)) };
            self.cursor = self.cursor.max(event.seq);
            if self.run.as_ref().is_some_and(|run| *run != event.run_id) {
                continue;
            }
            match &event.kind {
                EventKind::Joined { into } if self.run.is_some() => self.run = Some(into.clone()),
                EventKind::TextDelta { .. } | EventKind::ReasoningDelta { .. } => {
                    self.streaming = Some(event.run_id.clone())
                }
                EventKind::AssistantMessage { .. } | EventKind::Withdrawn => self.streaming = None,
                _ => {}
            }
            return Ok(Some(update));
        }
    }

    async fn next_of_session(&mut self) -> Result<Option<Update>, Error> {
        loop {
            if let Some(event) = self.backlog.pop_front() {
                return Ok(Some(Update::Event(Arc::new(event))));
            }
            if let Some(after) =
                self.cursor.filter(|cursor| self.detail == Detail::Events && *cursor < self.stored_until)
            {
                let (session, until) = (self.session.clone(), self.stored_until);
                let page = self
                    .agent
                    .db()
                    .read(move |db| store::journal::events_between(db, &session, after, until))
                    .await?;
                (self.cursor, self.backlog) = (Some(page.reached.unwrap_or(until)), page.events.into());
                continue;
            }
            match std::mem::replace(&mut self.source, Source::Finished) {
                Source::Finished => return Ok(None),
                Source::Last(update) => return Ok(Some(update)),
                Source::Detached => self.reattach().await?,
                Source::Live(mut updates) => match updates.next().await {
                    None => self.source = Source::Detached,
                    Some(update) => {
                        if !matches!(&update, Update::Run(run) if run.outcome.status.has_ended()) {
                            (self.source, self.silent_attaches) = (Source::Live(updates), 0);
                        }
                        return Ok(Some(update));
                    }
                },
            }
        }
    }

    /// The session will send the whole of a reply that is arriving, so what came of it is void.
    async fn reattach(&mut self) -> Result<(), Error> {
        self.silent_attaches += 1;
        if self.silent_attaches > MAX_SILENT_ATTACHES {
            return Err(unavailable(()));
        }
        let withdrawn = |run_id| Event {
            seq: None,
            at: now(),
            session_id: self.session.clone(),
            run_id,
            kind: EventKind::Withdrawn,
        };
        self.backlog.extend(self.streaming.take().map(withdrawn));
        self.attach().await
    }

    /// The followed run once it has ended or waits for a person, or as it stands after `patience`.
    pub async fn settled(mut self, patience: std::time::Duration) -> Result<RunView, Error> {
        let deadline = tokio::time::Instant::now() + patience;
        let mut run = self.next_view().await?;
        while run.outcome.status == RunStatus::Running {
            match tokio::time::timeout_at(deadline, self.next_view()).await {
                Ok(later) => run = later?,
                Err(_) if patience.is_zero() => break,
                Err(_) => {
                    return match self.agent.follow(run.run_id.clone(), Detail::Status, None).await {
                        // The run is stored, and an error would have its message sent again.
                        Err(error) if error.code == ErrorCode::Storage => Ok(run),
                        feed => feed?.next_view().await,
                    };
                }
            }
        }
        Ok(run)
    }

    async fn next_view(&mut self) -> Result<RunView, Error> {
        loop {
            if let Update::Run(run) = self.next().await?.ok_or_else(|| unavailable(()))? {
                return Ok(run);
            }
        }
    }

    /// The stream ends after an error.
    pub fn into_stream(self) -> impl Stream<Item = Result<Update, Error>> {
        futures_util::stream::try_unfold(self, |mut feed| async move {
            Ok(feed.next().await?.map(|update| (update, feed)))
        })
    }
}
