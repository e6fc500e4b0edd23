//! A chat completions request, checked and put into Errand's terms.

use super::messages::{self, ChatMessage};
use super::reply::Delivery;
use super::{AGENT, AUTO};
use crate::engine::model::{ModelRequest, ToolChoice, ToolSpec};
use crate::engine::setup::{Mode, Stateless};
use crate::protocol::{Choice, Error, PermissionMode, Reasoning, SendRequest};
use crate::text;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::collections::HashSet;
use std::path::PathBuf;

/// These are for OpenAI's own records. They change no reply, and some providers refuse them.
const BOOKKEEPING: [&str; 4] = ["user", "safety_identifier", "metadata", "store"];

#[derive(Deserialize)]
pub struct ChatRequest {
    model: String,
    messages: Vec<ChatMessage>,
    tools: Option<Vec<Tool>>,
    #[serde(default)]
    tool_choice: Value,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
    reasoning_effort: Option<Effort>,
    prompt_cache_key: Option<String>,
    work_dir: Option<PathBuf>,
    permissions: Option<PermissionMode>,
    #[serde(flatten)]
    sampling: Map<String, Value>,
}

#[derive(Deserialize)]
struct StreamOptions {
    include_usage: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

#[derive(Deserialize)]
struct Tool {
    function: Option<Function>,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    description: Option<String>,
    parameters: Option<Map<String, Value>>,
}

impl ChatRequest {
    pub fn mode(&self) -> Mode {
        if self.model == AGENT { Mode::Agent } else { Mode::Router }
    }

    pub fn delivery(&self) -> Delivery {
        match (self.stream, &self.stream_options) {
            (Some(true), Some(StreamOptions { include_usage: Some(true) })) => Delivery::StreamWithUsage,
            (Some(true), _) => Delivery::Stream,
            _ => Delivery::Whole,
        }
    }

    pub fn translate(self) -> Result<(Stateless, SendRequest), Error> {
        let mode = self.mode();
        if mode == Mode::Router && (self.work_dir.is_some() || self.permissions.is_some()) {
            return Err(Error::bad_request(format!(
                "work_dir and permissions are for the model `{AGENT}`. No other runs Errand's tools."
            )));
        }
        let (system, messages) = messages::conversation(self.messages)?;
        let tools = tools(self.tools.unwrap_or_default())?;
        let request = ModelRequest {
            system: system.into(),
            messages,
            tool_choice: tool_choice(&self.tool_choice, &tools)?,
            tools: tools.into(),
            reasoning: None,
            cache_key: self.prompt_cache_key,
            sampling: sampling(self.sampling)?,
        };
        let terms = SendRequest {
            model: (![AGENT, AUTO].contains(&self.model.as_str())).then(|| Choice::Fixed(self.model.into())),
            reasoning: self.reasoning_effort.map(|effort| Choice::Fixed(effort.level())),
            work_dir: self.work_dir,
            permissions: self.permissions,
            ..SendRequest::default()
        };
        Ok((Stateless { mode, request }, terms))
    }
}

impl Effort {
    fn level(self) -> Reasoning {
        match self {
            Self::None => Reasoning::None,
            Self::Minimal | Self::Low => Reasoning::Low,
            Self::Medium => Reasoning::Medium,
            Self::High | Self::Xhigh | Self::Max => Reasoning::High,
        }
    }
}

fn tools(tools: Vec<Tool>) -> Result<Vec<ToolSpec>, Error> {
    let mut names = HashSet::new();
    let spec = |(index, tool): (usize, Tool)| {
        let refuse = |why| Err(Error::bad_request(format!("tools[{index}]: {why}.")));
        let Some(Function { name, description, parameters }) = tool.function else {
            return refuse("only tools of the type `function` are supported");
        };
        if name.is_empty() || !names.insert(name.clone()) {
            return refuse("every function needs a name of its own");
        }
        let parameters = parameters.map_or_else(|| json!({"type": "object"}), Value::Object);
        if parameters["type"].as_str().is_some_and(|kind| kind != "object") {
            return refuse("its parameters must be a schema of the type `object`");
        }
        Ok(ToolSpec { name, description: description.unwrap_or_default(), parameters })
    };
    tools.into_iter().enumerate().map(spec).collect()
}

fn tool_choice(choice: &Value, tools: &[ToolSpec]) -> Result<ToolChoice, Error> {
    let refuse = |why| Err(Error::bad_request(format!("tool_choice {why}.")));
    match (choice.as_str(), choice["function"]["name"].as_str()) {
        _ if choice.is_null() => Ok(ToolChoice::Auto),
        (Some("auto"), _) => Ok(ToolChoice::Auto),
        (Some("none"), _) => Ok(ToolChoice::Forbidden),
        (Some("required"), _) if tools.is_empty() => refuse("requires a call, but there are no tools"),
        (Some("required"), _) => Ok(ToolChoice::Required),
        (_, Some(name)) if tools.iter().any(|tool| tool.name == name) => Ok(ToolChoice::Named(name.into())),
        (_, Some(_)) => refuse("names a function that is not in tools"),
        _ => refuse("must be `auto`, `none`, `required` or one function"),
    }
}

/// The fields that go on to the provider. Those that Errand does not know are the provider's to judge.
fn sampling(mut fields: Map<String, Value>) -> Result<Map<String, Value>, Error> {
    fields.retain(|name, value| !value.is_null() && !BOOKKEEPING.contains(&name.as_str()));
    let mut passed = Map::new();
    for (name, value) in fields {
        let why = match name.as_str() {
            // These ask for no more than is given anyway.
            "n" if value == 1 => continue,
            "logprobs" | "top_logprobs" if value == false || value == 0 => continue,
            "modalities" if value == json!(["text"]) => continue,
            "n" => "must be 1. Send a request for each answer",
            "logprobs" | "top_logprobs" | "moderation" | "web_search_options" => "is not supported",
            "modalities" | "audio" => "is not supported: replies are text",
            "functions" | "function_call" => "is not supported. Use tools and tool_choice",
            "max_tokens" | "max_completion_tokens" if value.as_u64().is_none_or(|tokens| tokens == 0) => {
                "must be a whole number, 1 or more"
            }
            "temperature" | "top_p" if !value.is_number() => "must be a number",
            // Passing a misspelling on would run the task in another directory, or with other rights.
            _ if is_like(&name, "workdir") => "is not a field. Did you mean work_dir?",
            _ if is_like(&name, "permission") => "is not a field. Did you mean permissions?",
            _ => {
                passed.insert(name, value);
                continue;
            }
        };
        let stop = if why.ends_with('?') { "" } else { "." };
        return Err(Error::bad_request(format!("{} {why}{stop}", text::brief(&name, 100))));
    }
    Ok(passed)
}

fn is_like(name: &str, stem: &str) -> bool {
    name.to_lowercase().replace(['_', '-'], "").starts_with(stem)
}
