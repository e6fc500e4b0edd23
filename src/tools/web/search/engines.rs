//! What each search provider is sent, and how its answer is read.

use crate::config::SearchProvider::{self, Brave, Duckduckgo, Searxng, Tavily};
use crate::secrets::Secret;
use dom_query::Document;
use reqwest::{Client, RequestBuilder, StatusCode, header};
use serde_json::{Value, json};
use url::Url;

pub const RESULTS: usize = 8;

pub struct Hit {
    pub title: String,
    pub url: String,
    pub snippet: String,
}

impl SearchProvider {
    pub fn key_variable(self) -> Option<&'static str> {
        match self {
            Brave => Some("BRAVE_API_KEY"),
            Tavily => Some("TAVILY_API_KEY"),
            Searxng | Duckduckgo => None,
        }
    }

    pub(super) fn address(self) -> Option<Url> {
        match self {
            Brave => "https://api.search.brave.com".parse().ok(),
            Tavily => "https://api.tavily.com".parse().ok(),
            Duckduckgo => "https://html.duckduckgo.com".parse().ok(),
            Searxng => None,
        }
    }

    pub(super) fn request(
        self,
        client: &Client,
        base: &Url,
        key: Option<&Secret>,
        query: &str,
    ) -> RequestBuilder {
        let at =
            |route| format!("{}/{route}", base.as_str().trim_end_matches('/').trim_end_matches("/search"));
        let key = key.map_or("", Secret::expose);
        match self {
            Brave => (client.get(at("res/v1/web/search")).header("X-Subscription-Token", key))
                .header(header::ACCEPT, "application/json")
                .query(&[("q", query), ("count", &RESULTS.to_string()), ("text_decorations", "false")]),
            Tavily => {
                (client.post(at("search")).bearer_auth(key).header(header::CONTENT_TYPE, "application/json"))
                    .body(json!({"query": query, "max_results": RESULTS}).to_string())
            }
            Searxng => client.get(at("search")).query(&[("q", query), ("format", "json")]),
            Duckduckgo => client.post(at("html/")).header(header::REFERER, at("")).form(&[
                ("q", query),
                ("b", ""),
                ("kl", "wt-wt"),
            ]),
        }
    }

    /// An answer that is not understood is an error, never "no results".
    pub(super) fn hits(self, status: StatusCode, body: &str) -> Result<Vec<Hit>, String> {
        match (self, status.as_u16()) {
            (Duckduckgo, 200 | 202) => duckduckgo(body),
            (_, 200) => self
                .listed(&serde_json::from_str(body).unwrap_or_default())
                .ok_or_else(|| "its answer holds no list of results".into()),
            (Searxng, 403) => {
                Err("it does not allow JSON. Its owner must add `json` to `search.formats` in settings.yml"
                    .into())
            }
            (Brave | Tavily, 401 | 403) => Err("it refused the key".into()),
            (_, 429) => Err("it is rate-limiting. Search less often".into()),
            _ => Err(format!("HTTP {status}: {}", crate::text::brief(&crate::secrets::mask(body), 300))),
        }
    }

    fn listed(self, answer: &Value) -> Option<Vec<Hit>> {
        let (results, snippet) = match self {
            // It leaves `web` out when nothing was found.
            Brave if answer["type"] == "search" && answer["web"].is_null() => return Some(Vec::new()),
            Brave => (&answer["web"]["results"], "description"),
            _ => (&answer["results"], "content"),
        };
        // Brave's texts are HTML.
        let text = |value: &Value| match value.as_str().unwrap_or_default() {
            html if self == Brave => Document::fragment(html).text().to_string(),
            plain => plain.into(),
        };
        let hit = |result: &Value| {
            Some(Hit {
                title: text(&result["title"]),
                url: result["url"].as_str()?.into(),
                snippet: text(&result[snippet]),
            })
        };
        Some(results.as_array()?.iter().filter_map(hit).collect())
    }
}

fn duckduckgo(html: &str) -> Result<Vec<Hit>, String> {
    let page = Document::from(html);
    if page.select("#challenge-form").exists() || !page.select("#links").exists() {
        return Err(
            "it answered with a captcha. The user can set BRAVE_API_KEY or TAVILY_API_KEY instead".into()
        );
    }
    let results = page.select("#links > .web-result:not(.result--ad)");
    let hits = results.iter().filter_map(|result| {
        let link = result.select_single("h2 a");
        // Links come either as they are or wrapped in its own redirect.
        let url = Url::parse("https://duckduckgo.com").ok()?.join(&link.attr("href")?).ok()?;
        let wrapped =
            url.query_pairs().find(|(name, _)| name == "uddg" && url.host_str() == Some("duckduckgo.com"));
        let url = wrapped.map_or_else(|| url.to_string(), |(_, target)| target.into());
        Some(Hit {
            title: link.text().to_string(),
            url,
            snippet: result.select_single(".result__snippet").text().to_string(),
        })
    });
    Ok(hits.collect())
}
