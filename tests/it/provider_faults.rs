//! Odd streams and failing providers: the run copes or says why not, and the conversation stays usable.

use crate::support::model::openai::{DONE, chunk};
use crate::support::prelude::*;

fn calling(call: Value) -> String {
    chunk(json!({"tool_calls": [call]}), None)
}

fn reading(path: &str) -> Value {
    json!({"name": "read_files", "arguments": json!({"paths": [path]}).to_string()})
}

fn finished(chunks: Vec<String>) -> Reply {
    raw(chunks.into_iter().chain([chunk(json!({}), Some("tool_calls")), DONE.into()]))
}

#[test]
fn calls_with_no_index_or_no_id_or_a_reused_id_all_run() {
    let pair = |first: Value, second: Value| finished(vec![calling(first), calling(second)]);
    let with_ids =
        || pair(json!({"id": "a", "function": reading("a")}), json!({"id": "b", "function": reading("b")}));
    let at_zero =
        || pair(json!({"index": 0, "function": reading("a")}), json!({"index": 0, "function": reading("b")}));
    let one_id = pair(
        json!({"index": 0, "id": "same", "function": reading("a")}),
        json!({"index": 1, "id": "same", "function": reading("b")}),
    );
    let (errand, model) = start([]);
    errand.write("a", "alpha");
    errand.write("b", "beta");
    for reply in [with_ids(), with_ids(), at_zero(), at_zero(), one_id] {
        model.then([reply, say("Read.")]);
        errand.send("read both").done();
        let request = model.last();
        assert_has(request.results()[0], &["alpha"]);
        assert_has(request.results()[1], &["beta"]);
    }
}

#[test]
fn empty_arguments_are_an_empty_object_which_is_validated() {
    let (errand, model) = start([]);
    let name = "read_files";
    for function in [
        json!({"name": name, "arguments": ""}),
        json!({"name": name, "arguments": null}),
        json!({"name": name}),
    ] {
        model.then([
            finished(vec![calling(json!({"index": 0, "id": "a", "function": function}))]),
            say("Oops."),
        ]);
        errand.send("read").done();
        let request = model.last();
        assert_eq!(request.messages[request.messages.len() - 2].calls[0].arguments, "{}");
        assert_has(request.result(), &["paths", "required"]);
    }
}

