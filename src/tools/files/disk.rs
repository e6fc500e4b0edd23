//! Opening and replacing files at resolved paths, and telling one state of a file from another.

use super::place::Place;
use crate::secrets::random_hex;
use crate::tools::ToolError;
use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;
use std::ffi::OsString;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

/// Up to this size a file's version is a digest, so merely touching it changes nothing. Beyond it,
/// metadata stands in, so that reading a page does not mean reading the whole.
pub const DIGESTED_BYTES: usize = 256 << 10;

pub fn digest(bytes: &[u8]) -> String {
    crate::text::digest(bytes, 16)
}

/// What `Knowledge::files` holds. `start` is the whole file, or more than `DIGESTED_BYTES` of it.
pub fn version(start: &[u8], metadata: &Metadata) -> String {
    if start.len() <= DIGESTED_BYTES {
        digest(start)
    } else {
        format!("{}:{}:{}", metadata.ino(), metadata.len(), modified_ns(metadata))
    }
}

pub fn modified_ns(metadata: &Metadata) -> i64 {
    metadata.mtime().saturating_mul(1_000_000_000).saturating_add(metadata.mtime_nsec())
}

/// Opens the regular file at `place`, if anything is there.
pub fn open_file(place: &Place) -> Result<Option<(File, Metadata)>, ToolError> {
    let regular = |metadata: &Metadata| match metadata {
        found if found.is_file() => Ok(()),
        found if found.is_dir() => Err(place.error("a folder, not a file. find_files lists it.")),
        _ => Err(place.error("a pipe, socket or device, not a regular file.")),
    };
    // Merely opening a device or a pipe can have effects.
    place.metadata.as_ref().map_or(Ok(()), regular)?;
    let file = match open(&place.path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened.map_err(|error| place.failed(&error))?,
    };
    let metadata = file.metadata().map_err(|error| place.failed(&error))?;
    regular(&metadata)?;
    Ok(Some((file, metadata)))
}

/// Opens a resolved path for reading. It never waits, and fails if a link has been put in the way.
pub fn open(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::NOFOLLOW;
    #[cfg(target_os = "linux")]
    match rustix::fs::openat2(
        rustix::fs::CWD,
        path,
        flags,
        Mode::empty(),
        rustix::fs::ResolveFlags::NO_SYMLINKS,
    ) {
        // Kernels before 5.6 and some containers lack it, which leaves just the last name checked.
        Err(Errno::NOSYS | Errno::PERM) => {}
        opened => return Ok(opened?.into()),
    }
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// A name in a folder that is held open, so that swapping a folder above it redirects nothing.
pub struct Slot {
    folder: File,
    name: OsString,
}

/// New content, on disk beside the file that it is to replace. Dropping it removes it.
pub struct Staged<'a> {
    slot: &'a Slot,
    name: String,
    pub metadata: Option<Metadata>,
}

impl Slot {
    /// Creates the folders above `path` as needed.
    pub fn at(path: &Path) -> io::Result<Self> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
        let folder = match open(parent) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let above = Self::at(parent)?;
                match rustix::fs::mkdirat(&above.folder, &above.name, Mode::from_raw_mode(0o777)) {
                    Ok(()) | Err(Errno::EXIST) => above.flush(),
                    Err(error) => return Err(error.into()),
                }
                open(parent)?
            }
            opened => opened?,
        };
        Ok(Self { folder, name: name.into() })
    }

    /// Writes and flushes `bytes`. Without a `mode` the umask decides; `like` gives the owner.
    pub fn stage(&self, bytes: &[u8], mode: Option<u32>, like: Option<&Metadata>) -> io::Result<Staged<'_>> {
        let name = format!(".errand-{}.tmp", random_hex(8));
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let at_first = Mode::from_raw_mode(if mode.is_some() { 0o600 } else { 0o666 });
        let mut file = File::from(rustix::fs::openat(&self.folder, &name, flags, at_first)?);
        let mut staged = Staged { slot: self, name, metadata: None };
        file.write_all(bytes)?;
        let chown = |user, group| std::os::unix::fs::fchown(&file, user, Some(group)).is_ok();
        // Only root gives a file away, but anyone may keep a group that they are in.
        let same_owner = like.is_some_and(|like| {
            chown(None, like.gid());
            chown(Some(like.uid()), like.gid())
        });
        if let Some(mode) = mode {
            // The set-id bits would lend out the rights of the new owner.
            let mode = mode & if same_owner { 0o7777 } else { 0o777 };
            match file.set_permissions(Permissions::from_mode(mode)) {
                // File systems such as FAT have no modes to keep.
                Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::PERM | Errno::NOTSUP)) => {}
                set => set?,
            }
        }
        file.sync_all()?;
        staged.metadata = Some(file.metadata()?);
        Ok(staged)
    }

    pub fn remove(&self) -> io::Result<()> {
        Ok(rustix::fs::unlinkat(&self.folder, &self.name, AtFlags::empty())?)
    }

    /// Makes a change of name last. Some file systems cannot, and the change has happened anyway.
    pub fn flush(&self) {
        let _ = self.folder.sync_all();
    }
}

impl Staged<'_> {
    pub fn put_in_place(&self) -> io::Result<()> {
        Ok(rustix::fs::renameat(&self.slot.folder, &self.name, &self.slot.folder, &self.slot.name)?)
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        let _ = rustix::fs::unlinkat(&self.slot.folder, &self.name, AtFlags::empty());
    }
}
