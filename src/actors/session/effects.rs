//! Starting and stopping a session's effects. Each runs as a task of its own and answers with a
//! message, so the actor is always free to take a cancel or an answer.

use super::{Heard, Session};
use crate::actors::executor::{Owner, PlanCalls, RunCall};
use crate::actors::router::Pick;
use crate::actors::{now, unavailable};
use crate::engine::model::{Failure, FailureKind, ModelRequest};
use crate::engine::routing::NoRoute;
use crate::engine::tool::Output;
use crate::engine::{CallScope, Effect, Input, Returned, Ticket};
use crate::protocol::{Millis, Outcome, RunId, SessionId};
use crate::providers::Model;
use actix::prelude::*;
use futures_util::FutureExt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{Instrument, Span};

/// The clock may jump or the machine sleep, so a long wait looks at the time again this often.
const LONGEST_SLEEP: Millis = 60_000;

#[derive(Default)]
pub(super) struct Running {
    /// Dropping a guard stops its effect.
    tasks: Vec<(Ticket, DropGuard)>,
    /// The model of the latest route.
    model: Option<Arc<Model>>,
    span: Option<(RunId, Span)>,
}

impl Running {
    pub fn stop_unless(&mut self, wanted: impl Fn(Ticket) -> bool) {
        self.tasks.retain(|(ticket, _)| wanted(*ticket));
    }

    fn span(&mut self, session: &SessionId, run: &RunId) -> Span {
        self.span.take_if(|(spanned, _)| spanned != run);
        let new = || {
            (
                run.clone(),
                tracing::info_span!(parent: None, "run", session = session.as_str(), id = run.as_str()),
            )
        };
        self.span.get_or_insert_with(new).1.clone()
    }

    pub fn log_end(&mut self, session: &SessionId, run: &RunId, outcome: &Outcome) {
        let error = outcome.error.as_ref().map(|error| error.message.as_str());
        tracing::info!(parent: self.span(session, run), status = ?outcome.status, tokens = outcome.usage.tokens(), error, "run ended");
        self.span = None;
    }
}

impl Session {
    pub(super) fn start_effect(&mut self, ticket: Ticket, effect: Effect, ctx: &mut Context<Self>) {
        let Some(run) = self.engine.current() else { return };
        let (span, cancel, session) =
            (self.effects.span(&self.id, run), CancellationToken::new(), ctx.address());
        self.effects.tasks.push((ticket, cancel.clone().drop_guard()));
        let owner = |scope: CallScope| Owner {
            session: self.id.clone(),
            scope,
            cancel: cancel.clone(),
            span: span.clone(),
        };
        let returned = move |value| Input::Returned { ticket, value };
        let work = match effect {
            Effect::Wake { at } => {
                let wait = Duration::from_millis((at - now()).clamp(0, LONGEST_SLEEP) as u64);
                tokio::time::sleep(wait).map(move |()| returned(Returned::Woke)).boxed_local()
            }
            Effect::Route(query) => {
                let (picked, session) = (self.services.router.send(Pick(query)), session.clone());
                let route = async move {
                    let (route, model) =
                        picked.await.map_err(|error| NoRoute::Refused(unavailable(error)))??;
                    session.do_send(Routed(model));
                    Ok(route)
                };
                route.map(move |route| returned(Returned::Route(route))).boxed_local()
            }
            Effect::Ask { model: name, request } => {
                let model = self
                    .effects
                    .model
                    .clone()
                    .filter(|model| model.name == name)
                    .expect("an ask follows its route");
                let span = tracing::info_span!(parent: &span, "model_call", model = name.as_str());
                ask(model, request, ticket, session.clone()).instrument(span).map(returned).boxed_local()
            }
            Effect::Plan { scope, calls } => {
                let count = calls.len();
                let plans = self.services.executor.send(PlanCalls(owner(scope), calls));
                let or_errors = move |plans: Result<_, _>| {
                    plans.unwrap_or_else(|error| vec![Err(unavailable(error).message); count])
                };
                plans.map(or_errors).map(move |plans| returned(Returned::Plans(plans))).boxed_local()
            }
            Effect::Call { scope, call } => {
                let session = session.clone();
                let progress = Arc::new(move |text| session.do_send(Heard(Input::Progress { ticket, text })));
                let output = self.services.executor.send(RunCall(owner(scope), call, progress));
                let or_error = |output: Result<_, _>| {
                    output.unwrap_or_else(|error| Output::error(unavailable(error).message))
                };
                output.map(or_error).map(move |output| Input::Finished { ticket, output }).boxed_local()
            }
        };
        actix::spawn(async move {
            if let Some(input) = cancel.run_until_cancelled(work).await {
                session.do_send(Heard(input));
            }
        });
    }
}

async fn ask(model: Arc<Model>, request: ModelRequest, ticket: Ticket, session: Addr<Session>) -> Returned {
    let began = Instant::now();
    let mut on_delta = |delta| session.do_send(Heard(Input::Delta { ticket, delta }));
    let mut result =
        AssertUnwindSafe(model.call(&request, &mut on_delta)).catch_unwind().await.unwrap_or_else(|_| {
            let message = format!("Errand crashed while calling {}. The log has the details.", model.name);
            Err(Failure { kind: FailureKind::Rejected, message, retry_after_ms: None })
        });
    let ms = began.elapsed().as_millis() as u64;
    match &mut result {
        Ok(reply) => {
            if let Some(usage) = &mut reply.usage {
                usage.cost_usd = model.cost(usage);
            }
            tracing::info!(ms, calls = reply.message.calls.len(), "model call");
        }
        Err(failure) => {
            tracing::warn!(ms, kind = ?failure.kind, reason = failure.message.as_str(), "model call failed")
        }
    }
    Returned::Reply(result)
}

/// The engine knows a model only by name; this is the means to call it.
#[derive(Message)]
#[rtype("()")]
struct Routed(Arc<Model>);

impl Handler<Routed> for Session {
    type Result = ();

    fn handle(&mut self, Routed(model): Routed, _: &mut Context<Self>) {
        self.effects.model = Some(model);
    }
}
