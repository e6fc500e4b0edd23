//! The model `errand`: the agent with its tools, and nobody to ask.

use super::*;

#[test]
fn the_agent_works_in_the_named_directory_and_answers_with_its_last_words() {
    let script =
        || [say("Let me look.").and_read("a.txt").expecting(Change::NewConversation), say("It says alpha.")];
    let (errand, model) = start(script().into_iter().chain(script()));
    errand.write("a.txt", "alpha");
    let messages =
        json!([{"role": "system", "content": "Speak plainly."}, {"role": "user", "content": "read it"}]);
    let mut fields = json!({"work_dir": errand.work, "messages": messages});
    let reply = chat(&errand, "errand", fields.clone()).fetch().ok();
    assert_eq!(
        reply["choices"][0]["message"],
        json!({"role": "assistant", "content": "It says alpha.", "refusal": null})
    );
    assert_eq!((&reply["model"], &reply["usage"]["total_tokens"]), (&json!("errand"), &json!(220)));
    assert_has(
        model.last().system(),
        &["Speak plainly.", &format!("Work directory: {}", errand.work.display())],
    );
    assert_has(model.last().result(), &["alpha"]);

    fields["stream"] = true.into();
    let streamed = frames(&chat(&errand, "errand", fields).fetch());
    assert_eq!(joined(&streamed, "content"), "Let me look.\n\nIt says alpha.");
    assert_lacks(json!(streamed), "tool_calls");
}

#[test]
fn what_would_ask_is_denied_unless_the_request_permits_it() {
    let (errand, model) =
        start([write("a.txt", "a"), say("I may not."), write("a.txt", "a"), say("Written.")]);
    model.serve_many_conversations();
    chat(&errand, "errand", json!({"work_dir": errand.work})).fetch().ok();
    assert_has(model.last().result(), &["Denied"]);
    assert!(!errand.has("a.txt") && errand.pending().is_empty());
    chat(&errand, "errand", json!({"work_dir": errand.work, "permissions": "workspace"})).fetch().ok();
    assert_eq!(errand.read("a.txt"), "a");
}

#[test]
fn only_the_clients_calls_are_handed_back_and_a_forced_call_is_forced_once() {
    let (errand, model) = start([read("a.txt"), write("b.txt", "b").and_call("weather", "{}")]);
    let fields = json!({"work_dir": errand.work, "permissions": "allow_all", "tools": weather_tool(), "tool_choice": "required"});
    let calls = chat(&errand, "errand", fields).fetch().ok()["choices"][0]["message"]["tool_calls"].take();
    assert_eq!((calls.as_array().unwrap().len(), &calls[0]["function"]["name"]), (1, &json!("weather")));
    assert_eq!(
        [0, 1].map(|at| model.request(at).body()["tool_choice"].take()),
        [json!("required"), Value::Null]
    );
    assert!(!errand.has("b.txt"));
}

#[test]
fn a_refusal_has_no_marker_and_a_run_that_meets_its_limit_says_so() {
    let script = [say("[REFUSED] No."), read("a.txt"), say("That is as far as I got.")];
    let (errand, model) = start_with("[limits]\nmax_tool_iterations = 1", script);
    model.serve_many_conversations();
    for (text, reason) in [("No.", "content_filter"), ("That is as far as I got.", "length")] {
        let streamed = frames(&chat(&errand, "errand", json!({"stream": true})).fetch());
        assert_eq!(joined(&streamed, "content"), text);
        assert_eq!(streamed[streamed.len() - 2]["choices"][0]["finish_reason"], reason);
    }
}

#[test]
fn clients_are_told_not_to_retry_and_a_retry_that_comes_anyway_is_not_run() {
    let (errand, _model) = start([fail(429, "Slow down").header("retry-after", "60")]);
    let response = chat(&errand, "errand", json!({})).header("x-stainless-retry-count", "0").fetch();
    response.error(429, "rate_limit_exceeded");
    assert_eq!(response.headers["x-should-retry"], "false");
    let retry = chat(&errand, "errand", json!({})).header("x-stainless-retry-count", "1").fetch();
    assert_has(retry.error(409, "conflict"), &["automatic retry"]);
    assert_eq!(retry.headers["x-should-retry"], "false");
}

#[test]
fn a_disconnect_kills_the_command_that_is_running() {
    let (errand, _model) = start([Tether::call()]);
    let mut tether = Tether::new(&errand);
    let request = chat(&errand, "errand", json!({"work_dir": errand.work, "permissions": "allow_all"}));
    let client = crate::support::wait::RUNTIME.spawn(request.send());
    tether.wait_for_start();
    client.abort();
    tether.wait_for_end();
}
