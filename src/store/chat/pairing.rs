//! The bots that are set up, the people and groups that are paired with them, and pairing codes.

use super::{Result, role};
use crate::protocol::{Millis, OpenCode, Paired, Role, SessionId};
use rusqlite::{Connection, OptionalExtension};
use std::collections::BTreeMap;

/// Each platform that was set up, with the digest of its token.
pub fn bots(db: &Connection) -> Result<BTreeMap<String, String>> {
    let mut query = db.prepare("SELECT platform, token_digest FROM chat_bots")?;
    Ok(query.query_map((), |row| row.try_into())?.collect::<rusqlite::Result<_>>()?)
}

pub fn set_bot(db: &Connection, platform: &str, token_digest: Option<&str>) -> Result<()> {
    match token_digest {
        Some(digest) => db.execute("INSERT OR REPLACE INTO chat_bots VALUES (?, ?)", (platform, digest))?,
        None => db.execute("DELETE FROM chat_bots WHERE platform = ?", [platform])?,
    };
    Ok(())
}

/// A user's own role, or else that of the group in which they write.
pub fn role_of(db: &Connection, platform: &str, user: &str, group: Option<&str>) -> Result<Option<Role>> {
    let mut query = db.prepare_cached(
        "SELECT max(is_owner) FROM chat_paired WHERE platform = ? AND (is_group, id) IN (VALUES (0, ?), (1, ?))",
    )?;
    Ok(query.query_row((platform, user, group), |row| row.get::<_, Option<bool>>(0))?.map(role))
}

pub fn add(db: &Connection, paired: &Paired) -> Result<()> {
    let Paired { platform, id, name, is_group, role, paired_at } = paired;
    db.prepare_cached("INSERT OR REPLACE INTO chat_paired VALUES (?, ?, ?, ?, ?, ?)")?.execute((
        platform,
        is_group,
        id,
        name,
        *role == Role::Owner,
        paired_at,
    ))?;
    Ok(())
}

pub fn rename(db: &Connection, platform: &str, user: &str, name: &str) -> Result<()> {
    db.prepare_cached(
        "UPDATE chat_paired SET name = ?3 WHERE platform = ?1 AND is_group = 0 AND id = ?2 AND name != ?3",
    )?
    .execute((platform, user, name))?;
    Ok(())
}

/// Their chats are forgotten too, so that none comes back, on a later pairing, with a conversation
/// that it may no longer see. Returns those conversations.
pub fn remove(db: &Connection, Paired { platform, id, is_group, .. }: &Paired) -> Result<Vec<SessionId>> {
    let whose = (platform, is_group, id);
    db.execute("DELETE FROM chat_paired WHERE platform = ? AND is_group = ? AND id = ?", whose)?;
    let mut rooms = db.prepare(
        "DELETE FROM chat_rooms WHERE platform = ?1 AND iif(?2, group_id = ?3, group_id IS NULL AND user_id = ?3)
         RETURNING session_id",
    )?;
    let sessions = rooms.query_map(whose, |row| row.get::<_, String>(0).map(SessionId::from))?;
    Ok(sessions.collect::<rusqlite::Result<_>>()?)
}

/// Makes the owners that come from `config.toml` exactly these, and returns the ids of those that it drops.
pub fn configure(db: &Connection, platform: &str, owners: &[String]) -> Result<Vec<String>> {
    let known: Vec<_> =
        list(db)?.into_iter().filter(|known| known.platform == platform && !known.is_group).collect();
    let mut dropped = Vec::new();
    for former in known.iter().filter(|known| known.paired_at.is_none() && !owners.contains(&known.id)) {
        remove(db, former)?;
        dropped.push(former.id.clone());
    }
    // Nothing is written unless the list has changed, so that the daemon starts on a full disk.
    let is_listed = |id: &String| known.iter().any(|known| known.id == *id && known.paired_at.is_none());
    for id in owners.iter().filter(|id| !is_listed(id)) {
        let name = known.iter().find(|known| known.id == *id).map(|known| known.name.clone());
        let (platform, id, name) = (platform.into(), id.clone(), name.unwrap_or_default());
        add(db, &Paired { platform, id, name, is_group: false, role: Role::Owner, paired_at: None })?;
    }
    Ok(dropped)
}

pub fn list(db: &Connection) -> Result<Vec<Paired>> {
    let mut query =
        db.prepare_cached("SELECT * FROM chat_paired ORDER BY platform, is_owner DESC, paired_at")?;
    let paired = query.query_map((), |row| {
        Ok(Paired {
            platform: row.get("platform")?,
            id: row.get("id")?,
            name: row.get("name")?,
            is_group: row.get("is_group")?,
            role: role(row.get("is_owner")?),
            paired_at: row.get("paired_at")?,
        })
    })?;
    Ok(paired.collect::<rusqlite::Result<_>>()?)
}

/// A new code gives everyone their tries back.
pub fn add_code(db: &Connection, digest: &str, code: &OpenCode, now: Millis) -> Result<()> {
    db.execute("DELETE FROM chat_codes WHERE expires_at <= ?", [now])?;
    db.execute("DELETE FROM chat_guesses", ())?;
    let row = (digest, code.role == Role::Owner, code.expires_at);
    db.execute("INSERT OR REPLACE INTO chat_codes VALUES (?, ?, ?)", row)?;
    Ok(())
}

pub fn find_code(db: &Connection, digest: &str, now: Millis) -> Result<Option<Role>> {
    let mut query =
        db.prepare_cached("SELECT is_owner FROM chat_codes WHERE digest = ? AND expires_at > ?")?;
    Ok(query.query_row((digest, now), |row| row.get(0)).optional()?.map(role))
}

pub fn spend_code(db: &Connection, digest: &str) -> Result<()> {
    db.execute("DELETE FROM chat_codes WHERE digest = ?", [digest])?;
    Ok(())
}

pub fn open_codes(db: &Connection, now: Millis) -> Result<Vec<OpenCode>> {
    let mut query =
        db.prepare_cached("SELECT is_owner, expires_at FROM chat_codes WHERE expires_at > ? ORDER BY 2")?;
    let codes =
        query.query_map([now], |row| Ok(OpenCode { role: role(row.get(0)?), expires_at: row.get(1)? }))?;
    Ok(codes.collect::<rusqlite::Result<_>>()?)
}

/// Counts a try, and returns how many the user has had.
pub fn count_guess(db: &Connection, platform: &str, user: &str) -> Result<u32> {
    let mut count = db.prepare_cached(
        "INSERT INTO chat_guesses VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count",
    )?;
    Ok(count.query_row((platform, user), |row| row.get(0))?)
}
