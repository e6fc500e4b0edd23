//! What single providers demand.

use super::chat::deltas;
use super::every_wire::busy;
use super::replies::{SIGNATURE, Script};
use super::rig::*;
use super::strict::{self, Said, list};
use crate::support::prelude::{Value, assert_has, assert_lacks, json};
use errand::engine::conversation::{Assistant, Message};
use errand::engine::model::{FailureKind, ModelRequest};
use errand::protocol::Reasoning;

fn replayed(rig: &Rig, message: Assistant) -> Value {
    let mut request = hello();
    answer(&mut request, message);
    rig.encode(&request)
}

fn events(events: impl IntoIterator<Item = Value>) -> Vec<crate::support::loopback::Step> {
    stream(events.into_iter().map(|event| format!("data: {event}\n\n")))
}

#[test]
fn deepseek_gets_reasoning_in_every_assistant_message_and_others_only_what_they_wrote() {
    let rig = Rig::with(Wire::Chat, "preset = 'deepseek'", "reasoning = true");
    assert_eq!(
        replayed(&rig, rig.reply(&hello(), &busy()).message)["messages"][2]["reasoning_content"],
        "Two files."
    );
    assert_eq!(replayed(&rig, foreign("Hi.", &[]))["messages"][2]["reasoning_content"], " ");
    let sent = rig.encode(&ModelRequest { reasoning: Some(Reasoning::None), ..hello() });
    assert_eq!((&sent["thinking"], sent.get("reasoning_effort")), (&json!({"type": "disabled"}), None));

    let groq = Rig::new(Wire::Chat);
    assert_lacks(
        replayed(&groq, deltas(&groq, [json!({"reasoning": "Hm.", "content": "Hi."})]).message),
        "reasoning",
    );
}

#[test]
fn openrouter_gets_its_reasoning_details_back_whole_and_claude_is_cached_there() {
    let rig = Rig::serving(Wire::Chat, "anthropic/claude", "preset = 'openrouter'", "");
    let text = |text, signature: Value| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let encrypted = json!({"type": "reasoning.encrypted", "index": 0, "data": "abc"});
    let details = [
        text("Two ", Value::Null),
        text("files.", json!("")),
        text("", json!(SIGNATURE)),
        encrypted.clone(),
        encrypted.clone(),
    ];
    let pieces = details
        .into_iter()
        .map(|detail| json!({"reasoning_details": [detail]}))
        .chain([json!({"content": "Hi."})]);
    let sent = replayed(&rig, deltas(&rig, pieces).message);
    assert_eq!(
        sent["messages"][2]["reasoning_details"],
        json!([text("Two files.", json!(SIGNATURE)), encrypted, encrypted])
    );
    assert_eq!(sent["cache_control"], json!({"type": "ephemeral"}));
}

#[test]
fn a_cache_key_goes_as_a_digest_and_only_where_it_is_known() {
    let request = ModelRequest { cache_key: Some("tg-chat-1234".into()), ..hello() };
    for (wire, preset, field) in
        [(Wire::Responses, "", "prompt_cache_key"), (Wire::Chat, "preset = 'openrouter'", "session_id")]
    {
        assert_eq!(Rig::with(wire, preset, "").encode(&request)[field].as_str().unwrap().len(), 32);
    }
    assert_lacks(Rig::new(Wire::Chat).encode(&request), "cache");
}

#[test]
fn mistral_gets_short_ids_and_no_user_message_after_a_result() {
    let mut request = hello();
    for id in [&"i".repeat(43), "call_0", "call_0", "abcDEF123"] {
        answer(&mut request, foreign("", &[(id, "read", "{}")]));
    }
    request.messages.push(Message::user("Also this.").into());
    let sent = Rig::with(Wire::Chat, "preset = 'mistral'", "").encode(&request);
    let ids = strict::read(Wire::Chat, &sent)
        .into_iter()
        .filter_map(|said| if let Said::Call { id, .. } = said { Some(id) } else { None });
    let ids: Vec<_> = ids.collect();
    assert!(
        ids.iter().all(|id| id.len() == 9 && id.chars().all(char::is_alphanumeric)) && ids[3] == "abcDEF123",
        "{ids:?}"
    );
    assert_eq!(list(&sent["messages"]).iter().nth_back(1).unwrap()["role"], "assistant");
    assert_lacks(sent, "stream_options");
}

#[test]
fn gemini_gets_its_signatures_back_and_a_stand_in_on_a_foreign_first_call() {
    let calls = foreign("", &[("a", "read", "{}"), ("b", "read", "{}")]);
    let rig = Rig::new(Wire::Gemini);
    let signatures = |message| -> Value {
        list(&replayed(&rig, message)["contents"][1]["parts"])
            .iter()
            .map(|part| part["thoughtSignature"].clone())
            .collect()
    };
    assert_eq!(signatures(rig.reply(&hello(), &busy()).message), json!([null, SIGNATURE, null]));
    assert_eq!(
        signatures(rig.reply(&hello(), &Script::saying("Hello.").thinking("Hm.")).message),
        json!([SIGNATURE])
    );
    assert_eq!(signatures(calls.clone()), json!(["skip_thought_signature_validator", null]));

    let rig = Rig::with(Wire::Chat, "preset = 'gemini'", "");
    let signature = |message| {
        replayed(&rig, message)["messages"][2]["tool_calls"][0]["extra_content"]["google"]["thought_signature"].clone()
    };
    let signed = json!({"id": "a", "function": {"name": "read"}, "extra_content": {"google": {"thought_signature": SIGNATURE}}});
    assert_eq!(signature(deltas(&rig, [json!({"tool_calls": [signed]})]).message), SIGNATURE);
    assert_eq!(signature(calls), "skip_thought_signature_validator");
}

