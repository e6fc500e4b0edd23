//! Confirmations and `ask_user` as buttons.

use super::stage::*;

on_every_platform!(
    a_confirmation_shows_the_change_and_is_answered_once_by_an_owner_in_its_chat,
    a_typed_reason_denies_and_stop_cancels,
    an_answer_from_elsewhere_takes_the_buttons_away,
    an_open_question_delays_no_other_chat_or_front_end,
    prompts_are_answered_one_by_one_through_a_restart,
    a_huge_change_comes_as_a_file_before_its_buttons,
    subagents_ask_in_their_parents_chat,
);

fn a_confirmation_shows_the_change_and_is_answered_once_by_an_owner_in_its_chat<D: Driver>() {
    let mut stage = Stage::<D>::start([write("plan.md", "```\n<b>*not markup*</b>\n"), say("Written.")]);
    stage.pair_guest(OTHER);
    stage.tell(GROUP, OWNER, "write the plan");
    let question = stage.offered(GROUP, "Approve");
    assert_has(&question.text, &["plan.md", "+<b>*not markup*</b>"]);

    for (index, (room, user, note)) in
        [(GROUP, OTHER, "only an owner"), (GROUP, 3003, "only an owner"), (HOME, OWNER, "no longer open")]
            .into_iter()
            .enumerate()
    {
        stage.press(room, user, &question, "Approve");
        assert_has(stage.note(index), &[note]);
    }
    assert!(!stage.errand.has(stage.work("plan.md")));

    stage.restart();
    stage.press(GROUP, OWNER, &question, "Approve");
    stage.press(GROUP, OWNER, &question, "Deny");
    assert_has(stage.note(3), &["no longer open"]);
    stage.sees(GROUP, "Written.");
    assert!(stage.errand.has(stage.work("plan.md")));
    assert_eq!(stage.texts(GROUP).len(), 2);
    let settled = stage.sees(GROUP, "Approved");
    assert_eq!((settled.id, settled.buttons), (question.id, vec![]));
}

fn a_typed_reason_denies_and_stop_cancels<D: Driver>() {
    let stage = Stage::<D>::start([shell("rm -r build"), shell("rm -r dist")]);
    stage.say("clean up");
    assert_has(stage.offered(HOME, "Approve").text, &["rm -r build"]);
    stage.say("no, the other one");
    assert_has(stage.model.request(1).result(), &["denied", "the other one"]);
    stage.press(HOME, OWNER, &stage.sees(HOME, "rm -r dist"), "Stop");
    stage.sees(HOME, "Stopped.");
    assert_has(stage.texts(HOME).join("|"), &["build", "Denied|", "dist", "Cancelled|Stopped."]);
    assert!(stage.shown(HOME).iter().all(|shown| shown.buttons.is_empty()));
}

fn an_answer_from_elsewhere_takes_the_buttons_away<D: Driver>() {
    let stage = Stage::<D>::start([write("a", "1"), say("Written.")]);
    stage.say("write");
    stage.offered(HOME, "Approve");
    let question = stage.errand.pending().remove(0);
    stage
        .errand
        .post(&format!("/v1/pending/{}", question["id"].as_str().unwrap()), json!({"decision": "approve"}))
        .ok();
    stage.sees(HOME, "Written.");
    assert_eq!(stage.sees(HOME, "Approved").buttons, []);
}

fn an_open_question_delays_no_other_chat_or_front_end<D: Driver>() {
    let stage =
        Stage::<D>::start([write("a", "1"), say("In the group."), write("b", "2"), say("Over HTTP.")]);
    stage.say("write");
    stage.offered(HOME, "Approve");
    assert_eq!(stage.reply_to(GROUP, OWNER, "hi"), "In the group.");
    assert_eq!(stage.errand.decide(&stage.errand.send("write"), "approve").done(), "Over HTTP.");
    assert_has(stage.ask("/status"), &["Waiting for your answer"]);
    assert_eq!(stage.shown(HOME).iter().filter(|shown| !shown.buttons.is_empty()).count(), 1);
}

fn prompts_are_answered_one_by_one_through_a_restart<D: Driver>() {
    let long = "ж".repeat(40);
    let many: Vec<_> = (1..=20).map(|number| format!("day {number}.")).collect();
    let prompts = json!([
        {"question": "Which?", "options": ["short", long]},
        {"question": "When?", "options": many, "multiple": true},
        {"question": "Why?"},
    ]);
    let mut stage = Stage::<D>::start([deferred("ask_user", json!({"questions": prompts})), say("Noted.")]);
    stage.say("ask me");
    let first = stage.offered(HOME, "2. жж");
    assert_has(&first.text, &["(1/3) Which?", &long]);
    stage.choose("2. жж");
    stage.press(HOME, OWNER, &first, "1. short");
    assert_has(stage.note(0), &["no longer open"]);
    stage.choose("Done");
    assert_has(stage.note(1), &["tick an option"]);
    for label in ["☐ day 20.", "☐ day 3.", "☐ day 1.", "☑ day 1."] {
        stage.choose(label);
    }
    stage.offered(HOME, "☐ day 1.");
    stage.restart();
    stage.choose("Done");
    stage.sees(HOME, "Why?");
    stage.say("because");
    stage.sees(HOME, "Noted.");
    assert_eq!(
        stage.model.last().result(),
        format!("The user answered:\n1. {long}\n2. day 3.; day 20.\n3. because")
    );
    assert_eq!((stage.texts(HOME).len(), stage.model.last().count("because")), (4, 1));
    assert!(stage.shown(HOME).iter().all(|shown| shown.buttons.is_empty()));
}

fn a_huge_change_comes_as_a_file_before_its_buttons<D: Driver>() {
    let content = format!("{}\n", "x".repeat(99)).repeat(250) + "the hidden end\n";
    let stage = Stage::<D>::start([write("big.txt", &content), say("Left alone.")]);
    stage.say("write");
    let question = stage.offered(HOME, "Deny");
    let shown = stage.shown(HOME);
    assert_has(&shown[0].text, &["big.txt"]);
    assert_has(String::from_utf8_lossy(&shown[1].file.as_ref().unwrap().1), &["+the hidden end"]);
    assert_eq!(shown[2], question);
    stage.choose("Deny");
    stage.sees(HOME, "Left alone.");
    assert_eq!(stage.texts(HOME).len(), 4);
}

fn subagents_ask_in_their_parents_chat<D: Driver>() {
    let task = |name: &str| json!({"name": "subagents", "args": {"task": format!("write {name}")}});
    let stage = Stage::<D>::start([call("run_tool", task("one.txt")).and_call("run_tool", task("two.txt"))]);
    stage.model.otherwise(|request| match (request.last().role, request.count("delegate this")) {
        (Role::Tool, 0) => say("written"),
        (Role::Tool, _) => say("Both written."),
        _ => write(if request.count("one.txt") > 0 { "one.txt" } else { "two.txt" }, "x"),
    });
    stage.say("delegate this");
    for question in ["one.txt", "two.txt"].map(|name| stage.sees(HOME, name)) {
        stage.press(HOME, OWNER, &question, "Approve");
    }
    stage.sees(HOME, "Both written.");
    assert!(stage.errand.has(stage.work("one.txt")) && stage.errand.has(stage.work("two.txt")));
    assert_eq!(stage.texts(HOME).len(), 3);
}
