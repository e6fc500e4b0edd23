//! What comes in besides text, and how replies go out: live, split, as files, and under limits.

use super::stage::*;

on_every_platform!(
    a_reply_shows_typing_then_grows_in_one_message,
    progress_is_one_line_that_goes_and_a_checklist_that_stays,
    a_model_switch_is_announced_and_the_broken_reply_is_withdrawn,
    a_long_reply_is_split_and_loses_nothing,
    a_very_long_reply_comes_as_a_file,
    flood_control_holds_one_chat_and_goes_on_with_the_refused_part,
    a_message_during_a_run_steers_it_and_gets_no_reply_of_its_own,
    a_failed_run_says_why,
    an_album_is_one_turn_and_a_document_can_be_read,
    a_sticker_an_edit_and_an_oversized_file_get_a_word_and_stall_nothing,
    a_blocked_bot_says_so_in_the_status_and_recovers,
    a_dropped_connection_loses_no_reply_and_leaks_no_token,
    the_model_sends_files_and_messages_to_paired_chats_once_approved,
    background_work_reports_to_its_chat,
);

fn a_reply_shows_typing_then_grows_in_one_message<D: Driver>() {
    let hold = Hold::new();
    let stage =
        Stage::<D>::start_with(LIVE, [say("Streaming **bold** <a@example.com> text").held_midway(&hold)]);
    stage.say("go");
    stage.await_calls(Verb::Typing, 1);
    let draft = stage.sees(HOME, "Streaming");
    assert_eq!(draft.text, "Streaming");
    hold.release();
    assert_eq!(stage.sees(HOME, "text").id, draft.id);
    let texts = stage.texts(HOME);
    assert_eq!(texts.len(), 1);
    assert_has(&texts[0], &["Streaming ", "bold", "a@example.com", "text"]);
}

fn progress_is_one_line_that_goes_and_a_checklist_that_stays<D: Driver>() {
    let todo = |status| {
        let items = json!([{"text": "Look", "status": "done"}, {"text": "Report", "status": status}]);
        deferred("write_todo", json!({"items": items}))
    };
    let hold = Hold::new();
    let script =
        [todo("in_progress"), say("Reading.").and_read("a.txt"), todo("done").held(&hold), say("All read.")];
    let stage = Stage::<D>::start_with(LIVE, script);
    stage.errand.write(stage.work("a.txt"), "a");
    stage.say("go");
    assert_has(stage.sees(HOME, "Step 2: read_files a.txt").text, &["☑ Look\n▶ Report\n"]);
    hold.release();
    stage.sees(HOME, "All read.");
    assert_eq!(stage.texts(HOME), ["Reading.", "☑ Look\n☑ Report", "All read."]);
}

fn a_model_switch_is_announced_and_the_broken_reply_is_withdrawn<D: Driver>() {
    let (mut stage, spare) =
        (Stage::<D>::start_with(LIVE, [say("Half an answer").cut()]), Model::start([say("Whole.")]));
    stage.errand.configure(&(spare.config("spare") + "[routing]\nselector = false"));
    stage.restart();
    stage.say("go");
    stage.sees(HOME, "Whole.");
    let texts = stage.texts(HOME);
    assert_eq!(texts.len(), 2, "{texts:?}");
    assert_has(texts.concat(), &["spare/scripted"]);
    assert_lacks(texts.concat(), "Half");
}

fn a_long_reply_is_split_and_loses_nothing<D: Driver>() {
    let replies = [
        ("😀".repeat(3000), "😀", 3000),
        (format!("```rust\n{}```", "let_a=b<c;\n".repeat(820)), "let_a=b<c;", 820),
        (">quote\n".repeat(1250), "quote", 1250),
        ("z".repeat(D::MAX_TEXT + 1), "z", D::MAX_TEXT + 1),
    ];
    let stage = Stage::<D>::start(replies.iter().map(|(text, ..)| say(text)));
    for (_, unit, count) in replies {
        stage.ask("go");
        assert_eq!(stage.texts(HOME).concat().matches(unit).count(), count, "{unit}");
    }
}

fn a_very_long_reply_comes_as_a_file<D: Driver>() {
    let text = format!("{}\n\n", "word".repeat(250)).repeat(21) + "The end.";
    let stage = Stage::<D>::start_with(LIVE, [say(&text)]);
    stage.say("go");
    let file = stage.find(HOME, "a file", |shown| shown.file.is_some()).file.unwrap();
    assert_eq!(file, ("message.md".into(), text.into_bytes()));
    assert_eq!(stage.texts(HOME).len(), 2);
}

