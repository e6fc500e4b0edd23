//! A workbench for calling one tool directly, in scratch folders and with a real database.

use errand::engine::knowledge::Knowledge;
use errand::engine::tool::{Output, Plan};
use errand::home::Home;
use errand::tools::{CallContext, DynTool, ToolError};
use serde_json::Value;
use std::path::PathBuf;
use std::sync::Arc;

pub struct Workbench {
    pub cx: CallContext,
    _scratch: tempfile::TempDir,
}

impl Workbench {
    /// Needs a running actix system: mark the test `#[actix::test]`.
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let user = scratch.path().canonicalize().unwrap().join("user");
        let work_dir = user.join("work");
        std::fs::create_dir_all(&work_dir).unwrap();
        let home = Home::create(&user.join(".errand"), &user).unwrap();
        let env = [("PATH", std::env::var("PATH").unwrap()), ("HOME", user.display().to_string())];
        let cx = CallContext {
            session: "session".into(),
            run: "run".into(),
            origin: "api-test".into(),
            audience: Default::default(),
            account: Default::default(),
            work_dir: work_dir.into(),
            env: Arc::new(env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()),
            knowledge: Arc::new(Knowledge::default()),
            db: errand::actors::journal::start(&home.database()).unwrap(),
            home: Arc::new(home),
            output_bytes: 32768,
            progress: Arc::new(drop),
            cancel: Default::default(),
            cleared: None,
            delegate: None,
        };
        Self { cx, _scratch: scratch }
    }

    /// Writes a file, relative to the work directory, and the folders above it.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.cx.work_dir.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn plan(&self, tool: &dyn DynTool, args: Value) -> Result<Plan, ToolError> {
        tool.plan(&args, &self.cx)
    }

    /// Plans the call and runs it as if approved. The session learns what the result teaches.
    pub async fn call(&mut self, tool: &dyn DynTool, args: Value) -> Result<Output, ToolError> {
        tool.plan(&args, &self.cx)?;
        let output = tool.run(&args, &self.cx).await?;
        self.cx.knowledge.learn(tool.name(), &output);
        Ok(output)
    }
}
