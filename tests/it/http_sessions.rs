//! Sessions over HTTP: listing, paging, settings, erasing, and following their events.

use crate::support::prelude::*;

/// Every page of a list, in the order served.
fn pages(errand: &Errand, path: &str, field: &str, limit: usize) -> Vec<Vec<Value>> {
    let (mut pages, mut query) = (Vec::new(), json!({"limit": limit}));
    loop {
        let page = errand.request(Method::GET, path).query(&query).fetch().ok();
        pages.push(page[field].as_array().unwrap().clone());
        assert!(pages.len() < 100, "the pages never end");
        match &page["next_cursor"] {
            Value::Null => return pages,
            cursor => query["cursor"] = cursor.clone(),
        }
    }
}

fn follow(errand: &Errand, last_event_id: Option<u64>) -> Events {
    let request = errand.request(Method::GET, "/v1/sessions/main/events");
    last_event_id.into_iter().fold(request, |request, id| request.header("last-event-id", id)).stream()
}

#[test]
fn sessions_are_listed_a_page_at_a_time_with_the_latest_first() {
    let (errand, model) = start((0..5).map(|_| say("Hello.")));
    model.serve_many_conversations();
    for id in ["a", "b", "c", "d", "e"] {
        errand.send_with(&format!("About {id}"), json!({"session_id": id})).done();
    }
    let pages = pages(&errand, "/v1/sessions", "sessions", 2);
    assert_eq!(pages.iter().map(Vec::len).collect::<Vec<_>>(), [2, 2, 1]);
    assert_eq!(
        pages.concat().iter().map(|session| &session["id"]).collect::<Vec<_>>(),
        ["e", "d", "c", "b", "a"]
    );
    assert_eq!(pages[0][0]["title"], "About e");
    assert_eq!(errand.get("/v1/sessions/e").ok(), pages[0][0]);
}

#[test]
fn messages_come_newest_page_first_and_each_page_oldest_first() {
    let (errand, _model) = start([say("One."), read("a.txt"), say("Two."), say("Three.")]);
    errand.write("a.txt", "alpha");
    for text in ["first", "second", "third"] {
        errand.send(text).done();
    }
    let [all] = pages(&errand, "/v1/sessions/main/messages", "messages", 100).try_into().unwrap();
    assert_has(json!(all), &["first", "One.", "second", "alpha", "Two.", "third", "Three."]);
    for limit in [1, 3] {
        let mut pages = pages(&errand, "/v1/sessions/main/messages", "messages", limit);
        assert!(pages.len() > 1);
        pages.reverse();
        assert_eq!(pages.concat(), all);
    }
}

#[test]
fn settings_change_one_at_a_time_and_last() {
    let (mut errand, _model) = start([write("a.txt", "a")]);
    let run = errand.send("write");
    let settings =
        |session: Value| ["model", "reasoning", "persona", "guide"].map(|key| session[key].clone());
    let session = errand.get("/v1/sessions/main").ok();
    assert_eq!(session["run_id"], run.id());
    assert_eq!(json!(settings(session)), json!(["auto", "auto", null, false]));

    errand.patch(json!({"model": "mock/scripted", "persona": "Be brief."})).ok();
    let patched = settings(errand.patch(json!({"reasoning": "high", "guide": true})).ok());
    assert_eq!(json!(patched), json!(["mock/scripted", "high", "Be brief.", true]));
    for wrong in [json!({"model": "nobody/nothing"}), json!({"reasoning": "max"}), json!({"personna": "x"})] {
        errand.patch(wrong).error(400, "bad_request");
    }
    errand.kill_and_restart();
    assert_eq!(settings(errand.get("/v1/sessions/main").ok()), patched);
}

#[test]
fn delete_erases_a_session_from_the_api_and_from_the_disk() {
    let script =
        [shell("seq -f 'private-output %g' 9000"), write("a.txt", "private-draft"), say("private-answer")];
    let (errand, model) = start(script);
    let run = errand.send_trusted("private-message");
    errand.request(Method::DELETE, "/v1/sessions/main").fetch().ok();
    for path in ["/v1/sessions/main", "/v1/sessions/main/messages", &format!("/v1/runs/{}", run.id())] {
        errand.get(path).error(404, "not_found");
    }
    assert_eq!(errand.get("/v1/sessions").ok()["sessions"], json!([]));
    for text in ["private-message", "private-output", "private-draft", "private-answer"] {
        assert_eq!(errand.files_holding(text), [""; 0].map(std::path::PathBuf::from), "{text}");
    }

    model.then([say("Hello.").expecting(Change::NewConversation)]);
    errand.send("hi").done();
}

#[test]
fn delete_stops_what_the_session_was_doing() {
    let anew = |reply: Reply| reply.expecting(Change::NewConversation);
    let (errand, _model) = start([Tether::call(), anew(write("a.txt", "a")), anew(say("Hello."))]);
    let delete = || errand.request(Method::DELETE, "/v1/sessions/main").fetch().ok();
    let mut tether = Tether::new(&errand);
    let mut events = errand.begin_trusted("go");
    tether.wait_for_start();
    delete();
    tether.wait_for_end();
    while events.read().is_some() {}

    errand.send("write").question();
    delete();
    assert!(errand.pending().is_empty());
    assert_eq!(errand.send("hi").done(), "Hello.");
}

#[test]
fn a_session_id_is_only_text() {
    let (errand, _model) = start([say("Hello.")]);
    errand.send_with("hi", json!({"session_id": "tg-1:2_a.b"})).done();
    assert_eq!(errand.get("/v1/sessions/tg-1:2_a.b").ok()["id"], "tg-1:2_a.b");
    for id in ["", &"x".repeat(5000)] {
        errand.message("hi", json!({"session_id": id})).fetch().error(400, "bad_request");
    }
}

#[test]
fn events_resume_after_any_id_with_no_gap_and_no_repeat() {
    let (mut errand, _model) =
        start([say("One."), write("a.txt", "a").and_read("a.txt"), say("Two."), say("Three.")]);
    errand.send("first").done();
    let mut live = follow(&errand, None);
    errand.decide(&errand.send("second"), "approve").done();
    while live.until("run_ended")["text"] != "Two." {}
    let journalled = |events: &Events| -> Vec<Frame> {
        events.seen.iter().filter(|frame| frame.id.is_some()).cloned().collect()
    };
    let whole = journalled(&live);

    errand.kill_and_restart();
    for at in 0..whole.len() - 1 {
        let mut resumed = follow(&errand, whole[at].id);
        while resumed.until("run_ended")["text"] != "Two." {}
        assert_eq!(journalled(&resumed), whole[at + 1..], "after {:?}", whole[at]);
    }
    let mut resumed = follow(&errand, whole.last().unwrap().id);
    errand.send("third").done();
    assert_eq!(resumed.read().unwrap().data["text"], "third");
}
