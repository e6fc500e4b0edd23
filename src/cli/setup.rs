//! `errand setup`, and the same on a first `errand` with no model. With flags it asks nothing.

mod bots;
mod guided;
mod local;
mod prompts;

use super::client::Client;
use super::{CliError, Exit, Result, piped, screen};
use crate::config::{Config, presets};
use crate::home::{Home, process_env};
use crate::protocol::{
    AdminRequest, CatalogView, ModelChoice, ModelName, ProviderChange, ProviderTest, Tier,
};
use crate::{providers, text};
use std::io::IsTerminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  errand setup
  errand setup --provider anthropic --key-env ANTHROPIC_API_KEY
  pass show openrouter | errand setup --provider openrouter --key-stdin
  errand setup --provider ollama --model qwen3.5:9b --pull
  errand setup --provider office --base-url http://10.0.0.5:8080/v1

Without --provider it asks. A key goes to the encrypted secret store, and is never an argument, which
others could read. For a bot in a script, use `errand pair`.")]
pub struct Setup {
    /// A well-known provider, or any name for the server at --base-url
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// The server's address, if it is not the provider's usual one
    #[arg(long, value_name = "URL", requires = "provider")]
    base_url: Option<String>,
    /// Store the key that this variable holds
    #[arg(long, value_name = "VARIABLE", requires = "provider", conflicts_with = "key_stdin")]
    key_env: Option<String>,
    /// Store the key that is piped in
    #[arg(long, requires = "provider")]
    key_stdin: bool,
    /// The provider's own id of the model to try first [default: Errand's choice]
    #[arg(long, value_name = "ID", requires = "provider")]
    model: Option<String>,
    /// Have Ollama download the model first
    #[arg(long, requires = "model")]
    pull: bool,
    /// Save it without asking the provider whether the key and the model are good
    #[arg(long, requires = "provider")]
    no_test: bool,
}

/// A provider as it is to be saved.
struct Candidate {
    name: String,
    change: ProviderChange,
}

/// Sets a model up if there is none. Anything but `Done` means that there still is none.
pub async fn if_needed(home: &Home) -> Result<Exit> {
    // The UI's first frame does not wait for a daemon where the answer is plain, or is that it cannot start.
    let Ok(config) = Config::load(&home.config()) else { return Ok(Exit::Done) };
    let has_key = providers::variables(&config, &process_env()).keys().any(|name| name.ends_with("_API_KEY"));
    if has_key || !config.providers.is_empty() || has_model(home).await? {
        Ok(Exit::Done)
    } else {
        guided::run(home, "Ready. `errand setup` does this again.").await
    }
}

async fn has_model(home: &Home) -> Result<bool> {
    Client::connect_or_start(home).await?.admin(AdminRequest::HasModel { shell: process_env() }).await
}

impl Setup {
    pub async fn run(self, home: &Home) -> Result<Exit> {
        let Some(name) = self.provider.as_deref().map(str::trim) else {
            return guided::run(
                home,
                "Ready. `errand` starts a conversation, and `errand web` opens the dashboard.",
            )
            .await;
        };
        let api_key = self.key()?;
        let catalog = Client::connect_or_start(home).await?.catalog().await?;
        let known = catalog.providers.iter().find(|provider| provider.name == name);
        let preset = presets::named(name).filter(|_| known.is_none());
        let address = (self.base_url.as_deref())
            .or(known.map(|known| known.base_url.as_str()))
            .or(preset.map(|preset| preset.base_url))
            .ok_or_else(|| unknown_provider(name))?;
        let model = self.model.as_deref().map(str::trim);
        if let Some(model) = model.filter(|_| self.pull) {
            local::pull(&local::ollama(home, address)?, model).await?;
        }
        let candidate = Candidate {
            name: preset.map_or(name, |preset| preset.name).into(),
            change: ProviderChange { base_url: self.base_url.clone(), api_key, ..ProviderChange::default() },
        };
        let model = match self.no_test {
            true => model.map(String::from),
            false => listed_as(model, candidate.test(home).await?)?,
        };
        screen::print(&format!("{}\n", summary(&candidate.save(home, model).await?)));
        Ok(Exit::Done)
    }

