//! Answering a run's question of which model to call: the selector, the order, the health checks.

use super::Router;
use super::cooldowns::Cooling;
use super::helper::{Asker, Helper};
use super::lease::{Lease, Reserve};
use super::source::Models;
use crate::actors::{now, unavailable};
use crate::config::RoutingConfig;
use crate::engine::briefing::Check;
use crate::engine::routing::{self, Candidate, Kind, NoRoute, Route, RouteQuery, Routing, Work};
use crate::protocol::{ModelName, Usage};
use crate::providers::Model;
use actix::{AsyncContext, Context, Handler, ResponseFuture};
use std::sync::Arc;
use tracing::Instrument;

/// How often the fallbacks are gone through before a run is told that none is healthy.
const HEALTH_ROUNDS: usize = 3;

#[derive(actix::Message)]
#[rtype("(Routing, Option<Lease>)")]
pub struct Pick(pub Asker, pub RouteQuery);

impl Handler<Pick> for Router {
    type Result = ResponseFuture<(Routing, Option<Lease>)>;

    fn handle(&mut self, Pick(asker, query): Pick, ctx: &mut Context<Self>) -> Self::Result {
        let (models, span) = (self.source.models(), asker.span.clone());
        let (config, cooling) = (self.source.config().routing.clone(), self.cooldowns.snapshot());
        let mut picking = Picking {
            query,
            helper: Helper { asker, router: ctx.address(), db: self.db.clone() },
            config,
            cooling,
            selector: None,
        };
        let picked = async move {
            let (route, lease) = match picking.route(&*models.await).await {
                Ok((route, lease)) => (Ok(route), Some(lease)),
                Err(no_route) => (Err(no_route), None),
            };
            (Routing { route, selector: picking.selector }, lease)
        };
        Box::pin(picked.instrument(span))
    }
}

struct Picking {
    query: RouteQuery,
    helper: Helper,
    config: RoutingConfig,
    cooling: Cooling,
    selector: Option<Usage>,
}

impl Picking {
    async fn route(&mut self, models: &Models) -> Result<(Route, Lease), NoRoute> {
        let usable = models.candidates(self.query.pinned.as_ref()).map_err(NoRoute::Refused)?;
        let (kind, kept) = self.kind(models, &usable).await;
        let model = self.choose(&usable, kind, kept.as_ref()).await?;
        let query = &self.query;
        let automatic = (query.work != Work::Unstated).then(|| kind.reasoning());
        let price = |input_tokens, output_tokens| {
            model.cost(&Usage { input_tokens, output_tokens, ..Usage::default() })
        };
        let route = Route {
            model: model.name.clone(),
            kind,
            reasoning: query.reasoning.or(automatic).filter(|_| model.reasoning),
            context_window: model.context_window,
            prices: price(1, 0).zip(price(0, 1)),
            has_decision_model: self.config.decision_model.is_some(),
        };
        Ok((route, self.lease(model, query.input_tokens).await?))
    }

    async fn lease(&self, model: Arc<Model>, input_tokens: u64) -> Result<Lease, NoRoute> {
        let Asker { run, account, .. } = self.helper.asker.clone();
        let leased = self.helper.router.send(Reserve { model, run, account, input_tokens }).await;
        leased.map_err(unavailable).flatten().map_err(NoRoute::Refused)
    }

    /// A first choice is simply called. A fallback is checked first, at no cost.
    async fn choose(
        &self,
        usable: &[Arc<Model>],
        kind: Kind,
        kept: Option<&ModelName>,
    ) -> Result<Arc<Model>, NoRoute> {
        let query = &self.query;
        let mut unhealthy = Vec::new();
        for _ in 0..HEALTH_ROUNDS {
            unhealthy.clear();
            let candidates: Vec<_> = usable.iter().map(|model| self.candidate(model)).collect();
            let order = routing::order(&candidates, query, kind, kept);
            let mut down = Vec::new();
            for model in
                order.iter().filter_map(|candidate| usable.iter().find(|model| model.name == candidate.name))
            {
                if query.left.is_empty() || query.current.as_ref() == Some(&model.name) {
                    return Ok(model.clone());
                }
                // Health is the provider's, so its other models need not wait for the same answer.
                if !down.contains(&model.name.provider()) {
                    match model.health().await {
                        Ok(()) => return Ok(model.clone()),
                        Err(failure) => unhealthy.push(failure.message),
                    }
                    down.push(model.name.provider());
                }
            }
        }
        Err(NoRoute::Exhausted(unhealthy))
    }

    fn candidate(&self, model: &Model) -> Candidate {
        let cooling_until = self.cooling.of(model, now()).map(|cooldown| cooldown.until);
        Candidate {
            name: model.name.clone(),
            tier: model.tier,
            context_window: model.context_window,
            cooling_until,
        }
    }

    async fn kind(&mut self, models: &Models, usable: &[Arc<Model>]) -> (Kind, Option<ModelName>) {
        let query = &self.query;
        let (input, warm) = match &query.work {
            Work::Known(kind) => return (*kind, None),
            Work::Unknown { message, warm } if self.has_a_choice(usable) => {
                (routing::selector_input(message, warm.as_ref()), warm.clone())
            }
            Work::Unknown { .. } | Work::Unstated => return (Kind::Work, None),
        };
        let reply = match self.selector_model(models, usable) {
            Some(model) => {
                let (reply, usage) =
                    self.helper.ask(model, Check { system: routing::SELECTOR.into(), input }).await;
                let account = &mut self.helper.asker.account;
                (account.spent, self.selector) = (account.spent + (&usage).into(), Some(usage));
                reply.unwrap_or_default()
            }
            None => String::new(),
        };
        let (kind, kept) = routing::read_selection(&reply, warm.as_ref());
        (kind, kept.cloned())
    }

    fn has_a_choice(&self, usable: &[Arc<Model>]) -> bool {
        let of_level = self.query.reasoning.is_none() && usable.iter().any(|model| model.reasoning);
        self.config.selector && (of_level || usable.iter().any(|model| model.tier != usable[0].tier))
    }

    /// The decision model, else the cheapest. A pinned session's words go to no other provider
    /// than its own unless the owner named a decision model: the pin may be there for privacy.
    fn selector_model(&self, models: &Models, usable: &[Arc<Model>]) -> Option<Arc<Model>> {
        let mut helpers = models.candidates(self.config.decision_model.as_ref()).ok()?;
        if self.query.pinned.is_some() && self.config.decision_model.is_none() {
            helpers.retain(|helper| {
                usable.iter().any(|pinned| pinned.name.provider() == helper.name.provider())
            });
        }
        helpers.retain(|helper| self.cooling.of(helper, now()).is_none());
        let price =
            |model: &Model| model.cost(&Usage { input_tokens: 100, output_tokens: 5, ..Usage::default() });
        let all_priced = helpers.iter().all(|helper| price(helper).is_some());
        let cost = |model: &Model| (price(model).filter(|_| all_priced), Kind::Fetch.rank(model.tier));
        helpers.into_iter().min_by(|a, b| cost(a).partial_cmp(&cost(b)).unwrap_or(std::cmp::Ordering::Equal))
    }
}
