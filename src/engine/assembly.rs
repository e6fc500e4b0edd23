//! The words that Errand itself sends to the model: the system prompt, the turn context and notes.

use super::guardrail;
use super::history::{History, Section, Topic};
use super::setup::{Document, Setup};
use super::tool::{Catalog, RUN_TOOL};
use crate::protocol::Stopped;

pub const REPEATING: &str = include_str!("prompts/repeating.md");
pub const CUT_OFF: &str = include_str!("prompts/cut_off.md");
pub const EMPTY: &str = include_str!("prompts/empty.md");

/// Holds nothing that changes from turn to turn, since all that follows it is cached by it.
pub fn system_prompt(setup: &Setup) -> String {
    let guardrail = include_str!("prompts/guardrail.md").replace("{marker}", guardrail::MARKER);
    let parts = [include_str!("prompts/base.md"), &setup.persona, &guardrail].map(str::trim);
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

pub fn turn_context(
    time: &jiff::ZonedDateTime,
    setup: &Setup,
    skill: Option<&Document>,
    catalog: &dyn Catalog,
    history: &History,
) -> Vec<Section> {
    let time = format!("Time: {}", time.strftime("%a %Y-%m-%d %H:%M %Q"));
    let work_dir = format!(
        "Work directory: {} (authoritative: earlier ones are void; run_command starts there)",
        crate::text::printable(&setup.work_dir.to_string_lossy()).replace('\n', "\\n")
    );
    let mut context =
        vec![Section { topic: Topic::Time, text: time }, Section { topic: Topic::WorkDir, text: work_dir }];
    context.extend(unsaid(setup, catalog, history));
    context.extend(skill.map(|skill| {
        let text =
            format!("Follow the skill \"{}\", from {}:\n{}", skill.name, skill.path.display(), skill.text);
        Section { topic: Topic::Skill, text }
    }));
    context
}

/// The lasting facts that the visible history does not state, or states otherwise.
pub fn unsaid(setup: &Setup, catalog: &dyn Catalog, history: &History) -> Vec<Section> {
    let list = |names: Vec<&str>| (!names.is_empty()).then(|| names.join(", "));
    let mut deferred = catalog.deferred();
    deferred.retain(|name| !setup.excluded.contains(*name));
    let guide = setup.guide.as_ref().map(|guide| format!("{}\n{}", guide.path.display(), guide.text));
    let facts = [
        (Topic::Tools, format!("More tools, through {RUN_TOOL}"), list(deferred)),
        (Topic::Excluded, "Excluded tools".into(), list(setup.excluded.iter().map(String::as_str).collect())),
        (Topic::Guide, "Project guide".into(), guide),
    ];
    let changed = facts.into_iter().filter_map(|(topic, label, value)| {
        let said = history.said(topic);
        // "None" is worth saying only to take back what was said.
        let text = format!("{label}: {}", value.as_deref().or(said.and(Some("none")))?);
        (said != Some(&text)).then_some(Section { topic, text })
    });
    changed.collect()
}

pub fn render(context: &[Section]) -> String {
    note(&context.iter().map(|section| section.text.as_str()).collect::<Vec<_>>().join("\n"))
}

/// Marks text in a user message as Errand's own.
pub fn note(text: &str) -> String {
    format!("<errand>\n{}\n</errand>", text.trim())
}

pub fn wrap_up(reason: Stopped) -> String {
    note(&include_str!("prompts/wrap_up.md").replace("{why}", reason.explain()))
}
