//! Background jobs and other work under way, as far as they must be found without replaying journals.

use super::Result;
use crate::engine::jobs::JobSpec;
use crate::protocol::{JobView, Millis, RunId, SessionId, WorkKind, WorkView};
use rusqlite::Connection;

pub(super) fn insert(
    db: &Connection,
    session: &SessionId,
    run: &RunId,
    job: &JobSpec,
    at: Millis,
) -> Result<()> {
    db.prepare_cached(
        "INSERT INTO jobs (session_id, id, run_id, call_id, tool, title, started_at) VALUES (?, ?, ?, ?, ?, ?, ?)",
    )?
    .execute((session.as_str(), &job.id, run.as_str(), &job.call.call_id, &job.call.tool, &job.title, at))?;
    Ok(())
}

pub(super) fn end(db: &Connection, session: &SessionId, job: &str, at: Millis) -> Result<()> {
    db.prepare_cached("UPDATE jobs SET ended_at = ? WHERE session_id = ? AND id = ?")?.execute((
        at,
        session.as_str(),
        job,
    ))?;
    Ok(())
}

pub(super) fn close(db: &Connection, session: &SessionId, jobs: &[String]) -> Result<()> {
    for job in jobs {
        db.prepare_cached("DELETE FROM jobs WHERE session_id = ? AND id = ?")?
            .execute((session.as_str(), job))?;
    }
    Ok(())
}

/// Those still running, oldest first.
pub fn running(db: &Connection) -> Result<Vec<JobView>> {
    let mut query = db.prepare_cached("SELECT id, session_id, run_id, call_id, tool, title, started_at FROM jobs WHERE ended_at IS NULL ORDER BY started_at")?;
    let jobs = query.query_map((), |row| {
        let (id, session, run, call_id, tool, title, started_at): (_, String, String, _, _, _, _) =
            row.try_into()?;
        Ok(JobView { id, session_id: session.into(), run_id: run.into(), call_id, tool, title, started_at })
    })?;
    Ok(jobs.collect::<rusqlite::Result<_>>()?)
}

/// The session of each subagent that is running, and its view but for an id.
pub fn subagents(db: &Connection) -> Result<Vec<(SessionId, WorkView)>> {
    let mut query = db.prepare_cached(
        "SELECT id, parent_id, parent_run, title, created_at FROM sessions WHERE parent_run IS NOT NULL
         AND id IN (SELECT session_id FROM runs WHERE joined IS NULL AND last_seq IS NULL)",
    )?;
    let children = query.query_map((), |row| {
        let (child, parent, run, title, started_at): (String, String, String, _, _) = row.try_into()?;
        let view = WorkView {
            id: String::new(),
            kind: WorkKind::Subagent,
            background: false,
            title,
            session_id: parent.into(),
            run_id: Some(run.into()),
            run_session_id: Some(child.as_str().into()),
            started_at,
        };
        Ok((child.into(), view))
    })?;
    Ok(children.collect::<rusqlite::Result<_>>()?)
}

/// The sessions with a run or a job that is not done, and whose origin starts with `prefix`.
pub fn sessions_working_for(db: &Connection, prefix: &str) -> Result<Vec<SessionId>> {
    let mut query = db.prepare(
        "WITH work AS (SELECT session_id, first_seq FROM runs WHERE joined IS NULL AND last_seq IS NULL
                       UNION ALL SELECT session_id, (SELECT first_seq FROM runs WHERE id = run_id) FROM jobs)
         SELECT DISTINCT work.session_id
         FROM work CROSS JOIN journal ON (journal.session_id, seq) = (work.session_id, first_seq)
         WHERE instr(iif(json_valid(record), record ->> '$.accepted.message.origin', NULL), ?) = 1",
    )?;
    let sessions = query.query_map([prefix], |row| row.get::<_, String>(0).map(SessionId::from))?;
    Ok(sessions.collect::<rusqlite::Result<_>>()?)
}
