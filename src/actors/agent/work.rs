//! The work that is running besides people's own runs: listing it, its last output, and stopping it.

use super::Agent;
use crate::actors::session::Command;
use crate::actors::{prepare, scheduler, subagent, unavailable};
use crate::engine::Engine;
use crate::protocol::*;
use crate::store::{self, schedules::firings};
use rusqlite::Connection;

const TAIL_EVENTS: usize = 20;

/// What stops a piece of work.
enum Handle {
    Job(String),
    /// A subagent that its parent waits for.
    Child(SessionId),
    Firing(i64),
}

impl Agent {
    /// The oldest first.
    pub async fn running_work(&self) -> Result<Vec<WorkView>, Error> {
        Ok(self.db().read(running).await?.into_iter().map(|(view, _)| view).collect())
    }

    pub async fn tail_work(&self, id: &str) -> Result<WorkTail, Error> {
        let (work, handle) = self.find_work(id).await?;
        let tail = match (handle, work.run_session_id.clone()) {
            (_, Some(session)) => {
                let page = self
                    .db()
                    .read(move |db| store::journal::events_before(db, &session, u64::MAX, TAIL_EVENTS));
                page.await?.events.iter().rev().flat_map(|event| steps(&event.kind)).collect()
            }
            (Handle::Job(job), None) => {
                let (tell, told) = tokio::sync::oneshot::channel();
                let look = move |engine: &Engine| drop(tell.send(engine.job_tail(&job).map(String::from)));
                self.tell(&work.session_id, Command::Inspect(Box::new(look)));
                told.await.map_err(unavailable)?.unwrap_or_default()
            }
            _ => String::new(),
        };
        Ok(WorkTail { work, tail })
    }

    /// A job or a firing then makes no report. A parent that waits is told that its subagent was cancelled.
    pub async fn stop_work(&self, id: &str) -> Result<WorkView, Error> {
        let (work, handle) = self.find_work(id).await?;
        match handle {
            Handle::Job(job) => self.stop_job(&work.session_id, job).await?,
            Handle::Child(session) => self.stop(&session, Role::Owner, None).await?,
            Handle::Firing(id) => {
                self.services.scheduler.send(scheduler::Stop(id)).await.map_err(unavailable)?
            }
        }
        Ok(work)
    }

    async fn find_work(&self, id: &str) -> Result<(WorkView, Handle), Error> {
        let mut all = self.db().read(running).await?.into_iter();
        all.find(|(work, _)| work.id.eq_ignore_ascii_case(id.trim()))
            .ok_or_else(|| Error::not_found("running job", id))
    }
}

fn steps(event: &EventKind) -> Vec<String> {
    match event {
        EventKind::AssistantMessage { text, calls, .. } => {
            let calls = calls.iter().map(|call| format!("{} {}", call.tool, call.arguments));
            let lines = [text.clone()].into_iter().chain(calls).filter(|line| !line.trim().is_empty());
            lines.map(|line| crate::text::brief(&line, 200) + "\n").collect()
        }
        EventKind::Question { .. } => vec!["It asks a question; see `errand pending`.\n".into()],
        other => Vec::from_iter(subagent::progress_line(other)),
    }
}

/// Short enough to type, and the same after a restart.
fn code(session: &SessionId, key: &str) -> String {
    prepare::keyed_ids(session.as_str(), key).0.as_str().chars().skip(1).take(8).collect()
}

fn running(db: &Connection) -> store::Result<Vec<(WorkView, Handle)>> {
    let mut all = Vec::new();
    for JobView { id, session_id, run_id, call_id, tool, title, started_at } in store::jobs::running(db)? {
        let child = (tool == "background_subagents").then(|| subagent::child_ids(&run_id, &call_id).0);
        let view = WorkView {
            id: code(&session_id, &id),
            kind: if child.is_some() { WorkKind::Subagent } else { WorkKind::Command },
            background: true,
            title,
            session_id,
            run_id: Some(run_id),
            run_session_id: child,
            started_at,
        };
        all.push((view, Handle::Job(id)));
    }
    for (child, view) in store::jobs::subagents(db)? {
        if !all.iter().any(|(job, _)| job.run_session_id == view.run_session_id) {
            all.push((WorkView { id: code(&child, ""), ..view }, Handle::Child(child)));
        }
    }
    for id in firings::all_open(db)? {
        let Some(firings::Firing { view, schedule, .. }) = firings::find_open(db, id)? else { continue };
        let view = WorkView {
            id: code(&scheduler::ids(&schedule.id, id).0, ""),
            kind: WorkKind::Firing,
            background: true,
            title: schedule.title().into(),
            session_id: schedule.session,
            run_id: None,
            run_session_id: view.run_session_id,
            started_at: view.started_at,
        };
        all.push((view, Handle::Firing(id)));
    }
    all.sort_by_key(|(view, _)| view.started_at);
    Ok(all)
}
