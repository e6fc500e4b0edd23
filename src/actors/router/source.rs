//! Where the router's models come from, and noticing when that has changed.

use crate::config::{Config, Tier};
use crate::home::Env;
use crate::protocol::{Cause, Error, ErrorCode, ModelName};
use crate::providers::{self, Catalog, Model, media::Lineup};
use crate::studio::Studio;
use crate::text;
use crate::vault::Vault;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, Shared};
use std::cell::OnceCell;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

/// How soon a provider that did not answer is asked again, when a message comes.
const LOOK_AGAIN: Duration = Duration::from_secs(60);

/// Whose provider keys the daemon uses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keys {
    /// Its own. It takes a terminal's only while it has no model, or lacks a key.
    Own,
    /// Those of the latest terminal that has any, since a terminal started it.
    Terminal,
}

pub struct ModelSource {
    path: PathBuf,
    vault: Vault,
    /// Of the configuration and of the secret store.
    version: [Option<Version>; 2],
    config: Config,
    config_error: Option<String>,
    env: Env,
    keys: Keys,
    studio: Studio,
    models: Shared<LocalBoxFuture<'static, Rc<Models>>>,
}

pub struct Models {
    catalog: Catalog,
    /// The same with what the providers list, which no run waits for.
    enriched: OnceCell<Catalog>,
    found_at: Instant,
    path: PathBuf,
    /// What is wrong with the configuration or the secret store.
    file_errors: Vec<String>,
    decision_model: Option<ModelName>,
}

impl ModelSource {
    pub fn new(path: PathBuf, vault: Vault, config: Config, env: Env, keys: Keys, studio: Studio) -> Self {
        let version = [&path, vault.path()].map(version);
        let models = discover(&path, &vault, &config, None, &env, &studio);
        Self { version, path, vault, config, config_error: None, env, keys, studio, models }
    }

    /// As last read. The sections that the router goes by take effect without a restart.
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn env(&self) -> &Env {
        &self.env
    }

    pub fn models(&self) -> impl Future<Output = Rc<Models>> + use<> {
        self.models.clone()
    }

    /// Looks again if the file or the keys have changed, or if the last look fell short.
    /// A file that no longer parses leaves the models as they were.
    pub fn refresh(&mut self, shell: Option<&Env>) {
        let mut stale = self.models.peek().is_some_and(|models| models.is_worth_another_look());
        let version = [&self.path, self.vault.path()].map(version);
        if version != self.version {
            (self.version, stale) = (version, true);
            self.config_error = Config::load(&self.path)
                .map(|config| self.config = config)
                .err()
                .map(|error| error.to_string());
        }
        if let Some(shell) = shell {
            stale |= self.adopt(shell);
        }
        if stale {
            let error = self.config_error.clone();
            self.models = discover(&self.path, &self.vault, &self.config, error, &self.env, &self.studio);
        }
    }

    /// The variables are replaced as a set, so that one shell's key never goes to another's URL.
    fn adopt(&mut self, shell: &Env) -> bool {
        let (ours, theirs) =
            (providers::variables(&self.config, &self.env), providers::variables(&self.config, shell));
        if theirs.is_empty() || theirs == ours {
            return false;
        }
        let lacking =
            |models: &Rc<Models>| models.catalog.models().is_empty() || !models.catalog.problems().is_empty();
        if self.keys == Keys::Own && !self.models.peek().is_some_and(lacking) {
            return false;
        }
        self.env.retain(|name, _| !ours.contains_key(name));
        self.env.extend(theirs);
        true
    }
}

type Version = (SystemTime, u64, u64);

fn version(path: &Path) -> Option<Version> {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len(), metadata.ino()))
}

/// Opens the secret store before it returns, so that its values are masked from the start.
fn discover(
    path: &Path,
    vault: &Vault,
    config: &Config,
    config_error: Option<String>,
    env: &Env,
    studio: &Studio,
) -> Shared<LocalBoxFuture<'static, Rc<Models>>> {
    let stored = vault.open();
    let mut file_errors: Vec<_> =
        config_error.into_iter().chain(stored.problem.map(|error| error.message)).collect();
    let env = providers::with_stored_keys(config, env, &stored.secrets);
    let mut lineup = Lineup::find(config, &env);
    file_errors.append(&mut lineup.problems);
    studio.set(lineup);
    let (path, config) = (path.to_owned(), config.clone());
    let models = async move {
        let catalog = Catalog::discover(&config, &env).await;
        let decision_model = config.routing.decision_model;
        Rc::new(Models {
            catalog,
            enriched: OnceCell::new(),
            found_at: Instant::now(),
            path,
            file_errors,
            decision_model,
        })
    };
    let models = models.boxed_local().shared();
    actix::spawn(
        models.clone().then(async |models| drop(models.enriched.set(models.catalog.enriched().await))),
    );
    models
}

impl Models {
    pub fn catalog(&self) -> &Catalog {
        self.enriched.get().unwrap_or(&self.catalog)
    }

    fn is_worth_another_look(&self) -> bool {
        self.catalog.models().is_empty()
            || (!self.problems().is_empty() && self.found_at.elapsed() > LOOK_AGAIN)
    }

    pub fn problems(&self) -> Vec<String> {
        let dangling = self.decision_model.iter().filter(|name| self.named(name).is_none()).map(|name| {
            format!(
                "`routing.decision_model` is {name}, but there is no such model. Change or remove it in {}.",
                self.path.display()
            )
        });
        self.file_errors.iter().chain(self.catalog().problems()).cloned().chain(dangling).collect()
    }

    fn named(&self, name: &ModelName) -> Option<Arc<Model>> {
        let by_id = || self.catalog().models().iter().find(|model| model.name.id() == name.as_str()).cloned();
        self.catalog().find(name).or_else(by_id)
    }

    /// The named model alone, or else all that may be picked unnamed, in their configured order.
    pub fn candidates(&self, named: Option<&ModelName>) -> Result<Vec<Arc<Model>>, Error> {
        let listed = self.catalog().models();
        if let Some(name) = named {
            return self.named(name).map(|model| vec![model]).ok_or_else(|| self.unknown(name));
        }
        let candidates: Vec<_> = listed.iter().filter(|model| model.tier != Tier::Pass).cloned().collect();
        if candidates.is_empty() { Err(self.none()) } else { Ok(candidates) }
    }

    fn unknown(&self, name: &ModelName) -> Error {
        let names = self.catalog().models().iter().map(|model| model.name.as_str());
        let Some(nearest) = text::nearest(name.as_str(), names) else { return self.none() };
        let name = text::brief(name.as_str(), 100);
        let message =
            format!("There is no model {name}. Names have the form provider/model, as in {nearest}.");
        Error::bad_request([vec![message], self.problems()].concat().join("\n"))
            .caused_by(Some(Cause::UnknownModel))
    }

    fn none(&self) -> Error {
        let advice = match self.catalog().models().first() {
            Some(model) => {
                format!("Every model has the tier `pass`, so name the one to use, such as {}.", model.name)
            }
            None => format!(
                "Errand has no model yet. Run `errand setup`; or export OPENAI_API_KEY (or OPENAI_BASE_URL, for a \
                 server of your own) and try again; or add a provider and a model to {}.",
                self.path.display()
            ),
        };
        Error::new(ErrorCode::NoModel, [self.problems(), vec![advice]].concat().join("\n"))
    }
}
