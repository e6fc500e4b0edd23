//! `[providers.*]` and `[[models]]`.

use super::HttpUrl;
use crate::protocol::ModelName;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderConfig {
    pub kind: Option<WireKind>,
    pub base_url: Option<HttpUrl>,
    pub api_key_env: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WireKind {
    Openai,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    pub name: ModelName,
    pub tier: Option<Tier>,
    pub context_window: Option<u64>,
    /// Whether it takes a reasoning level.
    pub reasoning: Option<bool>,
    /// Dollars per million tokens.
    pub input_price: Option<f64>,
    pub output_price: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tier {
    S,
    #[default]
    A,
    B,
    C,
    /// Runs only when it is named.
    #[serde(rename = "pass")]
    Pass,
}
