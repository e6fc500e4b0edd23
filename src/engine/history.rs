//! The conversation that the model sees. It only grows at its end, but for a [`Fold`], a [`Cut`] and an
//! exchange that is forgotten.
//!
//! A guest's run has a view of its own, which grows in the same way: of an owner's exchange it holds
//! only what the group could read.

use super::conversation::{Assistant, Message, ToolResult, tokens_in};
use super::setup::{Audience, Setup};
use super::{assembly, summary};
use crate::protocol::Role;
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
    Background,
    Summary,
    /// The decision model's advice for this turn.
    Hint,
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

/// What a summary takes the place of: the oldest exchanges, and if those are all the earlier ones,
/// perhaps the first of this run's rounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fold {
    pub exchanges: usize,
    /// Counted from after the run's opening.
    pub messages: usize,
}

/// A run's opening: its turn context, and the message that started it.
const OPENING: usize = 2;

/// One run's messages. Cutting whole exchanges or rounds never parts a call from its result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Exchange {
    context: Vec<Section>,
    messages: Vec<Arc<Message>>,
    /// Of its run.
    role: Role,
    /// Whether its run gets the summary, and so can do without rounds that are folded into it.
    has_summary: bool,
    /// What a guest's run sees in place of an owner's messages.
    shared: Vec<Arc<Message>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    exchanges: Vec<Exchange>,
    /// How many of the oldest exchanges were cut. They are kept until a summary has taken them in.
    hidden: usize,
    /// The same before this run. What it has cut comes back if it is forgotten.
    hidden_before: usize,
    call_ids: HashSet<String>,
    /// Whether the summary stands for anything of an owner's.
    folded_owners: bool,
}

impl Exchange {
    fn is_open_to(&self, viewer: Role) -> bool {
        viewer == Role::Owner || self.role == Role::Guest
    }

    fn seen_by(&self, viewer: Role) -> &[Arc<Message>] {
        if self.is_open_to(viewer) { &self.messages } else { &self.shared }
    }

    fn render_context(&mut self) {
        self.messages[0] = Arc::new(Message::user(assembly::render(&self.context)));
    }
}

fn tokens(messages: &[Arc<Message>]) -> u64 {
    messages.iter().map(|message| message.tokens()).sum()
}

impl History {
    pub fn begin(&mut self, setup: &Setup, context: &[Section], message: Message) {
        let messages = [Message::user(assembly::render(context)), message].map(Arc::new).into();
        let (role, has_summary) = (setup.role, self.shares_summary(setup));
        self.exchanges.push(Exchange {
            context: context.into(),
            messages,
            role,
            has_summary,
            shared: Vec::new(),
        });
        self.hidden_before = self.hidden;
    }

    /// Begins the only exchange of a stateless run.
    pub fn begin_with(&mut self, messages: &[Arc<Message>]) {
        self.exchanges.push(Exchange { messages: messages.into(), ..Exchange::default() });
        messages.iter().for_each(|message| self.note_calls(message));
    }

    fn note_calls(&mut self, message: &Message) {
        if let Message::Assistant(assistant) = message {
            self.call_ids.extend(assistant.calls.iter().map(|call| call.id.clone()));
        }
    }

    pub fn forget_last(&mut self) {
        self.exchanges.pop();
        self.hidden = self.hidden_before;
    }

    pub fn push(&mut self, message: Message) {
        self.note_calls(&message);
        if let Some(exchange) = self.exchanges.last_mut() {
            exchange.messages.push(Arc::new(message));
        }
    }

    /// Notes what a group has read of an owner's run.
    pub fn share(&mut self, message: Option<Message>) {
        if let Some(exchange) = self.exchanges.last_mut().filter(|exchange| exchange.role == Role::Owner) {
            exchange.shared.extend(message.map(Arc::new));
        }
    }

    /// Whether a run on these terms gets the summary, which is made from tool results too.
    pub fn shares_summary(&self, setup: &Setup) -> bool {
        setup.role == Role::Owner || (setup.audience == Audience::Private && !self.folded_owners)
    }

    /// The role of the latest run, whose view counts.
    fn viewer(&self) -> Role {
        self.exchanges.last().map(|exchange| exchange.role).unwrap_or_default()
    }

    fn size(&self, exchange: &Exchange) -> u64 {
        tokens(exchange.seen_by(self.viewer()))
    }

    fn sections(&self, viewer: Role) -> impl DoubleEndedIterator<Item = &Section> {
        let open = self.visible().iter().filter(move |exchange| exchange.is_open_to(viewer));
        open.flat_map(|exchange| &exchange.context)
    }

    /// Adds to this run's turn context. That rewrites it, so it is done only before it is first
    /// sent, or along with a cut or a summary.
    pub fn add_context(&mut self, sections: &[Section]) {
        if let Some(exchange) =
            self.exchanges.last_mut().filter(|exchange| !exchange.context.is_empty() && !sections.is_empty())
        {
            exchange.context.extend_from_slice(sections);
            exchange.render_context();
        }
    }

