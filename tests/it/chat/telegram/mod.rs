//! A strict mock of the Bot API: what people do becomes updates here, and `api` serves the bot.

mod api;
mod html;
mod quirks;
mod spec;

use super::driver::*;
use crate::support::loopback::Loopback;
use crate::support::wait::Hold;
use serde_json::{Value, json};
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

const BOT: u64 = 4242;
const NAME: &str = "errand_bot";
const DATE: u64 = 1_800_000_000;
/// Supergroups' ids count down from here.
const GROUPS: i64 = -1_000_000_000_000;

pub struct Telegram {
    server: Loopback,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    board: Board,
    last_id: u64,
    last_update: u64,
    /// Until a poll confirms them.
    updates: VecDeque<Value>,
    /// Released to end the polls that are open.
    news: Hold,
    /// Everyone's, by id, as they were last delivered or sent.
    messages: BTreeMap<u64, Value>,
    /// The topics that exist.
    topics: Vec<Room>,
    files: BTreeMap<String, Vec<u8>>,
    presses: Vec<String>,
    revoked: bool,
    mood: Mood,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Mood {
    #[default]
    Usual,
    /// Another program polls.
    Conflict,
    /// A poll is never answered.
    Deaf,
    RefusesMarkup,
    RefusesButtons,
}

fn user(id: u64) -> Value {
    match id {
        BOT => json!({"id": id, "is_bot": true, "first_name": "Errand", "username": NAME}),
        _ => json!({"id": id, "is_bot": false, "first_name": format!("User{id}")}),
    }
}

fn envelope(id: u64, room: Room, from: u64) -> Value {
    let chat = match room {
        Room::Private(user) => json!({"id": user, "type": "private", "first_name": format!("User{user}")}),
        Room::Group(group) | Room::Topic(group, _) => {
            json!({"id": GROUPS - group as i64, "type": "supergroup", "title": format!("Group{group}"), "is_forum": true})
        }
    };
    let mut message = json!({"message_id": id, "date": DATE, "from": user(from), "chat": chat});
    if let Room::Topic(_, topic) = room {
        (message["message_thread_id"], message["is_topic_message"]) = (topic.into(), true.into());
    }
    message
}

impl State {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id + 100
    }

    fn update(&mut self, kind: &str, content: Value) {
        self.last_update += 1;
        self.updates.push_back(json!({"update_id": self.last_update, kind: content}));
        self.wake();
    }

    fn wake(&mut self) {
        std::mem::take(&mut self.news).release();
    }

    fn message(&mut self, post: &Post, file: Option<&(String, Vec<u8>)>, text: &str) -> Value {
        let id = self.next_id();
        let mut message = envelope(id, post.room, post.user);
        if let Room::Topic(_, topic) = post.room {
            self.topics.push(post.room);
            message["reply_to_message"] = envelope(topic, post.room, BOT);
            message["reply_to_message"]["forum_topic_created"] =
                json!({"name": "Topic", "icon_color": 7322096});
        }
        if let Some(replied) = post.reply_to {
            message["reply_to_message"] = self.messages[&replied].clone();
            if let Room::Group(_) = post.room {
                message["message_thread_id"] = replied.into();
            }
        }
        if !text.is_empty() {
            message[if file.is_some() { "caption" } else { "text" }] = text.into();
        }
        let about =
            |name: &str, size: u64| json!({"file_id": name, "file_unique_id": name, "file_size": size});
        let sized = |mut file: Value, side: u32| {
            (file["width"], file["height"]) = (side.into(), side.into());
            file
        };
        if let Some((name, data)) = file {
            let mut file = about(&format!("file{id}"), post.stated_size.unwrap_or(data.len() as u64));
            self.files.insert(format!("file{id}"), data.clone());
            if name.ends_with(".png") || name.ends_with(".jpg") {
                message["photo"] = json!([sized(about("thumbnail", 1), 90), sized(file, 800)]);
            } else if post.voice {
                (file["duration"], file["mime_type"]) = (2.into(), "audio/ogg".into());
                message["voice"] = file;
            } else {
                file["file_name"] = name.as_str().into();
                message["document"] = file;
            }
        }
        if post.sticker {
            let mut sticker = sized(about("sticker", 1), 512);
            (sticker["type"], sticker["is_animated"], sticker["is_video"]) =
                ("regular".into(), false.into(), false.into());
            message["sticker"] = sticker;
        }
        message
    }
}

impl Telegram {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn set_mood(&self, mood: Mood) {
        let mut state = self.state();
        state.mood = mood;
        state.wake();
    }

    /// Like `post`, with a change to each message.
    fn post_with(&self, post: Post, change: impl Fn(&mut Value)) -> u64 {
        let mut state = self.state();
        let text = if post.mention { format!("@{NAME} {}", post.text) } else { post.text.clone() };
        let first = state.last_id + 101;
        for index in 0..post.files.len().max(1) {
            let mut message =
                state.message(&post, post.files.get(index), if index == 0 { &text } else { "" });
            if post.files.len() > 1 {
                message["media_group_id"] = format!("album{first}").into();
            }
            change(&mut message);
            state.messages.insert(first + index as u64, message.clone());
            state.update("message", message);
        }
        first
    }
}

impl Driver for Telegram {
    const NAME: &str = "telegram";
    const TOKEN_ENV: &str = "TELEGRAM_BOT_TOKEN";
    const TOKEN: &str = "4242:AAE-made-up-for-the-tests_0123456789";
    const MAX_TEXT: usize = 4096;

    fn start(board: Board) -> Self {
        let state = Arc::new(Mutex::new(State { board, ..State::default() }));
        let shared = state.clone();
        Self { server: Loopback::start(move |incoming| shared.lock().unwrap().respond(&incoming)), state }
    }

    fn url(&self) -> String {
        self.server.url.clone()
    }

    fn post(&self, post: Post) -> u64 {
        self.post_with(post, |_| {})
    }

    fn edit(&self, id: u64, text: &str) {
        let mut state = self.state();
        let mut message = state.messages[&id].clone();
        (message["text"], message["edit_date"]) = (text.into(), (DATE + state.last_update).into());
        state.update("edited_message", message);
    }

    fn press(&self, room: Room, from: u64, message: &Shown, data: &str) {
        let mut state = self.state();
        let (id, message) = (format!("press{}", state.last_update), envelope(message.id, room, BOT));
        state.presses.push(id.clone());
        let press =
            json!({"id": id, "from": user(from), "chat_instance": "1", "message": message, "data": data});
        state.update("callback_query", press);
    }

    fn redeliver(&self, id: u64) {
        let mut state = self.state();
        let message = state.messages[&id].clone();
        state.update("message", message);
    }

    fn revoke(&self) {
        let mut state = self.state();
        state.revoked = true;
        state.wake();
    }
}
