//! The ways in. A front end only translates: platform to request, event to platform.

mod admin;
pub mod chat;
pub mod commands;
pub mod describe;
pub mod discord;
pub mod http;
pub mod mcp;
mod sign_in;
pub mod socket;
pub mod telegram;
mod token;
pub mod tui;
mod web;

pub use sign_in::SignIns;
pub use token::Token;
