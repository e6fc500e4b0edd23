//! The real binary against the mock, for what only Discord does.

use super::Discord;
use crate::chat::stage::*;

#[test]
fn pairing_prints_the_invitation_and_takes_the_code_from_the_menu() {
    let stage = Stage::<Discord>::start([]);
    let printed = stage.errand.cli(&["pair", "discord"]).run().stdout;
    assert_has(
        &printed,
        &["Errand#4242", "client_id=424242&scope=bot+applications.commands&permissions=274878008320"],
    );
    let code = printed.lines().nth(2).unwrap().trim();
    stage.driver.post(Post::new(Room::Private(2), 2, &format!("/pair {code}")));
    stage.sees(Room::Private(2), "Paired");
}

#[test]
fn a_long_reply_keeps_its_fences_and_pings_nobody() {
    let code = "let x = 1;\n".repeat(450);
    let stage = Stage::<Discord>::start([say(&format!("@everyone <@&123>\n```rust\n{code}```\nThe end"))]);
    stage.say("hi");
    stage.sees(HOME, "The end");
    let parts = stage.shown(HOME);
    let read: Vec<_> = parts.iter().map(|part| crate::support::markup::discord(&part.raw).unwrap()).collect();
    assert!(read.len() == 3 && read.iter().all(|part| part.mentions.is_empty()));
    assert_eq!(read.into_iter().flat_map(|part| part.code).collect::<Vec<_>>().join("\n"), code.trim_end());
}

#[test]
fn presses_are_acknowledged_while_the_model_stalls_and_count_once() {
    let hold = Hold::new();
    let stage = Stage::<Discord>::start([write("a.txt", "x"), say("Written").held(&hold)]);
    stage.say("write it");
    let question = stage.offered(HOME, "Approve");
    (0..2).for_each(|_| stage.driver.press(HOME, OWNER, &question, &question.buttons[0].1));
    stage.board.wait("both to be acknowledged, and the buttons to go", |seen| {
        (seen.acknowledged == 2 && seen.messages.iter().all(|it| it.buttons.is_empty())).then_some(())
    });
    hold.release();
    stage.sees(HOME, "Written");
    assert_eq!((stage.errand.read(stage.work("a.txt")).as_str(), stage.model.requests().len()), ("x", 2));
}

#[test]
fn a_dead_session_is_replaced_and_each_message_is_answered_once() {
    let mut stage = Stage::<Discord>::start([say("First"), say("Second"), say("Third")]);
    let first = stage.say("one");
    stage.sees(HOME, "First");
    stage.rest();
    stage.driver.world.change(|world| {
        world.gateway.refuses_resume = Some(4000);
        world.gateway.close(Some(4000));
    });
    let second = stage.say("two");
    stage.sees(HOME, "Second");
    stage.rest();
    assert_eq!(
        stage.driver.world.change(|world| (world.gateway.resume_attempts, world.gateway.identified)),
        (3, 2)
    );

    [first, second].into_iter().for_each(|id| stage.driver.redeliver(id));
    stage.errand.kill();
    stage.say("three");
    stage.errand.serve();
    stage.sees(HOME, "Third");
    assert_eq!(stage.model.requests().len(), 3);
}

#[test]
fn a_kill_during_a_send_repeats_no_message_and_leaves_no_draft() {
    for (config, first) in [("", say("Kept words")), (LIVE, say("Lost words").held_midway(&Hold::new()))] {
        let mut stage = Stage::<Discord>::start_with(config, [first]);
        stage.model.otherwise(|_| say("Kept words"));
        stage.trip(Verb::Send, 0, Trouble::Unanswered(Hold::new()));
        stage.say("go");
        stage.find(HOME, "a first message", |_| true);
        stage.restart();
        assert_eq!(stage.texts(HOME), ["Kept words"]);
    }
}

#[test]
fn a_chat_that_began_with_a_command_from_the_menu_is_read_after_a_restart() {
    let mut stage = Stage::<Discord>::start([say("Heard.")]);
    stage.catch_up();
    stage.errand.kill();
    stage.say("while you were away");
    stage.serve();
    stage.sees(HOME, "Heard.");
}

#[test]
fn a_missing_intent_is_in_the_status_until_it_is_turned_on() {
    let mut stage = Stage::<Discord>::install([]);
    stage.driver.world.change(|world| world.lacks_intent = true);
    stage.errand.set_env(Discord::TOKEN_ENV, Discord::TOKEN);
    stage.errand.serve();
    assert_has(&stage.status_when("reconnecting")["problems"], &["Message Content Intent"]);
    stage.driver.world.change(|world| world.lacks_intent = false);
    assert_eq!(stage.status_when("connected")["problems"], json!([]));
}

#[test]
fn the_token_is_in_no_log_however_much_is_logged() {
    let mut stage = Stage::<Discord>::start([say("Hello")]);
    stage.errand.set_env("RUST_LOG", "trace");
    let mut drops = [Trouble::Dropped, Trouble::Dropped].into_iter();
    stage.board.trouble(move |_| drops.next());
    stage.restart();
    stage.say("hi");
    stage.sees(HOME, "Hello");
    stage.errand.stop_with(Signal::TERM);
    assert!(!stage.errand.files_holding("Identifying").is_empty());
    let as_list = format!("{:?}", Discord::TOKEN.as_bytes());
    for form in [Discord::TOKEN, &hex::encode(Discord::TOKEN), as_list.trim_matches(['[', ']'])] {
        assert_eq!(stage.errand.files_holding(form), [""; 0].map(std::path::PathBuf::from));
    }
}
