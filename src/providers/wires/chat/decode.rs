//! A chat completions reply, streamed or whole, with the habits of the servers that imitate it.

use super::PRIVATE;
use crate::engine::model::Stop;
use crate::protocol::Usage;
use crate::providers::classify::Fault;
use crate::providers::draft::Draft;
use crate::providers::wires::Decoder;
use crate::providers::wires::json::{Text, count, list, nullable, text};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use std::collections::HashMap;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk<'a> {
    #[serde(borrow, deserialize_with = "nullable")]
    choices: Vec<Choice<'a>>,
    usage: Value,
    error: Option<IgnoredAny>,
    /// `error` for the errors of older vLLM servers.
    object: Text<'a>,
    system_fingerprint: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Piece<'a>>,
    message: Option<Piece<'a>>,
    finish_reason: Text<'a>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Piece<'a> {
    content: Value,
    #[serde(borrow)]
    refusal: Text<'a>,
    reasoning_content: Text<'a>,
    reasoning: Text<'a>,
    #[serde(deserialize_with = "nullable")]
    reasoning_details: Vec<Map<String, Value>>,
    #[serde(deserialize_with = "nullable")]
    tool_calls: Vec<CallPiece<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CallPiece<'a> {
    index: Option<i64>,
    #[serde(borrow)]
    id: Text<'a>,
    #[serde(deserialize_with = "nullable")]
    function: FunctionPiece<'a>,
    /// Gemini's thought signature.
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FunctionPiece<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    /// A string of JSON, or from some servers the object itself.
    arguments: Option<&'a RawValue>,
}

#[derive(Default)]
pub struct Reader {
    /// The position of the latest call with each index.
    by_index: HashMap<i64, usize>,
    /// One for each call.
    nesting: Vec<Nesting>,
    extra_content: Vec<Value>,
    reasoning_details: Vec<Map<String, Value>>,
    has_reasoning_content: bool,
    refused: bool,
}

impl Decoder for Reader {
    fn event(&mut self, event: &[u8], draft: &mut Draft) -> Result<(), Fault> {
        if event == b"[DONE]" {
            draft.close();
            return Ok(());
        }
        let chunk: Chunk = serde_json::from_slice(event)?;
        let choice = chunk.choices.into_iter().next().unwrap_or_default();
        if chunk.error.or(choice.error).is_some() || &*chunk.object == "error" {
            return Err(Fault::in_stream(event));
        }
        draft.may_have_cut_prompt |= &*chunk.system_fingerprint == "fp_ollama";
        if chunk.usage.is_object() {
            draft.report(usage(&chunk.usage));
        }
        match (choice.delta, choice.message) {
            (Some(piece), _) => self.piece(piece, draft)?,
            (None, Some(mut whole)) if draft.size() == 0 => {
                (0..).zip(&mut whole.tool_calls).for_each(|(index, call)| call.index = Some(index));
                self.piece(whole, draft)?;
                draft.stop = Some(Stop::End);
            }
            _ => {}
        }
        draft.stop = match &*choice.finish_reason {
            "" => draft.stop,
            "length" | "model_length" | "max_tokens" => Some(Stop::OutputLimit),
            "content_filter" => Some(Stop::Refusal),
            reason @ ("error" | "network_error" | "insufficient_system_resource" | "abort") => {
                return Err(Fault::stopped_with(reason));
            }
            _ => Some(Stop::End),
        };
        Ok(())
    }

    fn finish(&mut self, draft: &mut Draft) {
        if self.refused {
            draft.stop = Some(Stop::Refusal);
        }
        let mut private = Map::new();
        // A server that writes this field reads it too, and DeepSeek and Kimi demand it back.
        if self.has_reasoning_content {
            private.insert("reasoning_content".into(), true.into());
        }
        if !self.reasoning_details.is_empty() {
            private.insert("reasoning_details".into(), std::mem::take(&mut self.reasoning_details).into());
        }
        if self.extra_content.iter().any(|extra| !extra.is_null()) {
            private.insert("extra_content".into(), std::mem::take(&mut self.extra_content).into());
        }
        draft.private = (!private.is_empty()).then(|| json!({PRIVATE: private}));
    }
}

impl Reader {
    fn piece(&mut self, piece: Piece, draft: &mut Draft) -> Result<(), Fault> {
        // Some servers send the same reasoning under both names.
        self.has_reasoning_content |= !piece.reasoning_content.is_empty();
        draft.add_reasoning(match piece.reasoning_content.is_empty() {
            true => &piece.reasoning,
            false => &piece.reasoning_content,
        });
        for detail in piece.reasoning_details {
            self.detail(detail, draft);
        }
        draft.add_text(text(&piece.content));
        // Mistral's reasoning models send a list of typed parts.
        for part in list(&piece.content) {
            for thought in list(&part["thinking"]) {
                draft.add_reasoning(text(&thought["text"]));
            }
            draft.add_text(text(&part["text"]));
        }
        self.refused |= !piece.refusal.is_empty();
        draft.add_text(&piece.refusal);
        piece.tool_calls.into_iter().try_for_each(|call| self.call(call, draft))
    }

