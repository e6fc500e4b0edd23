//! Standing approvals.

use super::Result;
use crate::protocol::{Grant, Millis};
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
