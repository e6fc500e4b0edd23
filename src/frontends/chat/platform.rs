//! The seam between a chat platform and everything that the platforms share.
//!
//! A platform only translates. It keeps no queue, never retries or waits out a limit, and decides
//! nothing about people: it reports what arrives, does what it is told once, and classifies failure.

use super::markdown::Dialect;
use crate::config::{ChatConfig, NetworkConfig};
use crate::protocol::Origin;
use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;

/// What is known of a platform before it is connected. Each has one, listed in `chat::KINDS`.
pub struct Kind {
    /// Its table in `config.toml`, and its name in the database and the status.
    pub name: &'static str,
    /// Its name for people.
    pub title: &'static str,
    /// The start of its origins and session ids.
    pub prefix: &'static str,
    /// The default of `token_env`.
    pub token_env: &'static str,
    /// Where its tokens come from; completes "Get a token from ...".
    pub token_source: &'static str,
    pub dialect: Dialect,
    /// The largest file that a bot may fetch, and send.
    pub max_download: u64,
    pub max_upload: u64,
    /// How often "typing" must be repeated to stay visible.
    pub typing_every: Duration,
    pub pace: Pace,
    /// Makes the client, without touching the network. The error is for the status.
    pub open: fn(Access) -> Result<Arc<dyn Platform>, String>,
}

impl Kind {
    /// The variable, or the stored secret, that holds its token.
    pub fn variable(&self, config: Option<&ChatConfig>) -> String {
        config.and_then(|config| config.token_env.as_ref()).map_or(self.token_env, |name| &name.0).into()
    }

    pub fn advice(&self, config: Option<&ChatConfig>) -> String {
        let Self { token_source, name, .. } = self;
        format!(
            "Get a token from {token_source}, put it in {}, and run `errand pair {name}`.",
            self.variable(config)
        )
    }
}

/// The platform's published rate limits.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The sustained time between messages or edits in one chat. A burst of three is assumed to pass.
    pub private: Duration,
    pub group: Duration,
    /// Calls of any sort, over all chats.
    pub per_second: u32,
}

pub struct Access {
    pub token: String,
    /// Replaces the platform's own server.
    pub api_url: Option<url::Url>,
    /// For `net::trusted_client`.
    pub network: NetworkConfig,
    /// How long a connection may stay silent before it is taken for dead.
    pub patience: Duration,
}

#[async_trait]
pub trait Platform: Send + Sync {
    /// Connects, registers `commands`, calls [`Inlet::connected`], and passes on what arrives until the
    /// connection fails. It is called again after a growing pause, without end, unless the fault is
    /// `Revoked`. Dropping the future disconnects.
    async fn listen(&self, commands: &[CommandHelp], inlet: Arc<dyn Inlet>) -> Fault;

    /// Notifies nobody whom the text mentions, and shows no link preview, which would fetch a URL
    /// that a model composed.
    async fn send(&self, to: &Address, message: &Outgoing) -> Result<MessageId, Fault>;

    /// Replaces both text and buttons, so no buttons removes them. No change is a success.
    async fn edit(&self, at: &Address, id: &MessageId, message: &Outgoing) -> Result<(), Fault>;

    async fn delete(&self, at: &Address, id: &MessageId) -> Result<(), Fault>;

    /// `nonce` is as in [`Outgoing`].
    async fn send_file(&self, to: &Address, file: &Upload, nonce: Option<&str>) -> Result<(), Fault>;

    async fn typing(&self, at: &Address) -> Result<(), Fault>;

    /// `TooLarge` as soon as it is known to exceed `max_bytes`.
    async fn download(&self, file: &RemoteFile, max_bytes: u64) -> Result<Vec<u8>, Fault>;

    /// Called once for each press, with any plain text that only the presser is to see. A platform
    /// with a deadline acknowledges the press itself, before it passes it on.
    async fn answer_press(&self, receipt: &str, note: Option<&str>) -> Result<(), Fault>;

    /// The link from [`Inlet::connected`], made to send a pairing code too if the platform can.
    fn pairing_link(&self, link: &str, _code: &str) -> String {
        link.into()
    }
}

/// The shared side, as a listener sees it.
#[async_trait]
pub trait Inlet: Send + Sync {
    /// The bot hears its messages. `name` is what people know it by; `link` opens a chat with it, or
    /// invites it.
    fn connected(&self, name: String, link: Option<String>);

    /// The connection is lost, and `listen` is mending it by itself.
    fn reconnecting(&self, why: String);

    /// Takes these in order, and returns once they are on disk: only then may a cursor move. Repeats
    /// are dropped here. Pass on all that people write, and nothing from bots.
    async fn take(&self, arrivals: Vec<Arrival>) -> Result<(), Fault>;

    /// Each chat that the bot serves, with the highest message id taken from it.
    async fn last_seen(&self) -> Result<Vec<(Place, MessageId)>, Fault>;
}

