//! `{{secret:NAME}}` in a request: finding the names, and filling in the values after the approval.

use crate::secrets::Secret;
use crate::tools::ToolError;
use crate::vault::Vault;
use std::collections::{BTreeMap, BTreeSet};

const OPENING: &str = "{{secret:";

/// How a value must be written where it stands.
#[derive(Clone, Copy)]
pub enum Quoting {
    None,
    Url,
    Json,
}

pub fn replace(text: &str, mut value: impl FnMut(&str) -> String) -> String {
    let mut pieces = text.split(OPENING);
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |done, piece| match piece.split_once("}}") {
        Some((name, rest)) => done + &value(name.trim()) + rest,
        None => done + OPENING + piece,
    })
}

pub fn names<'a>(texts: impl IntoIterator<Item = &'a String>) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for text in texts {
        replace(text, |name| {
            names.insert(name.into());
            String::new()
        });
    }
    names
}

pub struct Values(BTreeMap<String, Secret>);

impl Values {
    /// Only stored secrets can be named; the daemon's environment is out of reach. Blocks on the disk.
    pub fn load(names: &BTreeSet<String>, vault: &Vault) -> Result<Self, ToolError> {
        let value = |name: &String| {
            let missing = || {
                ToolError(format!(
                    "No secret {} is stored. store_secret asks the user for one.",
                    crate::text::brief(name, 100)
                ))
            };
            let secret =
                vault.look_up(name, &Default::default()).map_err(|error| ToolError(error.message))?;
            Ok((name.clone(), secret.ok_or_else(missing)?))
        };
        names.iter().map(value).collect::<Result<_, _>>().map(Self)
    }

    /// A quoted value becomes a known secret too, since a server may echo it in that form.
    pub fn fill(&self, text: &str, quoting: Quoting) -> String {
        replace(text, |name| {
            let value = self.0.get(name).map_or("", Secret::expose);
            let quoted = match quoting {
                Quoting::None => value.into(),
                Quoting::Url => url::form_urlencoded::byte_serialize(value.as_bytes())
                    .collect::<String>()
                    .replace('+', "%20"),
                Quoting::Json => {
                    let json = serde_json::Value::from(value).to_string();
                    json.get(1..json.len() - 1).unwrap_or_default().into()
                }
            };
            Secret::new(&quoted).expose().into()
        })
    }

    /// `text` without these values, however short: the general masking leaves short ones alone.
    pub fn scrub(&self, text: String) -> String {
        self.0.values().fold(text, |text, secret| text.replace(secret.expose(), crate::secrets::MASK))
    }
}
