//! The real binary against the mock, for what only Discord does.

use super::Discord;
use crate::chat::driver::{Board, Driver, Post, Room, Shown, Trouble};
use crate::support::prelude::*;

const OWNER: u64 = 1;
const HOME: Room = Room::Private(OWNER);

struct Scene {
    errand: Errand,
    model: Model,
    mock: Discord,
    board: Board,
}

impl Scene {
    /// No daemon runs yet.
    fn install(script: impl IntoIterator<Item = Reply>) -> Self {
        let board = Board::default();
        let mock = Discord::start(board.clone());
        let table =
            format!("[discord]\napi_url = '{}'\nowners = [{OWNER}]\nretry_wait_s = 0.05\n", mock.url());
        let (mut errand, model) = install_with(&table, script);
        errand.set_env(Discord::TOKEN_ENV, Discord::TOKEN);
        Self { errand, model, mock, board }
    }

    fn start(script: impl IntoIterator<Item = Reply>) -> Self {
        let mut scene = Self::install(script);
        scene.serve();
        scene
    }

    fn serve(&mut self) {
        self.errand.serve();
        self.mock.wait("the bot to connect", |world| world.gateway.is_live());
    }

    fn say(&self, text: &str) -> u64 {
        self.mock.post(Post::new(HOME, OWNER, text))
    }

    #[track_caller]
    fn sees(&self, text: &str) -> Shown {
        self.board.wait(text, |seen| seen.messages.iter().find(|shown| shown.text.contains(text)).cloned())
    }

    fn status_says(&self, text: &str) {
        poll(text, || self.errand.cli(&["status"]).run().stdout.contains(text).then_some(()));
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        let faults = self.board.look(|seen| seen.faults.clone());
        assert!(faults.is_empty() || std::thread::panicking(), "{faults:#?}");
    }
}

#[test]
fn pairing_prints_the_invitation_and_takes_the_code_from_the_menu() {
    let scene = Scene::start([]);
    let printed = scene.errand.cli(&["pair", "discord"]).run().stdout;
    assert_has(
        &printed,
        &["Errand#4242", "client_id=424242&scope=bot+applications.commands&permissions=274878008320"],
    );
    let code = printed.lines().nth(2).unwrap().trim();
    scene.mock.post(Post::new(Room::Private(2), 2, &format!("/pair {code}")));
    assert_eq!(scene.sees("Paired").room, Room::Private(2));
}

#[test]
fn a_long_reply_keeps_its_fences_and_pings_nobody() {
    let code = "let x = 1;\n".repeat(450);
    let scene = Scene::start([say(&format!("@everyone <@&123>\n```rust\n{code}```\nThe end"))]);
    scene.say("hi");
    scene.sees("The end");
    let parts = scene.board.look(|seen| seen.messages.clone());
    let read: Vec<_> = parts.iter().map(|part| crate::support::markup::discord(&part.raw).unwrap()).collect();
    assert!(read.len() == 3 && read.iter().all(|part| part.mentions.is_empty()));
    assert_eq!(read.into_iter().flat_map(|part| part.code).collect::<Vec<_>>().join("\n"), code.trim_end());
}

#[test]
fn presses_are_acknowledged_while_the_model_stalls_and_count_once() {
    let hold = Hold::new();
    let scene = Scene::start([write("a.txt", "x"), say("Written").held(&hold)]);
    scene.say("write it");
    let question =
        scene.board.wait("buttons", |seen| seen.messages.iter().find(|it| !it.buttons.is_empty()).cloned());
    (0..2).for_each(|_| scene.mock.press(HOME, OWNER, &question, &question.buttons[0].1));
    scene.board.wait("both to be acknowledged, and the buttons to go", |seen| {
        (seen.acknowledged == 2 && seen.messages.iter().all(|it| it.buttons.is_empty())).then_some(())
    });
    hold.release();
    scene.sees("Written");
    assert_eq!((scene.errand.read("../errand/a.txt").as_str(), scene.model.requests().len()), ("x", 2));
}

#[test]
fn a_dead_session_is_replaced_and_each_message_is_answered_once() {
    let mut scene = Scene::start([say("First"), say("Second"), say("Third")]);
    let first = scene.say("one");
    scene.sees("First");
    scene.mock.world.change(|world| {
        world.gateway.refuses_resume = Some(4000);
        world.gateway.close(Some(4000));
    });
    let second = scene.say("two");
    scene.sees("Second");
    assert_eq!(
        scene.mock.world.change(|world| (world.gateway.resume_attempts, world.gateway.identified)),
        (3, 2)
    );

    [first, second].into_iter().for_each(|id| scene.mock.redeliver(id));
    scene.errand.kill();
    scene.say("three");
    scene.errand.serve();
    scene.sees("Third");
    assert_eq!(scene.model.requests().len(), 3);
}

#[test]
fn a_missing_intent_is_in_the_status_until_it_is_turned_on() {
    let mut scene = Scene::install([]);
    scene.mock.world.change(|world| world.lacks_intent = true);
    scene.errand.serve();
    scene.status_says("Message Content Intent");
    scene.mock.world.change(|world| world.lacks_intent = false);
    scene.status_says("connected as Errand#4242");
}

#[test]
fn the_token_is_in_no_log_however_much_is_logged() {
    let mut scene = Scene::install([say("Hello")]);
    scene.errand.set_env("RUST_LOG", "trace");
    let mut drops = [Trouble::Dropped, Trouble::Dropped].into_iter();
    scene.board.trouble(move |_| drops.next());
    scene.serve();
    scene.say("hi");
    scene.sees("Hello");
    scene.errand.stop_with(Signal::TERM);
    assert!(!scene.errand.files_holding("Identifying").is_empty());
    let as_list = format!("{:?}", Discord::TOKEN.as_bytes());
    for form in [Discord::TOKEN, &hex::encode(Discord::TOKEN), as_list.trim_matches(['[', ']'])] {
        assert_eq!(scene.errand.files_holding(form), [""; 0].map(std::path::PathBuf::from));
    }
}
