//! What a run does when a model call fails.

use super::model::{Failure, FailureKind};
use crate::protocol::{Cause, Millis, ModelName};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// `[retry]`, in milliseconds.
#[derive(Clone, Debug)]
pub struct RetryRules {
    pub waits: Vec<Millis>,
    pub timeout_attempts: u32,
    pub timeout_wait: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// The same model again, at this time.
    Wait { until: Millis },
    /// The same model again, with a request that was changed.
    Resend,
    /// Another model.
    Leave,
}

/// What a run makes of a provider that cannot be reached.
#[derive(Clone, Copy, PartialEq)]
pub enum Absence {
    /// A person who has just asked can see to it.
    Reported,
    /// It was there a moment ago, or a machine that has just woken has no network yet.
    WaitedOut,
}

/// What has gone wrong since the last reply.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ladder {
    /// The models that were given up on, in order.
    pub left: Vec<(ModelName, Failure)>,
    /// From when a wait was decided on, until it ends.
    wait: Option<Range<Millis>>,
    timeouts: u32,
    rate_limits: usize,
    /// Returns to an overloaded model. A switch does not reset this, so the ladder ends.
    returns: usize,
}

impl Ladder {
    /// The end of the wait, if there is one. A clock that has been set back to before it ends it.
    pub fn not_before(&self, now: Millis) -> Option<Millis> {
        self.wait.as_ref().filter(|wait| wait.contains(&now)).map(|wait| wait.end)
    }

    /// The remedy for a failure that no change to the request can mend.
    pub fn remedy(&self, failure: &Failure, rules: &RetryRules, now: Millis) -> Remedy {
        let wait = match failure.kind {
            FailureKind::Timeout => {
                (self.timeouts + 1 < rules.timeout_attempts).then_some(rules.timeout_wait)
            }
            FailureKind::RateLimit => rung(rules, self.rate_limits, failure),
            _ => None,
        };
        wait.map_or(Remedy::Leave, |wait| Remedy::Wait { until: now + wait })
    }

    /// With no other model left: the one to go back to, why it was left, and when to try it.
    pub fn last_resort(
        &self,
        rules: &RetryRules,
        absence: Absence,
        now: Millis,
    ) -> Option<(&ModelName, &Failure, Millis)> {
        let may_pass = |kind| match kind {
            FailureKind::Unreachable => absence == Absence::WaitedOut || self.returns > 0,
            kind => kind == FailureKind::Transient,
        };
        let (model, failure) = self.left.iter().rfind(|(_, failure)| may_pass(failure.kind))?;
        Some((model, failure, now + rung(rules, self.returns, failure)?))
    }

    /// What the failures come to: the rate limit that ends first, or else what they all share.
    pub fn cause(&self) -> Option<Cause> {
        let failures = || self.left.iter().map(|(_, failure)| failure);
        let limits = failures().filter(|failure| failure.kind == FailureKind::RateLimit);
        if let Some(retry_after_ms) = limits.map(|failure| failure.retry_after_ms).min() {
            return Some(Cause::RateLimit { retry_after_ms });
        }
        let mut causes = failures().map(|failure| match failure.kind {
            FailureKind::Quota => Some(Cause::Quota),
            FailureKind::Key => Some(Cause::Key),
            FailureKind::Timeout | FailureKind::Silent => Some(Cause::Timeout),
            FailureKind::UnknownModel => Some(Cause::UnknownModel),
            FailureKind::Rejected | FailureKind::MediaRejected | FailureKind::ReasoningRejected => {
                Some(Cause::Request)
            }
            _ => None,
        });
        causes.next()?.filter(|first| causes.all(|cause| cause == Some(*first)))
    }

    pub fn failed(&mut self, model: &ModelName, failure: &Failure, remedy: Remedy, at: Millis) {
        self.wait = None;
        match remedy {
            Remedy::Wait { until } => {
                self.wait = Some(at..until);
                self.timeouts += u32::from(failure.kind == FailureKind::Timeout);
                self.rate_limits += usize::from(failure.kind == FailureKind::RateLimit);
            }
            Remedy::Leave => self.left.push((model.clone(), failure.clone())),
            Remedy::Resend => {}
        }
    }

    pub fn switched(&mut self, to: &ModelName, not_before: Option<Millis>, at: Millis) {
        self.left.retain(|(model, _)| model != to);
        self.returns += usize::from(not_before.is_some());
        (self.timeouts, self.rate_limits, self.wait) = (0, 0, not_before.map(|until| at..until));
    }
}

/// The wait at this step of the ladder, or the provider's hint unless that outlasts the whole ladder.
fn rung(rules: &RetryRules, step: usize, failure: &Failure) -> Option<Millis> {
    let wait = *rules.waits.get(step)?;
    match failure.retry_after_ms {
        Some(hint) => Millis::try_from(hint).ok().filter(|hint| *hint <= rules.waits.iter().sum()),
        None => Some(wait),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_that_is_gone_is_waited_for_only_by_a_run_that_has_reason_to() {
        let rules = RetryRules { waits: vec![5, 10], timeout_attempts: 1, timeout_wait: 0 };
        let (model, mut ladder) = (ModelName::from("local/model"), Ladder::default());
        let kind = FailureKind::Unreachable;
        let gone = Failure { kind, message: String::new(), retry_after_ms: None, received: 0 };
        let mut next_try = |absence| {
            ladder.failed(&model, &gone, Remedy::Leave, 0);
            let (_, _, at) = ladder.last_resort(&rules, absence, 0)?;
            ladder.switched(&model, Some(at), 0);
            Some(at)
        };
        let tries = [Absence::Reported, Absence::WaitedOut, Absence::Reported, Absence::WaitedOut];
        assert_eq!(tries.map(&mut next_try), [None, Some(5), Some(10), None]);
    }
}
