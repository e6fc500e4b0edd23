//! A session's dealings with the journal: reading it, committing to it, and outlasting an outage.
//!
//! After a commit that failed, the engine is ahead of the journal. If it holds only what a person can
//! send again, they are refused and the engine is read anew. Anything else was paid for or has
//! happened, so the session stalls: it keeps its records, and lets nothing out until they are stored.

use super::{Batch, Heard, Out, Session, new_engine};
use crate::actors::now;
use crate::actors::pending::Notice;
use crate::engine::Input;
use crate::engine::state::State;
use crate::protocol::{Error, ErrorCode, Event, EventKind, RunId};
use crate::store::chat::outbox::Delivery;
use crate::store::{self, Durability, StoreError};
use actix::prelude::*;
use rusqlite::Connection;
use std::sync::Arc;

/// How many records may follow a snapshot before the next is due: about 60 plain turns.
const SNAPSHOT_RECORDS: u64 = 256;

impl Session {
    /// Reads through the writer, so that an earlier actor's last commit is seen.
    pub(super) fn load(&mut self, ctx: &mut Context<Self>) {
        let (db, id) = (self.services.db.clone(), self.id.clone());
        let read = move |db: &_| store::journal::load(db, &id);
        let stored = db.write(Durability::Committed, read.clone());
        let replayed = async move {
            match stored.await {
                // It shared the transaction that met the outage. Now it is read without one.
                Err(StoreError::Outage(_)) => replay(db.write(Durability::Committed, read).await?).await,
                stored => replay(stored?).await,
            }
        };
        ctx.wait(replayed.into_actor(self).map(|state, session, ctx| {
            let (snapshot_seq, state) = match state {
                Ok(loaded) => loaded,
                // As one that was lost with work in hand, it is started again.
                Err(StoreError::Outage(_)) => {
                    session.committing = true;
                    return ctx.terminate();
                }
                Err(error) => {
                    session.unreadable = Some(error.into());
                    Default::default()
                }
            };
            session.snapshot_seq = snapshot_seq;
            session.engine = new_engine(&session.id, state, &session.services);
            if let Some(question) = session.engine.state().question() {
                session.services.pending.do_send(Notice::Opened(Arc::new(question.clone())));
            }
            if session.engine.state().is_idle() {
                session.commit(ctx);
            } else {
                session.handle(Heard(Input::Resume), ctx);
            }
        }));
    }

    pub(super) fn commit(&mut self, ctx: &mut Context<Self>) {
        if self.committing {
            return;
        }
        let mut batch = std::mem::take(&mut self.next);
        if batch.entries.is_empty() {
            return self.release(batch, ctx);
        }
        let (id, entries) = (self.id.clone(), Arc::new(std::mem::take(&mut batch.entries)));
        let flushed = entries.iter().any(|entry| entry.record.needs_flush());
        let durability = if flushed { Durability::Flushed } else { Durability::Committed };
        let run_id = entries[0].run.clone();
        let store = if self.directory.is_some() { store::journal::append } else { store::journal::account };
        let write = move |db: &Connection| {
            store(db, &id, &entries)?;
            crate::courier::add_follow_ups(db, &entries)
        };
        let committed = self.services.db.write(durability, write.clone());
        self.committing = true;
        ctx.spawn(committed.into_actor(self).map(move |committed, session, ctx| match committed {
            Err(error) if error.stops_all_writes() && session.directory.is_none() => {
                // Only usage rows, for which the client need not wait.
                drop(session.services.db.insist(durability, write));
                session.committed(Ok(Vec::new()), batch, ctx);
            }
            Err(error) if error.stops_all_writes() && session.must_keep(&batch) => {
                session.stall(&mut batch, run_id, &error.into());
                let stored = session.services.db.insist(durability, write).into_actor(session);
                ctx.spawn(stored.map(|stored, session, ctx| session.committed(stored, batch, ctx)));
            }
            committed => session.committed(committed, batch, ctx),
        }));
    }

    fn must_keep(&self, batch: &Batch) -> bool {
        batch.is_irreplaceable || self.next.is_irreplaceable || self.effects.are_at_work()
    }

    fn committed(
        &mut self,
        outcome: store::Result<Vec<Delivery>>,
        mut batch: Batch,
        ctx: &mut Context<Self>,
    ) {
        self.stalled = None;
        let error = match outcome {
            Ok(owed) => {
                owed.into_iter().for_each(|delivery| self.services.courier.dispatch(delivery, None));
                self.committing = false;
                self.release(batch, ctx);
                if !(self.next.entries.is_empty()
                    && self.next.outbox.is_empty()
                    && self.next.effects.is_empty())
                {
                    self.commit(ctx);
                }
                return;
            }
            Err(error) => error,
        };
        let (stays, error) = (error.stops_all_writes(), Error::from(error));
        [&mut batch, &mut self.next].into_iter().for_each(|batch| batch.refuse(&error, Error::clone));
        if stays {
            self.effects.stop_unless(|_| false);
            self.seat = None;
            (self.next, self.committing, self.status_is_stale) = (Batch::default(), false, true);
            self.load(ctx);
        } else {
            tracing::error!(session = %self.id, %error, "cannot store a session's records; it will be resumed");
            ctx.terminate();
        }
    }

    fn stall(&mut self, batch: &mut Batch, run_id: RunId, error: &Error) {
        [batch, &mut self.next].into_iter().for_each(|batch| batch.refuse(error, kept));
        self.stalled = Some(error.clone());
        let kind = EventKind::Notice { text: format!("{error} The run waits until then.") };
        self.publish(Event { seq: None, at: now(), session_id: self.id.clone(), run_id, kind });
    }

    /// The engine must not be ahead of the journal. Nothing waits for the write, or minds if it fails.
    pub(super) fn snapshot_if_due(&mut self) {
        let state = self.engine.state();
        if self.directory.is_some() && state.is_idle() && state.seq() >= self.snapshot_seq + SNAPSHOT_RECORDS
        {
            self.snapshot_seq = state.seq();
            let (id, state) = (self.id.clone(), state.clone());
            let put = move |db: &_| store::snapshots::put(db, &id, &state);
            drop(self.services.db.write(Durability::Committed, put));
        }
    }
}

impl Batch {
    /// Answers all who wait for it, those whose command has been carried out with `told`.
    pub(super) fn refuse(&mut self, error: &Error, told: fn(&Error) -> Error) {
        for out in self.outbox.extract_if(.., |out| matches!(out, Out::Reply(..) | Out::Erase(_))) {
            match out {
                Out::Reply(reply, _) => drop(reply.send(Err(told(error)))),
                Out::Erase(reply) => drop(reply.send(Err(error.clone()))),
                _ => {}
            }
        }
    }
}

/// For a command that is neither stored nor dropped.
pub(super) fn kept(error: &Error) -> Error {
    let message = format!("{error} Until then the session keeps this in memory, so do not send it again.");
    Error::new(ErrorCode::Storage, message)
}

/// The state, after the last record of the snapshot that it began with.
async fn replay(loaded: store::journal::Loaded) -> store::Result<(u64, State)> {
    let seq = loaded.snapshot.seq();
    if loaded.rest.is_empty() {
        return Ok((seq, loaded.snapshot));
    }
    let replayed = tokio::task::spawn_blocking(|| store::journal::replay(loaded)).await;
    Ok((seq, replayed.map_err(|_| StoreError::Internal)??))
}
