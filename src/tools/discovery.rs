//! `find_tools` and `run_tool`: how the model reaches the tools that are not sent with each request.

use super::registry::Entry;
use super::{CallContext, Listing, Registry, Tool, ToolError};
use crate::engine::tool::{Class, Output, Plan, RUN_TOOL};
use serde::Deserialize;
use std::sync::Weak;

const MAX_FOUND: usize = 5;
/// For a server that is starting for the first time.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(15);

/// Searches the registry that it is itself part of.
pub struct FindTools(pub Weak<Registry>);

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindArgs {
    query: String,
}

impl Tool for FindTools {
    type Args = FindArgs;
    const NAME: &'static str = "find_tools";
    const DESCRIPTION: &'static str = "Get the schemas of more tools, by name or keywords.";
    const CLASS: Class = Class::ReadOnly;

    fn plan(&self, args: &FindArgs, _: &CallContext) -> Result<Plan, ToolError> {
        Ok(Plan { title: args.query.clone(), ..Plan::default() })
    }

    async fn run(&self, args: FindArgs, _: &CallContext) -> Result<Output, ToolError> {
        let registry = self.0.upgrade().ok_or_else(|| ToolError::new("Errand is stopping."))?;
        let _ = tokio::time::timeout(PATIENCE, registry.arrival(|_| true)).await;
        let query = args.query.to_lowercase();
        let words: Vec<_> =
            query.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.len() > 2).collect();
        let listed = registry.listed();
        let deferred = || listed.iter().filter(|entry| entry.listing == Listing::Deferred);
        let mut found: Vec<_> =
            deferred().map(|entry| (score(entry, &words), entry)).filter(|(score, _)| *score > 0).collect();
        if found.is_empty() {
            let names: Vec<_> = deferred().map(|entry| entry.tool.name()).collect();
            return Ok(Output::text(format!(
                "No tool matches. These can be called with {RUN_TOOL}: {}",
                names.join(", ")
            )));
        }
        found.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        let describe = |entry: &Entry| {
            format!("{}: {}\n{}", entry.tool.name(), entry.tool.description(), entry.schema())
        };
        Ok(Output::text(
            found.iter().take(MAX_FOUND).map(|(_, entry)| describe(entry)).collect::<Vec<_>>().join("\n\n"),
        ))
    }
}

fn score(entry: &Entry, words: &[&str]) -> usize {
    let (name, description) = (entry.tool.name().to_lowercase(), entry.tool.description().to_lowercase());
    let of = |word: &&str| {
        100 * usize::from(name == *word)
            + 10 * usize::from(name.contains(word))
            + usize::from(description.contains(word))
    };
    words.iter().map(of).sum()
}

/// Only its schema is used: pre-flight replaces the call with the one inside it.
pub struct RunTool;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunArgs {
    name: String,
    #[serde(default, rename = "args")]
    _args: serde_json::Map<String, serde_json::Value>,
}

impl Tool for RunTool {
    type Args = RunArgs;
    const NAME: &'static str = RUN_TOOL;
    const DESCRIPTION: &'static str = "Call one of the \"more tools\". Wrong args return its schema.";
    const CLASS: Class = Class::Changing;

    fn plan(&self, args: &RunArgs, _: &CallContext) -> Result<Plan, ToolError> {
        Err(ToolError(format!("The call of {} was not unwrapped.", args.name)))
    }

    async fn run(&self, args: RunArgs, cx: &CallContext) -> Result<Output, ToolError> {
        self.plan(&args, cx).map(|_| Output::default())
    }
}
