//! `http_request`: one raw request. It follows no redirect, so a secret goes only where it was approved to.

use super::cache::Key;
use super::exfiltration::Outbound;
use super::page::{CUT_NOTE, MAX_BYTES, Page};
use super::placeholders::{self, Quoting, Values};
use super::{Web, with_links};
use crate::engine::tool::{Class, Need, Output, Plan, Risk, Touches};
use crate::net::{NetError, read_body};
use crate::protocol::Confirmation;
use crate::text::brief;
use crate::tools::{CallContext, Tool, ToolError, blocking};
use crate::vault::Vault;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Response};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use url::Url;

/// The client sets these, and a wrong one would send the request to another site than was approved.
const RESERVED: [&str; 5] = ["host", "content-length", "transfer-encoding", "connection", "upgrade"];
/// What a response's headers have to tell a model. Cookies are credentials, and are left out.
const SHOWN: [&str; 7] =
    ["content-type", "location", "link", "retry-after", "etag", "last-modified", "www-authenticate"];

pub struct HttpRequest(pub Arc<Web>);

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// Default GET
    method: Option<String>,
    url: String,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[schemars(length(max = 1_000_000))]
    body: Option<String>,
    /// Where to continue the long response to a GET
    offset: Option<usize>,
    /// Skip the 30-minute cache of GETs
    #[serde(default)]
    fresh: bool,
}

fn method(named: Option<&str>) -> Option<Method> {
    let known = [
        Method::GET,
        Method::HEAD,
        Method::POST,
        Method::PUT,
        Method::PATCH,
        Method::DELETE,
        Method::OPTIONS,
    ];
    known.into_iter().find(|method| method.as_str().eq_ignore_ascii_case(named.unwrap_or("GET").trim()))
}

fn only_reads(method: &Method) -> bool {
    matches!(*method, Method::GET | Method::HEAD)
}

impl Args {
    fn method(&self) -> Result<Method, ToolError> {
        method(self.method.as_deref()).ok_or_else(|| {
            ToolError::new("method is one of GET, HEAD, POST, PUT, PATCH, DELETE and OPTIONS.")
        })
    }

    fn secrets(&self) -> BTreeSet<String> {
        placeholders::names([&self.url].into_iter().chain(self.headers.values()).chain(&self.body))
    }

    fn headers(&self, values: &Values) -> Result<HeaderMap, ToolError> {
        let header = |(name, value): (&String, &String)| {
            let parsed = HeaderName::try_from(name).ok().filter(|name| !RESERVED.contains(&name.as_str()));
            let header = parsed.zip(HeaderValue::try_from(values.fill(value, Quoting::None)).ok());
            header.ok_or_else(|| {
                ToolError(format!("The header {} cannot be set, or not to that.", brief(name, 100)))
            })
        };
        self.headers.iter().map(header).collect()
    }
}

impl HttpRequest {
    /// The URL with a stand-in for each secret, which must not decide where the request goes.
    fn target(&self, args: &Args) -> Result<Url, ToolError> {
        let [url, other] = ["SECRET", "OTHER"]
            .map(|stand_in| self.0.target(&placeholders::replace(&args.url, |_| stand_in.into())));
        let url = url?;
        if url.origin() == other?.origin() {
            Ok(url)
        } else {
            Err(ToolError::new("A secret cannot be part of the host."))
        }
    }

    async fn send(&self, args: &Args, values: &Values) -> Result<(bool, Page), ToolError> {
        let (method, headers, address) =
            (args.method()?, args.headers(values)?, values.fill(args.url.trim(), Quoting::Url));
        let url = if args.secrets().is_empty() { self.target(args)? } else { super::parse_url(&address)? };
        let quoting =
            match headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default() {
                kind if kind.contains("json") => Quoting::Json,
                kind if kind.contains("urlencoded") => Quoting::Url,
                _ => Quoting::None,
            };
        let exchange = async {
            let mut request = self.0.client.request(method.clone(), &url).await?.headers(headers);
            if let Some(body) = args.body.as_ref().filter(|body| !body.is_empty() || !only_reads(&method)) {
                request = request.body(values.fill(body, quoting));
            }
            let response = request.send().await?;
            let encoding = super::content::stated_encoding(&response).unwrap_or(encoding_rs::UTF_8);
            Ok::<_, NetError>((
                response.status(),
                head(&response),
                encoding,
                read_body(response, MAX_BYTES).await?,
            ))
        };
        let unsure = if only_reads(&method) {
            ""
        } else {
            " The server may have acted on it; check before you repeat it."
        };
        let (status, head, encoding, body) =
            exchange.await.map_err(|error| ToolError(format!("The request failed: {error}.{unsure}")))?;
        let text = encoding.decode(&body.bytes).0;
        let text = match crate::text::head(&text, 8000).contains('\0') {
            true => format!(
                "[{} bytes that are not text. download_file saves such a response.]",
                body.bytes.len()
            ),
            false => text.into(),
        };
        let notes = body.is_cut.then(|| CUT_NOTE.into()).into_iter().collect();
        Ok((status.as_u16() < 400, Page::new(values.scrub(format!("{head}\n{text}")), notes)))
    }
}

