//! Removing what killed processes had no chance to: temporary files, and terminals' bookmarks.

use crate::home::Home;
use crate::store::upkeep::KEPT_FOLDER;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A younger temporary file may be a command's that is still at work, such as a backup.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);
/// What `tempfile` puts after a prefix.
const RANDOM_CHARACTERS: usize = 6;
const KEPT_BOOKMARKS: usize = 100;

pub struct Entry {
    pub path: PathBuf,
    /// Of a link itself, not of what it leads to.
    pub metadata: Metadata,
    pub modified: SystemTime,
}

/// Those that can be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = Entry> + use<> {
    named(folder, |_| true)
}

fn named<F: Fn(&str) -> bool>(folder: &Path, is_wanted: F) -> impl Iterator<Item = Entry> + use<F> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.filter(move |entry| entry.file_name().to_str().is_some_and(&is_wanted)).filter_map(|entry| {
        let metadata = entry.metadata().ok()?;
        Some(Entry { path: entry.path(), modified: metadata.modified().ok()?, metadata })
    })
}

/// Whatever has changed since the daemon `started` may be its own, however old it looks.
pub fn remove(home: &Home, started: SystemTime) {
    let before = started.min(SystemTime::now() - ABANDONED_AFTER);
    for (folder, prefix) in [
        (home.root.clone(), ".tmp"),
        (home.root.join(KEPT_FOLDER), ".tmp"),
        (home.tools(), ".adding-"),
        (std::env::temp_dir(), &home.temp_prefix()),
    ] {
        let is_random = |rest: &str| {
            rest.len() == RANDOM_CHARACTERS && rest.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        let found = named(&folder, |name| name.strip_prefix(prefix).is_some_and(is_random));
        for Entry { path, metadata, modified } in found {
            if modified < before && metadata.uid() == rustix::process::geteuid().as_raw() {
                let _ = if metadata.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
            }
        }
    }
    remove_bookmarks(&home.terminals());
}

/// A terminal that is open holds a lock on its own.
fn remove_bookmarks(folder: &Path) {
    let mut bookmarks: Vec<_> = entries(folder).filter(|entry| entry.metadata.is_file()).collect();
    bookmarks.sort_by_key(|entry| entry.modified);
    for Entry { path, .. } in bookmarks.iter().rev().skip(KEPT_BOOKMARKS) {
        if let Ok(file) = File::open(path)
            && file.try_lock().is_ok()
        {
            let _ = fs::remove_file(path);
        }
    }
}
