//! What people do to a session: send, steer, answer and cancel.

use super::{Engine, Input};
use crate::engine::record::{Joining, Record};
use crate::engine::setup::{Incoming, Setup};
use crate::engine::state::Queued;
use crate::engine::{assembly, gate};
use crate::protocol::*;
use std::sync::Arc;

/// How many messages may wait behind a run.
const MAX_INBOX: usize = 100;

impl Engine {
    pub(super) fn accept(&mut self, id: RunId, message: Incoming, setup: Setup) -> Result<(), Error> {
        match self.state.accepted.get(&id) {
            Some(earlier) if *earlier == message.fingerprint() => return Ok(()),
            Some(_) => {
                return Err(Error::new(
                    ErrorCode::Conflict,
                    "This idempotency key was used for a different message.",
                ));
            }
            None => {}
        }
        let open = || self.questions().filter(|_| self.run().takes(&message, &setup));
        // It may hold the secret that is asked for, whether or not its chat has shown the question.
        if let Some(secret) = open().find(|question| matches!(question.body, QuestionBody::Secret(_))) {
            gate::settle_by_message(secret, &message.text)?;
        }
        let question = open().find(|question| message.may_settle(&question.id));
        let child = question.and_then(|question| {
            question.subagent.clone().filter(|child| *child != self.session).zip(Some(question.id.clone()))
        });
        let settlement =
            question.map(|question| gate::settle_by_message(question, &message.text)).transpose()?;
        if self.questions().nth(1).is_some()
            && matches!(settlement, Some(Settlement::Approved | Settlement::Granted { .. }))
        {
            return Err(Error::new(
                ErrorCode::Conflict,
                "Several questions are open, so answer each by its button or its id.",
            ));
        }
        if settlement.is_none() && self.state.inbox.len() >= MAX_INBOX {
            let message =
                format!("{MAX_INBOX} messages already wait in this session. Let its run end, or cancel it.");
            return Err(Error::new(ErrorCode::Overloaded, message));
        }
        // Files and quotes cannot be part of a call's result, and a subagent may have had another answer
        // by now. Such a message steers as well, so that it is not lost.
        let has_words =
            matches!(settlement, Some(Settlement::Denied { reason: Some(_) } | Settlement::Replied { .. }));
        let answers_only =
            message.attached.is_empty() && message.quote.is_none() && !(child.is_some() && has_words);
        let setup = (setup != *self.state.last_setup).then(|| Arc::new(setup));
        self.record_for(id.clone(), Record::Accepted { message, setup });
        if let Some(settlement) = settlement {
            if answers_only {
                self.record_for(id, Record::Joined { into: self.run().id.clone(), role: Joining::Answer });
            }
            match child {
                Some((child, question)) => {
                    self.child_settled(question.clone(), settlement.clone());
                    self.step.forwards.push((child, Input::Settle { question, settlement }));
                }
                None => self.settle(settlement),
            }
        }
        Ok(())
    }

    pub(super) fn start_run(&mut self) {
        let Some(Queued { id, message, setup, .. }) = self.state.inbox.front() else { return };
        let time = jiff::Timestamp::from_millisecond(self.now)
            .unwrap_or_default()
            .to_zoned_datetime(self.rules.zone.clone());
        let skill = message.skill.as_ref();
        let (system, context) = match &setup.stateless {
            Some(client) => (assembly::stateless_prompt(&time, setup, client, &*self.catalog), Vec::new()),
            None => (
                assembly::system_prompt(setup, &*self.catalog),
                assembly::turn_context(&time, setup, skill, &*self.catalog, &self.state),
            ),
        };
        let record = Record::Started {
            work_dir: setup.work_dir.to_string_lossy().into(),
            system: (system != *self.state.system).then(|| system.into()),
            context,
        };
        let skill = skill.map(|skill| EventKind::Skill { name: skill.name.clone() });
        let unheard = message.unheard();
        self.record_for(id.clone(), record);
        if let Some(event) = skill {
            self.show(event);
        }
        if let Some(error) = unheard {
            self.fail(error);
        }
    }

