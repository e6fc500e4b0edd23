//! Sessions: listing them, their settings, and erasing one.

use super::Result;
use crate::engine::setup::Parent;
use crate::protocol::{Millis, Origin, SessionId, SessionView, Settings, SettingsPatch};
use rusqlite::{Connection, OptionalExtension, Params};

const TITLE_BYTES: usize = 80;

/// Notes a new message, and creates the session with its first.
pub fn touch(db: &Connection, id: &SessionId, text: &str, now: Millis) -> Result<()> {
    db.prepare_cached(
        "INSERT INTO sessions (id, title, created_at, updated_at) VALUES (?1, ?2, ?3, ?3)
         ON CONFLICT DO UPDATE SET updated_at = ?3, title = iif(title = '', ?2, title)",
    )?
    .execute((id.as_str(), crate::text::brief(text, TITLE_BYTES), now))?;
    Ok(())
}

/// A firing's subagent belongs, as the firing does, to the session of the schedule.
pub(super) fn adopt(db: &Connection, id: &SessionId, parent: &Parent) -> Result<()> {
    db.prepare_cached("UPDATE sessions SET parent_id = ifnull((SELECT parent_id FROM sessions WHERE id = ?1), ?1), parent_run = ?2
         WHERE id = ?3")?.execute((
        parent.session.as_str(),
        parent.run.as_str(),
        id.as_str(),
    ))?;
    Ok(())
}

/// The sessions of a session's subagents.
pub fn children(db: &Connection, id: &SessionId) -> Result<Vec<SessionId>> {
    let mut query = db.prepare_cached("SELECT id FROM sessions WHERE parent_id = ?")?;
    Ok(query
        .query_map([id.as_str()], |row| row.get::<_, String>(0).map(SessionId::from))?
        .collect::<rusqlite::Result<_>>()?)
}

pub(super) fn note_origin(db: &Connection, id: &SessionId, origin: &Origin) -> Result<()> {
    db.prepare_cached("UPDATE sessions SET front_end = ? WHERE id = ?")?
        .execute((origin.as_str().split('-').next(), id.as_str()))?;
    Ok(())
}

/// A subagent's calls count for its parent too.
pub(super) fn charge(db: &Connection, id: &SessionId, tokens: i64, cost_usd: Option<f64>) -> Result<()> {
    db.prepare_cached(
        "UPDATE sessions SET tokens = max(0, tokens + ?1), cost_usd = max(0, coalesce(cost_usd + ?2, cost_usd, ?2))
         WHERE id IN (?3, (SELECT parent_id FROM sessions WHERE id = ?3))",
    )?
    .execute((tokens, cost_usd, id.as_str()))?;
    Ok(())
}

pub fn settings(db: &Connection, id: &SessionId) -> Result<Option<Settings>> {
    let mut query = db.prepare_cached("SELECT settings FROM sessions WHERE id = ?")?;
    let json: Option<String> = query.query_row([id.as_str()], |row| row.get(0)).optional()?;
    Ok(json.as_deref().map(serde_json::from_str).transpose()?)
}

/// Where its latest run worked.
pub fn last_work_dir(db: &Connection, id: &SessionId) -> Result<Option<std::path::PathBuf>> {
    let mut query = db.prepare(
        "SELECT record ->> '$.started.work_dir' AS dir FROM journal
         WHERE session_id = ? AND dir IS NOT NULL ORDER BY seq DESC LIMIT 1",
    )?;
    Ok(query.query_row([id.as_str()], |row| row.get::<_, String>(0)).optional()?.map(Into::into))
}

/// The latest short messages from these origins in terminals' recent sessions, oldest first.
pub fn typed(db: &Connection, origin_prefix: &str) -> Result<Vec<String>> {
    let mut query = db.prepare(
        "SELECT record ->> '$.accepted.message.text' AS text
         FROM runs CROSS JOIN journal ON journal.session_id = runs.session_id AND seq = first_seq
         WHERE runs.session_id IN
                 (SELECT id FROM sessions WHERE front_end = 'cli' ORDER BY updated_at DESC LIMIT 200)
             AND record ->> '$.accepted.message.origin' LIKE ? || '%'
             AND record -> '$.accepted.message.task.follow_up' IS NULL AND length(text) <= 10000
         ORDER BY at DESC, seq DESC LIMIT 500",
    )?;
    let newest_first = query.query_map([origin_prefix], |row| row.get(0))?;
    Ok(newest_first.collect::<rusqlite::Result<Vec<_>>>()?.into_iter().rev().collect())
}

/// How many results of schedules wait to be read in all other sessions.
pub fn unread_elsewhere(db: &Connection, id: &SessionId) -> Result<u32> {
    let mut query = db.prepare_cached("SELECT count(*) FROM firings WHERE unread AND session_id != ?")?;
    Ok(query.query_row([id.as_str()], |row| row.get(0))?)
}

