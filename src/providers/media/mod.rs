//! Models that draw, speak and transcribe: one job, one request, and what it cost.

mod audio;
mod gemini;
mod lineup;
mod openai;

pub use audio::{AudioFormat, Recording};
pub use lineup::Lineup;

use super::classify::Fault;
use super::provider::Provider;
use crate::config::{MediaEntry, Medium, WireKind};
use crate::engine::conversation::tokens_in;
use crate::engine::model::FailureKind;
use crate::protocol::{ModelName, Usage};
use crate::{secrets, text};
use base64::engine::{Engine, general_purpose::STANDARD_PAD_INDIFFERENT};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;

pub const TIME: Duration = Duration::from_secs(300);
const MAX_REPLY_BYTES: usize = 64 << 20;

// For estimates, where a provider has counted nothing yet, or never does.
const IMAGE_TOKENS: u64 = 1500;
const AUDIO_TOKENS_PER_SECOND: f64 = 32.0;
const SPOKEN_BYTES_PER_SECOND: f64 = 15.0;

#[derive(Debug)]
pub struct MediaModel {
    pub name: ModelName,
    provider: Arc<Provider>,
    entry: MediaEntry,
}

pub enum Job {
    Image(Picture),
    Speech(Speech),
    Transcription(Recording),
}

pub struct Picture {
    pub prompt: String,
    pub shape: Option<Shape>,
}

#[derive(Clone, Copy, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Square,
    Landscape,
    Portrait,
}

pub struct Speech {
    pub text: String,
    pub voice: Option<String>,
}

/// A file, a text, or a file and what it says.
#[derive(Default)]
pub struct Made {
    pub bytes: Vec<u8>,
    pub extension: &'static str,
    pub text: String,
}

/// What a server answered, and what it says that this took.
#[derive(Default)]
struct Answer {
    bytes: Vec<u8>,
    text: String,
    /// Why it did not do the job.
    refusal: Option<String>,
    /// Input and output.
    tokens: Option<(u64, u64)>,
    seconds: Option<f64>,
}

pub struct Attempt {
    pub result: Result<Made, String>,
    pub usage: Usage,
    pub is_estimate: bool,
    /// The server was too busy to begin, so nothing was billed. With the wait that it asks for.
    pub busy: Option<Duration>,
}

impl Job {
    pub fn medium(&self) -> Medium {
        match self {
            Self::Image(_) => Medium::Image,
            Self::Speech(_) => Medium::Speech,
            Self::Transcription(_) => Medium::Transcription,
        }
    }
}

impl MediaModel {
    pub fn estimate(&self, job: &Job) -> Usage {
        self.usage(job, &Answer::default())
    }

    /// Tokens are always given, so that a model with no price is capped too.
    fn usage(&self, job: &Job, answer: &Answer) -> Usage {
        let (characters, seconds) = match job {
            Job::Image(_) => (0, 0.0),
            Job::Speech(Speech { text, .. }) => {
                (text.chars().count(), text.len() as f64 / SPOKEN_BYTES_PER_SECOND)
            }
            Job::Transcription(recording) => (0, answer.seconds.unwrap_or(recording.likely_seconds())),
        };
        let audio_tokens = (seconds * AUDIO_TOKENS_PER_SECOND) as u64 + 1;
        let (input_tokens, output_tokens) = answer.tokens.unwrap_or(match job {
            Job::Image(picture) => (tokens_in(picture.prompt.len()), IMAGE_TOKENS),
            Job::Speech(speech) => (tokens_in(speech.text.len()), audio_tokens),
            Job::Transcription(_) => (audio_tokens, tokens_in(answer.text.len())),
        });
        let billed = [
            (self.entry.input_price, input_tokens as f64 / 1e6),
            (self.entry.output_price, output_tokens as f64 / 1e6),
            (self.entry.character_price, characters as f64 / 1e6),
            (self.entry.minute_price, seconds / 60.0),
            (self.entry.call_price, 1.0),
        ];
        let costs = billed.into_iter().filter_map(|(price, amount)| Some(price?.0 * amount));
        Usage { input_tokens, output_tokens, cost_usd: costs.reduce(|a, b| a + b), ..Usage::default() }
    }

