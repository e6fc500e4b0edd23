//! What a provider says of its own models.

use super::model::Facts;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub id: String,
    /// Not a model for embeddings, speech or pictures.
    pub chats: bool,
    pub facts: Facts,
}

/// Few listings say what a model is for, so its name has to.
pub fn sounds_like_chat(id: &str) -> bool {
    const OTHERS: [&str; 17] = [
        "embed",
        "rerank",
        "whisper",
        "tts",
        "transcribe",
        "dall-e",
        "image",
        "moderation",
        "guard",
        "realtime",
        "audio",
        "sora",
        "bge-",
        "minilm",
        "davinci",
        "babbage",
        "diffusion",
    ];
    let id = id.to_lowercase();
    !OTHERS.iter().any(|word| id.contains(word))
}

/// `GET /models` in OpenAI's shape, with the fields that other servers add to it.
pub fn openai_style(body: &Value) -> Vec<Listed> {
    const WINDOWS: [&str; 6] = [
        "/context_length",     // OpenRouter, Together
        "/context_window",     // Groq
        "/max_context_length", // Mistral
        "/max_model_len",      // vLLM
        "/max_input_tokens",   // Anthropic
        "/meta/n_ctx",         // llama.cpp
    ];
    let entries = body["data"].as_array().or(body.as_array()).into_iter().flatten();
    let listed = entries.filter_map(|entry| {
        let id = entry["id"].as_str().filter(|id| !id.is_empty())?;
        let window = WINDOWS.iter().find_map(|field| entry.pointer(field)?.as_u64().filter(|&n| n > 0));
        Some(Listed {
            id: id.into(),
            chats: entry["capabilities"]["completion_chat"].as_bool().unwrap_or_else(|| sounds_like_chat(id)),
            facts: Facts { context_window: window, ..Facts::default() },
        })
    });
    listed.collect()
}
