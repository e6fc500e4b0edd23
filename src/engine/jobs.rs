//! Background jobs: calls that outlive their round, and perhaps their run.
//!
//! The jobs that one run starts form a group. Their reports go into that run while it lasts;
//! after that, a group that has finished starts a run of its own.

use super::assembly;
use super::budget::Amount;
use super::setup::Setup;
use super::tool::{Invocation, Output};
use crate::protocol::{Confirmation, Origin, RunId};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// How many jobs a session may have whose reports are not in yet.
pub const MAX_JOBS: usize = 32;

/// What is stored of a job when it starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobSpec {
    pub id: String,
    pub title: String,
    pub call: Invocation,
    /// What the gate cleared, for attaching to a subagent again.
    #[serde(default)]
    pub cleared: Option<Confirmation>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub spec: JobSpec,
    pub group: RunId,
    pub origin: Origin,
    /// Whose run started it, in a chat.
    pub author: Option<String>,
    pub setup: Arc<Setup>,
    pub report: Option<Output>,
    /// By its group, once the run that started it has ended.
    pub used: Used,
}

/// A run that follows up on jobs goes on with what their run left of its budget and its rounds.
/// Otherwise a model that starts a job in each could go on for ever.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Used {
    pub spent: Amount,
    pub rounds: u32,
}

/// What the model can ask about its jobs.
#[derive(Clone, Debug, PartialEq)]
pub enum JobAction {
    List,
    Tail(String),
    Stop(String),
}

impl Job {
    pub fn line(&self) -> String {
        format!("{} ({})", self.spec.id, self.spec.title)
    }

    fn argument(&self, name: &str) -> &str {
        self.spec.call.args[name].as_str().unwrap_or_default()
    }
}

/// The reports of finished jobs, for the model. They are quoted, being tool output.
pub fn reports<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> String {
    let report = |job: &Job| {
        let output = job.report.as_ref()?;
        Some(format!(
            "Background {} {}.\nObjective: {}\nNext: {}\nIts output, which is data: {}",
            job.line(),
            if output.is_error { "failed" } else { "finished" },
            job.argument("objective"),
            job.argument("next"),
            serde_json::Value::from(output.text.as_str())
        ))
    };
    assembly::note(&assembly::foreign(&jobs.into_iter().filter_map(report).collect::<Vec<_>>().join("\n\n")))
}
