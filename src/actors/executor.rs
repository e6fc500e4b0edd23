//! The tool executor: plans calls and runs them, one request for each call, all side by side.
//!
//! Whatever a tool does wrong ends here as that call's result: an error, a panic, a timeout, too
//! much output or a secret in it.

mod lanes;

use crate::config::{Config, SandboxConfig};
use crate::engine::CallScope;
use crate::engine::setup::Setup;
use crate::engine::tool::{Invocation, Need, Output, Planned};
use crate::home::{Env, Home};
use crate::protocol::{Confirmation, Display, SessionId};
use crate::store::{self, Db};
use crate::tools::long_work::Delegate;
use crate::tools::memory::Lessons;
use crate::tools::{self, CallContext, Progress, Registry, ToolError, sandbox};
use crate::{secrets, text};
use actix::prelude::*;
use futures_util::FutureExt;
use lanes::Lanes;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

const TITLE_BYTES: usize = 200;
const CRASHED: &str = "The tool crashed. This is a fault in Errand; try another way.";

pub struct Executor {
    registry: Arc<Registry>,
    home: Arc<Home>,
    db: Db,
    /// What commands get where the caller brought no shell of its own.
    env: Arc<Env>,
    timeout: Duration,
    output_bytes: usize,
    lessons: Lessons,
    lanes: Arc<Lanes>,
}

/// Whose calls they are. Dropping a request does not stop its handler, so `cancel` does.
pub struct Owner {
    pub session: SessionId,
    pub scope: CallScope,
    pub cancel: CancellationToken,
    pub span: tracing::Span,
}

#[derive(Message)]
#[rtype("Vec<Result<Planned, String>>")]
pub struct PlanCalls(pub Owner, pub Vec<Invocation>);

#[derive(Message)]
#[rtype("Output")]
pub struct RunCall {
    pub owner: Owner,
    pub call: Invocation,
    pub cleared: Need,
    pub progress: Progress,
    pub delegate: Option<Arc<dyn Delegate>>,
}

impl Actor for Executor {
    type Context = Context<Self>;
}

impl Executor {
    pub fn new(registry: Arc<Registry>, home: Arc<Home>, db: Db, config: &Config, env: &Env) -> Self {
        let (timeout, output_bytes) = (config.limits.tool_timeout_s.0, config.limits.tool_output_bytes.0);
        Self {
            registry,
            home,
            db,
            env: Arc::new(sandbox::command_env(env, &config.sandbox)),
            timeout,
            output_bytes,
            lessons: Lessons::default(),
            lanes: Arc::new(Lanes::new()),
        }
    }

    fn context(&self, Owner { session, scope, cancel, .. }: Owner, progress: Progress) -> CallContext {
        let env = scope.setup.shell.as_ref().map_or_else(
            || self.env.clone(),
            |shell| {
                let extras = self.env.iter().filter(|(name, _)| !sandbox::is_standard_variable(name));
                let all = extras.chain(&scope.setup.shell_extras).chain(shell);
                Arc::new(all.map(|(name, value)| (name.clone(), value.clone())).collect())
            },
        );
        CallContext {
            session,
            run: scope.run,
            origin: scope.origin,
            audience: scope.setup.audience,
            account: scope.setup.account(scope.spent),
            work_dir: scope.setup.work_dir.as_path().into(),
            env,
            knowledge: scope.knowledge,
            home: self.home.clone(),
            db: self.db.clone(),
            output_bytes: self.output_bytes,
            progress,
            cancel: cancel.child_token(),
            cleared: None,
            delegate: None,
        }
    }
}

/// A terminal's variables that commands may have: those that may be journalled, and the others.
pub fn split_shell(shell: &Env, config: &SandboxConfig) -> (Env, Env) {
    let allowed = sandbox::command_env(shell, config);
    secrets::learn_from_variables(&allowed);
    allowed.into_iter().partition(|(name, _)| sandbox::is_standard_variable(name))
}

impl Handler<PlanCalls> for Executor {
    type Result = ResponseFuture<Vec<Result<Planned, String>>>;

    fn handle(&mut self, PlanCalls(owner, calls): PlanCalls, _: &mut Context<Self>) -> Self::Result {
        let lessons = self.lessons.for_run(&owner.scope.setup);
        let setup = owner.scope.setup.clone();
        let (cx, registry, timeout) =
            (self.context(owner, Arc::new(drop)), self.registry.clone(), self.timeout);
        let (count, give_up) = (calls.len(), cx.cancel.clone().drop_guard());
        let (planned, context) = (calls.clone(), cx.clone());
        let (known, names): (_, Vec<_>) =
            (registry.clone(), calls.iter().map(|call| call.tool.clone()).collect());
        let plans = tools::blocking(move || {
            let guarded = |call| {
                catch_unwind(AssertUnwindSafe(|| plan(&registry, call, &setup, &cx)))
                    .unwrap_or_else(|_| Err(ToolError::new(CRASHED)))
            };
            Ok(calls
                .iter()
                .map(|call| guarded(call).map_err(|error| tools::output::cut(error.0, &cx)))
                .collect())
        });
        let lanes = self.lanes.clone();
        Box::pin(async move {
            let _give_up = give_up;
            let plans = async {
                let arrival = known.arrival(|prefix| names.iter().any(|name| name.starts_with(prefix)));
                within(timeout, arrival.map(Ok)).await?;
                let _turn = lanes.planning().await;
                within(timeout, plans).await
            };
            let mut plans = plans.await.unwrap_or_else(|error| vec![Err(error.0); count]);
            for (call, plan) in planned.iter().zip(&mut plans) {
                if let (Some(lessons), Err(error)) = (&lessons, plan) {
                    let output = Output::error(std::mem::take(error));
                    *error = lessons.observe(call, Instant::now(), output, &context).await.text;
                }
            }
            plans
        })
    }
}

