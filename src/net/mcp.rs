//! The client for MCP servers. rmcp needs a later reqwest than the chat libraries take.

use super::{CONNECT_TIMEOUT, Route, USER_AGENT};
use crate::config::NetworkConfig;
use reqwest_mcp::redirect::{Attempt, Policy};
use reqwest_mcp::{Client, NoProxy, Proxy};

const MAX_REDIRECTS: usize = 5;

/// To be called before this reqwest builds any client, as rmcp does for OAuth.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but every other client here uses it")]
pub fn prepare_tls() {
    // It fails only if it was done before.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Like [`super::trusted_client`]. It blocks while it reads the system's certificates.
pub fn client(server: &url::Url, network: &NetworkConfig) -> reqwest_mcp::Result<Client> {
    prepare_tls();
    let builder = Client::builder()
        .user_agent(USER_AGENT)
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(Policy::custom(follow));
    let needs_certificates = server.scheme() == "https" || network.proxy.is_some();
    let builder = if needs_certificates { builder } else { builder.tls_certs_only([]) };
    match Route::to(server, network) {
        Route::Direct => builder.no_proxy(),
        Route::Through(proxy) => builder.proxy(Proxy::all(proxy.as_str())?.no_proxy(NoProxy::from_env())),
        Route::Ambient => builder,
    }
    .build()
}

/// Starlette, which most Python servers use, redirects between `/mcp` and `/mcp/`.
fn follow(attempt: Attempt) -> reqwest_mcp::redirect::Action {
    let stays = attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
    let keeps_method = matches!(attempt.status().as_u16(), 307 | 308);
    if stays && keeps_method && attempt.previous().len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}
