//! Reads a request as its vendor would, and panics where the vendor would refuse it. These are the
//! rules that types cannot state; `tests/conformance` checks the rest.

use super::rig::Wire;
use serde_json::Value;
use std::collections::{HashSet, VecDeque};

#[derive(Clone, Debug, PartialEq)]
pub enum Said {
    User(String),
    Image(String),
    Assistant(String),
    Call { id: String, name: String, arguments: Value },
    Result { id: String, text: String },
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).into()
}

pub fn messages(wire: Wire, body: &Value) -> &[Value] {
    list(&body[["messages", "input", "messages", "contents", "messages"][wire as usize]])
}

/// The name and schema of each tool on offer.
pub fn tools(wire: Wire, body: &Value) -> Vec<(String, Value)> {
    let (tools, inner, schema) = match wire {
        Wire::Chat | Wire::Ollama => (&body["tools"], "/function", "parameters"),
        Wire::Responses => (&body["tools"], "", "parameters"),
        Wire::Anthropic => (&body["tools"], "", "input_schema"),
        Wire::Gemini => (&body["tools"][0]["functionDeclarations"], "", "parametersJsonSchema"),
    };
    assert_ne!(body["tools"], serde_json::json!([]), "an empty list of tools");
    let tools = list(tools).iter().map(|tool| tool.pointer(inner).unwrap());
    tools.map(|tool| (string(&tool["name"]), tool[schema].clone())).collect()
}

pub fn read(wire: Wire, body: &Value) -> Vec<Said> {
    let messages = messages(wire, body);
    assert!(messages.iter().skip(1).all(|message| message["role"] != "system"), "a late system message");
    for pair in messages.windows(2) {
        let repeats =
            pair[0]["role"] == pair[1]["role"] && pair[0]["role"].is_string() && pair[0]["role"] != "tool";
        assert!(!repeats, "roles must alternate: {pair:?}");
    }
    if matches!(wire, Wire::Anthropic | Wire::Gemini) {
        assert_eq!(messages[0]["role"], "user");
    }
    let said: Vec<_> = messages.iter().flat_map(|message| read_message(wire, message)).collect();
    check_calls(&said, if wire == Wire::Chat { 40 } else { 64 });
    let mut names = HashSet::new();
    for (name, schema) in tools(wire, body) {
        assert!(is_word(&name, 64) && names.insert(name.clone()), "the tool name {name}");
        assert!(schema["type"] == "object" && schema["properties"].is_object(), "the root of {schema}");
        assert!(
            ["anyOf", "oneOf", "allOf", "$ref"].iter().all(|key| schema.get(key).is_none()),
            "the root of {schema}"
        );
        check_schema(wire, &schema, &schema);
    }
    assert!(body.to_string().matches("\"cache_control\"").count() <= 4, "too many cache markers");
    said
}