pub struct CommandHelp {
    /// Without the slash.
    pub name: &'static str,
    pub about: &'static str,
    /// What its one optional argument is, if it takes any.
    pub argument: Option<&'static str>,
}

/// Decimal digits on every platform. In one chat, a later message has a higher one.
pub type MessageId = String;

/// Where messages go. Each address is a conversation of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Address {
    /// A Telegram chat, or a Discord channel or thread.
    pub chat: String,
    /// A Telegram forum topic.
    pub topic: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub address: Address,
    /// `None` in a private chat.
    pub group: Option<Group>,
}

impl Address {
    /// The origin of the runs that start there, which is also the chat's id.
    pub fn origin(&self, kind: &Kind) -> Origin {
        let topic = self.topic.as_ref().map(|topic| format!(":{topic}")).unwrap_or_default();
        format!("{}{}{topic}", kind.prefix, self.chat).into()
    }

    pub fn of(origin: &Origin, kind: &Kind) -> Option<Self> {
        let mut parts = origin.as_str().strip_prefix(kind.prefix)?.split(':').map(String::from);
        Some(Self { chat: parts.next()?, topic: parts.next() })
    }
}

/// What an owner opens to guests as a whole: a Telegram group, or a Discord server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub id: String,
    /// May be empty.
    pub title: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub id: String,
    pub name: String,
}

#[derive(Clone, Debug)]
pub enum Arrival {
    Message(Message),
    Press(Press),
}

/// A message, an edit of one, or a command from the platform's menu, written out as `/name argument`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// The same each time that it is delivered, and different for everything else, edits included.
    pub key: String,
    /// `None` for a command that is no message in the chat. Its `key` then sorts among the ids.
    pub id: Option<MessageId>,
    pub place: Place,
    pub from: User,
    /// Whether it is for the bot: in private, or by a mention, a reply or a command.
    pub addressed: bool,
    /// Its text or caption, without the bot's mention.
    pub text: String,
    /// The text of the message that it replies to.
    pub quote: Option<String>,
    /// The message in this chat that `quote` is the whole of.
    pub quoted: Option<MessageId>,
    pub files: Vec<RemoteFile>,
    /// Shared by the messages that together make one album.
    pub album: Option<String>,
    /// What it holds that Errand cannot read, in the plural: "stickers", "polls".
    pub unreadable: Option<String>,
    /// Whether this is a new text for the earlier message `id`.
    pub edited: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemoteFile {
    pub name: String,
    pub size: Option<u64>,
    /// Whatever `download` needs. It is stored, so it holds no token.
    pub handle: String,
    /// Whether it is a voice message that the sender recorded, and not one that they pass on.
    #[serde(default)]
    pub voice: bool,
}

#[derive(Clone, Debug)]
pub struct Press {
    pub address: Address,
    pub from: User,
    /// The [`Button::data`] of the button.
    pub data: String,
    /// Whatever `answer_press` needs. It is never stored.
    pub receipt: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outgoing {
    /// Within the platform's length, and never blank.
    pub text: String,
    pub format: Format,
    /// At most 25. The platform lays them out in rows.
    pub buttons: Vec<Button>,
    /// If that message is gone, this one is still sent. Ignored by `edit`.
    pub reply_to: Option<MessageId>,
    /// Without a notification. Ignored by `edit`.
    pub silent: bool,
    /// At most 25 characters. A platform that can tell makes no second message with the same one,
    /// and gives the first this text. Ignored by `edit`.
    pub nonce: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// In the platform's [`Dialect`].
    Markup,
    Plain,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Button {
    /// 1 to 40 characters.
    pub label: String,
    /// ASCII, at most 64 bytes, and different for each button of a message.
    pub data: String,
}

#[derive(Clone, Debug)]
pub struct Upload {
    /// An image is shown as one, where the platform accepts it as such.
    pub name: String,
    pub data: Bytes,
}

/// Why a call failed. No text in it may hold a URL, since that may hold the token.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("the platform asks for a pause of {} s", .0.as_secs())]
    RetryAfter(Duration),
    /// The network or the platform is down. The same call may work later.
    #[error("{0}")]
    Unreachable(String),
    /// The owner must mend something, as the text says: a second poller, or a missing intent.
    #[error("{0}")]
    Misconfigured(String),
    #[error("the token was refused")]
    Revoked,
    /// The bot may not write to this chat: it was blocked or removed, or the chat is gone.
    #[error("{0}")]
    Blocked(String),
    #[error("the formatting was refused")]
    Markup,
    /// The message to edit or delete no longer exists, or can no longer be changed.
    #[error("the message is gone")]
    Gone,
    #[error("the file is too large")]
    TooLarge,
    /// Anything else that would fail again.
    #[error("{0}")]
    Refused(String),
}
