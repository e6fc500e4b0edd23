//! A Gemini request.

use super::{PRIVATE, UNSIGNED};
use crate::engine::model::ToolChoice;
use crate::protocol::Reasoning;
use crate::providers::facts;
use crate::providers::handover::{self, Answer, Prompt, Said, Turn};
use crate::providers::model::Model;
use crate::providers::wires::json::Body;
use crate::providers::wires::layout::{self, Piece};
use crate::providers::wires::sampling::{Format, Sampling};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

#[derive(Serialize)]
struct Content<'a> {
    role: &'static str,
    parts: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(flatten)]
    data: Payload<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Payload<'a> {
    Text(&'a str),
    InlineData {
        mime_type: &'a str,
        data: &'a str,
    },
    FunctionCall {
        id: &'a str,
        name: &'a str,
        args: &'a RawValue,
    },
    FunctionResponse {
        id: &'a str,
        name: &'a str,
        response: Outcome<'a>,
    },
    #[serde(untagged)]
    Opaque(&'a Value),
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome<'a> {
    Output(&'a str),
    Error(&'a str),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tools<'a> {
    function_declarations: Vec<Declaration<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    /// Unlike `parameters`, this takes an object whose fields are left open.
    parameters_json_schema: &'a Value,
}

fn unsigned(data: Payload) -> Part {
    Part { data, thought_signature: None }
}

pub fn body(prompt: &Prompt, model: &Model) -> Vec<u8> {
    let mut body = Body::new();
    if !prompt.system.is_empty() {
        body.set(
            "systemInstruction",
            Content { role: "user", parts: vec![unsigned(Payload::Text(prompt.system))] },
        );
    }
    if !prompt.tools.is_empty() {
        let declarations = prompt.tools.iter().map(|tool| Declaration {
            name: &tool.name,
            description: tool.description,
            parameters_json_schema: &tool.parameters,
        });
        body.set("tools", [Tools { function_declarations: declarations.collect() }]);
        let calling = match &prompt.tool_choice {
            ToolChoice::Auto => None,
            ToolChoice::Forbidden => Some(json!({"mode": "NONE"})),
            ToolChoice::Required => Some(json!({"mode": "ANY"})),
            ToolChoice::Named(name) => Some(json!({"mode": "ANY", "allowedFunctionNames": [name]})),
        };
        body.set_some("toolConfig", calling.map(|calling| json!({"functionCallingConfig": calling})));
    }
    body.set("contents", contents(prompt)).set("generationConfig", settings(prompt, model));
    body.finish()
}

fn contents<'a>(prompt: &'a Prompt) -> Vec<Content<'a>> {
    let mut contents: Vec<Content> = Vec::with_capacity(prompt.turns.len());
    for turn in &prompt.turns {
        let (role, parts): (_, Vec<_>) = match turn {
            Turn::User(parts) => ("user", parts.iter().map(user_part).collect()),
            Turn::Assistant(said) => ("model", model_parts(said)),
            Turn::Results(answers) => ("user", answers.iter().map(result_part).collect()),
        };
        match contents.last_mut() {
            Some(last) if last.role == role => last.parts.extend(parts),
            _ if parts.is_empty() => {}
            _ => contents.push(Content { role, parts }),
        }
    }
    contents
}

fn user_part<'a>(part: &handover::Part<'a>) -> Part<'a> {
    unsigned(match *part {
        handover::Part::Text(text) => Payload::Text(text),
        handover::Part::Image(image) => {
            Payload::InlineData { mime_type: &image.media_type, data: &image.base64 }
        }
    })
}

fn result_part<'a>(answer: &'a Answer) -> Part<'a> {
    let text = &answer.result.text;
    let response = if answer.result.is_error { Outcome::Error(text) } else { Outcome::Output(text) };
    unsigned(Payload::FunctionResponse { id: &answer.call_id, name: &answer.name, response })
}

/// Gemini signs the first call of a step, and refuses a step whose first call has no signature.
fn model_parts<'a>(said: &'a Said) -> Vec<Part<'a>> {
    let mut stand_in = Some(UNSIGNED);
    let parts = layout::pieces(said, PRIVATE).into_iter().map(|piece| match piece {
        Piece::Opaque(part) => unsigned(Payload::Opaque(part)),
        Piece::Text(text, signature) => {
            Part { data: Payload::Text(text), thought_signature: signature.as_str() }
        }
        Piece::Call(call, signature) => Part {
            data: Payload::FunctionCall { id: &call.id, name: &call.name, args: call.arguments },
            thought_signature: signature.as_str().or(stand_in.take()),
        },
    });
    parts.collect()
}

fn settings(prompt: &Prompt, model: &Model) -> Map<String, Value> {
    let sampling = Sampling::of(prompt);
    let mut settings = sampling.renamed(&[
        ("temperature", "temperature"),
        ("top_p", "topP"),
        ("top_k", "topK"),
        ("seed", "seed"),
        ("max_tokens", "maxOutputTokens"),
        ("stop", "stopSequences"),
        ("presence_penalty", "presencePenalty"),
        ("frequency_penalty", "frequencyPenalty"),
    ]);
    // Most models refuse any penalty, and many clients send 0 for none.
    settings.retain(|name, value| !(name.ends_with("Penalty") && value.as_f64() == Some(0.0)));
    if let Some(format) = sampling.format() {
        settings.insert("responseMimeType".into(), "application/json".into());
        if let Format::Schema(format) = format {
            settings.insert("responseJsonSchema".into(), format["schema"].clone());
        }
    }
    if let Some(level) = prompt.reasoning {
        let takes_budget = model.facts.reasoning_budget.unwrap_or(model.name.id().contains("gemini-2."));
        let (field, value) = match level {
            _ if takes_budget => ("thinkingBudget", json!(facts::budget(level))),
            Reasoning::None => ("thinkingLevel", json!("MINIMAL")),
            Reasoning::Low => ("thinkingLevel", json!("LOW")),
            Reasoning::Medium => ("thinkingLevel", json!("MEDIUM")),
            Reasoning::High => ("thinkingLevel", json!("HIGH")),
        };
        settings.insert(
            "thinkingConfig".into(),
            json!({field: value, "includeThoughts": level != Reasoning::None}),
        );
    }
    settings
}
