//! `store_secret`: the value reaches the secret store, and nothing else.

use crate::support::prelude::*;
use errand::{home::Home, vault::Vault};

pub const VALUE: &str = "dummy-stored-value-0123456789";

pub fn ask_for_key() -> Reply {
    deferred("store_secret", json!({"name": "SHOP_KEY", "purpose": "To read your orders"}))
}

fn stored(errand: &Errand) -> Option<String> {
    let vault = Vault::new(&Home { root: errand.home.clone(), user: errand.user.clone() });
    vault.open().secrets.get("SHOP_KEY").map(|secret| secret.expose().into())
}

/// Stops the daemon, so that its logs are complete, and looks everywhere.
pub fn assert_nowhere(mut errand: Errand, model: &Model) {
    let (history, log) = (errand.get("/v1/sessions/main/history").text, errand.daemon().stderr.text());
    errand.stop_with(Signal::TERM);
    assert_lacks([history, log, model.last().raw].concat(), VALUE);
    assert_eq!(errand.files_holding(VALUE), [] as [std::path::PathBuf; 0]);
}

#[test]
fn the_question_outlives_a_crash_and_takes_only_a_secret() {
    let (mut errand, model) = install([ask_for_key(), read("copy.txt"), ask_for_key(), say("Done.")]);
    errand.set_env("RUST_LOG", "trace");
    errand.serve();
    errand.write("copy.txt", VALUE);
    let run = errand.send_trusted("go");
    assert_has(
        run.question(),
        &["\"kind\":\"secret\"", "SHOP_KEY", "To read your orders", "\"replaces\":false"],
    );
    errand.kill_and_restart();
    for misfit in [
        json!({"decision": "approve"}),
        json!({"decision": "always"}),
        json!({"answers": [VALUE]}),
        json!({"decision": "deny", "secret": VALUE}),
        json!({"secret": " "}),
    ] {
        assert_lacks(errand.post(&run.question_path(), misfit).error(400, "bad_request"), VALUE);
    }
    assert_eq!(stored(&errand), None);
    errand.answer(&run, json!({"secret": format!("{VALUE}\r\n")})).done();
    errand.post(&run.question_path(), json!({"secret": "a later value"})).error(409, "conflict");
    assert_eq!(stored(&errand).unwrap(), VALUE);
    assert_has(model.last().texts(Role::Tool).concat(), &["Stored", "hidden by Errand", "stored already"]);
    assert_nowhere(errand, &model);
}

#[test]
fn a_message_is_neither_the_secret_nor_kept_and_a_no_declines() {
    let (errand, model) = start([ask_for_key(), write("a.txt", "a")]);
    let run = errand.send("go");
    let refusal = errand.message(VALUE, json!({})).fetch().error(409, "conflict");
    assert_has(refusal, &["not kept", "dashboard", &format!("errand pending secret {}", run.question_id())]);
    let run = errand.send("No.");
    assert_has(model.last().result(), &["declined"]);
    errand
        .post(&run.question_path(), json!({"decision": "approve", "secret": VALUE}))
        .error(400, "bad_request");
    assert!(stored(&errand).is_none() && !errand.has("a.txt"));
    assert_nowhere(errand, &model);
}

#[test]
fn of_answers_that_race_the_one_that_wins_is_stored() {
    let (errand, _model) = start([ask_for_key(), say("Done.")]);
    let (run, errand) = (errand.send("go"), &errand);
    let path = run.question_path();
    let requests = (0..6).map(|number| {
        errand.request(Method::POST, &path).json(&json!({"secret": format!("value-{number}")}))
    });
    let racers: Vec<_> = requests.map(|request| std::thread::spawn(move || request.fetch().status)).collect();
    let statuses: Vec<_> = racers.into_iter().map(|racer| racer.join().unwrap()).collect();
    let winners: Vec<_> =
        (0..6).filter(|number| statuses[*number] == 200).map(|number| format!("value-{number}")).collect();
    assert_eq!(winners, [stored(errand).unwrap()]);
    errand.wait(run.id()).done();
}

#[test]
fn a_terminal_hides_it_refuses_a_paste_of_several_lines_and_then_echoes_again() {
    let (errand, model) = start([ask_for_key(), write("a.txt", "a"), say("Done.")]);
    let mut ask = errand.cli(&["ask", "--session", SESSION, "go"]).on_terminal();
    assert_has(ask.stderr.wait_for("Enter alone declines"), &["To read your orders", "SHOP_KEY"]);
    ask.press("first line\nsecond line\n");
    assert_has(ask.stderr.wait_for("Enter alone declines"), &["one short line"]);
    ask.press(&format!("{VALUE}\n"));
    ask.confirm("not that file");
    let screen = ask.finish().exits(0).stderr;
    assert!(
        !screen.contains(VALUE) && !screen.contains("first line") && screen.contains("not that file"),
        "{screen}"
    );
    assert_eq!(stored(&errand).unwrap(), VALUE);
    assert_nowhere(errand, &model);
}

#[test]
fn errand_pending_takes_it_from_a_prompt_or_a_pipe_and_never_from_its_arguments() {
    let replace = deferred("store_secret", json!({"name": "SHOP_KEY", "purpose": "Again", "replace": true}));
    let (errand, model) = start([ask_for_key(), replace, say("Done.")]);
    let id = errand.send("go").question_id().to_owned();
    assert_has(errand.cli(&["pending"]).run().stdout, &["SHOP_KEY", &format!("errand pending secret {id}")]);
    assert_has(
        errand.cli(&["pending", "answer", &id, VALUE]).run().exits(1).stderr,
        &["errand pending secret"],
    );
    let piped = errand.cli(&["pending", "secret", &id]).piping("\u{feff}two\r\nlines\r\n").run().exits(3);
    assert_eq!(stored(&errand).unwrap(), "two\nlines");
    let mut pending = errand.cli(&["pending", "secret", piped.stdout.trim()]).on_terminal();
    assert_has(pending.stderr.wait_for("Enter alone declines"), &["in place of the one that is stored"]);
    pending.press(&format!("{VALUE}\n"));
    assert_lacks(pending.finish().exits(0).stderr, VALUE);
    assert_eq!(stored(&errand).unwrap(), VALUE);
    assert_nowhere(errand, &model);
}
