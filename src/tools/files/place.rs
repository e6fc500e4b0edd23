//! Resolving the path that a model names, and judging who may reach it.

use crate::engine::tool::{Need, Risk};
use crate::home::{Home, expand_tilde};
use crate::protocol::{Confirmation, SessionId};
use crate::tools::sandbox::Repository;
use crate::tools::{CallContext, ToolError, paths, skills};
use crate::{secrets, text};
use std::ffi::OsStr;
use std::fs::Metadata;
use std::io;
use std::path::{Component, Path, PathBuf};

/// Linux's own limits.
const MAX_LINKS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;

/// Files that hold credentials wherever they are, by their name or its ending.
const CREDENTIAL_NAMES: &[&str] =
    &[".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", "credentials.json"];
const CREDENTIAL_ENDINGS: &[&str] = &[".env", ".pem", ".key", ".p12", ".pfx", ".ppk", ".jks", ".keystore"];
const SSH_KEYS: &[&str] = &["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
/// Words that mark a file such as `.env.example` as one that is meant to be shared.
const TEMPLATES: &[&str] = &["example", "sample", "template", "dist"];

/// All that may be reached under `/proc/<pid>`. The rest includes its environment, memory and
/// descriptors, and kernels keep adding to it.
const PROCESS_FACTS: &[&str] =
    &["cgroup", "comm", "io", "limits", "mountinfo", "mounts", "net", "stat", "statm", "status"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Work,
    /// The parts of Errand's home that the model may read: skills, and this session's cut output.
    Shared,
    Outside,
    Credential,
}

/// Whose paths these are.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub work_dir: &'a Path,
    pub home: &'a Home,
    pub session: &'a SessionId,
}

impl<'a> From<&'a CallContext> for Scope<'a> {
    fn from(cx: &'a CallContext) -> Self {
        Self { work_dir: &cx.work_dir, home: &cx.home, session: &cx.session }
    }
}

/// A path that a tool may reach, if need be after an approval.
#[derive(Clone, Debug)]
pub struct Place {
    /// Absolute, in Unicode, and free of links and `..`. It need not exist.
    pub path: PathBuf,
    pub zone: Zone,
    /// The path as results name it.
    pub shown: String,
    /// What is there, if anything.
    pub metadata: Option<Metadata>,
    /// Whether the name that was given is itself a symbolic link.
    pub is_link: bool,
    /// What the path was called before each link on the way was followed.
    aliases: Vec<PathBuf>,
}

