//! Schedules: when they are due, what their firings may do, and the words of both.

mod terms;
mod timing;
pub mod words;

pub use terms::{Reach, resolve};
pub use timing::{DAY, Due, Timing, zone_of};

use super::budget::Amount;
use super::setup::Audience;
use crate::home::Env;
use crate::protocol::{FiringStatus, ModelName, ScheduleTerms, Usage};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::PathBuf;

/// Of those that are not done.
pub const MAX_SCHEDULES: usize = 20_000;
/// A schedule is paused by this many failures in a row.
pub const MAX_FAILURES: u32 = 3;

/// All that is stored of what a schedule does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub terms: ScheduleTerms,
    pub work_dir: PathBuf,
    pub model: Option<ModelName>,
    /// As in the run that made it.
    pub excluded: BTreeSet<String>,
    pub shell: Option<Env>,
    pub audience: Audience,
    /// Who asked for it, in a chat. It fires only while they are an owner.
    pub author: Option<String>,
}

/// What a firing may do and spend. It stands in place of the permission mode and of all grants.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mandate {
    pub tools: Vec<String>,
    pub hosts: Vec<String>,
    pub secrets: Vec<String>,
    pub network: bool,
    pub budget: Amount,
}

impl From<&ScheduleTerms> for Mandate {
    fn from(terms: &ScheduleTerms) -> Self {
        let ScheduleTerms { tools, hosts, secrets, network, budget_tokens, budget_usd, .. } = terms.clone();
        Self { tools, hosts, secrets, network, budget: Amount { tokens: budget_tokens, usd: budget_usd } }
    }
}

/// How far a firing's check command has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Checked {
    Started,
    Quiet,
    Printed(String),
    Failed(String),
}

/// How a firing ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    pub status: FiringStatus,
    pub text: String,
    pub denied: Vec<String>,
    pub usage: Usage,
}

impl Ending {
    pub fn new(status: FiringStatus, text: impl Into<String>) -> Self {
        Self { status, text: text.into(), denied: Vec::new(), usage: Usage::default() }
    }

    pub fn failed(why: impl Into<String>) -> Self {
        Self::new(FiringStatus::Failed, why)
    }
}

/// A firing's result, as it joins a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub schedule: String,
    pub title: String,
    /// When it was due, in its zone.
    pub due: String,
    /// Markdown, as people get it.
    pub text: String,
    pub failed: bool,
    pub audience: Audience,
}

/// The reports that have come since a conversation's last run began. They enter it with the next,
/// and only the latest do, so that a week of firings does not fill the window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Unseen(Vec<Report>);

impl Unseen {
    const OF_ONE: usize = 3;
    const IN_ALL: usize = 10;

    pub fn add(&mut self, report: &Report) {
        let same: Vec<_> = (0..self.0.len()).filter(|at| self.0[*at].schedule == report.schedule).collect();
        if same.len() >= Self::OF_ONE {
            self.0.remove(same[0]);
        } else if self.0.len() >= Self::IN_ALL {
            self.0.remove(0);
        }
        self.0.push(report.clone());
    }

    pub fn take(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.0)
    }
}
