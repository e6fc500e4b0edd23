//! Opening a session in the middle of things, the stream of open questions, and slow readers.

use super::*;

fn stored(events: &Events) -> Vec<Value> {
    events.seen.iter().filter(|frame| frame.id.is_some()).map(|frame| frame.data.clone()).collect()
}

fn follow(errand: &Errand, after: &Value) -> reqwest::RequestBuilder {
    errand.request(Method::GET, &format!("/v1/sessions/main/events?after={after}"))
}

/// Every stored event, read in pages of this size.
fn history(errand: &Errand, limit: usize) -> Vec<Value> {
    let (mut events, mut query) = (Vec::new(), json!({"limit": limit}));
    while query.get("cursor") != Some(&Value::Null) {
        let page = errand.request(Method::GET, "/v1/sessions/main/history").query(&query).fetch().ok();
        events.splice(..0, page["events"].as_array().unwrap().clone());
        query["cursor"] = page["next_cursor"].clone();
    }
    events
}

#[test]
fn a_page_of_history_and_the_stream_after_it_lose_and_repeat_nothing() {
    let hold = Hold::new();
    let (errand, _model) =
        start([fail(503, "busy"), write("a.txt", "a"), say("One two three.").held_midway(&hold)]);
    let run = errand.send("write");
    let page = errand.get("/v1/sessions/main/history").ok();
    assert_has(each(&page["events"], "type"), &["user_message", "notice", "assistant_message", "question"]);

    errand.post(&run.question_path(), json!({"decision": "approve"})).ok();
    let mut events = follow(&errand, &page["after"]).stream();
    events.until("text_delta");
    hold.release();
    events.until("run_ended");
    let deltas: String =
        events.all("text_delta").iter().map(|delta| delta["text"].as_str().unwrap()).collect();
    assert_eq!(deltas, "One two three.");
    let seen = [page["events"].as_array().unwrap().clone(), stored(&events)].concat();
    for limit in [1, 3, 1000] {
        assert_eq!(history(&errand, limit), seen);
    }

    let last_but_one = seen[seen.len() - 2]["seq"].to_string();
    let mut reconnected = follow(&errand, &json!(0)).header("last-event-id", last_but_one).stream();
    assert_eq!(reconnected.read().unwrap().event, "run_ended");
}

#[test]
fn send_can_return_as_soon_as_the_message_is_stored() {
    let hold = Hold::new();
    let (errand, _model) = start([say("Late.").held(&hold)]);
    let run = errand.post("/v1/send?wait=0", json!({"content": "hi"})).run();
    run.is("running");
    hold.release();
    assert_eq!(errand.wait(run.id()).done(), "Late.");
}

#[test]
fn one_stream_tells_of_the_open_questions_of_every_session() {
    let (errand, model) = start([write("a.txt", "a"), write("b.txt", "b")]);
    model.serve_many_conversations();
    let first = errand.send("a");
    let mut stream = errand.request(Method::GET, "/v1/pending/events").stream();
    let mut next = || each(&stream.until("pending")["pending"], "id");
    assert_eq!(next(), json!([first.question_id()]));
    let second = errand.send_with("b", json!({"session_id": "other"}));
    assert_eq!(next(), json!([first.question_id(), second.question_id()]));
    errand.cancel(first.id());
    assert_eq!(next(), json!([second.question_id()]));
    errand.remove("/v1/sessions/other").ok();
    assert_eq!(next(), json!([]));
}

/// Deltas are never stored, so those that a reader misses were not kept for it anywhere.
#[test]
fn little_is_queued_for_a_subscriber_that_does_not_read_and_it_still_misses_no_message() {
    const TURNS: usize = 24;
    let (errand, model) = start([say("Hello.")]);
    let long = "x".repeat(256 << 10);
    model.otherwise(move |_| say(&long));
    model.serve_many_conversations();
    errand.send("hi").done();
    let mut stalled = follow(&errand, &json!(0)).stream();
    for _ in 0..TURNS {
        errand.send("more").done();
    }
    for _ in 0..=TURNS {
        stalled.until("run_ended");
    }
    assert!(stored(&stalled) == history(&errand, 1000));
    // The sockets' buffers hold some as well.
    let kept = stalled.all("text_delta").len();
    assert!(kept < TURNS * 2 / 3, "{kept} of {TURNS} replies were queued");
}
