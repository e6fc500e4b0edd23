//! The engine alone, on virtual time.

mod replay;
pub mod world;
