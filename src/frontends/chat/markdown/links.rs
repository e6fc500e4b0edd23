//! Which addresses become links, and when a label may stand in for one.

use super::Dialect;
use super::document::{Kind, Run, Style, push};
use regex::Regex;
use std::sync::LazyLock;
use url::Url;

/// A link is never cut, so the longest of both must fit in one Discord message, after a marker.
const MAX_ADDRESS: usize = 1500;
const MAX_LABEL: usize = 150;

/// Appends a link. Its address is written out unless the label can safely stand in for it.
pub fn push_link(runs: &mut Vec<Run>, label: &str, address: &str, style: &Style, dialect: Dialect) {
    let (label, address) = (label.trim(), address.strip_prefix("mailto:").unwrap_or(address));
    if address.is_empty() || label == address {
        return push(runs, label, style.clone());
    }
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    // A parenthesis would end a Discord link.
    let written = url.as_ref().map(|url| url.as_str().replace('(', "%28").replace(')', "%29"));
    let (text, kind) = match url.zip(written).filter(|(_, written)| written.len() <= MAX_ADDRESS) {
        Some((url, written)) if may_stand_for(label, &url, dialect) => {
            return push(runs, label, style.of(Kind::Link(written)));
        }
        Some((_, written)) => (written, Kind::Address),
        None => (address.replace('\n', " "), Kind::Code),
    };
    let (open, close) = if label.is_empty() { ("", "") } else { (" (", ")") };
    push(runs, &format!("{label}{open}"), style.clone());
    push(runs, &text, style.of(kind));
    push(runs, close, style.clone());
}

fn may_stand_for(label: &str, url: &Url, dialect: Dialect) -> bool {
    // Telegram drops a link to a host such as `localhost`, and the address would be lost.
    let Some(host) = url.domain().filter(|host| host.contains('.')) else { return false };
    let is_dot = |c| matches!(c, '.' | '\u{2024}' | '\u{ff0e}');
    let names_a_place = label.contains("://")
        || label
            .split(is_dot)
            .skip(1)
            .any(|rest| rest.starts_with(|c: char| !c.is_whitespace() && !c.is_ascii_digit()));
    // Discord has no escapes in a label, and shows the brackets if it holds an emoji.
    let is_writable = |c: char| match dialect {
        Dialect::TelegramHtml => c != '\n',
        Dialect::Discord => c.is_alphanumeric() || " .,'’\"!?&+-–—/#%=;".contains(c),
    };
    super::units(label) <= MAX_LABEL
        && !label.chars().all(super::is_blank)
        && label.chars().all(is_writable)
        && url.username().is_empty()
        && url.password().is_none()
        && (!names_a_place || label.eq_ignore_ascii_case(host.trim_start_matches("www.")))
}

/// Sets the addresses in prose apart, so that they are neither escaped nor cut.
pub fn find_addresses(runs: Vec<Run>) -> Vec<Run> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"https?://[^\s<>"`\u{3000}-\u{303f}\u{ff00}-\u{ffef}]+"#).expect("a valid pattern")
    });
    let mut found = Vec::with_capacity(runs.len());
    for run in runs {
        let mut rest = run.text.as_str();
        while run.style.kind == Kind::Text
            && rest.contains("://")
            && let Some(candidate) = ADDRESS.find(rest)
        {
            let address = without_punctuation(candidate.as_str());
            let kind = if address.len() <= MAX_ADDRESS { Kind::Address } else { Kind::Code };
            push(&mut found, rest.split_at(candidate.start()).0, run.style.clone());
            push(&mut found, address, run.style.of(kind));
            rest = rest.split_at(candidate.start() + address.len()).1;
        }
        push(&mut found, rest, run.style.clone());
    }
    found
}

/// Drops what belongs to the sentence around the address.
fn without_punctuation(address: &str) -> &str {
    let mut unopened = address.matches(')').count().saturating_sub(address.matches('(').count());
    address.trim_end_matches(|c| {
        let closes_an_aside = c == ')' && unopened > 0;
        unopened -= usize::from(closes_an_aside);
        closes_an_aside || ".,:;!?'".contains(c)
    })
}
