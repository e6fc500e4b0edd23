//! A client's messages as a conversation that every provider takes.

use crate::engine::conversation::{Assistant, Image, Message, ToolCall, ToolResult};
use crate::protocol::Error;
use crate::text;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Arc;

/// Stands for the model behind a client's assistant messages. No model has this name, so each takes
/// them for another's, whose reasoning signatures it does not expect.
const CLIENT: &str = "client";

#[derive(Deserialize)]
pub struct ChatMessage {
    role: Speaker,
    #[serde(default)]
    content: Value,
    refusal: Option<String>,
    tool_calls: Option<Vec<Call>>,
    tool_call_id: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Speaker {
    System,
    Developer,
    User,
    Assistant,
    Tool,
}

#[derive(Deserialize)]
struct Call {
    id: String,
    function: Invocation,
}

#[derive(Deserialize)]
struct Invocation {
    name: String,
    arguments: String,
}

/// The system text, gathered from wherever it stands since most providers take it only first, and
/// the other messages.
pub fn conversation(messages: Vec<ChatMessage>) -> Result<(String, Vec<Arc<Message>>), Error> {
    let mut reader = Reader::default();
    for (index, message) in messages.into_iter().enumerate() {
        reader.read(message).map_err(|why| Error::bad_request(format!("messages[{index}]: {why}.")))?;
    }
    reader.close_round().map_err(|why| Error::bad_request(format!("messages: {why}.")))?;
    if reader.messages.is_empty() {
        return Err(Error::bad_request("messages must hold a user message."));
    }
    Ok((reader.system.join("\n\n"), reader.messages))
}

#[derive(Default)]
struct Reader {
    system: Vec<String>,
    messages: Vec<Arc<Message>>,
    /// The calls of the latest assistant message. Results may come in any order, and leave in this.
    calls: Vec<ToolCall>,
    /// By call id.
    results: HashMap<String, Option<String>>,
}

impl Reader {
    fn read(&mut self, message: ChatMessage) -> Result<(), String> {
        let (text, images) = content(message.content, message.role)?;
        match message.role {
            Speaker::System | Speaker::Developer => self.system.push(text),
            Speaker::User => {
                self.close_round()?;
                self.messages.push(Message::User { text, images }.into());
            }
            Speaker::Assistant => {
                self.close_round()?;
                let text = if text.is_empty() { message.refusal.unwrap_or_default() } else { text };
                self.open_round(text, message.tool_calls.unwrap_or_default())?;
            }
            Speaker::Tool => {
                let id = message.tool_call_id.ok_or("a tool message needs a tool_call_id")?;
                let Some(result @ None) = self.results.get_mut(&id) else {
                    return Err(format!(
                        "the assistant message before has no open call `{}`",
                        text::brief(&id, 100)
                    ));
                };
                // Providers refuse a blank result.
                *result = Some(if text.trim().is_empty() { "(no output)".into() } else { text });
            }
        }
        Ok(())
    }

    fn open_round(&mut self, text: String, calls: Vec<Call>) -> Result<(), String> {
        for Call { id, function: Invocation { name, arguments } } in calls {
            if self.results.insert(id.clone(), None).is_some() {
                return Err(format!("two calls have the id `{}`", text::brief(&id, 100)));
            }
            self.calls.push(ToolCall { id, name, arguments });
        }
        // Clients keep the empty message of a reply that failed, and providers refuse it.
        if !text.trim().is_empty() || !self.calls.is_empty() {
            let (model, calls) = (CLIENT.into(), self.calls.clone());
            let said = Assistant { model, text, reasoning: String::new(), calls, private: None };
            self.messages.push(Message::Assistant(said).into());
        }
        Ok(())
    }

    fn close_round(&mut self) -> Result<(), String> {
        for ToolCall { id, name, .. } in self.calls.drain(..) {
            let unanswered = || format!("no tool message answers the call `{}`", text::brief(&id, 100));
            let text = self.results.remove(&id).flatten().ok_or_else(unanswered)?;
            self.messages.push(Message::Tool(ToolResult { call_id: id, name, text, is_error: false }).into());
        }
        Ok(())
    }
}

fn content(content: Value, role: Speaker) -> Result<(String, Vec<Image>), String> {
    let parts = match content {
        Value::String(text) => return Ok((text, Vec::new())),
        Value::Null if role == Speaker::Assistant => Vec::new(),
        Value::Array(parts) => parts,
        _ => return Err("content must be text or a list of parts".into()),
    };
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for part in &parts {
        match part["type"].as_str().unwrap_or_default() {
            kind @ ("text" | "refusal") => {
                texts.push(part[kind].as_str().ok_or_else(|| format!("a {kind} part needs its `{kind}`"))?)
            }
            "image_url" if role == Speaker::User => {
                images.push(image(part["image_url"]["url"].as_str().unwrap_or_default())?)
            }
            "image_url" => return Err("only a user message can hold an image".into()),
            kind => {
                let kind = text::brief(kind, 100);
                return Err(format!(
                    "a part of the type `{kind}` is not supported, only `text` and `image_url`"
                ));
            }
        }
    }
    Ok((texts.join("\n"), images))
}

/// The type is read from the bytes: clients often label every image a JPEG, and Anthropic checks.
fn image(url: &str) -> Result<Image, &'static str> {
    let data = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let (_, data) = data.ok_or("image_url.url must be a base64 data URL, since Errand fetches no images")?;
    // `base64 FILE` wraps its lines.
    let base64: String = data.split_ascii_whitespace().collect();
    let bytes = BASE64_STANDARD.decode(&base64).map_err(|_| "the image is not valid base64")?;
    let format = image::guess_format(&bytes).ok().filter(image::ImageFormat::reading_enabled);
    let format = format.ok_or("the image is not a PNG, JPEG, GIF or WebP")?;
    Ok(Image { media_type: format.to_mime_type().into(), base64: base64.into() })
}
