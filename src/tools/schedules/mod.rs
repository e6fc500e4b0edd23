//! `schedules`: the model's way to make, look at and change them.

mod drafter;
mod mandate;

pub use drafter::Drafter;
pub use mandate::covers;

use super::{CallContext, Registry, Tool, ToolError};
use crate::config::Config;
use crate::engine::setup::Audience;
use crate::engine::tool::{Class, Need, Output, Plan, Risk};
use crate::protocol::{Confirmation, Error, ScheduleAction, ScheduleDraft, WorkRequest};
use crate::store::schedules;
use serde::Deserialize;
use serde_json::Value;
use std::sync::Weak;

const LISTED: usize = 50;

pub struct Schedules {
    config: Box<Config>,
    registry: Weak<Registry>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Args {
    action: Action,
    /// For all but create and list
    id: Option<String>,
    #[serde(flatten)]
    draft: ScheduleDraft,
}

#[derive(Clone, Copy, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Create,
    List,
    Show,
    Change,
    Pause,
    Resume,
    Run,
    Remove,
}

impl Args {
    fn request(&self) -> Result<WorkRequest, ToolError> {
        let id =
            || self.id.clone().ok_or_else(|| ToolError::new("Give the schedule's id. `list` shows them."));
        // Where it works and who hears of it follow from the run.
        let draft = Box::new(ScheduleDraft {
            session_id: None,
            chat: None,
            work_dir: None,
            model: None,
            ..self.draft.clone()
        });
        Ok(match self.action {
            Action::Create => WorkRequest::Create(draft),
            Action::List => WorkRequest::Schedules { limit: LISTED },
            Action::Show => WorkRequest::Show(id()?),
            Action::Change => WorkRequest::Change(id()?, draft),
            Action::Pause => WorkRequest::Act(id()?, ScheduleAction::Pause),
            Action::Resume => WorkRequest::Act(id()?, ScheduleAction::Resume),
            Action::Run => WorkRequest::Act(id()?, ScheduleAction::Run),
            Action::Remove => WorkRequest::Act(id()?, ScheduleAction::Remove),
        })
    }
}

impl Schedules {
    pub fn new(config: &Config, registry: Weak<Registry>) -> Self {
        Self { config: config.clone().into(), registry }
    }

    /// The summary and the details, for a request that changes something.
    fn confirm(
        &self,
        request: WorkRequest,
        cx: &CallContext,
    ) -> Result<Option<(String, Vec<String>)>, Error> {
        let registry = self.registry.upgrade().unwrap_or_default();
        let drafter =
            Drafter { zone: &self.config.timezone.get(), sandbox: &self.config.sandbox, registry: &registry };
        let asked_at = cx.db.read_blocking(|db| schedules::asked_at(db, &cx.session))?;
        let find = |id: &str| {
            // A group reads the confirmation and the answer, so it learns of no other chat's.
            let is_known = |schedule: &schedules::Schedule| {
                cx.audience == Audience::Private || schedule.chat.as_ref() == Some(&cx.origin)
            };
            let found = cx.db.read_blocking(|db| schedules::find(db, id))?.filter(is_known);
            found.ok_or_else(|| Error::not_found("schedule", id))
        };
        let (verb, terms, work_dir) = match request {
            WorkRequest::Create(draft) => {
                ("Schedule".into(), drafter.terms(*draft, None, asked_at)?, cx.work_dir.to_path_buf())
            }
            WorkRequest::Change(id, draft) => {
                let spec = find(&id)?.spec.map_err(Error::bad_request)?;
                (
                    format!("Change the schedule {id},"),
                    drafter.terms(*draft, Some(&spec.terms), asked_at)?,
                    spec.work_dir,
                )
            }
            WorkRequest::Act(id, action @ (ScheduleAction::Pause | ScheduleAction::Remove)) => {
                return Ok(Some((
                    format!("{action:?} the schedule {id}, {:?}", find(&id)?.title()),
                    Vec::new(),
                )));
            }
            WorkRequest::Act(id, action) => {
                let spec = find(&id)?.spec.map_err(Error::bad_request)?;
                (format!("{action:?} the schedule {id},"), spec.terms, spec.work_dir)
            }
            WorkRequest::Show(id) => return find(&id).map(|_| None),
            _ => return Ok(None),
        };
        let summary = format!("{verb} {:?}", terms.title);
        Ok(Some((summary, drafter.preview(terms, &work_dir, Some(asked_at))?.details)))
    }
}

impl Tool for Schedules {
    type Args = Args;
    const NAME: &'static str = "schedules";
    const DESCRIPTION: &'static str = "Reminders, and tasks that run later or repeatedly; results come to this conversation. \
        A firing cannot ask, so name the tools and hosts that it needs. show gives past results; run fires one now.";
    const CLASS: Class = Class::Changing;

    fn class(&self, args: &Value) -> Class {
        // Not read-only, since the same look may give another answer a moment later.
        if matches!(args["action"].as_str(), Some("list" | "show")) { Class::Inward } else { Class::Changing }
    }

    fn plan(&self, args: &Args, cx: &CallContext) -> Result<Plan, ToolError> {
        let Some((summary, details)) = self.confirm(args.request()?, cx)? else { return Ok(Plan::default()) };
        let confirmation = Confirmation { summary: summary.clone(), details, diff: None, grant: None };
        Ok(Plan { title: summary, need: Need::Approval(Risk::Wide, confirmation), ..Plan::default() })
    }

    async fn run(&self, args: Args, cx: &CallContext) -> Result<Output, ToolError> {
        let delegate = cx.delegate.clone().ok_or_else(|| ToolError::new("This run cannot use schedules."))?;
        Ok(Output::text(delegate.schedules(args.request()?).await?))
    }
}
