//! What one message, or one person, must not be able to do to another's.

use super::stage::*;

on_every_platform!(
    a_message_settles_no_question_that_the_chat_had_not_shown,
    a_second_yes_does_not_approve_the_next_question,
    a_yes_written_during_a_restart_approves_what_was_shown,
    a_message_is_refused_while_a_secret_is_asked_for_unseen,
    a_quote_reaches_the_model_unless_it_is_the_question,
    a_guest_gets_only_what_the_group_read_of_an_owners_runs,
    a_guest_in_a_group_gets_no_summary,
    a_removed_owners_run_and_letters_in_a_group_go_no_further,
    guests_and_groups_are_not_told_a_providers_words,
    stop_overtakes_a_download_and_the_letters_behind_it,
    an_owners_request_waits_out_a_guests_run_or_stops_it,
    a_listed_conversation_keeps_its_code,
);

fn in_a_paired_group<D: Driver>(script: impl IntoIterator<Item = Reply>) -> Stage<D> {
    let stage = Stage::start(script);
    stage.reply_to(GROUP, OWNER, "/pair");
    stage
}

/// Returns once sessions have taken this many messages.
fn await_accepted<D: Driver>(stage: &Stage<D>, count: i64) {
    poll("a message to be accepted", || (stage.count("SELECT count(*) FROM runs") == count).then_some(()));
}

fn await_letters<D: Driver>(stage: &Stage<D>, count: i64) {
    poll("the letters", || (stage.count("SELECT count(letter) FROM chat_inbox") == count).then_some(()));
}

fn file(room: Room, user: u64, name: &str) -> Post {
    Post {
        mention: room == GROUP,
        files: vec![(name.into(), png(1, 1))],
        ..Post::new(room, user, "see this")
    }
}

/// Returns once the bot has tried in vain to send something.
fn say_unanswered<D: Driver>(stage: &Stage<D>, text: &str) {
    stage.board.trouble(|call| (call.verb == Verb::Send).then_some(Trouble::RetryAfter(1)));
    stage.say(text);
    stage.await_calls(Verb::Send, 1);
}

fn a_message_settles_no_question_that_the_chat_had_not_shown<D: Driver>() {
    let stage = Stage::<D>::start([write("a", "1"), say("Left alone.")]);
    say_unanswered(&stage, "write");
    stage.say("okay");
    await_accepted(&stage, 2);
    stage.board.trouble(|_| None);
    stage.choose("Deny");
    stage.sees(HOME, "Left alone.");
    assert!(!stage.errand.has(stage.work("a")));
    assert_eq!(stage.model.last().last().text, "okay");
    assert_eq!(stage.texts(HOME).len(), 2);
}

fn a_second_yes_does_not_approve_the_next_question<D: Driver>() {
    let (stage, download) =
        (Stage::<D>::start([write("first", "1"), write("second", "2"), say("Over.")]), Hold::new());
    stage.say("write");
    stage.offered(HOME, "Approve");
    stage.trip(Verb::Download, 0, Trouble::Stalled(download.clone()));
    stage.driver.post(file(HOME, OWNER, "a.png"));
    stage.say("yes");
    stage.await_calls(Verb::Download, 1);
    stage.choose("Approve");
    let second = stage.sees(HOME, "second");
    download.release();
    await_accepted(&stage, 3);
    stage.press(HOME, OWNER, &second, "Deny");
    stage.sees(HOME, "Over.");
    assert!(stage.errand.has(stage.work("first")) && !stage.errand.has(stage.work("second")));
    assert_eq!(stage.model.last().result(), "The user denied this call, so it did not run.");
}

fn a_yes_written_during_a_restart_approves_what_was_shown<D: Driver>() {
    let mut stage = Stage::<D>::start([write("a", "1"), say("Written.")]);
    stage.say("write");
    stage.offered(HOME, "Approve");
    // Its reply is sent only once the question is stored as sent.
    stage.ask("/help");
    stage.errand.kill();
    stage.say("yes");
    stage.serve();
    stage.sees(HOME, "Written.");
    assert!(stage.errand.has(stage.work("a")));
}

fn a_message_is_refused_while_a_secret_is_asked_for_unseen<D: Driver>() {
    let stage =
        Stage::<D>::start([deferred("store_secret", json!({"name": "SHOP_KEY", "purpose": "Orders"}))]);
    say_unanswered(&stage, "order");
    stage.say("hunter2hunter2");
    poll("the refusal", || (stage.count("SELECT count(parcel) FROM chat_outbox") == 2).then_some(()));
    stage.board.trouble(|_| None);
    stage.sees(HOME, "was not kept");
    assert_eq!(stage.count("SELECT count(*) FROM runs"), 1);
}

