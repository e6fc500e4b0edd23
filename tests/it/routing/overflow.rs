//! Making a request fit, and keeping the rest of the time to what a provider has cached.

use super::vendor::*;
use crate::support::prelude::*;

const OVERFLOWS: [(u16, &str); 13] = [
    (400, "context_length_exceeded"),
    (400, "Your input exceeds the context window of this model"),
    (400, "prompt is too long: 213462 tokens > 200000 maximum"),
    (413, "request_too_large"),
    (400, "The input token count (1196265) exceeds the maximum number of tokens allowed"),
    (400, "This model's maximum context length is 65536 tokens"),
    (400, "the request exceeds the available context size"),
    (500, "Context size has been exceeded."),
    (400, "prompt too long; exceeded max context length by 100 tokens"),
    (400, "The number of tokens to keep is greater than the context length"),
    (400, "Input is too long for requested model"),
    (400, "Please reduce the length of the messages"),
    (500, "our own gateway: payload is unwieldy"),
];

/// It writes no summary, which is asked for without tools, so only cutting helps.
fn overflows_with(vendor: &Vendor, (status, message): (u16, &'static str), too_large: fn(&str) -> bool) {
    let wire = vendor.wire;
    vendor.otherwise(move |body| match body["tools"].is_null() {
        true => refusal(500, "No summary"),
        false if too_large(&body.to_string()) => refusal(status, message),
        false => answer_in(wire, Script::saying("Fits.")),
    });
}

fn results(said: &[Said]) -> Vec<usize> {
    said.iter()
        .filter_map(|said| if let Said::Result { text, .. } = said { Some(text.len()) } else { None })
        .collect()
}

#[test]
fn every_wording_of_an_overflow_cuts_old_turns_and_then_tool_output_on_the_same_model() {
    let [one, two] = ["one", "two"].map(Vendor::new);
    let errand =
        serving(&[&one.config(""), &two.config(""), "providers.one.errors.overflow = ['is unwieldy']"]);
    errand.write("big.txt", "a line of text\n".repeat(1000));
    for (number, (status, message)) in OVERFLOWS.into_iter().enumerate() {
        let session = json!({"session_id": format!("s{number}")});
        one.says("Noted.").replies(calling("read_files", json!({"paths": ["big.txt"]})));
        overflows_with(&one, (status, message), |sent| {
            sent.contains("an old turn") || sent.matches("a line of text").count() > 700
        });
        errand.send_with("an old turn", session.clone()).done();
        let mut events = errand.begin_with("read it", session);
        assert_eq!(events.run().done(), "Fits.");
        assert_has(notices(&events), &["oldest turn is left out", "Tool output was shortened"]);
        assert_lacks(one.last(), "an old turn");
        assert!(results(&one.heard())[0] < 10_000, "{message}");
    }
}

#[test]
fn trimming_takes_calls_and_their_results_together_in_every_format() {
    for wire in WIRES {
        let vendor = Vendor::speaking("p", wire);
        let errand = serving(&[&vendor.config("")]);
        let list = |dir: &str| json!({"mode": "list", "dir": dir}).to_string();
        for turn in ["turn one", "turn two"] {
            let three = ["a", "b", "c"]
                .iter()
                .fold(Script::saying(""), |all, dir| all.calling("find_files", &list(dir)));
            vendor.replies(three).says("Listed.");
            errand.send(turn).done();
        }
        overflows_with(&vendor, OVERFLOWS[2], |sent| sent.contains("turn one"));
        assert_eq!(errand.send("turn three").done(), "Fits.");
        errand.send("turn four").done();
        assert_eq!(results(&vendor.heard()).len(), 3, "{wire:?}");
        assert_lacks(vendor.last(), "turn one");
        assert_has(vendor.last(), &["turn two", "More tools"]);
    }
}

#[test]
fn a_message_that_can_never_fit_fails_alone_and_the_conversation_comes_back() {
    let vendor = Vendor::new("p");
    let errand = serving(&[&vendor.config("")]);
    overflows_with(&vendor, OVERFLOWS[2], |sent| sent.contains("enormous"));
    errand.send("remember this").done();
    let run = errand.send("something enormous");
    assert_has(run.failed(), &["too large for p/m", "nothing is left to cut"]);
    assert_eq!(run["error"]["code"], "context_overflow");
    errand.send("and now?").done();
    assert_has(vendor.last(), &["remember this", "and now?"]);
}

#[test]
fn cache_markers_move_to_the_end_and_all_before_them_stays_the_same_across_a_restart() {
    let vendor = Vendor::speaking("p", Wire::Anthropic);
    let mut errand = serving(&[&vendor.config("")]);
    vendor.replies(calling("find_files", json!({"mode": "list"}))).says("One.").says("Two.");
    errand.send("first").done();
    errand.kill_and_restart();
    errand.send("second").done();

    let unmarked =
        |call: &Value| call["messages"].to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "");
    for pair in vendor.calls().windows(2) {
        let (before, after) = (&pair[0], &pair[1]);
        assert_eq!((&before["tools"], &before["system"]), (&after["tools"], &after["system"]));
        assert!(unmarked(after).starts_with(unmarked(before).strip_suffix(']').unwrap()));
        let blocks = after["messages"].as_array().unwrap().last().unwrap()["content"].as_array().unwrap();
        assert!(
            blocks.last().unwrap()["cache_control"].is_object()
                && after["system"][0]["cache_control"].is_object()
        );
    }
}
