//! Tools that the user or the model defines, as folders under `tools/` in Errand's home:
//! `script_*`, `api_*`, and packs of them, `ext_*`.

mod api;
mod defined;
mod edit;
mod folders;
mod manifest;
pub mod packs;
mod template;
mod test;

pub use folders::Found;

use super::command::RunCommand;
use super::revision::Revision;
use super::survey::Survey;
use super::{DynTool, Registry, ToolError};
use crate::config::SandboxConfig;
use crate::home::Home;
use crate::protocol::{Error, ErrorCode, SourceFile};
use defined::Defined;
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// Keeps the registry in step with the folder. Every method blocks on the disk.
pub struct Toolbox {
    registry: Weak<Registry>,
    home: Arc<Home>,
    commands: RunCommand,
    /// Held while the folder is read, so that an older reading never replaces a newer.
    survey: Mutex<Option<Survey>>,
}

impl Toolbox {
    /// Adds `edit_tool`, `test_tool` and the tools on disk, which a resumed run may be about to call.
    pub fn install(registry: &Arc<Registry>, home: Arc<Home>, sandbox: &SandboxConfig) -> Arc<Self> {
        let (commands, survey) = (RunCommand::new(sandbox), Mutex::default());
        let toolbox = Arc::new(Self { registry: Arc::downgrade(registry), home, commands, survey });
        let makers: Vec<Box<dyn DynTool>> =
            vec![Box::new(edit::EditTool(toolbox.clone())), Box::new(test::TestTool(toolbox.clone()))];
        registry.set("custom", makers, String::new());
        toolbox.refresh();
        toolbox
    }

    /// Takes up what was changed by hand.
    pub fn refresh(self: &Arc<Self>) {
        if !self
            .survey
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .as_ref()
            .is_some_and(Survey::still_holds)
        {
            self.reload();
        }
    }

    /// All that is in the folder now, usable or not.
    pub fn reload(self: &Arc<Self>) -> Vec<Found> {
        let mut last = self.survey.lock().unwrap_or_else(PoisonError::into_inner);
        let (survey, found) = folders::scan(&self.home);
        let tools = found.iter().map(|found| Box::new(Defined::new(self, found.clone())) as Box<dyn DynTool>);
        if let Some(registry) = self.registry.upgrade() {
            registry.set("custom tools", tools.collect(), String::new());
        }
        *last = Some(survey);
        found
    }

    fn find(self: &Arc<Self>, name: &str) -> Result<Found, Error> {
        let all = self.reload();
        all.iter().find(|found| found.name == name).cloned().ok_or_else(|| {
            let nearest = crate::text::nearest(name, all.iter().map(|found| found.name.as_str()));
            let message = format!(
                "There is no script_, api_ or ext_ tool named {}.{}",
                crate::text::brief(name, 100),
                nearest.map(|nearest| format!(" The nearest name is {nearest}.")).unwrap_or_default()
            );
            Error::new(ErrorCode::NotFound, message)
        })
    }

    /// The tool's own files that are text.
    pub fn source(self: &Arc<Self>, name: &str) -> Result<Vec<SourceFile>, Error> {
        Ok(self.find(name)?.source())
    }

    pub fn removal(self: &Arc<Self>, name: &str) -> Result<Revision, Error> {
        match self.find(name)?.pack {
            Some(pack) => Err(Error::bad_request(format!(
                "{name} is part of a pack, which `errand ext remove {pack}` removes."
            ))),
            None => Ok(Revision::Remove(self.home.tools().join(name))),
        }
    }

    pub fn revise(self: &Arc<Self>, revision: &Revision) -> Result<(), Error> {
        let applied = revision.apply();
        self.reload();
        applied
    }

    fn registry(&self) -> Result<Arc<Registry>, ToolError> {
        self.registry.upgrade().ok_or_else(|| ToolError::new("Errand is stopping."))
    }
}
