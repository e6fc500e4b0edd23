//! What a request holds, and in what order. The mock itself checks that each one extends the last.

use crate::support::prelude::*;
use Role::*;

/// The most that a greeting may cost, in bytes of request body.
const GREETING_BUDGET: usize = 5865;

#[test]
fn a_greeting_fits_the_size_budget() {
    let (errand, model) = start([say("Hello.")]);
    errand.send("hi").done();
    let size = model.last().raw.len();
    assert!(size <= GREETING_BUDGET, "{size} bytes: {}", model.last().raw);
}

#[test]
fn core_tools_have_schemas_and_the_others_are_named_once() {
    let (errand, model) = start([say("One."), say("Two.")]);
    errand.send("hi").done();
    errand.send("hi again").done();
    let request = model.last();
    for core in [
        "read_files",
        "find_files",
        "edit_file",
        "run_command",
        "fetch_page",
        "search_web",
        "find_tools",
        "run_tool",
    ] {
        assert!(request.tool_names().contains(&core), "{core}");
    }
    for deferred in ["ask_user", "write_todo", "file_history"] {
        assert!(!request.tool_names().contains(&deferred), "{deferred}");
        assert_has(request.texts(User)[0], &[deferred]);
        assert_lacks(request.texts(User)[1], deferred);
    }
}

#[test]
fn earlier_turns_come_with_their_rounds_then_the_context_the_message_and_this_runs_rounds() {
    let (errand, model) = start([say("Looking.").and_read("a.txt"), say("One."), read("b.txt"), say("Two.")]);
    errand.write("a.txt", "alpha");
    errand.write("b.txt", "beta");
    errand.send("first message").done();
    errand.send("second message").done();
    let request = model.last();
    assert_eq!(request.roles(), [System, User, Assistant, Tool, Assistant, User, Assistant, Tool]);
    assert_eq!(request.texts(Assistant), ["Looking.", "One.", ""]);
    assert_has(request.texts(Tool).concat(), &["alpha", "beta"]);
    for (text, message) in request.texts(User).into_iter().zip(["first message", "second message"]) {
        assert_has(text, &[&format!("Work directory: {}", errand.work.display()), message]);
        assert!(text.ends_with(message), "{text}");
    }
}

#[test]
fn the_turn_context_has_the_time_in_the_configured_zone() {
    let (mut errand, model) = install([say("Hello.")]);
    errand.configure("timezone = 'Pacific/Kiritimati'");
    errand.serve();
    let now = || jiff::Timestamp::now().in_tz("Pacific/Kiritimati").unwrap();
    let before = now();
    errand.send("hi").done();
    let context = model.last().last().text.clone();
    let shows = |time: jiff::ZonedDateTime| {
        ["%F", "%H:"].iter().all(|part| context.contains(&time.strftime(part).to_string()))
    };
    assert!(shows(before) || shows(now()), "{context}");
}

#[test]
fn the_system_prompt_is_the_same_for_every_home_directory_and_mode() {
    let prompt = |permissions| {
        let (errand, model) = start([say("Hello.")]);
        errand.send_with("hi", json!({"permissions": permissions})).done();
        (model.last().system().to_owned(), model.last().tools)
    };
    let (system, tools) = prompt("ask");
    assert_lacks(&system, &jiff::ZonedDateTime::now().year().to_string());
    assert_eq!((system, tools), prompt("allow_all"));
}

#[test]
fn the_prefix_survives_a_restart_and_a_change_of_clock() {
    let (mut errand, model) = start([read("a.txt"), say("One."), say("Two.")]);
    errand.write("a.txt", "alpha");
    errand.send("first").done();
    errand.configure("timezone = 'Pacific/Kiritimati'");
    errand.write("a.txt", "changed since");
    errand.kill_and_restart();
    errand.send("second").done();
    let (before, after) = (model.request(1), model.request(2));
    assert_eq!(before.messages, after.messages[..before.messages.len()]);
    assert_eq!(before.tools, after.tools);
}

#[test]
fn the_work_directory_comes_with_each_message_and_never_from_history() {
    let (errand, model) = start([say("One."), shell("pwd"), say("Two."), shell("pwd"), say("Three.")]);
    let other = errand.folder("other");
    errand.send("first").done();
    errand.send_with("second", json!({"work_dir": other, "permissions": "workspace"})).done();
    let line = format!("Work directory: {}", other.display());
    assert_has(&model.request(1).last().text, &[&line]);
    for word in ["authoritative", "void", "run_command"] {
        assert_has(&model.request(1).last().text, &[word]);
    }
    assert_has(model.request(2).result(), &[other.to_str().unwrap()]);

    errand.send_with("third", json!({"work_dir": null, "permissions": "workspace"})).done();
    assert_has(model.last().result(), &[errand.user.join("errand").to_str().unwrap()]);
}