fn head(response: &Response) -> String {
    let shown = response
        .headers()
        .iter()
        .filter(|(name, _)| SHOWN.contains(&name.as_str()) || name.as_str().contains("ratelimit"));
    let lines = shown.map(|(name, value)| format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes())));
    [format!("HTTP {}\n", response.status())].into_iter().chain(lines).collect()
}

impl Tool for HttpRequest {
    type Args = Args;
    const NAME: &'static str = "http_request";
    const DESCRIPTION: &'static str = "Make one raw HTTP request, for APIs. Redirects are not followed. \
        {{secret:NAME}} in the URL, a header or the body stands for a stored secret.";
    const CLASS: Class = Class::Changing;

    fn class(&self, args: &Value) -> Class {
        if method(args["method"].as_str()).as_ref().is_some_and(only_reads) {
            Class::ReadOnly
        } else {
            Class::Changing
        }
    }

    fn plan(&self, args: &Args, cx: &CallContext) -> Result<Plan, ToolError> {
        let (method, url, secrets) = (args.method()?, self.target(args)?, args.secrets());
        args.headers(&Values::load(&secrets, &Vault::new(&cx.home))?)?;
        let outbound = Outbound::new(&url, &cx.knowledge);
        // Headers and a body carry data out as well as a URL does.
        let says_more = !args.headers.is_empty() || args.body.as_ref().is_some_and(|body| !body.is_empty());
        let need = if only_reads(&method)
            && secrets.is_empty()
            && !(says_more && outbound.is_unvouched_host())
        {
            outbound.need(Self::NAME, cx)
        } else {
            let (origin, names) = (url.origin().ascii_serialization(), Vec::from_iter(secrets).join(", "));
            let unencrypted = if url.scheme() == "http" { ", unencrypted" } else { "" };
            let mut details: Vec<_> =
                args.headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
            details.extend(args.body.iter().map(|body| format!("Body: {body}")));
            details.extend(
                (!names.is_empty()).then(|| format!("It sends the secret {names} to {origin}{unencrypted}.")),
            );
            let scope = if names.is_empty() {
                format!("{method} {origin}")
            } else {
                format!("{method} {origin} with {names}")
            };
            let (summary, grant) = (format!("Send {method} {url}"), Some(cx.grant(Self::NAME, scope)));
            Need::Approval(Risk::Wide, Confirmation { summary, details, diff: None, grant })
        };
        let touches = if only_reads(&method) { Touches::Unstamped } else { Touches::Nothing };
        Ok(Plan { title: format!("{method} {url}"), need, touches })
    }

    async fn run(&self, args: Args, cx: &CallContext) -> Result<Output, ToolError> {
        let (method, url, secrets, vault) =
            (args.method()?, self.target(&args)?, args.secrets(), Vault::new(&cx.home));
        let key = Key {
            session: cx.session.clone(),
            tool: Self::NAME,
            request: format!("{:?}", (&args.url, &args.headers, &args.body)),
        };
        if !only_reads(&method) {
            self.0.cache.forget(&cx.session);
        }
        let (succeeded, page) = match self.0.cache.get(&key).filter(|_| method == Method::GET && !args.fresh)
        {
            Some(page) => (true, page),
            None => {
                let (succeeded, page) =
                    self.send(&args, &blocking(move || Values::load(&secrets, &vault)).await?).await?;
                let page = Arc::new(page);
                if succeeded && method == Method::GET {
                    self.0.cache.put(key, page.clone());
                }
                (succeeded, page)
            }
        };
        // Paging through any other response would repeat its request, so that is saved whole.
        let part = if method == Method::GET {
            page.part(args.offset.unwrap_or(0), cx.output_bytes)
        } else {
            page.part(0, usize::MAX)
        }?;
        let sent = format!("{:?} {:?}", args.headers, args.body);
        let links = Outbound::new(&url, &cx.knowledge)
            .also_sending(&sent)
            .links(crate::text::head(part.content, cx.output_bytes));
        Ok(with_links(
            Output { is_error: !succeeded, ..Output::text([part.content, &part.footer].concat()) },
            links,
        ))
    }
}
