//! Checking a database, and copying it while it may be in use.

use super::open::{open_reader, schema_version};
use super::{Result, StoreError};
use rusqlite::Connection;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use tempfile::NamedTempFile;

/// The folder beside the database that holds what an upgrade or a restore has replaced.
pub const KEPT_FOLDER: &str = "backups";
const KEPT_SCHEMAS: usize = 3;

/// Reads all of the database, and changes nothing.
pub fn check(path: &Path) -> Result<()> {
    refuse_stump(path)?;
    let db = open_reader(path)?;
    schema_version(&db)?;
    verify(&db)
}

/// A private copy of the database as of one moment, in `folder`. It holds up no writer.
pub fn snapshot(path: &Path, folder: &Path) -> Result<NamedTempFile> {
    refuse_stump(path)?;
    copy(&open_reader(path)?, folder)
}

/// SQLite would take a file that is cut this short for a new database, and delete its log.
pub(super) fn refuse_stump(path: &Path) -> Result<()> {
    const SMALLEST_PAGE: u64 = 512;
    let Ok(path) = path.canonicalize() else { return Ok(()) };
    let size = |path: &Path| path.metadata().map_or(0, |found| found.len());
    match size(&path) < SMALLEST_PAGE && size(&path) + size(&super::log::beside(&path)) > 0 {
        true => Err(StoreError::Damaged("the file is cut short".into())),
        false => Ok(()),
    }
}

/// Keeps the database at `path` as it is at schema `version`, and the latest few such copies.
pub(super) fn keep_before_migrating(db: &Connection, path: &Path, version: usize) -> Result<()> {
    verify(db)?;
    let folder = path.with_file_name(KEPT_FOLDER);
    let named = |version: usize| folder.join(format!("schema-{version}.db"));
    let keep = || -> Result<()> {
        std::fs::create_dir_all(&folder)?;
        copy(db, &folder)?.persist(named(version)).map_err(|failed| failed.error)?;
        Ok(std::fs::File::open(&folder)?.sync_all()?)
    };
    keep().map_err(|error| StoreError::NotKept { folder: folder.clone(), reason: error.to_string() })?;
    let kept = (1..=version).rev().map(named).filter(|copy| copy.exists());
    kept.skip(KEPT_SCHEMAS).for_each(|old| drop(std::fs::remove_file(old)));
    Ok(())
}

fn verify(db: &Connection) -> Result<()> {
    match db.query_row("PRAGMA integrity_check(1)", (), |row| row.get::<_, String>(0))? {
        verdict if verdict == "ok" => Ok(()),
        fault => Err(StoreError::Damaged(crate::text::brief(fault.lines().last().unwrap_or_default(), 200))),
    }
}

fn copy(db: &Connection, folder: &Path) -> Result<NamedTempFile> {
    let copy = NamedTempFile::new_in(folder)?;
    // A path need not be UTF-8.
    db.execute("VACUUM INTO CAST(? AS TEXT)", [copy.path().as_os_str().as_bytes()])?;
    copy.as_file().sync_all()?;
    Ok(copy)
}
