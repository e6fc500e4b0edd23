//! Schedules that are made in a chat, and report to it.

use super::stage::*;
use super::telegram::Telegram;
use crate::schedules::{now, yearly};

on_every_platform!(
    a_weekday_check_is_confirmed_once_survives_a_kill_fires_and_can_be_asked_about,
    a_reminder_goes_to_the_topic_that_asked_for_it,
    the_slash_command_lists_shows_and_acts,
    a_reminder_arrives_as_it_was_written,
);

fn reminder(text: &str) -> [Reply; 2] {
    [deferred("schedules", json!({"action": "create", "cron": yearly(), "reminder": text})), say("Noted.")]
}

/// Returns the id of the schedule that the model makes for this owner.
fn made<D: Driver>(stage: &Stage<D>, room: Room, user: u64) -> String {
    stage.tell(room, user, "remind me");
    stage.press(room, user, &stage.offered(room, "Approve"), "Approve");
    stage.sees(room, "Noted.");
    stage.rest();
    stage.errand.only_schedule()
}

fn a_weekday_check_is_confirmed_once_survives_a_kill_fires_and_can_be_asked_about<D: Driver>() {
    let (pages, mut stage) = (Pages::plain(), Stage::<D>::start([]));
    stage.errand.configure(ALLOW_LOOPBACK);
    // Where it is not about to be 8 o'clock.
    let zone = if (6..10).contains(&(now() / 3_600_000 % 24)) { "Asia/Tokyo" } else { "UTC" };
    let (url, task) = (pages.url("/prices"), format!("Check {} and say what changed.", pages.url("/prices")));
    let create = json!({"action": "create", "cron": "0 8 * * 1-5", "zone": zone, "task": task});
    stage.model.then([
        deferred("schedules", create),
        say("Set up."),
        fetch(&url),
        say("Tea is now **4 euros**."),
        say("It was tea."),
    ]);
    stage.say(&format!("every weekday at 8, check {url} and tell me what changed"));
    assert_has(stage.offered(HOME, "Approve").text, &["Schedule", "Next:", "08:00", "127.0.0.1"]);
    stage.choose("Approve");
    stage.sees(HOME, "Set up.");
    stage.rest();

    stage.errand.be_down_since(now() - 1000);
    stage.serve();
    stage.sees(HOME, "Tea is now 4 euros.");
    let firing = &stage.errand.firings(&stage.errand.only_schedule(), 1)[0];
    assert_eq!(
        json!([firing["status"], firing["delivery"], pages.hits()]),
        json!(["done", "delivered", ["/prices"]])
    );
    stage.restart();
    assert_eq!(stage.ask("what got dearer?"), "It was tea.");
    assert_has(&stage.model.last().last().text, &["4 euros", "what got dearer?"]);
    assert_eq!((stage.texts(HOME).len(), stage.count("SELECT count(*) FROM questions")), (4, 1));
    assert_eq!(stage.errand.get("/v1/sessions").ok()["sessions"][0]["unread"], 0);
}

fn a_reminder_goes_to_the_topic_that_asked_for_it<D: Driver>() {
    let (stage, topic) = (Stage::<D>::start(reminder("Stand-up")), Room::Topic(7, 55));
    let id = made(&stage, topic, OWNER);
    assert_eq!(stage.errand.fire(&id)["delivery"], "delivered");
    assert_eq!(stage.texts(topic).last().unwrap(), "⏰ Stand-up");
    assert!(stage.texts(GROUP).is_empty() && stage.texts(HOME).is_empty());
    assert_has(stage.reply_to(topic, OWNER, "/schedules"), &["only in a private chat"]);
}

fn a_reminder_arrives_as_it_was_written<D: Driver>() {
    let text = "Fix __init__.py and 2*3*4\n# then [this](that)";
    let stage = Stage::<D>::start(reminder(text));
    stage.errand.fire(&made(&stage, HOME, OWNER));
    assert_eq!(stage.texts(HOME).pop().unwrap(), format!("⏰ {text}"));
}

