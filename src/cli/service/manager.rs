//! systemd and launchd: where a unit goes, what it says, and the commands that control it.

use crate::cli::{CliError, Result};
use crate::home::{Env, Home};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// In a comment of every unit that Errand writes.
pub const MARK: &str = "Written by `errand service install`";
const ARGUMENTS: [&str; 2] = ["serve", "--replace"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    pub const NATIVE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };
}

pub struct Unit {
    pub manager: Manager,
    pub path: PathBuf,
    /// Each home has its own.
    name: String,
    home: Home,
}

impl Unit {
    pub fn of(home: &Home, manager: Manager) -> Self {
        let name = match home.user.join(".errand").canonicalize().is_ok_and(|usual| usual == home.root) {
            true => "errand".into(),
            false => format!("errand-{}", crate::text::digest(home.root.as_os_str().as_encoded_bytes(), 4)),
        };
        let settings =
            std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let path = match manager {
            Manager::Systemd => settings
                .unwrap_or_else(|| home.user.join(".config"))
                .join(format!("systemd/user/{name}.service")),
            Manager::Launchd => home.user.join(format!("Library/LaunchAgents/{name}.plist")),
        };
        Self { manager, path, name, home: home.clone() }
    }

    pub fn render(&self, program: &Path, settings: &Env) -> Result<String> {
        let text = |path: &Path| {
            let unfit =
                || CliError::Other(format!("a unit cannot name {}, which is not UTF-8", path.display()));
            path.to_str().map(String::from).ok_or_else(unfit)
        };
        let (program, mut env) = (text(program)?, settings.clone());
        env.insert("ERRAND_HOME".into(), text(&self.home.root)?);
        if let Some((name, _)) = env.iter().find(|(_, value)| value.contains(char::is_control)) {
            return Err(CliError::Other(format!("{name} holds a control character, which a unit cannot")));
        }
        let is_refused =
            |c: char| c.is_control() || (self.manager == Manager::Systemd && "\"'\\".contains(c));
        if program.contains(is_refused) {
            return Err(CliError::Other(format!(
                "a service cannot run {program}, for a quote or another odd character in its path. Move the program."
            )));
        }
        Ok(match self.manager {
            Manager::Systemd => systemd_unit(&program, &env),
            Manager::Launchd => launchd_plist(&self.name, &program, &env, &text(&self.home.service_log())?),
        })
    }

    /// Where to look for why it does not start.
    pub fn log(&self) -> String {
        match self.manager {
            Manager::Systemd => format!("`journalctl --user -u {}`", self.name),
            Manager::Launchd => self.home.service_log().display().to_string(),
        }
    }

    /// Fails where the user has no service manager, as in most containers.
    pub fn check_manager(&self) -> Result<()> {
        let reached = match self.manager {
            Manager::Systemd => self.control(&["daemon-reload"]),
            Manager::Launchd => self.control(&["print", &launchd_domain()]),
        };
        reached.map(drop).map_err(|error| {
            CliError::Other(format!(
                "{error}\nNothing was installed. Log in as this user directly, not with su or sudo; or have a \
                 supervisor of your own run `errand serve`."
            ))
        })
    }

    /// Has the manager read the file, and start or restart the service.
    pub fn start(&self) -> Result<()> {
        if self.manager == Manager::Systemd {
            self.control(&["daemon-reload"])?;
            self.control(&["enable", &self.target()])?;
            return self.control(&["restart", &self.target()]).map(drop);
        }
        self.unload()?;
        self.control(&["enable", &self.target()])?;
        self.control(&["bootstrap", &launchd_domain(), &self.path.to_string_lossy()]).map(drop)
    }

    pub fn remove(&self) -> Result<()> {
        match self.manager {
            Manager::Systemd => self.control(&["disable", "--now", &self.target()]).map(drop)?,
            Manager::Launchd => self.unload()?,
        }
        std::fs::remove_file(&self.path)?;
        if self.manager == Manager::Systemd {
            self.control(&["daemon-reload"])?;
        }
        Ok(())
    }

    /// `bootout` fails for a job that is not loaded, and may return before the job has gone.
    fn unload(&self) -> Result<()> {
        let is_loaded = || self.control(&["print", &self.target()]).is_ok();
        let outcome = self.control(&["bootout", &self.target()]);
        // launchd kills a job 20 s after it asked it to end.
        for _ in 0..250 {
            if !is_loaded() {
                return Ok(());
            }
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        outcome.map(drop)
    }

    /// Of the service's process, if it has one.
    pub fn pid(&self) -> Result<Option<u32>> {
        let (said, label) = match self.manager {
            Manager::Systemd => (self.control(&["show", "--property=MainPID", &self.target()])?, "MainPID="),
            Manager::Launchd => (self.control(&["print", &self.target()]).unwrap_or_default(), "pid = "),
        };
        Ok(said
            .lines()
            .find_map(|line| line.trim().strip_prefix(label)?.parse().ok())
            .filter(|pid| *pid != 0))
    }

    fn target(&self) -> String {
        match self.manager {
            Manager::Systemd => format!("{}.service", self.name),
            Manager::Launchd => format!("{}/{}", launchd_domain(), self.name),
        }
    }

    fn control(&self, arguments: &[&str]) -> Result<String> {
        let (program, first) = match self.manager {
            Manager::Systemd => ("systemctl", &["--user"][..]),
            Manager::Launchd => ("launchctl", &[][..]),
        };
        let arguments = [first, arguments].concat();
        let failed =
            |why: String| CliError::Other(format!("`{program} {}` failed: {why}", arguments.join(" ")));
        let output = Command::new(program).args(&arguments).stdin(Stdio::null()).output();
        match output.map_err(|error| failed(error.to_string()))? {
            output if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into()),
            output => Err(failed(crate::text::brief(&String::from_utf8_lossy(&output.stderr), 600))),
        }
    }
}

fn launchd_domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

/// `%` begins a specifier everywhere. `$` means nothing in `Environment`, nor in the program's path.
fn systemd_unit(program: &str, env: &Env) -> String {
    let quoted =
        |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"));
    let variables: String = env
        .iter()
        .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
        .collect();
    format!(
        "# {MARK}, which replaces it. Make changes with `systemctl --user edit`.
[Unit]
Description=Errand, a self-hosted AI agent

[Service]
ExecStart={} {}
{variables}Restart=on-failure
RestartSec=5
# The daemon ends its own commands, after it has stopped recording their results.
KillMode=mixed

[Install]
WantedBy=default.target
",
        quoted(program),
        ARGUMENTS.join(" ")
    )
}

/// launchd never rotates a job's output, so the daemon's log lines stay out of it.
fn launchd_plist(label: &str, program: &str, env: &Env, log: &str) -> String {
    let string = |text: &str| {
        format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
    };
    let words = [program].into_iter().chain(ARGUMENTS).chain(["--quiet"]);
    let arguments: String = words.map(|word| format!("    {}\n", string(word))).collect();
    let variables: String =
        env.iter().map(|(name, value)| format!("    <key>{name}</key>{}\n", string(value))).collect();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {MARK}, which replaces it. -->
<plist version="1.0">
<dict>
  <key>Label</key>{}
  <key>ProgramArguments</key>
  <array>
{arguments}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>StandardErrorPath</key>{}
</dict>
</plist>
"#,
        string(label),
        string(log)
    )
}
