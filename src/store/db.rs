//! The handle through which the rest of the daemon reads and writes the database.

use super::{Result, StoreError, open::open_reader};
use crate::protocol::Error;
use rusqlite::Connection;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tokio::sync::{Semaphore, oneshot, watch};

const IDLE_READERS: usize = 4;
/// Each takes a thread and two descriptors, so further reads wait.
const READS_AT_ONCE: usize = 16;

/// What a write must have survived by the time that it is acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// A killed process. It reaches the disk within 200 ms.
    Committed,
    /// A power cut, and so does every write before it.
    Flushed,
    /// The same, and what it deleted is gone from the write-ahead log too.
    Scrubbed,
}

/// Work for the journal actor, which runs it inside a transaction shared with other jobs.
#[derive(actix::Message)]
#[rtype("()")]
pub struct Write {
    pub durability: Durability,
    /// Whether it waits for an outage to end, and is then run again.
    pub insists: bool,
    pub job: Box<dyn Job>,
}

pub trait Job: Send {
    /// After an error the job's changes are rolled back.
    fn run(&mut self, db: &Connection) -> Result<()>;
    fn finish(self: Box<Self>, outcome: Result<()>);
}

struct Closure<F, T> {
    work: F,
    value: Option<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: FnMut(&Connection) -> Result<T> + Send> Job for Closure<F, T> {
    fn run(&mut self, db: &Connection) -> Result<()> {
        self.value = Some((self.work)(db)?);
        Ok(())
    }

    fn finish(self: Box<Self>, outcome: Result<()>) {
        let Self { value, reply, .. } = *self;
        let _ = reply.send(outcome.and(value.ok_or(StoreError::Stopped)));
    }
}

#[derive(Clone)]
pub struct Db {
    writer: actix::Recipient<Write>,
    trouble: watch::Receiver<Option<Error>>,
    path: Arc<Path>,
    readers: Arc<Mutex<Vec<Connection>>>,
    turns: Arc<Semaphore>,
}

impl Db {
    pub fn new(
        path: &Path,
        writer: actix::Recipient<Write>,
        trouble: watch::Receiver<Option<Error>>,
    ) -> Self {
        Self {
            writer,
            trouble,
            path: path.into(),
            readers: Arc::default(),
            turns: Semaphore::new(READS_AT_ONCE).into(),
        }
    }

    /// Queues `work` at once, all or nothing. It runs even if the returned future is dropped.
    pub fn write<T, F>(&self, durability: Durability, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Connection) -> Result<T> + Send + 'static,
    {
        let mut work = Some(work);
        self.queue(durability, false, move |db| work.take().ok_or(StoreError::Internal)?(db))
    }

    /// As [`Self::write`], for the record of something that has happened. While nothing can be
    /// written it waits in memory, and keeps its place among others of its kind.
    pub fn insist<T, F>(&self, durability: Durability, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Connection) -> Result<T> + Clone + Send + 'static,
    {
        self.queue(durability, true, move |db| work.clone()(db))
    }

    fn queue<T, F>(
        &self,
        durability: Durability,
        insists: bool,
        work: F,
    ) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnMut(&Connection) -> Result<T> + Send + 'static,
    {
        let (reply, done) = oneshot::channel();
        let job = Box::new(Closure { work, value: None, reply });
        self.writer.do_send(Write { durability, insists, job });
        async move { done.await.unwrap_or(Err(StoreError::Stopped)) }
    }

    /// Why nothing can be written just now.
    pub fn trouble(&self) -> Option<Error> {
        self.trouble.borrow().clone()
    }

    /// The wait before something that failed is tried again: until an outage has ended, or else `usual`.
    pub async fn pause(&self, usual: Duration) {
        if self.trouble().is_none() || self.trouble.clone().wait_for(Option::is_none).await.is_err() {
            tokio::time::sleep(usual).await;
        }
    }

    /// Makes an attempt, and another whenever an outage that failed it has ended.
    pub async fn outlast<T, E, A>(&self, attempt: impl Fn() -> A) -> std::result::Result<T, E>
    where
        A: Future<Output = std::result::Result<T, E>>,
    {
        loop {
            match attempt().await {
                Err(_) if self.trouble().is_some() => self.pause(Duration::ZERO).await,
                outcome => return outcome,
            }
        }
    }

    /// Runs `query` on the blocking pool. It sees every write that has been acknowledged.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (db, _turn) = (self.clone(), self.turns.acquire().await);
        tokio::task::spawn_blocking(move || db.read_blocking(query)).await.unwrap_or(Err(StoreError::Stopped))
    }

    /// For code that is on the blocking pool already.
    pub fn read_blocking<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let pool = || self.readers.lock().unwrap_or_else(PoisonError::into_inner);
        let idle = pool().pop();
        let reader = idle.map_or_else(|| open_reader(&self.path), Ok)?;
        let result = query(&reader);
        if let Err(StoreError::Damaged(why)) = &result {
            // So that the writer leaves the file alone from here on.
            let damage = StoreError::Damaged(why.clone());
            drop(self.write(Durability::Committed, |_| Err::<(), _>(damage)));
        }
        let mut pool = pool();
        if pool.len() < IDLE_READERS {
            pool.push(reader);
        }
        result
    }
}
