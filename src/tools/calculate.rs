//! `calculate`: exact arithmetic and units.

use super::worker::Job;
use super::{CallContext, Tool, ToolError, blocking};
use crate::engine::tool::{Class, Output, Plan};

pub struct Calculate;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    #[schemars(length(min = 1, max = 10_000))]
    expression: String,
}

impl Tool for Calculate {
    type Args = Args;
    const NAME: &'static str = "calculate";
    const DESCRIPTION: &'static str = "Exact arithmetic and unit conversion, as in 2^100, 15% of 80, 1/3 to 20 dp, \
        5 ft to cm, 255 to hex, a = 3; a^2. Irrational results are good to about 15 digits. No currency rates.";
    const CLASS: Class = Class::ReadOnly;

    fn plan(&self, args: &Args, _: &CallContext) -> Result<Plan, ToolError> {
        Ok(Plan { title: args.expression.clone(), ..Plan::default() })
    }

    async fn run(&self, args: Args, _: &CallContext) -> Result<Output, ToolError> {
        let refuse = |why| ToolError(format!("Cannot calculate that: {why}."));
        blocking(move || {
            Job::Calculation.run_on(args.expression.as_bytes()).map(Output::text).map_err(refuse)
        })
        .await
    }
}

/// Runs in the worker.
pub(super) fn evaluate(expression: &str) -> Result<String, String> {
    Ok(fend_core::evaluate(expression, &mut fend_core::Context::new())?.get_main_result().into())
}
