//! Changing a skill or a tool in Errand's home: what a person is shown first, and the change itself.

use super::files::Diff;
use crate::engine::tool::{Need, Output, Plan, Risk, Touches};
use crate::protocol::{Confirmation, Display, Error, ErrorCode};
use crate::{home, secrets};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The size of one file that is written.
const MAX_BYTES: usize = 256 << 10;

/// Beside the others, so that moving there is a rename. Being hidden, it is not listed.
const REMOVED: &str = ".removed";

pub enum Revision {
    /// These files, in this order.
    Write(Vec<Draft>),
    /// This folder.
    Remove(PathBuf),
}

pub struct Draft {
    path: PathBuf,
    text: String,
    diff: String,
}

impl Draft {
    pub fn new(path: PathBuf, text: String) -> Result<Self, Error> {
        let name = path.display().to_string();
        if text.len().max(path.metadata().map_or(0, |old| old.len() as usize)) > MAX_BYTES {
            let message = format!("{name} must stay within {} KiB to be written here.", MAX_BYTES >> 10);
            return Err(Error::new(ErrorCode::TooLarge, message));
        }
        if secrets::mask(&text).contains(secrets::MASK) {
            return Err(Error::bad_request(format!(
                "{name} would hold a secret, or the mask of one. Refer to it as {{{{secret:NAME}}}} in a request."
            )));
        }
        let before = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => Some(read.map_err(cannot("read", &path))?),
        };
        let diff = Diff::between(&name, before.as_deref(), Some(text.as_bytes())).text;
        Ok(Self { path, text, diff })
    }

    fn write(&self) -> io::Result<()> {
        self.path.parent().map(std::fs::create_dir_all).transpose()?;
        home::replace_file(&self.path, self.text.as_bytes())?;
        if self.text.starts_with("#!") {
            let mode = self.path.metadata()?.permissions().mode();
            std::fs::set_permissions(&self.path, std::fs::Permissions::from_mode(mode | 0o100))?;
        }
        Ok(())
    }
}

impl Revision {
    fn diff(&self) -> Option<String> {
        let Self::Write(drafts) = self else { return None };
        Some(drafts.iter().map(|draft| draft.diff.as_str()).collect())
    }

    /// Every later session is affected, so only `allow_all` skips the question, and no grant does.
    /// `what` is such as "the skill deploy".
    pub fn plan(&self, what: &str) -> Plan {
        let (summary, detail) = match self {
            Self::Write(_) => (format!("Write {what}"), "All sessions get it.".into()),
            Self::Remove(folder) => {
                let kept = folder.with_file_name(REMOVED);
                (format!("Remove {what}"), format!("Its folder is moved to {}.", kept.display()))
            }
        };
        let confirmation =
            Confirmation { summary: summary.clone(), details: vec![detail], diff: self.diff(), grant: None };
        Plan { title: summary, need: Need::Approval(Risk::Wide, confirmation), touches: Touches::Anything }
    }

    pub fn apply(&self) -> Result<(), Error> {
        match self {
            Self::Write(drafts) => {
                drafts.iter().try_for_each(|draft| draft.write().map_err(cannot("write", &draft.path)))
            }
            Self::Remove(folder) => set_aside(folder).map_err(cannot("remove", folder)),
        }
    }

    pub fn output(&self, text: String) -> Output {
        Output { display: self.diff().map(Display::Diff), ..Output::text(text) }
    }
}

/// It may hold the only copy of a person's work, so it is never deleted.
fn set_aside(folder: &Path) -> io::Result<()> {
    let (kept, name) = (folder.with_file_name(REMOVED), folder.file_name().unwrap_or_default());
    std::fs::create_dir_all(&kept)?;
    std::fs::rename(folder, kept.join(format!("{}-{}", name.display(), secrets::random_hex(4))))
}

pub fn cannot(verb: &str, path: &Path) -> impl Fn(io::Error) -> Error + use<> {
    let doing = format!("Cannot {verb} {}", path.display());
    move |error| Error::new(ErrorCode::Storage, format!("{doing}: {error}."))
}

/// Refuses a name for a new folder unless every file system and every provider takes it as it is.
pub fn check_name(what: &str, name: &str) -> Result<(), Error> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '_';
    if (1..=64).contains(&name.len()) && name.chars().all(is_plain) && !name.starts_with('-') {
        return Ok(());
    }
    Err(Error::bad_request(format!(
        "{:?} cannot be the name of a {what}. Use up to 64 lower-case letters, digits, hyphens and underscores.",
        crate::text::brief(name, 100)
    )))
}
