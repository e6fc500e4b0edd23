//! `errand undo` and `errand sessions`.

use crate::support::prelude::*;

/// Runs a task that writes these files, in a session of that name, and gives the run's id.
fn edit(errand: &Errand, model: &Model, session: &str, paths: &[&str]) -> String {
    model.serve_many_conversations();
    model.then([paths.iter().fold(say(""), |reply, path| reply.and_write(path, session)), say("Done.")]);
    let run = errand.cli(&["ask", "--json", "-s", session, "-p", "allow_all", session]).run().exits(0).json();
    run["run_id"].as_str().unwrap().into()
}

#[test]
fn undo_goes_back_through_the_runs_of_this_directory_and_leaves_others_alone() {
    let (errand, model) = start([]);
    let first = edit(&errand, &model, "first", &["a.txt"]);
    let second = edit(&errand, &model, "second", &["b.txt", "deep/c.txt"]);
    edit(&errand, &model, "elsewhere", &["../work2/d.txt", "../work.txt"]);
    let listed = errand.cli(&["undo", "--list"]).run().exits(0).stdout;
    assert_has(&listed, &[&second, "b.txt", "deep/c.txt", &first, "a.txt"]);
    assert_lacks(listed, "d.txt");

    assert_has(errand.cli(&["undo"]).run().exits(0).stdout, &[&second, "b.txt", "deep/c.txt"]);
    assert_eq!(["a.txt", "b.txt", "deep/c.txt"].map(|path| errand.has(path)), [true, false, false]);
    assert_eq!(
        errand.cli(&["undo", "--json"]).run().exits(0).json()["paths"],
        json!([errand.work.join("a.txt")])
    );
    assert_has(errand.cli(&["undo"]).run().exits(1).stderr, &["no run has edits"]);
    assert!(errand.has("../work2/d.txt") && errand.has("../work.txt"));
}

#[test]
fn a_named_run_is_undone_once_and_not_over_later_changes() {
    let (errand, model) = start([]);
    let first = edit(&errand, &model, "first", &["a.txt"]);
    edit(&errand, &model, "second", &["b.txt", "c.txt"]);
    errand.write("b.txt", "mine");
    assert_has(errand.cli(&["undo"]).run().exits(1).stderr, &["later changes", "b.txt"]);
    assert!(errand.has("a.txt") && errand.has("c.txt") && errand.read("b.txt") == "mine");

    errand.cli(&["undo", &first]).run().exits(0);
    assert!(!errand.has("a.txt"));
    assert_has(errand.cli(&["undo", &first]).run().exits(1).stderr, &["undone already"]);
    assert_has(errand.cli(&["undo", "nonsense"]).run().exits(1).stderr, &["no run", "nonsense"]);
}

#[test]
fn sessions_are_listed_with_their_state_and_inert_titles() {
    let (errand, model) = start([say("Hello."), write("a.txt", "a")]);
    model.serve_many_conversations();
    assert_has(errand.cli(&["sessions"]).run().exits(0).stdout, &["no conversations"]);
    errand.cli(&["ask", "-s", "older", "hi\x1b[2J there"]).run().exits(0);
    errand.cli(&["ask", "-s", "recent", "write"]).run().exits(3);
    let listed = errand.cli(&["sessions"]).run().exits(0).stdout;
    assert_has(&listed, &["recent", "waiting", "write", "older", "idle", "hi"]);
    assert_lacks(listed, "\x1b");
    let latest = errand.cli(&["sessions", "-n", "1", "--json"]).run().exits(0).json();
    assert_eq!((&latest["sessions"][0]["id"], &latest["sessions"][1]), (&json!("recent"), &Value::Null));
}
