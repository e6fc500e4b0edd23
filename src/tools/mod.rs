//! Tools: the `Tool` trait, the registry, and one module per family.

mod calculate;
mod chatbot;
pub mod command;
mod context;
pub mod custom;
mod discovery;
mod documents;
pub mod files;
mod guide;
pub mod instructions;
pub mod long_work;
pub mod mcp;
mod media;
pub mod memory;
pub mod output;
pub mod paths;
mod people;
pub mod process;
mod registry;
mod revision;
pub mod sandbox;
pub mod schedules;
mod schema_cost;
pub mod skills;
mod store_secret;
mod survey;
mod tool;
pub mod web;
pub mod worker;

pub use context::{CallContext, Progress};
pub use registry::{Listing, Registry, schema_of};
pub use tool::{DynTool, Tool, ToolError, blocking};

use crate::config::Config;
use crate::courier::Courier;
use crate::studio::Studio;
use std::sync::Arc;

/// The built-in tools, in the order that the model sees them.
pub fn builtin(config: &Config, courier: &Courier, studio: &Studio) -> Arc<Registry> {
    let web = web::Web::new(&config.network);
    let media = media::Media(studio.clone(), courier.clone());
    Arc::new_cyclic(|registry| {
        Registry::default()
            .with(Listing::Core, files::ReadFiles)
            .with(Listing::Core, files::FindFiles)
            .with(Listing::Core, files::EditFile)
            .with(Listing::Core, command::RunCommand::new(&config.sandbox))
            .with(Listing::Core, web::FetchPage(web.clone()))
            .with(Listing::Core, web::SearchWeb::new(web.clone(), config))
            .with(Listing::Core, discovery::FindTools(registry.clone()))
            .with(Listing::Core, discovery::RunTool)
            .with(Listing::Deferred, people::AskUser)
            .with(Listing::Deferred, files::FileHistory)
            .with(Listing::Deferred, people::WriteTodo)
            .with(Listing::Deferred, store_secret::StoreSecret)
            .with(Listing::Deferred, guide::ReasoningGuide)
            .with(Listing::Deferred, memory::FindNote)
            .with(Listing::Deferred, memory::EditNote)
            .with(Listing::Deferred, memory::ChatHistory)
            .with(Listing::Deferred, memory::ErrorHistory)
            .with(Listing::Deferred, skills::RunSkill)
            .with(Listing::Deferred, skills::EditSkill)
            .with(Listing::Deferred, calculate::Calculate)
            .with(Listing::Deferred, web::HttpRequest(web.clone()))
            .with(Listing::Deferred, web::DownloadFile(web.clone()))
            .with(Listing::Deferred, media::GenerateImage(media.clone()))
            .with(Listing::Deferred, media::GenerateAudio(media.clone()))
            .with(Listing::Deferred, media::TranscribeAudio(media))
            .with(Listing::Deferred, long_work::Subagents)
            .with(
                Listing::Deferred,
                long_work::Background::command(command::RunCommand::new(&config.sandbox)),
            )
            .with(Listing::Deferred, long_work::Background::subagents())
            .with(Listing::Deferred, long_work::Jobs)
            .with(Listing::Deferred, schedules::Schedules::new(config, registry.clone()))
            .with(Listing::Deferred, chatbot::ListChatbot(courier.clone()))
            .with(Listing::Deferred, chatbot::SendToChatbot(courier.clone()))
    })
}
