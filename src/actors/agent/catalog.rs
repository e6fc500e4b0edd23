//! Showing and changing the providers and models. The router reads the result from the files.

mod draft;

use super::Agent;
use crate::actors::router::Reload;
use crate::actors::unavailable;
use crate::config::edit::Edit;
use crate::config::{Config, ModelConfig, ProviderConfig, VariableName, presets};
use crate::home::Env;
use crate::protocol::*;
use crate::providers::inspect::{self, Endpoint};
use crate::providers::{Catalog, MODEL_VARIABLE};
use crate::secrets::Secret;
use crate::vault::Vault;
use draft::Draft;
use std::collections::BTreeMap;

const MAX_MODELS: usize = 1000;
const MAX_MODEL_NAME_BYTES: usize = 256;

/// The providers and their keys as they are now.
struct Present {
    config: Config,
    /// Those of the file, or else those that were detected.
    providers: Vec<(String, ProviderConfig)>,
    env: Env,
    stored: BTreeMap<String, Secret>,
    /// With those that cannot be read.
    stored_names: Vec<String>,
}

impl Agent {
    pub fn vault(&self) -> Vault {
        Vault::new(&self.services.home)
    }

    /// Looks at a terminal's keys first, as for a message from it.
    pub async fn has_model(&self, shell: Env) -> Result<bool, Error> {
        Ok(self.admit(None, Some(shell.into())).await.is_ok()
            || !self.models().await?.catalog.models().is_empty())
    }

    pub async fn catalog(&self) -> Result<CatalogView, Error> {
        let (present, overview) = (self.present().await?, self.models().await?);
        let entries = match present.config.models.is_empty() {
            true => {
                overview.catalog.models().iter().map(|model| ModelConfig::named(model.name.clone())).collect()
            }
            false => present.config.models.clone(),
        };
        // One whose provider lacks its key is shown too, or arranging the list would drop it.
        let view = |entry: ModelConfig| {
            let model = overview.catalog.find(&entry.name);
            ModelView {
                tier: entry.tier.or(model.as_ref().map(|model| model.tier)).unwrap_or_default(),
                reasoning: model.as_ref().is_some_and(|model| model.reasoning),
                facts: model.as_deref().map(inspect::facts).unwrap_or_default(),
                cooldown: overview.cooldowns.iter().find(|cooldown| cooldown.model == entry.name).cloned(),
                name: entry.name,
            }
        };
        let models: Vec<_> = entries.into_iter().map(view).collect();
        let mut problems = overview.problems;
        if let Some(name) = present.env.get(MODEL_VARIABLE).filter(|name| !name.trim().is_empty()) {
            problems
                .push(format!("{MODEL_VARIABLE} is set, so only {name} is used, whatever the list says."));
        }
        for (name, _) in present.providers.iter().filter(|_| !present.config.models.is_empty()) {
            if !models.iter().any(|model| model.name.provider() == name) {
                problems.push(format!("Provider `{name}` has no model in the list. Add one to use it."));
            }
        }
        problems.iter_mut().for_each(crate::secrets::mask_in_place);
        let providers =
            present.providers.iter().filter_map(|(name, entry)| present.view(name, entry)).collect();
        let preset = |preset: &presets::Preset| PresetView {
            name: preset.name.into(),
            kind: preset.data().kind,
            base_url: preset.base_url.into(),
            needs_key: !preset.key_variables.is_empty(),
        };
        Ok(CatalogView { presets: presets::ALL.iter().map(preset).collect(), providers, models, problems })
    }

    /// Tries the provider as it would be after the change, and saves nothing.
    pub async fn test_provider(&self, name: &str, change: &ProviderChange) -> Result<ProviderTest, Error> {
        let present = self.present().await?;
        let draft = Draft::new(&present, name, change)?;
        Ok(inspect::test(name, &draft.entry, &present.config.network, &draft.env).await)
    }