    pub fn has_hidden(&self) -> bool {
        self.hidden > 0
    }

    /// Whether any visible section on the topic holds this text.
    pub fn mentions(&self, viewer: Role, topic: Topic, text: &str) -> bool {
        self.sections(viewer).any(|section| section.topic == topic && section.text.contains(text))
    }

    /// The fold that leaves about `keep` tokens, or as much of it as a transcript of `max_bytes`
    /// holds. The run's own rounds go only if they are far too much, and never the last.
    pub fn fold_to(&self, keep: u64, max_bytes: usize) -> Option<(Fold, String)> {
        let (current, earlier) = self.exchanges.split_last()?;
        let (mut fold, mut left, mut transcript) = (Fold::default(), self.tokens(), String::new());
        let mut take = |messages: &[Arc<Message>]| {
            let (more, room) = (summary::transcript(messages), max_bytes.saturating_sub(transcript.len()));
            let fits = more.len() <= room || room > max_bytes * 3 / 4;
            fits.then(|| transcript += &text::shorten(&more, room, " [...] ")).is_some()
        };
        while let Some(old) = earlier.get(fold.exchanges)
            && (fold.exchanges < self.hidden || left > keep)
            && take(&old.messages[1..])
        {
            left -= if fold.exchanges < self.hidden { 0 } else { self.size(old) };
            fold.exchanges += 1;
        }
        let rounds: Vec<_> = current
            .messages
            .get(OPENING..)?
            .chunk_by(|_, next| !matches!(**next, Message::Assistant(_)))
            .collect();
        if let [older @ .., _] = rounds.as_slice()
            && fold.exchanges == earlier.len()
            && current.has_summary
            && left > keep * 2
            && !older.is_empty()
            && take(&current.messages[1..OPENING])
        {
            for round in older {
                if left <= keep || !take(round) {
                    break;
                }
                (left, fold.messages) = (left - tokens(round), fold.messages + round.len());
            }
        }
        (fold != Fold::default()).then_some((fold, transcript))
    }

    pub fn tokens_in(&self, fold: Fold) -> u64 {
        let rounds =
            self.exchanges.last().map_or(0, |current| tokens(&current.messages[OPENING..][..fold.messages]));
        rounds + self.exchanges[..fold.exchanges].iter().map(|old| self.size(old)).sum::<u64>()
    }

    /// Removes what a new summary stands for, and the old summary. What the user said in this run stays.
    pub fn fold(&mut self, fold: Fold) {
        let folded = self.exchanges.iter().take(fold.exchanges + usize::from(fold.messages > 0));
        self.folded_owners |= folded.map(|exchange| exchange.role).any(|role| role == Role::Owner);
        self.exchanges.drain(..fold.exchanges);
        self.hidden = self.hidden.saturating_sub(fold.exchanges);
        self.hidden_before = self.hidden_before.saturating_sub(fold.exchanges);
        if let Some(current) = self.exchanges.last_mut() {
            let is_folded = |message: &mut Arc<Message>| !matches!(&**message, Message::User { images, .. } if images.is_empty());
            current.messages.extract_if(OPENING..OPENING + fold.messages, is_folded).for_each(drop);
        }
        for exchange in &mut self.exchanges {
            if exchange.context.extract_if(.., |section| section.topic == Topic::Summary).count() > 0 {
                exchange.render_context();
            }
        }
    }

    fn visible(&self) -> &[Exchange] {
        &self.exchanges[self.hidden..]
    }

    pub fn messages(&self) -> impl Iterator<Item = &Arc<Message>> {
        self.visible().iter().flat_map(|exchange| exchange.seen_by(self.viewer()))
    }

    /// The latest that the visible history says on a topic.
    pub fn said(&self, viewer: Role, topic: Topic) -> Option<&str> {
        self.sections(viewer).rfind(|section| section.topic == topic).map(|section| section.text.as_str())
    }

    pub fn has_call(&self, id: &str) -> bool {
        self.call_ids.contains(id)
    }

    pub fn tokens(&self) -> u64 {
        self.messages().map(|message| message.tokens()).sum()
    }

    /// How many of the tokens are turn contexts.
    pub fn context_tokens(&self) -> u64 {
        tokens_in(self.sections(self.viewer()).map(|section| section.text.len()).sum())
    }

    /// What to cut after an overflow: old exchanges, else this run's tool output, else images.
    ///
    /// Every cut costs the provider's cache, so it takes at least a quarter of the old exchanges,
    /// and at least the `excess` tokens that are known not to fit.
    pub fn cut_for_overflow(&self, excess: u64) -> Option<Cut> {
        let (current, earlier) = self.visible().split_last()?;
        let sizes: Vec<u64> = earlier.iter().map(|old| self.size(old)).collect();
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
        let exchanges = self.exchanges[from..].iter_mut();
        for message in exchanges.flat_map(|exchange| exchange.messages.iter_mut().chain(&mut exchange.shared))
        {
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
            let text = text::shorten(&result.text, bytes, SHRUNK).into();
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
