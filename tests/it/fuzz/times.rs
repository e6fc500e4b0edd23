//! When a schedule is due, as a cron line or in words.

use crate::support::fuzz::{damage, holds};
use errand::engine::schedule::{Timing, resolve};
use errand::protocol::{Millis, ScheduleDraft};
use jiff::{Timestamp, tz::TimeZone};
use proptest::prelude::*;
use proptest::sample::select;

const MINUTE: Millis = 60_000;
const YEAR_2027: std::ops::Range<Millis> = 1_798_761_600_000..1_830_297_600_000;

fn timing(cron: Option<&str>, at: Option<&str>, zone: &str, now: Millis) -> Result<Timing, String> {
    let [cron, at, zone] = [cron, at, Some(zone)].map(|text| text.map(String::from));
    let draft = ScheduleDraft { reminder: Some("tea".into()), cron, at, zone, ..Default::default() };
    Timing::of(&resolve(&draft, None, now, &TimeZone::UTC)?, &TimeZone::UTC)
}

/// A field of a cron line, and the numbers that it stands for. `None` is all of them.
fn field(least: i8, most: i8) -> impl Strategy<Value = (String, Option<Vec<i8>>)> {
    let part = (least..=most, least..=most, 1..4usize, 0..3).prop_map(|(a, b, step, form)| {
        let (from, to) = (a.min(b), a.max(b));
        match form {
            0 => (a.to_string(), vec![a]),
            1 => (format!("{from}-{to}"), (from..=to).collect()),
            _ => (format!("{from}-{to}/{step}"), (from..=to).step_by(step).collect()),
        }
    });
    let list = prop::collection::vec(part, 1..3).prop_map(|parts| {
        let (texts, numbers): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        (texts.join(","), Some(numbers.concat()))
    });
    prop_oneof![Just(("*".into(), None)), list]
}

#[test]
fn a_cron_line_fires_at_the_first_minute_that_fits_it() {
    let fields = [field(0, 59), field(0, 23), field(1, 28), field(1, 12), field(0, 7)];
    holds(100, (fields, YEAR_2027), |(fields, now)| {
        let line = fields.each_ref().map(|(text, _)| &**text).join(" ");
        let has = |place: usize, number| fields[place].1.as_ref().is_none_or(|all| all.contains(&number));
        let civil = |at| TimeZone::UTC.to_datetime(Timestamp::from_millisecond(at).unwrap());
        let fits_day = |at: &Millis| {
            let date = civil(*at);
            let weekday = [date.weekday().to_sunday_zero_offset(), date.weekday().to_monday_one_offset()];
            let (day, weekday) = (has(2, date.day()), weekday.iter().any(|number| has(4, *number)));
            let takes_either = fields[2].1.is_some() && fields[4].1.is_some();
            has(3, date.month()) && if takes_either { day || weekday } else { day && weekday }
        };
        let days = (now / (1440 * MINUTE)..).map(|day| day * 1440 * MINUTE).filter(fits_day);
        let mut minutes = days.flat_map(|day| (0..1440).map(move |minute| day + minute * MINUTE));
        let expected = minutes.find(|&at| at > now && has(0, civil(at).minute()) && has(1, civil(at).hour()));
        assert_eq!(timing(Some(&line), None, "UTC", now).unwrap().after(now), expected, "{line}");
    });
}

#[test]
fn a_damaged_line_or_time_is_refused_briefly_or_fires_ahead_on_whole_minutes() {
    let lines = &["*/15 9-17 * * MON-FRI", "0 8 L 2 *", "30 2 15W * *", "0 8 * JAN,DEC 5#2", "@weekly"][..];
    let times = &["in 2h 30m", "17:30", "tomorrow at 8am", "2028-03-01 09:00", "9999-12-30T09:00+02:00"][..];
    let sample = prop_oneof![(select(lines), Just(true)), (select(times), Just(false))];
    let zones = select(&["UTC", "America/New_York", "Australia/Lord_Howe", "Pacific/Apia"][..]);
    let harm =
        damage(&["*", "/", ",", "-", "#", "L", "W", "?", "+", "7", "31", "60", "9999", "y", "pm", "İ"]);
    holds(500, (sample, harm, zones, YEAR_2027), |((sample, is_cron), harm, zone, now)| {
        let text = harm.to_text(sample);
        match timing(is_cron.then_some(&text), (!is_cron).then_some(&text), zone, now) {
            Err(why) => assert!((10..1000).contains(&why.len()), "{why}"),
            Ok(timing) => {
                let times: Vec<_> = timing.times_from(timing.first(now)).take(3).collect();
                assert!(times[0] > now && times.is_sorted_by(|a, b| b - a >= MINUTE), "{text}: {times:?}");
                assert!(!is_cron || times.iter().all(|at| at % MINUTE == 0), "{text}");
                assert!(!timing.describe().is_empty());
            }
        }
    });
}

#[test]
fn a_time_of_day_is_the_next_at_which_the_clock_shows_it() {
    holds(200, (0..24i64, 0..60i64, any::<bool>(), YEAR_2027), |(hour, minute, has_half, now)| {
        let text = match has_half {
            true => format!("{}:{minute:02} {}", (hour + 11) % 12 + 1, if hour < 12 { "am" } else { "PM" }),
            false => format!("{hour}:{minute:02}"),
        };
        let at = timing(None, Some(&text), "UTC", now).unwrap().first(now).unwrap();
        assert_eq!(at % (1440 * MINUTE), (hour * 60 + minute) * MINUTE);
        assert!((1..=1440 * MINUTE).contains(&(at - now)));
    });
}
