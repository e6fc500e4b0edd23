//! Known secret values, and masking them at every sink: prompts, the journal, logs and errors.
//!
//! The set is process-wide and only grows, so no sink can be handed a stale or empty one.

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use arc_swap::ArcSwap;
use std::borrow::Cow;
use std::sync::LazyLock;

/// What stands in place of a secret.
pub const MASK: &str = "[secret hidden by Errand]";

/// Shorter values are placeholders, such as the `none` or `lm-studio` given to a local server,
/// and masking them would garble ordinary text.
const MIN_LEN: usize = 10;

/// The fastest finder takes 500 bytes for each byte of a secret, and OAuth tokens are long and many.
const MAX_TABLE_BYTES: usize = 1024;

#[derive(Default)]
struct Known {
    values: Vec<String>,
    finder: Option<AhoCorasick>,
}

static KNOWN: LazyLock<ArcSwap<Known>> = LazyLock::new(ArcSwap::default);

/// A key or token. Making one adds it to what is masked, and it prints as the mask.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(value: &str) -> Self {
        let value = value.trim().to_owned();
        if value.len() >= MIN_LEN && !KNOWN.load().values.contains(&value) {
            KNOWN.rcu(|known| {
                let values: Vec<_> = known.values.iter().chain([&value]).cloned().collect();
                let is_large = values.iter().map(String::len).sum::<usize>() > MAX_TABLE_BYTES;
                let kind = is_large.then_some(AhoCorasickKind::ContiguousNFA);
                let finder =
                    AhoCorasick::builder().kind(kind).match_kind(MatchKind::LeftmostLongest).build(&values);
                Known { finder: Some(finder.expect("a few short patterns fit the automaton")), values }
            });
        }
        Self(value)
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(MASK)
    }
}

/// `text` with every known secret replaced. Mask before cutting: half a secret is not recognised.
pub fn mask(text: &str) -> Cow<'_, str> {
    let known = KNOWN.load();
    match &known.finder {
        Some(finder) if finder.is_match(text) => {
            finder.replace_all(text, &vec![MASK; known.values.len()]).into()
        }
        _ => text.into(),
    }
}

pub fn mask_in_place(text: &mut String) {
    if let Cow::Owned(masked) = mask(text) {
        *text = masked;
    }
}

/// Where known secrets stand in `bytes`, in order.
pub fn spans(bytes: &[u8]) -> Vec<std::ops::Range<usize>> {
    KNOWN.load().finder.iter().flat_map(|finder| finder.find_iter(bytes)).map(|found| found.range()).collect()
}

/// How much of `text` can be masked now, when more may follow that completes a secret.
pub fn settled_len(text: &str) -> usize {
    let known = KNOWN.load();
    let Some(finder) = &known.finder else { return text.len() };
    let bytes = text.as_bytes();
    let unfinished = |value: &String| {
        let earliest = bytes.len().saturating_sub(value.len() - 1);
        (earliest..bytes.len()).find(|start| value.as_bytes().starts_with(&bytes[*start..]))
    };
    let Some(start) = known.values.iter().filter_map(unfinished).min() else { return text.len() };
    finder.find_iter(text).find(|found| found.end() > start).map_or(start, |found| found.start().min(start))
}

/// Treats the values of variables with names such as `X_API_KEY` or `X_TOKEN` as secrets.
pub fn learn_from_variables<'a>(variables: impl IntoIterator<Item = (&'a String, &'a String)>) {
    const ENDINGS: [&str; 5] = ["API_KEY", "ACCESS_KEY", "SECRET_KEY", "_TOKEN", "_SECRET"];
    for (name, value) in variables {
        if ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            Secret::new(value);
        }
    }
}

/// `bytes` random bytes in hexadecimal, for tokens and ids.
pub fn random_hex(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).expect("the system has a source of randomness");
    hex::encode(random)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_known_value_is_masked_and_placeholders_are_not() {
        let secret = Secret::new(" unit-secret-1\n");
        Secret::new("unit-secret-1-longer");
        Secret::new("none");
        assert_eq!(mask("unit-secret-1-longer, unit-secret-1, none"), format!("{MASK}, {MASK}, none"));
        assert_eq!(format!("{secret:?}"), MASK);
    }
}
