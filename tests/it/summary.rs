//! The rolling summary, and the decision model's say in what a turn adds.

use crate::support::prelude::*;

const SMALL: &str = "context_window = 6000";

fn is_summary_call(request: &Request) -> bool {
    request.system().contains("key_decisions")
}

fn summary(decisions: &[&str]) -> Reply {
    let summary = json!({"key_decisions": decisions, "past_discussions": [], "current_discussion": null});
    say(&format!("Here it is:\n```json\n{summary}\n```")).expecting(Change::NewConversation)
}

/// The first request after a summary: a new conversation, or the old one with another start.
fn afterwards(reply: Reply) -> Reply {
    reply.expecting(Change::History)
}

fn filler(word: &str) -> String {
    format!("{word} {}", "lorem ipsum ".repeat(450))
}

#[test]
fn near_the_window_old_turns_become_a_summary_and_people_are_told() {
    let (errand, model) =
        start_with(SMALL, [say("a"), say("b"), summary(&["use <tabs>"]), afterwards(say("c")), say("d")]);
    errand.send(&filler("first")).done();
    errand.send(&filler("second")).done();
    let mut events = errand.begin(&filler("third"));
    assert_eq!(events.run().done(), "c");
    assert_has(&events.all("notice")[0]["text"], &["summarised"]);
    let (asked, next) = (model.request(2), model.request(3));
    assert!(asked.tools.is_empty());
    assert_has(&asked.last().text, &["first", "Assistant: a", "second", "Assistant: b"]);
    assert_has(
        &next.last().text,
        &["Work directory", "More tools", "Prior summary", r"use \u003ctabs>", "third"],
    );
    assert_eq!((next.count("first lorem"), next.count("second lorem")), (0, 0));
    errand.send("fourth").done();
    assert_eq!(model.last().count("Prior summary:"), 1);
    let calls: i64 = errand.database().query_row("SELECT count(*) FROM usage", (), |row| row.get(0)).unwrap();
    assert_eq!(calls, 5);
}

#[test]
fn a_long_run_is_summarised_in_its_middle_and_keeps_its_task_and_last_round() {
    let script = [
        read("a"),
        read("b"),
        read("c"),
        summary(&["a and b were read"]),
        afterwards(read("a")),
        say("done"),
    ];
    let (errand, model) = start_with("context_window = 6400", script);
    for name in ["a", "b", "c"] {
        errand.write(name, filler(&format!("file-{name}")));
    }
    errand.send("the task").done();
    let next = model.request(4);
    assert_has(&next.messages[1].text, &["a and b were read", "the task"]);
    assert_eq!((next.count("file-a"), next.count("file-c")), (0, 1));
    assert_has(model.last().result(), &["file-a"]);
}

