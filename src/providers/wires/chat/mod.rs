//! OpenAI chat completions, which most other servers speak too.

mod decode;
pub mod encode;

use super::{Decoder, Wire};
use crate::providers::handover::{Prompt, Rules};
use crate::providers::model::Model;

#[derive(Debug)]
pub struct Chat;

/// This format's key in a message's private data.
const PRIVATE: &str = "chat";

impl Wire for Chat {
    fn rules(&self, model: &Model) -> Rules {
        match model.quirks() {
            quirks if quirks.is_mistral => {
                Rules { id_length: (9, 9), id_punctuation: false, ..Rules::OPENAI }
            }
            quirks if quirks.is_gemini => super::gemini::RULES,
            _ => Rules::OPENAI,
        }
    }

    fn call_route(&self, _: &Model) -> String {
        "chat/completions".into()
    }

    fn encode(&self, prompt: &Prompt, model: &Model) -> Vec<u8> {
        encode::body(prompt, model)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Reader>::default()
    }
}
