//! Going on with another model: health checks, announcements, kept work and what a failure says.

use super::vendor::*;
use crate::support::prelude::*;

#[test]
fn a_run_moves_between_each_pair_of_wire_formats_and_keeps_its_finished_work() {
    for (from, to) in WIRES.into_iter().flat_map(|from| WIRES.map(|to| (from, to))) {
        let (one, two) = (Vendor::speaking("one", from), Vendor::speaking("two", to));
        let errand = serving(&[
            &one.config("reasoning = true"),
            &two.config("reasoning = true"),
            "routing.selector = false",
        ]);
        errand.write("a.txt", "alpha");
        let append = json!({"argv": ["sh", "-c", "echo line >> log; echo appended"]});
        let first = calling("run_command", append).calling("read_files", r#"{"paths":["a.txt"]}"#);
        one.replies(first.thinking("A private thought.")).refuses(402, "No credit");
        two.replies(calling("read_files", json!({"paths": ["a.txt"]}))).says("Done.");

        let mut events = errand.begin_trusted("append a line");
        let run = events.run();
        assert_eq!((run.done(), &run["model"]), ("Done.", &json!("two/m")), "{from:?} to {to:?}");
        assert_has(notices(&events), &["No credit", "Switching from one/m to two/m"]);
        assert_eq!(errand.read("log"), "line\n");
        // The second read is a real one: the switch has reset the table of duplicates.
        assert_has(
            format!("{:?}", two.heard()),
            &["run_command", "read_files", "appended", "alpha", "read_files", "alpha"],
        );
        assert_lacks(two.last(), "private thought");
        assert_lacks(two.last(), SIGNATURE);
    }
}

#[test]
fn an_error_inside_a_stream_falls_back_and_its_partial_text_is_withdrawn() {
    let errors = [
        (
            Wire::Anthropic,
            json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
        ),
        (Wire::Chat, json!({"choices": [], "error": {"code": 502}})),
        (
            Wire::Responses,
            json!({"type": "error", "code": "insufficient_quota", "message": "Check your plan"}),
        ),
    ];
    for (wire, error) in errors {
        let (one, two) = (Vendor::speaking("one", wire), Vendor::new("two"));
        let errand = serving(&[&one.config(""), &two.config("")]);
        let begun = Script::saying("Halfway there").streamed(wire).into_iter().take(4);
        one.then(stream(begun.chain([format!("event: error\ndata: {error}\n\n")])));
        two.says("Whole.");
        let mut events = errand.begin("speak");
        events.until("text_delta");
        events.until("withdrawn");
        assert_eq!(events.run().done(), "Whole.");
        assert_eq!((two.heard().len(), events.all("assistant_message").len()), (1, 1), "{wire:?}");
    }
}

#[test]
fn only_fallbacks_are_checked_and_one_that_is_down_is_passed_over() {
    let [one, two, three] = ["one", "two", "three"].map(Vendor::new);
    let errand = serving(&[&one.config(""), &two.config(""), &two.model("other", ""), &three.config("")]);
    one.refuses(503, "Busy");
    two.answers_lookups_with(503, json!({"error": {"message": "Down for repairs"}}));
    three.says("Three.");
    assert_eq!(errand.send("hi").done(), "Three.");
    assert_eq!([&one, &two, &three].map(Vendor::lookups), [0, 1, 1]);
    assert_eq!(usage_rows(&errand), [("one/m".into(), 0), ("three/m".into(), 100)]);
}

#[test]
fn fallbacks_are_checked_three_times_before_the_run_fails_with_every_reason() {
    let [one, two] = ["one", "two"].map(Vendor::new);
    let errand = serving(&[&one.config(""), &two.config("")]);
    one.refuses(402, "No credit");
    two.answers_lookups_with(503, json!({"error": {"message": "Down for repairs"}}));
    assert_has(errand.send("hi").failed(), &["`one`", "No credit", "`two`", "Down for repairs"]);
    assert_eq!(two.lookups(), 3);
}

#[test]
fn keepalives_are_no_progress_and_a_silent_or_late_provider_is_left() {
    let settings = [
        ("first_token_timeout_s = 0.05", 2, "first_token_timeout_s"),
        ("probe_interval_s = 0.02\nprobe_retry_s = 0.01", 1, "failed 3 health checks"),
    ];
    for (setting, attempts, reason) in settings {
        let [one, two] = ["one", "two"].map(Vendor::new);
        let retry = "[retry]\ntimeout_attempts = 2\ntimeout_wait_s = 0";
        let errand = serving(&[&one.config(""), &two.config(""), &(one.provider() + setting), retry]);
        one.otherwise(|_| held(stream([": keepalive\n\n"]), 2, &Hold::new()));
        one.answers_lookups_with(503, json!({}));
        two.says("Two.");
        let mut events = errand.begin("hi");
        assert_eq!(events.run().done(), "Two.");
        assert_has(notices(&events), &[reason, "Switching"]);
        one.wait_for_calls(attempts);
    }
}

#[test]
fn a_slow_first_token_is_waited_for_and_a_cancel_ends_the_wait() {
    let [one, two] = ["one", "two"].map(Vendor::new);
    let errand = serving(&[&one.config(""), &two.config(""), "providers.one.probe_interval_s = 0.01"]);
    let hold = Hold::new();
    one.then(held(answer(Script::saying("At last.")), 1, &hold));
    let mut events = errand.begin("first");
    poll("five probes", || (one.lookups() >= 5).then_some(()));
    hold.release();
    assert_eq!(events.run().done(), "At last.");

    one.then(held(stream([": keepalive\n\n"]), 2, &Hold::new()));
    let events = errand.begin("second");
    one.wait_for_calls(2);
    errand.cancel(&events.run_id()).is("cancelled");
    one.wait_for_hang_ups(1);
}

#[test]
fn a_call_written_as_text_is_corrected_once_or_else_recovered_through_the_gate() {
    let arguments = json!({"mode": "write", "path": "a.txt", "content": "a"});
    let markup = format!("<tool_call>{}</tool_call>", json!({"name": "edit_file", "arguments": arguments}));
    let vendor = Vendor::new("p");
    let errand = serving(&[&vendor.config(""), &vendor.model("local", "text_tool_calls = true")]);
    vendor.says(&markup).says(&markup);
    assert_has(errand.send_trusted("write").failed(), &["tool call as text", "text_tool_calls"]);

    let (local, quoted) = (json!({"model": "p/local"}), format!("Like this:\n```\n{markup}\n```"));
    vendor.says(&quoted).says(&markup).says("Written.");
    assert_eq!(errand.send_with("how?", local.clone()).done(), quoted);
    let mut events = errand.begin_with("write", local);
    let run = events.run();
    assert!(!errand.has("a.txt") && events.all("text_delta").is_empty());
    assert_eq!(errand.decide(&run, "approve").done(), "Written.");
    assert_eq!(errand.read("a.txt"), "a");
}

#[test]
fn a_failure_names_the_provider_its_reason_and_what_to_do_but_never_the_key() {
    const KEY: &str = "sk-dummy-0123456789-abcdef";
    for wire in WIRES {
        let vendor = Vendor::speaking("acme", wire);
        let mut errand = configured(&[&vendor.config(""), "providers.acme.api_key_env = 'ACME'"]);
        errand.set_env("ACME", KEY);
        errand.serve();
        let ask = || errand.cli(&["ask", "hi"]).run().exits(1).stderr;
        vendor
            .refuses(404, "The model `m` does not exist")
            .refuses(401, &format!("Incorrect API key: {KEY}"));
        assert_has(ask(), &["`acme`", "does not exist", "Check the id `m`"]);
        let wrong_key = ask();
        assert_has(&wrong_key, &["`acme`", "Incorrect API key", "Check the key in ACME"]);
        drop(vendor);
        assert_has(
            poll("the port to close", || Some(ask()).filter(|said| said.contains("cannot be reached"))),
            &["`acme`", "Check that it is running"],
        );

        poll("the log", || errand.daemon().stderr.text().contains(r#"model="acme/m""#).then_some(()));
        let shown = [wrong_key, errand.status().unwrap().to_string(), errand.daemon().stderr.text()];
        assert_lacks(shown.concat(), KEY);
        errand.stop_with(Signal::TERM);
        assert_eq!(errand.files_holding(KEY), [] as [&std::path::Path; 0]);
    }
}
