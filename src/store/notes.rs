//! Lasting notes.

use super::Result;
use super::words::Words;
use crate::protocol::{Millis, Note};
use rusqlite::{Connection, Params};

const WORDS: Words = Words("note_words");

pub fn insert(db: &Connection, text: &str, pinned: bool, now: Millis) -> Result<Note> {
    let id = db
        .prepare_cached("INSERT INTO notes (text, pinned, created_at, updated_at) VALUES (?1, ?2, ?3, ?3)")?
        .insert((text, pinned, now))?;
    WORDS.put(db, id, text)?;
    Ok(Note { id, text: text.into(), pinned, created_at: now, updated_at: now })
}

pub fn update(db: &Connection, note: &Note) -> Result<()> {
    db.prepare_cached("UPDATE notes SET text = ?, pinned = ?, updated_at = ? WHERE id = ?")?.execute((
        &note.text,
        note.pinned,
        note.updated_at,
        note.id,
    ))?;
    WORDS.put(db, note.id, &note.text)
}

pub fn delete(db: &Connection, id: i64) -> Result<bool> {
    WORDS.remove(db, id)?;
    Ok(db.prepare_cached("DELETE FROM notes WHERE id = ?")?.execute([id])? > 0)
}

pub fn find(db: &Connection, id: i64) -> Result<Option<Note>> {
    Ok(select(db, "WHERE id = ?", [id])?.pop())
}

/// The oldest first.
pub fn pinned(db: &Connection) -> Result<Vec<Note>> {
    select(db, "WHERE pinned ORDER BY id", ())
}

/// The newest first, from just past the id `before`.
pub fn list(db: &Connection, before: i64, limit: usize) -> Result<Vec<Note>> {
    select(db, "WHERE id < ? ORDER BY id DESC LIMIT ?", (before, limit as i64))
}

/// The best match first.
pub fn search(db: &Connection, query: &str, limit: usize) -> Result<Vec<Note>> {
    WORDS.best(db, query, limit)?.into_iter().filter_map(|id| find(db, id).transpose()).collect()
}

fn select(db: &Connection, filter: &str, params: impl Params) -> Result<Vec<Note>> {
    let mut query =
        db.prepare_cached(&format!("SELECT id, text, pinned, created_at, updated_at FROM notes {filter}"))?;
    let notes = query.query_and_then(params, |row| {
        let (id, mut text, pinned, created_at, updated_at) = row.try_into()?;
        // Its value may have become a secret since it was written.
        crate::secrets::mask_in_place(&mut text);
        Ok(Note { id, text, pinned, created_at, updated_at })
    });
    notes?.collect()
}
