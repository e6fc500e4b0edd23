//! A kill at each step from update to reply loses no message and runs none twice.

use super::stage::*;

on_every_platform!(
    a_message_sent_while_the_daemon_is_down_is_answered,
    a_message_that_was_stored_but_not_yet_run_runs_once,
    a_message_that_the_session_took_just_before_the_kill_runs_once,
    a_change_of_directory_that_a_kill_cut_short_is_not_made_again,
    a_draft_gives_way_to_the_reply_that_is_asked_for_again,
    a_finished_answer_is_delivered_from_the_first_missing_part,
    a_message_that_is_delivered_again_is_not_run_again,
    kills_at_arbitrary_moments_lose_and_repeat_no_run,
);

fn with_file() -> Post {
    Post { files: vec![("a.txt".into(), "a".into())], ..Post::new(HOME, OWNER, "take this") }
}

fn a_message_sent_while_the_daemon_is_down_is_answered<D: Driver>() {
    let mut stage = Stage::<D>::start([say("One."), say("Two.")]);
    stage.ask("one");
    stage.rest();
    stage.errand.kill();
    stage.say("two");
    stage.serve();
    stage.sees(HOME, "Two.");
    assert_eq!(stage.texts(HOME), ["One.", "Two."]);
}

fn a_message_that_was_stored_but_not_yet_run_runs_once<D: Driver>() {
    let mut stage = Stage::<D>::start([say("Taken.")]);
    stage.trip(Verb::Download, 0, Trouble::Stalled(Hold::new()));
    stage.driver.post(with_file());
    stage.await_calls(Verb::Download, 1);
    // Another chat is served meanwhile, by when the platform has been told to forget the message.
    stage.reply_to(GROUP, OWNER, "/help");
    stage.restart();
    stage.sees(HOME, "Taken.");
    assert_eq!(stage.texts(HOME), ["Taken."]);
}

/// No outside event marks that step, so the chat's tables are put back to it.
fn a_message_that_the_session_took_just_before_the_kill_runs_once<D: Driver>() {
    let (download, mut stage) = (Hold::new(), Stage::<D>::start([say("Taken.")]));
    stage.trip(Verb::Download, 0, Trouble::Stalled(download.clone()));
    stage.driver.post(with_file());
    stage.await_calls(Verb::Download, 1);
    let letter: String =
        stage.errand.database().query_row("SELECT letter FROM chat_inbox", (), |row| row.get(0)).unwrap();
    stage.trip(Verb::Send, 0, Trouble::Stalled(Hold::new()));
    download.release();
    stage.await_calls(Verb::Send, 1);
    stage.errand.kill();
    let db = rusqlite::Connection::open(stage.errand.home.join("errand.db")).unwrap();
    db.execute("UPDATE chat_inbox SET letter = ?", [letter]).unwrap();
    db.execute("DELETE FROM chat_outbox", ()).unwrap();
    stage.serve();
    stage.sees(HOME, "Taken.");
    assert_eq!((stage.texts(HOME).len(), stage.model.requests().len()), (1, 1));
}

fn a_change_of_directory_that_a_kill_cut_short_is_not_made_again<D: Driver>() {
    let mut stage = Stage::<D>::start([say("Taken.")]);
    stage.trip(Verb::Download, 0, Trouble::Stalled(Hold::new()));
    stage.driver.post(with_file());
    stage.await_calls(Verb::Download, 1);
    stage.say("/cd ..");
    poll("it to be stored", || (stage.count("SELECT count(letter) FROM chat_inbox") == 2).then_some(()));
    stage.errand.kill();
    stage.errand.tamper("UPDATE chat_inbox SET letter = json_set(letter, '$.begun', json('true'))");
    stage.serve();
    stage.sees(HOME, "interrupted during");
}

fn a_draft_gives_way_to_the_reply_that_is_asked_for_again<D: Driver>() {
    let mut stage =
        Stage::<D>::start_with(LIVE, [say("Lost words").held_midway(&Hold::new()), say("Kept words")]);
    stage.say("go");
    let draft = stage.sees(HOME, "Lost");
    let stored = format!("SELECT count(*) FROM chat_outbox WHERE progress LIKE '%\"{}\"%'", draft.id);
    poll("the draft's id to be stored", || (stage.count(&stored) == 1).then_some(()));
    stage.restart();
    stage.sees(HOME, "Kept words");
    assert_eq!(stage.texts(HOME), ["Kept words"]);
}

fn a_finished_answer_is_delivered_from_the_first_missing_part<D: Driver>() {
    let mut stage = Stage::<D>::start([say(&three_parts::<D>())]);
    stage.trip(Verb::Send, 0, Trouble::Stalled(Hold::new()));
    stage.say("go");
    for sends in [1, 3, 5] {
        stage.await_calls(Verb::Send, sends);
        stage.errand.kill();
        stage.trip(Verb::Send, 1, Trouble::Stalled(Hold::new()));
        stage.serve();
    }
    assert_eq!(initials(&stage.texts(HOME)), "abc");
}

fn a_message_that_is_delivered_again_is_not_run_again<D: Driver>() {
    let mut stage = Stage::<D>::start([say("Once.")]);
    let message = stage.say("go");
    stage.sees(HOME, "Once.");
    stage.ask("/new");
    stage.rest();
    stage.restart();
    stage.driver.redeliver(message);
    stage.catch_up();
    assert_eq!((stage.texts(HOME).len(), stage.count("SELECT count(*) FROM runs")), (3, 1));
}

fn kills_at_arbitrary_moments_lose_and_repeat_no_run<D: Driver>() {
    const KILLS: usize = 4;
    let mut stage = Stage::<D>::start([]);
    stage.model.otherwise(|request| say(&format!("Echo {}", request.last().text.lines().last().unwrap())));
    let rooms: Vec<_> = (1..=12).map(Room::Group).collect();
    for room in &rooms {
        stage.reply_to(*room, OWNER, &format!("hello from {room:?}"));
    }
    for round in 0..KILLS {
        stage.rest();
        let asked = stage.model.requests().len();
        rooms.iter().for_each(|room| _ = stage.tell(*room, OWNER, &format!("round{round}")));
        stage.model.request(asked + round * 3);
        stage.restart();
        rooms.iter().for_each(|room| _ = stage.sees(*room, &format!("Echo round{round}")));
    }
    assert_eq!(stage.count("SELECT count(*) FROM runs") as usize, rooms.len() * (KILLS + 1));
    for room in rooms {
        // A kill during a send repeats that message.
        let mut texts = stage.texts(room);
        assert!(texts.len() <= 1 + 2 * KILLS);
        texts.dedup();
        assert_eq!(texts.len(), 1 + KILLS);
    }
}

#[test]
fn after_a_restore_discords_history_is_not_carried_out_again() {
    let mut stage = Stage::<super::discord::Discord>::start([say("One."), say("Two."), say("Three.")]);
    stage.ask("one");
    stage.rest();
    stage.errand.cli(&["backup", "saved.zip"]).run().exits(0);
    stage.ask("two");
    stage.errand.kill();
    stage.errand.cli(&["restore", "saved.zip"]).run().exits(0);
    stage.serve();
    stage.model.serve_any_conversation();
    stage.ask("three");
    assert_eq!(
        (stage.model.last().count("three"), stage.texts(HOME)),
        (1, ["One.", "Two.", "Three."].map(String::from).to_vec())
    );
}
