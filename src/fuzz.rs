//! What all property tests share, the integration tests' too: their settings, and damaged samples.
//!
//! `ERRAND_FUZZ_TIMES` multiplies the cases of each, and `ERRAND_FUZZ_SEED` picks other ones.
#![allow(dead_code)]

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

fn setting(name: &str) -> u32 {
    std::env::var(name).map_or(1, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases: cases.saturating_mul(setting("ERRAND_FUZZ_TIMES")),
        rng_seed: RngSeed::Fixed(setting("ERRAND_FUZZ_SEED").into()),
        failure_persistence: None,
        max_shrink_time: 30_000,
        ..ProptestConfig::default()
    }
}

/// For a check that borrows what its test has set up. It fails by panicking.
#[track_caller]
pub fn holds<S: Strategy>(cases: u32, strategy: S, check: impl Fn(S::Value)) {
    let outcome = TestRunner::new(config(cases)).run(&strategy, |case| {
        check(case);
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{error}"));
}

/// Up to `most` of `pieces`, in any order.
pub fn joined(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..=most).prop_map(|pieces| pieces.concat())
}

/// A few changes to a sample's bytes, each at a place and over a length.
#[derive(Clone, Debug)]
pub struct Damage(Vec<(Index, usize, Change)>);

#[derive(Clone, Debug)]
enum Change {
    Insert(&'static str),
    Replace(&'static str),
    Flip(u8),
    Repeat(usize),
    CopyTo(Index),
    Truncate,
}

/// `words` are those that mean something in the sample's format.
pub fn damage(words: &'static [&'static str]) -> impl Strategy<Value = Damage> {
    const ANYWHERE: &[&str] =
        &["", "", "", " ", "\n", "\r", "\0", "\\", "\"", "-1", "0", "18446744073709551615", "漢", "\u{feff}"];
    let word = || prop_oneof![select(words), select(ANYWHERE)];
    let change = prop_oneof![
        5 => word().prop_map(Change::Insert),
        5 => word().prop_map(Change::Replace),
        2 => (0..8u8).prop_map(Change::Flip),
        2 => select(&[2, 3, 150][..]).prop_map(Change::Repeat),
        2 => any::<Index>().prop_map(Change::CopyTo),
        1 => Just(Change::Truncate),
    ];
    prop::collection::vec((any::<Index>(), prop_oneof![1..4usize, 1..80usize], change), 1..4).prop_map(Damage)
}

impl Damage {
    pub fn to_bytes(&self, sample: impl Into<Vec<u8>>) -> Vec<u8> {
        let mut bytes = sample.into();
        for (place, length, change) in &self.0 {
            let start = place.index(bytes.len() + 1);
            let stretch = start..bytes.len().min(start + length);
            let old = bytes[stretch.clone()].to_vec();
            let at = |place: usize| place..place;
            let (range, new) = match change {
                Change::Insert(word) => (at(start), word.as_bytes().to_vec()),
                Change::Replace(word) => (stretch, word.as_bytes().to_vec()),
                Change::Flip(bit) => (stretch, old.iter().map(|byte| byte ^ (1 << bit)).collect()),
                Change::Repeat(times) => (stretch, old.repeat(*times)),
                Change::CopyTo(other) => (at(other.index(bytes.len() + 1)), old),
                Change::Truncate => (start..bytes.len(), Vec::new()),
            };
            bytes.splice(range, new);
        }
        bytes
    }

    pub fn to_text(&self, sample: &str) -> String {
        String::from_utf8_lossy(&self.to_bytes(sample)).into()
    }
}
