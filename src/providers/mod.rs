//! Model providers. A call is handed over to the model's rules (`handover`), encoded by its wire
//! format (`wires`), sent and watched (`exchange`), split into events (`framing`), and decoded into
//! a `draft` of the reply. What goes wrong is named once, in `classify`.

mod catalog;
mod classify;
mod detect;
mod draft;
mod exchange;
mod facts;
mod framing;
mod handover;
pub mod inspect;
mod listing;
pub mod media;
mod model;
mod provider;
pub mod pull;
mod quota;
mod schema;
mod text_calls;
mod wires;

pub use catalog::Catalog;
pub use detect::{MODEL as MODEL_VARIABLE, is_setting, variables, with_stored_keys};
pub use model::Model;
