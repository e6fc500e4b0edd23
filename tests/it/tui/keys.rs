//! What keys send, and above all what they do not answer.

use super::stage::{Stage, confirmation};
use crate::support::prelude::*;
use errand::frontends::tui::Input;

fn asked() -> Stage {
    let mut stage = Stage::new(80, 24);
    stage.begin("go");
    stage.ask("q", confirmation("Run `rm x`", &[], None));
    stage
}

fn secret() -> Value {
    json!({"kind": "secret", "name": "KEY", "purpose": "", "replaces": true})
}

fn answers(stage: &Stage, field: &str) -> Vec<Value> {
    stage.sent("answer", "answer").iter().map(|answer| answer[field].clone()).collect()
}

#[test]
fn one_key_answers_a_confirmation_once() {
    for (key, decision) in
        [("y", "approve"), ("Y", "approve"), ("a", "always"), ("n", "deny"), ("\x1b", "cancel")]
    {
        let mut stage = asked();
        stage.wait(1000);
        stage.keys(&key.repeat(2));
        assert_eq!(answers(&stage, "decision"), [decision]);
    }
}

#[test]
fn a_key_answers_when_no_word_follows_it() {
    for (keys, decisions) in [
        ("y", &["approve"][..]),
        ("a", &["always"]),
        ("n", &["deny"]),
        ("y\r", &["approve"]),
        ("y\x04", &["approve"]),
        ("yes\r", &["approve"]),
        ("always\r", &["always"]),
        ("a\x7f", &[]),
        ("a\x1b", &["cancel"]),
        ("y\x03", &["cancel"]),
    ] {
        let mut stage = asked();
        stage.wait(1000);
        stage.keys(keys);
        stage.wait(1000);
        assert_eq!(answers(&stage, "decision"), decisions, "{keys:?}");
        assert_eq!(stage.requests.len(), decisions.len(), "{keys:?}");
    }
}

#[test]
fn a_sentence_that_begins_with_an_answers_letter_is_a_reason() {
    for has_grant in [true, false] {
        for sentence in ["actually, don't", "you must not", "not that file", "A copy first"] {
            let (mut stage, mut body) = (Stage::new(80, 24), confirmation("Run `rm x`", &[], None));
            body.as_object_mut().unwrap().retain(|field, _| has_grant || field != "grant");
            stage.ask("q", body);
            stage.wait(1000);
            stage.keys(&format!("{sentence}\r"));
            assert_eq!(answers(&stage, "decision"), ["deny"]);
            assert_eq!(answers(&stage, "reason"), [sentence]);
        }
    }
}

#[test]
fn a_held_key_shows_and_answers_only_its_own_question() {
    let mut stage = asked();
    stage.ask("next", confirmation("Run `rm y`", &[], None));
    stage.wait(1000);
    stage.keys("y");
    assert_has(stage.screen(), &["Yes…"]);
    stage.frame(json!({"news": {"closed": "q"}}));
    stage.wait(1000);
    assert_eq!(stage.sent("answer", "question"), ["q"]);
    assert_has(stage.screen(), &["rm y"]);
}

#[test]
fn the_rest_of_a_message_is_not_taken_for_a_secret_or_an_answer() {
    for body in [secret(), json!({"kind": "ask_user", "questions": [{"question": "Name?"}]})] {
        let mut stage = Stage::new(80, 24);
        stage.keys("and then");
        stage.ask("q", body);
        stage.keys(" run the tests");
        assert_has(stage.screen(), &["A question waits"]);
        stage.keys("\r");
        assert_eq!(stage.sent("say", "text"), ["and then run the tests"]);
        stage.wait(1000);
        assert_has(stage.screen(), &["esc cancel the run"]);
        assert_eq!(stage.requests.len(), 1);
    }
}

#[test]
fn ctrl_c_cancels_a_question_and_spares_a_draft_that_is_out_of_sight() {
    let mut stage = Stage::new(80, 24);
    stage.keys("draft");
    stage.ask("q", secret());
    stage.wait(2000);
    stage.keys("\x03");
    assert_eq!(answers(&stage, "decision"), ["cancel"]);
    assert_has(stage.screen(), &["› draft"]);
}

