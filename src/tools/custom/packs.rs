//! Packs: a folder with a `pack.json`, and a folder for each tool. Installing one copies it and runs
//! nothing.

use super::{Found, folders, manifest};
use crate::home::Home;
use crate::protocol::{Error, ErrorCode};
use crate::tools::revision::{self, Revision, cannot};
use crate::tools::survey;
use serde::Deserialize;
use std::path::{Path, PathBuf};

pub(super) const PREFIX: &str = "ext_";
const FILE: &str = "pack.json";

/// Every file is looked at before each call.
pub(super) const MAX_FILES: usize = 5000;
const MAX_BYTES: u64 = 200 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct About {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub version: String,
}

pub struct Pack {
    pub name: String,
    pub about: Result<About, Error>,
    pub tools: Vec<Found>,
}

/// What to do where a pack of the same name is installed.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    Refuse,
    Replace,
}

/// With no underscore in it, no two packs can have a tool of the same name.
pub(super) fn check_name(name: &str) -> Result<(), Error> {
    if name.contains('_') {
        return Err(Error::bad_request(format!("A pack's name takes hyphens, and no underscore: {name:?}.")));
    }
    revision::check_name("pack", name)
}

fn about(root: &Path) -> Result<About, Error> {
    let path = root.join(FILE);
    manifest::read(&path).map_err(|why| Error::bad_request(format!("Cannot use {}: {why}.", path.display())))
}

fn at(name: &str, root: &Path) -> Pack {
    Pack { name: name.into(), about: about(root), tools: folders::in_pack(name, root, |_| ()) }
}

pub fn list(home: &Home) -> Vec<Pack> {
    let folders = survey::folders_in(&home.tools());
    folders.iter().filter_map(|(name, root)| Some(at(name.strip_prefix(PREFIX)?, root))).collect()
}

/// All of it or nothing: a pack with one broken tool is refused.
pub fn add(source: &Path, existing: Existing, home: &Home) -> Result<Pack, Error> {
    let source = if source.ends_with(FILE) { source.with_file_name(".") } else { source.into() };
    let source = source.canonicalize().map_err(cannot("read", &source))?;
    let name = about(&source)?.name;
    check_name(&name)?;
    check_tools(&at(&name, &source))?;
    let (tools, files) = (home.tools(), files(&source)?);
    let target = tools.join(format!("{PREFIX}{name}"));
    let is_installed = target.symlink_metadata().is_ok();
    if is_installed && existing == Existing::Refuse {
        let message = format!("The pack {name} is installed already. To update it, add --replace.");
        return Err(Error::new(ErrorCode::Conflict, message));
    }
    std::fs::create_dir_all(&tools).map_err(cannot("write", &tools))?;
    // Hidden, so that a daemon sees none of it until it is whole.
    let copy =
        tempfile::Builder::new().prefix(".adding-").tempdir_in(&tools).map_err(cannot("write", &tools))?;
    for file in &files {
        copy_file(&source.join(file), &copy.path().join(file)).map_err(cannot("copy", &source.join(file)))?;
    }
    if is_installed {
        Revision::Remove(target.clone()).apply()?;
    }
    std::fs::rename(copy.path(), &target).map_err(cannot("write", &target))?;
    Ok(at(&name, &target))
}

pub fn remove(name: &str, home: &Home) -> Result<(), Error> {
    let wanted = name.strip_prefix(PREFIX).unwrap_or(name).to_lowercase();
    let Some(pack) = list(home).into_iter().find(|pack| pack.name.to_lowercase() == wanted) else {
        return Err(Error::new(
            ErrorCode::NotFound,
            format!("No pack named {name} is installed. See `errand ext list`."),
        ));
    };
    Revision::Remove(home.tools().join(format!("{PREFIX}{}", pack.name))).apply()
}

fn check_tools(pack: &Pack) -> Result<(), Error> {
    if pack.tools.is_empty() {
        return Err(Error::bad_request(format!(
            "The pack has no tools. Each is a folder with a {}.",
            manifest::FILE
        )));
    }
    pack.tools.iter().try_for_each(|tool| {
        let manifest = tool.manifest.as_ref().map_err(Error::bad_request)?;
        let broken = |why| {
            Error::bad_request(format!("Cannot use {}: {why}.", tool.folder.join(manifest::FILE).display()))
        };
        manifest.validator().map(drop).map_err(broken)
    })
}

/// What is to be copied, relative to `root`.
fn files(root: &Path) -> Result<Vec<PathBuf>, Error> {
    let (files, mut bytes) = (survey::files_in(root, MAX_FILES + 1), 0);
    for file in &files {
        let found = file.symlink_metadata().map_err(cannot("read", file))?;
        bytes += found.len();
        if !found.is_file() && !stays_inside(file, root) {
            let file = file.display();
            return Err(Error::bad_request(format!(
                "{file} is neither a file nor a relative link within the pack."
            )));
        }
    }
    if files.len() > MAX_FILES || bytes > MAX_BYTES {
        let message = format!("A pack holds at most {MAX_FILES} files and {} MiB.", MAX_BYTES >> 20);
        return Err(Error::new(ErrorCode::TooLarge, message));
    }
    Ok(files.iter().filter_map(|file| Some(file.strip_prefix(root).ok()?.into())).collect())
}

/// Whether `link` is one that leads to the same place in a copy: it never leaves `root` on its way.
fn stays_inside(link: &Path, root: &Path) -> bool {
    let Some(target) = link.read_link().ok().filter(|target| target.is_relative()) else { return false };
    let is_inside = |part: &Path| {
        link.with_file_name(".").join(part).canonicalize().is_ok_and(|real| real.starts_with(root))
    };
    target.ancestors().all(is_inside)
}

fn copy_file(from: &Path, to: &Path) -> std::io::Result<()> {
    to.parent().map(std::fs::create_dir_all).transpose()?;
    match from.read_link() {
        Ok(target) => std::os::unix::fs::symlink(target, to),
        Err(_) => std::fs::copy(from, to).map(drop),
    }
}
