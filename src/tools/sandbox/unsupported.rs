//! Systems for which there is no backend.

use super::Policy;
use crate::config::SandboxBackend;
use crate::home::Env;
use crate::tools::process::Launch;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {}

impl Backend {
    pub(super) fn choose(_wanted: SandboxBackend) -> Result<Self, String> {
        Err(format!("Errand has no sandbox for {}", std::env::consts::OS))
    }

    pub(super) fn describe(self, _wanted: SandboxBackend) -> String {
        match self {}
    }

    pub fn advice(self, _policy: &Policy, _work_dir: &Path) -> Option<&'static str> {
        match self {}
    }

    pub(super) fn launch(self, _: &Policy, _program: &str, _: &Path, _: &Env) -> std::io::Result<Launch> {
        match self {}
    }
}
