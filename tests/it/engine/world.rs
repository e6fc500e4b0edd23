//! All that surrounds an engine, simulated: its journal, its clock and the effects in flight.
//!
//! It checks every step against the rules that no run may break.

use errand::config::Config;
use errand::engine::conversation::{Assistant, Message, ToolCall};
use errand::engine::model::{Failure, FailureKind, ModelRequest, Reply, Stop, ToolSpec};
use errand::engine::record::{Entry, Record};
use errand::engine::routing::{self, Candidate, Kind, NoRoute, Route, RouteQuery, Routing};
use errand::engine::setup::{Incoming, Setup};
use errand::engine::state::State;
use errand::engine::tool::*;
use errand::engine::{Effect, Engine, Input, Returned, Ticket};
use errand::protocol::*;
use serde_json::Value;
use std::collections::HashSet;
use std::sync::Arc;

/// `read` is read-only, `peek` too but asks, `change` asks and is unsafe to repeat, `ask` is a question,
/// and `job` runs in the background.
struct Tools;

impl Catalog for Tools {
    fn specs(&self) -> Arc<[ToolSpec]> {
        Arc::new([])
    }

    fn spec_tokens(&self) -> u64 {
        0
    }

    fn deferred(&self) -> Vec<String> {
        vec!["ask".into()]
    }

    fn instructions(&self) -> String {
        String::new()
    }

    fn check(&self, tool: &str, _: &mut Value) -> Result<Class, String> {
        match tool {
            "read" | "peek" => Ok(Class::ReadOnly),
            "change" | RUN_TOOL => Ok(Class::Changing),
            "ask" => Ok(Class::Inward),
            "job" => Ok(Class::Background),
            _ => Err("There is no such tool.".into()),
        }
    }
}

pub struct World {
    pub engine: Engine,
    pub journal: Vec<Entry>,
    pub now: Millis,
    pub in_flight: Vec<(Ticket, Effect)>,
    pub models: Vec<Candidate>,
    /// The calls that are not safe to repeat and that may have run.
    unsafe_starts: HashSet<String>,
    /// The last request, unless something has since allowed the next to differ from it.
    prefix: Option<ModelRequest>,
}

impl World {
    /// A daemon that starts on this journal, which makes the trip through its stored form.
    pub fn start(config: &Config, journal: &[Entry]) -> Self {
        let stored = |entry: &Entry| Entry {
            record: serde_json::from_str(&serde_json::to_string(&entry.record).unwrap()).unwrap(),
            ..entry.clone()
        };
        let journal: Vec<_> = journal.iter().map(stored).collect();
        let model = |name: &str| Candidate {
            name: name.into(),
            tier: Tier::A,
            context_window: None,
            cooling_until: None,
        };
        Self {
            engine: Engine::new(
                "s".into(),
                State::replay(&journal),
                Arc::new(config.rules()),
                Arc::new(Tools),
            ),
            now: journal.last().map_or(0, |entry| entry.at),
            in_flight: Vec::new(),
            models: vec![model("one/m"), model("two/m")],
            unsafe_starts: unsafe_starts(&journal),
            prefix: None,
            journal,
        }
    }

    pub fn handle(&mut self, input: Input) -> Result<(), Error> {
        let step = self.engine.handle(input, self.now)?;
        for entry in step.entries {
            assert_eq!(entry.seq, self.journal.len() as u64 + 1);
            let forgotten = |outcome: &Outcome| {
                outcome.stopped == Some(Stopped::Refused)
                    || outcome.error.as_ref().is_some_and(|error| error.code == ErrorCode::ContextOverflow)
            };
            self.prefix.take_if(|_| {
                matches!(&entry.record, Record::Trimmed { .. } | Record::Compacted { .. })
                    || matches!(&entry.record, Record::Ended { outcome } if forgotten(outcome))
            });
            self.journal.push(entry);
        }
        step.effects.iter().for_each(|(_, effect)| self.check(effect));
        self.in_flight.extend(step.effects);
        self.in_flight.retain(|(ticket, _)| self.engine.awaits(*ticket));
        assert_eq!(
            self.in_flight.is_empty(),
            self.engine.state().is_idle(),
            "work is due exactly when something is in flight"
        );
        Ok(())
    }

    fn check(&mut self, effect: &Effect) {
        match effect {
            // A summary call is no part of the conversation.
            Effect::Ask { request, .. } if request.cache_key.is_some() => {
                assert_paired(&request.messages);
                assert!(
                    !matches!(**request.messages.last().unwrap(), Message::Assistant(_)),
                    "the model is asked to answer itself"
                );
                if let Some(before) = self.prefix.replace(request.clone()) {
                    assert!(
                        request.system == before.system && request.messages.starts_with(&before.messages),
                        "history was rewritten"
                    );
                }
            }
            Effect::Call { call, .. } if call.class.changes_things() => {
                assert!(
                    unsafe_starts(&self.journal).contains(&call.call_id),
                    "{} started before its record",
                    call.call_id
                );
                assert!(self.unsafe_starts.insert(call.call_id.clone()), "{} started twice", call.call_id);
            }
            _ => {}
        }
    }

    pub fn send(&mut self, text: &str, setup: Setup) -> RunId {
        self.send_message(Incoming::new("api-test".into(), text.into()), setup)
    }

    pub fn send_message(&mut self, message: Incoming, setup: Setup) -> RunId {
        let id = RunId::from(format!("r{}", self.journal.len()));
        self.handle(Input::Message { id: id.clone(), message: message.into(), setup }).unwrap();
        id
    }

