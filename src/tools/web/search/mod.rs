//! `search_web`.

mod engines;

use super::cache::Key;
use super::page::Page;
use super::{Web, with_links};
use crate::config::{Config, NetworkConfig, SearchConfig, SearchProvider};
use crate::engine::tool::{Class, Output, Plan, Touches};
use crate::net::{self, NetError};
use crate::secrets::Secret;
use crate::text::brief;
use crate::tools::{CallContext, Tool, ToolError, blocking};
use crate::vault::Vault;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::OnceCell;
use url::{Position, Url};

const TIME: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 2 << 20;

pub struct SearchWeb {
    web: Arc<Web>,
    config: SearchConfig,
    network: NetworkConfig,
    /// The owner chose the provider, so the address guard does not apply: a SearXNG is often local.
    client: OnceCell<reqwest::Client>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    // Brave takes no more than this.
    #[schemars(length(min = 1, max = 400))]
    query: String,
    #[serde(default)]
    fresh: bool,
}

impl SearchWeb {
    pub fn new(web: Arc<Web>, config: &Config) -> Self {
        Self { web, config: config.search.clone(), network: config.network.clone(), client: OnceCell::new() }
    }

    async fn search(&self, query: &str, cx: &CallContext) -> Result<String, ToolError> {
        let (config, vault) = (self.config.clone(), Vault::new(&cx.home));
        let (provider, base, key) = blocking(move || choose(&config, &vault)).await?;
        let failed =
            |why: &dyn std::fmt::Display| ToolError(format!("The search with {provider:?} failed: {why}."));
        let (server, network) = (base.clone(), self.network.clone());
        let build = || {
            blocking(move || {
                net::trusted_client(&server, &network).map_err(|error| ToolError(net::describe(error)))
            })
        };
        let request = provider.request(self.client.get_or_try_init(build).await?, &base, key.as_ref(), query);
        let response = request.timeout(TIME).send().await.map_err(|error| failed(&NetError::from(error)))?;
        let status = response.status();
        let body = net::read_body(response, MAX_ANSWER_BYTES).await.map_err(|error| failed(&error))?;
        let hits = blocking(move || Ok(provider.hits(status, &String::from_utf8_lossy(&body.bytes))))
            .await?
            .map_err(|why| failed(&why))?;
        let shown = hits.iter().filter_map(|hit| {
            let url = Url::parse(&hit.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
            Some(format!("- {}\n{url}\n  {}\n", brief(&hit.title, 200), brief(&hit.snippet, 500)))
        });
        let text: String = shown.take(engines::RESULTS).collect();
        Ok(if text.is_empty() { "No results. Try other words.".into() } else { text })
    }
}

/// The provider, its address and its key.
fn choose(config: &SearchConfig, vault: &Vault) -> Result<(SearchProvider, Url, Option<Secret>), ToolError> {
    use SearchProvider::*;
    let env = crate::home::process_env();
    let look_up = |name: &str| vault.look_up(name, &env).map_err(|error| ToolError(error.message));
    let has_key = |provider: &SearchProvider| {
        provider.key_variable().is_some_and(|name| look_up(name).is_ok_and(|key| key.is_some()))
    };
    let provider = config.provider.or(config.url.as_ref().map(|_| Searxng));
    let provider = provider.or_else(|| [Brave, Tavily].into_iter().find(has_key)).unwrap_or(Duckduckgo);
    let lacks = |what: &str| {
        ToolError(format!("Searching with {provider:?} needs {what}, which the user has not set."))
    };
    let base = config
        .url
        .clone()
        .map(|url| url.0)
        .or(provider.address())
        .ok_or_else(|| lacks("`url` under [search]"))?;
    let variable =
        provider.key_variable().map(|usual| config.api_key_env.as_ref().map_or(usual, |name| &name.0));
    Ok((provider, base, variable.map(|name| look_up(name)?.ok_or_else(|| lacks(name))).transpose()?))
}

impl Tool for SearchWeb {
    type Args = Args;
    const NAME: &'static str = "search_web";
    const DESCRIPTION: &'static str = "Search the web for titles, URLs and snippets.";
    const CLASS: Class = Class::ReadOnly;

    fn plan(&self, args: &Args, _: &CallContext) -> Result<Plan, ToolError> {
        let touches = if args.fresh { Touches::Unstamped } else { Touches::Nothing };
        Ok(Plan { title: args.query.clone(), touches, ..Plan::default() })
    }

    async fn run(&self, Args { query, fresh }: Args, cx: &CallContext) -> Result<Output, ToolError> {
        let query = crate::secrets::mask(query.trim());
        let key = Key { session: cx.session.clone(), tool: Self::NAME, request: query.to_string() };
        let page = match self.web.cache.get(&key).filter(|_| !fresh) {
            Some(page) => page,
            None => {
                let page = Arc::new(Page::new(self.search(&query, cx).await?, Vec::new()));
                self.web.cache.put(key, page.clone());
                page
            }
        };
        let text = page.part(0, cx.output_bytes)?.content;
        // Only the results' own URLs count as found, and not one that the query itself spelled out.
        let asked = super::exfiltration::percent_decoded(&query).to_lowercase();
        let is_echo = |url: &Url| {
            asked.contains(
                super::exfiltration::percent_decoded(&url[Position::BeforeHost..])
                    .to_lowercase()
                    .trim_end_matches('/'),
            )
        };
        let urls = text
            .lines()
            .filter(|line| line.starts_with("http"))
            .filter_map(|line| Url::parse(line.split('#').next()?).ok());
        Ok(with_links(Output::text(text), urls.filter(|url| !is_echo(url)).map(String::from).collect()))
    }
}
