//! When a schedule is due. The time is always given, so a clock may jump in either direction.

use crate::protocol::{Millis, ScheduleTerms};
use crate::text::brief;
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

const MINUTE: Millis = 60_000;
/// A firing that is this late is missed.
pub const DAY: Millis = 24 * 60 * MINUTE;
const MAX_CRON_BYTES: usize = 400;

pub struct Timing {
    rule: Rule,
    pub zone: TimeZone,
}

enum Rule {
    Once(Millis),
    Cron(Box<Cron>),
}

/// What to do about a schedule whose time has come.
#[derive(Debug, PartialEq)]
pub struct Due {
    /// The first of the times that will get no firing.
    pub missed: Option<Millis>,
    /// The one time that gets one.
    pub fire: Option<Millis>,
    pub next: Option<Millis>,
}

pub fn zone_of(name: Option<&str>, machines: &TimeZone) -> Result<TimeZone, String> {
    let Some(name) = name else { return Ok(machines.clone()) };
    TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        let (name, names): (_, Vec<_>) = (brief(name, 60), jiff::tz::db().available().collect());
        // The nearest name to GMT+2 is Etc/GMT+2, which is two hours behind.
        if name.contains(|c: char| c.is_ascii_digit()) {
            return format!(
                "There is no time zone {name:?}. Name a place, such as Europe/Berlin, not an offset."
            );
        }
        let city = format!("/{}", name.to_lowercase().replace(' ', "_"));
        let known = || names.iter().map(|name| name.as_str());
        let by_city = known().find(|known| known.to_lowercase().ends_with(&city));
        let nearest = by_city.or_else(|| crate::text::nearest(&name, known())).unwrap_or("UTC");
        format!("There is no time zone {name:?}. Did you mean {nearest}?")
    })
}

fn zoned(at: Millis, zone: &TimeZone) -> ZonedDateTime {
    Timestamp::from_millisecond(at).unwrap_or_default().to_zoned_datetime(zone.clone())
}

pub fn local(at: Millis, zone: &TimeZone) -> String {
    zoned(at, zone).strftime("%a %Y-%m-%d %H:%M %Z").to_string()
}

fn parse_cron(line: &str) -> Result<Cron, String> {
    let wrong = |why: &dyn std::fmt::Display| {
        format!(
            "{:?} is not a cron line: {}. It has five fields (minute, hour, day, month, weekday), as in \"0 8 * * MON-FRI\".",
            brief(line, 60),
            brief(&why.to_string(), 200).trim_start_matches("Component error: ").trim_end_matches('.')
        )
    };
    let fields: Vec<_> = line.split_whitespace().collect();
    if line.len() > MAX_CRON_BYTES || (fields.len() != 5 && !(fields.len() == 1 && line.starts_with('@'))) {
        return Err(wrong(&"it is not five short fields, and firings are at least a minute apart"));
    }
    if let Some(why) = misleads(&fields) {
        return Err(format!("{:?} would not fire when it seems to: {why}.", brief(line, 60)));
    }
    // As Vixie cron has it: "30 1,13 * * *" too fires once in an hour that is repeated or left out.
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).sloppy_ranges(true).build();
    parser.parse(line).map_err(|error| wrong(&error))
}

/// Why a line that parses is unlikely to mean what its writer thinks.
fn misleads(fields: &[&str]) -> Option<String> {
    let &[_, _, day, _, weekday] = fields else { return None };
    let is_open = |field| matches!(field, "*" | "?");
    // Vixie cron fires when both match if either begins with a star, and other crons when one does.
    if !is_open(day) && !is_open(weekday) && (day.starts_with('*') || weekday.starts_with('*')) {
        return Some(
            "crons disagree on a `*` step beside both a day and a weekday. List the days to fire when \
             either matches, or write MON#1 for a month's first Monday"
                .into(),
        );
    }
    let cycles = [(60, "hour"), (24, "day"), (31, "month"), (12, "year"), (7, "week")];
    fields.iter().zip(cycles).find_map(|(field, (length, cycle))| {
        let mut steps = field.split(',').filter_map(|part| part.split_once('/')?.1.parse::<u32>().ok());
        let step = steps.find(|step| *step > length)?;
        Some(format!("a step starts again every {cycle}, so it cannot be {step}. List the times instead"))
    })
}

