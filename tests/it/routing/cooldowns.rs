//! Which failures bench a model, for how long, and what brings it back.

use super::vendor::*;
use crate::support::prelude::*;

fn pair() -> (Errand, Vendor, Vendor) {
    let (one, two) = (Vendor::new("one"), Vendor::new("two"));
    two.otherwise(|_| answer(Script::saying("Two.")));
    (serving(&[&one.config(""), &two.config("")]), one, two)
}

/// Each cooling model, and the minutes that it has left.
fn cooling(errand: &Errand) -> Vec<(String, i64)> {
    let left =
        |cooldown: &Value| (cooldown["until"].as_i64().unwrap() - errand::actors::now() + 59_999) / 60_000;
    let all = errand.status().unwrap()["cooldowns"].as_array().unwrap().clone();
    all.iter().map(|cooldown| (cooldown["model"].as_str().unwrap().into(), left(cooldown))).collect()
}

#[test]
fn an_empty_account_is_left_at_once_and_stays_benched_across_a_restart() {
    let (mut errand, one, _two) = pair();
    one.then(json_response(
        429,
        json!({"error": {"message": "Check your plan", "code": "insufficient_quota"}}),
    ));
    assert_eq!(errand.send("first").done(), "Two.");
    errand.kill_and_restart();
    assert_eq!(errand.send("second").done(), "Two.");
    assert_eq!(cooling(&errand), [("one/m".into(), 30)]);
    assert_has(errand.cli(&["status"]).run().stdout, &["Cooling", "one/m", "Check your plan"]);
}

#[test]
fn a_brief_throttle_is_waited_out_and_a_long_one_benches_the_model_for_as_long_as_it_says() {
    let (mut errand, one, _two) = pair();
    errand.configure("retry.rate_limit_waits_s = [5, 10, 15]");
    errand.kill_and_restart();
    one.then(rate_limit("0.2")).says("One.");
    let mut events = errand.begin("first");
    assert_eq!(events.run().done(), "One.");
    assert_has(notices(&events), &["Slow down", "Trying again in 0.2 s"]);
    assert_eq!(cooling(&errand), []);

    one.refuses(429, "Rate limit reached. Please try again in 6h0m0s.");
    assert_eq!(errand.send("second").done(), "Two.");
    assert_eq!(cooling(&errand), [("one/m".into(), 360)]);
}

#[test]
fn with_every_model_cooling_the_first_to_recover_is_tried_and_a_success_ends_its_cooldown() {
    let (mut errand, one, two) = pair();
    one.then(rate_limit("7200"));
    two.then(rate_limit("3600"));
    assert_has(errand.send("first").failed(), &["`one`", "Slow down", "`two`", "Slow down"]);
    assert_eq!(errand.send("second").done(), "Two.");
    errand.kill_and_restart();
    assert_eq!(cooling(&errand), [("one/m".into(), 120)]);
}

#[test]
fn a_cooldown_runs_out() {
    let (mut errand, one, _two) = pair();
    errand.configure("retry.cooldown_s = 0.05");
    one.refuses(402, "No credit").says("One.");
    assert_eq!(errand.send("first").done(), "Two.");
    poll("the cooldown to end", || cooling(&errand).is_empty().then_some(()));
    assert_eq!(errand.send("second").done(), "One.");
}

#[test]
fn a_new_key_ends_a_cooldown() {
    let (mut errand, one, _two) = pair();
    errand.configure("providers.one.api_key_env = 'ONE_KEY'");
    errand.set_env("ONE_KEY", "the-old-dummy-key");
    errand.kill_and_restart();
    one.refuses(401, "Incorrect API key provided").says("One.");
    assert_eq!(errand.send("first").done(), "Two.");
    errand.set_env("ONE_KEY", "the-new-dummy-key");
    errand.kill_and_restart();
    assert_eq!(errand.send("second").done(), "One.");
}

#[test]
fn a_fault_in_the_request_or_the_server_benches_nothing() {
    let (errand, one, _two) = pair();
    for (status, message) in
        [(400, "unexpected tool_use_id"), (404, "The model `m` does not exist"), (503, "Busy")]
    {
        one.refuses(status, message);
        assert_eq!(errand.send("hi").done(), "Two.");
    }
    assert_eq!(cooling(&errand), []);
}
