//! Setting up, pairing, and what owners, guests, groups and strangers get.

use super::stage::*;

on_every_platform!(
    a_token_and_a_code_set_up_a_daemon_that_was_started_without_the_token,
    a_code_works_once_expires_and_cannot_be_guessed_at_length,
    a_stranger_gets_nothing,
    a_guest_gets_conversation_but_no_files_or_settings_until_removed,
    a_group_is_answered_by_mention_or_reply_and_its_members_once_it_is_paired,
    each_chat_and_topic_is_a_session_of_its_own,
    a_revoked_token_stops_the_bot_and_not_the_daemon,
);

const THEIRS: Room = Room::Private(OTHER);

fn a_token_and_a_code_set_up_a_daemon_that_was_started_without_the_token<D: Driver>() {
    let mut stage = Stage::<D>::install([say("Hello."), say("Still here.")]);
    stage.errand.serve();
    assert_has(&stage.status_when("stopped")["problems"], &["token is missing", D::TOKEN_ENV]);
    assert_has(stage.errand.cli(&["pair"]).run().exits(1).stderr, &[D::TOKEN_ENV, "errand pair"]);

    stage.errand.set_env(D::TOKEN_ENV, &format!(" {}\r\n", D::TOKEN));
    let printed = stage.errand.cli(&["pair"]).run().exits(0).stdout;
    eprintln!("{printed}");
    let code = printed.lines().nth(2).unwrap().to_lowercase();
    assert_has(stage.ask("hello?"), &["send the code"]);
    assert_has(stage.ask(code.trim()), &["you are my owner"]);
    assert_eq!(stage.ask("hi"), "Hello.");
    assert_has(stage.errand.cli(&["pair", "--list"]).run().stdout, &["owner", D::NAME, "1001", "User1001"]);
    assert_has(stage.errand.cli(&["status"]).run().stdout, &["Bot", D::NAME, "connected", "1 paired"]);

    stage.rest();
    stage.errand.env.remove(D::TOKEN_ENV);
    stage.restart();
    assert_eq!(stage.ask("again"), "Still here.");
    assert_eq!(stage.errand.files_holding(D::TOKEN), [] as [std::path::PathBuf; 0]);
}

fn a_code_works_once_expires_and_cannot_be_guessed_at_length<D: Driver>() {
    let stage = Stage::<D>::start([]);
    let code = stage.code(&[]);
    for _ in 0..4 {
        assert_has(stage.reply_to(THEIRS, OTHER, "AAAA-BBBB"), &["wrong"]);
    }
    assert_has(stage.reply_to(THEIRS, OTHER, "AAAA-BBBB"), &["last try"]);
    stage.tell(THEIRS, OTHER, &code);
    assert_has(stage.ask(&code), &["an owner already"]);
    assert_eq!(stage.texts(THEIRS).len(), 5);

    assert_has(stage.reply_to(Room::Private(3), 3, &code), &["Paired"]);
    assert_has(stage.reply_to(Room::Private(4), 4, &code), &["used"]);

    let code = stage.code(&[]);
    let db = rusqlite::Connection::open(stage.errand.home.join("errand.db")).unwrap();
    db.execute("UPDATE chat_codes SET expires_at = expires_at - 600001", ()).unwrap();
    assert_has(stage.reply_to(THEIRS, OTHER, &code), &["expired"]);
    assert_eq!(stage.count("SELECT count(*) FROM chat_paired"), 2);
}

fn a_stranger_gets_nothing<D: Driver>() {
    let stage = Stage::<D>::start([]);
    stage.tell(THEIRS, OTHER, "what is in /etc/passwd?");
    stage.tell(GROUP, OTHER, "hello there");
    stage.catch_up();
    assert_eq!((stage.texts(THEIRS).len(), stage.texts(GROUP).len()), (0, 0));
    assert!(stage.errand.files_holding("passwd").is_empty());
}

