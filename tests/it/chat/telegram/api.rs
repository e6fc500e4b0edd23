//! The Bot API's methods, with its limits and the wording of its errors.

use super::*;
use crate::support::loopback::{Incoming, Step, decode_form, whole_response};
use crate::support::wait::RUNTIME;
use std::time::Duration;

/// A response other than success.
enum Refusal {
    /// No correct client gets this, so it fails the test.
    Fault(String),
    Response(Vec<Step>),
}

type Upload = Option<(String, Vec<u8>)>;

fn reply(status: u16, body: &Value) -> Vec<Step> {
    whole_response(status, "application/json", body.to_string())
}

fn error(status: u16, description: &str) -> Vec<Step> {
    reply(status, &json!({"ok": false, "error_code": status, "description": description}))
}

fn refuse<T>(status: u16, description: &str) -> Result<T, Refusal> {
    Err(Refusal::Response(error(status, description)))
}

fn require(holds: bool, otherwise: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::Fault(otherwise.into())) }
}

impl State {
    pub(super) fn respond(&mut self, incoming: &Incoming) -> Vec<Step> {
        let path = incoming.path.replace("%3A", ":").replace("%2F", "/");
        let after = |start: &str| {
            path.strip_prefix(&format!("/{start}{}/", Telegram::TOKEN)).filter(|_| !self.revoked)
        };
        let outcome = match (after("bot"), after("file/bot")) {
            (Some(method), _) => self.serve(&method.to_lowercase(), decode_form(incoming)),
            (_, Some(path)) => self.download(path),
            _ => refuse(401, "Unauthorized"),
        };
        match outcome {
            Ok(steps) | Err(Refusal::Response(steps)) => steps,
            Err(Refusal::Fault(fault)) => {
                self.board.change(|seen| {
                    seen.faults.push(format!("{}: {fault}", path.rsplit('/').next().unwrap()))
                });
                error(400, &format!("Bad Request: {fault}"))
            }
        }
    }

    fn serve(&mut self, method: &str, (params, upload): (Value, Upload)) -> Result<Vec<Step>, Refusal> {
        spec::check_request(method, &params).map_err(Refusal::Fault)?;
        let mut before = Vec::new();
        let result = match method {
            "getme" => user(BOT),
            "getupdates" => self.poll(&params, &mut before)?,
            "setmycommands" => self.set_commands(&params)?,
            "sendmessage" => self.send(&params)?,
            "editmessagetext" => self.edit(&params)?,
            "deletemessage" => self.delete(&params)?,
            "sendphoto" | "senddocument" => self.send_file(method, &params, upload)?,
            "sendchataction" => {
                self.admit(Verb::Typing, Some(self.room(&params)?), "").map(|()| true.into())?
            }
            "answercallbackquery" => self.acknowledge(&params)?,
            "getfile" => {
                let id = params["file_id"].as_str().unwrap();
                require(self.files.contains_key(id), "invalid file_id")?;
                json!({"file_id": id, "file_unique_id": id, "file_path": format!("documents/{id}")})
            }
            _ => return Err(Refusal::Fault("the mock has no such method".into())),
        };
        spec::check_result(method, &result).map_err(Refusal::Fault)?;
        before.extend(reply(200, &json!({"ok": true, "result": result})));
        Ok(before)
    }

    /// A poll that has waited ends empty, and the next gets the news.
    fn poll(&mut self, params: &Value, before: &mut Vec<Step>) -> Result<Value, Refusal> {
        match self.mood {
            Mood::Conflict => {
                let text = "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running";
                return refuse(409, text);
            }
            Mood::Deaf => return Err(Refusal::Response(vec![Step::Wait(Hold::new())])),
            _ => {}
        }
        self.updates.retain(|update| update["update_id"].as_u64() >= params["offset"].as_u64());
        if let (true, Some(seconds @ 1..)) = (self.updates.is_empty(), params["timeout"].as_u64()) {
            let (news, over) = (self.news.clone(), Hold::new());
            before.push(Step::Wait(over.clone()));
            RUNTIME.spawn(async move {
                let _ = tokio::time::timeout(Duration::from_secs(seconds), news.released()).await;
                over.release();
            });
        }
        // Few at a time, so that an album is spread over polls.
        Ok(self.updates.iter().take(2).cloned().collect())
    }

