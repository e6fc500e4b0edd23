//! What a summary leaves of the conversation is still what each format demands.

use super::vendor::*;
use crate::support::prelude::*;

#[test]
fn a_summary_takes_whole_rounds_with_their_signed_reasoning_in_every_format() {
    for wire in WIRES {
        let vendor = Vendor::speaking("p", wire);
        let errand = serving(&[&vendor.config("")]);
        let round = |name: &str| {
            let files = ["a", "b", "c"].map(|letter| format!("{name}-{letter}"));
            let reading = |all: Script, file: &String| {
                errand.write(file, format!("text of {file} {}", "lorem ipsum ".repeat(400)));
                all.calling("read_files", &json!({"paths": [file]}).to_string())
            };
            files.iter().fold(Script::saying("").thinking(&format!("Thought {name}.")), reading)
        };
        vendor.replies(round("one")).says("Read.").replies(round("two")).replies(round("three"));
        vendor.refuses(400, "prompt is too long: 213462 tokens > 200000 maximum");
        vendor.otherwise(move |body| match body["tools"].is_null() {
            true => answer_in(wire, Script::saying(r#"{"key_decisions": ["Keep reading."]}"#)),
            false => answer_in(wire, Script::saying("Fits.")),
        });
        errand.send("turn one").done();
        assert_eq!(errand.send("turn two").done(), "Fits.");

        // The vendor itself refuses a call without its result, and a result without its call.
        let (calls, last) = (vendor.calls(), vendor.last());
        let results = vendor.heard().iter().filter(|said| matches!(said, Said::Result { .. })).count();
        assert_eq!(results, 3, "{wire:?}");
        assert_has(&last, &["Keep reading.", "turn two", "text of three-a", "text of three-c"]);
        ["Thought one", "Thought two", "text of two-c"].iter().for_each(|gone| assert_lacks(&last, gone));
        if wire == Wire::Anthropic {
            let reply = |body: &Value| {
                body["messages"].as_array().unwrap().iter().rev().nth(1).unwrap()["content"][0].clone()
            };
            assert!(reply(&last)["signature"].is_string());
            assert_eq!(reply(&last), reply(&calls[4]));
        }
    }
}
