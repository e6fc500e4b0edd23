//! A schedule's check command: a `run_command` call like any other, with no model to make it.

use crate::actors::executor::{Owner, PlanCalls, RunCall};
use crate::actors::{Agent, unavailable};
use crate::engine::schedule::Checked;
use crate::engine::setup::Setup;
use crate::engine::tool::{Class, Invocation, Output};
use crate::engine::{CallScope, gate};
use crate::protocol::{Error, RunId, SessionId};
use serde_json::json;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

const TOOL: &str = "run_command";

/// Dropping the future kills the command.
pub(super) async fn run(
    agent: &Agent,
    (session, run): (&SessionId, &RunId),
    mut setup: Setup,
    line: &str,
) -> Result<Checked, Error> {
    let mandate = setup.mandate.get_or_insert_default();
    mandate.tools = vec![TOOL.into()];
    let args = Arc::new(json!({"argv": ["sh", "-c", line], "network": mandate.network}));
    let call =
        Invocation { index: 0, call_id: "check".into(), tool: TOOL.into(), args, class: Class::Changing };
    let (setup, cancel, executor) = (Arc::new(setup), CancellationToken::new(), &agent.services.executor);
    let _kill = cancel.clone().drop_guard();
    let owner = || {
        let (knowledge, spent) = Default::default();
        let scope = CallScope {
            run: run.clone(),
            setup: setup.clone(),
            knowledge,
            origin: "schedule-check".into(),
            author: None,
            spent,
        };
        Owner { session: session.clone(), scope, cancel: cancel.clone(), span: tracing::Span::current() }
    };
    let plans = executor.send(PlanCalls(owner(), vec![call.clone()])).await.map_err(unavailable)?;
    let planned = match plans.into_iter().next().ok_or_else(|| unavailable(()))? {
        Ok(planned) => planned,
        Err(why) => return Ok(Checked::Failed(why)),
    };
    if !gate::allows(&setup, TOOL) || gate::question(&planned, setup.permissions, None).is_some() {
        return Ok(Checked::Failed("commands cannot run unasked here. See `errand status`.".into()));
    }
    let request = RunCall {
        owner: owner(),
        call,
        cleared: planned.plan.need,
        progress: Arc::new(drop),
        delegate: None,
    };
    Ok(judge(executor.send(request).await.map_err(unavailable)?))
}

/// Exit code 1 is no failure: it is how `grep` says that nothing matched, and `diff` that something differs.
fn judge(output: Output) -> Checked {
    match crate::tools::command::printed(&output) {
        Some((0 | 1, text)) if text.trim().is_empty() => Checked::Quiet,
        Some((0 | 1, text)) => Checked::Printed(text.trim_end().into()),
        _ => Checked::Failed(crate::text::tail(&output.text, 600).into()),
    }
}
