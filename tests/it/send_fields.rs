//! What each field of a message does, and what its model calls are recorded to have cost.

use crate::support::prelude::*;

fn skill(errand: &Errand, folder: &std::path::Path, name: &str) {
    let text = format!("---\nname: {name}\ndescription: Does the {name} job\n---\nSteps for {name}.\n");
    errand.write(folder.join(name).join("SKILL.md"), text);
}

#[test]
fn content_alone_is_enough_and_gets_a_session_of_its_own() {
    let (errand, model) = start([say("One."), say("Two.").expecting(Change::NewConversation), say("Three.")]);
    let [first, second] =
        ["first", "second"].map(|text| errand.post("/v1/send", json!({"content": text})).run());
    assert_ne!(first["session_id"], second["session_id"]);
    assert_eq!((&first["model"], &first["pending"]), (&json!("mock/scripted"), &json!([])));
    assert_eq!(model.last().model, "scripted");
    assert!(errand.user.join("errand").is_dir());
    errand.send_with("third", json!({"session_id": first["session_id"]})).done();
    assert_eq!(model.last().texts(Role::Assistant), ["One."]);
}

#[test]
fn a_messages_model_wins_over_the_sessions_which_wins_over_the_routers() {
    let second = Model::start([say("From the second."), say("From the second.")]);
    let (errand, first) = start_with(&format!("tier = 'A'\n{}tier = 'pass'", second.config("second")), []);
    first.otherwise(|_| say("From the first."));
    let named = errand.send_with("hi", json!({"model": "second/scripted"}));
    assert_eq!((named.done(), &named["model"]), ("From the second.", &json!("second/scripted")));
    assert_eq!(errand.send("use second/scripted").done(), "From the first.");

    errand.patch(json!({"model": "second/scripted"})).ok();
    assert_eq!(errand.send("hi").done(), "From the second.");
    assert_eq!(errand.send_with("hi", json!({"model": "mock/scripted"})).done(), "From the first.");
    assert_eq!(errand.send_with("hi", json!({"model": "auto"})).done(), "From the first.");
}

#[test]
fn a_reasoning_level_goes_only_to_a_model_that_takes_one() {
    for (config, high, low) in
        [("reasoning = true", json!("high"), json!("low")), ("", Value::Null, Value::Null)]
    {
        let (errand, model) = start_with(config, [say("One."), say("Two.")]);
        errand.send_with("hi", json!({"reasoning": "high"})).done();
        assert_eq!(model.last().body()["reasoning_effort"], high);
        errand.patch(json!({"reasoning": "low"})).ok();
        errand.send("hi").done();
        assert_eq!(model.last().body()["reasoning_effort"], low);
    }
}

#[test]
fn a_skill_is_named_by_the_field_or_by_a_leading_slash() {
    let (errand, model) = start(["One.", "Two.", "Three.", "Four."].map(say));
    skill(&errand, &errand.home.join("skills"), "deploy");
    skill(&errand, ".agents/skills".as_ref(), "review");
    skill(&errand, ".claude/skills".as_ref(), "tidy");

    let mut events = errand.begin_with("to staging", json!({"skill": "deploy"}));
    assert_eq!(events.until("skill")["name"], "deploy");
    events.run().done();
    assert_has(&model.last().last().text, &["Steps for deploy.", "to staging"]);
    assert_eq!(model.last().count("Steps for"), 1);

    errand.send("/review the patch").done();
    assert_has(&model.last().last().text, &["Steps for review.", "the patch"]);
    errand.send("/tidy").done();
    assert_has(&model.last().last().text, &["Steps for tidy."]);

    errand.send("/etc/hosts is what? Not /tidy").done();
    assert_has(&model.last().last().text, &["/etc/hosts is what?"]);
    assert_eq!(model.last().count("Steps for"), 3);
}

#[test]
fn a_skill_name_is_no_path() {
    let (errand, _model) = start([]);
    skill(&errand, &errand.home.join("skills"), "deploy");
    skill(&errand, &errand.home, "outside");
    for name in ["../outside", errand.home.join("outside").to_str().unwrap(), "deplyo"] {
        errand.message("hi", json!({"skill": name})).fetch().error(400, "bad_request");
    }
}

#[test]
fn an_excluded_tool_keeps_its_schema_is_named_and_is_refused_for_that_run_only() {
    let args = json!({"mode": "write", "path": "b.txt", "content": "b"});
    let both_ways = write("a.txt", "a").and_call("run_tool", json!({"name": "edit_file", "args": args}));
    let (errand, model) = start([say("One."), both_ways, say("Two."), write("c.txt", "c"), say("Three.")]);
    errand.send("first").done();
    errand.send_with("second", json!({"exclude_tools": ["edit_file"], "permissions": "allow_all"})).done();
    assert_has(&model.request(1).last().text, &["exclude"]);
    assert_has(&model.request(1).last().text, &["edit_file"]);
    for result in model.last().results() {
        assert_has(result, &["excluded"]);
    }
    errand.send_trusted("third").done();
    assert_eq!(["a.txt", "b.txt", "c.txt"].map(|file| errand.has(file)), [false, false, true]);
}

#[test]
fn every_model_call_has_a_usage_row_and_the_run_has_their_sum() {
    let first = read("a").and_read("b").tokens(Tokens { input: 1000, output: 30, cached: 0 });
    let second = say("Done.").tokens(Tokens { input: 2000, output: 70, cached: 900 });
    let (mut errand, model) = start_with("input_price = 2.0\noutput_price = 10.0", [first, second]);
    let usage = errand.send("go")["usage"].clone();
    let counts = ["input_tokens", "output_tokens", "cache_hit_tokens"].map(|count| usage[count].as_u64());
    assert_eq!(counts, [Some(3000), Some(100), Some(900)]);

    // Replaying the journal must not count anything again.
    errand.kill_and_restart();
    errand.get("/v1/sessions/main").ok();
    let database = errand.database();
    let query = "SELECT model, input_tokens, output_tokens, cache_write_tokens, cache_hit_tokens, cost_usd, \
                 elapsed_ms, tool_call_ids FROM usage ORDER BY rowid";
    type Row = (String, i64, i64, i64, i64, f64, u32, String);
    let mut rows = database.prepare(query).unwrap();
    let rows: Vec<Row> = rows.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect();
    let counts: Vec<_> = rows.iter().map(|row| (row.0.as_str(), row.1, row.2, row.3, row.4)).collect();
    assert_eq!(counts, [("mock/scripted", 1000, 30, 0, 0), ("mock/scripted", 2000, 70, 0, 900)]);
    assert!((rows[0].5 - 0.0023).abs() < 1e-9, "{rows:?}");
    assert!((rows[0].5 + rows[1].5 - usage["cost_usd"].as_f64().unwrap()).abs() < 1e-9, "{rows:?}");
    let calls = &model.last().messages[2].calls;
    assert_has(&rows[0].7, &[&calls[0].id, &calls[1].id]);
}

#[test]
fn a_model_with_no_price_has_no_cost_rather_than_a_cost_of_nothing() {
    let (errand, _model) = start([say("Hello.")]);
    let run = errand.send("hi");
    assert_eq!((&run["usage"]["input_tokens"], &run["usage"]["cost_usd"]), (&json!(100), &Value::Null));
}
