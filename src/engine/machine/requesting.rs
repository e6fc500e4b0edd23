//! Between rounds: all that leads up to the next model call.

use super::{Awaited, Effect, Engine};
use crate::engine::assembly;
use crate::engine::briefing::{Briefing, Checks};
use crate::engine::budget::Account;
use crate::engine::conversation::tokens_in;
use crate::engine::model::{ModelRequest, ToolChoice, ToolSpec};
use crate::engine::record::{Note, Record};
use crate::engine::routing::{CACHE_LIFE, NoRoute, Route, RouteQuery, Routing, Work};
use crate::engine::setup::{Stateless, Task};
use crate::protocol::*;

impl Engine {
    /// Between rounds: takes in what is due, and asks the router which model is to go on.
    pub(super) fn next_request(&mut self) {
        if let Some(at) = self.run().ladder.not_before(self.now) {
            return self.start_awaited(Effect::Wake { at }, Awaited::Timer);
        }
        if self.run().stopping.is_none() {
            self.check_progress();
        }
        let run = self.run();
        let query = RouteQuery {
            pinned: run.setup.model.clone(),
            current: self.model().cloned(),
            reasoning: run.setup.reasoning,
            work: self.work(),
            left: run.ladder.left.iter().map(|(model, failure)| (model.clone(), failure.kind)).collect(),
            input_tokens: self.input_tokens(),
        };
        self.start_awaited(Effect::Route(query, self.account()), Awaited::Route);
    }

    /// The model that the run is using.
    pub(super) fn model(&self) -> Option<&ModelName> {
        self.run().outcome.model.as_ref().or(self.flight.route.as_ref().map(|route| &route.model))
    }

    fn account(&self) -> Account {
        self.run().setup.account(self.run().spent)
    }

    fn work(&self) -> Work {
        let run = self.run();
        match run.kind.or(self.flight.route.as_ref().map(|route| route.kind)) {
            _ if run.task == Task::Compact => Work::Known(Default::default()),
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
        self.take_reports();
        self.take_steering();
        if self.run().repeats.is_stuck() {
            self.record(wrap_up(Stopped::Repeating));
        } else if self.run().repeats.needs_warning() {
            self.record(Record::Noted { text: assembly::note(assembly::REPEATING), why: Note::Repeating });
        }
    }

    pub(super) fn input_tokens(&self) -> u64 {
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
        if self.flight.route.replace(route.clone()).is_none_or(|earlier| earlier.model != route.model) {
            self.show(EventKind::ModelSelected { model: route.model.clone(), reasoning: route.reasoning });
        }
        if self.compact_if_due(&route) {
            return;
        }
        if self.run().task == Task::Compact {
            return self.finish_compacting();
        }
        if !self.run().briefed && self.run().setup.stateless.is_none() && self.brief(&route) {
            return;
        }
        let effect = Effect::Ask { model: route.model.clone(), request: self.request(&route) };
        self.start_awaited(effect, Awaited::Reply(self.asking(route, self.input_tokens())));
    }

    /// Completes the turn context, and says whether that waits for the decision model.
    fn brief(&mut self, route: &Route) -> bool {
        let (run, briefing) = (self.run(), Briefing::due(&self.state, &self.run().setup));
        let checks = if route.has_decision_model {
            briefing.checks(&run.opening, &run.setup, &*self.catalog)
        } else {
            Checks::default()
        };
        if checks.iter().any(Option::is_some) {
            self.start_awaited(Effect::Consult(checks, self.account()), Awaited::Checks);
            return true;
        }
        let context = briefing.sections(&self.state, Checks::default());
        if !context.is_empty() {
            self.record(Record::Restated { context });
        }
        false
    }

    pub(super) fn consulted(&mut self, replies: Checks<String>, usage: Usage) {
        let context = Briefing::due(&self.state, &self.run().setup).sections(&self.state, replies);
        self.record(Record::Briefed { context, usage });
    }

    /// After a cut or a summary: says again what went with the turns that are gone.
    pub(super) fn restate(&mut self) {
        let run = self.run();
        let mut context = assembly::unsaid(&run.setup, &*self.catalog, &self.state);
        if run.briefed {
            context.extend(Briefing::due(&self.state, &run.setup).sections(&self.state, Checks::default()));
        }
        if !context.is_empty() && run.setup.stateless.is_none() {
            self.record(Record::Restated { context });
        }
    }
}
