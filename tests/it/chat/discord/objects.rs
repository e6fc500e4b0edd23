//! Discord's objects, with the fields that it always sends.

use crate::chat::driver::Room;
use serde_json::{Value, json};

/// Its application has the same id.
pub const BOT: u64 = 424_242;
/// The role that Discord makes for the bot in each server.
pub const BOT_ROLE: u64 = 434_343;
const TIME: &str = "2026-01-01T00:00:00.000000+00:00";

pub fn id_of(id: &Value) -> u64 {
    id.as_str().and_then(|id| id.parse().ok()).unwrap_or(0)
}

pub fn user(id: u64) -> Value {
    let (name, shown) =
        if id == BOT { ("Errand".into(), None) } else { (format!("user{id}"), Some(format!("User{id}"))) };
    json!({
        "id": id.to_string(), "username": name, "global_name": shown, "bot": id == BOT, "avatar": null,
        "discriminator": if id == BOT { "4242" } else { "0" }, "public_flags": 0, "flags": 0, "primary_guild": null,
    })
}

pub fn application(flags: u64) -> Value {
    json!({
        "id": BOT.to_string(), "name": "Errand", "icon": null, "description": "", "type": null, "verify_key": "00",
        "flags": flags, "flags_new": flags.to_string(), "redirect_uris": [], "interactions_endpoint_url": null,
        "role_connections_verification_url": null, "owner": user(1), "approximate_guild_count": 0,
        "approximate_user_install_count": 0, "approximate_user_authorization_count": 0,
        "explicit_content_filter": 0, "team": null, "eligible_oauth2_scopes": [],
    })
}

pub fn message(id: u64, channel: u64, author: u64, content: &str) -> Value {
    json!({
        "id": id.to_string(), "channel_id": channel.to_string(), "author": user(author), "type": 0,
        "content": content, "mentions": [], "mention_roles": [], "attachments": [], "embeds": [], "components": [],
        "timestamp": TIME, "edited_timestamp": null, "flags": 0, "pinned": false, "mention_everyone": false, "tts": false,
    })
}

pub fn guild_id(room: Room) -> Option<String> {
    match room {
        Room::Private(_) => None,
        Room::Group(group) | Room::Topic(group, _) => Some((900_000 + group).to_string()),
    }
}

pub fn guild(room: Room) -> Option<Value> {
    let role = json!({
        "id": BOT_ROLE.to_string(), "name": "Errand", "color": 0, "colors": { "primary_color": 0 }, "hoist": false,
        "managed": true, "permissions": "0", "position": 1, "tags": { "bot_id": BOT.to_string() },
    });
    let mut guild = json!({
        "id": guild_id(room)?, "name": "A server", "owner_id": "1", "roles": [role], "preferred_locale": "en-US",
        "premium_progress_bar_enabled": false, "joined_at": TIME, "large": false, "member_count": 2,
    });
    let levels = "verification_level default_message_notifications explicit_content_filter mfa_level \
                  system_channel_flags premium_tier nsfw_level";
    let lists = "emojis features stickers voice_states members channels threads presences stage_instances \
                 guild_scheduled_events";
    levels.split(' ').for_each(|name| guild[name] = 0.into());
    lists.split(' ').for_each(|name| guild[name] = json!([]));
    Some(guild)
}

/// The `data` of a command's interaction.
pub fn invocation(command: &Value, argument: &str) -> Value {
    let option = json!({ "type": 3, "name": command["options"][0]["name"], "value": argument });
    let options = Vec::from_iter((!argument.is_empty()).then_some(option));
    json!({ "id": command["id"], "name": command["name"], "type": 1, "options": options })
}

/// A press if it has a `message`, else a command.
pub fn interaction(
    id: u64,
    room: Room,
    channel: u64,
    from: u64,
    data: Value,
    message: Option<Value>,
) -> Value {
    let mut interaction = json!({
        "id": id.to_string(), "application_id": BOT.to_string(), "type": 2, "data": data, "version": 1,
        "channel_id": channel.to_string(), "token": format!("token-{id}"), "locale": "en-US", "entitlements": [],
        "app_permissions": "0", "attachment_size_limit": 10 << 20,
    });
    if let Some(message) = message {
        (interaction["type"], interaction["message"]) = (3.into(), message);
    }
    if let Some(guild) = guild_id(room) {
        interaction["guild_id"] = guild.into();
        interaction["member"] = json!({ "user": user(from), "roles": [], "joined_at": TIME, "deaf": false, "mute": false, "flags": 0 });
    } else {
        interaction["user"] = user(from);
    }
    interaction
}
