//! The main job: run the failing test, read, patch, and run it again.

use crate::support::prelude::*;

const BROKEN: &str = "add() {\n  echo $(($1 - $2))\n}\n";
const FIXED: &str = "add() {\n  echo $(($1 + $2))\n}\n";
const TEST: &str =
    ". ./add.sh\n[ $(add 2 3) = 5 ] && echo PASSED || { echo FAILED: got $(add 2 3); exit 1; }\n";

fn project() -> (Errand, Model) {
    let test = || call("run_command", json!({"argv": ["sh", "test.sh"]}));
    let patch = json!({"mode": "patch", "path": "add.sh", "edits": [{"old": "$1 - $2", "new": "$1 + $2"}]});
    let (errand, model) =
        install([test(), read("add.sh"), call("edit_file", patch), test(), say("It is fixed.")]);
    errand.write("add.sh", BROKEN);
    errand.write("test.sh", TEST);
    (errand, model)
}

fn assert_fixed(errand: &Errand, model: &Model) {
    assert_has(model.request(1).result(), &["FAILED: got -1"]);
    assert_has(model.request(2).result(), &["$1 - $2"]);
    assert_has(model.request(4).result(), &["PASSED"]);
    assert_eq!(errand.read("add.sh"), FIXED);
}

#[test]
fn over_http_each_command_and_edit_waits_for_an_approval() {
    let (mut errand, model) = project();
    errand.serve();
    let run = errand.send("fix the failing test");
    assert_eq!(run.question()["kind"], "confirm");
    assert_eq!(run.question()["tool"], "run_command");
    assert_eq!(run.question()["args"], json!({"argv": ["sh", "test.sh"]}));

    let run = errand.decide(&run, "approve");
    assert_eq!(run.question()["tool"], "edit_file");
    assert_has(run.question()["diff"].as_str().unwrap(), &["-  echo $(($1 - $2))", "+  echo $(($1 + $2))"]);
    assert_eq!(errand.read("add.sh"), BROKEN);

    let run = errand.decide(&run, "approve");
    assert_eq!(run.question()["tool"], "run_command");
    assert_eq!(errand.decide(&run, "approve").done(), "It is fixed.");
    assert_fixed(&errand, &model);
}

#[test]
fn on_a_terminal_it_starts_the_daemon_and_asks_there() {
    let (errand, model) = project();
    let mut ask = errand.cli(&["ask", "fix the failing test"]).on_terminal();
    assert_has(ask.confirm("y"), &["sh test.sh"]);
    assert_has(ask.confirm("y"), &["add.sh", "$1 - $2", "$1 + $2"]);
    assert_has(ask.confirm("y"), &["sh test.sh"]);
    assert_eq!(ask.finish().exits(0).stdout, "It is fixed.\n");
    assert_fixed(&errand, &model);
}

#[test]
fn in_workspace_mode_it_needs_no_terminal() {
    let (errand, model) = project();
    let ask = errand.cli(&["ask", "--permissions", "workspace", "fix the failing test"]).run().exits(0);
    assert_eq!(ask.stdout, "It is fixed.\n");
    assert_has(ask.stderr, &["test.sh", "add.sh"]);
    assert_fixed(&errand, &model);
}
