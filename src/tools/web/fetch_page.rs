//! `fetch_page`: a URL as readable text.

use super::cache::Key;
use super::content::Content;
use super::exfiltration::Outbound;
use super::page::{MAX_BYTES, Page};
use super::{Failure, Web, with_links};
use crate::engine::tool::{Class, Output, Plan, Touches};
use crate::net::read_body;
use crate::text::brief;
use crate::tools::{CallContext, Tool, ToolError, blocking};
use reqwest::{Response, StatusCode, header};
use serde::Deserialize;
use std::sync::Arc;
use std::time::Duration;

const ACCEPT: &str = "text/markdown, text/html;q=0.9, */*;q=0.8";
/// For redirects, headers and body together.
const DOWNLOAD_TIME: Duration = Duration::from_secs(45);
const LARGE_PAGE_BYTES: usize = 512 << 10;
/// How much of an error page is shown.
const ERROR_BYTES: usize = 2000;

pub struct FetchPage(pub Arc<Web>);

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    url: String,
    /// Where to continue a long page
    offset: Option<usize>,
    /// Skip the 30-minute cache
    #[serde(default)]
    fresh: bool,
}

impl Tool for FetchPage {
    type Args = Args;
    const NAME: &'static str = "fetch_page";
    const DESCRIPTION: &'static str =
        "Read a web page or a PDF as Markdown, or text or JSON as it is. Copy links exactly.";
    const CLASS: Class = Class::ReadOnly;

    fn plan(&self, args: &Args, cx: &CallContext) -> Result<Plan, ToolError> {
        let url = self.0.target(&args.url)?;
        Ok(Plan {
            title: brief(url.as_str(), 200),
            need: Outbound::new(&url, &cx.knowledge).need(Self::NAME, cx),
            touches: if args.fresh { Touches::Unstamped } else { Touches::Nothing },
        })
    }

    async fn run(&self, args: Args, cx: &CallContext) -> Result<Output, ToolError> {
        let url = self.0.target(&args.url)?;
        let outbound = Outbound::new(&url, &cx.knowledge);
        let key = Key { session: cx.session.clone(), tool: Self::NAME, request: url.to_string() };
        let page = match self.0.cache.get(&key).filter(|_| !args.fresh) {
            Some(page) => page,
            None => match self.load(&outbound, cx).await {
                Ok(Loaded::Page(page)) => {
                    self.0.cache.put(key, page.clone());
                    page
                }
                Ok(Loaded::Error { status, page }) => {
                    let excerpt = page.excerpt(ERROR_BYTES.min(cx.output_bytes - status.len() - 2));
                    let output = Output::error(format!("{status}\n\n{excerpt}").trim_end());
                    return Ok(with_links(output, outbound.links(excerpt)));
                }
                Err(failure) => {
                    let text = format!("Could not read {}: {failure}.", brief(url.as_str(), 200));
                    return match failure {
                        Failure::Answered(_) => Ok(Output::error(text)),
                        Failure::Net(_) | Failure::TooSlow(_) => Err(ToolError(text)),
                    };
                }
            },
        };
        let part = page.part(args.offset.unwrap_or(0), cx.output_bytes)?;
        Ok(with_links(Output::text([part.content, &part.footer].concat()), outbound.links(part.content)))
    }
}

enum Loaded {
    Page(Arc<Page>),
    Error { status: String, page: Page },
}

impl FetchPage {
    async fn load(&self, outbound: &Outbound<'_>, cx: &CallContext) -> Result<Loaded, Failure> {
        let deadline = tokio::time::Instant::now() + DOWNLOAD_TIME;
        let response = before(deadline, self.0.get(outbound, ACCEPT)).await??;
        if !response.status().is_success() {
            let status = status_line(&response);
            // The status is worth telling even where its body cannot be read.
            let page = self.read(response, Vec::new(), LARGE_PAGE_BYTES, deadline, cx).await;
            let page = page.unwrap_or_else(|_| Page::new(String::new(), Vec::new()));
            return Ok(Loaded::Error { status, page });
        }
        // The client takes a user name and password out of the URL.
        let place = |url: &url::Url| (url.origin(), url[url::Position::BeforePath..].to_owned());
        let moved = (place(response.url()) != place(outbound.url()))
            .then(|| format!("Redirected to {}", brief(response.url().as_str(), 300)));
        let page = self.read(response, moved.into_iter().collect(), MAX_BYTES, deadline, cx).await?;
        Ok(Loaded::Page(page.into()))
    }

    async fn read(
        &self,
        response: Response,
        notes: Vec<String>,
        max: usize,
        deadline: tokio::time::Instant,
        cx: &CallContext,
    ) -> Result<Page, Failure> {
        let content = Content::of(&response).map_err(Failure::Answered)?;
        let body = before(deadline, read_body(response, max)).await??;
        let turn = match body.bytes.len() > LARGE_PAGE_BYTES {
            true => self.0.large_pages.clone().acquire_owned().await.ok(),
            false => None,
        };
        let cancel = cx.cancel.clone();
        let convert = move || {
            let _turn = turn;
            content.read(body, notes, &cancel).map_err(ToolError)
        };
        blocking(convert).await.map_err(|error| Failure::Answered(error.0))
    }
}

async fn before<T>(deadline: tokio::time::Instant, work: impl Future<Output = T>) -> Result<T, Failure> {
    tokio::time::timeout_at(deadline, work).await.map_err(|_| Failure::TooSlow(DOWNLOAD_TIME.as_secs()))
}

fn status_line(response: &Response) -> String {
    let status: StatusCode = response.status();
    let line = format!("HTTP {} {}", status.as_u16(), status.canonical_reason().unwrap_or("error"));
    match response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()) {
        Some(wait) => format!("{line} (Retry-After: {})", brief(wait, 40)),
        None => line,
    }
}
