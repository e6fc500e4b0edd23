//! Calls that draw, speak or transcribe, under the same budgets as every other.

use super::{Router, Spent};
use crate::actors::now;
use crate::engine::record::Spend;
use crate::protocol::{Error, ErrorCode, Usage};
use crate::providers::media::Made;
use crate::store::{self, Durability};
use crate::studio::Order;
use actix::prelude::*;
use std::sync::Arc;
use std::time::Duration;

/// A person is waiting, so a longer wait is told and not sat out.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

impl Handler<Order> for Router {
    type Result = ResponseActFuture<Self, (Result<Made, Error>, Usage)>;

    fn handle(&mut self, order: Order, _: &mut Context<Self>) -> Self::Result {
        let Order { model, job, session, run, account } = order;
        let (head, role, spent) = (account.head(&run).clone(), account.role, account.spent);
        let (estimate, caps) = (model.estimate(&job), &self.source.config().budget);
        let held = match self.ledger.reserve(&run, account, (&estimate).into(), caps, now()) {
            Ok(held) => held,
            Err(error) => return Box::pin(fut::ready((Err(error), Usage::default()))),
        };
        self.ledger.begin_family(&head, spent);
        let (db, mut waits) =
            (self.db.clone(), self.source.config().retry.rate_limit_waits_s.clone().into_iter());
        let call = async move {
            let (job, began) = (Arc::new(job), now());
            let (name, kind) = (model.name.clone(), Default::default());
            let expected = Spend { model: name, kind, role, usage: estimate, estimated: true, elapsed_ms: 0 };
            // The provider bills a call that a crash interrupts, so its row comes first.
            let (row_of, row) = ((session.clone(), run.clone()), expected.clone());
            let note = move |db: &_| store::usage::insert(db, &row_of.0, &row_of.1, &row, &[], began);
            let row = match db.write(Durability::Flushed, note).await {
                Ok(row) => row,
                Err(error) => return (Err(error.into()), Usage::default()),
            };
            let attempt = loop {
                let attempt = model.attempt(&job).await;
                match attempt.busy.filter(|asked| *asked <= LONGEST_WAIT).zip(waits.next()) {
                    Some((asked, wait)) => tokio::time::sleep(asked.max(wait.0)).await,
                    None => break attempt,
                }
            };
            let (usage, estimated, elapsed_ms) = (attempt.usage, attempt.is_estimate, now() - began);
            let reason = attempt.result.as_ref().err();
            tracing::info!(model = model.name.as_str(), medium = %job.medium(), ms = elapsed_ms, reason, "media call");
            let spend = Spend { usage, estimated, elapsed_ms, ..expected.clone() };
            crate::actors::metrics::model_call(&spend, if reason.is_none() { "ok" } else { "failed" });
            drop(db.insist(Durability::Committed, move |db| {
                store::usage::retract(db, row, &session, &expected, began)?;
                store::usage::insert(db, &session, &run, &spend, &[], began)
            }));
            (attempt.result.map_err(|why| Error::new(ErrorCode::Provider, why)), usage)
        };
        Box::pin(call.into_actor(self).map(move |(made, usage), router, ctx| {
            router.ledger.release(held, now());
            router.handle(Spent(role, head, (&usage).into()), ctx);
            (made, usage)
        }))
    }
}
