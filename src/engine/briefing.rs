//! What a turn adds of the summary and of the skill list, and the decision model's say in that.
//!
//! Only entries that the visible history does not hold yet are in question, so nothing that was
//! sent is ever taken back. A check that fails, or makes no sense, keeps everything.

use super::gate;
use super::history::{Section, Topic};
use super::setup::Setup;
use super::state::State;
use super::tool::Catalog;

/// What a helper model is asked: a system prompt and one message.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub system: String,
    pub input: String,
}

/// The checks of the summary, of the tools and of the skills, or their replies.
pub type Checks<T> = [Option<T>; 3];

pub struct Briefing {
    summary: Vec<String>,
    skills: Vec<String>,
}

impl Briefing {
    pub fn due(state: &State, setup: &Setup) -> Self {
        let unsaid = |topic, entries: Vec<String>| {
            entries.into_iter().filter(|entry| !state.history.mentions(setup.role, topic, entry)).collect()
        };
        let summary = state.summary.as_ref().filter(|_| state.history.shares_summary(setup));
        Self {
            summary: unsaid(Topic::Summary, summary.map(|summary| summary.entries()).unwrap_or_default()),
            skills: unsaid(
                Topic::Skills,
                if gate::allows(setup, "run_skill") { setup.skills.clone() } else { Vec::new() },
            ),
        }
    }

    pub fn checks(&self, request: &str, setup: &Setup, catalog: &dyn Catalog) -> Checks<Check> {
        let check = |system: String, list: String| Check {
            system,
            input: format!("{list}\n<request>\n{request}\n</request>"),
        };
        let relevant = |items: &str, entries: &[String]| {
            let list =
                || entries.iter().zip(1..).map(|(entry, number)| format!("{number}. {entry}\n")).collect();
            (!entries.is_empty())
                .then(|| check(include_str!("prompts/relevant.md").replace("{items}", items), list()))
        };
        let mut tools: Vec<_> =
            catalog.specs().iter().map(|spec| spec.name.clone()).chain(catalog.deferred()).collect();
        tools.retain(|tool| gate::allows(setup, tool));
        let can_write =
            ["reasoning_guide", "edit_tool"].iter().all(|needed| tools.iter().any(|tool| tool == needed));
        let covered = can_write.then(|| {
            check(include_str!("prompts/covered.md").into(), format!("Tools: {}", tools.join(", ")))
        });
        [relevant("memories", &self.summary), covered, relevant("skills", &self.skills)]
    }

    pub fn sections(self, state: &State, [summary, covered, skills]: Checks<String>) -> Vec<Section> {
        let (entries, skills) = (kept(self.summary, summary), kept(self.skills, skills));
        let needs_a_tool = covered.is_some_and(|reply| first_word(&reply) == "no");
        let texts = [
            (
                Topic::Skills,
                (!skills.is_empty()).then(|| format!("Skills, for run_skill:\n{}", skills.join("\n"))),
            ),
            (
                Topic::Summary,
                state.summary.as_ref().filter(|_| !entries.is_empty()).map(|summary| summary.block(&entries)),
            ),
            (Topic::Hint, needs_a_tool.then(|| include_str!("prompts/write_a_tool.md").trim().into())),
        ];
        texts.into_iter().filter_map(|(topic, text)| Some(Section { topic, text: text? })).collect()
    }
}

fn first_word(reply: &str) -> String {
    reply
        .split(|c: char| !c.is_alphanumeric())
        .find(|word| !word.is_empty())
        .unwrap_or_default()
        .to_lowercase()
}

/// The entries that the reply names by number. A reply with anything else in it is not trusted.
fn kept(entries: Vec<String>, reply: Option<String>) -> Vec<String> {
    let Some(reply) = reply else { return entries };
    let words: Vec<_> = reply
        .split([',', ' ', '\n', '.', '[', ']'])
        .filter(|word| !word.is_empty() && *word != "and")
        .collect();
    let numbers: Option<Vec<usize>> =
        words.iter().map(|word| word.parse().ok().filter(|n| (1..=entries.len()).contains(n))).collect();
    match (numbers, words.as_slice()) {
        (_, [word]) if word.eq_ignore_ascii_case("none") => Vec::new(),
        (Some(numbers), [_, ..]) => entries
            .into_iter()
            .zip(1..)
            .filter(|(_, n)| numbers.contains(n))
            .map(|(entry, _)| entry)
            .collect(),
        _ => entries,
    }
}
