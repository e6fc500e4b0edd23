//! The integration tests: one binary, a module per behaviour.

mod assembly;
mod bad_input;
mod cli;
mod command;
mod dedup;
mod engine;
mod fetch_page;
mod files;
mod gate;
mod http_access;
mod http_runs;
mod http_sessions;
mod live;
mod main_job;
mod passes;
mod provider_faults;
mod recovery;
mod runaway;
mod sandbox;
mod secrecy;
mod send_fields;
mod session_tools;
mod steering;
mod strict_mock;
mod support;
mod terminal;
