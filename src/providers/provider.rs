//! One provider: its address, key, deadlines and connections.

use super::classify::Fault;
use super::detect;
use super::exchange::Deadlines;
use super::listing::Listed;
use super::wires::{self, Wire};
use crate::config::presets::{self, Preset, PresetData};
use crate::config::{ErrorPhrases, NetworkConfig, ProviderConfig, WireKind};
use crate::engine::model::{Failure, FailureKind};
use crate::home::Env;
use crate::net;
use crate::protocol::ModelName;
use crate::secrets::Secret;
use futures_util::future::join_all;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use tokio::sync::{Mutex, OnceCell};
use url::Url;

/// For a request that runs no model.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that lasts longer than this under a request was not stale.
const STALE_WITHIN: Duration = Duration::from_secs(1);
const MAX_LOOKUP_BYTES: usize = 32 << 20;
const MAX_DESCRIPTIONS: usize = 32;
const MAX_ERROR_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub struct Provider {
    pub name: String,
    pub kind: WireKind,
    pub wire: &'static dyn Wire,
    pub base_url: Url,
    /// Where the key comes from, or would.
    pub key_variable: Option<String>,
    pub deadlines: Deadlines,
    pub phrases: ErrorPhrases,
    /// What its preset says.
    pub known: PresetData,
    /// Whether it is a well-known service itself, not a gateway to one.
    pub is_vendor: bool,
    /// It has refused to summarise reasoning, as OpenAI does for organisations that are not verified.
    pub withholds_summaries: AtomicBool,
    /// Whether its latest response left a connection to reuse.
    keeps_connections: AtomicBool,
    headers: HeaderMap,
    network: NetworkConfig,
    client: OnceCell<reqwest::Client>,
    /// When its latest health check ended, and how. It is locked during a check.
    checked: Mutex<Option<(Instant, Result<(), Failure>)>>,
}

/// Its name and address, less any password or query, which may hold a key.
impl std::fmt::Display for Provider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (origin, path) = (self.base_url.origin().ascii_serialization(), self.base_url.path());
        write!(f, "Provider `{}` ({origin}{})", self.name, path.trim_end_matches('/'))
    }
}

impl Provider {
    /// The error says, for a person, why it cannot be used.
    pub fn new(
        name: &str,
        entry: &ProviderConfig,
        network: &NetworkConfig,
        env: &Env,
    ) -> Result<Self, String> {
        let preset = entry.preset(name);
        let base_url = entry.base_url.as_ref().map(|url| url.0.clone()).or(preset.map(Preset::url));
        let mut base_url = base_url.ok_or_else(|| format!("Provider `{name}` needs a `base_url`."))?;
        let is_vendor = presets::hosting(&base_url).is_some();
        // Any server may go by the name `openai`; few are like OpenAI in more than the chat format.
        let preset = preset.filter(|preset| preset.name != "openai" || is_vendor || entry.preset.is_some());
        let known = preset.map(Preset::data).unwrap_or_default();
        // Gemini's route for OpenAI's clients.
        let is_compatible = base_url.path().trim_end_matches('/').ends_with("/openai");
        let kind = entry.kind.unwrap_or(if is_compatible { WireKind::Openai } else { known.kind });
        let wire = wires::of(kind);
        let path = match preset {
            Some(preset) if base_url.path() == "/" && kind == known.kind => preset.url().path().to_owned(),
            _ => base_url.path().to_owned(),
        };
        base_url.set_path(&wire.base_path(path.trim_end_matches('/')));

        let variables = detect::key_variables(name, entry);
        let key = variables.iter().find_map(|&variable| Some((variable, detect::value(env, variable)?)));
        let key_variable = key.map(|(variable, _)| variable).or(variables.first().copied());
        let mut headers = wire.headers();
        match (key, key_variable) {
            (Some((variable, key)), _) => headers.extend([key_header(wire, variable, &Secret::new(key))?]),
            (None, Some(variable)) if is_vendor || entry.api_key_env.is_some() => {
                return Err(format!(
                    "Provider `{name}` has no key. Export {variable} and try again, or enter it with `errand setup`."
                ));
            }
            _ => {}
        }
        Ok(Self {
            name: name.into(),
            kind,
            wire,
            key_variable: key_variable.map(Into::into),
            deadlines: Deadlines::new(entry, is_nearby(&base_url)),
            phrases: entry.errors.clone(),
            known,
            is_vendor,
            withholds_summaries: AtomicBool::new(false),
            keeps_connections: AtomicBool::new(false),
            base_url,
            headers,
            network: network.clone(),
            client: OnceCell::new(),
            checked: Mutex::default(),
        })
    }

    /// A digest of its address and key.
    pub fn account(&self) -> String {
        use sha2::{Digest, Sha256};
        let digest =
            self.headers.values().fold(Sha256::new_with_prefix(self.base_url.as_str()), Sha256::chain_update);
        hex::encode(&digest.finalize()[..8])
    }

    pub fn model_name(&self, id: &str) -> ModelName {
        format!("{}/{id}", self.name).into()
    }

