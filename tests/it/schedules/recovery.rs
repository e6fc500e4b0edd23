//! Kills, outages and a damaged store.

use super::*;

fn results(errand: &Errand) -> i64 {
    let count = r#"SELECT count(*) FROM journal WHERE record GLOB '{"reported"*'"#;
    errand.database().query_row(count, (), |row| row.get(0)).unwrap()
}

fn statuses(firings: &[Value]) -> Vec<&str> {
    firings.iter().map(|firing| firing["status"].as_str().unwrap()).collect()
}

#[test]
fn a_firing_goes_on_after_a_kill_and_nothing_of_it_runs_twice() {
    let (mut errand, model) = scheduling("", [Tether::call(), say("Unsure.")]);
    let mut tether = Tether::new(&errand);
    let id = errand
        .schedule(json!({"task": "Work", "tools": ["run_command"], "check": "echo x >> checks; echo go"}));
    errand.be_down_since(now() - 1000);
    errand.serve();
    tether.wait_for_start();
    errand.kill_and_restart();
    tether.wait_for_end();
    assert_eq!(errand.firings(&id, 1)[0]["text"], "Unsure.");
    assert_has(model.last().result(), &["outcome is unknown"]);
    assert_eq!((&*errand.read("starts"), &*errand.read("checks"), results(&errand)), ("started\n", "x\n", 1));
}

#[test]
fn a_one_shot_that_comes_due_during_its_manual_run_fires_after_it() {
    let hold = Hold::new();
    let script = [say("Lost.").held(&Hold::new()), say("By hand.").held(&hold), say("On time.")];
    let (mut errand, model) = scheduling("", script);
    let id = errand.schedule(json!({"task": "Work", "at": "in 2h"}));
    errand.act(&id, "run").ok();
    model.request(0);
    let due = now() - 1000;
    errand.be_down_since(due);
    errand.tamper(&format!("UPDATE schedules SET spec = json_set(spec, '$.terms.at', {due})"));
    errand.serve();
    poll("its time to be taken", || (errand.schedules()[0]["state"] == "done").then_some(()));
    hold.release();
    let firings = errand.firings(&id, 2);
    assert_eq!(json!([firings[1]["text"], firings[0]["text"]]), json!(["By hand.", "On time."]));
    assert_has(&model.last().last().text, &["By hand."]);
}

#[test]
fn a_check_that_a_kill_cut_short_is_reported_and_not_run_again() {
    let (mut errand, _model) = start([]);
    let mut tether = Tether::new(&errand);
    let id = errand.schedule(json!({"task": "Work", "check": Tether::args()["argv"][2]}));
    errand.act(&id, "run").ok();
    tether.wait_for_start();
    errand.kill_and_restart();
    assert_has(&errand.firings(&id, 1)[0]["text"], &["not run again"]);
    assert_eq!(errand.read("starts"), "started\n");
}

#[test]
fn a_kill_between_the_result_and_its_record_repeats_neither_the_run_nor_the_report() {
    let (mut errand, _model) = scheduling("", [say("Once.")]);
    let id = errand.schedule(json!({"task": "Work"}));
    errand.fire(&id);
    errand.kill();
    errand.tamper("UPDATE firings SET ended_at = NULL, status = 'running', text = ''");
    errand.serve();
    assert_eq!((&errand.firings(&id, 1)[0]["text"], results(&errand)), (&json!("Once."), 1));
}

#[test]
fn a_crowd_that_is_due_at_once_fires_once_each_through_kills_at_any_moment() {
    const CROWD: i64 = 250;
    let (mut errand, _model) = start([]);
    errand.schedule(json!({"reminder": "Tea"}));
    errand.be_down_since(now() - 1000);
    errand.tamper(&format!(
        "WITH RECURSIVE copies (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < {CROWD})
         INSERT INTO schedules (id, session_id, spec, created_at, next_at, reckoned_at)
         SELECT 'copy' || n, session_id, spec, created_at, next_at, reckoned_at FROM schedules, copies"
    ));
    errand.serve();
    for so_far in [0, 1, CROWD / 2] {
        poll("some to fire", || (results(&errand) >= so_far).then_some(()));
        errand.kill_and_restart();
    }
    let count = |sql| errand.database().query_row(sql, (), |row| row.get::<_, i64>(0)).unwrap();
    poll("all to fire", || {
        (count("SELECT count(DISTINCT schedule_id) FROM firings WHERE status = 'done'") == CROWD)
            .then_some(())
    });
    assert_eq!((count("SELECT count(*) FROM firings"), results(&errand)), (CROWD, CROWD));
}

