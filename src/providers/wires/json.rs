//! Writing request bodies straight from borrowed data, and reading replies leniently.

use crate::engine::conversation::Image;
use crate::providers::classify::Fault;
use crate::providers::handover::Part;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::borrow::Cow;

/// A JSON object that is written field by field.
pub struct Body(Vec<u8>);

impl Body {
    pub fn new() -> Self {
        Self(b"{".into())
    }

    pub fn set(&mut self, name: &str, value: impl Serialize) -> &mut Self {
        if self.0.len() > 1 {
            self.0.push(b',');
        }
        self.write(name);
        self.0.push(b':');
        self.write(value);
        self
    }

    pub fn set_some(&mut self, name: &str, value: Option<impl Serialize>) -> &mut Self {
        match value {
            Some(value) => self.set(name, value),
            None => self,
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.0.push(b'}');
        self.0
    }

    fn write(&mut self, value: impl Serialize) {
        serde_json::to_writer(&mut self.0, &value)
            .expect("wire types have string keys, and memory takes writes");
    }
}

/// The texts among some parts as one string, a blank line apart.
pub struct Joined<'a>(pub &'a [Part<'a>]);

impl Serialize for Joined<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&std::fmt::from_fn(|f| {
            let mut gap = "";
            let mut texts = self.0.iter().filter_map(Part::text);
            texts.try_for_each(|text| write!(f, "{}{text}", std::mem::replace(&mut gap, "\n\n")))
        }))
    }
}

pub struct DataUrl<'a>(pub &'a Image);

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("data:{};base64,{}", self.0.media_type, self.0.base64))
    }
}

/// A string in a reply. It is borrowed where it has no escapes, and null reads as empty.
#[derive(Debug, Default)]
pub struct Text<'a>(Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);
        Ok(Self(Option::<Borrowed>::deserialize(deserializer)?.map(|text| text.0).unwrap_or_default()))
    }
}

impl std::ops::Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// For `deserialize_with`: null reads as the default.
pub fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(value: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(value)?.unwrap_or_default())
}

/// A string in a reply; empty where there is none.
pub fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list in a reply; empty where there is none.
pub fn list(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Reads an event, unless it reports an error.
pub fn event(event: &[u8]) -> Result<serde_json::Value, Fault> {
    let value: serde_json::Value = serde_json::from_slice(event)?;
    match value["error"].is_null() && value["type"] != "error" {
        true => Ok(value),
        false => Err(Fault::in_stream(event)),
    }
}

/// A token count in a usage report; 0 where there is none.
pub fn count(usage: &serde_json::Value, pointer: &str) -> u64 {
    usage.pointer(pointer).and_then(serde_json::Value::as_u64).unwrap_or(0)
}
