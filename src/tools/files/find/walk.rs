//! Walking a tree on all cores, minus what is ignored and what is fenced off.

use super::results::{Results, Skip};
use crate::tools::CallContext;
use crate::tools::files::place::{Place, Scope, exposes_a_process, is_within};
use ignore::{DirEntry, WalkBuilder, WalkState};
use std::path::Path;
use std::sync::mpsc;

const IGNORE_FILES: [&str; 2] = [".gitignore", ".ignore"];
/// Compiled, its patterns can take 600 times as much.
pub const MAX_IGNORE_BYTES: u64 = 256 << 10;

pub struct Walk<'a> {
    pub root: &'a Place,
    pub depth: Option<usize>,
    pub results: &'a Results,
    pub cx: &'a CallContext,
}

impl Walk<'_> {
    /// Shows every entry to one of the visitors, of which each thread makes its own. Links are
    /// shown and not followed.
    pub fn visit<V: FnMut(&DirEntry) + Send>(&self, visitor: impl Fn() -> V) {
        let fences = &Scope::from(self.cx).fenced_off(&self.root.path);
        let (passed_over, folders) = mpsc::channel();
        self.builder(passed_over).build_parallel().run(|| {
            let mut visit = visitor();
            Box::new(move |entry| {
                if self.cx.cancel.is_cancelled() {
                    return WalkState::Quit;
                }
                let entry = match entry {
                    Ok(entry) => entry,
                    Err(error) => {
                        // The other errors are bad lines in ignore files, which git passes over too.
                        if error.is_io() {
                            self.results.skip(Skip::Unreadable);
                        }
                        return WalkState::Continue;
                    }
                };
                let path = entry.path();
                if exposes_a_process(path) || self.results.is_too_late_for(path) {
                    return WalkState::Skip;
                }
                if fences.iter().any(|fence| is_within(path, fence)) {
                    self.results.skip(Skip::Protected);
                    return WalkState::Skip;
                }
                visit(&entry);
                WalkState::Continue
            })
        });
        folders.try_iter().for_each(|why| self.results.skip(why));
    }

    fn builder(&self, passed_over: mpsc::Sender<Skip>) -> WalkBuilder {
        let (root, work_dir) = (&self.root.path, &*self.cx.work_dir);
        let in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
        let mut builder = WalkBuilder::new(root);
        // A repository's rules end at its top. Outside one they end at the work directory, or else a
        // stray `~/.gitignore` would hide everything.
        builder.require_git(in_repository).parents(in_repository);
        if root.ancestors().any(has_unusable_ignore_file) {
            self.results.skip(Skip::Rules);
            builder.standard_filters(false);
        } else if !in_repository {
            let above: Vec<_> =
                root.ancestors().skip(1).filter(|folder| folder.starts_with(work_dir)).collect();
            for folder in above.into_iter().rev() {
                for name in IGNORE_FILES {
                    // Most of these do not exist.
                    let _ = builder.current_dir(folder).add_ignore(folder.join(name));
                }
            }
        }
        builder.current_dir(root).hidden(false).max_depth(self.depth);
        if self.depth.is_some() {
            builder.threads(1);
        }
        builder.filter_entry(move |entry| {
            let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
            if is_dir && has_unusable_ignore_file(entry.path()) {
                let _ = passed_over.send(Skip::Ruled);
                return false;
            }
            entry.file_name() != ".git"
        });
        builder
    }
}

/// The walker reads ignore files to their end, which a pipe or a link to `/dev/zero` does not have.
fn has_unusable_ignore_file(folder: &Path) -> bool {
    let is_unusable = |found: std::fs::Metadata| {
        if found.is_file() { found.len() > MAX_IGNORE_BYTES } else { !found.is_dir() }
    };
    IGNORE_FILES.into_iter().any(|name| folder.join(name).metadata().is_ok_and(is_unusable))
}
