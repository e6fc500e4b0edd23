//! Finding runs and questions by their ids.

use super::Result;
use crate::engine::record::Record;
use crate::protocol::{Outcome, QuestionId, RunId, SessionId};
use rusqlite::{Connection, OptionalExtension};

pub(super) fn insert(db: &Connection, run: &RunId, session: &SessionId, seq: u64) -> Result<()> {
    db.prepare_cached("INSERT INTO runs (id, session_id, first_seq) VALUES (?, ?, ?)")?.execute((
        run.as_str(),
        session.as_str(),
        seq as i64,
    ))?;
    Ok(())
}

pub(super) fn join(db: &Connection, message: &RunId, into: &RunId) -> Result<()> {
    db.prepare_cached("UPDATE runs SET joined = ? WHERE id = ?")?
        .execute((into.as_str(), message.as_str()))?;
    Ok(())
}

pub(super) fn end(db: &Connection, run: &RunId, seq: u64) -> Result<()> {
    db.prepare_cached("UPDATE runs SET last_seq = ? WHERE id = ?")?.execute((seq as i64, run.as_str()))?;
    Ok(())
}

pub(super) fn insert_question(db: &Connection, question: &QuestionId, session: &SessionId) -> Result<()> {
    db.prepare_cached("INSERT INTO questions (id, session_id) VALUES (?, ?)")?
        .execute((question.as_str(), session.as_str()))?;
    Ok(())
}

pub fn was_asked(db: &Connection, question: &QuestionId) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM questions WHERE id = ?")?.exists([question.as_str()])?)
}

pub struct StoredRun {
    /// Not the id that was looked up, if that message joined another run.
    pub id: RunId,
    pub session: SessionId,
    /// The record of the message that was looked up.
    pub first_seq: u64,
    /// Its last record and its outcome, once it has ended.
    pub end: Option<(u64, Outcome)>,
}

pub fn find(db: &Connection, id: &RunId) -> Result<Option<StoredRun>> {
    let mut query = db.prepare_cached(
        "SELECT run.id, run.session_id, message.first_seq, run.last_seq, journal.record
         FROM runs message JOIN runs run ON run.id = coalesce(message.joined, message.id)
         LEFT JOIN journal ON journal.session_id = run.session_id AND journal.seq = run.last_seq
         WHERE message.id = ?",
    )?;
    type Columns = (String, String, i64, Option<i64>, Option<String>);
    let Some((id, session, first_seq, last_seq, record)) =
        query.query_row([id.as_str()], |row| Columns::try_from(row)).optional()?
    else {
        return Ok(None);
    };
    let end = match (last_seq, record.as_deref().map(serde_json::from_str).transpose()?) {
        (Some(seq), Some(Record::Ended { outcome })) => Some((seq as u64, outcome)),
        _ => None,
    };
    Ok(Some(StoredRun { id: id.into(), session: session.into(), first_seq: first_seq as u64, end }))
}

/// The sessions that have work to resume. With each comes whether it is a subagent's whose parent
/// no longer waits for it, as when the daemon died between cancelling the one and the other.
pub fn unfinished_sessions(db: &Connection) -> Result<Vec<(SessionId, bool)>> {
    let mut query = db.prepare(
        "WITH work AS (SELECT session_id, id AS run_id FROM runs WHERE joined IS NULL AND last_seq IS NULL
                       UNION SELECT session_id, run_id FROM jobs)
         SELECT id, parent_run IS NOT NULL AND parent_run NOT IN (SELECT run_id FROM work)
         FROM sessions WHERE id IN (SELECT session_id FROM work)",
    )?;
    let rows = query.query_map((), |row| Ok((row.get::<_, String>(0)?.into(), row.get(1)?)))?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}
