//! Discord's messages and interactions, as the shared side takes them.

use crate::frontends::chat::platform::{Address, Group, Message, Place, Press, RemoteFile, User};
use serenity::model::application::{CommandInteraction, ComponentInteraction, ComponentInteractionDataKind};
use serenity::model::channel::{self, MessageFlags, MessageType};
use serenity::model::gateway::Ready;
use serenity::model::guild::Guild;
use serenity::model::id::{ChannelId, GuildId, RoleId, UserId};
use std::collections::HashMap;

/// What the gateway has said of the bot and its servers.
pub struct Reader {
    bot: UserId,
    /// Those that the session began with. Each is described later.
    announced: Vec<GuildId>,
    servers: HashMap<GuildId, Server>,
}

struct Server {
    name: String,
    /// The bot's own role has the bot's name, and people pick it from the list by mistake.
    role: Option<RoleId>,
}

impl Reader {
    pub fn new(ready: &Ready) -> Self {
        let announced = ready.guilds.iter().map(|guild| guild.id).collect();
        Self { bot: ready.user.id, announced, servers: HashMap::new() }
    }

    pub fn awaits(&self, server: GuildId) -> bool {
        self.announced.contains(&server) && !self.servers.contains_key(&server)
    }

    pub fn join(&mut self, guild: Guild) {
        let role = guild.roles.values().find(|role| role.tags.bot_id == Some(self.bot)).map(|role| role.id);
        self.servers.insert(guild.id, Server { name: guild.name, role });
    }

    /// `None` for what no person wrote, such as the notice of a pin.
    pub fn message(&self, message: &channel::Message) -> Option<Message> {
        let is_written = matches!(message.kind, MessageType::Regular | MessageType::InlineReply);
        if !is_written || message.author.bot || message.author.system || message.webhook_id.is_some() {
            return None;
        }
        let role = message.guild_id.and_then(|id| self.servers.get(&id)?.role);
        let replied = message.referenced_message.as_deref();
        let forwarded = message.message_snapshots.first();
        let addressed = message.guild_id.is_none()
            || message.mentions.iter().any(|user| user.id == self.bot)
            || role.is_some_and(|role| message.mention_roles.contains(&role))
            || replied.is_some_and(|replied| replied.author.id == self.bot);
        let quote =
            replied.map(|replied| self.text(replied, role)).or(forwarded.map(|sent| sent.content.clone()));
        let is_voice = message.flags.is_some_and(|flags| flags.contains(MessageFlags::IS_VOICE_MESSAGE));
        let unreadable = if message.poll.is_some() {
            Some("polls")
        } else {
            (!message.sticker_items.is_empty()).then_some("stickers")
        };
        let files = (message.attachments.iter().chain(forwarded.iter().flat_map(|sent| &sent.attachments)))
            .map(|file| RemoteFile {
                name: file.filename.clone(),
                size: Some(file.size.into()),
                handle: file.url.clone(),
                voice: is_voice && forwarded.is_none(),
            });
        Some(Message {
            key: message.id.to_string(),
            id: Some(message.id.to_string()),
            place: self.place(message.channel_id, message.guild_id),
            from: user(&message.author),
            addressed,
            text: self.text(message, role),
            quote: quote.filter(|quote| !quote.is_empty()),
            quoted: replied.map(|replied| replied.id.to_string()),
            files: files.collect(),
            album: None,
            unreadable: unreadable.map(Into::into),
            edited: false,
        })
    }

    /// `None` unless a person changed it: the arrival of a link's preview is an update too.
    pub fn edit(&self, message: &channel::Message) -> Option<Message> {
        let key = format!("{} {}", message.id, message.edited_timestamp?);
        Some(Message { key, edited: true, ..self.message(message)? })
    }

    pub fn command(&self, command: &CommandInteraction) -> Message {
        let argument = command.data.options.first().and_then(|option| option.value.as_str());
        Message {
            key: command.id.to_string(),
            id: None,
            place: self.place(command.channel_id, command.guild_id),
            from: user(&command.user),
            addressed: true,
            text: format!("/{} {}", command.data.name, argument.unwrap_or_default()).trim_end().into(),
            quote: None,
            quoted: None,
            files: Vec::new(),
            album: None,
            unreadable: None,
            edited: false,
        }
    }

    /// Without the mentions of the bot, and with names in place of other people's ids.
    fn text(&self, message: &channel::Message, role: Option<RoleId>) -> String {
        let mut text = message.content.replace("<@!", "<@").replace(&format!("<@{}>", self.bot), "");
        if let Some(role) = role {
            text = text.replace(&format!("<@&{role}>"), "");
        }
        for user in &message.mentions {
            text = text.replace(&format!("<@{}>", user.id), &format!("@{}", user.display_name()));
        }
        text.trim().into()
    }

    fn place(&self, channel: ChannelId, guild: Option<GuildId>) -> Place {
        let title = |id| self.servers.get(&id).map(|server| server.name.clone()).unwrap_or_default();
        Place {
            address: address(channel),
            group: guild.map(|id| Group { id: id.to_string(), title: title(id) }),
        }
    }
}

pub fn press(press: &ComponentInteraction) -> Press {
    let chosen = match &press.data.kind {
        ComponentInteractionDataKind::StringSelect { values } => values.first(),
        _ => None,
    };
    Press {
        address: address(press.channel_id),
        from: user(&press.user),
        data: chosen.unwrap_or(&press.data.custom_id).clone(),
        receipt: format!("{} {}", press.application_id, press.token),
    }
}

/// A thread is a channel with an id of its own.
fn address(channel: ChannelId) -> Address {
    Address { chat: channel.to_string(), topic: None }
}

fn user(user: &serenity::model::user::User) -> User {
    User { id: user.id.to_string(), name: user.display_name().into() }
}
