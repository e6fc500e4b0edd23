//! `[providers.*]` and `[[models]]`, and the checks that span both.

use super::presets::{self, Preset};
use super::{Config, ConfigError, HttpUrl, Seconds};
use crate::protocol::{ModelName, Reasoning};
pub use crate::protocol::{Tier, WireKind};
use crate::text;
use serde::Deserialize;
use std::num::NonZero;
use std::path::Path;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderConfig {
    /// The well-known provider that this one is, where its name does not say so.
    pub preset: Option<String>,
    pub kind: Option<WireKind>,
    pub base_url: Option<HttpUrl>,
    pub api_key_env: Option<VariableName>,
    /// The secret that Errand stored for this provider, and deletes with it.
    pub own_secret: Option<VariableName>,
    pub first_token_timeout_s: Option<Seconds>,
    /// The longest pause once a reply has begun.
    pub progress_timeout_s: Option<Seconds>,
    pub total_timeout_s: Option<Seconds>,
    /// How long a reply may be silent before the provider's health is probed.
    pub probe_interval_s: Option<Seconds>,
    /// The wait after a probe that failed.
    pub probe_retry_s: Option<Seconds>,
    pub errors: ErrorPhrases,
}

/// Wording in this provider's errors that decides their class, ahead of the built-in table.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ErrorPhrases {
    pub overflow: Vec<Phrase>,
    pub rate_limit: Vec<Phrase>,
    pub quota: Vec<Phrase>,
}

/// In lower case, and never empty, which would match every error.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Phrase(pub String);

impl TryFrom<String> for Phrase {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.trim() {
            "" => Err("expected some words of the provider's error, found none"),
            text => Ok(Self(text.to_lowercase())),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct VariableName(pub String);

impl TryFrom<String> for VariableName {
    type Error = &'static str;

    /// The value is not quoted in the error, since it may be the key itself.
    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_word = !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        let is_key = name.len() >= 24
            && name.bytes().any(|b| b.is_ascii_lowercase())
            && name.bytes().any(|b| b.is_ascii_digit());
        match is_word && !is_key {
            true => Ok(Self(name)),
            false => Err("expected the name of the variable that holds the key, such as MY_API_KEY"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    pub name: ModelName,
    pub tier: Option<Tier>,
    pub context_window: Option<NonZero<u64>>,
    /// For the wire formats that demand a limit in every request.
    pub max_output_tokens: Option<NonZero<u64>>,
    /// Whether it takes a reasoning level.
    pub reasoning: Option<bool>,
    /// The levels that it takes, where it does not take them all.
    pub reasoning_levels: Option<Vec<Reasoning>>,
    /// Whether it takes its level as a number of tokens, as older Claude and Gemini models do.
    pub reasoning_budget: Option<bool>,
    pub input_price: Option<Price>,
    pub output_price: Option<Price>,
    pub cache_read_price: Option<Price>,
    pub cache_write_price: Option<Price>,
    pub long_prompt: Option<LongPrompt>,
    /// Whether a tool call that the model writes as text is taken for a call.
    #[serde(default)]
    pub text_tool_calls: bool,
}

impl ModelConfig {
    /// A model of which only the name is known.
    pub fn named(name: ModelName) -> Self {
        Self {
            name,
            tier: None,
            context_window: None,
            max_output_tokens: None,
            reasoning: None,
            reasoning_levels: None,
            reasoning_budget: None,
            input_price: None,
            output_price: None,
            cache_read_price: None,
            cache_write_price: None,
            long_prompt: None,
            text_tool_calls: false,
        }
    }
}

/// The prices of a whole call whose prompt has more than `above` tokens. Cached tokens rise as input does.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LongPrompt {
    pub above: u64,
    pub input_price: Price,
    pub output_price: Price,
}

/// Dollars per million tokens, unless its key says per what.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Price(pub f64);

impl TryFrom<f64> for Price {
    type Error = String;

