//! The daemon's account of itself.

use super::{Millis, ModelName};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    pub pid: u32,
    pub url: String,
    pub home: PathBuf,
    /// In the order that they would be tried.
    pub models: Vec<ModelName>,
    pub cooldowns: Vec<Cooldown>,
    pub sandbox: String,
    /// How many questions are open.
    pub pending: usize,
    /// What is wrong, and how to mend it.
    pub problems: Vec<String>,
}

/// A model that is passed over for a while, after a rate limit or a quota or key failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cooldown {
    pub model: ModelName,
    pub until: Millis,
    pub reason: String,
}
