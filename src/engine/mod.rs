//! A session as a pure state machine: no actix, tokio, SQL, clock or randomness.

pub mod conversation;
pub mod knowledge;
pub mod model;
pub mod tool;
