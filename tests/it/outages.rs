//! A database that is locked or damaged under the daemon. `bench/faults.py` fills the disk as well.

use crate::operations::damage_a_page;
use crate::support::prelude::*;
use rusqlite::Connection;

/// Another program holds the write lock until this is dropped.
fn lock(errand: &Errand) -> Connection {
    let db = Connection::open(errand.home.join("errand.db")).unwrap();
    db.busy_timeout(crate::support::wait::PATIENCE).unwrap();
    db.execute_batch("BEGIN IMMEDIATE").unwrap();
    db
}

fn problems(errand: &Errand) -> String {
    errand.get("/v1/status").ok()["problems"].to_string()
}

#[track_caller]
fn refusal(errand: &Errand, session: &str) -> String {
    errand.message("Refused", json!({"session_id": session})).fetch().error(503, "storage")
}

fn files(errand: &Errand) -> [Vec<u8>; 2] {
    ["errand.db", "errand.db-wal"].map(|name| std::fs::read(errand.home.join(name)).unwrap())
}

#[test]
fn a_reply_that_cannot_be_stored_is_kept_and_meanwhile_people_are_told() {
    let hold = Hold::new();
    let (errand, model) = start([write("a.txt", "a").held(&hold), say("Written."), say("Again.")]);
    let mut events = errand.begin_trusted("write");
    model.request(0);
    let locked = lock(&errand);
    hold.release();
    assert_has(events.until("notice"), &["locked", "waits"]);
    assert_has(refusal(&errand, "main") + &refusal(&errand, "other"), &["locked", "locked"]);
    assert_has(problems(&errand), &["locked"]);
    assert_has(errand.cli(&["doctor"]).run().exits(1).stdout, &["PROBLEM  database", "locked"]);
    assert!(!errand.has("a.txt"));

    drop(locked);
    assert_eq!(events.run().done(), "Written.");
    assert_eq!(errand.send("again").done(), "Again.");
    assert_eq!((model.requests().len(), model.last().count("Refused")), (3, 0));
    assert_lacks(problems(&errand), "locked");
}

#[test]
fn the_result_of_a_command_outlasts_an_outage_and_a_cancel_gets_through_it() {
    let waiting =
        |name| shell(&format!("touch {name}; until [ -e go-{name} ]; do sleep 0.02; done; echo ended"));
    let (errand, model) = start([waiting("a"), waiting("b")]);
    model.serve_many_conversations();
    model.otherwise(|_| say("Done."));
    let [mut finished, mut cancelled] = ["a", "b"].map(|name| {
        let events = errand.begin_with("run", json!({"session_id": name, "permissions": "allow_all"}));
        poll("the command", || errand.has(name).then_some(()));
        events
    });
    let locked = lock(&errand);
    errand.write("go-a", "");
    finished.until("notice");
    assert_lacks(refusal(&errand, "b"), "in memory");
    let cancel = errand.request(Method::POST, &format!("/v1/runs/{}/cancel", cancelled.run_id()));
    assert_has(cancel.fetch().error(503, "storage"), &["locked", "in memory"]);

    drop(locked);
    cancelled.run().is("cancelled");
    finished.run().done();
    assert_has(model.last().result(), &["ended"]);
}

#[test]
fn a_daemon_starts_under_a_lock_and_an_answer_that_it_refuses_can_be_given_again() {
    let (mut errand, _model) = start([write("a.txt", "a"), say("Written.")]);
    let asking = errand.send("write");
    errand.kill();
    let locked = lock(&errand);
    errand.serve();
    errand.post(&asking.question_path(), json!({"decision": "approve"})).error(503, "storage");
    assert_eq!(errand.wait(asking.id()).question_id(), asking.question_id());
    assert!(!errand.has("a.txt"));
    drop(locked);
    assert_eq!(errand.decide(&asking, "approve").done(), "Written.");
}

#[test]
fn an_attachment_that_cannot_be_saved_is_no_fault_of_its_message() {
    let (errand, _model) = start([]);
    errand.write(errand.home.join("outputs"), "a file");
    let message = errand.message("Read it", json!({"attachments": [{"name": "a.txt", "data": "YQ=="}]}));
    assert_has(message.fetch().error(503, "storage"), &["a.txt"]);
}

#[test]
fn once_damage_is_met_nothing_more_is_written() {
    let (mut errand, _model) = start([say("Hello.")]);
    errand.send("hi").done();
    let path = errand.home.join("errand.db");
    poll("a checkpoint", || {
        let db = Connection::open(&path).unwrap();
        (db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", (), |row| row.get(0)) == Ok(0)).then_some(())
    });
    damage_a_page(&path);
    let before = files(&errand);
    assert_has(errand.get("/v1/sessions/main/messages").error(503, "storage"), &["damaged"]);
    assert_has(errand.patch(json!({"title": "New"})).error(503, "storage"), &["damaged"]);
    assert_has(problems(&errand), &["damaged", "errand restore"]);
    errand.stop_with(Signal::TERM);
    assert!(files(&errand) == before, "the database was changed");
}

#[test]
fn a_damaged_log_is_kept_and_reported_and_what_it_had_recorded_is_not_done_again() {
    let (mut errand, model) = start([shell("echo ran >> effects"), say("Ran.")]);
    let asking = errand.send("run");
    let frames = std::fs::metadata(errand.home.join("errand.db-wal")).unwrap().len() as usize;
    errand.decide(&asking, "approve").done();
    errand.kill();
    let mut before = files(&errand);
    before[1][frames + 100] ^= 1;
    errand.write(errand.home.join("errand.db-wal"), &before[1]);

    errand.serve();
    errand.wait(asking.id()).is("cancelled");
    assert_eq!((errand.pending().len(), model.requests().len()), (0, 2));
    let kept = errand.home.join("backups").read_dir().unwrap().next().unwrap().unwrap().path();
    assert_has(problems(&errand), &["log was damaged", kept.to_str().unwrap()]);
    assert!(before == ["errand.db", "errand.db-wal"].map(|name| std::fs::read(kept.join(name)).unwrap()));
}

#[test]
fn work_is_halted_also_if_the_start_that_cut_the_log_got_no_further() {
    let (mut errand, _model) = start([shell("true")]);
    let asking = errand.send("run");
    errand.kill();
    let mark = errand.write(errand::store::log::cut_mark(&errand.home.join("errand.db")), "");
    errand.serve();
    errand.wait(asking.id()).is("cancelled");
    assert!(!mark.exists());
}

#[test]
fn files_of_messages_that_are_refused_during_an_outage_are_not_kept() {
    let (errand, _model) = start([]);
    let _lock = lock(&errand);
    refusal(&errand, "first");
    let files = json!({"attachments": [{"name": "a.txt", "data": "YQ=="}]});
    errand.message("hi", files).fetch().error(503, "storage");
    assert!(!errand.home.join("outputs").exists());
}

#[test]
fn a_log_whose_last_commit_is_torn_is_no_damage() {
    let (mut errand, _model) = start([say("Hello.")]);
    let run = errand.send("hi");
    errand.patch(json!({"title": "New"})).ok();
    errand.kill();
    let [_, mut log] = files(&errand);
    *log.last_mut().unwrap() ^= 1;
    errand.write(errand.home.join("errand.db-wal"), log);
    errand.serve();
    assert_eq!(errand.wait(run.id()).done(), "Hello.");
    assert_lacks(problems(&errand), "damaged");
}
