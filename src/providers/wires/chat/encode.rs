//! A chat completions request.

use super::PRIVATE;
use crate::config::presets::Quirks;
use crate::engine::model::ToolChoice;
use crate::protocol::Reasoning;
use crate::providers::handover::{self, Part, Prompt, Said, Turn};
use crate::providers::model::Model;
use crate::providers::wires::gemini;
use crate::providers::wires::json::{Body, DataUrl, Joined};
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::borrow::Cow;

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_details: Option<&'a Value>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

/// Plain text wherever it will do, since not every server takes a list.
#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Joined<'a>),
    Parts(Vec<ContentPart<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: ImageUrl<'a> },
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: DataUrl<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Invocation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

/// Fields that a caller's `sampling` cannot replace.
const OWN_FIELDS: [&str; 7] = ["model", "messages", "tools", "tool_choice", "stream", "stream_options", "n"];

pub fn body(prompt: &Prompt, model: &Model) -> Vec<u8> {
    let quirks = model.quirks();
    let mut body = Body::new();
    body.set("model", model.name.id()).set("stream", true);
    body.set_some("stream_options", (!quirks.is_mistral).then(|| json!({"include_usage": true})));
    body.set_some("tools", tools(prompt.tools.iter())).set("messages", messages(prompt, quirks));
    let choice = tool_choice(prompt, |name| json!({"type": "function", "function": {"name": name}}));
    body.set_some("tool_choice", choice);

    let mut fields = Map::new();
    match prompt.reasoning {
        Some(Reasoning::None) if quirks.is_deepseek => {
            fields.insert("thinking".into(), json!({"type": "disabled"}))
        }
        Some(level) => fields.insert("reasoning_effort".into(), json!(level)),
        None => None,
    };
    fields.extend(quirks.cache_key_field.clone().zip(cache_key(prompt).map(Value::from)));
    if prompt.may_continue()
        && quirks.cache_control_for.as_ref().is_some_and(|id| model.name.id().contains(id))
    {
        fields.insert("cache_control".into(), json!({"type": "ephemeral"}));
    }
    for (name, value) in prompt.sampling {
        if !OWN_FIELDS.contains(&name.as_str()) && !value.is_null() {
            fields.insert(quirks.renamed.get(name).unwrap_or(name).clone(), value.clone());
        }
    }
    for (name, value) in fields {
        body.set(&name, value);
    }
    body.finish()
}

/// `None` for no tools: an empty list is refused.
pub fn tools<'a>(tools: impl Iterator<Item = &'a handover::Tool<'a>>) -> Option<impl Serialize> {
    let tools = tools.map(|tool| Tool {
        function: Function { name: &tool.name, description: tool.description, parameters: &tool.parameters },
    });
    Some(tools.collect::<Vec<_>>()).filter(|tools| !tools.is_empty())
}

/// OpenAI's two formats differ only in how they name one tool.
pub fn tool_choice(prompt: &Prompt, named: fn(&str) -> Value) -> Option<Value> {
    match &prompt.tool_choice {
        _ if prompt.tools.is_empty() => None,
        ToolChoice::Auto => None,
        ToolChoice::Forbidden => Some(json!("none")),
        ToolChoice::Required => Some(json!("required")),
        ToolChoice::Named(name) => Some(named(name)),
    }
}

/// A digest, since the key may name a chat or a person, and OpenAI takes 64 characters at most.
pub fn cache_key(prompt: &Prompt) -> Option<String> {
    prompt.cache_key.map(|key| crate::text::digest(key, 16))
}

fn messages<'a>(prompt: &'a Prompt, quirks: &Quirks) -> Vec<Message<'a>> {
    let mut messages = Vec::with_capacity(prompt.turns.len() + 1);
    if !prompt.system.is_empty() {
        messages.push(Message::System { content: prompt.system });
    }
    for turn in &prompt.turns {
        match turn {
            Turn::User(parts) => {
                if quirks.is_mistral && matches!(messages.last(), Some(Message::Tool { .. })) {
                    messages.push(Message::Assistant {
                        content: Some("I have the results."),
                        reasoning_content: None,
                        reasoning_details: None,
                        tool_calls: Vec::new(),
                    });
                }
                messages.push(Message::User { content: content(parts) });
            }
            Turn::Assistant(said) => messages.push(assistant(said, quirks)),
            Turn::Results(answers) => {
                messages.extend(answers.iter().map(|answer| Message::Tool {
                    tool_call_id: &answer.call_id,
                    content: &answer.result.text,
                }))
            }
        }
    }
    messages
}

fn content<'a>(parts: &'a [Part]) -> Content<'a> {
    if parts.iter().all(|part| matches!(part, Part::Text(_))) {
        return Content::Text(Joined(parts));
    }
    let parts = parts.iter().map(|part| match *part {
        Part::Text(text) => ContentPart::Text { text },
        Part::Image(image) => ContentPart::ImageUrl { image_url: ImageUrl { url: DataUrl(image) } },
    });
    Content::Parts(parts.collect())
}

fn assistant<'a>(said: &'a Said, quirks: &Quirks) -> Message<'a> {
    let private = &said.private[PRIVATE];
    let calls = said.calls.iter().enumerate().map(|(position, call)| Call {
        id: &call.id,
        function: Invocation { name: &call.name, arguments: call.arguments.get() },
        extra_content: match &private["extra_content"][position] {
            Value::Null if quirks.is_gemini && position == 0 => {
                Some(Cow::Owned(json!({"google": {"thought_signature": gemini::UNSIGNED}})))
            }
            Value::Null => None,
            extra => Some(Cow::Borrowed(extra)),
        },
    });
    Message::Assistant {
        content: Some(&*said.text).filter(|text| !text.is_empty() || said.calls.is_empty()),
        reasoning_content: match said.reasoning {
            // DeepSeek wants the field on other models' messages too, and not empty.
            "" => quirks.is_deepseek.then_some(" "),
            reasoning => private.get("reasoning_content").map(|_| reasoning),
        },
        reasoning_details: private.get("reasoning_details"),
        tool_calls: calls.collect(),
    }
}
