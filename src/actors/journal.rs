//! The journal actor: the only writer of the database.
//!
//! Writes that arrive together share one transaction. A second thread flushes the write-ahead
//! log, so that a commit never waits behind another session's fsync.
//!
//! Once the disk is full, or the database locked or damaged, jobs may only read. Those that insist are
//! held until a trial write succeeds. After damage none is tried.

use crate::protocol::Error;
use crate::store::{self, Db, Durability, Job, StoreError, Write};
use actix::prelude::*;
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use tokio::sync::watch;

/// With the fsync itself, this keeps every commit within 200 ms of the disk.
const FLUSH_DELAY: Duration = Duration::from_millis(150);

/// How long another program's lock is waited for before it counts as an outage.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);
const TRIAL_INTERVAL: Duration = Duration::from_millis(500);
/// Large enough not to fit in the scraps that a full disk has left. `secure_delete` has it written.
const TRIAL_WRITE: &str =
    "BEGIN IMMEDIATE; CREATE TABLE trial AS SELECT zeroblob(262144); DROP TABLE trial; COMMIT";

/// Opens the database and starts the actor on a thread of its own.
pub fn start(path: &Path) -> store::Result<Db> {
    let db = store::open_writer(path)?;
    db.busy_timeout(LOCK_PATIENCE)?;
    let ((flusher, commits), (board, trouble)) = (mpsc::channel(), watch::channel(None));
    let (queue, fault, held, trial_is_due, flush_is_due) = Default::default();
    let journal = Journal { db, queue, fault, held, board, trial_is_due, flusher, flush_is_due };
    let (log, is_due) = (store::log::beside(path), journal.flush_is_due.clone());
    std::thread::spawn(move || flush_commits(log, &commits, &is_due));
    let journal = Journal::start_in_arbiter(&Arbiter::new().handle(), |_| journal);
    Ok(Db::new(path, journal.recipient(), trouble))
}

struct Journal {
    db: Connection,
    queue: Vec<Write>,
    /// What stops all writes.
    fault: Option<StoreError>,
    /// The writes that wait for its end, oldest first.
    held: Vec<Write>,
    /// The fault, for others to see.
    board: watch::Sender<Option<Error>>,
    trial_is_due: bool,
    /// Told of a commit that changed something, with the jobs that wait for its flush.
    flusher: mpsc::Sender<Vec<Box<dyn Job>>>,
    /// A flush is yet to begin, and so will cover further commits without being told of them.
    flush_is_due: Arc<AtomicBool>,
}

impl Actor for Journal {
    type Context = Context<Self>;
}

impl Handler<Write> for Journal {
    type Result = ();

    fn handle(&mut self, write: Write, ctx: &mut Context<Self>) {
        if self.queue.is_empty() {
            // Spawned futures run once the mailbox is empty, which is what gathers a group.
            ctx.spawn(fut::ready(()).map(|(), journal: &mut Self, ctx| journal.take_queue(ctx)));
        }
        self.queue.push(write);
    }
}

impl Journal {
    fn take_queue(&mut self, ctx: &mut Context<Self>) {
        if self.is_in_outage() && self.try_writing() {
            let held = std::mem::take(&mut self.held);
            self.commit(held);
            if self.fault.is_none() {
                tracing::info!("the database can be written again");
                self.board.send_replace(None);
            }
        }
        let writes = std::mem::take(&mut self.queue);
        self.commit(writes);
        if self.is_in_outage() && !std::mem::replace(&mut self.trial_is_due, true) {
            ctx.run_later(TRIAL_INTERVAL, |journal, ctx| {
                journal.trial_is_due = false;
                journal.take_queue(ctx);
            });
        }
    }

    fn is_in_outage(&self) -> bool {
        matches!(self.fault, Some(StoreError::Outage(_)))
    }

    fn try_writing(&mut self) -> bool {
        let tried = self.db.execute_batch(&format!("PRAGMA query_only = OFF; {TRIAL_WRITE}"));
        match tried.and_then(|()| self.db.busy_timeout(LOCK_PATIENCE)) {
            Ok(()) => self.fault = None,
            Err(error) => {
                let (error, before) = (StoreError::from(error), self.fault.take());
                self.stop_writing(before.filter(|_| !error.stops_all_writes()).unwrap_or(error));
            }
        }
        self.fault.is_none()
    }

