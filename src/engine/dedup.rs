//! A run's table of read-only calls that succeeded, so that an equal one costs neither the work
//! nor the tokens again.

use super::repeats::Print;
use super::tool::{Invocation, Touches};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A read-only call that succeeded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Read {
    Fresh {
        key: String,
        touches: Touches,
    },
    /// Its result is only a pointer to an earlier one.
    Duplicate {
        key: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Earlier {
    pub call_id: String,
    pub print: Print,
    touches: Touches,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dedup(BTreeMap<String, Earlier>);

/// Equal for calls that differ only in the order of their keys.
pub fn key(call: &Invocation) -> String {
    let mut args = (*call.args).clone();
    args.sort_all_objects();
    format!("{} {args}", call.tool)
}

impl Dedup {
    pub fn insert(&mut self, key: String, call_id: String, touches: Touches, print: Print) {
        self.0.insert(key, Earlier { call_id, print, touches });
    }

    pub fn get(&self, key: &str) -> Option<&Earlier> {
        self.0.get(key)
    }

    /// The earlier call whose result is known to hold still, given what this one would read.
    pub fn still_valid(&self, key: &str, touches: &Touches) -> Option<&Earlier> {
        self.get(key).filter(|earlier| earlier.touches == *touches && *touches != Touches::Unstamped)
    }

    /// Forgets the reads that a change may have outdated.
    pub fn invalidate(&mut self, change: &Touches) {
        self.0.retain(|_, earlier| match (&earlier.touches, change) {
            (Touches::Nothing, _) | (_, Touches::Nothing) => true,
            (Touches::Files(read), Touches::Writes(written)) => {
                !read.iter().any(|stamp| written.iter().any(|path| stamp.path.starts_with(path)))
            }
            _ => false,
        });
    }
}
