//! The client for URLs that a model chose. It connects only where the address guard admits.

use super::{Guard, Refusal};
use crate::config::NetworkConfig;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Method, RequestBuilder, Response};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::OnceCell;
use url::Url;

/// The longest that a server may send nothing.
const SILENCE: Duration = Duration::from_secs(20);

/// Its text holds nothing that a server wrote.
#[derive(Debug, thiserror::Error)]
pub enum NetError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the server stopped answering")]
    Stalled,
    #[error("{0}")]
    Failed(String),
}

impl From<reqwest::Error> for NetError {
    fn from(error: reqwest::Error) -> Self {
        if let Some(refusal) = super::causes(&error).find_map(|cause| cause.downcast_ref::<Refusal>()) {
            return refusal.clone().into();
        }
        if error.is_timeout() {
            return Self::Stalled;
        }
        // After a semicolon, rustls lists the names in the server's certificate.
        Self::Failed(super::describe(error).split(';').next().unwrap_or_default().into())
    }
}

/// Costs nothing until its first request.
pub struct GuardedClient {
    guard: Arc<Guard>,
    /// Kept apart so that plain HTTP never waits for the system's certificates to be read.
    http: OnceCell<Client>,
    https: OnceCell<Client>,
}

impl GuardedClient {
    pub fn new(network: &NetworkConfig) -> Self {
        Self {
            guard: Guard::new(&network.allow_private).into(),
            http: OnceCell::new(),
            https: OnceCell::new(),
        }
    }

    pub fn guard(&self) -> &Guard {
        &self.guard
    }

    /// Starts one request. It follows no redirect, so that each hop comes through here.
    pub async fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder, NetError> {
        // An IP literal never reaches the resolver.
        self.guard.check_url(url)?;
        let is_tls = url.scheme() == "https";
        let build = || async {
            let builder = super::builder()
                // A proxy would resolve names itself, out of the guard's sight.
                .no_proxy()
                .redirect(reqwest::redirect::Policy::none())
                .dns_resolver(Arc::new(Resolver(self.guard.clone())))
                .read_timeout(SILENCE)
                .tls_built_in_root_certs(is_tls);
            let built = tokio::task::spawn_blocking(|| builder.build()).await;
            built.map_err(|error| NetError::Failed(error.to_string()))?.map_err(NetError::from)
        };
        let client = if is_tls { &self.https } else { &self.http };
        Ok(client.get_or_try_init(build).await?.request(method, url.clone()))
    }
}

/// Hands the connector only admitted addresses, so a name cannot change between check and use.
struct Resolver(Arc<Guard>);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.0.clone();
        Box::pin(async move {
            let name = name.as_str();
            let found = tokio::net::lookup_host((name, 0)).await?;
            let admitted: Vec<_> = found.filter(|found| guard.admits(Some(name), found.ip())).collect();
            if admitted.is_empty() {
                return Err(Refusal::Private(name.into()).into());
            }
            Ok(Box::new(admitted.into_iter()) as Addrs)
        })
    }
}

pub struct Body {
    pub bytes: Vec<u8>,
    /// Whether the server had more to send.
    pub is_cut: bool,
}

/// Reads at most `max` bytes, counted after decompression.
pub async fn read_body(mut response: Response, max: usize) -> Result<Body, NetError> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        let room = max - bytes.len();
        bytes.extend_from_slice(&chunk[..chunk.len().min(room)]);
        if chunk.len() > room {
            return Ok(Body { bytes, is_cut: true });
        }
        // A compressed body can be ready for a long time on end, and other calls share the thread.
        tokio::task::coop::consume_budget().await;
    }
    Ok(Body { bytes, is_cut: false })
}
