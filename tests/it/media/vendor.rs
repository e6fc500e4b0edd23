//! A provider's routes for images, speech and transcription. It refuses what OpenAI's OpenAPI
//! description, Groq's SDK and Gemini's do not allow.

use crate::support::loopback::{Incoming, Loopback, Step, decode_form, whole_response};
use crate::support::prelude::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

/// espeak-ng saying [`WORDS`], in Opus.
pub const VOICE: &[u8] = include_bytes!("../../fixtures/voice.ogg");
pub const WORDS: &str = "What is the weather in Oslo?";
pub const MP3: &[u8] = b"\xff\xf3\x44\xc4 speech";
pub const SAMPLES: &[u8] = &[0, 0, 255, 127, 0, 0, 0, 128];
const KEY: &str = "sk-made-up-for-the-media-tests-0123456789";

pub fn picture() -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(3, 2).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

#[derive(Default)]
struct State {
    /// Routes and bodies.
    calls: Vec<(String, Value)>,
    instead: VecDeque<Vec<Step>>,
    hold: Option<Hold>,
}

pub struct Vendor {
    state: Arc<Mutex<State>>,
    server: Loopback,
}

impl Vendor {
    /// Makes it a provider of `errand`'s that is like the well-known `preset`, and says no more.
    pub fn behind(errand: &mut Errand, preset: &str) -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let server = Loopback::start(move |incoming| shared.lock().unwrap().respond(&incoming));
        errand.configure(&format!("[providers.vendor]\npreset = '{preset}'\nbase_url = '{}/v1'", server.url));
        errand.set_env(&format!("{}_API_KEY", preset.to_uppercase()), KEY);
        Self { state, server }
    }

    pub fn calls(&self) -> Vec<(String, Value)> {
        self.state.lock().unwrap().calls.clone()
    }

    pub fn next(&self, status: u16, body: Value) {
        self.state.lock().unwrap().instead.push_back(reply(status, body));
    }

    pub fn hold_next(&self) -> Hold {
        self.state.lock().unwrap().hold.insert(Hold::new()).clone()
    }

    pub fn await_call(&self) {
        poll(&self.server.url, || self.calls().pop());
    }
}

fn reply(status: u16, body: Value) -> Vec<Step> {
    whole_response(status, "application/json", body.to_string())
}

impl State {
    fn respond(&mut self, incoming: &Incoming) -> Vec<Step> {
        let key = incoming.headers.get("x-goog-api-key").or(incoming.headers.get("authorization"));
        if key.is_none_or(|key| key.trim_start_matches("Bearer ") != KEY) {
            return reply(401, json!({"error": {"message": "Incorrect API key provided"}}));
        }
        let (route, (mut body, upload)) = (incoming.path.trim_start_matches("/v1/"), decode_form(incoming));
        if let Some((name, bytes)) = upload {
            body["file"] = json!({"name": name, "data": BASE64_STANDARD.encode(bytes)});
        }
        self.calls.push((route.into(), body.clone()));
        let steps = match jsonschema::validate(&schema(route, &body), &body) {
            Ok(()) => self.instead.pop_front().unwrap_or_else(|| answer(route, &body)),
            Err(fault) => reply(400, json!({"error": {"message": fault.masked().to_string()}})),
        };
        self.hold.take().map(Step::Wait).into_iter().chain(steps).collect()
    }
}

fn object(required: &[&str], properties: Value) -> Value {
    json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false})
}

