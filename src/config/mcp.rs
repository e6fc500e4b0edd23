//! `[mcp.NAME]`.

pub mod references;

use super::{HttpUrl, Seconds};
use crate::protocol::{McpOauth, McpServer};
use crate::text;
use serde::Deserialize;
use std::time::Duration;

pub const MAX_NAME_BYTES: usize = 32;

/// Long enough for `npx` or `uvx` to download a server.
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// It is part of tool names, where `__` ends it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct McpName(String);

impl McpName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The start of the names of its stored secrets.
    pub fn secret_prefix(&self) -> String {
        format!("MCP_{}_", references::as_variable(&self.0))
    }
}

impl std::fmt::Display for McpName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}

impl TryFrom<String> for McpName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric());
        if name.len() <= MAX_NAME_BYTES && name.split(['-', '_']).all(is_word) {
            return Ok(Self(name));
        }
        Err(format!(
            "`{}` cannot name an MCP server: use up to {MAX_NAME_BYTES} letters and digits, with a single - or _ between words",
            text::brief(&name, 50)
        ))
    }
}

/// A server's entry, checked.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "McpServer")]
pub struct McpConfig(McpServer);

impl std::ops::Deref for McpConfig {
    type Target = McpServer;

    fn deref(&self) -> &McpServer {
        &self.0
    }
}

/// No value is quoted in an error, since any may be a secret.
impl TryFrom<McpServer> for McpConfig {
    type Error = String;

    fn try_from(server: McpServer) -> Result<Self, String> {
        let McpServer { command, env, cwd, url, headers, oauth, .. } = &server;
        let is_bad_variable = |name: &String| name.is_empty() || name.contains(['=', '\0', ' ']);
        let is_bad_header = |(name, value): (&String, &String)| {
            http::HeaderName::try_from(name).is_err() || http::HeaderValue::try_from(value).is_err()
        };
        let faults = [
            (command.is_empty() == url.is_none(), "an MCP server needs either `command` or `url`"),
            (command.first().is_some_and(|program| program.trim().is_empty()), "`command` names no program"),
            (
                url.is_some() && (!env.is_empty() || cwd.is_some()),
                "`env` and `cwd` go with `command`, not `url`",
            ),
            (
                url.is_none() && (!headers.is_empty() || *oauth != McpOauth::default()),
                "`headers` and `oauth` go with `url`, not `command`",
            ),
            (cwd.as_ref().is_some_and(|cwd| !cwd.starts_with(['/', '~'])), "`cwd` must be an absolute path"),
            (env.keys().any(is_bad_variable), "a name in `env` is empty, or has a space or = in it"),
            (headers.iter().any(is_bad_header), "a name or value in `headers` is not valid in HTTP"),
            (oauth.client_secret.is_some() && oauth.client_id.is_none(), "`client_secret` needs `client_id`"),
        ];
        if let Some((_, fault)) = faults.iter().find(|(found, _)| *found) {
            return Err(fault.to_string());
        }
        if let Some(url) = url.as_ref().filter(|url| references::names_in(url).next().is_none()) {
            HttpUrl::try_from(url.clone()).map_err(|expected| format!("url: {expected}"))?;
        }
        for (key, seconds) in [("timeout_s", server.timeout_s), ("start_timeout_s", server.start_timeout_s)] {
            if seconds.is_some_and(|seconds| !Seconds::try_from(seconds).is_ok_and(|time| !time.0.is_zero()))
            {
                return Err(format!("{key}: expected more than 0 seconds, and at most a year"));
            }
        }
        Ok(Self(server))
    }
}

impl McpConfig {
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout_s.map(Duration::from_secs_f64)
    }

    pub fn start_timeout(&self) -> Duration {
        self.start_timeout_s.map_or(START_TIMEOUT, Duration::from_secs_f64)
    }

    /// Its command or URL, fit to be shown.
    pub fn target(&self) -> String {
        let shown = references::replace_secrets(&self.0, |_, _| "…".into());
        let quoted = |word: &String| {
            if word.is_empty() || word.contains(char::is_whitespace) {
                format!("{word:?}")
            } else {
                word.clone()
            }
        };
        shown.url.unwrap_or_else(|| shown.command.iter().map(quoted).collect::<Vec<_>>().join(" "))
    }

    /// Differs when the name has come to mean another server, or the same one set up otherwise.
    pub fn fingerprint(&self) -> String {
        let McpServer { command, env, cwd, url, headers, .. } = &self.0;
        digest(&serde_json::json!([command, env, cwd, url, headers]).to_string())
    }
}

/// Eight hexadecimal digits that stand for `text`.
pub fn digest(text: &str) -> String {
    text::digest(text, 4)
}
