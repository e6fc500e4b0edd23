//! Gemini's `generateContent`.

mod decode;
mod encode;

use super::json::{list, text};
use super::{Decoder, Wire};
use crate::providers::facts::{Facts, THINKING_LEVELS};
use crate::providers::handover::{Prompt, Rules};
use crate::providers::listing::{Listed, sounds_like_chat};
use crate::providers::model::Model;
use crate::providers::schema::Dialect;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

#[derive(Debug)]
pub struct Gemini;

/// This format's key in a message's private data.
const PRIVATE: &str = "gemini";

pub const RULES: Rules = Rules { schemas: Dialect::Basic, user_first: true, ..Rules::OPENAI };

/// What Google documents as the signature for a call that Gemini did not make.
pub const UNSIGNED: &str = "skip_thought_signature_validator";

/// Clients name models, so the id must not be able to leave its path segment.
pub fn model_route(id: &str, method: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    format!("models/{}:{method}", utf8_percent_encode(id.trim_start_matches("models/"), ESCAPED))
}

impl Wire for Gemini {
    fn rules(&self, _: &Model) -> Rules {
        RULES
    }

    fn call_route(&self, model: &Model) -> String {
        model_route(model.name.id(), "streamGenerateContent?alt=sse")
    }

    fn encode(&self, prompt: &Prompt, model: &Model) -> Vec<u8> {
        encode::body(prompt, model)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Reader>::default()
    }

    /// Only some models take the level `MINIMAL`.
    fn assumed(&self) -> Facts {
        Facts { levels: Some(THINKING_LEVELS.into()), ..Facts::default() }
    }

    fn base_path(&self, path: &str) -> String {
        if path.is_empty() { "/v1beta" } else { path }.into()
    }

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("x-goog-api-key", key.into())
    }

    fn listing_route(&self) -> &'static str {
        "models?pageSize=1000"
    }

    fn listed(&self, body: &Value) -> Vec<Listed> {
        let listed = list(&body["models"]).iter().map(|entry| {
            let id = text(&entry["name"]).trim_start_matches("models/");
            let generates =
                list(&entry["supportedGenerationMethods"]).iter().any(|name| name == "generateContent");
            let facts = Facts {
                context_window: entry["inputTokenLimit"].as_u64(),
                // Gemma thinks too, but takes none of the usual levels.
                reasoning: entry["thinking"].as_bool().filter(|_| id.starts_with("gemini")),
                ..Facts::default()
            };
            Listed { id: id.into(), chats: generates && sounds_like_chat(id), takes_tools: true, facts }
        });
        listed.collect()
    }
}
