//! `config.toml`: parsed once, handed down in pieces.

mod budget;
mod chat;
pub mod edit;
mod error;
pub mod mcp;
mod media;
mod models;
mod network;
pub mod presets;
mod sandbox;
mod search;
mod values;

pub use budget::*;
pub use chat::*;
pub use error::ConfigError;
pub use media::*;
pub use models::*;
pub use network::*;
pub use sandbox::*;
pub use search::*;
pub use values::*;

use crate::engine::{Rules, ladder::RetryRules};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::net::SocketAddr;
use std::num::NonZero;
use std::path::Path;

const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub timezone: Zone,
    pub server: Server,
    pub providers: BTreeMap<String, ProviderConfig>,
    pub models: Vec<ModelConfig>,
    pub media: MediaConfig,
    pub routing: RoutingConfig,
    pub budget: Budget,
    pub retry: Retry,
    pub limits: Limits,
    pub sandbox: SandboxConfig,
    pub network: NetworkConfig,
    pub telegram: Option<ChatConfig>,
    pub discord: Option<ChatConfig>,
    pub search: SearchConfig,
    pub mcp: BTreeMap<mcp::McpName, mcp::McpConfig>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub listen: SocketAddr,
    /// Accepted as `Host` and `Origin`, beside the listening address.
    pub public_url: Option<HttpUrl>,
}

impl Default for Server {
    fn default() -> Self {
        Self { listen: ([127, 0, 0, 1], 17890).into(), public_url: None }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    pub rate_limit_waits_s: Vec<Seconds>,
    pub timeout_attempts: NonZero<u32>,
    pub timeout_wait_s: Seconds,
    pub cooldown_s: Seconds,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            rate_limit_waits_s: [5, 10, 15].map(Seconds::whole).into(),
            timeout_attempts: const { NonZero::new(3).unwrap() },
            timeout_wait_s: Seconds::whole(15),
            cooldown_s: Seconds::whole(1800),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub max_tool_iterations: NonZero<u32>,
    pub max_parallel_tools: NonZero<usize>,
    /// Fewer are taken where file descriptors would not last.
    pub max_active_runs: NonZero<usize>,
    /// Of all sessions together.
    pub saved_output_bytes: u64,
    pub file_history_bytes: u64,
    /// How long `POST /v1/send` holds before it returns a run that is still going.
    pub send_timeout_s: Seconds,
    pub pending_expiry_s: Seconds,
    /// For a call whose tool sets no time limit of its own.
    pub tool_timeout_s: Seconds,
    pub tool_output_bytes: AtLeast<1024>,
    /// Old turns are summarised at this size, or at 80% of the model's window if that is less.
    pub compact_at_tokens: AtLeast<2000>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_tool_iterations: const { NonZero::new(256).unwrap() },
            max_parallel_tools: const { NonZero::new(16).unwrap() },
            max_active_runs: const { NonZero::new(10_000).unwrap() },
            saved_output_bytes: 1 << 30,
            file_history_bytes: 1 << 30,
            send_timeout_s: Seconds::whole(600),
            pending_expiry_s: Seconds::whole(24 * 3600),
            tool_timeout_s: Seconds::whole(60),
            tool_output_bytes: AtLeast(32768),
            compact_at_tokens: AtLeast(200_000),
        }
    }
}

impl Config {
    /// Reads the file. Where there is none, everything has its default.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        match read(path) {
            Ok(bytes) => Self::parse(&crate::text::from_file(&bytes), path),
            Err(source) => Err(ConfigError::Unreadable { path: path.into(), source }),
        }
    }

    /// The part that the engine goes by.
    pub fn rules(&self) -> Rules {
        Rules {
            max_rounds: self.limits.max_tool_iterations.get(),
            max_parallel_tools: self.limits.max_parallel_tools.get(),
            compact_at_tokens: self.limits.compact_at_tokens.0 as u64,
            question_expiry: self.limits.pending_expiry_s.millis(),
            retry: RetryRules {
                waits: self.retry.rate_limit_waits_s.iter().map(|wait| wait.millis()).collect(),
                timeout_attempts: self.retry.timeout_attempts.get(),
                timeout_wait: self.retry.timeout_wait_s.millis(),
            },
            zone: self.timezone.get(),
        }
    }

    /// `path` only names the file in errors.
    pub fn parse(text: &str, path: &Path) -> Result<Self, ConfigError> {
        let config = toml::from_str(text).map_err(|error| ConfigError::from_toml(&error, text, path))?;
        models::check(&config, text, path)?;
        Ok(config)
    }
}

/// The file's bytes, of which a file that is missing has none.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        file => check_size(file?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?)?,
    }
    Ok(bytes)
}

fn check_size(bytes: usize) -> io::Result<()> {
    let too_large = || io::Error::other(format!("it may have at most {} MiB", MAX_BYTES >> 20));
    if bytes > MAX_BYTES { Err(too_large()) } else { Ok(()) }
}
