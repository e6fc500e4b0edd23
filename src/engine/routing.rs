//! What a run asks the router before each model call, and what it gets back.

use super::model::FailureKind;
use crate::protocol::{Error, ModelName, Reasoning};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RouteQuery {
    /// The model that the request or the session names. It has no fallback.
    pub pinned: Option<ModelName>,
    /// The model that the run has been using.
    pub current: Option<ModelName>,
    pub reasoning: Option<Reasoning>,
    /// The models that the run has given up on since its last reply.
    pub left: Vec<(ModelName, FailureKind)>,
    pub input_tokens: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub model: ModelName,
    pub reasoning: Option<Reasoning>,
    pub context_window: Option<u64>,
    /// Dollars per input and per output token, for calls that the provider does not count.
    pub prices: Option<(f64, f64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum NoRoute {
    /// Every model that could serve has failed.
    Exhausted,
    Refused(Error),
}
