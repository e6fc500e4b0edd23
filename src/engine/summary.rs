//! The rolling summary: asking for one, reading the reply, and saying it to the model.

use super::conversation::Message;
use crate::text;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// How much of a call's arguments, and of its result, the summariser sees.
const TOOL_BYTES: usize = 2000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub key_decisions: Vec<String>,
    #[serde(default)]
    pub past_discussions: Vec<Discussion>,
    #[serde(default)]
    pub current_discussion: Option<Discussion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Discussion {
    pub topic: String,
    pub description: String,
}

/// JSON in which nothing can pass for one of Errand's tags.
fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it has only string keys").replace('<', "\\u003c")
}

impl Summary {
    /// `None` if the reply holds no summary, or one that would forget everything. Models wrap JSON
    /// in fences and remarks. One that is too long loses its oldest discussions, never a decision.
    pub fn read(reply: &str, max_bytes: usize) -> Option<Self> {
        let mut values = reply
            .match_indices('{')
            .take(16)
            .map(|(at, _)| serde_json::Deserializer::from_str(reply.split_at(at).1));
        let mut summary = values.find_map(|mut json| Self::deserialize(&mut json).ok())?;
        let mut excess = json(&summary).len().saturating_sub(max_bytes);
        summary.past_discussions.retain(|old| {
            let fits = excess == 0;
            excess = excess.saturating_sub(json(old).len() + 1);
            fits
        });
        (excess <= max_bytes && summary != Self::default()).then_some(summary)
    }

    /// Each decision and discussion, exactly as [`Self::block`] writes it.
    pub fn entries(&self) -> Vec<String> {
        let discussions = self.past_discussions.iter().chain(&self.current_discussion);
        self.key_decisions.iter().map(json).chain(discussions.map(json)).collect()
    }

    /// The block for the turn context, with only these of its entries.
    pub fn block(&self, entries: &[String]) -> String {
        let mut part = self.clone();
        part.key_decisions.retain(|decision| entries.contains(&json(decision)));
        part.past_discussions.retain(|discussion| entries.contains(&json(discussion)));
        part.current_discussion.take_if(|discussion| !entries.contains(&json(discussion)));
        format!("Prior summary:\n{}", json(&part))
    }
}

pub fn prompt(max_bytes: usize) -> String {
    include_str!("prompts/summary.md").replace("{words}", &(max_bytes / 8).to_string())
}

pub fn input(prior: Option<&Summary>, transcript: &str) -> String {
    format!("Prior summary:\n{}\n\nTurns:\n{transcript}", json(&prior))
}

/// The messages as plain text, since a request that offers no tools may hold no calls.
pub fn transcript(messages: &[Arc<Message>]) -> String {
    let lines = messages.iter().map(|message| match &**message {
        Message::User { text, .. } => format!("User: {text}\n"),
        Message::Tool(result) => format!("Result: {}\n", text::shorten(&result.text, TOOL_BYTES, " [...] ")),
        Message::Assistant(reply) => {
            let calls = reply.calls.iter().map(|call| {
                format!("Call: {} {}\n", call.name, text::shorten(&call.arguments, TOOL_BYTES, " [...] "))
            });
            (!reply.text.is_empty())
                .then(|| format!("Assistant: {}\n", reply.text))
                .into_iter()
                .chain(calls)
                .collect()
        }
    });
    lines.collect()
}
