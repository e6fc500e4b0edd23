//! Telegram: long polling and the Bot API's calls, through teloxide's client.

mod faults;
mod updates;

use super::chat::markdown::Dialect;
use super::chat::platform::*;
use crate::net;
use async_trait::async_trait;
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize, de::DeserializeOwned, de::IgnoredAny};
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;
use teloxide::net::Download;
use teloxide::payloads::*;
use teloxide::requests::{JsonRequest, Payload, Requester};
use teloxide::types::{self as tg, AllowedUpdate, ChatId, InlineKeyboardButton, InlineKeyboardMarkup};
use teloxide::{Bot, RequestError};

/// The limits are those of the Bot API and of the Bots FAQ.
pub const KIND: Kind = Kind {
    name: "telegram",
    title: "Telegram",
    prefix: "tg-",
    token_env: "TELEGRAM_BOT_TOKEN",
    token_source: "@BotFather",
    dialect: Dialect::TelegramHtml,
    max_download: 20 << 20,
    max_upload: 50_000_000,
    typing_every: Duration::from_millis(4500),
    // A group takes 20 a minute, a burst included.
    pace: Pace { private: Duration::from_secs(1), group: Duration::from_millis(3400), per_second: 30 },
    open,
};

const MAX_PHOTO_BYTES: usize = 10_000_000;
/// About as many characters of labels as a phone shows side by side.
const ROW_CHARS: usize = 28;

struct Telegram {
    bot: Bot,
    patience: Duration,
}

fn open(Access { token, api_url, network, patience }: Access) -> Result<Arc<dyn Platform>, String> {
    // It becomes part of a URL.
    let is_sound = token.split_once(':').is_some_and(|(id, key)| {
        id.parse::<u64>().is_ok()
            && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    });
    if !is_sound {
        return Err(
            "that is not a bot token, which looks like 123456:ABC-DEF. Copy it again from @BotFather.".into(),
        );
    }
    let mut server = api_url.unwrap_or_else(|| teloxide::net::TELEGRAM_API_URL.parse().expect("it is a URL"));
    if let Ok(mut path) = server.path_segments_mut() {
        path.pop_if_empty();
    }
    let client = net::trusted_client(&server, &network).map_err(net::describe)?;
    Ok(Arc::new(Telegram { bot: Bot::with_client(token, client).set_api_url(server), patience }))
}

/// One of teloxide's requests, with a result that holds only what Errand reads. teloxide's own types
/// refuse whatever the Bot API has gained since their release, which would lose a message that was
/// received, or repeat one that was sent.
#[derive(Serialize)]
#[serde(transparent)]
struct Lean<P, T>(P, #[serde(skip)] PhantomData<fn() -> T>);

impl<P: Payload, T> Payload for Lean<P, T> {
    type Output = T;
    const NAME: &'static str = P::NAME;
}

#[derive(Deserialize)]
struct Sent {
    message_id: i64,
}

impl Telegram {
    async fn call<T: DeserializeOwned + 'static>(
        &self,
        payload: impl Payload + Serialize + 'static,
    ) -> Result<T, Fault> {
        let request = JsonRequest::new(self.bot.clone(), Lean(payload, PhantomData)).into_future();
        let late = |_| Fault::Unreachable(format!("no answer in {} s", self.patience.as_secs_f64()));
        tokio::time::timeout(self.patience, request).await.map_err(late)?.map_err(faults::classify)
    }

    async fn poll(&self, offset: Option<i32>, wait: Duration) -> Result<Vec<serde_json::Value>, Fault> {
        let wanted = [AllowedUpdate::Message, AllowedUpdate::EditedMessage, AllowedUpdate::CallbackQuery];
        let poll = GetUpdates::new().timeout(wait.as_secs() as u32).allowed_updates(wanted);
        self.call(GetUpdates { offset, ..poll }).await
    }

    /// Telegram keeps the cursor: it repeats an update until a poll asks for later ones.
    async fn hear(
        &self,
        commands: &[CommandHelp],
        inlet: &dyn Inlet,
    ) -> Result<std::convert::Infallible, Fault> {
        let me: updates::Sender = self.call(GetMe::new()).await?;
        // It shows a conflict at once, and before another program's commands have been replaced.
        let mut batch = self.poll(None, Duration::ZERO).await?;
        let menu = commands.iter().map(|command| tg::BotCommand::new(command.name, command.about));
        if let Err(fault) = self.call::<IgnoredAny>(SetMyCommands::new(menu)).await {
            tracing::warn!(%fault, "cannot register the commands with Telegram");
        }
        let name = me.username.clone().unwrap_or_default();
        inlet.connected(format!("@{name}"), Some(format!("https://t.me/{name}")));
        loop {
            // Only the last batch is confirmed, since after a quiet week ids start from anywhere.
            let last = batch.iter().filter_map(|update| update["update_id"].as_i64()).max();
            let arrivals: Vec<_> =
                batch.into_iter().filter_map(|update| updates::read(update, &me, commands)).collect();
            if !arrivals.is_empty() {
                inlet.take(arrivals).await?;
            }
            let wait = (self.patience / 2).max(Duration::from_secs(1));
            batch = self.poll(last.and_then(|last| i32::try_from(last + 1).ok()), wait).await?;
        }
    }
}

fn number<T: std::str::FromStr>(id: &str) -> Result<T, Fault> {
    id.parse().map_err(|_| Fault::Refused(format!("{id} is not one of Telegram's ids")))
}

fn chat(address: &Address) -> Result<ChatId, Fault> {
    number(&address.chat).map(ChatId)
}

fn message(id: &str) -> Result<tg::MessageId, Fault> {
    number(id).map(tg::MessageId)
}

