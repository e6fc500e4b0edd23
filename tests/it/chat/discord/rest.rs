//! The mock's REST API, and the server of its attachments.

use super::checks::{self, File, Verdict, list};
use super::objects::{self, BOT, id_of};
use super::spec::Exchange;
use super::{Discord, World};
use crate::chat::driver::{Call, Driver, Room, Shown, Trouble, Verb};
use crate::support::loopback::{Incoming, Step, whole_response};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct State {
    commands: Vec<Value>,
    /// When each bucket fills again, and how much of it is used.
    buckets: HashMap<String, (Instant, u32)>,
    /// The calls that a bucket holds each second, if not five.
    pub bucket_size: Option<u32>,
    /// How many calls came for an empty bucket.
    pub overdrawn: usize,
    /// What a request for a room's history meets.
    pub history_trouble: HashMap<Room, Trouble>,
    pub history_requests: usize,
    pub garbles_next_history: bool,
    /// Whether the bot lacks the permission to read history, which a reply needs.
    pub lacks_history: bool,
    /// The message that each nonce made.
    nonces: HashMap<String, u64>,
    pub exchanges: Vec<Exchange>,
}

impl State {
    pub fn command(&self, name: &str) -> Option<Value> {
        self.commands.iter().find(|command| command["name"] == name).cloned()
    }

    /// The rate limit's headers, and the pause that is due if the bucket was empty.
    fn draw(&mut self, bucket: &str, channel: &str) -> (Vec<(String, String)>, Option<f64>) {
        let (now, size) = (Instant::now(), self.bucket_size.unwrap_or(5));
        let (until, used) = self.buckets.entry(format!("{bucket} {channel}")).or_insert((now, 0));
        if *until <= now {
            (*until, *used) = (now + Duration::from_secs(1), 0);
        }
        *used += 1;
        self.overdrawn += usize::from(*used > size);
        let left = ((*until - now).as_millis() + 1) as f64 / 1000.0;
        let headers = [
            ("bucket", bucket.into()),
            ("limit", size.to_string()),
            ("remaining", size.saturating_sub(*used).to_string()),
            ("reset-after", left.to_string()),
        ];
        (
            headers.map(|(name, value)| (format!("x-ratelimit-{name}"), value)).into(),
            (*used > size).then_some(left),
        )
    }
}

enum Reply {
    Json(u16, Value),
    Raw(Vec<Step>),
}

const NO_CONTENT: Reply = Reply::Json(204, Value::Null);

fn error(status: u16, code: u32, message: &str) -> Reply {
    Reply::Json(status, json!({ "code": code, "message": message }))
}

fn limited(seconds: f64) -> Reply {
    Reply::Json(
        429,
        json!({ "code": 0, "message": "You are being rate limited.", "retry_after": seconds, "global": false }),
    )
}

fn troubled(trouble: Trouble) -> Reply {
    match trouble {
        Trouble::RetryAfter(seconds) => limited(seconds.into()),
        Trouble::Blocked => error(403, 50001, "Missing Access"),
        Trouble::Outage => Reply::Raw(whole_response(502, "text/html", "<h1>Bad gateway</h1>")),
        Trouble::Dropped => Reply::Raw(Vec::new()),
        Trouble::Stalled(hold) | Trouble::Unanswered(hold) => Reply::Raw(vec![Step::Wait(hold)]),
    }
}

