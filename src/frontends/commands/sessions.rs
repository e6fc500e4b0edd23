//! `/sessions`: listing other conversations, and carrying one on.

use super::{Context, Reply, path};
use crate::actors::now;
use crate::protocol::*;
use crate::text::escape_markdown as escape;
use crate::{store, text};

/// How many conversations `/sessions` lists.
const LISTED: usize = 10;

impl Context<'_> {
    async fn recent(&self) -> Result<Vec<SessionView>, Error> {
        let (mut recent, mut before) = (Vec::new(), None);
        while recent.len() < LISTED {
            let page = self.agent.sessions(before, 200).await?;
            let Some(last) = page.last() else { break };
            before = Some((last.updated_at, last.id.clone()));
            let offered = |view: &SessionView| {
                view.id != self.session && !view.title.is_empty() && (self.may_open)(&view.id)
            };
            recent.extend(page.into_iter().filter(offered));
        }
        recent.truncate(LISTED);
        Ok(recent)
    }

    /// The conversation with this id, or else the only one with this code.
    async fn named(&self, name: &str) -> Result<Option<SessionView>, Error> {
        let mut ids = self.agent.db().read(store::sessions::ids).await?;
        ids.retain(|id| (self.may_open)(id) && (id.as_str() == name || code(id).eq_ignore_ascii_case(name)));
        match ids.iter().find(|id| id.as_str() == name || ids.len() == 1) {
            Some(id) => self.agent.session(id.clone()).await.map(Some),
            None => Ok(None),
        }
    }

    pub(super) async fn sessions(&self, argument: &str) -> Result<Reply, Error> {
        if argument.is_empty() {
            let line = |view: &SessionView| {
                let state =
                    if view.run_id.is_some() { "in progress".into() } else { ago(view.updated_at, now()) };
                format!("- {} ({state}): `/sessions {}`\n", escape(&view.title), code(&view.id))
            };
            let text = match self.recent().await?.iter().map(line).collect::<String>().as_str() {
                "" => "There is no other conversation.".into(),
                list => format!("{list}\nTo carry one on, send its command."),
            };
            return Ok(Reply { text, switch_to: None });
        }
        let view = self.named(argument).await?.ok_or_else(|| {
            Error::bad_request(format!(
                "There is no conversation {}. See /sessions.",
                text::brief(argument, 80)
            ))
        })?;
        if view.id != self.session && self.running().await?.is_some() {
            let busy = "A task is in progress here. Let it end, or /stop it, before you switch.";
            return Err(Error::new(ErrorCode::Conflict, busy));
        }
        // A terminal names its directory with each message, so the session has not kept it.
        let (id, mut settings) = (view.id.clone(), view.settings);
        if let Some(last) = self.agent.db().read(move |db| store::sessions::last_work_dir(db, &id)).await?
            && settings.work_dir.is_none()
        {
            let patch = SettingsPatch { work_dir: Some(last), ..SettingsPatch::default() };
            settings = self.change(&view.id, patch).await.unwrap_or(settings);
        }
        let dir = path(&self.work_dir(&settings));
        Ok(Reply {
            text: format!("Carrying on **{}**, in {dir}.", escape(&view.title)),
            switch_to: Some(view.id),
        })
    }
}

/// Names a conversation for good, as its place in a list does not. Ids are long, and often start alike.
fn code(id: &SessionId) -> String {
    text::digest(id.as_str(), 3)
}

pub fn ago(then: Millis, now: Millis) -> String {
    match (now - then) / 60_000 {
        ..1 => "just now".into(),
        minutes @ ..120 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} hours ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}
