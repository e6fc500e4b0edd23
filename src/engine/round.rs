//! The calls of one reply, on their way to results.

use super::assembly;
use super::conversation::{Message, ToolCall, ToolResult};
use super::digest;
use super::repeats::Print;
use super::tool::Output;
use crate::protocol::{Confirmation, Question};

#[derive(Clone, Debug, PartialEq)]
pub struct Round {
    pub slots: Vec<Slot>,
    /// The open question, and the slot that it is about. Pre-flight is serial, so there is one at most.
    pub question: Option<(usize, Question)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    pub call: ToolCall,
    pub approved: Option<Confirmation>,
    /// Set only for a call that is not safe to repeat.
    pub started: bool,
    pub result: Option<(Output, Print)>,
}

impl Round {
    pub fn new(calls: &[ToolCall]) -> Self {
        let slot =
            |call: &ToolCall| Slot { call: call.clone(), approved: None, started: false, result: None };
        Self { slots: calls.iter().map(slot).collect(), question: None }
    }

    pub fn unfinished(&self) -> impl Iterator<Item = (usize, &Slot)> {
        self.slots.iter().enumerate().filter(|(_, slot)| slot.result.is_none())
    }

    /// For repeat detection: each call's digest and the print of its result.
    pub fn prints(&self) -> Vec<(u64, Print)> {
        let print = |slot: &Slot| {
            let args = serde_json::from_str(&slot.call.arguments).map(|mut args: serde_json::Value| {
                args.sort_all_objects();
                args.to_string()
            });
            let call = digest((&slot.call.name, args.as_ref().unwrap_or(&slot.call.arguments)));
            slot.result.as_ref().map(|(_, print)| (call, *print))
        };
        self.slots.iter().filter_map(print).collect()
    }

    /// The results in call order, then their images as one user message.
    pub fn into_messages(self) -> Vec<Message> {
        let (mut messages, mut images) = (Vec::new(), Vec::new());
        for Slot { call, result, .. } in self.slots {
            let output = result.map(|(output, _)| output).unwrap_or_default();
            let text = if output.text.is_empty() { "(no output)".into() } else { output.text };
            messages.push(Message::Tool(ToolResult {
                call_id: call.id,
                name: call.name,
                text,
                is_error: output.is_error,
            }));
            images.extend(output.images);
        }
        if !images.is_empty() {
            messages.push(Message::User {
                text: assembly::note("The images that the calls above returned:"),
                images,
            });
        }
        messages
    }
}
