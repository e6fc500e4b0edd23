//! The address guard: where a tool may connect. Nothing here touches the network.

use crate::config::Allowed;
use ipnet::{Ipv4Net, Ipv6Net};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use url::{Host, Url};

/// What IANA's IPv4 Special-Purpose Address Registry does not call globally reachable, and multicast.
const SPECIAL_V4: [Ipv4Net; 16] = [
    v4([0, 0, 0, 0], 8),        // this network; 0.0.0.0 reaches this machine
    v4([10, 0, 0, 0], 8),       // private
    v4([100, 64, 0, 0], 10),    // carrier-grade NAT, and Tailscale
    v4([127, 0, 0, 0], 8),      // loopback
    v4([168, 63, 129, 16], 32), // public by the registry, but Azure's service for its own machines
    v4([169, 254, 0, 0], 16),   // link-local, and cloud metadata
    v4([172, 16, 0, 0], 12),    // private
    v4([192, 0, 0, 0], 24),     // protocol assignments
    v4([192, 0, 2, 0], 24),     // documentation
    v4([192, 88, 99, 0], 24),   // 6to4 relays
    v4([192, 168, 0, 0], 16),   // private
    v4([198, 18, 0, 0], 15),    // benchmarking
    v4([198, 51, 100, 0], 24),  // documentation
    v4([203, 0, 113, 0], 24),   // documentation
    v4([224, 0, 0, 0], 4),      // multicast
    v4([240, 0, 0, 0], 4),      // reserved, and broadcast
];

/// All public IPv6 addresses are assigned from this block.
const GLOBAL_UNICAST: Ipv6Net = v6(0x2000, 0, 3);

/// The special-purpose blocks inside it.
const SPECIAL_V6: [Ipv6Net; 4] = [
    v6(0x2001, 0, 23),     // protocol assignments, with Teredo tunnels to IPv4
    v6(0x2001, 0xdb8, 32), // documentation
    v6(0x2002, 0, 16),     // 6to4 tunnels to IPv4
    v6(0x3fff, 0, 20),     // documentation
];

/// How a network with only IPv6 reaches IPv4 servers.
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

const fn v4(octets: [u8; 4], prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::from_octets(octets), prefix)
}

const fn v6(first: u16, second: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(first, second, 0, 0, 0, 0, 0, 0), prefix)
}

fn is_public(address: IpAddr) -> bool {
    let address = match address.to_canonical() {
        IpAddr::V4(address) => return !SPECIAL_V4.iter().any(|range| range.contains(&address)),
        IpAddr::V6(address) => address,
    };
    let embedded = IpAddr::V4(Ipv4Addr::from_bits(address.to_bits() as u32));
    if NAT64.contains(&address) {
        return is_public(embedded);
    }
    let is_isatap = matches!(address.segments(), [.., 0 | 0x200, 0x5efe, _, _]);
    GLOBAL_UNICAST.contains(&address)
        && !SPECIAL_V6.iter().any(|range| range.contains(&address))
        && (!is_isatap || is_public(embedded))
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("only http and https URLs can be fetched")]
    Scheme,
    #[error(
        "{0} is a private or local address, which tools may not reach. \
         Only the owner can allow it, under `network.allow_private` in config.toml"
    )]
    Private(String),
}

#[derive(Clone, Debug)]
pub struct Guard(Vec<Allowed>);

impl Guard {
    pub fn new(allow_private: &[Allowed]) -> Self {
        Self(allow_private.into())
    }

    /// Checks all that a URL tells by itself. A host name passes, and is checked when resolved.
    pub fn check_url(&self, url: &Url) -> Result<(), Refusal> {
        // The parser has already turned `0x7f.1`, `2130706433` and their kin into addresses.
        let address = match (url.scheme(), url.host()) {
            ("http" | "https", Some(Host::Domain(_))) => return Ok(()),
            ("http" | "https", Some(Host::Ipv4(address))) => IpAddr::V4(address),
            ("http" | "https", Some(Host::Ipv6(address))) => IpAddr::V6(address),
            _ => return Err(Refusal::Scheme),
        };
        if self.admits(None, address) { Ok(()) } else { Err(Refusal::Private(address.to_string())) }
    }

