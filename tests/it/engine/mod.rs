//! The engine alone, on virtual time.

mod ladder;
mod replay;
pub mod world;
