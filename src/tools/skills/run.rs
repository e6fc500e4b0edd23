//! `run_skill`: loading a skill's instructions, or looking for one.

use super::listing;
use crate::engine::tool::{Class, Output, Plan};
use crate::text;
use crate::tools::{CallContext, Tool, ToolError, blocking, survey};
use serde::Deserialize;

const MAX_FILES_NAMED: usize = 30;
const MAX_FOUND: usize = 30;
/// Left free in a page, for the line that says how to go on.
const FOOTER_BYTES: usize = 100;

pub struct RunSkill;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    name: Option<String>,
    /// Where to continue a long skill
    #[serde(default)]
    offset: usize,
    /// Instead of a name: list the skills with any of these words
    #[serde(default)]
    query: String,
}

impl Tool for RunSkill {
    type Args = Args;
    const NAME: &'static str = "run_skill";
    const DESCRIPTION: &'static str = "Load a skill's instructions, and then follow them.";
    const CLASS: Class = Class::Inward;

    fn plan(&self, args: &Args, _: &CallContext) -> Result<Plan, ToolError> {
        Ok(Plan { title: args.name.as_ref().unwrap_or(&args.query).clone(), ..Plan::default() })
    }

    async fn run(&self, args: Args, cx: &CallContext) -> Result<Output, ToolError> {
        let cx = cx.clone();
        blocking(move || match &args.name {
            Some(name) => page(&instructions(name, &cx)?, args.offset, &cx),
            None => Ok(search(&args.query, &cx)),
        })
        .await
        .map(Output::text)
    }
}

fn instructions(name: &str, cx: &CallContext) -> Result<String, ToolError> {
    let skill = super::find(name, &cx.home, Some(&cx.work_dir))?;
    if skill.is_manual {
        return Err(ToolError(format!("Only the user can start this skill, with /{}.", skill.name)));
    }
    let mut text = format!("Follow the skill \"{}\". {}", skill.name, skill.load()?.text);
    let mut files = survey::files_in(skill.folder(), MAX_FILES_NAMED + 2);
    files.retain(|file| *file != skill.path);
    if !files.is_empty() {
        let inside = files.iter().filter_map(|file| file.strip_prefix(skill.folder()).ok());
        let names: Vec<_> = inside.take(MAX_FILES_NAMED).map(|file| file.to_string_lossy()).collect();
        let more = if files.len() > MAX_FILES_NAMED { ", and more" } else { "" };
        text += &format!("\n\nIts files: {}{more}", names.join(", "));
    }
    Ok(text)
}

/// Instructions are read from the top, so the middle of long ones is not cut out as in other output.
fn page(whole: &str, offset: usize, cx: &CallContext) -> Result<String, ToolError> {
    let rest = whole.get(offset..).filter(|rest| !rest.is_empty());
    let rest = rest.ok_or_else(|| ToolError::new("offset must be one that the page before gave."))?;
    if rest.len() <= cx.output_bytes {
        return Ok(rest.into());
    }
    let fitting = text::head(rest, cx.output_bytes.saturating_sub(FOOTER_BYTES));
    let part = fitting.rfind('\n').map_or(fitting, |end| text::head(fitting, end + 1));
    Ok(format!("{part}\n[The skill goes on: call run_skill with offset {}.]", offset + part.len()))
}

/// Broken skills are among those found, so that the model can say what is wrong, or mend it.
fn search(query: &str, cx: &CallContext) -> String {
    let (skills, query) = (super::all(&cx.home, Some(&cx.work_dir)), query.to_lowercase());
    let lines = skills.iter().filter_map(|skill| match &skill.description {
        Ok(_) => Some(listing::line(listing::offered(skill)?, 400)),
        Err(error) => Some(listing::line((&skill.name, &error.message), usize::MAX)),
    });
    let score = |line: &String| {
        let line = line.to_lowercase();
        query.split_whitespace().filter(|word| line.contains(word)).count()
    };
    let mut found: Vec<_> = lines.filter(|line| query.trim().is_empty() || score(line) > 0).collect();
    found.sort_by_cached_key(|line| std::cmp::Reverse(score(line)));
    match found.len() {
        0 => "No skill was found.".into(),
        1..=MAX_FOUND => found.join("\n"),
        count => format!("{}\n[{} more; give a query.]", found[..MAX_FOUND].join("\n"), count - MAX_FOUND),
    }
}
