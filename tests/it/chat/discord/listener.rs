//! The listener alone against the mock, for what only Discord does.

use super::objects::{self, BOT_ROLE};
use super::*;
use crate::chat::driver::Trouble;
use crate::support::loopback::whole_response;
use crate::support::wait::PATIENCE;
use errand::frontends::chat::platform::{
    Access, Address, Arrival, Button, CommandHelp, Fault, Format, Group, Inlet, Message, MessageId, Outgoing,
    Place, Platform, RemoteFile, Upload,
};
use errand::frontends::discord::KIND;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

const HOME: Room = Room::Private(1);
const COMMANDS: &[CommandHelp] =
    &[CommandHelp { name: "model", about: "Pick a model", argument: Some("Its name") }];

struct Recorder {
    arrivals: mpsc::UnboundedSender<Arrival>,
    known: Vec<(Place, MessageId)>,
    connections: watch::Sender<usize>,
}

#[async_trait::async_trait]
impl Inlet for Recorder {
    fn connected(&self, _: String, _: Option<String>) {
        self.connections.send_modify(|count| *count += 1);
    }

    fn reconnecting(&self, _: String) {}

    async fn take(&self, arrivals: Vec<Arrival>) -> Result<(), Fault> {
        let store =
            |arrival| self.arrivals.send(arrival).map_err(|_| Fault::Unreachable("not stored".into()));
        arrivals.into_iter().try_for_each(store)
    }

    async fn last_seen(&self) -> Result<Vec<(Place, MessageId)>, Fault> {
        Ok(self.known.clone())
    }
}

struct Rig {
    mock: Discord,
    board: Board,
    bot: Arc<dyn Platform>,
}

struct Listening {
    task: JoinHandle<Fault>,
    arrivals: mpsc::UnboundedReceiver<Arrival>,
    connections: watch::Receiver<usize>,
}

impl Rig {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(adjust: impl FnOnce(&mut Access)) -> Self {
        let board = Board::default();
        let mock = Discord::start(board.clone());
        let (token, api_url) = (Discord::TOKEN.into(), Some(mock.url().parse().unwrap()));
        let mut access = Access { token, api_url, network: Default::default(), patience: PATIENCE };
        adjust(&mut access);
        Self { bot: (KIND.open)(access).unwrap(), mock, board }
    }

    fn change<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        self.mock.world.change(change)
    }

    fn place(&self, room: Room) -> Place {
        let address = Address { chat: self.change(|world| world.channel(room)).to_string(), topic: None };
        Place { address, group: objects::guild_id(room).map(|id| Group { id, title: String::new() }) }
    }

    /// Listens as a bot that has seen `known` rooms up to now, or up to the given message.
    fn listen(&self, known: &[(Room, u64)]) -> Listening {
        let known = known.iter().map(|(room, last)| (self.place(*room), last.to_string())).collect();
        let ((sender, arrivals), (count, connections)) = (mpsc::unbounded_channel(), watch::channel(0));
        let (bot, inlet) =
            (self.bot.clone(), Arc::new(Recorder { arrivals: sender, known, connections: count }));
        Listening {
            task: RUNTIME.spawn(async move { bot.listen(COMMANDS, inlet).await }),
            arrivals,
            connections,
        }
    }

    fn connect(&self) -> Listening {
        self.listen(&[]).connected(1)
    }

    fn say(&self, room: Room, text: &str) -> u64 {
        self.mock.post(Post::new(room, 1, text))
    }

    fn send(&self, room: Room, message: &Outgoing) -> Result<MessageId, Fault> {
        wait_for("a send", self.bot.send(&self.place(room).address, message))
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let faults = self.board.look(|seen| seen.faults.clone());
        assert!(faults.is_empty() || std::thread::panicking(), "{faults:#?}");
    }
}

impl Listening {
    #[track_caller]
    fn connected(mut self, times: usize) -> Self {
        if wait_for("the connection", self.connections.wait_for(|&count| count >= times)).is_err() {
            panic!("{:?}", self.fault());
        }
        self
    }

