//! Dispatching a round's calls, a segment at a time: pre-flight, then execution. The third pass,
//! in which results join the history, is `Run::finish_call`.

use super::{Awaited, CallScope, Effect, Engine, Ticket};
use crate::engine::conversation::ToolCall;
use crate::engine::dedup::{self, Read};
use crate::engine::gate;
use crate::engine::record::Record;
use crate::engine::repeats::Print;
use crate::engine::round::Round;
use crate::engine::tool::{Class, Invocation, Need, Output, Plan, Planned, RUN_TOOL, TEST_TOOL};
use crate::protocol::*;
use serde_json::Value;
use std::collections::HashSet;
use std::sync::Arc;

const OUTCOME_UNKNOWN: &str = "Interrupted: Errand stopped while this call was running, so its outcome is unknown. \
                               It was not run again. Check what it did before you repeat it.";
const STOPPED_MIDWAY: &str = "Cancelled while it was running; it may have done part of its work.";
const NEVER_RAN: &str = "Cancelled; this call did not run.";

/// A call that has passed the gate.
pub(super) struct Cleared {
    pub call: Invocation,
    pub plan: Plan,
    /// Its dedup key, if it is read-only.
    key: Option<String>,
}

impl Engine {
    fn round(&self) -> &Round {
        self.run().round.as_ref().expect("only an open round dispatches")
    }

    pub(super) fn scope(&self) -> CallScope {
        let run = self.run();
        let knowledge = run.guest_knowledge.as_ref().unwrap_or(&self.state.knowledge).clone();
        CallScope {
            run: run.id.clone(),
            setup: run.setup.clone(),
            knowledge,
            origin: run.origin.clone(),
            author: run.author.clone(),
            spent: run.spent,
        }
    }

    /// With nothing in flight: waits on the open question, or begins the next segment.
    pub(super) fn dispatch(&mut self) {
        match self.state.question().map(|question| question.expires_at) {
            Some(at) if at > self.now => return self.start_awaited(Effect::Wake { at }, Awaited::Timer),
            Some(_) => return self.settle(Settlement::Expired),
            None => {}
        }
        let (mut segment, mut refused) = (Vec::new(), Vec::new());
        for (index, slot) in self.round().unfinished() {
            match self.resolve(index, &slot.call) {
                // Started, yet not running in this process: the daemon died under it.
                resolved
                    if slot.started && !resolved.as_ref().is_ok_and(|call| call.class == Class::Agent) =>
                {
                    refused.push((index, slot.call.name.clone(), OUTCOME_UNKNOWN.into()));
                }
                Err(reason) => refused.push((index, slot.call.name.clone(), reason)),
                Ok(call) if call.class.is_concurrent() => segment.push(call),
                Ok(call) => {
                    if segment.is_empty() {
                        segment.push(call);
                    }
                    break;
                }
            }
        }
        for (index, tool, reason) in refused {
            self.finish_call(index, tool, Output::error(reason), None);
        }
        if !segment.is_empty() {
            self.start_awaited(
                Effect::Plan { scope: self.scope(), calls: segment.clone() },
                Awaited::Plans(segment),
            );
        }
    }

    /// Unwraps `run_tool`, and checks exclusions and the schema.
    pub(super) fn resolve(&self, index: usize, call: &ToolCall) -> Result<Invocation, String> {
        let mut tool = call.name.clone();
        crate::protocol::density::check(call.arguments.as_bytes())
            .map_err(|excess| format!("The arguments have {excess}, so the call did not run."))?;
        let mut args: Value = serde_json::from_str(&call.arguments).map_err(|error| {
            format!("The arguments are not valid JSON ({error}), so the call did not run.")
        })?;
        loop {
            let tested = args["name"].as_str().filter(|_| tool == TEST_TOOL);
            if let Some(tool) =
                [&*tool].into_iter().chain(tested).find(|tool| !gate::allows(&self.run().setup, tool))
            {
                return Err(format!(
                    "{} is excluded from this run. Do the task without it.",
                    crate::text::brief(tool, 100)
                ));
            }
            let class = self.catalog.check(&tool, &mut args)?;
            if tool != RUN_TOOL {
                return Ok(Invocation { index, call_id: call.id.clone(), tool, args: Arc::new(args), class });
            }
            tool = args["name"].as_str().unwrap_or_default().into();
            args = args.get_mut("args").map_or_else(|| Value::Object(Default::default()), Value::take);
        }
    }