    fn try_from(price: f64) -> Result<Self, String> {
        match price.is_finite() && price >= 0.0 {
            true => Ok(Self(price)),
            false => Err(format!("expected a price in dollars, 0 or more, found {price}")),
        }
    }
}

impl ProviderConfig {
    /// The well-known provider that this one is: by its `preset`, else its host, else its name.
    pub fn preset(&self, name: &str) -> Option<&'static Preset> {
        match &self.preset {
            Some(preset) => presets::named(preset),
            None => self
                .base_url
                .as_ref()
                .and_then(|url| presets::hosting(&url.0))
                .or_else(|| presets::named(name)),
        }
    }

    fn problem(&self, name: &str) -> Option<String> {
        let nearest = |word| text::nearest(word, presets::ALL.iter().map(|p| p.name)).unwrap_or_default();
        let mut waits = [
            self.first_token_timeout_s,
            self.progress_timeout_s,
            self.total_timeout_s,
            self.probe_interval_s,
            self.probe_retry_s,
        ]
        .into_iter()
        .flatten();
        if name.is_empty() || name.contains('/') {
            Some("a provider's name cannot be empty or hold a slash".into())
        } else if waits.any(|wait| wait.0.is_zero()) {
            Some(format!("the timeouts and probe intervals of provider `{name}` must be more than 0"))
        } else if self.preset(name).is_some() {
            None
        } else if let Some(preset) = &self.preset {
            Some(format!("there is no preset `{preset}`. Did you mean `{}`?", nearest(preset)))
        } else if self.base_url.is_none() {
            Some(format!(
                "provider `{name}` needs a `base_url`, since it is not a well-known one such as `{}`",
                nearest(name)
            ))
        } else {
            None
        }
    }
}

fn model_problem(config: &Config, index: usize) -> Option<String> {
    let model = &config.models[index];
    let (name, provider) = (&model.name, model.name.provider());
    let prices = [model.input_price, model.output_price, model.cache_read_price, model.cache_write_price];
    let has_price = prices.iter().any(Option::is_some) || model.long_prompt.is_some();
    if provider.is_empty() || name.id().is_empty() {
        Some(format!("`{name}` is not a provider, a slash and a model id, such as `local/qwen3`"))
    } else if !config.providers.contains_key(provider) {
        let nearest = text::nearest(provider, config.providers.keys().map(String::as_str));
        let hint = nearest.map(|nearest| format!(". Did you mean `{nearest}`?")).unwrap_or_default();
        Some(format!("model `{name}` needs a `[providers.{provider}]` section{hint}"))
    } else if config.models[..index].iter().any(|earlier| earlier.name == *name) {
        Some(format!("model `{name}` is listed twice"))
    } else if has_price && model.input_price.and(model.output_price).is_none() {
        Some(format!("model `{name}` has a price, so it needs both `input_price` and `output_price`"))
    } else {
        None
    }
}

/// What no single value can check of itself. `source` is parsed again only to find a fault's line.
pub(super) fn check(config: &Config, source: &str, path: &Path) -> Result<(), ConfigError> {
    type Root<'a> = toml::de::DeTable<'a>;
    let fault = |problem, find: &dyn Fn(&Root) -> Option<std::ops::Range<usize>>| {
        let span = Root::parse(source).ok().and_then(|root| find(root.get_ref()));
        Err(ConfigError::at(span.unwrap_or_default(), problem, source, path))
    };
    for (name, provider) in &config.providers {
        if let Some(problem) = provider.problem(name) {
            return fault(problem, &|root| {
                Some(root.get("providers")?.get_ref().as_table()?.get_key_value(name.as_str())?.0.span())
            });
        }
    }
    for index in 0..config.models.len() {
        if let Some(problem) = model_problem(config, index) {
            return fault(problem, &|root| {
                Some(root.get("models")?.get_ref().get(index)?.get_ref().get("name")?.span())
            });
        }
    }
    Ok(())
}
