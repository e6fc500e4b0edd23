//! Outbound HTTP: the one place that builds clients.

mod address;
mod guarded;

pub use address::{Guard, Refusal};
pub use guarded::{Body, GuardedClient, NetError, read_body};

use crate::config::NetworkConfig;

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
    let mut builder = builder()
        .redirect(reqwest::redirect::Policy::none())
        // Reading the system's certificates takes longer than the rest of start-up.
        .tls_built_in_root_certs(server.scheme() == "https" || network.proxy.is_some());
    if is_loopback(server) && !network.proxy.as_ref().is_some_and(|proxy| is_loopback(&proxy.0)) {
        builder = builder.no_proxy();
    } else if let Some(proxy) = &network.proxy {
        builder =
            builder.proxy(reqwest::Proxy::all(proxy.0.as_str())?.no_proxy(reqwest::NoProxy::from_env()));
    }
    Ok(builder)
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
        .user_agent(concat!("errand/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(std::time::Duration::from_secs(10))
}

/// Why a request failed: the innermost cause, which never holds the URL and so never a token.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
