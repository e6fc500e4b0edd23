//! Firings: those that are open, how each ended, and how its delivery went.

use super::Schedule;
use crate::engine::schedule::{Checked, Ending};
use crate::protocol::{DeliveryStatus, FiringStatus, FiringView, Millis, RunId, SessionId};
use crate::store::{Result, sessions};
use rusqlite::{Connection, OptionalExtension, Row};

/// How many ended firings a schedule keeps: those with something to show, and quiet or skipped ones.
pub const KEPT: (u32, u32) = (50, 5);
/// What the next firing gets of a result.
const PREVIOUS_BYTES: usize = 16 << 10;

pub struct Firing {
    pub view: FiringView,
    pub schedule: Schedule,
    pub checked: Option<Checked>,
}

/// Where a firing's report went.
pub enum Sent {
    Nowhere,
    ToSession,
    ToOutbox(i64),
}

fn view(row: &Row) -> Result<FiringView> {
    let usage: Option<String> = row.get("usage")?;
    Ok(FiringView {
        id: row.get("id")?,
        due_at: row.get("due_at")?,
        started_at: row.get("started_at")?,
        ended_at: row.get("ended_at")?,
        manual: row.get("manual")?,
        status: serde_json::from_value(row.get::<_, String>("status")?.into())?,
        text: row.get("text")?,
        denied: serde_json::from_str(&row.get::<_, String>("denied")?)?,
        usage: usage.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default(),
        run_session_id: row.get::<_, Option<String>>("run_session")?.map(Into::into),
        delivery: serde_json::from_value(row.get::<_, String>("delivery")?.into())?,
        delivery_error: row.get("delivery_error")?,
    })
}

/// The newest first.
pub fn history(db: &Connection, schedule: &str, limit: u32) -> Result<Vec<FiringView>> {
    let mut query =
        db.prepare_cached("SELECT * FROM firings WHERE schedule_id = ? ORDER BY id DESC LIMIT ?")?;
    query.query_and_then((schedule, limit), view)?.collect()
}

pub(super) fn open(
    db: &Connection,
    schedule: &Schedule,
    due: Millis,
    now: Millis,
    status: FiringStatus,
) -> Result<i64> {
    let mut insert = db.prepare_cached(
        "INSERT INTO firings (schedule_id, session_id, due_at, started_at, status) VALUES (?, ?, ?, ?, ?)",
    )?;
    Ok(insert.insert((&schedule.id, schedule.session.as_str(), due, now, status.to_string()))?)
}

/// Opens one out of turn, and says whether it did: not while another is running.
pub fn open_now(db: &Connection, schedule: &Schedule, now: Millis) -> Result<bool> {
    if !open_of(db, &schedule.id)?.is_empty() {
        return Ok(false);
    }
    let id = open(db, schedule, now, now, FiringStatus::Running)?;
    Ok(db.execute("UPDATE firings SET manual = 1 WHERE id = ?", [id])? == 1)
}

pub(super) fn close_untold(db: &Connection, id: i64, text: &str, now: Millis) -> Result<()> {
    db.prepare_cached("UPDATE firings SET ended_at = ?, text = ? WHERE id = ?")?.execute((now, text, id))?;
    Ok(())
}

pub(super) fn has_fired(db: &Connection, schedule: &str, at: Millis) -> Result<bool> {
    let mut query = db.prepare_cached(
        "SELECT 1 FROM firings WHERE schedule_id = ? AND due_at = ? AND NOT manual AND status != 'missed'",
    )?;
    Ok(query.exists((schedule, at))?)
}

