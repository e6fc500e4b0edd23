//! Running the binary's commands, with and without a terminal.

use super::daemon::Errand;
use super::wait::{poll, wait_for};
use rustix::process::{Pid, Signal};
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use tokio::sync::watch;

const BINARY: &str = env!("CARGO_BIN_EXE_errand");

/// A command that has not been started.
pub struct Cli<'a> {
    errand: &'a Errand,
    args: Vec<String>,
    input: Option<Vec<u8>>,
}

impl Errand {
    /// `errand ARGS`, in the work directory.
    pub fn cli(&self, args: &[&str]) -> Cli<'_> {
        Cli { errand: self, args: args.iter().map(|arg| arg.to_string()).collect(), input: None }
    }
}

impl Cli<'_> {
    pub fn piping(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    #[track_caller]
    pub fn run(self) -> Finished {
        self.spawn().finish()
    }

    /// Starts it with no terminal, not even the one that the tests run on.
    #[allow(unsafe_code)]
    pub fn spawn(self) -> Process {
        let mut command = self.command();
        // SAFETY: `setsid` is one system call, and allocates nothing.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        if self.input.is_some() {
            command.stdin(Stdio::piped());
        }
        Process::new(command.spawn().unwrap(), self.input)
    }

    /// Starts it on a terminal that has its stderr, and its stdin unless that is piped.
    pub fn on_terminal(self) -> Process {
        let (terminal, side) = pty_process::blocking::open().unwrap();
        terminal.resize(pty_process::Size::new(40, 200)).unwrap();
        let mut command = pty_process::blocking::Command::new(BINARY)
            .args(&self.args)
            .env_clear()
            .envs(&self.errand.env)
            .env("TERM", "xterm")
            .current_dir(&self.errand.work)
            .stdout(Stdio::piped());
        if self.input.is_some() {
            command = command.stdin(Stdio::piped());
        }
        let mut process = Process::new(command.spawn(side).unwrap(), self.input);
        process.keyboard = Some(terminal.as_fd().try_clone_to_owned().unwrap().into());
        process.stderr = Capture::of(terminal);
        process
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(BINARY);
        command.args(&self.args).env_clear().envs(&self.errand.env).current_dir(&self.errand.work);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

/// A child process, killed when dropped.
pub struct Process {
    child: Child,
    pub stdout: Capture,
    /// On a terminal, all that the screen shows.
    pub stderr: Capture,
    keyboard: Option<File>,
}

#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    /// It stays in our process group, so that Ctrl-C on the tests ends it too.
    pub(super) fn daemon(mut command: Command) -> Self {
        Self::new(command.spawn().unwrap(), None)
    }

    fn new(mut child: Child, input: Option<Vec<u8>>) -> Self {
        if let Some((mut stdin, input)) = child.stdin.take().zip(input) {
            std::thread::spawn(move || stdin.write_all(&input));
        }
        let stdout = Capture::of(child.stdout.take().unwrap());
        let stderr = child.stderr.take().map_or_else(|| Capture::of(std::io::empty()), Capture::of);
        Self { child, stdout, stderr, keyboard: None }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn press(&self, keys: &str) {
        self.keyboard.as_ref().expect("it has no terminal").write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for the next confirmation and types a line. Returns what was shown since the last.
    #[track_caller]
    pub fn confirm(&mut self, line: &str) -> String {
        let shown = self.stderr.wait_for("[y]es");
        self.press(&format!("{line}\n"));
        shown
    }

    /// Waits for its output to close as well, as a shell pipeline would.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        let (stdout, stderr) = (self.stdout.wait_for_end(), self.stderr.wait_for_end());
        let code = poll("the process to exit", || self.child.try_wait().unwrap()).code();
        Finished { code, stdout, stderr }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// All that has come out of a pipe or a terminal.
pub struct Capture {
    bytes: watch::Receiver<Vec<u8>>,
    seen: usize,
}

impl Capture {
    pub fn of(mut source: impl Read + Send + 'static) -> Self {
        let (sender, bytes) = watch::channel(Vec::new());
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = source.read(&mut buffer) {
                sender.send_modify(|bytes| bytes.extend(&buffer[..count]));
            }
        });
        Self { bytes, seen: 0 }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.borrow()).into()
    }

    /// Waits for the next occurrence of `text`, and returns all from the last one to its end.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        let start = self.seen;
        let end =
            |bytes: &[u8]| Some(start + memchr::memmem::find(&bytes[start..], text.as_bytes())? + text.len());
        drop(wait_for(&format!("{text:?}"), self.bytes.wait_for(|bytes| end(bytes).is_some())));
        let bytes = self.bytes.borrow();
        let Some(end) = end(&bytes) else {
            panic!("{text:?} never came in {}", String::from_utf8_lossy(&bytes))
        };
        self.seen = end;
        String::from_utf8_lossy(&bytes[start..end]).into()
    }

    #[track_caller]
    pub fn wait_for_end(&mut self) -> String {
        drop(wait_for("the output to end", self.bytes.wait_for(|_| false)));
        self.text()
    }
}
