//! Anthropic messages.

mod decode;
mod encode;

use super::json::list;
use super::{Decoder, Wire};
use crate::protocol::Reasoning;
use crate::providers::facts::{Facts, THINKING_LEVELS};
use crate::providers::handover::{Prompt, Rules};
use crate::providers::listing::{self, Listed};
use crate::providers::model::Model;
use crate::providers::schema::Dialect;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

#[derive(Debug)]
pub struct Anthropic;

/// This format's key in a message's private data.
const PRIVATE: &str = "anthropic";

impl Wire for Anthropic {
    fn rules(&self, _: &Model) -> Rules {
        Rules { id_length: (1, 64), schemas: Dialect::PlainNames, user_first: true, ..Rules::OPENAI }
    }

    fn call_route(&self, _: &Model) -> String {
        "messages".into()
    }

    fn encode(&self, prompt: &Prompt, model: &Model) -> Vec<u8> {
        encode::body(prompt, model)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Reader>::default()
    }

    /// Recent models refuse to have thinking switched off.
    fn assumed(&self) -> Facts {
        Facts { levels: Some(THINKING_LEVELS.into()), ..Facts::default() }
    }

    /// Anthropic's own clients add the version, so addresses are often given without it.
    fn base_path(&self, path: &str) -> String {
        format!("{}/v1", path.trim_end_matches("/v1"))
    }

    fn headers(&self) -> HeaderMap {
        HeaderMap::from_iter([(
            HeaderName::from_static("anthropic-version"),
            HeaderValue::from_static("2023-06-01"),
        )])
    }

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("x-api-key", key.into())
    }

    fn listing_route(&self) -> &'static str {
        "models?limit=1000"
    }

    fn listed(&self, body: &Value) -> Vec<Listed> {
        let mut listed = listing::openai_style(body);
        for (model, entry) in
            listed.iter_mut().zip(list(&body["data"])).filter(|(model, entry)| entry["id"] == model.id)
        {
            let thinking = &entry["capabilities"]["thinking"];
            let supports = |kind: &str| thinking["types"][kind]["supported"].as_bool();
            model.facts.max_output_tokens = entry["max_tokens"].as_u64().filter(|&tokens| tokens > 0);
            model.facts.reasoning = thinking["supported"].as_bool();
            model.facts.reasoning_budget = supports("adaptive").map(|adaptive| !adaptive);
            model.facts.levels = supports("disabled").map(|can_stop| {
                can_stop.then_some(Reasoning::None).into_iter().chain(THINKING_LEVELS).collect()
            });
        }
        listed
    }
}
