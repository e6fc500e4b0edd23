//! The chats that the bots serve, and the session that each is in.

use super::{Result, role};
use crate::protocol::{Chat, Origin, SessionId};
use rusqlite::{Connection, OptionalExtension};

pub struct Room {
    pub origin: Origin,
    pub user: String,
    pub group: Option<String>,
    pub title: String,
    pub session: SessionId,
    pub last_seen: Option<i64>,
}

/// Notes that someone wrote there. A room that exists keeps its session.
pub fn visit(db: &Connection, platform: &str, room: &Room) -> Result<()> {
    let Room { origin, user, group, title, session, last_seen } = room;
    db.prepare_cached(
        "INSERT INTO chat_rooms VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, NULL)
         ON CONFLICT DO UPDATE SET user_id = ?3, title = iif(?5 = '', title, ?5)",
    )?
    .execute((origin.as_str(), platform, user, group, title, session.as_str(), last_seen))?;
    Ok(())
}

pub fn see(db: &Connection, origin: &Origin, message: Option<i64>) -> Result<()> {
    db.prepare_cached(
        "UPDATE chat_rooms SET last_seen = ?2 WHERE origin = ?1 AND ?2 > ifnull(last_seen, 0)",
    )?
    .execute((origin.as_str(), message))?;
    Ok(())
}

/// So that nothing is read again from a platform's history.
pub fn forget_last_seen(db: &Connection) -> Result<()> {
    Ok(db.execute("UPDATE chat_rooms SET last_seen = NULL", ()).map(drop)?)
}

pub fn session(db: &Connection, origin: &Origin) -> Result<Option<SessionId>> {
    let mut query = db.prepare_cached("SELECT session_id FROM chat_rooms WHERE origin = ?")?;
    Ok(query.query_row([origin.as_str()], |row| row.get::<_, String>(0)).optional()?.map(Into::into))
}

/// `None` for a private chat, and for one that is not served.
pub fn group(db: &Connection, origin: &Origin) -> Result<Option<String>> {
    let mut query = db.prepare_cached("SELECT group_id FROM chat_rooms WHERE origin = ?")?;
    Ok(query.query_row([origin.as_str()], |row| row.get(0)).optional()?.flatten())
}

pub fn set_session(db: &Connection, origin: &Origin, session: &SessionId) -> Result<()> {
    db.execute("UPDATE chat_rooms SET session_id = ? WHERE origin = ?", (session.as_str(), origin.as_str()))?;
    Ok(())
}

pub fn set_problem(db: &Connection, origin: &Origin, problem: Option<&str>) -> Result<()> {
    db.prepare_cached("UPDATE chat_rooms SET problem = ?1 WHERE origin = ?2 AND problem IS NOT ?1")?
        .execute((problem, origin.as_str()))?;
    Ok(())
}

pub fn of_platform(db: &Connection, platform: &str) -> Result<Vec<Room>> {
    let mut query = db.prepare_cached("SELECT * FROM chat_rooms WHERE platform = ?")?;
    let rooms = query.query_map([platform], |row| {
        Ok(Room {
            origin: row.get::<_, String>("origin")?.into(),
            user: row.get("user_id")?,
            group: row.get("group_id")?,
            title: row.get("title")?,
            session: row.get::<_, String>("session_id")?.into(),
            last_seen: row.get("last_seen")?,
        })
    })?;
    Ok(rooms.collect::<rusqlite::Result<_>>()?)
}

/// Whether it is an owner's private chat.
pub fn is_owners(db: &Connection, origin: &Origin) -> Result<bool> {
    let mut query = db.prepare_cached(
        "SELECT 1 FROM chat_rooms room JOIN chat_paired paired
             ON paired.platform = room.platform AND (is_group, id) = (0, user_id)
         WHERE origin = ? AND group_id IS NULL AND is_owner",
    )?;
    Ok(query.exists([origin.as_str()])?)
}

/// The chat that a session is carried on in.
pub fn holding(db: &Connection, session: &SessionId) -> Result<Option<Origin>> {
    let mut query = db.prepare_cached("SELECT origin FROM chat_rooms WHERE session_id = ?")?;
    Ok(query.query_row([session.as_str()], |row| row.get::<_, String>(0)).optional()?.map(Into::into))
}

/// The chats whose group, or whose last writer, is paired. Owners' private chats come first.
pub fn list(db: &Connection) -> Result<Vec<Chat>> {
    let mut query = db.prepare_cached(
        "SELECT origin, room.platform, title, group_id IS NOT NULL,
             group_id IS NULL AND max(is_owner) AS is_owners, problem
         FROM chat_rooms room JOIN chat_paired paired
             ON paired.platform = room.platform AND (is_group, id) IN (VALUES (0, user_id), (1, group_id))
         GROUP BY origin ORDER BY is_owners DESC, title, origin",
    )?;
    let chats = query.query_map((), |row| {
        Ok(Chat {
            id: row.get::<_, String>(0)?.into(),
            platform: row.get(1)?,
            title: row.get(2)?,
            is_group: row.get(3)?,
            role: role(row.get(4)?),
            problem: row.get(5)?,
        })
    })?;
    Ok(chats.collect::<rusqlite::Result<_>>()?)
}