    /// Finishes one of the effects in flight. A model call gets `reply`; a timer moves the clock.
    pub fn finish(&mut self, index: usize, reply: impl FnOnce(&ModelName) -> Result<Reply, Failure>) {
        let (ticket, effect) = self.in_flight.remove(index);
        let value = match effect {
            Effect::Consult(..) => Returned::Checks([Some("1".into()), None, None], Usage::default()),
            Effect::Route(query, _) => Returned::Route(Routing { route: self.route(&query), selector: None }),
            Effect::Ask { model, .. } => Returned::Reply(reply(&model)),
            Effect::Plan { calls, .. } => Returned::Plans(calls.iter().map(|call| Ok(plan(call))).collect()),
            Effect::Wake { at } => {
                self.now = self.now.max(at);
                Returned::Woke
            }
            Effect::Call { call, .. } => {
                let output = Output::text(format!("{} {}", call.tool, call.args).repeat(40));
                return self.handle(Input::Finished { ticket, output }).unwrap();
            }
        };
        self.handle(Input::Returned { ticket, value }).unwrap();
    }

    fn route(&self, query: &RouteQuery) -> Result<Route, NoRoute> {
        let named: Vec<_> = self
            .models
            .iter()
            .filter(|model| query.pinned.as_ref().is_none_or(|name| *name == model.name))
            .cloned()
            .collect();
        let first =
            *routing::order(&named, query, Kind::Work, None).first().ok_or(NoRoute::Exhausted(Vec::new()))?;
        Ok(Route {
            model: first.name.clone(),
            kind: Kind::Work,
            reasoning: None,
            context_window: first.context_window,
            prices: None,
            has_decision_model: self.journal.len().is_multiple_of(2),
        })
    }

    pub fn decide(&mut self, decision: Decision) {
        let Some(question) = self.engine.state().question() else { return };
        let answer = match (&question.body, decision) {
            (QuestionBody::AskUser { .. }, Decision::Approve | Decision::Always) => {
                Answer { answers: Some(vec![Picked::One("this".into())]), ..Answer::default() }
            }
            _ => Answer::decide(decision, None),
        };
        self.handle(Input::Answer { question: question.id.clone(), answer }).unwrap();
    }

    /// Approves everything, and has the model answer at once, until nothing is left to do.
    pub fn run_out(&mut self) {
        for _ in 0..1000 {
            match (self.engine.state().is_idle(), self.engine.state().question()) {
                (true, _) => return,
                (false, Some(_)) => self.decide(Decision::Approve),
                (false, None) => self.finish(0, |model| Ok(reply(model, "done", &[]))),
            }
        }
        panic!("the session never came to rest");
    }
}

pub fn reply(model: &ModelName, text: &str, calls: &[(&str, String)]) -> Reply {
    let call = |(name, arguments): &(&str, String)| ToolCall {
        id: "call_0".into(),
        name: (*name).into(),
        arguments: arguments.clone(),
    };
    let message = Assistant {
        model: model.clone(),
        text: text.into(),
        reasoning: String::new(),
        calls: calls.iter().map(call).collect(),
        private: None,
    };
    Reply {
        message,
        stop: Stop::End,
        usage: Some(Usage { input_tokens: 10, output_tokens: 1, cost_usd: Some(0.1), ..Usage::default() }),
    }
}

pub fn failure(kind: FailureKind) -> Failure {
    Failure { kind, message: format!("{kind:?}."), retry_after_ms: None, received: 0 }
}

fn plan(call: &Invocation) -> Planned {
    let confirmation = Confirmation { summary: call.args.to_string(), ..Confirmation::default() };
    let (need, touches) = match call.tool.as_str() {
        "peek" => (Need::Approval(Risk::Wide, confirmation), Touches::Unstamped),
        "change" => (Need::Approval(Risk::Contained, confirmation), Touches::Anything),
        "ask" => (
            Need::Answers(vec![Prompt { question: "Which?".into(), options: Vec::new(), multiple: false }]),
            Touches::Nothing,
        ),
        _ => (Need::Nothing, Touches::Files(Vec::new())),
    };
    Planned { plan: Plan { title: String::new(), need, touches }, granted: false }
}

fn unsafe_starts(journal: &[Entry]) -> HashSet<String> {
    let (mut started, mut calls) = (HashSet::new(), &[][..]);
    for entry in journal {
        match &entry.record {
            Record::Replied { message, .. } => calls = &message.calls,
            Record::CallStarted { index, .. } => assert!(started.insert(calls[*index].id.clone())),
            _ => {}
        }
    }
    started
}

/// Each call is followed by its result, in order, before anything else; and no id is used twice.
pub fn assert_paired(messages: &[Arc<Message>]) {
    let (mut open, mut ids) = (Vec::new(), HashSet::new());
    for message in messages {
        match &**message {
            Message::Tool(result) => {
                assert_eq!(Some(&result.call_id), open.pop(), "a result is out of place")
            }
            _ if !open.is_empty() => panic!("{open:?} have no results"),
            Message::Assistant(reply) => {
                assert!(!reply.text.is_empty() || !reply.calls.is_empty(), "an empty reply was kept");
                assert!(reply.calls.iter().all(|call| ids.insert(&call.id)), "a call id is used twice");
                open = reply.calls.iter().rev().map(|call| &call.id).collect();
            }
            Message::User { .. } => {}
        }
    }
    assert!(open.is_empty(), "{open:?} have no results");
}
