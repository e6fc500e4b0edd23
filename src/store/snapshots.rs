//! Snapshots of sessions, which spare a long one the replay of its whole journal.

use super::Result;
use crate::engine::state::State;
use crate::protocol::SessionId;
use rusqlite::{Connection, OptionalExtension};

/// Two builds of one version number may make different states of the same records.
const VERSION: &str = env!("ENGINE_DIGEST");

/// `state` must be idle, and its records committed.
pub fn put(db: &Connection, session: &SessionId, state: &State) -> Result<()> {
    db.prepare_cached("REPLACE INTO snapshots VALUES (?, ?, ?, ?)")?.execute((
        session.as_str(),
        state.seq() as i64,
        VERSION,
        serde_json::to_string(state)?,
    ))?;
    Ok(())
}

/// `None` also for one that cannot be read, since the journal holds all that it did.
pub(super) fn get(db: &Connection, session: &SessionId) -> Result<Option<State>> {
    let mut query = db.prepare_cached("SELECT state FROM snapshots WHERE session_id = ? AND version = ?")?;
    let parse = |row: &rusqlite::Row| Ok(serde_json::from_slice(row.get_ref(0)?.as_bytes()?).ok());
    Ok(query.query_row([session.as_str(), VERSION], parse).optional()?.flatten())
}
