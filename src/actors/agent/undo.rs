//! Undoing a run's edits for a client that knows a directory or a run, but no session.

use super::Agent;
use crate::protocol::{Error, RunId, StandingEdits};
use crate::store::file_versions;
use std::path::PathBuf;

impl Agent {
    /// Newest first.
    pub async fn edits_under(&self, dir: PathBuf) -> Result<Vec<StandingEdits>, Error> {
        Ok(self.db().read(move |db| file_versions::standing_under(db, &dir)).await?)
    }

    /// A run whose files are all as they were before it is passed over.
    pub async fn undo_latest_under(&self, dir: PathBuf) -> Result<Option<StandingEdits>, Error> {
        for edits in self.edits_under(dir).await? {
            if let Some(undone) = self.take_back(edits).await? {
                return Ok(Some(undone));
            }
        }
        Ok(None)
    }

    pub async fn undo_named(&self, run: RunId) -> Result<Option<StandingEdits>, Error> {
        let run = self.stored_run(run).await?.id;
        match self.db().read(move |db| file_versions::standing_of(db, &run)).await? {
            Some(edits) => self.take_back(edits).await,
            None => Ok(None),
        }
    }

    /// What it gives back names only the files that it changed.
    async fn take_back(&self, edits: StandingEdits) -> Result<Option<StandingEdits>, Error> {
        let paths = self.undo(edits.session_id.clone(), Some(edits.run_id.clone())).await?;
        Ok((!paths.is_empty()).then_some(StandingEdits { paths, ..edits }))
    }
}
