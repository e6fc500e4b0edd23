//! Deciding: from the state and an input to records and effects.
//!
//! After every input, `advance` looks at the state and starts whatever is due and not in flight.
//! Recovery is the same look with nothing in flight.

mod asking;
mod background;
mod compacting;
mod delegating;
mod failing;
mod inbox;
mod io;
mod passes;
mod requesting;
mod view;

pub use delegating::FromChild;
pub use io::*;

use super::ladder::RetryRules;
use super::record::{Entry, Record};
use super::routing::Route;
use super::run::Run;
use super::state::State;
use super::tool::{Catalog, Invocation};
use crate::protocol::*;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// A run is failed rather than resumed more often than this without getting anywhere.
const MAX_RESUMES: u32 = 5;

pub struct Rules {
    pub max_rounds: u32,
    pub max_parallel_tools: usize,
    pub compact_at_tokens: u64,
    pub question_expiry: Millis,
    pub retry: RetryRules,
    pub zone: jiff::tz::TimeZone,
}

pub struct Engine {
    session: SessionId,
    rules: Arc<Rules>,
    catalog: Arc<dyn Catalog + Send + Sync>,
    state: State,
    flight: Flight,
    /// The background jobs that this process is running. They outlast a run's flight.
    working: BTreeMap<Ticket, background::Working>,
    tickets: u64,
    now: Millis,
    step: Step,
}

/// What this process has started and not heard back from. A restart loses it.
#[derive(Default)]
struct Flight {
    awaited: Option<(Ticket, Awaited)>,
    running: BTreeMap<Ticket, passes::Cleared>,
    /// Cleared by the gate, and waiting for a place among the running.
    queued: VecDeque<passes::Cleared>,
    /// The questions that running subagents wait on.
    child_questions: BTreeMap<Ticket, Question>,
    /// The latest route, of which people have been told.
    route: Option<Route>,
}

enum Awaited {
    Route,
    Reply(asking::Asking),
    Summary(compacting::Summarising),
    Checks,
    Plans(Vec<Invocation>),
    Timer,
}

