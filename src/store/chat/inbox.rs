//! Messages that a platform has handed over, until they have been acted on.

use super::{REMEMBERED, Result};
use crate::protocol::{Millis, Origin};
use rusqlite::Connection;
use serde::{Serialize, de::DeserializeOwned};

pub fn has(db: &Connection, origin: &Origin, key: &str) -> Result<bool> {
    let mut query = db.prepare_cached("SELECT 1 FROM chat_inbox WHERE origin = ? AND key = ?")?;
    Ok(query.exists((origin.as_str(), key))?)
}

/// With no letter, it only notes that the message was dealt with.
pub fn add(
    db: &Connection,
    origin: &Origin,
    key: &str,
    letter: Option<&impl Serialize>,
    now: Millis,
) -> Result<i64> {
    db.prepare_cached("DELETE FROM chat_inbox WHERE letter IS NULL AND at < ?")?
        .execute([now - REMEMBERED])?;
    let letter = letter.map(serde_json::to_string).transpose()?;
    Ok(db
        .prepare_cached("INSERT INTO chat_inbox (origin, key, at, letter) VALUES (?, ?, ?, ?)")?
        .insert((origin.as_str(), key, now, letter))?)
}

pub fn replace(db: &Connection, id: i64, letter: &impl Serialize) -> Result<()> {
    db.prepare_cached("UPDATE chat_inbox SET letter = ? WHERE id = ?")?
        .execute((serde_json::to_string(letter)?, id))?;
    Ok(())
}

pub fn finish(db: &Connection, id: i64) -> Result<()> {
    db.prepare_cached("UPDATE chat_inbox SET letter = NULL WHERE id = ?")?.execute([id])?;
    Ok(())
}

/// Gives up every letter that waits, and counts them.
pub fn finish_all(db: &Connection) -> Result<usize> {
    Ok(db.execute("UPDATE chat_inbox SET letter = NULL WHERE letter IS NOT NULL", ())?)
}

/// The letters whose origins start with `prefix`, oldest first.
pub fn waiting<T: DeserializeOwned>(db: &Connection, prefix: &str) -> Result<Vec<(i64, T)>> {
    let mut query = db.prepare(
        "SELECT id, letter FROM chat_inbox WHERE letter IS NOT NULL AND instr(origin, ?) = 1 ORDER BY id",
    )?;
    query
        .query_and_then([prefix], |row| Ok((row.get(0)?, serde_json::from_str(&row.get::<_, String>(1)?)?)))?
        .collect()
}
