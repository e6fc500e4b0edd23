//! The backends for Linux, and finding out which of them works here.

mod bubblewrap;
mod landlock;
mod seccomp;

use super::Policy;
use crate::config::SandboxBackend;
use crate::home::Env;
use crate::tools::process::Launch;
use std::io;
use std::path::Path;
use std::sync::OnceLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Bubblewrap,
    Landlock,
}

impl Backend {
    /// The backend to use, or why there is none.
    pub(super) fn choose(wanted: SandboxBackend) -> Result<Self, String> {
        match wanted {
            SandboxBackend::Bubblewrap => Self::Bubblewrap.probed(),
            SandboxBackend::Landlock => Self::Landlock.probed(),
            SandboxBackend::Auto => (Self::Bubblewrap.probed())
                .or_else(|first| Self::Landlock.probed().map_err(|second| format!("{first}; {second}"))),
        }
    }

    pub(super) fn describe(self, wanted: SandboxBackend) -> String {
        if (wanted, self) == (SandboxBackend::Auto, Self::Landlock)
            && let Err(why) = Self::Bubblewrap.probed()
        {
            return format!("{} ({why})", self.name());
        }
        self.name().into()
    }

    /// What a model should know of this backend's own limits, when a command was refused something.
    pub fn advice(self, policy: &Policy, work_dir: &Path) -> Option<&'static str> {
        (self == Self::Landlock).then(|| landlock::advice(policy, work_dir))
    }

    /// Whether it can keep a path read-only inside a folder that is writable.
    pub(super) fn holds_read_only(self) -> bool {
        self == Self::Bubblewrap
    }

    /// `program` under `policy`. Further arguments go to the program.
    pub(super) fn launch(self, policy: &Policy, program: &str, dir: &Path, env: &Env) -> io::Result<Launch> {
        match self {
            Self::Bubblewrap => bubblewrap::launch(policy, program, dir, env),
            Self::Landlock => landlock::launch(policy, program, dir, env),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "Landlock",
        }
    }

    fn probed(self) -> Result<Self, String> {
        static RESULTS: [OnceLock<Result<Backend, String>>; 2] = [const { OnceLock::new() }; 2];
        let probe = || self.probe().map(|()| self).map_err(|error| format!("{}: {error}", self.name()));
        RESULTS[self as usize].get_or_init(probe).clone()
    }

    fn probe(self) -> io::Result<()> {
        super::probe::run(self.launch(&Policy::system(), "/bin/sh", Path::new("/"), &Env::new())?, ":")
    }
}
