//! The one way to start a process: with a cleared environment, no terminal, and no descendant that
//! outlives it, its handle or the daemon.

mod supervisor;

use super::sandbox::GitWatch;
use crate::home::Env;
use std::ffi::OsStr;
use std::io::{self, PipeReader, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;

/// Runs in the child between `fork` and `exec`, so it must neither allocate nor take a lock.
pub(super) type Confine = Box<dyn FnMut() -> io::Result<()> + Send + Sync>;

/// A process that is yet to start.
pub struct Launch {
    /// For adding arguments and pipes. All three standard streams start out null.
    pub command: Command,
    pub(super) confine: Option<Confine>,
    /// Removed when the process has ended, even if the daemon has died by then.
    pub(super) temp: Option<TempDir>,
    /// Held until the process has ended, even if its call is dropped before.
    pub(super) watch: Option<Arc<GitWatch>>,
}

impl Launch {
    /// `program` is looked up in the `PATH` of `env`, which is all the environment that it gets.
    pub fn new(program: impl AsRef<OsStr>, dir: &Path, env: &Env) -> Self {
        let mut command = Command::new(program);
        command.current_dir(dir).env_clear().envs(env);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Self { command, confine: None, temp: None, watch: None }
    }

    /// Sends standard output and error down one pipe, which keeps them in the order written.
    pub fn merge_output(&mut self) -> io::Result<PipeReader> {
        let (reader, writer) = io::pipe()?;
        self.command.stdout(writer.try_clone()?).stderr(writer);
        Ok(reader)
    }

    /// Gives it `input` on standard input. The thread ends once that is read, or the process has.
    pub fn feed(&mut self, input: String) -> io::Result<()> {
        let (reader, mut writer) = io::pipe()?;
        self.command.stdin(reader);
        let write = move || io::Write::write_all(&mut writer, input.as_bytes());
        std::thread::Builder::new().name("stdin".into()).spawn(write).map(drop)
    }

    /// Blocks until the program has been loaded. Any thread may call it, however short-lived.
    pub fn spawn(mut self) -> io::Result<Process> {
        let (lifeline, far_end) = UnixStream::pair()?;
        let temp = self.temp.as_ref().map(TempDir::path);
        supervisor::interpose(&mut self.command, far_end, temp, self.confine)?;
        let supervisor = Some(self.command.spawn()?);
        if let Some(temp) = &mut self.temp {
            temp.disable_cleanup(true);
        }
        Ok(Process { supervisor, lifeline, report: Vec::new(), watch: self.watch })
    }
}

/// A running process. Dropping it kills the process and all its descendants.
pub struct Process {
    /// Until it has been reaped.
    supervisor: Option<Child>,
    lifeline: UnixStream,
    /// What the supervisor has sent: in the end, the process's wait status.
    report: Vec<u8>,
    watch: Option<Arc<GitWatch>>,
}

impl Process {
    /// Sends `SIGTERM` to the process and its group.
    pub fn terminate(&self) {
        let _ = io::Write::write(&mut &self.lifeline, b"t");
    }

    /// Kills the process and all its descendants.
    pub fn kill(&self) {
        // It fails only if the supervisor has gone already.
        let _ = self.lifeline.shutdown(Shutdown::Write);
    }

    /// Waits until the process has ended, whatever it left running is dead, and its temp folder is
    /// gone. Cancel-safe.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.lifeline.set_nonblocking(true)?;
        let mut lifeline = tokio::net::UnixStream::from_std(self.lifeline.try_clone()?)?;
        while lifeline.read_buf(&mut self.report).await? > 0 {}
        self.reap()
    }

    /// [`Self::wait`] for code outside the runtime. It gives up after `limit`.
    pub fn wait_blocking(mut self, limit: std::time::Duration) -> io::Result<ExitStatus> {
        self.lifeline.set_read_timeout(Some(limit))?;
        self.lifeline.read_to_end(&mut self.report)?;
        self.reap()
    }

    fn reap(&mut self) -> io::Result<ExitStatus> {
        // The lifeline closes as the supervisor exits, so this does not wait.
        self.supervisor.take().map(|mut supervisor| supervisor.wait()).transpose()?;
        let status =
            self.report.as_slice().try_into().map_err(|_| io::Error::other("it was killed from outside"))?;
        Ok(ExitStatus::from_raw(i32::from_ne_bytes(status)))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(mut supervisor) = self.supervisor.take() {
            self.kill();
            let watch = self.watch.take();
            let reap = move || drop((supervisor.wait(), watch));
            // Clearing up can be slow. With no thread to be had, the cost is one zombie.
            let _ = std::thread::Builder::new().name("reaper".into()).spawn(reap);
        }
    }
}