#[test]
fn a_call_cut_off_by_the_output_limit_never_runs_and_gets_one_more_try() {
    let cut = || {
        call("edit_file", r#"{"mode":"write","path":"a.txt","content":"half""#).ending(Ending::OutputLimit)
    };
    let (errand, model) = start([cut(), cut(), cut(), write("b.txt", "small"), say("Done.")]);
    assert_has(errand.send_trusted("write a lot").failed(), &["output limit"]);
    assert_has(&model.last().last().text, &["smaller"]);
    assert_eq!(model.requests().len(), 2);

    assert_eq!(errand.send_trusted("try again").done(), "Done.");
    assert!(!errand.has("a.txt") && errand.has("b.txt"));
}

#[test]
fn an_answer_cut_off_by_the_output_limit_says_so() {
    let (errand, _model) = start([say("The first half").ending(Ending::OutputLimit)]);
    let run = errand.send("write a lot");
    assert_eq!((run.done(), &run["stopped"]), ("The first half", &json!("output_limit")));
}

#[test]
fn a_whole_call_runs_whatever_the_finish_reason() {
    let (errand, model) = start([]);
    errand.write("a", "alpha");
    for reason in [None, Some(""), Some("stop")] {
        let delta = json!({"tool_calls": [{"index": 0, "id": "a", "function": reading("a")}]});
        model.then([raw([chunk(delta, reason), DONE.into()]), say("Read.")]);
        assert_eq!(errand.send("read").done(), "Read.");
        assert_has(model.last().result(), &["alpha"]);
    }
}

#[test]
fn a_stream_that_stops_is_withdrawn_and_asked_for_again() {
    let half = || chunk(json!({"content": "Half "}), None);
    let error =
        format!("data: {}\n\n", json!({"choices": [], "error": {"code": 502, "message": "upstream"}}));
    let (errand, model) = start([]);
    for broken in [say("Half a sentence").cut(), raw([half()]), raw([half(), error])] {
        model.then([broken, say("A whole sentence.")]);
        let mut events = errand.begin("speak");
        assert_eq!(events.until("text_delta")["text"], "Half ");
        events.until("withdrawn");
        assert_eq!(events.run().done(), "A whole sentence.");
    }
    assert_eq!(model.last().count("Half"), 0);
}

#[test]
fn a_reply_of_which_a_line_is_garbled_is_asked_for_again() {
    let piece = |field: &str, text: &str, finish: Value| {
        format!(
            "{field}: {}\n\n",
            json!({"choices": [{"delta": {"content": text}, "finish_reason": finish}]})
        )
    };
    let garbled = [
        piece("data", "Do ", Value::Null),
        piece("d\0\0a", "not ", Value::Null),
        piece("data", "go.", "stop".into()),
    ];
    let (errand, _model) = start([raw(garbled), say("Do not go.")]);
    assert_eq!(errand.send("Shall I?").done(), "Do not go.");
}

#[test]
fn a_call_in_a_stream_that_stops_does_not_run() {
    let arguments = json!({"mode": "write", "path": "a.txt", "content": "a"}).to_string();
    let whole =
        calling(json!({"index": 0, "id": "a", "function": {"name": "edit_file", "arguments": arguments}}));
    let (errand, _model) = start([raw([whole]).cut(), say("On second thoughts, no.")]);
    errand.send_trusted("write").done();
    assert!(!errand.has("a.txt"));
}

#[test]
fn characters_split_across_chunks_arrive_whole() {
    let (errand, _model) = start([say("你好😀 世界").bytewise()]);
    let mut events = errand.begin("greet");
    assert_eq!(events.run().done(), "你好😀 世界");
    let deltas: String =
        events.all("text_delta").iter().map(|delta| delta["text"].as_str().unwrap()).collect();
    assert_eq!(deltas, "你好😀 世界");
}

#[test]
fn server_errors_are_retried_on_the_ladder_and_then_fail_with_the_providers_reason() {
    let (errand, model) = start((0..4).map(|_| fail(500, "The engine is on fire")));
    let response = errand.message("first", json!({})).fetch();
    assert_eq!(response.status, 502);
    assert_has(response.run().failed(), &["The engine is on fire"]);
    assert_eq!(response.run()["error"]["code"], "provider");

    model.then([fail(429, "Slow down").header("retry-after", "0"), say("Better.")]);
    assert_eq!(errand.send("second").done(), "Better.");
    assert_eq!(model.last().roles(), [Role::System, Role::User]);
}

#[test]
fn an_error_that_would_only_come_again_is_not_retried() {
    let (errand, model) = start([]);
    let errors = [
        (400, "unexpected tool_use_id"),
        (500, "Jinja Exception: Conversation roles must alternate user/assistant/user/assistant/..."),
        (401, "Incorrect API key provided"),
    ];
    for (status, message) in errors {
        model.then([fail(status, message)]);
        assert_has(errand.send("hi").failed(), &[message]);
        model.then([say("Better.")]);
        assert_eq!(errand.send("again").done(), "Better.");
    }
}

#[test]
fn an_empty_reply_is_no_answer_and_never_enters_the_history() {
    let (errand, model) = start([]);
    model.otherwise(|request| say(if request.count("second try") > 0 { "Better." } else { " " }));
    assert_has(errand.send("first").failed(), &["empty"]);
    assert_eq!(errand.send("second try").done(), "Better.");
}

#[test]
fn a_reply_that_is_no_stream_fails_the_run_and_not_the_daemon() {
    let (errand, model) = start([]);
    model.otherwise(|request| match request.count("second try") {
        0 => raw(["<html>Sign in to the hotel network</html>".to_owned()]),
        _ => say("Better."),
    });
    errand.send("first").failed();
    assert_eq!(errand.send("second try").done(), "Better.");
}

#[test]
fn an_image_that_the_provider_refuses_is_replaced_by_a_note() {
    let refusal = fail(400, "image exceeds 5 MB maximum: 6291456 bytes > 5242880 bytes");
    let (errand, model) =
        start([read("a.png"), refusal, say("I cannot see it.").expecting(Change::History), say("Fine.")]);
    image::RgbImage::new(8, 8).save(errand.work.join("a.png")).unwrap();
    assert_eq!(errand.send("look").done(), "I cannot see it.");
    assert_eq!(model.request(1).last().images.len(), 1);
    assert_has(&model.request(2).last().text, &["image"]);
    errand.send("hello?").done();
    assert!(model.last().messages.iter().all(|message| message.images.is_empty()));
}
