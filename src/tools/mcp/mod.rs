//! The tools of MCP servers.

mod connection;
mod content;
mod fault;
mod http;
mod listing;
mod meter;
pub mod oauth;
mod server;
mod stdio;
mod tool;

pub use server::Server;

use super::Registry;
use crate::config::mcp::references;
use crate::config::{Config, NetworkConfig};
use crate::home::{Env, Home};
use crate::protocol::McpServer;
use crate::secrets::Secret;
use crate::vault::Vault;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

/// The most that one message from a server may hold.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// What every server is run with.
pub struct Host {
    home: Arc<Home>,
    registry: Arc<Registry>,
    /// The daemon's own. Servers get only the standard variables of it.
    env: Env,
    network: NetworkConfig,
    /// For a server that sets none.
    timeout: Duration,
}

impl Host {
    pub fn new(home: Arc<Home>, registry: Arc<Registry>, env: Env, config: &Config) -> Self {
        Self { home, registry, env, network: config.network.clone(), timeout: config.limits.tool_timeout_s.0 }
    }
}

/// The entry with its secrets filled in. From here on they are masked, and so are those that were
/// typed into it as they are. Blocks on the disk.
fn reveal(server: &McpServer, home: &Home, env: &Env) -> Result<McpServer, String> {
    let (vault, mut values) = (Vault::new(home), BTreeMap::new());
    for name in references::names(server) {
        let secret = vault.look_up(&name, env).map_err(|error| error.message)?;
        let missing =
            || format!("it needs {name}, which is neither a stored secret nor a variable of the daemon");
        values.insert(name.clone(), secret.ok_or_else(missing)?);
    }
    references::replace_secrets(server, |_, typed| {
        Secret::new(typed);
        String::new()
    });
    Ok(references::fill(server, |name| values[name].expose().into()))
}

/// Runs `work` on the blocking pool.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?
}
