//! Asking the model, and what its reply leads to.

use super::{Awaited, Effect, Engine, Ticket};
use crate::engine::conversation::{Assistant, tokens_in};
use crate::engine::model::{Delta, ModelRequest, Reply, Stop, ToolChoice, ToolSpec};
use crate::engine::record::{Note, Record, Spend};
use crate::engine::routing::{CACHE_LIFE, NoRoute, Route, RouteQuery, Routing, Work};
use crate::engine::setup::Stateless;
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

    pub fn streamed_tokens(&self) -> u64 {
        tokens_in(self.text.len() + self.reasoning.len())
    }
}

impl Engine {
    /// Between rounds: takes in what is due, and asks the router which model is to go on.
    pub(super) fn next_request(&mut self) {
        if let Some(at) = self.run().ladder.not_before.filter(|at| *at > self.now) {
            return self.start_awaited(Effect::Wake { at }, Awaited::Timer);
        }
        if self.run().stopping.is_none() {
            self.check_progress();
        }
        let run = self.run();
        let query = RouteQuery {
            pinned: run.setup.model.clone(),
            current: run.outcome.model.clone(),
            reasoning: run.setup.reasoning,
            work: self.work(),
            role: run.setup.role,
            spent: run.spent,
            left: run.ladder.left.iter().map(|(model, failure)| (model.clone(), failure.kind)).collect(),
            input_tokens: self.input_tokens(),
        };
        self.start_awaited(Effect::Route(query), Awaited::Route);
    }

    fn work(&self) -> Work {
        let run = self.run();
        match run.kind {
            _ if run.setup.is_relay() && run.setup.model.is_some() => Work::Unstated,
            Some(kind) => Work::Known(kind),
            None => {
                let warm = self.state.last_turn.as_ref().filter(|(_, at)| self.now - at < CACHE_LIFE);
                Work::Unknown { message: run.opening.clone(), warm: warm.map(|(turn, _)| turn.clone()) }
            }
        }
    }

    fn check_progress(&mut self) {
        let wrap_up = |reason| Record::Noted { text: assembly::wrap_up(reason), why: Note::WrapUp(reason) };
        if self.run().rounds >= self.rules.max_rounds {
            return self.record(wrap_up(Stopped::RoundLimit));
        }
        self.take_steering();
        if self.run().repeats.is_stuck() {
            self.record(wrap_up(Stopped::Repeating));
        } else if self.run().repeats.needs_warning() {
            self.record(Record::Noted { text: assembly::note(assembly::REPEATING), why: Note::Repeating });
        }
    }

    fn input_tokens(&self) -> u64 {
        let setup = &self.run().setup;
        let ours = if setup.is_relay() { 0 } else { self.catalog.spec_tokens() };
        let theirs: u64 =
            setup.stateless.iter().flat_map(|client| client.request.tools.iter()).map(ToolSpec::tokens).sum();
        tokens_in(self.state.system.len()) + ours + theirs + self.state.history.tokens()
    }

    fn request(&self, route: &Route) -> ModelRequest {
        let run = self.run();
        let mut request = ModelRequest {
            system: self.state.system.clone(),
            messages: self.state.history.messages().cloned().collect(),
            tools: self.catalog.specs(),
            reasoning: route.reasoning,
            cache_key: Some(self.session.to_string()),
            ..ModelRequest::default()
        };
        if let Some(Stateless { request: theirs, .. }) = run.setup.stateless.as_deref() {
            let ours = request
                .tools
                .iter()
                .filter(|tool| !run.setup.is_relay() && !run.setup.is_client_tool(&tool.name));
            request.tools = ours.chain(theirs.tools.iter()).cloned().collect();
            (request.cache_key, request.sampling) = (theirs.cache_key.clone(), theirs.sampling.clone());
            // A demand for a call, made of every round, would never let the run end.
            if run.rounds == 0 {
                request.tool_choice = theirs.tool_choice.clone();
            }
        }
        if run.stopping.is_some() {
            request.tool_choice = ToolChoice::Forbidden;
        }
        request
    }

    pub(super) fn routed(&mut self, Routing { route, selector }: Routing) {
        if let Some(usage) = selector {
            self.record(Record::Helped { usage });
        }
        let route = match route {
            Ok(route) => route,
            Err(NoRoute::Exhausted(unhealthy)) => return self.exhausted(&unhealthy),
            Err(NoRoute::Refused(error)) => return self.fail(error),
        };
        self.note_switch(&route.model);
        if self.flight.announced.replace(route.model.clone()).as_ref() != Some(&route.model) {
            self.show(EventKind::ModelSelected { model: route.model.clone(), reasoning: route.reasoning });
        }
        let effect = Effect::Ask { model: route.model.clone(), request: self.request(&route) };
        let (input_tokens, role, began) = (self.input_tokens(), self.run().setup.role, self.now);
        let asking =
            Asking { route, input_tokens, role, began, text: String::new(), reasoning: String::new() };
        self.start_awaited(effect, Awaited::Reply(asking));
    }

    pub(super) fn delta(&mut self, ticket: Ticket, delta: Delta) {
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
        let Some((_, Awaited::Reply(asking))) = self.flight.awaited.take() else { return };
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
