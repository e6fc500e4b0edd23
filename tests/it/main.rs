//! The integration tests: one binary, a module per behaviour.

mod strict_mock;
mod support;
