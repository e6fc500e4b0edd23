//! An Anthropic messages request.

use super::PRIVATE;
use crate::engine::model::ToolChoice;
use crate::protocol::{Reasoning, is_default};
use crate::providers::facts;
use crate::providers::handover::{Part, Prompt, Turn};
use crate::providers::model::Model;
use crate::providers::wires::json::Body;
use crate::providers::wires::layout::{self, Piece};
use crate::providers::wires::sampling::{Format, Sampling};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

/// For a model whose own limit is unknown. Every Claude model on offer takes it.
const ASSUMED_MAX_TOKENS: u64 = 32_000;
const MIN_BUDGET: u64 = 1024;

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Marked<Block<'a>>>,
}

/// Everything up to and including a marked item is cached.
#[derive(Serialize)]
struct Marked<T> {
    #[serde(flatten)]
    item: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct Ephemeral {}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: &'a str,
        #[serde(skip_serializing_if = "is_default")]
        is_error: bool,
    },
    #[serde(untagged)]
    Opaque(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

fn unmarked<T>(items: impl IntoIterator<Item = T>) -> Vec<Marked<T>> {
    items.into_iter().map(|item| Marked { item, cache_control: None }).collect()
}

fn mark<T>(items: &mut [Marked<T>]) {
    if let Some(last) = items.last_mut() {
        last.cache_control = Some(Ephemeral {});
    }
}

pub fn body(prompt: &Prompt, model: &Model) -> Vec<u8> {
    let sampling = Sampling::of(prompt);
    let mut tools = unmarked(prompt.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: tool.description,
        input_schema: &tool.parameters,
    }));
    // There is no field that asks for JSON without a schema.
    let as_json =
        matches!(sampling.format(), Some(Format::AnyJson)).then_some("Reply with one JSON object only.");
    let texts = [prompt.system].into_iter().chain(as_json).filter(|text| !text.trim().is_empty());
    let mut system = unmarked(texts.map(|text| Block::Text { text }));
    let mut messages = messages(prompt);
    if prompt.may_continue() {
        if system.is_empty() {
            mark(&mut tools)
        } else {
            mark(&mut system)
        }
        // The cache is searched only 20 blocks back from a marker, and a round may be longer, so
        // the end of the request before is marked too.
        let from_user = messages.iter_mut().rev().filter(|message| message.role == "user");
        from_user.take(2).for_each(|message| mark(&mut message.content));
    }
    let mut body = Body::new();
    body.set("model", model.name.id()).set("stream", true);
    body.set_some("tools", Some(tools).filter(|tools| !tools.is_empty()));
    body.set_some("system", Some(system).filter(|system| !system.is_empty()));
    body.set("messages", messages).set_some("tool_choice", tool_choice(prompt, sampling));
    settings(&mut body, prompt, model, sampling);
    body.finish()
}

fn messages<'a>(prompt: &'a Prompt) -> Vec<Message<'a>> {
    let mut messages: Vec<Message> = Vec::with_capacity(prompt.turns.len());
    for turn in &prompt.turns {
        let (role, content) = match turn {
            Turn::User(parts) => ("user", unmarked(parts.iter().map(user_block))),
            Turn::Assistant(said) => {
                ("assistant", unmarked(layout::pieces(said, PRIVATE).into_iter().filter_map(assistant_block)))
            }
            Turn::Results(answers) => {
                let results = answers.iter().map(|answer| Block::ToolResult {
                    tool_use_id: &answer.call_id,
                    content: &answer.result.text,
                    is_error: answer.result.is_error,
                });
                ("user", unmarked(results))
            }
        };
        match messages.last_mut() {
            Some(last) if last.role == role => last.content.extend(content),
            _ if content.is_empty() => {}
            _ => messages.push(Message { role, content }),
        }
    }
    messages
}

