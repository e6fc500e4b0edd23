//! Errand, a self-hosted AI agent. `docs/architecture.md` has the map of these modules.

pub mod actors;
pub mod capacity;
pub mod cli;
pub mod config;
pub mod courier;
pub mod daemon;
pub mod engine;
pub mod frontends;
#[cfg(test)]
mod fuzz;
pub mod home;
pub mod logs;
pub mod net;
pub mod protocol;
pub mod providers;
pub mod secrets;
pub mod store;
pub mod studio;
pub mod text;
pub mod tools;
pub mod vault;
