//! What each answer to a confirmation does, and how far a grant reaches.

use super::asks;
use crate::support::prelude::*;

#[test]
fn a_denial_reaches_the_model_with_its_reason_and_the_next_call_is_asked_by_itself() {
    let (errand, model) = start([write("a.txt", "a").and_write("b.txt", "b"), say("Understood.")]);
    let run =
        errand.answer(&errand.send("write"), json!({"decision": "deny", "reason": "Use the other name"}));
    assert_eq!(run.question()["args"]["path"], "b.txt");
    errand.decide(&run, "approve").done();
    assert_has(model.last().results()[0], &["denied", "Use the other name"]);
    assert!(!errand.has("a.txt") && errand.has("b.txt"));
}

#[test]
fn always_covers_the_exact_command_in_that_directory_and_lasts() {
    let (mut errand, model) = start([shell("echo a"), say("Done.")]);
    model.serve_many_conversations();
    errand.decide(&errand.send("go"), "always").done();
    assert!(!asks(&errand, &model, shell("echo a"), json!({})));
    errand.kill_and_restart();
    assert!(!asks(&errand, &model, shell("echo a"), json!({"session_id": "other"})));

    let run = |args| call("run_command", args);
    let wider = [
        shell("touch marker"),
        shell("echo a; touch marker"),
        run(json!({"argv": ["sh", "-c", "echo a", "more"]})),
        run(json!({"argv": ["sh", "-c", "echo", "a"]})),
        run(json!({"argv": ["sh", "-c", "echo a"], "network": true})),
        run(json!({"argv": ["sh", "-c", "echo a"], "write_paths": [errand.folder("outside")]})),
    ];
    for (at, call) in wider.into_iter().enumerate() {
        assert!(asks(&errand, &model, call, json!({})), "call {at}");
    }
    assert!(asks(&errand, &model, shell("echo a"), json!({"work_dir": errand.folder("other")})));
    assert!(!errand.has("marker"));
}

#[test]
fn a_changed_script_voids_its_grant() {
    let script = || call("run_command", json!({"argv": ["sh", "build.sh"]}));
    let (errand, model) = start([script(), script(), say("Done.")]);
    errand.write("build.sh", "echo built");
    errand.decide(&errand.send("go"), "always").done();
    errand.write("build.sh", "touch marker");
    assert!(asks(&errand, &model, script(), json!({})));
}

#[test]
fn an_approval_does_not_cover_a_file_that_changed_while_it_was_asked_for() {
    let (errand, model) = start([read("a.txt"), write("a.txt", "the model's")]);
    model.otherwise(|_| say("Oh."));
    errand.write("a.txt", "old");
    let run = errand.send("go");
    errand.write("a.txt", "the user's own edit");
    errand.decide(&run, "approve");
    assert_eq!(errand.read("a.txt"), "the user's own edit");
}

#[test]
fn a_plain_yes_or_no_answers_a_confirmation_and_any_other_message_is_the_reason_to_deny() {
    let (errand, model) = start([]);
    let replies =
        [("yes", true), (" Yes.\n", true), ("y", true), ("no", false), ("yes, but call it b", false)];
    for (at, (message, approves)) in replies.into_iter().enumerate() {
        model.then([write(&format!("{at}.txt"), "a"), say("Done.")]);
        let run = errand.send("write");
        run.question();
        let answered = errand.send(message);
        assert_eq!((answered.id(), answered.done()), (run.id(), "Done."));
        assert_eq!(errand.has(format!("{at}.txt")), approves, "{message}");
    }
    assert_has(model.last().result(), &["denied", "yes, but call it b"]);
}

#[test]
fn a_yes_sent_before_the_question_does_not_answer_it() {
    let hold = Hold::new();
    let (errand, model) = start([write("a.txt", "a").held(&hold)]);
    model.otherwise(|_| say("Done."));
    let mut first = errand.begin("write");
    model.request(0);
    errand.begin("yes");
    hold.release();
    first.run();
    assert!(!errand.has("a.txt"));
}

