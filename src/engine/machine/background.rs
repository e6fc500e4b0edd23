//! Starting, tending and reporting background jobs.

use super::passes::Cleared;
use super::{CallScope, Effect, Engine, Ticket};
use crate::engine::budget::Amount;
use crate::engine::jobs::{self, Job, JobAction, JobSpec, MAX_JOBS};
use crate::engine::record::Record;
use crate::engine::setup::{Incoming, Task};
use crate::engine::tool::{Class, Need, Output, Risk};
use crate::protocol::*;
use crate::text;

const TAIL_BYTES: usize = 4096;
const INTERRUPTED: &str = "Interrupted: Errand stopped while this job was running, so its outcome is unknown. It was not run again.";

/// A job that this process is running.
pub(super) struct Working {
    id: String,
    tail: String,
}

impl Engine {
    pub(super) fn start_job(&mut self, Cleared { call, plan, .. }: Cleared) {
        let (index, tool) = (call.index, call.tool.clone());
        if self.state.jobs.len() >= MAX_JOBS {
            return self.finish_call(
                index,
                tool,
                Output::error(format!("{MAX_JOBS} jobs are running. Wait for one, or stop one.")),
                None,
            );
        }
        let id = format!("job{}", self.state.seq);
        let started = Output::text(format!(
            "Started as {id}. Its report will reach you, also after this run; do not wait or poll for it."
        ));
        let cleared =
            if let Need::Approval(_, confirmation) = &plan.need { Some(confirmation.clone()) } else { None };
        self.record(Record::CallStarted { index, touches: plan.touches });
        self.record(Record::JobStarted {
            job: JobSpec { id: id.clone(), title: plan.title, call: call.clone(), cleared },
        });
        let ticket = self.start(Effect::Call { scope: self.scope(), call, cleared: plan.need });
        self.working.insert(ticket, Working { id, tail: String::new() });
        self.finish_call(index, tool, started, None);
    }

    /// After a restart: a subagent is attached to again, and a command is reported as interrupted.
    pub(super) fn resume_jobs(&mut self) {
        for Job { spec, group, origin, author, setup, .. } in
            self.state.jobs.clone().into_iter().filter(|job| job.report.is_none())
        {
            if spec.call.class == Class::BackgroundAgent {
                let scope = CallScope {
                    run: group,
                    origin,
                    author,
                    setup,
                    knowledge: self.state.knowledge.clone(),
                    spent: Amount::default(),
                };
                let cleared = spec
                    .cleared
                    .map(|confirmation| Need::Approval(Risk::Wide, confirmation))
                    .unwrap_or_default();
                let ticket = self.start(Effect::Call { scope, call: spec.call, cleared });
                self.working.insert(ticket, Working { id: spec.id, tail: String::new() });
            } else {
                self.record_for(group, Record::JobEnded { job: spec.id, output: Output::error(INTERRUPTED) });
            }
        }
    }

    pub(super) fn job_progress(&mut self, ticket: Ticket, more: &str) {
        if let Some(Working { tail, .. }) = self.working.get_mut(&ticket) {
            *tail = text::tail(&(std::mem::take(tail) + more), TAIL_BYTES).into();
        }
    }

    pub(super) fn job_finished(&mut self, ticket: Ticket, output: Output) {
        let Some(Working { id, .. }) = self.working.remove(&ticket) else { return };
        if let Some(job) = self.state.jobs.iter().find(|job| job.spec.id == id) {
            self.record_for(job.group.clone(), Record::JobEnded { job: id, output });
        }
    }

    /// Gives the run the reports of its own jobs.
    pub(super) fn take_reports(&mut self) {
        let done: Vec<_> =
            self.state.jobs.iter().filter(|job| job.group == self.run().id && job.report.is_some()).collect();
        if !done.is_empty() {
            let jobs = done.iter().map(|job| job.spec.id.clone()).collect();
            self.record(Record::JobsClosed { jobs, report: Some(jobs::reports(done)) });
        }
    }

    /// Queues a run for each group that has finished after its own run.
    pub(super) fn follow_up_groups(&mut self) {
        let is_finished = |state: &crate::engine::state::State, group: &RunId| {
            state.run.as_ref().is_none_or(|run| run.id != *group)
                && state.jobs.iter().all(|job| job.group != *group || job.report.is_some())
        };
        while let Some(first) = self.state.jobs.iter().find(|job| is_finished(&self.state, &job.group)) {
            let group: Vec<_> = self.state.jobs.iter().filter(|job| job.group == first.group).collect();
            let task = Task::FollowUp(group.iter().map(|job| job.spec.id.clone()).collect());
            let message = Incoming { task, ..Incoming::new(first.origin.clone(), jobs::reports(group)) };
            let id = format!("r{:016x}{}", crate::engine::digest(&first.group), self.state.seq).into();
            self.record_for(id, Record::Accepted { message, setup: Some(first.setup.clone()) });
        }
    }

    /// Stops the jobs and forgets them, so that they start no further run.
    pub(super) fn drop_jobs(&mut self, doomed: impl Fn(&Job) -> bool) {
        for job in self.state.jobs.iter().filter(|job| doomed(job)).cloned().collect::<Vec<_>>() {
            self.working.retain(|_, working| working.id != job.spec.id);
            self.record_for(job.group, Record::JobsClosed { jobs: vec![job.spec.id], report: None });
        }
    }

    pub(super) fn inquire(&mut self, action: &JobAction) -> Output {
        let running = self.state.running_jobs().unwrap_or_else(|| "none".into());
        let (JobAction::Tail(id) | JobAction::Stop(id)) = action else {
            return Output::text(format!("Running: {running}"));
        };
        let Some(tail) = self.job_tail(id).map(String::from) else {
            return Output::error(format!("No job {} is running. Running: {running}", text::brief(id, 40)));
        };
        if matches!(action, JobAction::Stop(_)) {
            self.drop_jobs(|job| job.spec.id == *id);
            return Output::text(format!("{id} was stopped. Its last output:\n{tail}"));
        }
        Output::text(format!("The last output of {id}:\n{tail}"))
    }

    /// The last output of a job that is running.
    pub fn job_tail(&self, id: &str) -> Option<&str> {
        self.working.values().find(|working| working.id == id).map(|working| working.tail.as_str())
    }
}
