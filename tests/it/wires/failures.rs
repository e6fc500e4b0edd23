//! Each error gets its class, with a status or inside a stream, and a message that helps.

use super::every_wire::busy;
use super::replies::Script;
use super::rig::*;
use crate::support::loopback::{Step, whole_response};
use crate::support::prelude::{Value, assert_has, assert_lacks, json};
use errand::engine::model::FailureKind::{self, *};

fn error(message: &str) -> Value {
    json!({"error": {"message": message}})
}

const WORDING: &[(FailureKind, u16, &str)] = &[
    (Overflow, 400, "context_length_exceeded"),
    (Overflow, 400, "Your input exceeds the context window of this model."),
    (Overflow, 400, "prompt is too long: 213462 tokens > 200000 maximum"),
    (Overflow, 413, "request_too_large"),
    (
        Overflow,
        400,
        "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
    ),
    (Overflow, 400, "This model's maximum context length is 65536 tokens."),
    (Overflow, 400, "However, the model's context length is only 4096 tokens"),
    (Overflow, 400, "request (5000 tokens) exceeds the available context size (4096 tokens)"),
    (Overflow, 500, "Context size has been exceeded."),
    (Overflow, 400, "prompt too long; exceeded max context length by 10 tokens"),
    (Overflow, 500, "no user query found in messages"),
    (Overflow, 400, "tokens to keep from the initial prompt is greater than the context length"),
    (Overflow, 400, "Input is too long for requested model."),
    (Overflow, 400, "This model's maximum prompt length is 131072"),
    (Overflow, 400, "Please reduce the length of the messages or completion."),
    (
        Overflow,
        429,
        "Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 9000. rate_limit_exceeded",
    ),
    (Quota, 429, "insufficient_quota"),
    (Quota, 429, "Insufficient balance or no resource package."),
    (Quota, 429, "You have reached your monthly usage limit."),
    (Quota, 400, "Your credit balance is too low to access the Anthropic API."),
    (RateLimit, 400, "Too many tokens, please wait before trying again."),
    (RateLimit, 429, "Throttling.AllocationQuota: insufficient_quota"),
    (RateLimit, 429, "Rate limit reached on tokens per minute (TPM): Limit 6000, Used 5000, Requested 2000."),
    (RateLimit, 429, "RESOURCE_EXHAUSTED"),
    (Key, 400, "API key not valid. Please pass a valid API key."),
    (Key, 400, "Incorrect API key provided"),
    (Rejected, 500, "Error: Jinja Exception: Conversation roles must alternate user/assistant"),
    (Transient, 529, "Overloaded"),
];

#[test]
fn wording_decides_the_class_in_every_format_with_a_status_or_in_a_stream() {
    for wire in WIRES {
        let rig = Rig::new(wire);
        for &(kind, status, message) in WORDING {
            let mut events = Script::saying("Half a").streamed(wire);
            events.truncate(2);
            events.push(if wire == Wire::Ollama {
                format!("{}\n", json!({"error": message}))
            } else {
                format!("data: {}\n\n", error(message))
            });
            for response in
                [json_response(status, error(message)), json_response(200, error(message)), stream(events)]
            {
                let failure = rig.failure(&hello(), response);
                assert_eq!(failure.kind, kind, "{wire:?}: {failure}");
                assert_has(failure, &[wire.kind(), message]);
            }
        }
    }
}

#[test]
fn the_status_decides_where_the_wording_does_not() {
    let rig = Rig::new(Wire::Chat);
    let kinds = [
        (400, Rejected),
        (401, Key),
        (402, Quota),
        (403, Key),
        (404, Rejected),
        (408, Timeout),
        (413, Overflow),
        (422, Rejected),
        (429, RateLimit),
        (500, Transient),
        (503, Transient),
        (504, Timeout),
        (307, Rejected),
    ];
    for (status, kind) in kinds {
        assert_eq!(
            rig.failure(&hello(), whole_response(status, "text/html", "<h1>No</h1>")).kind,
            kind,
            "{status}"
        );
    }
    assert_eq!(rig.failure(&hello(), whole_response(400, "text/plain", "")).kind, Overflow);
}

#[test]
fn errors_are_read_in_each_vendors_shape() {
    let gemini = |id| {
        json!([{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "You exceeded your current quota",
        "details": [{"violations": [{"quotaId": id}]}, {"retryDelay": "34s"}]}}])
    };
    let nested = json!({"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": error("prompt is too long").to_string()}}});
    let cases = [
        (
            Wire::Anthropic,
            json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
            Transient,
        ),
        (
            Wire::Anthropic,
            json!({"type": "error", "error": {"type": "invalid_request_error", "message": "No"}}),
            Rejected,
        ),
        (Wire::Chat, json!({"choices": [], "error": {"code": 502}}), Transient),
        (
            Wire::Chat,
            json!({"choices": [{"error": {"code": 429, "message": "Slow"}, "finish_reason": "error"}]}),
            RateLimit,
        ),
        (Wire::Chat, json!({"choices": [{"finish_reason": "insufficient_system_resource"}]}), Transient),
        (Wire::Chat, json!({"object": "error", "message": "No", "code": 400}), Rejected),
        (Wire::Chat, nested, Overflow),
        (Wire::Responses, json!({"type": "error", "code": "insufficient_quota", "message": "Pay"}), Quota),
        (
            Wire::Responses,
            json!({"type": "response.failed", "response": {"error": {"code": "rate_limit_exceeded", "message": "Slow"}}}),
            RateLimit,
        ),
        (Wire::Gemini, json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}), Transient),
        (Wire::Gemini, gemini("GenerateRequestsPerMinutePerProjectPerModel"), RateLimit),
        (Wire::Gemini, gemini("GenerateRequestsPerDayPerProjectPerModel"), Quota),
    ];
    for (wire, event, kind) in cases {
        let failure = Rig::new(wire).failure(&hello(), stream([format!("event: error\ndata: {event}\n\n")]));
        assert_eq!(
            (failure.kind, failure.retry_after_ms),
            (kind, event.is_array().then_some(34_000)),
            "{event}"
        );
    }
}

