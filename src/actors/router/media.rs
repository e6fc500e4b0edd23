//! Calls that draw, speak or transcribe, under the same budgets as every other.

use super::{Router, Spent};
use crate::actors::now;
use crate::engine::budget::Amount;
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
        let head = account.parent.as_ref().map_or(&run, |(parent, _)| parent).clone();
        let (role, spent, held) = (account.role, account.spent, Amount::from(&model.estimate(&job)));
        if let Err(error) = self.reserve(&run, account, held) {
            return Box::pin(fut::ready((Err(error), Usage::default())));
        }
        self.ledger.hold_for_family(&head, spent, held);
        let (db, mut waits) =
            (self.db.clone(), self.source.config().retry.rate_limit_waits_s.clone().into_iter());
        let call = async move {
            let (job, began) = (Arc::new(job), now());
            let attempt = loop {
                let attempt = model.attempt(&job).await;
                match attempt.busy.filter(|asked| *asked <= LONGEST_WAIT).zip(waits.next()) {
                    Some((asked, wait)) => tokio::time::sleep(asked.max(wait.0)).await,
                    None => break attempt,
                }
            };
            let (usage, estimated, elapsed_ms) = (attempt.usage, attempt.is_estimate, now() - began);
            let (name, reason) = (model.name.clone(), attempt.result.as_ref().err());
            tracing::info!(model = name.as_str(), medium = %job.medium(), ms = elapsed_ms, reason, "media call");
            let spend = Spend { model: name, kind: Default::default(), role, usage, estimated, elapsed_ms };
            crate::actors::metrics::model_call(&spend, if reason.is_none() { "ok" } else { "failed" });
            let record = move |db: &_| store::usage::insert(db, &session, &run, &spend, &[], now());
            if let Err(error) = db.write(Durability::Committed, record).await {
                tracing::error!(%error, "cannot record what a media call cost");
            }
            (attempt.result.map_err(|why| Error::new(ErrorCode::Provider, why)), usage)
        };
        Box::pin(call.into_actor(self).map(move |(made, usage), router, ctx| {
            router.ledger.release(role, held, now());
            router.ledger.release_for_family(&head, held);
            router.handle(Spent(role, head, (&usage).into()), ctx);
            (made, usage)
        }))
    }
}