fn the_slash_command_lists_shows_and_acts<D: Driver>() {
    let stage = Stage::<D>::start(reminder("Water the plants"));
    assert_has(stage.ask("/schedules"), &["no schedules", "just ask"]);
    let id = made(&stage, HOME, OWNER);
    assert_has(stage.ask("/schedules"), &[&id, "Water the plants", "Next:"]);
    assert_has(stage.ask(&format!("/schedules Pause {id}")), &["(paused)"]);
    stage.say(&format!("/schedules run {id}"));
    stage.sees(HOME, "Started a firing");
    stage.errand.firings(&id, 1);
    assert_has(stage.ask(&format!("/schedules {id}")), &["no model call", "done, delivered"]);
    assert_has(stage.ask(&format!("/schedules snooze {id}")), &["pause, resume, run or remove"]);
    assert_has(stage.ask(&format!("/schedules remove {id}")), &["Removed"]);
}

#[test]
fn after_new_the_result_can_be_asked_about_in_the_new_conversation() {
    let stage = Stage::<Telegram>::start(reminder("Call Ann").into_iter().chain([say("Ann.")]));
    let id = made(&stage, HOME, OWNER);
    stage.ask("/new");
    stage.errand.fire(&id);
    stage.ask("whom?");
    assert_has(&stage.model.last().last().text, &["Call Ann", "whom?"]);
}

#[test]
fn a_result_that_the_chat_refuses_is_done_but_undelivered_and_unread() {
    let stage = Stage::<Telegram>::start(reminder("Tea"));
    let id = made(&stage, HOME, OWNER);
    stage.trip(Verb::Send, 0, Trouble::Blocked);
    let firing = stage.errand.fire(&id);
    assert_eq!(json!([firing["status"], firing["delivery"]]), json!(["done", "failed"]));
    assert_has(&firing["delivery_error"], &["blocked"]);
    assert_eq!(stage.errand.get("/v1/sessions").ok()["sessions"][0]["unread"], 1);
}

#[test]
fn a_group_is_not_told_the_details_of_a_failure() {
    let create = deferred("schedules", json!({"action": "create", "cron": yearly(), "task": "Look"}));
    let stage = Stage::<Telegram>::start([create, say("Noted."), fail(401, "a private detail")]);
    stage.errand.fire(&made(&stage, GROUP, OWNER));
    let told = stage.texts(GROUP).pop().unwrap();
    assert_has(&told, &["Look", "failed"]);
    assert_lacks(told, "a private detail");
}

#[test]
fn a_guest_gets_none_and_a_removed_owners_fire_no_more() {
    let stage = Stage::<Telegram>::start(reminder("Mine"));
    stage.pair_guest(OTHER);
    let theirs = Room::Private(OTHER);
    assert_eq!(stage.reply_to(theirs, OTHER, "remind me"), "Noted.");
    assert_has(stage.model.last().result(), &["schedules is excluded"]);
    assert_has(stage.reply_to(theirs, OTHER, "/schedules"), &["Only an owner"]);

    stage.reply_to(Room::Private(3003), 3003, &stage.code(&[]));
    stage.model.then(reminder("From a former owner"));
    let id = made(&stage, GROUP, 3003);
    stage.errand.cli(&["pair", "--remove", "3003"]).run().exits(0);
    assert_eq!(stage.errand.fire(&id)["status"], "failed");
    assert_has(&stage.errand.schedules()[0]["problem"], &["no longer paired"]);
    assert_eq!(stage.texts(GROUP).last().unwrap(), "Noted.");
}

#[test]
fn in_a_group_the_model_knows_only_that_groups_schedules() {
    let stage = Stage::<Telegram>::start(reminder("Stand-up"));
    let ours = made(&stage, GROUP, OWNER);
    let private = stage.errand.schedule(json!({"reminder": "See the doctor"}));
    let act = |action, id: &str| deferred("schedules", json!({"action": action, "id": id}));
    let calls = [
        (act("list", ""), "Stand-up"),
        (act("show", &ours), "Stand-up"),
        (act("show", &private), "no schedule"),
        (act("run", &private), "no schedule"),
    ];
    for (number, (call, told)) in calls.into_iter().enumerate() {
        let answer = format!("Answer {number}");
        stage.model.then([call, say(&answer)]);
        stage.tell(GROUP, OWNER, "what is planned?");
        stage.sees(GROUP, &answer);
        stage.rest();
        assert_has(stage.model.last().result(), &[told]);
    }
    assert_eq!(stage.model.last().count("doctor"), 0);
}
