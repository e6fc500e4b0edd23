//! A model call in flight, and what its reply leads to.

use super::compacting::Summarising;
use super::{Awaited, Engine, Ticket};
use crate::engine::conversation::{Assistant, tokens_in};
use crate::engine::model::{Delta, Failure, Reply, Stop};
use crate::engine::record::{Note, Record, Spend};
use crate::engine::routing::Route;
use crate::engine::{assembly, guardrail, markup};
use crate::protocol::*;
use std::collections::HashSet;

/// A model call in flight.
pub(super) struct Asking {
    pub route: Route,
    pub input_tokens: u64,
    role: Role,
    began: Millis,
    pub text: String,
    pub reasoning: String,
}

impl Asking {
    pub fn has_streamed(&self) -> bool {
        !self.text.is_empty() || !self.reasoning.is_empty()
    }

    /// What the call took: as the provider counted it, or else as estimated, so that budgets hold.
    pub fn spend(&self, counted: Option<Usage>, output_tokens: u64, now: Millis) -> Spend {
        let estimate = || {
            let cost = |(input, output): (f64, f64)| {
                input * self.input_tokens as f64 + output * output_tokens as f64
            };
            Usage {
                input_tokens: self.input_tokens,
                output_tokens,
                cost_usd: self.route.prices.map(cost),
                ..Usage::default()
            }
        };
        Spend {
            model: self.route.model.clone(),
            kind: self.route.kind,
            role: self.role,
            usage: counted.unwrap_or_else(estimate),
            estimated: counted.is_none(),
            elapsed_ms: (now - self.began).max(0),
        }
    }

    /// A provider bills a call that it began to answer, and none that it turned away.
    pub fn spend_on(&self, failure: &Failure, now: Millis) -> Spend {
        let output_tokens = tokens_in(failure.received).max(self.streamed_tokens());
        self.spend((output_tokens == 0).then(Usage::default), output_tokens, now)
    }

    fn streamed_tokens(&self) -> u64 {
        tokens_in(self.text.len() + self.reasoning.len())
    }
}

impl Engine {
    pub(super) fn asking(&self, route: Route, input_tokens: u64) -> Asking {
        Asking {
            route,
            input_tokens,
            role: self.run().setup.role,
            began: self.now,
            text: String::new(),
            reasoning: String::new(),
        }
    }

    pub(super) fn delta(&mut self, ticket: Ticket, delta: Delta) {
        let is_relay = self.state.run.as_ref().is_some_and(|run| run.setup.is_relay());
        let Some((_, Awaited::Reply(asking))) =
            self.flight.awaited.as_mut().filter(|(awaited, _)| *awaited == ticket)
        else {
            return;
        };
        let event = match delta {
            Delta::Reasoning(text) => {
                asking.reasoning += &text;
                EventKind::ReasoningDelta { text }
            }
            Delta::Text(text) if is_relay => {
                asking.text += &text;
                EventKind::TextDelta { text }
            }
            Delta::Text(text) => {
                let seen = guardrail::shown_so_far(&asking.text).len();
                asking.text += &text;
                match guardrail::shown_so_far(&asking.text).get(seen..) {
                    None | Some("") => return,
                    Some(new) => EventKind::TextDelta { text: new.into() },
                }
            }
        };
        self.show(event);
    }

    pub(super) fn replied(&mut self, asking: Asking, Reply { mut message, stop, usage }: Reply) {
        let spend = asking.spend(usage, message.tokens(), self.now);
        let setup = self.run().setup.clone();
        if setup.is_relay()
            || (stop == Stop::End && message.calls.iter().any(|call| setup.is_client_tool(&call.name)))
        {
            // The results of Errand's own calls would not be in the client's next request.
            message.calls.retain(|call| setup.is_relay() || setup.is_client_tool(&call.name));
            self.make_ids_unique(&mut message);
            return self.finish(message, spend, stop.short());
        }
        let refused = stop == Stop::Refusal || guardrail::refusal(&message.text).is_some();
        if let Some(reason) = refused.then_some(Stopped::Refused).or(self.run().stopping) {
            if !message.calls.is_empty() {
                (message.calls, message.private) = Default::default();
            }
            if guardrail::shown(&message.text).trim().is_empty() {
                message.text = format!("The run stopped because {}.", reason.explain());
            }
            return self.finish(message, spend, Some(reason));
        }
        match (message.calls.is_empty(), stop) {
            (false, Stop::OutputLimit) => {
                self.correct(&asking, spend, assembly::CUT_OFF, "cut off its tool calls at its output limit");
            }
            (false, _) => {
                self.make_ids_unique(&mut message);
                self.record(Record::Replied { message, spend });
            }
            (true, _) if message.text.trim().is_empty() => {
                self.correct(&asking, spend, assembly::EMPTY, "sent an empty reply")
            }
            (true, Stop::End) if markup::is_unquoted_call(&message.text) => {
                let fault = "wrote a tool call as text (`text_tool_calls = true` for this model lets Errand read those)";
                self.correct(&asking, spend, assembly::MARKUP, fault);
            }
            (true, _) => self.finish(message, spend, stop.short()),
        }
    }

    fn finish(&mut self, message: Assistant, spend: Spend, stopped: Option<Stopped>) {
        self.record(Record::Replied { message, spend });
        self.end(Outcome { status: RunStatus::Done, stopped, ..self.run().outcome.clone() });
    }

    /// An unusable reply is never stored or repaired. The model gets one more try.
    fn correct(&mut self, asking: &Asking, spend: Spend, advice: &str, fault: &str) {
        self.withdraw(asking);
        self.record(Record::Discarded { spend });
        if self.run().corrected {
            let message = format!(
                "{} {fault}, twice in a row. Try a smaller task or another model.",
                asking.route.model
            );
            self.fail(Error::new(ErrorCode::RunFailed, message));
        } else {
            self.record(Record::Noted { text: assembly::note(advice), why: Note::Correction });
        }
    }

    pub(super) fn withdraw(&mut self, asking: &Asking) {
        if asking.has_streamed() {
            self.show(EventKind::Withdrawn);
        }
    }

    /// Some servers give no ids, and some give `call_0` in every reply.
    fn make_ids_unique(&self, message: &mut Assistant) {
        let mut taken = HashSet::new();
        for (index, call) in message.calls.iter_mut().enumerate() {
            let mut spare = (0..).map(|attempt| format!("call_{}_{index}_{attempt}", self.state.seq));
            while call.id.is_empty()
                || self.state.history.has_call(&call.id)
                || !taken.insert(call.id.clone())
            {
                call.id = spare.next().unwrap_or_default();
            }
        }
    }

    /// On a cancel: the text that people have seen so far stays in the conversation.
    pub(super) fn interrupt_reply(&mut self) {
        let Some((_, Awaited::Reply(asking) | Awaited::Summary(Summarising { asking, .. }))) =
            self.flight.awaited.take()
        else {
            return;
        };
        let spend = asking.spend(None, asking.streamed_tokens(), self.now);
        if guardrail::shown_so_far(&asking.text).trim().is_empty() {
            self.withdraw(&asking);
            return self.record(Record::Discarded { spend });
        }
        let (model, text, reasoning) = (asking.route.model, asking.text, asking.reasoning);
        self.record(Record::Replied {
            message: Assistant { model, text, reasoning, calls: Vec::new(), private: None },
            spend,
        });
    }
}
