//! All SQL. Each module holds plain functions over a connection; `Db` runs them.

pub mod chat;
pub mod cooldowns;
mod db;
pub mod failures;
pub mod file_versions;
pub mod grants;
pub mod jobs;
pub mod journal;
pub mod log;
pub mod notes;
mod open;
pub mod runs;
pub mod schedules;
pub mod search;
pub mod sessions;
pub mod sign_ins;
pub mod snapshots;
pub mod upkeep;
pub mod usage;
mod words;

pub use db::{Db, Durability, Job, Write};
pub use open::open_writer;

use crate::protocol::{Error, ErrorCode};

/// How every error of the database begins, when it is told to a person.
pub const UNUSABLE: &str = "Errand cannot use its database";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Sql(rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(
        "it is damaged ({0}). Stop Errand. Then put a backup in its place with `errand restore`, or move \
         errand.db and errand.db-wal away to start afresh."
    )]
    Damaged(String),
    #[error("its write-ahead log is damaged.")]
    LogDamaged,
    /// A fault of the machine, which may pass.
    #[error("{0}")]
    Outage(String),
    #[error("it is some other program's. Move it away, or set ERRAND_HOME to another folder.")]
    Foreign,
    #[error("it needs an upgrade, and a copy cannot be kept in {} first: {reason}", folder.display())]
    NotKept { folder: std::path::PathBuf, reason: String },
    #[error("a stored record is unreadable: {0}")]
    Record(#[from] serde_json::Error),
    #[error("it was written by a newer version of Errand. Upgrade Errand, or restore a backup from before.")]
    TooNew,
    #[error(transparent)]
    Migration(#[from] rusqlite_migration::Error),
    /// The transaction that a write shared with others failed, or could not be flushed.
    #[error("{0}")]
    Commit(String),
    #[error("an internal error stopped the work. The log has the details.")]
    Internal,
    #[error("the daemon is stopping")]
    Stopped,
}

pub type Result<T> = std::result::Result<T, StoreError>;

impl StoreError {
    /// Whether the database, and not the one write, is at fault.
    pub fn stops_all_writes(&self) -> bool {
        matches!(self, Self::Outage(_) | Self::Damaged(_))
    }

    /// The same error, for another write that it has failed.
    pub fn shared(&self) -> Self {
        match self {
            Self::Outage(why) => Self::Outage(why.clone()),
            Self::Damaged(why) => Self::Damaged(why.clone()),
            other => Self::Commit(other.to_string()),
        }
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::*;
        match error.sqlite_error_code() {
            Some(DatabaseCorrupt | NotADatabase) => Self::Damaged(error.to_string()),
            Some(DiskFull) => Self::Outage("the disk is full. Free some space.".into()),
            Some(DatabaseBusy) => Self::Outage("another program keeps it locked. Close that program.".into()),
            Some(SystemIoFailure | CannotOpen | ReadOnly) => Self::Outage(format!(
                "{error}. See whether the disk is full, over its quota or read-only, and mend that."
            )),
            _ => Self::Sql(error),
        }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::new(ErrorCode::Storage, format!("{UNUSABLE}: {error}"))
    }
}
