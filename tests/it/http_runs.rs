//! Runs over HTTP: streaming, waiting, disconnecting and repeating a request.

use crate::support::prelude::*;

fn keyed(errand: &Errand, key: &str, content: &str, fields: Value) -> reqwest::RequestBuilder {
    errand.message(content, fields).header("idempotency-key", key)
}

#[test]
fn a_streamed_send_tells_the_run_as_it_happens_and_ends_with_it() {
    let hold = Hold::new();
    let (errand, _model) = start([read("a.txt"), say("It says\n\ndata: alpha.").held_midway(&hold)]);
    errand.write("a.txt", "alpha");
    let mut events = errand.begin("read");
    assert_eq!(events.until("text_delta")["text"], "It ");
    hold.release();
    let run = events.run();
    assert_eq!(run.done(), "It says\n\ndata: alpha.");
    assert_eq!(run, errand.wait(run.id()));

    let mut kinds: Vec<_> = events.seen.iter().map(|frame| frame.event.as_str()).collect();
    kinds.dedup();
    let round = ["assistant_message", "tool_started", "tool_result"];
    let end = ["text_delta", "assistant_message", "run_ended", "run"];
    assert_eq!(kinds, [&["user_message", "run_started", "model_selected"][..], &round, &end].concat());
    for frame in events.seen.iter().filter(|frame| frame.event != "run") {
        assert_eq!((&frame.data["type"], frame.data["seq"].as_u64()), (&json!(frame.event), frame.id));
        assert_eq!((&frame.data["run_id"], &frame.data["session_id"]), (&run["run_id"], &json!(SESSION)));
    }
}

#[test]
fn a_streamed_send_ends_when_the_run_waits_or_fails() {
    let (errand, _model) = start([write("a.txt", "a"), fail(400, "Not today")]);
    let mut events = errand.begin("write");
    let question = events.until("question")["question"].clone();
    assert_eq!(events.run().question(), &question);
    assert_has(errand.begin("no").run().failed(), &["Not today"]);
}

#[test]
fn a_disconnect_does_not_cancel() {
    let hold = Hold::new();
    let (errand, model) = start([write("a.txt", "a").held(&hold), say("Done.")]);
    let id = errand.begin_trusted("write").run_id();
    model.request(0);
    errand.get(&format!("/v1/runs/{id}")).run().is("running");
    hold.release();
    assert_eq!(errand.wait(&id).done(), "Done.");
    assert!(errand.has("a.txt"));
}

#[test]
fn a_send_or_a_wait_that_times_out_returns_the_run_still_going() {
    let hold = Hold::new();
    let (errand, _model) = start_with("[limits]\nsend_timeout_s = 0.05", [say("At last.").held(&hold)]);
    let run = errand.send("hi");
    errand.get(&format!("/v1/runs/{}?wait=0.05", run.is("running").id())).run().is("running");
    hold.release();
    let ended =
        poll("the run to end", || Some(errand.wait(run.id())).filter(|run| run["status"] != "running"));
    assert_eq!(ended.done(), "At last.");
}

#[test]
fn a_repeated_key_joins_its_run_while_it_goes_after_it_ends_and_across_a_restart() {
    let (mut errand, model) = start([say("Never.").held(&Hold::new())]);
    let id =
        keyed(&errand, "key", "hi", json!({"stream": true})).stream().until("user_message")["run_id"].clone();
    model.request(0);
    let hold = Hold::new();
    model.then([say("Once.").held(&hold)]);
    errand.kill_and_restart();

    let mut joined = keyed(&errand, "key", "hi", json!({"stream": true})).stream();
    hold.release();
    let run = joined.run();
    assert_eq!((&run["run_id"], run.done()), (&id, "Once."));
    assert_eq!(keyed(&errand, "key", "hi", json!({})).fetch().run(), run);
    errand.kill_and_restart();
    assert_eq!(keyed(&errand, "key", "hi", json!({})).fetch().run(), run);
    assert_eq!(model.last().roles(), [Role::System, Role::User]);
}

#[test]
fn requests_that_race_with_one_key_and_no_session_make_one_run() {
    let (errand, _model) = start([say("Once.")]);
    let send = || keyed(&errand, "key", "hi", json!({"session_id": null})).fetch().run();
    let runs =
        std::thread::scope(|scope| [(); 6].map(|()| scope.spawn(send)).map(|thread| thread.join().unwrap()));
    assert!(runs.iter().all(|run| run == &runs[0]), "{runs:#?}");
    assert_eq!(runs[0].done(), "Once.");
    assert_eq!(errand.get("/v1/sessions").ok()["sessions"].as_array().unwrap().len(), 1);
}

#[test]
fn a_key_belongs_to_one_message() {
    let (errand, _model) = start([say("One."), say("Two.")]);
    keyed(&errand, "key", "hi", json!({})).fetch().run().done();
    keyed(&errand, "key", "something else", json!({})).fetch().error(409, "conflict");
    assert_eq!(keyed(&errand, "another", "hi", json!({})).fetch().run().done(), "Two.");
}

#[test]
fn a_repeated_request_does_not_answer_a_question() {
    let (errand, _model) = start([write("a.txt", "a"), write("b.txt", "b")]);
    let first = keyed(&errand, "first", "write", json!({})).fetch().run();
    assert_eq!(keyed(&errand, "first", "write", json!({})).fetch().run(), first);
    let second = keyed(&errand, "second", "yes", json!({})).fetch().run();
    assert_eq!(second.question()["args"]["path"], "b.txt");
    assert_eq!(keyed(&errand, "second", "yes", json!({})).fetch().run(), second);
    assert!(!errand.has("b.txt"));
}

#[test]
fn a_repeat_gets_its_run_even_when_the_work_directory_has_gone() {
    let (errand, _model) = start([say("Done.")]);
    let dir = errand.folder("gone");
    let send =
        || errand.message("go", json!({"work_dir": dir})).header("Idempotency-Key", "once").fetch().run();
    let first = send();
    std::fs::remove_dir(&dir).unwrap();
    assert_eq!(send(), first);
}
