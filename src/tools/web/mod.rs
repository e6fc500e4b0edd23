//! The web tools, and what they share: the guarded client, the cache and the exfiltration rule.

mod cache;
mod content;
mod download;
mod exfiltration;
mod fetch_page;
mod html;
mod http_request;
mod page;
mod placeholders;
mod search;

pub use download::DownloadFile;
pub use fetch_page::FetchPage;
pub use http_request::HttpRequest;
pub use search::SearchWeb;

use super::ToolError;
use crate::config::NetworkConfig;
use crate::engine::tool::Output;
use crate::net::{GuardedClient, NetError};
use exfiltration::Outbound;
use reqwest::{Method, Response, header};
use std::sync::Arc;
use tokio::sync::Semaphore;
use url::Url;

const MAX_REDIRECTS: usize = 10;
const MAX_URL_BYTES: usize = 8192;

pub struct Web {
    client: GuardedClient,
    cache: cache::Cache,
    /// Turns at converting a large page, which takes many times its size in memory.
    large_pages: Arc<Semaphore>,
}

/// Why there is no page.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Net(#[from] NetError),
    #[error("it did not finish loading within {0} seconds")]
    TooSlow(u64),
    /// The text may quote the server, so it counts as web content.
    #[error("{0}")]
    Answered(String),
}

impl Web {
    pub fn new(network: &NetworkConfig) -> Arc<Self> {
        let client = GuardedClient::new(network);
        Arc::new(Self { client, cache: cache::Cache::new(), large_pages: Semaphore::new(2).into() })
    }

    /// The URL that a model's argument stands for, if it may be requested at all.
    fn target(&self, text: &str) -> Result<Url, ToolError> {
        let text = text.trim();
        if text.len() > MAX_URL_BYTES {
            return Err(ToolError(format!("The URL is longer than {MAX_URL_BYTES} bytes.")));
        }
        let mut url = parse_url(text)?;
        exfiltration::refuse_secrets(text, &url)?;
        url.set_fragment(None);
        self.client.guard().check_url(&url).map_err(|refusal| ToolError(format!("Refused: {refusal}.")))?;
        Ok(url)
    }

    /// Sends a GET and follows its redirects.
    async fn get(&self, outbound: &Outbound<'_>, accept: &str) -> Result<Response, Failure> {
        let send = async |url: &Url| -> Result<Response, NetError> {
            Ok(self.client.request(Method::GET, url).await?.header(header::ACCEPT, accept).send().await?)
        };
        let mut url = outbound.url().clone();
        let mut response = send(&url).await?;
        for _ in 0..MAX_REDIRECTS {
            let Some(location) = location(&response) else { break };
            let stop = |why: &dyn std::fmt::Display| {
                Failure::Answered(format!("it redirects to {}: {why}", crate::text::brief(&location, 300)))
            };
            url = url.join(&location).map_err(|error| stop(&error))?;
            url.set_fragment(None);
            self.client.guard().check_url(&url).map_err(|refusal| stop(&refusal))?;
            if !outbound.may_follow(&url) {
                return Err(stop(&"your URL chose that host, so fetch it directly"));
            }
            response = send(&url).await.map_err(|error| stop(&error))?;
        }
        match location(&response) {
            Some(_) => Err(Failure::Answered(format!(
                "it redirects more than {MAX_REDIRECTS} times, probably in a loop. It may need cookies or a login"
            ))),
            None => Ok(response),
        }
    }
}

/// Where a response redirects to, if it does.
fn location(response: &Response) -> Option<String> {
    let is_redirect = matches!(response.status().as_u16(), 301 | 302 | 303 | 307 | 308);
    let location = response.headers().get(header::LOCATION).filter(|_| is_redirect)?;
    Some(String::from_utf8_lossy(location.as_bytes()).into())
}

fn parse_url(text: &str) -> Result<Url, ToolError> {
    let parsed = match Url::parse(text) {
        Err(url::ParseError::RelativeUrlWithoutBase) if text.starts_with(char::is_alphanumeric) => {
            Url::parse(&format!("https://{text}"))
        }
        parsed => parsed,
    };
    parsed.map_err(|error| {
        ToolError(format!("That is not a URL ({error}). Give a whole one, starting with https://."))
    })
}

/// Whether the request with these arguments goes to one of `hosts`, with no secret but `secrets`,
/// and none in the clear over the internet.
pub fn stays_within(args: &serde_json::Value, hosts: &[String], secrets: &[String]) -> bool {
    let Ok(url) = parse_url(args["url"].as_str().unwrap_or_default().trim()) else { return false };
    let bare = |host: &str| host.strip_prefix("www.").unwrap_or(host).trim_end_matches('.').to_owned();
    let (host, sent) = (bare(url.host_str().unwrap_or_default()), placeholders::names([&args.to_string()]));
    let is_local = url.domain().is_none()
        || !host.contains('.')
        || [".local", ".lan", ".internal", ".home.arpa"].iter().any(|ending| host.ends_with(ending));
    hosts.iter().any(|named| bare(named) == host)
        && sent.iter().all(|name| secrets.contains(name))
        && (sent.is_empty() || url.scheme() == "https" || is_local)
}

/// `links` stood in what it holds, so they may be fetched unasked.
fn with_links(mut output: Output, links: Vec<String>) -> Output {
    output.learned.links = links;
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_firing_sends_a_secret_unencrypted_only_to_an_address_or_a_local_name() {
        let hosts = ["api.example", "nas.lan", "10.0.0.5"].map(String::from);
        let allows =
            |url, body| stays_within(&serde_json::json!({"url": url, "body": body}), &hosts, &["KEY".into()]);
        for url in
            ["https://api.example/", "https://www.api.example./", "http://nas.lan/", "http://10.0.0.5/"]
        {
            assert!(allows(url, "{{secret:KEY}}"), "{url}");
        }
        assert!(allows("http://api.example/", "hello"));
        assert!(!allows("http://api.example/", "{{secret:KEY}}"));
    }
}