#[test]
fn a_request_that_is_echoed_in_an_error_does_not_decide_its_class() {
    let echo = json!({"detail": [{"msg": "Field required", "input": "why is my prompt too long? insufficient_quota"}]});
    assert_eq!(Rig::new(Wire::Chat).failure(&hello(), json_response(422, echo)).kind, Rejected);
}

#[test]
fn configured_wording_comes_first() {
    let rig =
        Rig::with(Wire::Chat, "errors = { rate_limit = ['insufficient_quota'], overflow = ['Zu LANG'] }", "");
    assert_eq!(rig.failure(&hello(), json_response(429, error("insufficient_quota"))).kind, RateLimit);
    assert_eq!(rig.failure(&hello(), json_response(500, error("Eingabe zu lang"))).kind, Overflow);
}

#[test]
fn media_and_reasoning_are_blamed_only_if_the_request_held_them() {
    let cases = [
        (Wire::Anthropic, 400, "messages.1.content.0: Invalid `signature` in `thinking` block"),
        (
            Wire::Responses,
            404,
            "Item with id 'rs_1' not found. Items are not persisted when `store` is set to false.",
        ),
        (Wire::Gemini, 400, "Corrupted thought signature."),
    ];
    for (wire, status, message) in cases {
        let (rig, mut thought) = (Rig::new(wire), hello());
        answer(&mut thought, rig.reply(&hello(), &busy()).message);
        let too_large = "image exceeds 5 MB maximum: 6291456 bytes > 5242880 bytes";
        for (request, status, message, kind) in [
            (thought, status, message, ReasoningRejected),
            (request([picture()]), 400, too_large, MediaRejected),
        ] {
            assert_eq!(rig.failure(&request, json_response(status, error(message))).kind, kind);
            assert_eq!(rig.failure(&hello(), json_response(status, error(message))).kind, Rejected);
        }
    }
}

#[test]
fn hints_of_when_to_return_are_read_from_headers_and_words() {
    let rig = Rig::new(Wire::Chat);
    let hint = |header: &str, message| {
        let mut response = json_response(429, error(message));
        response[0] = Step::Head(
            429,
            header.split_once(": ").map(|(name, value)| (name.into(), value.into())).into_iter().collect(),
        );
        rig.failure(&hello(), response).retry_after_ms
    };
    const MONTH: u64 = 31 * 24 * 3_600_000;
    assert_eq!(hint("Retry-After: 2", "Try again in 9s."), Some(2000));
    assert_eq!(hint("retry-after-ms: 250.5", ""), Some(251));
    assert_eq!(hint("Retry-After: Sun, 06 Nov 1994 08:49:37 GMT", ""), Some(0));
    assert_eq!(hint("Retry-After: 1e30", ""), Some(MONTH));
    assert_eq!(hint("Retry-After: -1", ""), None);
    assert_eq!(hint("Retry-After: soon", "Please try again in 1m20.5s."), Some(80_500));
    assert_eq!(hint("", "Please try again in 20ms"), Some(20));
    assert_eq!(hint("", "Your limit will reset in 6 hours and 1 minute, at 5 pm"), Some(21_660_000));
    assert_eq!(hint("", "You will regain access on 2999-02-01 at 00:00 UTC."), Some(MONTH));
    assert_eq!(hint("", "Try again in a moment with 3 models"), None);
}

#[test]
fn a_message_names_the_provider_its_reason_and_what_to_do() {
    let rig = Rig::new(Wire::Chat);
    let message = |response| rig.failure(&hello(), response).message;
    assert_has(
        message(json_response(401, error("Bad key"))),
        &["`mock-openai`", &rig.server.url, "401", "Bad key", "WIRE_KEY"],
    );
    assert_has(
        message(json_response(404, error("The model `m` does not exist"))),
        &["does not exist", "Check the id `m`"],
    );
    assert_has(
        message(whole_response(404, "text/plain", "404 page not found")),
        &["page not found", "base_url"],
    );
    assert_has(
        message(whole_response(200, "text/html", "<html>\n<title>Sign in</title>")),
        &["Sign in", "base_url"],
    );
    assert_has(message(json_response(200, json!({"hello": "world"}))), &["world", "base_url"]);
}

#[test]
fn a_message_is_short_inert_and_holds_no_part_of_a_key() {
    let rig = Rig::new(Wire::Chat);
    for padding in [0, 1, 2, 3, 580, 590] {
        let words = format!("{}{KEY}\u{1b}[2J{}", "x".repeat(padding), "漢😀".repeat(5000));
        let message = rig.failure(&hello(), json_response(401, error(&words))).message;
        assert!(message.len() < 900 && !message.contains('\u{1b}'), "{message}");
        assert_lacks(message, "dummy-");
    }
}

#[test]
fn a_server_that_is_not_there_is_unreachable_and_its_password_is_not_shown() {
    // Bound, so that nothing else can have the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    let catalog =
        discover(&format!("[providers.gone]\nbase_url = 'http://me:hunter2@{address}/v1?key=hunter2'"), &[]);
    assert_has(
        &catalog.problems()[0],
        &["`gone`", "cannot be reached", "refused", "running", "ERRAND_MODEL"],
    );
    let failure = call(&catalog.find(&"gone/m".into()).unwrap(), &hello()).0.unwrap_err();
    assert_eq!(failure.kind, Unreachable);
    assert_lacks(failure, "hunter2");
}
