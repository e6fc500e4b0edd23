//! Tool calls that failed, and what worked after them. Only the latest are kept.

use super::Result;
use super::words::Words;
use crate::protocol::{Millis, RunId, SessionId};
use rusqlite::{Connection, Params};

const WORDS: Words = Words("failure_words");

/// Of those with a fix, and of those without: a flood of failures pushes no lesson out.
pub const KEPT: i64 = 500;

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub at: Millis,
    pub run: RunId,
    pub tool: String,
    pub args: String,
    pub error: String,
    pub fix: Option<String>,
}

pub fn insert(db: &Connection, session: &SessionId, failure: &Failure) -> Result<i64> {
    let Failure { at, run, tool, args, error, fix } = failure;
    let mut insert = db.prepare_cached(
        "INSERT INTO failures (at, session_id, run_id, tool, args, error, fix) VALUES (?, ?, ?, ?, ?, ?, ?)",
    )?;
    let id = insert.insert((at, session.as_str(), run.as_str(), tool, args, error, fix))?;
    WORDS.put(db, id, &format!("{tool} {args} {error}"))?;
    prune(db, "fix IS NULL").map(|()| id)
}

pub fn set_fix(db: &Connection, id: i64, fix: &str) -> Result<()> {
    db.prepare_cached("UPDATE failures SET fix = ? WHERE id = ?")?.execute((fix, id))?;
    prune(db, "fix IS NOT NULL")
}

fn prune(db: &Connection, kind: &str) -> Result<()> {
    delete(
        db,
        &format!("id IN (SELECT id FROM failures WHERE {kind} ORDER BY id DESC LIMIT -1 OFFSET ?)"),
        [KEPT],
    )
}

pub(super) fn delete_session(db: &Connection, session: &SessionId) -> Result<()> {
    delete(db, "session_id = ?", [session.as_str()])
}

fn delete(db: &Connection, filter: &str, params: impl Params) -> Result<()> {
    let mut delete = db.prepare_cached(&format!("DELETE FROM failures WHERE {filter} RETURNING id"))?;
    let ids: Vec<i64> = delete.query_map(params, |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
    ids.into_iter().try_for_each(|id| WORDS.remove(db, id))
}

/// The newest first.
pub fn latest(db: &Connection, limit: usize) -> Result<Vec<Failure>> {
    select(db, "ORDER BY id DESC LIMIT ?", [limit as i64])
}

/// This tool's failures in other runs that have a fix, the newest first.
pub fn fixed(db: &Connection, tool: &str, not_in: &RunId) -> Result<Vec<Failure>> {
    select(db, "WHERE fix IS NOT NULL AND tool = ? AND run_id != ? ORDER BY id DESC", (tool, not_in.as_str()))
}

/// The best match first.
pub fn search(db: &Connection, query: &str, limit: usize) -> Result<Vec<Failure>> {
    let found = WORDS.best(db, query, limit)?.into_iter().map(|id| select(db, "WHERE id = ?", [id]));
    Ok(found.collect::<Result<Vec<_>>>()?.concat())
}

fn select(db: &Connection, filter: &str, params: impl Params) -> Result<Vec<Failure>> {
    let mut query =
        db.prepare_cached(&format!("SELECT at, run_id, tool, args, error, fix FROM failures {filter}"))?;
    let failures = query.query_and_then(params, |row| {
        let (at, run, tool, args, error, fix): (_, String, _, _, _, _) = row.try_into()?;
        Ok(Failure { at, run: run.into(), tool, args, error, fix })
    });
    failures?.collect()
}