fn read_message(wire: Wire, message: &Value) -> Vec<Said> {
    let words = |text: &Value| {
        assert!(!string(text).trim().is_empty(), "blank text in {message}");
        if message["role"] == "user" { Said::User(string(text)) } else { Said::Assistant(string(text)) }
    };
    let call = |id: &Value, name: &Value, arguments: &Value| {
        assert_eq!(arguments.is_string(), matches!(wire, Wire::Chat | Wire::Responses));
        let arguments =
            arguments.as_str().map_or(arguments.clone(), |text| serde_json::from_str(text).unwrap());
        Said::Call { id: string(id), name: string(name), arguments }
    };
    let result = |id, text| Said::Result { id: string(id), text: string(text) };
    let data = |url: &Value| Said::Image(string(url).strip_prefix("data:image/png;base64,").unwrap().into());
    match (message["role"].as_str(), message["type"].as_str()) {
        (Some("system"), _) | (_, Some("reasoning")) => return Vec::new(),
        (Some("tool"), _) => return vec![result(&message["tool_call_id"], &message["content"])],
        (_, Some("function_call")) => {
            return vec![call(&message["call_id"], &message["name"], &message["arguments"])];
        }
        (_, Some("function_call_output")) => return vec![result(&message["call_id"], &message["output"])],
        _ => {}
    }
    let mut said = Vec::from_iter(
        message["content"].as_str().filter(|text| !text.is_empty()).map(|_| words(&message["content"])),
    );
    said.extend(list(&message["content"]).iter().filter_map(|block| match block["type"].as_str().unwrap() {
        "text" | "input_text" | "output_text" => Some(words(&block["text"])),
        "image_url" => Some(data(&block["image_url"]["url"])),
        "input_image" => Some(data(&block["image_url"])),
        "image" => Some(Said::Image(string(&block["source"]["data"]))),
        "tool_use" => Some(call(&block["id"], &block["name"], &block["input"])),
        "tool_result" => Some(result(&block["tool_use_id"], &block["content"])),
        _ => None,
    }));
    said.extend(list(&message["parts"]).iter().filter(|part| part["text"] != "").map(|part| {
        match (&part["functionCall"], &part["functionResponse"], &part["inlineData"]) {
            (made @ Value::Object(_), _, _) => call(&made["id"], &made["name"], &made["args"]),
            (_, got @ Value::Object(_), _) => {
                result(&got["id"], got["response"].get("error").unwrap_or(&got["response"]["output"]))
            }
            (_, _, image @ Value::Object(_)) => Said::Image(string(&image["data"])),
            _ => words(&part["text"]),
        }
    }));
    if let Some(first) = list(&message["parts"]).iter().find(|part| part.get("functionCall").is_some()) {
        assert!(first["thoughtSignature"].is_string(), "Function call is missing a thought_signature");
    }
    said.extend(list(&message["images"]).iter().map(|image| Said::Image(string(image))));
    let calls = list(&message["tool_calls"]).iter();
    said.extend(
        calls.map(|made| call(&made["id"], &made["function"]["name"], &made["function"]["arguments"])),
    );
    assert!(!said.is_empty(), "an empty message: {message}");
    said
}

fn is_word(text: &str, max: usize) -> bool {
    (1..=max).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn check_calls(said: &[Said], max_id: usize) {
    let (mut ids, mut open) = (HashSet::new(), VecDeque::new());
    for item in said {
        match item {
            Said::Call { id, name, arguments } => {
                assert!(is_word(id, max_id) && ids.insert(id), "the call id {id}");
                assert!(is_word(name, 64) && arguments.is_object(), "{item:?}");
                open.push_back(id);
            }
            Said::Result { id, .. } => assert_eq!(open.pop_front(), Some(id), "a result out of place"),
            Said::Assistant(_) => {}
            Said::User(_) | Said::Image(_) => assert!(open.is_empty(), "calls without results"),
        }
    }
    assert!(open.is_empty(), "calls without results");
}

fn check_schema(wire: Wire, schema: &Value, root: &Value) {
    assert!(schema.is_object(), "{schema} is no schema object");
    assert!(schema["type"] != "array" || schema["items"].is_object(), "an array without items");
    if let Some(reference) = schema["$ref"].as_str() {
        assert!(root.pointer(reference.trim_start_matches('#')).is_some(), "{reference} dangles");
    }
    if matches!(wire, Wire::Gemini | Wire::Ollama) {
        let refused = ["$schema", "$ref", "$defs", "additionalProperties", "const", "oneOf", "allOf"];
        assert!(refused.iter().all(|key| schema.get(key).is_none()), "a keyword in {schema}");
        assert!(schema["properties"].is_null() || schema["type"].to_string().contains("object"), "{schema}");
    }
    let members = ["properties", "$defs"]
        .into_iter()
        .filter_map(|key| schema[key].as_object())
        .flat_map(|all| all.values());
    members
        .chain(schema.get("items"))
        .chain(list(&schema["anyOf"]))
        .for_each(|inner| check_schema(wire, inner, root));
}
