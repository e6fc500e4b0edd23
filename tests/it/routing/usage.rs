//! `GET /v1/usage`, `errand usage` and `GET /v1/providers/quota`.

use super::vendor::*;
use crate::support::prelude::*;

fn spent() -> Errand {
    let vendor = Vendor::new("p");
    let prices = "input_price = 1000\ncache_read_price = 100\noutput_price = 5000";
    let errand = serving(&[&vendor.config(prices), &vendor.model("unpriced", ""), "timezone = 'UTC'"]);
    vendor.says("One.").says("Two.").says("Three.");
    errand.send("first").done();
    errand.send("second").done();
    errand.send_with("third", json!({"model": "p/unpriced", "session_id": "later"})).done();
    errand
}

#[test]
fn usage_is_summed_by_model_and_an_unknown_price_is_not_zero() {
    let errand = spent();
    let report = errand.get("/v1/usage").ok();
    let (priced, unpriced) = (&report["models"][0], &report["models"][1]);
    assert_eq!(
        [&priced["calls"], &priced["input_tokens"], &priced["cache_hit_rate"]],
        [&json!(2), &json!(200), &json!(0.6)]
    );
    assert!((priced["cost_usd"].as_f64().unwrap() - 0.292).abs() < 1e-9, "{priced}");
    assert_eq!((&unpriced["cost_usd"], &unpriced["unpriced_tokens"]), (&Value::Null, &json!(120)));
    assert_eq!((&report["today"]["cap_usd"], &report["total"]["calls"]), (&json!(20.0), &json!(3)));
    assert_eq!(report["next_request"]["session_id"], "later");
    assert_eq!(errand.cli(&["usage", "--json"]).run().json(), report);

    let shown = errand.cli(&["usage", "--session", SESSION]).run().exits(0).stdout;
    assert_has(&shown, &["Today (UTC)", "$20.00", "p/m", "200", "60%", "$0.29", "p/unpriced", "unknown"]);
    assert_has(
        &shown,
        &["all models", "$0.29 + unknown", "120 tokens have no known price", "session main", "Tool schemas"],
    );
}

#[test]
fn a_new_installation_has_an_empty_report_and_a_bad_query_is_refused() {
    let errand = serving(&[]);
    assert_has(errand.cli(&["usage"]).run().exits(0).stdout, &["cost $0.00", "No model has been called"]);
    for days in ["0", "-1", "week", "99999"] {
        errand.get(&format!("/v1/usage?days={days}")).error(400, "bad_request");
    }
    errand.get("/v1/usage?session=nobody").error(404, "not_found");
    assert_has(errand.cli(&["usage", "--session", "nobody"]).run().exits(1).stderr, &["no session"]);
}

#[test]
fn quota_is_asked_for_on_request_and_a_provider_that_cannot_tell_says_so() {
    let [plain, telling] = ["plain", "telling"].map(Vendor::new);
    let errand = serving(&[&plain.config(""), &telling.config(""), "providers.telling.preset = 'deepseek'"]);
    telling
        .answers_lookups_with(200, json!({"balance_infos": [{"currency": "USD", "total_balance": "4.20"}]}));
    let providers = errand.get("/v1/providers/quota").ok()["providers"].take();
    assert_eq!(
        (&providers[0]["status"], &providers[1]["remaining"][0]["amount"]),
        (&json!("unavailable"), &json!(4.2))
    );
    assert_eq!((plain.lookups(), telling.lookups()), (0, 1));
}
