//! The daemon's account of itself.

use super::ModelName;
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
    pub sandbox: String,
    /// How many questions are open.
    pub pending: usize,
    /// What is wrong, and how to mend it.
    pub problems: Vec<String>,
}
