//! Holding a draft against this installation, in the same way for the model and for people.

use crate::config::SandboxConfig;
use crate::engine::gate;
use crate::engine::schedule::words::{self, Site};
use crate::engine::schedule::{Timing, resolve};
use crate::protocol::{Error, Millis, ScheduleDraft, SchedulePreview, ScheduleTerms};
use crate::tools::Registry;
use crate::tools::sandbox::{self, Protection};
use jiff::tz::TimeZone;
use std::path::Path;

/// Its methods may block, to find out about the sandbox.
pub struct Drafter<'a> {
    pub zone: &'a TimeZone,
    pub sandbox: &'a SandboxConfig,
    pub registry: &'a Registry,
}

impl Drafter<'_> {
    pub fn terms(
        &self,
        mut draft: ScheduleDraft,
        before: Option<&ScheduleTerms>,
        now: Millis,
    ) -> Result<ScheduleTerms, Error> {
        let texts = [&mut draft.task, &mut draft.reminder, &mut draft.title, &mut draft.check];
        texts.into_iter().flatten().for_each(crate::secrets::mask_in_place);
        let terms = resolve(&draft, before, now, self.zone).map_err(Error::bad_request)?;
        for tool in terms.tools.iter().filter(|tool| before.is_none_or(|before| !before.tools.contains(tool)))
        {
            self.registry.get(tool).map_err(Error::bad_request)?;
            if !gate::suits_firing(tool) {
                return Err(Error::bad_request(format!(
                    "A firing cannot use {tool}: that takes a person who is there."
                )));
            }
        }
        match self.protection(&terms) {
            Some(Protection::Unavailable(why)) => Err(Error::bad_request(format!(
                "A schedule cannot run commands here, since they would have no sandbox: {why}"
            ))),
            _ => Ok(terms),
        }
    }

    /// With its firings after the time `from`, if it is to have any.
    pub fn preview(
        &self,
        terms: ScheduleTerms,
        work_dir: &Path,
        from: Option<Millis>,
    ) -> Result<SchedulePreview, Error> {
        let timing = Timing::of(&terms, self.zone).map_err(Error::bad_request)?;
        let next: Vec<_> =
            timing.times_from(from.and_then(|from| timing.first(from))).take(words::AHEAD).collect();
        let site =
            Site { work_dir, is_sandboxed: matches!(self.protection(&terms), Some(Protection::Sandbox(_))) };
        Ok(SchedulePreview {
            details: words::details(&terms, &timing, &next, &site),
            when: timing.describe(),
            next,
            terms,
        })
    }

    /// `None` if it runs no command.
    fn protection(&self, terms: &ScheduleTerms) -> Option<Protection> {
        (terms.check.is_some() || terms.tools.iter().any(|tool| tool == "run_command"))
            .then(|| sandbox::protection(self.sandbox))
    }
}
