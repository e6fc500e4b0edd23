//! The chat bots' tables: who is paired, the chats, and what waits on its way in or out.

pub mod inbox;
pub mod outbox;
pub mod pairing;
pub mod rooms;

use super::Result;
use crate::protocol::{BotStatus, ChatStatus, Millis, Role};
use rusqlite::Connection;

/// How long a finished message is remembered. Telegram repeats one for a day at most.
const REMEMBERED: Millis = 7 * 24 * 3600 * 1000;

fn role(is_owner: bool) -> Role {
    if is_owner { Role::Owner } else { Role::Guest }
}

pub fn status(db: &Connection, bots: Vec<BotStatus>, now: Millis) -> Result<ChatStatus> {
    Ok(ChatStatus {
        bots,
        paired: pairing::list(db)?,
        codes: pairing::open_codes(db, now)?,
        unreachable: rooms::list(db)?.into_iter().filter(|chat| chat.problem.is_some()).collect(),
        undelivered: outbox::count(db)?,
    })
}
