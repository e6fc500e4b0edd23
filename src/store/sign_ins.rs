//! Sign-in links and signed-in browsers, each known only by a digest.

use super::Result;
use crate::protocol::Millis;
use rusqlite::{Connection, OptionalExtension};
use std::ops::Range;

/// Also forgets those that have expired.
pub fn insert(db: &Connection, digest: &str, expires_at: Millis, now: Millis) -> Result<()> {
    db.execute("DELETE FROM sign_ins WHERE expires_at <= ?", [now])?;
    db.execute("INSERT INTO sign_ins (digest, expires_at) VALUES (?, ?)", (digest, expires_at))?;
    Ok(())
}

/// When it expires, unless it has.
pub fn expiry(db: &Connection, digest: &str, now: Millis) -> Result<Option<Millis>> {
    let mut query =
        db.prepare_cached("SELECT expires_at FROM sign_ins WHERE digest = ? AND expires_at > ?")?;
    Ok(query.query_row((digest, now), |row| row.get(0)).optional()?)
}

/// Removes it, and says whether it was valid. One that lasts too long is from before the clock was set back.
pub fn take(db: &Connection, digest: &str, valid: Range<Millis>) -> Result<bool> {
    let mut delete = db.prepare_cached("DELETE FROM sign_ins WHERE digest = ? RETURNING expires_at")?;
    Ok(delete.query_row([digest], |row| row.get(0)).optional()?.is_some_and(|at| valid.contains(&at)))
}

pub fn clear(db: &Connection) -> Result<()> {
    db.execute("DELETE FROM sign_ins", ())?;
    Ok(())
}
