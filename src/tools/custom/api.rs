//! The request of an API tool, and making the arguments of `http_request` from it.

use super::template;
use crate::protocol::is_default;
use crate::tools::ToolError;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
const FORM: &str = "application/x-www-form-urlencoded";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Api {
    /// Default GET
    #[serde(default, skip_serializing_if = "is_default")]
    method: String,
    /// Here and below, {{NAME}} is an argument and {{secret:NAME}} a stored secret
    url: String,
    #[serde(default, skip_serializing_if = "is_default")]
    query: Map<String, Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    headers: BTreeMap<String, String>,
    /// JSON, or a string for any other format
    #[serde(default, skip_serializing_if = "is_default")]
    body: Value,
}

impl Api {
    fn method(&self) -> String {
        if self.method.is_empty() { "GET".into() } else { self.method.to_uppercase() }
    }

    pub fn line(&self) -> String {
        format!("{} {}", self.method(), self.url)
    }

    pub fn check(&self, is_parameter: impl Fn(&str) -> bool) -> Result<(), String> {
        if !METHODS.contains(&&*self.method()) {
            return Err(format!("`method` must be one of {}", METHODS.join(", ")));
        }
        if let Some(unknown) = template::arguments(&json!(self).to_string()).find(|name| !is_parameter(name))
        {
            return Err(format!("{{{{{unknown}}}}} is not among the `properties` of `parameters`"));
        }
        if self.url.contains(char::is_control) {
            return Err("`url` must be one line".into());
        }
        let start = template::fixed_start(&self.url);
        let Some(rest) = ["https://", "http://"].iter().find_map(|scheme| start.strip_prefix(scheme)) else {
            return Err("`url` must begin with https:// or http://".into());
        };
        // A grant is for one host, whatever the arguments. A parser skips further slashes before it.
        if start != self.url && !rest.trim_start_matches(['/', '\\']).contains(['/', '?']) {
            return Err("no argument can be part of the host in `url`".into());
        }
        Ok(())
    }

    pub fn request(&self, args: &Value) -> Result<Value, ToolError> {
        let mut headers = Map::new();
        for (name, value) in &self.headers {
            headers.extend(
                template::text(value, args, str::to_owned)?.map(|value| (name.clone(), value.into())),
            );
        }
        let kind = self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        let filled = match &self.body {
            Value::String(body) if !template::is_one_argument(body) => {
                template::text(body, args, escape_for(kind.map_or("", |(_, kind)| kind), body))?
                    .map(Value::String)
            }
            body => template::json(body, args)?,
        };
        let body = match (filled, kind) {
            (None | Some(Value::Null), _) => None,
            (Some(Value::String(text)), _) => Some(text),
            (Some(Value::Object(fields)), Some((_, kind))) if kind.to_lowercase().starts_with(FORM) => {
                Some(form(&fields))
            }
            (Some(json), _) => {
                headers.extend(kind.is_none().then(|| ("Content-Type".into(), "application/json".into())));
                Some(json.to_string())
            }
        };
        Ok(
            json!({"method": self.method(), "url": self.address(args)?, "headers": headers, "body": body, "fresh": true}),
        )
    }

    fn address(&self, args: &Value) -> Result<String, ToolError> {
        let path = self.url.split('?').next().unwrap_or_default();
        // Encoding cannot keep these from leading to another resource.
        if let Some(name) =
            template::arguments(path).find(|name| matches!(args[name].as_str(), Some("" | "." | "..")))
        {
            return Err(ToolError(format!("{name} is part of a path, so it cannot be empty or just dots.")));
        }
        let url = template::text(&self.url, args, encoded)?.ok_or_else(|| {
            let needed: Vec<_> = template::arguments(&self.url).collect();
            ToolError(format!("The URL needs these arguments: {}.", needed.join(", ")))
        })?;
        let query = template::json(&self.query.clone().into(), args)?;
        Ok(match query.as_ref().and_then(Value::as_object).map(form).unwrap_or_default().as_str() {
            "" => url,
            query => format!("{url}{}{query}", if url.contains('?') { '&' } else { '?' }),
        })
    }
}

/// How an argument is written in a body that is a string: by its stated type, or else by its start.
fn escape_for(kind: &str, body: &str) -> fn(&str) -> String {
    let (kind, body) = (kind.to_lowercase(), body.trim_start());
    let looks_like_json = body.starts_with('[') || (body.starts_with('{') && !body.starts_with("{{"));
    if kind.starts_with(FORM) {
        encoded
    } else if kind.contains("json") || (kind.is_empty() && looks_like_json) {
        |text| {
            let quoted = Value::from(text).to_string();
            quoted.get(1..quoted.len() - 1).unwrap_or_default().into()
        }
    } else if kind.contains("xml") || (kind.is_empty() && body.starts_with('<')) {
        |text| {
            let entities = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&apos;")];
            entities.iter().fold(text.to_owned(), |text, (sign, entity)| text.replace(sign, entity))
        }
    } else {
        str::to_owned
    }
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Fields as in a query. References to secrets stay as they are, for `http_request` to find.
fn form(fields: &Map<String, Value>) -> String {
    let pairs = fields.iter().flat_map(|(name, value)| {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        values.iter().map(move |value| format!("{}={}", encoded(name), encoded(&template::spelled(value))))
    });
    let (all, opening) = (pairs.collect::<Vec<_>>().join("&"), encoded("{{secret:"));
    let mut pieces = all.split(&opening);
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |form, piece| form + "{{secret:" + &piece.replacen(&encoded("}}"), "}}", 1))
}
