//! Holding the saved tool output of all sessions together to a size.

use super::leftovers::entries;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Removes the oldest until the rest fit in `most` bytes, but none in a `spared` folder and none
/// written since `began`. Attachments and generated files lie deeper, and are not looked at.
pub fn trim(root: &Path, most: u64, spared: &HashSet<PathBuf>, began: SystemTime) {
    let folders = entries(root).filter(|folder| folder.metadata.is_dir());
    let mut files: Vec<_> = folders
        .flat_map(|folder| entries(&folder.path))
        .filter(|file| file.metadata.is_file())
        .map(|file| (file.modified, file.metadata.len(), file.path))
        .collect();
    let mut total: u64 = files.iter().map(|(_, bytes, _)| bytes).sum();
    files.retain(|(modified, _, path)| {
        *modified < began && path.parent().is_some_and(|it| !spared.contains(it))
    });
    files.sort();
    for (_, bytes, path) in files {
        if total > most && std::fs::remove_file(path).is_ok() {
            total -= bytes;
        }
    }
}
