//! `tool.json`: what a tool is for, what it takes, and what it runs or sends.
//!
//! Nothing in it grants anything. What it asks for, such as the network, is put to a person.

use super::api::Api;
use crate::protocol::is_default;
use crate::text;
use crate::tools::command::MAX_TIMEOUT_S;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::path::Path;

pub const FILE: &str = "tool.json";

const MAX_BYTES: u64 = 64 << 10;
const MAX_DESCRIPTION_BYTES: usize = 2000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub description: String,
    /// A JSON Schema of the arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: Map<String, Value>,
    /// Whether its calls may run beside others.
    #[serde(default, skip_serializing_if = "is_default")]
    pub concurrent: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<Script>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api: Option<Api>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    /// A word that names a file in the tool's folder stands for that file.
    pub command: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub network: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub write_paths: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout_s: Option<f64>,
}

impl Manifest {
    pub fn schema(&self) -> Value {
        let mut schema = self.parameters.clone();
        schema.entry("type").or_insert("object".into());
        schema.into()
    }

    /// `name` is the tool's, and says which kind it must be unless it is in a pack.
    pub fn check(&self, name: &str) -> Result<(), String> {
        if !(1..=MAX_DESCRIPTION_BYTES).contains(&self.description.trim().len()) {
            return Err(format!("`description` must have from 1 to {MAX_DESCRIPTION_BYTES} bytes"));
        }
        if self.parameters.get("type").map_or(!self.parameters.is_empty(), |kind| kind != "object") {
            return Err(
                r#"`parameters` must be a JSON Schema, as in {"type":"object","properties":{...}}"#.into()
            );
        }
        match (&self.script, &self.api) {
            (Some(_), None) if name.starts_with("api_") => Err("a script's name begins with script_".into()),
            (None, Some(_)) if name.starts_with("script_") => {
                Err("an API tool's name begins with api_".into())
            }
            (Some(script), None) if script.command.is_empty() => {
                Err(r#"`command` is empty; give one such as ["python3","main.py"]"#.into())
            }
            (Some(Script { timeout_s: Some(seconds), .. }), None)
                if *seconds <= 0.0 || *seconds > MAX_TIMEOUT_S =>
            {
                Err(format!("`timeout_s` must be above 0 and at most {MAX_TIMEOUT_S}"))
            }
            (Some(_), None) => Ok(()),
            (None, Some(api)) => {
                api.check(|name| self.parameters.get("properties").is_some_and(|all| all.get(name).is_some()))
            }
            _ => Err("it needs either `script` or `api`".into()),
        }
    }

    /// Kept apart from `check`, since it is too slow to do for every tool at start-up.
    pub fn validator(&self) -> Result<jsonschema::Validator, String> {
        let broken = |error| format!("`parameters` is not a valid JSON Schema ({error})");
        jsonschema::validator_for(&self.schema()).map_err(broken)
    }
}

/// A manifest of a tool or of a pack. The error says what is wrong with it.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    let found = path.metadata().map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => "there is no such file".into(),
        _ => error.to_string(),
    })?;
    if !found.is_file() || found.len() > MAX_BYTES {
        return Err(format!("it must be a file of at most {} KiB", MAX_BYTES >> 10));
    }
    let json = text::from_file(&std::fs::read(path).map_err(|error| error.to_string())?);
    serde_json::from_str(&json).map_err(|error| text::brief(&error.to_string(), 300))
}

/// What goes into a manifest must be readable from it again.
pub fn written(manifest: &Manifest) -> Result<String, String> {
    let json = serde_json::to_string_pretty(manifest).expect("its keys are strings") + "\n";
    (json.len() as u64 <= MAX_BYTES)
        .then_some(json)
        .ok_or(format!("it is larger than {} KiB", MAX_BYTES >> 10))
}
