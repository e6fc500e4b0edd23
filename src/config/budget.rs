//! `[budget]` and `[routing]`.

use crate::engine::budget::{Amount, Scope};
use crate::protocol::ModelName;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub daily_usd: Dollars,
    pub daily_tokens: u64,
    /// By default only the daily cap binds a run's dollars.
    pub run_usd: Option<Dollars>,
    pub run_tokens: u64,
    /// For all guests together. What they spend counts towards the daily caps too.
    pub guest_daily_usd: Dollars,
    pub guest_daily_tokens: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            daily_usd: Dollars(20.0),
            daily_tokens: 100_000_000,
            run_usd: None,
            run_tokens: 20_000_000,
            guest_daily_usd: Dollars(1.0),
            guest_daily_tokens: 2_000_000,
        }
    }
}

impl Budget {
    pub fn cap(&self, scope: Scope) -> Amount {
        let (tokens, usd) = match scope {
            Scope::Run | Scope::Firing => (self.run_tokens, self.run_usd),
            Scope::Day => (self.daily_tokens, Some(self.daily_usd)),
            Scope::GuestDay => (self.guest_daily_tokens, Some(self.guest_daily_usd)),
        };
        Amount { tokens, usd: usd.map_or(f64::INFINITY, |usd| usd.0) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Dollars(pub f64);

impl TryFrom<f64> for Dollars {
    type Error = String;

    fn try_from(usd: f64) -> Result<Self, String> {
        if usd.is_finite() && usd >= 0.0 {
            Ok(Self(usd))
        } else {
            Err(format!("expected dollars, 0 or more, found {usd}"))
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoutingConfig {
    /// Without the selector, every message is `work`.
    pub selector: bool,
    /// The model for helper calls, if not the cheapest.
    pub decision_model: Option<ModelName>,
}

impl Default for RoutingConfig {
    fn default() -> Self {
        Self { selector: true, decision_model: None }
    }
}
