//! The chat bots.

mod discord;
#[allow(dead_code)]
mod driver;
