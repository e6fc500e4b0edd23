//! Standing approvals.

use super::Result;
use crate::protocol::{Grant, Millis, StoredGrant};
use rusqlite::Connection;

pub fn insert(db: &Connection, grant: &Grant, now: Millis) -> Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO grants (tool, dir, scope, created_at) VALUES (?, ?, ?, ?)")?
        .execute((&grant.tool, &grant.dir, &grant.scope, now))?;
    Ok(())
}

pub fn exists(db: &Connection, grant: &Grant) -> Result<bool> {
    let mut query = db.prepare_cached("SELECT 1 FROM grants WHERE tool = ? AND dir = ? AND scope = ?")?;
    Ok(query.exists((&grant.tool, &grant.dir, &grant.scope))?)
}

/// Newest first.
pub fn list(db: &Connection) -> Result<Vec<StoredGrant>> {
    let mut query = db.prepare("SELECT id, tool, dir, scope, created_at FROM grants ORDER BY id DESC")?;
    let grants = query.query_map((), |row| {
        let (id, tool, dir, scope, created_at) = row.try_into()?;
        Ok(StoredGrant { id, grant: Grant { tool, dir, scope }, created_at })
    })?;
    Ok(grants.collect::<rusqlite::Result<_>>()?)
}

/// Whether there was such a grant.
pub fn delete(db: &Connection, id: i64) -> Result<bool> {
    Ok(db.execute("DELETE FROM grants WHERE id = ?", [id])? > 0)
}
