//! The session actor: drives one engine. It decides, commits the records, and only then lets
//! anything out: events, acknowledgements and effects.
//!
//! One commit is in flight at a time, and what is decided meanwhile forms the next.

mod effects;
mod storing;

use super::admission::Seat;
use super::metrics::Meter;
use super::pending::Notice;
use super::router::Spent;
use super::sessions::{Report, Sessions, ToSession};
use super::watch::Watcher;
use super::{Agent, Services, now};
use crate::engine::record::Entry;
use crate::engine::state::State;
use crate::engine::{Effect, Engine, Input, Ticket};
use crate::protocol::{Error, ErrorCode, Event, EventKind, Role, SessionId};
use crate::store::{self, Durability};
use actix::prelude::*;
use std::sync::Arc;
use std::time::Duration;

/// How often a session with nothing to do but be watched checks that it still is.
const WATCHED_CHECK: Duration = Duration::from_secs(60);

pub(super) enum Command {
    /// The watcher gets all that follows from the input.
    Apply {
        input: Option<Box<Input>>,
        watcher: Option<Watcher>,
    },
    Erase,
    Inspect(Box<dyn FnOnce(&Engine) + Send>),
}

impl Command {
    pub fn apply(input: Input) -> Self {
        Self::Apply { input: Some(input.into()), watcher: None }
    }
}

/// Answered, once all is committed, with the number of the last record before the command.
pub(super) type Reply = tokio::sync::oneshot::Sender<Result<u64, Error>>;

#[derive(Message)]
#[rtype("()")]
pub(super) struct Stop;

/// What an effect sends back.
#[derive(Message)]
#[rtype("()")]
pub(super) struct Heard(pub Input);

pub(super) struct Session {
    id: SessionId,
    services: Arc<Services>,
    /// `None` for a stateless run, which has no journal either.
    directory: Option<Addr<Sessions>>,
    engine: Engine,
    /// Why the journal could not be read. Every command is refused with it.
    unreadable: Option<Error>,
    next: Batch,
    committing: bool,
    /// Why the commit in flight has to wait.
    stalled: Option<Error>,
    effects: effects::Running,
    watchers: Vec<Watcher>,
    /// Whether a run's status may have changed since the watchers were last told.
    status_is_stale: bool,
    handled: u64,
    /// The last record that the stored snapshot covers.
    snapshot_seq: u64,
    watched_check: Option<SpawnHandle>,
    meter: Meter,
    /// While it has a run that does not wait for a person.
    seat: Option<Seat>,
}

/// Records, and what waits for their commit.
#[derive(Default)]
struct Batch {
    entries: Vec<Entry>,
    /// In the order that it was decided.
    outbox: Vec<Out>,
    effects: Vec<(Ticket, Effect)>,
    /// Whether it follows from more than people's messages and answers, which can be sent again.
    is_irreplaceable: bool,
}

enum Out {
    Event(Event),
    /// A new watcher, and the live events that it has missed.
    Watcher(Watcher, Vec<Event>),
    Reply(Reply, u64),
    Erase(Reply),
    Forward(SessionId, Input),
}

impl Actor for Session {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        if self.directory.is_some() {
            self.load(ctx);
        }
    }
}

fn can_be_sent_again(input: &Input) -> bool {
    matches!(input, Input::Message { .. } | Input::Answer { .. })
}

fn new_engine(id: &SessionId, state: State, services: &Services) -> Engine {
    Engine::new(id.clone(), state, services.rules.clone(), services.registry.clone())
}

impl Session {
    /// It stops once its run has ended and its address is dropped.
    pub fn start_stateless(id: SessionId, services: Arc<Services>) -> Addr<Self> {
        Self::start_in_arbiter(&services.arbiter.clone(), |_| Self::new(id, services, None))
    }

    pub fn new(id: SessionId, services: Arc<Services>, directory: Option<Addr<Sessions>>) -> Self {
        Self {
            engine: new_engine(&id, State::default(), &services),
            id,
            services,
            directory,
            unreadable: None,
            next: Batch::default(),
            committing: false,
            stalled: None,
            effects: effects::Running::default(),
            watchers: Vec::new(),
            status_is_stale: false,
            handled: 0,
            snapshot_seq: 0,
            watched_check: None,
            meter: Meter::new(),
            seat: None,
        }
    }