impl Scope<'_> {
    pub fn resolve(&self, name: &str) -> Result<Place, ToolError> {
        let refuse = |why: &str| ToolError(format!("{}: {why}", label(name)));
        if name.is_empty() || name.len() > MAX_PATH_BYTES {
            return Err(ToolError(format!("A path must have from 1 to {MAX_PATH_BYTES} bytes.")));
        }
        let mut path = self.work_dir.to_path_buf();
        let mut rest = expand_tilde(name.as_ref(), &self.home.user);
        if let Ok(inside) = rest.strip_prefix(self.work_dir) {
            rest = inside.into();
        }
        let (mut aliases, mut is_link, mut metadata) = (Vec::new(), false, None);
        loop {
            let mut parts = rest.components();
            let Some(part) = parts.next() else { break };
            let mut after = parts.as_path().to_path_buf();
            metadata = None;
            match part {
                Component::ParentDir => drop(path.pop()),
                Component::CurDir => {}
                _ => path.push(part),
            }
            if matches!(part, Component::Normal(_)) {
                metadata = path.symlink_metadata().ok();
            }
            if metadata.take_if(|found| found.is_symlink()).is_some() {
                self.check(&path).map_err(refuse)?;
                if aliases.len() == MAX_LINKS {
                    return Err(refuse("too many symbolic links; they may form a loop."));
                }
                is_link |= after.as_os_str().is_empty();
                aliases.push(path.components().chain(after.components()).collect::<PathBuf>());
                after = path.read_link().map_err(|error| refuse(&reason(&error)))?.join(after);
                path.pop();
            }
            rest = after;
        }
        let shared = self.check(&path).map_err(refuse)?;
        if path.to_str().is_none() {
            return Err(refuse("it leads to a path that is not valid Unicode."));
        }
        let metadata = metadata.or_else(|| path.symlink_metadata().ok());
        if shared.is_some() && metadata.is_none() && path.parent() == Some(&self.home.outputs(self.session)) {
            return Err(refuse(
                "this saved output has expired, or never existed. Make the call again for a new one.",
            ));
        }
        // A folder called `.env` is a Python environment.
        let is_dir = metadata.as_ref().is_some_and(Metadata::is_dir);
        let is_credential = |path: &PathBuf| {
            self.in_credential_store(path) || (!is_dir && path.file_name().is_some_and(is_credential_name))
        };
        let zone = match shared {
            Some(zone) => zone,
            None if aliases.iter().chain([&path]).any(is_credential) => Zone::Credential,
            None if path.starts_with(self.work_dir) => Zone::Work,
            None if skills::folders(self.home).iter().any(|folder| path.starts_with(folder)) => Zone::Shared,
            None => Zone::Outside,
        };
        Ok(Place { shown: self.show(&path), path, zone, metadata, is_link, aliases })
    }

    /// `path` as a model can hand it back: relative inside the work directory, and on one line.
    pub fn show(&self, path: &Path) -> String {
        let path = path.strip_prefix(self.work_dir).unwrap_or(path);
        match path.to_string_lossy() {
            name if name.is_empty() => ".".into(),
            name if path.starts_with("~") => one_line(&format!("./{name}")),
            name => one_line(&name),
        }
    }

    /// The places that a walk from `root` must stay out of, beside files with credentials' names.
    pub fn fenced_off(&self, root: &Path) -> Vec<PathBuf> {
        let stores = paths::CREDENTIALS.iter().map(|name| self.home.user.join(name));
        let system = paths::SYSTEM_CREDENTIALS.iter().chain(&["/proc", "/sys", "/dev"]).map(PathBuf::from);
        let all = stores.chain(system).chain([self.home.root.clone()]);
        // A store may be a link, as into a repository of dotfiles.
        let resolved = all.filter_map(|path| path.canonicalize().ok());
        resolved.filter(|path| path != root && is_within(path, root)).collect()
    }

    /// Refuses what no mode reaches, and picks out what is shared.
    fn check(&self, path: &Path) -> Result<Option<Zone>, &'static str> {
        if exposes_a_process(path) {
            Err("it would expose a process's environment, memory or open files, so no tool reaches it.")
        } else if !is_within(path, &self.home.root) {
            Ok(None)
        } else if path.starts_with(self.home.skills()) || path.starts_with(self.home.outputs(self.session)) {
            Ok(Some(Zone::Shared))
        } else {
            Err("it is among Errand's own files, which no tool reaches.")
        }
    }

    fn in_credential_store(&self, path: &Path) -> bool {
        let in_home = |inside| paths::CREDENTIALS.iter().any(|store| is_within(inside, store.as_ref()));
        path.strip_prefix(&self.home.user).is_ok_and(in_home)
            || paths::SYSTEM_CREDENTIALS.iter().any(|store| is_within(path, store.as_ref()))
    }
}