#[test]
fn a_model_id_cannot_leave_its_place_in_the_path() {
    let rig = Rig::serving(Wire::Gemini, "../files?x#", "", "");
    rig.encode(&hello());
    assert_eq!(
        rig.seen.lock().unwrap()[0].path,
        "/v1/models/..%2Ffiles%3Fx%23:streamGenerateContent?alt=sse"
    );
}

#[test]
fn anthropic_gets_its_blocks_back_unchanged_and_in_order_even_after_masking() {
    let thinking = |words| json!({"type": "thinking", "thinking": words, "signature": SIGNATURE});
    let text = |words| json!({"type": "text", "text": words});
    let call = |id| json!({"type": "tool_use", "id": id, "name": "read", "input": {"path": "a"}});
    let redacted = json!({"type": "redacted_thinking", "data": "abc"});
    let blocks =
        json!([thinking(""), redacted, text("漢 one"), call("a"), thinking("Hm."), text("two"), call("b")]);
    let rig = Rig::new(Wire::Anthropic);
    let whole = json_response(200, json!({"type": "message", "content": blocks, "stop_reason": "tool_use"}));
    let mut message = rig.then(whole).call(&hello()).0.unwrap().message;
    assert_eq!(replayed(&rig, message.clone())["messages"][1]["content"], blocks);
    message.text = "masked".into();
    let masked = json!([thinking(""), redacted, text("masked"), call("a"), thinking("Hm."), call("b")]);
    assert_eq!(replayed(&rig, message)["messages"][1]["content"], masked);
}

#[test]
fn anthropic_caches_the_system_prompt_and_the_ends_of_this_request_and_the_last() {
    let (rig, mut request) = (Rig::new(Wire::Anthropic), hello());
    for id in ["a", "b"] {
        answer(&mut request, foreign("", &[(id, "read", "{}"), ("c", "read", r#"{"path":"missing"}"#)]));
    }
    let sent = rig.encode(&request);
    for place in ["/system/0", "/messages/2/content/1", "/messages/4/content/1"] {
        assert_eq!(sent.pointer(place).unwrap()["cache_control"], json!({"type": "ephemeral"}), "{place}");
    }
    assert_eq!(sent.to_string().matches("cache_control").count(), 3);
    assert_eq!(sent["messages"][4]["content"][1]["is_error"], true);
    assert_eq!(rig.reply(&request, &Script::saying("ok")).usage.unwrap().cache_write_tokens, 10);
    // Writing to the cache costs extra, and nothing extends a lone question.
    assert_lacks(rig.encode(&ModelRequest { tools: [].into(), ..hello() }), "cache_control");
}

#[test]
fn responses_replays_encrypted_reasoning_with_its_followers_and_nothing_that_needs_storage() {
    let rig = Rig::new(Wire::Responses);
    let sent = replayed(&rig, rig.reply(&hello(), &busy()).message);
    assert_eq!((&sent["store"], &sent["include"]), (&json!(false), &json!(["reasoning.encrypted_content"])));
    assert_eq!(
        sent["input"][1],
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE})
    );
    assert_has(&sent["input"], &["msg_1", "commentary", "fc_0", "fc_1"]);

    let call =
        json!({"type": "function_call", "id": "fc_1", "call_id": "c", "name": "read", "arguments": "{}"});
    let last = json!({"type": "reasoning", "id": "rs_2", "summary": [], "encrypted_content": SIGNATURE});
    let output = json!([{"type": "reasoning", "id": "rs_1", "summary": []}, call, last]);
    let end = json!({"type": "response.completed", "response": {"status": "completed", "output": output}});
    let sent = replayed(&rig, rig.then(events([end])).call(&hello()).0.unwrap().message);
    ["rs_", "fc_"].iter().for_each(|id| assert_lacks(&sent, id));
}

#[test]
fn an_account_that_may_not_have_summaries_is_not_asked_for_them_again() {
    let (rig, request) =
        (Rig::new(Wire::Responses), ModelRequest { reasoning: Some(Reasoning::Low), ..hello() });
    let message = "Your organization must be verified to generate reasoning summaries.";
    rig.then(json_response(400, json!({"error": {"message": message, "param": "reasoning.summary"}})));
    for _ in 0..2 {
        assert_eq!(rig.encode(&request)["reasoning"], json!({"effort": "low"}));
    }
    assert_eq!(rig.seen.lock().unwrap().len(), 3);
}

#[test]
fn ollama_is_told_its_window_and_a_prompt_that_it_cut_is_an_overflow() {
    let rig = Rig::with(Wire::Ollama, "", "context_window = 65536");
    let sent = rig.encode(&hello());
    assert_eq!((&sent["options"]["num_ctx"], &sent["truncate"]), (&json!(65536), &json!(false)));

    let long = request([Message::user("word ".repeat(15_000))]);
    let done = |tokens| {
        json_response(200, json!({"message": {"content": "a"}, "done": true, "prompt_eval_count": tokens}))
    };
    let failure = rig.failure(&long, done(2051));
    assert_eq!(failure.kind, FailureKind::Overflow);
    assert_has(failure, &["cut the prompt to 2051 tokens", "context_window"]);
    rig.then(done(15_000)).call(&long).0.unwrap();

    let chat = |server| json!({"system_fingerprint": server, "choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 2051}});
    let rig = Rig::new(Wire::Chat);
    assert_eq!(rig.failure(&long, events([chat("fp_ollama")])).kind, FailureKind::Overflow);
    rig.then(events([chat("other")])).call(&long).0.unwrap();
}
