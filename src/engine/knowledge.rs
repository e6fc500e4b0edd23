//! What a session has seen of files and of the web. Tools judge their calls by it.

use crate::protocol::is_default;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Knowledge {
    /// Each file's version when the model last read or wrote it, by its resolved path.
    pub files: BTreeMap<PathBuf, String>,
    /// Whether web content, and so perhaps an attacker's words, has entered the conversation.
    pub read_web: bool,
    /// URLs that stood verbatim in fetched pages, or were fetched; parsed, and less their fragments.
    pub links: BTreeSet<String>,
    /// The hosts that the user's messages name, as a parsed URL spells them.
    pub named_hosts: BTreeSet<String>,
}

/// What one result adds to the session's knowledge.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Learned {
    /// A path and its version, in a form that only the file tools interpret; `None` once removed.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<(PathBuf, Option<String>)>,
    /// Present when the result holds web content: the URLs in it.
    #[serde(skip_serializing_if = "is_default")]
    pub links: Option<Vec<String>>,
}

impl Knowledge {
    pub fn learn(&mut self, learned: &Learned) {
        for (path, version) in &learned.files {
            match version {
                Some(version) => self.files.insert(path.clone(), version.clone()),
                None => self.files.remove(path),
            };
        }
        if let Some(links) = &learned.links {
            self.read_web = true;
            self.links.extend(links.iter().cloned());
        }
    }

    /// Notes the hosts that a person's message names.
    pub fn hear(&mut self, text: &str) {
        self.named_hosts.extend(super::hosts::named_in(text));
    }
}
