//! A file that another tool creates. It appears whole or not at all, and never replaces one.

use super::disk::Slot;
use super::place::{Place, Scope, Zone};
use crate::tools::{CallContext, ToolError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

pub struct NewFile(Place);

impl NewFile {
    pub fn at(name: &str, cx: &CallContext) -> Result<Self, ToolError> {
        match Scope::from(cx).resolve(name)? {
            place if place.zone == Zone::Shared => Err(place.error("it is among Errand's own files.")),
            // Whether a guarded file exists is not told before the approval.
            place if place.metadata.is_some() && (place.guard().is_none() || cx.cleared.is_some()) => {
                Err(place.error("it exists already. Choose another name, or remove it first."))
            }
            place => Ok(Self(place)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub fn name(&self) -> String {
        self.0.full()
    }

    /// What a confirmation must say of the place.
    pub fn warnings(&self, cx: &CallContext) -> impl Iterator<Item = String> {
        let executed =
            self.0.is_executed_later(&cx.home.user).then_some("is run or obeyed by other programs");
        self.0.guard().into_iter().chain(executed).map(|why| format!("{} {why}.", self.name()))
    }

    /// A temporary file beside it, removed unless it is put in place. Creates the folders above.
    pub fn stage(&self) -> Result<NamedTempFile, ToolError> {
        let folder = self.path().parent().unwrap_or(self.path());
        Slot::at(self.path()).and_then(|_| staged_in(folder)).map_err(|error| self.0.failed(&error))
    }

    pub fn put_in_place(&self, staged: NamedTempFile) -> Result<(), ToolError> {
        let placed = staged
            .as_file()
            .sync_all()
            .and_then(|()| staged.persist_noclobber(self.path()).map_err(|error| error.error));
        placed.map(drop).map_err(|error| self.0.failed(&error))
    }
}

fn staged_in(folder: &Path) -> io::Result<NamedTempFile> {
    let mode = std::fs::Permissions::from_mode(0o666);
    tempfile::Builder::new().prefix(".errand-").suffix(".tmp").permissions(mode).tempfile_in(folder)
}

/// Saves `bytes` as `stem.extension` or, where that is taken, as `stem-2.extension` and so on.
pub fn save_numbered(folder: &Path, stem: &str, extension: &str, bytes: &[u8]) -> io::Result<PathBuf> {
    let (mut staged, mut number) = (staged_in(folder)?, 1);
    staged.write_all(bytes)?;
    staged.as_file().sync_all()?;
    loop {
        let suffix = if number == 1 { String::new() } else { format!("-{number}") };
        let path = folder.join(format!("{stem}{suffix}.{extension}"));
        match staged.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => staged = taken.file,
            Err(failed) => return Err(failed.error),
        }
        number += 1;
    }
}
