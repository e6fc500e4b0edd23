//! A daemon, its model and a platform, and what people do and see there.

pub use super::driver::*;
// The model has calls too.
pub use super::driver::Call;
pub use crate::support::prelude::*;

pub const OWNER: u64 = 1001;
pub const OTHER: u64 = 2002;
pub const HOME: Room = Room::Private(OWNER);
pub const GROUP: Room = Room::Group(7);
/// Shows replies while they are being made.
pub const LIVE: &str = "edit_interval_s = 0.01";

pub struct Stage<D: Driver> {
    pub errand: Errand,
    pub model: Model,
    pub board: Board,
    pub driver: D,
}

impl<D: Driver> Stage<D> {
    /// A connected bot with one owner. It waits for no limit, and shows only finished replies.
    pub fn start(script: impl IntoIterator<Item = Reply>) -> Self {
        Self::start_with("", script)
    }

    /// `config` goes into the platform's table.
    pub fn start_with(config: &str, script: impl IntoIterator<Item = Reply>) -> Self {
        let mut stage = Self::install(script);
        stage.configure(&format!("owners = [{OWNER}]"));
        stage.configure(config);
        stage.errand.set_env(D::TOKEN_ENV, D::TOKEN);
        stage.serve();
        stage
    }

    /// With no token, no owner and no daemon yet.
    pub fn install(script: impl IntoIterator<Item = Reply>) -> Self {
        let ((errand, model), board) = (install(script), Board::default());
        model.serve_many_conversations();
        let mut stage = Self { errand, model, driver: D::start(board.clone()), board };
        stage.configure(&format!(
            "api_url = '{}'\nedit_interval_s = 3600\nmessage_interval_s = 0\ncalls_per_second = 10000\nretry_wait_s = 0.02",
            stage.driver.url()
        ));
        stage
    }

    pub fn configure(&mut self, config: &str) {
        self.errand.configure(&format!("[{}]\n{config}", D::NAME));
    }

    pub fn serve(&mut self) {
        self.errand.serve();
        self.status_when("connected");
    }

    pub fn restart(&mut self) {
        self.errand.kill();
        self.serve();
    }

    /// The daemon's status, once the bot is in this state.
    #[track_caller]
    pub fn status_when(&self, state: &str) -> Value {
        poll(state, || self.errand.status().filter(|status| status["chat"]["bots"][0]["state"] == state))
    }

    /// Where a chat's runs work unless it says otherwise.
    pub fn work(&self, name: &str) -> std::path::PathBuf {
        self.errand.user.join("errand").join(name)
    }

    /// The owner writes, in private.
    pub fn say(&self, text: &str) -> u64 {
        self.driver.post(Post::new(HOME, OWNER, text))
    }

    /// Someone writes to the bot: in a group, with a mention unless it is a command.
    pub fn tell(&self, room: Room, user: u64, text: &str) -> u64 {
        let mention = !matches!(room, Room::Private(_)) && !text.starts_with('/');
        self.driver.post(Post { mention, ..Post::new(room, user, text) })
    }

    /// The bot's next new message in the room after this is written there.
    #[track_caller]
    pub fn reply_to(&self, room: Room, user: u64, text: &str) -> String {
        let before: Vec<_> = self.shown(room).iter().map(|shown| shown.id).collect();
        self.tell(room, user, text);
        self.find(room, text, |shown| !before.contains(&shown.id)).text
    }

    #[track_caller]
    pub fn ask(&self, text: &str) -> String {
        self.reply_to(HOME, OWNER, text)
    }

    #[track_caller]
    pub fn find(&self, room: Room, what: &str, fits: impl Fn(&Shown) -> bool) -> Shown {
        let latest =
            |seen: &Seen| seen.messages.iter().rfind(|shown| shown.room == room && fits(shown)).cloned();
        self.board.wait(what, latest)
    }

    /// The latest message that holds `text`, once there is one.
    #[track_caller]
    pub fn sees(&self, room: Room, text: &str) -> Shown {
        self.find(room, text, |shown| shown.text.contains(text))
    }

    /// The latest message with this button, once there is one.
    #[track_caller]
    pub fn offered(&self, room: Room, label: &str) -> Shown {
        self.find(room, label, |shown| shown.buttons.iter().any(|(text, _)| text.starts_with(label)))
    }

