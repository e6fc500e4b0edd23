//! The chat bots as clients see them: their state, and who is paired with them.

use super::{Millis, Origin, Role};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ChatStatus {
    /// Those that are set up.
    pub bots: Vec<BotStatus>,
    pub paired: Vec<Paired>,
    /// The pairing codes that can still be used. The codes themselves are not kept.
    pub codes: Vec<OpenCode>,
    /// The chats that the last message could not be delivered to.
    pub unreachable: Vec<Chat>,
    /// How many replies are being made, or wait to be delivered.
    pub undelivered: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BotStatus {
    /// `telegram` or `discord`.
    pub platform: String,
    pub state: BotState,
    /// What people know it by, once it has connected.
    pub name: Option<String>,
    /// Opens a chat with it, or invites it.
    pub link: Option<String>,
    /// What is wrong, and how to mend it.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BotState {
    Connecting,
    Connected,
    /// It failed, and keeps trying.
    Reconnecting,
    /// It waits for its owner: the token is missing or was refused.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Paired {
    pub platform: String,
    /// The platform's id of the user or the group.
    pub id: String,
    pub name: String,
    /// A group's members have its role, in that group.
    pub is_group: bool,
    pub role: Role,
    /// `None` for an owner who is listed in `config.toml`.
    #[schema(value_type = Option<i64>)]
    pub paired_at: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OpenCode {
    pub role: Role,
    #[schema(value_type = i64)]
    pub expires_at: Millis,
}

/// A new code, and where to send it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Invitation {
    pub code: String,
    pub role: Role,
    #[schema(value_type = i64)]
    pub expires_at: Millis,
    /// Their links carry the code, where the platform allows.
    pub bots: Vec<BotStatus>,
}

/// A conversation with a paired person, or in a group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Chat {
    /// Also the origin of its runs.
    pub id: Origin,
    pub platform: String,
    /// The person's or the group's name.
    pub title: String,
    pub is_group: bool,
    /// Who reads it: a group's readers count as guests.
    pub role: Role,
    /// Why the last message to it failed.
    pub problem: Option<String>,
}

impl Chat {
    /// Such as `"Ann" (an owner on telegram, tg-123)`. A title is anyone's to choose; the rest is not.
    pub fn describe(&self) -> String {
        let readers = match (self.is_group, self.role) {
            (true, _) => "a group",
            (false, Role::Owner) => "an owner",
            (false, Role::Guest) => "a guest",
        };
        format!("{:?} ({readers} on {}, {})", self.title, self.platform, self.id)
    }
}

impl ChatStatus {
    pub fn problems(&self) -> impl Iterator<Item = String> {
        let bots = self.bots.iter().filter_map(|bot| bot.problem.clone());
        let chats = self.unreachable.iter().filter_map(|chat| {
            Some(format!("The last message to {} failed: {}", chat.describe(), chat.problem.as_ref()?))
        });
        bots.chain(chats)
    }
}