    pub async fn put_provider(&self, name: &str, change: ProviderChange) -> Result<(), Error> {
        let (mut edit, present) = self.begin_edit().await?;
        let draft = Draft::new(&present, name, &change)?;
        inspect::check(name, &draft.entry, &draft.env).map_err(Error::bad_request)?;
        edit.put_provider(name, &draft.entry);
        edit.config()?;
        let is_new = present.entry(name).is_none();
        let own = match change.models {
            Some(ids) => Some(ids.iter().map(|id| format!("{name}/{}", id.trim()).into()).collect()),
            // A first provider needs no list: its defaults stay those of the Errand that runs.
            None if is_new && !present.providers.is_empty() => {
                Some(present.defaults(name, &draft.entry, &draft.env).await)
            }
            None => None,
        };
        if own.is_some() || (present.config.providers.is_empty() && present.providers.len() > 1) {
            let mut names = present.model_names().await;
            if let Some(own) = own {
                names.retain(|model| model.provider() != name || own.contains(model));
                let added: Vec<_> =
                    own.into_iter().take(MAX_MODELS + 1).filter(|model| !names.contains(model)).collect();
                names.extend(added);
            }
            edit.put_models(&checked(untiered(names))?)?;
        }
        self.finish_edit(&present, edit, draft.key, draft.obsolete_key).await
    }

    pub async fn remove_provider(&self, name: &str) -> Result<(), Error> {
        let (mut edit, present) = self.begin_edit().await?;
        present.entry(name).ok_or_else(|| Error::not_found("provider", name))?;
        if present.config.providers.is_empty() && present.providers.len() == 1 {
            return Err(Error::new(
                ErrorCode::Conflict,
                format!("Provider `{name}` was detected, and would be again. Add another provider first."),
            ));
        }
        edit.remove_provider(name);
        if !present.config.models.is_empty() || present.config.providers.is_empty() {
            let names = present.model_names().await.into_iter().filter(|model| model.provider() != name);
            edit.put_models(&untiered(names))?;
        }
        self.finish_edit(&present, edit, None, present.own_stored_key(name)).await
    }

    pub async fn put_models(&self, models: Vec<ModelChoice>) -> Result<(), Error> {
        let models = checked(models)?;
        if models.is_empty() {
            return Err(Error::bad_request(
                "List at least one model. To keep one from being picked, give it the tier `pass`.",
            ));
        }
        let (mut edit, present) = self.begin_edit().await?;
        edit.put_models(&models)?;
        self.finish_edit(&present, edit, None, None).await
    }

    async fn present(&self) -> Result<Present, Error> {
        let (config, env) = self.services.router.send(Reload).await.map_err(unavailable)?;
        let providers = self.models().await?.catalog.entries().to_vec();
        let vault = self.vault();
        let read = move || (vault.open().secrets, vault.names().unwrap_or_default());
        let (stored, stored_names) = tokio::task::spawn_blocking(read).await.map_err(unavailable)?;
        Ok(Present { config, providers, env, stored, stored_names })
    }

    /// Any provider in the file turns detection off, so those that were detected are written to it.
    async fn begin_edit(&self) -> Result<(Edit, Present), Error> {
        let path = self.services.home.config();
        let mut edit =
            tokio::task::spawn_blocking(move || Edit::open(&path)).await.map_err(unavailable)??;
        let present = self.present().await?;
        if present.config.providers.is_empty() {
            present.providers.iter().for_each(|(name, entry)| edit.put_provider(name, entry));
        }
        Ok((edit, present))
    }

    /// In an order that a crash cannot make harmful, and to its end even if the caller goes away.
    async fn finish_edit(
        &self,
        present: &Present,
        edit: Edit,
        key: Option<(String, Secret)>,
        obsolete_key: Option<String>,
    ) -> Result<(), Error> {
        present.check_decision_model(&edit.config()?)?;
        let (vault, router) = (self.vault(), self.services.router.clone());
        let save = move || {
            key.map(|(name, key)| vault.set(&name, key.expose())).transpose()?;
            edit.save()?;
            obsolete_key.map(|name| vault.remove(&name)).transpose()?;
            router.do_send(Reload);
            Ok(())
        };
        tokio::task::spawn_blocking(save).await.map_err(unavailable)?
    }
}

impl Present {
    fn entry(&self, name: &str) -> Option<&ProviderConfig> {
        self.providers.iter().find(|(known, _)| known == name).map(|(_, entry)| entry)
    }

    fn endpoint(&self, name: &str) -> Option<Endpoint> {
        Endpoint::of(name, self.entry(name)?).ok()
    }