pub fn configure(db: &Connection, id: &SessionId, patch: SettingsPatch) -> Result<Option<SessionView>> {
    let Some(settings) = settings(db, id)? else { return Ok(None) };
    let title = patch.title.as_deref().map(|title| crate::text::brief(title, TITLE_BYTES));
    db.prepare_cached("UPDATE sessions SET settings = ?, title = ifnull(?, title) WHERE id = ?")?
        .execute((serde_json::to_string(&settings.patched(patch))?, title, id.as_str()))?;
    find(db, id)
}

pub fn find(db: &Connection, id: &SessionId) -> Result<Option<SessionView>> {
    Ok(select(db, "WHERE id = ?", [id.as_str()])?.pop())
}

/// The most recently used first, from just past `before`.
pub fn list(db: &Connection, before: Option<(Millis, SessionId)>, limit: usize) -> Result<Vec<SessionView>> {
    let (at, id) = before.unwrap_or_else(|| (Millis::MAX, "".into()));
    select(
        db,
        "WHERE (updated_at, id) < (?, ?) AND parent_id IS NULL ORDER BY updated_at DESC, id DESC LIMIT ?",
        (at, id.as_str(), limit as i64),
    )
}

/// Of all but subagents' sessions.
pub fn ids(db: &Connection) -> Result<Vec<SessionId>> {
    let mut query = db.prepare_cached("SELECT id FROM sessions WHERE parent_id IS NULL")?;
    let ids = query.query_map((), |row| row.get::<_, String>(0).map(SessionId::from))?;
    Ok(ids.collect::<rusqlite::Result<_>>()?)
}

/// The most recently used of those whose title contains `text`, in any letter case.
pub fn titled(db: &Connection, text: &str, limit: usize) -> Result<Vec<SessionView>> {
    let (text, mut found) = (text.trim().to_lowercase(), Vec::new());
    if text.is_empty() {
        return Ok(Vec::new());
    }
    // Compared here, since SQLite knows the letter case only of ASCII.
    let mut all = db.prepare_cached("SELECT title, updated_at, id FROM sessions WHERE parent_id IS NULL")?;
    let mut rows = all.query(())?;
    while let Some(row) = rows.next()? {
        if row.get::<_, String>(0)?.to_lowercase().contains(&text) {
            found.push((row.get::<_, Millis>(1)?, row.get::<_, String>(2)?));
        }
    }
    found.sort_unstable();
    found.into_iter().rev().take(limit).filter_map(|(_, id)| find(db, &id.into()).transpose()).collect()
}

fn select(db: &Connection, filter: &str, params: impl Params) -> Result<Vec<SessionView>> {
    let mut query = db.prepare_cached(&format!(
        "SELECT id, title, created_at, updated_at, settings,
             (SELECT id FROM runs WHERE session_id = sessions.id AND joined IS NULL AND last_seq IS NULL
              ORDER BY first_seq LIMIT 1),
             front_end, tokens, cost_usd,
             (SELECT count(*) FROM firings WHERE session_id = sessions.id AND unread),
             (SELECT count(*) FROM schedules WHERE session_id = sessions.id AND done_at IS NULL)
         FROM sessions {filter}"
    ))?;
    let rows = query.query_and_then(params, |row| {
        Ok(SessionView {
            id: row.get::<_, String>(0)?.into(),
            title: row.get(1)?,
            created_at: row.get(2)?,
            updated_at: row.get(3)?,
            settings: serde_json::from_str(&row.get::<_, String>(4)?)?,
            run_id: row.get::<_, Option<String>>(5)?.map(Into::into),
            waiting: false,
            front_end: row.get(6)?,
            tokens: row.get(7).map(i64::unsigned_abs)?,
            cost_usd: row.get(8)?,
            unread: row.get(9)?,
            schedules: row.get(10)?,
        })
    })?;
    rows.collect()
}

/// Removes all that is stored of a session but its usage rows and the grants given in it.
pub fn erase(db: &Connection, id: &SessionId) -> Result<()> {
    for sql in [
        "DELETE FROM runs WHERE id IN (SELECT run_id FROM journal WHERE session_id = ?)",
        "DELETE FROM questions WHERE session_id = ?",
        "DELETE FROM jobs WHERE session_id = ?",
        "DELETE FROM schedules WHERE session_id = ?",
        "DELETE FROM snapshots WHERE session_id = ?",
        "DELETE FROM journal WHERE session_id = ?",
        "DELETE FROM sessions WHERE id = ?",
    ] {
        db.execute(sql, [id.as_str()])?;
    }
    super::search::erase(db, id)?;
    super::failures::delete_session(db, id)?;
    super::file_versions::delete_session(db, id)
}
