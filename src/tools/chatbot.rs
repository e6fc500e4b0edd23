//! `list_chatbot` and `send_to_chatbot`: the paired chats, and sending text or a file to one.

use super::files::disk;
use super::files::place::{Place, Scope};
use super::{CallContext, Tool, ToolError, blocking};
use crate::courier::{Courier, Parcel};
use crate::engine::tool::{Class, Need, Output, Plan, Risk};
use crate::protocol::{Chat, Confirmation};
use crate::secrets;
use crate::store::chat::rooms;
use serde::Deserialize;
use std::io::Read;
use std::time::Duration;

/// The most that any platform takes from a bot.
const MAX_FILE_BYTES: u64 = 50_000_000;
/// How long a call waits to learn that its message has arrived.
const RECEIPT_TIME: Duration = Duration::from_secs(20);

pub struct ListChatbot(pub Courier);

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListArgs {}

impl Tool for ListChatbot {
    type Args = ListArgs;
    const NAME: &'static str = "list_chatbot";
    const DESCRIPTION: &'static str = "List the Telegram and Discord chats that send_to_chatbot can reach.";
    const CLASS: Class = Class::ReadOnly;

    fn is_listed(&self) -> bool {
        !self.0.board().borrow().is_empty()
    }

    fn plan(&self, _: &ListArgs, _: &CallContext) -> Result<Plan, ToolError> {
        Ok(Plan::default())
    }

    async fn run(&self, _: ListArgs, cx: &CallContext) -> Result<Output, ToolError> {
        let (courier, cx) = (self.0.clone(), cx.clone());
        blocking(move || Ok(Output::text(listing(&chats(&courier, &cx)?)))).await
    }
}

fn chats(courier: &Courier, cx: &CallContext) -> Result<Vec<Chat>, ToolError> {
    let mut chats = cx.db.read_blocking(rooms::list)?;
    chats.retain(|chat| courier.board().borrow().contains_key(&chat.platform));
    Ok(chats)
}

fn listing(chats: &[Chat]) -> String {
    if chats.is_empty() {
        return "No chat is paired yet. The user can pair one with `errand pair`.".into();
    }
    let line = |chat: &Chat| match &chat.problem {
        Some(problem) => format!("{}; the last message failed: {problem}", chat.describe()),
        None => chat.describe(),
    };
    chats.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub struct SendToChatbot(pub Courier);

#[derive(Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendArgs {
    /// An id from list_chatbot, such as tg-123. Default: this chat, else the owner's
    chat: Option<String>,
    /// Markdown
    #[schemars(length(min = 1, max = 200_000))]
    text: Option<String>,
    /// The path of a file or an image
    file: Option<String>,
}

impl Tool for SendToChatbot {
    type Args = SendArgs;
    const NAME: &'static str = "send_to_chatbot";
    const DESCRIPTION: &'static str = "Send text, a file or an image to a Telegram or Discord chat. Your reply reaches the user anyway; use this to give them a file, or to write to another chat.";
    const CLASS: Class = Class::Changing;

    fn is_listed(&self) -> bool {
        !self.0.board().borrow().is_empty()
    }

    fn plan(&self, args: &SendArgs, cx: &CallContext) -> Result<Plan, ToolError> {
        let sending = Sending::resolve(args, &self.0, cx)?;
        Ok(Plan { title: sending.chat.title.clone(), need: sending.need(cx), ..Plan::default() })
    }

