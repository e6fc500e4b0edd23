//! Noticing a run that goes round in circles.
//!
//! A round is stale if an earlier round of the run had the same calls and results. Only an
//! unbroken stretch of stale rounds counts, so running the tests after each new edit never does.
//! Results that differ only in their digits may be a clock or may be progress, and weigh less.

use super::digest;
use super::tool::Output;
use std::collections::HashSet;

const EXACT_WEIGHT: u32 = 3;
const WARN_AT: u32 = 9;
const STOP_AT: u32 = 18;

/// Digests of a result: as it is, and without its digits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Print {
    pub exact: u64,
    loose: u64,
}

impl Print {
    pub fn of(output: &Output) -> Self {
        let images: Vec<_> = output.images.iter().map(|image| &image.base64).collect();
        let wording: Vec<u8> = output.text.bytes().filter(|byte| !byte.is_ascii_digit()).collect();
        Self { exact: digest((&output.text, &images)), loose: digest((wording, &images)) }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Repeats {
    exact: HashSet<u64>,
    loose: HashSet<u64>,
    staleness: u32,
    warned: bool,
}

impl Repeats {
    /// Takes a finished round: for each call, a digest of the call and the print of its result.
    pub fn observe(&mut self, round: &[(u64, Print)]) {
        let signature = |part: fn(&Print) -> u64| {
            let mut calls: Vec<_> = round.iter().map(|(call, print)| (call, part(print))).collect();
            calls.sort_unstable();
            digest(calls)
        };
        let new_exactly = self.exact.insert(signature(|print| print.exact));
        let new_loosely = self.loose.insert(signature(|print| print.loose));
        match (new_exactly, new_loosely) {
            (false, _) => self.staleness += EXACT_WEIGHT,
            (true, false) => self.staleness += 1,
            (true, true) => (self.staleness, self.warned) = (0, false),
        }
    }

    pub fn needs_warning(&self) -> bool {
        self.staleness >= WARN_AT && !self.warned
    }

    pub fn mark_warned(&mut self) {
        self.warned = true;
    }

    pub fn is_stuck(&self) -> bool {
        self.staleness >= STOP_AT
    }
}
