//! The real binary, with a cleared environment and a scratch home that it cannot outlive.

use super::model::{Model, Reply};
use super::process::Process;
use super::wait::poll;
use rustix::process::{Pid, Signal};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const READY: &str = "Errand is listening on ";

pub struct Errand {
    /// `HOME`
    pub user: PathBuf,
    /// `ERRAND_HOME`
    pub home: PathBuf,
    /// The work directory of messages and commands.
    pub work: PathBuf,
    /// `http://127.0.0.1:PORT`, which changes with every start.
    pub url: String,
    /// The whole environment of whatever is started next.
    pub env: BTreeMap<String, String>,
    config: toml::Table,
    daemon: Option<Process>,
    _scratch: tempfile::TempDir,
}

/// A daemon whose one model follows this script.
pub fn start(script: impl IntoIterator<Item = Reply>) -> (Errand, Model) {
    start_with("", script)
}

/// The same, with more configuration. Keys before its first table belong to the model.
pub fn start_with(config: &str, script: impl IntoIterator<Item = Reply>) -> (Errand, Model) {
    let (mut errand, model) = install_with(config, script);
    errand.serve();
    (errand, model)
}

/// Like [`start`], but no daemon runs yet.
pub fn install(script: impl IntoIterator<Item = Reply>) -> (Errand, Model) {
    install_with("", script)
}

pub fn install_with(config: &str, script: impl IntoIterator<Item = Reply>) -> (Errand, Model) {
    let model = Model::start(script);
    let mut errand = Errand::new();
    errand.configure(&(model.config("mock") + config));
    (errand, model)
}

impl Errand {
    /// An installation with no model. It listens on a free port, and retries without waiting.
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let user = scratch.path().canonicalize().unwrap().join("user");
        let (home, work) = (user.join("errand-home"), user.join("work"));
        std::fs::create_dir_all(&work).unwrap();
        let env = [
            ("PATH", "/usr/local/bin:/usr/bin:/bin"),
            ("HOME", user.to_str().unwrap()),
            ("ERRAND_HOME", home.to_str().unwrap()),
            ("ERRAND_DETECT_URLS", ""),
        ];
        let env = env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let (url, config) = Default::default();
        let mut errand = Self { user, home, work, url, env, config, daemon: None, _scratch: scratch };
        errand.configure("server.listen = '127.0.0.1:0'\nretry.rate_limit_waits_s = [0, 0, 0]");
        errand
    }

    /// Merges this into `config.toml`. Models are added; other values are replaced.
    pub fn configure(&mut self, config: &str) {
        merge(&mut self.config, config.parse().unwrap());
        self.write(self.home.join("config.toml"), self.config.to_string());
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.insert(name.into(), value.into());
    }

    /// Starts `errand serve`, and waits until it listens.
    #[track_caller]
    pub fn serve(&mut self) {
        assert!(self.daemon.is_none(), "the daemon is already running");
        let daemon = self.daemon.insert(Process::daemon(self.cli(&["serve"]).command()));
        let line = daemon.stdout.wait_for("\n");
        self.url = line.trim_end().strip_prefix(READY).unwrap_or_else(|| panic!("it said {line:?}")).into();
    }

    /// Signals the daemon and waits for its exit code.
    pub fn stop_with(&mut self, signal: Signal) -> Option<i32> {
        self.daemon().signal(signal);
        self.wait_for_exit()
    }

    pub fn wait_for_exit(&mut self) -> Option<i32> {
        self.daemon.take().expect("the daemon is not running").finish().code
    }

    /// `kill -9`
    pub fn kill(&mut self) {
        self.stop_with(Signal::KILL);
    }

    #[track_caller]
    pub fn kill_and_restart(&mut self) {
        self.kill();
        self.serve();
    }

    pub fn daemon(&self) -> &Process {
        self.daemon.as_ref().expect("the daemon is not running")
    }

    /// What `errand status --json` says, if a daemon runs.
    pub fn status(&self) -> Option<Value> {
        let status = self.cli(&["status", "--json"]).run();
        serde_json::from_str(&status.stdout).ok().filter(|_| status.code == Some(0))
    }

    pub fn token(&self) -> String {
        self.env
            .get("ERRAND_TOKEN")
            .cloned()
            .unwrap_or_else(|| self.read(self.home.join("token")).trim().into())
    }

    /// Writes a file, relative to the work directory, and the folders above it.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.work.join(path)).unwrap()
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.work.join(path).exists()
    }

    /// Makes a folder beside the work directory.
    pub fn folder(&self, name: &str) -> PathBuf {
        std::fs::create_dir_all(self.user.join(name)).unwrap();
        self.user.join(name)
    }

    /// The files of Errand's home that hold this text.
    pub fn files_holding(&self, text: &str) -> Vec<PathBuf> {
        let all = ignore::WalkBuilder::new(&self.home).standard_filters(false).build();
        let holds = |bytes: Vec<u8>| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
        all.flatten()
            .map(|entry| entry.into_path())
            .filter(|path| std::fs::read(path).is_ok_and(holds))
            .collect()
    }

    pub fn database(&self) -> rusqlite::Connection {
        let read_only = rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY;
        rusqlite::Connection::open_with_flags(self.home.join("errand.db"), read_only).unwrap()
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        if let Some(daemon) = self.daemon.take() {
            if std::thread::panicking() {
                eprintln!("--- the daemon's log:\n{}", errand::text::tail(&daemon.stderr.text(), 4000));
            }
        } else if let Some(status) = self.status() {
            // A command started this one, so it is not our child.
            let pid = Pid::from_raw(status["pid"].as_i64().unwrap() as i32).unwrap();
            rustix::process::kill_process(pid, Signal::KILL).unwrap();
            poll("the daemon to die", || self.status().is_none().then_some(()));
        }
    }
}

fn merge(into: &mut toml::Table, from: toml::Table) {
    for (key, value) in from {
        match (into.get_mut(&key), value) {
            (Some(toml::Value::Table(ours)), toml::Value::Table(theirs)) => merge(ours, theirs),
            (Some(toml::Value::Array(ours)), toml::Value::Array(theirs)) if key == "models" => {
                ours.extend(theirs)
            }
            (_, value) => drop(into.insert(key, value)),
        }
    }
}
