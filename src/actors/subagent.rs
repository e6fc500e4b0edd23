//! A subagent: a child session that one call of its parent starts, follows and, if it must, cancels.
//!
//! The child's ids follow from the call, so the same call after a restart finds it again.

use super::session::{Command, Heard, Session};
use super::{Agent, Detail, Feed, Update, prepare};
use crate::engine::schedule::words;
use crate::engine::setup::{Incoming, Parent, Setup};
use crate::engine::tool::Output;
use crate::engine::{CallScope, FromChild, Input, Ticket};
use crate::protocol::*;
use crate::text;
use crate::tools::ToolError;
use crate::tools::long_work::{Delegate, Task};
use actix::Addr;
use futures_util::future::LocalBoxFuture;
use std::path::PathBuf;

#[derive(Clone)]
pub(super) struct Delegation {
    pub agent: Agent,
    pub session: SessionId,
    pub scope: CallScope,
    pub call_id: String,
    pub parent: Addr<Session>,
    pub ticket: Ticket,
}

impl Delegate for Delegation {
    fn run(&self, task: Task, work_dir: PathBuf) -> LocalBoxFuture<'static, Result<Output, ToolError>> {
        let delegation = self.clone();
        Box::pin(
            async move { delegation.follow(task, work_dir).await.map_err(|error| ToolError(error.message)) },
        )
    }

    fn schedules(&self, request: WorkRequest) -> LocalBoxFuture<'static, Result<String, ToolError>> {
        let Self { agent, session, scope, .. } = self.clone();
        Box::pin(async move {
            let reply = agent.work_for(request, Some((session, scope))).await?;
            Ok(words::plain(&agent.describe_work(&reply)))
        })
    }
}

pub(super) fn child_ids(run: &RunId, call_id: &str) -> (SessionId, RunId) {
    prepare::keyed_ids(run.as_str(), call_id)
}

/// Cancels the child when its parent's call is dropped. In a shutdown the directory has stopped
/// by then, so the child is left to resume.
struct Leash(Agent, SessionId);

impl Drop for Leash {
    fn drop(&mut self) {
        self.0.tell(&self.1, Command::apply(Input::CancelAll { role: Role::Owner, author: None }));
    }
}

impl Delegation {
    async fn follow(self, task: Task, work_dir: PathBuf) -> Result<Output, Error> {
        let (child, id) = child_ids(&self.scope.run, &self.call_id);
        let message = Incoming::new(self.scope.origin.clone(), task.task.clone());
        let setup = self.setup(task, work_dir).await?;
        let _leash = Leash(self.agent.clone(), child.clone());
        let mut feed = Feed::new(self.agent.clone(), child.clone(), Some(id.clone()), Detail::Events, None);
        feed.attach_with(Some(Input::Message { id, message: message.into(), setup })).await?;
        let outcome = loop {
            match feed.next().await?.ok_or_else(|| super::unavailable(()))? {
                Update::Run(run) if run.outcome.status.has_ended() => break run.outcome,
                Update::Run(mut run) => self.tell(FromChild::Waits(run.pending.pop().map(Box::new))),
                Update::Event(event) => self.relay(&event.kind),
            }
        };
        Ok(Output { usage: Some(outcome.usage), ..answer(&outcome) })
    }

    /// The parent's terms, narrowed. The task is a model's words, so it names no host and no link
    /// that the parent could not reach unasked.
    async fn setup(&self, task: Task, work_dir: PathBuf) -> Result<Setup, Error> {
        let CallScope { run, setup, knowledge, author, spent, .. } = &self.scope;
        // Another directory has its own guide and skills.
        let moves = work_dir != setup.work_dir;
        let parent = Parent {
            session: self.session.clone(),
            run: run.clone(),
            call_id: self.call_id.clone(),
            author: author.clone(),
            spent: *spent,
            is_exposed: knowledge.is_exposed || moves,
            named_hosts: if moves { Default::default() } else { knowledge.named_hosts.clone() },
            links: knowledge
                .links
                .iter()
                .filter(|link| task.task.contains(link.trim_end_matches('/')))
                .cloned()
                .collect(),
        };
        let mut child =
            Setup { work_dir, parent: Some(parent.into()), hears_later: false, ..Setup::clone(setup) };
        if moves {
            let (home, left) = (self.agent.services.home.clone(), setup.work_dir.clone());
            let moved = tokio::task::spawn_blocking(move || prepare::moved(child, &left, &home));
            child = moved.await.map_err(super::unavailable)??;
        }
        for name in task.exclude_tools {
            self.agent.services.registry.get(&name).map_err(Error::bad_request)?;
            child.excluded.insert(name);
        }
        if let Some(name) = task.model.filter(|name| !name.is_empty() && name != "auto") {
            // A model may pick what routing could have picked, and never lift the owner's pin.
            let open = if let Some(pinned) = &setup.model {
                vec![pinned.clone()]
            } else {
                self.agent.models().await?.order
            };
            let names: Vec<_> = open.iter().map(ModelName::as_str).collect();
            let unknown =
                || Error::bad_request(format!("A subagent can use these models: {}.", names.join(", ")));
            child.model = Some(
                open.iter()
                    .find(|model| model.as_str() == name || model.id() == name)
                    .ok_or_else(unknown)?
                    .clone(),
            );
        }
        Ok(child)
    }

    fn tell(&self, news: FromChild) {
        self.parent.do_send(Heard(Input::Child { ticket: self.ticket, news }));
    }

    /// The child's progress shows as the live output of the parent's call, a line a step.
    fn relay(&self, event: &EventKind) {
        if let EventKind::QuestionSettled { question_id, settlement } = event {
            self.tell(FromChild::Settled(question_id.clone(), settlement.clone()));
        } else if let Some(text) = progress_line(event) {
            self.parent.do_send(Heard(Input::Progress { ticket: self.ticket, text }));
        }
    }
}

pub(super) fn progress_line(event: &EventKind) -> Option<String> {
    let line = match event {
        EventKind::ToolStarted { tool, title, .. } => format!("{tool} {title}"),
        EventKind::ToolResult { tool, text, is_error: true, .. } => format!("{tool} failed: {text}"),
        EventKind::Notice { text } => text.clone(),
        _ => return None,
    };
    Some(text::brief(&line, 200) + "\n")
}

fn answer(Outcome { status, text, error, stopped, .. }: &Outcome) -> Output {
    match (status, error, stopped) {
        (_, Some(error), _) => Output::error(format!("The subagent failed: {error}")),
        (RunStatus::Cancelled, ..) => Output::error("The user cancelled the subagent."),
        (_, _, Some(reason)) => {
            Output::error(format!("The subagent stopped because {}. It said: {text}", reason.explain()))
        }
        _ => Output::text(text),
    }
}
