//! Leave to make one model call. Every call is made through one, so none escapes the budgets, and
//! the router hears how each went.

use super::Router;
use super::ledger::Held;
use crate::actors::now;
use crate::engine::budget::{Account, Amount};
use crate::engine::model::{Delta, Failure, FailureKind, ModelRequest, Reply};
use crate::protocol::{Error, RunId, Usage};
use crate::providers::Model;
use actix::prelude::*;
use futures_util::FutureExt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock};
use std::time::Instant;
use tokio::sync::Semaphore;
use tracing::Instrument;

/// Each call holds a connection. Subagents, chats and a restart can bring more calls than there are
/// descriptors for, and those wait here.
static CONNECTIONS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(crate::capacity::get().runs));

/// Holds the call's estimated input against the caps until it is dropped.
pub struct Lease {
    router: Addr<Router>,
    model: Arc<Model>,
    held: Held,
}

#[derive(Message)]
#[rtype("Result<Lease, Error>")]
pub(super) struct Reserve {
    pub model: Arc<Model>,
    pub run: RunId,
    pub account: Account,
    pub input_tokens: u64,
}

impl Handler<Reserve> for Router {
    type Result = Result<Lease, Error>;

    fn handle(
        &mut self,
        Reserve { model, run, account, input_tokens }: Reserve,
        ctx: &mut Context<Self>,
    ) -> Self::Result {
        // One token of output, so that a model whose input is free does not pass for free.
        let priced = model.cost(&Usage { input_tokens, output_tokens: 1, ..Usage::default() });
        let usd = priced.unwrap_or_else(|| self.ledger.guess_usd(&model.name, input_tokens));
        let (input, caps) = (Amount { tokens: input_tokens, usd }, &self.source.config().budget);
        let held = self.ledger.reserve(&run, account, input, caps, now())?;
        Ok(Lease { router: ctx.address(), model, held })
    }
}

#[derive(Message)]
#[rtype("()")]
enum Report {
    Succeeded(Arc<Model>, Amount),
    Failed(Arc<Model>, Failure),
    Released(Held),
}

impl Handler<Report> for Router {
    type Result = ();

    fn handle(&mut self, report: Report, _: &mut Context<Self>) {
        match report {
            Report::Succeeded(model, billed) => {
                self.cooldowns.succeeded(&model);
                self.ledger.note_rate(&model.name, billed);
            }
            Report::Failed(model, failure) => {
                self.cooldowns.failed(&model, failure, self.source.config().retry.cooldown_s.millis(), now())
            }
            Report::Released(held) => self.ledger.release(held, now()),
        }
    }
}

impl Lease {
    /// One attempt. The reply's usage has its cost, where that is known. The caller reports what
    /// was spent, since only it can tell for a call that broke off, and then drops the lease.
    pub async fn call(
        &self,
        request: &ModelRequest,
        on_delta: &mut dyn FnMut(Delta),
    ) -> Result<Reply, Failure> {
        let _connection = CONNECTIONS.acquire().await;
        let (model, began) = (&self.model, Instant::now());
        let span = tracing::info_span!("model_call", model = model.name.as_str());
        let call = AssertUnwindSafe(model.call(request, on_delta)).catch_unwind().instrument(span.clone());
        let mut result = call.await.unwrap_or_else(|_| {
            let message = format!("Errand crashed while calling {}. The log has the details.", model.name);
            Err(Failure { kind: FailureKind::Rejected, message, retry_after_ms: None, received: 0 })
        });
        let ms = began.elapsed().as_millis() as u64;
        match &mut result {
            Ok(reply) => {
                if let Some(usage) = &mut reply.usage {
                    usage.cost_usd = model.cost(usage);
                }
                tracing::info!(parent: &span, ms, calls = reply.message.calls.len(), "model call");
                let billed = reply.usage.as_ref().map(Amount::from).unwrap_or_default();
                self.router.do_send(Report::Succeeded(model.clone(), billed));
            }
            Err(failure) => {
                tracing::warn!(parent: &span, ms, kind = ?failure.kind, reason = failure.message.as_str(), "model call failed");
                self.router.do_send(Report::Failed(model.clone(), failure.clone()));
            }
        }
        result
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.router.do_send(Report::Released(self.held.clone()));
    }
}