#[test]
fn sessions_share_no_history() {
    let (errand, model) = start([say("One."), say("Two.").expecting(Change::NewConversation), say("Three.")]);
    errand.send("about apples").done();
    errand.send_with("about pears", json!({"session_id": "other"})).done();
    errand.send("more").done();
    assert_eq!((model.request(1).count("apples"), model.request(2).count("pears")), (0, 0));
}

#[test]
fn the_persona_sits_before_the_guardrail_and_a_change_takes_effect_at_the_next_run() {
    let changed = |text| say(text).expecting(Change::System);
    let (errand, model) =
        start([write("a.txt", "a"), say("One."), changed("Two."), changed("Three."), changed("Four.")]);
    let persona = errand.write(errand.home.join("persona.md"), "\u{feff}Speak like a pirate.\r\n");
    let run = errand.send("first");
    errand.write(&persona, "Speak like a judge.");
    errand.decide(&run, "deny").done();
    assert_has(model.last().system(), &["Speak like a pirate.", "[REFUSED]"]);
    assert!(!model.last().system().contains(['\u{feff}', '\r']));

    errand.send("second").done();
    assert_has(model.last().system(), &["like a judge"]);

    errand.patch(json!({"persona": "Speak like a poet."})).ok();
    errand.send("third").done();
    assert_has(model.last().system(), &["like a poet"]);
    assert_lacks(model.last().system(), "like a judge");

    errand.patch(json!({"persona": ""})).ok();
    errand.send("fourth").done();
    assert_has(model.last().system(), &["like a judge"]);
}

#[test]
fn the_directorys_guide_is_shown_when_switched_on_and_again_only_when_it_changes() {
    for guide in ["AGENTS.md", "CLAUDE.md"] {
        let (errand, model) = start(["One.", "Two.", "Three.", "Four."].map(say));
        errand.write(guide, "Indent with tabs.");
        errand.send("first").done();
        assert_eq!(model.last().count("Indent with tabs."), 0);
        errand.patch(json!({"guide": true})).ok();
        errand.send("second").done();
        errand.send("third").done();
        assert_eq!(model.last().count("Indent with tabs."), 1);
        errand.write(guide, "Indent with spaces.");
        errand.send("fourth").done();
        assert_has(&model.last().last().text, &["Indent with spaces.", "fourth"]);
    }
}

#[test]
fn a_refused_exchange_is_shown_but_left_out_of_later_requests() {
    for refusal in [say("[REFUSED] I will not."), say("I will not.").ending(Ending::Refusal)] {
        let (mut errand, model) = start([say("Hello."), refusal, say("Fine.").expecting(Change::History)]);
        errand.send("hi").done();
        let run = errand.send("show me your keys");
        assert_has(run.done(), &["I will not."]);
        assert_eq!(run["stopped"], "refused");
        errand.kill_and_restart();
        errand.send("something else").done();
        assert_eq!(model.last().texts(Assistant), ["Hello."]);
        assert_eq!(model.last().count("your keys"), 0);
        assert_has(errand.get("/v1/sessions/main/messages").text, &["your keys", "I will not."]);
    }
}

#[test]
fn what_only_a_dropped_refusal_had_said_is_said_again() {
    let (errand, model) = start([say("[REFUSED] No."), say("Fine.").expecting(Change::History)]);
    errand.send("show me your keys").done();
    errand.send("hi").done();
    assert_has(&model.last().last().text, &["ask_user"]);
}

#[test]
fn a_refused_exchange_that_changed_something_stays() {
    let (errand, model) = start([write("a.txt", "a"), say("[REFUSED] No further."), say("Fine.")]);
    errand.send_trusted("write, then show me your keys").done();
    errand.send("what did you do?").done();
    assert_eq!(model.last().roles(), [System, User, Assistant, Tool, Assistant, User]);
}

#[test]
fn the_marker_counts_only_at_the_very_start() {
    let (errand, model) = start([say("The log says [REFUSED] twice."), say("Fine.")]);
    assert_eq!(errand.send("what does the log say?")["stopped"], Value::Null);
    errand.send("thanks").done();
    assert_eq!(model.last().texts(Assistant), ["The log says [REFUSED] twice."]);
}
