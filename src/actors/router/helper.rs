//! Helper calls: short questions to a small model, whose failure never fails a run.

use super::lease::Reserve;
use super::{Router, Spent};
use crate::actors::now;
use crate::engine::briefing::{Check, Checks};
use crate::engine::budget::Account;
use crate::engine::conversation::{self, tokens_in};
use crate::engine::model::ModelRequest;
use crate::engine::record::Spend;
use crate::engine::routing::Kind;
use crate::protocol::{Reasoning, RunId, SessionId, Usage};
use crate::providers::Model;
use crate::store::{self, Db, Durability};
use actix::prelude::*;
use futures_util::future::{OptionFuture, join_all};
use std::sync::Arc;
use std::time::Duration;
use tracing::Instrument;

const TIME: Duration = Duration::from_secs(3);
/// A few words, and room for a model that cannot help thinking a little first.
const OUTPUT_TOKENS: u64 = 256;

/// The run that a request to the router is for.
#[derive(Clone)]
pub struct Asker {
    pub session: SessionId,
    pub run: RunId,
    pub account: Account,
    pub span: tracing::Span,
}

pub(super) struct Helper {
    pub asker: Asker,
    pub router: Addr<Router>,
    pub db: Db,
}

impl Helper {
    /// The reply, if one came in time, and what the call took. The usage row is stored here, so
    /// that it is there even if the run is cancelled meanwhile.
    pub async fn ask(&self, model: Arc<Model>, Check { system, input }: Check) -> (Option<String>, Usage) {
        let Asker { session, run, account, .. } = self.asker.clone();
        let head = account.head(&run).clone();
        let (role, input_tokens) = (account.role, tokens_in(system.len() + input.len()));
        let Ok(Ok(lease)) =
            self.router.send(Reserve { model: model.clone(), run: run.clone(), account, input_tokens }).await
        else {
            return Default::default();
        };
        let request = ModelRequest {
            system: system.into(),
            messages: vec![Arc::new(conversation::Message::user(input))],
            reasoning: Some(Reasoning::None),
            sampling: [("max_tokens".into(), OUTPUT_TOKENS.into())].into_iter().collect(),
            ..ModelRequest::default()
        };
        let began = now();
        let (text, counted) = match tokio::time::timeout(TIME, lease.call(&request, &mut drop)).await {
            Ok(Ok(reply)) => (reply.stop.short().is_none().then_some(reply.message.text), reply.usage),
            Ok(Err(_)) => (None, Some(Usage::default())),
            Err(_) => (None, None),
        };
        let estimate = Usage { input_tokens, ..Usage::default() };
        let usage = counted.unwrap_or(Usage { cost_usd: model.cost(&estimate), ..estimate });
        let (estimated, elapsed_ms) = (counted.is_none(), now() - began);
        let spend =
            Spend { model: model.name.clone(), kind: Kind::default(), role, usage, estimated, elapsed_ms };
        crate::actors::metrics::model_call(&spend, if text.is_some() { "ok" } else { "failed" });
        drop(self.db.insist(Durability::Committed, move |db| {
            store::usage::insert(db, &session, &run, &spend, &[], began)
        }));
        self.router.do_send(Spent(role, head, (&usage).into()));
        (text, usage)
    }
}

/// Puts the checks to the decision model, side by side.
#[derive(Message)]
#[rtype("(Checks<String>, Usage)")]
pub struct Consult(pub Asker, pub Checks<Check>);

impl Handler<Consult> for Router {
    type Result = ResponseFuture<(Checks<String>, Usage)>;

    fn handle(&mut self, Consult(asker, checks): Consult, ctx: &mut Context<Self>) -> Self::Result {
        let (models, name) = (self.source.models(), self.source.config().routing.decision_model.clone());
        let (span, cooling) = (asker.span.clone(), self.cooldowns.snapshot());
        let helper = Helper { asker, router: ctx.address(), db: self.db.clone() };
        let consulted = async move {
            let models = models.await;
            let model = name
                .and_then(|name| models.candidates(Some(&name)).ok()?.pop())
                .filter(|model| cooling.of(model, now()).is_none());
            let asked = checks.map(|check| {
                OptionFuture::from(model.clone().zip(check).map(|(model, check)| helper.ask(model, check)))
            });
            let (mut replies, mut total) = (Checks::default(), Usage::default());
            for (reply, (text, usage)) in
                replies.iter_mut().zip(join_all(asked).await.into_iter().map(Option::unwrap_or_default))
            {
                *reply = text;
                total.add(&usage);
            }
            (replies, total)
        };
        Box::pin(consulted.instrument(span))
    }
}
