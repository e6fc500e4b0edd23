//! Kinds of configuration value that check themselves, so that an error has its line.

use serde::Deserialize;
use std::time::Duration;

/// A `*_s` value: seconds, with fractions.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl Seconds {
    const MAX: f64 = 366.0 * 24.0 * 3600.0;

    pub const fn whole(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub fn millis(self) -> i64 {
        self.0.as_millis() as i64
    }
}

impl TryFrom<f64> for Seconds {
    type Error = String;

    fn try_from(seconds: f64) -> Result<Self, String> {
        if (0.0..=Self::MAX).contains(&seconds) {
            Ok(Self(Duration::from_secs_f64(seconds)))
        } else {
            Err(format!("expected seconds from 0 to {} (a year), found {seconds}", Self::MAX))
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "usize")]
pub struct AtLeast<const MIN: usize>(pub usize);

impl<const MIN: usize> TryFrom<usize> for AtLeast<MIN> {
    type Error = String;

    fn try_from(value: usize) -> Result<Self, String> {
        if value >= MIN { Ok(Self(value)) } else { Err(format!("expected at least {MIN}, found {value}")) }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct HttpUrl(pub url::Url);

impl TryFrom<String> for HttpUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let url = url::Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or_else(|| "expected a URL that starts with http:// or https://".into())
    }
}

/// An IANA time zone, or the machine's.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Zone(Option<jiff::tz::TimeZone>);

impl Zone {
    pub fn get(&self) -> jiff::tz::TimeZone {
        self.0.clone().unwrap_or_else(jiff::tz::TimeZone::system)
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        jiff::tz::TimeZone::get(&name).map(|zone| Self(Some(zone))).map_err(|_| {
            let names: Vec<_> = jiff::tz::db().available().collect();
            let nearest = crate::text::nearest(&name, names.iter().map(|name| name.as_str()));
            format!("there is no time zone `{name}`. Did you mean `{}`?", nearest.unwrap_or("UTC"))
        })
    }
}
