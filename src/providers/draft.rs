//! A reply as it is put together, whatever its wire format.

use super::classify::Fault;
use super::handover::Prompt;
use super::text_calls;
use crate::engine::conversation::{Assistant, ToolCall};
use crate::engine::markup;
use crate::engine::model::{Delta, Reply, Stop};
use crate::protocol::density::{Density, Excess};
use crate::protocol::{ModelName, Usage};

const MAX_REPLY_BYTES: usize = 32 << 20;
const MAX_CALLS: usize = 1024;

#[derive(Debug, Default)]
pub struct Draft {
    /// Why the reply stopped, once the provider has said.
    pub stop: Option<Stop>,
    pub usage: Option<Usage>,
    pub private: Option<serde_json::Value>,
    /// The server is one that may cut a long prompt without saying so.
    pub may_have_cut_prompt: bool,
    text: String,
    reasoning: String,
    calls: Vec<ToolCall>,
    unsent: Vec<Delta>,
    size: usize,
    closed: bool,
}

impl Draft {
    pub fn add_text(&mut self, piece: &str) {
        self.text.push_str(piece);
        self.size += piece.len();
        match self.unsent.last_mut() {
            Some(Delta::Text(text)) => text.push_str(piece),
            _ if piece.is_empty() => {}
            _ => self.unsent.push(Delta::Text(piece.into())),
        }
    }

    pub fn add_reasoning(&mut self, piece: &str) {
        self.reasoning.push_str(piece);
        self.size += piece.len();
        match self.unsent.last_mut() {
            Some(Delta::Reasoning(text)) => text.push_str(piece),
            _ if piece.is_empty() => {}
            _ => self.unsent.push(Delta::Reasoning(piece.into())),
        }
    }

    /// Gives the new call's position.
    pub fn open_call(&mut self, id: &str, name: &str) -> usize {
        self.size += 1 + id.len() + name.len();
        self.calls.push(ToolCall { id: id.into(), name: name.into(), arguments: String::new() });
        self.calls.len() - 1
    }

    /// For the formats that send a call whole.
    pub fn add_call(&mut self, id: &str, name: &str, arguments: &str) {
        let position = self.open_call(id, name);
        self.add_arguments(position, arguments);
    }

    /// Fills in what an earlier fragment left out.
    pub fn identify_call(&mut self, position: usize, id: &str, name: &str) {
        let call = &mut self.calls[position];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(value);
                self.size += value.len();
            }
        }
    }

    pub fn add_arguments(&mut self, position: usize, piece: &str) {
        self.size += piece.len();
        self.calls[position].arguments.push_str(piece);
    }

    /// Counts bytes that a decoder keeps for itself, both as progress and against the limit.
    pub fn count(&mut self, bytes: usize) {
        self.size += bytes;
    }

    /// A report of no tokens at all is no report.
    pub fn report(&mut self, usage: Usage) {
        self.usage = Some(usage).filter(|usage| usage.tokens() > 0).or(self.usage);
    }

    /// The provider has marked the end of its stream.
    pub fn close(&mut self) {
        self.closed = true;
    }

    pub fn calls(&self) -> &[ToolCall] {
        &self.calls
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn is_finished(&self) -> bool {
        self.closed || self.stop.is_some()
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn check_size(&self) -> Result<(), Fault> {
        if self.size > MAX_REPLY_BYTES {
            Err(Fault::TooLarge("a reply of more than 32 MiB"))
        } else if self.calls.len() > MAX_CALLS {
            Err(Fault::TooLarge("more than 1024 tool calls in one reply"))
        } else {
            Ok(())
        }
    }

    /// Once the calls are whole. Whoever shows or compares them later parses them.
    pub fn check_arguments(&self) -> Result<(), Fault> {
        let mut density = Density::default();
        let is_within = self.calls.iter().all(|call| density.admits_whole(call.arguments.as_bytes()));
        if is_within { Ok(()) } else { Err(Fault::Excess("arguments", Excess::Values)) }
    }

    /// What has arrived since the last time, with neighbours of one kind joined.
    pub fn take_deltas(&mut self) -> impl Iterator<Item = Delta> {
        self.unsent.drain(..)
    }

    /// Takes calls that the model wrote at the end of its text for calls.
    pub fn recover_text_calls(&mut self, prompt: &Prompt) {
        if self.calls.is_empty()
            && matches!(self.stop, None | Some(Stop::End))
            && let Some((words, calls)) =
                markup::recover(&self.text).filter(|(_, calls)| calls.len() <= MAX_CALLS)
        {
            self.text.truncate(words.len());
            self.calls = calls.into_iter().map(|call| text_calls::typed(call, prompt)).collect();
        }
    }

    pub fn into_reply(mut self, model: &ModelName, prompt: &Prompt) -> Reply {
        for (position, call) in self.calls.iter_mut().enumerate() {
            if let Some(name) = prompt.real_name(&call.name) {
                call.name = name.into();
            }
            if matches!(call.arguments.trim(), "" | "null") {
                call.arguments = "{}".into();
            }
            if call.id.is_empty() {
                let seed = format!("{} {position} {} {}", prompt.turns.len(), call.name, call.arguments);
                call.id = format!("call_{}", crate::text::digest(seed, 8));
            }
        }
        let Self { text, reasoning, calls, private, usage, .. } = self;
        let message = Assistant { model: model.clone(), text, reasoning, calls, private };
        Reply { message, stop: self.stop.unwrap_or(Stop::End), usage }
    }
}
