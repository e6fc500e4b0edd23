//! The tools that act on the session itself: `ask_user`, `write_todo` and `find_tools`.

use crate::support::prelude::*;

fn questions() -> Value {
    json!({"questions": [
        {"question": "What name?"},
        {"question": "Which colour?", "options": ["red", "green"]},
        {"question": "Which days?", "options": ["Monday", "Tuesday", "Friday"], "multiple": true},
    ]})
}

#[test]
fn ask_user_waits_in_every_mode_and_returns_the_answers() {
    let (errand, model) = start([deferred("ask_user", questions()), say("Thanks.")]);
    let run = errand.send_trusted("plan it");
    assert_eq!(run.question()["kind"], "ask_user");
    assert_eq!(run.question()["questions"][1]["options"], json!(["red", "green"]));
    for misfit in [json!({"decision": "approve"}), json!({"answers": ["Ada"]}), json!({"answers": [1, 2, 3]})]
    {
        errand.post(&run.question_path(), misfit).error(400, "bad_request");
    }
    errand.answer(&run, json!({"answers": ["Ada", "green", ["Monday", "Friday"]]})).done();
    assert_has(model.last().result(), &["Ada", "green", "Monday", "Friday"]);
    assert_lacks(model.last().result(), "Tuesday");
}

#[test]
fn a_message_answers_ask_user_even_when_it_is_a_plain_no() {
    let (errand, model) = start([]);
    for message in ["whatever you think best", "no"] {
        model.then([call("ask_user", json!({"questions": [{"question": "Shall I?"}]})), say("Thanks.")]);
        let run = errand.send("plan it");
        assert_eq!(errand.send(message).is("done").id(), run.id());
        assert_has(model.last().result(), &[message]);
        assert_lacks(model.last().result(), "denied");
    }
}

#[test]
fn ask_user_with_no_questions_is_an_error_and_no_wait() {
    let (errand, model) = start([deferred("ask_user", json!({"questions": []})), say("Oops.")]);
    errand.send("plan it").done();
    assert_has(model.last().result(), &["questions"]);
}

#[test]
fn write_todo_shows_the_checklist_to_front_ends_unasked() {
    let items = json!([{"text": "Read", "status": "done"}, {"text": "Patch", "status": "in_progress"}]);
    let (errand, _model) = start([deferred("write_todo", json!({"items": items})), say("Planned.")]);
    let mut events = errand.begin("plan it");
    let result = events.until("tool_result");
    assert_eq!((&result["tool"], &result["display"]["todo"]), (&json!("write_todo"), &items));
    events.run().done();
}

#[test]
fn find_tools_returns_schemas_by_name_or_by_purpose_and_leaves_the_tool_list_alone() {
    let round = ["write_todo", "ask the user a question", "zzzz"]
        .into_iter()
        .fold(say(""), |round, query| round.and_call("find_tools", json!({"query": query})));
    let (errand, model) = start([round, say("Found.")]);
    errand.send("look").done();
    let request = model.last();
    assert_has(request.results()[0], &["write_todo", "\"items\"", "in_progress"]);
    assert_has(request.results()[1], &["ask_user", "\"questions\""]);
    assert_lacks(request.results()[2], "\"properties\"");
}
