//! The class of a provider's error, by its words first and its status second.

use super::report::Report;
use crate::config::{ErrorPhrases, Phrase};
use crate::engine::model::FailureKind::{self, *};
use crate::providers::handover::Prompt;

/// Throttling that reads like an overflow or an empty account.
const THROTTLED: &[&str] = &[
    "too many tokens, please wait", // Bedrock
    "throttling",                   // Bedrock, DashScope
    "allocated quota exceeded",     // DashScope
];

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",            // OpenAI
    "exceeds the context window",         // OpenAI
    "prompt is too long",                 // Anthropic
    "request_too_large",                  // Anthropic, in bytes
    "exceed context limit",               // Anthropic, with `max_tokens`
    "maximum context length",             // DeepSeek, OpenRouter, vLLM, Mistral
    "context length is only",             // vLLM
    "exceeds the available context size", // llama.cpp
    "context size has been exceeded",     // llama.cpp
    "exceed_context_size_error",          // llama.cpp
    "prompt too long",                    // Ollama
    "exceeds the context length",         // Ollama
    "longer than the context length",     // Ollama
    "no user query found in messages",    // Ollama, having cut the user's message away
    "greater than the context length",    // LM Studio
    "input is too long",                  // Bedrock
    "maximum prompt length is",           // xAI
    "reduce the length of the messages",  // Groq
    "request too large for",              // Groq, OpenAI: one request exceeds a minute's tokens
    "exceeded model token limit",         // Kimi
];

const QUOTA: &[&str] = &[
    "insufficient_quota",
    "insufficient balance",
    "insufficient credits",
    "credit balance is too low",
    "credits are depleted",
    "usage limit",
    "spending limit",
    "billing_error",
    "billing_hard_limit",
];

const KEY: &[&str] = &[
    "invalid_api_key",
    "api_key_invalid",   // Gemini, with status 400
    "api key not valid", // Gemini
    "incorrect api key", // xAI, with status 400
    "authentication_error",
    "permission_error",
];

const RATE_LIMIT: &[&str] =
    &["rate limit", "rate_limit", "rate-limit", "too many requests", "resource_exhausted"];

const REASONING: &[&str] = &[
    "`thinking`",
    "`redacted_thinking`",
    "thinking block",
    "thought signature",
    "thought_signature",
    "encrypted content",
    "encrypted_content",
    "items are not persisted",
    "of type 'reasoning'",
    "required 'reasoning' item",
    "reasoning_content",
    "reasoning_details",
];

const MEDIA: &[&str] = &["image", "multimodal", "multi-modal", "vision", "content must be a string"];

/// The request's own fault, even where a chat template reports it with status 500.
const REQUEST: &[&str] = &["roles must alternate", "jinja", "system message must be"];

pub fn kind(report: &Report, configured: &ErrorPhrases, prompt: Option<&Prompt>) -> FailureKind {
    let matches = |phrases: &[Phrase]| phrases.iter().any(|phrase| report.words.contains(&phrase.0));
    let overrides =
        [(&configured.overflow, Overflow), (&configured.rate_limit, RateLimit), (&configured.quota, Quota)];
    if let Some((_, kind)) = overrides.into_iter().find(|(phrases, _)| matches(phrases)) {
        return kind;
    }
    let is_about_request = !matches!(report.status, Some(401..=403 | 429 | 502..));
    // Gemini words a minute's limit and a day's alike; the quota's id tells them apart.
    let is_day_spent = report.says(&["resource_exhausted"]) && report.says(&["perday", "limit: 0,"]);
    let is_gemini_overflow = report.says(&["input token count"]) && report.says(&["exceeds the maximum"]);
    match report.status {
        _ if report.says(THROTTLED) => RateLimit,
        _ if prompt.is_some() && (report.says(OVERFLOW) || is_gemini_overflow) => Overflow,
        _ if report.says(QUOTA) || is_day_spent => Quota,
        Some(402) => Quota,
        Some(401) => Key,
        _ if report.says(KEY) => Key,
        _ if report.says(RATE_LIMIT) => RateLimit,
        // OpenRouter's answer to input that its moderation flagged.
        Some(403) if report.says(&["flagged"]) => Rejected,
        Some(403) => Key,
        Some(429) => RateLimit,
        _ if is_unknown_model(report) => prompt.map_or(Rejected, |_| UnknownModel),
        _ if is_about_request && report.says(MEDIA) && prompt.is_some_and(Prompt::has_images) => {
            MediaRejected
        }
        _ if is_about_request && report.says(REASONING) && prompt.is_some_and(Prompt::has_reasoning) => {
            ReasoningRejected
        }
        _ if report.says(REQUEST) => Rejected,
        Some(413) if prompt.is_some() => Overflow,
        // Cerebras gives no body.
        Some(400) if prompt.is_some() && report.reason.is_empty() => Overflow,
        Some(408 | 504 | 524) => Timeout,
        Some(501 | 505) => Rejected,
        Some(409 | 498 | 500..) => Transient,
        Some(_) => Rejected,
        None if report.says(&["invalid_request", "invalid_prompt", "not_found"]) => Rejected,
        None => Transient,
    }
}

fn is_unknown_model(report: &Report) -> bool {
    const MISSING: &[&str] = &[
        "not found",
        "not_found",
        "not exist",
        "unknown model",
        "invalid model",
        "not a valid model",
        "no such",
    ];
    !matches!(report.status, Some(500..)) && report.says(&["model"]) && report.says(MISSING)
}
