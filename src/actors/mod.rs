//! The actors. They share nothing but messages.

pub mod journal;

use crate::protocol::Millis;

pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}
