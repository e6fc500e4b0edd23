//! Opening the database and bringing its schema up to date.

use super::{Result, StoreError, log, upkeep};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use rusqlite_migration::{M, Migrations};
use std::path::Path;

/// A released migration never changes.
const MIGRATIONS: &[M] = &[
    M::up(include_str!("../../migrations/0001_initial.sql")),
    M::up(include_str!("../../migrations/0002_file_versions.sql")),
    M::up(include_str!("../../migrations/0003_long_work.sql")),
    M::up(include_str!("../../migrations/0004_sign_ins.sql")),
    M::up(include_str!("../../migrations/0005_search.sql")),
    M::up(include_str!("../../migrations/0006_chat.sql")),
    M::up(include_str!("../../migrations/0007_memory.sql")),
    M::up(include_str!("../../migrations/0008_snapshots.sql")),
    M::up(include_str!("../../migrations/0009_schedules.sql")),
    M::up(include_str!("../../migrations/0010_failures.sql")),
];

/// Opens the one connection that writes. Its commits survive a killed process as they are; the
/// journal actor flushes them to disk.
pub fn open_writer(path: &Path) -> Result<Connection> {
    upkeep::refuse_stump(path)?;
    let mut db = Connection::open(path)?;
    // Or refusing a database would still write to it.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let version = schema_version(&db)?;
    log::refuse_damaged(&db, path)?;
    if (1..MIGRATIONS.len()).contains(&version) {
        upkeep::keep_before_migrating(&db, path, version)?;
    }
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;
         PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
         PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432;",
    )?;
    db.set_prepared_statement_cache_capacity(64);
    Migrations::from_slice(MIGRATIONS).to_latest(&mut db)?;
    Ok(db)
}

/// 0 for a new database. It reads the schema, so it also finds most damage to the file as a whole.
pub(super) fn schema_version(db: &Connection) -> Result<usize> {
    let version: i64 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > MIGRATIONS.len() as i64 {
        return Err(StoreError::TooNew);
    }
    let tables = "SELECT count(*) > 0, count(*) FILTER (WHERE name = 'journal') > 0 FROM sqlite_schema";
    match (version, db.query_row(tables, (), |row| row.try_into())?) {
        (0, (false, _)) | (1.., (_, true)) => Ok(version as usize),
        _ => Err(StoreError::Foreign),
    }
}

pub(super) fn open_reader(path: &Path) -> Result<Connection> {
    Ok(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?)
}
