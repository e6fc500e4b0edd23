//! The router: which models exist, which are cooling down, what today has cost, and so which
//! model a run may call next.

mod cooldowns;
mod helper;
mod lease;
mod ledger;
mod media;
mod picking;
mod source;

pub use helper::{Asker, Consult};
pub use lease::Lease;
pub use picking::Pick;
pub use source::{Keys, ModelSource};

use super::now;
use crate::config::{Budget, Config};
use crate::engine::budget::Amount;
use crate::engine::routing::Kind;
use crate::home::Env;
use crate::protocol::{Cooldown, Error, ModelName, Role, RunId};
use crate::providers::Catalog;
use crate::store::{self, Db, Durability};
use actix::prelude::*;
use std::sync::Arc;

pub struct Router {
    source: ModelSource,
    db: Db,
    cooldowns: cooldowns::Cooldowns,
    ledger: ledger::Ledger,
}

impl Router {
    /// Picks up today's spending and the cooldowns where the last daemon left them.
    pub async fn load(source: ModelSource, db: Db, zone: jiff::tz::TimeZone) -> store::Result<Self> {
        let mut ledger = ledger::Ledger::new(zone, now());
        let today = ledger.counted();
        let read =
            move |db: &_| Ok((store::cooldowns::current(db, now())?, store::usage::totals(db, today.start)?));
        let (cooling, totals) = db.write(Durability::Committed, read).await?;
        for total in &totals {
            if total.quarter >= today.end {
                ledger.add_ahead(total.role, (&total.usage).into(), total.quarter);
                continue;
            }
            ledger.add(total.role, (&total.usage).into(), now());
            ledger.note_rate(&total.model, (&total.usage).into());
        }
        Ok(Self { source, cooldowns: cooldowns::Cooldowns::new(cooling, db.clone(), now()), db, ledger })
    }
}

impl Actor for Router {
    type Context = Context<Self>;
}

/// Whether a message could be run at all, asked before it is accepted. This is also when the
/// router looks for changes: in the configuration, and in the keys that a terminal has.
#[derive(Message)]
#[rtype("Result<(), Error>")]
pub struct Admit {
    pub model: Option<ModelName>,
    pub shell: Option<Arc<Env>>,
}

impl Handler<Admit> for Router {
    type Result = ResponseFuture<Result<(), Error>>;

    fn handle(&mut self, Admit { model, shell }: Admit, _: &mut Context<Self>) -> Self::Result {
        self.source.refresh(shell.as_deref());
        let models = self.source.models();
        Box::pin(async move { models.await.candidates(model.as_ref()).map(drop) })
    }
}

/// Reads the configuration and the stored keys again if they have changed. Answered with the former,
/// and with the variables that providers' keys are taken from.
#[derive(Message)]
#[rtype("(Config, Env)")]
pub struct Reload;

impl Handler<Reload> for Router {
    type Result = MessageResult<Reload>;

    fn handle(&mut self, _: Reload, _: &mut Context<Self>) -> Self::Result {
        self.source.refresh(None);
        MessageResult((self.source.config().clone(), self.source.env().clone()))
    }
}

/// A model call has cost this much. The run is its own or, for a subagent, its parent.
#[derive(Message)]
#[rtype("()")]
pub struct Spent(pub Role, pub RunId, pub Amount);

impl Handler<Spent> for Router {
    type Result = ();

    fn handle(&mut self, Spent(role, run, amount): Spent, _: &mut Context<Self>) {
        self.ledger.add_to_family(&run, amount);
        self.ledger.add(role, amount, now());
    }
}

#[derive(Message)]
#[rtype("Overview")]
pub struct Describe;

pub struct Overview {
    pub catalog: Catalog,
    /// The models that may be picked unnamed, in the order for ordinary work.
    pub order: Vec<ModelName>,
    pub cooldowns: Vec<Cooldown>,
    pub budget: Budget,
    /// What is wrong, and how to mend it.
    pub problems: Vec<String>,
}

impl Handler<Describe> for Router {
    type Result = ResponseFuture<Overview>;

    fn handle(&mut self, _: Describe, _: &mut Context<Self>) -> Self::Result {
        self.source.refresh(None);
        let (models, cooling, budget) =
            (self.source.models(), self.cooldowns.snapshot(), self.source.config().budget.clone());
        Box::pin(async move {
            let models = models.await;
            let (mut usable, problems) = match models.candidates(None) {
                Ok(usable) => (usable, models.problems()),
                Err(error) => (Vec::new(), vec![error.message]),
            };
            usable.sort_by_key(|model| Kind::Work.rank(model.tier));
            let catalog = models.catalog().clone();
            let cooldowns =
                catalog.models().iter().filter_map(|model| cooling.of(model, now()).cloned()).collect();
            Overview {
                order: usable.iter().map(|model| model.name.clone()).collect(),
                catalog,
                cooldowns,
                budget,
                problems,
            }
        })
    }
}