    /// Whether a tool may connect to `address`, which `name`, if there is one, resolved to.
    pub fn admits(&self, name: Option<&str>, address: IpAddr) -> bool {
        is_public(address)
            || self.0.iter().any(|allowed| match allowed {
                Allowed::Range(range) => range.contains(&address.to_canonical()),
                Allowed::Name(allowed) => name.is_some_and(|name| name.trim_end_matches('.') == allowed),
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn guard(entries: &[&str]) -> Guard {
        Guard(entries.iter().map(|entry| entry.parse().unwrap()).collect())
    }

    fn passes(guard: &Guard, host: &str) -> bool {
        guard.check_url(&Url::parse(&format!("http://{host}/")).unwrap()).is_ok()
    }

    #[test]
    fn special_addresses_are_refused_in_every_spelling() {
        let hosts = "0.0.0.0 0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 168.63.129.16 \
            169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1 192.88.99.1 192.168.0.1 \
            198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 255.255.255.255 \
            127.1 0x7f.1 0177.0.0.1 2130706433 0x7f000001 127.0.0.1. １２７。０。０。１ %31%32%37.0.0.1 \
            a.example@127.0.0.1 [::] [::1] [fe80::1] [fec0::1] [fd00:ec2::254] [ff02::1] [100::1] \
            [2001:2::1] [2001:db8::1] [3fff::1] [5f00::1] [::127.0.0.1] [::ffff:127.0.0.1] \
            [::ffff:0:10.0.0.1] [64:ff9b::10.0.0.1] [64:ff9b:1::8.8.8.8] [2002:7f00:1::] \
            [2001:0:808:808::80ff:fffe] [2600::5efe:10.0.0.1] [2600::200:5efe:10.0.0.1]";
        for host in hosts.split_whitespace() {
            assert!(!passes(&guard(&[]), host), "{host}");
        }
    }

    #[test]
    fn their_public_neighbours_pass() {
        let hosts = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 \
            192.0.1.0 192.169.0.0 198.20.0.0 223.255.255.255 [2001:200::1] [2606:4700::1] \
            [::ffff:8.8.8.8] [64:ff9b::8.8.8.8]";
        for host in hosts.split_whitespace() {
            assert!(passes(&guard(&[]), host), "{host}");
        }
    }

    #[test]
    fn an_entry_allows_what_it_names_and_no_more() {
        let guard = guard(&["127.0.0.1", "10.1.0.0/16", "[::1]", " NAS.lan. "]);
        for host in ["127.0.0.1:8080", "[::ffff:127.0.0.1]", "10.1.255.1", "[::1]"] {
            assert!(passes(&guard, host), "{host}");
        }
        for host in ["127.0.0.2", "10.2.0.1", "[64:ff9b::127.0.0.1]", "192.168.1.5"] {
            assert!(!passes(&guard, host), "{host}");
        }
        let names = ["nas.lan", "nas.lan.", "a.nas.lan", "nas.lan.example"];
        let admitted = names.map(|name| guard.admits(Some(name), [192, 168, 1, 5].into()));
        assert_eq!(admitted, [true, true, false, false]);
    }

    proptest! {
        #![proptest_config(crate::fuzz::config(256))]

        #[test]
        fn no_ipv6_form_makes_a_special_ipv4_address_public(range in 0..SPECIAL_V4.len(), bits: u32) {
            let range = SPECIAL_V4[range];
            let inner = u128::from(range.network().to_bits() | (bits & range.hostmask().to_bits()));
            let prefixes = [0, 0xffff << 32, 0xffff << 48, 0x64_ff9b << 96, 0x2600 << 112 | 0x5efe << 32];
            let tunnels = [0x2002 << 112 | inner << 80, 0x2001 << 112 | inner ^ 0xffff_ffff];
            for form in prefixes.map(|prefix: u128| prefix | inner).into_iter().chain(tunnels) {
                prop_assert!(!is_public(Ipv6Addr::from_bits(form).into()));
            }
        }
    }
}
