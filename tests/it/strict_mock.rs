//! The scripted model refuses what it should: every other test of the daemon leans on that.

use crate::support::prelude::*;

fn text(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

fn calling(ids: &[&str]) -> Value {
    let call = |id| json!({"id": id, "type": "function", "function": {"name": "tool", "arguments": "{}"}});
    json!({"role": "assistant", "content": null, "tool_calls": ids.iter().map(call).collect::<Vec<_>>()})
}

fn result(id: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": "result"})
}

fn body(system: &str, tool: &str, messages: &[Value]) -> Value {
    let messages = [&[text("system", system)], messages].concat();
    json!({"model": "m", "stream": true, "messages": messages, "tools": [{"type": "function", "function": {"name": tool}}]})
}

fn status(model: &Model, body: &Value) -> u16 {
    CLIENT.post(format!("{}/chat/completions", model.base_url())).json(body).fetch().status
}

#[test]
fn a_malformed_conversation_is_a_400_and_a_fault() {
    let (user, assistant) = (|| text("user", "hi"), || text("assistant", "hello"));
    let cases = [
        (vec![user(), user()], "alternate"),
        (vec![user(), assistant(), assistant(), user()], "alternate"),
        (vec![user(), text("system", "more"), user()], "second system"),
        (vec![user(), text("assistant", " "), user()], "empty"),
        (vec![user(), calling(&["a"]), user()], "no result"),
        (vec![user(), calling(&["a", "b"]), result("a")], "open call"),
        (vec![user(), assistant(), result("a")], "no open call"),
        (vec![user(), calling(&["a"]), result("a"), result("a")], "no open call"),
        (vec![user(), calling(&["a"]), result("a"), calling(&["a"]), result("a")], "already used"),
        (vec![user(), calling(&[]), user()], "one or more"),
    ];
    let model = Model::start([]);
    for (messages, fault) in cases {
        assert_eq!(status(&model, &body("rules", "tool", &messages)), 400);
        assert_has(model.take_faults().concat(), &[fault]);
    }
}

#[test]
fn a_request_must_extend_the_one_before_unless_the_test_names_the_change() {
    let history = |first, last| [text("user", first), text("assistant", "hello"), text("user", last)];
    let first = body("rules", "tool", &history("hi", "more"));
    let cases = [
        (first.clone(), None),
        (body("rules", "tool", &history("hi", "more, and more")), None),
        (body("rules", "tool", &history("hi, and more", "more")), Some(Change::History)),
        (body("rules", "tool", &history("hi", "other")), Some(Change::History)),
        (body("rules, and more", "tool", &history("hi", "more")), Some(Change::System)),
        (body("rules", "other", &history("hi", "more")), Some(Change::Tools)),
        (body("rules", "tool", &[text("user", "new")]), Some(Change::NewConversation)),
    ];
    for (second, change) in cases {
        for named in [None, change.or(Some(Change::History))] {
            let model = Model::start([say("one"), named.into_iter().fold(say("two"), Reply::expecting)]);
            assert_eq!(status(&model, &first), 200);
            assert_eq!(status(&model, &second), if named == change { 200 } else { 400 }, "{second}");
            assert_eq!(model.take_faults().is_empty(), named == change);
        }
    }
}

#[test]
#[should_panic = "never asked for"]
fn an_unused_reply_fails_the_test() {
    Model::start([say("unused")]);
}
