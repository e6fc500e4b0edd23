//! Telegram's updates in neutral form. Only the fields that Errand reads are parsed.

use crate::frontends::chat::platform::{
    self, Address, Arrival, CommandHelp, Group, Place, Press, RemoteFile, User,
};
use serde::Deserialize;
use serde_json::{Map, Value};

/// The fields of a message that Errand cannot read, and what to call them.
const UNREADABLE: &[(&str, &str)] = &[
    ("sticker", "stickers"),
    ("animation", "animations"),
    ("contact", "contacts"),
    ("poll", "polls"),
    ("dice", "dice"),
    ("story", "stories"),
    ("game", "games"),
    ("checklist", "checklists"),
    ("paid_media", "paid media"),
    ("rich_message", "rich messages"),
];

#[derive(Deserialize)]
struct Update {
    message: Option<Message>,
    edited_message: Option<Message>,
    callback_query: Option<Callback>,
}

#[derive(Deserialize)]
struct Callback {
    id: String,
    from: Sender,
    message: Option<Message>,
    data: Option<String>,
}

#[derive(Deserialize)]
pub struct Sender {
    id: i64,
    is_bot: bool,
    first_name: String,
    last_name: Option<String>,
    pub username: Option<String>,
}

#[derive(Default, Deserialize)]
struct Chat {
    id: i64,
    r#type: String,
    title: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    message_id: i64,
    /// Also set for a chain of replies, which is no topic and cannot be written to.
    message_thread_id: Option<i64>,
    is_topic_message: bool,
    from: Option<Sender>,
    chat: Chat,
    edit_date: Option<i64>,
    media_group_id: Option<String>,
    #[serde(alias = "caption")]
    text: String,
    #[serde(alias = "caption_entities")]
    entities: Vec<Entity>,
    reply_to_message: Option<Box<Message>>,
    /// The part of that message which the sender picked out.
    quote: Option<Quote>,
    /// In several sizes.
    photo: Vec<File>,
    document: Option<File>,
    audio: Option<File>,
    video: Option<File>,
    voice: Option<File>,
    video_note: Option<File>,
    location: Option<Location>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
struct Entity {
    url: Option<String>,
}

#[derive(Deserialize)]
struct Quote {
    text: String,
}

#[derive(Deserialize)]
struct File {
    file_id: String,
    file_name: Option<String>,
    file_size: Option<u64>,
    mime_type: Option<String>,
    width: Option<u64>,
}

#[derive(Deserialize)]
struct Location {
    latitude: f64,
    longitude: f64,
}

/// `None` for what no person said to anyone, such as a bot's message or a member joining.
pub fn read(update: Value, me: &Sender, commands: &[CommandHelp]) -> Option<Arrival> {
    let update: Update = serde_json::from_value(update)
        .inspect_err(|error| tracing::warn!(%error, "cannot read an update from Telegram"))
        .ok()?;
    if let Some(Callback { id, from, message, data }) = update.callback_query {
        return Some(Arrival::Press(Press {
            address: message?.address(),
            from: from.user(),
            data: data?,
            receipt: id,
        }));
    }
    // An edit without a date or a text is Telegram's own, as for a reaction or a live location.
    let edit = update.edited_message.filter(|edit| edit.edit_date.is_some() && !edit.text.is_empty());
    let edited = edit.is_some();
    update.message.or(edit)?.neutral(edited, me, commands).map(Arrival::Message)
}

impl Sender {
    fn user(&self) -> User {
        let name = format!("{} {}", self.first_name, self.last_name.as_deref().unwrap_or_default());
        User { id: self.id.to_string(), name: name.trim().into() }
    }
}

impl Message {
    fn address(&self) -> Address {
        let topic = self.message_thread_id.filter(|_| self.is_topic_message);
        Address { chat: self.chat.id.to_string(), topic: topic.map(|topic| topic.to_string()) }
    }

    /// Its text, with what the chat shows only behind it or beside it.
    fn words(&self) -> String {
        let links =
            self.entities.iter().filter_map(|entity| Some(format!("\nLink: {}", entity.url.as_ref()?)));
        let place = self.location.iter().map(|at| format!("\nLocation: {}, {}", at.latitude, at.longitude));
        links.chain(place).fold(self.text.clone(), |text, line| text + &line).trim().into()
    }

    fn files(&self) -> Vec<RemoteFile> {
        let is_own = !self.others.contains_key("forward_origin");
        let files = [
            (self.photo.iter().max_by_key(|size| size.width), ("photo", ".jpg"), false),
            (self.document.as_ref(), ("file", ""), false),
            (self.audio.as_ref(), ("audio", ".mp3"), false),
            (self.video.as_ref(), ("video", ".mp4"), false),
            (self.voice.as_ref(), ("voice", ".ogg"), is_own),
            (self.video_note.as_ref(), ("video-message", ".mp4"), is_own),
        ];
        let remote = |(file, (stem, usual), voice): (Option<&File>, (&str, &str), bool)| {
            let File { file_id, file_name, file_size, mime_type, .. } = file?;
            // A voice message may be in any of three formats, and has no name.
            let extension = match mime_type.as_deref() {
                Some("audio/ogg") => ".ogg",
                Some("audio/mpeg") => ".mp3",
                Some("audio/mp4" | "audio/m4a" | "audio/x-m4a") => ".m4a",
                _ => usual,
            };
            Some(RemoteFile {
                name: file_name.clone().unwrap_or(format!("{stem}{extension}")),
                voice,
                size: *file_size,
                handle: file_id.clone(),
            })
        };
        files.into_iter().filter_map(remote).collect()
    }

