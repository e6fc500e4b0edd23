//! A chat completions request.

use super::PRIVATE;
use crate::engine::model::ToolChoice;
use crate::providers::handover::{Part, Prompt, Said, Turn};
use crate::providers::model::Model;
use crate::providers::wires::json::{Body, DataUrl, Joined};
use serde::Serialize;
use serde_json::{Value, json};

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
    extra_content: Option<&'a Value>,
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
    let mut body = Body::new();
    body.set("model", model.name.id())
        .set("stream", true)
        .set("stream_options", json!({"include_usage": true}));
    if !prompt.tools.is_empty() {
        let tools = prompt.tools.iter().map(|tool| Tool {
            function: Function {
                name: &tool.name,
                description: tool.description,
                parameters: &tool.parameters,
            },
        });
        body.set("tools", tools.collect::<Vec<_>>());
    }
    body.set("messages", messages(prompt));
    let choice = match &prompt.tool_choice {
        ToolChoice::Auto => None,
        ToolChoice::Forbidden => Some(json!("none")),
        ToolChoice::Required => Some(json!("required")),
        ToolChoice::Named(name) => Some(json!({"type": "function", "function": {"name": name}})),
    };
    body.set_some("tool_choice", choice.filter(|_| !prompt.tools.is_empty()));
    if !prompt.sampling.contains_key("reasoning_effort") {
        body.set_some("reasoning_effort", prompt.reasoning);
    }
    for (name, value) in prompt.sampling.iter().filter(|(name, _)| !OWN_FIELDS.contains(&name.as_str())) {
        body.set(name, value);
    }
    body.finish()
}

fn messages<'a>(prompt: &'a Prompt) -> Vec<Message<'a>> {
    let mut messages = Vec::with_capacity(prompt.turns.len() + 1);
    if !prompt.system.is_empty() {
        messages.push(Message::System { content: prompt.system });
    }
    for turn in &prompt.turns {
        match turn {
            Turn::User(parts) => messages.push(Message::User { content: content(parts) }),
            Turn::Assistant(said) => messages.push(assistant(said)),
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

fn assistant<'a>(said: &'a Said) -> Message<'a> {
    let private = &said.private[PRIVATE];
    let calls = said.calls.iter().enumerate().map(|(position, call)| Call {
        id: &call.id,
        function: Invocation { name: &call.name, arguments: call.arguments.get() },
        extra_content: private["extra_content"].get(position).filter(|extra| !extra.is_null()),
    });
    Message::Assistant {
        content: Some(&*said.text).filter(|text| !text.is_empty() || said.calls.is_empty()),
        reasoning_content: private.get("reasoning_content").map(|_| said.reasoning),
        reasoning_details: private.get("reasoning_details"),
        tool_calls: calls.collect(),
    }
}