fn flood_control_holds_one_chat_and_goes_on_with_the_refused_part<D: Driver>() {
    let stage =
        Stage::<D>::start([say(&three_parts::<D>()), say("Elsewhere."), say("Held."), say("Not held.")]);
    stage.trip(Verb::Send, 1, Trouble::RetryAfter(1));
    stage.ask("go");
    assert_eq!(initials(&stage.texts(HOME)), "abc");
    assert_eq!(stage.calls(Verb::Send).len(), 4);

    stage.trip(Verb::Send, 0, Trouble::RetryAfter(3600));
    stage.tell(GROUP, OWNER, "one");
    stage.await_calls(Verb::Send, 5);
    let in_group =
        || stage.board.look(|seen| seen.calls.iter().filter(|call| call.room == Some(GROUP)).count());
    let ended =
        |count| poll("the run", || (stage.count("SELECT count(last_seq) FROM runs") == count).then_some(()));
    stage.tell(GROUP, OWNER, "two");
    ended(3);
    let before = in_group();
    assert_eq!(stage.ask("three"), "Not held.");
    assert_eq!((in_group(), stage.calls(Verb::Send).len()), (before, 6));
}

fn a_message_during_a_run_steers_it_and_gets_no_reply_of_its_own<D: Driver>() {
    let hold = Hold::new();
    let stage = Stage::<D>::start([read("a.txt").held(&hold), say("In French, then.")]);
    stage.say("summarise a.txt");
    stage.model.request(0);
    stage.say("in French");
    poll("the second message", || (stage.count("SELECT count(*) FROM runs") == 2).then_some(()));
    hold.release();
    stage.sees(HOME, "then.");
    assert_eq!(stage.model.last().count("in French"), 1);
    assert_eq!(stage.texts(HOME), ["In French, then."]);
}

fn a_failed_run_says_why<D: Driver>() {
    let stage = Stage::<D>::start([fail(400, "the <model> has **retired**")]);
    stage.say("go");
    assert_has(stage.sees(HOME, "⚠️").text, &["the <model> has **retired**"]);
}

fn an_album_is_one_turn_and_a_document_can_be_read<D: Driver>() {
    let read_attached = computed(|request| {
        read(request.last().text.split("Attached: ").nth(1).unwrap().split(['\n', '<', ']']).next().unwrap())
    });
    let stage = Stage::<D>::start_with("album_wait_s = 2", [say("Three."), read_attached, say("Read.")]);
    let photos: Vec<_> = (1..=3).map(|size| (format!("{size}.png"), png(size, size))).collect();
    stage.driver.post(Post {
        mention: true,
        files: photos.clone(),
        ..Post::new(GROUP, OWNER, "compare these")
    });
    stage.sees(GROUP, "Three.");
    let message = stage.model.last().last().clone();
    assert_has(&message.text, &["compare these"]);
    let encoded = |(_, data): &(_, Vec<u8>)| {
        format!("data:image/png;base64,{}", base64::Engine::encode(&base64::prelude::BASE64_STANDARD, data))
    };
    assert_eq!(message.images, photos.iter().map(encoded).collect::<Vec<_>>());

    stage
        .driver
        .post(Post { files: vec![("costs.txt".into(), "tea: 3".into())], ..Post::new(HOME, OWNER, "") });
    stage.sees(HOME, "Read.");
    assert_has(stage.model.last().result(), &["tea: 3"]);
}

fn a_sticker_an_edit_and_an_oversized_file_get_a_word_and_stall_nothing<D: Driver>() {
    let stage = Stage::<D>::start([say("First."), say("Next.")]);
    let first = stage.say("frist");
    stage.sees(HOME, "First.");
    stage.driver.edit(first, "first");
    stage.sees(HOME, "your edit");
    stage.driver.post(Post { sticker: true, ..Post::new(HOME, OWNER, "") });
    stage.sees(HOME, "can't read stickers");
    let file = Post { files: vec![("film.bin".into(), vec![1])], ..Post::new(HOME, OWNER, "see this") };
    stage.driver.post(Post { stated_size: Some(900_000_000), ..file.clone() });
    stage.sees(HOME, "film.bin is too large");
    assert_eq!(stage.calls(Verb::Download).len(), 0);
    stage.board.trouble(|call| (call.verb == Verb::Download).then_some(Trouble::Dropped));
    stage.driver.post(file);
    stage.sees(HOME, "could not fetch film.bin");
    assert_eq!(stage.ask("and now?"), "Next.");
}

