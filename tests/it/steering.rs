//! Messages that arrive during a run, and cancelling one.

use crate::support::prelude::*;
use Role::*;

#[test]
fn messages_during_a_model_call_and_a_tool_join_in_order_after_the_rounds_results() {
    let hold = Hold::new();
    let (errand, model) = start([Tether::call().held(&hold), say("All three.")]);
    let mut tether = Tether::new(&errand);
    let mut first = errand.begin_trusted("first");
    model.request(0);
    let mut second = errand.begin_trusted("during the model call");
    hold.release();
    tether.wait_for_start();
    let mut third = errand.begin_trusted("during the tool");
    tether.release("the output");

    let run = first.run();
    assert_eq!(run.done(), "All three.");
    assert_eq!((second.run(), third.run(), errand.wait(&third.run_id())), (run.clone(), run.clone(), run));
    let request = model.last();
    assert_eq!(request.roles(), [System, User, Assistant, Tool, User]);
    assert_has(request.result(), &["the output"]);
    assert_has(&request.last().text, &["during the model call", "during the tool"]);
    assert_eq!(request.count("during the"), 2);
}

#[test]
fn a_message_during_the_final_answer_starts_the_next_run() {
    let hold = Hold::new();
    let (errand, model) = start([say("The first answer.").held_midway(&hold), say("The second.")]);
    let mut first = errand.begin("first");
    first.until("text_delta");
    let mut late = errand.begin("too late");
    hold.release();
    let (first, late) = (first.run(), late.run());
    assert_eq!((first.done(), late.done()), ("The first answer.", "The second."));
    assert_ne!(first.id(), late.id());
    assert_eq!(model.last().roles(), [System, User, Assistant, User]);
    assert_eq!(model.last().count("too late"), 1);
}

#[test]
fn a_message_with_other_terms_queues_as_its_own_run() {
    let hold = Hold::new();
    let (errand, model) = start([read("a").held(&hold), say("One."), write("a.txt", "a"), say("Two.")]);
    let mut first = errand.begin("first");
    model.request(0);
    let mut second = errand.begin_trusted("with wider permissions");
    hold.release();
    assert_eq!((first.run().done(), second.run().done()), ("One.", "Two."));
    assert_eq!(model.request(1).count("wider permissions"), 0);
    assert!(errand.has("a.txt"));
}

#[test]
fn a_slow_session_holds_up_no_other() {
    let hold = Hold::new();
    let (errand, model) = start([say("Slow.").held(&hold), say("Quick.").expecting(Change::NewConversation)]);
    let mut slow = errand.begin("first");
    model.request(0);
    assert_eq!(errand.send_with("second", json!({"session_id": "other"})).done(), "Quick.");
    hold.release();
    assert_eq!(slow.run().done(), "Slow.");
}

#[test]
fn cancel_hangs_up_on_the_model_and_the_conversation_goes_on() {
    let (errand, model) = start([say("A long answer.").held_midway(&Hold::new()), say("Fine.")]);
    let mut events = errand.begin("first");
    events.until("text_delta");
    errand.cancel(&events.run_id()).is("cancelled");
    model.wait_for_hang_up();
    events.run().is("cancelled");
    assert_eq!(errand.send("second").done(), "Fine.");
}

#[test]
fn cancel_kills_the_command_closes_every_call_and_keeps_what_was_done() {
    let round =
        write("before.txt", "kept").and_call("run_command", Tether::args()).and_write("after.txt", "no");
    let (errand, model) = start([round, say("Fine.")]);
    let mut tether = Tether::new(&errand);
    let events = errand.begin_trusted("go");
    tether.wait_for_start();
    errand.cancel(&events.run_id()).is("cancelled");
    tether.wait_for_end();

    errand.send("what happened?").done();
    let request = model.last();
    assert_lacks(request.results()[0], "cancel");
    assert_has(request.results()[1], &["cancel"]);
    assert_has(request.results()[2], &["cancel"]);
    assert!(errand.has("before.txt") && !errand.has("after.txt"));
}

#[test]
fn cancel_withdraws_an_open_question() {
    let (errand, _model) = start([write("a.txt", "a"), write("b.txt", "b"), say("Fine.")]);
    let run = errand.send("write");
    assert_eq!(errand.cancel(run.id()).is("cancelled")["pending"], json!([]));
    assert!(errand.pending().is_empty());
    errand.post(&run.question_path(), json!({"decision": "approve"})).error(409, "conflict");

    errand.decide(&errand.send("write another"), "cancel").is("cancelled");
    errand.send("hello?").done();
    assert!(!errand.has("a.txt") && !errand.has("b.txt"));
}

#[test]
fn cancel_gets_through_a_retry_wait() {
    let (errand, _model) =
        start_with("[retry]\nrate_limit_waits_s = [600]", [fail(503, "busy"), say("Fine.")]);
    let mut events = errand.begin("first");
    events.until("notice");
    errand.cancel(&events.run_id()).is("cancelled");
    assert_eq!(errand.send("second").done(), "Fine.");
}

#[test]
fn cancelling_a_queued_run_leaves_the_one_in_progress_alone() {
    let hold = Hold::new();
    let (errand, model) = start([say("One.").held(&hold), say("Three.")]);
    let mut first = errand.begin("first");
    model.request(0);
    errand.cancel(&errand.begin_trusted("never mind this").run_id()).is("cancelled");
    hold.release();
    assert_eq!(first.run().done(), "One.");
    assert_eq!(errand.send("third").done(), "Three.");
}

#[test]
fn cancelling_a_run_that_has_ended_changes_nothing() {
    let (errand, _model) = start([say("One."), write("a.txt", "a")]);
    let ended = errand.send("first");
    let waiting = errand.send("second");
    assert_eq!(errand.cancel(ended.id()), ended);
    assert_eq!(errand.wait(waiting.id()), waiting);
}
