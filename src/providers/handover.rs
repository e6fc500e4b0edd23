//! Hands a conversation to any model, whoever wrote it so far. It is pure, and what it makes of a
//! message depends only on those before it, so a request extends the one before.

use super::schema::{self, Dialect};
use crate::engine::conversation::{Assistant, Image, Message, ToolResult};
use crate::engine::model::{ModelRequest, ToolChoice, ToolSpec};
use crate::protocol::density;
use crate::protocol::{ModelName, Reasoning};
use crate::text;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

/// What the target accepts.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// The lengths that a call's id may have. They include 9, the length of a replacement.
    pub id_length: (usize, usize),
    /// Whether an id may hold `_` and `-` beside letters and digits.
    pub id_punctuation: bool,
    pub schemas: Dialect,
    /// Whether the user must speak first.
    pub user_first: bool,
}

impl Rules {
    pub const OPENAI: Self =
        Self { id_length: (1, 40), id_punctuation: true, schemas: Dialect::Full, user_first: false };
}

/// A request in the target's terms, borrowing from the neutral one.
#[derive(Debug)]
pub struct Prompt<'a> {
    pub system: &'a str,
    /// No two neighbours are of one kind.
    pub turns: Vec<Turn<'a>>,
    pub tools: Vec<Tool<'a>>,
    /// The tools that the target cannot be offered, and why.
    pub set_aside: Vec<(&'a str, &'static str)>,
    pub tool_choice: ToolChoice,
    pub reasoning: Option<Reasoning>,
    /// Whether to ask for a summary of the reasoning.
    pub summaries: bool,
    pub cache_key: Option<&'a str>,
    pub sampling: &'a Map<String, Value>,
}

#[derive(Debug)]
pub enum Turn<'a> {
    User(Vec<Part<'a>>),
    Assistant(Said<'a>),
    Results(Vec<Answer<'a>>),
}

#[derive(Clone, Copy, Debug)]
pub enum Part<'a> {
    Text(&'a str),
    Image(&'a Image),
}

impl<'a> Part<'a> {
    pub fn text(&self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

#[derive(Debug)]
pub struct Said<'a> {
    pub text: Cow<'a, str>,
    /// Empty unless the target wrote it.
    pub reasoning: &'a str,
    /// Null unless the target wrote it.
    pub private: &'a Value,
    pub calls: Vec<Call<'a>>,
}

#[derive(Debug)]
pub struct Call<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    /// Always a JSON object.
    pub arguments: &'a RawValue,
}

#[derive(Debug)]
pub struct Answer<'a> {
    pub call_id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub result: &'a ToolResult,
}

#[derive(Debug)]
pub struct Tool<'a> {
    pub name: Cow<'a, str>,
    pub real_name: &'a str,
    pub description: &'a str,
    pub parameters: Arc<Value>,
}

impl<'a> Prompt<'a> {
    /// The name of the tool that the target knows as `name`.
    pub fn real_name(&self, name: &str) -> Option<&'a str> {
        self.tools.iter().find(|tool| tool.name == name).map(|tool| tool.real_name)
    }

    /// Whether a later request is likely to extend this one, so that paying to cache it is worth while.
    pub fn may_continue(&self) -> bool {
        self.cache_key.is_some() || !self.tools.is_empty() || self.turns.len() > 1
    }

    /// Far fewer tokens than any model makes of the conversation: one a word, or one for 16 bytes.
    pub fn fewest_tokens(&self) -> u64 {
        let words =
            |text: &str| text.split_whitespace().map(|word| word.len().div_ceil(16) as u64).sum::<u64>();
        let turns = self.turns.iter().map(|turn| match turn {
            Turn::User(parts) => parts.iter().filter_map(Part::text).map(words).sum(),
            Turn::Assistant(said) if said.calls.is_empty() => words(&said.text),
            // Some templates leave out the text beside a call.
            Turn::Assistant(_) => 0,
            Turn::Results(answers) => answers.iter().map(|answer| words(&answer.result.text)).sum(),
        });
        (words(self.system) + turns.sum::<u64>()) * 3 / 4
    }

    pub fn has_images(&self) -> bool {
        let is_image = |part: &Part| part.text().is_none();
        self.turns.iter().any(|turn| matches!(turn, Turn::User(parts) if parts.iter().any(is_image)))
    }

    pub fn has_reasoning(&self) -> bool {
        self.turns.iter().any(|turn| matches!(turn, Turn::Assistant(said) if !said.private.is_null()))
    }
}

pub fn hand_over<'a>(request: &'a ModelRequest, target: &ModelName, rules: Rules) -> Prompt<'a> {
    let names = Names(request.tools.iter().map(|tool| tool.name.as_str()).collect());
    let mut history =
        History { target, rules, names: &names, turns: vec![], ids: <_>::default(), open: [].into() };
    for message in &request.messages {
        match &**message {
            Message::User { text, images } => history.user(text, images),
            Message::Assistant(message) => history.assistant(message),
            Message::Tool(result) => history.result(result),
        }
    }
    let (mut tools, mut set_aside) = (Vec::new(), Vec::new());
    let schemas = schema::rewrite_all(&request.tools, rules.schemas);
    for (ToolSpec { name, description, .. }, schema) in request.tools.iter().zip(schemas.iter().cloned()) {
        match schema {
            Ok(parameters) => {
                tools.push(Tool { name: names.outward(name), real_name: name, description, parameters })
            }
            Err(reason) => set_aside.push((name.as_str(), reason)),
        }
    }
    Prompt {
        system: &request.system,
        turns: history.turns,
        tools,
        set_aside,
        tool_choice: match &request.tool_choice {
            ToolChoice::Named(name) => ToolChoice::Named(names.outward(name).into()),
            choice => choice.clone(),
        },
        reasoning: request.reasoning,
        summaries: true,
        cache_key: request.cache_key.as_deref(),
        sampling: &request.sampling,
    }
}

