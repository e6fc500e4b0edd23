//! The commands that show or change one of a conversation's settings.

use super::{Command, Context, path, word};
use crate::protocol::*;
use crate::text::escape_markdown as escape;
use serde::de::DeserializeOwned;

impl Context<'_> {
    /// The settings, after the change that an argument asks for.
    async fn settings_after(
        &self,
        argument: &str,
        patch: impl FnOnce() -> Result<SettingsPatch, Error>,
    ) -> Result<Settings, Error> {
        if argument.is_empty() { self.settings().await } else { self.change(&self.session, patch()?).await }
    }

    /// What follows the news of a changed setting.
    async fn when(&self) -> Result<&'static str, Error> {
        Ok(self.running().await?.map_or("", |_| " The task in progress keeps the old setting."))
    }

    pub(super) async fn model(&self, argument: &str) -> Result<String, Error> {
        let overview = self.agent.models().await?;
        let names: Vec<_> = overview.catalog.models().iter().map(|model| &model.name).collect();
        let choose = || {
            let model = match numbered(&names, argument) {
                Some(name) => Choice::Fixed((*name).clone()),
                None if argument.eq_ignore_ascii_case("auto") => Choice::Auto,
                None => Choice::Fixed(argument.into()),
            };
            Ok(SettingsPatch { model: Some(model), ..SettingsPatch::default() })
        };
        let model = word(&self.settings_after(argument, choose).await?.model);
        if !argument.is_empty() {
            return Ok(format!("The model is now **{model}**.{}", self.when().await?));
        }
        let list: String =
            names.iter().zip(1..).map(|(name, number)| format!("{number}. {}\n", word(name))).collect();
        Ok(format!(
            "The model is **{model}**.\n\n{list}\nChoose one with `/model 1`, or leave it to Errand with `/model auto`."
        ))
    }

    pub(super) async fn reasoning(&self, argument: &str) -> Result<String, Error> {
        let command = Command::Reasoning;
        let choose = || Ok(SettingsPatch { reasoning: Some(read(command, argument)?), ..Default::default() });
        let level = word(&self.settings_after(argument, choose).await?.reasoning);
        Ok(match argument {
            "" => format!(
                "Reasoning is **{level}**. To change it, follow /reasoning with {}.",
                choices(command)
            ),
            _ => format!("Reasoning is now **{level}**.{}", self.when().await?),
        })
    }

    pub(super) async fn permissions(&self, argument: &str) -> Result<String, Error> {
        use PermissionMode::*;
        let command = Command::Permissions;
        let choose =
            || Ok(SettingsPatch { permissions: Some(read(command, argument)?), ..Default::default() });
        let mode = self.settings_after(argument, choose).await?.permissions;
        let effect = |mode| match mode {
            Ask => "every edit and command asks first",
            Workspace => "edits in the work directory and commands without network run unasked",
            AllowAll => "everything runs unasked, inside the sandbox",
        };
        if !argument.is_empty() {
            return Ok(format!(
                "Permissions are now **{}**: {}.{}",
                word(&mode),
                effect(mode),
                self.when().await?
            ));
        }
        let list = [(Ask, "ask"), (Workspace, "workspace"), (AllowAll, "allow_all")]
            .map(|(mode, name)| format!("- `/permissions {name}`: {}\n", effect(mode)));
        Ok(format!("Permissions are **{}**.\n\n{}", word(&mode), list.concat()))
    }

    pub(super) async fn cd(&self, argument: &str) -> Result<String, Error> {
        let current = self.work_dir(&self.settings().await?);
        let choose = || {
            let named = std::path::Path::new(argument.trim_matches(['"', '\'', '“', '”']));
            let dir = if named.starts_with("~") { named.into() } else { current.join(named) };
            Ok(SettingsPatch { work_dir: Some(dir), ..SettingsPatch::default() })
        };
        let dir = path(&self.work_dir(&self.settings_after(argument, choose).await?));
        Ok(match argument {
            "" => format!("The work directory is {dir}. To change it, follow /cd with a path."),
            _ => format!("The work directory is now {dir}.{}", self.when().await?),
        })
    }
}

/// The entry that a number from 1 names.
fn numbered<'a, T>(list: &'a [T], argument: &str) -> Option<&'a T> {
    list.get(argument.trim_end_matches('.').parse::<usize>().ok()?.checked_sub(1)?)
}

fn choices(command: Command) -> String {
    escape(command.argument().unwrap_or_default())
}

/// One of the API's words, as a phone's keyboard leaves it.
fn read<T: DeserializeOwned>(command: Command, argument: &str) -> Result<T, Error> {
    serde_json::from_value(argument.to_lowercase().replace(['-', ' '], "_").into()).map_err(|_| {
        Error::bad_request(format!("/{} takes {}.", command.name(), command.argument().unwrap_or_default()))
    })
}
