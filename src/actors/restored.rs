//! Making a database from a backup safe to start on.

use super::now;
use crate::config::Config;
use crate::engine::{Engine, Input};
use crate::protocol::{Error, Role};
use crate::store::{self, StoreError};
use crate::tools::Registry;
use std::path::Path;
use std::sync::Arc;

#[derive(Default)]
pub struct Halted {
    /// Sessions that had runs or jobs under way, and chat messages that waited their turn.
    pub work: usize,
    pub schedules: usize,
}

/// Cancels the work that was under way when the backup was made, and pauses the schedules that have come
/// due since. Both most likely went on afterwards, and would be done twice.
pub fn halt_past_work(database: &Path) -> Result<Halted, Error> {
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
    let letters = store::chat::inbox::finish_all(&all)?;
    store::chat::rooms::forget_last_seen(&all)?;
    let schedules = store::schedules::hold_overdue(&all, now())?;
    all.commit().map_err(StoreError::from)?;
    // Closing moves the write-ahead log into the file.
    db.close().map_err(|(_, error)| StoreError::from(error))?;
    Ok(Halted { work: unfinished.len() + letters, schedules })
}