impl Place {
    /// Why reading it needs an approval, if it does.
    pub fn guard(&self) -> Option<&'static str> {
        match self.zone {
            Zone::Work | Zone::Shared => None,
            Zone::Outside => Some("is outside the work directory"),
            Zone::Credential => Some("may hold credentials"),
        }
    }

    /// Whether something outside the sandbox will execute it, under any of its names.
    pub fn is_executed_later(&self, user_home: &Path) -> bool {
        let mut start_up = paths::START_UP.iter().filter_map(|name| user_home.join(name).canonicalize().ok());
        let lower = |path: &Path| PathBuf::from(path.as_os_str().to_ascii_lowercase());
        let mut names = self.aliases.iter().chain([&self.path]);
        names.any(|path| paths::is_executed_later(&lower(path), &lower(user_home)))
            || Repository::around(
                self.path.ancestors().find(|above| above.is_dir()).unwrap_or(&self.path),
                user_home,
            )
            .is_some_and(|repository| {
                repository.hook_folders().iter().any(|hooks| is_within(&self.path, hooks))
            })
            || start_up.any(|target| is_within(&self.path, &target))
    }

    /// The whole path, as confirmations name it.
    pub fn full(&self) -> String {
        one_line(self.as_str())
    }

    pub fn as_str(&self) -> &str {
        self.path.to_str().expect("resolving refuses other paths")
    }

    pub fn error(&self, why: impl std::fmt::Display) -> ToolError {
        ToolError(format!("{}: {why}", self.shown))
    }

    pub fn failed(&self, error: &io::Error) -> ToolError {
        self.error(reason(error))
    }

    /// The error for a path with nothing there. Where the model may look, it names a near miss.
    pub fn missing(&self) -> ToolError {
        let near = || {
            let wanted = self.path.file_name()?.to_str()?;
            let entries = self.path.parent()?.read_dir().ok()?.take(5000).flatten();
            let mut names: Vec<_> =
                entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
            names.sort();
            let near = text::nearest(wanted, names.iter().map(String::as_str))?;
            (strsim::damerau_levenshtein(&near.to_lowercase(), &wanted.to_lowercase()) <= 2)
                .then(|| format!(" Did you mean {}?", one_line(near)))
        };
        let hint = (self.zone == Zone::Work).then(near).flatten().unwrap_or_default();
        self.error(format!("no such file or folder.{hint}"))
    }
}

/// What looking at `places` needs. `verb` begins the confirmation, and is part of the grant.
pub fn need_to_look<'a>(
    tool: &str,
    verb: &str,
    places: impl IntoIterator<Item = &'a Place>,
    cx: &CallContext,
) -> Need {
    let mut guarded: Vec<_> = places.into_iter().filter_map(|place| Some((place, place.guard()?))).collect();
    guarded.sort_by_key(|(place, _)| &place.path);
    guarded.dedup_by_key(|(place, _)| place.as_str());
    if guarded.is_empty() {
        return Need::Nothing;
    }
    let names: Vec<_> = guarded.iter().map(|(place, _)| place.full()).collect();
    let exact: Vec<_> = guarded.iter().map(|(place, _)| format!("{:?}", place.as_str())).collect();
    let confirmation = Confirmation {
        summary: format!("{verb} {}", names.join(", ")),
        details: guarded.iter().map(|(place, why)| format!("{} {why}.", place.full())).collect(),
        diff: None,
        grant: Some(cx.grant(tool, format!("{} {}", verb.to_lowercase(), exact.join(" ")))),
    };
    Need::Approval(Risk::Wide, confirmation)
}

pub fn is_credential_name(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_lowercase();
    let looks_secret = CREDENTIAL_NAMES.contains(&name.as_str())
        || name.starts_with(".env.")
        || CREDENTIAL_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (SSH_KEYS.iter().any(|key| name.starts_with(key)) && !name.ends_with(".pub"));
    looks_secret && !name.split('.').any(|word| TEMPLATES.contains(&word))
}

pub fn exposes_a_process(path: &Path) -> bool {
    let Ok(inside) = path.strip_prefix("/proc") else { return false };
    let mut parts = inside.iter().map(OsStr::to_string_lossy);
    match (parts.next(), parts.next()) {
        (Some(first), Some(entry)) if first.parse::<u32>().is_ok() => !PROCESS_FACTS.contains(&&*entry),
        (Some(first), _) => first == "kcore" || first == "vmcore",
        (None, _) => false,
    }
}

/// `Path::starts_with` in either letter case, since many file systems take both as one name.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let mut parts = path.iter();
    folder.iter().all(|name| parts.next().is_some_and(|part| part.eq_ignore_ascii_case(name)))
}

/// A name that cannot pass for two lines of a result, or give a terminal orders.
pub fn one_line(name: &str) -> String {
    text::printable_line(&secrets::mask(name))
}

/// A name cut to fit a heading or a title. The end of a path says the most.
pub fn label(name: &str) -> String {
    const MAX: usize = 120;
    let name = one_line(name);
    if name.len() > MAX { format!("…{}", text::tail(&name, MAX)) } else { name }
}

fn reason(error: &io::Error) -> String {
    let words = error.to_string();
    format!("{}.", words.split(" (os error").next().unwrap_or_default().to_lowercase())
}
