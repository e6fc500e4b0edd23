//! `error_history`: past failures of tools, and what worked after them.

use crate::engine::tool::{Class, Output, Plan};
use crate::store::failures::{self, Failure};
use crate::tools::{CallContext, Tool, ToolError};
use serde::Deserialize;

const MAX_FOUND: usize = 8;

pub struct ErrorHistory;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// Words of the error, tool or arguments; leave out for the latest
    #[serde(default)]
    #[schemars(length(max = 1000))]
    query: String,
}

impl Tool for ErrorHistory {
    type Args = Args;
    const NAME: &'static str = "error_history";
    const DESCRIPTION: &'static str = "Search past tool failures, in any session, and see what fixed them.";
    const CLASS: Class = Class::ReadOnly;

    fn plan(&self, args: &Args, _: &CallContext) -> Result<Plan, ToolError> {
        Ok(super::look_up(&args.query))
    }

    async fn run(&self, Args { query }: Args, cx: &CallContext) -> Result<Output, ToolError> {
        let read = move |db: &_| match query.trim() {
            "" => failures::latest(db, MAX_FOUND),
            query => failures::search(db, query, MAX_FOUND),
        };
        let found = cx.db.read(read).await?;
        if found.is_empty() {
            return Ok(Output::text("No such failure is on record."));
        }
        Ok(Output::text(found.iter().map(describe).collect::<Vec<_>>().join("\n\n")))
    }
}

fn describe(Failure { at, tool, args, error, fix, .. }: &Failure) -> String {
    let fix = fix.as_ref().map_or("No fix is known.".into(), |fix| format!("What worked next: {fix}"));
    format!("{} {tool} {args}\nFailed: {error}\n{fix}", super::time(*at))
}
