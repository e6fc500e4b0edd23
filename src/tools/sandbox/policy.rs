//! What a command may reach, as one value from which every backend is made.

use super::git::{self, Repository};
use super::links::{Resolved, resolve, to_guard};
use super::toolchains::{CACHING_OFFLINE, Places, SYSTEM};
use crate::config::SandboxConfig;
use crate::home::{Home, expand_tilde};
use crate::tools::paths::{CREDENTIALS, GIT_EXECUTED, START_UP, SYSTEM_CREDENTIALS};
use crate::tools::{CallContext, skills};
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Not files but the kernel's interfaces, which a rule for `/` must not open.
const KERNEL: [(&str, Access); 3] =
    [("/dev", Access::Hidden), ("/proc", Access::Read), ("/sys", Access::Read)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

/// What one command asks for beyond what all get.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub network: bool,
    /// Absolute, with links resolved.
    pub write_paths: BTreeSet<PathBuf>,
    /// The resolved folder of the tool that it runs, which it may read.
    pub bundle: Option<PathBuf>,
}

impl Request {
    /// Resolves `write_paths` as a model gave them, and refuses those that nothing can open.
    pub fn new(network: bool, write_paths: &[String], cx: &CallContext) -> io::Result<Self> {
        let resolve_one = |given: &String| {
            let refuse =
                |why: &str| Err(io::Error::other(format!("write_paths cannot hold `{given}`: {why}")));
            if given.is_empty() || given.contains('\0') {
                return refuse("it is not a path");
            }
            let full = cx.work_dir.join(expand_tilde(given.as_ref(), &cx.home.user));
            let Some(Resolved { path, .. }) = resolve(&full) else { return refuse("its links form a loop") };
            if KERNEL.iter().any(|(folder, _)| path.starts_with(folder)) {
                return refuse("only `[sandbox] write` opens devices and kernel settings");
            }
            if secrets(&Places { home: &cx.home.user, env: &cx.env }, &cx.home)
                .any(|held| path.starts_with(held))
            {
                return refuse("no command reaches credentials or Errand's own files");
            }
            // Making a file is a write to the folder that it goes in.
            Ok(path.ancestors().find(|above| above.exists()).unwrap_or(&path).to_owned())
        };
        let write_paths = write_paths.iter().map(resolve_one).collect::<io::Result<_>>()?;
        Ok(Self { network, write_paths, bundle: None })
    }

    /// The writable paths that a person chose, here or in the configuration.
    pub(super) fn chosen(&self, config: &SandboxConfig, user_home: &Path) -> Vec<Resolved> {
        let configured = config.write.iter().map(|path| expand_tilde(path, user_home));
        configured.chain(self.write_paths.clone()).filter_map(|path| resolve(&path)).collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// By resolved path. The deepest rule over a path decides, and a path under none is hidden.
    /// So `Read` under `Write` is a read-only path. No rule repeats the one above it.
    pub rules: BTreeMap<PathBuf, Access>,
    /// The links by which those paths are known, such as `/bin`, each with the text that it holds.
    pub links: BTreeMap<PathBuf, PathBuf>,
    pub network: bool,
}

impl Policy {
    /// The policy for a command, worked out without changing anything.
    pub fn new(request: &Request, config: &SandboxConfig, cx: &CallContext) -> io::Result<Self> {
        Draft::new(request, config, cx).finish()
    }

    /// The policy for a command that is about to run. A rule holds only for a path that exists, so
    /// this makes the missing caches that it may fill, and a missing folder for git's hooks.
    pub(super) fn prepare(
        request: &Request,
        temp: &Path,
        config: &SandboxConfig,
        cx: &CallContext,
    ) -> io::Result<Self> {
        let mut draft = Draft::new(request, config, cx);
        draft.writable.push(Resolved { path: temp.into(), links: Vec::new() });
        // Where these fail, the command could not have made the folder either.
        for (program, cache) in draft.places.caches() {
            if (request.network || CACHING_OFFLINE.contains(&program))
                && !cache.exists()
                && draft.places.has_program(program)
                && resolve(&cache).is_some_and(|cache| draft.trusts(&cache))
            {
                let _ = std::fs::create_dir_all(cache);
            }
        }
        if let Some(repository) = &draft.repository {
            let _ = std::fs::create_dir(repository.common.join("hooks"));
        }
        draft.finish()
    }

    /// Just enough to start a system program.
    pub fn system() -> Self {
        let mut policy = Self::default();
        for found in system() {
            policy.allow(found, Access::Read);
        }
        policy
    }

