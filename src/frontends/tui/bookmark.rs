//! Remembering the session that a terminal had not seen the end of, so that the next one in the same
//! directory rejoins it. The file outlasts a kill, and its lock keeps other terminals off it.

use crate::home::Home;
use crate::protocol::SessionId;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// It is a convenience, so a disk that fails it fails nothing else.
pub struct Bookmark {
    folder: PathBuf,
    /// What the names of this directory's bookmarks begin with.
    prefix: String,
    held: Option<(SessionId, Option<(PathBuf, File)>)>,
}

impl Bookmark {
    pub fn new(home: &Home, dir: &Path) -> Self {
        let prefix = crate::text::digest(dir.as_os_str().as_bytes(), 8);
        Self { folder: home.terminals(), prefix, held: None }
    }

    /// Takes over the newest that no terminal holds.
    pub fn adopt(&mut self) -> Option<SessionId> {
        let mut left: Vec<_> = std::fs::read_dir(&self.folder).ok()?.flatten().collect();
        left.retain(|entry| entry.file_name().as_bytes().starts_with(self.prefix.as_bytes()));
        left.sort_by_key(|entry| entry.metadata().and_then(|metadata| metadata.modified()).ok());
        self.held = left.iter().rev().find_map(|entry| {
            let (mut file, mut session) = (File::open(entry.path()).ok()?, String::new());
            file.try_lock().ok()?;
            file.read_to_string(&mut session).ok().filter(|bytes| *bytes > 0)?;
            Some((session.into(), Some((entry.path(), file))))
        });
        self.held.as_ref().map(|(session, _)| session.clone())
    }

    pub fn set(&mut self, session: Option<&SessionId>) {
        if self.held.as_ref().map(|(held, _)| held) == session {
            return;
        }
        if let Some((_, Some((path, _locked)))) = self.held.take() {
            let _ = std::fs::remove_file(path);
        }
        self.held = session.map(|session| (session.clone(), self.create(session).ok()));
    }

    fn create(&self, session: &SessionId) -> std::io::Result<(PathBuf, File)> {
        std::fs::create_dir_all(&self.folder)?;
        let path = self.folder.join(format!("{}-{}", self.prefix, crate::secrets::random_hex(4)));
        let mut file = File::create_new(&path)?;
        file.lock()?;
        file.write_all(session.as_str().as_bytes())?;
        Ok((path, file))
    }
}