    async fn run(&self, args: SendArgs, cx: &CallContext) -> Result<Output, ToolError> {
        let (courier, context) = (self.0.clone(), cx.clone());
        let (chat, parcels) = blocking(move || {
            let sending = Sending::resolve(&args, &courier, &context)?;
            context.check_cleared(&sending.need(&context))?;
            let file = sending.file.as_ref().map(read).transpose()?;
            Ok((sending.chat, sending.text.map(Parcel::Text).into_iter().chain(file).collect::<Vec<_>>()))
        })
        .await?;
        let mut receipts = Vec::new();
        for parcel in parcels {
            let what = if matches!(parcel, Parcel::File { .. }) { "file" } else { "text" };
            receipts
                .push((what, self.0.deliver(&cx.db, chat.id.clone(), secrets::random_hex(8), parcel).await?));
        }
        let (deadline, mut output) = (tokio::time::Instant::now() + RECEIPT_TIME, Output::default());
        for (what, receipt) in receipts {
            output.text += &match tokio::time::timeout_at(deadline, receipt).await {
                Ok(Ok(Ok(()))) => format!("The {what} was sent to {}.\n", chat.describe()),
                Ok(Ok(Err(why))) => {
                    output.is_error = true;
                    format!("The {what} could not be sent: {why}\n")
                }
                _ => format!(
                    "The {what} is queued, and goes out once the platform takes it. Do not resend it.\n"
                ),
            };
        }
        Ok(output)
    }
}

struct Sending {
    chat: Chat,
    text: Option<String>,
    file: Option<Place>,
}

impl Sending {
    fn resolve(args: &SendArgs, courier: &Courier, cx: &CallContext) -> Result<Self, ToolError> {
        let text = args.text.clone().filter(|text| !text.trim().is_empty());
        if text.is_none() && args.file.is_none() {
            return Err(ToolError::new("Give `text`, `file` or both."));
        }
        let chats = chats(courier, cx)?;
        let wanted = match &args.chat {
            Some(id) => Some(id.trim().into()),
            None => cx.db.read_blocking(|db| rooms::holding(db, &cx.session))?,
        };
        let fits = |chat: &&Chat| match &wanted {
            Some(id) => chat.id == *id,
            None => chat.role == crate::protocol::Role::Owner,
        };
        let [chat] = chats.iter().filter(fits).collect::<Vec<_>>()[..] else {
            return Err(ToolError(format!("Name one of these chats by its id:\n{}", listing(&chats))));
        };
        let file = args.file.as_ref().map(|path| Scope::from(cx).resolve(path)).transpose()?;
        // Whether a guarded file exists is not told before the approval.
        if let Some(place) = file.as_ref().filter(|place| place.guard().is_none()) {
            open(place)?;
        }
        Ok(Self { chat: chat.clone(), text, file })
    }

    fn need(&self, cx: &CallContext) -> Need {
        let guard =
            self.file.as_ref().and_then(|place| Some(format!("{} {}.", place.full(), place.guard()?)));
        let what = match (&self.file, &self.text) {
            (Some(place), Some(_)) => format!("a message and the file {}", place.full()),
            (Some(place), None) => format!("the file {}", place.full()),
            (None, _) => "a message".into(),
        };
        let scope = format!("{} to {}", if self.file.is_some() { "files" } else { "text" }, self.chat.id);
        let confirmation = Confirmation {
            summary: format!("Send {what} to {}", self.chat.describe()),
            grant: guard.is_none().then(|| cx.grant(SendToChatbot::NAME, scope)),
            details: guard.into_iter().chain(self.text.iter().map(|text| format!("Text: {text}"))).collect(),
            diff: None,
        };
        Need::Approval(Risk::Wide, confirmation)
    }
}

fn open(place: &Place) -> Result<std::fs::File, ToolError> {
    let (file, metadata) = disk::open_file(place)?.ok_or_else(|| place.missing())?;
    match metadata.len() {
        0 => Err(place.error("it is empty, and chats take no empty file.")),
        1..=MAX_FILE_BYTES => Ok(file),
        _ => Err(place.error(format!("it is over {} MB, which no chat takes.", MAX_FILE_BYTES / 1_000_000))),
    }
}

fn read(place: &Place) -> Result<Parcel, ToolError> {
    let mut data = Vec::new();
    open(place)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut data).map_err(|error| place.failed(&error))?;
    if !secrets::spans(&data).is_empty() {
        return Err(place.error("it holds one of the user's keys or tokens, so it is not sent."));
    }
    let name = place.path.file_name().unwrap_or_default().to_string_lossy().into();
    Ok(Parcel::File { name, data: data.into() })
}
