//! The journal: appending a session's records, and reading them back.

use super::{Result, grants, jobs, runs, sessions, snapshots, usage};
use crate::engine::record::{Entry, Record};
use crate::engine::setup::Task;
use crate::engine::state::State;
use crate::protocol::{Event, EventKind, Millis, RunId, SessionId, Settlement};
use rusqlite::{Connection, OptionalExtension, Row};

/// How much a page of events may hold before it is ended early.
const PAGE_BYTES: usize = 4 << 20;

/// Appends the entries, and keeps the tables that follow from them in step.
pub fn append(db: &Connection, session: &SessionId, entries: &[Entry]) -> Result<()> {
    let mut insert = db
        .prepare_cached("INSERT INTO journal (session_id, seq, at, run_id, record) VALUES (?, ?, ?, ?, ?)")?;
    for Entry { seq, at, run, record } in entries {
        insert.execute((session.as_str(), *seq as i64, at, run.as_str(), serde_json::to_string(record)?))?;
        match record {
            Record::Accepted { message, setup } => {
                let words = message.words();
                let first_file = message.attached.first().filter(|_| words.trim().is_empty());
                sessions::touch(db, session, first_file.map_or(&words, |file| &file.name), *at)?;
                if *seq == 1 {
                    sessions::note_origin(db, session, &message.origin)?;
                }
                runs::insert(db, run, session, *seq)?;
                if let Some(parent) = setup.as_ref().and_then(|setup| setup.parent.as_ref()) {
                    sessions::adopt(db, session, parent)?;
                }
                if let Task::FollowUp(reported) = &message.task {
                    jobs::close(db, session, reported)?;
                }
            }
            Record::Reported { report } => sessions::touch(db, session, &report.title, *at)?,
            Record::JobStarted { job } => jobs::insert(db, session, run, job, *at)?,
            Record::JobEnded { job, .. } => jobs::end(db, session, job, *at)?,
            Record::JobsClosed { jobs, .. } => jobs::close(db, session, jobs)?,
            Record::Joined { into, .. } => runs::join(db, run, into)?,
            Record::Ended { .. } => runs::end(db, run, *seq)?,
            Record::Asked { question, .. } => runs::insert_question(db, &question.id, session)?,
            Record::Settled { settlement: Settlement::Granted { grant }, .. } => {
                grants::insert(db, grant, *at)?
            }
            _ => {}
        }
    }
    account(db, session, entries)
}

/// Stores the usage rows of the entries, which is all that a stateless run leaves behind.
pub fn account(db: &Connection, session: &SessionId, entries: &[Entry]) -> Result<()> {
    for Entry { at, run, record, .. } in entries {
        if let Some(spend) = record.spend() {
            usage::insert(db, session, run, spend, record.calls(), *at)?;
        }
    }
    Ok(())
}

/// An entry whose record is still JSON, so that the writer's thread need not parse it.
pub struct Stored {
    seq: i64,
    at: Millis,
    run: String,
    record: String,
}

impl Stored {
    pub(super) fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self { seq: row.get(0)?, at: row.get(1)?, run: row.get(2)?, record: row.get(3)? })
    }

    pub(super) fn parse(self) -> Result<Entry> {
        Ok(Entry {
            seq: self.seq as u64,
            at: self.at,
            run: self.run.into(),
            record: serde_json::from_str(&self.record)?,
        })
    }
}

/// A session's snapshot, or the empty state, and the records after it.
pub struct Loaded {
    pub snapshot: State,
    pub rest: Vec<Stored>,
}

pub fn load(db: &Connection, session: &SessionId) -> Result<Loaded> {
    let snapshot = snapshots::get(db, session)?.unwrap_or_default();
    let mut query = db.prepare_cached(
        "SELECT seq, at, run_id, record FROM journal WHERE session_id = ? AND seq > ? ORDER BY seq",
    )?;
    let rest = query.query_map((session.as_str(), snapshot.seq() as i64), Stored::from_row)?;
    Ok(Loaded { rest: rest.collect::<rusqlite::Result<_>>()?, snapshot })
}

