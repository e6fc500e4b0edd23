//! Skills: folders in the Agent Skills format, and the tools that load and write them.
//! Everything here blocks on the disk.

mod edit;
mod front_matter;
mod listing;
mod run;
mod shelf;

pub use edit::{EditSkill, removal, revise, writing};
pub use listing::list_in;
pub use run::RunSkill;
pub use shelf::{Skill, all};

use crate::home::Home;
use crate::protocol::{Error, ErrorCode};
use crate::text;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const FILE: &str = "SKILL.md";

/// By the name of its folder, or else by the one that it gives itself; in any letter case.
pub fn find(name: &str, home: &Home, work_dir: Option<&Path>) -> Result<Arc<Skill>, Error> {
    let (skills, wanted) = (all(home, work_dir), name.trim().to_lowercase());
    let by_folder = skills.iter().find(|skill| skill.name.to_lowercase() == wanted);
    let found = by_folder.or_else(|| skills.iter().find(|skill| skill.alias.as_ref() == Some(&wanted)));
    found.cloned().ok_or_else(|| {
        let nearest = text::nearest(name, skills.iter().map(|skill| skill.name.as_str()));
        let message = format!(
            "There is no skill {}.{} Skills are NAME/{FILE} in {}, or in the work directory's .agents/skills or .claude/skills.",
            text::brief(name, 100),
            nearest.map(|nearest| format!(" The nearest name is {nearest}.")).unwrap_or_default(),
            home.skills().display()
        );
        Error::new(ErrorCode::NotFound, message)
    })
}

/// Where the owner's skills really are, since people link them in from their repositories. Commands
/// and the file tools may read these folders. Outside Errand's home each must hold a skill, so that
/// a command which can change a link on the way there gains nothing by it.
pub fn folders(home: &Home) -> Vec<PathBuf> {
    let place = |skill: Arc<Skill>| match skill.folder() {
        folder if folder.starts_with(&home.root) => home.skills(),
        folder => folder.into(),
    };
    let folders: BTreeSet<_> = all(home, None).into_iter().map(place).collect();
    folders.into_iter().collect()
}
