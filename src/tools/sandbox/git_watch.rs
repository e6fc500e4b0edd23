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
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// A larger file can be set aside, but not brought back.
const MAX_KEPT_BYTES: u64 = 1 << 20;

/// Commands that overlap share these, or the later would take what the earlier planted for the owner's.
static BASELINES: Mutex<BTreeMap<PathBuf, Weak<Baseline>>> = Mutex::new(BTreeMap::new());

/// Dropping it restores too.
#[derive(Default)]
pub struct GitWatch {
    baselines: Mutex<Vec<Arc<Baseline>>>,
    /// What this command was allowed to change.
    approved: Vec<PathBuf>,
}

/// One path as it should be.
struct Baseline {
    path: PathBuf,
    entries: Mutex<BTreeMap<PathBuf, Entry>>,
    /// A read-only mount guards it until the owner's own git replaces the file, so the first change
    /// is always the owner's.
    is_mounted: bool,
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
        let Some(repository) = Repository::around(&cx.work_dir, &cx.home.user) else {
            return Self::default();
        };
        let mut paths = repository.executed();
        paths.retain(|path| path.starts_with(&repository.common));
        paths.extend([repository.top.join(".git"), repository.common.join("commondir")]);
        paths.sort();
        paths.dedup();
        let mut approved: Vec<_> =
            request.chosen(config, &cx.home.user).into_iter().map(|it| it.path).collect();
        if approved.contains(&repository.common) {
            approved.clone_from(&paths);
        }

        let mut shared = locked(&BASELINES);
        shared.retain(|_, baseline| baseline.strong_count() > 0);
        let baseline = |path: PathBuf| {
            let is_approved = approved.contains(&path);
            if let Some(baseline) = shared.get(&path).and_then(Weak::upgrade) {
                // Its end will vouch for what it finds there.
                is_approved.then(|| warn(baseline.restore(&[])));
                return Some(baseline);
            }
            let is_mounted = match path.symlink_metadata() {
                Ok(_) if is_approved => return None,
                Ok(_) if !backend.holds_read_only() => false,
                Ok(_) if cfg!(target_os = "linux") && path.ends_with("config") => true,
                Err(error) if error.kind() == io::ErrorKind::NotFound && !is_approved => false,
                _ => return None,
            };
            let baseline =
                Arc::new(Baseline { entries: entries(&path).into(), path: path.clone(), is_mounted });
            shared.insert(path, Arc::downgrade(&baseline));
            Some(baseline)
        };
        Self { baselines: Mutex::new(paths.into_iter().filter_map(baseline).collect()), approved }
    }

    /// Once the command has ended. Returns a line for each thing that it had changed.
    pub fn restore(&self) -> Vec<String> {
        let baselines = std::mem::take(&mut *locked(&self.baselines));
        baselines.iter().flat_map(|baseline| baseline.restore(&self.approved)).collect()
    }
}

impl Drop for GitWatch {
    fn drop(&mut self) {
        warn(self.restore());
    }
}

/// For changes that no call's result will tell of.
fn warn(undone: Vec<String>) {
    undone.iter().for_each(|line| tracing::warn!("{line}"));
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Baseline {
    /// What is `approved` becomes part of it instead.
    fn restore(&self, approved: &[PathBuf]) -> Vec<String> {
        let is_approved = |path: &PathBuf| approved.contains(path) || approved.contains(&self.path);
        let (mut before, mut undone) = (locked(&self.entries), Vec::new());
        let mut after = entries(&self.path);
        let accepted: Vec<_> = after.extract_if(.., |path, _| is_approved(path)).collect();
        before.retain(|path, _| !is_approved(path));
        let differs = |path: &Path| match (before.get(path), after.get(path)) {
            (Some(Entry::File { bytes: old, .. }), Some(Entry::File { bytes: new, .. }))
                if path.ends_with("config") =>
            {
                obeyed(old, self.is_mounted) != obeyed(new, self.is_mounted)
            }
            (old, new) => old != new,
        };
        for path in after.keys().filter(|path| differs(path)) {
            if let Ok(name) = set_aside(path) {
                undone.push(format!("The change to {} was set aside as {name}.", path.display()));
            }
        }
        for (path, entry) in before.iter().filter(|(path, _)| differs(path)) {
            // An empty folder would not be the repository.
            let is_repository = path.ends_with(".git") && *entry == Entry::Folder;
            if !is_repository && put_back(path, entry).is_ok() && !after.contains_key(path) {
                undone.push(format!("{} was put back.", path.display()));
            }
        }
        before.extend(accepted);
        undone
    }
}

/// What is at `path`, and in it if it is a folder of hooks.
fn entries(path: &Path) -> BTreeMap<PathBuf, Entry> {
    let folder = (path.ends_with("hooks") && !path.is_symlink()).then(|| path.read_dir().ok()).flatten();
    // Git runs no file with a dot in its name, such as a sample or one that was set aside.
    let inside = folder.into_iter().flatten().flatten().map(|entry| entry.path());
    let hooks = inside.filter(|path| path.extension().is_none());
    hooks.chain([path.into()]).filter_map(|path| Some((path.clone(), entry(&path)?))).collect()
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

/// The lines of a configuration, less those that everyday work writes and that run nothing: which
/// remote a branch follows, the author's name, and `with_remotes` their addresses.
fn obeyed(config: &[u8], with_remotes: bool) -> Vec<&[u8]> {
    // The keys that may change in this section, and what their lines may not hold.
    let (mut keys, mut barred): (&[&str], &str) = (&[], "");
    let matters = |line: &&[u8]| {
        let line = String::from_utf8_lossy(line);
        let line = line.trim();
        if line.starts_with('[') {
            let is_of = |kind: &str| {
                let name = line.strip_prefix(kind).and_then(|rest| rest.strip_suffix("\"]"));
                name.is_some_and(|name| !name.contains(['"', '\\', ':']))
            };
            (keys, barred) = match line {
                "[user]" => (&["name", "email"][..], ":"),
                _ if is_of("[branch \"") => (&["remote", "merge", "vscode-merge-base"][..], ":"),
                // `NAME::` would run a helper.
                _ if with_remotes && is_of("[remote \"") => (&["url", "fetch"][..], "::"),
                _ => (&[][..], ""),
            };
            return keys.is_empty();
        }
        let is_plain = !line.contains(['\\', '"']) && !line.contains(barred);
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
        let is_let_be = |added: &str| {
            obeyed(old.as_bytes(), false) == obeyed(format!("{old}{added}\n").as_bytes(), false)
        };
        assert!(is_let_be("\temail = a@b\n[branch \"x/y\"]\n\tremote = origin\n\tmerge = refs/heads/x"));
        for added in [
            "[core]\n\tfsmonitor = x",
            "[alias]\n\tname = !x",
            "[branch \"x\"][core] pager = x #\"]",
            "[user] [core] pager = x",
            "[branch \"x\"]\n\tremote = https://elsewhere.example",
            "\tsigningkey = x",
            "[remote \"x\"]\n\turl = https://elsewhere.example",
        ] {
            assert!(!is_let_be(added), "{added}");
        }
    }
}