pub fn entries(db: &Connection, session: &SessionId) -> Result<Vec<Entry>> {
    let mut query =
        db.prepare_cached("SELECT seq, at, run_id, record FROM journal WHERE session_id = ? ORDER BY seq")?;
    query.query_and_then([session.as_str()], |row| Stored::from_row(row)?.parse())?.collect()
}

pub fn replay(Loaded { snapshot: mut state, rest }: Loaded) -> Result<State> {
    for stored in rest {
        state.apply(&stored.parse()?);
    }
    Ok(state)
}

/// A page of events, and the number of the last record that was looked at for it.
pub struct Page {
    pub events: Vec<Event>,
    /// `None` when nothing lies beyond.
    pub reached: Option<u64>,
}

/// The events of the records after `after` and up to `until`, oldest first.
pub fn events_between(db: &Connection, session: &SessionId, after: u64, until: u64) -> Result<Page> {
    let sql = "SELECT seq, at, run_id, record FROM journal WHERE session_id = ? AND seq > ? AND seq <= ? ORDER BY seq";
    page(db, sql, session, (after, until), 500, |_| true)
}

/// 0 for a session with no record.
pub fn last_seq(db: &Connection, session: &SessionId) -> Result<u64> {
    let mut query = db.prepare_cached("SELECT ifnull(max(seq), 0) FROM journal WHERE session_id = ?")?;
    Ok(query.query_row([session.as_str()], |row| row.get(0).map(i64::unsigned_abs))?)
}

/// The record in which a message was accepted.
pub fn accepted(db: &Connection, session: &SessionId, message: &RunId) -> Result<Option<Record>> {
    let sql = "SELECT record FROM runs JOIN journal USING (session_id) WHERE id = ? AND session_id = ? AND seq = first_seq";
    let json: Option<String> =
        db.query_row(sql, [message.as_str(), session.as_str()], |row| row.get(0)).optional()?;
    Ok(json.as_deref().map(serde_json::from_str).transpose()?)
}

const BACKWARDS: &str = "SELECT seq, at, run_id, record FROM journal WHERE session_id = ? AND seq > ? AND seq < ? ORDER BY seq DESC";

/// The events before the record `before`, newest first.
pub fn events_before(db: &Connection, session: &SessionId, before: u64, limit: usize) -> Result<Page> {
    page(db, BACKWARDS, session, (0, before), limit, |_| true)
}

/// The messages of people, models and tools before the record `before`, newest first.
pub fn messages_before(db: &Connection, session: &SessionId, before: u64, limit: usize) -> Result<Page> {
    page(db, BACKWARDS, session, (0, before), limit, |kind| {
        matches!(
            kind,
            EventKind::UserMessage { .. }
                | EventKind::AssistantMessage { .. }
                | EventKind::ToolResult { .. }
                | EventKind::ScheduleResult { .. }
        )
    })
}

fn page(
    db: &Connection,
    sql: &str,
    session: &SessionId,
    (low, high): (u64, u64),
    limit: usize,
    wanted: fn(&EventKind) -> bool,
) -> Result<Page> {
    let bound = |seq| i64::try_from(seq).unwrap_or(i64::MAX);
    let (mut events, mut bytes) = (Vec::<Event>::new(), 0);
    for stored in
        db.prepare_cached(sql)?.query_map((session.as_str(), bound(low), bound(high)), Stored::from_row)?
    {
        let Some(event) = stored?.parse()?.event(session).filter(|event| wanted(&event.kind)) else {
            continue;
        };
        if events.len() >= limit || bytes >= PAGE_BYTES {
            return Ok(Page { reached: events.last().and_then(|last| last.seq), events });
        }
        bytes += event.size();
        events.push(event);
    }
    Ok(Page { events, reached: None })
}
