//! Looking at a provider's entry, saved or not: where it leads, and whether it works.

use super::facts::Facts;
use super::provider::Provider;
use super::{Model, detect};
use crate::config::{NetworkConfig, ProviderConfig};
use crate::engine::model::Failure;
use crate::home::Env;
use crate::protocol::{ListedModel, ModelFacts, ProviderTest, WireKind};
use url::Url;

/// An entry with its preset's defaults filled in.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub kind: WireKind,
    pub url: Url,
    /// Where its key is looked for.
    pub key_name: Option<String>,
}

impl Endpoint {
    pub fn of(name: &str, entry: &ProviderConfig) -> Result<Self, String> {
        // Nothing is sent, so any key will do.
        let keys = detect::key_variables(name, entry).into_iter().map(|name| (name.into(), "-".into()));
        let provider = Provider::new(name, entry, &NetworkConfig::default(), &keys.collect())?;
        Ok(Self { kind: provider.kind, url: provider.base_url, key_name: provider.key_variable })
    }

    /// Less any password or query, which may hold a key.
    pub fn shown_url(&self) -> String {
        self.url.origin().ascii_serialization() + self.url.path().trim_end_matches('/')
    }
}

/// Why the entry cannot be used as it is. Nothing is sent.
pub fn check(name: &str, entry: &ProviderConfig, env: &Env) -> Result<(), String> {
    Provider::new(name, entry, &NetworkConfig::default(), env).map(drop)
}

/// Asks for the provider's models, which runs none.
pub async fn test(name: &str, entry: &ProviderConfig, network: &NetworkConfig, env: &Env) -> ProviderTest {
    let ask = async {
        let provider = Provider::new(name, entry, network, env)?;
        let why = |failure: Failure| failure.message;
        // Such a provider shows its listing to anyone, so that alone would not try the key.
        if provider.known.quirks.health_route.is_some() {
            provider.health().await.map_err(why)?;
        }
        let listing = provider.list().await.map_err(why)?;
        let models = listing.into_iter().filter(|listed| listed.chats).map(|listed| {
            let bundled = provider.known.models.iter().find(|known| known.name.id() == listed.id);
            ListedModel {
                facts: shown(&listed.facts.or(bundled.map(Facts::of).unwrap_or_default())),
                id: listed.id,
            }
        });
        match models.collect::<Vec<_>>() {
            models if models.is_empty() => Err(format!(
                "{provider} answers, but lists no chat model. Check the address, or load a model there."
            )),
            models => Ok(ProviderTest { ok: true, message: format!("{provider} answers."), models }),
        }
    };
    ask.await.unwrap_or_else(|message| ProviderTest {
        ok: false,
        message: crate::secrets::mask(&message).into(),
        models: Vec::new(),
    })
}

pub fn facts(model: &Model) -> ModelFacts {
    shown(&model.facts)
}

fn shown(facts: &Facts) -> ModelFacts {
    let (input_price, output_price) = facts.prices.map(|prices| (prices.input, prices.output)).unzip();
    ModelFacts { context_window: facts.context_window, input_price, output_price }
}