    /// OpenRouter streams a block of reasoning in fragments, and wants it back whole.
    fn detail(&mut self, detail: Map<String, Value>, draft: &mut Draft) {
        draft.count(detail.values().map(|value| value.as_str().map_or(1, str::len)).sum());
        let is_signed = |block: &Map<_, _>| block.get("signature").and_then(Value::as_str) > Some("");
        let continued = self.reasoning_details.last_mut().filter(|last| {
            let is_text = matches!(
                detail.get("type").and_then(Value::as_str),
                Some("reasoning.text" | "reasoning.summary")
            );
            is_text
                && !is_signed(last)
                && ["type", "index"].iter().all(|&key| last.get(key) == detail.get(key))
        });
        let Some(last) = continued else { return self.reasoning_details.push(detail) };
        for (key, value) in detail.into_iter().filter(|(_, value)| !value.is_null()) {
            match (key.as_str(), last.get_mut(&key), value) {
                ("text" | "summary", Some(Value::String(text)), Value::String(more)) => text.push_str(&more),
                (_, _, value) => drop(last.insert(key, value)),
            }
        }
    }

    fn call(&mut self, piece: CallPiece, draft: &mut Draft) -> Result<(), Fault> {
        let (id, name) = (&*piece.id, &*piece.function.name);
        let raw = piece.function.arguments.map_or("", RawValue::get);
        let unquoted: Option<Text> = raw.starts_with('"').then(|| serde_json::from_str(raw)).transpose()?;
        let arguments = unquoted.as_deref().unwrap_or(raw);
        let position = match self.continued(&piece, arguments, draft) {
            Some(position) => position,
            None if [id, name, arguments] == [""; 3] => return Ok(()),
            None => {
                self.nesting.push(Nesting::default());
                self.extra_content.push(Value::Null);
                draft.open_call(id, name)
            }
        };
        self.by_index.extend(piece.index.map(|index| (index, position)));
        draft.identify_call(position, id, name);
        draft.add_arguments(position, arguments);
        self.nesting[position].read(arguments);
        if let Some(extra) = piece.extra_content {
            draft.count(extra.to_string().len());
            self.extra_content[position] = extra;
        }
        draft.check_size()
    }

    /// The call that `piece` belongs to, unless it opens one. Servers leave out the index, give all
    /// calls the same index or id, leave out the id, or repeat the id and name in every fragment.
    fn continued(&self, piece: &CallPiece, arguments: &str, draft: &Draft) -> Option<usize> {
        let (id, name, calls) = (&*piece.id, &*piece.function.name, draft.calls());
        let position = match piece.index {
            Some(index) => *self.by_index.get(&index)?,
            None if id.is_empty() => calls.len().checked_sub(1)?,
            None => match calls.iter().rposition(|call| call.id == id) {
                Some(position) => position,
                None => calls.len().checked_sub(1).filter(|_| name.is_empty() && !arguments.is_empty())?,
            },
        };
        let call = &calls[position];
        let differs = |new: &str, old: &str| !new.is_empty() && !old.is_empty() && new != old;
        if differs(id, &call.id) {
            // A fresh id on a nameless fragment opens nothing: no call can do without a name.
            let known = calls.iter().rposition(|call| call.id == id);
            return known.or(name.is_empty().then_some(position));
        }
        // A last fragment may repeat the name with no arguments; it then repeats the id too.
        let is_echo = arguments.trim().is_empty() && !id.is_empty();
        let starts_anew = !name.is_empty() && self.nesting[position].is_complete && !is_echo;
        (!starts_anew && !differs(name, &call.name)).then_some(position)
    }
}

/// Follows a call's arguments just far enough to tell when they are complete, reading each byte once.
#[derive(Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
    escaped: bool,
    is_complete: bool,
}

impl Nesting {
    fn read(&mut self, fragment: &str) {
        for byte in fragment.bytes() {
            match (self.in_string, byte) {
                (true, _) if self.escaped => self.escaped = false,
                (true, b'\\') => self.escaped = true,
                (_, b'"') => self.in_string = !self.in_string,
                (false, b'{' | b'[') => self.depth += 1,
                (false, b'}' | b']') => {
                    self.depth = self.depth.saturating_sub(1);
                    self.is_complete = self.depth == 0;
                }
                _ => {}
            }
        }
    }
}

fn usage(usage: &Value) -> Usage {
    let input_tokens = count(usage, "/prompt_tokens");
    // xAI and Gemini leave reasoning out of `completion_tokens`, but not out of the total.
    let output_tokens =
        count(usage, "/completion_tokens").max(count(usage, "/total_tokens").saturating_sub(input_tokens));
    let cache_hits = ["/prompt_tokens_details/cached_tokens", "/prompt_cache_hit_tokens", "/cached_tokens"];
    Usage {
        input_tokens,
        output_tokens,
        cache_write_tokens: count(usage, "/prompt_tokens_details/cache_write_tokens"),
        cache_hit_tokens: cache_hits.iter().map(|field| count(usage, field)).max().unwrap_or(0),
        // OpenRouter states what it charged.
        cost_usd: usage["cost"].as_f64().filter(|cost| *cost >= 0.0 && usage["is_byok"] != true),
    }
}
