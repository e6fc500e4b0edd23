//! `errand restore`. The backup is unpacked and checked before anything is moved, and nothing is deleted.

use super::{DATABASE, FORMAT, MANIFEST, Manifest, Part, cannot, entries, time_stamp};
use crate::actors::{Halted, halt_past_work};
use crate::cli::{CliError, Exit, Result, screen};
use crate::daemon::{self, StartError};
use crate::home::Home;
use crate::store::{StoreError, upkeep};
use crate::vault::Vault;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use zip::ZipArchive;

type Zip = ZipArchive<BufReader<File>>;

/// For the manifest, and for the target of a link.
const MAX_SMALL_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  errand stop && errand restore errand-backup-20270102-093000.zip

What Errand's home holds now is moved to its folder `backups`, and not deleted. Restore only a backup
that you trust: its configuration can start programs.")]
pub struct Restore {
    /// A file that `errand backup` wrote
    file: PathBuf,
}

impl Restore {
    pub fn run(self, home: &Home) -> Result<Exit> {
        // Held to the end, so that no daemon starts on half a home.
        let _lock = daemon::lock(home).map_err(|error| match error {
            StartError::AlreadyRunning(_) => {
                CliError::Other("Errand is running. Run `errand stop` first.".into())
            }
            error => CliError::Other(error.to_string()),
        })?;
        let refuse =
            |why: String| CliError::Other(format!("{} {why}. Nothing was changed.", self.file.display()));
        let file = File::open(&self.file).map_err(cannot("read", &self.file))?;
        let (mut zip, manifest) = open(file, home).map_err(refuse)?;
        let kept = home.root.join(upkeep::KEPT_FOLDER);
        let stage = tempfile::tempdir_in(&home.root).map_err(cannot("write in", &home.root))?;
        unpack(&mut zip, stage.path()).map_err(|error| match error.raw_os_error() {
            Some(_) => refuse(format!("cannot be unpacked: {error}")),
            None => refuse(format!("is damaged ({error})")),
        })?;
        let halted = ready_database(&stage.path().join(DATABASE)).map_err(refuse)?;

        let mut report = vec![format!("Restored the backup of {}.", manifest.created_at)];
        if let Some(aside) =
            swap(&home.root, stage.path(), &kept).map_err(cannot("restore into", &home.root))?
        {
            report.push(format!("What was there before is in {}.", aside.display()));
        }
        if halted.work > 0 {
            report.push(
                "The runs that were under way then are cancelled, so that nothing is done twice.".into(),
            );
        }
        if halted.schedules > 0 {
            report.push("The schedules that have come due since are paused. See `errand schedule`.".into());
        }
        report.extend(Vault::new(home).open().problem.map(|problem| problem.message));
        screen::print(&(report.join("\n") + "\n"));
        Ok(Exit::Done)
    }
}

/// Each error here completes a sentence that begins with the file's name.
fn open(file: File, home: &Home) -> std::result::Result<(Zip, Manifest), String> {
    let mut zip = ZipArchive::new(BufReader::new(file))
        .map_err(|error| format!("is damaged, or is not a backup of Errand ({error})"))?;
    let entry =
        zip.by_name(MANIFEST).map_err(|_| format!("is not a backup of Errand: it has no {MANIFEST}"))?;
    let manifest: Manifest = serde_json::from_reader(entry.take(MAX_SMALL_BYTES))
        .map_err(|error| format!("is damaged ({error})"))?;
    if manifest.format > FORMAT {
        return Err(newer());
    }
    let (needed, free) = (zip.decompressed_size().unwrap_or(0), home.free_bytes().unwrap_or(u64::MAX));
    if needed > free.into() {
        return Err(format!("unpacks to {} MiB, and only {} MiB are free", needed >> 20, free >> 20));
    }
    Ok((zip, manifest))
}

fn newer() -> String {
    "was made by a newer version of Errand. Upgrade Errand to restore it".into()
}

