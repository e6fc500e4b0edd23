//! Versions: listing them, and going back.

use super::*;
use errand::store::{Durability, file_versions};
use errand::tools::files::{FileHistory, undo_run};
use std::os::unix::fs::PermissionsExt;

/// A run that changes `changed` twice, creates `created` and removes `removed`.
async fn after_a_run() -> Workbench {
    let mut bench = Workbench::new();
    bench.write("changed", "0");
    let removed = bench.write("removed", b"\0\xff");
    std::fs::set_permissions(removed, PermissionsExt::from_mode(0o750)).unwrap();
    assert!(write(&mut bench, "changed", "1").await.unwrap().ends_with("what it held is version 1"));
    write(&mut bench, "changed", "2").await.unwrap();
    write(&mut bench, "created", "new").await.unwrap();
    call(&mut bench, &EditFile, json!({"mode": "remove", "path": "removed"})).await.unwrap();
    bench.cx.run = "next".into();
    bench
}

fn state(bench: &Workbench) -> [Option<Vec<u8>>; 3] {
    ["changed", "created", "removed"].map(|path| on_disk(bench, path))
}

fn original() -> [Option<Vec<u8>>; 3] {
    [Some(b"0".into()), None, Some(b"\0\xff".into())]
}

#[actix::test]
async fn a_file_goes_back_one_edit_or_to_a_version() {
    let mut bench = after_a_run().await;
    for path in ["changed", "created", "removed"] {
        call(&mut bench, &EditFile, json!({"mode": "restore", "path": path})).await.unwrap();
    }
    assert_eq!(on_disk(&bench, "changed").unwrap(), b"1");
    call(&mut bench, &EditFile, json!({"mode": "restore", "path": "changed", "version": 1})).await.unwrap();
    assert_eq!(state(&bench), original());
    assert_eq!(bench.cx.work_dir.join("removed").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    let of_another_file = json!({"mode": "restore", "path": "created", "version": 1});
    assert_refused(call(&mut bench, &EditFile, of_another_file).await, "no such version");
}

#[actix::test]
async fn a_model_undoes_a_run_in_part_or_whole() {
    let mut bench = after_a_run().await;
    let undo = |path| json!({"mode": "restore", "path": path, "run": "run"});
    assert_eq!(call(&mut bench, &EditFile, undo("created")).await.unwrap(), "created: removed (+0 -1)");
    let (_, confirmation) = approval(&bench, &EditFile, undo(".")).unwrap();
    assert_eq!(
        (&*confirmation.summary, confirmation.grant),
        ("Undo the edits of run run to changed, removed", None)
    );
    call(&mut bench, &EditFile, undo(".")).await.unwrap();
    assert_eq!(state(&bench), original());
    assert_refused(call(&mut bench, &EditFile, undo(".")).await, "undone already");
}

#[actix::test]
async fn an_undo_can_be_undone() {
    let bench = after_a_run().await;
    let edited = state(&bench);
    let undo = async |run: &str| undo_run(&bench.cx.db, &bench.cx.home, &run.into()).await.unwrap().len();
    assert_eq!((undo("run").await, state(&bench)), (3, original()));
    assert_eq!((undo("run").await, undo("unknown").await), (0, 0));
    assert_eq!((undo("undo-run").await, state(&bench)), (3, edited));
}

#[actix::test]
async fn later_work_stops_an_undo_before_it_starts() {
    let bench = after_a_run().await;
    bench.write("created", "theirs");
    let before = state(&bench);
    let error = undo_run(&bench.cx.db, &bench.cx.home, &"run".into()).await.unwrap_err();
    assert!(error.0.contains("/work/created"), "{error}");
    assert_eq!(state(&bench), before);
}

#[actix::test]
async fn history_lists_changes_and_shows_diffs() {
    let mut bench = after_a_run().await;
    let listed = call(&mut bench, &FileHistory, json!({"path": "changed"})).await.unwrap();
    let (heading, versions) = listed.split_once('\n').unwrap();
    assert!(heading.starts_with("run run, 2"));
    assert_eq!(versions, "version 2: changed changed (+1 -1)\nversion 1: changed changed (+1 -1)\n");
    assert_eq!(call(&mut bench, &FileHistory, json!({})).await.unwrap().lines().count(), 5);
    assert!(call(&mut bench, &FileHistory, json!({"version": 3})).await.unwrap().contains("\n+new\n"));
}

#[actix::test]
async fn another_sessions_guarded_edits_stay_hidden() {
    let mut bench = Workbench::new();
    for path in [".env", "../outside", "plain"] {
        write(&mut bench, path, "text").await.unwrap();
    }
    assert!(call(&mut bench, &FileHistory, json!({"version": 1})).await.is_ok());
    bench.cx.session = "other".into();
    for (version, path) in [(1, ".env"), (2, "../outside")] {
        assert_refused(call(&mut bench, &FileHistory, json!({"version": version})).await, "no version");
        assert!(
            call(&mut bench, &FileHistory, json!({"path": path})).await.unwrap().starts_with("No changes")
        );
    }
    assert!(call(&mut bench, &FileHistory, json!({"version": 3})).await.is_ok());
    let undo = json!({"mode": "restore", "path": ".", "run": "run"});
    assert_refused(call(&mut bench, &EditFile, undo).await, "another session");
}

#[actix::test]
async fn deleting_a_session_deletes_only_its_versions() {
    let mut bench = after_a_run().await;
    bench.cx.session = "other".into();
    write(&mut bench, "changed", "3").await.unwrap();
    let left = bench.cx.db.write(Durability::Committed, |db| {
        file_versions::delete_session(db, &"session".into())?;
        Ok(["run", "next"].map(|run| file_versions::of_run(db, &run.into()).unwrap().len()))
    });
    assert_eq!(left.await.unwrap(), [0, 1]);
}
