//! What clients can ask about, and do to, a session as a whole.

use super::Agent;
use crate::actors::session::Command;
use crate::actors::{now, prepare, unavailable};
use crate::engine::Input;
use crate::protocol::*;
use crate::store::{self, Durability};
use crate::tools::instructions;
use std::path::PathBuf;

impl Agent {
    pub async fn sessions(
        &self,
        before: Option<(Millis, SessionId)>,
        limit: usize,
    ) -> Result<Vec<SessionView>, Error> {
        let mut sessions = self.db().read(move |db| store::sessions::list(db, before, limit)).await?;
        self.mark_waiting(&mut sessions).await?;
        Ok(sessions)
    }

    pub async fn session(&self, id: SessionId) -> Result<SessionView, Error> {
        let unknown = Error::not_found("session", &id);
        let mut session = self.db().read(move |db| store::sessions::find(db, &id)).await?.ok_or(unknown)?;
        self.mark_waiting(std::slice::from_mut(&mut session)).await?;
        Ok(session)
    }

    /// The messages before the record `before`, oldest first, and where the page before them ends.
    pub async fn messages(
        &self,
        id: SessionId,
        before: u64,
        limit: usize,
    ) -> Result<(Vec<Event>, Option<u64>), Error> {
        self.session(id.clone()).await?;
        let mut page =
            self.db().read(move |db| store::journal::messages_before(db, &id, before, limit)).await?;
        page.events.reverse();
        Ok((page.events, page.reached))
    }

    /// A session with these settings and no message yet.
    pub async fn create(&self, patch: SettingsPatch) -> Result<SessionView, Error> {
        let (patch, (id, _)) = (self.checked(patch).await?, prepare::fresh_ids());
        let create = move |db: &_| {
            store::sessions::touch(db, &id, "", now())?;
            store::sessions::configure(db, &id, patch)
        };
        self.db().write(Durability::Committed, create).await?.ok_or_else(|| unavailable(()))
    }

    /// Creates the session, with no message yet, unless it exists.
    pub async fn open(&self, id: SessionId) -> Result<(), Error> {
        let create = move |db: &_| match store::sessions::settings(db, &id)? {
            Some(_) => Ok(()),
            None => store::sessions::touch(db, &id, "", now()),
        };
        Ok(self.db().write(Durability::Committed, create).await?)
    }

    /// Where a message that names no directory is run, under these settings.
    pub fn work_dir(&self, settings: &Settings) -> PathBuf {
        settings.work_dir.clone().unwrap_or_else(|| self.services.home.default_work_dir())
    }

    /// The change holds from the session's next run.
    pub async fn configure(&self, id: SessionId, patch: SettingsPatch) -> Result<SessionView, Error> {
        let (patch, session) = (self.checked(patch).await?, id.clone());
        self.db()
            .write(Durability::Committed, move |db| store::sessions::configure(db, &session, patch))
            .await?;
        self.session(id).await
    }

    async fn checked(&self, mut patch: SettingsPatch) -> Result<SettingsPatch, Error> {
        if let Some(Choice::Fixed(model)) = &patch.model {
            self.admit(Some(model.clone()), None).await?;
        }
        if let Some(named) = patch.work_dir {
            let home = self.services.home.clone();
            patch.work_dir = Some(
                tokio::task::spawn_blocking(move || prepare::work_dir(Some(&named), &home))
                    .await
                    .map_err(unavailable)??,
            );
        }
        patch.persona = patch.persona.map(instructions::checked_persona).transpose()?;
        patch.title.iter_mut().for_each(crate::secrets::mask_in_place);
        Ok(patch)
    }

    /// Cancels the session's runs, queued ones too; for a guest, those of their own.
    pub async fn stop(&self, id: &SessionId, role: Role, author: Option<String>) -> Result<(), Error> {
        self.apply(id, Input::CancelAll { role, author }).await.map(drop)
    }

    /// Cancels one person's runs and background jobs in the session.
    pub async fn stop_author(&self, id: &SessionId, author: String) -> Result<(), Error> {
        self.apply(id, Input::CancelFrom { author }).await.map(drop)
    }

    /// What the tokens of the session's next request would be spent on.
    pub async fn breakdown(&self, id: SessionId) -> Result<Breakdown, Error> {
        let state = self.db().read(move |db| store::journal::replay(store::journal::load(db, &id)?)).await?;
        Ok(state.breakdown(&*self.services.registry))
    }

    /// Cancels the session's runs, and removes all that is stored of it, its subagents and its schedules.
    pub async fn erase(&self, id: SessionId) -> Result<(), Error> {
        self.session(id.clone()).await?;
        // A session whose journal cannot be read refuses this, and can still be erased.
        let _ = self.stop(&id, Role::Owner, None).await;
        let (parent, maker) = (id.clone(), id.clone());
        for schedule in self.db().read(move |db| store::schedules::of_session(db, &maker)).await? {
            self.remove_schedule(schedule.id, Durability::Committed).await?;
        }
        for session in
            self.db().read(move |db| store::sessions::children(db, &parent)).await?.iter().chain([&id])
        {
            self.command(session, Command::Erase).await?;
        }
        Ok(())
    }

    /// Every session's background jobs that are running, oldest first.
    pub async fn jobs(&self) -> Result<Vec<JobView>, Error> {
        Ok(self.db().read(store::jobs::running).await?)
    }

    /// A job that is stopped makes no report.
    pub async fn stop_job(&self, session: &SessionId, id: String) -> Result<(), Error> {
        if !self.jobs().await?.iter().any(|job| job.session_id == *session && job.id == id) {
            return Err(Error::not_found("running job", id));
        }
        self.apply(session, Input::StopJob { id }).await.map(drop)
    }
}
