//! The backend for macOS: the policy as a Seatbelt profile, held by `sandbox-exec`.
//!
//! It is built on every system, so that its tests run on Linux. It has not been run on a Mac.

use super::{Access, Policy, probe};
use crate::config::SandboxBackend;
use crate::home::Env;
use crate::tools::process::Launch;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// Never `PATH`, which may hold a folder that commands write.
const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// Not every `kern.` name: `kern.procargs2` tells another process's environment.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name "kern.argmax" "kern.hostname" "kern.version" "kern.usrstack64"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read-metadata)
(allow file-read* (literal "/" "/dev/random" "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null" "/dev/zero") (subpath "/dev/fd"))
"#;

/// With name look-ups and certificate checks, but no other Unix socket and no keychain.
const NETWORK: &str = r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-inbound network-bind (local ip))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.DNSConfiguration"
  "com.apple.SystemConfiguration.configd"))
"#;

/// The text names the path at index `n` as the parameter `Pn`, so that no path is ever read as code.
pub struct Profile {
    pub text: String,
    pub paths: Vec<PathBuf>,
}

impl Profile {
    /// It only ever allows, each rule less its exceptions, so nothing depends on the order of rules.
    pub fn of(policy: &Policy) -> Self {
        let mut profile = Self { text: BASE.into(), paths: Vec::new() };
        for (path, access) in policy.rules.iter().filter(|(_, access)| **access != Access::Hidden) {
            let below = policy.rules.iter().filter(|(inner, _)| inner.starts_with(path));
            let hidden = below.clone().filter(|(_, access)| **access == Access::Hidden);
            profile.allow("file-read*", path, hidden.map(|(inner, _)| ("subpath", inner.as_path())));
            if *access == Access::Write {
                let guarded =
                    below.filter(|(_, access)| **access != Access::Write).map(|(inner, _)| inner.as_path());
                // Renaming a folder above a guarded path would take that path out of its rule.
                let above = guarded.clone().flat_map(|inner| inner.ancestors().skip(1));
                let pinned: BTreeSet<_> = above.filter(|above| above.starts_with(path)).collect();
                let pinned = pinned.into_iter().map(|above| ("literal", above));
                profile.allow("file-write*", path, guarded.map(|inner| ("subpath", inner)).chain(pinned));
            }
        }
        if policy.network {
            profile.text += NETWORK;
        }
        profile
    }

    fn allow<'a>(&mut self, operation: &str, path: &Path, except: impl Iterator<Item = (&'a str, &'a Path)>) {
        let within = self.filter("subpath", path);
        let except: String =
            except.map(|(kind, path)| format!(" (require-not {})", self.filter(kind, path))).collect();
        self.text += &format!("(allow {operation} (require-all {within}{except}))\n");
    }

    fn filter(&mut self, kind: &str, path: &Path) -> String {
        let index = self.paths.iter().position(|known| known == path).unwrap_or_else(|| {
            self.paths.push(path.into());
            self.paths.len() - 1
        });
        format!("({kind} (param \"P{index}\"))")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backend;

impl Backend {
    /// The backend, or why there is none.
    pub fn choose(wanted: SandboxBackend) -> Result<Self, String> {
        static RESULT: OnceLock<Result<Backend, String>> = OnceLock::new();
        if wanted != SandboxBackend::Auto {
            return Err("the `sandbox.backend` that is set is for Linux".into());
        }
        RESULT
            .get_or_init(|| Self.probe().map(|()| Self).map_err(|error| format!("Seatbelt: {error}")))
            .clone()
    }

    pub fn describe(self, _wanted: SandboxBackend) -> String {
        "Seatbelt".into()
    }

    pub fn advice(self, _policy: &Policy, _work_dir: &Path) -> Option<&'static str> {
        Some("This sandbox closes /tmp and Unix sockets: use $TMPDIR. A server on loopback needs `network`.")
    }

    pub fn holds_read_only(self) -> bool {
        true
    }

    /// `program` under `policy`. Further arguments go to the program.
    pub fn launch(self, policy: &Policy, program: &str, dir: &Path, env: &Env) -> io::Result<Launch> {
        let (profile, mut launch) = (Profile::of(policy), Launch::new(PROGRAM, dir, env));
        launch.command.arg("-p").arg(profile.text);
        for (index, path) in profile.paths.iter().enumerate() {
            let mut definition = OsString::from(format!("P{index}="));
            definition.push(path);
            launch.command.arg("-D").arg(definition);
        }
        launch.command.args(["--", program]);
        Ok(launch)
    }

    /// It counts as a sandbox only if it lets a shell write, and also keeps it from a hidden file.
    fn probe(self) -> io::Result<()> {
        let scratch = tempfile::tempdir()?;
        let (open, mut policy) = (scratch.path().canonicalize()?, Policy::system());
        std::fs::write(open.join("hidden"), "-\n")?;
        policy.rules.extend([(open.clone(), Access::Write), (open.join("hidden"), Access::Hidden)]);
        let script = "echo - > made && ! read line < hidden && ! echo - >> hidden";
        probe::run(self.launch(&policy, "/bin/sh", &open, &Env::new())?, script)
    }
}
