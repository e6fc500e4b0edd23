//! What outlasts a conversation's window: notes, the session's past, and past failures.

mod chat_history;
mod error_history;
mod lessons;
mod note_tools;
pub mod notes;

pub use chat_history::ChatHistory;
pub use error_history::ErrorHistory;
pub use lessons::Lessons;
pub use note_tools::{EditNote, FindNote};

use crate::engine::tool::{Plan, Touches};
use crate::protocol::Millis;

/// The plan of a look into the database, whose answer may have changed by the next.
fn look_up(query: &str) -> Plan {
    Plan { title: query.into(), touches: Touches::Unstamped, ..Plan::default() }
}

fn time(at: Millis) -> impl std::fmt::Display {
    jiff::Timestamp::from_millisecond(at).unwrap_or_default().strftime("%Y-%m-%d %H:%M UTC")
}