    #[track_caller]
    fn message(&mut self) -> Message {
        match wait_for("a message", self.arrivals.recv()) {
            Some(Arrival::Message(message)) => message,
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    fn fault(&mut self) -> Fault {
        wait_for("the listener to fail", &mut self.task).unwrap()
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn plain(text: &str) -> Outgoing {
    let (buttons, reply_to, silent, nonce) = Default::default();
    Outgoing { text: text.into(), format: Format::Plain, buttons, reply_to, silent, nonce }
}

#[test]
fn a_burst_of_messages_keeps_its_order() {
    let rig = Rig::new();
    let mut bot = rig.connect();
    let sent: Vec<_> = (0..300).map(|number| rig.say(HOME, &number.to_string()).to_string()).collect();
    assert_eq!(sent.iter().map(|_| bot.message().key).collect::<Vec<_>>(), sent);
}

#[test]
fn a_new_session_reads_what_was_missed_page_by_page_before_anything_new() {
    let (rig, thread) = (Rig::new(), Room::Topic(1, 5));
    let last = rig.say(thread, "seen");
    (0..250).for_each(|number| _ = rig.say(thread, &number.to_string()));
    rig.change(|world| world.rest.history_trouble.insert(thread, Trouble::Outage));
    let mut bot = rig.listen(&[(thread, last)]).connected(1);

    // While one channel's history is out of reach, only that channel waits.
    rig.say(thread, "new");
    rig.say(HOME, "elsewhere");
    assert_eq!(bot.message().text, "elsewhere");
    rig.change(|world| world.rest.history_trouble.clear());
    for text in (0..250).map(|number| number.to_string()).chain(["new".into()]) {
        let message = bot.message();
        assert_eq!((message.text, message.addressed), (text, false));
        assert_eq!(message.place.group.map(|group| group.id), objects::guild_id(thread));
    }
}

#[test]
fn a_missed_mention_of_the_bots_role_counts_however_late_its_server_is_described() {
    let (rig, room) = (Rig::new(), Room::Group(1));
    rig.change(|world| {
        world.gateway.withholds_servers = true;
        let post = Post::new(room, 1, &format!("<@&{BOT_ROLE}> by role"));
        world.write(&post, |message| message["mention_roles"] = json!([BOT_ROLE.to_string()]));
    });
    rig.say(HOME, "elsewhere");
    let mut bot = rig.listen(&[(room, 2), (HOME, 1)]);
    assert_eq!(bot.message().text, "elsewhere");
    rig.change(World::describe_servers);
    let missed = bot.message();
    assert_eq!((&*missed.text, missed.addressed), ("by role", true));
}

#[test]
fn a_command_that_could_not_be_stored_is_not_echoed() {
    let rig = Rig::new();
    let mut bot = rig.connect();
    bot.arrivals.close();
    let id = rig.say(HOME, "/model my_model");
    assert_eq!(bot.fault(), Fault::Unreachable("not stored".into()));
    assert!(!rig.change(|world| world.interactions[&id].is_acknowledged));
}

#[test]
fn a_garbled_page_of_history_is_read_again() {
    let rig = Rig::new();
    let last = rig.say(HOME, "seen");
    rig.say(HOME, "missed");
    rig.change(|world| world.rest.garbles_next_history = true);
    assert_eq!(rig.listen(&[(HOME, last)]).connected(1).message().text, "missed");
}

#[test]
fn a_channel_whose_history_is_closed_is_still_heard() {
    let rig = Rig::new();
    rig.change(|world| world.rest.history_trouble.insert(HOME, Trouble::Blocked));
    let mut bot = rig.listen(&[(HOME, 1)]).connected(1);
    rig.say(HOME, "hello");
    assert_eq!(bot.message().text, "hello");
}

#[test]
fn however_a_connection_ends_it_is_resumed_with_what_was_missed() {
    use tokio_tungstenite::tungstenite::Message as Frame;
    let endings: [fn(&mut gateway::State); 5] = [
        |gateway| gateway.close(None),
        |gateway| gateway.close(Some(4000)),
        |gateway| gateway.close(Some(4003)),
        |gateway| gateway.end_with(Frame::Close(None)),
        |gateway| gateway.end_with(Frame::text(r#"{"op":7,"d":null}"#)),
    ];
    let rig = Rig::new();
    let mut bot = rig.connect();
    for (number, end) in endings.into_iter().enumerate() {
        rig.change(|world| end(&mut world.gateway));
        let missed = rig.say(Room::Private(number as u64 + 1), "meanwhile");
        assert_eq!(bot.message().key, missed.to_string());
        bot = bot.connected(number + 2);
    }
    assert_eq!(rig.change(|world| (world.gateway.identified, world.gateway.resume_attempts)), (1, 5));
}

#[test]
fn a_session_that_cannot_be_resumed_is_given_up_after_three_attempts() {
    let rig = Rig::new();
    let mut bot = rig.connect();
    rig.change(|world| {
        world.gateway.refuses_resume = Some(4000);
        world.gateway.close(Some(4000));
    });
    assert_eq!(bot.fault(), Fault::Unreachable("the session cannot be resumed".into()));
    assert_eq!(rig.change(|world| world.gateway.resume_attempts), 3);
}

#[test]
fn a_gateway_that_falls_silent_is_given_up_and_the_next_starts_clean() {
    let rig = Rig::with(|access| access.patience = Duration::from_secs(3));
    rig.change(|world| world.gateway.withheld_hellos = 1);
    assert_eq!(rig.listen(&[]).fault(), Fault::Unreachable("the gateway does not answer".into()));

    rig.change(|world| (world.gateway.heartbeat, world.gateway.withheld_acks) = (Some(400), 1));
    assert_eq!(rig.connect().fault(), Fault::Unreachable("the gateway ended the session".into()));

    let mut bot = rig.connect();
    rig.mock.wait("two heartbeats", |world| world.gateway.acks >= 2);
    rig.say(HOME, "hello");
    assert_eq!(bot.message().text, "hello");
}

#[test]
fn a_bad_token_and_a_missing_intent_are_named() {
    let names_intent =
        |fault| matches!(fault, Fault::Misconfigured(why) if why.contains("Message Content Intent"));
    assert_eq!(Rig::with(|access| access.token = "wrong".into()).listen(&[]).fault(), Fault::Revoked);
    Rig::with(|access| access.token = format!(" Bot {}\r\n", Discord::TOKEN)).connect();

    let rig = Rig::new();
    rig.change(|world| world.lacks_intent = true);
    assert!(names_intent(rig.listen(&[]).fault()));
    assert_eq!(rig.change(|world| world.gateway.identified), 0);
    rig.change(|world| (world.lacks_intent, world.gateway.refuses_identify) = (false, Some(4014)));
    assert!(names_intent(rig.listen(&[]).fault()));
    rig.change(|world| world.gateway.refuses_identify = Some(4004));
    assert_eq!(rig.listen(&[]).fault(), Fault::Revoked);
}

#[test]
fn with_api_url_set_no_other_host_is_reached() {
    static REQUESTS: AtomicUsize = AtomicUsize::new(0);
    let other = Loopback::start(|_| {
        REQUESTS.fetch_add(1, Ordering::SeqCst);
        whole_response(200, "text/plain", "")
    });
    let (rig, elsewhere) = (Rig::new(), other.url.replace("127.0.0.1", "localhost"));
    rig.change(|world| world.gateway.advertised = Some(elsewhere.replace("http", "ws")));
    assert!(matches!(rig.listen(&[]).fault(), Fault::Misconfigured(why) if why.contains("api_url")));
    let file = RemoteFile { name: "a".into(), size: None, handle: elsewhere, voice: false };
    assert!(matches!(wait_for("a refusal", rig.bot.download(&file, 10)), Err(Fault::Refused(_))));
    assert_eq!(REQUESTS.load(Ordering::SeqCst), 0);
}

#[test]
fn both_the_api_and_the_gateway_go_through_the_proxy() {
    static TARGETS: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let proxy = Loopback::start(|request| {
        TARGETS.lock().unwrap().push(request.path.clone());
        let limit = json!({ "total": 1000, "remaining": 999, "reset_after": 1, "max_concurrency": 1 });
        let origin = request.path.split("/api").next().unwrap().replace("http", "ws");
        let gateway = json!({ "url": origin, "shards": 1, "session_start_limit": limit });
        let body = if request.path.ends_with("/bot") { gateway } else { objects::application(1 << 19) };
        whole_response(200, "application/json", body.to_string())
    });
    let rig =
        Rig::with(|access| access.network = toml::from_str(&format!("proxy = '{}'", proxy.url)).unwrap());
    assert_eq!(rig.listen(&[]).fault(), Fault::Unreachable("the gateway answered 200 OK".into()));
    let targets = TARGETS.lock().unwrap();
    assert_eq!((targets.len(), &targets[3]), (4, &format!("{}/?v=10&encoding=json", rig.mock.url())));
}

#[test]
fn in_a_server_the_bot_is_addressed_by_its_name_its_role_or_a_reply() {
    let (rig, room) = (Rig::new(), Room::Group(1));
    let mut bot = rig.connect();
    let own = rig.send(room, &plain("mine")).unwrap().parse().ok();
    let write = |text: &str, field: &str, value: Value| {
        rig.change(|world| world.write(&Post::new(room, 1, text), |message| message[field] = value));
    };
    write("a notice of a pin", "type", 6.into());
    write("from a webhook", "webhook_id", "5".into());
    write("ask <@!2>", "mentions", json!([objects::user(2)]));
    write(&format!("<@&{BOT_ROLE}> by role"), "mention_roles", json!([BOT_ROLE.to_string()]));
    rig.mock.post(Post { mention: true, ..Post::new(room, 1, "by name") });
    rig.mock.post(Post { reply_to: own, ..Post::new(room, 1, "by reply") });
    for (text, addressed, quote) in [
        ("ask @User2", false, None),
        ("by role", true, None),
        ("by name", true, None),
        ("by reply", true, Some("mine")),
    ] {
        let message = bot.message();
        assert_eq!((&*message.text, message.addressed, message.quote.as_deref()), (text, addressed, quote));
        assert_eq!(message.place.group.unwrap().title, "A server");
    }
}

#[test]
fn a_preview_is_no_edit_and_a_forward_is_a_quotation() {
    let rig = Rig::new();
    let mut bot = rig.connect();
    let id = rig.say(HOME, "first");
    rig.change(|world| world.announce("MESSAGE_UPDATE", id));
    rig.mock.edit(id, "second");
    let (first, second) = (bot.message(), bot.message());
    assert_eq!((&*second.text, second.edited, &second.id), ("second", true, &first.id));
    assert_ne!(first.key, second.key);

    let snapshots = json!([{ "message": objects::message(1, 1, 2, "passed on") }]);
    rig.change(|world| {
        world.write(&Post::new(HOME, 1, ""), |message| message["message_snapshots"] = snapshots)
    });
    assert_eq!(bot.message().quote.unwrap(), "passed on");
}

#[test]
fn a_command_from_the_menu_is_acknowledged_and_written_out() {
    let rig = Rig::new();
    let mut bot = rig.connect();
    let id = rig.say(Room::Group(1), "/model my_model");
    let command = bot.message();
    assert_eq!(
        (&*command.text, command.id, command.addressed, &*command.from.id),
        ("/model my_model", None, true, "1")
    );
    rig.mock.wait("the acknowledgement", |world| world.interactions[&id].is_acknowledged);
}

#[test]
fn a_button_or_a_choice_from_a_list_is_acknowledged_before_it_is_passed_on() {
    let rig = Rig::new();
    let mut bot = rig.connect();
    for (number, count) in [7, 25].into_iter().enumerate() {
        let buttons = (0..count).map(|n| Button { label: "я".repeat(40), data: format!("d{n}") }).collect();
        let id = rig.send(HOME, &Outgoing { buttons, ..plain("Which?") }).unwrap();
        let shown = rig.board.look(|seen| seen.messages[number].clone());
        assert_eq!(shown.buttons.len(), count);
        rig.mock.press(HOME, 1, &shown, "d6");
        let Some(Arrival::Press(press)) = wait_for("the press", bot.arrivals.recv()) else { panic!() };
        assert_eq!((&*press.data, rig.board.look(|seen| seen.acknowledged)), ("d6", number + 1));

        wait_for("the note", rig.bot.answer_press(&press.receipt, Some("*Not* @everyone"))).unwrap();
        wait_for("the edit", rig.bot.edit(&press.address, &id, &plain("Done"))).unwrap();
        rig.board.look(|seen| {
            assert_eq!((&*seen.notes[number], seen.messages[number].buttons.len()), ("*Not* @everyone", 0));
        });
    }
}

#[test]
fn no_call_is_sent_to_an_empty_bucket() {
    let rig = Rig::new();
    rig.change(|world| world.rest.bucket_size = Some(1));
    let pause = (0..50).find_map(|_| rig.send(HOME, &plain("a")).err());
    assert!(matches!(pause, Some(Fault::RetryAfter(pause)) if pause < Duration::from_secs(2)));
    rig.send(Room::Private(2), &plain("b")).unwrap();
    assert_eq!(rig.change(|world| world.rest.overdrawn), 0);

    rig.board.trouble(|_| Some(Trouble::RetryAfter(35)));
    assert_eq!(rig.send(Room::Private(3), &plain("c")), Err(Fault::RetryAfter(Duration::from_secs(35))));
}

#[test]
fn a_reply_that_the_bot_may_not_thread_is_sent_all_the_same() {
    let rig = Rig::new();
    rig.change(|world| world.rest.lacks_history = true);
    rig.send(HOME, &Outgoing { reply_to: Some(rig.say(HOME, "hi").to_string()), ..plain("hello") }).unwrap();
    assert_eq!(
        rig.board.look(|seen| seen.messages.iter().map(|shown| shown.reply_to).collect::<Vec<_>>()),
        [None]
    );
}

#[test]
fn files_pass_both_ways_unchanged_and_a_false_size_does_not_pass_the_limit() {
    let (rig, data) = (Rig::new(), Vec::from_iter(0..=255u8));
    let mut bot = rig.connect();
    rig.mock.post(Post {
        files: vec![("a.bin".into(), data.clone())],
        stated_size: Some(1),
        ..Post::new(HOME, 1, "")
    });
    let message = bot.message();
    let download = |max| wait_for("the file", rig.bot.download(&message.files[0], max));
    assert_eq!((download(256), download(255)), (Ok(data.clone()), Err(Fault::TooLarge)));

    let upload = Upload { name: "résumé \"1\".bin".into(), data: data.clone().into() };
    for _ in 0..2 {
        wait_for("the upload", rig.bot.send_file(&message.place.address, &upload, Some("once"))).unwrap();
    }
    let files: Vec<_> = rig.board.look(|seen| seen.messages.iter().map(|it| it.file.clone()).collect());
    assert_eq!(files, [Some((upload.name, data))]);
}
