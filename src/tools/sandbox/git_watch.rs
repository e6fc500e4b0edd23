//! Undoing what a command did to the files that git executes, where no rule could forbid it.
//!
//! No mount guards a file that does not exist yet, such as a `commondir` that sends git to another
//! configuration, and Landlock cannot make anything read-only inside a writable folder. The owner
//! may have made the change meanwhile, so it is set aside and never deleted.

use super::{Backend, Repository, Request};
use crate::config::SandboxConfig;
use crate::tools::CallContext;
use crate::tools::files::disk::{self, Slot};
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

/// A larger file can be set aside, but not brought back.
const MAX_KEPT_BYTES: u64 = 1 << 20;

/// Dropping it restores too.
#[derive(Default)]
pub struct GitWatch {
    paths: Vec<PathBuf>,
    before: BTreeMap<PathBuf, Entry>,
    is_over: AtomicBool,
}

#[derive(PartialEq)]
enum Entry {
    Folder,
    File { bytes: Vec<u8>, mode: u32 },
    Link(PathBuf),
    Other { changed: (i64, i64) },
}

impl GitWatch {
    pub(super) fn start(
        backend: Backend,
        request: &Request,
        config: &SandboxConfig,
        cx: &CallContext,
    ) -> Self {
        let chosen = request.chosen(config, &cx.home.user);
        let is_chosen = |path: &PathBuf| chosen.iter().any(|found| found.path == *path);
        let repository = Repository::around(&cx.work_dir, &cx.home.user);
        let Some(repository) = repository.filter(|repository| !is_chosen(&repository.common)) else {
            return Self::default();
        };
        let mut paths = repository.executed();
        paths.retain(|path| path.starts_with(&repository.common));
        paths.extend([repository.top.join(".git"), repository.common.join("commondir")]);
        paths.retain(|path| match path.symlink_metadata() {
            Ok(_) => !backend.holds_read_only() && !is_chosen(path),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        });
        Self { before: entries(&paths), paths, is_over: false.into() }
    }

    /// Once the command has ended. Returns a line for each thing that it had changed.
    pub fn restore(&self) -> Vec<String> {
        if self.is_over.swap(true, Ordering::Relaxed) {
            return Vec::new();
        }
        let (after, mut undone) = (entries(&self.paths), Vec::new());
        let differs = |path: &Path| !is_as_safe(path, self.before.get(path), after.get(path));
        for path in after.keys().filter(|path| differs(path)) {
            if let Ok(name) = set_aside(path) {
                undone.push(format!("The change to {} was set aside as {name}.", path.display()));
            }
        }
        for (path, entry) in self.before.iter().filter(|(path, _)| differs(path)) {
            // An empty folder would not be the repository.
            let is_repository = path.ends_with(".git") && *entry == Entry::Folder;
            if !is_repository && put_back(path, entry).is_ok() && !after.contains_key(path) {
                undone.push(format!("{} was put back.", path.display()));
            }
        }
        undone
    }
}

impl Drop for GitWatch {
    fn drop(&mut self) {
        self.restore();
    }
}

/// What is at `paths`, and in those that are folders of hooks.
fn entries(paths: &[PathBuf]) -> BTreeMap<PathBuf, Entry> {
    let folders = paths.iter().filter(|path| path.ends_with("hooks") && !path.is_symlink());
    let inside = folders.flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
    // Git runs no file with a dot in its name, such as a sample or one that was set aside.
    let hooks = inside.map(|entry| entry.path()).filter(|path| path.extension().is_none());
    paths.iter().cloned().chain(hooks).filter_map(|path| Some((path.clone(), entry(&path)?))).collect()
}

fn entry(path: &Path) -> Option<Entry> {
    let found = path.symlink_metadata().ok()?;
    let mut bytes = Vec::new();
    Some(if found.is_dir() {
        Entry::Folder
    } else if found.is_symlink() {
        Entry::Link(path.read_link().ok()?)
    } else if found.is_file()
        && found.len() <= MAX_KEPT_BYTES
        && disk::open(path).and_then(|file| file.take(MAX_KEPT_BYTES).read_to_end(&mut bytes)).is_ok()
    {
        Entry::File { bytes, mode: found.mode() & 0o777 }
    } else {
        Entry::Other { changed: (found.ctime(), found.ctime_nsec()) }
    })
}

fn is_as_safe(path: &Path, before: Option<&Entry>, after: Option<&Entry>) -> bool {
    match (before, after) {
        (Some(Entry::File { bytes: old, .. }), Some(Entry::File { bytes: new, .. }))
            if path.ends_with("config") =>
        {
            obeyed(old) == obeyed(new)
        }
        _ => before == after,
    }
}

/// The lines of a configuration, less those that everyday work writes and that run nothing: which
/// remote a branch follows, and the author's name.
fn obeyed(config: &[u8]) -> Vec<&[u8]> {
    let mut keys: &[&str] = &[];
    let matters = |line: &&[u8]| {
        let line = String::from_utf8_lossy(line);
        let (line, is_plain) = (line.trim(), !line.contains(['\\', ':']));
        if line.starts_with('[') {
            let branch = line.strip_prefix("[branch \"").and_then(|rest| rest.strip_suffix("\"]"));
            keys = match branch {
                Some(name) if is_plain && !name.contains('"') => &["remote", "merge", "vscode-merge-base"],
                _ if line == "[user]" => &["name", "email"],
                _ => &[],
            };
            return keys.is_empty();
        }
        !(is_plain && line.split_once('=').is_some_and(|(key, _)| keys.contains(&key.trim())))
    };
    config.split(|byte| *byte == b'\n').filter(matters).collect()
}

/// The folder above `path`, reached through no link that a command may have planted, and its name.
fn place(path: &Path) -> io::Result<(std::fs::File, &std::ffi::OsStr)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    Ok((disk::open(parent)?, name))
}

fn set_aside(path: &Path) -> io::Result<String> {
    let (folder, name) = place(path)?;
    let aside = format!("{}.set-aside-{}", name.to_string_lossy(), crate::secrets::random_hex(4));
    rustix::fs::renameat(&folder, name, &folder, &aside)?;
    Ok(aside)
}

fn put_back(path: &Path, entry: &Entry) -> io::Result<()> {
    let (folder, name) = place(path)?;
    match entry {
        Entry::Folder => Ok(rustix::fs::mkdirat(&folder, name, rustix::fs::Mode::from_raw_mode(0o777))?),
        Entry::File { bytes, mode } => {
            Slot::at(path)?.stage(bytes, Some(*mode), Some(&folder.metadata()?))?.put_in_place()
        }
        Entry::Link(target) => Ok(rustix::fs::symlinkat(target, &folder, name)?),
        Entry::Other { .. } => Err(io::ErrorKind::FileTooLarge.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_branchs_remote_and_the_authors_name_may_change() {
        let old = "[core]\n\tbare = false\n[user]\n\tname = A\n";
        let is_let_be = |added: &str| obeyed(old.as_bytes()) == obeyed(format!("{old}{added}\n").as_bytes());
        assert!(is_let_be("\temail = a@b\n[branch \"x/y\"]\n\tremote = origin\n\tmerge = refs/heads/x"));
        for added in [
            "[core]\n\tfsmonitor = x",
            "[alias]\n\tname = !x",
            "[branch \"x\"][core] pager = x #\"]",
            "[user] [core] pager = x",
            "[branch \"x\"]\n\tremote = https://elsewhere.example",
            "\tsigningkey = x",
        ] {
            assert!(!is_let_be(added), "{added}");
        }
    }
}
