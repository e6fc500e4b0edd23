//! An OpenAI responses request.

use super::PRIVATE;
use crate::protocol::Reasoning;
use crate::providers::handover::{Part, Prompt, Said, Turn};
use crate::providers::model::Model;
use crate::providers::wires::chat::encode::{cache_key, tool_choice};
use crate::providers::wires::json::{Body, DataUrl, Joined};
use crate::providers::wires::layout::{self, Piece};
use crate::providers::wires::sampling::{Format, Sampling};
use serde::Serialize;
use serde_json::{Value, json};

const MIN_OUTPUT_TOKENS: u64 = 16;

/// `tag` holds the fields that the item came with, such as its id.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: Content<'a>,
        #[serde(flatten)]
        tag: &'a Value,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
        #[serde(flatten)]
        tag: &'a Value,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: &'a str,
    },
    #[serde(untagged)]
    Opaque(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    Joined(Joined<'a>),
    Parts(Vec<ContentPart<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    InputText { text: &'a str },
    InputImage { image_url: DataUrl<'a>, detail: &'static str },
    OutputText { text: &'a str, annotations: [Value; 0] },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
    /// Unless this says no, the server makes every optional argument required.
    strict: bool,
}

pub fn body(prompt: &Prompt, model: &Model) -> Vec<u8> {
    let mut body = Body::new();
    body.set("model", model.name.id()).set("stream", true).set("store", false);
    // With nothing stored, reasoning can be replayed only in this form.
    body.set_some(
        "include",
        (model.facts.reasoning != Some(false)).then_some(["reasoning.encrypted_content"]),
    );
    body.set_some("instructions", Some(prompt.system).filter(|system| !system.is_empty()));
    let tools = prompt.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: tool.description,
        parameters: &tool.parameters,
        strict: false,
    });
    body.set_some("tools", (!prompt.tools.is_empty()).then(|| tools.collect::<Vec<_>>()));
    body.set("input", items(prompt));
    body.set_some("tool_choice", tool_choice(prompt, |name| json!({"type": "function", "name": name})));
    body.set_some("prompt_cache_key", cache_key(prompt));
    let reasoning = prompt.reasoning.map(|effort| match prompt.summaries && effort != Reasoning::None {
        true => json!({"effort": effort, "summary": "auto"}),
        false => json!({"effort": effort}),
    });
    body.set_some("reasoning", reasoning);
    settings(&mut body, prompt, model);
    body.finish()
}

fn settings(body: &mut Body, prompt: &Prompt, model: &Model) {
    let sampling = Sampling::of(prompt);
    body.set_some("max_output_tokens", sampling.max_tokens().map(|tokens| tokens.max(MIN_OUTPUT_TOKENS)));
    body.set_some("parallel_tool_calls", sampling.get("parallel_tool_calls"));
    // A model refuses these while it reasons.
    if !model.reasoning || prompt.reasoning == Some(Reasoning::None) {
        body.set_some("temperature", sampling.get("temperature")).set_some("top_p", sampling.get("top_p"));
    }
    let format = sampling.format().map(|format| match format {
        Format::AnyJson => json!({"type": "json_object"}),
        Format::Schema(given) => {
            let mut format = given.clone();
            format["type"] = "json_schema".into();
            format
        }
    });
    body.set_some("text", format.map(|format| json!({"format": format})));
}

fn items<'a>(prompt: &'a Prompt) -> Vec<Item<'a>> {
    let mut items = Vec::with_capacity(prompt.turns.len());
    for turn in &prompt.turns {
        match turn {
            Turn::User(parts) => {
                items.push(Item::Message { role: "user", content: content(parts), tag: &Value::Null })
            }
            Turn::Assistant(said) => assistant(said, &mut items),
            Turn::Results(answers) => items.extend(answers.iter().map(|answer| Item::FunctionCallOutput {
                call_id: &answer.call_id,
                output: &answer.result.text,
            })),
        }
    }
    items
}

fn content<'a>(parts: &'a [Part]) -> Content<'a> {
    if parts.iter().all(|part| part.text().is_some()) {
        return Content::Joined(Joined(parts));
    }
    let parts = parts.iter().map(|part| match *part {
        Part::Text(text) => ContentPart::InputText { text },
        Part::Image(image) => ContentPart::InputImage { image_url: DataUrl(image), detail: "auto" },
    });
    Content::Parts(parts.collect())
}

fn assistant<'a>(said: &'a Said, items: &mut Vec<Item<'a>>) {
    items.extend(layout::pieces(said, PRIVATE).into_iter().map(|piece| match piece {
        Piece::Opaque(item) => Item::Opaque(item),
        Piece::Text(text, tag) => {
            let content = match tag.get("id") {
                Some(_) => Content::Parts(vec![ContentPart::OutputText { text, annotations: [] }]),
                None => Content::Text(text),
            };
            Item::Message { role: "assistant", content, tag }
        }
        Piece::Call(call, tag) => {
            Item::FunctionCall { call_id: &call.id, name: &call.name, arguments: call.arguments.get(), tag }
        }
    }));
    // Reasoning is refused without the item that followed it.
    while items.pop_if(|item| matches!(item, Item::Opaque(_))).is_some() {}
}
