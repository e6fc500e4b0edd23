//! What the chat bots share: pairing, the inbox and the outbox, live replies and flood control.
//!
//! A `Bot` keeps one platform's connection, and gives each chat a `Room`, so that no chat waits for
//! another. A platform implements [`platform::Platform`] and has a line in `KINDS`.

mod admission;
mod bot;
mod bots;
mod dismissal;
mod intake;
mod job;
mod line;
pub mod markdown;
mod pace;
pub mod platform;
mod questions;
mod readers;
mod room;
mod sheets;
mod transcript;

pub use bots::{Bots, until_connected};
pub use dismissal::dismiss_unpaired;

use crate::config::{ChatConfig, Config};

pub type Table = fn(&Config) -> &Option<ChatConfig>;

/// Each platform, and its table in the configuration.
pub const KINDS: &[(&platform::Kind, Table)] =
    &[(&super::telegram::KIND, |config| &config.telegram), (&super::discord::KIND, |config| &config.discord)];
