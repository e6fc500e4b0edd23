//! Schedules, and finding those that are due.

pub mod firings;

use super::Result;
use crate::engine::schedule::{DAY, Ending, Spec, Timing};
use crate::protocol::{FiringStatus, Millis, Origin, ScheduleState, SessionId};
use jiff::tz::TimeZone;
use rusqlite::{Connection, OptionalExtension, Params};

/// How many are taken in one transaction, so that runs can commit in between.
const BATCH: i64 = 200;
/// How long a schedule that is done stays, with its result.
const DONE_KEPT: Millis = 30 * DAY;

#[derive(Clone, Debug)]
pub struct Schedule {
    pub number: i64,
    pub id: String,
    pub session: SessionId,
    pub chat: Option<Origin>,
    /// An error if it cannot be read. It is then never written over.
    pub spec: std::result::Result<Spec, String>,
    pub created_at: Millis,
    pub next_at: Option<Millis>,
    pub state: ScheduleState,
    pub problem: Option<String>,
    pub failures: u32,
    pub previous: Option<String>,
}

impl Schedule {
    pub fn timing(&self, machines: &TimeZone) -> std::result::Result<Timing, String> {
        Timing::of(&self.spec.as_ref().map_err(String::clone)?.terms, machines)
    }

    pub fn title(&self) -> &str {
        self.spec.as_ref().map_or("(unreadable)", |spec| &spec.terms.title)
    }

    /// Whether any chat of its is still served and, if a person there made it, they are still an owner.
    pub fn is_welcome(&self, db: &Connection) -> Result<bool> {
        let Some(chat) = &self.chat else { return Ok(true) };
        let mut query = db.prepare_cached(
            "SELECT 1 FROM chat_rooms room WHERE origin = ?1 AND (?2 IS NULL OR EXISTS
                 (SELECT 1 FROM chat_paired WHERE platform = room.platform AND (is_group, id) = (0, ?2) AND is_owner))",
        )?;
        Ok(query.exists((chat.as_str(), self.spec.as_ref().ok().and_then(|spec| spec.author.as_deref())))?)
    }
}

