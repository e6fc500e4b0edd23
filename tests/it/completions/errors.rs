//! What a client is told when its request cannot be honoured, or the provider fails.

use super::*;
use crate::routing::vendor::*;

#[test]
fn a_providers_failure_reaches_the_client_as_such_even_if_it_asked_for_a_stream() {
    let vendor = Vendor::new("p");
    let errand = serving(&[&vendor.config(""), "retry = {rate_limit_waits_s = [], timeout_attempts = 1}"]);
    let cases = [
        (429, "Slow down", 429, "rate_limit_exceeded", None),
        (429, "insufficient_quota", 429, "insufficient_quota", Some("false")),
        (400, "prompt is too long", 400, "context_length_exceeded", None),
        (404, "The model `m` does not exist", 404, "model_not_found", None),
        (400, "temperature is out of range", 400, "provider_refused", None),
        (401, "Incorrect API key", 502, "provider_key", Some("false")),
        (504, "Too slow", 504, "timeout", None),
        (503, "Busy", 502, "provider", None),
    ];
    for ((theirs, reason, status, code, retry), streams) in
        cases.into_iter().flat_map(|case| [(case, false), (case, true)])
    {
        vendor.refuses(theirs, reason);
        let response = chat(&errand, "p/m", json!({"stream": streams})).fetch();
        assert_has(response.error(status, code), &["`p`", reason]);
        assert_eq!(response.headers.get("x-should-retry").map(|value| value.to_str().unwrap()), retry);
    }
    vendor.then(rate_limit("90")).refuses(404, "The model `m` does not exist");
    assert_eq!(chat(&errand, "auto", json!({})).fetch().headers["retry-after"], "90");
    chat(&errand, "auto", json!({})).fetch().error(502, "provider");
}

#[test]
fn an_unknown_model_and_a_spent_budget_call_no_provider() {
    let vendor = Vendor::new("p");
    let errand = serving(&[&vendor.config(""), "budget.daily_tokens = 1"]);
    assert_has(chat(&errand, "gpt-9", json!({})).fetch().error(404, "model_not_found"), &["gpt-9", "p/m"]);
    assert_has(chat(&errand, "auto", json!({})).fetch().error(429, "insufficient_quota"), &["daily_tokens"]);
    errand.anonymous(Method::POST, PATH).fetch().error(401, "unauthorized");
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let vendor = Vendor::new("p");
    let errand = serving(&[&vendor.config("")]);
    let user = json!({"role": "user", "content": "hi"});
    let call = json!({"id": "c1", "type": "function", "function": {"name": "weather", "arguments": "{}"}});
    let (asking, result) = (
        json!({"role": "assistant", "tool_calls": [call]}),
        json!({"role": "tool", "tool_call_id": "c1", "content": "x"}),
    );
    let part = |part: Value| json!({"messages": [{"role": "user", "content": [part]}]});
    let image = |url| part(json!({"type": "image_url", "image_url": {"url": url}}));
    let function = |function: Value| json!({"type": "function", "function": function});
    let cases = [
        (json!({"n": 2}), "n must be 1"),
        (json!({"logprobs": true}), "logprobs is not supported"),
        (json!({"modalities": ["text", "audio"]}), "replies are text"),
        (json!({"functions": [{"name": "f"}]}), "Use tools"),
        (json!({"max_tokens": "100"}), "max_tokens must be a whole number"),
        (json!({"reasoning_effort": "extreme"}), "reasoning_effort"),
        (json!({"work_dir": "/tmp"}), "for the model `errand`"),
        (json!({"model": "errand", "work_dir": "nowhere"}), "absolute path"),
        (json!({"model": "errand", "workDir": "/tmp"}), "Did you mean work_dir"),
        (json!({"model": "errand", "permissions": "all"}), "allow_all"),
        (json!({"messages": []}), "must hold a user message"),
        (json!({"messages": [user, {"role": "robot", "content": "x"}]}), "messages[1].role"),
        (json!({"messages": [{"role": "user"}]}), "messages[0]: content must be"),
        (
            json!({"messages": [user, result]}),
            "messages[1]: the assistant message before has no open call `c1`",
        ),
        (json!({"messages": [user, asking, result, result]}), "messages[3]"),
        (json!({"messages": [user, asking, user]}), "messages[2]: no tool message answers the call `c1`"),
        (json!({"messages": [user, asking]}), "no tool message answers"),
        (
            json!({"messages": [user, {"role": "assistant", "tool_calls": [call, call]}]}),
            "two calls have the id",
        ),
        (part(json!({"type": "input_audio"})), "`input_audio` is not supported"),
        (image(format!("{}/a.png", vendor.server.url)), "data URL"),
        (image("data:image/png;base64,@@".into()), "not valid base64"),
        (image("data:image/png;base64,aGVsbG8=".into()), "not a PNG"),
        (json!({"tools": [{"type": "custom", "custom": {"name": "f"}}]}), "tools[0]: only tools of the type"),
        (json!({"tools": [function(json!({"name": "f"})), function(json!({"name": "f"}))]}), "tools[1]"),
        (
            json!({"tools": [function(json!({"name": "f", "parameters": {"type": "string"}}))]}),
            "type `object`",
        ),
        (json!({"tool_choice": "required"}), "there are no tools"),
        (json!({"tools": weather_tool(), "tool_choice": function(json!({"name": "f"}))}), "not in tools"),
    ];
    for (fields, expected) in cases {
        let response = chat(&errand, "auto", fields).fetch();
        assert_has(response.error(400, "bad_request"), &[expected]);
        assert_eq!(response.json()["error"]["type"], "invalid_request_error");
    }
    assert_eq!(vendor.lookups(), 0);
}
