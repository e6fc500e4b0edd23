//! A server's process: starting it, keeping its last words, and ending it.

use super::Host;
use crate::config::SandboxConfig;
use crate::home::expand_tilde;
use crate::protocol::McpServer;
use crate::tools::process::{Launch, Process};
use crate::tools::sandbox;
use crate::{secrets, text};
use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::task::JoinHandle;
use tokio::time::timeout;

/// How long it has to exit once its input is closed, and again after `SIGTERM`.
const GRACE: Duration = Duration::from_secs(1);

/// More is kept than is shown, since half a secret would not be masked.
const KEPT_BYTES: usize = 32 << 10;
const SHOWN_BYTES: usize = 600;
const FULL_READ_PAUSE: Duration = Duration::from_millis(5);

pub struct Child {
    process: Process,
    last_words: JoinHandle<String>,
}

/// The process, its output and its input. Blocks until the program has been loaded.
pub fn start(server: &McpServer, host: &Host) -> Result<(Child, Receiver, Sender), String> {
    let expand = |path: &str| expand_tilde(Path::new(path), &host.home.user);
    // Never a work directory: `npx` and `python -m` would run what a model had written there.
    let dir = expand(server.cwd.as_deref().unwrap_or("~"));
    if !dir.is_dir() {
        return Err(format!("its folder {} does not exist", dir.display()));
    }
    let mut env = sandbox::command_env(&host.env, &SandboxConfig::default());
    env.extend(server.env.clone());
    let (program, arguments) = server.command.split_first().ok_or("it has no command")?;
    let mut launch = Launch::new(expand(program), &dir, &env);
    launch.command.args(arguments);
    spawn(launch).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound if program.contains('/') => format!("there is no program {program}"),
        io::ErrorKind::NotFound => {
            format!("`{program}` is not in the daemon's PATH. Give its full path, or set PATH in its `env`")
        }
        _ => format!("`{program}` cannot be run: {error}"),
    })
}

fn spawn(mut launch: Launch) -> io::Result<(Child, Receiver, Sender)> {
    let ((stdin, input), (output, stdout), (errors, stderr)) = (io::pipe()?, io::pipe()?, io::pipe()?);
    launch.command.stdin(Stdio::from(stdin)).stdout(stdout).stderr(stderr);
    let process = launch.spawn()?;
    let last_words = tokio::spawn(last_words(Receiver::from_owned_fd(errors.into())?));
    Ok((
        Child { process, last_words },
        Receiver::from_owned_fd(output.into())?,
        Sender::from_owned_fd(input.into())?,
    ))
}

/// Reads for as long as the server writes, since a full pipe would stop it.
async fn last_words(mut errors: Receiver) -> String {
    let mut kept = Vec::new();
    while let Ok(read @ 1..) = (&mut errors).take(KEPT_BYTES as u64).read_buf(&mut kept).await {
        kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
        kept.reserve(read * 2);
        if read > KEPT_BYTES / 8 {
            tokio::time::sleep(FULL_READ_PAUSE).await;
        }
    }
    text::tail(secrets::mask(&String::from_utf8_lossy(&kept)).trim(), SHOWN_BYTES).into()
}

impl Child {
    /// For a server whose input has been closed. Returns once it and all that it started are gone,
    /// with its status if it exited by itself, and the end of its standard error.
    pub async fn end(mut self) -> (Option<ExitStatus>, String) {
        let exited = timeout(GRACE, self.process.wait()).await;
        if exited.is_err() {
            self.process.terminate();
            if timeout(GRACE, self.process.wait()).await.is_err() {
                self.process.kill();
                let _ = self.process.wait().await;
            }
        }
        let last_words = timeout(GRACE, self.last_words).await;
        (exited.ok().and_then(Result::ok), last_words.ok().and_then(Result::ok).unwrap_or_default())
    }
}
