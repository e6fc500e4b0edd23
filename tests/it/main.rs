//! The integration tests: one binary, a module per behaviour.

mod fetch_page;
mod strict_mock;
mod support;
