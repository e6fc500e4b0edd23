//! `POST /v1/chat/completions` and `GET /v1/models`.

mod agent;
mod clients;
mod errors;
mod router;

use crate::support::prelude::*;

const PATH: &str = "/v1/chat/completions";

/// A request for this model that says "hi", unless `fields` says otherwise.
fn chat(errand: &Errand, model: &str, fields: Value) -> reqwest::RequestBuilder {
    let mut body = json!({"model": model, "messages": [{"role": "user", "content": "hi"}]});
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    errand.request(Method::POST, PATH).json(&body)
}

fn weather_tool() -> Value {
    let parameters = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    json!([{"type": "function", "function": {"name": "weather", "parameters": parameters}}])
}

/// The frames of a stream that has been read to its end, with `[DONE]` as a string.
fn frames(response: &Response) -> Vec<Value> {
    assert_eq!(response.status, 200, "{response:?}");
    let data = response.text.lines().filter_map(|line| line.strip_prefix("data: "));
    data.map(|data| serde_json::from_str(data).unwrap_or(data.into())).collect()
}

fn joined(frames: &[Value], field: &str) -> String {
    frames.iter().filter_map(|frame| frame["choices"][0]["delta"][field].as_str()).collect()
}
