//! What is known of a model: its window, its ways of reasoning and its prices.

use crate::config::{LongPrompt, ModelConfig};
use crate::protocol::{Reasoning, Usage};

/// For a model that cannot be told not to reason.
pub const THINKING_LEVELS: [Reasoning; 3] = [Reasoning::Low, Reasoning::Medium, Reasoning::High];

/// What one source says. The fields mean what they do in `[[models]]`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub reasoning: Option<bool>,
    pub levels: Option<Vec<Reasoning>>,
    pub reasoning_budget: Option<bool>,
    pub prices: Option<Prices>,
}

/// Dollars per million tokens. Cached tokens with no price of their own cost what input does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    pub long_prompt: Option<LongPrompt>,
}

impl Facts {
    pub fn of(entry: &ModelConfig) -> Self {
        Self {
            context_window: entry.context_window.map(u64::from),
            max_output_tokens: entry.max_output_tokens.map(u64::from),
            reasoning: entry.reasoning.or(entry.reasoning_levels.as_ref().map(|levels| !levels.is_empty())),
            levels: entry.reasoning_levels.clone(),
            reasoning_budget: entry.reasoning_budget,
            prices: entry.input_price.zip(entry.output_price).map(|(input, output)| Prices {
                input: input.0,
                output: output.0,
                cache_read: entry.cache_read_price.map(|price| price.0),
                cache_write: entry.cache_write_price.map(|price| price.0),
                long_prompt: entry.long_prompt,
            }),
        }
    }

    /// With the gaps filled from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            context_window: self.context_window.or(other.context_window),
            max_output_tokens: self.max_output_tokens.or(other.max_output_tokens),
            reasoning: self.reasoning.or(other.reasoning),
            levels: self.levels.or(other.levels),
            reasoning_budget: self.reasoning_budget.or(other.reasoning_budget),
            prices: self.prices.or(other.prices),
        }
    }

    /// The level to send for the one wanted: the next higher that the model takes, else its highest.
    pub fn level(&self, wanted: Reasoning) -> Option<Reasoning> {
        let rank = |level: &Reasoning| *level as u8;
        let levels = self.levels.as_deref().unwrap_or(std::slice::from_ref(&wanted)).iter().copied();
        let higher = levels.clone().filter(|level| rank(level) >= rank(&wanted)).min_by_key(rank);
        higher.or(levels.max_by_key(rank)).filter(|_| self.reasoning == Some(true))
    }
}

/// A level in tokens, for the models that take it so.
pub fn budget(level: Reasoning) -> u64 {
    match level {
        Reasoning::None => 0,
        Reasoning::Low => 2048,
        Reasoning::Medium => 8192,
        Reasoning::High => 16384,
    }
}

impl Prices {
    pub fn cost(&self, usage: &Usage) -> f64 {
        let long = self.long_prompt.filter(|long| usage.input_tokens > long.above);
        let (input, output) =
            long.map_or((self.input, self.output), |long| (long.input_price.0, long.output_price.0));
        let rise = if self.input > 0.0 { input / self.input } else { 1.0 };
        let cached = |price: Option<f64>| price.map_or(input, |price| price * rise);
        let fresh = usage
            .input_tokens
            .saturating_sub(usage.cache_hit_tokens)
            .saturating_sub(usage.cache_write_tokens);
        let parts = [
            (fresh, input),
            (usage.cache_hit_tokens, cached(self.cache_read)),
            (usage.cache_write_tokens, cached(self.cache_write)),
            (usage.output_tokens, output),
        ];
        parts.iter().map(|&(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6
    }
}
