//! Making a database from a backup safe to start on.

use super::now;
use crate::config::Config;
use crate::engine::{Engine, Input};
use crate::protocol::{Error, Role};
use crate::store::{self, StoreError};
use crate::tools::Registry;
use std::path::Path;
use std::sync::Arc;

/// Cancels the runs and jobs that were under way when the backup was made, and counts their sessions.
/// They most likely went on afterwards, so resuming them would do their work twice.
pub fn cancel_unfinished(database: &Path) -> Result<usize, Error> {
    let mut db = store::open_writer(database)?;
    let all = db.transaction().map_err(StoreError::from)?;
    let (rules, tools) = (Arc::new(Config::default().rules()), Arc::new(Registry::default()));
    let unfinished = store::runs::unfinished_sessions(&all)?;
    for (session, _) in &unfinished {
        // Nor could a daemon resume a session that cannot be read.
        let Ok(state) = store::journal::load(&all, session).and_then(store::journal::replay) else {
            continue;
        };
        let mut engine = Engine::new(session.clone(), state, rules.clone(), tools.clone());
        let step = engine.handle(Input::CancelAll { role: Role::Owner, author: None }, now())?;
        store::journal::append(&all, session, &step.entries)?;
    }
    all.commit().map_err(StoreError::from)?;
    // Closing moves the write-ahead log into the file.
    db.close().map_err(|(_, error)| StoreError::from(error))?;
    Ok(unfinished.len())
}