    fn set_commands(&self, params: &Value) -> Result<Value, Refusal> {
        let (pattern, mut names) = (regex::Regex::new("^[a-z0-9_]{1,32}$").unwrap(), Vec::new());
        for command in params["commands"].as_array().unwrap() {
            let (name, about) =
                (command["command"].as_str().unwrap(), command["description"].as_str().unwrap());
            require(
                pattern.is_match(name) && (1..=256).contains(&about.chars().count()),
                "BOT_COMMAND_INVALID",
            )?;
            names.push(name.into());
        }
        self.board.change(|seen| seen.commands = names);
        Ok(true.into())
    }

    fn room(&self, params: &Value) -> Result<Room, Refusal> {
        let room = match (params["chat_id"].as_i64().unwrap(), params["message_thread_id"].as_u64()) {
            (user @ 0.., None) => return Ok(Room::Private(user as u64)),
            (chat, None) => return Ok(Room::Group((GROUPS - chat) as u64)),
            (chat, Some(topic)) => Room::Topic((GROUPS - chat) as u64, topic),
        };
        require(self.topics.contains(&room), "message thread not found").map(|()| room)
    }

    fn admit(&self, verb: Verb, room: Option<Room>, raw: &str) -> Result<(), Refusal> {
        let Some(trouble) = self.board.admit(Call { verb, room, raw: raw.into() }) else { return Ok(()) };
        Err(Refusal::Response(match trouble {
            Trouble::RetryAfter(seconds) => {
                let (text, parameters) =
                    (format!("Too Many Requests: retry after {seconds}"), json!({"retry_after": seconds}));
                reply(
                    429,
                    &json!({"ok": false, "error_code": 429, "description": text, "parameters": parameters}),
                )
            }
            Trouble::Blocked => error(403, "Forbidden: bot was blocked by the user"),
            Trouble::Outage => error(502, "Bad Gateway"),
            Trouble::Dropped => Vec::new(),
            Trouble::Stalled(hold) | Trouble::Unanswered(hold) => vec![Step::Wait(hold)],
        }))
    }

    fn content(&self, id: u64, room: Room, params: &Value) -> Result<Shown, Refusal> {
        let raw = params["text"].as_str().unwrap();
        let text = match params["parse_mode"].as_str() {
            Some("HTML") if self.mood == Mood::RefusesMarkup => {
                return refuse(
                    400,
                    "Bad Request: can't parse entities: Unsupported start tag \"x\" at byte offset 0",
                );
            }
            Some("HTML") => {
                html::read(raw).map_err(|why| Refusal::Fault(format!("can't parse entities: {why}")))?
            }
            None => raw.into(),
            Some(_) => return Err(Refusal::Fault("unsupported parse_mode".into())),
        };
        require(!text.trim().is_empty(), "message text is empty")?;
        require(raw.len() <= 32 * 1024 && text.encode_utf16().count() <= 4096, "message is too long")?;
        require(
            params["link_preview_options"]["is_disabled"] == true,
            "a preview would fetch the model's URL",
        )?;
        let mut buttons = Vec::new();
        for row in params["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten() {
            for button in row.as_array().unwrap() {
                let (label, data) =
                    (button["text"].as_str().unwrap(), button["callback_data"].as_str().unwrap());
                require(!label.is_empty() && (1..=64).contains(&data.len()), "BUTTON_DATA_INVALID")?;
                buttons.push((label.into(), data.into()));
            }
        }
        if self.mood == Mood::RefusesButtons && !buttons.is_empty() {
            return refuse(400, "Bad Request: BUTTON_DATA_INVALID");
        }
        let reply_to = params["reply_parameters"]["message_id"].as_u64();
        Ok(Shown { id, room, text: text.trim().into(), raw: raw.into(), buttons, file: None, reply_to })
    }

