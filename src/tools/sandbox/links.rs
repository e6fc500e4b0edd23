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

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn relative_path() -> impl Strategy<Value = PathBuf> {
        prop::collection::vec(prop::sample::select(&["a", "b", "x", "y", "..", "."][..]), 1..4)
            .prop_map(PathBuf::from_iter)
    }

    proptest! {
        #![proptest_config(crate::fuzz::config(256))]

        #[test]
        fn a_path_resolves_as_the_system_resolves_it(x in relative_path(), y in relative_path(), path in relative_path()) {
            let root = tempfile::tempdir().unwrap();
            std::fs::create_dir_all(root.path().join("a/b")).unwrap();
            std::os::unix::fs::symlink(x, root.path().join("x")).unwrap();
            std::os::unix::fs::symlink(root.path().join(y), root.path().join("a/y")).unwrap();
            let path = root.path().join(path);
            let ours = resolved(&path);
            prop_assert!(ours.iter().flat_map(|path| path.ancestors()).all(|above| !above.is_symlink()));
            if let Ok(real) = path.canonicalize() {
                prop_assert_eq!(ours, Some(real));
            }
        }
    }
}