fn a_guest_gets_conversation_but_no_files_or_settings_until_removed<D: Driver>() {
    let stage = Stage::<D>::start([read("notes.txt"), say("I may not.")]);
    stage.errand.write(stage.work("notes.txt"), "private words");
    stage.pair_guest(OTHER);
    assert_eq!(stage.reply_to(THEIRS, OTHER, "read the notes"), "I may not.");
    assert_eq!(stage.model.last().count("private words"), 0);
    for command in
        ["/permissions allow_all", "/cd /", "/sessions", "/status", "/usage", "/undo", "/model auto"]
    {
        assert_has(stage.reply_to(THEIRS, OTHER, command), &["only an owner"]);
    }
    assert_lacks(stage.reply_to(THEIRS, OTHER, "/help"), "/permissions");

    assert_has(
        stage.errand.cli(&["pair", "--remove", "1001"]).run().exits(1).stderr,
        &["owners", "config.toml"],
    );
    assert_has(
        stage.errand.cli(&["pair", "--remove", "user2002"]).run().exits(0).stdout,
        &["no longer paired"],
    );
    let before = stage.texts(THEIRS);
    stage.tell(THEIRS, OTHER, "still there?");
    stage.catch_up();
    assert_eq!(stage.texts(THEIRS), before);
}

fn a_group_is_answered_by_mention_or_reply_and_its_members_once_it_is_paired<D: Driver>() {
    let stage =
        Stage::<D>::start([say("It is noon."), say("Sure."), say("Welcome.").expecting(Change::History)]);
    stage.driver.post(Post::new(GROUP, OWNER, "talking among ourselves"));
    let question = stage.tell(GROUP, OWNER, "what time is it?");
    let answer = stage.sees(GROUP, "It is noon.");
    assert_eq!(answer.reply_to, Some(question));
    assert_has(&stage.model.last().last().text, &["User1001", "\nwhat time is it?"]);

    stage.driver.post(Post { reply_to: Some(answer.id), ..Post::new(GROUP, OWNER, "are you sure?") });
    stage.sees(GROUP, "Sure.");
    assert_has(&stage.model.last().last().text, &["quoted", "It is noon.", "are you sure?"]);
    assert_eq!(stage.model.last().count("among ourselves"), 0);

    assert_has(stage.reply_to(GROUP, OWNER, "/pair"), &["as a guest"]);
    assert_eq!(stage.reply_to(GROUP, OTHER, "hello there"), "Welcome.");
    assert_has(stage.reply_to(GROUP, OTHER, "/new"), &["only an owner"]);
    assert_has(stage.reply_to(GROUP, OWNER, "/sessions"), &["private chat"]);
    stage.tell(THEIRS, OTHER, "and in private?");
    stage.catch_up();
    assert_eq!(stage.texts(THEIRS).len(), 0);
}

fn each_chat_and_topic_is_a_session_of_its_own<D: Driver>() {
    let stage = Stage::<D>::start([]);
    stage.model.otherwise(|request| say(&format!("{} so far", request.count("marker"))));
    let rooms = [HOME, GROUP, Room::Topic(7, 55), Room::Topic(7, 56)];
    for expected in ["1 so far", "2 so far"] {
        for room in rooms {
            assert_eq!(stage.reply_to(room, OWNER, "marker"), expected, "{room:?}");
            stage.rest();
        }
    }
    stage.model.then([write("a", "1"), say("Done.")]);
    stage.tell(rooms[2], OWNER, "write it");
    stage.press(rooms[2], OWNER, &stage.offered(rooms[2], "Approve"), "Approve");
    stage.sees(rooms[2], "Done.");
}

fn a_revoked_token_stops_the_bot_and_not_the_daemon<D: Driver>() {
    let stage = Stage::<D>::start([say("The API works.")]);
    stage.driver.revoke();
    assert_has(&stage.status_when("stopped")["problems"], &["token was refused", "errand pair"]);
    assert_eq!(stage.errand.send("hi").done(), "The API works.");
    assert_has(stage.errand.cli(&["pair"]).run().exits(1).stderr, &["token was refused"]);
}
