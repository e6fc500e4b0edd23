//! The policy as mounts in new namespaces, made by `bwrap`.

use super::seccomp::{self, Sockets};
use crate::home::Env;
use crate::tools::process::Launch;
use crate::tools::sandbox::links::to_guard;
use crate::tools::sandbox::{Access, Policy};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Never `PATH`, which may hold a folder that commands write.
const LOCATIONS: [&str; 4] =
    ["/usr/bin/bwrap", "/usr/local/bin/bwrap", "/bin/bwrap", "/run/current-system/sw/bin/bwrap"];

/// What root keeps, so as to work on files of any owner. None of them can undo a mount.
const ROOT_KEEPS: [&str; 3] = ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER"];

enum Mount<'a> {
    Rule(Access),
    Link(&'a Path),
    /// A file system of the sandbox's own, and the option that makes it.
    Fresh(&'static str),
}

pub fn launch(policy: &Policy, program: &str, dir: &Path, env: &Env) -> io::Result<Launch> {
    let bwrap = LOCATIONS.into_iter().find(|path| Path::new(path).exists());
    let bwrap = bwrap.ok_or_else(|| io::Error::other("it is not installed"))?;
    // The loader's variables would act on bwrap itself, outside the sandbox. The others stay off
    // its command line, which every user can read.
    let (loader, others): (Env, Env) = env.clone().into_iter().partition(|(name, _)| name.starts_with("LD_"));
    let mut launch = Launch::new(bwrap, dir, &others);
    let command = &mut launch.command;
    command.args(["--die-with-parent", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]);
    if rustix::process::geteuid().is_root() {
        command.args(ROOT_KEEPS.into_iter().flat_map(|capability| ["--cap-add", capability]));
    }
    for (name, value) in &loader {
        command.args(["--setenv", name, value]);
    }
    let mut policy = policy.clone();
    if !policy.network {
        command.arg("--unshare-net");
        // A socket with a path is reached through any mount that shows it, even a read-only one.
        for socket in bound_sockets(&policy)? {
            policy.hide(socket);
        }
    }
    add_mounts(command, &policy);
    command.arg("--chdir").arg(dir).args(["--", program]);
    let filter = seccomp::filter(Sockets::UnixAndInternet)?;
    launch.confine = Some(Box::new(move || seccomp::apply(&filter)));
    Ok(launch)
}

/// The mounts by path, which puts each after those above it.
fn mounts(policy: &Policy) -> BTreeMap<&Path, Mount<'_>> {
    let mut mounts = BTreeMap::new();
    for (path, access) in &policy.rules {
        mounts.insert(path.as_path(), Mount::Rule(*access));
        // Renaming a folder above a protected path would leave it unprotected for the next command.
        // A mount point cannot be renamed.
        for above in path.ancestors().skip(1).take_while(|above| policy.access(above) == Access::Write) {
            mounts.entry(above).or_insert(Mount::Rule(Access::Write));
        }
    }
    for (link, target) in &policy.links {
        if !link.ancestors().any(|above| policy.rules.contains_key(above)) && !link.starts_with("/dev") {
            mounts.insert(link, Mount::Link(target));
        }
    }
    mounts.insert(Path::new("/dev"), Mount::Fresh("--dev"));
    mounts.insert(Path::new("/proc"), Mount::Fresh("--proc"));
    if policy.access(Path::new("/tmp")) == Access::Hidden {
        mounts.insert(Path::new("/tmp"), Mount::Fresh("--tmpfs"));
    }
    mounts
}

fn add_mounts(command: &mut Command, policy: &Policy) {
    // Left writable, these would take a write and lose it, where the command should see it fail.
    let mut stand_ins =
        Vec::from_iter((policy.access(Path::new("/")) == Access::Hidden).then_some(Path::new("/")));
    for (path, mount) in mounts(policy) {
        match mount {
            Mount::Rule(Access::Write) if path.starts_with("/dev") => command.arg("--dev-bind").arg(path),
            Mount::Rule(Access::Write) => command.arg("--bind-try").arg(path),
            Mount::Rule(Access::Read) => command.arg("--ro-bind-try").arg(path),
            Mount::Rule(Access::Hidden) if path.is_dir() => {
                stand_ins.push(path);
                command.arg("--tmpfs")
            }
            Mount::Rule(Access::Hidden) => command.args(["--ro-bind", "/dev/null"]),
            Mount::Link(target) => command.arg("--symlink").arg(target),
            Mount::Fresh(option) => command.arg(option),
        }
        .arg(path);
    }
    for path in stand_ins {
        command.arg("--remount-ro").arg(path);
    }
}

/// The Unix sockets that are being served at a path which `policy` shows.
fn bound_sockets(policy: &Policy) -> io::Result<Vec<PathBuf>> {
    let table = std::fs::read("/proc/net/unix")?;
    // The path is the last column, and may hold spaces.
    let path_in = |line| {
        Some(Path::new(OsStr::from_bytes(<[u8]>::get(line, memchr::memmem::find(line, b" /")? + 1..)?)))
    };
    let paths: BTreeSet<_> = table.split(|byte| *byte == b'\n').filter_map(path_in).collect();
    // A socket that was removed stays listed, and something else may have its path by now.
    let replaced = |path: &Path| path.metadata().is_ok_and(|found| !found.file_type().is_socket());
    let resolved = paths.into_iter().filter(|path| !replaced(path)).filter_map(to_guard);
    Ok(resolved.filter(|path| policy.access(path) != Access::Hidden).collect())
}