    /// `None` for a stateless run.
    fn agent(&self) -> Option<Agent> {
        Some(Agent { services: self.services.clone(), sessions: self.directory.clone()? })
    }

    fn decide(&mut self, input: Input) -> Result<(), Error> {
        let before = self.engine.current().cloned();
        // What a chat, a schedule or a parent sends was accepted earlier, and cannot be sent again.
        if let (Input::Message { message, setup, .. }, None, Some(_)) = (&input, &before, &self.directory)
            && message.author.is_none()
            && setup.parent.is_none()
            && setup.mandate.is_none()
        {
            self.services.admission.check()?;
        }
        let is_irreplaceable = !can_be_sent_again(&input) || self.effects.are_at_work();
        let step = self.engine.handle(input, now())?;
        self.next.is_irreplaceable |= is_irreplaceable && !step.entries.is_empty();
        let is_active = self.engine.current().is_some() && self.engine.state().question().is_none();
        self.seat = is_active.then(|| self.seat.take().unwrap_or_else(|| self.services.admission.seat()));
        self.effects.lease.take_if(|_| self.engine.current() != before.as_ref());
        step.entries.iter().for_each(|entry| self.meter.count(entry, &self.services.registry));
        for (run, spend) in step.entries.iter().filter_map(|entry| Some((&entry.run, entry.record.spend()?)))
        {
            let head = self.engine.state().parent_run().unwrap_or(run).clone();
            self.services.router.do_send(Spent(spend.role, head, (&spend.usage).into()));
            self.effects.lease = None;
        }
        let is_kept = |entry: &Entry| self.directory.is_some() || entry.record.spend().is_some();
        self.next.entries.extend(step.entries.into_iter().filter(is_kept));
        self.next.outbox.extend(step.events.into_iter().map(Out::Event));
        self.next.outbox.extend(step.forwards.into_iter().map(|(child, input)| Out::Forward(child, input)));
        self.next.effects.extend(step.effects);
        self.effects.stop_unless(|ticket| self.engine.awaits(ticket));
        Ok(())
    }

    /// Why a command is refused before the engine sees it. A cancel gets through an outage: it may be
    /// for the very command that fills the disk.
    fn refusal(&self, input: Option<&Input>) -> Option<Error> {
        let outage = || self.services.db.trouble().filter(|_| self.effects.are_at_work());
        self.unreadable.clone().or_else(|| match input {
            None => self.stalled.clone(),
            Some(input) if can_be_sent_again(input) => self.stalled.clone().or_else(outage),
            Some(_) => None,
        })
    }

    fn release(&mut self, batch: Batch, ctx: &mut Context<Self>) {
        let mut changed = false;
        for out in batch.outbox {
            changed |= !matches!(&out, Out::Event(event) if event.seq.is_none());
            match out {
                Out::Event(event) => self.publish(event),
                Out::Watcher(mut watcher, missed) => {
                    if missed.into_iter().all(|event| watcher.event(&Arc::new(event))) {
                        self.watchers.push(watcher);
                    }
                }
                Out::Reply(reply, seq) => drop(reply.send(Ok(seq))),
                Out::Erase(reply) => self.erase(reply, ctx),
                Out::Forward(child, input) => self
                    .agent()
                    .into_iter()
                    .zip([input])
                    .for_each(|(agent, input)| agent.tell(&child, Command::apply(input))),
            }
        }
        for (ticket, effect) in batch.effects {
            if self.engine.awaits(ticket) {
                self.start_effect(ticket, effect, ctx);
            }
        }
        // The engine's view of a run may be shown only while it is not ahead of the journal.
        self.status_is_stale |= changed;
        if self.status_is_stale && self.next.entries.is_empty() {
            self.status_is_stale = false;
            self.watchers.retain_mut(|watcher| watcher.status(|run| self.engine.view(run)));
            self.snapshot_if_due();
            self.report_if_idle(ctx);
        }
    }

    fn publish(&mut self, event: Event) {
        match &event.kind {
            // A subagent's own session tells the registry of its questions.
            _ if event.seq.is_none() => {}
            EventKind::Question { question } => {
                self.services.pending.do_send(Notice::Opened(question.clone().into()))
            }
            EventKind::QuestionSettled { question_id, .. } => {
                self.services.pending.do_send(Notice::Closed(question_id.clone()))
            }
            EventKind::RunEnded(outcome) => {
                self.effects.log_end(&self.id, &event.run_id, outcome);
                self.services.run_ended.notify_one();
            }
            _ => {}
        }
        let event = Arc::new(event);
        self.watchers.retain_mut(|watcher| watcher.event(&event));
    }