#[test]
fn a_summary_call_that_fails_or_rambles_loses_no_turn() {
    for bad in [fail(500, "down"), say("Sure! {\"not\": 1}"), say(r#"{"key_decisions": []}"#)] {
        let (errand, model) =
            start_with(SMALL, [say("a"), say("b"), bad.expecting(Change::NewConversation), say("c")]);
        for word in ["first", "second", "third"] {
            errand.send(&filler(word)).done();
        }
        assert_eq!(model.last().count("first lorem"), 1);
    }
}

#[test]
fn an_overflow_summarises_before_it_cuts() {
    let overflow = fail(400, "This model's maximum context length is 4000 tokens");
    let (errand, model) = start([say("a"), overflow, summary(&["kept"]), afterwards(say("b"))]);
    errand.send(&filler("first")).done();
    assert_eq!(errand.send("second").done(), "b");
    assert_has(&model.last().last().text, &["kept", "second"]);
}

#[test]
fn turns_that_were_cut_for_want_of_a_summary_reach_a_later_one() {
    let overflow = fail(400, "This model's maximum context length is 4000 tokens");
    let down = fail(500, "down").expecting(Change::NewConversation);
    let again = fail(400, "This model's maximum context length is 4000 tokens");
    let (errand, model) = start([say("a"), overflow, down, again, afterwards(say("b")), summary(&["all"])]);
    errand.send(&filler("first")).done();
    errand.send("second").done();
    assert_eq!(model.last().count("first lorem"), 0);
    errand.send("/compact").done();
    assert_has(&model.last().last().text, &["first lorem", "second"]);
}

#[test]
fn compact_summarises_on_request_and_survives_a_kill() {
    let hold = Hold::new();
    let script = [say("a"), summary(&["lost"]).held(&hold), summary(&["kept"]), afterwards(say("b"))];
    let (mut errand, model) = start(script);
    assert_has(errand.send("/compact").done(), &["nothing to summarise"]);
    errand.send("first").done();
    let run = errand.begin("/compact").run_id();
    model.request(1);
    errand.kill_and_restart();
    assert_has(errand.wait(&run).done(), &["is summarised"]);
    errand.send("second").done();
    let next = model.last();
    assert_has(&next.last().text, &["kept", "second"]);
    assert_eq!((next.messages.len(), next.count("/compact"), next.count("lost")), (2, 0, 0));
}

#[test]
fn hundreds_of_turns_fit_a_small_window_and_keep_an_early_decision() {
    converse(200, 5000);
}

#[test]
#[ignore = "takes minutes unoptimised; run it with --release"]
fn two_thousand_turns_do_too() {
    converse(2000, 16_000);
}

fn converse(turns: usize, window: usize) {
    let (errand, model) = start_with(&format!("context_window = {window}"), []);
    model.serve_many_conversations();
    let (mut summaries, mut just_summarised) = (0, false);
    model.otherwise(move |request| {
        assert!(request.raw.len() / 4 < window, "a request overflowed");
        if !is_summary_call(request) {
            return if std::mem::take(&mut just_summarised) {
                afterwards(say("noted"))
            } else {
                say("noted")
            };
        }
        (summaries, just_summarised) = (summaries + 1, true);
        assert!(summaries < 100, "each summary must make real room");
        // It can only copy from what it is sent.
        let decision = request.last().text.contains("deploy on Tuesdays").then_some("deploy on Tuesdays");
        summary(&Vec::from_iter(decision.into_iter().chain(["something"])))
    });
    model.forget_old_requests();
    for turn in 1..=turns {
        errand
            .send(&if turn == 3 { "We deploy on Tuesdays.".into() } else { format!("This is turn {turn}.") })
            .done();
    }
    let last = model.last();
    assert_eq!(
        (last.count("deploy on Tuesdays"), last.count("Prior summary:"), last.count("turn 4.")),
        (1, 1, 0)
    );
    // Wherever a summary falls in this turn, the search is what it asks for and gets.
    let mut just_summarised = false;
    model.otherwise(move |request| {
        let reply = match request.last().role {
            _ if is_summary_call(request) => {
                just_summarised = true;
                return summary(&["something"]);
            }
            Role::Tool => say(request.result()),
            _ => deferred("chat_history", json!({"mode": "search", "query": "Tuesdays"})),
        };
        if std::mem::take(&mut just_summarised) { afterwards(reply) } else { reply }
    });
    assert_has(errand.send("What exactly did I say?").done(), &["We deploy on", "Tuesdays"]);
}

#[test]
fn the_decision_model_filters_what_a_turn_adds_and_a_failed_check_keeps_everything() {
    let decider = Model::start([]);
    decider.serve_many_conversations();
    let config = format!(
        "[routing]\nselector = false\ndecision_model = 'small/scripted'\n{}tier = 'pass'",
        decider.config("small")
    );
    let script = [
        say("a"),
        summary(&["likes tea", "owns a boat", "hates jazz"]),
        afterwards(say("b")),
        say("c"),
        say("d"),
    ];
    let (errand, model) = start_with(&config, script);
    let mut answers = [say("none"), say("2."), fail(500, "down")].into_iter();
    decider.otherwise(move |request| {
        if request.system().contains("memories") { answers.next().unwrap() } else { say("yes") }
    });
    errand.send("first").done();
    errand.send("/compact").done();
    let mut added = ["hello", "my boat?", "more"].into_iter().map(|text| {
        errand.send(text).done();
        ["likes tea", "owns a boat", "hates jazz"].map(|entry| model.last().last().text.contains(entry))
    });
    assert_eq!(added.next(), Some([false, false, false]));
    assert_eq!(added.next(), Some([false, true, false]));
    assert_eq!(added.next(), Some([true, false, true]));
}
