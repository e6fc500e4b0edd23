//! Cooldowns, kept so that a restart does not hammer a provider that said no.

use super::Result;
use crate::protocol::{Cooldown, Millis, ModelName};
use rusqlite::Connection;

/// `account` is a digest of the provider's address and key.
pub fn save(db: &Connection, cooldown: &Cooldown, account: &str) -> Result<()> {
    db.prepare_cached(
        "INSERT OR REPLACE INTO cooldowns (model, until, reason, account) VALUES (?, ?, ?, ?)",
    )?
    .execute((cooldown.model.as_str(), cooldown.until, &cooldown.reason, account))?;
    Ok(())
}

pub fn end(db: &Connection, model: &ModelName) -> Result<()> {
    db.prepare_cached("DELETE FROM cooldowns WHERE model = ?")?.execute([model.as_str()])?;
    Ok(())
}

/// Those that have not run out, each with its account.
pub fn current(db: &Connection, now: Millis) -> Result<Vec<(Cooldown, String)>> {
    let mut query = db.prepare("SELECT model, until, reason, account FROM cooldowns WHERE until > ?")?;
    let rows = query.query_map([now], |row| {
        let (model, until, reason, account): (String, _, _, _) = row.try_into()?;
        Ok((Cooldown { model: model.into(), until, reason }, account))
    })?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}
