//! `reasoning_guide`: short playbooks, which cost nothing until they are asked for.

use super::{CallContext, Tool, ToolError};
use crate::engine::tool::{Class, Output, Plan};
use serde::Deserialize;

pub struct ReasoningGuide;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    #[schemars(length(min = 1))]
    topics: Vec<Topic>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Topic {
    ToolGenerate,
    SkillGenerate,
    Memory,
    Planning,
    Debugging,
    Research,
}

impl Topic {
    fn playbook(self) -> &'static str {
        match self {
            Self::ToolGenerate => include_str!("guides/tool_generate.md"),
            Self::SkillGenerate => include_str!("guides/skill_generate.md"),
            Self::Memory => include_str!("guides/memory.md"),
            Self::Planning => include_str!("guides/planning.md"),
            Self::Debugging => include_str!("guides/debugging.md"),
            Self::Research => include_str!("guides/research.md"),
        }
    }
}

impl Tool for ReasoningGuide {
    type Args = Args;
    const NAME: &'static str = "reasoning_guide";
    const DESCRIPTION: &'static str = "Short playbooks: how to make a new tool or skill, what to remember, \
        and how to plan, debug or research.";
    const CLASS: Class = Class::ReadOnly;

    fn plan(&self, _: &Args, _: &CallContext) -> Result<Plan, ToolError> {
        Ok(Plan::default())
    }

    async fn run(&self, Args { mut topics }: Args, _: &CallContext) -> Result<Output, ToolError> {
        topics.sort();
        topics.dedup();
        Ok(Output::text(topics.into_iter().map(Topic::playbook).collect::<Vec<_>>().join("\n")))
    }
}
