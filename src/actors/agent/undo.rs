//! Listing and undoing runs' edits, by session, by directory or by run.

use super::Agent;
use crate::protocol::{Error, ErrorCode, RunEdits, RunId, SessionId, StandingEdits};
use crate::store::file_versions;
use crate::tools::files;
use std::collections::BTreeSet;
use std::path::PathBuf;

impl Agent {
    /// The runs whose edits stand, newest first.
    pub async fn edits(&self, id: SessionId) -> Result<Vec<RunEdits>, Error> {
        self.session(id.clone()).await?;
        let read = move |db: &_| {
            let edits = |run_id| {
                let versions = file_versions::of_run(db, &run_id)?;
                let paths: BTreeSet<_> = versions.into_iter().map(|version| version.path).collect();
                Ok(RunEdits { run_id, paths: paths.into_iter().collect() })
            };
            file_versions::standing_runs(db, &id)?.into_iter().map(edits).collect()
        };
        Ok(self.db().read(read).await?)
    }

    /// Puts back the files that a run edited, and returns them: this run's, or else those of the
    /// session's latest run whose edits still stand.
    pub async fn undo(&self, id: SessionId, run: Option<RunId>) -> Result<Vec<PathBuf>, Error> {
        if self.session(id.clone()).await?.run_id.is_some() {
            return Err(Error::new(
                ErrorCode::Conflict,
                "A run is in progress. Stop it, or let it end, before you undo.",
            ));
        }
        let edited = self.db().read(move |db| file_versions::standing_runs(db, &id)).await?;
        for run in edited.iter().filter(|edited| run.as_ref().is_none_or(|run| run == *edited)) {
            let undone = files::undo_run(self.db(), &self.services.home, run).await;
            let paths = undone.map_err(|error| Error::new(ErrorCode::Conflict, error.0))?;
            if !paths.is_empty() {
                return Ok(paths);
            }
        }
        Ok(Vec::new())
    }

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
