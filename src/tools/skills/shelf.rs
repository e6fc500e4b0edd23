//! Finding the skills in a folder, and remembering them until it changes.

use super::{FILE, front_matter};
use crate::engine::setup::Document;
use crate::home::Home;
use crate::protocol::Error;
use crate::text;
use crate::tools::instructions;
use crate::tools::survey::Survey;
use quick_cache::sync::Cache;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

/// The format's own limit, which is in characters.
const DESCRIPTION_CHARS: usize = 1024;

/// What skills written for other agents call their own folder.
const OWN_FOLDER: [&str; 2] = ["${CLAUDE_SKILL_DIR}", "{baseDir}"];

/// By folder. It holds only what the disk does, so one serves the whole process.
static SHELVES: LazyLock<Cache<PathBuf, Arc<Shelf>>> = LazyLock::new(|| Cache::new(64));

struct Shelf {
    skills: Vec<Arc<Skill>>,
    survey: Survey,
}

pub struct Skill {
    /// Its folder's.
    pub name: String,
    /// The name in its front matter, in lower case.
    pub(super) alias: Option<String>,
    /// Its `SKILL.md`, in the folder with links resolved.
    pub path: PathBuf,
    /// What it is for, on one line; or why it cannot be used.
    pub description: Result<String, Error>,
    /// Only a person may start it.
    pub is_manual: bool,
}

/// In the order of their names. The owner's own skill wins over one that came with a project.
pub fn all(home: &Home, work_dir: Option<&Path>) -> Vec<Arc<Skill>> {
    let project =
        work_dir.into_iter().flat_map(|dir| [".agents/skills", ".claude/skills"].map(|at| dir.join(at)));
    let mut skills = BTreeMap::new();
    for root in [home.skills()].into_iter().chain(project) {
        for skill in &shelf(root).skills {
            skills.entry(skill.name.to_lowercase()).or_insert_with(|| skill.clone());
        }
    }
    skills.into_values().collect()
}

/// After a change of Errand's own, which must show at once however many skills there are.
pub(super) fn forget(home: &Home) {
    SHELVES.remove(&home.skills());
}

fn shelf(root: PathBuf) -> Arc<Shelf> {
    if let Some(shelf) = SHELVES.get(&root).filter(|shelf| shelf.survey.still_holds()) {
        return shelf;
    }
    let (mut survey, folders) = Survey::of(&root);
    let skills = folders.into_iter().filter_map(|(name, folder)| {
        // The format's reference library takes the file's name in lower case too.
        let file = [FILE, "skill.md"].into_iter().find(|file| folder.join(file).exists());
        survey.watch(&folder.join(file.unwrap_or(FILE)));
        Some(Arc::new(Skill::at(name, folder.canonicalize().ok()?.join(file?))))
    });
    let shelf = Arc::new(Shelf { skills: skills.collect(), survey });
    SHELVES.insert(root, shelf.clone());
    shelf
}

impl Skill {
    fn at(name: String, path: PathBuf) -> Self {
        let mut skill = Self { name, alias: None, path, description: Ok(String::new()), is_manual: false };
        skill.description = skill.parse().map(|(front, body)| {
            skill.alias = front.name.map(|name| name.to_lowercase());
            skill.is_manual = front.disable_model_invocation;
            let given = front.description.filter(|text| !text.trim().is_empty());
            let text = given.as_deref().or(body.lines().next()).unwrap_or_default().trim_start_matches('#');
            text::brief(text, text.chars().take(DESCRIPTION_CHARS).map(char::len_utf8).sum())
        });
        skill
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn broken(&self, why: &str) -> Error {
        Error::bad_request(format!("Cannot use {}: {why}.", self.path.display()))
    }

    /// The whole file, as it is now.
    pub fn source(&self) -> Result<String, Error> {
        // A command could plant a link, and the model could then read any Markdown file unasked.
        let real = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        if !real.starts_with(self.folder()) && !real.to_string_lossy().to_lowercase().ends_with("skill.md") {
            return Err(self.broken("it is a link to a file that is not a SKILL.md"));
        }
        let file = instructions::read(&self.name, &self.path)?.ok_or_else(|| self.broken("it is gone"))?;
        // A carriage return alone ends a line too, in YAML and in Markdown.
        Ok(file.text.replace('\r', "\n"))
    }

    fn parse(&self) -> Result<(front_matter::FrontMatter, String), Error> {
        let source = self.source()?;
        match front_matter::split(&source).map_err(|why| self.broken(&why))? {
            (front, "") if front.description.is_none() => Err(self.broken("it is empty")),
            (front, body) => Ok((front, body.into())),
        }
    }

    /// Its instructions as they are now, less the front matter.
    pub fn load(&self) -> Result<Document, Error> {
        let (folder, (front, body)) = (self.folder().to_string_lossy(), self.parse()?);
        let body = if body.is_empty() { front.description.unwrap_or_default() } else { body };
        let body = OWN_FOLDER.iter().fold(body, |body, variable| body.replace(variable, &folder));
        let text = format!("Its own files are in {folder}; give them by that path.\n{body}");
        Ok(Document { name: self.name.clone(), path: self.path.clone(), text })
    }
}
