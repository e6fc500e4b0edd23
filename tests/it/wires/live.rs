//! Opt-in checks against real servers; `docs/providers.md` says how to run them.

use super::rig::*;
use crate::support::prelude::assert_has;
use crate::support::wait::RUNTIME;
use errand::engine::conversation::Message;
use errand::engine::model::{FailureKind, ModelRequest, Reply};
use errand::providers::Model;
use serde_json::json;
use std::sync::Arc;

/// The server's first model, or the one in `ERRAND_LIVE_MODEL`.
fn model(wire: Wire, variable: &str) -> Arc<Model> {
    let url = std::env::var(variable).unwrap_or_else(|_| panic!("set {variable}"));
    let chosen = std::env::var("ERRAND_LIVE_MODEL").unwrap_or_default();
    let config = format!("[providers.{0}-live]\nkind = '{0}'\nbase_url = '{url}'", wire.kind());
    let catalog = RUNTIME.block_on(discover(&config, &[("ERRAND_MODEL", &chosen)]).enriched());
    catalog.models().first().unwrap_or_else(|| panic!("{:?}", catalog.problems())).clone()
}

/// A tiny model calls a tool only after it has seen two examples.
fn primed() -> ModelRequest {
    let mut request = ModelRequest { system: "".into(), ..request([]) };
    request.sampling = json!({"temperature": 0, "max_tokens": 48}).as_object().unwrap().clone();
    for name in ["a.txt", "b.txt"] {
        request.messages.push(Message::user(format!("Read {name}")).into());
        answer(&mut request, foreign("", &[("call_0", "read", &json!({"path": name}).to_string())]));
        answer(&mut request, foreign("Done.", &[]));
    }
    request
}

fn reads(model: &Model, request: &mut ModelRequest, name: &str) -> Reply {
    request.messages.push(Message::user(format!("Read {name}")).into());
    let reply = call(model, request).0.unwrap();
    assert_eq!(calls_of(&reply).first().map(|call| call.0), Some("read"), "{reply:?}");
    assert_has(&reply.message.calls[0].arguments, &["path", name]);
    answer(request, reply.message.clone());
    reply
}

fn check(wire: Wire, variable: &str) {
    let (model, mut request) = (model(wire, variable), primed());
    RUNTIME.block_on(model.health()).unwrap();
    let first = reads(&model, &mut request, "c.txt").usage.unwrap();
    let (reply, deltas) = call(&model, &request);
    let reply = reply.unwrap();
    assert!(!deltas.is_empty() && shown(&deltas) == reply.message.text, "{reply:?}");
    let second = reply.usage.unwrap();
    assert!(second.input_tokens > first.input_tokens && second.output_tokens > 0, "{first:?} {second:?}");
    assert!(wire == Wire::Ollama || second.cache_hit_tokens > first.input_tokens / 2, "{second:?}");

    let window = model.context_window.expect("the server lists its window") as usize;
    request.messages = vec![Message::user("word ".repeat(window * 2)).into()];
    let failure = call(&model, &request).0.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Overflow, "{failure}");
    println!("{wire:?}: {first:?}, then {second:?}; {failure}");
}

#[test]
#[ignore = "needs ERRAND_LIVE_URL"]
fn chat_completions_calls_a_tool_hits_the_cache_and_overflows() {
    check(Wire::Chat, "ERRAND_LIVE_URL");
}

#[test]
#[ignore = "needs ERRAND_LIVE_URL"]
fn responses_calls_a_tool_hits_the_cache_and_overflows() {
    check(Wire::Responses, "ERRAND_LIVE_URL");
}

#[test]
#[ignore = "needs ERRAND_LIVE_URL"]
fn anthropic_messages_calls_a_tool_hits_the_cache_and_overflows() {
    check(Wire::Anthropic, "ERRAND_LIVE_URL");
}

#[test]
#[ignore = "needs ERRAND_LIVE_URL"]
fn one_conversation_passes_through_all_three_formats() {
    let mut request = primed();
    for (wire, name) in
        [(Wire::Chat, "c.txt"), (Wire::Anthropic, "d.txt"), (Wire::Responses, "e.txt"), (Wire::Chat, "f.txt")]
    {
        reads(&model(wire, "ERRAND_LIVE_URL"), &mut request, name);
        answer(&mut request, foreign("Done.", &[]));
    }
}

#[test]
#[ignore = "needs ERRAND_LIVE_OLLAMA_URL"]
fn ollama_calls_a_tool_and_refuses_to_cut_a_prompt() {
    check(Wire::Ollama, "ERRAND_LIVE_OLLAMA_URL");
}
