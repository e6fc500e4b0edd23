//! Where Errand keeps its files.

use crate::protocol::{RunId, SessionId};
use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Environment variables, read once and handed down.
pub type Env = BTreeMap<String, String>;

/// This process's environment, less any variable that is not Unicode.
pub fn process_env() -> Env {
    std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .collect()
}

#[derive(Clone, Debug)]
pub struct Home {
    /// `ERRAND_HOME`, with links resolved.
    pub root: PathBuf,
    /// The user's own home folder, with links resolved.
    pub user: PathBuf,
}

impl Home {
    /// The home that the environment names, created if need be.
    pub fn from_env() -> io::Result<Self> {
        let user = std::env::home_dir().ok_or_else(|| io::Error::other("HOME is not set"))?;
        let named = std::env::var_os("ERRAND_HOME").filter(|root| !root.is_empty());
        let root = named.map_or_else(|| user.join(".errand"), |root| expand_tilde(root.as_ref(), &user));
        Self::create(&root, &user).map_err(|error| {
            io::Error::other(format!("cannot use {} as Errand's home: {error}", root.display()))
        })
    }

    pub fn create(root: &Path, user: &Path) -> io::Result<Self> {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(root)?;
        std::fs::set_permissions(root, std::fs::Permissions::from_mode(0o700))?;
        Ok(Self { root: root.canonicalize()?, user: user.canonicalize().unwrap_or_else(|_| user.into()) })
    }

    pub fn config(&self) -> PathBuf {
        self.root.join("config.toml")
    }

    pub fn database(&self) -> PathBuf {
        self.root.join("errand.db")
    }

    pub fn socket(&self) -> PathBuf {
        self.root.join("errand.sock")
    }

    pub fn lock(&self) -> PathBuf {
        self.root.join("errand.lock")
    }

    pub fn token(&self) -> PathBuf {
        self.root.join("token")
    }

    pub fn persona(&self) -> PathBuf {
        self.root.join("persona.md")
    }

    pub fn skills(&self) -> PathBuf {
        self.root.join("skills")
    }

    pub fn tools(&self) -> PathBuf {
        self.root.join("tools")
    }

    pub fn logs(&self) -> PathBuf {
        self.root.join("logs")
    }

    /// Where launchd puts the daemon's stderr.
    pub fn service_log(&self) -> PathBuf {
        self.logs().join("launchd.log")
    }

    pub fn terminals(&self) -> PathBuf {
        self.root.join("terminals")
    }

    /// What the names of its commands' temp folders begin with, and those of no other home.
    pub fn temp_prefix(&self) -> String {
        format!("errand-{}-", crate::text::digest(self.root.as_os_str().as_encoded_bytes(), 4))
    }

    pub fn all_outputs(&self) -> PathBuf {
        self.root.join("outputs")
    }

    /// Where the whole of a session's cut tool output is kept. Named by a digest, since clients
    /// choose session ids.
    pub fn outputs(&self, session: &SessionId) -> PathBuf {
        self.all_outputs().join(crate::text::digest(session.as_str(), 10))
    }

    /// Where the files that came with one message are kept.
    pub fn attachments(&self, session: &SessionId, message: &RunId) -> PathBuf {
        self.outputs(session).join("attachments").join(message.as_str())
    }

    /// Where the files that a run has generated are kept. No attachment's name begins with a dot.
    pub fn generated(&self, session: &SessionId, run: &RunId) -> PathBuf {
        self.attachments(session, run).join(".generated")
    }

    /// On its disk, for an ordinary user.
    pub fn free_bytes(&self) -> Option<u64> {
        rustix::fs::statvfs(&self.root).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    pub fn default_work_dir(&self) -> PathBuf {
        self.user.join("errand")
    }
}

/// `path` with a leading `~` replaced by the user's home folder.
pub fn expand_tilde(path: &Path, user: &Path) -> PathBuf {
    path.strip_prefix("~").map_or_else(|_| path.into(), |rest| user.join(rest))
}

/// Writes one of Errand's own files whole or not at all, and flushes it. A link is followed and the
/// mode is kept; a new file is private.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(&path);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    io::Write::write_all(&mut file, bytes)?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(&path)?;
    std::fs::File::open(folder)?.sync_all()
}

/// Waits for the sole right to change `path`, which lasts until the result is dropped.
pub fn lock_beside(path: &Path) -> io::Result<std::fs::File> {
    let lock = std::fs::File::create(path.with_extension("lock"))?;
    lock.lock()?;
    Ok(lock)
}
