//! Listing a folder of skills or tools, and noticing cheaply when a person has changed it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

/// Folders past this many, in the order of their names, are not looked at.
pub const MAX_FOLDERS: usize = 1000;

/// More files than this are looked at only once in `RECHECK`, since every turn pays for it.
const FEW_FILES: usize = 16;
const RECHECK: Duration = Duration::from_secs(1);

/// File times advance in ticks, so a file changed this lately may change again and look the same.
const TICK: Duration = Duration::from_millis(20);

/// The paths that something was read from, as they were just before.
pub struct Survey {
    /// The folder itself is the first.
    seen: Vec<(PathBuf, Option<Stamp>)>,
    is_trusted: bool,
    checked: Mutex<Instant>,
}

#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    len: u64,
    changed: Duration,
}

fn stamp(path: &Path) -> Option<Stamp> {
    let found = path.metadata().ok()?;
    let changed = Duration::new(found.ctime().unsigned_abs(), found.ctime_nsec() as u32);
    Some(Stamp { inode: found.ino(), len: found.len(), changed })
}

impl Survey {
    /// Begins with `root`, and lists the folders in it.
    pub fn of(root: &Path) -> (Self, Vec<(String, PathBuf)>) {
        let mut survey = Self { seen: Vec::new(), is_trusted: true, checked: Instant::now().into() };
        survey.watch(root);
        (survey, folders_in(root))
    }

    /// To be called before `path` is read. It need not exist.
    pub fn watch(&mut self, path: &Path) {
        let (stamp, now) = (stamp(path), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        self.is_trusted &= stamp.as_ref().is_none_or(|stamp| stamp.changed.abs_diff(now) > TICK);
        self.seen.push((path.into(), stamp));
    }

    pub fn still_holds(&self) -> bool {
        let mut checked = self.checked.lock().unwrap_or_else(PoisonError::into_inner);
        let is_due = self.seen.len() <= 1 + FEW_FILES || checked.elapsed() >= RECHECK;
        let count = if is_due { self.seen.len() } else { 1 };
        let holds = self.is_trusted && self.seen[..count].iter().all(|(path, then)| stamp(path) == *then);
        if holds && is_due {
            *checked = Instant::now();
        }
        holds
    }
}

/// The folders in `root` that are not hidden, with their names and in that order.
pub fn folders_in(root: &Path) -> Vec<(String, PathBuf)> {
    let entries = root.read_dir().into_iter().flatten().flatten();
    let named = entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())));
    let mut folders: Vec<_> = named.filter(|(name, path)| !name.starts_with('.') && path.is_dir()).collect();
    folders.sort();
    folders.truncate(MAX_FOLDERS);
    folders
}

/// All in `folder` but folders, nearest the top first and at most `max`. No link is followed, and
/// what git and Python keep for themselves is left out.
pub fn files_in(folder: &Path, max: usize) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), std::collections::VecDeque::from([folder.to_owned()]));
    while let Some(folder) = folders.pop_front().filter(|_| files.len() < max) {
        let mut entries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().collect();
        entries.retain(|entry| !matches!(entry.file_name().to_str(), Some(".git" | "__pycache__")));
        entries.sort_by_key(std::fs::DirEntry::file_name);
        for entry in entries {
            match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                true => folders.push_back(entry.path()),
                false => files.push(entry.path()),
            }
        }
    }
    files.truncate(max);
    files
}
