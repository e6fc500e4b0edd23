//! `ask_user` and `write_todo`: the tools that speak to the person rather than act.

use super::{CallContext, Tool, ToolError};
use crate::engine::tool::{Class, Need, Output, Plan};
use crate::protocol::{Display, Prompt, TodoItem, TodoStatus};
use serde::Deserialize;

pub struct AskUser;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AskArgs {
    #[schemars(length(min = 1, max = 10))]
    questions: Vec<Prompt>,
}

impl Tool for AskUser {
    type Args = AskArgs;
    const NAME: &'static str = "ask_user";
    const DESCRIPTION: &'static str = "Ask the user questions, with free text or choices, and wait for the answers. Only for what you cannot find out.";
    const CLASS: Class = Class::Inward;

    fn plan(&self, args: &AskArgs, _: &CallContext) -> Result<Plan, ToolError> {
        Ok(Plan { need: Need::Answers(args.questions.clone()), ..Plan::default() })
    }

    /// The gate never clears a call that needs answers: they are its result.
    async fn run(&self, _: AskArgs, _: &CallContext) -> Result<Output, ToolError> {
        Err(ToolError::new("The questions were not put to anyone."))
    }
}

pub struct WriteTodo;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TodoArgs {
    #[schemars(length(max = 100))]
    items: Vec<TodoItem>,
}

impl Tool for WriteTodo {
    type Args = TodoArgs;
    const NAME: &'static str = "write_todo";
    const DESCRIPTION: &'static str =
        "Replace the checklist that the user sees. For plans and progress on tasks of several steps.";
    const CLASS: Class = Class::Inward;

    fn plan(&self, _: &TodoArgs, _: &CallContext) -> Result<Plan, ToolError> {
        Ok(Plan::default())
    }

    async fn run(&self, TodoArgs { items }: TodoArgs, _: &CallContext) -> Result<Output, ToolError> {
        let done = items.iter().filter(|item| item.status == TodoStatus::Done).count();
        let text = format!("The checklist shows {done} of {} done.", items.len());
        Ok(Output { display: Some(Display::Todo(items)), ..Output::text(text) })
    }
}
