//! The actors. They share nothing but messages; front ends reach them through [`Agent`].

mod admission;
mod agent;
mod completion;
pub mod executor;
mod feed;
pub mod journal;
pub mod mcp;
pub mod metrics;
pub mod pending;
mod prepare;
mod restored;
mod retention;
pub mod router;
pub mod scheduler;
mod session;
mod sessions;
mod subagent;
mod watch;

pub use admission::Admission;
pub use agent::{Agent, Services};
pub use completion::Completion;
pub use feed::Feed;
pub use prepare::{Caller, Person, check_session_id, fresh_ids, work_dir};
pub use restored::{Halted, halt_past_work};
pub use watch::{Detail, Update};

use crate::protocol::{Error, ErrorCode, Millis};

pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}

/// For a request that an actor dropped, because it crashed or the daemon is stopping.
pub(crate) fn unavailable<E>(_: E) -> Error {
    Error::new(ErrorCode::Unavailable, "Errand could not take this request just now. Try again.")
}
