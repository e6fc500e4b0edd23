//! A strict mock of Discord: its REST API and files on one loopback port, its gateway on another.

mod checks;
mod daemon;
mod gateway;
mod listener;
mod objects;
mod rest;
mod spec;

use super::driver::{Board, Driver, Post, Room, Shown};
use crate::support::loopback::Loopback;
use crate::support::wait::{RUNTIME, wait_for};
use objects::{BOT, id_of};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::watch;

const FIRST_CHANNEL: u64 = 700_000;

pub struct Discord {
    world: Shared,
    _rest: Loopback,
    gateway: tokio::task::JoinHandle<()>,
}

#[derive(Clone)]
struct Shared(Arc<watch::Sender<World>>);

impl Shared {
    fn change<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        let mut result = None;
        self.0.send_modify(|world| result = Some(change(world)));
        result.unwrap()
    }
}

#[derive(Default)]
struct World {
    board: Board,
    url: String,
    is_revoked: bool,
    /// Whether Message Content Intent is off in the developer portal.
    lacks_intent: bool,
    /// The room of each channel, from `FIRST_CHANNEL` on.
    rooms: Vec<Room>,
    last_id: u64,
    /// As the REST API gives them.
    messages: BTreeMap<u64, Value>,
    files: HashMap<String, Vec<u8>>,
    interactions: HashMap<u64, Interaction>,
    rest: rest::State,
    gateway: gateway::State,
}

struct Interaction {
    is_press: bool,
    sent: Instant,
    is_acknowledged: bool,
}

impl World {
    fn fault(&self, fault: String) {
        self.board.change(|seen| seen.faults.push(fault));
    }

    fn next_id(&mut self) -> u64 {
        self.last_id = self.last_id.max(1 << 60) + 1;
        self.last_id
    }

    fn channel(&mut self, room: Room) -> u64 {
        let known = self.rooms.iter().position(|&known| known == room);
        let index = known.unwrap_or_else(|| {
            self.rooms.push(room);
            objects::guild(room).into_iter().for_each(|guild| self.gateway.dispatch("GUILD_CREATE", guild));
            self.rooms.len() - 1
        });
        FIRST_CHANNEL + index as u64
    }

    fn room(&self, channel: u64) -> Option<Room> {
        self.rooms.get(channel.checked_sub(FIRST_CHANNEL)? as usize).copied()
    }

    /// Sends a message over the gateway, where it also names its server.
    fn announce(&mut self, event: &str, id: u64) {
        let Some(mut message) = self.messages.get(&id).cloned() else { return };
        if let Some(guild) = self.room(id_of(&message["channel_id"])).and_then(objects::guild_id) {
            message["guild_id"] = guild.into();
        }
        self.gateway.dispatch(event, message);
    }

    fn attach(&mut self, message: &mut Value, name: &str, data: &[u8], size: u64) {
        let id = self.next_id();
        let path = format!("/attachments/{id}/file");
        let url = format!("{}{path}?ex=1&hm=2", self.url);
        let file =
            json!({ "id": id.to_string(), "filename": name, "size": size, "url": url, "proxy_url": url });
        message["attachments"].as_array_mut().unwrap().push(file);
        self.files.insert(path, data.into());
    }

    fn refer(&self, message: &mut Value, to: u64) {
        message["type"] = 19.into();
        message["message_reference"] =
            json!({ "type": 0, "channel_id": message["channel_id"], "message_id": to.to_string() });
        message["referenced_message"] = self.messages.get(&to).cloned().into();
    }

    /// Has a person write a message, which `adjust` may turn into any other.
    fn write(&mut self, post: &Post, adjust: impl FnOnce(&mut Value)) -> u64 {
        let (channel, id) = (self.channel(post.room), self.next_id());
        let mention = if post.mention { format!("<@{BOT}> ") } else { String::new() };
        let mut message = objects::message(id, channel, post.user, &(mention + &post.text));
        message["mentions"] = post.mention.then(|| objects::user(BOT)).into_iter().collect();
        for (name, data) in &post.files {
            self.attach(&mut message, name, data, post.stated_size.unwrap_or(data.len() as u64));
        }
        if post.voice {
            message["flags"] = (1 << 13).into();
            let file = &mut message["attachments"][0];
            (file["duration_secs"], file["waveform"]) = (2.into(), "AAEC".into());
        }
        if post.sticker {
            message["sticker_items"] = json!([{ "id": "1", "name": "wave", "format_type": 1 }]);
        }
        post.reply_to.into_iter().for_each(|to| self.refer(&mut message, to));
        adjust(&mut message);
        self.messages.insert(id, message);
        self.announce("MESSAGE_CREATE", id);
        id
    }