    fn neutral(self, edited: bool, me: &Sender, commands: &[CommandHelp]) -> Option<platform::Message> {
        // One who writes in a chat's name comes as a bot, and cannot be told from others who do.
        let from = self.from.as_ref().filter(|from| !from.is_bot)?.user();
        // Every message in a topic is a reply to the one that opened it.
        let replied = self
            .reply_to_message
            .as_ref()
            .filter(|replied| !replied.others.contains_key("forum_topic_created"));
        let is_mine = |message: &Message| message.from.as_ref().is_some_and(|from| from.id == me.id);
        let (mut text, mut calls_me) =
            without_name(&self.words(), me.username.as_deref().unwrap_or_default(), commands);
        let mut quote =
            self.quote.as_ref().map(|quote| quote.text.clone()).or(replied.map(|replied| replied.words()));
        // Someone else's words are data: they give no command, and approve nothing.
        if self.others.contains_key("forward_origin") {
            (text, quote, calls_me) = (String::new(), Some(self.words()), false);
        }
        let unreadable = UNREADABLE.iter().find(|(field, _)| self.others.contains_key(*field));
        let mut files = self.files();
        if self.words().is_empty() && files.is_empty() && unreadable.is_none() {
            return None;
        }
        let group = (self.chat.r#type != "private").then(|| Group {
            id: self.chat.id.to_string(),
            title: self.chat.title.clone().unwrap_or_default(),
        });
        // In a group the bot has not seen the file that a question is about, unless it was for it.
        if let (Some(replied), Some(_), true) =
            (replied.filter(|replied| !is_mine(replied)), &group, files.is_empty())
        {
            files = replied.files().into_iter().map(|file| RemoteFile { voice: false, ..file }).collect();
        }
        let version = self.edit_date.filter(|_| edited).map(|date| format!(":{date}")).unwrap_or_default();
        Some(platform::Message {
            // A private chat has the same id with every bot, and each bot numbers its messages anew.
            key: format!("{}:{}{version}", me.id, self.message_id),
            id: Some(self.message_id.to_string()),
            addressed: group.is_none() || calls_me || replied.is_some_and(|replied| is_mine(replied)),
            place: Place { address: self.address(), group },
            from,
            text,
            quote: quote.filter(|quote| !quote.is_empty()),
            quoted: (replied.filter(|_| self.quote.is_none() && !self.others.contains_key("forward_origin")))
                .map(|replied| replied.message_id.to_string()),
            files,
            album: self.media_group_id.filter(|_| !edited),
            unreadable: unreadable.map(|(_, what)| (*what).into()),
            edited,
        })
    }
}

/// The text less the bot's `@name`, and whether it has that or is one of the bot's commands.
fn without_name(text: &str, name: &str, commands: &[CommandHelp]) -> (String, bool) {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (mention, lower) = (format!("@{}", name.to_ascii_lowercase()), text.to_ascii_lowercase());
    let mut around = lower
        .match_indices(&mention)
        .map(|(at, _)| (text.split_at(at).0, text.split_at(at + mention.len()).1));
    let is_command = |before: &str| before.strip_prefix('/').is_some_and(|name| name.chars().all(is_word));
    match around.find(|(before, after)| {
        (!before.ends_with(is_word) || is_command(before)) && !after.starts_with(is_word)
    }) {
        Some(("", after)) => (after.trim_start_matches([',', ':']).trim().into(), true),
        Some((before, after)) => (format!("{}{after}", before.trim_end_matches(' ')), true),
        None => {
            let named = crate::frontends::commands::split(text).map(|(name, _)| name);
            (text.into(), commands.iter().any(|command| named.as_deref() == Some(command.name)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bot_is_called_by_its_whole_name_in_any_case_or_by_its_own_commands() {
        let commands = [CommandHelp { name: "new", about: "", argument: None }];
        for (text, expected, is_called) in [
            ("@Errand_Bot, hi", "hi", true),
            ("é, ask @errand_bot now", "é, ask now", true),
            ("/cd@errand_bot src", "/cd src", true),
            ("/new", "/new", true),
            ("/new@other_bot", "/new@other_bot", false),
            ("/weather", "/weather", false),
            ("@errand_bot2 hi", "@errand_bot2 hi", false),
            ("me@errand_bot.example", "me@errand_bot.example", false),
        ] {
            assert_eq!(without_name(text, "errand_bot", &commands), (expected.into(), is_called));
        }
    }
}
