//! The chat bots: one suite of behaviours, run with the real binary against each platform's mock.

/// Makes a test of each function for each platform.
macro_rules! on_every_platform {
    ($($behaviour:ident),* $(,)?) => {$(
        mod $behaviour {
            #[test]
            fn telegram() {
                super::$behaviour::<crate::chat::telegram::Telegram>()
            }

            #[test]
            fn discord() {
                super::$behaviour::<crate::chat::discord::Discord>()
            }
        }
    )*};
}

mod background;
mod boundaries;
mod commands;
pub mod discord;
mod driver;
mod media;
mod memory;
mod people;
mod questions;
mod recovery;
mod removal;
mod replies;
mod schedules;
mod setup;
pub mod stage;
pub mod telegram;
