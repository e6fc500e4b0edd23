//! Making and changing schedules: by the model, the API and the command line.

use super::*;

fn asking(args: Value) -> Reply {
    deferred("schedules", args)
}

#[test]
fn one_confirmation_shows_the_next_firings_and_all_that_it_may_use() {
    let draft = json!({
        "action": "create", "cron": yearly(), "zone": "europe/berlin", "task": "Read https://News.example/a.",
        "tools": ["run_command", "http_request"], "hosts": ["https://api.example/v1"], "secrets": ["API_KEY"],
        "check": "date", "title": null,
    });
    let (errand, model) = start([asking(draft), say("Set up.")]);
    let run = errand.send_with("go", json!({"permissions": "workspace"}));
    assert_has(
        &run.question()["details"],
        &[
            "Europe/Berlin",
            "Next:",
            "08:00",
            "08:00",
            "08:00",
            "date",
            "http_request",
            "run_command",
            "without network",
            "api.example, news.example",
            "API_KEY",
            "denied",
            "$1.00",
            "Task: Read",
        ],
    );
    assert_eq!((run.question().get("grant"), errand.schedules().len()), (None, 0));
    assert_eq!(errand.decide(&run, "approve").done(), "Set up.");
    assert_has(model.last().result(), &["Saved", &errand.only_schedule(), "unread"]);
    let schedule = &errand.schedules()[0];
    assert_eq!((&schedule["session_id"], &schedule["work_dir"]), (&json!(SESSION), &json!(errand.work)));
    assert_eq!(errand.get(&format!("/v1/sessions/{SESSION}")).ok()["schedules"], 1);
}

#[test]
fn a_time_from_now_counts_from_the_request_however_long_the_confirmation_waits() {
    let (mut errand, _model) =
        start([asking(json!({"action": "create", "at": "in 2h", "reminder": "Tea"})), say("Will do.")]);
    let before = now();
    let run = errand.send("remind me");
    let after = now();
    errand.kill_and_restart();
    assert_eq!(errand.decide(&run, "approve").done(), "Will do.");
    assert!((before..=after).contains(&(errand.schedules()[0]["at"].as_i64().unwrap() - DAY / 12)));
}

#[test]
fn the_model_lists_unasked_and_asks_before_every_change() {
    let (errand, model) = start([]);
    let id = errand.schedule(json!({"reminder": "Tea"}));
    let act = |action| asking(json!({"action": action, "id": id}));
    let change = asking(json!({"action": "change", "id": id, "reminder": "Coffee"}));
    model.then([act("list"), change, act("pause"), act("list"), act("remove"), say("Gone.")]);
    let mut run = errand.send("go");
    assert_has(model.last().result(), &[&id, "Tea", "Next:"]);
    for summary in ["Change the schedule", "Pause the schedule", "Remove the schedule"] {
        assert_has(&run.question()["summary"], &[summary, "Coffee"]);
        run = errand.decide(&run, "approve");
    }
    assert_has(model.request(4).result(), &["Coffee (paused)"]);
    assert_eq!((run.done(), errand.schedules().len()), ("Gone.", 0));
}

#[test]
fn a_wrong_draft_is_refused_with_the_reason_and_nobody_is_asked() {
    let (errand, model) = start([]);
    for (wrong, reason) in [
        (json!({"cron": "61 * * * *"}), "not a cron line"),
        (json!({"cron": "every day"}), "five fields"),
        (json!({"cron": "* * * * * *"}), "a minute apart"),
        (json!({"cron": "0 0 30 2 *"}), "never fire"),
        (json!({"cron": "@daily", "zone": "Berlin"}), "Did you mean Europe/Berlin?"),
        (json!({"at": "2020-01-01 10:00"}), "in the past"),
        (json!({"at": "soonish"}), "not a time"),
        (json!({"at": "in 2h", "cron": "@daily"}), "not both"),
        (json!({}), "Say when"),
        (json!({"at": "in 2h", "reminder": "too"}), "either"),
        (json!({"at": "in 2h", "tools": ["run_comand"]}), "run_command"),
        (json!({"at": "in 2h", "tools": ["schedules"]}), "cannot use schedules"),
        (json!({"at": "in 2h", "hosts": ["*.example.com"]}), "not a host"),
        (json!({"at": "in 2h", "budget_usd": -1}), "budget_usd"),
    ] {
        let mut draft = wrong;
        draft["task"] = "Look".into();
        assert_has(errand.post("/v1/schedules", draft.clone()).error(400, "bad_request"), &[reason]);
        draft["action"] = "create".into();
        model.then([asking(draft), say("No.")]);
        errand.send("go").done();
        assert_has(model.last().result(), &[reason]);
    }
    assert!(errand.schedules().is_empty());
}

