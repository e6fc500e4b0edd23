//! Which model a run starts with: tiers, the selector, the reasoning level and pins.

use super::vendor::*;
use crate::support::prelude::*;

/// One model in each tier, named after it, and a selector at a provider of its own.
fn tiers() -> (Errand, Vendor, Vendor) {
    let (models, selector) = (Vendor::new("p"), Vendor::new("selector"));
    models.otherwise(|_| answer(Script::saying("Done.")));
    let listed = ["pass", "C", "B", "A", "S"]
        .map(|tier| models.model(tier, &format!("tier = '{tier}'\nreasoning = true")));
    let config = models.provider() + &listed.concat();
    (
        serving(&[&config, &selector.config("tier = 'pass'"), "routing.decision_model = 'selector/m'"]),
        models,
        selector,
    )
}

/// Without `edit_tool`, the decision model is not also asked whether a tool must be written.
fn only_selecting(errand: &Errand, text: &str, mut fields: Value) -> Run {
    fields["exclude_tools"] = json!(["edit_tool"]);
    errand.send_with(text, fields)
}

fn chosen(models: &Vendor) -> String {
    let call = models.last();
    format!("{} {}", call["model"].as_str().unwrap(), call["reasoning_effort"].as_str().unwrap())
}

#[test]
fn the_kind_of_work_picks_the_tier_and_the_reasoning_level() {
    let (errand, models, selector) = tiers();
    let kinds = [
        ("code", "S high"),
        ("research", "S high"),
        ("work", "A medium"),
        ("**Chat**.", "B none"),
        ("fetch", "C low"),
    ];
    for (kind, expected) in kinds {
        selector.says(&format!("{kind} new"));
        only_selecting(&errand, "Use the model p/pass for this.", json!({})).done();
        assert_eq!(chosen(&models), expected);
    }
    assert!(selector.last()["tools"].is_null());
}

#[test]
fn the_selector_is_not_called_when_there_is_nothing_to_choose() {
    let (one, two) = (Vendor::new("one"), Vendor::new("two"));
    let mut errand = serving(&[
        &one.config("tier = 'B'"),
        &two.config("tier = 'B'"),
        &two.model("unused", "tier = 'pass'"),
    ]);
    one.says("First.");
    assert_eq!(errand.send("hi").done(), "First.");

    errand.configure(&(two.model("better", "tier = 'A'") + "[routing]\nselector = false"));
    two.says("Second.");
    assert_eq!(errand.send("hi")["model"], "two/better");

    let (errand, models, _silent_selector) = tiers();
    only_selecting(&errand, "hi", json!({"model": "p/C", "reasoning": "high"})).done();
    assert_eq!(chosen(&models), "C high");
}

#[test]
fn with_no_decision_model_the_cheapest_selects_and_sees_only_the_message() {
    let (dear, cheap) = (Vendor::new("dear"), Vendor::new("cheap"));
    let errand = serving(&[
        &dear.config("tier = 'C'\ninput_price = 5\noutput_price = 5"),
        &cheap.config("tier = 'S'\ninput_price = 1\noutput_price = 1"),
    ]);
    cheap.says("fetch new");
    dear.says("Sunny.");
    assert_eq!(errand.send("the weather?").done(), "Sunny.");
    assert_eq!(cheap.heard(), [Said::User("<message>\nthe weather?\n</message>".into())]);
}

#[test]
fn a_selector_that_fails_rambles_or_is_slow_means_work() {
    let (errand, models, selector) = tiers();
    selector.refuses(500, "Down").says("I would rather not say.");
    selector.then(held(answer(Script::saying("chat new")), 0, &Hold::new()));
    for session in ["failing", "rambling", "slow"] {
        only_selecting(&errand, "hi", json!({"session_id": session})).done();
        assert_eq!(chosen(&models), "A medium");
    }
    selector.wait_for_hang_ups(1);
}

#[test]
fn a_topic_keeps_its_model_and_a_new_one_chooses_again() {
    let (errand, models, selector) = tiers();
    for (message, selection, expected) in [
        ("fix the parser", "code new", "S high"),
        ("thanks, why?", "chat same", "S high"),
        ("a joke", "chat new", "B none"),
    ] {
        selector.says(selection);
        only_selecting(&errand, message, json!({})).done();
        assert_eq!(chosen(&models), expected);
    }
    assert_has(selector.last(), &["<before>", "thanks, why?", "<message>", "a joke"]);
}

#[test]
fn a_run_asks_the_selector_once_however_many_rounds_it_has() {
    let (errand, models, selector) = tiers();
    selector.says("code new");
    models.replies(calling("find_files", json!({"mode": "list"})));
    only_selecting(&errand, "look around", json!({})).done();
    assert_eq!((chosen(&models).as_str(), models.calls().len()), ("S high", 2));
}

#[test]
fn a_pinned_or_named_model_runs_even_if_it_is_pass_and_never_falls_back() {
    let (private, other) = (Vendor::new("private"), Vendor::new("other"));
    let errand = serving(&[&private.config("tier = 'pass'\nreasoning = true"), &other.config("")]);
    private.says("Named.").says("Pinned.").refuses(402, "No credit");
    assert_eq!(errand.send_with("hi", json!({"model": "private/m"})).done(), "Named.");
    errand.patch(json!({"model": "private/m"})).ok();
    assert_eq!(errand.send("hi").done(), "Pinned.");
    assert_has(errand.send("hi").failed(), &["private", "No credit"]);
    assert_eq!((other.calls().len(), other.lookups()), (0, 0), "not even the selector left the provider");

    errand.patch(json!({"model": "auto"})).ok();
    other.refuses(402, "None here either");
    assert_has(errand.send("hi").failed(), &["None here either"]);
}

#[test]
fn a_named_model_has_the_price_that_its_provider_lists() {
    let vendor = Vendor::new("p");
    let pricing = json!({"prompt": "0.001", "completion": "0.002"});
    vendor.answers_lookups_with(200, json!({"data": [{"id": "m", "pricing": pricing}]}));
    vendor.otherwise(|_| answer(Script::saying("Done.")));
    let errand = serving(&[&(vendor.provider() + "[[models]]\nname = 'p/m'")]);
    // No run waits for the listing, so the first may come before it.
    let cost =
        poll("a price", || errand.send_with("hi", json!({"model": "p/m"}))["usage"]["cost_usd"].as_f64());
    assert!((cost - 0.14).abs() < 1e-9, "{cost}");
}

#[test]
fn the_decision_model_can_say_that_a_tool_must_be_written_first() {
    let (errand, models, decider) = tiers();
    for (session, covered, is_told) in [("one", "No.", true), ("two", "yes", false)] {
        decider.says("work new").says(covered);
        errand.send_with("dim the lights", json!({"session_id": session})).done();
        assert_eq!(models.last().to_string().contains("No tool covers this request"), is_told);
    }
}
