//! The sandbox for commands: one policy, and the backends that hold it.

mod environment;
mod git;
mod git_watch;
mod links;
#[cfg(target_os = "linux")]
mod linux;
mod policy;
mod probe;
pub mod seatbelt;
mod toolchains;

pub use environment::{command_env, is_standard_variable};
pub use git::Repository;
pub use git_watch::GitWatch;
pub use links::resolved;
#[cfg(target_os = "linux")]
pub use linux::Backend;
pub use policy::{Access, Policy, Request, Sight};
#[cfg(not(target_os = "linux"))]
pub use seatbelt::Backend;

use super::CallContext;
use super::process::Launch;
use crate::config::SandboxConfig;
use std::io;
use std::os::unix::fs::PermissionsExt;

/// What stands between a command and the machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Protection {
    Sandbox(Backend),
    /// `sandbox.enabled = false`.
    Disabled,
    /// No backend can hold the rules, and this is why.
    Unavailable(String),
}

/// The first call that needs a backend blocks while it is tried out; the answer is then kept.
pub fn protection(config: &SandboxConfig) -> Protection {
    if !config.enabled {
        return Protection::Disabled;
    }
    Backend::choose(config.backend).map_or_else(Protection::Unavailable, Protection::Sandbox)
}

/// One line on which backend is in use, or why none is. Blocks as [`protection`] does.
pub fn describe(config: &SandboxConfig) -> String {
    match protection(config) {
        Protection::Sandbox(backend) => backend.describe(config.backend),
        Protection::Disabled => "off (sandbox.enabled = false)".into(),
        Protection::Unavailable(why) => format!("none, so every command asks first ({why})"),
    }
}

/// Sets `argv` up to run in the work directory, under whatever [`protection`] there is. Blocks.
pub fn launch(
    argv: &[String],
    request: &Request,
    config: &SandboxConfig,
    cx: &CallContext,
) -> io::Result<Launch> {
    let (program, args) = argv.split_first().ok_or_else(|| io::Error::other("no program is named"))?;
    let temp = tempfile::Builder::new()
        .prefix(&cx.home.temp_prefix())
        .permissions(std::fs::Permissions::from_mode(0o700))
        .tempdir_in(std::env::temp_dir().canonicalize()?)?;
    let mut launch = match protection(config) {
        Protection::Sandbox(backend) => {
            let policy = Policy::prepare(request, temp.path(), config, cx)?;
            let mut launch = backend.launch(&policy, program, &cx.work_dir, &cx.env)?;
            launch.watch = Some(GitWatch::start(backend, request, config, cx).into());
            launch
        }
        Protection::Disabled | Protection::Unavailable(_) => Launch::new(program, &cx.work_dir, &cx.env),
    };
    launch.command.args(args).env("TMPDIR", temp.path()).env("PWD", &*cx.work_dir);
    launch.temp = Some(temp);
    Ok(launch)
}
