//! Who gets in: pairing codes, and what becomes of a message from an owner, a guest or a stranger.
//!
//! It all happens in the transaction that stores the message, so a kill cannot spend a code without
//! pairing, or pair without saying so.

use super::platform::{Kind, Message};
use crate::courier::Parcel;
use crate::frontends::commands;
use crate::protocol::{Millis, Origin, Paired, Role, SessionId};
use crate::secrets;
use crate::store::Result;
use crate::store::chat::outbox::{self, Delivery};
use crate::store::chat::{inbox, pairing, rooms};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

pub const CODE_LIFE: Millis = 10 * 60 * 1000;
/// With no 0, 1, I or O. Eight of these are 40 bits.
const ALPHABET: &[u8; 32] = b"23456789ABCDEFGHJKLMNPQRSTUVWXYZ";
const CODE_LEN: usize = 8;
/// For each user, until the next code is made.
const MAX_GUESSES: u32 = 5;

/// A message in the inbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Letter {
    pub message: Message,
    /// When it came. It is looked up again before the letter is acted on.
    pub role: Role,
    /// A command that must not run twice has been started.
    #[serde(default)]
    pub begun: bool,
    /// A later `/stop` has overtaken it.
    #[serde(default)]
    pub stopped: bool,
}

pub enum Admitted {
    Letter(i64, Box<Letter>),
    Answered(Delivery),
}

pub fn digest(secret: &str) -> String {
    crate::text::digest(secret, 32)
}

/// A code as it is shown, and its digest.
pub fn new_code() -> (String, String) {
    let mut random = [0; CODE_LEN];
    getrandom::fill(&mut random).expect("the system has a source of randomness");
    let code: String = random.iter().map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect();
    let (first, second) = code.split_at(CODE_LEN / 2);
    (format!("{first}-{second}"), digest(&code))
}

/// The digest of the code that `text` is, alone or after `/start` or `/pair`, however it was typed.
fn code_in(text: &str) -> Option<String> {
    let code = match commands::split(text) {
        Some((name, argument)) if name == "start" || name == "pair" => argument,
        Some(_) => return None,
        None => text,
    };
    let code: String = code.chars().filter(|c| c.is_alphanumeric()).take(CODE_LEN + 1).collect();
    let code = code.to_uppercase();
    (code.len() == CODE_LEN && code.bytes().all(|byte| ALPHABET.contains(&byte))).then(|| digest(&code))
}

/// The id of a new conversation in a chat. It starts with the chat's, so that others can tell.
pub fn new_session(origin: &Origin) -> SessionId {
    format!("{origin}.{}", secrets::random_hex(4)).into()
}

/// `None` for a repeat, and for what is not to be answered.
pub fn admit(db: &Connection, kind: &Kind, mut message: Message, now: Millis) -> Result<Option<Admitted>> {
    let origin = message.place.address.origin(kind);
    rooms::see(db, &origin, number(&message))?;
    // Only one message of an album has the caption, and so the mention.
    if !(message.addressed || message.album.is_some()) || inbox::has(db, &origin, &message.key)? {
        return Ok(None);
    }
    let group = message.place.group.as_ref().map(|group| group.id.as_str());
    let role = pairing::role_of(db, kind.name, &message.from.id, group)?;
    if message.addressed
        && let Some(reply) = pair(db, kind, &message, role, now)?
    {
        inbox::add(db, &origin, &message.key, None::<&Letter>, now)?;
        let delivery = outbox::add(db, &origin, &message.key, Parcel::Text(reply.into()), now)?;
        return Ok(delivery.map(Admitted::Answered));
    }
    let Some(role) = role else { return Ok(None) };
    visit(db, kind, &message)?;
    std::iter::once(&mut message.text).chain(&mut message.quote).for_each(secrets::mask_in_place);
    let letter = Letter { message, role, begun: false, stopped: false };
    let id = inbox::add(db, &origin, &letter.message.key, Some(&letter), now)?;
    Ok(Some(Admitted::Letter(id, letter.into())))
}

fn number(message: &Message) -> Option<i64> {
    message.id.as_ref()?.parse().ok()
}

fn visit(db: &Connection, kind: &Kind, message: &Message) -> Result<()> {
    let (origin, group, from) = (message.place.address.origin(kind), &message.place.group, &message.from);
    let room = rooms::Room {
        session: new_session(&origin),
        origin,
        user: from.id.clone(),
        group: group.as_ref().map(|group| group.id.clone()),
        title: group.as_ref().map_or(&from.name, |group| &group.title).clone(),
        // Without a place to read on from, all that comes while the bot is away would be lost.
        last_seen: number(message).or_else(|| message.key.parse().ok()),
    };
    pairing::rename(db, kind.name, &from.id, &from.name)?;
    rooms::visit(db, kind.name, &room)
}

/// The reply, if the message is about pairing. A paired person's message is that only if it is a
/// valid code, since a word may look like one. A stranger is answered only about a code, or in
/// private while one is open, and only a few times.
fn pair(
    db: &Connection,
    kind: &Kind,
    message: &Message,
    role: Option<Role>,
    now: Millis,
) -> Result<Option<&'static str>> {
    let guesses = || pairing::count_guess(db, kind.name, &message.from.id);
    let Some(code) = code_in(&message.text) else {
        let is_expected =
            role.is_none() && message.place.group.is_none() && !pairing::open_codes(db, now)?.is_empty();
        let hint = "To pair with me, send the code that `errand pair` prints.";
        return Ok((is_expected && guesses()? < MAX_GUESSES).then_some(hint));
    };
    let tries = if role == Some(Role::Owner) { 0 } else { guesses()? };
    let granted = if tries <= MAX_GUESSES { pairing::find_code(db, &code, now)? } else { None };
    let granted = match (granted, role) {
        (Some(_), Some(Role::Owner)) => {
            return Ok(Some("You are an owner already. The code is still unused."));
        }
        (Some(granted), _) => granted,
        (None, None) if tries < MAX_GUESSES => {
            return Ok(Some("That code is wrong, used or expired. `errand pair` prints a new one."));
        }
        (None, None) if tries == MAX_GUESSES => {
            return Ok(Some("That was your last try. You get more when `errand pair` prints a new code."));
        }
        (None, _) => return Ok(None),
    };
    pairing::spend_code(db, &code)?;
    let (platform, id, name) = (kind.name.into(), message.from.id.clone(), message.from.name.clone());
    pairing::add(db, &Paired { platform, id, name, is_group: false, role: granted, paired_at: Some(now) })?;
    visit(db, kind, message)?;
    Ok(Some(match granted {
        Role::Owner => "Paired. You are my owner: tell me what you need, or see /help.",
        Role::Guest => "Paired. You are a guest: we can talk, and I can read the web for you.",
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_recognised_as_people_type_and_paste_it() {
        let (shown, digest) = new_code();
        let lower = shown.to_lowercase();
        for typed in [
            &shown,
            &lower,
            &shown.replace('-', " – "),
            &format!(" `{shown}`.\n"),
            &format!("/Start {lower}"),
        ] {
            assert_eq!(code_in(typed).as_ref(), Some(&digest), "{typed}");
        }
        for other in ["", "hello", "/model ABCD-EFGH", "ABCD-EFGH-J", "ABCD-EFG0"] {
            assert_eq!(code_in(other), None, "{other}");
        }
    }
}
