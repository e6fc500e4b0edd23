//! `[sandbox]`.

use serde::{Deserialize, Deserializer, de::Error};
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    pub enabled: bool,
    pub backend: SandboxBackend,
    /// Further paths that commands may read.
    #[serde(deserialize_with = "full_paths")]
    pub read: Vec<PathBuf>,
    /// Further paths that commands may write.
    #[serde(deserialize_with = "full_paths")]
    pub write: Vec<PathBuf>,
    /// Further variables that commands get.
    #[serde(deserialize_with = "variable_names")]
    pub env: Vec<String>,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self { enabled: true, backend: SandboxBackend::Auto, read: vec![], write: vec![], env: vec![] }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SandboxBackend {
    /// The first of the others that works.
    Auto,
    Bubblewrap,
    Landlock,
}

fn full_paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    let paths = Vec::<PathBuf>::deserialize(deserializer)?;
    match paths.iter().find(|path| !path.is_absolute() && !path.starts_with("~")) {
        Some(path) => Err(Error::custom(format!(
            "expected a path that starts with / or ~/, found `{}`",
            path.display()
        ))),
        None => Ok(paths),
    }
}

fn variable_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let names = Vec::<String>::deserialize(deserializer)?;
    if names.iter().any(|name| name.is_empty() || name.contains(['=', '$', '*', ' '])) {
        return Err(Error::custom("expected only names of variables, such as \"DATABASE_URL\""));
    }
    Ok(names)
}
