//! A session's lasting state, and how each record changes it.

use super::assembly;
use super::conversation::{Message, tokens_in};
use super::history::{History, Section, Topic};
use super::jobs::{Job, Used};
use super::knowledge::Knowledge;
use super::record::{Entry, Joining, Record};
use super::repeats::Repeats;
use super::routing::LastTurn;
use super::run::Run;
use super::schedule::{self, Unseen};
use super::setup::{Audience, Incoming, Parent, Setup, Task};
use super::summary::Summary;
use super::tool::{Catalog, Touches};
use crate::protocol::*;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

/// About five turns or ten rounds; it doubles with each failure in a row.
const SUMMARY_RETRY_RECORDS: u64 = 20;

/// Serialized only while it is idle, as a snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub(super) seq: u64,
    pub(super) system: Arc<str>,
    pub(super) history: History,
    pub(super) knowledge: Arc<Knowledge>,
    /// Messages that have neither started a run nor joined one, oldest first.
    #[serde(skip)]
    pub(super) inbox: VecDeque<Queued>,
    #[serde(skip)]
    pub(super) run: Option<Run>,
    /// The fingerprint of every message accepted, so that one sent twice is known.
    pub(super) accepted: HashMap<RunId, u64>,
    pub(super) last_setup: Arc<Setup>,
    /// The last run that got a reply, and when.
    pub(super) last_turn: Option<(LastTurn, Millis)>,
    pub(super) summary: Option<Summary>,
    /// Summary calls that have failed in a row, and the record before which none is to be tried.
    pub(super) summary_backoff: (u32, u64),
    /// The provider's count of the last request, while the conversation has only grown since.
    pub(super) counted_input: u64,
    #[serde(skip)]
    pub(super) jobs: Vec<Job>,
    reports: Unseen,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Queued {
    pub id: RunId,
    pub message: Incoming,
    pub setup: Arc<Setup>,
    /// Who wrote it, or whose work it follows up on or is a part of, in a chat.
    pub author: Option<String>,
    /// By the work that it follows up on.
    pub used: Used,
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

    /// What the tokens of the session's next request would be spent on, by estimate.
    pub fn breakdown(&self, catalog: &dyn Catalog) -> Breakdown {
        let (system_prompt, turn_context) = (tokens_in(self.system.len()), self.history.context_tokens());
        let mut parts = Breakdown {
            system_prompt,
            tool_schemas: catalog.spec_tokens(),
            turn_context,
            ..Breakdown::default()
        };
        for message in self.messages() {
            *match **message {
                Message::User { .. } => &mut parts.user_messages,
                Message::Assistant(_) => &mut parts.replies,
                Message::Tool(_) => &mut parts.tool_results,
            } += message.tokens();
        }
        parts.user_messages = parts.user_messages.saturating_sub(turn_context);
        parts
    }

    pub fn question(&self) -> Option<&Question> {
        self.run.as_ref()?.round.as_ref()?.question.as_ref().map(|(_, question)| question)
    }

    pub fn is_idle(&self) -> bool {
        !self.has_run_due() && self.jobs.is_empty()
    }

    pub(super) fn has_run_due(&self) -> bool {
        self.run.is_some() || !self.inbox.is_empty()
    }

    /// In a subagent's session, the run that started it.
    pub fn parent_run(&self) -> Option<&RunId> {
        self.last_setup.parent.as_ref().map(|parent| &parent.run)
    }

    /// Each person in a chat with work here that is not done, with where it began and their role in it.
    pub fn people(&self) -> impl Iterator<Item = (&str, &Origin, Role)> {
        let queued = self.inbox.iter().map(|queued| (&queued.author, &queued.message.origin, &queued.setup));
        let running = self.run.iter().map(|run| (&run.author, &run.origin, &run.setup));
        let jobs = self.jobs.iter().map(|job| (&job.author, &job.origin, &job.setup));
        (queued.chain(running).chain(jobs))
            .filter_map(|(author, origin, setup)| Some((author.as_deref()?, origin, setup.role)))
    }

    pub(super) fn running_jobs(&self) -> Option<String> {
        let running: Vec<_> = self.jobs.iter().filter(|job| job.report.is_none()).map(Job::line).collect();
        (!running.is_empty()).then(|| assembly::foreign(&running.join("; ")))
    }

    pub fn apply(&mut self, entry: &Entry) {
        self.seq = entry.seq;
        match &entry.record {
            Record::Accepted { message, setup } => self.accept(&entry.run, message, setup.as_ref()),
            Record::Started { system, context, .. } => {
                let Some(queued) = self.dequeue(&entry.run) else { return };
                self.system = system.as_ref().unwrap_or(&self.system).clone();
                if queued.setup.parent.is_none() && self.system.contains(assembly::MCP_FENCE) {
                    self.knowledge.expose();
                }
                self.run = Some(Run::new(&queued, &mut self.knowledge));
                if let Some(client) = &queued.setup.stateless {
                    return self.history.begin_with(&client.request.messages);
                }
                self.take_in_reports();
                let shared = assembly::shared_message(&queued.message, &queued.setup);
                self.history.begin(
                    &queued.setup,
                    context,
                    assembly::user_message(queued.message, &queued.setup),
                );
                self.history.share(shared);
            }
            Record::Joined { role, .. } => {
                let (Some(queued), Some(run)) = (self.dequeue(&entry.run), &mut self.run) else { return };
                run.members.push(queued.id);
                run.repeats = Repeats::default();
                run.hear(&queued.message, &mut self.knowledge);
                if *role == Joining::Steer {
                    self.history.share(assembly::shared_message(&queued.message, &queued.setup));
                    self.history.push(assembly::user_message(queued.message, &queued.setup));
                }
            }
            Record::Reported { report } => {
                self.accepted.insert(entry.run.clone(), 0);
                self.knowledge.expose();
                self.reports.add(report);
            }
            Record::Ended { outcome } => self.end(&entry.run, outcome, entry.at),
            record => {
                self.apply_to_session(record, &entry.run);
                if let Some(run) = self.run.as_mut().filter(|run| run.id == entry.run) {
                    run.apply(record, entry.at, &mut self.history, &mut self.knowledge);
                }
            }
        }
    }

    /// Each is an exchange of its own, which a guest sees only if the group was sent it.
    fn take_in_reports(&mut self) {
        for report in self.reports.take() {
            let context = [Section { topic: Topic::Hint, text: "A schedule has fired.".into() }];
            let message = Message::user(schedule::words::shared(&report));
            self.history.begin(&Setup::default(), &context, message.clone());
            self.history.share((report.audience == Audience::Group).then_some(message));
        }
    }

    /// What a run's record changes that outlasts the run.
    fn apply_to_session(&mut self, record: &Record, of: &RunId) {
        match record {
            Record::Replied { spend, .. } => self.counted_input = spend.usage.input_tokens,
            Record::Trimmed { .. } | Record::Switched { .. } => self.counted_input = 0,
            Record::Compacted { summary, .. } => {
                (self.summary, self.summary_backoff, self.counted_input) = (Some(summary.clone()), (0, 0), 0)
            }
            Record::NotCompacted { .. } => {
                let failures = self.summary_backoff.0;
                self.summary_backoff = (failures + 1, self.seq + (SUMMARY_RETRY_RECORDS << failures.min(6)));
            }
            Record::JobStarted { job } => self.jobs.extend(self.run.iter().map(|run| Job {
                spec: job.clone(),
                group: run.id.clone(),
                origin: run.origin.clone(),
                author: run.author.clone(),
                setup: run.setup.clone(),
                report: None,
                used: Used::default(),
            })),
            Record::JobEnded { job: id, output } => {
                self.jobs
                    .iter_mut()
                    .filter(|job| job.spec.id == *id)
                    .for_each(|job| job.report = Some(output.clone()));
                if let Some(usage) = &output.usage {
                    let group = self.jobs.iter_mut().filter(|job| job.group == *of);
                    group.for_each(|job| job.used.spent = job.used.spent + usage.into());
                }
                self.knowledge.expose();
                if let Some(run) = &mut self.run {
                    run.dedup.invalidate(&Touches::Anything);
                    if let Some(usage) = output.usage.filter(|_| run.id == *of) {
                        run.charge(&usage);
                    }
                }
            }
            Record::JobsClosed { jobs, .. } => self.jobs.retain(|job| !jobs.contains(&job.spec.id)),
            _ => {}
        }
    }

    fn accept(&mut self, id: &RunId, message: &Incoming, setup: Option<&Arc<Setup>>) {
        self.last_setup = setup.unwrap_or(&self.last_setup).clone();
        self.accepted.insert(id.clone(), message.fingerprint());
        let (author, used) = match &message.task {
            Task::FollowUp(reported) => {
                let job = self.jobs.iter().find(|job| reported.contains(&job.spec.id));
                job.map(|job| (job.author.clone(), job.used)).unwrap_or_default()
            }
            _ if let Some(parent) = &self.last_setup.parent => (parent.author.clone(), Used::default()),
            _ => (message.author.as_ref().map(|author| author.id.clone()), Used::default()),
        };
        let lasting_hosts =
            self.last_setup.mandate.iter().flat_map(|mandate| mandate.hosts.clone()).collect();
        let fresh = Knowledge { lasting_hosts, ..Knowledge::default() };
        match (&message.task, &self.last_setup.parent) {
            (Task::FollowUp(reported), _) => self.jobs.retain(|job| !reported.contains(&job.spec.id)),
            (_, Some(parent)) => {
                let Parent { is_exposed, named_hosts, links, .. } = Parent::clone(parent);
                self.knowledge = Arc::new(Knowledge { is_exposed, named_hosts, links, ..fresh });
            }
            // A firing's message quotes its previous result. It reaches only the hosts that were approved.
            _ if self.last_setup.mandate.is_some() => {
                self.knowledge = Arc::new(Knowledge { is_exposed: true, ..fresh });
            }
            _ => {}
        }
        self.inbox.push_back(Queued {
            id: id.clone(),
            message: message.clone(),
            setup: self.last_setup.clone(),
            author,
            used,
        });
    }

    fn dequeue(&mut self, id: &RunId) -> Option<Queued> {
        self.inbox.remove(self.inbox.iter().position(|queued| queued.id == *id)?)
    }

    /// An exchange that would spoil later ones is forgotten, unless it changed something.
    fn end(&mut self, id: &RunId, outcome: &Outcome, at: Millis) {
        let Some(run) = self.run.take_if(|run| run.id == *id) else {
            return drop(self.dequeue(id));
        };
        let used = Used { spent: run.spent, rounds: run.rounds };
        self.jobs.iter_mut().filter(|job| job.group == *id).for_each(|job| job.used = used);
        if let (RunStatus::Done, Some(model), Some(kind)) = (outcome.status, outcome.model.clone(), run.kind)
        {
            self.last_turn = Some((LastTurn { model, message: run.opening, kind }, at));
        }
        let too_large = outcome.error.as_ref().is_some_and(|error| error.code == ErrorCode::ContextOverflow);
        if (too_large || outcome.stopped == Some(Stopped::Refused) || run.task == Task::Compact)
            && !run.changed_something
        {
            self.history.forget_last();
            self.counted_input = 0;
        }
    }
}

impl Queued {
    pub fn steers(&self, run: &Run) -> bool {
        run.takes(&self.message, &self.setup)
    }
}
