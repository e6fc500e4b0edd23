//! What Discord's headers say of its rate limits, so that no call is sent only to be refused.
//! Ten thousand refusals in ten minutes get an address banned.

use reqwest::header::HeaderMap;
use serenity::http::LightMethod;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// A method and a path, whatever its ids.
type Endpoint = (LightMethod, &'static str);

/// Limits are counted for each channel apart.
#[derive(Clone, Copy)]
pub struct Lane {
    endpoint: Endpoint,
    channel: u64,
}

impl Lane {
    pub fn new(method: LightMethod, path: &'static str, channel: u64) -> Self {
        Self { endpoint: (method, path), channel }
    }
}

#[derive(Default)]
pub struct Buckets {
    /// Several endpoints may share one bucket.
    names: HashMap<Endpoint, String>,
    empty_until: HashMap<(String, u64), Instant>,
    all_closed_until: Option<Instant>,
}

impl Buckets {
    /// How long it is until a call would pass, unless it would now.
    pub fn wait(&self, lane: Lane, now: Instant) -> Option<Duration> {
        let name = self.names.get(&lane.endpoint);
        let own = name.and_then(|name| self.empty_until.get(&(name.clone(), lane.channel)).copied());
        own.max(self.all_closed_until).filter(|&until| until > now).map(|until| until - now)
    }

    pub fn learn(&mut self, lane: Lane, headers: &HeaderMap, now: Instant) {
        let after = |name| now.checked_add(seconds(headers, name)?);
        if headers.contains_key("x-ratelimit-global") {
            self.all_closed_until = after("retry-after");
        }
        let Some(name) = text(headers, "x-ratelimit-bucket") else { return };
        self.names.insert(lane.endpoint, name.into());
        if text(headers, "x-ratelimit-remaining") == Some("0") {
            self.empty_until.retain(|_, until| *until > now);
            self.empty_until
                .extend(after("x-ratelimit-reset-after").map(|until| ((name.into(), lane.channel), until)));
        }
    }
}

pub fn seconds(headers: &HeaderMap, name: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text(headers, name)?.parse().ok()?).ok()
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn an_empty_bucket_holds_the_endpoints_that_share_it_in_one_channel() {
        let (mut buckets, now, second) = (Buckets::default(), Instant::now(), Duration::from_secs(1));
        let lane = |path, channel| Lane::new(LightMethod::Post, path, channel);
        let left = |count| {
            headers(&[
                ("x-ratelimit-bucket", "b"),
                ("x-ratelimit-remaining", count),
                ("x-ratelimit-reset-after", "2.0"),
            ])
        };
        buckets.learn(lane("shares", 1), &left("1"), now);
        assert_eq!(buckets.wait(lane("shares", 1), now), None);
        buckets.learn(lane("empties", 1), &left("0"), now);
        let waits = [lane("empties", 1), lane("shares", 1), lane("empties", 2), lane("other", 1)];
        assert_eq!(
            waits.map(|lane| buckets.wait(lane, now + second)),
            [Some(second), Some(second), None, None]
        );
        assert_eq!(buckets.wait(lane("empties", 1), now + 2 * second), None);

        buckets.learn(
            lane("other", 1),
            &headers(&[("x-ratelimit-global", "true"), ("retry-after", "3")]),
            now,
        );
        assert_eq!(waits.map(|lane| buckets.wait(lane, now)), [Some(3 * second); 4]);
    }
}
