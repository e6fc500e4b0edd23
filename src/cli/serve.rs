//! `errand serve`: the daemon itself.

use super::{CliError, Exit, Result, service};
use crate::daemon::{self, Launch, StartError};
use crate::home::Home;
use crate::logs;
use std::time::Duration;

/// A terminal may start another daemon between the end of one and the start of this.
const REPLACE_ATTEMPTS: usize = 50;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  errand serve
  RUST_LOG=debug errand serve --log-format json")]
pub struct Serve {
    /// The form of log lines; RUST_LOG filters them
    #[arg(long, value_enum, default_value = "text")]
    log_format: logs::Format,
    /// Log only to the files in Errand's home, and not to stderr too
    #[arg(long)]
    quiet: bool,
    /// Take over from a daemon that runs already; its unfinished runs resume here
    #[arg(long)]
    replace: bool,
    #[arg(long, hide = true)]
    detached: bool,
}

impl Serve {
    pub fn run(self, home: &Home) -> Result<Exit> {
        let launch = match (self.detached, self.quiet) {
            (true, _) => Launch::Detached,
            (false, true) => Launch::Quiet,
            (false, false) => Launch::Foreground,
        };
        if self.detached {
            // Leaves the terminal's session, so that closing it does not hang the daemon up.
            let _ = rustix::process::setsid();
        }
        let mut attempts = 0;
        loop {
            match daemon::serve(home.clone(), launch, self.log_format) {
                Ok(()) => return Ok(Exit::Done),
                Err(StartError::AlreadyRunning(_)) if self.detached => return Ok(Exit::HomeTaken),
                Err(StartError::AlreadyRunning(_)) if self.replace && attempts < REPLACE_ATTEMPTS => {
                    attempts += 1;
                    if !super::runtime()?.block_on(service::make_way(home))? {
                        // One that is still starting holds the home, and has no socket yet.
                        std::thread::sleep(Duration::from_millis(100));
                    }
                }
                Err(error) => return Err(CliError::Other(error.to_string())),
            }
        }
    }
}
