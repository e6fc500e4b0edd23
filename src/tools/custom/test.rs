//! `test_tool`: one call of a defined tool as it is on disk now, with a verdict.

use super::Toolbox;
use super::defined::Defined;
use crate::engine::tool::{Class, Output, Plan, TEST_TOOL};
use crate::tools::{CallContext, DynTool, Tool, ToolError, blocking};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::sync::Arc;
use std::time::Duration;

pub struct TestTool(pub Arc<Toolbox>);

#[derive(Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    name: String,
    #[serde(default)]
    args: Map<String, Value>,
    /// Text that the result must hold
    expect: Option<String>,
}

impl Args {
    /// The tool, and its arguments once they fit its schema.
    fn call(&self, toolbox: &Arc<Toolbox>) -> Result<(Defined, Value), ToolError> {
        let (tool, mut args) = (Defined::new(toolbox, toolbox.find(&self.name)?), self.args.clone().into());
        tool.manifest()?;
        crate::engine::tool::Catalog::check(&*toolbox.registry()?, &self.name, &mut args)
            .map_err(ToolError)?;
        Ok((tool, args))
    }
}

impl Tool for TestTool {
    type Args = Args;
    const NAME: &'static str = TEST_TOOL;
    const DESCRIPTION: &'static str = "Try a script_, api_ or ext_ tool and say whether it passed, or why it \
        cannot be loaded. The call is real: a script runs in the sandbox, a request is sent.";
    const CLASS: Class = Class::Alongside;

    /// It needs just what the tool's own call would, and the same grant covers both.
    fn plan(&self, args: &Args, cx: &CallContext) -> Result<Plan, ToolError> {
        let (tool, tool_args) = args.call(&self.0)?;
        Ok(Plan { title: args.name.clone(), ..tool.plan(&tool_args, cx)? })
    }

    async fn run(&self, args: Args, cx: &CallContext) -> Result<Output, ToolError> {
        let (toolbox, asked) = (self.0.clone(), args.clone());
        let (tool, tool_args) = blocking(move || asked.call(&toolbox)).await?;
        let output = tool.run(&tool_args, cx).await.unwrap_or_else(|error| Output::error(error.0));
        let lacking = args.expect.filter(|expected| !output.text.contains(expected));
        let verdict = match (&lacking, output.is_error) {
            (_, true) => "FAILED: the tool reported an error.".into(),
            (Some(expected), false) => format!("FAILED: the result does not hold {expected:?}."),
            (None, false) => "PASSED.".into(),
        };
        let (text, is_error) = (format!("{verdict}\n{}", output.text), output.is_error || lacking.is_some());
        Ok(Output { text, is_error, ..output })
    }

    fn timeout(&self, args: &Args) -> Option<Duration> {
        self.0
            .registry()
            .ok()?
            .get(&args.name)
            .ok()
            .filter(|_| args.name != TEST_TOOL)?
            .tool
            .timeout(&args.args.clone().into())
    }
}