    /// Sends one request, and never a second.
    pub async fn attempt(self: &Arc<Self>, job: &Arc<Job>) -> Attempt {
        let answer = tokio::time::timeout(TIME, self.ask(job)).await.unwrap_or(Err(Fault::NoAnswer(TIME)));
        let fault = match answer {
            Ok(answer) => {
                let is_estimate = answer.tokens.is_none() && answer.seconds.is_none();
                let usage = self.usage(job, &answer);
                return Attempt { result: self.made(job, answer), usage, is_estimate, busy: None };
            }
            Err(fault) => fault,
        };
        // A gateway's timeout says nothing of whether the model behind it went on.
        let (is_unbilled, is_unavailable) = match &fault {
            Fault::Refused { status, .. } => (!matches!(status, Some(504 | 524)), *status == Some(503)),
            Fault::Transport(error) => (error.is_connect() || error.is_builder(), false),
            _ => (false, false),
        };
        let failure = fault.into_failure(&self.provider, None);
        let is_busy = is_unbilled && (is_unavailable || failure.kind == FailureKind::RateLimit);
        Attempt {
            busy: is_busy.then(|| Duration::from_millis(failure.retry_after_ms.unwrap_or(0) as u64)),
            result: Err(failure.message),
            usage: if is_unbilled { Usage::default() } else { self.estimate(job) },
            is_estimate: !is_unbilled,
        }
    }

    /// Megabytes of base64 go each way, so both ends are worked out on the blocking pool.
    async fn ask(self: &Arc<Self>, job: &Arc<Job>) -> Result<Answer, Fault> {
        let is_gemini = self.provider.kind == WireKind::Gemini;
        let request = if is_gemini { gemini::request } else { openai::request };
        let read = if is_gemini { gemini::read } else { openai::read };
        let (model, task) = (self.clone(), job.clone());
        let encoded = tokio::task::spawn_blocking(move || request(&model, &task));
        let (route, body) = encoded.await.map_err(|_| Fault::CutShort)?;
        let request = self.provider.request(reqwest::Method::POST, &route).await?;
        let request = match body {
            Body::Json(json) => request.header("content-type", "application/json").body(json),
            Body::Form(form) => request.multipart(form),
        };
        let (mut response, mut reply) = (Provider::accepted(request.send().await?).await?, Vec::new());
        super::provider::read(&mut response, &mut reply, MAX_REPLY_BYTES).await?;
        if reply.len() >= MAX_REPLY_BYTES {
            return Err(Fault::TooLarge("a reply of 64 MiB"));
        }
        let (model, task) = (self.clone(), job.clone());
        tokio::task::spawn_blocking(move || read(&model, &task, reply)).await.map_err(|_| Fault::CutShort)?
    }

    /// The bytes decide what kind of file it is, and whether it is one at all.
    fn made(&self, job: &Job, Answer { bytes, text, refusal, .. }: Answer) -> Result<Made, String> {
        let (wanted, extension) = match job {
            Job::Image(_) => ("image", image::guess_format(&bytes).ok().map(|it| it.extensions_str()[0])),
            Job::Speech(_) => ("audio", audio::extension_of(&bytes)),
            Job::Transcription(_) => ("transcript", refusal.is_none().then_some("txt")),
        };
        let text = secrets::mask(text.trim()).into_owned();
        let Some(extension) = extension else {
            let why = text::brief(&secrets::mask(&format!("{} {text}", refusal.unwrap_or_default())), 600);
            let why = if why.is_empty() { why } else { format!(" It said: {why}") };
            return Err(format!("{} sent no {wanted}.{why}", self.name));
        };
        Ok(Made { bytes, extension, text })
    }
}

enum Body {
    Json(String),
    Form(reqwest::multipart::Form),
}

/// Nothing, where it is not base64.
fn decoded(base64: &serde_json::Value) -> Vec<u8> {
    STANDARD_PAD_INDIFFERENT.decode(super::wires::json::text(base64)).unwrap_or_default()
}