pub fn all_open(db: &Connection) -> Result<Vec<i64>> {
    let mut query = db.prepare_cached("SELECT id FROM firings WHERE ended_at IS NULL ORDER BY id")?;
    Ok(query.query_map((), |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
}

/// The oldest open one of each schedule.
pub fn in_turn(db: &Connection) -> Result<Vec<i64>> {
    let mut query = db.prepare_cached(
        "SELECT min(id) FROM firings INDEXED BY firings_open WHERE ended_at IS NULL GROUP BY schedule_id ORDER BY 1",
    )?;
    Ok(query.query_map((), |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
}

/// The sessions of the running firings whose schedules are no longer welcome.
pub fn unwelcome_sessions(db: &Connection) -> Result<Vec<SessionId>> {
    let mut query =
        db.prepare_cached("SELECT id FROM firings WHERE ended_at IS NULL AND run_session IS NOT NULL")?;
    let mut sessions = Vec::new();
    for id in query.query_map((), |row| row.get(0))?.collect::<rusqlite::Result<Vec<i64>>>()? {
        if let Some(firing) = find_open(db, id)?
            && !firing.schedule.is_welcome(db)?
        {
            sessions.extend(sessions_of(db, id)?);
        }
    }
    Ok(sessions)
}

/// The newest first.
pub fn open_of(db: &Connection, schedule: &str) -> Result<Vec<i64>> {
    let mut query = db.prepare_cached(
        "SELECT id FROM firings WHERE schedule_id = ? AND +ended_at IS NULL ORDER BY id DESC",
    )?;
    Ok(query.query_map([schedule], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
}

/// `None` once it has ended, or its schedule is gone.
pub fn find_open(db: &Connection, id: i64) -> Result<Option<Firing>> {
    let mut query = db.prepare_cached("SELECT * FROM firings WHERE id = ? AND ended_at IS NULL")?;
    let mut rows = query.query([id])?;
    let Some(row) = rows.next()? else { return Ok(None) };
    let checked =
        row.get::<_, Option<String>>("checked")?.as_deref().map(serde_json::from_str).transpose()?;
    let (view, schedule) = (view(row)?, super::find(db, &row.get::<_, String>("schedule_id")?)?);
    Ok(schedule.map(|schedule| Firing { view, schedule, checked }))
}

pub fn set_checked(db: &Connection, id: i64, checked: &Checked) -> Result<()> {
    db.prepare_cached("UPDATE firings SET checked = ? WHERE id = ?")?
        .execute((serde_json::to_string(checked)?, id))?;
    Ok(())
}

/// Makes the session for its run, as a child of the schedule's own. Says whether the firing is still there.
pub fn house(
    db: &Connection,
    id: i64,
    schedule: &Schedule,
    (session, run): (&SessionId, &RunId),
    now: Millis,
) -> Result<bool> {
    let mut update = db.prepare_cached("UPDATE firings SET run_session = ?, run_id = ? WHERE id = ?")?;
    if update.execute((session.as_str(), run.as_str(), id))? == 0 {
        return Ok(false);
    }
    sessions::touch(db, session, schedule.title(), now)?;
    db.prepare_cached("UPDATE sessions SET parent_id = ? WHERE id = ?")?
        .execute((schedule.session.as_str(), session.as_str()))?;
    Ok(true)
}

/// A firing's own session, and its subagents'.
pub fn sessions_of(db: &Connection, id: i64) -> Result<Vec<SessionId>> {
    let mut query = db.prepare_cached(
        "SELECT run_session FROM firings WHERE id = ?1 AND run_session IS NOT NULL UNION ALL
         SELECT child.id FROM firings JOIN sessions child ON parent_id = session_id AND parent_run = run_id
         WHERE firings.id = ?1",
    )?;
    let sessions = query.query_map([id], |row| row.get::<_, String>(0).map(SessionId::from))?;
    Ok(sessions.collect::<rusqlite::Result<_>>()?)
}

/// Ends the firing, and counts it for or against its schedule.
pub fn close(db: &Connection, id: i64, ending: &Ending, sent: Sent, now: Millis) -> Result<()> {
    let Ending { status, text, denied, usage, .. } = ending;
    let (delivery, outbox) = match sent {
        Sent::Nowhere => (DeliveryStatus::None, None),
        Sent::ToSession => (DeliveryStatus::Unread, None),
        Sent::ToOutbox(id) => (DeliveryStatus::Pending, Some(id)),
    };
    let mut update = db.prepare_cached(
        "UPDATE firings SET ended_at = ?, status = ?, text = ?, denied = ?, usage = ?, delivery = ?6,
             unread = ?6 = 'unread', outbox_id = ?, checked = NULL
         WHERE id = ? RETURNING schedule_id",
    )?;
    let (denied, usage) = (serde_json::to_string(denied)?, serde_json::to_string(usage)?);
    let row = (now, status.to_string(), text, denied, usage, delivery.to_string(), outbox, id);
    let schedule: Option<String> = update.query_row(row, |row| row.get(0)).optional()?;
    let result =
        (*status == FiringStatus::Done).then(|| crate::text::shorten(text, PREVIOUS_BYTES, " [...] "));
    db.prepare_cached(
        "UPDATE schedules SET previous = ifnull(?1, previous),
             failures = CASE WHEN ?2 = 'failed' THEN failures + 1 WHEN ?2 IN ('done', 'quiet') THEN 0 ELSE failures END
         WHERE id = ?3",
    )?
    .execute((result, status.to_string(), schedule))?;
    Ok(())
}

/// Notes how a chat's delivery went, if it was a firing's.
pub fn delivered(db: &Connection, outbox: i64, failure: Option<&str>) -> Result<()> {
    db.prepare_cached(
        "UPDATE firings SET outbox_id = NULL, delivery = iif(?1 IS NULL, 'delivered', 'failed'),
             delivery_error = ?1, unread = ?1 IS NOT NULL
         WHERE outbox_id = ?2",
    )?
    .execute((failure, outbox))?;
    Ok(())
}

/// For all of the session's schedules, or for one.
pub fn mark_read(db: &Connection, session: &SessionId, schedule: Option<&str>) -> Result<()> {
    db.prepare_cached(
        "UPDATE firings SET unread = 0, delivery = iif(delivery = 'unread', 'read', delivery)
         WHERE session_id = ? AND unread AND schedule_id = ifnull(?, schedule_id)",
    )?
    .execute((session.as_str(), schedule))?;
    Ok(())
}

/// Forgets all but the latest ended firings, and returns the sessions that were erased with them.
pub fn prune(db: &Connection, schedule: &str, (telling, quiet): (u32, u32)) -> Result<Vec<SessionId>> {
    let mut query = db.prepare_cached(
        "SELECT id FROM firings WHERE schedule_id = ? AND ended_at IS NOT NULL AND (status IN ('quiet', 'skipped')) = ?
         ORDER BY id DESC LIMIT -1 OFFSET ?",
    )?;
    let mut erased = Vec::new();
    for (is_quiet, kept) in [(false, telling), (true, quiet)] {
        let old = query.query_map((schedule, is_quiet, kept), |row| row.get(0))?;
        for id in old.collect::<rusqlite::Result<Vec<i64>>>()? {
            erased.extend(sessions_of(db, id)?);
            db.prepare_cached("DELETE FROM firings WHERE id = ?")?.execute([id])?;
        }
    }
    erased.iter().try_for_each(|session| sessions::erase(db, session))?;
    Ok(erased)
}
