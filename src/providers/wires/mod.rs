//! The wire formats. Each one encodes a prompt and decodes events; the rest is shared.

mod anthropic;
mod chat;
pub mod gemini;
pub mod json;
mod layout;
mod ollama;
mod responses;
mod sampling;

use super::classify::Fault;
use super::draft::Draft;
use super::facts::Facts;
use super::framing::Framing;
use super::handover::{Prompt, Rules};
use super::listing::{self, Listed};
use super::model::Model;
use crate::config::WireKind;
use reqwest::header::HeaderMap;

pub fn of(kind: WireKind) -> &'static dyn Wire {
    match kind {
        WireKind::Openai => &chat::Chat,
        WireKind::OpenaiResponses => &responses::Responses,
        WireKind::Anthropic => &anthropic::Anthropic,
        WireKind::Gemini => &gemini::Gemini,
        WireKind::Ollama => &ollama::Ollama,
    }
}

/// The defaults are OpenAI's ways, which most servers copy. Routes follow the base URL.
pub trait Wire: Sync + std::fmt::Debug {
    fn rules(&self, model: &Model) -> Rules;

    fn call_route(&self, model: &Model) -> String;

    /// The same prompt always gives the same bytes.
    fn encode(&self, prompt: &Prompt, model: &Model) -> Vec<u8>;

    fn decoder(&self) -> Box<dyn Decoder>;

    /// What holds for a model of which nothing else is known.
    fn assumed(&self) -> Facts {
        Facts::default()
    }

    /// The base URL's path, from the one that the owner gave. Neither ends in a slash.
    fn base_path(&self, path: &str) -> String {
        path.into()
    }

    fn framing(&self) -> Framing {
        Framing::Events
    }

    fn headers(&self) -> HeaderMap {
        HeaderMap::new()
    }

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("authorization", format!("Bearer {key}"))
    }

    fn listing_route(&self) -> &'static str {
        "models"
    }

    fn listed(&self, body: &serde_json::Value) -> Vec<Listed> {
        listing::openai_style(body)
    }

    /// A route that takes `{"model": ID}` and tells what the listing left out, and its reader.
    fn description(&self) -> Option<(&'static str, Describe)> {
        None
    }
}

pub type Describe = fn(&str, &serde_json::Value) -> Listed;

/// Reads one reply.
pub trait Decoder {
    /// `event` is one event's data, or the whole reply of a server that did not stream.
    fn event(&mut self, event: &[u8], draft: &mut Draft) -> Result<(), Fault>;

    /// The reply is complete: leaves in the draft what must be replayed with it.
    fn finish(&mut self, _: &mut Draft) {}
}
