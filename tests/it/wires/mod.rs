//! The provider layer, against mocks of each wire format.

mod catalog;
mod chat;
mod connections;
mod deadlines;
mod every_wire;
mod failures;
mod handover;
mod live;
mod quirks;
pub mod replies;
pub mod rig;
mod schemas;
mod settings;
pub mod strict;
