//! Discord, through serenity: its REST API for what the bot says, and its gateway for what it hears.

mod buckets;
mod catch_up;
mod gateway;
mod incoming;
mod listen;
mod outgoing;
mod relay;
mod rest;
mod shard;

use super::chat::markdown::Dialect;
use super::chat::platform::{
    Access, Address, CommandHelp, Fault, Inlet, Kind, MessageId, Outgoing, Pace, Platform, RemoteFile, Upload,
};
use crate::config::NetworkConfig;
use crate::net::{self, GuardedClient, NetError};
use async_trait::async_trait;
use rest::{Call, Rest};
use serenity::http::{LightMethod, Route};
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;
use url::Url;

pub const KIND: Kind = Kind {
    name: "discord",
    title: "Discord",
    prefix: "dc-",
    token_env: "DISCORD_BOT_TOKEN",
    token_source: "the Bot page of your application at https://discord.com/developers/applications",
    dialect: Dialect::Discord,
    max_download: 25 << 20,
    max_upload: 10 << 20,
    typing_every: Duration::from_secs(8),
    pace: Pace { private: Duration::from_secs(1), group: Duration::from_secs(1), per_second: 45 },
    open,
};

struct Discord {
    rest: Rest,
    files: GuardedClient,
    access: Access,
}

fn open(mut access: Access) -> Result<Arc<dyn Platform>, String> {
    let token = access.token.trim();
    access.token = format!("Bot {}", token.strip_prefix("Bot ").unwrap_or(token));
    // The owner named this host, so files may come from it wherever it is.
    let named = access.api_url.as_ref().and_then(|url| url.host_str()?.parse().ok());
    let allow_private = access.network.allow_private.iter().cloned().chain(named).collect();
    let files = GuardedClient::new(&NetworkConfig { allow_private, ..access.network.clone() });
    Ok(Arc::new(Discord { rest: Rest::new(&access)?, files, access }))
}

impl Discord {
    /// For a nonce of the past few minutes, Discord returns the earlier message, which may be a draft.
    async fn create(&self, to: &Address, message: &Outgoing) -> Result<MessageId, Fault> {
        let (route, body) = (Route::ChannelMessages { channel_id: id(&to.chat)? }, outgoing::new(message));
        let wanted = body["content"].as_str().unwrap_or_default().to_owned();
        let created: rest::Created = self.rest.read(Call::new(LightMethod::Post, route).json(body)).await?;
        let id = created.id.to_string();
        if created.content.is_some_and(|content| content.trim() != wanted.trim()) {
            self.edit(to, &id, message).await?;
        }
        Ok(id)
    }
}

#[async_trait]
impl Platform for Discord {
    async fn listen(&self, commands: &[CommandHelp], inlet: Arc<dyn Inlet>) -> Fault {
        let Err(fault) = listen::listen(self, commands, &*inlet).await;
        fault
    }

    async fn send(&self, to: &Address, message: &Outgoing) -> Result<MessageId, Fault> {
        match self.create(to, message).await {
            Err(fault) if fault == rest::no_history() => {
                self.create(to, &Outgoing { reply_to: None, ..message.clone() }).await
            }
            // Someone has deleted the message that an earlier try made.
            Err(Fault::Gone) => self.create(to, &Outgoing { nonce: None, ..message.clone() }).await,
            outcome => outcome,
        }
    }

    async fn edit(&self, at: &Address, message_id: &MessageId, message: &Outgoing) -> Result<(), Fault> {
        let route = Route::ChannelMessage { channel_id: id(&at.chat)?, message_id: id(message_id)? };
        self.rest.send(Call::new(LightMethod::Patch, route).json(outgoing::edited(message))).await
    }

    async fn delete(&self, at: &Address, message_id: &MessageId) -> Result<(), Fault> {
        let route = Route::ChannelMessage { channel_id: id(&at.chat)?, message_id: id(message_id)? };
        self.rest.send(Call::new(LightMethod::Delete, route)).await
    }

    async fn send_file(&self, to: &Address, file: &Upload, nonce: Option<&str>) -> Result<(), Fault> {
        let route = Route::ChannelMessages { channel_id: id(&to.chat)? };
        match self.rest.send(Call::new(LightMethod::Post, route).file(outgoing::file(file, nonce))).await {
            // Attaching files is a permission of its own, and text may still get through.
            Err(Fault::Blocked(why)) => Err(Fault::Refused(why)),
            outcome => outcome,
        }
    }

    async fn typing(&self, at: &Address) -> Result<(), Fault> {
        self.rest.send(Call::new(LightMethod::Post, Route::ChannelTyping { channel_id: id(&at.chat)? })).await
    }

    async fn download(&self, file: &RemoteFile, max_bytes: u64) -> Result<Vec<u8>, Fault> {
        if file.size.is_some_and(|size| size > max_bytes) {
            return Err(Fault::TooLarge);
        }
        let url = Url::parse(&file.handle).ok().filter(|url| may_reach(self.access.api_url.as_ref(), url));
        let url =
            url.ok_or_else(|| Fault::Refused("the file is at an address that the bot may not reach".into()))?;
        let fault = |error| match error {
            NetError::Refused(refusal) => Fault::Refused(refusal.to_string()),
            error => Fault::Unreachable(error.to_string()),
        };
        let request = self.files.request(reqwest::Method::GET, &url).await.map_err(fault)?;
        let response = request.send().await.map_err(|error| fault(error.into()))?;
        if !response.status().is_success() {
            return Err(rest::file_fault(&response));
        }
        let body = net::read_body(response, max_bytes as usize).await.map_err(fault)?;
        if body.is_cut { Err(Fault::TooLarge) } else { Ok(body.bytes) }
    }

    async fn answer_press(&self, receipt: &str, note: Option<&str>) -> Result<(), Fault> {
        let (Some(note), Some((application, token))) = (note, receipt.split_once(' ')) else { return Ok(()) };
        let route = Route::WebhookFollowupMessages { application_id: id(application)?, token };
        self.rest.send(Call::new(LightMethod::Post, route).json(outgoing::aside(note))).await
    }
}

/// Whether the bot may follow an address that the server gave it. With `api_url` set, that is only
/// one on the same host, so that nothing reaches Discord itself.
fn may_reach(api_url: Option<&Url>, url: &Url) -> bool {
    match api_url {
        Some(api_url) => api_url.host() == url.host(),
        None => matches!(url.scheme(), "https" | "wss"),
    }
}

/// One of serenity's ids, whose constructors panic on zero.
fn id<T: From<NonZeroU64>>(digits: &str) -> Result<T, Fault> {
    digits
        .parse::<NonZeroU64>()
        .map(T::from)
        .map_err(|_| Fault::Refused(format!("`{digits}` is not a Discord id")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_another_server_named_no_address_leads_to_discord() {
        let api_url = Url::parse("http://127.0.0.1:8080").unwrap();
        for (url, when_named, by_default) in [
            ("wss://gateway.discord.gg", false, true),
            ("https://cdn.discordapp.com/attachments/1/2/a.png", false, true),
            ("ws://gateway.discord.gg", false, false),
            ("ws://127.0.0.1:8081", true, false),
        ] {
            let url = Url::parse(url).unwrap();
            assert_eq!((may_reach(Some(&api_url), &url), may_reach(None, &url)), (when_named, by_default));
        }
    }
}
