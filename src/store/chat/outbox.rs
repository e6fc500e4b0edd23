//! What is owed to chats, until all of it is there.

use super::{REMEMBERED, Result};
use crate::protocol::{Millis, Origin, RunId};
use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, Row};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parcel {
    Run {
        run: RunId,
        show: Show,
    },
    /// Markdown.
    Text(String),
    File {
        name: String,
        #[serde(skip)]
        data: Bytes,
    },
}

/// How much of a run a chat gets. Each holds all that the one before it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Show {
    Questions,
    /// Its answer, or why it has none.
    Result,
    /// Its text and progress, as they happen.
    Live,
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub id: i64,
    pub origin: Origin,
    pub added_at: Millis,
    pub parcel: Parcel,
    /// JSON, which is the front end's own.
    pub progress: Option<String>,
}

const COLUMNS: &str = "id, origin, parcel, file, progress, at";

fn read(row: &Row) -> Result<Delivery> {
    let mut parcel = serde_json::from_str(&row.get::<_, String>(2)?)?;
    if let Parcel::File { data, .. } = &mut parcel {
        *data = row.get::<_, Vec<u8>>(3)?.into();
    }
    let origin = row.get::<_, String>(1)?.into();
    Ok(Delivery { id: row.get(0)?, origin, added_at: row.get(5)?, parcel, progress: row.get(4)? })
}

/// `None` if the chat has had it: a run goes by its id, and anything else by `key`. A run that is
/// on its way keeps its row, which is returned if more of the run is now to be shown.
pub fn add(
    db: &Connection,
    origin: &Origin,
    key: &str,
    parcel: Parcel,
    now: Millis,
) -> Result<Option<Delivery>> {
    db.prepare_cached("DELETE FROM chat_outbox WHERE parcel IS NULL AND at < ?")?
        .execute([now - REMEMBERED])?;
    let (key, file) = match &parcel {
        Parcel::Run { run, .. } => (run.as_str(), None),
        Parcel::Text(_) => (key, None),
        Parcel::File { data, .. } => (key, Some(&data[..])),
    };
    let json = serde_json::to_string(&parcel)?;
    let mut insert = db.prepare_cached(
        "INSERT INTO chat_outbox (origin, key, at, parcel, file) VALUES (?, ?, ?, ?, ?)
         ON CONFLICT DO NOTHING RETURNING id",
    )?;
    if let Some(id) =
        insert.query_row((origin.as_str(), key, now, &json, file), |row| row.get(0)).optional()?
    {
        return Ok(Some(Delivery { id, origin: origin.clone(), added_at: now, parcel, progress: None }));
    }
    let mut find = db.prepare_cached(&format!(
        "SELECT {COLUMNS} FROM chat_outbox WHERE origin = ? AND key = ? AND parcel IS NOT NULL"
    ))?;
    let Some(earlier) = find.query_and_then((origin.as_str(), key), read)?.next().transpose()? else {
        return Ok(None);
    };
    match (&earlier.parcel, &parcel) {
        (Parcel::Run { show: before, .. }, Parcel::Run { show, .. }) if show > before => {
            db.execute("UPDATE chat_outbox SET parcel = ? WHERE id = ?", (json, earlier.id))?;
            Ok(Some(Delivery { parcel, ..earlier }))
        }
        _ => Ok(None),
    }
}

/// Makes the delivery of a message that of the run that it joined, unless the chat has another.
pub fn claim(db: &Connection, id: i64, run: &RunId) -> Result<bool> {
    let mut update = db.prepare_cached("UPDATE OR IGNORE chat_outbox SET key = ? WHERE id = ?")?;
    Ok(update.execute((run.as_str(), id))? == 1)
}

pub fn save(db: &Connection, id: i64, progress: &str) -> Result<()> {
    db.prepare_cached("UPDATE chat_outbox SET progress = ? WHERE id = ? AND parcel IS NOT NULL")?
        .execute((progress, id))?;
    Ok(())
}

pub fn finish(db: &Connection, id: i64, now: Millis) -> Result<()> {
    db.prepare_cached(
        "UPDATE chat_outbox SET parcel = NULL, file = NULL, progress = NULL, at = ? WHERE id = ?",
    )?
    .execute((now, id))?;
    Ok(())
}

/// The deliveries whose origins start with `prefix`, oldest first.
pub fn waiting(db: &Connection, prefix: &str) -> Result<Vec<Delivery>> {
    let mut query = db.prepare(&format!(
        "SELECT {COLUMNS} FROM chat_outbox WHERE parcel IS NOT NULL AND instr(origin, ?) = 1 ORDER BY id"
    ))?;
    query.query_and_then([prefix], read)?.collect()
}

pub fn count(db: &Connection) -> Result<u64> {
    let mut query = db.prepare_cached("SELECT count(*) FROM chat_outbox WHERE parcel IS NOT NULL")?;
    Ok(query.query_row((), |row| row.get(0).map(i64::unsigned_abs))?)
}
