//! What the suite needs of a platform's mock: a way to act as people, and a record of what they see.

use crate::support::wait::{Hold, wait_for};
use std::sync::Arc;
use tokio::sync::watch;

/// A strict mock of one platform. What people do while no bot is connected is kept, as the real
/// platform keeps it.
pub trait Driver: Sized {
    /// Its table in `config.toml`.
    const NAME: &str;
    const TOKEN_ENV: &str;
    /// The one token that it accepts.
    const TOKEN: &str;
    /// The longest message, in UTF-16 units as a reader sees them.
    const MAX_TEXT: usize;

    fn start(board: Board) -> Self;
    /// For `api_url`.
    fn url(&self) -> String;
    /// Returns the id of the message. Text that starts with a registered command goes as a command.
    fn post(&self, post: Post) -> u64;
    /// Changes the text of a message that `post` made.
    fn edit(&self, id: u64, text: &str);
    /// Presses a button of `message`, though it may have been removed since, as if in `room`.
    fn press(&self, room: Room, user: u64, message: &Shown, data: &str);
    /// Delivers the message `id` once more, as after an acknowledgement that was lost.
    fn redeliver(&self, id: u64);
    /// From now on the token is refused, on open connections too.
    fn revoke(&self);
}

/// The mock maps these to ids of its own. Users' ids are used as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Room {
    /// With this user.
    Private(u64),
    Group(u64),
    /// A forum topic or thread of this group.
    Topic(u64, u64),
}

#[derive(Clone, Debug)]
pub struct Post {
    pub room: Room,
    /// Named `User<id>`.
    pub user: u64,
    pub text: String,
    /// Whether it begins with a mention of the bot.
    pub mention: bool,
    /// A message of the bot's or of a person's.
    pub reply_to: Option<u64>,
    /// Names and contents. Several make an album; `.png` and `.jpg` go as photos.
    pub files: Vec<(String, Vec<u8>)>,
    /// The size that the platform states for each file, if not its real one.
    pub stated_size: Option<u64>,
    pub sticker: bool,
    /// Whether its one file is a voice message.
    pub voice: bool,
}

impl Post {
    pub fn new(room: Room, user: u64, text: &str) -> Self {
        let (mention, reply_to, files, stated_size, sticker, voice) = Default::default();
        Self { room, user, text: text.into(), mention, reply_to, files, stated_size, sticker, voice }
    }
}

/// A message of the bot's, as it stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Shown {
    pub id: u64,
    pub room: Room,
    /// As a reader sees it, without markup.
    pub text: String,
    /// As it was sent.
    pub raw: String,
    /// Labels and data.
    pub buttons: Vec<(String, String)>,
    pub file: Option<(String, Vec<u8>)>,
    pub reply_to: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Send,
    Edit,
    Delete,
    File,
    Typing,
    Download,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub verb: Verb,
    /// `None` for a download.
    pub room: Option<Room>,
    /// As it was sent; empty if it has no text.
    pub raw: String,
}

/// What a test has the platform do instead of carrying out a call.
#[derive(Clone)]
pub enum Trouble {
    /// 429, with this many seconds.
    RetryAfter(u32),
    /// The bot may not write there.
    Blocked,
    /// 502.
    Outage,
    /// The connection drops.
    Dropped,
    /// No answer until released, and then the connection drops.
    Stalled(Hold),
    /// As `Stalled`, but the call is carried out. Only Discord's mock tells the two apart.
    Unanswered(Hold),
}

type Rule = Box<dyn FnMut(&Call) -> Option<Trouble> + Send + Sync>;

/// The mock writes this, and tests wait on it.
#[derive(Default)]
pub struct Seen {
    /// Oldest first. An edit changes one in place, and a deletion removes it.
    pub messages: Vec<Shown>,
    /// Every valid call, those that met trouble too. [`Board::admit`] adds them.
    pub calls: Vec<Call>,
    /// What only the presser of a button was told.
    pub notes: Vec<String>,
    /// How many presses were acknowledged.
    pub acknowledged: usize,
    /// The names of the registered commands.
    pub commands: Vec<String>,
    /// Requests that the real platform would refuse, or that are unsafe. Any fails the test.
    pub faults: Vec<String>,
    rule: Option<Rule>,
}

#[derive(Clone, Default)]
pub struct Board(Arc<watch::Sender<Seen>>);

impl Board {
    /// For the mock: records a call, and says what is to happen instead of it.
    pub fn admit(&self, call: Call) -> Option<Trouble> {
        self.change(|seen| {
            let trouble = seen.rule.as_mut().and_then(|rule| rule(&call));
            seen.calls.push(call);
            trouble
        })
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut Seen) -> T) -> T {
        let mut result = None;
        self.0.send_modify(|seen| result = Some(change(seen)));
        result.unwrap()
    }

    pub fn look<T>(&self, look: impl FnOnce(&Seen) -> T) -> T {
        look(&self.0.borrow())
    }

    /// Replaces the rule that decides which calls meet trouble.
    pub fn trouble(&self, rule: impl FnMut(&Call) -> Option<Trouble> + Send + Sync + 'static) {
        self.change(|seen| seen.rule = Some(Box::new(rule)));
    }

    #[track_caller]
    pub fn wait<T>(&self, what: &str, mut look: impl FnMut(&Seen) -> Option<T>) -> T {
        let (mut seen, mut found) = (self.0.subscribe(), None);
        let is_there = |seen: &Seen| {
            found = look(seen);
            found.is_some()
        };
        drop(wait_for(what, seen.wait_for(is_there)));
        found.unwrap()
    }
}
