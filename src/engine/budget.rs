//! Spending caps, checked before every model call.

use crate::protocol::{Error, ErrorCode, Role, RunId, Usage, dollars};

/// Tokens, and the dollars of those whose price is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Amount {
    pub tokens: u64,
    pub usd: f64,
}

/// Whose budgets a run's calls count against.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub role: Role,
    /// By the run so far, its finished subagents included.
    pub spent: Amount,
    /// For a subagent: its parent, and what that had spent. They share one budget.
    pub parent: Option<(RunId, Amount)>,
    /// In a firing, its schedule's budget.
    pub firing_cap: Option<Amount>,
}

impl Account {
    /// The run whose budget `run` shares: its parent, or else itself.
    pub fn head<'a>(&'a self, run: &'a RunId) -> &'a RunId {
        self.parent.as_ref().map_or(run, |(parent, _)| parent)
    }
}

impl From<&Usage> for Amount {
    fn from(usage: &Usage) -> Self {
        Self { tokens: usage.tokens(), usd: usage.cost_usd.unwrap_or(0.0) }
    }
}

impl std::ops::Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { tokens: self.tokens.saturating_add(other.tokens), usd: self.usd + other.usd }
    }
}

impl std::ops::Sub for Amount {
    type Output = Self;

    /// Never below nothing.
    fn sub(self, other: Self) -> Self {
        Self { tokens: self.tokens.saturating_sub(other.tokens), usd: (self.usd - other.usd).max(0.0) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Run,
    /// One firing of a schedule.
    Firing,
    Day,
    /// All guests together.
    GuestDay,
}

/// Refuses a call whose input, `next`, would take `spent` past `cap`. A call that costs no dollars
/// passes a dollar cap that has been reached, so local models go on working.
pub fn check(scope: Scope, cap: Amount, spent: Amount, next: Amount) -> Result<(), Error> {
    let total = spent + next;
    let (key, allowed, used) = if total.tokens > cap.tokens {
        (
            "tokens",
            format!("{} tokens", cap.tokens),
            format!("{} are used, and the next call needs about {}", spent.tokens, next.tokens),
        )
    } else if next.usd > 0.0 && total.usd > cap.usd {
        (
            "usd",
            dollars(cap.usd),
            format!("{} is spent, and the next call needs about {}", dollars(spent.usd), dollars(next.usd)),
        )
    } else {
        return Ok(());
    };
    let (budget, advice) = match scope {
        Scope::Run => (
            "This run's",
            format!("Send another message to go on, or raise run_{key} under [budget] in config.toml"),
        ),
        Scope::Firing => ("This firing's", format!("To allow more, raise the schedule's budget_{key}")),
        Scope::Day => {
            ("Today's", format!("Wait for midnight, or raise daily_{key} under [budget] in config.toml"))
        }
        Scope::GuestDay => (
            "Today's guest",
            format!(
                "Wait for midnight, or ask the owner to raise guest_daily_{key} under [budget] in config.toml"
            ),
        ),
    };
    Err(Error::new(
        ErrorCode::Budget,
        format!("{budget} budget of {allowed} stopped the run: {used}. {advice}."),
    ))
}