impl Engine {
    pub fn new(
        session: SessionId,
        state: State,
        rules: Arc<Rules>,
        catalog: Arc<dyn Catalog + Send + Sync>,
    ) -> Self {
        Self {
            session,
            rules,
            catalog,
            state,
            flight: Flight::default(),
            working: BTreeMap::new(),
            tickets: 0,
            now: 0,
            step: Step::default(),
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// Whether the effect with this ticket is still wanted. One that is not is to be stopped.
    pub fn awaits(&self, ticket: Ticket) -> bool {
        self.flight.awaited.as_ref().is_some_and(|(awaited, _)| *awaited == ticket)
            || self.flight.running.contains_key(&ticket)
            || self.working.contains_key(&ticket)
    }

    /// An error means that the input was refused, and nothing changed.
    pub fn handle(&mut self, input: Input, now: Millis) -> Result<Step, Error> {
        self.now = now;
        match input {
            Input::Resume => {
                self.resume_jobs();
                self.resume();
            }
            Input::Child { ticket, news } => self.hear_child(ticket, news),
            Input::ChildSettled { question, settlement } => self.child_settled(question, settlement),
            Input::Settle { question, settlement } => {
                if self.state.question().is_some_and(|open| open.id == question) {
                    self.settle(settlement);
                }
            }
            Input::StopJob { id } => self.drop_jobs(|job| job.spec.id == id),
            Input::Message { id, message, setup } => self.accept(id, *message, setup)?,
            Input::Report { id, .. } if self.state.accepted.contains_key(&id) => {}
            Input::Report { id, report } => self.record_for(id, Record::Reported { report }),
            Input::Answer { question, answer } => self.answer(&question, answer)?,
            Input::Cancel { run } => self.cancel(&run),
            Input::CancelAll { role, author } => self.cancel_all(role, author.as_deref()),
            Input::CancelFrom { author } => self.cancel_from(&author),
            Input::Delta { ticket, delta } => self.delta(ticket, delta),
            Input::Progress { ticket, text } => self.progress(ticket, text),
            Input::Finished { ticket, output } => self.finished(ticket, output),
            Input::Returned { ticket, value } => {
                let awaited = self.flight.awaited.take_if(|(awaited, _)| *awaited == ticket);
                match (awaited.map(|(_, awaited)| awaited), value) {
                    (Some(Awaited::Route), Returned::Route(route)) => self.routed(route),
                    (Some(Awaited::Reply(asking)), Returned::Reply(Ok(reply))) => self.replied(asking, reply),
                    (Some(Awaited::Reply(asking)), Returned::Reply(Err(failure))) => {
                        self.failed(asking, failure)
                    }
                    (Some(Awaited::Summary(summarising)), Returned::Reply(result)) => {
                        self.summarised(summarising, result)
                    }
                    (Some(Awaited::Checks), Returned::Checks(replies, usage)) => {
                        self.consulted(replies, usage)
                    }
                    (Some(Awaited::Plans(calls)), Returned::Plans(plans)) => self.planned(calls, plans),
                    _ => {}
                }
            }
        }
        self.advance();
        Ok(std::mem::take(&mut self.step))
    }

    fn advance(&mut self) {
        loop {
            self.follow_up_groups();
            if self.flight.awaited.is_some() || !self.flight.running.is_empty() || !self.state.has_run_due() {
                return;
            }
            match &self.state.run {
                None => self.start_run(),
                Some(Run { round: Some(_), .. }) => self.dispatch(),
                Some(run) if run.answered => {
                    self.end(Outcome { status: RunStatus::Done, ..run.outcome.clone() })
                }
                Some(_) => self.next_request(),
            }
        }
    }

    /// Waiting for a person, a deadline or a subagent cannot be what brought the daemon down, so it is not
    /// counted, however often the daemon restarts.
    fn resume(&mut self) {
        let Some(run) = &self.state.run else { return };
        if self.waits_for_subagent()
            || self.state.question().is_some()
            || run.ladder.not_before(self.now).is_some()
        {
            return;
        }
        if run.resumes < MAX_RESUMES {
            self.record(Record::Resumed);
            // The count is committed before any work, in case it is the work that crashes.
            return self.start_awaited(Effect::Wake { at: self.now }, Awaited::Timer);
        }
        let message = format!(
            "Errand restarted {MAX_RESUMES} times during this run without getting any further, so the run was given up. \
             Send the message again to retry."
        );
        self.fail(Error::new(ErrorCode::RunFailed, message));
    }

    /// The run in progress.
    fn run(&self) -> &Run {
        self.state.run.as_ref().expect("only a run in progress makes decisions")
    }

    fn record(&mut self, record: Record) {
        self.record_for(self.run().id.clone(), record);
    }

    fn record_for(&mut self, run: RunId, record: Record) {
        let entry = Entry { seq: self.state.seq + 1, at: self.now, run, record };
        self.state.apply(&entry);
        let mut event = entry.event(&self.session);
        // The refusal marker belongs to Errand's prompt, which a relayed request does not have.
        if let (
            Some(Event { kind: EventKind::AssistantMessage { text, .. }, .. }),
            Record::Replied { message, .. },
        ) = (&mut event, &entry.record)
            && self.run().setup.is_relay()
        {
            text.clone_from(&message.text);
        }
        self.step.events.extend(event);
        self.step.entries.push(entry);
    }

    /// Tells people of something that leaves no record.
    fn show(&mut self, kind: EventKind) {
        self.step.events.push(self.live_event(kind));
    }

    fn live_event(&self, kind: EventKind) -> Event {
        Event {
            seq: None,
            at: self.now,
            session_id: self.session.clone(),
            run_id: self.run().id.clone(),
            kind,
        }
    }

    fn start(&mut self, effect: Effect) -> Ticket {
        self.tickets += 1;
        self.step.effects.push((Ticket(self.tickets), effect));
        Ticket(self.tickets)
    }

    fn start_awaited(&mut self, effect: Effect, awaited: Awaited) {
        self.flight.awaited = Some((self.start(effect), awaited));
    }

    fn fail(&mut self, error: Error) {
        self.close_round();
        self.end(Outcome { status: RunStatus::Failed, error: Some(error), ..self.run().outcome.clone() });
    }

    fn end(&mut self, outcome: Outcome) {
        self.record(Record::Ended { outcome });
        self.flight = Flight::default();
    }
}