/// Reads "in 2h", "17:30", "tomorrow 8am", "2027-03-01 09:00" or a time with an offset. Hours and
/// minutes from now are elapsed time; days follow the calendar.
pub(super) fn parse_time(text: &str, zone: &TimeZone, now: Millis) -> Result<Millis, String> {
    let (words, today) = (text.trim().to_lowercase(), zoned(now, zone));
    let on = |date: Date, time: &str| {
        let time = time.trim().trim_start_matches("at ").replace(' ', "");
        let forms = ["%H:%M", "%H:%M:%S", "%I:%M%p", "%I%p"];
        let time = forms.iter().find_map(|form| Time::strptime(form, &time).ok())?;
        Some(date.to_datetime(time).to_zoned_datetime(zone.clone()).ok()?.timestamp())
    };
    let from_now = || {
        let span: Span = words.trim_start_matches("in ").trim().parse().ok()?;
        Some(today.checked_add(span).ok()?.timestamp())
    };
    let dated = || match words.split_once(' ').or_else(|| words.split_once('t'))? {
        ("today", time) => on(today.date(), time),
        ("tomorrow", time) => on(today.date().tomorrow().ok()?, time),
        (date, time) => on(date.parse().ok()?, time),
    };
    let next_such = || {
        let later = on(today.date(), &words).filter(|at| at.as_millisecond() > now);
        later.or_else(|| on(today.date().tomorrow().ok()?, &words))
    };
    let at = text.trim().parse().ok().or_else(next_such).or_else(dated).or_else(from_now).ok_or_else(|| {
        format!(
            "{:?} is not a time. Give one such as \"in 2h\", \"17:30\", \"tomorrow 8:00\" or \"2027-03-01 09:00\".",
            brief(text, 60)
        )
    })?;
    match at.as_millisecond() {
        at if at > now => Ok(at),
        at => Err(format!("{} is in the past: it is now {}.", local(at, zone), local(now, zone))),
    }
}

impl Timing {
    pub fn of(terms: &ScheduleTerms, machines: &TimeZone) -> Result<Self, String> {
        let rule = match (&terms.cron, terms.at) {
            (Some(line), _) => Rule::Cron(parse_cron(line)?.into()),
            (None, Some(at)) => Rule::Once(at),
            (None, None) => return Err("Say when: give `cron` to repeat it, or `at` for once.".into()),
        };
        Ok(Self { rule, zone: zone_of(terms.zone.as_deref(), machines)? })
    }

    /// The first of its times that is later than `at`.
    pub fn after(&self, at: Millis) -> Option<Millis> {
        match &self.rule {
            Rule::Once(once) => Some(*once).filter(|once| *once > at),
            Rule::Cron(cron) => {
                let second = zoned(at - at.rem_euclid(1000), &self.zone);
                Some(cron.find_next_occurrence(&second, false).ok()?.timestamp().as_millisecond())
            }
        }
    }

    /// When it is next due, if it is made or resumed now. One time that has just passed still counts.
    pub fn first(&self, now: Millis) -> Option<Millis> {
        if let Rule::Once(at) = self.rule { Some(at) } else { self.after(now) }
    }

    pub fn times_from(&self, first: Option<Millis>) -> impl Iterator<Item = Millis> {
        std::iter::successors(first, |at| self.after(*at))
    }

    /// `due` is not later than `now`. Of all the times since, the latest fires, unless it is a day old.
    pub fn due(&self, due: Millis, now: Millis) -> Due {
        // From near to far, so that a day of minutes is never counted through.
        let fire = [MINUTE, 60 * MINUTE, DAY].into_iter().find_map(|back| {
            let first = if due > now - back { Some(due) } else { self.after(now - back) };
            self.times_from(first).take_while(|at| *at <= now).last()
        });
        Due { missed: Some(due).filter(|due| fire != Some(*due)), fire, next: self.after(now) }
    }

