//! Resolving a path while noting the links on the way, since a command may have planted one.

use std::path::{Component, Path, PathBuf};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

#[derive(Clone)]
pub struct Resolved {
    pub path: PathBuf,
    /// Each link that was followed, and the text that it holds.
    pub links: Vec<(PathBuf, PathBuf)>,
}

/// The absolute `path` with links resolved. Its end need not exist. `None` if the links loop.
pub fn resolve(path: &Path) -> Option<Resolved> {
    let mut resolved = Resolved { path: "/".into(), links: Vec::new() };
    resolved.follow(path)?;
    Some(resolved)
}

impl Resolved {
    fn follow(&mut self, path: &Path) -> Option<()> {
        for part in path.components() {
            match part {
                Component::RootDir => self.path = "/".into(),
                Component::ParentDir => drop(self.path.pop()),
                Component::CurDir | Component::Prefix(_) => {}
                Component::Normal(name) => {
                    self.path.push(name);
                    if let Ok(target) = self.path.read_link() {
                        (self.links.len() < MAX_LINKS).then_some(())?;
                        self.links.push((self.path.clone(), target.clone()));
                        self.path.pop();
                        self.follow(&target)?;
                    }
                }
            }
        }
        Some(())
    }
}

/// [`resolve`], for when only the path matters.
pub fn resolved(path: &Path) -> Option<PathBuf> {
    Some(resolve(path)?.path)
}

/// What to put a guard on so as to cover `path`: itself, resolved, or else the folder that cannot be
/// searched for it. One command could close that folder to slip the guard, and the next reopen it.
pub fn to_guard(path: &Path) -> Option<PathBuf> {
    match path.metadata() {
        Ok(_) => resolved(path),
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
            resolved(path)?.ancestors().find(|above| above.exists()).map(Path::to_owned)
        }
        Err(_) => None,
    }
}
