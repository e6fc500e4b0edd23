//! What the chat bots share.

pub mod markdown;
