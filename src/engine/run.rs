//! A run in progress, and how each of its records changes it.

use super::budget::Amount;
use super::conversation::Message;
use super::dedup::{Dedup, Read};
use super::guardrail;
use super::history::{Cut, History};
use super::hosts;
use super::knowledge::Knowledge;
use super::ladder::Ladder;
use super::record::{Note, Record, Spend};
use super::repeats::{Print, Repeats};
use super::round::Round;
use super::routing::Kind;
use super::setup::{Audience, Incoming, Setup, Task};
use super::state::Queued;
use super::tool::Output;
use crate::protocol::*;
use std::sync::Arc;

const OPENING_BYTES: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Run {
    pub id: RunId,
    pub origin: Origin,
    pub setup: Arc<Setup>,
    /// The messages that have joined it.
    pub members: Vec<RunId>,
    pub outcome: Outcome,
    /// The start of its message, for the selector.
    pub opening: String,
    pub author: Option<String>,
    pub kind: Option<Kind>,
    pub spent: Amount,
    /// What a guest's run goes by in place of the session's knowledge, so that a host which a
    /// guest names counts for no other run.
    pub guest_knowledge: Option<Arc<Knowledge>>,
    pub rounds: u32,
    pub round: Option<Round>,
    pub dedup: Dedup,
    pub repeats: Repeats,
    pub ladder: Ladder,
    /// Set once the model has been asked to wrap up.
    pub stopping: Option<Stopped>,
    /// The model has been told of an unusable reply, and has not made a good one since.
    pub corrected: bool,
    /// Restarts since the run last got anywhere.
    pub resumes: u32,
    pub changed_something: bool,
    /// A reply had no calls, so all that is left is to end.
    pub answered: bool,
    pub task: Task,
    /// Its turn context is complete, since it may have been sent.
    pub briefed: bool,
    /// The estimated size of a request that overflowed since the last reply.
    pub overflowed_at: Option<u64>,
}

impl Run {
    /// Whether the message with this id started or joined it.
    pub fn holds(&self, id: &RunId) -> bool {
        self.id == *id || self.members.contains(id)
    }

    /// Whether a message with the terms `own` steers it, rather than queueing behind it. An
    /// owner's would have only a guest's rights in a guest's run.
    pub fn takes(&self, message: &Incoming, own: &Setup) -> bool {
        own.role == self.setup.role
            && self.obeys(own.role, message.author.as_ref().map(|author| author.id.as_str()))
            && self.task != Task::Compact
            && message.fits(own, &self.setup)
    }

    /// An owner has a say in every run, and a guest only in a guest's run of their own.
    pub fn obeys(&self, role: Role, author: Option<&str>) -> bool {
        role == Role::Owner || (self.setup.role == Role::Guest && self.author.as_deref() == author)
    }

    /// Notes what a message brings, as it starts or joins the run.
    pub fn hear(&mut self, message: &Incoming, knowledge: &mut Arc<Knowledge>) {
        if let Some(own) = &mut self.guest_knowledge {
            return Arc::make_mut(own).lasting_hosts.extend(hosts::named_in(&message.text));
        }
        // A subagent has its parent's knowledge of the same terms.
        if message.brings_foreign_text() || (self.setup.parent.is_none() && self.setup.brings_foreign_text())
        {
            knowledge.expose();
        }
        let clients = self.setup.stateless.iter().filter(|_| !self.setup.is_relay());
        for earlier in clients.flat_map(|client| client.request.messages.iter()) {
            if let super::conversation::Message::User { text, .. } = &**earlier {
                Arc::make_mut(knowledge).hear_links(text);
            }
        }
        // A subagent's task is a model's words, and the others' messages quote what tools gave.
        if self.setup.parent.is_none() && self.setup.mandate.is_none() && message.task == Task::Reply {
            Arc::make_mut(knowledge).hear(&message.text);
        }
    }

    pub fn new(Queued { id, message, setup, author, used }: &Queued, knowledge: &mut Arc<Knowledge>) -> Self {
        let mut run = Self {
            id: id.clone(),
            origin: message.origin.clone(),
            setup: setup.clone(),
            opening: crate::text::head(&message.words(), OPENING_BYTES).into(),
            author: author.clone(),
            kind: None,
            spent: used.spent,
            guest_knowledge: (setup.role == Role::Guest).then(|| knowledge.clone()),
            members: Vec::new(),
            outcome: Outcome::default(),
            rounds: used.rounds,
            round: None,
            dedup: Dedup::default(),
            repeats: Repeats::default(),
            ladder: Ladder::default(),
            stopping: None,
            corrected: false,
            resumes: 0,
            changed_something: false,
            answered: false,
            task: message.task.clone(),
            briefed: false,
            overflowed_at: None,
        };
        run.hear(message, knowledge);
        run
    }