/// The library's own unpacking would refuse links that lead out of the home, such as a linked skill.
/// Here they are made last, and never below another, so nothing is written through one.
fn unpack(zip: &mut Zip, stage: &Path) -> io::Result<()> {
    zip.validate_header_consistency()?;
    let (mut links, mut folders) = (Vec::new(), std::collections::BTreeSet::new());
    for index in 0..zip.len() {
        let mut entry = zip.by_index(index)?;
        let name =
            entry.enclosed_name().filter(|name| name.starts_with("home") || name == Path::new(MANIFEST));
        let name = name.ok_or_else(|| io::Error::other("it names a file outside the home"))?;
        let Ok(inner) = name.strip_prefix("home") else { continue };
        if inner.components().any(|part| part == std::path::Component::ParentDir) {
            return Err(io::Error::other("it names a file outside the home"));
        }
        let path = stage.join(inner);
        let folder = if entry.is_dir() { &path } else { path.parent().unwrap_or(stage) };
        fs::create_dir_all(folder)?;
        folders.insert(folder.to_owned());
        if entry.is_symlink() {
            let mut target = Vec::new();
            entry.take(MAX_SMALL_BYTES).read_to_end(&mut target)?;
            links.push((target, path));
        } else if entry.is_file() {
            let mode = entry.unix_mode().unwrap_or(0) & 0o777 | 0o600;
            let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
            let stated = entry.size();
            if io::copy(&mut (&mut entry).take(stated.saturating_add(1)), &mut file)? != stated {
                return Err(io::Error::other("a file in it has another size than it states"));
            }
            file.sync_all()?;
        }
    }
    for (target, path) in links {
        // A backup follows these, and the database would be opened through one.
        if path.parent() == Some(stage) {
            return Err(io::Error::other("it has a link in place of one of Errand's own files"));
        }
        symlink(std::ffi::OsStr::from_bytes(&target), path)?;
    }
    folders.iter().try_for_each(|folder| File::open(folder)?.sync_all())
}

fn ready_database(path: &Path) -> std::result::Result<Halted, String> {
    if !path.exists() {
        return Ok(Halted::default());
    }
    upkeep::check(path).map_err(|error| match error {
        StoreError::TooNew => newer(),
        StoreError::Damaged(why) => format!("holds a damaged database ({why})"),
        error => format!("holds a database that cannot be used: {error}"),
    })?;
    halt_past_work(path).map_err(|error| format!("cannot be restored: {error}"))
}

/// Moves the home's data to a new folder in `kept`, if it has any, and the staged data into its place.
/// The home itself stays, since it may be a mount point and since no tool can look inside it.
fn swap(root: &Path, stage: &Path, kept: &Path) -> io::Result<Option<PathBuf>> {
    let names = |folder| -> io::Result<Vec<_>> {
        let names = entries(folder)?.into_iter().filter_map(|path| Some(path.file_name()?.to_owned()));
        Ok(names.filter(|name| Part::of(name) != Part::Local).collect())
    };
    let (present, staged) = (names(root)?, names(stage)?);
    let (mut moves, mut aside) = (Vec::new(), None);
    if !present.is_empty() {
        fs::create_dir_all(kept)?;
        let prefix = format!("before-restore-{}-", time_stamp());
        let folder =
            aside.insert(tempfile::Builder::new().prefix(&prefix).rand_bytes(3).tempdir_in(kept)?.keep());
        for name in present {
            // A key that the backup lacks is needed in both places.
            if Part::of(&name) == Part::Key && !staged.contains(&name) {
                fs::copy(root.join(&name), folder.join(&name))?;
            } else {
                moves.push((root.join(&name), folder.join(&name)));
            }
        }
    }
    moves.extend(staged.iter().map(|name| (stage.join(name), root.join(name))));
    for (done, (from, to)) in moves.iter().enumerate() {
        if let Err(error) = fs::rename(from, to) {
            moves[..done].iter().rev().try_for_each(|(from, to)| fs::rename(to, from))?;
            return Err(io::Error::other(format!("{}: {error}. Nothing was changed.", from.display())));
        }
    }
    aside.iter().map(PathBuf::as_path).chain([root]).try_for_each(|folder| File::open(folder)?.sync_all())?;
    Ok(aside)
}
