//! The integration tests: one binary, a module per behaviour.

#[cfg(target_os = "linux")]
mod command;
mod fetch_page;
mod files;
#[cfg(target_os = "linux")]
mod sandbox;
mod strict_mock;
mod support;