    fn interact(&mut self, room: Room, user: u64, data: Value, message: Option<Value>) -> u64 {
        let (channel, id) = (self.channel(room), self.next_id());
        let interaction =
            Interaction { is_press: message.is_some(), sent: Instant::now(), is_acknowledged: false };
        self.interactions.insert(id, interaction);
        self.gateway
            .dispatch("INTERACTION_CREATE", objects::interaction(id, room, channel, user, data, message));
        id
    }
}

impl Discord {
    #[track_caller]
    fn wait(&self, what: &str, is_there: impl FnMut(&World) -> bool) {
        drop(wait_for(what, self.world.0.subscribe().wait_for(is_there)));
    }
}

impl Driver for Discord {
    const NAME: &str = "discord";
    const TOKEN_ENV: &str = "DISCORD_BOT_TOKEN";
    const TOKEN: &str = "made-up.discord.token-for-the-mock";
    const MAX_TEXT: usize = 2000;

    fn start(board: Board) -> Self {
        let world = Shared(Arc::new(watch::Sender::new(World { board, ..World::default() })));
        let served = world.clone();
        let rest = Loopback::start(move |request| served.change(|world| world.serve(&request)));
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        world.change(|world| {
            world.url = rest.url.clone();
            world.gateway.url = format!("ws://{}", listener.local_addr().unwrap());
        });
        Self { gateway: RUNTIME.spawn(gateway::serve(listener, world.clone())), world, _rest: rest }
    }

    fn url(&self) -> String {
        self.world.0.borrow().url.clone()
    }

    fn post(&self, post: Post) -> u64 {
        self.world.change(|world| {
            let (word, argument) = post.text.split_once(' ').unwrap_or((&post.text, ""));
            let registered = word.strip_prefix('/').and_then(|name| world.rest.command(name));
            // With the bot away, the menu does not work, and a person can only type the command.
            let is_from_menu = |command: &Value| {
                world.gateway.is_live() && (argument.is_empty() || command["options"][0].is_object())
            };
            match registered.filter(is_from_menu) {
                Some(command) => {
                    world.interact(post.room, post.user, objects::invocation(&command, argument), None)
                }
                None => world.write(&post, |_| {}),
            }
        })
    }

    fn edit(&self, id: u64, text: &str) {
        self.world.change(|world| {
            let edited =
                jiff::Timestamp::from_second(1_800_000_000 + world.next_id() as i64 % 1_000_000).unwrap();
            let message = world.messages.get_mut(&id).unwrap();
            (message["content"], message["edited_timestamp"]) = (text.into(), edited.to_string().into());
            world.announce("MESSAGE_UPDATE", id);
        });
    }

    fn press(&self, room: Room, user: u64, message: &Shown, data: &str) {
        // Discord keeps no press for a bot that is away, so the person tries again.
        self.wait("the bot to be there for a press", |world| world.gateway.is_live());
        self.world.change(|world| {
            let gone = || objects::message(message.id, FIRST_CHANNEL, BOT, &message.raw);
            let pressed = world.messages.get(&message.id).cloned().unwrap_or_else(gone);
            let first = &pressed["components"][0]["components"][0];
            let data = match first["type"].as_u64() {
                Some(3) => json!({ "component_type": 3, "custom_id": first["custom_id"], "values": [data] }),
                _ => json!({ "component_type": 2, "custom_id": data }),
            };
            world.interact(room, user, data, Some(pressed));
        });
    }

    fn redeliver(&self, id: u64) {
        self.world.change(|world| world.announce("MESSAGE_CREATE", id));
    }

    fn revoke(&self) {
        self.world.change(|world| {
            world.is_revoked = true;
            world.gateway.close(Some(4004));
        });
    }
}

impl Drop for Discord {
    fn drop(&mut self) {
        self.gateway.abort();
        let exchanges = self.world.change(|world| std::mem::take(&mut world.rest.exchanges));
        if !std::thread::panicking() {
            spec::check(&exchanges);
        }
    }
}
