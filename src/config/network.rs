//! `[network]`.

use super::HttpUrl;
use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkConfig {
    /// The private addresses that tools may reach.
    pub allow_private: Vec<String>,
    /// For providers, never for tools.
    pub proxy: Option<HttpUrl>,
}