impl World {
    pub(super) fn serve(&mut self, request: &Incoming) -> Vec<Step> {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let Some(path) = path.strip_prefix("/api/v10") else { return self.serve_file(path, request) };
        let (method, parts) = (request.method.as_str(), path.split('/').skip(1).collect::<Vec<_>>());
        let (mut headers, pause) = match parts[..] {
            ["channels", channel, kind, ..] => self.rest.draw(&format!("{method}-{kind}"), channel),
            _ => (Vec::new(), None),
        };
        let header = |name: &str| request.headers.get(name).map_or("", String::as_str);
        let is_known = !self.is_revoked && header("authorization") == format!("Bot {}", Discord::TOKEN);
        let mut sent = Value::Null;
        let reply = checks::body(request).and_then(|(body, file)| {
            sent = body;
            match (parts[0], pause) {
                _ if !header("user-agent").starts_with("DiscordBot (") => {
                    Err("expected a bot's user agent".into())
                }
                ("interactions" | "webhooks", _) => self.serve_interaction(method, &parts, &sent),
                _ if !is_known => Ok(error(401, 0, "401: Unauthorized")),
                (_, Some(pause)) => Ok(limited(pause)),
                _ => self.serve_bot(method, &parts, query, &sent, file),
            }
        });
        let reply = reply.unwrap_or_else(|why| {
            self.fault(format!("{method} {path}: {why}, in {sent}"));
            error(400, 50035, "Invalid Form Body")
        });
        let (status, body) = match reply {
            Reply::Json(status, body) => (status, body),
            Reply::Raw(steps) => return steps,
        };
        headers.push(("content-type".into(), "application/json".into()));
        headers.extend(
            body["retry_after"].as_f64().map(|pause| ("retry-after".into(), pause.ceil().to_string())),
        );
        let bytes = if status == 204 { Vec::new() } else { body.to_string().into_bytes() };
        self.rest.exchanges.push(Exchange {
            method: method.to_lowercase(),
            path: path.into(),
            sent,
            status,
            body,
        });
        vec![Step::Head(status, headers), Step::Chunk(bytes), Step::End]
    }

    fn serve_file(&mut self, path: &str, request: &Incoming) -> Vec<Step> {
        if request.headers.contains_key("authorization") {
            self.fault(format!("the token was sent to {path}"));
        }
        let trouble = self.board.admit(Call { verb: Verb::Download, room: None, raw: String::new() });
        match (trouble.map(troubled), self.files.get(path)) {
            (Some(Reply::Raw(steps)), _) => steps,
            (Some(Reply::Json(status, _)), _) => whole_response(status, "text/plain", ""),
            (None, Some(file)) => whole_response(200, "application/octet-stream", file.clone()),
            (None, None) => whole_response(404, "text/plain", "This content is no longer available."),
        }
    }

    fn serve_bot(
        &mut self,
        method: &str,
        path: &[&str],
        query: &str,
        body: &Value,
        file: Option<File>,
    ) -> Verdict<Reply> {
        let (channel, rest) = match (method, path) {
            ("GET", ["oauth2", "applications", "@me"]) => {
                return Ok(Reply::Json(
                    200,
                    objects::application(if self.lacks_intent { 0 } else { 1 << 19 }),
                ));
            }
            ("GET", ["gateway", "bot"]) => {
                let limit = json!({ "total": 1000, "remaining": 999, "reset_after": 14_400_000, "max_concurrency": 1 });
                let url = self.gateway.advertised.as_ref().unwrap_or(&self.gateway.url);
                return Ok(Reply::Json(
                    200,
                    json!({ "url": url, "shards": 1, "session_start_limit": limit }),
                ));
            }
            ("PUT", ["applications", id, "commands"]) if *id == BOT.to_string() => {
                return self.register(body);
            }
            (_, ["channels", channel, rest @ ..]) => (channel.parse().unwrap_or(0), rest),
            _ => return Err("no such endpoint".into()),
        };
        let room = self.room(channel).ok_or("no such channel")?;
        let (verb, id) = match (method, rest) {
            ("GET", ["messages"]) => return self.history(room, channel, query),
            ("POST", ["typing"]) => (Verb::Typing, 0),
            ("POST", ["messages"]) => (if file.is_some() { Verb::File } else { Verb::Send }, self.next_id()),
            ("PATCH", ["messages", id]) => (Verb::Edit, id.parse().unwrap_or(0)),
            ("DELETE", ["messages", id]) => (Verb::Delete, id.parse().unwrap_or(0)),
            _ => return Err("no such endpoint".into()),
        };
        let raw = body["content"].as_str().unwrap_or_default().to_owned();
        let text = if matches!(verb, Verb::Typing | Verb::Delete) {
            String::new()
        } else {
            checks::message(body, file.is_some())?
        };
        let shown =
            Shown { id, room, text, raw: raw.clone(), buttons: checks::choices(body)?, file, reply_to: None };
        if let Some(trouble) = self.board.admit(Call { verb, room: Some(room), raw }) {
            if matches!((verb, &trouble), (Verb::Send | Verb::File, Trouble::Unanswered(_))) {
                self.create(channel, body, shown)?;
            }
            return Ok(troubled(trouble));
        }
        let is_own = |message: &Value| {
            id_of(&message["channel_id"]) == channel && id_of(&message["author"]["id"]) == BOT
        };
        match verb {
            Verb::Send | Verb::File => self.create(channel, body, shown),
            Verb::Typing => Ok(NO_CONTENT),
            _ if !self.messages.contains_key(&id) => Ok(error(404, 10008, "Unknown Message")),
            _ if !is_own(&self.messages[&id]) => Err("not the bot's message in this channel".into()),
            Verb::Edit => self.update(body, shown),
            _ => {
                self.messages.remove(&id);
                self.board.change(|seen| seen.messages.retain(|message| message.id != id));
                Ok(NO_CONTENT)
            }
        }
    }

