//! The bodies of what the bot sends. Each that can hold text begins as [`quiet`].

use crate::frontends::chat::markdown::{self, Dialect};
use crate::frontends::chat::platform::{Button, CommandHelp, Format, Outgoing, Upload};
use crate::text::head;
use serde_json::{Value, json};
use serenity::builder::CreateAttachment;
use serenity::http::{Multipart, MultipartUpload};
use serenity::model::channel::MessageFlags;

const BUTTONS_IN_A_ROW: usize = 5;
/// More choices than these are a drop-down list.
const MAX_BUTTONS: usize = 10;

/// Notifies nobody, and has no link fetched for a preview.
fn quiet(flags: MessageFlags) -> Value {
    json!({
        "allowed_mentions": { "parse": [], "replied_user": false },
        "flags": (flags | MessageFlags::SUPPRESS_EMBEDS).bits(),
    })
}

pub fn new(message: &Outgoing) -> Value {
    let flags = if message.silent { MessageFlags::SUPPRESS_NOTIFICATIONS } else { MessageFlags::empty() };
    let mut body = with_content(once(quiet(flags), message.nonce.as_deref()), message);
    if let Some(id) = &message.reply_to {
        body["message_reference"] = json!({ "message_id": id, "fail_if_not_exists": false });
    }
    body
}

pub fn edited(message: &Outgoing) -> Value {
    with_content(quiet(MessageFlags::empty()), message)
}

/// Plain text for the one person who pressed a button or gave a command.
pub fn aside(text: &str) -> Value {
    let mut body = quiet(MessageFlags::EPHEMERAL);
    body["content"] = literal(head(text, Dialect::Discord.limit())).into();
    body
}

pub fn file(file: &Upload, nonce: Option<&str>) -> Multipart {
    let mut body = once(quiet(MessageFlags::empty()), nonce);
    body["attachments"] = json!([{ "id": "0", "filename": file.name }]);
    let upload = MultipartUpload::Attachments(vec![CreateAttachment::bytes(file.data.to_vec(), &*file.name)]);
    Multipart { upload, fields: Vec::new(), payload_json: Some(body.to_string()) }
}

/// Acknowledges a press, and changes nothing.
pub fn pressed() -> Value {
    json!({ "type": 6 })
}

/// Acknowledges a command by echoing it. The answer is an ordinary message, which outlives a restart.
pub fn commanded(line: &str) -> Value {
    json!({ "type": 4, "data": aside(line) })
}

pub fn commands(commands: &[CommandHelp]) -> Value {
    let command = |command: &CommandHelp| {
        let option = |about| json!({ "type": 3, "name": "value", "description": head(about, 100) });
        json!({
            "name": command.name,
            "description": head(command.about, 100),
            "options": Vec::from_iter(command.argument.map(option)),
            // In servers and in the bot's private chats: the places where it can write back.
            "contexts": [0, 1],
            "integration_types": [0],
        })
    };
    commands.iter().map(command).collect()
}

fn once(mut body: Value, nonce: Option<&str>) -> Value {
    if let Some(nonce) = nonce {
        (body["nonce"], body["enforce_nonce"]) = (nonce.into(), true.into());
    }
    body
}

fn with_content(mut body: Value, message: &Outgoing) -> Value {
    body["content"] = match message.format {
        Format::Markup => message.text.clone().into(),
        Format::Plain => literal(&message.text).into(),
    };
    body["components"] = components(&message.buttons);
    body
}

/// Discord reads all text as Markdown, so plain text is escaped if there is room for that.
fn literal(text: &str) -> String {
    match &*markdown::split(&markdown::escape(text), Dialect::Discord) {
        [part] => part.markup.clone(),
        _ => text.into(),
    }
}

fn components(buttons: &[Button]) -> Value {
    let row = |components: Value| json!({ "type": 1, "components": components });
    if buttons.len() > MAX_BUTTONS {
        let options: Value =
            buttons.iter().map(|button| json!({ "label": button.label, "value": button.data })).collect();
        return json!([row(json!([{ "type": 3, "custom_id": "choice", "options": options }]))]);
    }
    let button =
        |button: &Button| json!({ "type": 2, "style": 2, "label": button.label, "custom_id": button.data });
    buttons.chunks(BUTTONS_IN_A_ROW).map(|buttons| row(buttons.iter().map(button).collect())).collect()
}
