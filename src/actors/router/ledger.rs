//! What today has cost, and what the calls in flight are about to.

use crate::config::Budget;
use crate::engine::budget::{self, Account, Amount, Scope};
use crate::protocol::{Error, Millis, ModelName, Role, RunId};
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use std::collections::HashMap;
use std::ops::Range;

pub struct Ledger {
    zone: TimeZone,
    day: Range<Millis>,
    everyone: Tally,
    guests: Tally,
    /// What each run that has started subagents or media calls has spent together with them.
    families: HashMap<RunId, Amount>,
    /// Dollars per token, as each model was last billed.
    rates: HashMap<ModelName, f64>,
}

#[derive(Default)]
struct Tally {
    spent: Amount,
    /// The input of calls in flight. Without it, many at once would all pass the same check.
    reserved: Amount,
}

impl Ledger {
    pub fn new(zone: TimeZone, now: Millis) -> Self {
        Self {
            day: day_of(now, &zone),
            zone,
            everyone: Tally::default(),
            guests: Tally::default(),
            families: HashMap::new(),
            rates: HashMap::new(),
        }
    }

    pub fn day_start(&self) -> Millis {
        self.day.start
    }

    /// A clock that is set back does not give the day's budget a second time.
    fn tallies(&mut self, role: Role, now: Millis) -> impl Iterator<Item = (Scope, &mut Tally)> {
        if now >= self.day.end {
            self.families.clear();
            (self.day, self.everyone.spent, self.guests.spent) =
                (day_of(now, &self.zone), Amount::default(), Amount::default());
        }
        (role == Role::Guest)
            .then_some((Scope::GuestDay, &mut self.guests))
            .into_iter()
            .chain([(Scope::Day, &mut self.everyone)])
    }

    pub fn add(&mut self, role: Role, amount: Amount, now: Millis) {
        self.tallies(role, now).for_each(|(_, tally)| tally.spent = tally.spent + amount);
    }

    pub fn add_to_family(&mut self, head: &RunId, amount: Amount) {
        self.families.get_mut(head).into_iter().for_each(|total| *total = *total + amount);
    }

    /// Counts a call in flight against the budget of the run `head`, of which `spent` is used, so
    /// that calls side by side do not all pass the same check.
    pub fn hold_for_family(&mut self, head: &RunId, spent: Amount, held: Amount) {
        let total = self.families.entry(head.clone()).or_insert(spent);
        *total = *total + held;
    }

    pub fn release_for_family(&mut self, head: &RunId, held: Amount) {
        self.families.get_mut(head).into_iter().for_each(|total| *total = *total - held);
    }

    /// What counts against the run's budget: its own spending, and that of its parent and of all
    /// that parent's subagents. After a restart the sum starts again from what the journals know.
    pub fn with_family(&mut self, run: &RunId, Account { spent, parent, .. }: Account) -> Amount {
        let (known, total) = match parent {
            Some((parent, before)) => (before + spent, Some(self.families.entry(parent).or_default())),
            None => (spent, self.families.get_mut(run)),
        };
        let Some(total) = total else { return known };
        *total = Amount { tokens: total.tokens.max(known.tokens), usd: total.usd.max(known.usd) };
        *total
    }

    pub fn note_rate(&mut self, model: &ModelName, billed: Amount) {
        if billed.usd > 0.0 && billed.tokens > 0 {
            self.rates.insert(model.clone(), billed.usd / billed.tokens as f64);
        }
    }

    /// For a model with no known price. Its provider may still state what each call cost, and then
    /// it must not pass for free.
    pub fn guess_usd(&self, model: &ModelName, tokens: u64) -> f64 {
        self.rates.get(model).map_or(0.0, |rate| rate * tokens as f64)
    }

    pub fn reserve(&mut self, role: Role, input: Amount, caps: &Budget, now: Millis) -> Result<(), Error> {
        self.tallies(role, now).try_for_each(|(scope, tally)| {
            budget::check(scope, caps.cap(scope), tally.spent + tally.reserved, input)
        })?;
        self.tallies(role, now).for_each(|(_, tally)| tally.reserved = tally.reserved + input);
        Ok(())
    }

    pub fn release(&mut self, role: Role, input: Amount, now: Millis) {
        self.tallies(role, now).for_each(|(_, tally)| tally.reserved = tally.reserved - input);
    }
}

fn day_of(now: Millis, zone: &TimeZone) -> Range<Millis> {
    let day = || {
        let start = Timestamp::from_millisecond(now)?.to_zoned_datetime(zone.clone()).start_of_day()?;
        let end = start.checked_add(1.day())?.start_of_day()?;
        Ok::<_, jiff::Error>(start.timestamp().as_millisecond()..end.timestamp().as_millisecond())
    };
    day().unwrap_or(now..Millis::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> Millis {
        time.parse::<Timestamp>().unwrap().as_millisecond()
    }

    #[test]
    fn the_budget_comes_back_at_local_midnight_and_counts_calls_in_flight() {
        let caps = Budget { daily_tokens: 100, ..Budget::default() };
        let tokens = |tokens| Amount { tokens, usd: 0.0 };
        // The clocks go forward on this day, so it has 23 hours.
        let (noon, late, midnight) =
            (at("2027-03-14T16:00Z"), at("2027-03-15T03:59Z"), at("2027-03-15T04:00Z"));
        let mut ledger = Ledger::new(TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap(), noon);
        ledger.add(Role::Guest, tokens(50), noon);
        assert!(ledger.reserve(Role::Owner, tokens(30), &caps, noon).is_ok());
        assert!(ledger.reserve(Role::Owner, tokens(30), &caps, noon).is_err());
        ledger.release(Role::Owner, tokens(30), noon);
        assert!(ledger.reserve(Role::Owner, tokens(51), &caps, late).is_err());
        assert!(ledger.reserve(Role::Owner, tokens(51), &caps, at("2027-03-01T00:00Z")).is_err());
        assert!(ledger.reserve(Role::Owner, tokens(100), &caps, midnight).is_ok());
    }
}
