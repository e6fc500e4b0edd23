//! What a tool call is given besides its arguments.

use super::ToolError;
use crate::engine::budget::Account;
use crate::engine::knowledge::Knowledge;
use crate::engine::setup::Audience;
use crate::engine::tool::Need;
use crate::home::{Env, Home};
use crate::protocol::{Grant, Origin, RunId, SessionId};
use crate::store::Db;
use std::path::Path;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

/// Shows text to the people watching while the call runs. The model never sees it.
pub type Progress = Arc<dyn Fn(String) + Send + Sync>;

#[derive(Clone)]
pub struct CallContext {
    pub session: SessionId,
    pub run: RunId,
    pub origin: Origin,
    pub audience: Audience,
    /// Whose budgets a call that is paid for counts against.
    pub account: Account,
    /// Absolute, with links resolved.
    pub work_dir: Arc<Path>,
    /// The variables that commands get, already cut down to the allow-list.
    pub env: Arc<Env>,
    pub knowledge: Arc<Knowledge>,
    pub home: Arc<Home>,
    pub db: Db,
    /// `limits.tool_output_bytes`. Longer text is cut, so a tool that pages stays within it.
    pub output_bytes: usize,
    pub progress: Progress,
    /// Set when the call has timed out or was cancelled.
    pub cancel: CancellationToken,
    /// What the call needed when the gate let it through. `None` while it is being planned.
    pub cleared: Option<Arc<Need>>,
    /// For a call that starts a subagent, or is about schedules.
    pub delegate: Option<Arc<dyn super::long_work::Delegate>>,
}

impl CallContext {
    /// Refuses a call that has come to need more than the gate cleared, as when another process
    /// has swapped a file for a link since it was planned.
    pub fn check_cleared(&self, need: &Need) -> Result<(), ToolError> {
        match (need, self.cleared.as_deref()) {
            (Need::Nothing, _) | (_, None) => Ok(()),
            (Need::Approval(_, now), Some(Need::Approval(_, then)))
                if now.details.iter().all(|line| then.details.contains(line)) =>
            {
                Ok(())
            }
            _ => Err(ToolError::new(
                "A path changed after the call was checked, so it did not run. Call it again.",
            )),
        }
    }

    /// A grant for `tool`, bound to this work directory and to `scope`.
    pub fn grant(&self, tool: &str, scope: String) -> Grant {
        Grant { tool: tool.into(), dir: self.work_dir.to_string_lossy().into(), scope }
    }
}
