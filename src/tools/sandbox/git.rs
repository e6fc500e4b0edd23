//! What git needs outside the work directory.
//!
//! An earlier command may have written the `.git` that is found here, so a `.git` file counts only
//! if the directory that it names points back at it, and a `.git` link never does.

use crate::home::expand_tilde;
use crate::tools::paths::GIT_EXECUTED;
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub struct Repository {
    /// The top of the work tree.
    pub top: PathBuf,
    /// The git directory that holds the objects, hooks and configuration.
    pub common: PathBuf,
    /// The work tree's own git directory: `common`, or for a linked worktree a folder inside it.
    own: PathBuf,
}

impl Repository {
    /// The repository that `work_dir` is in. One that tracks the whole home is not that of every
    /// folder in it, nor is one that somebody else left in a shared folder such as `/tmp`.
    pub fn around(work_dir: &Path, user_home: &Path) -> Option<Self> {
        let mut tops = work_dir.ancestors().take_while(|top| *top == work_dir || !user_home.starts_with(top));
        let (top, found) = tops.find_map(|top| Some((top, top.join(".git").symlink_metadata().ok()?)))?;
        let owners = [work_dir.metadata().ok()?.uid(), rustix::process::geteuid().as_raw()];
        if found.is_symlink() || top != work_dir && !owners.contains(&found.uid()) {
            return None;
        }
        let dot_git = top.join(".git");
        if found.is_dir() {
            return Some(Self { top: top.into(), common: dot_git.clone(), own: dot_git });
        }
        let own = top.join(read(&dot_git)?.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
        let common = of_worktree(&own, &dot_git).or_else(|| of_submodule(&own, top))?.to_owned();
        (!own.starts_with(top) && common.join("objects").is_dir()).then(|| Self {
            top: top.into(),
            common,
            own,
        })
    }

    /// What git outside the sandbox executes, or goes by to find what to execute.
    pub fn executed(&self) -> Vec<PathBuf> {
        let submodules = self.own.join("modules").read_dir().into_iter().flatten().flatten();
        let folders = submodules.map(|entry| entry.path()).chain([self.common.clone(), self.own.clone()]);
        let mut paths: Vec<_> =
            folders.flat_map(|folder| GIT_EXECUTED.iter().map(move |name| folder.join(name))).collect();
        if self.top.join(".git").is_file() {
            paths.extend([self.top.join(".git"), self.own.join("commondir"), self.own.join("gitdir")]);
        }
        paths.extend(self.hook_folders());
        paths
    }

    /// Where `core.hooksPath` has put the hooks. Husky's folder `_` runs those beside it.
    pub fn hook_folders(&self) -> Vec<PathBuf> {
        let config = read(&self.common.join("config")).unwrap_or_default();
        values(&config, &["hookspath"]).map(|folder| self.top.join(folder.trim_end_matches("/_"))).collect()
    }
}

/// The common directory, if `own` is `NAME.git/worktrees/ID` and belongs to `dot_git`.
fn of_worktree<'a>(own: &'a Path, dot_git: &Path) -> Option<&'a Path> {
    let common = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
    let back = own.join(read(&own.join("gitdir"))?.trim_end()).canonicalize().ok()?;
    (back == dot_git && inside_git_directory(own)).then_some(common)
}

/// `own`, if it is the git directory of a submodule that is checked out at `top`.
fn of_submodule<'a>(own: &'a Path, top: &Path) -> Option<&'a Path> {
    let config = read(&own.join("config"))?;
    let back = own.join(values(&config, &["worktree"]).next()?).canonicalize().ok()?;
    (back == top && inside_git_directory(own)).then_some(own)
}

/// Whether `path` is among the worktrees or submodules of a folder named as git directories are.
fn inside_git_directory(path: &Path) -> bool {
    let lists = path.ancestors().filter(|list| list.ends_with("worktrees") || list.ends_with("modules"));
    let mut names = lists.filter_map(|list| list.parent()?.file_name()?.to_str());
    names.any(|name| name.ends_with(".git") || name == ".bare")
}

/// The files that the user's git configuration at `config` brings in. Git fails without them.
pub fn included_by(config: &Path, user_home: &Path) -> Vec<PathBuf> {
    let text = read(config).unwrap_or_default();
    let named = values(&text, &["path", "excludesfile", "attributesfile", "template"]);
    let paths = named.map(|name| config.with_file_name("").join(expand_tilde(name.as_ref(), user_home)));
    paths.filter(|path| path.is_file()).collect()
}

/// The values of these keys in the text of a git configuration file, in whatever section.
fn values<'a>(config: &'a str, keys: &'a [&str]) -> impl Iterator<Item = &'a str> {
    config.lines().filter_map(|line| {
        let (key, value) = line.split_once('=')?;
        // A section's header may share the line.
        let key = key.trim().strip_prefix('[').map_or(Some(key), |header| Some(header.split_once(']')?.1))?;
        let value = value.trim();
        let value = match value.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next()?,
            None => value.split(['#', ';']).next()?.trim_end(),
        };
        keys.iter().any(|wanted| key.trim().eq_ignore_ascii_case(wanted)).then_some(value)
    })
}

/// The start of a file that a command may have made huge, or a pipe.
fn read(path: &Path) -> Option<String> {
    let file = std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    let mut bytes = Vec::new();
    file.take(1 << 18).read_to_end(&mut bytes).ok()?;
    Some(crate::text::from_file(&bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn included_files_are_found_however_the_configuration_is_typed() {
        let home = tempfile::tempdir().unwrap();
        let (config, included) = (home.path().join(".gitconfig"), home.path().join("my work"));
        std::fs::write(&included, "").unwrap();
        for text in [
            "[include]\n\tpath = my work\n",
            "\u{feff}[include]\r\n  Path=~/my work ; mine\r\n",
            "[core]\nexcludesFile = \"~/my work\" # mine",
            "[include] path = my work\n# path = .gitconfig\npath = .\npath = absent",
        ] {
            std::fs::write(&config, text).unwrap();
            assert_eq!(included_by(&config, home.path()), [included.as_path()], "{text}");
        }
    }
}
