//! The ways in. A front end only translates: platform to request, event to platform.

pub mod chat;
pub mod http;
pub mod socket;
mod token;

pub use token::Token;
