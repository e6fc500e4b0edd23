//! The way to the models that draw, speak and transcribe, for tools and for incoming messages.

use crate::config::Medium;
use crate::engine::budget::Account;
use crate::protocol::{Error, ErrorCode, RunId, SessionId, Usage};
use crate::providers::media::{Job, Lineup, Made, MediaModel};
use arc_swap::ArcSwap;
use std::sync::{Arc, OnceLock};

/// A job for the router, which holds it to the budgets and records what it cost.
#[derive(actix::Message)]
#[rtype("(Result<Made, Error>, Usage)")]
pub struct Order {
    pub model: Arc<MediaModel>,
    pub job: Job,
    pub session: SessionId,
    pub run: RunId,
    pub account: Account,
}

#[derive(Clone, Default)]
pub struct Studio {
    lineup: Arc<ArcSwap<Lineup>>,
    router: Arc<OnceLock<actix::Recipient<Order>>>,
}

impl Studio {
    pub fn set(&self, lineup: Lineup) {
        self.lineup.store(lineup.into());
    }

    pub fn hand_to(&self, router: actix::Recipient<Order>) {
        let _ = self.router.set(router);
    }

    pub fn model(&self, medium: Medium) -> Result<Arc<MediaModel>, Error> {
        self.lineup.load().model(medium).cloned().ok_or_else(|| {
            let message = format!(
                "No {medium} model is set up. Add a key for a provider that has one, such as OpenAI or \
                 Gemini, or name a model under [media.{medium}] in config.toml."
            );
            Error::new(ErrorCode::NoModel, message)
        })
    }

    /// Once begun, the job is finished and its cost recorded, even if this is dropped.
    pub async fn order(&self, order: Order) -> (Result<Made, Error>, Usage) {
        let done = async { self.router.get()?.send(order).await.ok() };
        let stopped = || Error::new(ErrorCode::Unavailable, "Errand is shutting down.");
        done.await.unwrap_or_else(|| (Err(stopped()), Usage::default()))
    }
}
