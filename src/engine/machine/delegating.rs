//! Subagents, as their parent sees them: their questions count as its own.

use super::{Engine, Ticket};
use crate::engine::tool::Class;
use crate::protocol::*;

/// What a subagent's session has told its parent's call.
#[derive(Debug)]
pub enum FromChild {
    /// The question that it waits on now.
    Waits(Option<Box<Question>>),
    Settled(QuestionId, Settlement),
}

impl Engine {
    /// A background subagent's question is reached through the pending registry alone, since the
    /// run does not wait for it.
    pub(super) fn hear_child(&mut self, ticket: Ticket, news: FromChild) {
        match news {
            FromChild::Waits(Some(question)) if self.flight.running.contains_key(&ticket) => {
                self.show(EventKind::Question { question: question.clone() });
                self.flight.child_questions.insert(ticket, *question);
            }
            FromChild::Waits(_) => drop(self.flight.child_questions.remove(&ticket)),
            FromChild::Settled(question, settlement) => self.child_settled(question, settlement),
        }
    }

    pub(super) fn child_settled(&mut self, question_id: QuestionId, settlement: Settlement) {
        if self.flight.child_questions.extract_if(.., |_, open| open.id == question_id).count() > 0 {
            self.show(EventKind::QuestionSettled { question_id, settlement });
        }
    }

    pub(super) fn waits_for_subagent(&self) -> bool {
        let mut started =
            self.run().round.iter().flat_map(|round| round.unfinished()).filter(|(_, slot)| slot.started);
        started
            .any(|(index, slot)| self.resolve(index, &slot.call).is_ok_and(|call| call.class == Class::Agent))
    }

    /// The questions that the run waits on: its own, or its subagents'.
    pub(super) fn questions(&self) -> impl Iterator<Item = &Question> {
        self.state.question().into_iter().chain(self.flight.child_questions.values())
    }
}
