//! `errand backup`: Errand's home as a zip file, made without the daemon's help and while it runs.

mod restore;

pub use restore::Restore;

use super::{CliError, Exit, Result, screen, signals};
use crate::home::{self, Home};
use crate::store::upkeep;
use crate::text::grouped;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tokio::signal::unix::SignalKind;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// Beside it, the folder `home` holds the files.
const MANIFEST: &str = "errand-backup.json";
const FORMAT: u32 = 1;
const DATABASE: &str = "errand.db";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    version: String,
    created_at: String,
}

/// What an entry at the top of the home is to a backup.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Data,
    /// The database or its log, which a snapshot stands in for.
    Database,
    /// It opens the secret store or the API.
    Key,
    /// It belongs to this machine, or to a process.
    Local,
}

impl Part {
    fn of(name: &std::ffi::OsStr) -> Self {
        match name.to_string_lossy().as_ref() {
            DATABASE | "errand.db-wal" | "errand.db-shm" | "errand.db-journal" => Self::Database,
            "secret.key" | "token" => Self::Key,
            "logs" | "terminals" | "errand.sock" | "lost+found" | upkeep::KEPT_FOLDER => Self::Local,
            name if name.ends_with(".lock") || name.starts_with(".tmp") => Self::Local,
            _ => Self::Data,
        }
    }
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  errand backup
  errand backup /mnt/backups
  errand backup --with-secrets moving-house.zip

It is safe while Errand runs. The file is readable only by you, and is not encrypted.")]
pub struct Backup {
    /// The file to write, or a folder for it [default: errand-backup-TIME.zip, here]
    path: Option<PathBuf>,
    /// Also take secret.key, which opens the stored keys, and the API's token
    #[arg(long)]
    with_secrets: bool,
    /// Print what was written as JSON
    #[arg(long)]
    json: bool,
}

fn time_stamp() -> String {
    jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S").to_string()
}

fn cannot<E: std::fmt::Display>(verb: &str, path: &Path) -> impl FnOnce(E) -> CliError {
    move |error| CliError::Other(format!("cannot {verb} {}: {error}", path.display()))
}

impl Backup {
    pub fn run(self, home: &Home) -> Result<Exit> {
        let mut path = std::path::absolute(self.path.as_deref().unwrap_or(".".as_ref()))?;
        if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            path.push(format!("errand-backup-{}.zip", time_stamp()));
        }
        if path.symlink_metadata().is_ok() {
            return Err(CliError::Other(format!("{} exists already. Name another file.", path.display())));
        }
        let folder = path.parent().unwrap_or(&path);
        let folder = folder.canonicalize().map_err(cannot("write in", folder))?;
        // Private, and under its name only once it is whole.
        let file = tempfile::NamedTempFile::new_in(&folder).map_err(cannot("write in", &folder))?;
        let scratch = tempfile::tempdir_in(&home.root).map_err(cannot("write in", &home.root))?;
        let unfinished = (file.path().to_owned(), scratch.path().to_owned());
        // Not a hang-up, which `nohup` may have asked to be ignored.
        let _guard =
            signals::before_ending(&[SignalKind::terminate(), SignalKind::interrupt()], move || {
                let _ = (std::fs::remove_file(unfinished.0), std::fs::remove_dir_all(unfinished.1));
            })?;
        let mut archive = Archive {
            zip: ZipWriter::new(BufWriter::new(file.as_file())),
            own: file.path(),
            files: 0,
            notes: Vec::new(),
        };
        archive.fill(home, scratch.path(), &self)?;
        let (files, mut notes) = archive.finish().map_err(cannot("write", &path))?;
        file.as_file().sync_all().map_err(cannot("write", &path))?;
        let bytes = file.persist_noclobber(&path).map_err(cannot("write", &path))?.metadata()?.len();
        File::open(&folder)?.sync_all()?;

        if self.with_secrets {
            notes.push("Whoever has this file can read your stored keys, and use the API.".into());
        } else if home.root.join("secret.key").exists() {
            let key = home.root.join("secret.key");
            notes.push(format!(
                "The stored keys in it open only with {}. Keep that safe, or use --with-secrets.",
                key.display()
            ));
        }
        let shown = path.to_string_lossy();
        if self.json {
            screen::print_json(
                &serde_json::json!({"path": shown, "files": files, "bytes": bytes, "notes": notes}),
            );
        } else {
            screen::print(&format!(
                "Wrote {shown} ({files} files, {} KiB).\n",
                grouped(bytes.div_ceil(1024))
            ));
            notes.iter().for_each(|note| screen::print(&format!("{note}\n")));
        }
        Ok(Exit::Done)
    }
}

struct Archive<'a> {
    zip: ZipWriter<BufWriter<&'a File>>,
    /// The file that is being written, which may lie in the home.
    own: &'a Path,
    files: u64,
    notes: Vec<String>,
}

