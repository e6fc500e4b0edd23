//! The handle through which the rest of the daemon reads and writes the database.

use super::{Result, StoreError, open::open_reader};
use rusqlite::Connection;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use tokio::sync::{Semaphore, oneshot};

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
    pub job: Box<dyn Job>,
}

pub trait Job: Send {
    /// After an error the job's changes are rolled back.
    fn run(&mut self, db: &Connection) -> Result<()>;
    fn finish(self: Box<Self>, outcome: Result<()>);
}

struct Closure<F, T> {
    work: Option<F>,
    value: Option<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: FnOnce(&Connection) -> Result<T> + Send> Job for Closure<F, T> {
    fn run(&mut self, db: &Connection) -> Result<()> {
        self.value = self.work.take().map(|work| work(db)).transpose()?;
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
    path: Arc<Path>,
    readers: Arc<Mutex<Vec<Connection>>>,
    turns: Arc<Semaphore>,
}

impl Db {
    pub fn new(path: &Path, writer: actix::Recipient<Write>) -> Self {
        Self {
            writer,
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
        let (reply, done) = oneshot::channel();
        self.writer
            .do_send(Write { durability, job: Box::new(Closure { work: Some(work), value: None, reply }) });
        async move { done.await.unwrap_or(Err(StoreError::Stopped)) }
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
        let mut pool = pool();
        if pool.len() < IDLE_READERS {
            pool.push(reader);
        }
        result
    }
}