    fn store(&mut self, shown: Shown) -> Value {
        let mut message = envelope(shown.id, shown.room, BOT);
        match &shown.file {
            Some(_) => message["document"] = json!({"file_id": "sent", "file_unique_id": "sent"}),
            None => message["text"] = shown.text.as_str().into(),
        }
        self.messages.insert(shown.id, message.clone());
        self.board.change(|seen| match seen.messages.iter_mut().find(|old| old.id == shown.id) {
            Some(old) => *old = shown,
            None => seen.messages.push(shown),
        });
        message
    }

    fn send(&mut self, params: &Value) -> Result<Value, Refusal> {
        let id = self.next_id();
        let shown = self.content(id, self.room(params)?, params)?;
        self.admit(Verb::Send, Some(shown.room), &shown.raw)?;
        Ok(self.store(shown))
    }

    fn existing(&self, params: &Value, verb: &str) -> Result<Shown, Refusal> {
        let is_it = |shown: &&Shown| {
            params["message_id"] == shown.id && params["chat_id"] == self.messages[&shown.id]["chat"]["id"]
        };
        let found = self.board.look(|seen| seen.messages.iter().find(is_it).cloned());
        found.map_or_else(|| refuse(400, &format!("Bad Request: message to {verb} not found")), Ok)
    }

    fn edit(&mut self, params: &Value) -> Result<Value, Refusal> {
        let old = self.existing(params, "edit")?;
        let new = Shown { reply_to: old.reply_to, ..self.content(old.id, old.room, params)? };
        self.admit(Verb::Edit, Some(old.room), &new.raw)?;
        if new == old {
            let text = "Bad Request: message is not modified: specified new message content and reply markup are exactly the same as a current content and reply markup of the message";
            return refuse(400, text);
        }
        Ok(self.store(new))
    }

    fn delete(&mut self, params: &Value) -> Result<Value, Refusal> {
        let old = self.existing(params, "delete")?;
        self.admit(Verb::Delete, Some(old.room), "")?;
        self.board.change(|seen| seen.messages.retain(|shown| shown.id != old.id));
        Ok(true.into())
    }

    fn send_file(&mut self, method: &str, params: &Value, file: Upload) -> Result<Value, Refusal> {
        let (room, data) = (self.room(params)?, &file.as_ref().unwrap().1);
        require(!data.is_empty(), "file must be non-empty")?;
        self.admit(Verb::File, Some(room), method)?;
        let is_photo = |image: image::DynamicImage| {
            image.width().max(image.height()) <= 20 * image.width().min(image.height())
        };
        if method == "sendphoto" && !image::load_from_memory(data).is_ok_and(is_photo) {
            return refuse(400, "Bad Request: PHOTO_INVALID_DIMENSIONS");
        }
        let (id, (text, raw, buttons, reply_to)) = (self.next_id(), Default::default());
        Ok(self.store(Shown { id, room, text, raw, buttons, file, reply_to }))
    }

    fn acknowledge(&mut self, params: &Value) -> Result<Value, Refusal> {
        let note = params["text"].as_str().map(String::from);
        require(note.as_ref().is_none_or(|note| note.chars().count() <= 200), "MESSAGE_TOO_LONG")?;
        if self.presses.extract_if(.., |id| params["callback_query_id"] == **id).count() == 0 {
            return refuse(
                400,
                "Bad Request: query is too old and response timeout expired or query ID is invalid",
            );
        }
        self.board.change(|seen| {
            seen.notes.extend(note);
            seen.acknowledged += 1;
        });
        Ok(true.into())
    }

    fn download(&self, path: &str) -> Result<Vec<Step>, Refusal> {
        let data = path.strip_prefix("documents/").and_then(|id| self.files.get(id));
        let data = data.ok_or(Refusal::Fault("no such file".into()))?;
        self.admit(Verb::Download, None, "")?;
        Ok(whole_response(200, "application/octet-stream", data.clone()))
    }
}
