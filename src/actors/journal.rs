//! The journal actor: the only writer of the database.
//!
//! Writes that arrive together share one transaction. A second thread flushes the write-ahead
//! log, so that a commit never waits behind another session's fsync.

use crate::store::{self, Db, Durability, Job, StoreError, Write};
use actix::prelude::*;
use rusqlite::Connection;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// With the fsync itself, this keeps every commit within 200 ms of the disk.
const FLUSH_DELAY: Duration = Duration::from_millis(150);

/// Opens the database and starts the actor on a thread of its own.
pub fn start(path: &Path) -> store::Result<Db> {
    let db = store::open_writer(path)?;
    let (flusher, commits) = mpsc::channel();
    let mut wal = path.as_os_str().to_owned();
    wal.push("-wal");
    let journal = Journal { db, queue: Vec::new(), flusher, flush_is_due: Arc::default() };
    let is_due = journal.flush_is_due.clone();
    std::thread::spawn(move || flush_commits(wal.into(), &commits, &is_due));
    let journal = Journal::start_in_arbiter(&Arbiter::new().handle(), |_| journal);
    Ok(Db::new(path, journal.recipient()))
}

struct Journal {
    db: Connection,
    queue: Vec<Write>,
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
            ctx.spawn(fut::ready(()).map(|(), journal: &mut Self, _| journal.commit_queue()));
        }
        self.queue.push(write);
    }
}

impl Journal {
    fn commit_queue(&mut self) {
        let mut writes = std::mem::take(&mut self.queue);
        let changes = self.db.total_changes();
        let outcomes = self.transact(&mut writes).unwrap_or_else(|error| {
            tracing::error!(%error, "cannot commit to the database");
            let _ = self.db.execute_batch("ROLLBACK");
            writes.iter().map(|_| Err(StoreError::Commit(error.to_string()))).collect()
        });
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
        let execute = |sql| self.db.prepare_cached(sql)?.execute(());
        execute("BEGIN IMMEDIATE")?;
        let mut outcomes = Vec::with_capacity(writes.len());
        for write in writes {
            execute("SAVEPOINT job")?;
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| write.job.run(&self.db)))
                .unwrap_or_else(|_| Err(StoreError::Commit("an internal error stopped the write".into())));
            match outcome {
                // SQLite ends the whole transaction on errors such as a full disk.
                Err(error) if self.db.is_autocommit() => return Err(error),
                Err(_) => drop(execute("ROLLBACK TO job")?),
                Ok(()) => {}
            }
            execute("RELEASE job")?;
            outcomes.push(outcome);
        }
        execute("COMMIT")?;
        Ok(outcomes)
    }
}

/// Flushes at once when a job waits for it, else `FLUSH_DELAY` after a commit; never while idle.
///
/// SQLite takes no lock on the log file, so opening and closing it here releases none. Whatever a
/// checkpoint has moved out of the log, SQLite has flushed itself.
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
