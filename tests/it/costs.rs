//! What decides Errand's speed and can be counted: commits, and how much of a session is read to open it.

use crate::support::prelude::*;

fn commits(errand: &Errand) -> u64 {
    let metrics = errand.get("/metrics").text;
    metrics.lines().find_map(|line| line.strip_prefix("errand_commits_total ")?.parse().ok()).unwrap()
}

#[test]
fn a_turn_takes_two_commits_and_a_read_two_more_however_many_tokens_stream() {
    let tokens = (0..500).map(|_| openai::chunk(json!({"content": "word "}), None));
    let stream = raw(tokens.chain([openai::chunk(json!({}), Some("stop"))]));
    let (errand, _model) = start([say("Hello."), stream, read("a.txt"), say("Read.")]);
    errand.write("a.txt", "a");
    errand.send("hi").done();
    let before = commits(&errand);
    assert_eq!(errand.begin("talk").run().done().split_whitespace().count(), 500);
    assert_eq!(commits(&errand) - before, 2);
    errand.send("read").done();
    assert_eq!(commits(&errand) - before, 6);
}

/// A session long enough to have a snapshot, and its stopped daemon's database. The mock checks
/// that the request after a restart extends the one before it.
fn long_session() -> (Errand, Model, rusqlite::Connection) {
    let (mut errand, model) = start([]);
    model.otherwise(|_| say("Noted."));
    (0..70).for_each(|turn| _ = errand.send(&format!("turn {turn}.")).done());
    errand.kill();
    let db = rusqlite::Connection::open(errand.home.join("errand.db")).unwrap();
    (errand, model, db)
}

#[test]
fn a_long_session_opens_from_its_snapshot_which_is_erased_with_it() {
    let (mut errand, model, db) = long_session();
    let spoil = "UPDATE journal SET record = 'unread' WHERE seq <= (SELECT seq FROM snapshots)";
    assert!(db.execute(spoil, ()).unwrap() > 200);
    drop(db);
    errand.serve();
    errand.send("next").done();
    assert_has(model.last().raw, &["turn 0.", "turn 69.", "next"]);

    assert!(errand.request(Method::DELETE, "/v1/sessions/main").fetch().status < 300);
    assert_eq!(errand.files_holding("turn 0."), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_snapshot_that_is_damaged_or_of_another_version_is_passed_over() {
    for change in ["state = '{'", "version = 'other', state = replace(state, 'turn 0.', 'wrong')"] {
        let (mut errand, model, db) = long_session();
        assert_eq!(db.execute(&format!("UPDATE snapshots SET {change}"), ()), Ok(1));
        drop(db);
        errand.serve();
        errand.send("next").done();
        assert_has(model.last().raw, &["turn 0.", "turn 69.", "next"]);
    }
}
