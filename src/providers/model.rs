//! One model at one provider: what is known of it, and calling it.

use super::listing::Listed;
use super::provider::Provider;
use super::{exchange, handover};
use crate::config::{ModelConfig, Tier};
use crate::engine::model::{Delta, Failure, ModelRequest, Reply};
use crate::protocol::{ModelName, Usage};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Model {
    pub name: ModelName,
    pub tier: Tier,
    pub context_window: Option<u64>,
    /// Whether it takes a reasoning level.
    pub reasoning: bool,
    pub(super) facts: Facts,
    pub(super) provider: Arc<Provider>,
    pub(super) entry: ModelConfig,
}

/// What one source says of a model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Facts {
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub reasoning: Option<bool>,
    pub prices: Option<Prices>,
}

/// Dollars per million tokens. Cached tokens with no price of their own cost what input does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

impl Facts {
    fn of(entry: &ModelConfig) -> Self {
        Self {
            context_window: entry.context_window.map(u64::from),
            max_output_tokens: entry.max_output_tokens.map(u64::from),
            reasoning: entry.reasoning,
            prices: entry.input_price.zip(entry.output_price).map(|(input, output)| Prices {
                input: input.0,
                output: output.0,
                cache_read: entry.cache_read_price.map(|price| price.0),
                cache_write: entry.cache_write_price.map(|price| price.0),
            }),
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            context_window: self.context_window.or(other.context_window),
            max_output_tokens: self.max_output_tokens.or(other.max_output_tokens),
            reasoning: self.reasoning.or(other.reasoning),
            prices: self.prices.or(other.prices),
        }
    }
}

impl Model {
    pub(super) fn new(provider: &Arc<Provider>, entry: ModelConfig) -> Self {
        Self::from_sources(provider, entry, Facts::default())
    }

    pub(super) fn informed_by(&self, listed: &Listed) -> Self {
        Self::from_sources(&self.provider, self.entry.clone(), listed.facts)
    }

    /// The configuration wins over the provider's listing, and that over the bundled table.
    fn from_sources(provider: &Arc<Provider>, entry: ModelConfig, listed: Facts) -> Self {
        let bundled = provider.bundled.iter().find(|known| known.name.id() == entry.name.id());
        let facts = Facts::of(&entry).or(listed).or(bundled.map(Facts::of).unwrap_or_default());
        Self {
            name: entry.name.clone(),
            tier: entry.tier.or(bundled.and_then(|known| known.tier)).unwrap_or_default(),
            context_window: facts.context_window,
            reasoning: facts.reasoning.unwrap_or(false),
            facts,
            provider: provider.clone(),
            entry,
        }
    }

    /// One attempt. Dropping the future aborts it.
    pub async fn call(
        &self,
        request: &ModelRequest,
        on_delta: &mut dyn FnMut(Delta),
    ) -> Result<Reply, Failure> {
        let wire = self.provider.wire;
        let mut prompt = handover::hand_over(request, &self.name, wire.rules(self));
        prompt.reasoning = prompt.reasoning.filter(|_| self.reasoning);
        let draft = exchange::run(self, wire.encode(&prompt, self), on_delta).await;
        let draft = draft.map_err(|fault| fault.into_failure(&self.provider, Some((self, &prompt))))?;
        Ok(draft.into_reply(&self.name, &prompt))
    }

    /// In dollars: what the provider stated, else by the model's prices, if they are known.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        usage.cost_usd.or_else(|| {
            let prices = self.facts.prices?;
            let cached = usage.cache_hit_tokens.saturating_add(usage.cache_write_tokens);
            let parts = [
                (usage.input_tokens.saturating_sub(cached), prices.input),
                (usage.cache_hit_tokens, prices.cache_read.unwrap_or(prices.input)),
                (usage.cache_write_tokens, prices.cache_write.unwrap_or(prices.input)),
                (usage.output_tokens, prices.output),
            ];
            Some(parts.iter().map(|&(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6)
        })
    }

    /// Whether its provider answers. It is not billed, and takes 10 s at most.
    pub async fn health(&self) -> Result<(), Failure> {
        self.provider.health().await
    }
}