    pub fn local(&self, at: Millis) -> String {
        local(at, &self.zone)
    }

    pub fn describe(&self) -> String {
        match &self.rule {
            Rule::Once(at) => format!("Once, on {}", self.local(*at)),
            Rule::Cron(cron) => {
                let zone = self.zone.iana_name().unwrap_or("this machine's time");
                format!("{} ({zone})", cron.describe().replace("At every", "Every").trim_end_matches('.'))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn ms(time: &str) -> Millis {
        time.parse::<Timestamp>().unwrap().as_millisecond()
    }

    fn new_york() -> TimeZone {
        TimeZone::get("America/New_York").unwrap()
    }

    fn cron(line: &str) -> Timing {
        Timing::of(&ScheduleTerms { cron: Some(line.into()), ..Default::default() }, &new_york()).unwrap()
    }

    #[track_caller]
    fn check(line: &str, from: &str, expected: &[&str]) {
        let timing = cron(line);
        let times: Vec<_> = timing.times_from(timing.after(ms(from))).take(expected.len()).collect();
        assert_eq!(times, expected.iter().map(|time| ms(time)).collect::<Vec<_>>());
    }

    #[test]
    fn a_time_that_the_clocks_leave_out_or_repeat_fires_once() {
        check("30 2 * * *", "2027-03-13T12:00-05", &["2027-03-14T03:00-04", "2027-03-15T02:30-04"]);
        check("30 1 * * *", "2027-11-06T12:00-04", &["2027-11-07T01:30-04", "2027-11-08T01:30-05"]);
        check("30 1 * * *", "2027-11-07T01:10-05", &["2027-11-08T01:30-05"]);
        check("30 1,13 * * *", "2027-11-07T00:00-04", &["2027-11-07T01:30-04", "2027-11-07T13:30-05"]);
        check("0 8 * * mon-fri", "2027-03-12T07:00-05", &["2027-03-12T08:00-05", "2027-03-15T08:00-04"]);
    }

    #[test]
    fn sunday_has_two_numbers_and_a_day_beside_a_weekday_means_either() {
        let from = "2027-01-04T12:00-05";
        check("0 8 * * 0", from, &["2027-01-10T08:00-05", "2027-01-17T08:00-05"]);
        check("0 8 * * 7", from, &["2027-01-10T08:00-05", "2027-01-17T08:00-05"]);
        check("0 8 * * 6-7", from, &["2027-01-09T08:00-05", "2027-01-10T08:00-05"]);
        check("0 8 13 * 5", from, &["2027-01-08T08:00-05", "2027-01-13T08:00-05"]);
        check("0 8 * * MON#1", from, &["2027-02-01T08:00-05"]);
        check("0 8 29 2 *", from, &["2028-02-29T08:00-05", "2032-02-29T08:00-05"]);
    }

    #[test]
    fn a_line_or_a_zone_that_would_fire_at_other_times_than_it_seems_to_is_refused() {
        for line in
            ["*/90 * * * *", "0 */36 * * *", "0 8 */45 * *", "0 8 * * */14", "0 8 1-7 * */7", "0 8 */2 * 1"]
        {
            assert!(parse_cron(line).is_err_and(|why| why.contains("would not fire when")), "{line}");
        }
        for line in ["*/60 * * * *", "0 */24 * * *", "0 8 */2 * *", "0 8 ? * */2", "@daily"] {
            assert!(parse_cron(line).is_ok(), "{line}");
        }
        for name in ["GMT+2", "+02:00"] {
            assert!(zone_of(Some(name), &TimeZone::UTC).is_err_and(|why| why.contains("not an offset")));
        }
    }

    #[test]
    fn an_hourly_line_and_hours_from_now_follow_elapsed_time() {
        check("0 * * * *", "2027-11-07T00:30-04", &["2027-11-07T01:00-04", "2027-11-07T01:00-05"]);
        for now in ["2027-03-14T01:00-05", "2027-11-07T00:30-04"].map(ms) {
            assert_eq!(parse_time("in 2h", &new_york(), now), Ok(now + 120 * MINUTE));
        }
    }

    #[test]
    fn times_are_read_as_people_type_them() {
        let now = ms("2027-03-13T12:00-05");
        for (text, expected) in [
            (" In 90 minutes ", "2027-03-13T13:30-05"),
            ("1h30m", "2027-03-13T13:30-05"),
            ("in 1 day", "2027-03-14T12:00-04"),
            ("17:30", "2027-03-13T17:30-05"),
            ("8:00", "2027-03-14T08:00-04"),
            ("5 PM", "2027-03-13T17:00-05"),
            ("Tomorrow at 8am", "2027-03-14T08:00-04"),
            ("2027-04-01 9:00", "2027-04-01T09:00-04"),
            ("2027-04-01T09:00:30", "2027-04-01T09:00:30-04"),
            ("2027-04-01T09:00:00Z", "2027-04-01T09:00Z"),
        ] {
            assert_eq!(parse_time(text, &new_york(), now), Ok(ms(expected)), "{text}");
        }
        for text in ["soon", "2027-04-01", "25:00", "in 2", "in 99999 years", ""] {
            assert!(parse_time(text, &new_york(), now).unwrap_err().contains("not a time"), "{text}");
        }
        for text in ["today 8:00", "2020-01-01 10:00", "2h ago", "in 0s"] {
            assert!(parse_time(text, &new_york(), now).unwrap_err().contains("in the past"), "{text}");
        }
    }

    #[test]
    fn after_an_outage_the_latest_time_fires_if_it_is_under_a_day_old() {
        let due = ms("2027-01-04T08:00-05");
        let at = |line, now| cron(line).due(due, ms(now));
        let [tuesday, thursday, friday] =
            ["2027-01-05T08:00-05", "2027-01-07T08:00-05", "2027-01-08T08:00-05"].map(|time| Some(ms(time)));
        assert_eq!(
            at("0 8 * * *", "2027-01-04T08:01-05"),
            Due { missed: None, fire: Some(due), next: tuesday }
        );
        assert_eq!(
            at("0 8 * * *", "2027-01-07T08:01-05"),
            Due { missed: Some(due), fire: thursday, next: friday }
        );
        assert_eq!(at("0 8 * * 1", "2027-01-05T07:59-05").fire, Some(due));
        let next = Some(due + 7 * DAY);
        assert_eq!(at("0 8 * * 1", "2027-01-05T08:00-05"), Due { missed: Some(due), fire: None, next });
    }

    proptest! {
        #![proptest_config(crate::fuzz::config(64))]

        #[test]
        fn however_the_clock_jumps_no_time_fires_twice_and_the_next_lies_ahead(
            line in prop::sample::select(vec!["* * * * *", "*/20 * * * *", "30 1 * * *", "30 2 * * *", "0 8 * * 1-5"]),
            start in prop::sample::select(vec!["2027-03-13T00:00Z", "2027-11-06T00:00Z"]),
            jumps in prop::collection::vec(prop_oneof![0..2 * 60 * MINUTE, -DAY..2 * DAY], 1..40),
        ) {
            let (timing, mut now, mut fired) = (cron(line), ms(start), 0);
            let mut next = timing.first(now).unwrap();
            for jump in jumps {
                now += jump;
                if next <= now {
                    let due = timing.due(next, now);
                    if let Some(at) = due.fire {
                        prop_assert!(at > fired && at >= next && at <= now && now - at < DAY);
                        prop_assert_eq!(timing.after(at), due.next);
                        fired = at;
                    }
                    prop_assert!(due.fire == Some(next) || due.missed == Some(next));
                    next = due.next.unwrap();
                    prop_assert!(next > now);
                }
            }
        }

        #[test]
        fn no_text_crashes_the_readers(text in "[-0-9*/,#LW@a-z:+é ]{0,24}") {
            let now = ms("2027-01-01T00:00Z");
            prop_assert!(parse_time(&text, &new_york(), now).ok().is_none_or(|at| at > now));
            prop_assert!(parse_cron(&text).is_err() || matches!(text.split_whitespace().count(), 1 | 5));
        }
    }
}