    /// What a command may do with the resolved `path`.
    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|above| self.rules.get(above)).copied().unwrap_or(Access::Hidden)
    }

    /// What a command may do with the folder that holds the resolved `path`.
    pub fn access_above(&self, path: &Path) -> Access {
        path.parent().map_or(Access::Hidden, |parent| self.access(parent))
    }

    /// Hides the resolved `path` and all in it, whatever other rules say.
    pub fn hide(&mut self, path: PathBuf) {
        self.rules.retain(|ruled, _| !ruled.starts_with(&path));
        if self.access(&path) != Access::Hidden {
            self.rules.insert(path, Access::Hidden);
        }
    }

    fn allow(&mut self, found: Resolved, access: Access) {
        self.links.extend(found.links);
        if access == Access::Write || self.access(&found.path) == Access::Hidden {
            self.rules.insert(found.path, access);
        }
    }
}

/// What a command would see, for planning it. The usual program is the system's or the work
/// directory's, and is judged without the hundreds of look-ups that a whole policy takes. Nothing
/// runs under this: the policy is worked out afresh as the command starts.
pub struct Sight<'a> {
    request: &'a Request,
    config: &'a SandboxConfig,
    cx: &'a CallContext,
    hidden: Vec<PathBuf>,
    policy: OnceCell<Option<Policy>>,
}

impl<'a> Sight<'a> {
    pub fn new(request: &'a Request, config: &'a SandboxConfig, cx: &'a CallContext) -> io::Result<Self> {
        Ok(Self { request, config, cx, hidden: hidden(cx)?, policy: OnceCell::new() })
    }

    /// Whether a command may read the resolved `path`.
    pub fn shows(&self, path: &Path) -> bool {
        let is_usual =
            [&*self.cx.work_dir, "/usr".as_ref(), "/bin".as_ref()].iter().any(|open| path.starts_with(open))
                && !self.hidden.iter().any(|hidden| path.starts_with(hidden))
                && !KERNEL.iter().any(|(folder, _)| path.starts_with(folder));
        let policy = || self.policy.get_or_init(|| Policy::new(self.request, self.config, self.cx).ok());
        is_usual || policy().as_ref().is_some_and(|policy| policy.access(path) != Access::Hidden)
    }
}

/// A policy in the making.
struct Draft<'a> {
    request: &'a Request,
    config: &'a SandboxConfig,
    cx: &'a CallContext,
    places: Places<'a>,
    repository: Option<Repository>,
    writable: Vec<Resolved>,
    /// The writable paths that a person chose.
    chosen: Vec<PathBuf>,
}

impl<'a> Draft<'a> {
    fn new(request: &'a Request, config: &'a SandboxConfig, cx: &'a CallContext) -> Self {
        let places = Places { home: &cx.home.user, env: &cx.env };
        let repository = Repository::around(&cx.work_dir, places.home);
        let mut writable = request.chosen(config, places.home);
        let chosen = writable.iter().map(|found| found.path.clone()).collect();
        let git_dir = repository.as_ref().map(|repository| repository.common.clone());
        let usual = [cx.work_dir.to_path_buf()].into_iter().chain(git_dir);
        let usual = usual.chain(places.caches().map(|(_, cache)| cache)).chain(places.locks());
        writable.extend(usual.filter_map(|path| resolve(&path)));
        Self { request, config, cx, places, repository, writable, chosen }
    }

    /// A link that lies where commands write may be one that a command planted, to widen what the
    /// next one gets.
    fn trusts(&self, found: &Resolved) -> bool {
        !found.links.iter().any(|(link, _)| self.writable.iter().any(|open| link.starts_with(&open.path)))
    }

    fn finish(self) -> io::Result<Policy> {
        let mut policy = Policy { network: self.request.network, ..Policy::default() };
        for found in self.writable.iter().filter(|found| self.trusts(found) && found.path.exists()) {
            policy.allow(found.clone(), Access::Write);
        }
        let home = &self.cx.home;
        let lent = skills::folders(home).into_iter().chain(self.request.bundle.clone());
        let (in_home, linked): (Vec<_>, Vec<_>) = lent.partition(|folder| folder.starts_with(&home.root));
        let linked = linked.iter().filter_map(|folder| existing(folder));
        for found in system().chain(self.readable()).chain(linked).filter(|found| self.trusts(found)) {
            policy.allow(found, Access::Read);
        }
        for path in self.read_only() {
            if policy.access(&path) == Access::Write
                && !self.chosen.contains(&path)
                && path != *self.cx.work_dir
            {
                policy.rules.insert(path, Access::Read);
            }
        }
        for (folder, access) in KERNEL {
            policy.rules.entry(folder.into()).or_insert(access);
        }
        hidden(self.cx)?.into_iter().for_each(|path| policy.hide(path));
        // The only parts of Errand's home that a command sees.
        let is_open =
            |folder: &PathBuf| folder.starts_with(home.skills()) || folder.starts_with(home.tools());
        policy.rules.extend(in_home.into_iter().filter(is_open).map(|folder| (folder, Access::Read)));
        let all = policy.clone();
        policy.rules.retain(|path, access| all.access_above(path) != *access);
        Ok(policy)
    }