fn select(db: &Connection, filter: &str, params: impl Params) -> Result<Vec<Schedule>> {
    let mut query = db.prepare_cached(&format!("SELECT * FROM schedules {filter}"))?;
    let rows = query.query_map(params, |row| {
        let (next_at, done_at): (Option<Millis>, Option<Millis>) = (row.get("next_at")?, row.get("done_at")?);
        let spec = serde_json::from_str(&row.get::<_, String>("spec")?);
        Ok(Schedule {
            number: row.get("number")?,
            id: row.get("id")?,
            session: row.get::<_, String>("session_id")?.into(),
            chat: row.get::<_, Option<String>>("chat")?.map(Into::into),
            spec: spec.map_err(|error| format!("What is stored of the schedule cannot be read: {error}.")),
            created_at: row.get("created_at")?,
            next_at,
            state: match (next_at, done_at) {
                (Some(_), _) => ScheduleState::Active,
                (None, Some(_)) => ScheduleState::Done,
                (None, None) => ScheduleState::Paused,
            },
            problem: row.get("problem")?,
            failures: row.get("failures")?,
            previous: row.get("previous")?,
        })
    })?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

pub fn find(db: &Connection, id: &str) -> Result<Option<Schedule>> {
    Ok(select(db, "WHERE id = ?", [id.trim().to_lowercase()])?.pop())
}

/// The newest first, from just past the number `before`.
pub fn list(db: &Connection, before: i64, limit: usize) -> Result<Vec<Schedule>> {
    select(db, "WHERE number < ? ORDER BY number DESC LIMIT ?", (before, limit as i64))
}

/// The newest first.
pub fn of_chat(db: &Connection, chat: &Origin) -> Result<Vec<Schedule>> {
    select(db, "WHERE chat = ? ORDER BY number DESC", [chat.as_str()])
}

pub fn of_session(db: &Connection, session: &SessionId) -> Result<Vec<Schedule>> {
    select(db, "WHERE session_id = ?", [session.as_str()])
}

/// The first few that Errand has paused.
pub fn in_trouble(db: &Connection) -> Result<Vec<Schedule>> {
    select(db, "WHERE problem IS NOT NULL ORDER BY number LIMIT 10", ())
}

pub fn count(db: &Connection) -> Result<usize> {
    Ok(db.prepare_cached("SELECT count(*) FROM schedules")?.query_row((), |row| row.get::<_, u32>(0))?
        as usize)
}

pub fn count_not_done(db: &Connection) -> Result<usize> {
    let mut query = db.prepare_cached("SELECT count(*) FROM schedules WHERE done_at IS NULL")?;
    Ok(query.query_row((), |row| row.get::<_, u32>(0))? as usize)
}

/// Returns its id. It is paused until it is given a time.
pub fn insert(
    db: &Connection,
    session: &SessionId,
    chat: Option<&Origin>,
    spec: &Spec,
    now: Millis,
) -> Result<String> {
    let mut insert = db.prepare_cached(
        "INSERT INTO schedules (id, session_id, chat, spec, created_at, reckoned_at)
         VALUES (lower(hex(randomblob(3))), ?1, ?2, ?3, ?4, ?4) ON CONFLICT DO NOTHING RETURNING id",
    )?;
    let row = (session.as_str(), chat.map(Origin::as_str), serde_json::to_string(spec)?, now);
    loop {
        if let Some(id) = insert.query_row(row.clone(), |row| row.get(0)).optional()? {
            return Ok(id);
        }
    }
}

pub fn change(db: &Connection, id: &str, spec: &Spec) -> Result<()> {
    db.prepare_cached("UPDATE schedules SET spec = ? WHERE id = ?")?
        .execute((serde_json::to_string(spec)?, id))?;
    Ok(())
}

/// With no next time, it is done.
pub fn set_next(db: &Connection, id: &str, next: Option<Millis>, now: Millis) -> Result<()> {
    db.prepare_cached(
        "UPDATE schedules SET next_at = ?1, reckoned_at = ?2, done_at = iif(?1 IS NULL, ?2, NULL),
             failures = iif(next_at IS NULL, 0, failures), problem = NULL
         WHERE id = ?3",
    )?
    .execute((next, now, id))?;
    Ok(())
}

pub fn pause(db: &Connection, id: &str, problem: Option<&str>) -> Result<()> {
    db.prepare_cached(
        "UPDATE schedules SET next_at = NULL, problem = ? WHERE id = ? AND next_at IS NOT NULL",
    )?
    .execute((problem, id))?;
    Ok(())
}

/// For a database from a backup, whose past firings may all have happened since: ends those that are
/// open, and pauses and counts the schedules that are due.
pub fn hold_overdue(db: &Connection, now: Millis) -> Result<usize> {
    for id in firings::all_open(db)? {
        let ending =
            Ending::new(FiringStatus::Skipped, "It was under way when the restored backup was made.");
        firings::close(db, id, &ending, firings::Sent::Nowhere, now)?;
    }
    let due = select(db, "WHERE next_at <= ?", [now])?;
    let problem = "It came due after the restored backup was made, and may have fired already.";
    due.iter().try_for_each(|schedule| pause(db, &schedule.id, Some(problem)))?;
    Ok(due.len())
}

/// Returns the sessions of its firings, which are erased with it.
pub fn remove(db: &Connection, id: &str) -> Result<Vec<SessionId>> {
    let erased = firings::prune(db, id, (0, 0))?;
    db.prepare_cached("DELETE FROM schedules WHERE id = ?")?.execute([id])?;
    Ok(erased)
}

pub fn next_due(db: &Connection) -> Result<Option<Millis>> {
    let mut query = db.prepare_cached("SELECT min(next_at) FROM schedules WHERE next_at IS NOT NULL")?;
    Ok(query.query_row((), |row| row.get(0))?)
}

/// Opens a firing for each of a batch that is due, and moves its time on. Being one transaction,
/// that happens once. Returns the sessions that were erased as too old.
pub fn claim_due(db: &Connection, machines: &TimeZone, now: Millis) -> Result<Vec<SessionId>> {
    // A clock that was far ahead and has been put right would leave these waiting for years.
    for schedule in select(db, "WHERE next_at IS NOT NULL AND reckoned_at > ?", [now + DAY])? {
        let next = schedule.timing(machines).ok().and_then(|timing| timing.first(now));
        set_next(db, &schedule.id, next.or(schedule.next_at), now)?;
    }
    let mut erased = Vec::new();
    for schedule in select(db, "WHERE next_at <= ? ORDER BY next_at LIMIT ?", (now, BATCH))? {
        match schedule.timing(machines) {
            Ok(timing) => claim(db, &schedule, &timing, now)?,
            Err(problem) => {
                tracing::error!(schedule = schedule.id, problem, "a schedule is paused");
                pause(db, &schedule.id, Some(&problem))?;
            }
        }
        erased.extend(firings::prune(db, &schedule.id, firings::KEPT)?);
    }
    let old = "WHERE done_at < ? AND NOT EXISTS
               (SELECT 1 FROM firings WHERE schedule_id = schedules.id AND ended_at IS NULL) LIMIT ?";
    for schedule in select(db, old, (now - DONE_KEPT, BATCH))? {
        erased.extend(remove(db, &schedule.id)?);
    }
    Ok(erased)
}

fn claim(db: &Connection, schedule: &Schedule, timing: &Timing, now: Millis) -> Result<()> {
    let due = timing.due(schedule.next_at.unwrap_or(now), now);
    let is_busy = !firings::open_of(db, &schedule.id)?.is_empty();
    if let Some(at) = due.missed {
        let id = firings::open(db, schedule, at, now, FiringStatus::Missed)?;
        // With no firing to show for the outage, it stays open until people have been told.
        if let Some(caught_up) = due.fire {
            let text = format!(
                "Errand was not running. The firing of {} stands for all since this one.",
                timing.local(caught_up)
            );
            firings::close_untold(db, id, &text, now)?;
        }
    }
    match due.fire {
        // The clock has been set back and forth.
        Some(at) if firings::has_fired(db, &schedule.id, at)? => {}
        // A last time has no later one to stand for it, so it waits for its turn.
        Some(at) if is_busy && due.next.is_some() => {
            let id = firings::open(db, schedule, at, now, FiringStatus::Skipped)?;
            firings::close_untold(db, id, "The firing before it was still running.", now)?;
        }
        Some(at) => drop(firings::open(db, schedule, at, now, FiringStatus::Running)?),
        None => {}
    }
    set_next(db, &schedule.id, due.next, now)
}

/// When the model last spoke in the session. A call of its own counts time from then, so that the
/// call means the same however long its confirmation waits.
pub fn asked_at(db: &Connection, session: &SessionId) -> Result<Millis> {
    let mut query = db.prepare_cached(
        r#"SELECT at FROM journal WHERE session_id = ? AND record GLOB '{"replied"*' ORDER BY seq DESC LIMIT 1"#,
    )?;
    Ok(query.query_row([session.as_str()], |row| row.get(0))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::ScheduleTerms;

    const HOUR: Millis = DAY / 24;
    /// A midnight in UTC.
    const START: Millis = 20_000 * DAY;

    struct Hourly(Connection, String);

    impl Hourly {
        fn new() -> Self {
            let db = crate::store::open_writer(":memory:".as_ref()).unwrap();
            let terms = ScheduleTerms { cron: Some("0 * * * *".into()), ..Default::default() };
            let id = insert(&db, &"s".into(), None, &Spec { terms, ..Spec::default() }, START).unwrap();
            set_next(&db, &id, Some(START + HOUR), START).unwrap();
            Self(db, id)
        }

        /// The hours that fire when the clock says this hour.
        fn at(&self, hour: Millis) -> Vec<Millis> {
            claim_due(&self.0, &TimeZone::UTC, START + hour * HOUR).unwrap();
            let mut end = self
                .0
                .prepare("UPDATE firings SET ended_at = 1 WHERE ended_at IS NULL RETURNING due_at")
                .unwrap();
            end.query_map((), |row| row.get(0))
                .unwrap()
                .map(|at: rusqlite::Result<Millis>| (at.unwrap() - START) / HOUR)
                .collect()
        }
    }

    #[test]
    fn a_clock_that_is_wrong_for_a_while_neither_repeats_a_firing_nor_stalls_the_schedule() {
        let hourly = Hourly::new();
        let fired = [1, 1, 0, 1, 2, -9000, 2, 3, 9000, 3, 4].map(|hour| hourly.at(hour));
        let expected: [&[Millis]; 11] = [&[1], &[], &[], &[], &[2], &[], &[], &[3], &[9000], &[], &[4]];
        assert_eq!(fired, expected);
    }

    #[test]
    fn a_time_that_comes_during_a_firing_is_skipped_and_the_history_stays_short() {
        let hourly = Hourly::new();
        for hour in 1..=20 {
            claim_due(&hourly.0, &TimeZone::UTC, START + hour * HOUR).unwrap();
        }
        let history = || firings::history(&hourly.0, &hourly.1, 1000).unwrap();
        let statuses: Vec<_> = history().iter().map(|firing| firing.status).collect();
        assert_eq!(statuses, [vec![FiringStatus::Skipped; 5], vec![FiringStatus::Running]].concat());
        (20..100).for_each(|hour| drop(hourly.at(hour)));
        assert_eq!(history().len(), 56);
    }
}
