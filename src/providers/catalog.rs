//! The models that Errand may use: from the configuration, else from the environment.

use super::model::Model;
use super::provider::Provider;
use crate::config::{Config, HttpUrl, ModelConfig, ProviderConfig, Tier, presets};
use crate::home::Env;
use crate::protocol::ModelName;
use futures_util::future::join_all;
use std::sync::Arc;

const MODEL: &str = "ERRAND_MODEL";
const BASE_URL: &str = "OPENAI_BASE_URL";

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    providers: Vec<Arc<Provider>>,
    models: Vec<Arc<Model>>,
    configured: Vec<ModelConfig>,
    problems: Vec<String>,
}

/// The part of `env` that discovery depends on.
pub fn variables(config: &Config, env: &Env) -> Env {
    let mut names = vec![MODEL];
    if config.providers.is_empty() {
        names.push(BASE_URL);
        names.extend(presets::ALL.iter().flat_map(|preset| preset.key_variables));
    }
    for (name, provider) in &config.providers {
        names.extend(Provider::key_variables(name, provider));
    }
    names.into_iter().filter_map(|name| Some((name.into(), value(env, name)?.into()))).collect()
}

/// A variable that is set to nothing counts as unset.
pub(super) fn value<'a>(env: &'a Env, name: &str) -> Option<&'a str> {
    env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

impl Catalog {
    /// Asks a server for its models only where nothing else names them.
    pub async fn discover(config: &Config, env: &Env) -> Self {
        let mut catalog = Self { configured: config.models.clone(), ..Self::default() };
        let entries = match config.providers.is_empty() {
            true => catalog.entries_from(env),
            false => config.providers.clone().into_iter().collect(),
        };
        for (name, entry) in &entries {
            match Provider::new(name, entry, &config.network, env) {
                Ok(provider) => catalog.providers.push(Arc::new(provider)),
                Err(problem) => catalog.problems.push(problem),
            }
        }
        if let Some(name) = value(env, MODEL) {
            catalog.use_only(name);
        } else if config.models.is_empty() {
            catalog.use_defaults().await;
        } else {
            catalog.models = config.models.iter().filter_map(|model| catalog.find(&model.name)).collect();
        }
        catalog
    }

    /// In order of priority.
    pub fn models(&self) -> &[Arc<Model>] {
        &self.models
    }

    /// Also finds a model that is not listed, if its provider is known.
    pub fn find(&self, name: &ModelName) -> Option<Arc<Model>> {
        let listed = self.models.iter().find(|model| model.name == *name).cloned();
        listed.or_else(|| Some(Arc::new(Model::new(self.provider_of(name)?, self.entry(name)))))
    }

    /// What kept a provider or a model out, and what to do about it.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    fn provider_of(&self, name: &ModelName) -> Option<&Arc<Provider>> {
        self.providers.iter().find(|provider| provider.name == name.provider() && !name.id().is_empty())
    }

    fn entry(&self, name: &ModelName) -> ModelConfig {
        let configured = self.configured.iter().find(|model| model.name == *name);
        configured.cloned().unwrap_or_else(|| ModelConfig::named(name.clone()))
    }

    fn entries_from(&mut self, env: &Env) -> Vec<(String, ProviderConfig)> {
        let mut entries = Vec::new();
        let custom = value(env, BASE_URL).map(|url| HttpUrl::try_from(url.to_owned()));
        match &custom {
            Some(Ok(url)) => entries
                .push(("openai".into(), ProviderConfig { base_url: Some(url.clone()), ..<_>::default() })),
            Some(Err(problem)) => self.problems.push(format!("{BASE_URL}: {problem}.")),
            None => {}
        }
        // A key that was meant for another server never goes to OpenAI, even if its URL is wrong.
        for preset in presets::ALL.iter().filter(|preset| custom.is_none() || preset.name != "openai") {
            if preset.is_hosted() && preset.key_variables.iter().any(|name| value(env, name).is_some()) {
                entries.push((preset.name.into(), ProviderConfig::default()));
            }
        }
        entries
    }

    /// `name` is a model's full name, or its id at the first provider.
    fn use_only(&mut self, name: &str) {
        let Some(first) = self.providers.first() else { return };
        let full = ModelName::from(name);
        let by_id = self.configured.iter().find(|model| model.name.id() == name);
        let name = match (self.provider_of(&full), by_id) {
            (Some(_), _) => full,
            (None, Some(model)) => model.name.clone(),
            (None, None) => first.model_name(name),
        };
        if let Some(provider) = self.provider_of(&name) {
            let entry = ModelConfig { tier: Some(Tier::default()), ..self.entry(&name) };
            self.models = vec![Arc::new(Model::new(provider, entry))];
        }
    }

    async fn use_defaults(&mut self) {
        for found in join_all(self.providers.iter().map(default_models)).await {
            match found {
                Ok(models) => self.models.extend(models.into_iter().map(Arc::new)),
                Err(problem) => self.problems.push(problem),
            }
        }
    }
}

/// Those that the provider's preset names, else the first chat model that it lists.
async fn default_models(provider: &Arc<Provider>) -> Result<Vec<Model>, String> {
    let model = |id: &str| Model::new(provider, ModelConfig::named(provider.model_name(id)));
    let named: Vec<_> = provider
        .bundled
        .iter()
        .filter(|entry| entry.tier.is_some())
        .map(|entry| model(entry.name.id()))
        .collect();
    if !named.is_empty() {
        return Ok(named);
    }
    let advice = format!("To name a model yourself, set {MODEL} or add `[[models]]` to config.toml.");
    let listing = provider.list().await.map_err(|failure| format!("{failure} {advice}"))?;
    let first = listing.iter().find(|listed| listed.chats);
    let first = first.ok_or_else(|| format!("{provider} lists no chat model. Load one there. {advice}"))?;
    Ok(vec![model(&first.id).informed_by(first)])
}
