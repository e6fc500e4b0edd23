//! The models that Errand may use: from the configuration, else from the environment.

use super::detect::{self, MODEL};
use super::listing::Listed;
use super::model::Model;
use super::provider::Provider;
use super::quota;
use crate::config::{Config, ModelConfig, Tier};
use crate::engine::model::FailureKind;
use crate::home::Env;
use crate::protocol::{ModelName, Quota};
use futures_util::future::join_all;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    entries: Vec<detect::Entry>,
    providers: Vec<Arc<Provider>>,
    models: Vec<Arc<Model>>,
    configured: Vec<ModelConfig>,
    /// By provider, for those that have been asked.
    listings: BTreeMap<String, Arc<[Listed]>>,
    problems: Vec<String>,
}

impl Catalog {
    /// Asks a server for its models only where nothing else names them.
    pub async fn discover(config: &Config, env: &Env) -> Self {
        let mut catalog = Self { configured: config.models.clone(), ..Self::default() };
        let entries = match config.providers.is_empty() {
            true => detect::providers(&config.network, env).await,
            false => config.providers.clone().into_iter().map(Ok).collect(),
        };
        catalog.entries = entries.iter().flatten().cloned().collect();
        for entry in entries {
            match entry.and_then(|(name, entry)| Provider::new(&name, &entry, &config.network, env)) {
                Ok(provider) => catalog.providers.push(Arc::new(provider)),
                Err(problem) => catalog.problems.push(problem),
            }
        }
        let entries = match detect::value(env, MODEL) {
            Some(name) => catalog.chosen(name, config).into_iter().collect(),
            None if config.models.is_empty() => catalog.defaults().await,
            None => config.models.clone(),
        };
        catalog.models = entries.into_iter().filter_map(|entry| catalog.model(entry)).collect();
        catalog
    }

    /// The providers as configured or detected, with any that lack their key.
    pub fn entries(&self) -> &[detect::Entry] {
        &self.entries
    }

    /// In order of priority.
    pub fn models(&self) -> &[Arc<Model>] {
        &self.models
    }

    /// Also finds a model that is not listed, if its provider is known.
    pub fn find(&self, name: &ModelName) -> Option<Arc<Model>> {
        let listed = self.models.iter().find(|model| model.name == *name).cloned();
        listed.or_else(|| self.model(self.entry(name)))
    }

    /// What kept a provider or a model out, and what to do about it.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// The same models, with the windows and prices that their providers list. A provider is asked
    /// only if the configuration leaves out something that it could tell.
    pub async fn enriched(&self) -> Self {
        let could_tell = |provider: &Provider, model: &Model| {
            let lacks_price = model.entry.input_price.is_none() && provider.known.quirks.lists_prices;
            model.name.provider() == provider.name && (model.entry.context_window.is_none() || lacks_price)
        };
        let asked = self.providers.iter().filter(|provider| {
            !self.listings.contains_key(&provider.name)
                && self.models.iter().any(|model| could_tell(provider, model))
        });
        let mut catalog = self.clone();
        for (provider, listing) in
            join_all(asked.map(async |provider| (provider, provider.list().await))).await
        {
            match listing {
                Ok(listing) => drop(catalog.listings.insert(provider.name.clone(), listing.into())),
                // A server needs no listing to be of use.
                Err(failure) if failure.kind == FailureKind::Rejected => {}
                Err(failure) if catalog.problems.contains(&failure.message) => {}
                Err(failure) => catalog.problems.push(failure.message),
            }
        }
        catalog.models = self.models.iter().filter_map(|model| catalog.model(model.entry.clone())).collect();
        catalog
    }

    /// What credit remains, for every provider.
    pub async fn quota(&self) -> Vec<Quota> {
        join_all(self.providers.iter().map(|provider| quota::ask(provider))).await
    }

    fn entry(&self, name: &ModelName) -> ModelConfig {
        let configured = self.configured.iter().find(|model| model.name == *name);
        configured.cloned().unwrap_or_else(|| ModelConfig::named(name.clone()))
    }

    fn model(&self, entry: ModelConfig) -> Option<Arc<Model>> {
        let id = Some(entry.name.id()).filter(|id| !id.is_empty())?;
        let provider = self.providers.iter().find(|provider| provider.name == entry.name.provider())?;
        let mut listing = self.listings.get(&provider.name).into_iter().flat_map(|listing| listing.iter());
        // Ollama lists a model that was pulled with no tag under `latest`.
        let listed = listing.find(|listed| listed.id == id || listed.id.strip_suffix(":latest") == Some(id));
        let facts = listed.map(|listed| listed.facts.clone()).unwrap_or_default();
        Some(Arc::new(Model::new(provider, entry, facts)))
    }

    /// `name` is a model's full name, the id of a configured one, or an id at the first provider.
    fn chosen(&self, name: &str, config: &Config) -> Option<ModelConfig> {
        let full = ModelName::from(name);
        let is_full = config.providers.contains_key(full.provider())
            || self.providers.iter().any(|provider| provider.name == full.provider());
        let name = match self.configured.iter().find(|model| model.name.id() == name) {
            _ if is_full && !full.id().is_empty() => full,
            Some(model) => model.name.clone(),
            None => self.providers.first()?.model_name(name),
        };
        Some(ModelConfig { tier: Some(Tier::default()), ..self.entry(&name) })
    }

    /// For a well-known service, those that its preset names; else the first chat model listed.
    async fn defaults(&mut self) -> Vec<ModelConfig> {
        let ask = async |provider: &Arc<Provider>| match provider.is_vendor {
            true => None,
            false => Some(provider.list().await),
        };
        let advice = format!("To name a model yourself, set {MODEL} or add `[[models]]` to config.toml.");
        let mut names = Vec::new();
        for (provider, listing) in self.providers.iter().zip(join_all(self.providers.iter().map(ask)).await) {
            match listing {
                None => {
                    let defaults = provider.known.models.iter().filter(|model| model.tier.is_some());
                    names.extend(defaults.map(|model| provider.model_name(model.name.id())));
                }
                Some(Ok(listing)) => {
                    match listing
                        .iter()
                        .filter(|listed| listed.chats)
                        .min_by_key(|listed| !listed.takes_tools)
                    {
                        Some(first) => names.push(provider.model_name(&first.id)),
                        None => self
                            .problems
                            .push(format!("{provider} lists no chat model. Load one there. {advice}")),
                    }
                    self.listings.insert(provider.name.clone(), listing.into());
                }
                Some(Err(failure)) => self.problems.push(format!("{failure} {advice}")),
            }
        }
        names.into_iter().map(ModelConfig::named).collect()
    }
}
