//! The rules for notes, which the model's tools and the API share.

use crate::protocol::{Error, ErrorCode, Millis, Note, NotePatch};
use crate::store::{self, Db, Durability};
use crate::{secrets, text};
use rusqlite::Connection;

pub const MAX_BYTES: usize = 16 << 10;

/// Of all pinned notes together, as they stand in the turn context. Every request pays for them.
const MAX_PINNED_BYTES: usize = 4 << 10;
/// What a note's number and line end take there, at most.
const LABEL_BYTES: usize = 12;

/// For an owner's turn context. Each has its id, so that the model can correct it.
pub fn pinned(db: &Connection) -> store::Result<String> {
    let lines: Vec<_> =
        store::notes::pinned(db)?.iter().map(|note| format!("#{} {}", note.id, note.text)).collect();
    Ok(crate::engine::assembly::foreign(&lines.join("\n")))
}

pub fn find(db: &Connection, id: i64) -> Result<Note, Error> {
    store::notes::find(db, id)?.ok_or_else(|| Error::not_found("note", id))
}

/// What the note `id`, or else a new one, would become, if it may.
pub fn draft(db: &Connection, id: Option<i64>, patch: &NotePatch) -> Result<Note, Error> {
    let mut note = id.map(|id| find(db, id)).transpose()?.unwrap_or_default();
    if let Some(text) = &patch.text {
        note.text = secrets::mask(text::from_file(text.as_bytes()).trim()).into();
    }
    note.pinned = patch.pinned.unwrap_or(note.pinned);
    let too_large = |message| Err(Error::new(ErrorCode::TooLarge, message));
    if note.text.is_empty() {
        return Err(Error::bad_request("A note needs text."));
    }
    if note.text.len() > MAX_BYTES {
        return too_large(format!("A note holds at most {} KiB. Split it, or save a file.", MAX_BYTES >> 10));
    }
    if note.pinned {
        let others = store::notes::pinned(db)?.into_iter().filter(|other| other.id != note.id);
        let taken: usize = others.map(|other| other.text.len() + LABEL_BYTES).sum();
        let room = MAX_PINNED_BYTES.saturating_sub(taken + LABEL_BYTES);
        if note.text.len() > room {
            return too_large(format!(
                "Pinned notes share {MAX_PINNED_BYTES} bytes: {room} are free, and this one has {}. \
                 Shorten it, unpin another, or keep it unpinned.",
                note.text.len()
            ));
        }
    }
    Ok(note)
}

/// Changes the note `id`, or else adds one. The limits are checked in the same transaction.
pub async fn save(db: &Db, id: Option<i64>, patch: NotePatch) -> Result<Note, Error> {
    let now: Millis = jiff::Timestamp::now().as_millisecond();
    let save = move |db: &Connection| match draft(db, id, &patch) {
        Ok(note) if id.is_none() => store::notes::insert(db, &note.text, note.pinned, now).map(Ok),
        Ok(note) => {
            let note = Note { updated_at: now, ..note };
            store::notes::update(db, &note).map(|()| Ok(note))
        }
        refused => Ok(refused),
    };
    db.write(Durability::Committed, save).await?
}

pub async fn remove(db: &Db, id: i64) -> Result<(), Error> {
    let removed = db.write(Durability::Scrubbed, move |db| store::notes::delete(db, id)).await?;
    if removed { Ok(()) } else { Err(Error::not_found("note", id)) }
}