struct History<'a, 'b> {
    target: &'b ModelName,
    rules: Rules,
    names: &'b Names<'a>,
    turns: Vec<Turn<'a>>,
    ids: HashSet<Cow<'a, str>>,
    /// The calls that await their results: the id in the conversation, and the id sent.
    open: VecDeque<(&'a str, Cow<'a, str>)>,
}

impl<'a> History<'a, '_> {
    fn user(&mut self, text: &'a str, images: &'a [Image]) {
        // Providers refuse blank text.
        let text = match text.trim().is_empty() {
            true => images.is_empty().then_some("(empty message)"),
            false => Some(text),
        };
        let parts = text.map(Part::Text).into_iter().chain(images.iter().map(Part::Image));
        match self.turns.last_mut() {
            Some(Turn::User(earlier)) => earlier.extend(parts),
            _ => self.turns.push(Turn::User(parts.collect())),
        }
    }

    fn assistant(&mut self, message: &'a Assistant) {
        let is_own = message.model == *self.target;
        if self.rules.user_first && self.turns.is_empty() {
            self.user("", &[]);
        }
        self.open.clear();
        let calls = message.calls.iter().map(|call| {
            let id = self.call_id(&call.id);
            self.open.push_back((&call.id, id.clone()));
            Call { id, name: self.names.outward(&call.name), arguments: replayable(&call.arguments) }
        });
        let mut said = Said {
            calls: calls.collect(),
            text: message.text.as_str().into(),
            reasoning: if is_own { &message.reasoning } else { "" },
            private: message.private.as_ref().filter(|_| is_own).unwrap_or(&Value::Null),
        };
        // The earlier one has no calls, so only its text matters.
        if let Some(Turn::Assistant(earlier)) = self.turns.pop_if(|turn| matches!(turn, Turn::Assistant(_))) {
            let gap = if said.text.is_empty() { "" } else { "\n\n" };
            said.text = (earlier.text.into_owned() + gap + &said.text).into();
        }
        self.turns.push(Turn::Assistant(said));
    }

    fn result(&mut self, result: &'a ToolResult) {
        let position = self.open.iter().position(|(id, _)| *id == result.call_id);
        let call_id = position.and_then(|position| self.open.remove(position)).map(|(_, sent)| sent);
        let call_id = call_id.unwrap_or(result.call_id.as_str().into());
        let answer = Answer { call_id, name: self.names.outward(&result.name), result };
        match self.turns.last_mut() {
            Some(Turn::Results(earlier)) => earlier.push(answer),
            _ => self.turns.push(Turn::Results(vec![answer])),
        }
    }

    /// `id` itself if the target accepts it and no earlier call has it, else a digest.
    fn call_id(&mut self, id: &'a str) -> Cow<'a, str> {
        let Rules { id_length: (min, max), id_punctuation, .. } = self.rules;
        let allowed = |c: char| c.is_ascii_alphanumeric() || (id_punctuation && is_name_char(c));
        let mut sent = Cow::Borrowed(id);
        while !((min..=max).contains(&sent.len())
            && sent.chars().all(allowed)
            && self.ids.insert(sent.clone()))
        {
            sent = digest(&format!("{} {sent}", self.ids.len())).into();
        }
        sent
    }
}

/// The names of the tools on offer.
struct Names<'a>(HashSet<&'a str>);

impl Names<'_> {
    /// Every provider takes up to 64 letters, digits, `_` and `-`; Gemini wants no digit or `-` first.
    fn outward<'n>(&self, name: &'n str) -> Cow<'n, str> {
        let starts_well = |name: &str| name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        if name.len() <= 64 && starts_well(name) && name.chars().all(is_name_char) {
            return name.into();
        }
        let stem = name.replace(|c| !is_name_char(c), "_");
        let stem = if starts_well(&stem) { stem } else { format!("_{stem}") };
        let mut suffix = digest(name);
        loop {
            let mapped = format!("{}_{suffix}", text::head(&stem, 54));
            if !self.0.contains(mapped.as_str()) {
                return mapped.into();
            }
            suffix = digest(&suffix);
        }
    }
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// Nine letters and digits.
fn digest(text: &str) -> String {
    let digit = |byte: &u8| char::from_digit(u32::from(byte % 36), 36);
    Sha256::digest(text)[..9].iter().filter_map(digit).collect()
}

/// Providers parse the arguments in the history too, and would refuse a broken call for ever. Its
/// result already says what was wrong with it.
fn replayable(arguments: &str) -> &RawValue {
    let parse = |text| serde_json::from_str::<&RawValue>(text).ok().filter(|raw| raw.get().starts_with('{'));
    // Skimming lets through half a surrogate pair, and any nesting.
    let parses_fully = || {
        let may_be_deep = memchr::memchr2_iter(b'[', b'{', arguments.as_bytes()).nth(99).is_some();
        !(may_be_deep || arguments.contains("\\ud") || arguments.contains("\\uD"))
            || (density::check(arguments.as_bytes()).is_ok()
                && serde_json::from_str::<Value>(arguments).is_ok())
    };
    parse(arguments).filter(|_| parses_fully()).or_else(|| parse("{}")).expect("`{}` is an object")
}