    /// `route` goes after the base URL's path, and its query after the base URL's query.
    fn url(&self, route: &str) -> Url {
        let (path, query) = route.split_once('?').unwrap_or((route, ""));
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}/{path}", self.base_url.path().trim_end_matches('/')));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(url::form_urlencoded::parse(query.as_bytes()));
        }
        url
    }

    /// The client is built on first use, since reading the system's certificates is slow.
    pub async fn request(&self, method: Method, route: &str) -> Result<RequestBuilder, Fault> {
        let build = async || {
            let (url, network) = (self.base_url.clone(), self.network.clone());
            let build = move || net::trusted_client(&url, &network);
            match self.base_url.scheme() {
                "http" => build(),
                _ => tokio::task::spawn_blocking(build).await.expect("building a client does not panic"),
            }
        };
        let client = self.client.get_or_try_init(build).await?;
        Ok(client.request(method, self.url(route)).headers(self.headers.clone()))
    }

    /// Gives the response if its status is a success.
    pub async fn send(&self, route: &str, json: Option<Vec<u8>>) -> Result<Response, Fault> {
        let request = match json {
            Some(json) => {
                self.request(Method::POST, route).await?.header("content-type", "application/json").body(json)
            }
            None => self.request(Method::GET, route).await?,
        };
        Self::accepted(self.deliver(request).await?).await
    }

    pub async fn accepted(mut response: Response) -> Result<Response, Fault> {
        if response.status().is_success() {
            return Ok(response);
        }
        // The status stands even if the body never ends.
        let mut body = Vec::new();
        let _ =
            tokio::time::timeout(LOOKUP_TIMEOUT / 2, read(&mut response, &mut body, MAX_ERROR_BYTES)).await;
        Err(Fault::Refused {
            status: Some(response.status().as_u16()),
            headers: Box::new(std::mem::take(response.headers_mut())),
            body: String::from_utf8_lossy(&body).into(),
        })
    }

    /// A kept connection may close just as a request is written to it: llama.cpp closes its own after
    /// every stream, having promised to keep it. Such a request was never read, so it goes out again.
    async fn deliver(&self, request: RequestBuilder) -> reqwest::Result<Response> {
        let spare = request.try_clone().filter(|_| self.keeps_connections.load(Relaxed));
        let started = Instant::now();
        let response = match (request.send().await, spare) {
            (Err(error), Some(spare)) if !error.is_connect() && started.elapsed() < STALE_WITHIN => {
                spare.send().await
            }
            (response, _) => response,
        }?;
        let closes = response.headers().get("connection").is_some_and(|value| value == "close");
        self.keeps_connections.store(!closes, Relaxed);
        Ok(response)
    }

    pub async fn look_up(&self, route: &str) -> Result<Value, Fault> {
        self.ask(route, None).await
    }

    /// Asks a route that runs no model. An answer that is not JSON reads as null.
    async fn ask(&self, route: &str, json: Option<Vec<u8>>) -> Result<Value, Fault> {
        let ask = async {
            let mut response = self.send(route, json).await?;
            let mut body = Vec::new();
            read(&mut response, &mut body, MAX_LOOKUP_BYTES).await?;
            Ok(serde_json::from_slice(&body).unwrap_or_default())
        };
        tokio::time::timeout(LOOKUP_TIMEOUT, ask).await.unwrap_or(Err(Fault::NoAnswer(LOOKUP_TIMEOUT)))
    }

    pub async fn list(&self) -> Result<Vec<Listed>, Failure> {
        let body = self.look_up(self.wire.listing_route()).await;
        let mut listing = self.wire.listed(&body.map_err(|fault| fault.into_failure(self, None))?);
        if let Some((route, described)) = self.wire.description() {
            let describe = async |listed: &mut Listed| {
                let question = json!({"model": listed.id}).to_string();
                if let Ok(answer) = self.ask(route, Some(question.into())).await {
                    *listed = described(&listed.id, &answer);
                }
            };
            let vague = listing.iter_mut().filter(|listed| listed.facts.context_window.is_none());
            join_all(vague.take(MAX_DESCRIPTIONS).map(describe)).await;
        }
        Ok(listing)
    }

    pub async fn health(&self) -> Result<(), Failure> {
        self.health_within(Duration::ZERO).await
    }

    /// By a check that ended at most `age` ago. Thousands of calls may ask at once, and share one.
    pub async fn health_within(&self, age: Duration) -> Result<(), Failure> {
        let asked = Instant::now();
        let mut checked = self.checked.lock().await;
        if let Some((_, health)) = checked.as_ref().filter(|(ended, _)| *ended + age > asked) {
            return health.clone();
        }
        let health = self.check_health().await;
        checked.insert((Instant::now(), health)).1.clone()
    }

    async fn check_health(&self) -> Result<(), Failure> {
        let route = self.known.quirks.health_route.as_deref().unwrap_or(self.wire.listing_route());
        let Err(fault) = self.look_up(route).await else { return Ok(()) };
        // A server may have no listing, and a key may be allowed to call models but not to list them.
        let has_no_listing = matches!(&fault, Fault::Refused { status, body, .. }
            if matches!(status, Some(403 | 501)) || body.contains("Missing scopes"));
        let failure = fault.into_failure(self, None);
        match has_no_listing || failure.kind == FailureKind::Rejected {
            true => Ok(()),
            false => Err(failure),
        }
    }
}

fn key_header(wire: &dyn Wire, variable: &str, key: &Secret) -> Result<(HeaderName, HeaderValue), String> {
    let (name, text) = wire.key_header(key.expose());
    let value = HeaderValue::try_from(text).ok().filter(|_| key.expose().is_ascii());
    let mut value = value.ok_or_else(|| {
        format!("{variable} holds a line break or another character that no key has. Set it again.")
    })?;
    value.set_sensitive(true);
    Ok((HeaderName::from_static(name), value))
}

/// Reads to the end, or until `body` holds `max` bytes.
pub async fn read(response: &mut Response, body: &mut Vec<u8>, max: usize) -> reqwest::Result<()> {
    while body.len() < max
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(())
}

/// Whether a server is likely the owner's own, and so may be slow: hosted services use TLS.
fn is_nearby(url: &Url) -> bool {
    url.scheme() == "http" || url.domain().is_none_or(|name| name == "localhost" || name.ends_with(".local"))
}