fn plan(
    registry: &Registry,
    call: &Invocation,
    setup: &Setup,
    cx: &CallContext,
) -> Result<Planned, ToolError> {
    if !cx.work_dir.is_dir() {
        return Err(ToolError(format!("The work directory {} no longer exists.", cx.work_dir.display())));
    }
    let entry = registry.get(&call.tool).map_err(ToolError)?;
    // The tool may have arrived, or changed, since the engine checked the call.
    entry.validate(&call.args).map_err(ToolError)?;
    let mut plan = entry.tool.plan(&call.args, cx)?;
    plan.title = text::brief(&secrets::mask(&plan.title), TITLE_BYTES);
    let mut granted = false;
    if let Need::Approval(_, Confirmation { summary, details, diff, grant }) = &mut plan.need {
        std::iter::once(summary).chain(details).chain(diff).for_each(secrets::mask_in_place);
        // A grant is stored and shown, so one that holds a secret is not offered.
        grant.take_if(|grant| secrets::mask(&grant.scope) != grant.scope);
        if let Some(grant) = grant {
            granted = cx.db.read_blocking(|db| store::grants::exists(db, grant))?;
        }
    }
    if let Some(mandate) = &setup.mandate {
        granted = tools::schedules::covers(mandate, call, &plan.need, cx);
    }
    Ok(Planned { plan, granted })
}

impl Handler<RunCall> for Executor {
    type Result = ResponseFuture<Output>;

    fn handle(
        &mut self,
        RunCall { owner, call, cleared, progress, delegate }: RunCall,
        _: &mut Context<Self>,
    ) -> Self::Result {
        let span = tracing::info_span!(parent: &owner.span, "tool_call", tool = call.tool.as_str());
        let lessons = self.lessons.for_run(&owner.scope.setup);
        let cx = CallContext { cleared: Some(Arc::new(cleared)), delegate, ..self.context(owner, progress) };
        let (registry, timeout, lanes) = (self.registry.clone(), self.timeout, self.lanes.clone());
        let work = async move {
            let _turn = cx.cancel.run_until_cancelled(lanes.running(call.class, &cx.progress)).await;
            let began = Instant::now();
            let result = cx.cancel.run_until_cancelled(run(&registry, &call, &cx, timeout)).await;
            cx.cancel.cancel();
            let lessons = lessons.filter(|_| result.is_some());
            let output = result
                .unwrap_or_else(|| Err(ToolError::new("Cancelled.")))
                .unwrap_or_else(|error| Output::error(error.0));
            super::metrics::tool_ran(&call.tool, began.elapsed());
            tracing::info!(
                failed = output.is_error,
                bytes = output.text.len(),
                ms = began.elapsed().as_millis() as u64,
                "tool call"
            );
            let output = tidy(output, cx.clone()).await;
            match lessons {
                Some(lessons) => lessons.observe(&call, began, output, &cx).await,
                None => output,
            }
        };
        Box::pin(work.instrument(span))
    }
}

async fn run(
    registry: &Registry,
    call: &Invocation,
    cx: &CallContext,
    timeout: Duration,
) -> Result<Output, ToolError> {
    let tool = &registry.get(&call.tool).map_err(ToolError)?.tool;
    let work = async { within(tool.timeout(&call.args).unwrap_or(timeout), tool.run(&call.args, cx)).await };
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(ToolError::new(CRASHED)))
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, ToolError>>,
) -> Result<T, ToolError> {
    let late = |_| ToolError(format!("The call timed out after {} s and was stopped.", limit.as_secs_f64()));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

/// Masks secrets and cuts long text. This is the only time that a result is cut to size.
async fn tidy(mut output: Output, cx: CallContext) -> Output {
    if let Some(Display::Diff(diff)) = &mut output.display {
        secrets::mask_in_place(diff);
    }
    output.learned.links.retain(|link| secrets::mask(link) == *link);
    let text = std::mem::take(&mut output.text);
    output.text = if text.len() <= cx.output_bytes {
        tools::output::cut(text, &cx)
    } else {
        tools::blocking(move || Ok(tools::output::cut(text, &cx))).await.unwrap_or_else(|error| error.0)
    };
    output
}
