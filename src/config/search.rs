//! `[search]`.

use super::{HttpUrl, VariableName};
use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SearchConfig {
    /// By default SearXNG if `url` is set, else the first whose key is there, else DuckDuckGo.
    pub provider: Option<SearchProvider>,
    /// The provider's address, without the path of its search route.
    pub url: Option<HttpUrl>,
    pub api_key_env: Option<VariableName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SearchProvider {
    Brave,
    Tavily,
    Searxng,
    Duckduckgo,
}
