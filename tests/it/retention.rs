//! What is cleared away after a run, what never is, and what is said of something that has expired.

use crate::support::prelude::*;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The first run that ends after a start brings a sweep. It is in a session of its own.
fn restart_and_sweep(errand: &mut Errand, model: &Model, limits: &str, meanwhile: impl FnOnce(&Errand)) {
    errand.configure(limits);
    errand.set_env("RUST_LOG", "errand=debug");
    errand.kill_and_restart();
    meanwhile(errand);
    model.then([say("Hello.")]);
    errand.send_with("hi", json!({"session_id": "sweeper"})).done();
    poll("a sweep", || errand.daemon().stderr.text().contains("swept").then_some(()));
    assert_lacks(errand.daemon().stderr.text(), "cannot clear");
}

fn age(path: &Path, days: u64) {
    File::open(path)
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_secs(days * 24 * 3600))
        .unwrap();
}

#[test]
fn the_oldest_saved_output_goes_but_no_attachment_and_nothing_of_a_run_in_flight() {
    let (mut errand, model) = start_with("[limits]\ntool_output_bytes = 1024", []);
    model.serve_many_conversations();
    let print = |session: &str, days, last| -> PathBuf {
        model.then([shell("seq 3000"), last]);
        let file = json!([{"name": "mine.txt", "data": "bXktb3duLWZpbGU="}]);
        errand.send_with(
            "print",
            json!({"session_id": session, "permissions": "allow_all", "attachments": file}),
        );
        let request = model.last();
        let saved = request.result().split_once("the whole in ").unwrap().1.split_once(" ]").unwrap().0;
        age(saved.as_ref(), days);
        saved.into()
    };
    let question = deferred("ask_user", json!({"questions": [{"question": "Go on?"}]}));
    let saved = [print("waiting", 3, question), print(SESSION, 2, say("Old.")), print("new", 1, say("New."))];
    let attached = errand.files_holding("my-own-file");
    attached.iter().for_each(|file| age(file, 9));

    // Each has 13,893 bytes.
    restart_and_sweep(&mut errand, &model, "limits.saved_output_bytes = 30000", |_| {});
    assert_eq!(saved.each_ref().map(|path| path.exists()), [true, false, true]);
    assert!(attached.len() >= 3 && attached.iter().all(|file| file.exists()));

    model.then([read(saved[1].to_str().unwrap()), say("Gone.")]);
    errand.send("read it").done();
    assert_has(model.last().result(), &["has expired"]);
}

#[test]
fn old_file_versions_expire_and_undo_says_so_and_changes_nothing() {
    let (mut errand, model) = start([]);
    model.serve_many_conversations();
    let edit = |session: &str, last| {
        errand.write(session, "before");
        model.then([write(session, "after"), last]);
        errand.send_with("edit", json!({"session_id": session, "permissions": "allow_all"}))
    };
    let waiting = edit("waiting", deferred("ask_user", json!({"questions": [{"question": "Go on?"}]})));
    edit(SESSION, say("Edited.")).done();
    edit("latest", say("Edited.")).done();

    restart_and_sweep(&mut errand, &model, "limits.file_history_bytes = 1", |_| {});
    let undo = |session: &str| errand.post(&format!("/v1/sessions/{session}/undo"), json!({}));
    assert_has(undo(SESSION).error(409, "conflict"), &["has expired", "limits.file_history_bytes"]);

    let restore = call("edit_file", json!({"mode": "restore", "path": SESSION}));
    let (list, show) = (deferred("file_history", json!({})), deferred("file_history", json!({"version": 2})));
    model.then([restore, list, show, say("Gone.")]);
    errand.send_trusted("restore").done();
    model.last().results().iter().rev().take(3).for_each(|result| assert_has(result, &["expired"]));
    assert_eq!(errand.read(SESSION), "after");

    errand.cancel(waiting.id());
    for spared in ["waiting", "latest"] {
        undo(spared).ok();
        assert_eq!(errand.read(spared), "before");
    }
}

#[test]
fn what_kills_left_behind_goes_once_it_is_old_and_nothing_like_it_does() {
    let (mut errand, model) = install([shell("echo $TMPDIR"), say("Shown.")]);
    model.serve_many_conversations();
    let temp = errand.folder("tmp");
    errand.set_env("TMPDIR", temp.to_str().unwrap());
    errand.serve();
    errand.send_trusted("where").done();
    let (commands, home) = (PathBuf::from(model.last().result().trim()), errand.home.clone());
    let service_log = errand.write(home.join("logs/launchd.log"), vec![b'x'; 2 << 20]);
    let abandoned = [commands, home.join(".tmpAb12Cd"), home.join("tools/.adding-Ab12Cd")];
    let others = [temp.join("errand-backup"), temp.join("errand-00000000-Ab12Cd"), home.join(".tmp-mine")];
    let (young, mut held) = (home.join(".tmpYoung1"), None);

    restart_and_sweep(&mut errand, &model, "", |errand| {
        for folder in abandoned.iter().chain(&others) {
            errand.write(folder.join("file"), "");
            age(folder, 2);
        }
        errand.write(&young, "");
        for days in 0..103 {
            age(&errand.write(home.join(format!("terminals/{days}")), "session"), days);
        }
        held.insert(File::open(home.join("terminals/102")).unwrap()).lock().unwrap();
    });
    assert_eq!(abandoned.map(|path| path.exists()), [false; 3]);
    assert!(young.exists() && others.iter().all(|path| path.exists()));
    let bookmarks = [99, 100, 101, 102].map(|days| home.join(format!("terminals/{days}")).exists());
    assert_eq!(bookmarks, [true, false, false, true]);
    assert_eq!(errand.read(service_log), "");
}

#[test]
fn the_rows_of_the_oldest_model_calls_go_and_the_totals_stay() {
    let (mut errand, model) = start([say("One."), say("Two.")]);
    model.serve_many_conversations();
    errand.send("one").done();
    errand.send("two").done();
    restart_and_sweep(&mut errand, &model, "", |errand| {
        let db = rusqlite::Connection::open(errand.home.join("errand.db")).unwrap();
        db.execute("UPDATE usage SET id = 1000000 WHERE id = 2", ()).unwrap();
    });
    let counts = "SELECT min(id), (SELECT sum(calls) FROM usage_totals) FROM usage";
    let counts: (i64, i64) = errand.database().query_row(counts, (), |row| row.try_into()).unwrap();
    assert_eq!(counts, (1_000_000, 3));
}
