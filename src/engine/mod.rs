//! A session as a pure state machine: no actix, tokio, SQL, clock or randomness.
//!
//! [`Engine::handle`] takes an input and the time, and returns records to commit and effects to
//! start once they are committed. [`state::State::apply`] is the only way that lasting state
//! changes, so replaying the records rebuilds it.

pub(crate) mod assembly;
pub mod briefing;
pub mod budget;
pub mod conversation;
mod dedup;
pub mod gate;
pub mod guardrail;
mod history;
pub mod hosts;
pub mod jobs;
pub mod knowledge;
pub mod ladder;
mod machine;
pub mod markup;
pub mod model;
pub mod record;
mod repeats;
mod round;
pub mod routing;
mod run;
pub mod schedule;
pub mod setup;
pub mod state;
pub mod summary;
pub mod tool;

pub use machine::{CallScope, Effect, Engine, FromChild, Input, Returned, Rules, Step, Ticket};

/// For telling whether two values are equal without keeping both. It may differ between builds.
fn digest(value: impl std::hash::Hash) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
