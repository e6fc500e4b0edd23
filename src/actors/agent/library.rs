//! What clients can read and change of tools, skills, notes and the persona.

use super::{Agent, Services};
use crate::actors::{prepare, unavailable};
use crate::protocol::*;
use crate::tools::memory::notes;
use crate::tools::{Listing, instructions, skills};
use crate::{store, text};
use std::path::PathBuf;

impl Agent {
    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Services) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let services = self.services.clone();
        tokio::task::spawn_blocking(move || work(&services)).await.map_err(unavailable)?
    }

    /// Those that the model is told of, and then the defined ones that are broken.
    pub async fn tools(&self) -> Result<Vec<ToolView>, Error> {
        self.on_disk(|services| {
            let (defined, listed) = (services.toolbox.reload(), services.registry.listed());
            let usable = listed.iter().map(|entry| ToolView {
                name: entry.tool.name().into(),
                kind: kind(entry.tool.name(), entry.listing),
                description: entry.tool.description().into(),
                parameters: entry.schema().clone(),
                problem: None,
            });
            let broken = defined.iter().filter_map(|found| {
                let problem = Some(found.description().err()?.into());
                let (name, kind) = (found.name.clone(), kind(&found.name, Listing::Deferred));
                Some(ToolView {
                    name,
                    kind,
                    description: String::new(),
                    parameters: serde_json::json!({}),
                    problem,
                })
            });
            Ok(usable.chain(broken).collect())
        })
        .await
    }

    pub async fn tool_source(&self, name: String) -> Result<Vec<SourceFile>, Error> {
        self.on_disk(move |services| services.toolbox.source(&name)).await
    }

    pub async fn remove_tool(&self, name: String) -> Result<(), Error> {
        self.on_disk(move |services| services.toolbox.revise(&services.toolbox.removal(&name)?)).await
    }

    /// The owner's, and those of `work_dir` if one is given.
    pub async fn skills(&self, work_dir: Option<PathBuf>) -> Result<Vec<SkillView>, Error> {
        self.on_disk(move |Services { home, .. }| {
            let work_dir = work_dir.map(|named| prepare::work_dir(Some(&named), home)).transpose()?;
            let own = skills::all(home, None);
            let view = |skill: &std::sync::Arc<skills::Skill>| SkillView {
                name: skill.name.clone(),
                description: skill.description.clone().unwrap_or_default(),
                path: skill.path.to_string_lossy().into(),
                from_project: own.iter().all(|own| own.name != skill.name),
                manual: skill.is_manual,
                problem: skill.description.clone().err().map(|error| error.message),
            };
            Ok(skills::all(home, work_dir.as_deref()).iter().map(view).collect())
        })
        .await
    }

    /// The whole of its `SKILL.md`, also where that is broken.
    pub async fn skill_source(&self, name: String, work_dir: Option<PathBuf>) -> Result<String, Error> {
        self.on_disk(move |Services { home, .. }| {
            let work_dir = work_dir.map(|named| prepare::work_dir(Some(&named), home)).transpose()?;
            skills::find(&name, home, work_dir.as_deref())?.source()
        })
        .await
    }

    pub async fn put_skill(&self, name: String, text: String) -> Result<(), Error> {
        self.on_disk(move |Services { home, .. }| {
            skills::revise(&skills::writing(&name, None, &text, home)?, home)
        })
        .await
    }

    pub async fn remove_skill(&self, name: String) -> Result<(), Error> {
        self.on_disk(move |Services { home, .. }| skills::revise(&skills::removal(&name, home)?, home)).await
    }

    pub async fn persona(&self) -> Result<String, Error> {
        self.on_disk(|services| instructions::persona(&services.home)).await
    }

    /// It holds from the next run of each session that has no persona of its own.
    pub async fn put_persona(&self, text: String) -> Result<(), Error> {
        let text = instructions::checked_persona(text::from_file(text.as_bytes()))?;
        self.on_disk(move |services| instructions::put_persona(&text, &services.home)).await
    }

    /// The newest first, from just past the id `before`.
    pub async fn notes(&self, before: i64, limit: usize) -> Result<Vec<Note>, Error> {
        Ok(self.db().read(move |db| store::notes::list(db, before, limit)).await?)
    }

    pub async fn pinned_notes(&self) -> Result<Vec<Note>, Error> {
        Ok(self.db().read(store::notes::pinned).await?)
    }

    pub async fn search_notes(&self, query: String, limit: usize) -> Result<Vec<Note>, Error> {
        Ok(self.db().read(move |db| store::notes::search(db, &query, limit)).await?)
    }

    /// Changes the note `id`, or else adds one.
    pub async fn save_note(&self, id: Option<i64>, patch: NotePatch) -> Result<Note, Error> {
        notes::save(self.db(), id, patch).await
    }

    pub async fn remove_note(&self, id: i64) -> Result<(), Error> {
        notes::remove(self.db(), id).await
    }
}

fn kind(name: &str, listing: Listing) -> ToolKind {
    match (name.split('_').next(), listing) {
        (_, Listing::Core) => ToolKind::Core,
        (Some("script"), _) => ToolKind::Script,
        (Some("api"), _) => ToolKind::Api,
        (Some("ext"), _) => ToolKind::Ext,
        (Some("mcp"), _) => ToolKind::Mcp,
        _ => ToolKind::Deferred,
    }
}