    fn stop_writing(&mut self, fault: StoreError) {
        let _ = self.db.execute_batch("ROLLBACK");
        let _ = self.db.execute_batch("PRAGMA query_only = ON; PRAGMA busy_timeout = 0");
        if matches!(fault, StoreError::Damaged(_)) {
            let _ = self.db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
        let error = Error::from(fault.shared());
        if self.board.borrow().as_ref() != Some(&error) {
            tracing::error!("{error}");
            self.board.send_replace(Some(error));
        }
        self.fault = Some(fault);
    }

    /// During a fault. A job that writes nothing still succeeds.
    fn only_read(&mut self, writes: Vec<Write>) {
        for mut write in writes {
            if write.insists {
                self.held.push(write);
                continue;
            }
            let outcome = match self.run(&mut write) {
                Err(StoreError::Outage(why)) => {
                    Err(self.fault.as_ref().map_or(StoreError::Outage(why), StoreError::shared))
                }
                outcome => outcome,
            };
            if let (Err(damage @ StoreError::Damaged(_)), true) = (&outcome, self.is_in_outage()) {
                self.stop_writing(damage.shared());
            }
            match outcome {
                Ok(()) if write.durability >= Durability::Flushed => drop(self.flusher.send(vec![write.job])),
                outcome => write.job.finish(outcome),
            }
        }
    }

    fn commit(&mut self, mut writes: Vec<Write>) {
        if self.fault.is_some() || writes.is_empty() {
            return self.only_read(writes);
        }
        let changes = self.db.total_changes();
        let begun = self.execute("BEGIN IMMEDIATE");
        let has_begun = begun.is_ok();
        let outcomes = match begun.and_then(|()| self.transact(&mut writes)) {
            Ok(outcomes) => outcomes,
            Err(error) if error.stops_all_writes() => {
                self.stop_writing(error.shared());
                let spent = writes.extract_if(.., |write| has_begun && !write.insists);
                spent.for_each(|write| write.job.finish(Err(error.shared())));
                return self.only_read(writes);
            }
            Err(error) => {
                tracing::error!(%error, "cannot commit to the database");
                let _ = self.db.execute_batch("ROLLBACK");
                return writes.into_iter().for_each(|write| write.job.finish(Err(error.shared())));
            }
        };
        let has_changed = self.db.total_changes() != changes;
        if has_changed {
            super::metrics::committed();
        }
        if writes.iter().any(|write| write.durability == Durability::Scrubbed) {
            self.empty_log();
        }
        let mut unflushed = Vec::new();
        for (write, outcome) in writes.into_iter().zip(outcomes) {
            match outcome {
                Ok(()) if write.durability >= Durability::Flushed => unflushed.push(write.job),
                outcome => write.job.finish(outcome),
            }
        }
        if !unflushed.is_empty() || (has_changed && !self.flush_is_due.swap(true, Ordering::SeqCst)) {
            let _ = self.flusher.send(unflushed);
        }
    }

    /// `secure_delete` overwrites only a page's newest copy; the log holds the older ones.
    fn empty_log(&self) {
        let busy = self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", (), |row| row.get::<_, bool>(0));
        if !matches!(busy, Ok(false)) {
            tracing::warn!(?busy, "deleted data stays in the write-ahead log until that is reused");
        }
    }

    /// Runs each job under a savepoint, so that one job's error spares the others.
    fn transact(&self, writes: &mut [Write]) -> store::Result<Vec<store::Result<()>>> {
        let mut outcomes = Vec::with_capacity(writes.len());
        for write in writes {
            self.execute("SAVEPOINT job")?;
            let outcome = self.run(write);
            match outcome {
                // SQLite itself ends the whole transaction on some errors.
                Err(error) if error.stops_all_writes() || self.db.is_autocommit() => return Err(error),
                Err(_) => self.execute("ROLLBACK TO job")?,
                Ok(()) => {}
            }
            self.execute("RELEASE job")?;
            outcomes.push(outcome);
        }
        self.execute("COMMIT")?;
        Ok(outcomes)
    }

    fn run(&self, write: &mut Write) -> store::Result<()> {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| write.job.run(&self.db)))
            .unwrap_or(Err(StoreError::Internal))
    }

    fn execute(&self, sql: &str) -> store::Result<()> {
        Ok(self.db.prepare_cached(sql)?.execute(()).map(drop)?)
    }
}

/// Flushes at once when a job waits for it, else `FLUSH_DELAY` after a commit; never while idle.
///
/// Whatever a checkpoint has moved out of the log, SQLite has flushed itself.
fn flush_commits(wal: PathBuf, commits: &mpsc::Receiver<Vec<Box<dyn Job>>>, is_due: &AtomicBool) {
    while let Ok(mut waiting) = commits.recv() {
        let due = Instant::now() + FLUSH_DELAY;
        while waiting.is_empty()
            && let Some(left) = due.checked_duration_since(Instant::now())
            && let Ok(jobs) = commits.recv_timeout(left)
        {
            waiting = jobs;
        }
        waiting.extend(commits.try_iter().flatten());
        is_due.store(false, Ordering::SeqCst);
        let flushed = std::fs::File::open(&wal).and_then(|log| log.sync_data());
        if let Err(error) = &flushed {
            tracing::error!(%error, "cannot flush the database to disk");
        }
        for job in waiting {
            job.finish(flushed.as_ref().map(drop).map_err(|error| StoreError::Commit(error.to_string())));
        }
    }
}
