//! What the models have cost.

use super::{Breakdown, ModelName, SessionId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub const DEFAULT_USAGE_DAYS: u32 = 7;
pub const MAX_USAGE_DAYS: u32 = 3660;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UsageReport {
    /// The zone whose midnight ends a day.
    pub timezone: String,
    /// The first day that is covered, as `YYYY-MM-DD`.
    pub since: String,
    /// Everyone's spending today, the guests' included.
    pub today: Allowance,
    pub guests_today: Allowance,
    /// Over all the days that are covered.
    pub total: Tally,
    /// The same by model, the dearest first.
    pub models: Vec<ModelUsage>,
    /// The days on which a model was called, the latest first.
    pub days: Vec<DayUsage>,
    /// Only where it was asked for, and there is a session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_request: Option<NextRequest>,
}

/// A day's spending against its caps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Allowance {
    #[serde(flatten)]
    pub spent: Tally,
    pub cap_usd: f64,
    pub cap_tokens: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DayUsage {
    /// `YYYY-MM-DD`
    pub date: String,
    #[serde(flatten)]
    pub total: Tally,
    pub models: Vec<ModelUsage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ModelUsage {
    pub model: ModelName,
    #[serde(flatten)]
    pub total: Tally,
}

/// A sum of model calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Tally {
    pub calls: u64,
    /// The two cache counts included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_write_tokens: u64,
    pub cache_hit_tokens: u64,
    /// The share of the input that was read from a cache, from 0 to 1. `None` with no input.
    pub cache_hit_rate: Option<f64>,
    /// Of the tokens whose price is known. `None` if there are only others.
    pub cost_usd: Option<f64>,
    /// The tokens whose price is unknown, and so not in `cost_usd`.
    pub unpriced_tokens: u64,
}

impl Tally {
    pub fn tokens(&self) -> u64 {
        self.input_tokens + self.output_tokens
    }

    /// The cost for a person: `$1.20`, `unknown` or `$1.20 + unknown`.
    pub fn cost(&self) -> String {
        match (self.cost_usd, self.unpriced_tokens) {
            (None, _) => "unknown".into(),
            (Some(usd), 0) => dollars(usd),
            (Some(usd), _) => format!("{} + unknown", dollars(usd)),
        }
    }
}

/// What the input of a session's next request would be spent on, by estimate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NextRequest {
    pub session_id: SessionId,
    pub title: String,
    pub tokens: Breakdown,
}

/// Small sums with enough digits not to look like nothing.
pub fn dollars(usd: f64) -> String {
    match usd {
        0.0 | 0.1.. => format!("${usd:.2}"),
        0.0001.. => format!("${usd:.4}"),
        _ => "<$0.0001".into(),
    }
}
