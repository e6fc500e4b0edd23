//! A conversation moves between any two models, in the middle of a run.

use super::every_wire::busy;
use super::replies::{SIGNATURE, Script};
use super::rig::*;
use super::strict::{self, Said};
use crate::support::prelude::{Value, assert_has, assert_lacks, json};
use errand::engine::conversation::Message;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use std::sync::Arc;

#[test]
fn calls_and_results_cross_between_each_pair_of_formats_and_reasoning_does_not() {
    let rigs = WIRES.map(Rig::new);
    for (from, to) in rigs.iter().flat_map(|from| rigs.iter().map(move |to| (from, to))) {
        let mut request = hello();
        for _ in 0..2 {
            let message = from.reply(&request, &busy()).message;
            // As after a restart.
            answer(&mut request, serde_json::from_value(json!(message)).unwrap());
        }
        let sent = to.encode(&request);
        let said = strict::read(to.wire, &sent);
        assert_eq!(said.len(), 11, "{:?} to {:?}: {said:#?}", from.wire, to.wire);
        assert_eq!(said[6], Said::Assistant("你好😀, I will look.".into()));
        assert!(
            matches!(&said[8], Said::Call { name, arguments, .. } if name == "read" && arguments["path"] == "missing")
        );
        assert!(matches!(&said[10], Said::Result { text, .. } if text == r#"result of {"path":"missing"}"#));
        if from.wire == to.wire {
            assert_has(
                &sent,
                &[if matches!(to.wire, Wire::Chat | Wire::Ollama) { "Two files." } else { SIGNATURE }],
            );
        } else {
            [SIGNATURE, "Two files.", "fc_0"].iter().for_each(|private| assert_lacks(&sent, private));
        }
    }
}

#[test]
fn another_model_of_the_same_provider_gets_no_reasoning_either() {
    for wire in WIRES {
        let mut request = hello();
        answer(&mut request, Rig::new(wire).reply(&hello(), &busy()).message);
        let sent = Rig::serving(wire, "sibling", "", "").encode(&request);
        [SIGNATURE, "Two files."].iter().for_each(|private| assert_lacks(&sent, private));
    }
}

#[test]
fn tool_names_are_mapped_apart_and_back() {
    let names = ["a.b", "a_b", "a b", "9lives", "工具", &"n".repeat(70), &"n".repeat(71)].map(String::from);
    for wire in WIRES {
        let (rig, mut request) = (Rig::new(wire), hello());
        request.tools = names.iter().map(|name| read_tool(name)).collect();
        let sent: Vec<_> =
            strict::tools(wire, &rig.encode(&request)).into_iter().map(|(name, _)| name).collect();
        assert_eq!(sent[1], "a_b");
        let reply = rig.reply(
            &request,
            &sent.iter().fold(Script::saying(""), |script, name| script.calling(name, "{}")),
        );
        assert!(calls_of(&reply).iter().map(|call| call.0).eq(&names), "{wire:?}");

        answer(&mut request, reply.message);
        let replayed = strict::read(wire, &rig.encode(&request));
        assert!(
            replayed
                .iter()
                .filter_map(|said| if let Said::Call { name, .. } = said { Some(name) } else { None })
                .eq(&sent)
        );
        // A tool that really has a mapped name keeps it; the mock refuses a name that comes twice.
        request.tools = [read_tool("a.b"), read_tool(&sent[0])].into();
        assert_eq!(strict::tools(wire, &rig.encode(&request))[1].0, sent[0]);
    }
}

#[test]
fn neighbours_are_merged_and_broken_arguments_replay_as_an_empty_object() {
    let mut request = request([
        Message::user("context"),
        Message::user("question"),
        Message::Assistant(foreign("one", &[])),
    ]);
    answer(&mut request, foreign("two", &[("c", "read", r#"{"items":[1,2]"#)]));
    let call = json!({"type": "function", "id": "c", "function": {"name": "read", "arguments": "{}"}});
    let expected = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "context\n\nquestion"},
        {"role": "assistant", "content": "one\n\ntwo", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": r#"result of {"items":[1,2]"#},
    ]);
    assert_eq!(Rig::new(Wire::Chat).encode(&request)["messages"], expected);
}

fn turn() -> impl Strategy<Value = Message> {
    let ids = prop::sample::select(vec![
        "call_0",
        "abcDEF123",
        "",
        "a|b.c",
        "call_0123456789012345678901234567890123456789",
    ]);
    let names = prop::sample::select(vec!["read", "a.b", "", "gone"]);
    let arguments =
        prop::sample::select(vec!["{}", " {\"a\": 1}\n", "[1]", "{\"a\":", "\"x\"", r#"{"a":"\ud83d"}"#]);
    prop_oneof![
        prop::sample::select(vec!["hi", " ", "漢\u{0}\"\n"]).prop_map(Message::user),
        Just(picture()),
        Just(Message::Assistant(foreign("words", &[]))),
        prop::collection::vec((ids, names, arguments), 1..4)
            .prop_map(|calls| Message::Assistant(foreign("", &calls))),
    ]
}

/// Cache markers move, and are no part of what is cached.
fn unmarked(messages: &[Value]) -> String {
    json!(messages).to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "")
}

#[test]
fn any_history_makes_a_valid_and_stable_request_that_the_next_one_extends() {
    let mut rigs = Vec::from(WIRES.map(Rig::new));
    rigs.push(Rig::with(Wire::Chat, "preset = 'mistral'", ""));
    let config = crate::support::fuzz::config(24);
    let outcome = TestRunner::new(config).run(&prop::collection::vec(turn(), 0..8), |turns| {
        let mut request = request([]);
        for turn in turns.into_iter().chain([Message::user("Go on.")]) {
            match turn {
                Message::Assistant(message) => answer(&mut request, message),
                message => request.messages.push(Arc::new(message)),
            }
        }
        let mut next = request.clone();
        answer(&mut next, foreign("", &[("call_0", "read", "{}")]));
        for rig in &rigs {
            let (before, bytes) = (rig.encode(&request), rig.sent_bytes());
            let after = rig.encode(&next);
            let (before, after) = (strict::messages(rig.wire, &before), strict::messages(rig.wire, &after));
            prop_assert_eq!(unmarked(before), unmarked(&after[..before.len()]));
            rig.encode(&request);
            prop_assert_eq!(rig.sent_bytes(), bytes);
        }
        Ok(())
    });
    outcome.unwrap();
}
