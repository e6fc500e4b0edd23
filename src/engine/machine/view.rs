//! Runs in progress as clients see them.

use super::{Awaited, Engine};
use crate::engine::guardrail;
use crate::protocol::*;

impl Engine {
    /// The run that this message started or joined, or waits to; `None` once that has ended.
    pub fn view(&self, id: &RunId) -> Option<RunView> {
        let run = self.state.run.as_ref()?;
        let pending: Vec<_> = self.questions().cloned().collect();
        let (run_id, outcome) = match self.state.inbox.iter().find(|queued| queued.id == *id) {
            // A queued message waits on the question too, even if it will have a run of its own.
            Some(queued) if pending.is_empty() || !queued.steers(run) => (id, Outcome::default()),
            None if !run.holds(id) => return None,
            _ => {
                let model = self.model().cloned();
                (&run.id, Outcome { model, ..run.outcome.clone() })
            }
        };
        let status = if pending.is_empty() { RunStatus::Running } else { RunStatus::Waiting };
        Some(RunView {
            run_id: run_id.clone(),
            session_id: self.session.clone(),
            outcome: Outcome { status, ..outcome },
            pending,
        })
    }

    /// The run in progress.
    pub fn current(&self) -> Option<&RunId> {
        self.state.run.as_ref().map(|run| &run.id)
    }

    /// For a client that was not there: the reply that is arriving, or the subagents' open questions.
    pub fn live_so_far(&self) -> Vec<Event> {
        let Some((_, Awaited::Reply(asking))) = &self.flight.awaited else {
            let asked = |question: &Question| {
                self.live_event(EventKind::Question { question: question.clone().into() })
            };
            return self.flight.child_questions.values().map(asked).collect();
        };
        let (reasoning, text) = (asking.reasoning.as_str(), guardrail::shown_so_far(&asking.text));
        let reasoning = (!reasoning.is_empty()).then(|| EventKind::ReasoningDelta { text: reasoning.into() });
        let text = (!text.is_empty()).then(|| EventKind::TextDelta { text: text.into() });
        reasoning.into_iter().chain(text).map(|kind| self.live_event(kind)).collect()
    }
}
