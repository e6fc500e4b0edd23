//! `subagents`, the two background tools, and `background_jobs`.

use super::{CallContext, DynTool, Tool, ToolError};
use crate::engine::jobs::JobAction;
use crate::engine::tool::{Class, Need, Output, Plan, Risk, Touches};
use crate::protocol::{Confirmation, WorkRequest};
use futures_util::future::LocalBoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::time::Duration;

/// What a call can have the agent do for its run.
pub trait Delegate: Send + Sync {
    /// Runs a task in a child session, or attaches to the one that this very call started before.
    /// `work_dir` is resolved, and stands in place of the task's own.
    fn run(&self, task: Task, work_dir: PathBuf) -> LocalBoxFuture<'static, Result<Output, ToolError>>;

    /// Answers in plain text.
    fn schedules(&self, request: WorkRequest) -> LocalBoxFuture<'static, Result<String, ToolError>>;
}

pub struct Subagents;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Task {
    /// All that it needs to know: it sees nothing of this conversation
    #[schemars(length(min = 1))]
    pub task: String,
    /// provider/model; default: as this run
    pub model: Option<String>,
    #[serde(default)]
    pub exclude_tools: Vec<String>,
    work_dir: Option<String>,
}

impl Task {
    /// The directory, and what working in it needs.
    fn place(&self, cx: &CallContext) -> Result<(PathBuf, Need), ToolError> {
        let Some(named) = self.work_dir.as_deref().filter(|named| !named.is_empty()) else {
            return Ok((cx.work_dir.to_path_buf(), Need::Nothing));
        };
        let (dir, guard) = super::files::directory(named, cx)?;
        let need = guard.map(|why| {
            let (summary, grant) = (
                format!("Let a subagent work in {dir:?}"),
                cx.grant(<Subagents as Tool>::NAME, format!("work in {dir:?}")),
            );
            let details = vec![format!("{dir:?} {why}. The subagent has this run's permissions there.")];
            Need::Approval(Risk::Wide, Confirmation { summary, details, diff: None, grant: Some(grant) })
        });
        Ok((dir, need.unwrap_or_default()))
    }
}

impl Tool for Subagents {
    type Args = Task;
    const NAME: &'static str = "subagents";
    const DESCRIPTION: &'static str = "Give a task to a subagent with a fresh context, and get its answer. Several calls in one reply run in parallel.";
    const CLASS: Class = Class::Agent;

    fn plan(&self, args: &Task, cx: &CallContext) -> Result<Plan, ToolError> {
        Ok(Plan { title: args.task.clone(), need: args.place(cx)?.1, touches: Touches::Anything })
    }

    async fn run(&self, args: Task, cx: &CallContext) -> Result<Output, ToolError> {
        let delegate =
            cx.delegate.clone().ok_or_else(|| ToolError::new("This run cannot start subagents."))?;
        let cx = cx.clone();
        let placed = super::blocking(move || {
            let (dir, need) = args.place(&cx)?;
            cx.check_cleared(&need).map(|()| (args, dir))
        });
        let (args, dir) = placed.await?;
        delegate.run(args, dir).await
    }

    /// It may wait a day for a person. Rounds and budgets bound it.
    fn timeout(&self, _: &Task) -> Option<Duration> {
        Some(Duration::MAX)
    }
}

/// Another tool, run in the background: the same plan, gate and grants, and two more arguments.
pub struct Background {
    name: &'static str,
    description: &'static str,
    class: Class,
    /// Arguments that differ from the foreground's where they are left out.
    defaults: Value,
    inner: Box<dyn DynTool>,
}

impl Background {
    pub fn command(command: impl DynTool + 'static) -> Self {
        let description = "Like run_command, but returns at once; you get a report when it ends (within an hour), even after this run.";
        Self {
            name: "background_command",
            description,
            class: Class::Background,
            defaults: json!({"timeout_s": 3600}),
            inner: Box::new(command),
        }
    }

    pub fn subagents() -> Self {
        let description =
            "Like subagents, but returns at once; you get its answer as a report, even after this run.";
        Self {
            name: "background_subagents",
            description,
            class: Class::BackgroundAgent,
            defaults: json!({}),
            inner: Box::new(Subagents),
        }
    }

    fn inner_args(&self, args: &Value) -> Value {
        let all = [&self.defaults, args].into_iter().filter_map(Value::as_object).flatten();
        all.filter(|(name, _)| !matches!(name.as_str(), "objective" | "next"))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }
}

impl DynTool for Background {
    fn name(&self) -> &str {
        self.name
    }

    fn description(&self) -> &str {
        self.description
    }

    fn schema(&self) -> Value {
        let mut schema = self.inner.schema();
        for (name, description) in
            [("objective", "What this work is for"), ("next", "What to do with its report")]
        {
            schema["properties"][name] =
                json!({"type": "string", "minLength": 1, "maxLength": 4000, "description": description});
            schema["required"].as_array_mut().into_iter().for_each(|required| required.push(name.into()));
        }
        if self.defaults.get("timeout_s").is_some() {
            schema["properties"]["timeout_s"]["description"] = "Default and at most 3600".into();
        }
        schema
    }

    fn class(&self, _: &Value) -> Class {
        self.class
    }

    fn is_listed(&self) -> bool {
        true
    }

    fn timeout(&self, args: &Value) -> Option<Duration> {
        self.inner.timeout(&self.inner_args(args))
    }

    fn plan(&self, args: &Value, cx: &CallContext) -> Result<Plan, ToolError> {
        let mut plan = self.inner.plan(&self.inner_args(args), cx)?;
        if let Need::Approval(_, confirmation) = &mut plan.need {
            confirmation.details.push("In the background: it may go on after this run.".into());
        }
        Ok(plan)
    }

    fn run<'a>(
        &'a self,
        args: &'a Value,
        cx: &'a CallContext,
    ) -> LocalBoxFuture<'a, Result<Output, ToolError>> {
        Box::pin(async move { self.inner.run(&self.inner_args(args), cx).await })
    }
}

pub struct Jobs;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JobsArgs {
    action: Action,
    id: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    List,
    Tail,
    Stop,
}

impl Tool for Jobs {
    type Args = JobsArgs;
    const NAME: &'static str = "background_jobs";
    const DESCRIPTION: &'static str =
        "List this session's background jobs, show the last output of one, or stop one.";
    const CLASS: Class = Class::Inward;

    fn plan(&self, args: &JobsArgs, _: &CallContext) -> Result<Plan, ToolError> {
        let id = || args.id.clone().ok_or_else(|| ToolError::new("tail and stop need the job's id."));
        let action = match args.action {
            Action::List => JobAction::List,
            Action::Tail => JobAction::Tail(id()?),
            Action::Stop => JobAction::Stop(id()?),
        };
        Ok(Plan { need: Need::Jobs(action), ..Plan::default() })
    }

    /// The session has the jobs, so it gives the result itself.
    async fn run(&self, _: JobsArgs, _: &CallContext) -> Result<Output, ToolError> {
        Err(ToolError::new("The session was not asked."))
    }
}