fn user_block<'a>(part: &Part<'a>) -> Block<'a> {
    match *part {
        Part::Text(text) => Block::Text { text },
        Part::Image(image) => {
            Block::Image { source: Source { media_type: &image.media_type, data: &image.base64 } }
        }
    }
}

fn assistant_block(piece: Piece) -> Option<Block> {
    match piece {
        Piece::Opaque(block) => Some(Block::Opaque(block)),
        // A block of white space is refused.
        Piece::Text(text, _) => (!text.trim().is_empty()).then_some(Block::Text { text }),
        Piece::Call(call, _) => {
            Some(Block::ToolUse { id: &call.id, name: &call.name, input: call.arguments })
        }
    }
}

fn tool_choice(prompt: &Prompt, sampling: Sampling) -> Option<Value> {
    let one_at_a_time = sampling.get("parallel_tool_calls").is_some_and(|parallel| parallel == false);
    let mut choice = match &prompt.tool_choice {
        _ if prompt.tools.is_empty() => return None,
        ToolChoice::Forbidden => return Some(json!({"type": "none"})),
        ToolChoice::Auto if !one_at_a_time => return None,
        ToolChoice::Auto => json!({"type": "auto"}),
        ToolChoice::Required => json!({"type": "any"}),
        ToolChoice::Named(name) => json!({"type": "tool", "name": name}),
    };
    if one_at_a_time {
        choice["disable_parallel_tool_use"] = true.into();
    }
    Some(choice)
}

fn settings(body: &mut Body, prompt: &Prompt, model: &Model, sampling: Sampling) {
    let assumed = ASSUMED_MAX_TOKENS.min(model.context_window.unwrap_or(u64::MAX).div_ceil(2));
    let max_tokens = sampling.max_tokens().or(model.facts.max_output_tokens).unwrap_or(assumed);
    let takes_budget = model.facts.reasoning_budget == Some(true);
    let mut output = Map::new();
    let thinking = match prompt.reasoning {
        None => None,
        Some(Reasoning::None) => Some(json!({"type": "disabled"})),
        Some(level) if takes_budget => {
            let budget = facts::budget(level).min(max_tokens / 2);
            let may_think = budget >= MIN_BUDGET && takes_thinking_now(prompt);
            may_think.then(|| json!({"type": "enabled", "budget_tokens": budget}))
        }
        Some(level) => {
            output.insert("effort".into(), json!(level));
            Some(json!({"type": "adaptive", "display": "summarized"}))
        }
    };
    if let Some(Format::Schema(format)) = sampling.format() {
        output.insert("format".into(), json!({"type": "json_schema", "schema": format["schema"]}));
    }
    // Thinking excludes these, models with adaptive thinking refuse them outright, and others take
    // only one of the first two.
    let is_thinking = thinking.as_ref().is_some_and(|thinking| thinking["type"] != "disabled");
    if !is_thinking && (!model.reasoning || takes_budget) {
        let temperature = sampling.get("temperature").and_then(Value::as_f64).map(|value| value.min(1.0));
        body.set_some("temperature", temperature);
        body.set_some("top_p", sampling.get("top_p").filter(|_| temperature.is_none()));
        body.set_some("top_k", sampling.get("top_k"));
    }
    body.set("max_tokens", max_tokens)
        .set_some("stop_sequences", sampling.stops())
        .set_some("thinking", thinking);
    body.set_some("output_config", Some(output).filter(|output| !output.is_empty()));
}

/// Thinking on a budget excludes a forced call, and cannot begin amid calls that began without it.
fn takes_thinking_now(prompt: &Prompt) -> bool {
    let said = prompt.turns.iter().rev().filter_map(|turn| match turn {
        Turn::Assistant(said) => Some(said),
        _ => None,
    });
    let opening = said.take_while(|said| !said.calls.is_empty()).last();
    opening.is_none_or(|said| said.private[PRIVATE].is_array())
        && matches!(prompt.tool_choice, ToolChoice::Auto | ToolChoice::Forbidden)
}
