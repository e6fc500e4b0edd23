//! Spending caps. Each mock reply is 120 tokens, and a request is estimated at over 1,000.

use super::vendor::*;
use crate::support::model::openai::DONE;
use crate::support::prelude::*;

/// Each reply costs a dollar, and input nothing to speak of.
const DOLLAR_A_CALL: &str = "input_price = 0.001\noutput_price = 50000";

/// A reply with this usage, and a call that differs from any before it.
fn endless(vendor: &Vendor, usage: Value) {
    vendor.otherwise(move |body| {
        let name = "x".repeat(body["messages"].as_array().unwrap().len());
        let mut events = calling("read_files", json!({"paths": [name]})).streamed(Wire::Chat);
        events.truncate(events.len() - 2);
        stream(
            events
                .into_iter()
                .chain([format!("data: {}\n\n", json!({"choices": [], "usage": usage})), DONE.into()]),
        )
    });
}

#[track_caller]
fn stopped_by_budget(run: &Run) -> String {
    assert_eq!(run["error"]["code"], "budget", "{:#}", run.0);
    run.failed().into()
}

#[test]
fn a_run_that_never_ends_is_stopped_by_its_dollars_and_the_next_starts_afresh() {
    let vendor = Vendor::new("p");
    let errand = serving(&[&vendor.config(DOLLAR_A_CALL), "budget.run_usd = 2.5"]);
    endless(&vendor, json!({"prompt_tokens": 100, "completion_tokens": 20}));
    assert_has(
        stopped_by_budget(&errand.send("go")),
        &["This run's budget of $2.50", "$3.00 is spent", "run_usd"],
    );
    assert_eq!(vendor.calls().len(), 3);
    vendor.says("Done.");
    assert_eq!(errand.send("go on").done(), "Done.");
}

#[test]
fn a_model_with_no_price_is_capped_by_tokens_by_default() {
    let vendor = Vendor::new("p");
    let errand = serving(&[&vendor.config("")]);
    endless(&vendor, json!({"prompt_tokens": 10_000_000, "completion_tokens": 0}));
    for _ in 0..5 {
        assert_has(stopped_by_budget(&errand.send("go")), &["20000000 tokens", "run_tokens"]);
    }
    assert_has(
        stopped_by_budget(&errand.send("go")),
        &["Today's budget of 100000000 tokens", "daily_tokens"],
    );
    assert_eq!(vendor.calls().len(), 10);
}

#[test]
fn a_cost_that_only_the_replies_state_meets_the_dollar_cap_across_a_restart() {
    let vendor = Vendor::new("p");
    let mut errand = serving(&[&vendor.config(""), "budget.daily_usd = 2"]);
    endless(&vendor, json!({"prompt_tokens": 100_000, "completion_tokens": 20, "cost": 1.0}));
    stopped_by_budget(&errand.send("go"));
    errand.kill_and_restart();
    assert_has(stopped_by_budget(&errand.send("go")), &["daily_usd"]);
    assert_eq!(vendor.calls().len(), 2);
}

#[test]
fn the_daily_cap_outlives_a_restart_and_an_erased_session_but_spares_a_free_model() {
    let vendor = Vendor::new("p");
    let free = vendor.model("free", "input_price = 0\noutput_price = 0");
    let mut errand = serving(&[&vendor.config(DOLLAR_A_CALL), &free, "budget.daily_usd = 1"]);
    vendor.says("Paid.").says("Free.").says("Paid again.");
    errand.send("first").done();
    errand.request(Method::DELETE, &format!("/v1/sessions/{SESSION}")).fetch().ok();
    errand.kill_and_restart();
    assert_has(
        stopped_by_budget(&errand.send("second")),
        &["Today's budget of $1.00", "midnight", "daily_usd"],
    );
    assert_eq!(errand.send_with("third", json!({"model": "p/free"})).done(), "Free.");

    errand.configure("budget.daily_usd = 2.5");
    assert_eq!(errand.send("fourth").done(), "Paid again.");
}

#[test]
fn what_a_run_has_spent_outlives_a_restart() {
    let vendor = Vendor::new("p");
    let mut errand = serving(&[&vendor.config(DOLLAR_A_CALL), "budget.run_usd = 1"]);
    vendor.replies(calling("edit_file", json!({"mode": "write", "path": "a.txt", "content": "a"})));
    let waiting = errand.send("write");
    errand.kill_and_restart();
    assert_has(stopped_by_budget(&errand.decide(&waiting, "approve")), &["run_usd"]);
}

#[test]
fn sessions_that_start_at_once_do_not_all_pass_the_same_check() {
    let (vendor, hold) = (Vendor::new("p"), Hold::new());
    let errand = serving(&[&vendor.config(""), "budget.daily_tokens = 100_000"]);
    let release = hold.clone();
    vendor.otherwise(move |_| held(answer(Script::saying("Done.")), 0, &hold));
    // 30,000 tokens by estimate, so three fit.
    let message = "word".repeat(30_000);
    let mut runs: Vec<_> =
        (0..12).map(|n| errand.begin_with(&message, json!({"session_id": format!("s{n}")}))).collect();
    let has_failed =
        |events: &&Events| errand.get(&format!("/v1/runs/{}", events.run_id())).json()["status"] == "failed";
    poll("nine refusals", || (runs.iter().filter(has_failed).count() == 9).then_some(()));
    release.release();
    assert_eq!(runs.iter_mut().map(Events::run).filter(|run| run["status"] == "done").count(), 3);
    assert_eq!(errand.send(&message).done(), "Done.", "what was held for the three is free again");
}

#[test]
fn the_selector_counts_towards_the_run_and_the_day() {
    let (main, selector) = (Vendor::new("main"), Vendor::new("selector"));
    let errand = serving(&[
        &main.config(&format!("reasoning = true\n{DOLLAR_A_CALL}")),
        &selector.config(&format!("tier = 'pass'\n{DOLLAR_A_CALL}")),
        "routing.decision_model = 'selector/m'\nbudget = {run_usd = 1, daily_usd = 1}",
    ]);
    selector.says("work new");
    let run = errand.send("first");
    assert_has(stopped_by_budget(&run), &["This run's", "$1.00 is spent"]);
    assert_eq!(run["usage"]["input_tokens"], 100);
    assert_has(stopped_by_budget(&errand.send("second")), &["Today's"]);
    assert_eq!(usage_rows(&errand), [("selector/m".into(), 100)]);
}

#[test]
fn every_call_leaves_a_row_whether_it_failed_was_discarded_or_was_cancelled() {
    let vendor = Vendor::new("p");
    let errand = serving(&[&vendor.config("")]);
    vendor.refuses(503, "Busy").says(" ").replies(calling("find_files", json!({"mode": "list"})));
    vendor.then(held(answer(Script::saying("Half a reply")), 3, &Hold::new()));
    let mut events = errand.begin("go");
    events.until("text_delta");
    errand.cancel(&events.run_id());
    let tokens: Vec<_> = usage_rows(&errand).into_iter().map(|(_, tokens)| tokens).collect();
    assert!(matches!(tokens[..], [0, 100, 100, (500..)]), "the last is an estimate: {tokens:?}");
    let asked = "SELECT group_concat(tool_call_ids, '') || sum(estimated) FROM usage";
    assert_eq!(
        errand.database().query_row(asked, [], |row| row.get::<_, String>(0)).unwrap(),
        r#"[][]["call_0"][]1"#
    );
}