    /// The rest of pre-flight: dedup, then the gate. A question holds up the whole segment, which
    /// is planned afresh once it is answered.
    pub(super) fn planned(&mut self, calls: Vec<Invocation>, plans: Vec<Result<Planned, String>>) {
        let (mut cleared, mut keys) = (Vec::new(), HashSet::new());
        for (call, planned) in calls.into_iter().zip(plans) {
            let planned = match planned {
                Ok(planned) => planned,
                Err(reason) => {
                    self.finish_call(call.index, call.tool, Output::error(reason), None);
                    continue;
                }
            };
            if let Need::Jobs(action) = &planned.plan.need {
                let output = self.inquire(action);
                self.finish_call(call.index, call.tool, output, None);
                continue;
            }
            let key = (call.class == Class::ReadOnly).then(|| dedup::key(&call));
            if let Some(key) = &key {
                if let Some(earlier) = self.run().dedup.still_valid(key, &planned.plan.touches) {
                    self.finish_duplicate(call, earlier.call_id.clone(), key.clone());
                    continue;
                }
                // The twin of a call in this segment waits for the next, where it is a duplicate.
                if !keys.insert(key.clone()) {
                    continue;
                }
            }
            let approved = self.round().slots[call.index].approved.as_ref();
            let setup = &self.run().setup;
            match (
                gate::question(&planned, setup.permissions, approved),
                gate::nobody_to_ask(setup, &planned.plan.title),
            ) {
                (Some(body), None) => return self.ask(call, body),
                (Some(_), Some(denial)) => {
                    self.finish_call(call.index, call.tool, Output::error(denial), None)
                }
                (None, _) => cleared.push(Cleared { call, plan: planned.plan, key }),
            }
        }
        self.flight.queued = cleared.into();
        self.start_queued();
    }

    fn ask(&mut self, call: Invocation, body: QuestionBody) {
        let run = self.run();
        let (session_id, run_id, call_id) = match &run.setup.parent {
            Some(parent) => (parent.session.clone(), parent.run.clone(), parent.call_id.clone()),
            None => (self.session.clone(), run.id.clone(), call.call_id),
        };
        let question = Question {
            id: format!("q{}-{}", run.id.as_str().trim_start_matches('r'), self.state.seq).into(),
            session_id,
            run_id,
            origin: run.origin.clone(),
            call_id,
            subagent: run.setup.parent.as_ref().map(|_| self.session.clone()),
            tool: call.tool,
            args: Arc::unwrap_or_clone(call.args),
            expires_at: self.now + self.rules.question_expiry,
            body,
        };
        self.record(Record::Asked { index: call.index, question: Box::new(question) });
    }

    fn start_queued(&mut self) {
        while self.flight.running.len() < self.rules.max_parallel_tools
            && let Some(cleared) = self.flight.queued.pop_front()
        {
            let Cleared { call, plan, .. } = &cleared;
            if matches!(call.class, Class::Background | Class::BackgroundAgent) {
                self.start_job(cleared);
                continue;
            }
            if call.class.changes_things() && !self.round().slots[call.index].started {
                self.record(Record::CallStarted { index: call.index, touches: plan.touches.clone() });
            }
            self.show(EventKind::ToolStarted {
                call_id: call.call_id.clone(),
                tool: call.tool.clone(),
                title: plan.title.clone(),
            });
            let ticket = self.start(Effect::Call {
                scope: self.scope(),
                call: call.clone(),
                cleared: plan.need.clone(),
            });
            self.flight.running.insert(ticket, cleared);
        }
    }

    pub(super) fn progress(&mut self, ticket: Ticket, text: String) {
        self.job_progress(ticket, &text);
        if let Some(Cleared { call, .. }) = self.flight.running.get(&ticket) {
            self.show(EventKind::ToolOutput { call_id: call.call_id.clone(), text });
        }
    }

    pub(super) fn finished(&mut self, ticket: Ticket, output: Output) {
        let Some(Cleared { call, plan, key }) = self.flight.running.remove(&ticket) else {
            return self.job_finished(ticket, output);
        };
        self.flight.child_questions.remove(&ticket);
        match key.filter(|_| !output.is_error) {
            Some(key) => {
                match self.run().dedup.get(&key).filter(|earlier| earlier.print == Print::of(&output)) {
                    // What the tool learned may be new even where its text is not.
                    Some(earlier) if output.learned.files.is_empty() => {
                        self.finish_duplicate(call, earlier.call_id.clone(), key)
                    }
                    _ => self.finish_call(
                        call.index,
                        call.tool,
                        output,
                        Some(Read::Fresh { key, touches: plan.touches }),
                    ),
                }
            }
            None => self.finish_call(call.index, call.tool, output, None),
        }
        self.start_queued();
    }

    fn finish_duplicate(&mut self, call: Invocation, earlier: String, key: String) {
        let output = Output::text(format!("Unchanged: see the result of the same call earlier ({earlier})."));
        self.finish_call(call.index, call.tool, output, Some(Read::Duplicate { key }));
    }

    pub(super) fn finish_call(&mut self, index: usize, tool: String, output: Output, read: Option<Read>) {
        let call_id = self.round().slots[index].call.id.clone();
        self.record(Record::CallFinished { index, call_id, tool, output, read });
    }

    /// Withdraws the open question and gives every open call a result, so that the history is whole.
    pub(super) fn close_round(&mut self) {
        self.settle(Settlement::Withdrawn);
        for question in std::mem::take(&mut self.flight.child_questions).into_values() {
            self.show(EventKind::QuestionSettled {
                question_id: question.id,
                settlement: Settlement::Withdrawn,
            });
        }
        let open = self.run().round.iter().flat_map(Round::unfinished);
        let open: Vec<_> = open.map(|(index, slot)| (index, slot.call.name.clone(), slot.started)).collect();
        for (index, tool, started) in open {
            self.finish_call(
                index,
                tool,
                Output::error(if started { STOPPED_MIDWAY } else { NEVER_RAN }),
                None,
            );
        }
    }
}