#[test]
fn no_key_that_was_typed_ahead_or_pasted_approves() {
    let ways: [fn(&mut Stage); 8] = [
        |stage| stage.keys("y"),
        |stage| stage.keys("\r\r\r\r\r\r\r\ry"),
        |stage| stage.keys("yyyyyyyyyyyy"),
        |stage| stage.keys("yes\r"),
        |stage| {
            stage.keys("tr");
            stage.wait(5000);
            stage.keys("y");
        },
        |stage| {
            stage.wait(1000);
            stage.paste("y");
            stage.keys("\r");
        },
        |stage| {
            stage.wait(1000);
            stage.burst("y\ry\r");
        },
        |stage| {
            stage.keys("\x14");
            stage.wait(1000);
            stage.keys("qy");
        },
    ];
    for (number, way) in ways.into_iter().enumerate() {
        let mut stage = asked();
        way(&mut stage);
        assert!(stage.requests.is_empty(), "{number}: {:?}", stage.requests);
    }
}

#[test]
fn a_question_that_takes_the_place_of_another_has_its_own_pause() {
    let mut stage = asked();
    stage.ask("next", confirmation("Run `rm y`", &[], None));
    stage.wait(1000);
    stage.frame(json!({"news": {"closed": "q"}}));
    stage.keys("y");
    assert!(stage.requests.is_empty());
    assert_has(stage.screen(), &["rm y"]);
}

#[test]
fn words_deny_and_are_the_reason() {
    let mut stage = asked();
    stage.keys("\tadd a test first\r");
    assert_eq!(
        (answers(&stage, "decision"), answers(&stage, "reason")),
        (vec![json!("deny")], vec![json!("add a test first")])
    );
}

#[test]
fn prompts_take_an_option_several_or_ones_own_words() {
    let mut stage = Stage::new(80, 24);
    let prompt = |multiple| json!({"question": "Which?", "options": ["a", "b", "c"], "multiple": multiple});
    let questions = json!([prompt(false), prompt(true), prompt(false), {"question": "Name?"}]);
    stage.ask("q", json!({"kind": "ask_user", "questions": questions}));
    stage.wait(1000);
    stage.keys("↓\r31\rmine\r\rno\r");
    assert_eq!(answers(&stage, "answers"), [json!(["b", ["a", "c"], "mine", "no"])]);
}

#[test]
fn a_secret_neither_shows_nor_is_remembered_and_spares_the_draft() {
    let mut stage = Stage::new(80, 24);
    stage.keys("draft");
    stage.wait(2000);
    stage.ask("q", secret());
    stage.keys("/@§§");
    stage.take(Input::Disconnected);
    stage.paste("§\r§\r");
    stage.keys("\r");
    stage.take(Input::Connected);
    assert_eq!(answers(&stage, "secret"), ["/@§§§\n§"]);
    assert_has(stage.screen(), &["› draft"]);
    stage.keys("↑↑↑\x14");
    assert_lacks(&stage.written, "§");
}

#[test]
fn a_paste_is_sent_whole_and_only_by_enter() {
    let mut stage = Stage::new(80, 24);
    stage.keys("see\\\r");
    stage.paste("a\r\tb");
    stage.paste(&"line\r\n".repeat(5000));
    assert_has(stage.screen(), &["[Paste 1: 5000 lines]"]);
    stage.keys("end\r");
    assert_eq!(stage.sent("say", "text"), [format!("see\na\n\tb{}end", "line\n".repeat(5000))]);
}

#[test]
fn the_history_runs_from_this_terminal_into_earlier_ones_and_back_to_the_draft() {
    let mut stage = Stage::new(80, 24);
    stage.keys("new\rdraft↑↑↑↑");
    assert_has(stage.screen(), &["› the oldest"]);
    stage.keys("↓↓↓\r");
    assert_eq!(stage.sent("say", "text"), ["new", "draft"]);
}

#[test]
fn completions_fill_in_files_commands_arguments_and_skills() {
    let mut stage = Stage::new(80, 24);
    stage.keys("read @cart\r@かご\t\r/rel\rnow\r/etc/hosts\r/und\r/permissions w\t\r/model ↓↓\r");
    assert_eq!(
        stage.sent("say", "text"),
        ["read src/cart.rs \"docs/買い物 かご.md\"", "/release now", "/etc/hosts"]
    );
    assert_eq!(stage.sent("command", "text"), ["/undo", "/permissions workspace", "/model acme/swift-2"]);
}

#[test]
fn shift_p_changes_the_directory_only_from_the_transcript_and_spares_the_draft() {
    let mut stage = Stage::new(80, 24);
    stage.keys("P\x14P../other\r\r");
    assert_eq!(stage.sent("command", "text"), ["/cd ../other"]);
    assert_eq!(stage.sent("say", "text"), ["P"]);
}

#[test]
fn nothing_is_redrawn_while_idle() {
    let mut stage = Stage::new(80, 24);
    stage.begin("go");
    assert!(stage.app.next_change(0).is_some());
    stage.end();
    assert_eq!(stage.app.next_change(0), None);
}
