//! Outbound HTTP: the one place that builds clients.

mod address;
mod guarded;
pub mod mcp;

pub use address::{Guard, Refusal};
pub use guarded::{Body, GuardedClient, NetError, read_body};

use crate::config::NetworkConfig;

const USER_AGENT: &str = concat!("errand/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

/// A client for a server that the owner configured, such as a provider. It goes through
/// `network.proxy`, else through the proxy that the environment names, and follows no redirect,
/// which would carry a key to another host. A server on this machine is reached directly, unless
/// `network.proxy` is on this machine too.
pub fn trusted_client(server: &url::Url, network: &NetworkConfig) -> reqwest::Result<reqwest::Client> {
    trusted(server, network)?.build()
}

/// A [`trusted_client`] for a WebSocket, whose handshake needs HTTP/1.1.
pub fn upgrading_client(server: &url::Url, network: &NetworkConfig) -> reqwest::Result<reqwest::Client> {
    trusted(server, network)?.http1_only().build()
}

fn trusted(server: &url::Url, network: &NetworkConfig) -> reqwest::Result<reqwest::ClientBuilder> {
    let builder = builder()
        .redirect(reqwest::redirect::Policy::none())
        // Reading the system's certificates takes longer than the rest of start-up.
        .tls_built_in_root_certs(server.scheme() == "https" || network.proxy.is_some());
    Ok(match Route::to(server, network) {
        Route::Direct => builder.no_proxy(),
        Route::Through(proxy) => {
            builder.proxy(reqwest::Proxy::all(proxy.as_str())?.no_proxy(reqwest::NoProxy::from_env()))
        }
        Route::Ambient => builder,
    })
}

enum Route<'a> {
    Direct,
    Through(&'a url::Url),
    /// As the environment says.
    Ambient,
}

impl<'a> Route<'a> {
    fn to(server: &url::Url, network: &'a NetworkConfig) -> Self {
        let proxy = network.proxy.as_ref().map(|proxy| &proxy.0);
        if is_loopback(server) && !proxy.is_some_and(is_loopback) {
            return Self::Direct;
        }
        proxy.map_or(Self::Ambient, Self::Through)
    }
}

fn is_loopback(url: &url::Url) -> bool {
    let is_here = |ip: std::net::IpAddr| ip.to_canonical().is_loopback() || ip.is_unspecified();
    match url.host() {
        Some(url::Host::Ipv4(ip)) => is_here(ip.into()),
        Some(url::Host::Ipv6(ip)) => is_here(ip.into()),
        _ => url.domain().is_some_and(|name| name.rsplit('.').next() == Some("localhost")),
    }
}

fn builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .user_agent(USER_AGENT)
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_max_idle_per_host(crate::capacity::get().idle_connections)
}

/// Why a request failed: the innermost cause, which never holds the URL and so never a token.
pub fn describe(error: reqwest::Error) -> String {
    causes(&error.without_url()).last().map(ToString::to_string).unwrap_or_default()
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source())
}
