//! `errand ask` with a person at the terminal.

use crate::support::prelude::*;

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";

#[test]
fn a_confirmation_takes_yes_no_always_or_a_reason() {
    let writes = ["yes.txt", "no.txt", "reason.txt"].map(|path| write(path, "a"));
    let (errand, model) =
        start(writes.into_iter().chain([shell("echo ran"), shell("echo ran"), say("Done.")]));
    let mut ask = errand.cli(&["ask", "go"]).on_terminal();
    for line in ["y", "n", "yes, but name it otherwise", "a"] {
        ask.confirm(line);
    }
    ask.finish().exits(0);
    assert_eq!(["yes.txt", "no.txt", "reason.txt"].map(|path| errand.has(path)), [true, false, false]);
    assert_has(model.request(3).result(), &["denied", "name it otherwise"]);
    assert_has(model.last().result(), &["ran"]);
}

#[test]
fn enter_alone_and_the_end_of_input_are_not_a_yes() {
    let (errand, _model) = start([write("a.txt", "a")]);
    let mut ask = errand.cli(&["ask", "go"]).on_terminal();
    ask.confirm("");
    ask.stderr.wait_for("[y]es");
    ask.press(CTRL_D);
    ask.finish().exits(3);
    assert!(!errand.has("a.txt"));
}

#[test]
fn a_yes_typed_before_the_question_was_shown_does_not_answer_it() {
    let hold = Hold::new();
    let (errand, model) = start([write("a.txt", "a").held(&hold), say("Done.")]);
    let mut ask = errand.cli(&["ask", "go"]).on_terminal();
    model.request(0);
    ask.press("yes\n");
    ask.stderr.wait_for("yes\r\n");
    hold.release();
    ask.confirm("n");
    ask.finish().exits(0);
    assert!(!errand.has("a.txt"));
}

#[test]
fn with_piped_input_it_asks_on_the_terminal_itself() {
    let (errand, model) = start([write("a.txt", "a"), say("Done.")]);
    let mut ask = errand.cli(&["ask", "save this"]).piping("no\n").on_terminal();
    ask.confirm("y");
    ask.finish().exits(0);
    assert_has(&model.request(0).last().text, &["save this", "no"]);
    assert!(errand.has("a.txt"));
}

#[test]
fn ask_user_takes_text_or_the_number_of_an_option() {
    let questions =
        json!([{"question": "What name?"}, {"question": "Which colour?", "options": ["red", "green"]}]);
    let (errand, model) = start([deferred("ask_user", json!({"questions": questions})), say("Thanks.")]);
    let mut ask = errand.cli(&["ask", "go"]).on_terminal();
    for (shown, typed) in [("Answer: ", "Ada\n"), ("2. green", "2\n")] {
        ask.stderr.wait_for(shown);
        ask.press(typed);
    }
    ask.finish().exits(0);
    assert_has(model.last().result(), &["Ada", "green"]);
}

#[test]
fn a_question_answered_elsewhere_stops_being_asked() {
    let (errand, _model) = start([write("a.txt", "a"), write("b.txt", "b"), say("Done.")]);
    let mut ask = errand.cli(&["ask", "go"]).on_terminal();
    ask.stderr.wait_for("[y]es");
    let id = errand.pending()[0]["id"].as_str().unwrap().to_owned();
    errand.post(&format!("/v1/pending/{id}"), json!({"decision": "deny"})).ok();
    assert_has(ask.confirm("y"), &["b.txt"]);
    assert_eq!(ask.finish().exits(0).stdout, "Done.\n");
    assert!(!errand.has("a.txt") && errand.has("b.txt"));
}

#[test]
fn control_codes_from_the_model_are_shown_and_not_obeyed() {
    const ERASE: &str = "\x1b[2J";
    let round = say(&format!("Look{ERASE}")).and_shell(&format!("printf '\\033[2J' #{ERASE}\u{202e}"));
    let (errand, _model) = start([round.and_write(&format!("a{ERASE}"), ERASE), say("Done.")]);
    let mut ask = errand.cli(&["ask", "go"]).on_terminal();
    ask.confirm("y");
    ask.confirm("y");
    let screen = ask.finish().exits(0).stderr;
    assert!(!screen.contains(ERASE) && !screen.contains('\u{202e}'), "{screen:?}");
}

#[test]
fn ctrl_c_cancels_the_run_and_spares_the_daemon_that_it_started() {
    let (errand, _model) = install([Tether::call(), say("Hello.")]);
    let mut tether = Tether::new(&errand);
    let ask = errand.cli(&["ask", "--session", "main", "--permissions", "workspace", "go"]).on_terminal();
    tether.wait_for_start();
    let pid = errand.status().unwrap()["pid"].clone();
    ask.press(CTRL_C);
    ask.finish().exits(130);
    tether.wait_for_end();
    assert_eq!(errand.cli(&["ask", "--session", "main", "hi"]).run().exits(0).stdout, "Hello.\n");
    assert_eq!(errand.status().unwrap()["pid"], pid);
}

#[test]
fn ctrl_c_at_a_confirmation_cancels_the_run() {
    let (errand, _model) = start([write("a.txt", "a")]);
    let mut ask = errand.cli(&["ask", "go"]).on_terminal();
    ask.stderr.wait_for("[y]es");
    let id = errand.pending()[0]["run_id"].as_str().unwrap().to_owned();
    ask.press(CTRL_C);
    ask.finish().exits(130);
    errand.wait(&id).is("cancelled");
    assert!(errand.pending().is_empty() && !errand.has("a.txt"));
}
