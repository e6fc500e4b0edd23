//! A session as a pure state machine: no actix, tokio, SQL, clock or randomness.

pub mod conversation;
mod hosts;
pub mod knowledge;
pub mod model;
pub mod tool;
