//! OpenAI's routes for images, speech and transcription, which other servers copy.

use super::{Answer, Body, Job, MediaModel, Shape, decoded};
use crate::providers::classify::Fault;
use crate::providers::wires::json::{self, count, text};
use reqwest::multipart::{Form, Part};
use serde_json::json;

const READ_ALOUD: &str = "Read the user's text aloud, word for word, in its own language. \
    Never answer it, and add nothing.";

pub(super) fn request(model: &MediaModel, job: &Job) -> (String, Body) {
    let (id, entry) = (model.name.id(), &model.entry);
    let (route, body) = match job {
        Job::Image(picture) => {
            let mut body = json!({"model": id, "prompt": picture.prompt});
            if let Some(shape) = picture.shape {
                body["size"] = match shape {
                    Shape::Square => "1024x1024",
                    Shape::Landscape => "1536x1024",
                    Shape::Portrait => "1024x1536",
                }
                .into();
            }
            // The GPT models refuse the field, and without it the others answer with a link.
            if !id.contains("gpt-image") {
                body["response_format"] = "b64_json".into();
            }
            ("images/generations", body)
        }
        Job::Speech(speech) => {
            let voice = speech.voice.as_deref().or(entry.voice.as_deref()).unwrap_or("alloy");
            let format = entry.format.as_deref().unwrap_or("mp3");
            if entry.chat == Some(true) {
                let messages = [("system", READ_ALOUD), ("user", &speech.text)]
                    .map(|(role, content)| json!({"role": role, "content": content}));
                let (modalities, audio) = (["text", "audio"], json!({"voice": voice, "format": format}));
                let body =
                    json!({"model": id, "modalities": modalities, "audio": audio, "messages": messages});
                ("chat/completions", body)
            } else {
                let body =
                    json!({"model": id, "input": speech.text, "voice": voice, "response_format": format});
                ("audio/speech", body)
            }
        }
        Job::Transcription(recording) => {
            let file = Part::stream_with_length(recording.bytes.clone(), recording.bytes.len() as u64)
                .file_name(format!("audio.{}", recording.format.extension))
                .mime_str(recording.format.media_type)
                .expect("the media types are valid");
            let form = Form::new().text("model", id.to_owned());
            let form = entry.format.iter().fold(form, |form, it| form.text("response_format", it.clone()));
            return ("audio/transcriptions".into(), Body::Form(form.part("file", file)));
        }
    };
    (route.into(), Body::Json(body.to_string()))
}

pub(super) fn read(model: &MediaModel, job: &Job, reply: Vec<u8>) -> Result<Answer, Fault> {
    if matches!(job, Job::Speech(_)) && model.entry.chat != Some(true) && !reply.starts_with(b"{") {
        return Ok(Answer { bytes: reply, ..Answer::default() });
    }
    let reply = json::event(&reply)?;
    let usage = &reply["usage"];
    let counted = |names: [&str; 2]| names.map(|name| count(usage, name)).into_iter().max().unwrap_or(0);
    let tokens =
        (counted(["/input_tokens", "/prompt_tokens"]), counted(["/output_tokens", "/completion_tokens"]));
    // OpenAI's, Mistral's, and that of the verbose format.
    let lengths = [&usage["seconds"], &usage["prompt_audio_seconds"], &reply["duration"]];
    let mut answer = Answer {
        tokens: (tokens != (0, 0)).then_some(tokens),
        seconds: lengths.iter().find_map(|length| length.as_f64()).filter(|seconds| *seconds >= 0.0),
        ..Answer::default()
    };
    match job {
        Job::Image(_) => {
            let image = &reply["data"][0];
            answer.bytes = decoded(&image["b64_json"]);
            answer.refusal = image["url"].is_string().then(|| "A link, in place of the image itself.".into());
        }
        Job::Speech(_) => {
            let message = &reply["choices"][0]["message"];
            answer.bytes = decoded(&message["audio"]["data"]);
            answer.text = text(&message["audio"]["transcript"]).into();
            answer.refusal = message["refusal"].as_str().or(message["content"].as_str()).map(Into::into);
        }
        Job::Transcription(_) => {
            answer.text = text(&reply["text"]).into();
            answer.refusal = (!reply["text"].is_string()).then(String::new);
        }
    }
    Ok(answer)
}
