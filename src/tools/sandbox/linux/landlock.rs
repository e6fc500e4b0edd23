//! The policy as Landlock rules, with a seccomp filter for sockets.
//!
//! Landlock only ever adds rights, and a folder's rights hold for all in it. So a folder with
//! something hidden inside gets no rule of its own but for listing: its other entries get one each.
#![allow(unsafe_code)]

use super::seccomp::{self, Sockets};
use crate::home::Env;
use crate::tools::process::Launch;
use crate::tools::sandbox::{Access, Policy};
use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{Mode, OFlags};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

/// The first version that stops a command from truncating the files that it may only read.
const NEEDED: ABI = ABI::V3;

const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

pub fn launch(policy: &Policy, program: &str, dir: &Path, env: &Env) -> io::Result<Launch> {
    let ruleset = ruleset(policy)?;
    // Landlock tells TCP connections apart only by port, so allowing loopback would allow any host.
    let filter = seccomp::filter(if policy.network { Sockets::Internet } else { Sockets::None })?;
    let mut launch = Launch::new(program, dir, env);
    launch.confine = Some(Box::new(move || {
        drop_capabilities()?;
        // This also sets `no_new_privs`, which Landlock requires and which keeps capabilities dropped.
        seccomp::apply(&filter)?;
        // SAFETY: the call takes no pointer.
        check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })
    }));
    Ok(launch)
}

pub fn advice(policy: &Policy, work_dir: &Path) -> &'static str {
    if holds_hidden(policy, work_dir) {
        "This work directory holds protected files, so commands can add or remove files only in its subfolders."
    } else {
        "Use $TMPDIR, not /tmp. Even loopback needs network."
    }
}

fn ruleset(policy: &Policy) -> io::Result<OwnedFd> {
    let too_old = || io::Error::other("it needs Linux 6.2 or later, with Landlock enabled");
    // By default the library leaves out what the kernel lacks, and says nothing.
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let required = required.handle_access(AccessFs::from_all(NEEDED)).map_err(|_| too_old())?;
    let scoped = required.set_compatibility(CompatLevel::BestEffort).scope(Scope::Signal);
    let mut ruleset = scoped.and_then(Ruleset::create).map_err(io::Error::other)?;
    for (path, access) in &policy.rules {
        match access {
            Access::Hidden => {}
            Access::Read => allow_around_hidden(&mut ruleset, policy, path, AccessFs::from_read(NEEDED))?,
            Access::Write => allow_around_hidden(&mut ruleset, policy, path, write_rights())?,
        }
    }
    for device in DEVICES {
        allow(&mut ruleset, device.as_ref(), AccessFs::ReadFile | AccessFs::WriteFile)?;
    }
    Option::from(ruleset).ok_or_else(too_old)
}

fn write_rights() -> BitFlags<AccessFs> {
    AccessFs::from_all(NEEDED) & !(AccessFs::MakeBlock | AccessFs::MakeChar)
}

fn holds_hidden(policy: &Policy, folder: &Path) -> bool {
    let mut inside = policy.rules.range(folder.to_owned()..).take_while(|(path, _)| path.starts_with(folder));
    inside.any(|(_, access)| *access == Access::Hidden)
}

fn allow_around_hidden(
    ruleset: &mut RulesetCreated,
    policy: &Policy,
    path: &Path,
    rights: BitFlags<AccessFs>,
) -> io::Result<()> {
    if !holds_hidden(policy, path) {
        return allow(ruleset, path, rights);
    }
    allow(ruleset, path, AccessFs::ReadDir.into())?;
    for entry in path.read_dir().into_iter().flatten().flatten() {
        let path = entry.path();
        if !policy.rules.contains_key(&path) && entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            allow_around_hidden(ruleset, policy, &path, rights)?;
        }
    }
    Ok(())
}

/// A path that cannot be opened gets no rights. For a file, the library drops those of folders.
fn allow(ruleset: &mut RulesetCreated, path: &Path, rights: BitFlags<AccessFs>) -> io::Result<()> {
    if let Ok(opened) =
        rustix::fs::open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
    {
        ruleset.add_rule(PathBeneath::new(opened, rights)).map_err(io::Error::other)?;
    }
    Ok(())
}

/// Leaves root only `CAP_DAC_OVERRIDE`, to work on files of any owner. Landlock still bounds that;
/// it does not bound the other capabilities.
fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    const DAC_OVERRIDE: u32 = 1 << 1;
    let mut header = [VERSION_3, 0];
    // Effective, permitted and inheritable: the low 32 capabilities, then the high.
    let mut sets = [0_u32; 6];
    // SAFETY: both arrays have the layout that capget(2) gives for version 3.
    unsafe {
        check(libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr()))?;
        sets = [sets[0] & DAC_OVERRIDE, sets[1] & DAC_OVERRIDE, 0, 0, 0, 0];
        check(libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()))
    }
}

fn check(result: libc::c_long) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
