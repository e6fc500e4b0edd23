//! The integration tests: one binary, a module per behaviour.

mod fetch_page;
mod files;
mod strict_mock;
mod support;
