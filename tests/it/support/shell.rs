//! `run_command` on a workbench, under a chosen sandbox.

use super::workbench::Workbench;
use errand::config::{SandboxBackend, SandboxConfig};
use errand::engine::tool::{Need, Output, Risk};
use errand::home::{Home, process_env};
use errand::protocol::Confirmation;
use errand::tools::DynTool;
use errand::tools::command::RunCommand;
use errand::tools::sandbox::{self, Protection};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Shell {
    pub bench: Workbench,
    pub config: SandboxConfig,
    /// Whether scripts ask for the network.
    pub network: bool,
}

impl Shell {
    /// Fails if the backend does not work here: a test that skipped would prove nothing.
    pub fn under(backend: SandboxBackend) -> Self {
        let config = SandboxConfig { backend, ..Default::default() };
        assert!(
            matches!(sandbox::protection(&config), Protection::Sandbox(_)),
            "{}",
            sandbox::describe(&config)
        );
        Self { bench: Workbench::new(), config, network: false }
    }

    pub fn sandboxed() -> [Self; 2] {
        [SandboxBackend::Bubblewrap, SandboxBackend::Landlock].map(Self::under)
    }

    pub fn unsandboxed() -> Self {
        Self {
            bench: Workbench::new(),
            config: SandboxConfig { enabled: false, ..Default::default() },
            network: false,
        }
    }

    /// Under each backend, and with the sandbox off.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::sandboxed().into_iter().chain([Self::unsandboxed()])
    }

    /// With the home and environment of whoever runs the tests, and so their rustup, pyenv or nvm.
    pub fn with_real_home(mut self) -> Self {
        let user = std::env::home_dir().unwrap().canonicalize().unwrap();
        self.bench.cx.home = Arc::new(Home { user, root: self.bench.cx.home.root.clone() });
        self.bench.cx.env = Arc::new(sandbox::command_env(&process_env(), &self.config));
        self
    }

    pub fn tool(&self) -> RunCommand {
        RunCommand::new(&self.config)
    }

    pub fn home(&self, path: &str) -> PathBuf {
        self.bench.cx.home.user.join(path).components().collect()
    }

    pub fn work(&self, path: &str) -> PathBuf {
        self.bench.cx.work_dir.join(path).components().collect()
    }

    /// Writes a file, relative to the user's home.
    pub fn put(&self, path: &str, content: &str) -> PathBuf {
        self.bench.write(self.home(path).to_str().unwrap(), content)
    }

    pub fn work_in(&mut self, dir: impl AsRef<Path>) {
        self.bench.cx.work_dir = dir.as_ref().into();
    }

    pub fn set_env(&mut self, name: &str, value: impl AsRef<Path>) {
        Arc::make_mut(&mut self.bench.cx.env).insert(name.into(), value.as_ref().display().to_string());
    }

    pub fn prepend_path(&mut self, folder: &Path) {
        self.set_env("PATH", format!("{}:{}", folder.display(), self.bench.cx.env["PATH"]));
    }

    /// Runs `script` as the user would: in the work directory, outside any sandbox.
    pub fn outside(&self, script: &str) -> String {
        let mut command = std::process::Command::new("sh");
        command
            .args(["-ec", script])
            .current_dir(&self.bench.cx.work_dir)
            .env_clear()
            .envs(&*self.bench.cx.env);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn confirmation(&self, args: Value) -> (Risk, Confirmation) {
        match self.bench.plan(&self.tool(), args).unwrap().need {
            Need::Approval(risk, confirmation) => (risk, confirmation),
            other => panic!("a command needs approval, not {other:?}"),
        }
    }

    /// Why the call is refused before anyone is asked.
    pub fn refusal(&self, args: Value) -> String {
        self.bench.plan(&self.tool(), args).unwrap_err().0
    }

    pub async fn call(&self, args: Value) -> Output {
        self.confirmation(args.clone());
        self.tool().run(&args, &self.bench.cx).await.unwrap()
    }

    pub async fn sh(&self, script: &str) -> Output {
        self.call(json!({"argv": ["sh", "-ec", script], "network": self.network})).await
    }

    /// The output of `script`, which must succeed.
    pub async fn ok(&self, script: &str) -> String {
        let output = self.sh(script).await;
        assert!(!output.is_error, "{:?}: `{script}` failed: {}", self.config, output.text);
        output.text
    }

    /// Each of `scripts` must start, and fail.
    pub async fn denied(&self, scripts: &[&str]) {
        for script in scripts {
            let output = self.sh(&format!("echo started; {script}")).await;
            let failed = output.is_error && output.text.starts_with("started\n");
            assert!(failed, "{:?}: `{script}` gave: {}", self.config, output.text);
        }
    }
}

/// This test binary, set to run only the tests whose names hold `filter`.
pub fn own_tests(filter: &str) -> std::process::Command {
    let mut command = std::process::Command::new("/proc/self/exe");
    command.args([filter, "--test-threads=1"]);
    command
}
