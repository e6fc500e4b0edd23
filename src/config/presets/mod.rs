//! Well-known providers. Each is a line here and a data file, which is parsed only when needed.

use super::{MediaConfig, ModelConfig, WireKind};
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Debug)]
pub struct Preset {
    pub name: &'static str,
    pub base_url: &'static str,
    /// Where its key is looked for, in order.
    pub key_variables: &'static [&'static str],
    data: &'static str,
}

macro_rules! presets {
    ($($name:literal, $base_url:literal, $keys:expr;)*) => {
        /// In the order of priority among providers that were found in the environment.
        pub const ALL: &[Preset] = &[$(Preset {
            name: $name,
            base_url: $base_url,
            key_variables: &$keys,
            data: include_str!(concat!($name, ".toml")),
        }),*];
    };
}

presets! {
    "anthropic", "https://api.anthropic.com/v1", ["ANTHROPIC_API_KEY"];
    "openai", "https://api.openai.com/v1", ["OPENAI_API_KEY"];
    "gemini", "https://generativelanguage.googleapis.com/v1beta", ["GEMINI_API_KEY"];
    "openrouter", "https://openrouter.ai/api/v1", ["OPENROUTER_API_KEY"];
    "deepseek", "https://api.deepseek.com", ["DEEPSEEK_API_KEY"];
    "xai", "https://api.x.ai/v1", ["XAI_API_KEY"];
    "mistral", "https://api.mistral.ai/v1", ["MISTRAL_API_KEY"];
    "groq", "https://api.groq.com/openai/v1", ["GROQ_API_KEY"];
    "nvidia", "https://integrate.api.nvidia.com/v1", ["NVIDIA_API_KEY"];
    "ollama", "http://127.0.0.1:11434", [];
    "llamacpp", "http://127.0.0.1:8080/v1", [];
    "lmstudio", "http://127.0.0.1:1234/v1", [];
    "vllm", "http://127.0.0.1:8000/v1", [];
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PresetData {
    pub kind: WireKind,
    /// Those with a tier are the provider's defaults.
    pub models: Vec<ModelConfig>,
    pub media: MediaConfig,
    pub quirks: Quirks,
    pub balance: Option<BalanceApi>,
}

/// Where a provider departs from the wire format that it speaks.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Quirks {
    /// The field by which it sends requests with one prefix to one cache.
    pub cache_key_field: Option<String>,
    /// Models whose ids begin so are cached only on request.
    pub cache_control_for: Option<String>,
    /// Its own names for sampling fields.
    pub renamed: BTreeMap<String, String>,
    pub lists_prices: bool,
    /// Instead of the listing.
    pub health_route: Option<String>,
    /// It switches thinking with a field of its own, and wants reasoning in every assistant message.
    pub is_deepseek: bool,
    /// It wants signed calls and simple schemas on its chat completions route too.
    pub is_gemini: bool,
    /// It wants call ids of nine letters and digits, no `stream_options`, and no user after a tool.
    pub is_mistral: bool,
}

/// The ways in which providers tell what credit remains.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BalanceApi {
    OpenRouter,
    DeepSeek,
}

impl Preset {
    pub fn data(&self) -> PresetData {
        toml::from_str(self.data).expect("the presets are tested")
    }

    pub fn url(&self) -> url::Url {
        self.base_url.parse().expect("the presets are tested")
    }

    /// Whether it is a service on the internet, not a program that people run themselves.
    pub fn is_hosted(&self) -> bool {
        self.base_url.starts_with("https:")
    }
}

/// Letter case and punctuation do not count: `llama.cpp` and `LM-Studio` are found.
pub fn named(name: &str) -> Option<&'static Preset> {
    let name = name.replace(['.', '-', '_', ' '], "");
    ALL.iter().find(|preset| preset.name.eq_ignore_ascii_case(&name))
}

/// The service at this URL's host.
pub fn hosting(url: &url::Url) -> Option<&'static Preset> {
    let host = url.host_str()?;
    ALL.iter().find(|preset| preset.is_hosted() && preset.base_url.split('/').nth(2) == Some(host))
}