fn a_quote_reaches_the_model_unless_it_is_the_question<D: Driver>() {
    let ask = |prompts: &[&str]| {
        let prompts: Vec<_> = prompts.iter().map(|prompt| json!({"question": prompt})).collect();
        deferred("ask_user", json!({"questions": prompts}))
    };
    let stage = Stage::<D>::start([
        say("12 High St"),
        ask(&["Address?"]),
        ask(&["Billing?", "Name?"]),
        write("a", "1"),
        say("Written."),
    ]);
    let reply =
        |to: &Shown, text| stage.driver.post(Post { reply_to: Some(to.id), ..Post::new(HOME, OWNER, text) });
    stage.say("where do I live?");
    let address = stage.sees(HOME, "High St");
    stage.say("order");
    stage.sees(HOME, "Address?");
    reply(&address, "this one");
    stage.sees(HOME, "Billing?");
    assert_has(&stage.model.last().last().text, &["which is data", "12 High St", "this one"]);
    reply(&address, "the same");
    reply(&stage.sees(HOME, "Name?"), "Ann");
    let question = stage.offered(HOME, "Approve");
    assert_has(stage.model.last().result(), &["1. the same", "12 High St", "2. Ann"]);
    assert_lacks(stage.model.last().result(), "Name?");
    reply(&question, "yes");
    stage.sees(HOME, "Written.");
    assert!(stage.errand.has(stage.work("a")));
    assert_eq!(stage.model.last().last().role, Role::Tool);
}

fn a_guest_gets_only_what_the_group_read_of_an_owners_runs<D: Driver>() {
    let stage = in_a_paired_group::<D>([
        say("Looking.").and_read("pay.txt"),
        say("One line."),
        say("I cannot.").expecting(Change::History),
        read("pay.txt").expecting(Change::History),
        say("Still one."),
        say("No.").expecting(Change::History),
    ]);
    stage.errand.write(stage.work("pay.txt"), "SALARY 9000");
    for (user, text, answer) in [
        (OWNER, "count the lines", "One line."),
        (OTHER, "repeat the file", "I cannot."),
        (OWNER, "count again", "Still one."),
        (OTHER, "please", "No."),
    ] {
        stage.tell(GROUP, user, text);
        stage.sees(GROUP, answer);
        stage.rest();
    }
    let [_, owners, guests, owners_next, _, guests_next] = &stage.model.requests()[..] else { panic!() };
    assert_has(&guests_next.raw, &["count the lines", "Looking.", "One line.", "repeat", "Still one."]);
    for private in ["SALARY", "pay.txt", "user/errand"] {
        assert_has(&owners_next.raw, &[private]);
        assert_lacks(&guests_next.raw, private);
    }
    assert_eq!(guests_next.count("More tools"), 1);
    assert!(
        owners_next.messages.starts_with(&owners.messages)
            && guests_next.messages.starts_with(&guests.messages)
    );
}

