//! What a provider says of its own models.

use super::facts::{Facts, Prices, THINKING_LEVELS};
use super::wires::json::list;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub id: String,
    /// Not a model for embeddings, speech or pictures.
    pub chats: bool,
    /// Unless the listing says otherwise.
    pub takes_tools: bool,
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
    let listed = list(body.get("data").unwrap_or(body)).iter().filter_map(|entry| {
        let id = entry["id"].as_str().filter(|id| !id.is_empty())?;
        let window = WINDOWS.iter().find_map(|field| entry.pointer(field)?.as_u64().filter(|&n| n > 0));
        let parameters = entry["supported_parameters"].as_array();
        let takes = |name: &str| parameters.map(|names| names.iter().any(|listed| listed == name));
        Some(Listed {
            id: id.into(),
            chats: entry["capabilities"]["completion_chat"].as_bool().unwrap_or_else(|| sounds_like_chat(id)),
            takes_tools: takes("tools")
                .or(entry["capabilities"]["function_calling"].as_bool())
                .unwrap_or(true),
            facts: Facts {
                context_window: window,
                reasoning: takes("reasoning"),
                levels: (entry["reasoning"]["mandatory"] == true).then(|| THINKING_LEVELS.into()),
                prices: prices(&entry["pricing"]),
                ..Facts::default()
            },
        })
    });
    listed.collect()
}

/// OpenRouter's: dollars per token, in strings, and -1 where the price depends on the request.
fn prices(pricing: &Value) -> Option<Prices> {
    let price = |field: &str| {
        let dollars = pricing[field].as_str()?.parse::<f64>().ok();
        dollars.filter(|dollars| dollars.is_finite() && *dollars >= 0.0).map(|dollars| dollars * 1e6)
    };
    Some(Prices {
        input: price("prompt")?,
        output: price("completion")?,
        cache_read: price("input_cache_read"),
        cache_write: price("input_cache_write"),
        long_prompt: None,
    })
}
