//! `[media.*]`: the models that draw, speak and transcribe.

use super::Price;
use crate::protocol::ModelName;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Medium {
    Image,
    Speech,
    Transcription,
}

impl Medium {
    pub const ALL: [Self; 3] = [Self::Image, Self::Speech, Self::Transcription];
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MediaConfig {
    image: MediaEntry,
    speech: MediaEntry,
    transcription: MediaEntry,
}

impl MediaConfig {
    pub fn of(&self, medium: Medium) -> &MediaEntry {
        match medium {
            Medium::Image => &self.image,
            Medium::Speech => &self.speech,
            Medium::Transcription => &self.transcription,
        }
    }
}

/// A call costs the sum of all the prices that are given.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MediaEntry {
    pub enabled: Option<bool>,
    pub model: Option<ModelName>,
    pub voice: Option<String>,
    /// What the server is asked for as `response_format`.
    pub format: Option<String>,
    /// Whether it speaks through chat completions, and not through the speech route.
    pub chat: Option<bool>,
    pub input_price: Option<Price>,
    pub output_price: Option<Price>,
    /// For a million characters spoken.
    pub character_price: Option<Price>,
    /// For a minute of audio.
    pub minute_price: Option<Price>,
    pub call_price: Option<Price>,
}

impl MediaEntry {
    /// With `known`'s settings where it has none.
    pub fn over(&self, known: &Self) -> Self {
        let (own, known) = (self.clone(), known.clone());
        Self {
            enabled: own.enabled,
            model: own.model.or(known.model),
            voice: own.voice.or(known.voice),
            format: own.format.or(known.format),
            chat: own.chat.or(known.chat),
            input_price: own.input_price.or(known.input_price),
            output_price: own.output_price.or(known.output_price),
            character_price: own.character_price.or(known.character_price),
            minute_price: own.minute_price.or(known.minute_price),
            call_price: own.call_price.or(known.call_price),
        }
    }
}
