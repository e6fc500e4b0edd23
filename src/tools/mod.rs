//! Tools: the `Tool` trait, the registry, and one module per family.

pub mod command;
mod context;
pub mod files;
pub mod output;
pub mod paths;
pub mod process;
mod registry;
pub mod sandbox;
mod tool;
pub mod web;

pub use context::{CallContext, Progress};
pub use registry::{Listing, Registry};
pub use tool::{DynTool, Tool, ToolError, blocking};

/// The built-in tools, in the order that the model sees them.
pub fn builtin(config: &crate::config::Config, _home: &crate::home::Home) -> Registry {
    let web = web::Web::new(&config.network);
    Registry::default()
        .with(Listing::Core, files::ReadFiles)
        .with(Listing::Core, files::FindFiles)
        .with(Listing::Core, files::EditFile)
        .with(Listing::Core, command::RunCommand::new(&config.sandbox))
        .with(Listing::Core, web::FetchPage(web))
        .with(Listing::Deferred, files::FileHistory)
}