    /// The providers that take their key from this variable or secret.
    fn users_of(&self, key: &str) -> Vec<(&str, Endpoint)> {
        let all = self.providers.iter().filter_map(|(name, _)| Some((name.as_str(), self.endpoint(name)?)));
        all.filter(|(_, endpoint)| endpoint.key_name.as_deref() == Some(key)).collect()
    }

    fn source(&self, key: &str) -> KeySource {
        match self.env.get(key) {
            Some(value) if !value.trim().is_empty() => KeySource::Environment,
            _ if self.stored_names.iter().any(|name| name == key) => KeySource::Stored,
            _ => KeySource::None,
        }
    }

    /// The stored key that was made for this provider, and that no other part of the file uses.
    /// Tools and scripts may read any other secret.
    fn own_stored_key(&self, name: &str) -> Option<String> {
        let key = self.endpoint(name)?.key_name?;
        let is_key = |variable: &Option<VariableName>| variable.as_ref().is_some_and(|name| name.0 == key);
        let is_shared = self.users_of(&key).len() > 1 || is_key(&self.config.search.api_key_env);
        (is_key(&self.entry(name)?.own_secret) && self.stored_names.contains(&key) && !is_shared)
            .then_some(key)
    }

    /// Refuses a change that takes the decision model, or its provider, away.
    fn check_decision_model(&self, after: &Config) -> Result<(), Error> {
        let Some(name) = &after.routing.decision_model else { return Ok(()) };
        let lists = |config: &Config| {
            config.models.iter().any(|model| model.name == *name || model.name.id() == name.as_str())
        };
        let loses_provider =
            self.entry(name.provider()).is_some() && !after.providers.contains_key(name.provider());
        if loses_provider || (lists(&self.config) && !lists(after)) {
            let message = format!(
                "That would remove {name}, which is `routing.decision_model`. Change that in config.toml first."
            );
            return Err(Error::new(ErrorCode::Conflict, message));
        }
        Ok(())
    }

    fn view(&self, name: &str, entry: &ProviderConfig) -> Option<ProviderView> {
        let endpoint = Endpoint::of(name, entry).ok()?;
        Some(ProviderView {
            name: name.into(),
            preset: entry.preset(name).map(|preset| preset.name.into()),
            kind: endpoint.kind,
            base_url: endpoint.shown_url(),
            key: endpoint.key_name.as_ref().map_or(KeySource::None, |key| self.source(key)),
            key_name: endpoint.key_name,
            detected: self.config.providers.is_empty(),
        })
    }

    /// The models in the file, or else those that are used for want of any there.
    async fn model_names(&self) -> Vec<ModelName> {
        if !self.config.models.is_empty() {
            return self.config.models.iter().map(|model| model.name.clone()).collect();
        }
        let env = crate::providers::with_stored_keys(&self.config, &self.env, &self.stored);
        let each = self.providers.iter().map(|(name, entry)| self.defaults(name, entry, &env));
        futures_util::future::join_all(each).await.concat()
    }

    async fn defaults(&self, name: &str, entry: &ProviderConfig, env: &Env) -> Vec<ModelName> {
        let (providers, network) = ([(name.into(), entry.clone())].into(), self.config.network.clone());
        let mut env = env.clone();
        env.remove(MODEL_VARIABLE);
        let catalog = Catalog::discover(&Config { providers, network, ..Config::default() }, &env).await;
        catalog.models().iter().map(|model| model.name.clone()).collect()
    }
}

fn untiered(names: impl IntoIterator<Item = ModelName>) -> Vec<ModelChoice> {
    names.into_iter().map(|name| ModelChoice { name, tier: None }).collect()
}

fn checked(models: Vec<ModelChoice>) -> Result<Vec<ModelChoice>, Error> {
    let is_odd = |name: &str| name.len() > MAX_MODEL_NAME_BYTES || name.contains(char::is_control);
    if models.len() > MAX_MODELS || models.iter().any(|model| is_odd(model.name.as_str())) {
        return Err(Error::bad_request(format!(
            "The list takes up to {MAX_MODELS} models, each named in up to {MAX_MODEL_NAME_BYTES} bytes with no \
             control characters."
        )));
    }
    Ok(models)
}
