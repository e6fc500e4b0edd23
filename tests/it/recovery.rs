//! The real binary, killed at awkward moments: nothing is lost, and nothing is done twice.

use crate::support::loopback::Step;
use crate::support::prelude::*;

#[test]
fn an_open_question_comes_back_under_its_id_and_its_call_runs_once() {
    let (mut errand, _model) = start([shell("echo ran >> log"), say("Done.")]);
    let run = errand.send("go");
    // More often than a run may be resumed in vain: waiting for a person is not failing.
    for _ in 0..7 {
        errand.kill_and_restart();
        assert_eq!(errand.pending(), [run.question().clone()]);
    }
    assert_eq!(errand.wait(run.id()), run);
    assert_eq!(errand.decide(&run, "approve").done(), "Done.");
    assert_eq!(errand.read("log"), "ran\n");
}

#[test]
fn a_question_whose_time_ran_out_meanwhile_expires() {
    let (mut errand, model) = start_with("[limits]\npending_expiry_s = 1", [write("a.txt", "a")]);
    model.otherwise(|_| say("Nobody came."));
    let mut events = errand.begin("go");
    events.until("question");
    errand.kill_and_restart();
    assert_has(model.request(1).result(), &["expired"]);
    errand.wait(&events.run_id()).done();
}

#[test]
fn an_interrupted_command_dies_with_the_daemon_and_is_never_run_again() {
    for (signal, sandbox) in [(Signal::KILL, true), (Signal::KILL, false), (Signal::TERM, true)] {
        let round =
            shell("echo first >> log").and_call("run_command", Tether::args()).and_shell("echo third >> log");
        let (mut errand, model) =
            start_with(&format!("[sandbox]\nenabled = {sandbox}"), [round, say("Done."), say("Hello.")]);
        let mut tether = Tether::new(&errand);
        let id = errand.begin_trusted("go").run_id();
        tether.wait_for_start();
        errand.stop_with(signal);
        tether.wait_for_end();

        errand.serve();
        assert_has(model.request(1).results()[1], &["interrupted", "unknown"]);
        assert_eq!(errand.wait(&id).done(), "Done.");
        assert_eq!(
            (errand.read("log"), errand.read("starts")),
            ("first\nthird\n".into(), "started\n".into())
        );
        assert_eq!(errand.send("hi").done(), "Hello.");
    }
}

#[test]
fn an_interrupted_read_runs_again() {
    let hold = Hold::new();
    let held = hold.clone();
    let pages =
        Pages::start(move |_| [Step::Wait(held.clone())].into_iter().chain(page("The news")).collect());
    let (mut errand, model) = start_with(ALLOW_LOOPBACK, [fetch(&pages.url("/")), say("Done.")]);
    let id = errand.begin("go").run_id();
    pages.wait_for_hits(1);
    errand.kill_and_restart();
    pages.wait_for_hits(2);
    hold.release();
    errand.wait(&id).done();
    assert_has(model.last().result(), &["The news"]);
}

#[test]
fn an_interrupted_model_call_is_asked_again_unprompted_and_finished_calls_are_not_redone() {
    let script =
        [shell("echo ran >> log"), say("Half an answer").held_midway(&Hold::new()), say("A whole answer.")];
    let (mut errand, model) = start(script);
    let mut events = errand.begin_trusted("go");
    events.until("text_delta");
    errand.kill_and_restart();
    assert_eq!(model.request(2).raw, model.request(1).raw);
    assert_eq!(errand.wait(&events.run_id()).done(), "A whole answer.");
    assert_eq!(errand.read("log"), "ran\n");

    let last_seen = events.seen.iter().rev().find_map(|frame| frame.id).unwrap();
    let resumed = errand.request(Method::GET, "/v1/sessions/main/events").header("last-event-id", last_seen);
    let mut resumed = resumed.stream();
    resumed.until("withdrawn");
    assert_eq!(resumed.until("assistant_message")["text"], "A whole answer.");
}

#[test]
fn messages_that_were_accepted_are_answered() {
    let (mut errand, model) = start([read("a").held(&Hold::new()), read("a"), say("One."), say("Two.")]);
    let first = errand.begin("first").run_id();
    model.request(0);
    let steering = errand.begin("a further thought").run_id();
    let queued = errand.begin_trusted("another task").run_id();
    errand.kill_and_restart();
    let answers = [first, steering, queued].map(|id| errand.wait(&id).done().to_owned());
    assert_eq!(answers, ["One.", "One.", "Two."]);
    assert_eq!((model.last().count("a further thought"), model.last().count("another task")), (1, 1));
}

#[test]
fn an_answer_that_was_acknowledged_is_not_asked_for_again() {
    let (mut errand, model) = start([deferred("ask_user", json!({"questions": [{"question": "Name?"}]}))]);
    model.otherwise(|_| say("Thanks."));
    let run = errand.send("go");
    errand.post(&run.question_path(), json!({"answers": ["Ada"]})).ok();
    errand.kill_and_restart();
    errand.wait(run.id()).done();
    assert_has(model.last().result(), &["Ada"]);
}

