//! The usage report: the stored totals, summed by day and by model.

use super::Agent;
use crate::actors::{now, unavailable};
use crate::config::Budget;
use crate::engine::budget::Scope;
use crate::protocol::*;
use crate::store::{self, usage::Total};
use jiff::{Timestamp, ToSpan, ZonedDateTime, tz::TimeZone};
use std::collections::BTreeMap;

impl Agent {
    /// Covers the last `days` days, today included.
    pub async fn usage(&self, days: u32) -> Result<UsageReport, Error> {
        if !(1..=MAX_USAGE_DAYS).contains(&days) {
            return Err(Error::bad_request(format!("days must be from 1 to {MAX_USAGE_DAYS}.")));
        }
        let (zone, now) = (self.services.rules.zone.clone(), now());
        let first = local(now, &zone).checked_sub(i64::from(days - 1).days());
        let first = first.and_then(|first| first.start_of_day()).map_err(unavailable)?;
        let caps = self.models().await?.budget;
        let read = move |db: &_| {
            Ok(report(&store::usage::totals(db, first.timestamp().as_millisecond())?, &first, now, &caps))
        };
        Ok(self.db().read(read).await?)
    }

    /// The same, with the next request of this session, or else of the latest that has called a model.
    pub async fn usage_with(&self, days: u32, session: Option<SessionId>) -> Result<UsageReport, Error> {
        let mut report = self.usage(days).await?;
        let session = match session {
            Some(id) => Some(self.session(id).await?),
            // One that only waits for a schedule's results has no prompt yet.
            None => self.sessions(None, 20).await?.into_iter().find(|session| session.tokens > 0),
        };
        if let Some(SessionView { id, title, .. }) = session {
            let tokens = self.breakdown(id.clone()).await?;
            report.next_request = Some(NextRequest { session_id: id, title, tokens });
        }
        Ok(report)
    }
}

fn local(at: Millis, zone: &TimeZone) -> ZonedDateTime {
    Timestamp::from_millisecond(at).unwrap_or_default().to_zoned_datetime(zone.clone())
}

/// `totals` are in order of time.
fn report(totals: &[Total], first: &ZonedDateTime, now: Millis, caps: &Budget) -> UsageReport {
    let date = |at| local(at, first.time_zone()).date();
    let days: Vec<_> = totals.chunk_by(|a, b| date(a.quarter) == date(b.quarter)).rev().collect();
    let today = days.iter().copied().find(|day| date(day[0].quarter) == date(now)).unwrap_or_default();
    let allowance = |scope, spent| {
        let cap = caps.cap(scope);
        Allowance { spent, cap_usd: cap.usd, cap_tokens: cap.tokens }
    };
    let day = |day: &[Total]| DayUsage {
        date: date(day[0].quarter).to_string(),
        total: tally(day),
        models: by_model(day),
    };
    UsageReport {
        timezone: first.strftime("%Q").to_string(),
        since: first.date().to_string(),
        today: allowance(Scope::Day, tally(today)),
        guests_today: allowance(
            Scope::GuestDay,
            tally(today.iter().filter(|total| total.role == Role::Guest)),
        ),
        total: tally(totals),
        models: by_model(totals),
        days: days.into_iter().map(day).collect(),
        next_request: None,
    }
}

fn by_model(totals: &[Total]) -> Vec<ModelUsage> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    totals.iter().for_each(|total| groups.entry(total.model.clone()).or_default().push(total));
    let mut models: Vec<_> =
        groups.into_iter().map(|(model, totals)| ModelUsage { model, total: tally(totals) }).collect();
    let cost = |model: &ModelUsage| model.total.cost_usd.unwrap_or(0.0);
    models.sort_by(|a, b| cost(b).total_cmp(&cost(a)).then(b.total.tokens().cmp(&a.total.tokens())));
    models
}

fn tally<'a>(totals: impl IntoIterator<Item = &'a Total>) -> Tally {
    let (mut sum, mut usd) = (Tally::default(), 0.0);
    for Total { calls, usage, unpriced_tokens, .. } in totals {
        sum.calls += calls;
        sum.input_tokens += usage.input_tokens;
        sum.output_tokens += usage.output_tokens;
        sum.cache_write_tokens += usage.cache_write_tokens;
        sum.cache_hit_tokens += usage.cache_hit_tokens;
        sum.unpriced_tokens += unpriced_tokens;
        usd += usage.cost_usd.unwrap_or(0.0);
    }
    Tally {
        cache_hit_rate: (sum.input_tokens > 0).then(|| sum.cache_hit_tokens as f64 / sum.input_tokens as f64),
        cost_usd: (sum.unpriced_tokens == 0 || sum.unpriced_tokens < sum.tokens()).then_some(usd),
        ..sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> Millis {
        time.parse::<Timestamp>().unwrap().as_millisecond()
    }

    #[test]
    fn a_day_ends_at_local_midnight_and_guests_count_in_both_allowances() {
        let total = |time, role, input_tokens| Total {
            quarter: at(time),
            model: "a/b".into(),
            role,
            calls: 1,
            usage: Usage { input_tokens, cost_usd: Some(0.5), ..Usage::default() },
            unpriced_tokens: 0,
        };
        // Nepal's midnight is at 18:15 UTC.
        let totals = [
            total("2027-03-01T18:00Z", Role::Guest, 1),
            total("2027-03-01T18:15Z", Role::Guest, 10),
            total("2027-03-02T03:00Z", Role::Owner, 100),
        ];
        let first = local(at("2027-02-27T18:15Z"), &TimeZone::posix("NPT-5:45").unwrap());
        let report = report(&totals, &first, at("2027-03-02T12:00Z"), &Budget::default());
        let days: Vec<_> = report.days.iter().map(|day| (day.date.as_str(), day.total.tokens())).collect();
        assert_eq!(
            (report.since.as_str(), days),
            ("2027-02-28", vec![("2027-03-02", 110), ("2027-03-01", 1)])
        );
        assert_eq!((report.today.spent.tokens(), report.guests_today.spent.tokens()), (110, 10));
        assert_eq!(report.total.cost(), "$1.50");
    }
}