impl Archive<'_> {
    fn fill(&mut self, home: &Home, scratch: &Path, wanted: &Backup) -> Result<()> {
        let version = env!("CARGO_PKG_VERSION").into();
        let manifest = Manifest {
            format: FORMAT,
            version,
            created_at: jiff::ZonedDateTime::now().strftime("%F %T %:z").to_string(),
        };
        self.zip.start_file(MANIFEST, SimpleFileOptions::default()).map_err(io::Error::from)?;
        serde_json::to_writer_pretty(&mut self.zip, &manifest).map_err(io::Error::from)?;

        // The database comes first, so that every file that it names exists by the time that files are read.
        let database = home.database();
        if database.exists() {
            let copy = upkeep::snapshot(&database, scratch).map_err(cannot("copy", &database))?;
            self.add_file(copy.path(), &format!("home/{DATABASE}")).map_err(cannot("back up", &database))?;
        }
        let is_wanted = |part| part == Part::Data || (part == Part::Key && wanted.with_secrets);
        // A change of provider writes the configuration and the secret store under this lock.
        let settings = home::lock_beside(&home.config()).map_err(cannot("lock", &home.config()))?;
        let mut entries = entries(&home.root)?;
        entries.retain(|path| is_wanted(Part::of(path.file_name().unwrap_or_default())));
        let (folders, files): (Vec<_>, Vec<_>) = entries.into_iter().partition(|path| path.is_dir());
        files.iter().try_for_each(|path| self.add_tree(path, &home.root))?;
        drop(settings);
        folders.iter().try_for_each(|path| self.add_tree(path, &home.root))?;
        if self.files == 0 {
            return Err(CliError::Other(format!("there is nothing to back up in {}", home.root.display())));
        }
        Ok(())
    }

    /// Gives the number of files, and what the user should know.
    fn finish(self) -> io::Result<(u64, Vec<String>)> {
        self.zip.finish()?.flush()?;
        Ok((self.files, self.notes))
    }

    /// `top` is followed if it is a link, as a `config.toml` among dotfiles is. Links below it stay links.
    fn add_tree(&mut self, top: &Path, root: &Path) -> Result<()> {
        let mut open = vec![top.to_owned()];
        while let Some(path) = open.pop() {
            let Some(name) = path.strip_prefix(root).ok().and_then(Path::to_str) else {
                self.notes.push(format!("{} is left out, since its name is not UTF-8.", path.display()));
                continue;
            };
            let found = if path == top { path.metadata() } else { path.symlink_metadata() };
            let added =
                found.and_then(|found| self.add(&path, found.file_type(), &format!("home/{name}"), root));
            match added {
                Ok(below) => open.extend(below),
                // The daemon prunes old output as it goes.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(cannot("back up", &path)(error)),
            }
        }
        Ok(())
    }

    /// Gives the entries of a folder.
    fn add(
        &mut self,
        path: &Path,
        kind: std::fs::FileType,
        name: &str,
        root: &Path,
    ) -> io::Result<Vec<PathBuf>> {
        if kind.is_dir() {
            self.zip.add_directory(name, SimpleFileOptions::default().unix_permissions(0o700))?;
            return entries(path);
        }
        if kind.is_symlink() {
            let target = path.read_link()?;
            // A virtualenv in a tool's folder links to its interpreter, which is nobody's work.
            if path.is_dir() && path.canonicalize().is_ok_and(|folder| !folder.starts_with(root)) {
                self.notes.push(format!(
                    "{} is only a link; back up {} too.",
                    path.display(),
                    target.display()
                ));
            }
            self.zip.add_symlink(name, target.to_string_lossy(), SimpleFileOptions::default())?;
        } else if kind.is_file() && path != self.own {
            // It may hold keys that this one is not to, and each would double the next one's size.
            match is_backup(path)? {
                true => self.notes.push(format!("{} is left out, since it is a backup.", path.display())),
                false => self.add_file(path, name)?,
            }
        }
        Ok(Vec::new())
    }

    fn add_file(&mut self, path: &Path, name: &str) -> io::Result<()> {
        let mut file = File::open(path)?;
        let found = file.metadata()?;
        let options = SimpleFileOptions::default()
            .unix_permissions(found.permissions().mode())
            .large_file(found.len() >= 1 << 31);
        self.zip.start_file(name, options)?;
        self.files += 1;
        io::copy(&mut file, &mut self.zip).map(drop)
    }
}

/// By its first entry, so as to know one that was cut short too.
fn is_backup(path: &Path) -> io::Result<bool> {
    const FIRST_NAME_AT: usize = 30;
    let mut start = [0; FIRST_NAME_AT + MANIFEST.len()];
    File::open(path)?.read_at(&mut start, 0)?;
    Ok(start.starts_with(b"PK") && start.ends_with(MANIFEST.as_bytes()))
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    folder.read_dir()?.map(|entry| Ok(entry?.path())).collect()
}
