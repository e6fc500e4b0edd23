//! `[network]`.

use super::HttpUrl;
use ipnet::IpNet;
use serde::Deserialize;
use std::net::IpAddr;
use url::Host;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkConfig {
    /// The private addresses that tools may reach.
    pub allow_private: Vec<Allowed>,
    /// For providers and bots, never for tools.
    pub proxy: Option<HttpUrl>,
}

/// One entry of `network.allow_private`.
#[derive(Clone, Debug, PartialEq)]
pub enum Allowed {
    Range(IpNet),
    /// Whatever this name resolves to, when it is asked for by this name.
    Name(String),
}

/// With `#[serde(try_from)]`, an error would have the line of the list and not of the entry.
impl<'de> Deserialize<'de> for Allowed {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entry;
        impl serde::de::Visitor<'_> for Entry {
            type Value = Allowed;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("an address, a range or a host name, in quotes")
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Allowed, E> {
                text.parse().map_err(E::custom)
            }
        }
        deserializer.deserialize_str(Entry)
    }
}

impl std::str::FromStr for Allowed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let entry = text.trim();
        if let Ok(address) = entry.trim_matches(['[', ']']).parse::<IpAddr>() {
            return Ok(Self::Range(address.to_canonical().into()));
        }
        if let Ok(range) = entry.parse() {
            return Ok(Self::Range(range));
        }
        let is_label = |label: &str| {
            !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
        };
        // `10.1` and `010.0.0.1` come back as addresses, and seldom as the ones that were meant.
        match Host::parse(entry.trim_end_matches('.')) {
            Ok(Host::Domain(name)) if name.split('.').all(is_label) => Ok(Self::Name(name)),
            _ => Err(format!(
                "expected an address (192.168.1.5), a range (10.0.0.0/8) or a host name (nas.lan), \
                 with no scheme, port or wildcard; found `{entry}`"
            )),
        }
    }
}