    fn report_if_idle(&mut self, ctx: &mut Context<Self>) {
        let Some(directory) =
            self.directory.as_ref().filter(|_| self.engine.state().is_idle() && !self.committing)
        else {
            return;
        };
        self.watchers.retain(Watcher::is_open);
        if self.watchers.is_empty() {
            let (session, actor) = (self.id.clone(), ctx.address().downgrade());
            directory.do_send(Report::Idle { session, actor, handled: self.handled });
        } else if self.watched_check.is_none() {
            self.watched_check = Some(ctx.run_later(WATCHED_CHECK, |session, ctx| {
                session.watched_check = None;
                session.report_if_idle(ctx);
            }));
        }
    }

    fn erase(&mut self, reply: Reply, ctx: &mut Context<Self>) {
        if !self.engine.state().is_idle() || !self.next.entries.is_empty() {
            let message = "A message reached the session while it was being deleted, so it was kept.";
            return drop(reply.send(Err(Error::new(ErrorCode::Conflict, message))));
        }
        // So that none is stored behind the erasure.
        self.snapshot_seq = self.engine.state().seq();
        let (id, outputs) = (self.id.clone(), self.services.home.outputs(&self.id));
        let erased = self.services.db.write(Durability::Scrubbed, move |db| store::sessions::erase(db, &id));
        let erased = async {
            erased.await?;
            drop(tokio::task::spawn_blocking(|| std::fs::remove_dir_all(outputs)).await);
            Ok(0)
        };
        ctx.wait(erased.into_actor(self).map(|erased: Result<_, Error>, session, _| {
            if erased.is_ok() {
                session.engine = new_engine(&session.id, State::default(), &session.services);
                (session.unreadable, session.snapshot_seq) = (None, 0);
                session.watchers.clear();
            }
            let _ = reply.send(erased);
        }));
    }
}

impl Handler<ToSession> for Session {
    type Result = ();

    fn handle(&mut self, ToSession { command, reply, .. }: ToSession, ctx: &mut Context<Self>) {
        self.handled += 1;
        self.status_is_stale = true;
        let (seq, place) = (self.engine.state().seq(), self.next.outbox.len());
        match command {
            Command::Inspect(look) => look(&self.engine),
            Command::Erase => {
                let _ = self.decide(Input::CancelAll { role: Role::Owner, author: None });
                self.next.outbox.push(Out::Erase(reply));
            }
            Command::Apply { input, watcher } => {
                let watcher = watcher.map(|watcher| Out::Watcher(watcher, self.engine.live_so_far()));
                let refusal = self.refusal(input.as_deref());
                match refusal.map_or_else(|| input.map_or(Ok(()), |input| self.decide(*input)), Err) {
                    Ok(()) => {
                        self.next.outbox.splice(place..place, watcher);
                        self.next.outbox.push(Out::Reply(reply, seq));
                    }
                    Err(error) => drop(reply.send(Err(error))),
                }
            }
        }
        if let Some(error) = &self.stalled {
            self.next.refuse(error, storing::kept);
        }
        self.commit(ctx);
    }
}

impl Handler<Heard> for Session {
    type Result = ();

    fn handle(&mut self, Heard(input): Heard, ctx: &mut Context<Self>) {
        self.status_is_stale |= matches!(input, Input::Child { .. });
        // Only what people send can be refused.
        let _ = self.decide(input);
        self.commit(ctx);
    }
}

impl Handler<Stop> for Session {
    type Result = ();

    fn handle(&mut self, _: Stop, ctx: &mut Context<Self>) {
        self.effects.stop_unless(|_| false);
        ctx.terminate();
    }
}

/// Also runs after a panic in a handler, which actix does not report.
impl Drop for Session {
    fn drop(&mut self) {
        if let Some(directory) =
            self.directory.as_ref().filter(|_| self.committing || !self.engine.state().is_idle())
        {
            directory.do_send(Report::Lost(self.id.clone()));
        }
    }
}
