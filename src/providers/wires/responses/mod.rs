//! OpenAI responses, with nothing stored on the server.

mod decode;
mod encode;

use super::{Decoder, Wire};
use crate::providers::facts::{Facts, THINKING_LEVELS};
use crate::providers::handover::{Prompt, Rules};
use crate::providers::model::Model;

#[derive(Debug)]
pub struct Responses;

/// This format's key in a message's private data.
const PRIVATE: &str = "responses";

impl Wire for Responses {
    fn rules(&self, _: &Model) -> Rules {
        Rules { id_length: (1, 64), ..Rules::OPENAI }
    }

    fn call_route(&self, _: &Model) -> String {
        "responses".into()
    }

    fn encode(&self, prompt: &Prompt, model: &Model) -> Vec<u8> {
        encode::body(prompt, model)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Reader>::default()
    }

    /// Only some of OpenAI's models take the level `none`.
    fn assumed(&self) -> Facts {
        Facts { levels: Some(THINKING_LEVELS.into()), ..Facts::default() }
    }
}
