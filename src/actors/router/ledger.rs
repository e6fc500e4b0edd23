//! What today has cost, and what the calls in flight are about to.

use crate::config::Budget;
use crate::engine::budget::{self, Account, Amount, Scope};
use crate::protocol::{Error, Millis, ModelName, Role, RunId};
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use std::collections::HashMap;
use std::ops::Range;

const DAY: Millis = 24 * 3600 * 1000;

pub struct Ledger {
    zone: TimeZone,
    day: Range<Millis>,
    everyone: Tally,
    guests: Tally,
    /// What was spent on days that the clock has been set back from. It counts again if one returns.
    ahead: Vec<(Millis, Role, Amount)>,
    /// What each run that has started subagents or media calls has spent together with them.
    families: HashMap<RunId, Amount>,
    /// The input of calls in flight, by the run whose budget they count against.
    in_flight: HashMap<RunId, Amount>,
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
            ahead: Vec::new(),
            families: HashMap::new(),
            in_flight: HashMap::new(),
            rates: HashMap::new(),
        }
    }

    /// When the calls that count for today were made. Any that are later still, a wrong clock has dated.
    pub fn counted(&self) -> Range<Millis> {
        self.day.start..self.day.end.saturating_add(DAY)
    }

    /// A clock that is set back does not give the day's budget a second time, nor put off the next for
    /// years.
    fn tallies(&mut self, role: Role, now: Millis) -> impl Iterator<Item = (Scope, &mut Tally)> {
        if now < self.day.start - DAY {
            let (at, guests) = (self.day.start, self.guests.spent);
            self.ahead.extend([(at, Role::Guest, guests), (at, Role::Owner, self.everyone.spent - guests)]);
            self.day = day_of(now, &self.zone);
        } else if now >= self.day.end {
            self.families.clear();
            (self.day, self.everyone.spent, self.guests.spent) =
                (day_of(now, &self.zone), Amount::default(), Amount::default());
            for (_, role, amount) in self.ahead.extract_if(.., |(at, ..)| self.day.contains(at)) {
                self.everyone.spent = self.everyone.spent + amount;
                if role == Role::Guest {
                    self.guests.spent = self.guests.spent + amount;
                }
            }
        }
        (role == Role::Guest)
            .then_some((Scope::GuestDay, &mut self.guests))
            .into_iter()
            .chain([(Scope::Day, &mut self.everyone)])
    }

    pub fn add(&mut self, role: Role, amount: Amount, now: Millis) {
        self.tallies(role, now).for_each(|(_, tally)| tally.spent = tally.spent + amount);
    }

    /// For spending that is dated later than what [`Self::counted`] covers.
    pub fn add_ahead(&mut self, role: Role, amount: Amount, at: Millis) {
        self.ahead.push((at, role, amount));
    }

    pub fn add_to_family(&mut self, head: &RunId, amount: Amount) {
        self.families.get_mut(head).into_iter().for_each(|total| *total = *total + amount);
    }

    /// From here on, sums what the run `head` spends side by side. It has used `spent` so far.
    pub fn begin_family(&mut self, head: &RunId, spent: Amount) {
        self.families.entry(head.clone()).or_insert(spent);
    }

    /// What counts against the run's budget: its own spending, and that of its parent and of all
    /// that parent's subagents. After a restart the sum starts again from what the journals know.
    fn with_family(&mut self, run: &RunId, Account { spent, parent, .. }: Account) -> Amount {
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

    /// Holds `input` against the caps, if it fits under all of them beside what is held already.
    pub fn reserve(
        &mut self,
        run: &RunId,
        account: Account,
        input: Amount,
        caps: &Budget,
        now: Millis,
    ) -> Result<Held, Error> {
        let (role, firing_cap, head) = (account.role, account.firing_cap, account.head(run).clone());
        let in_flight = self.in_flight.get(&head).copied().unwrap_or_default();
        let used = self.with_family(run, account) + in_flight;
        firing_cap.map_or(Ok(()), |cap| budget::check(Scope::Firing, cap, used, input))?;
        budget::check(Scope::Run, caps.cap(Scope::Run), used, input)?;
        self.tallies(role, now).try_for_each(|(scope, tally)| {
            budget::check(scope, caps.cap(scope), tally.spent + tally.reserved, input)
        })?;
        self.tallies(role, now).for_each(|(_, tally)| tally.reserved = tally.reserved + input);
        self.in_flight.insert(head.clone(), in_flight + input);
        Ok(Held { role, head, input })
    }

    pub fn release(&mut self, Held { role, head, input }: Held, now: Millis) {
        self.tallies(role, now).for_each(|(_, tally)| tally.reserved = tally.reserved - input);
        let left = self.in_flight.remove(&head).unwrap_or_default() - input;
        self.in_flight.extend((left.tokens > 0).then_some((head, left)));
    }
}

/// What one call in flight holds against the caps.
#[derive(Clone)]
pub struct Held {
    role: Role,
    head: RunId,
    input: Amount,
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

    fn tokens(tokens: u64) -> Amount {
        Amount { tokens, usd: 0.0 }
    }

    /// Against a daily cap of 100 tokens.
    fn reserve(ledger: &mut Ledger, input: u64, now: Millis) -> Option<Held> {
        let caps = Budget { daily_tokens: 100, ..Budget::default() };
        ledger.reserve(&"run".into(), Account::default(), tokens(input), &caps, now).ok()
    }

    #[test]
    fn the_budget_comes_back_at_local_midnight_and_counts_calls_in_flight() {
        // The clocks go forward on this day, so it has 23 hours.
        let (noon, late, midnight) =
            (at("2027-03-14T16:00Z"), at("2027-03-15T03:59Z"), at("2027-03-15T04:00Z"));
        let mut ledger = Ledger::new(TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap(), noon);
        ledger.add(Role::Guest, tokens(50), noon);
        let held = reserve(&mut ledger, 30, noon).unwrap();
        assert!(reserve(&mut ledger, 30, noon).is_none());
        ledger.release(held, noon);
        assert!(ledger.in_flight.is_empty());
        assert!(reserve(&mut ledger, 51, late).is_none());
        assert!(reserve(&mut ledger, 100, midnight).is_some());
    }

    #[test]
    fn a_wrong_clock_that_is_corrected_finds_the_days_spending_again() {
        let (wrong, right) = (at("2020-01-01T12:00Z"), at("2027-03-14T12:00Z"));
        let mut ledger = Ledger::new(TimeZone::UTC, wrong);
        ledger.add_ahead(Role::Guest, tokens(100), right);
        for now in [right, wrong, right] {
            assert!(reserve(&mut ledger, 1, now).is_none());
        }
        assert!(reserve(&mut ledger, 100, right + DAY).is_some());
    }

    #[test]
    fn a_clock_that_is_set_back_gives_no_budget_but_the_next_midnight_does() {
        let mut ledger = Ledger::new(TimeZone::UTC, at("2030-03-14T00:30Z"));
        ledger.add(Role::Owner, tokens(100), at("2030-03-14T00:30Z"));
        for now in ["2030-03-13T23:30Z", "2030-03-14T00:01Z", "2027-01-01T12:00Z"] {
            assert!(reserve(&mut ledger, 1, at(now)).is_none(), "{now}");
        }
        assert!(reserve(&mut ledger, 100, at("2027-01-02T00:00Z")).is_some());
    }
}
