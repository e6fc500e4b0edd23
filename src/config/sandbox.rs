//! `[sandbox]`.

use serde::Deserialize;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    pub enabled: bool,
    /// Further paths that commands may read.
    pub read: Vec<PathBuf>,
    /// Further paths that commands may write.
    pub write: Vec<PathBuf>,
    /// Further variables that commands get.
    pub env: Vec<String>,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self { enabled: true, read: Vec::new(), write: Vec::new(), env: Vec::new() }
    }
}
