//! Which model serves each medium: the one that is configured, else the first provider's own.

use super::MediaModel;
use crate::config::{Config, MediaEntry, Medium, WireKind};
use crate::home::Env;
use crate::providers::{detect, provider::Provider};
use std::sync::Arc;

#[derive(Debug, Default)]
pub struct Lineup {
    models: [Option<Arc<MediaModel>>; 3],
    /// What kept a configured model out.
    pub problems: Vec<String>,
}

impl Lineup {
    /// Asks no server, so it is known before any run goes on.
    pub fn find(config: &Config, env: &Env) -> Self {
        let entries: Vec<_> = match config.providers.is_empty() {
            true => detect::keyed(env).into_iter().flatten().collect(),
            false => config.providers.clone().into_iter().collect(),
        };
        let named = Medium::ALL.map(|medium| config.media.of(medium).model.as_ref());
        let providers: Vec<_> = (entries.iter())
            .filter(|(name, entry)| {
                entry.preset(name).is_some() || named.iter().flatten().any(|model| model.provider() == name)
            })
            .filter_map(|(name, entry)| Provider::new(name, entry, &config.network, env).ok().map(Arc::new))
            .collect();
        let mut problems = Vec::new();
        let models = Medium::ALL.map(|medium| {
            let own = Some(config.media.of(medium)).filter(|own| own.enabled != Some(false))?;
            let found = providers.iter().find_map(|provider| served(provider, medium, own));
            if let (None, Some(name)) = (&found, &own.model) {
                problems.push(format!(
                    "`media.{medium}.model` is {name}, but there is no such provider, or it has no key. \
                     Write it as provider/model."
                ));
            }
            found.map(Arc::new)
        });
        Self { models, problems }
    }

    pub fn model(&self, medium: Medium) -> Option<&Arc<MediaModel>> {
        self.models[medium as usize].as_ref()
    }
}

fn served(provider: &Arc<Provider>, medium: Medium, own: &MediaEntry) -> Option<MediaModel> {
    // Gemini's models are not all on its route for OpenAI's clients.
    let is_as_known = (provider.kind == WireKind::Gemini) == (provider.known.kind == WireKind::Gemini);
    let known = provider.known.media.of(medium);
    let usual = known.model.as_ref().filter(|_| is_as_known).map(|model| provider.model_name(model.id()));
    let name = own.model.clone().or(usual.clone())?;
    let entry = if usual.as_ref() == Some(&name) { own.over(known) } else { own.clone() };
    (name.provider() == provider.name && !name.id().is_empty()).then(|| MediaModel {
        name,
        provider: provider.clone(),
        entry,
    })
}
