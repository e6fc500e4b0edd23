//! The router: which models exist, and which one a run is to use next.

mod source;

pub use source::{Keys, ModelSource};

use crate::engine::routing::{NoRoute, Route, RouteQuery};
use crate::home::Env;
use crate::protocol::{Error, ModelName, Usage};
use crate::providers::Model;
use actix::prelude::*;
use std::sync::Arc;

pub struct Router {
    source: ModelSource,
}

impl Router {
    pub fn new(source: ModelSource) -> Self {
        Self { source }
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

#[derive(Message)]
#[rtype("Result<(Route, Arc<Model>), NoRoute>")]
pub struct Pick(pub RouteQuery);

impl Handler<Pick> for Router {
    type Result = ResponseFuture<Result<(Route, Arc<Model>), NoRoute>>;

    fn handle(&mut self, Pick(query): Pick, _: &mut Context<Self>) -> Self::Result {
        let models = self.source.models();
        Box::pin(async move {
            let mut candidates = models.await.candidates(query.pinned.as_ref()).map_err(NoRoute::Refused)?;
            candidates.retain(|model| query.left.iter().all(|(left, _)| *left != model.name));
            let current = candidates.iter().find(|model| Some(&model.name) == query.current.as_ref());
            let model = current.or(candidates.first()).ok_or(NoRoute::Exhausted)?.clone();
            let price = |input_tokens, output_tokens| {
                model.cost(&Usage { input_tokens, output_tokens, ..Usage::default() })
            };
            let route = Route {
                model: model.name.clone(),
                reasoning: query.reasoning,
                context_window: model.context_window,
                prices: price(1, 0).zip(price(0, 1)),
            };
            Ok((route, model))
        })
    }
}

/// The models in the order that they would be tried, and what is wrong with any others.
#[derive(Message)]
#[rtype("(Vec<ModelName>, Vec<String>)")]
pub struct Describe;

impl Handler<Describe> for Router {
    type Result = ResponseFuture<(Vec<ModelName>, Vec<String>)>;

    fn handle(&mut self, _: Describe, _: &mut Context<Self>) -> Self::Result {
        self.source.refresh(None);
        let models = self.source.models();
        Box::pin(async move {
            let models = models.await;
            match models.candidates(None) {
                Ok(usable) => (usable.iter().map(|model| model.name.clone()).collect(), models.problems()),
                Err(error) => (Vec::new(), vec![error.message]),
            }
        })
    }
}
