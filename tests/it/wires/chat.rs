//! The habits of servers that imitate chat completions.

use super::replies::Script;
use super::rig::*;
use crate::support::prelude::{Value, json};
use errand::engine::model::{Reply, Stop};

pub fn event(delta: Value, finish_reason: Value) -> String {
    format!("data: {}\n\n", json!({"choices": [{"delta": delta, "finish_reason": finish_reason}]}))
}

/// A stream of these deltas, with `[DONE]` and no finish reason.
pub fn deltas(rig: &Rig, deltas: impl IntoIterator<Item = Value>) -> Reply {
    let events = deltas.into_iter().map(|delta| event(delta, Value::Null)).chain(["data: [DONE]\n\n".into()]);
    rig.then(stream(events)).call(&hello()).0.unwrap()
}

/// A fragment of a call; what is empty or negative is left out.
fn piece(index: i32, id: &str, name: &str, arguments: &str) -> Value {
    let mut call = json!({"function": {"arguments": arguments}});
    if index >= 0 {
        call["index"] = index.into();
    }
    if !id.is_empty() {
        call["id"] = id.into();
    }
    if !name.is_empty() {
        call["function"]["name"] = name.into();
    }
    json!({"tool_calls": [call]})
}

#[test]
fn two_calls_stay_two_however_they_are_numbered() {
    let (a, b, open, rest_a, rest_b) = (r#"{"p":"a"}"#, r#"{"p":"b"}"#, r#"{"p":"#, r#""a"}"#, r#""b"}"#);
    let streams: [&[(i32, &str, &str, &str)]; 11] = [
        &[(-1, "1", "f", a), (-1, "2", "f", b)],
        &[(-1, "1", "f", open), (-1, "", "", rest_a), (-1, "2", "f", open), (-1, "", "", rest_b)],
        &[(-1, "1", "f", open), (-1, "2", "f", open), (-1, "1", "", rest_a), (-1, "2", "", rest_b)],
        &[(-1, "", "f", a), (-1, "", "f", b)],
        &[(0, "", "f", a), (0, "", "f", b)],
        &[(0, "", "f", ""), (0, "", "", a), (0, "", "f", ""), (0, "", "", b)],
        &[(0, "1", "f", a), (0, "2", "f", open), (0, "", "", rest_b)],
        &[(0, "1", "f", open), (1, "2", "f", open), (0, "", "", rest_a), (1, "", "", rest_b)],
        &[(0, "1", "f", open), (0, "1", "f", rest_a), (0, "1", "f", ""), (1, "2", "f", b)],
        &[(1, "1", "f", open), (1, "x", "", rest_a), (7, "2", "", ""), (7, "", "f", b), (8, "", "", "")],
        &[(-1, "1", "f", open), (-1, "x", "", rest_a), (-1, "2", "f", b)],
    ];
    let rig = Rig::new(Wire::Chat);
    for pieces in streams {
        let reply = deltas(
            &rig,
            pieces.iter().map(|&(index, id, name, arguments)| piece(index, id, name, arguments)),
        );
        assert_eq!(calls_of(&reply), [("f", a), ("f", b)], "{pieces:?}");
        let [first, second] = &reply.message.calls[..] else { unreachable!() };
        assert!(!first.id.is_empty() && first.id != second.id, "{pieces:?}");
    }
}

#[test]
fn braces_in_a_string_do_not_end_a_call() {
    let fragments = [r#"{"p":"}\"#, r#""}"#, r#""}"#];
    let reply = deltas(&Rig::new(Wire::Chat), fragments.map(|fragment| piece(0, "", "f", fragment)));
    assert_eq!(calls_of(&reply), [("f", r#"{"p":"}\"}"}"#)]);
}

#[test]
fn arguments_may_be_absent_null_or_an_object() {
    let functions = [
        json!({"name": "f"}),
        json!({"name": "g", "arguments": null}),
        json!({"name": "h", "arguments": {"p": 1}}),
    ];
    let reply = deltas(
        &Rig::new(Wire::Chat),
        functions.map(|function| json!({"tool_calls": [{"function": function}]})),
    );
    assert_eq!(calls_of(&reply), [("f", "{}"), ("g", "{}"), ("h", r#"{"p":1}"#)]);
}

#[test]
fn an_empty_finish_reason_is_none_and_a_real_one_needs_no_end_marker() {
    let rig = Rig::new(Wire::Chat);
    let word = event(json!({"content": "a", "tool_calls": null, "role": null}), json!(""));
    rig.failure(&hello(), stream([word.clone()]));
    let mut dropped = stream([word.clone(), word, event(json!({}), json!("stop"))]);
    dropped.pop();
    let reply = rig.then(dropped).call(&hello()).0.unwrap();
    assert_eq!((&*reply.message.text, reply.stop, reply.usage), ("aa", Stop::End, None));
}

#[test]
fn reasoning_and_refusals_are_read_under_each_of_their_names() {
    let thought = json!({"type": "thinking", "thinking": [{"type": "text", "text": "c"}]});
    let pieces = [
        json!({"reasoning": "a"}),
        json!({"reasoning": "b", "reasoning_content": "b"}),
        json!({"content": [thought, {"type": "text", "text": "No"}]}),
        json!({"refusal": "."}),
    ];
    let reply = deltas(&Rig::new(Wire::Chat), pieces);
    assert_eq!((&*reply.message.reasoning, &*reply.message.text, reply.stop), ("abc", "No.", Stop::Refusal));
}

#[test]
fn usage_counts_hidden_reasoning_and_keeps_a_stated_cost() {
    let rig = Rig::with(Wire::Chat, "", "input_price = 1000\noutput_price = 1000");
    let usage = json!({"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 17, "prompt_cache_hit_tokens": 4, "cost": 0.5});
    let body = json!({"choices": [{"message": {"content": "a"}}], "usage": usage});
    let usage = rig.then(json_response(200, body)).call(&hello()).0.unwrap().usage.unwrap();
    assert_eq!((usage.output_tokens, usage.cache_hit_tokens, rig.model.cost(&usage)), (7, 4, Some(0.5)));
}

const MARKUP: &str = r#"<tool_call>{"name":"read","arguments":{"path":"a"}}</tool_call>"#;

#[test]
fn a_call_written_as_text_is_recovered_and_never_shown_only_where_the_owner_opted_in() {
    let bare = r#" {"name":"read","arguments":{"path":"a"}}"#;
    let rig = Rig::with(Wire::Chat, "", "text_tool_calls = true");
    for (text, words) in [(format!("If 1 < 2 [sic]:{MARKUP}"), "If 1 < 2 [sic]:"), (bare.into(), "")] {
        let (reply, deltas) = rig.then(stream(Script::saying(&text).streamed(Wire::Chat))).call(&hello());
        let reply = reply.unwrap();
        assert_eq!((&*reply.message.text, &*shown(&deltas)), (words, words));
        assert_eq!(calls_of(&reply), [("read", r#"{"path":"a"}"#)]);
    }
    let reply = Rig::new(Wire::Chat).reply(&hello(), &Script::saying(MARKUP));
    assert_eq!((&*reply.message.text, reply.message.calls.len()), (MARKUP, 0));
}

#[test]
fn markup_that_is_quoted_or_cut_off_is_shown_and_never_run() {
    let rig = Rig::with(Wire::Chat, "", "text_tool_calls = true");
    let cut = Script { stop: Stop::OutputLimit, ..Script::saying(MARKUP) };
    for script in
        [Script::saying(&format!("So:\n```\n{MARKUP}\n```")), Script::saying("{\"a\": 1} <tool"), cut]
    {
        let (reply, deltas) = rig.then(stream(script.streamed(Wire::Chat))).call(&hello());
        assert_eq!((reply.unwrap().message.calls.len(), shown(&deltas)), (0, script.text));
    }
}

#[test]
fn arguments_in_markup_get_the_types_of_the_schema() {
    let mut request = hello();
    let properties = json!({"n": {"type": ["integer", "null"]}, "s": {"type": "string"}});
    request.tools = [tool("f", json!({"type": "object", "properties": properties}))].into();
    let text = "<function=f><parameter=n>7</parameter><parameter=s>7</parameter></function>";
    let reply = Rig::with(Wire::Chat, "", "text_tool_calls = true").reply(&request, &Script::saying(text));
    assert_eq!(calls_of(&reply), [("f", r#"{"n":7,"s":"7"}"#)]);
}
