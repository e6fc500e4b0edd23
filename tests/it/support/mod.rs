//! What the tests share.
#![allow(dead_code, unused_imports)]

pub mod api;
pub mod daemon;
#[path = "../../../src/fuzz.rs"]
pub mod fuzz;
pub mod loopback;
pub mod markup;
pub mod model;
pub mod pages;
pub mod prelude;
pub mod process;
pub mod shell;
pub mod tether;
pub mod wait;
pub mod workbench;
