//! Reads a request's sampling fields, which have their chat completions names, for the other formats.

use crate::providers::handover::Prompt;
use serde_json::{Map, Value, json};

#[derive(Clone, Copy)]
pub struct Sampling<'a>(&'a Map<String, Value>);

pub enum Format<'a> {
    AnyJson,
    /// Holds `schema`, and perhaps `name`, `description` and `strict`.
    Schema(&'a Value),
}

impl<'a> Sampling<'a> {
    pub fn of(prompt: &Prompt<'a>) -> Self {
        Self(prompt.sampling)
    }

    pub fn get(self, name: &str) -> Option<&'a Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    /// The fields that are set, each under the second name of its pair.
    pub fn renamed(self, names: &[(&str, &str)]) -> Map<String, Value> {
        let value = |name| match name {
            "max_tokens" => self.max_tokens().map(Value::from),
            "stop" => self.stops(),
            _ => self.get(name).cloned(),
        };
        names.iter().filter_map(|&(ours, theirs)| Some((theirs.into(), value(ours)?))).collect()
    }

    pub fn max_tokens(self) -> Option<u64> {
        self.get("max_completion_tokens").or(self.get("max_tokens"))?.as_u64()
    }

    /// Always a list.
    pub fn stops(self) -> Option<Value> {
        self.get("stop").map(|stop| if stop.is_array() { stop.clone() } else { json!([stop]) })
    }

    pub fn format(self) -> Option<Format<'a>> {
        let format = self.get("response_format")?;
        match format["type"].as_str()? {
            "json_schema" if format["json_schema"]["schema"].is_object() => {
                Some(Format::Schema(&format["json_schema"]))
            }
            "json_schema" | "json_object" => Some(Format::AnyJson),
            _ => None,
        }
    }
}
