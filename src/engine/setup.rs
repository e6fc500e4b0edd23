//! A message on its way in, and the terms that its run would have.

use crate::home::Env;
use crate::protocol::{ModelName, Origin, PermissionMode, Reasoning, is_default};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incoming {
    pub origin: Origin,
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub skill: Option<Document>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub insists: Insists,
}

/// The terms of a run, fixed when its message is accepted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    pub work_dir: PathBuf,
    pub permissions: PermissionMode,
    /// A model named here never falls back to another.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<ModelName>,
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning: Option<Reasoning>,
    #[serde(skip_serializing_if = "is_default")]
    pub excluded: BTreeSet<String>,
    /// The standard variables of the caller's shell. Without them, commands get the daemon's.
    #[serde(skip_serializing_if = "is_default")]
    pub shell: Option<Env>,
    /// The caller's values for `[sandbox] env`. They may be secrets, so a restart forgets them.
    #[serde(skip)]
    pub shell_extras: Env,
    #[serde(skip_serializing_if = "is_default")]
    pub persona: String,
    #[serde(skip_serializing_if = "is_default")]
    pub guide: Option<Document>,
}

/// Instructions from a file: a skill, or a work directory's guide.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub name: String,
    pub path: PathBuf,
    pub text: String,
}

/// The terms that a request spelled out, as against those that it left to defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Insists(pub BTreeSet<Term>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    WorkDir,
    Permissions,
    Model,
    Excluded,
}

impl Incoming {
    /// Whether this message, whose own run would have the terms `own`, may steer a run that has
    /// the terms `running`. One that insists on others waits for a run of its own, so that it is
    /// never carried out in the wrong directory or with more permission than it gave.
    pub fn fits(&self, own: &Setup, running: &Setup) -> bool {
        self.skill.is_none()
            && self.insists.0.iter().all(|term| match term {
                Term::WorkDir => own.work_dir == running.work_dir,
                Term::Permissions => own.permissions == running.permissions,
                Term::Model => own.model == running.model,
                Term::Excluded => own.excluded == running.excluded,
            })
    }
}