    fn register(&mut self, body: &Value) -> Verdict<Reply> {
        list(body).iter().try_for_each(checks::command)?;
        self.rest.commands = list(body).to_vec();
        for (number, command) in self.rest.commands.iter_mut().enumerate() {
            (command["id"], command["application_id"]) =
                ((number + 1).to_string().into(), BOT.to_string().into());
            (command["type"], command["version"], command["default_member_permissions"]) =
                (1.into(), "1".into(), Value::Null);
        }
        let names = list(body).iter().map(|command| command["name"].as_str().unwrap().into()).collect();
        self.board.change(|seen| seen.commands = names);
        Ok(Reply::Json(200, self.rest.commands.clone().into()))
    }

    fn history(&mut self, room: Room, channel: u64, query: &str) -> Verdict<Reply> {
        let query: HashMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).collect();
        let number = |name: &str| query.get(name).and_then(|number| number.parse::<u64>().ok());
        let after = number("after").ok_or("expected `after`")?;
        let limit = number("limit")
            .filter(|limit| (1..=100).contains(limit))
            .ok_or("expected a limit of 1 to 100")?;
        self.rest.history_requests += 1;
        if std::mem::take(&mut self.rest.garbles_next_history) {
            return Ok(Reply::Raw(whole_response(200, "application/json", "[{\"id\0")));
        }
        if let Some(trouble) = self.rest.history_trouble.get(&room) {
            return Ok(troubled(trouble.clone()));
        }
        let later = self.messages.range(after + 1..).map(|(_, message)| message);
        let page: Vec<_> =
            later.filter(|message| id_of(&message["channel_id"]) == channel).take(limit as usize).collect();
        Ok(Reply::Json(200, page.into_iter().rev().cloned().collect()))
    }

    fn create(&mut self, channel: u64, body: &Value, mut shown: Shown) -> Verdict<Reply> {
        let nonce = body["nonce"].as_str().filter(|_| body["enforce_nonce"] == true);
        if nonce.is_some_and(|nonce| nonce.len() > 25) {
            return Err("a nonce of over 25 characters".into());
        }
        if let Some(earlier) = nonce.and_then(|nonce| self.rest.nonces.get(nonce)) {
            // The documentation does not say what a deleted one gives, so the bot must not ask.
            let earlier = self.messages.get(earlier).ok_or("the nonce of a deleted message")?;
            return Ok(Reply::Json(200, earlier.clone()));
        }
        let mut message = objects::message(shown.id, channel, BOT, &shown.raw);
        message["components"] = numbered(&body["components"]);
        if let Some(reference) = body.get("message_reference") {
            if self.rest.lacks_history {
                return Ok(error(400, 160_002, "Cannot reply without permission to read message history"));
            }
            shown.reply_to =
                Some(id_of(&reference["message_id"])).filter(|id| self.messages.contains_key(id));
            match shown.reply_to {
                Some(id) => self.refer(&mut message, id),
                None if reference["fail_if_not_exists"] == false => {}
                None => return Err("a reply to no message".into()),
            }
        }
        if let Some((name, data)) = &shown.file {
            if data.len() > 10 << 20 {
                return Ok(error(413, 40005, "Request entity too large"));
            }
            self.attach(&mut message, name, data, data.len() as u64);
        }
        self.messages.insert(shown.id, message.clone());
        self.rest.nonces.extend(nonce.map(|nonce| (nonce.into(), shown.id)));
        // A bot hears its own messages too.
        self.announce("MESSAGE_CREATE", shown.id);
        self.board.change(|seen| seen.messages.push(shown));
        Ok(Reply::Json(200, message))
    }

    fn update(&mut self, body: &Value, shown: Shown) -> Verdict<Reply> {
        if body["flags"] != 4 {
            return Err("an edit may set no other flag".into());
        }
        let message = self.messages.get_mut(&shown.id).unwrap();
        (message["content"], message["edited_timestamp"]) =
            (body["content"].clone(), message["timestamp"].clone());
        // What an edit leaves out stays as it is.
        let has_components = body.get("components").is_some();
        if has_components {
            message["components"] = numbered(&body["components"]);
        }
        let message = message.clone();
        self.announce("MESSAGE_UPDATE", shown.id);
        self.board.change(|seen| {
            let old = seen.messages.iter_mut().find(|old| old.id == shown.id).unwrap();
            (old.text, old.raw) = (shown.text, shown.raw);
            if has_components {
                old.buttons = shown.buttons;
            }
        });
        Ok(Reply::Json(200, message))
    }

    fn serve_interaction(&mut self, method: &str, path: &[&str], body: &Value) -> Verdict<Reply> {
        let id = path.get(2).and_then(|token| token.strip_prefix("token-")?.parse::<u64>().ok());
        let interaction = id.and_then(|id| self.interactions.get_mut(&id)).ok_or("no such interaction")?;
        match (method, path) {
            ("POST", ["interactions", named, _, "callback"]) if named.parse().ok() == id => {
                if interaction.sent.elapsed() > Duration::from_secs(3) {
                    return Err("acknowledged after more than three seconds".into());
                }
                if std::mem::replace(&mut interaction.is_acknowledged, true) {
                    return Ok(error(400, 40060, "Interaction has already been acknowledged."));
                }
                match (body["type"].as_u64(), interaction.is_press) {
                    (Some(6), true) => self.board.change(|seen| seen.acknowledged += 1),
                    (Some(4), _) => drop(checks::message(&body["data"], false)?),
                    _ => return Err("an answer of the wrong type".into()),
                }
                Ok(NO_CONTENT)
            }
            ("POST", ["webhooks", named, _]) if interaction.is_acknowledged && *named == BOT.to_string() => {
                if body["flags"].as_u64().is_none_or(|flags| flags & 64 == 0) {
                    return Err("a note that everyone would see".into());
                }
                let note = checks::message(body, false)?;
                self.board.change(|seen| seen.notes.push(note.clone()));
                Ok(Reply::Json(200, objects::message(self.next_id(), super::FIRST_CHANNEL, BOT, &note)))
            }
            _ => Err("no such endpoint, or not before the acknowledgement".into()),
        }
    }
}

/// Components as Discord gives them back, with ids and defaults.
fn numbered(components: &Value) -> Value {
    let number = |(index, component): (usize, &Value)| {
        let mut component = component.clone();
        component["id"] = (index + 1).into();
        match component["type"].as_u64() {
            Some(1) => component["components"] = numbered(&component["components"]),
            Some(3) => (component["min_values"], component["max_values"]) = (1.into(), 1.into()),
            _ => {}
        }
        component
    };
    list(components).iter().enumerate().map(number).collect()
}