#[test]
fn a_run_cannot_schedule_its_way_round_its_own_limits() {
    let draft =
        |more: &str| asking(json!({"action": "create", "at": "in 2h", "task": "Go", more: ["run_command"]}));
    let (errand, model) =
        scheduling("", [draft("tools"), draft("hosts"), say("Made."), read("a"), say("Could not.")]);
    errand
        .send_with("go", json!({"permissions": "allow_all", "exclude_tools": ["run_command", "read_files"]}))
        .done();
    assert_has(model.request(1).result(), &["run_command is excluded"]);
    errand.fire(&errand.only_schedule());
    assert_has(model.last().result(), &["read_files is excluded"]);
}

#[test]
fn the_model_chooses_neither_the_directory_nor_who_hears() {
    let (errand, model) = start([]);
    for field in ["work_dir", "chat", "session_id", "model"] {
        model
            .then([asking(json!({"action": "create", "at": "in 2h", "task": "Go", field: "/"})), say("No.")]);
        errand.send_trusted("go").done();
        assert_has(model.last().result(), &["Invalid arguments", field]);
    }
    assert!(errand.schedules().is_empty());
}

#[test]
fn the_command_line_adds_shows_pauses_and_removes_beside_a_running_daemon() {
    let (mut errand, _model) = start([]);
    let first = errand.schedule(json!({"reminder": "From the API"}));
    let cli = |errand: &Errand, args: &[&str]| errand.cli(&[&["schedule"], args].concat()).run();
    let added =
        cli(&errand, &["add", "--cron", &yearly(), "--reminder", "Stretch", "--json"]).exits(0).json();
    let id = added["id"].as_str().unwrap();
    errand.kill_and_restart();
    assert_has(cli(&errand, &[]).exits(0).stdout, &[id, "Stretch", "Next:", &first, "From the API"]);

    errand.fire(id);
    let unread = |errand: &Errand| {
        errand.get(&format!("/v1/sessions/{}", added["session_id"].as_str().unwrap())).ok()["unread"].clone()
    };
    assert_eq!(unread(&errand), 1);
    assert_has(
        cli(&errand, &["show", &id.to_uppercase()]).exits(0).stdout,
        &["no model call", "done, unread", "Stretch"],
    );
    assert_eq!(unread(&errand), 0);

    assert_eq!(cli(&errand, &["pause", id, "--json"]).exits(0).json()["next"], json!([]));
    assert_eq!(cli(&errand, &["change", id, "--at", "in 3h", "--json"]).exits(0).json()["state"], "paused");
    let resumed = cli(&errand, &["resume", id, "--json"]).exits(0).json();
    assert_eq!(resumed["next"], json!([resumed["at"]]));
    cli(&errand, &["remove", id]).exits(0);
    assert_has(cli(&errand, &["show", id]).exits(1).stderr, &["no schedule"]);
    assert_has(
        cli(&errand, &["add", "--at", "in 1h", "--chat", "tg-1", "Look"]).exits(1).stderr,
        &["errand pair"],
    );
    assert_eq!(errand.only_schedule(), first);
}

#[test]
fn a_preview_stores_nothing_and_the_list_comes_in_pages() {
    let (errand, _model) = start([]);
    let preview = errand.post("/v1/schedules/preview", json!({"cron": "0 8 * * 1-5", "task": "Look"})).ok();
    assert_eq!((preview["next"].as_array().unwrap().len(), errand.schedules().len()), (3, 0));
    let ids = ["a", "b", "c"].map(|text| errand.schedule(json!({"reminder": text})));
    let first = errand.get("/v1/schedules?limit=2").ok();
    let second = errand.get(&format!("/v1/schedules?cursor={}", first["next_cursor"].as_str().unwrap())).ok();
    let seen = [
        &first["total"],
        &first["schedules"][0]["id"],
        &second["schedules"][0]["id"],
        &second["next_cursor"],
    ];
    assert_eq!(json!(seen), json!([3, ids[2], ids[0], null]));
}

#[test]
fn erasing_a_session_removes_its_schedules_and_all_that_they_left() {
    let (errand, _model) = scheduling("", [say("Hello."), say("a telling result")]);
    errand.send("hi").done();
    errand.fire(&errand.schedule(json!({"task": "a telling task", "session_id": SESSION})));
    errand.request(Method::DELETE, &format!("/v1/sessions/{SESSION}")).fetch().ok();
    assert_eq!((errand.schedules(), errand.files_holding("a telling")), (vec![], vec![]));
}