    /// Adds the waiting messages that may steer the run to its conversation.
    pub(super) fn take_steering(&mut self) {
        let run = self.run();
        let fitting = self.state.inbox.iter().filter(|queued| queued.steers(run));
        let (into, ids): (_, Vec<_>) = (run.id.clone(), fitting.map(|queued| queued.id.clone()).collect());
        for id in ids {
            self.record_for(id, Record::Joined { into: into.clone(), role: Joining::Steer });
        }
    }

    pub(super) fn answer(&mut self, id: &QuestionId, answer: Answer) -> Result<(), Error> {
        let question = self.state.question().filter(|question| question.id == *id);
        match answer.settle(&question.ok_or_else(|| Error::settled(id))?.body)? {
            Settlement::Withdrawn => self.cancel_run(),
            settlement => self.settle(settlement),
        }
        Ok(())
    }

    /// Closes the open question, if there is one. An approved call goes through pre-flight again.
    pub(super) fn settle(&mut self, settlement: Settlement) {
        let Some((index, question)) = self.run().round.as_ref().and_then(|round| round.question.clone())
        else {
            return;
        };
        let result = gate::result(&question.body, &settlement);
        self.flight.awaited = None;
        self.record(Record::Settled { question: question.id, settlement });
        if let Some(output) = result {
            self.finish_call(index, question.tool, output, None);
        }
    }

    /// Cancels the run that the message with this id started, joined or is about to steer; or
    /// else takes the message out of the queue.
    pub(super) fn cancel(&mut self, id: &RunId) {
        let run = self.state.run.as_ref();
        match self.state.inbox.iter().find(|queued| queued.id == *id) {
            Some(queued) if run.is_some_and(|run| queued.steers(run)) => self.cancel_run(),
            Some(_) => {
                let outcome = Outcome { status: RunStatus::Cancelled, ..Outcome::default() };
                self.record_for(id.clone(), Record::Ended { outcome });
            }
            None if run.is_some_and(|run| run.holds(id)) => self.cancel_run(),
            None => self.drop_jobs(|job| job.group == *id),
        }
    }

    pub(super) fn cancel_all(&mut self, role: Role, author: Option<&str>) {
        let is_theirs = |queued: &&Queued| {
            role == Role::Owner || queued.message.author.as_ref().map(|author| author.id.as_str()) == author
        };
        let queued = self.state.inbox.iter().rev().filter(is_theirs).map(|queued| &queued.id);
        let running = self.state.run.iter().filter(|run| run.obeys(role, author)).map(|run| &run.id);
        let ids: Vec<_> = queued.chain(running).cloned().collect();
        self.drop_jobs(|_| role == Role::Owner);
        ids.iter().for_each(|id| self.cancel(id));
    }

    /// Cancels all that one person has set going, in whatever role, and nobody else's work.
    pub(super) fn cancel_from(&mut self, author: &str) {
        let is_theirs = |of: &Option<String>| of.as_deref() == Some(author);
        let queued = self.state.inbox.iter().filter(|queued| is_theirs(&queued.author));
        for id in queued.map(|queued| queued.id.clone()).collect::<Vec<_>>() {
            let outcome = Outcome { status: RunStatus::Cancelled, ..Outcome::default() };
            self.record_for(id, Record::Ended { outcome });
        }
        self.drop_jobs(|job| is_theirs(&job.author));
        if self.state.run.as_ref().is_some_and(|run| is_theirs(&run.author)) {
            self.cancel_run();
        }
    }

    /// Messages that were about to steer the run stop with it, and the next turn sees them.
    fn cancel_run(&mut self) {
        let group = self.run().id.clone();
        self.drop_jobs(|job| job.group == group);
        self.interrupt_reply();
        self.close_round();
        self.take_steering();
        self.end(Outcome { status: RunStatus::Cancelled, ..self.run().outcome.clone() });
    }
}
