//! For a model with `text_tool_calls`: keeping its call markup out of the stream, and typing it.

use super::handover::Prompt;
use crate::engine::conversation::ToolCall;
use crate::engine::markup;
use crate::engine::model::Delta;
use crate::protocol::density::Density;
use serde_json::{Map, Value};

/// Longer than any marker: text that is still undecided at this length is held to the end.
const MAX_MARKER_BYTES: usize = 64;

/// Hands deltas on, less the text that may turn out to be a call.
pub struct Screen<'a> {
    on_delta: &'a mut dyn FnMut(Delta),
    is_active: bool,
    held: String,
    shown: usize,
}

impl<'a> Screen<'a> {
    pub fn new(on_delta: &'a mut dyn FnMut(Delta), is_active: bool) -> Self {
        Self { on_delta, is_active, held: String::new(), shown: 0 }
    }

    pub fn pass(&mut self, delta: Delta) {
        let (true, Delta::Text(piece)) = (self.is_active, &delta) else { return (self.on_delta)(delta) };
        if self.held.len() > MAX_MARKER_BYTES {
            return;
        }
        self.held.push_str(piece);
        // A call with no markup is a JSON object that is the whole reply.
        if self.shown == 0 && self.held.trim_start().chars().next().is_none_or(|first| first == '{') {
            return;
        }
        let length = markup::split_undecided(&self.held).0.len();
        if length > 0 {
            self.shown += length;
            (self.on_delta)(Delta::Text(self.held.drain(..length).collect()));
        }
    }

    /// Hands on what was held back of the reply's final text.
    pub fn finish(self, text: &str) {
        if let Some(rest) = text.get(self.shown..).filter(|rest| self.is_active && !rest.is_empty()) {
            (self.on_delta)(Delta::Text(rest.into()));
        }
    }
}

/// Markup has only strings. Those that the tool's schema wants as something else are read as JSON.
pub fn typed(mut call: ToolCall, prompt: &Prompt) -> ToolCall {
    let tool = prompt.tools.iter().find(|tool| tool.name == call.name);
    if let (Some(tool), Ok(mut arguments)) = (tool, serde_json::from_str::<Map<_, _>>(&call.arguments)) {
        let mut density = Density::default();
        for (name, value) in &mut arguments {
            let kind = &tool.parameters["properties"][name]["type"];
            let kinds = kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice);
            if !kinds.iter().any(|kind| kind == "string" || kind.is_null())
                && let Some(text) = value.as_str().filter(|text| density.admits_whole(text.as_bytes()))
                && let Ok(parsed) = serde_json::from_str(text)
            {
                *value = parsed;
            }
        }
        call.arguments = Value::from(arguments).to_string();
    }
    call
}
