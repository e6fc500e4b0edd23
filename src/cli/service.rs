//! `errand service`: the daemon as a user's service, which starts at login and again after a crash.

mod carried;
mod manager;

use super::client::Client;
use super::{CliError, Exit, Result, screen};
use crate::config::Config;
use crate::home::{self, Home, process_env};
use crate::protocol::socket::{Frame, Request};
use carried::Carried;
use manager::{MARK, Manager, Unit};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// A start may have a large database to upgrade.
const START_TIME: Duration = Duration::from_secs(60);
/// launchd starts a job a moment after it is loaded.
const SPAWN_TIME: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  errand service install
  errand service status")]
pub struct Service {
    #[command(subcommand)]
    action: Action,
    /// The service manager [default: launchd on macOS, systemd elsewhere]
    #[arg(long, global = true, ignore_case = true)]
    manager: Option<Manager>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Install the service and start it, in place of any daemon that runs
    #[command(after_help = "Examples:
  errand service install
  errand service install --replace-keys

A service does not see your shell's variables. The keys among them are copied to the secret store, and
PATH and the like are written into the unit. Install it again after you change those, or move the program.")]
    Install {
        /// Where a key in this shell differs from the stored one of that name, store the shell's
        #[arg(long)]
        replace_keys: bool,
    },
    /// Stop the service and remove it; Errand's data stays
    #[command(after_help = "Example:\n  errand service uninstall")]
    Uninstall,
    /// Show whether the service is installed and running; exits with 1 unless it runs
    #[command(after_help = "Examples:\n  errand service status\n  errand service status --json")]
    Status {
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the unit that `install` would write, and change nothing
    #[command(after_help = "Examples:\n  errand service print\n  errand service print --manager launchd")]
    Print,
}

impl Service {
    pub async fn run(self, home: &Home) -> Result<Exit> {
        let unit = Unit::of(home, self.manager.unwrap_or(Manager::NATIVE));
        let config = || Config::load(&home.config());
        match self.action {
            Action::Install { replace_keys } => {
                let carried = Carried::from_shell(&config()?, &process_env());
                if !replace_keys {
                    carried.refuse_clashes(home)?;
                }
                install(home, &unit, &carried).await?
            }
            Action::Uninstall if !is_installed(&unit)? => screen::print("The service is not installed.\n"),
            Action::Uninstall => {
                unit.remove()?;
                screen::print(&format!("Stopped the service, and removed {}.\n", unit.path.display()));
            }
            Action::Status { json } => return status(home, &unit, screen::Output::of(json)).await,
            Action::Print => screen::print(
                &unit.render(&program()?, &Carried::from_shell(&config()?, &process_env()).settings)?,
            ),
        }
        Ok(Exit::Done)
    }
}

/// For `errand doctor`: what an installed service lacks that this shell has.
pub fn warnings(home: &Home, config: &Config) -> Vec<String> {
    if !is_installed(&Unit::of(home, Manager::NATIVE)).unwrap_or(false) {
        return Vec::new();
    }
    let stored = crate::vault::Vault::new(home).open().secrets;
    let warn = |(name, key): (String, String)| {
        let flag = match stored.get(&name) {
            Some(stored) if stored.expose() == key => return None,
            Some(_) => " --replace-keys",
            None => "",
        };
        Some(format!("The service lacks this shell's {name}. Run `errand service install{flag}`."))
    };
    Carried::from_shell(config, &process_env()).keys.into_iter().filter_map(warn).collect()
}

/// A file in the unit's place that somebody else wrote is an error.
fn is_installed(unit: &Unit) -> Result<bool> {
    match std::fs::read(&unit.path) {
        Ok(bytes) if String::from_utf8_lossy(&bytes).contains(MARK) => Ok(true),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(false),
        Ok(_) => Err(CliError::Other(format!(
            "{} was not written by `errand service`, so it is left alone. Move it away first.",
            unit.path.display()
        ))),
        Err(error) => Err(CliError::Other(format!("cannot read {}: {error}", unit.path.display()))),
    }
}

/// This program, by its name on `PATH` if it has one: a package manager's link outlives an upgrade.
fn program() -> Result<PathBuf> {
    let own = std::env::current_exe()?.canonicalize()?;
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut named = std::env::split_paths(&folders).map(|folder| folder.join("errand"));
    let is_own = |path: &PathBuf| path.is_absolute() && path.canonicalize().is_ok_and(|path| path == own);
    Ok(named.find(is_own).unwrap_or(own))
}

async fn install(home: &Home, unit: &Unit, carried: &Carried) -> Result<()> {
    carried.refuse_moved_keys()?;
    let text = unit.render(&program()?, &carried.settings)?;
    is_installed(unit)?;
    unit.check_manager()?;
    let stored = carried.store_keys(home)?;
    if !stored.is_empty() {
        screen::print(&format!("Copied {} from this shell to the secret store.\n", stored.join(", ")));
    }
    let write = || {
        std::fs::create_dir_all(unit.path.parent().unwrap_or(&unit.path))?;
        // launchd does not make the folder of a job's output.
        std::fs::create_dir_all(home.logs())?;
        home::replace_file(&unit.path, text.as_bytes())
    };
    write().map_err(|error| CliError::Other(format!("cannot write {}: {error}", unit.path.display())))?;
    screen::print(&format!("Wrote {}.\n", unit.path.display()));
    unit.start()?;
    let pid = wait_until_serving(home, unit).await?;
    screen::print(&format!("Errand runs as a service (pid {pid}), and starts when you log in.\n"));
    if unit.manager == Manager::Systemd {
        screen::print("To have it run from boot and while you are logged out: loginctl enable-linger\n");
    }
    if !carried.left_out.is_empty() {
        let names = carried.left_out.join(", ");
        screen::print(&format!("The service does not get {names}, which may hold secrets.\n"));
    }
    Ok(())
}

async fn wait_until_serving(home: &Home, unit: &Unit) -> Result<u32> {
    let began = Instant::now();
    loop {
        match (unit.pid()?, daemon_pid(home).await) {
            (Some(ours), Some(serving)) if ours == serving => return Ok(ours),
            (pid, _) if began.elapsed() < if pid.is_some() { START_TIME } else { SPAWN_TIME } => {}
            _ => {
                return Err(CliError::Other(format!(
                    "the service is installed, but has not started. See {}, and run `errand doctor`.",
                    unit.log()
                )));
            }
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

async fn daemon_pid(home: &Home) -> Option<u32> {
    match Client::connect(home).await.ok()??.call(&Request::Status).await.ok()? {
        Frame::Status(status) => Some(status.pid),
        _ => None,
    }
}

async fn status(home: &Home, unit: &Unit, output: screen::Output) -> Result<Exit> {
    let (installed, path) = (is_installed(unit)?, unit.path.to_string_lossy());
    let pid = if installed { unit.pid()? } else { None };
    let other = daemon_pid(home).await.filter(|serving| Some(*serving) != pid);
    if output == screen::Output::Json {
        screen::print_json(
            &serde_json::json!({"installed": installed, "unit": path, "pid": pid, "other_daemon_pid": other}),
        );
    } else {
        screen::print(&match pid {
            Some(pid) => format!("The service is running (pid {pid}).\nUnit  {path}\nLog   {}\n", unit.log()),
            None if installed => format!(
                "The service is installed, but not running. `errand service install` starts it.\nUnit  {path}\nLog   {}\n",
                unit.log()
            ),
            None => "The service is not installed. `errand service install` installs it.\n".into(),
        });
        if let Some(other) = other {
            screen::print(&format!("A daemon that is not the service is running (pid {other}).\n"));
        }
    }
    Ok(if pid.is_some() { Exit::Done } else { Exit::Failed })
}

/// For `errand serve --replace`: stops the daemon that has the home, and says whether one answered.
pub async fn make_way(home: &Home) -> Result<bool> {
    // A daemon that works is not given up for one that cannot start.
    Config::load(&home.config())?;
    super::status::stop_daemon(home).await
}