    fn readable(&self) -> impl Iterator<Item = Resolved> {
        let home = self.places.home;
        let git_configs =
            [".gitconfig", ".config/git/config"].into_iter().flat_map(|name| self.places.of(name));
        let implied = (self.places.installed().chain(self.places.named()))
            .chain(git_configs.flat_map(|config| git::included_by(&config, home)))
            .filter_map(|path| existing(&path))
            .filter(move |found| !home.starts_with(&found.path));
        // Without the rest of the work tree, git would take its files for deleted.
        let work_tree = self.repository.iter().map(|repository| repository.top.clone());
        let configured = self.config.read.iter().map(|path| expand_tilde(path, home));
        implied.chain(configured.chain(work_tree).filter_map(|path| existing(&path)))
    }

    /// What something outside the sandbox later executes. Choosing the very path opens it, and so
    /// does choosing the git directory, or a toolchain's folder such as `~/.local`.
    fn read_only(&self) -> impl Iterator<Item = PathBuf> {
        let home = self.places.home;
        let start_up = START_UP.iter().flat_map(|name| self.places.of(name));
        let toolchains = self.places.installed().filter(move |path| {
            !self.chosen.iter().any(|chosen| path.starts_with(chosen) && !home.starts_with(chosen))
        });
        let git = match &self.repository {
            Some(repository) if self.chosen.contains(&repository.common) => Vec::new(),
            Some(repository) => repository.executed(),
            None => GIT_EXECUTED.iter().map(|name| self.cx.work_dir.join(".git").join(name)).collect(),
        };
        start_up
            .chain(toolchains)
            .chain(git)
            .chain([self.cx.work_dir.join(".envrc")])
            .filter_map(|path| to_guard(&path))
    }
}

/// The [`secrets`], which must not hold the work directory.
fn hidden(cx: &CallContext) -> io::Result<Vec<PathBuf>> {
    let paths: Vec<_> = secrets(&Places { home: &cx.home.user, env: &cx.env }, &cx.home).collect();
    match paths.iter().find(|path| cx.work_dir.starts_with(path)) {
        Some(path) => Err(io::Error::other(format!(
            "the work directory lies in {}, which no command may reach",
            path.display()
        ))),
        None => Ok(paths),
    }
}

/// The resolved paths that no command reaches. Errand's own files may be links out of its home.
fn secrets(places: &Places, errand: &Home) -> impl Iterator<Item = PathBuf> {
    let own = errand.root.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let linked_out = own.filter(|path| path.is_symlink() && path.is_file());
    let credentials = CREDENTIALS.iter().flat_map(|name| places.of(name));
    let system = SYSTEM_CREDENTIALS.iter().map(PathBuf::from).filter(|path| open_to_this_user(path));
    let paths = credentials.chain(system).chain(linked_out);
    let found: Vec<_> = paths.chain([errand.root.clone()]).filter_map(|path| to_guard(&path)).collect();
    // A credential file is sometimes switched off with a link to /dev/null.
    found.into_iter().filter(|path| path != Path::new("/dev/null"))
}

/// Each guard slows the start of every command, so none is spent on what the system guards itself.
fn open_to_this_user(path: &Path) -> bool {
    use rustix::fs::{Access as Mode, access};
    let owned = || path.metadata().is_ok_and(|found| found.uid() == rustix::process::geteuid().as_raw());
    owned()
        || [Mode::READ_OK, Mode::WRITE_OK, Mode::EXEC_OK].into_iter().any(|mode| access(path, mode).is_ok())
}

fn system() -> impl Iterator<Item = Resolved> {
    SYSTEM.split(' ').filter_map(|path| existing(path.as_ref()))
}

fn existing(path: &Path) -> Option<Resolved> {
    path.exists().then(|| resolve(path))?
}
