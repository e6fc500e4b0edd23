//! What all the wire formats must do alike.

use super::replies::Script;
use super::rig::*;
use super::strict::{self, Said};
use crate::support::loopback::{Step, whole_response};
use crate::support::prelude::{Hold, assert_has, json};
use crate::support::wait::wait_for;
use errand::engine::model::{Delta, FailureKind, Reply, Stop};

pub fn busy() -> Script {
    let script = Script::saying("你好😀, I will look.").thinking("Two files.");
    script.calling("read", r#"{"path":"a \"}\" 漢.txt"}"#).calling("read", r#"{"path":"missing"}"#)
}

#[track_caller]
fn assert_is_busy(reply: &Reply, wire: Wire) {
    assert_eq!(
        (&*reply.message.text, &*reply.message.reasoning),
        ("你好😀, I will look.", "Two files."),
        "{wire:?}"
    );
    assert_eq!(
        calls_of(reply),
        [("read", r#"{"path":"a \"}\" 漢.txt"}"#), ("read", r#"{"path":"missing"}"#)],
        "{wire:?}"
    );
    assert_ne!(reply.message.calls[0].id, reply.message.calls[1].id);
    let usage = reply.usage.unwrap();
    assert_eq!(
        (reply.stop, usage.input_tokens, usage.cache_hit_tokens, usage.output_tokens),
        (Stop::End, 100, 60, 20)
    );
}

#[test]
fn text_reasoning_calls_and_usage_are_streamed() {
    for wire in WIRES {
        let rig = Rig::new(wire);
        let (reply, deltas) = rig.then(stream(busy().streamed(wire))).call(&hello());
        assert_is_busy(&reply.unwrap(), wire);
        assert_eq!(shown(&deltas), "你好😀, I will look.");
        assert!(matches!(deltas[0], Delta::Reasoning(_)), "{wire:?}");
    }
}

#[test]
fn each_format_has_its_route_and_its_place_for_the_key() {
    let expected = [
        ("/v1/chat/completions", "authorization", "Bearer "),
        ("/v1/responses", "authorization", "Bearer "),
        ("/v1/messages", "x-api-key", ""),
        ("/v1/models/m:streamGenerateContent?alt=sse", "x-goog-api-key", ""),
        ("/api/chat", "authorization", "Bearer "),
    ];
    for (wire, (path, header, scheme)) in WIRES.into_iter().zip(expected) {
        let rig = Rig::new(wire);
        rig.encode(&hello());
        let seen = &rig.seen.lock().unwrap()[0];
        assert_eq!((&*seen.path, &seen.headers[header]), (path, &format!("{scheme}{KEY}")));
        assert_eq!(seen.headers.contains_key("anthropic-version"), wire == Wire::Anthropic);
    }
}

#[test]
fn a_reply_is_the_same_wherever_the_network_cuts_it_and_however_lines_end() {
    for wire in WIRES {
        let rig = Rig::new(wire);
        let body = busy().streamed(wire).concat().replace('\r', "");
        let bytes = |body: &str, size| body.as_bytes().chunks(size).map(<[u8]>::to_vec).collect::<Vec<_>>();
        let variants = [
            bytes(&body, 1),
            bytes(&format!("\u{feff}{}", body.replace('\n', "\r\n")), 2),
            bytes(&body.replace('\n', "\r"), 7),
            bytes(body.replace("data: ", ": ping\ndata:").trim_end(), 61),
        ];
        for chunks in variants {
            assert_is_busy(&rig.then(stream(chunks)).call(&hello()).0.unwrap(), wire);
        }
    }
}

#[test]
fn plain_json_in_answer_to_a_stream_request_works() {
    for wire in WIRES {
        let rig = Rig::new(wire);
        let whole = busy().whole(wire);
        let body = if wire == Wire::Ollama { whole.to_string() } else { format!("\n  \n{whole:#}") };
        let (reply, deltas) = rig.then(whole_response(200, "application/json", body)).call(&hello());
        assert_is_busy(&reply.unwrap(), wire);
        assert_eq!(
            deltas,
            [Delta::Reasoning("Two files.".into()), Delta::Text("你好😀, I will look.".into())]
        );
    }
}

#[test]
fn deltas_of_one_chunk_are_joined_and_handed_on_before_the_next_comes() {
    for wire in WIRES {
        let (rig, hold) = (Rig::new(wire), Hold::new());
        let events = Script::saying("abcdefXYZ").streamed(wire);
        let (early, late) = events.split_at(events.iter().position(|event| event.contains("XYZ")).unwrap());
        let mut steps = stream([early.concat(), late.concat()]);
        steps.insert(2, Step::Wait(hold.clone()));
        let mut deltas = Vec::new();
        let mut on_delta = |delta| {
            deltas.push(delta);
            hold.release();
        };
        wait_for("a reply", rig.then(steps).model.call(&hello(), &mut on_delta)).unwrap();
        assert_eq!(deltas, [Delta::Text("abcdef".into()), Delta::Text("XYZ".into())], "{wire:?}");
    }
}

#[test]
fn a_stream_that_stops_early_is_a_passing_failure_wherever_it_stops() {
    for wire in WIRES {
        let rig = Rig::new(wire);
        let events = Script::saying("Half a sentence").streamed(wire);
        let half = events.iter().position(|event| event.contains("ten")).unwrap();
        let body = events[..=half].concat().into_bytes();
        let mut dropped = stream([body.clone()]);
        dropped.pop();
        for response in [stream([body.clone()]), stream([&body[..body.len() - 9]]), stream([""]), dropped] {
            assert_eq!(rig.failure(&hello(), response).kind, FailureKind::Transient, "{wire:?}");
        }
    }
}

#[test]
fn arguments_are_never_repaired_and_none_read_as_an_empty_object() {
    for wire in WIRES {
        let rig = Rig::new(wire);
        assert_eq!(calls_of(&rig.reply(&hello(), &Script::saying("").calling("read", ""))), [("read", "{}")]);
        let cut =
            Script { stop: Stop::OutputLimit, ..Script::saying("").calling("read", r#"{"items":[1,2]"#) };
        let reply = rig.reply(&hello(), &cut);
        assert_eq!(reply.stop, Stop::OutputLimit);
        if !matches!(wire, Wire::Gemini | Wire::Ollama) {
            assert_eq!(calls_of(&reply), [("read", r#"{"items":[1,2]"#)]);
        }
    }
}

#[test]
fn a_content_filter_is_a_refusal() {
    for wire in WIRES.into_iter().filter(|&wire| wire != Wire::Ollama) {
        let refusal = Script { stop: Stop::Refusal, ..Script::saying("No.") };
        assert_eq!(Rig::new(wire).reply(&hello(), &refusal).stop, Stop::Refusal, "{wire:?}");
    }
    let blocked = stream([format!("data: {}\n\n", json!({"promptFeedback": {"blockReason": "SAFETY"}}))]);
    assert_eq!(Rig::new(Wire::Gemini).then(blocked).call(&hello()).0.unwrap().stop, Stop::Refusal);
}

#[test]
fn images_are_sent() {
    for wire in WIRES {
        let said = strict::read(wire, &Rig::new(wire).encode(&request([picture()])));
        assert_eq!(said, [Said::User("Look.".into()), Said::Image("AAECAw==".into())], "{wire:?}");
    }
}

#[test]
fn a_reply_of_ten_megabytes_with_an_argument_of_one_arrives_whole() {
    let (text, arguments) =
        ("ten bytes ".repeat(1 << 20), json!({"path": "a}\"".repeat(1 << 18)}).to_string());
    for wire in WIRES {
        let reply = Rig::new(wire)
            .reply(&hello(), &Script { step: 4096, ..Script::saying(&text).calling("read", &arguments) });
        assert!(reply.message.text == text && calls_of(&reply) == [("read", &*arguments)], "{wire:?}");
    }
}

#[test]
fn a_reply_past_a_limit_is_refused() {
    let rig = Rig::new(Wire::Chat);
    let megabyte = "x".repeat(1 << 20);
    let event = format!("data: {}\n\n", json!({"choices": [{"delta": {"content": megabyte}}]}));
    let calls =
        (0..1025).fold(Script { step: 9, ..Script::saying("") }, |script, _| script.calling("read", "{}"));
    let cases = [
        (vec![event; 33], "32 MiB"),
        (vec![megabyte; 65], "64 MiB"),
        (calls.streamed(Wire::Chat), "1024 tool calls"),
    ];
    for (chunks, limit) in cases {
        let failure = rig.failure(&hello(), stream(chunks));
        assert_eq!(failure.kind, FailureKind::Rejected);
        assert_has(failure, &[limit]);
    }
}
