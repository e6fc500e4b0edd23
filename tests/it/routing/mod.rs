//! The router, through the real binary and several providers at once.

mod budgets;
mod choice;
mod compaction;
mod cooldowns;
mod overflow;
mod switching;
mod usage;
pub mod vendor;
