//! A daemon that has all the runs it may: what it refuses, and what still gets through.
//! `bench/load.py` tries the limits that follow from file descriptors.

use crate::support::prelude::*;

const ONE_RUN: &str = "[limits]\nmax_active_runs = 1";

fn elsewhere(errand: &Errand, fields: Value) -> Response {
    let mut all = json!({"session_id": "other"});
    all.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    errand.message("one too many", all).fetch()
}

#[test]
fn a_new_run_is_refused_with_nothing_kept_while_the_one_at_work_can_be_steered_and_cancelled() {
    let hold = Hold::new();
    let (errand, model) = start_with(ONE_RUN, [say("Never.").held(&hold), say("Room now.")]);
    model.serve_many_conversations();
    let id = errand.begin("first").run_id();
    model.request(0);

    let file = json!({"attachments": [{"name": "a.txt", "data": "cmVmdXNlZC1maWxl"}]});
    let completion = json!({"model": "auto", "messages": [{"role": "user", "content": "hi"}]});
    for refused in [elsewhere(&errand, file), errand.post("/v1/chat/completions", completion)] {
        assert_has(refused.error(429, "overloaded"), &["limit of 1 runs", "limits.max_active_runs"]);
        assert!(refused.headers.contains_key("retry-after"));
    }
    errand.get("/v1/sessions/other").error(404, "not_found");
    assert_eq!(errand.files_holding("refused-file"), [] as [std::path::PathBuf; 0]);
    assert_has(errand.get("/metrics").text, &["errand_active_runs 1\n", "errand_max_active_runs 1\n"]);

    errand.begin("steer");
    errand.cancel(&id).is("cancelled");
    assert_eq!(elsewhere(&errand, json!({})).run().done(), "Room now.");
}

#[test]
fn a_run_that_waits_for_a_person_leaves_its_place_and_goes_on_without_one() {
    let hold = Hold::new();
    let (errand, model) =
        start_with(ONE_RUN, [write("a.txt", "a"), say("Slow.").held(&hold), say("Written.")]);
    model.serve_many_conversations();
    let asking = errand.send("write");
    let mut slow = errand.begin_with("think", json!({"session_id": "other"}));
    model.request(1);
    assert_eq!(errand.decide(&asking, "approve").done(), "Written.");
    hold.release();
    assert_eq!(slow.run().done(), "Slow.");
}

#[test]
fn a_subagent_is_not_refused() {
    let script = [deferred("subagents", json!({"task": "Help."})), say("Helped."), say("Done.")];
    let (errand, model) = start_with(ONE_RUN, script);
    model.serve_many_conversations();
    errand.send("delegate").done();
    assert_has(model.last().result(), &["Helped."]);
}