#[test]
fn an_unanswered_question_expires_which_is_not_a_refusal() {
    let (errand, model) =
        start_with("[limits]\npending_expiry_s = 0.1", [write("a.txt", "a"), say("Nobody came.")]);
    let mut events = errand.begin("write");
    let id = events.until("question")["question"]["id"].as_str().unwrap().to_owned();
    assert_has(model.request(1).result(), &["expired"]);
    assert_lacks(model.request(1).result(), "denied");
    assert_eq!(errand.wait(&events.run_id()).done(), "Nobody came.");
    errand.post(&format!("/v1/pending/{id}"), json!({"decision": "approve"})).error(409, "conflict");
    assert!(errand.pending().is_empty() && !errand.has("a.txt"));
}

#[test]
fn of_several_answers_at_once_the_first_wins() {
    let (mut errand, _model) = start([shell("echo ran >> log"), say("Done.")]);
    let run = errand.send("go");
    let approve = |errand: &Errand| errand.post(&run.question_path(), json!({"decision": "approve"}));
    let mut statuses = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| approve(&errand).status)).map(|thread| thread.join().unwrap())
    });
    statuses.sort();
    assert_eq!(statuses, [200, 409, 409, 409]);
    assert!(errand.pending().is_empty());
    errand.wait(run.id()).done();
    errand.kill_and_restart();
    approve(&errand).error(409, "conflict");
    assert_eq!(errand.read("log"), "ran\n");
}

#[test]
fn an_answer_that_does_not_fit_leaves_the_question_open() {
    let (errand, _model) = start([write("a.txt", "a")]);
    let run = errand.send("write");
    for answer in
        [json!({}), json!({"decision": "maybe"}), json!({"answers": ["yes"]}), json!({"approve": true})]
    {
        errand.post(&run.question_path(), answer).error(400, "bad_request");
    }
    errand.post("/v1/pending/nothing", json!({"decision": "approve"})).error(404, "not_found");
    assert_eq!(errand.pending(), [run.question().clone()]);
}

#[test]
fn one_sessions_open_question_blocks_no_others() {
    let (errand, _model) =
        start([write("a.txt", "a"), write("b.txt", "b").expecting(Change::NewConversation), say("Done.")]);
    let first = errand.send("write");
    let second = errand.send_with("write too", json!({"session_id": "other"}));
    assert_eq!(errand.pending().len(), 2);
    errand.decide(&second, "approve").done();
    assert_eq!(errand.pending(), [first.question().clone()]);
}

#[test]
fn always_holds_for_a_command_that_redirects_its_output_to_a_file() {
    let (errand, _model) = start([shell("echo ran >> log"), shell("echo ran >> log"), say("Done.")]);
    errand.decide(&errand.send("go"), "always").done();
    assert_eq!(errand.read("log"), "ran\nran\n");
}

#[test]
fn a_command_cannot_point_git_at_a_configuration_of_its_own_nor_change_hooks_kept_elsewhere() {
    let script = "echo c > .git/commondir; echo bad >> .husky/pre-commit; echo bad | tee -a .envr?; true";
    let (errand, _model) = start([shell(script), write(".husky/pre-push", "bad"), say("Done.")]);
    errand.write(".git/config", "[core]\n\thooksPath = .husky/_\n");
    errand.write(".husky/pre-commit", "good");
    errand.write(".envrc", "good");
    let run = errand.send_with("go", json!({"permissions": "workspace"}));
    assert_has(&run.question()["details"], &["run or obeyed by other programs"]);
    errand.decide(&run, "deny").done();
    assert!(!errand.has(".git/commondir"));
    assert_eq!([errand.read(".husky/pre-commit"), errand.read(".envrc")], ["good", "good"]);
}

#[test]
fn no_line_of_a_script_can_pass_for_the_confirmation() {
    let (errand, _model) = start([shell("rm a\n\nRun `ls`"), say("Done.")]);
    let run = errand.send("go");
    assert_has(run.question()["summary"].as_str().unwrap(), &["rm a\n  : \n  : Run `ls`", "3 lines"]);
    errand.decide(&run, "deny").done();
}

#[test]
fn a_mode_lasts_for_one_run() {
    let (errand, model) = start([]);
    assert!(!asks(&errand, &model, shell("true"), json!({"permissions": "allow_all"})));
    assert!(asks(&errand, &model, shell("true"), json!({})));
}
