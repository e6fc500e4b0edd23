//! A command that runs until the test releases it, and shows when its processes start and end.
//!
//! It works through named pipes in the work directory: a sandbox hides process ids, and cuts off sockets.

use super::daemon::Errand;
use super::model::{Reply, call};
use super::process::Capture;
use serde_json::{Value, json};
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

pub struct Tether {
    folder: PathBuf,
    /// Every process of the command holds the other end.
    alive: Capture,
}

impl Tether {
    /// Each start adds a line to the file `starts`. The pipeline gives the command grandchildren.
    pub fn args() -> Value {
        json!({"argv": ["sh", "-c", "echo started >> starts; exec 3> alive; (echo up >&3; cat go) | cat"]})
    }

    pub fn call() -> Reply {
        call("run_command", Self::args())
    }

    pub fn new(errand: &Errand) -> Self {
        let folder = errand.work.clone();
        let made = std::process::Command::new("mkfifo").args(["alive", "go"]).current_dir(&folder).status();
        assert!(made.unwrap().success());
        Self { alive: Capture::of(Pipe(folder.join("alive"), None)), folder }
    }

    #[track_caller]
    pub fn wait_for_start(&mut self) {
        self.alive.wait_for("up");
    }

    /// Lets the command print `text` and end.
    pub fn release(&self, text: &'static str) {
        let go = self.folder.join("go");
        std::thread::spawn(move || std::fs::write(go, text));
    }

    /// Waits until the last of its processes is gone.
    #[track_caller]
    pub fn wait_for_end(&mut self) {
        self.alive.wait_for_end();
    }
}

impl Drop for Tether {
    /// Opening a pipe for both reading and writing frees whoever waits at either end.
    fn drop(&mut self) {
        for pipe in ["alive", "go"] {
            drop(File::options().read(true).write(true).open(self.folder.join(pipe)));
        }
    }
}

/// A named pipe that is opened at the first read, since opening one waits for a writer.
struct Pipe(PathBuf, Option<File>);

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.1 {
            Some(file) => file.read(buffer),
            None => self.1.insert(File::open(&self.0)?).read(buffer),
        }
    }
}
