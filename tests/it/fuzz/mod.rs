//! Errand's own parsers, on generated input and on valid samples with damage done to them.
//! `src/fuzz.rs` says how to run more cases.

mod documents;
mod html;
mod socket;
mod streams;
mod times;

use proptest::prelude::*;
use serde_json::{Value, json};

/// What means something in JSON.
const JSON: &[&str] = &["{", "}", "[", "]", ",", ":", "null", "\\ud83d", "\\u0000", "1e999", "\n\n", "data:"];

/// The text's Greek letters, which tell generated words from all that is written around them.
pub fn greek(text: &str) -> String {
    text.chars().filter(|c| ('α'..='ω').contains(c)).collect()
}

/// A value of any kind, to put where another kind is expected.
fn odd_value() -> impl Strategy<Value = Value> {
    let nested = |depth| (0..depth).fold(json!(0), |inner, _| json!([inner]));
    let mut values = vec![nested(90), nested(121), json!("漢".repeat(200)), json!(u64::MAX), json!(i64::MAX)];
    let small = json!([null, true, 0, 1, -1, 0.5, 1e308, u32::MAX, "", "text", "\0", [], [null], [{}], {}]);
    values.extend_from_slice(small.as_array().unwrap());
    prop::sample::select(values)
}

/// Puts `odd` in the place of one of the values within `json`.
fn replace_within(json: &mut Value, place: prop::sample::Index, odd: Value) {
    fn pointers(value: &Value, here: String, all: &mut Vec<String>) {
        let items = value.as_array().into_iter().flatten().enumerate().map(|(at, it)| (at.to_string(), it));
        let fields = value.as_object().into_iter().flatten().map(|(key, it)| (key.clone(), it));
        items.chain(fields).for_each(|(step, inner)| pointers(inner, format!("{here}/{step}"), all));
        all.push(here);
    }
    let mut all = Vec::new();
    pointers(json, String::new(), &mut all);
    if let Some(value) = json.pointer_mut(place.get::<String>(&all)) {
        *value = odd;
    }
}
