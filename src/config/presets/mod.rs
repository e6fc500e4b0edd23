//! Well-known providers. Each is a line here and a data file, which is parsed only when needed.

use super::{ModelConfig, WireKind};
use serde::Deserialize;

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
    "openai", "https://api.openai.com/v1", ["OPENAI_API_KEY"];
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PresetData {
    pub kind: WireKind,
    /// Those with a tier are the provider's defaults.
    pub models: Vec<ModelConfig>,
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

pub fn named(name: &str) -> Option<&'static Preset> {
    ALL.iter().find(|preset| preset.name.eq_ignore_ascii_case(name))
}

/// The service at this URL's host.
pub fn hosting(url: &url::Url) -> Option<&'static Preset> {
    let host = url.host_str()?;
    ALL.iter().find(|preset| preset.is_hosted() && preset.base_url.split('/').nth(2) == Some(host))
}