#[test]
fn a_retry_wait_keeps_its_deadline() {
    let (mut errand, model) = start_with("[retry]\nrate_limit_waits_s = [600]", [fail(503, "busy")]);
    let mut events = errand.begin("go");
    events.until("notice");
    errand.configure("retry.rate_limit_waits_s = [0]");
    errand.kill_and_restart();
    errand.get(&format!("/v1/runs/{}?wait=0.2", events.run_id())).run().is("running");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_retry_wait_and_a_cooldown_from_a_clock_that_was_years_ahead_do_not_hold() {
    let script = [fail(429, "Rate limit reached"), say("At last.")];
    let (mut errand, _model) = start_with("[retry]\nrate_limit_waits_s = [600]", script);
    let mut events = errand.begin("go");
    events.until("notice");
    errand.kill();
    let ahead =
        "UPDATE journal SET at = at + 100000000000; UPDATE cooldowns SET until = until + 100000000000";
    errand.tamper(ahead);
    errand.serve();
    assert_eq!(errand.get("/v1/status").ok()["cooldowns"], json!([]));
    assert_eq!(errand.wait(&events.run_id()).done(), "At last.");
}

#[test]
fn a_run_that_is_resumed_five_times_in_vain_is_failed() {
    let (mut errand, model) = start((0..6).map(|_| say("Never.").held(&Hold::new())));
    let id = errand.begin("go").run_id();
    for request in 0..6 {
        model.request(request);
        errand.kill_and_restart();
    }
    assert_eq!(errand.wait(&id).is("failed")["error"]["code"], "run_failed");
    model.then([say("Hello.")]);
    assert_eq!(errand.send("hi").done(), "Hello.");
}

#[test]
fn a_run_that_gets_further_each_time_is_resumed_as_often_as_it_takes() {
    let rounds =
        ["a", "b", "c", "d", "e", "f", "g"].map(|path| [read(path), say("Never.").held(&Hold::new())]);
    let (mut errand, model) = start(rounds.into_iter().flatten().chain([say("Done.")]));
    let id = errand.begin("go").run_id();
    for round in 0..7 {
        model.request(2 * round + 1);
        errand.kill_and_restart();
    }
    assert_eq!(errand.wait(&id).done(), "Done.");
}

#[test]
fn shutdown_is_not_a_cancel() {
    let (mut errand, model) = start((0..3).map(|_| say("Never.").held(&Hold::new())).chain([say("Done.")]));
    let events = errand.begin("go");
    for (request, signal) in [Signal::TERM, Signal::INT].into_iter().enumerate() {
        model.request(request);
        assert_eq!(errand.stop_with(signal), Some(0));
        errand.serve();
    }
    model.request(2);
    errand.cli(&["stop"]).run().exits(0);
    assert_eq!(errand.wait_for_exit(), Some(0));
    errand.serve();
    assert_eq!(errand.wait(&events.run_id()).done(), "Done.");
}

#[test]
fn runs_that_have_ended_stay_as_they_ended() {
    let (mut errand, _model) = start([say("Done."), fail(400, "No"), write("a.txt", "a")]);
    let runs = [errand.send("first"), errand.send("second"), errand.cancel(errand.send("third").id())];
    errand.kill_and_restart();
    for (run, status) in runs.iter().zip(["done", "failed", "cancelled"]) {
        assert_eq!(errand.wait(run.id()).is(status), run);
    }
    assert!(errand.pending().is_empty());
}

#[test]
fn a_start_waits_for_a_lock_that_a_dead_daemons_child_still_shares() {
    let (mut errand, _model) = start([say("Hello.")]);
    errand.kill();
    let shared = std::fs::File::open(errand.home.join("errand.lock")).unwrap();
    shared.lock().unwrap();
    std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_millis(300));
        drop(shared);
    });
    errand.serve();
    assert_eq!(errand.send("hi").done(), "Hello.");
}

#[test]
fn a_second_daemon_in_one_home_says_so_and_leaves_the_first_alone() {
    let (errand, _model) = start([say("Hello.")]);
    assert_has(errand.cli(&["serve"]).run().exits(1).stderr, &["already running"]);
    assert_eq!(errand.status().unwrap()["pid"], errand.daemon().pid());
    assert_eq!(errand.send("hi").done(), "Hello.");
}

#[test]
fn a_database_that_cannot_be_read_is_reported_and_not_replaced() {
    let (errand, _model) = install([]);
    let junk = "This is not a database. ".repeat(500);
    let database = errand.write(errand.home.join("errand.db"), &junk);
    assert_has(errand.cli(&["serve"]).run().exits(1).stderr, &["errand.db"]);
    assert_eq!(errand.read(database), junk);
}
