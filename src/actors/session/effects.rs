//! Starting and stopping a session's effects. Each runs as a task of its own and answers with a
//! message, so the actor is always free to take a cancel or an answer.

use super::{Heard, Session};
use crate::actors::executor::{Owner, PlanCalls, RunCall};
use crate::actors::router::{Asker, Consult, Lease, Pick};
use crate::actors::subagent::Delegation;
use crate::actors::{now, unavailable};
use crate::engine::routing::{NoRoute, Routing};
use crate::engine::tool::{Class, Output};
use crate::engine::{CallScope, Effect, Input, Returned, Ticket};
use crate::protocol::{Millis, Outcome, RunId, SessionId};
use crate::tools::long_work::Delegate;
use actix::prelude::*;
use futures_util::FutureExt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{Instrument, Span};

/// The clock may jump or the machine sleep, so a long wait looks at the time again this often.
const LONGEST_SLEEP: Millis = 60_000;

#[derive(Default)]
pub(super) struct Running {
    /// Dropping a guard stops its effect.
    tasks: Vec<(Ticket, DropGuard)>,
    /// The latest that was only a wait.
    timer: Option<Ticket>,
    /// From a route until its call's spending has been reported, so that the caps never miss it.
    pub lease: Option<Rc<Lease>>,
    span: Option<(RunId, Span)>,
}

impl Running {
    pub fn stop_unless(&mut self, wanted: impl Fn(Ticket) -> bool) {
        self.tasks.retain(|(ticket, _)| wanted(*ticket));
        self.timer.take_if(|ticket| !wanted(*ticket));
    }

    /// Whether anything would be lost by stopping them.
    pub fn are_at_work(&self) -> bool {
        self.tasks.iter().any(|(ticket, _)| Some(*ticket) != self.timer)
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
        let run = match (&effect, self.engine.current()) {
            (Effect::Call { scope, .. }, _) => scope.run.clone(),
            (_, Some(current)) => current.clone(),
            (_, None) => return,
        };
        let (span, cancel, session) =
            (self.effects.span(&self.id, &run), CancellationToken::new(), ctx.address());
        self.effects.tasks.push((ticket, cancel.clone().drop_guard()));
        let owner = |scope: CallScope| Owner {
            session: self.id.clone(),
            scope,
            cancel: cancel.clone(),
            span: span.clone(),
        };
        let asker =
            |account| Asker { session: self.id.clone(), run: run.clone(), account, span: span.clone() };
        let returned = move |value| Input::Returned { ticket, value };
        let work = match effect {
            Effect::Wake { at } => {
                self.effects.timer = Some(ticket);
                let wait = Duration::from_millis((at - now()).clamp(0, LONGEST_SLEEP) as u64);
                tokio::time::sleep(wait).map(move |()| returned(Returned::Woke)).boxed_local()
            }
            Effect::Consult(checks, account) => {
                self.effects.lease = None;
                let consulted =
                    self.services.router.send(Consult(asker(account), checks)).map(Result::unwrap_or_default);
                consulted
                    .map(move |(replies, usage)| returned(Returned::Checks(replies, usage)))
                    .boxed_local()
            }
            Effect::Route(query, account) => {
                self.effects.lease = None;
                let pick = Pick(asker(account), query);
                let picked = self.services.router.send(pick).into_actor(self);
                // The answer carries the lease, which the engine cannot.
                ctx.spawn(picked.map(move |picked, session, ctx| {
                    let refused = |error| {
                        (Routing { route: Err(NoRoute::Refused(unavailable(error))), selector: None }, None)
                    };
                    let (routing, lease) = picked.unwrap_or_else(refused);
                    if session.engine.awaits(ticket) {
                        session.effects.lease = lease.map(Rc::new);
                        session.handle(Heard(returned(Returned::Route(routing))), ctx);
                    }
                }));
                return;
            }
            Effect::Ask { request, .. } => {
                let (lease, session) =
                    (self.effects.lease.clone().expect("an ask follows its route"), session.clone());
                let reply = async move {
                    lease
                        .call(&request, &mut |delta| session.do_send(Heard(Input::Delta { ticket, delta })))
                        .await
                };
                reply
                    .instrument(span.clone())
                    .map(move |reply| returned(Returned::Reply(reply)))
                    .boxed_local()
            }
            Effect::Plan { scope, calls } => {
                let count = calls.len();
                let plans = self.services.executor.send(PlanCalls(owner(scope), calls));
                let or_errors = move |plans: Result<_, _>| {
                    plans.unwrap_or_else(|error| vec![Err(unavailable(error).message); count])
                };
                plans.map(or_errors).map(move |plans| returned(Returned::Plans(plans))).boxed_local()
            }
            Effect::Call { scope, call, cleared } => {
                let delegate = self
                    .agent()
                    .filter(|_| {
                        matches!(call.class, Class::Agent | Class::BackgroundAgent)
                            || call.tool == "schedules"
                    })
                    .map(|agent| {
                        let (scope, call_id, parent) = (scope.clone(), call.call_id.clone(), session.clone());
                        Arc::new(Delegation {
                            agent,
                            session: self.id.clone(),
                            scope,
                            call_id,
                            parent,
                            ticket,
                        }) as Arc<dyn Delegate>
                    });
                let session = session.clone();
                let progress = Arc::new(move |text| session.do_send(Heard(Input::Progress { ticket, text })));
                let output = self.services.executor.send(RunCall {
                    owner: owner(scope),
                    call,
                    cleared,
                    progress,
                    delegate,
                });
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
