//! How long a provider asks us to stay away, from its headers or its words.

use super::report::Report;
use jiff::Timestamp;
use regex::Regex;
use reqwest::header::HeaderMap;
use std::sync::LazyLock;

/// A monthly quota is the longest that a hint can mean.
const MAX_MS: f64 = 31.0 * 24.0 * 3600e3;

pub fn hint(headers: &HeaderMap, report: &Report, now: Timestamp) -> Option<u64> {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let until = |time: Timestamp| (time.as_millisecond() - now.as_millisecond()).max(0) as f64;
    let millis = (header("retry-after-ms").and_then(|millis| millis.parse().ok()))
        .or_else(|| Some(header("retry-after")?.parse::<f64>().ok()? * 1e3))
        .or_else(|| Some(until(jiff::fmt::rfc2822::parse(header("retry-after")?).ok()?.timestamp())))
        .or_else(|| span_in(&report.words))
        .or_else(|| time_in(&report.words).map(until))?;
    (millis >= 0.0).then(|| millis.min(MAX_MS).ceil() as u64)
}

/// "try again in 1m20.5s", "resets in 6 hours and 5 minutes", Gemini's `"retryDelay":"34s"`.
fn span_in(words: &str) -> Option<f64> {
    const LEADS: [&str; 8] = [
        "again in ",
        "again after ",
        "retry in ",
        "retry after ",
        "reset in ",
        "resets in ",
        "reset after ",
        "retrydelay\":\"",
    ];
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:,? ?(?:and |about |~)?)([0-9]+(?:\.[0-9]+)?) ?([a-z]+)")
            .expect("the pattern is valid")
    });
    LEADS.iter().find_map(|lead| {
        let (mut rest, mut total) = (words.split_once(lead)?.1, None);
        while let Some(part) = PART.captures(rest) {
            let unit = match &part[2] {
                "ms" | "millisecond" | "milliseconds" => 1.0,
                "s" | "sec" | "secs" | "second" | "seconds" => 1e3,
                "m" | "min" | "mins" | "minute" | "minutes" => 60e3,
                "h" | "hr" | "hrs" | "hour" | "hours" => 3600e3,
                "d" | "day" | "days" => 24.0 * 3600e3,
                _ => break,
            };
            *total.get_or_insert(0.0) += part[1].parse::<f64>().ok()? * unit;
            rest = rest.split_at(part[0].len()).1;
        }
        total
    })
}

/// "regain access on 2027-02-01 at 00:00 UTC", "resets at 2027-01-02T18:00:00Z". A time with no
/// zone is no hint.
fn time_in(words: &str) -> Option<Timestamp> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([0-9-]{10})(?:t| at | )([0-9:.]{5,18}) ?(z|utc|[+-][0-9]{2}:[0-9]{2})")
            .expect("the pattern is valid")
    });
    let rest = ["reset at ", "resets at ", "access on "].iter().find_map(|lead| words.split_once(lead))?.1;
    let (_, [date, time, zone]) = TIME.captures(rest)?.extract();
    format!("{date}T{time}{}", if zone == "utc" { "Z" } else { zone }).parse().ok()
}