fn schema(route: &str, body: &Value) -> Value {
    let (model, text) =
        (body["model"].as_str().unwrap_or_default(), json!({"type": "string", "minLength": 1}));
    let audio = json!({"const": BASE64_STANDARD.encode(VOICE)});
    let voice = json!({"enum": ["alloy", "ash", "ballad", "coral", "echo", "sage", "marin", "cedar"]});
    match route {
        "images/generations" => {
            let size = json!({"enum": ["auto", "1024x1024", "1536x1024", "1024x1536"]});
            let format =
                if model.contains("gpt-image") { json!(false) } else { json!({"enum": ["url", "b64_json"]}) };
            object(
                &["prompt"],
                json!({"model": text, "prompt": text, "size": size, "response_format": format}),
            )
        }
        "audio/speech" => {
            let format = json!({"enum": ["mp3", "opus", "aac", "flac", "wav", "pcm"]});
            let fields = json!({"model": text, "input": {"maxLength": 4096}, "voice": text, "response_format": format});
            object(&["model", "input", "voice"], fields)
        }
        "chat/completions" => {
            let format = json!({"enum": ["wav", "aac", "mp3", "flac", "opus", "pcm16"]});
            let audio = object(&["voice", "format"], json!({"voice": voice, "format": format}));
            let messages =
                json!({"items": object(&["role", "content"], json!({"role": text, "content": text}))});
            let modalities = json!({"const": ["text", "audio"]});
            let fields =
                json!({"model": text, "modalities": modalities, "audio": audio, "messages": messages});
            object(&["model", "modalities", "audio", "messages"], fields)
        }
        "audio/transcriptions" => {
            let name = json!({"pattern": r"\.(flac|mp3|mp4|mpeg|mpga|m4a|ogg|wav|webm)$"});
            let file = object(&["name", "data"], json!({"name": name, "data": audio}));
            let verbose = model.contains("whisper").then_some("verbose_json");
            let format = json!({"enum": ["json", verbose]});
            object(&["file", "model"], json!({"file": file, "model": text, "response_format": format}))
        }
        _ if route.starts_with("models/gemini-") && route.ends_with(":generateContent") => {
            let inline =
                object(&["mimeType", "data"], json!({"mimeType": {"const": "audio/ogg"}, "data": audio}));
            let parts = json!({"items": object(&[], json!({"text": text, "inlineData": inline}))});
            let contents = json!({"items": object(&["parts"], json!({"role": text, "parts": parts}))});
            let voice = ["voiceName", "prebuiltVoiceConfig", "voiceConfig"]
                .into_iter()
                .fold(text.clone(), |inner, name| object(&[name], json!({name: inner})));
            let image = object(&[], json!({"aspectRatio": {"enum": ["1:1", "2:3", "3:2", "16:9"]}}));
            let modalities = json!({"items": {"enum": ["TEXT", "IMAGE", "AUDIO"]}});
            let config =
                json!({"responseModalities": modalities, "speechConfig": voice, "imageConfig": image});
            object(&["contents"], json!({"contents": contents, "generationConfig": object(&[], config)}))
        }
        _ => json!(false),
    }
}

fn answer(route: &str, body: &Value) -> Vec<Step> {
    let encoded = |bytes: &[u8]| BASE64_STANDARD.encode(bytes);
    let inline = |kind, bytes| json!({"inlineData": {"mimeType": kind, "data": encoded(bytes)}});
    let gemini = |parts: Value| {
        let usage = json!({"promptTokenCount": 100, "candidatesTokenCount": 1000});
        json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}], "usageMetadata": usage})
    };
    let answer = match route {
        "images/generations" => json!({
            "created": 1, "data": [{"b64_json": encoded(&picture())}],
            "usage": {"input_tokens": 100, "output_tokens": 1000, "total_tokens": 1100},
        }),
        "audio/speech" => return whole_response(200, "audio/mpeg", MP3),
        "chat/completions" => {
            let said = &body["messages"][1]["content"];
            let audio = json!({"id": "a", "expires_at": 1, "data": encoded(MP3), "transcript": said});
            let usage = json!({"prompt_tokens": 100, "completion_tokens": 1000});
            json!({"choices": [{"message": {"content": null, "audio": audio}}], "usage": usage})
        }
        "audio/transcriptions" => match body["model"].as_str().unwrap() {
            _ if body["response_format"] == "verbose_json" => json!({"text": WORDS, "duration": 120.0}),
            "gpt-transcribe" => json!({"text": WORDS, "usage": {"type": "duration", "seconds": 120}}),
            model if model.starts_with("voxtral") => {
                json!({"text": WORDS, "usage": {"prompt_audio_seconds": 120}})
            }
            _ => json!({"text": WORDS}),
        },
        _ if route.contains("-image") => {
            let mut draft = inline("image/png", b"a draft");
            draft["thought"] = true.into();
            gemini(json!([draft, inline("image/png", &picture())]))
        }
        _ if route.contains("-tts") => gemini(json!([inline("audio/L16;codec=pcm;rate=16000", SAMPLES)])),
        _ => gemini(json!([{"text": "Hm.", "thought": true}, {"text": WORDS}])),
    };
    reply(200, answer)
}