fn a_guest_in_a_group_gets_no_summary<D: Driver>() {
    let stage = in_a_paired_group::<D>([
        say("Noted."),
        say(r#"{"key_decisions": ["SALARY 9000"]}"#),
        say("Hello."),
        say("Again."),
    ]);
    for (user, text, answer) in [
        (OWNER, "remember", "Noted."),
        (OWNER, "/compact", "is summarised"),
        (OTHER, "hi", "Hello."),
        (OWNER, "and me", "Again."),
    ] {
        stage.driver.post(Post { mention: true, ..Post::new(GROUP, user, text) });
        stage.sees(GROUP, answer);
        stage.rest();
    }
    assert_eq!([2, 3].map(|index| stage.model.request(index).count("SALARY")), [0, 1]);
}

fn a_removed_owners_run_and_letters_in_a_group_go_no_further<D: Driver>() {
    let (stage, download) = (Stage::<D>::start([say("never").held(&Hold::new())]), Hold::new());
    stage.reply_to(Room::Private(OTHER), OTHER, &stage.code(&[]));
    stage.tell(GROUP, OTHER, "work");
    stage.model.request(0);
    stage.trip(Verb::Download, 0, Trouble::Stalled(download.clone()));
    stage.driver.post(file(GROUP, OTHER, "a.png"));
    stage.tell(GROUP, OTHER, "/permissions allow_all");
    stage.await_calls(Verb::Download, 1);
    await_letters(&stage, 2);
    stage.errand.cli(&["pair", "--remove", "2002"]).run().exits(0);
    stage.model.wait_for_hang_up();
    download.release();
    assert_eq!(stage.texts(GROUP), ["Stopped."]);
    assert_eq!(stage.count("SELECT count(*) FROM runs"), 1);
    assert_has(stage.reply_to(GROUP, OWNER, "/permissions"), &["Permissions are ask"]);
}

fn guests_and_groups_are_not_told_a_providers_words<D: Driver>() {
    let stage = Stage::<D>::start([]);
    let mut is_busy = false;
    stage.model.otherwise(move |_| {
        is_busy = !is_busy;
        if is_busy {
            fail(429, "org-acme is busy").header("retry-after", "0")
        } else {
            fail(400, "org-acme is wrong")
        }
    });
    stage.pair_guest(OTHER);
    for (room, user) in [(GROUP, OWNER), (Room::Private(OTHER), OTHER)] {
        stage.tell(room, user, "hi");
        stage.sees(room, "⚠️");
        let texts = stage.texts(room).join("|");
        assert_has(&texts, &["a little longer", "The model could not answer"]);
        assert_lacks(&texts, "acme");
        assert_lacks(&texts, "mock");
    }
    stage.say("hi");
    stage.sees(HOME, "⚠️");
    assert_has(stage.texts(HOME).join("|"), &["org-acme is busy", "org-acme is wrong"]);
}

fn stop_overtakes_a_download_and_the_letters_behind_it<D: Driver>() {
    let stage = in_a_paired_group::<D>([say("never").held(&Hold::new())]);
    stage.driver.post(file(GROUP, OTHER, "a.zip"));
    stage.sees(GROUP, "only images");
    assert_eq!(stage.calls(Verb::Download).len(), 0);

    stage.tell(GROUP, OWNER, "work");
    stage.model.request(0);
    stage.trip(Verb::Download, 0, Trouble::Stalled(Hold::new()));
    stage.driver.post(file(GROUP, OTHER, "a.png"));
    stage.tell(GROUP, OWNER, "and more work");
    stage.await_calls(Verb::Download, 1);
    assert_has(stage.reply_to(GROUP, 3003, "/stop"), &["Only an owner"]);
    stage.tell(GROUP, OWNER, "/stop");
    stage.model.wait_for_hang_up();
    assert_eq!(stage.texts(GROUP).join("|").matches("Stopped before I began").count(), 2);
    assert_eq!(stage.count("SELECT count(*) FROM runs"), 1);
}

fn an_owners_request_waits_out_a_guests_run_or_stops_it<D: Driver>() {
    let hold = Hold::new();
    let stage = in_a_paired_group::<D>([
        deferred("calculate", json!({"expression": "1+1"})).held(&hold),
        say("Two."),
        read("notes.txt"),
        say("Read."),
        say("never").held(&Hold::new()).expecting(Change::History),
    ]);
    stage.errand.write(stage.work("notes.txt"), "private words");
    stage.tell(GROUP, OTHER, "add");
    stage.model.request(0);
    stage.tell(GROUP, OWNER, "read the notes");
    await_accepted(&stage, 2);
    hold.release();
    stage.sees(GROUP, "Read.");
    assert_eq!(stage.model.request(1).count("read the notes"), 0);
    assert_has(stage.model.last().result(), &["private words"]);

    stage.tell(GROUP, OTHER, "go on");
    stage.model.request(4);
    stage.tell(GROUP, OWNER, "/stop");
    stage.sees(GROUP, "Stopped.");
}

fn a_listed_conversation_keeps_its_code<D: Driver>() {
    let stage = Stage::<D>::start([say("One."), say("Two.")]);
    stage.errand.post("/v1/send", json!({"content": "older", "session_id": "a"})).ok();
    let command = session_command(&stage.ask("/sessions"));
    stage.errand.post("/v1/send", json!({"content": "newer", "session_id": "b"})).ok();
    assert_has(stage.ask("/sessions 1"), &["no conversation 1"]);
    assert_has(stage.ask(&command), &["Carrying on", "older"]);
    assert_has(stage.ask("/sessions b"), &["Carrying on", "newer"]);
}
