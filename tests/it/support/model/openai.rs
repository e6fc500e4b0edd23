//! The mock's wire format: OpenAI chat completions, streamed.

use super::script::{Answer, Ending};
use super::{Call, Message, Request, Role};
use crate::support::loopback::Incoming;
use serde_json::{Value, json};

pub const CHAT_PATH: &str = "/v1/chat/completions";
pub const MODELS_PATH: &str = "/v1/models";
pub const DONE: &str = "data: [DONE]\n\n";

/// One event of a stream, for use with `raw`.
pub fn chunk(delta: Value, finish_reason: Option<&str>) -> String {
    event(json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]), Value::Null)
}

fn event(choices: Value, usage: Value) -> String {
    let data = json!({"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "scripted",
        "choices": choices, "usage": usage});
    format!("data: {data}\n\n")
}

pub(super) fn models() -> Value {
    json!({"object": "list", "data": [{"id": "scripted", "object": "model", "created": 1, "owned_by": "test"}]})
}

pub(super) fn error(error: Value) -> Value {
    match error {
        Value::String(message) => json!({"error": {"message": message, "type": "error", "code": null}}),
        body => body,
    }
}

/// `number` counts the requests, and keeps the ids of calls apart.
pub(super) fn encode(answer: &Answer, request: &Request, number: usize) -> Vec<String> {
    let mut deltas: Vec<_> = answer.text.split_inclusive(' ').map(|word| json!({"content": word})).collect();
    for (index, (name, arguments)) in answer.calls.iter().enumerate() {
        let (start, rest) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
        deltas.push(json!({"tool_calls": [{"index": index, "id": format!("call_{number}_{index}"),
            "type": "function", "function": {"name": name, "arguments": start}}]}));
        deltas.push(json!({"tool_calls": [{"index": index, "function": {"arguments": rest}}]}));
    }
    if let Some(first) = deltas.first_mut() {
        first["role"] = "assistant".into();
    }
    let reason = match answer.ending {
        Ending::Complete if answer.calls.is_empty() => "stop",
        Ending::Complete => "tool_calls",
        Ending::OutputLimit => "length",
        Ending::Refusal => "content_filter",
    };
    let mut events: Vec<_> = deltas.into_iter().map(|delta| chunk(delta, None)).collect();
    events.push(chunk(json!({}), Some(reason)));
    if request.wants_usage {
        let tokens = answer.tokens;
        let usage = json!({"prompt_tokens": tokens.input, "completion_tokens": tokens.output,
            "total_tokens": tokens.input + tokens.output,
            "prompt_tokens_details": {"cached_tokens": tokens.cached}});
        events.push(event(json!([]), usage));
    }
    events.push(DONE.into());
    events
}

pub(super) fn decode(incoming: &Incoming) -> Result<Request, String> {
    let raw = String::from_utf8(incoming.body.clone()).map_err(|error| error.to_string())?;
    let body: Value = serde_json::from_str(&raw).map_err(|error| error.to_string())?;
    if body["stream"] != true {
        return Err("the request does not ask for a stream".into());
    }
    let tools = each(&body["tools"], |tool| Ok((tool_name(tool)?, tool.to_string())))?;
    if tools.is_empty() && !body["tool_choice"].is_null() {
        return Err("`tool_choice` is only allowed with `tools`".into());
    }
    let key = incoming.headers.get("authorization").and_then(|value| value.strip_prefix("Bearer "));
    Ok(Request {
        model: string(&body, "model")?,
        key: key.map(Into::into),
        tools,
        messages: each(&body["messages"], message)?,
        forbids_calls: body["tool_choice"] == "none",
        wants_usage: body["stream_options"]["include_usage"] == true,
        raw,
    })
}

fn message(value: &Value) -> Result<Message, String> {
    let role = match string(value, "role")?.as_str() {
        "system" | "developer" => Role::System,
        "user" => Role::User,
        "assistant" => Role::Assistant,
        "tool" => Role::Tool,
        other => return Err(format!("`{other}` is not a role")),
    };
    let (mut text, mut images) = (String::new(), Vec::new());
    match &value["content"] {
        Value::String(content) => text.push_str(content),
        Value::Null if role == Role::Assistant => {}
        Value::Array(parts) => {
            for part in parts {
                match string(part, "type")?.as_str() {
                    "text" => text.push_str(&string(part, "text")?),
                    "image_url" if role == Role::User => images.push(string(&part["image_url"], "url")?),
                    other => return Err(format!("a {role:?} message cannot hold `{other}`")),
                }
            }
        }
        other => return Err(format!("{other} is not the content of a {role:?} message")),
    }
    let call_id = value["tool_call_id"].as_str().map(Into::into);
    Ok(Message {
        role,
        text,
        images,
        calls: each(&value["tool_calls"], call)?,
        call_id,
        raw: value.to_string(),
    })
}

fn call(value: &Value) -> Result<Call, String> {
    let (id, arguments) = (string(value, "id")?, string(&value["function"], "arguments")?);
    if id.len() > 40 {
        return Err(format!("the call id {id} is longer than 40 characters"));
    }
    // Servers that render a chat template parse the arguments of past calls.
    if !serde_json::from_str(&arguments).is_ok_and(|arguments: Value| arguments.is_object()) {
        return Err(format!("the arguments of {id} are not a JSON object: {arguments}"));
    }
    Ok(Call { id, name: tool_name(value)?, arguments })
}

fn tool_name(tool: &Value) -> Result<String, String> {
    let name = string(&tool["function"], "name")?;
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if tool["type"] == "function" && plain && (1..=64).contains(&name.len()) {
        Ok(name)
    } else {
        Err(format!("not a function with a valid name: {tool}"))
    }
}

fn string(object: &Value, field: &str) -> Result<String, String> {
    object[field].as_str().map(Into::into).ok_or_else(|| format!("`{field}` is not a string in {object}"))
}

/// A list may be left out, but not be empty.
fn each<T>(list: &Value, read: impl Fn(&Value) -> Result<T, String>) -> Result<Vec<T>, String> {
    match list {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) if !items.is_empty() => items.iter().map(read).collect(),
        other => Err(format!("expected a list of one or more, found {other}")),
    }
}