#[test]
fn a_short_outage_is_caught_up_and_a_long_one_is_recorded_and_told() {
    let (mut errand, _model) = start([]);
    let id = errand.schedule(json!({"reminder": "Tea"}));
    let said = |errand: &Errand| {
        let session = errand.schedules()[0]["session_id"].as_str().unwrap().to_owned();
        errand.get(&format!("/v1/sessions/{session}/messages")).ok()["messages"]
            .as_array()
            .unwrap()
            .last()
            .unwrap()
            .clone()
    };
    errand.be_down_since(now() - DAY / 2);
    errand.serve();
    assert_eq!(statuses(&errand.firings(&id, 1)), ["done"]);
    assert_has(said(&errand), &["Tea", "late"]);

    errand.be_down_since(now() - 3 * DAY);
    errand.serve();
    assert_eq!(statuses(&errand.firings(&id, 2)), ["missed", "done"]);
    assert_has(said(&errand), &["Tea", "was missed"]);
    assert!(errand.schedules()[0]["next"][0].as_i64().unwrap() > now());
}

#[test]
fn after_three_days_a_daily_one_fires_once_and_the_rest_are_recorded_as_missed() {
    let (mut errand, _model) = start([]);
    let hour = (now() / (DAY / 24) + 12) % 24;
    let id = errand.schedule(json!({"reminder": "Tea", "cron": format!("0 {hour} * * *"), "zone": "UTC"}));
    let next = errand.schedules()[0]["next"][0].as_i64().unwrap();
    errand.be_down_since(next - 3 * DAY);
    errand.serve();
    let firings = errand.firings(&id, 2);
    assert_eq!((statuses(&firings), results(&errand)), (vec!["done", "missed"], 1));
    let times = [&firings[1]["due_at"], &firings[0]["due_at"], &errand.schedules()[0]["next"][0]];
    assert_eq!(json!(times), json!([next - 3 * DAY, next - DAY, next]));
}

#[test]
fn a_schedule_that_cannot_be_read_is_kept_and_complained_of_and_holds_up_no_other() {
    let (mut errand, _model) = start([]);
    let [damaged, sound] = ["Damaged", "Sound"].map(|text| errand.schedule(json!({"reminder": text})));
    errand.be_down_since(now() - 1000);
    errand.tamper(&format!("UPDATE schedules SET spec = substr(spec, 1, 30) WHERE id = '{damaged}'"));
    errand.serve();
    errand.firings(&sound, 1);
    assert_has(&errand.status().unwrap()["problems"], &[&damaged, "cannot be read"]);
    errand.act(&damaged, "resume").error(409, "conflict");
    let change =
        errand.request(Method::PATCH, &format!("/v1/schedules/{damaged}")).json(&json!({"title": "New"}));
    change.fetch().error(409, "conflict");
    let kept = errand.database().query_row("SELECT min(length(spec)) FROM schedules", (), |row| row.get(0));
    assert_eq!((kept, errand.schedules().len()), (Ok(30), 2));
}

#[test]
fn a_database_that_was_cut_short_stops_the_start_and_is_not_written_over() {
    let (mut errand, _model) = start([]);
    errand.schedule(json!({"reminder": "Tea"}));
    errand.kill();
    errand.tamper("PRAGMA wal_checkpoint(TRUNCATE)");
    let path = errand.home.join("errand.db");
    let stump = std::fs::read(&path).unwrap()[..6000].to_vec();
    std::fs::write(&path, &stump).unwrap();
    assert_has(errand.cli(&["serve"]).run().exits(1).stderr, &["cannot open the database"]);
    assert_eq!(std::fs::read(&path).unwrap(), stump);
}
