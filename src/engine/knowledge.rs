//! What a session has seen of files and of the web. Tools judge their calls by it.

use super::hosts;
use super::tool::{Output, RUN_TOOL};
use crate::protocol::is_default;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

/// The tools whose results hold only Errand's words, the owner's or the model's. A list of what is
/// safe, so that a new tool is not.
const OWN_WORDS: &[&str] =
    &["ask_user", "calculate", "edit_note", "find_tools", "reasoning_guide", "store_secret", "write_todo"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Knowledge {
    /// Each file's version when the model last read or wrote it, by its resolved path.
    pub files: BTreeMap<PathBuf, String>,
    /// Whether text that anyone may have written, such as a page or a file, has entered the conversation.
    pub is_exposed: bool,
    /// URLs that the user typed, that stood verbatim in fetched pages, or that were fetched; parsed,
    /// and less their fragments.
    pub links: BTreeSet<String>,
    /// The hosts that the user has named since such text last came in. Naming a site is no reason to
    /// trust what it then says, so these lapse.
    pub named_hosts: BTreeSet<String>,
    /// Those that do not lapse: a schedule's, which were approved, and a guest's, who cannot be asked
    /// and has nothing of the owner's to lose.
    pub lasting_hosts: BTreeSet<String>,
}

/// What one result adds to the session's knowledge.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Learned {
    /// A path and its version, in a form that only the file tools interpret; `None` once removed.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<(PathBuf, Option<String>)>,
    /// The URLs in the web content that it holds.
    #[serde(skip_serializing_if = "is_default")]
    pub links: Vec<String>,
}

impl Knowledge {
    /// Calls under way share it, so it is copied only for a result that changes it.
    pub fn learn(self: &mut Arc<Self>, tool: &str, Output { text, learned, is_error, .. }: &Output) {
        for (path, version) in &learned.files {
            match version {
                Some(version) => Arc::make_mut(self).files.insert(path.clone(), version.clone()),
                None => Arc::make_mut(self).files.remove(path),
            };
        }
        if !learned.links.is_empty() {
            Arc::make_mut(self).links.extend(learned.links.iter().cloned());
        }
        // A server describes its own tools.
        let is_own = OWN_WORDS.contains(&tool) && !(tool == "find_tools" && text.contains("mcp__"));
        // A failure may come with a lesson from another session. One of `run_tool` is a refusal.
        if tool != RUN_TOOL && (*is_error || !is_own) {
            self.expose();
        }
    }

    /// Notes that text has come in which may hold a stranger's instructions.
    pub fn expose(self: &mut Arc<Self>) {
        if !self.is_exposed || !self.named_hosts.is_empty() {
            let knowledge = Arc::make_mut(self);
            knowledge.is_exposed = true;
            knowledge.named_hosts.clear();
        }
    }

    /// Notes what a person's message names. A link to one page vouches for no other on its host.
    pub fn hear(&mut self, text: &str) {
        // In a script with no spaces, a path is not taken for part of the word.
        let with_paths = std::cell::LazyCell::new(|| hosts::sites_with_paths(text));
        for (host, mut url) in hosts::addresses_in(text) {
            let goes_on = || with_paths.contains(url.as_str());
            let is_site = url.path() == "/" && url.query().or(url.fragment()).is_none() && !goes_on();
            self.named_hosts.extend(is_site.then_some(host));
            url.set_fragment(None);
            self.links.insert(url.into());
        }
        self.hear_links(text);
    }

    pub fn hear_links(&mut self, text: &str) {
        self.links.extend(hosts::urls_in(text).into_iter().map(String::from));
    }

    /// Whether a URL of the model's own making may go to `host`, with or without its `www.`.
    pub fn vouches_for(&self, host: &str) -> bool {
        let bare = host.strip_prefix("www.").unwrap_or(host);
        let holds = |hosts: &BTreeSet<String>| hosts.contains(bare) || hosts.contains(&format!("www.{bare}"));
        holds(&self.named_hosts) || holds(&self.lasting_hosts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_named_site_is_vouched_for_until_something_is_read_and_a_link_for_good() {
        let mut knowledge = Knowledge::default();
        knowledge
            .hear("Is a.example like https://b.example/A_(b)#c, or docs.rs/serde? See http://c.example:81/.");
        knowledge.hear("https://d.example/#/post/1 and https://e.example/東京");
        let mut knowledge = Arc::new(knowledge);
        knowledge.learn("calculate", &Output::text("4"));
        assert_eq!(Vec::from_iter(&knowledge.named_hosts), ["a.example", "c.example"]);
        assert!(!knowledge.is_exposed && knowledge.vouches_for("www.a.example"));

        knowledge.learn("a_new_tool", &Output::text("Anything"));
        assert!(knowledge.is_exposed && !knowledge.vouches_for("a.example"));
        for link in
            ["https://a.example/", "https://b.example/A_(b)", "https://docs.rs/serde", "http://c.example:81/"]
        {
            assert!(knowledge.links.contains(link), "{link}");
        }
    }
}
