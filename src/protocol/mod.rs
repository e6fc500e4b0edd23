//! What clients see: ids, requests, runs, questions, events and error codes.

mod admin;
mod browse;
mod catalog;
mod chat;
pub mod density;
mod error;
mod event;
mod ids;
mod library;
mod mcp;
mod question;
mod quota;
mod request;
mod run;
mod schedule;
pub mod socket;
mod status;
pub mod ui;
mod usage;

pub use admin::*;
pub use browse::*;
pub use catalog::*;
pub use chat::*;
pub use error::*;
pub use event::*;
pub use ids::*;
pub use library::*;
pub use mcp::*;
pub use question::*;
pub use quota::*;
pub use request::*;
pub use run::*;
pub use schedule::*;
pub use status::*;
pub use usage::*;

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

/// For `skip_serializing_if`: leaves out a field that holds its default.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
