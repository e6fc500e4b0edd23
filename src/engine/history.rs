//! The conversation that the model sees. It only grows at its end, but for a [`Cut`] and for an
//! exchange that is forgotten.

use super::assembly;
use super::conversation::{Assistant, Message, ToolResult, tokens_in};
use crate::text;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::sync::Arc;

/// Tool output is not shrunk below this many bytes.
const LEAST_OUTPUT: usize = 400;
const SHRUNK: &str = "\n[cut to fit the context window]\n";

/// One part of a turn context.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Section {
    pub topic: Topic,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Time,
    WorkDir,
    Tools,
    Excluded,
    Guide,
    Notes,
    /// The skills that could be loaded.
    Skills,
    /// The skill that the run is to follow.
    Skill,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cut {
    /// This many of the oldest exchanges.
    Exchanges(usize),
    /// This run's tool output, to this many bytes each.
    Output(usize),
    Images,
    Reasoning,
}

/// One run's messages. Cutting whole exchanges never parts a call from its result.
#[derive(Clone, Debug, Default, PartialEq)]
struct Exchange {
    context: Vec<Section>,
    messages: Vec<Arc<Message>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    exchanges: Vec<Exchange>,
    /// How many of the oldest exchanges this run has cut. They come back if it is forgotten.
    hidden: usize,
    call_ids: HashSet<String>,
}

impl History {
    pub fn begin(&mut self) {
        self.exchanges.push(Exchange::default());
    }

    /// Begins the only exchange of a stateless run.
    pub fn begin_with(&mut self, messages: &[Arc<Message>]) {
        self.exchanges.push(Exchange { context: Vec::new(), messages: messages.into() });
        messages.iter().for_each(|message| self.note_calls(message));
    }

    fn note_calls(&mut self, message: &Message) {
        if let Message::Assistant(assistant) = message {
            self.call_ids.extend(assistant.calls.iter().map(|call| call.id.clone()));
        }
    }

    pub fn keep_last(&mut self) {
        self.exchanges.drain(..std::mem::take(&mut self.hidden));
    }

    pub fn forget_last(&mut self) {
        self.exchanges.pop();
        self.hidden = 0;
    }

    pub fn push(&mut self, message: Message) {
        self.note_calls(&message);
        if let Some(exchange) = self.exchanges.last_mut() {
            exchange.messages.push(Arc::new(message));
        }
    }

    pub fn push_context(&mut self, context: &[Section]) {
        self.push(Message::user(assembly::render(context)));
        if let Some(exchange) = self.exchanges.last_mut() {
            exchange.context.extend_from_slice(context);
        }
    }

    fn visible(&self) -> &[Exchange] {
        &self.exchanges[self.hidden..]
    }

    pub fn messages(&self) -> impl Iterator<Item = &Arc<Message>> {
        self.visible().iter().flat_map(|exchange| &exchange.messages)
    }

    /// The latest that the visible history says on a topic.
    pub fn said(&self, topic: Topic) -> Option<&str> {
        let mut sections = self.visible().iter().flat_map(|exchange| &exchange.context);
        sections.rfind(|section| section.topic == topic).map(|section| section.text.as_str())
    }

    pub fn has_call(&self, id: &str) -> bool {
        self.call_ids.contains(id)
    }

    pub fn tokens(&self) -> u64 {
        self.messages().map(|message| message.tokens()).sum()
    }

    /// How many of the tokens are turn contexts.
    pub fn context_tokens(&self) -> u64 {
        tokens_in(
            self.visible()
                .iter()
                .flat_map(|exchange| &exchange.context)
                .map(|section| section.text.len())
                .sum(),
        )
    }

    /// What to cut after an overflow: old exchanges, else this run's tool output, else images.
    ///
    /// Every cut costs the provider's cache, so it takes at least a quarter of the old exchanges,
    /// and at least the `excess` tokens that are known not to fit.
    pub fn cut_for_overflow(&self, excess: u64) -> Option<Cut> {
        let (current, earlier) = self.visible().split_last()?;
        let sizes: Vec<u64> =
            earlier.iter().map(|old| old.messages.iter().map(|m| m.tokens()).sum()).collect();
        let wanted = excess.max(sizes.iter().sum::<u64>() / 4).max(1);
        let (mut count, mut freed) = (0, 0);
        while freed < wanted && count < sizes.len() {
            freed += sizes[count];
            count += 1;
        }
        if count > 0 {
            return Some(Cut::Exchanges(count));
        }
        let outputs = current.messages.iter().filter_map(|message| match &**message {
            Message::Tool(result) => Some(result.text.len()),
            _ => None,
        });
        match outputs.max() {
            Some(longest) if longest > LEAST_OUTPUT => Some(Cut::Output((longest / 2).max(LEAST_OUTPUT))),
            _ => self.holds(Cut::Images).then_some(Cut::Images),
        }
    }

    /// Whether the cut would change anything.
    pub fn holds(&self, cut: Cut) -> bool {
        self.messages().any(|message| without(message, cut).is_some())
    }

    pub fn cut(&mut self, cut: Cut) {
        let from = match cut {
            Cut::Exchanges(count) => return self.hidden += count,
            Cut::Output(_) => self.exchanges.len().saturating_sub(1),
            Cut::Images | Cut::Reasoning => 0,
        };
        for message in self.exchanges[from..].iter_mut().flat_map(|exchange| &mut exchange.messages) {
            if let Some(smaller) = without(message, cut) {
                *message = Arc::new(smaller);
            }
        }
    }
}

/// The message after the cut, if the cut changes it.
fn without(message: &Message, cut: Cut) -> Option<Message> {
    match (message, cut) {
        (Message::Tool(result), Cut::Output(bytes)) if result.text.len() > bytes => {
            let half = bytes.saturating_sub(SHRUNK.len()) / 2;
            let text = [text::head(&result.text, half), SHRUNK, text::tail(&result.text, half)].concat();
            Some(Message::Tool(ToolResult { text, ..result.clone() }))
        }
        (Message::User { text, images }, Cut::Images) if !images.is_empty() => Some(Message::user(format!(
            "{text}\n[The model could not take the images here, so they were removed.]"
        ))),
        (Message::Assistant(reply), Cut::Reasoning)
            if reply.private.is_some() || !reply.reasoning.is_empty() =>
        {
            Some(Message::Assistant(Assistant { reasoning: String::new(), private: None, ..reply.clone() }))
        }
        _ => None,
    }
}
