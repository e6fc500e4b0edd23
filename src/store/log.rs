//! Damage in the write-ahead log. SQLite stops reading at the first bad frame without a word, and then
//! writes over the commits behind it. The format is at <https://sqlite.org/fileformat2.html#walformat>.

use super::open::open_reader;
use super::upkeep::{self, KEPT_FOLDER};
use super::{Result, StoreError};
use rusqlite::Connection;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const HEADER: usize = 32;
const FRAME_HEADER: usize = 24;
const KEPT_PREFIX: &str = "damaged-";

/// SQLite takes no lock on this file, so opening and closing it releases none.
pub fn beside(database: &Path) -> PathBuf {
    let mut log = database.canonicalize().unwrap_or_else(|_| database.into()).into_os_string();
    log.push("-wal");
    log.into()
}

/// Fails if a whole commit lies behind a bad frame. A kill or a full disk leaves only a bad last one.
pub(super) fn refuse_damaged(db: &Connection, database: &Path) -> Result<()> {
    let (Ok(log), mut header) = (File::open(beside(database)), [0; HEADER]) else { return Ok(()) };
    if log.read_exact_at(&mut header, 0).is_err() {
        return Ok(());
    }
    let (mut at, frame_bytes) = sound_part(db)?;
    // Frames of the log's earlier rounds have other salts.
    let salts = (checksum(&[0; 8], [&header[..24]]) == header[24..]).then_some(&header[16..24]);
    let mut is_broken = salts.is_none();
    let (mut head, mut before, mut page) = ([0; FRAME_HEADER], [0; 8], vec![0; frame_bytes - FRAME_HEADER]);
    log.read_exact_at(&mut before, if at == HEADER as u64 { 24 } else { at - page.len() as u64 - 8 })?;
    while log.read_exact_at(&mut head, at).is_ok() {
        let is_whole = salts.is_none_or(|salts| head[8..16] == *salts)
            && log.read_exact_at(&mut page, at + FRAME_HEADER as u64).is_ok()
            && checksum(&before, [&head[..8], &page[..]]) == head[16..];
        if is_broken && is_whole && head[4..8] != [0; 4] {
            return Err(StoreError::LogDamaged);
        }
        is_broken |= !is_whole;
        before.copy_from_slice(&head[16..]);
        at += frame_bytes as u64;
    }
    Ok(())
}

/// How many bytes of the log SQLite has accepted, and the size of a frame.
fn sound_part(db: &Connection) -> Result<(u64, usize)> {
    let frames: i64 = db.query_row("PRAGMA wal_checkpoint(NOOP)", (), |row| row.get(1))?;
    let page: u32 = db.pragma_query_value(None, "page_size", |row| row.get(0))?;
    let frame = FRAME_HEADER + page as usize;
    Ok((HEADER as u64 + frames.max(0) as u64 * frame as u64, frame))
}

fn checksum<const N: usize>(before: &[u8; 8], parts: [&[u8]; N]) -> [u8; 8] {
    let before = u64::from_be_bytes(*before);
    let (mut first, mut second) = ((before >> 32) as u32, before as u32);
    for [one, other] in parts.iter().flat_map(|part| part.as_chunks::<4>().0.as_chunks::<2>().0) {
        first = first.wrapping_add(u32::from_ne_bytes(*one)).wrapping_add(second);
        second = second.wrapping_add(u32::from_ne_bytes(*other)).wrapping_add(first);
    }
    ((u64::from(first) << 32) | u64::from(second)).to_be_bytes()
}

/// It exists from before the log is cut until the work that the log showed has been halted.
pub fn cut_mark(database: &Path) -> PathBuf {
    database.with_file_name(KEPT_FOLDER).join("log-cut")
}

/// Keeps a copy of both files, and cuts the log where its damage begins. Nothing is changed unless
/// the database is sound up to there. No connection may be open.
pub fn cut_off_damage(database: &Path, now: jiff::Timestamp) -> Result<()> {
    upkeep::check(database)?;
    let (sound, _) = sound_part(&open_reader(database)?)?;
    let kept = database.with_file_name(KEPT_FOLDER);
    std::fs::create_dir_all(&kept)?;
    let folder = tempfile::tempdir_in(&kept)?;
    for file in [database.into(), beside(database)] {
        let copy = folder.path().join(file.file_name().unwrap_or_default());
        std::fs::copy(&file, &copy)?;
        File::open(copy)?.sync_all()?;
    }
    File::open(folder.path())?.sync_all()?;
    std::fs::rename(folder.path(), kept.join(format!("{KEPT_PREFIX}{}", now.strftime("%Y%m%d-%H%M%S"))))?;
    File::create(cut_mark(database))?;
    File::open(kept)?.sync_all()?;
    Ok(File::options().write(true).open(beside(database))?.set_len(sound)?)
}

/// The folders that [`cut_off_damage`] has made.
pub fn kept_copies(database: &Path) -> Vec<PathBuf> {
    let all = database.with_file_name(KEPT_FOLDER).read_dir().into_iter().flatten().flatten();
    all.filter(|entry| entry.file_name().to_string_lossy().starts_with(KEPT_PREFIX))
        .map(|entry| entry.path())
        .collect()
}