fn a_blocked_bot_says_so_in_the_status_and_recovers<D: Driver>() {
    let stage = Stage::<D>::start([say("Unheard."), say("In the group."), say("Heard.")]);
    stage.board.trouble(|call| (call.room == Some(HOME)).then_some(Trouble::Blocked));
    stage.say("one");
    stage.await_calls(Verb::Send, 1);
    assert_eq!(stage.reply_to(GROUP, OWNER, "two"), "In the group.");
    stage.rest();
    assert_has(&stage.status_when("connected")["problems"], &["last message to", "User1001", "failed"]);
    stage.board.trouble(|_| None);
    stage.ask("three");
    assert_eq!(stage.texts(HOME), ["Heard."]);
    assert_eq!(stage.status_when("connected")["problems"], json!([]));
}

fn a_dropped_connection_loses_no_reply_and_leaks_no_token<D: Driver>() {
    let mut stage = Stage::<D>::start([say("Through.")]);
    let mut drops = 0..4;
    stage
        .board
        .trouble(move |call| (call.verb == Verb::Send && drops.next().is_some()).then_some(Trouble::Dropped));
    stage.ask(&format!("my token is {}", D::TOKEN));
    assert_eq!(stage.texts(HOME), ["Through."]);
    assert_eq!(stage.model.last().count(D::TOKEN), 0);
    stage.errand.stop_with(Signal::TERM);
    assert_has(stage.errand.read(stage.errand.home.join("logs/errand.log")), &["a call to a chat failed"]);
    assert_eq!(stage.errand.files_holding(D::TOKEN), [] as [std::path::PathBuf; 0]);
}

fn the_model_sends_files_and_messages_to_paired_chats_once_approved<D: Driver>() {
    let send = |args| deferred("send_to_chatbot", args);
    let to_guest = computed(move |request| {
        let line = request.result().lines().find(|line| line.contains("User2002")).unwrap();
        let id = line.rsplit(' ').next().unwrap().trim_end_matches(')');
        send(json!({"chat": id, "text": "Dinner is at **8**."}))
    });
    let script = [
        send(json!({"file": "chart.png"})),
        send(json!({"file": "data.csv"})),
        send(json!({"file": "key.txt"})),
    ];
    let stage = Stage::<D>::start(script.into_iter().chain([
        say("Sent."),
        deferred("list_chatbot", json!({})),
        to_guest,
        say("Told."),
    ]));
    stage.pair_guest(OTHER);
    stage.errand.write(stage.work("chart.png"), png(4, 4));
    stage.errand.write(stage.work("data.csv"), "a,b\r\n");
    stage.errand.write(stage.work("key.txt"), D::TOKEN);
    stage.say("send me the files");
    assert_has(stage.offered(HOME, "Always").text, &["chart.png", "User1001"]);
    stage.choose("Always");
    stage.sees(HOME, "Sent.");
    assert_has(stage.model.last().result(), &["keys or tokens", "not sent"]);
    let files: Vec<_> = stage.shown(HOME).into_iter().filter_map(|shown| shown.file).collect();
    assert_eq!(files, [("chart.png".into(), png(4, 4)), ("data.csv".into(), b"a,b\r\n".into())]);

    let run = stage.errand.send("tell my guest");
    assert_has(run.question(), &["a guest", "Dinner is at"]);
    assert_eq!(stage.errand.decide(&run, "approve").done(), "Told.");
    assert_has(stage.model.last().result(), &["was sent"]);
    assert_has(stage.texts(Room::Private(OTHER)).last().unwrap(), &["Dinner is at", "8"]);
}

fn background_work_reports_to_its_chat<D: Driver>() {
    let stage = Stage::<D>::start([]);
    let job =
        json!({"argv": ["sh", "-c", "read line < gate; echo $line"], "objective": "wait", "next": "tell"});
    stage.model.then([deferred("background_command", job), say("Started."), say("It has finished.")]);
    stage.errand.write(stage.work("other"), "");
    assert!(std::process::Command::new("mkfifo").arg(stage.work("gate")).status().unwrap().success());
    stage.say("wait for the gate");
    stage.choose("Approve");
    stage.sees(HOME, "Started.");
    stage.rest();
    stage.errand.write(stage.work("gate"), "opened\n");
    stage.sees(HOME, "It has finished.");
    assert_has(&stage.model.last().last().text, &["opened"]);
}
