//! A session's lasting state, and how each record changes it.

use super::conversation::Message;
use super::dedup::{Dedup, Read};
use super::history::{Cut, History};
use super::knowledge::Knowledge;
use super::ladder::Ladder;
use super::record::{Entry, Joining, Note, Record, Spend};
use super::repeats::{Print, Repeats};
use super::round::Round;
use super::setup::{Incoming, Setup};
use super::tool::Output;
use super::{digest, guardrail};
use crate::protocol::*;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub(super) seq: u64,
    pub(super) system: Arc<str>,
    pub(super) history: History,
    pub(super) knowledge: Arc<Knowledge>,
    /// Messages that have neither started a run nor joined one, oldest first.
    pub(super) inbox: VecDeque<Queued>,
    pub(super) run: Option<Run>,
    /// A digest of the text of every message accepted, so that one sent twice is known.
    pub(super) accepted: HashMap<RunId, u64>,
    pub(super) last_setup: Arc<Setup>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Queued {
    pub id: RunId,
    pub message: Incoming,
    pub setup: Arc<Setup>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Run {
    pub id: RunId,
    pub origin: Origin,
    pub setup: Arc<Setup>,
    /// The messages that have joined it.
    pub members: Vec<RunId>,
    pub outcome: Outcome,
    pub reasoning: Option<Reasoning>,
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
}

impl State {
    pub fn replay<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut state = Self::default();
        entries.into_iter().for_each(|entry| state.apply(entry));
        state
    }

    /// The number of the last record.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// The conversation as the model would see it now.
    pub fn messages(&self) -> impl Iterator<Item = &Arc<Message>> {
        self.history.messages()
    }

    pub fn question(&self) -> Option<&Question> {
        self.run.as_ref()?.round.as_ref()?.question.as_ref().map(|(_, question)| question)
    }

    pub fn is_idle(&self) -> bool {
        self.run.is_none() && self.inbox.is_empty()
    }

    pub fn apply(&mut self, entry: &Entry) {
        self.seq = entry.seq;
        match &entry.record {
            Record::Accepted { message, setup } => self.accept(&entry.run, message, setup.as_ref()),
            Record::Started { system, context, .. } => {
                let Some(Queued { id, message, setup }) = self.dequeue(&entry.run) else { return };
                self.system = system.as_ref().unwrap_or(&self.system).clone();
                self.history.begin();
                self.history.push_context(context);
                self.history.push(Message::user(message.text));
                self.run = Some(Run::new(id, message.origin, setup));
            }
            Record::Joined { role, .. } => {
                let (Some(queued), Some(run)) = (self.dequeue(&entry.run), &mut self.run) else { return };
                run.members.push(queued.id);
                run.repeats = Repeats::default();
                if *role == Joining::Steer {
                    self.history.push(Message::user(queued.message.text));
                }
            }
            Record::Ended { outcome } => self.end(&entry.run, outcome),
            record => {
                if let Some(run) = &mut self.run {
                    run.apply(record, &mut self.history, &mut self.knowledge);
                }
            }
        }
    }

    fn accept(&mut self, id: &RunId, message: &Incoming, setup: Option<&Arc<Setup>>) {
        self.last_setup = setup.unwrap_or(&self.last_setup).clone();
        self.accepted.insert(id.clone(), digest(&message.text));
        Arc::make_mut(&mut self.knowledge).hear(&message.text);
        self.inbox.push_back(Queued {
            id: id.clone(),
            message: message.clone(),
            setup: self.last_setup.clone(),
        });
    }

    fn dequeue(&mut self, id: &RunId) -> Option<Queued> {
        self.inbox.remove(self.inbox.iter().position(|queued| queued.id == *id)?)
    }

    /// An exchange that would spoil later ones is forgotten, unless it changed something.
    fn end(&mut self, id: &RunId, outcome: &Outcome) {
        let Some(run) = self.run.take_if(|run| run.id == *id) else {
            return drop(self.dequeue(id));
        };
        let too_large = outcome.error.as_ref().is_some_and(|error| error.code == ErrorCode::ContextOverflow);
        if (too_large || outcome.stopped == Some(Stopped::Refused)) && !run.changed_something {
            self.history.forget_last();
        } else {
            self.history.keep_last();
        }
    }
}

impl Queued {
    pub fn steers(&self, run: &Run) -> bool {
        self.message.fits(&self.setup, &run.setup)
    }
}

impl Run {
    /// Whether the message with this id started or joined it.
    pub fn holds(&self, id: &RunId) -> bool {
        self.id == *id || self.members.contains(id)
    }

    fn new(id: RunId, origin: Origin, setup: Arc<Setup>) -> Self {
        Self {
            id,
            origin,
            reasoning: setup.reasoning,
            setup,
            members: Vec::new(),
            outcome: Outcome::default(),
            rounds: 0,
            round: None,
            dedup: Dedup::default(),
            repeats: Repeats::default(),
            ladder: Ladder::default(),
            stopping: None,
            corrected: false,
            resumes: 0,
            changed_something: false,
        }
    }

    fn apply(&mut self, record: &Record, history: &mut History, knowledge: &mut Arc<Knowledge>) {
        self.resumes = if matches!(record, Record::Resumed) { self.resumes + 1 } else { 0 };
        if let Some(spend) = record.spend() {
            self.spend(spend);
        }
        match record {
            Record::Replied { message, .. } => {
                (self.ladder, self.corrected) = (Ladder::default(), false);
                if !message.text.trim().is_empty() {
                    self.outcome.text = guardrail::shown(&message.text).into();
                }
                if !message.calls.is_empty() {
                    self.rounds += 1;
                    self.round = Some(Round::new(&message.calls));
                }
                history.push(Message::Assistant(message.clone()));
            }
            Record::Failed { failure, remedy, spend, .. } => {
                self.ladder.failed(&spend.model, failure, *remedy)
            }
            Record::Switched { to, not_before, .. } => {
                if self.outcome.model.replace(to.clone()).as_ref() != Some(to) {
                    (self.dedup, self.repeats, self.corrected) = Default::default();
                }
                self.ladder.switched(to, *not_before);
            }
            Record::Trimmed { cut, .. } => {
                history.cut(*cut);
                // A duplicate's result points to an earlier one, which must be there in full.
                if matches!(cut, Cut::Output(_) | Cut::Images) {
                    self.dedup = Dedup::default();
                }
            }
            Record::Restated { context } => history.push_context(context),
            Record::Noted { text, why } => {
                history.push(Message::user(text));
                match why {
                    Note::Repeating => self.repeats.mark_warned(),
                    Note::Correction => self.corrected = true,
                    Note::WrapUp(reason) => self.stopping = Some(*reason),
                }
            }
            Record::CallFinished { index, call_id, output, read, .. } => {
                if output.learned != Default::default() {
                    Arc::make_mut(knowledge).learn(&output.learned);
                }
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
        self.outcome.usage.add(&spend.usage);
        self.outcome.model = Some(spend.model.clone());
        self.reasoning = spend.reasoning.or(self.reasoning);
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