    pub fn apply(
        &mut self,
        record: &Record,
        at: Millis,
        history: &mut History,
        knowledge: &mut Arc<Knowledge>,
    ) {
        self.resumes = if matches!(record, Record::Resumed) { self.resumes + 1 } else { 0 };
        if let Some(spend) = record.spend() {
            self.spend(spend);
            self.briefed |= !matches!(record, Record::Compacted { .. } | Record::NotCompacted { .. });
        }
        match record {
            Record::Replied { message, .. } => {
                (self.ladder, self.corrected, self.overflowed_at) = Default::default();
                if !message.text.trim().is_empty() {
                    self.outcome.text = guardrail::shown(&message.text).into();
                }
                self.answered = message.calls.is_empty();
                if !self.answered {
                    self.rounds += 1;
                    self.round = Some(Round::new(&message.calls));
                }
                // Of a run that follows up on background work, a chat gets only the answer.
                if self.setup.audience == Audience::Group && (self.task == Task::Reply || self.answered) {
                    history.share(message.as_shown());
                }
                history.push(Message::Assistant(message.clone()));
            }
            Record::Helped { usage } => self.charge(usage),
            Record::Failed { failure, remedy, spend, overflowed, .. } => {
                self.ladder.failed(&spend.model, failure, *remedy, at);
                self.overflowed_at = overflowed.or(self.overflowed_at);
            }
            Record::Briefed { context, usage } => {
                history.add_context(context);
                self.charge(usage);
                self.briefed = true;
            }
            Record::Compacted { fold, .. } => {
                history.fold(*fold);
                self.dedup = Dedup::default();
            }
            Record::JobsClosed { report: Some(report), .. } => history.push(Message::user(report)),
            Record::Switched { to, not_before, .. } => {
                if self.outcome.model.replace(to.clone()).as_ref() != Some(to) {
                    (self.dedup, self.repeats, self.corrected) = Default::default();
                }
                self.ladder.switched(to, *not_before, at);
            }
            Record::Trimmed { cut, .. } => {
                history.cut(*cut);
                // A duplicate's result points to an earlier one, which must be there in full.
                if matches!(cut, Cut::Output(_) | Cut::Images) {
                    self.dedup = Dedup::default();
                }
            }
            Record::Restated { context } => history.add_context(context),
            Record::Noted { text, why } => {
                history.push(Message::user(text));
                match why {
                    Note::Repeating => self.repeats.mark_warned(),
                    Note::Correction => self.corrected = true,
                    Note::WrapUp(reason) => self.stopping = Some(*reason),
                }
            }
            Record::CallFinished { index, call_id, tool, output, read } => {
                let all = self.guest_knowledge.iter_mut().chain([knowledge]);
                all.for_each(|knowledge| knowledge.learn(tool, output));
                output.usage.iter().for_each(|usage| self.charge(usage));
                let print = self.note_read(call_id, output, read.as_ref());
                self.finish_call(*index, output, print, history);
            }
            record => self.apply_to_round(record),
        }
    }

    fn apply_to_round(&mut self, record: &Record) {
        let Some(round) = &mut self.round else { return };
        match record {
            Record::Asked { index, question } => round.question = Some((*index, (**question).clone())),
            Record::Settled { settlement, .. } => {
                if let Some((index, Question { body: QuestionBody::Confirm(confirmation), .. })) =
                    round.question.take()
                    && matches!(settlement, Settlement::Approved | Settlement::Granted { .. })
                {
                    round.slots[index].approved = Some(confirmation);
                }
            }
            Record::CallStarted { index, touches } => {
                round.slots[*index].started = true;
                self.changed_something = true;
                self.dedup.invalidate(touches);
            }
            _ => {}
        }
    }

    fn spend(&mut self, spend: &Spend) {
        self.charge(&spend.usage);
        (self.outcome.model, self.kind) = (Some(spend.model.clone()), Some(spend.kind));
    }

    pub fn charge(&mut self, usage: &Usage) {
        self.outcome.usage.add(usage);
        self.spent = self.spent + usage.into();
    }

    /// Updates the dedup table. A duplicate counts as a repeat of the result that it points to.
    fn note_read(&mut self, call_id: &str, output: &Output, read: Option<&Read>) -> Print {
        if let Some(Read::Duplicate { key }) = read
            && let Some(earlier) = self.dedup.get(key)
        {
            return earlier.print;
        }
        let print = Print::of(output);
        if let Some(Read::Fresh { key, touches }) = read {
            self.dedup.insert(key.clone(), call_id.into(), touches.clone(), print);
        }
        print
    }

    /// The third pass: with a round's last result, all of them join the history in call order.
    fn finish_call(&mut self, index: usize, output: &Output, print: Print, history: &mut History) {
        if let Some(round) = &mut self.round {
            round.slots[index].result = Some((output.clone(), print));
        }
        if let Some(round) = self.round.take_if(|round| round.unfinished().next().is_none()) {
            self.repeats.observe(&round.prints());
            round.into_messages().into_iter().for_each(|message| history.push(message));
        }
    }
}
