//! What files held before `edit_file` changed them.

use super::Result;
use crate::protocol::{Millis, RunId, SessionId, StandingEdits};
use rusqlite::{Connection, OptionalExtension, Params};
use std::path::Path;

/// The `mode_before` of a version whose content and diff are gone. Its row stays, so that an undo
/// says so, and does not pass on to an earlier run.
const EXPIRED: i64 = -1;

/// One change to one file. "Version `id`" is what the file held just before it.
#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub id: i64,
    pub session: SessionId,
    pub run: RunId,
    /// Absolute, with links resolved.
    pub path: String,
    pub at: Millis,
    /// Such as "changed (+2 -1)".
    pub summary: String,
    /// Of the content that the change left, unless it removed the file.
    pub digest_after: Option<String>,
}

/// A file's bytes and permission bits.
#[derive(Clone, Debug, PartialEq)]
pub struct Content {
    pub bytes: Vec<u8>,
    pub mode: u32,
}

/// Stores `version` under a new id, which it returns. `before` is `None` for a new file.
pub fn insert(db: &Connection, version: &Version, diff: &str, before: Option<&Content>) -> Result<i64> {
    let Version { session, run, path, at, summary, digest_after, .. } = version;
    let (mode, bytes) = before.map(|content| (content.mode, &content.bytes)).unzip();
    let mut insert = db.prepare_cached(
        "INSERT INTO file_versions
         (session_id, run_id, path, created_at, summary, digest_after, mode_before, diff, content_before)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    Ok(insert.insert((session.as_str(), run.as_str(), path, at, summary, digest_after, mode, diff, bytes))?)
}

/// For a change that was stored and then could not be made.
pub fn delete(db: &Connection, id: i64) -> Result<()> {
    db.execute("DELETE FROM file_versions WHERE id = ?", [id])?;
    Ok(())
}

pub fn delete_session(db: &Connection, session: &SessionId) -> Result<()> {
    db.execute("DELETE FROM file_versions WHERE session_id = ?", [session.as_str()])?;
    Ok(())
}

/// The oldest versions, which must expire for the rest to fit in `most` bytes. Those of the latest run
/// are spared, and those of runs and their subagents that are at work.
pub fn surplus(db: &Connection, most: u64) -> Result<Vec<i64>> {
    let most = i64::try_from(most).unwrap_or(i64::MAX);
    let whole = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    if db.query_row(whole, (), |row| row.get::<_, i64>(0))? <= most {
        return Ok(Vec::new());
    }
    let mut query = db.prepare(
        "WITH kept AS (
             SELECT id, session_id, run_id,
                 sum(octet_length(diff) + ifnull(length(content_before), 0)) OVER (ORDER BY id DESC) AS bytes
             FROM file_versions WHERE mode_before IS NOT ?1),
         spared AS (
             SELECT id FROM runs WHERE joined IS NULL AND last_seq IS NULL UNION SELECT run_id FROM jobs
             UNION SELECT run_id FROM file_versions WHERE id = (SELECT max(id) FROM file_versions))
         SELECT id FROM kept WHERE bytes > ?2 AND run_id NOT IN spared
             AND NOT EXISTS (SELECT 1 FROM sessions WHERE id = kept.session_id AND parent_run IN spared)
         ORDER BY id",
    )?;
    Ok(query.query_map([EXPIRED, most], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
}

pub fn expire(db: &Connection, id: i64) -> Result<()> {
    db.prepare_cached(
        "UPDATE file_versions SET summary = summary || ', expired', mode_before = ?, diff = '', content_before = NULL
         WHERE id = ?",
    )?
    .execute([EXPIRED, id])?;
    Ok(())
}

pub fn has_expired(db: &Connection, id: i64) -> Result<bool> {
    let mut query = db.prepare_cached("SELECT 1 FROM file_versions WHERE id = ? AND mode_before = ?")?;
    Ok(query.exists([id, EXPIRED])?)
}

pub fn get(db: &Connection, id: i64) -> Result<Option<Version>> {
    Ok(select(db, "id = ?", [id])?.pop())
}

/// The latest `limit` changes to a file, newest first.
pub fn of_path(db: &Connection, path: &str, limit: u32) -> Result<Vec<Version>> {
    select(db, "path = ? ORDER BY id DESC LIMIT ?", (path, limit))
}

/// A session's latest `limit` changes, newest first.
pub fn of_session(db: &Connection, session: &SessionId, limit: u32) -> Result<Vec<Version>> {
    select(db, "session_id = ? ORDER BY id DESC LIMIT ?", (session.as_str(), limit))
}

/// Every change of a run, oldest first.
pub fn of_run(db: &Connection, run: &RunId) -> Result<Vec<Version>> {
    select(db, "run_id = ? ORDER BY id", [run.as_str()])
}

/// Groups a run's changes, if they have not been undone.
const STANDING: &str = "run_id NOT LIKE 'undo-%' GROUP BY run_id
    HAVING count(DISTINCT path) > (SELECT count(DISTINCT path) FROM file_versions WHERE run_id = 'undo-' || edit.run_id)
    ORDER BY max(edit.id) DESC";

/// A session's runs that edited files and have not been undone, newest first.
pub fn standing_runs(db: &Connection, session: &SessionId) -> Result<Vec<RunId>> {
    let mut query = db.prepare_cached(&format!(
        "SELECT run_id FROM file_versions edit
         WHERE session_id IN (SELECT id FROM sessions WHERE id = ?1 OR parent_id = ?1) AND {STANDING}"
    ))?;
    Ok(query
        .query_map([session.as_str()], |row| row.get::<_, String>(0).map(RunId::from))?
        .collect::<rusqlite::Result<_>>()?)
}

/// The latest 50 of any session's such runs that edited a file under `dir`.
pub fn standing_under(db: &Connection, dir: &Path) -> Result<Vec<StandingEdits>> {
    let dir = dir.to_string_lossy();
    // `0` is the character after `/`.
    let inside = "run_id IN (SELECT run_id FROM file_versions WHERE path > ?1 || '/' AND path < ?1 || '0')";
    standing(db, inside, dir.trim_end_matches('/'))
}

pub fn standing_of(db: &Connection, run: &RunId) -> Result<Option<StandingEdits>> {
    Ok(standing(db, "run_id = ?", run.as_str())?.pop())
}

/// A subagent's edits count as its parent session's.
fn standing(db: &Connection, condition: &'static str, value: &str) -> Result<Vec<StandingEdits>> {
    let mut query = db.prepare(&format!(
        "SELECT run_id, top.id, top.title, max(edit.created_at), json_group_array(DISTINCT path)
         FROM file_versions edit JOIN sessions own ON own.id = session_id
         JOIN sessions top ON top.id = coalesce(own.parent_id, own.id)
         WHERE {condition} AND {STANDING} LIMIT 50"
    ))?;
    let rows = query.query_and_then([value], |row| {
        let (run, session, title, at, paths): (String, String, _, _, String) = row.try_into()?;
        let paths = serde_json::from_str(&paths)?;
        Ok(StandingEdits { run_id: run.into(), session_id: session.into(), title, at, paths })
    })?;
    rows.collect()
}

/// What the file held before change `id`, or `None` if it did not exist. An unknown or expired id is
/// an error.
pub fn content_before(db: &Connection, id: i64) -> Result<Option<Content>> {
    let query = "SELECT content_before, mode_before FROM file_versions WHERE id = ?";
    let (bytes, mode): (Option<_>, Option<_>) = db.query_row(query, [id], |row| row.try_into())?;
    Ok(bytes.zip(mode).map(|(bytes, mode)| Content { bytes, mode }))
}

pub fn diff(db: &Connection, id: i64) -> Result<Option<String>> {
    Ok(db.query_row("SELECT diff FROM file_versions WHERE id = ?", [id], |row| row.get(0)).optional()?)
}

fn select(db: &Connection, condition: &'static str, params: impl Params) -> Result<Vec<Version>> {
    let mut query = db.prepare_cached(&format!(
        "SELECT id, session_id, run_id, path, created_at, summary, digest_after
         FROM file_versions WHERE {condition}"
    ))?;
    let rows = query.query_map(params, |row| {
        let (id, session, run, path, at, summary, digest_after): (_, String, String, _, _, _, _) =
            row.try_into()?;
        Ok(Version { id, session: session.into(), run: run.into(), path, at, summary, digest_after })
    })?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}
