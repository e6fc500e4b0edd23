//! Folding old turns into the rolling summary.

use super::asking::Asking;
use super::{Awaited, Effect, Engine};
use crate::engine::conversation::{Message, tokens_in};
use crate::engine::history::Fold;
use crate::engine::model::{Failure, ModelRequest, Reply};
use crate::engine::record::Record;
use crate::engine::routing::Route;
use crate::engine::setup::Task;
use crate::engine::summary::{self, Summary};
use crate::protocol::*;
use std::sync::Arc;

const MAX_SUMMARY_BYTES: u64 = 24_000;

/// A summary call in flight.
pub(super) struct Summarising {
    pub asking: Asking,
    fold: Fold,
    max_bytes: usize,
}

impl Engine {
    /// The size, in tokens, at which the conversation is summarised. After an overflow the window
    /// is evidently smaller than was thought.
    fn threshold(&self, route: &Route) -> u64 {
        let window = route
            .context_window
            .into_iter()
            .chain(self.run().overflowed_at.map(|tokens| tokens * 3 / 4))
            .min();
        window.map_or(u64::MAX, |window| window * 4 / 5).min(self.rules.compact_at_tokens)
    }

    /// What to fold so as to come well under `threshold`, and its transcript. A fold that frees
    /// next to nothing is not worth a call and the cache.
    fn fold_for(&self, threshold: u64) -> Option<(Fold, String)> {
        let (run, history) = (self.run(), &self.state.history);
        let on_request = run.task == Task::Compact;
        if run.setup.stateless.is_some() || (!on_request && self.state.seq < self.state.summary_backoff.1) {
            return None;
        }
        let (fold, transcript) = history
            .fold_to(if on_request { 0 } else { threshold / 4 }, threshold.saturating_mul(3) as usize)?;
        (on_request || history.has_hidden() || history.tokens_in(fold) >= threshold / 10)
            .then_some((fold, transcript))
    }

    /// Whether a summary could make a request smaller that overflowed at this size.
    pub(super) fn can_compact(&self, tokens: u64) -> bool {
        self.run().overflowed_at != Some(tokens) && self.fold_for(tokens * 3 / 5).is_some()
    }

    /// Starts a summary call if one is due, and says whether it did.
    pub(super) fn compact_if_due(&mut self, route: &Route) -> bool {
        let (run, threshold) = (self.run(), self.threshold(route));
        let size = self.input_tokens().max(self.state.counted_input);
        let is_due = size > threshold || run.task == Task::Compact || self.state.history.has_hidden();
        let Some((fold, transcript)) = is_due.then(|| self.fold_for(threshold)).flatten() else {
            return false;
        };
        let max_bytes = (threshold / 2).clamp(1000, MAX_SUMMARY_BYTES) as usize;
        let (system, input) =
            (summary::prompt(max_bytes), summary::input(self.state.summary.as_ref(), &transcript));
        let asking = self.asking(route.clone(), tokens_in(system.len() + input.len()));
        let request = ModelRequest {
            system: system.into(),
            messages: vec![Arc::new(Message::user(input))],
            reasoning: route.reasoning.min(Some(Reasoning::Low)),
            ..ModelRequest::default()
        };
        self.start_awaited(
            Effect::Ask { model: route.model.clone(), request },
            Awaited::Summary(Summarising { asking, fold, max_bytes }),
        );
        true
    }

    /// A failure changes nothing: the turns stay, and the run goes on with them.
    pub(super) fn summarised(
        &mut self,
        Summarising { asking, fold, max_bytes }: Summarising,
        result: Result<Reply, Failure>,
    ) {
        let (spend, summary) = match result {
            Ok(Reply { message, usage, .. }) => {
                let summary = Summary::read(&message.text, max_bytes)
                    .ok_or_else(|| format!("{} did not write one.", message.model));
                (asking.spend(usage, message.tokens(), self.now), summary)
            }
            Err(failure) => (asking.spend_on(&failure, self.now), Err(failure.message)),
        };
        match summary {
            Ok(summary) => {
                let notice = match fold.exchanges {
                    0 => "The earlier steps of this run were summarised, to make room.".into(),
                    1 => "The oldest turn was summarised, to make room.".into(),
                    count => format!("The {count} oldest turns were summarised, to make room."),
                };
                self.record(Record::Compacted { fold, summary, notice, spend });
                self.restate();
            }
            Err(reason) => {
                let notice =
                    format!("The conversation could not be summarised, and is kept as it is: {reason}");
                if self.run().task == Task::Compact {
                    self.record(Record::Discarded { spend });
                    return self.fail(Error::new(ErrorCode::Provider, notice));
                }
                self.record(Record::NotCompacted { notice, spend });
            }
        }
    }

    /// Ends a run that `/compact` began, once nothing is left to fold.
    pub(super) fn finish_compacting(&mut self) {
        let outcome = self.run().outcome.clone();
        let text = if outcome.model.is_some() {
            "The conversation is summarised."
        } else {
            "There is nothing to summarise."
        };
        self.end(Outcome { status: RunStatus::Done, text: text.into(), ..outcome });
    }
}