    /// Returns once the press has been acknowledged.
    #[track_caller]
    pub fn press(&self, room: Room, user: u64, message: &Shown, label: &str) {
        let (_, data) =
            message.buttons.iter().find(|(text, _)| text.starts_with(label)).expect("no such button");
        let before = self.board.look(|seen| seen.acknowledged);
        self.driver.press(room, user, message, data);
        self.board.wait("an acknowledgement", |seen| (seen.acknowledged > before).then_some(()));
    }

    #[track_caller]
    pub fn choose(&self, label: &str) {
        self.press(HOME, OWNER, &self.offered(HOME, label), label);
    }

    /// What a presser was told, counted from 0.
    #[track_caller]
    pub fn note(&self, index: usize) -> String {
        self.board.wait("a note", |seen| seen.notes.get(index).cloned())
    }

    pub fn shown(&self, room: Room) -> Vec<Shown> {
        self.board.look(|seen| seen.messages.iter().filter(|shown| shown.room == room).cloned().collect())
    }

    /// The room's messages once nothing is on its way in or out.
    #[track_caller]
    pub fn texts(&self, room: Room) -> Vec<String> {
        self.rest();
        self.shown(room).into_iter().map(|shown| shown.text).collect()
    }

    pub fn count(&self, query: &str) -> i64 {
        self.errand.database().query_row(query, (), |row| row.get(0)).unwrap()
    }

    #[track_caller]
    pub fn rest(&self) {
        let unfinished =
            "SELECT (SELECT count(letter) FROM chat_inbox) + (SELECT count(parcel) FROM chat_outbox)";
        poll("the queues to empty", || (self.count(unfinished) == 0).then_some(()));
    }

    /// Returns once all that was written before has been dealt with.
    #[track_caller]
    pub fn catch_up(&self) {
        self.ask("/help");
        self.rest();
    }

    pub fn calls(&self, verb: Verb) -> Vec<Call> {
        self.board.look(|seen| seen.calls.iter().filter(|call| call.verb == verb).cloned().collect())
    }

    /// Returns once the bot has made this many calls of a kind.
    #[track_caller]
    pub fn await_calls(&self, verb: Verb, count: usize) {
        let made = |seen: &Seen| seen.calls.iter().filter(|call| call.verb == verb).count();
        self.board.wait(&format!("{count} x {verb:?}"), |seen| (made(seen) >= count).then_some(()));
    }

    /// The next call of this kind but `skip` meets trouble.
    pub fn trip(&self, verb: Verb, skip: usize, trouble: Trouble) {
        let mut count = 0;
        self.board.trouble(move |call| {
            count += usize::from(call.verb == verb);
            (call.verb == verb && count == skip + 1).then(|| trouble.clone())
        });
    }

    pub fn code(&self, args: &[&str]) -> String {
        let invitation = self.errand.cli(&[&["pair", "--json"], args].concat()).run().exits(0).json();
        invitation["code"].as_str().unwrap().into()
    }

    pub fn pair_guest(&self, user: u64) {
        assert_has(self.reply_to(Room::Private(user), user, &self.code(&["--guest"])), &["you are a guest"]);
    }
}

impl<D: Driver> Drop for Stage<D> {
    /// With `--nocapture`, or on a failure, the chats can be read as their users saw them.
    fn drop(&mut self) {
        let faults = self.board.look(|seen| {
            for Shown { room, text, buttons, file, .. } in &seen.messages {
                let buttons: String = buttons.iter().map(|(label, _)| format!(" [{label}]")).collect();
                let file = file.as_ref().map(|(name, _)| format!("<{name}>")).unwrap_or_default();
                eprintln!("--- {room:?}\n{}{file}{buttons}", errand::text::head(text, 700));
            }
            seen.faults.clone()
        });
        if !faults.is_empty() {
            eprintln!("--- the platform's faults: {faults:#?}");
            assert!(std::thread::panicking(), "the platform was misused");
        }
    }
}

pub fn png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(width, height).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

/// Three paragraphs that each need a message of their own.
pub fn three_parts<D: Driver>() -> String {
    ["a", "b", "c"].map(|letter| letter.repeat(D::MAX_TEXT * 3 / 4)).join("\n\n")
}

pub fn initials(texts: &[String]) -> String {
    texts.iter().filter_map(|text| text.chars().next()).collect()
}

/// The command on the first line of what `/sessions` lists.
pub fn session_command(list: &str) -> String {
    list.lines().next().unwrap().rsplit_once(": ").unwrap().1.trim_matches('`').into()
}
