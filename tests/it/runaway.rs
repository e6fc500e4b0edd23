//! A run that would never end is wrapped up: at the round limit, or when it repeats itself.

use crate::support::prelude::*;

/// Has the model call for ever, as `round` says, and wrap up when calls are forbidden.
fn run_for_ever(config: &str, round: impl Fn(usize) -> Reply + Send + 'static) -> (Run, Vec<Request>) {
    let (errand, model) = start_with(config, []);
    errand.write("a.txt", "alpha");
    errand.write("b.txt", "beta");
    model.otherwise(move |request| match request.forbids_calls {
        true => say("This is how far I got."),
        false => round(request.texts(Role::Assistant).len()),
    });
    let run = errand.send_trusted("go on");
    assert_eq!(run.done(), "This is how far I got.");
    let requests = model.requests();

    model.then([say("Still here.")]);
    assert_eq!(errand.send("hello?").done(), "Still here.");
    assert!(!model.last().forbids_calls);
    (run, requests)
}

/// The number of rounds that came before each message from the loop itself.
fn notes_after(requests: &[Request]) -> Vec<usize> {
    (1..requests.len()).filter(|&at| requests[at].last().role == Role::User).collect()
}

/// A word that differs from round to round in its letters.
fn word(round: usize) -> String {
    round.to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')).collect()
}

#[test]
fn at_the_round_limit_one_last_request_forbids_calls() {
    let (run, requests) = run_for_ever("[limits]\nmax_tool_iterations = 3", |round| read(&word(round)));
    assert_eq!(run["stopped"], "round_limit");
    assert_eq!(
        requests.iter().map(|request| request.forbids_calls).collect::<Vec<_>>(),
        [false, false, false, true]
    );
    assert_eq!(requests[3].texts(Role::Tool).len(), 3);
}

#[test]
fn the_default_limit_is_256_rounds() {
    let (run, requests) = run_for_ever("", |round| read(&word(round)));
    assert_eq!((&run["stopped"], requests.len()), (&json!("round_limit"), 257));
}

#[test]
fn retries_are_not_rounds() {
    let script = [fail(500, "oops"), read("a"), fail(500, "oops"), say("Done.")];
    let (errand, model) = start_with("[limits]\nmax_tool_iterations = 2", script);
    assert_eq!(errand.send("go")["stopped"], Value::Null);
    assert!(!model.last().forbids_calls);
}

#[test]
fn a_call_in_the_wrap_up_does_not_run() {
    let script = [read("a"), say("One more.").and_write("late.txt", "late"), say("Fine.")];
    let (errand, _model) = start_with("[limits]\nmax_tool_iterations = 1", script);
    assert_eq!(errand.send_trusted("go").is("done")["stopped"], "round_limit");
    assert!(!errand.has("late.txt"));
    assert_eq!(errand.send("hello?").done(), "Fine.");
}

#[test]
fn one_unknown_call_for_ever_is_warned_and_then_ended() {
    let (run, requests) = run_for_ever("", |_| call("no_such_tool", "{}"));
    assert_eq!(run["stopped"], "repeating");
    assert_eq!(notes_after(&requests), [4, 7]);
    assert_has(&requests[4].last().text, &["repeat"]);
    assert_eq!(requests.len(), 8);
}

#[test]
fn deduplicated_calls_count_as_repeats() {
    let (run, requests) = run_for_ever("", |_| read("a.txt"));
    assert_eq!(run["stopped"], "repeating");
    assert!(requests.len() <= 9, "{}", requests.len());
}

#[test]
fn two_calls_in_turn_are_a_repeat_too() {
    let (run, requests) = run_for_ever("", |round| read(["a.txt", "b.txt"][round % 2]));
    assert_eq!(run["stopped"], "repeating");
    assert_eq!(notes_after(&requests).len(), 2);
    assert!(requests.len() <= 20, "{}", requests.len());
}

#[test]
fn a_result_that_differs_only_in_its_digits_gets_longer_but_is_ended() {
    let (run, requests) =
        run_for_ever("", |_| shell("echo >> ticks; echo The time is $((100 + $(wc -l < ticks)))"));
    assert_eq!(run["stopped"], "repeating");
    assert_eq!(notes_after(&requests), [10, 19]);
}

#[test]
fn the_same_test_run_between_different_edits_is_progress() {
    let rounds = (0..9).flat_map(|round| [write("code.txt", &word(round)), shell("echo FAILED")]);
    let (errand, model) = start(rounds.chain([say("I give up.")]));
    assert_eq!(errand.send_trusted("fix it").is("done")["stopped"], Value::Null);
    assert_eq!(model.last().texts(Role::User).len(), 1);
}

#[test]
fn a_call_that_breaks_off_in_its_arguments_is_counted() {
    let arguments = "x".repeat(40_000);
    let call = json!({"index": 0, "id": "a", "function": {"name": "edit_file", "arguments": arguments}});
    let half = format!("data: {}\n\n", json!({"choices": [{"delta": {"tool_calls": [call]}}]}));
    let (errand, _model) = start([raw([half]), say("Done.")]);
    assert!(errand.send("go")["usage"]["output_tokens"].as_u64().unwrap() >= 10_000);
}

#[test]
fn a_model_whose_input_is_free_still_meets_the_dollar_cap() {
    let dear = say("Done.").tokens(Tokens { input: 10, output: 100_000, cached: 0 });
    let (errand, _model) =
        start_with("input_price = 0.0\noutput_price = 10.0\n[budget]\ndaily_usd = 0.5", [dear]);
    errand.send("go").done();
    assert_has(errand.send("again").failed(), &["budget"]);
}