    fn key(&self) -> Result<Option<String>> {
        // The variable is not named in the error, since it may be the key itself.
        let (key, lacking) = match &self.key_env {
            Some(variable) => (
                process_env().remove(variable).unwrap_or_default(),
                "--key-env takes the name of an exported variable that holds the key, and that one is not set",
            ),
            None if !self.key_stdin => return Ok(None),
            None if std::io::stdin().is_terminal() => (prompts::secret("Paste the key")?, "no key was given"),
            None => (piped::text()?, "no key was piped in"),
        };
        if key.trim().is_empty() { Err(CliError::Other(lacking.into())) } else { Ok(Some(key)) }
    }
}

fn unknown_provider(name: &str) -> CliError {
    let names: Vec<_> = presets::ALL.iter().map(|preset| preset.name).collect();
    CliError::Other(format!(
        "`{}` needs --base-url, since it is none of the well-known providers: {}",
        text::brief(name, 20),
        names.join(", ")
    ))
}

/// The wanted model as the provider lists it, if the test passed.
fn listed_as(wanted: Option<&str>, test: ProviderTest) -> Result<Option<String>> {
    let refuse = |why| CliError::Other(format!("{why}\nNothing was saved. --no-test saves it all the same."));
    if !test.ok {
        return Err(refuse(test.message.clone()));
    }
    let Some(wanted) = wanted else { return Ok(None) };
    let found = test.find(wanted).ok_or_else(|| {
        let nearest = text::nearest(wanted, test.models.iter().map(|model| model.id.as_str()));
        refuse(format!(
            "The provider lists no model `{wanted}`. Did you mean `{}`?",
            nearest.unwrap_or_default()
        ))
    })?;
    Ok(Some(found.id.clone()))
}

/// Each step connects anew, since a person may take any time between two.
impl Candidate {
    async fn test(&self, home: &Home) -> Result<ProviderTest> {
        let request = AdminRequest::TestProvider { name: self.name.clone(), change: self.change.clone() };
        let mut test: ProviderTest = Client::connect_or_start(home).await?.admin(request).await?;
        // That advice names a secret that does not exist yet.
        if let Some(advice) =
            test.message.rfind(" Check the key in ").filter(|_| self.change.api_key.is_some())
        {
            test.message.truncate(advice);
        }
        Ok(test)
    }

    /// A chosen model comes before all others. The models in `config.toml` stay, with their settings.
    async fn save(self, home: &Home, model: Option<String>) -> Result<CatalogView> {
        let (Self { name, mut change }, mut client) = (self, Client::connect_or_start(home).await?);
        let before = client.catalog().await?;
        let chosen = model.as_ref().map(|id| ModelName::from(format!("{name}/{id}")));
        let is_written = before.providers.iter().any(|provider| provider.name == name && !provider.detected);
        let own = before.models.iter().map(|model| &model.name).filter(|model| model.provider() == name);
        let kept =
            own.filter(|model| is_written && Some(*model) != chosen.as_ref()).map(|model| model.id().into());
        change.models = model.map(|id| kept.chain([id]).collect());
        let after: CatalogView = client.admin(AdminRequest::PutProvider { name, change }).await?;
        let Some(chosen) = chosen else { return Ok(after) };
        let others = after.models.iter().filter(|model| model.name != chosen);
        // The best tier in use, or the place in the list would not count.
        let tier = if others.clone().any(|model| model.tier == Tier::S) { Tier::S } else { Tier::A };
        let first = ModelChoice { name: chosen.clone(), tier: Some(tier) };
        let rest = others.map(|model| ModelChoice { name: model.name.clone(), tier: None });
        client.admin(AdminRequest::PutModels([first].into_iter().chain(rest).collect())).await
    }
}

fn summary(CatalogView { models, problems, .. }: &CatalogView) -> String {
    let names: Vec<_> = models.iter().map(|model| model.name.as_str()).collect();
    let saved = match names.as_slice() {
        [] => "Saved, but Errand has no model yet.".into(),
        names => format!("Saved. Errand uses {}.", text::brief(&names.join(", "), 400)),
    };
    [&[saved], problems.as_slice()].concat().join("\n")
}
