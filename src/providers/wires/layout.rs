//! The order of a reply's parts, for formats that want signed reasoning back exactly where it stood.
//! Text and calls are noted only by their place, since the message itself holds them.

use super::json::list;
use crate::providers::handover::{Call, Said};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Layout(Vec<Value>);

impl Layout {
    /// A part that goes back unchanged.
    pub fn opaque(&mut self, part: Value) {
        self.0.push(json!({}));
        self.0.last_mut().expect("it was just added")["opaque"] = part;
    }

    /// `tag` is what the format attaches to the part, or null.
    pub fn text(&mut self, bytes: usize, tag: Value) {
        self.0.push(json!({"text": bytes, "tag": tag}));
    }

    /// Like `text`, but extends the part before if that is text with no tag.
    pub fn more_text(&mut self, bytes: usize, tag: Value) {
        let earlier = self.0.pop_if(|last| last["text"].is_u64() && last["tag"].is_null());
        self.text(earlier.map_or(0, |slot| text_bytes(&slot)) + bytes, tag);
    }

    pub fn call(&mut self, tag: Value) {
        self.0.push(json!({"call": true, "tag": tag}));
    }

    /// A message's private data under the format's key, unless the message says it all.
    pub fn take(&mut self, key: &str) -> Option<Value> {
        let matters = self.0.iter().any(|slot| !slot["opaque"].is_null() || !slot["tag"].is_null());
        matters.then(|| json!({key: std::mem::take(&mut self.0)}))
    }
}

fn text_bytes(slot: &Value) -> usize {
    slot["text"].as_u64().unwrap_or(0) as usize
}

/// A part to replay, with its tag or null.
pub enum Piece<'a> {
    Opaque(&'a Value),
    /// Empty only if it has a tag.
    Text(&'a str, &'a Value),
    Call(&'a Call<'a>, &'a Value),
}

/// All of a message's text and calls, in the order noted under `key` as far as that still fits:
/// the text may since have been masked, or joined with a neighbour's.
pub fn pieces<'a>(said: &'a Said, key: &str) -> Vec<Piece<'a>> {
    let slots = list(&said.private[key]);
    let fits = slots.iter().map(text_bytes).sum::<usize>() == said.text.len();
    let (mut text, mut calls, mut pieces) = (&*said.text, said.calls.iter(), Vec::new());
    for slot in slots {
        if let Some(part) = slot.get("opaque") {
            pieces.push(Piece::Opaque(part));
        } else if slot.get("text").is_some() {
            let (piece, rest) =
                text.split_at_checked(text_bytes(slot)).filter(|_| fits).unwrap_or((text, ""));
            pieces.push(Piece::Text(piece, &slot["tag"]));
            text = rest;
        } else if let Some(call) = calls.next() {
            pieces.push(Piece::Text(if fits { "" } else { std::mem::take(&mut text) }, &Value::Null));
            pieces.push(Piece::Call(call, &slot["tag"]));
        }
    }
    pieces.push(Piece::Text(text, &Value::Null));
    pieces.extend(calls.map(|call| Piece::Call(call, &Value::Null)));
    pieces.retain(|piece| !matches!(piece, Piece::Text("", Value::Null)));
    pieces
}