fn topic(address: &Address) -> Result<Option<tg::ThreadId>, Fault> {
    address.topic.as_deref().map(|topic| message(topic).map(tg::ThreadId)).transpose()
}

fn parse_mode(format: Format) -> Option<tg::ParseMode> {
    (format == Format::Markup).then_some(tg::ParseMode::Html)
}

fn no_preview() -> tg::LinkPreviewOptions {
    tg::LinkPreviewOptions {
        is_disabled: true,
        url: None,
        prefer_small_media: false,
        prefer_large_media: false,
        show_above_text: false,
    }
}

fn keyboard(buttons: &[Button]) -> Option<InlineKeyboardMarkup> {
    // Buttons in a row are equally wide, so the longest label decides.
    let widest = buttons.iter().map(|button| button.label.chars().count()).max()?;
    let key = |button: &Button| InlineKeyboardButton::callback(&button.label, &button.data);
    let rows = buttons.chunks((ROW_CHARS / widest.max(1)).clamp(1, 4));
    Some(InlineKeyboardMarkup::new(rows.map(|row| row.iter().map(key))))
}

/// An upload has arrived if Telegram says so, whether or not teloxide can read the rest.
fn uploaded(outcome: Result<tg::Message, RequestError>) -> Result<(), Fault> {
    let says_ok =
        |raw: &str| serde_json::from_str::<serde_json::Value>(raw).is_ok_and(|reply| reply["ok"] == true);
    match outcome {
        Err(RequestError::InvalidJson { raw, .. }) if says_ok(&raw) => Ok(()),
        outcome => outcome.map(drop).map_err(faults::classify),
    }
}

#[async_trait]
impl Platform for Telegram {
    async fn listen(&self, commands: &[CommandHelp], inlet: Arc<dyn Inlet>) -> Fault {
        let Err(fault) = self.hear(commands, &*inlet).await;
        fault
    }

    async fn send(&self, to: &Address, outgoing: &Outgoing) -> Result<MessageId, Fault> {
        let reply_to = outgoing.reply_to.as_deref().map(message).transpose()?;
        let send = SendMessage {
            message_thread_id: topic(to)?,
            parse_mode: parse_mode(outgoing.format),
            link_preview_options: Some(no_preview()),
            disable_notification: outgoing.silent.then_some(true),
            reply_parameters: reply_to.map(|id| tg::ReplyParameters::new(id).allow_sending_without_reply()),
            reply_markup: keyboard(&outgoing.buttons).map(Into::into),
            ..SendMessage::new(chat(to)?, &outgoing.text)
        };
        Ok(self.call::<Sent>(send).await?.message_id.to_string())
    }

    async fn edit(&self, at: &Address, id: &MessageId, outgoing: &Outgoing) -> Result<(), Fault> {
        let edit = EditMessageText {
            parse_mode: parse_mode(outgoing.format),
            link_preview_options: Some(no_preview()),
            reply_markup: keyboard(&outgoing.buttons),
            ..EditMessageText::new(chat(at)?, message(id)?, &outgoing.text)
        };
        match self.call::<IgnoredAny>(edit).await {
            Err(Fault::Refused(why)) if why.contains("message is not modified") => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    async fn delete(&self, at: &Address, id: &MessageId) -> Result<(), Fault> {
        self.call::<IgnoredAny>(DeleteMessage::new(chat(at)?, message(id)?)).await.map(drop)
    }

    async fn send_file(
        &self,
        to: &Address,
        Upload { name, data }: &Upload,
        _: Option<&str>,
    ) -> Result<(), Fault> {
        use image::ImageFormat::{Jpeg, Png};
        let file = || tg::InputFile::memory(data.clone()).file_name(name.clone());
        if data.len() <= MAX_PHOTO_BYTES && matches!(image::guess_format(data), Ok(Jpeg | Png)) {
            let mut photo = self.bot.send_photo(chat(to)?, file());
            photo.message_thread_id = topic(to)?;
            match uploaded(photo.await) {
                // Too large, too narrow or damaged for a photo.
                Err(Fault::Refused(_) | Fault::TooLarge) => {}
                outcome => return outcome,
            }
        }
        let mut document = self.bot.send_document(chat(to)?, file());
        document.message_thread_id = topic(to)?;
        uploaded(document.await)
    }

    async fn typing(&self, at: &Address) -> Result<(), Fault> {
        let typing = SendChatAction::new(chat(at)?, tg::ChatAction::Typing);
        self.call::<IgnoredAny>(SendChatAction { message_thread_id: topic(at)?, ..typing }).await.map(drop)
    }

    async fn download(&self, file: &RemoteFile, max_bytes: u64) -> Result<Vec<u8>, Fault> {
        #[derive(Deserialize)]
        struct Located {
            file_path: Option<String>,
        }
        let located: Located = self.call(GetFile::new(tg::FileId(file.handle.clone()))).await?;
        let path = located.file_path.ok_or_else(|| Fault::Refused("Telegram does not offer it".into()))?;
        let (mut chunks, mut data) = (self.bot.download_file_stream(&path), Vec::new());
        while let Some(chunk) =
            chunks.try_next().await.map_err(|error| Fault::Unreachable(net::describe(error)))?
        {
            data.extend_from_slice(&chunk);
            if data.len() as u64 > max_bytes {
                return Err(Fault::TooLarge);
            }
        }
        Ok(data)
    }

    async fn answer_press(&self, receipt: &str, note: Option<&str>) -> Result<(), Fault> {
        let answer = AnswerCallbackQuery::new(tg::CallbackQueryId(receipt.into()));
        let text = note.map(|note| crate::text::brief(note, 190));
        self.call::<IgnoredAny>(AnswerCallbackQuery { text, ..answer }).await.map(drop)
    }

    fn pairing_link(&self, link: &str, code: &str) -> String {
        format!("{link}?start={code}")
    }
}
