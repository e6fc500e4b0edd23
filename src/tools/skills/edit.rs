//! `edit_skill`: writing and removing the owner's skills.

use super::{FILE, front_matter, shelf};
use crate::engine::tool::{Class, Output, Plan};
use crate::home::Home;
use crate::protocol::Error;
use crate::text;
use crate::tools::revision::{Draft, Revision, check_name};
use crate::tools::{CallContext, Tool, ToolError, blocking, sandbox};
use serde::Deserialize;

pub struct EditSkill;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    mode: Mode,
    name: String,
    /// A bundled file, such as scripts/run.py; default SKILL.md
    file: Option<String>,
    /// The whole file. SKILL.md opens with `---`, `name: ...`, `description: what it does and when to use it`, `---`
    content: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Write,
    Remove,
}

impl Args {
    fn revision(&self, home: &Home) -> Result<Revision, Error> {
        match (&self.mode, &self.file, &self.content) {
            (Mode::Write, file, Some(content)) => writing(&self.name, file.as_deref(), content, home),
            (Mode::Write, _, None) => Err(Error::bad_request("write needs content.")),
            (Mode::Remove, None, None) => removal(&self.name, home),
            (Mode::Remove, ..) => {
                Err(Error::bad_request("remove takes the whole skill: give only its name."))
            }
        }
    }
}

impl Tool for EditSkill {
    type Args = Args;
    const NAME: &'static str = "edit_skill";
    const DESCRIPTION: &'static str = "Write or remove a skill: instructions for a kind of task, kept for all \
        later sessions. A project's own skills are changed with edit_file.";
    const CLASS: Class = Class::Changing;

    fn plan(&self, args: &Args, cx: &CallContext) -> Result<Plan, ToolError> {
        Ok(args.revision(&cx.home)?.plan(&format!("the skill {}", args.name)))
    }

    async fn run(&self, args: Args, cx: &CallContext) -> Result<Output, ToolError> {
        let home = cx.home.clone();
        blocking(move || {
            let revision = args.revision(&home)?;
            revise(&revision, &home)?;
            Ok(revision.output(match args.mode {
                Mode::Write => format!("Saved. run_skill loads it, and the user can type /{}.", args.name),
                Mode::Remove => "Removed.".into(),
            }))
        })
        .await
    }
}

/// The change that gives a skill this `SKILL.md`, or this other file.
pub fn writing(name: &str, file: Option<&str>, content: &str, home: &Home) -> Result<Revision, Error> {
    let content = text::from_file(content.as_bytes());
    let main = match super::find(name, home, None) {
        Ok(skill) => skill.path.clone(),
        Err(_) => check_name("skill", name).map(|()| home.skills().join(name).join(FILE))?,
    };
    let folder = main.parent().and_then(sandbox::resolved).unwrap_or_default();
    let file = file.filter(|file| !file.eq_ignore_ascii_case(FILE));
    // Links are resolved, since a skill that someone else published may hold one.
    let path = sandbox::resolved(&file.map_or(main.clone(), |file| folder.join(file)));
    let Some(path) = path.filter(|path| path.starts_with(&folder) && *path != folder) else {
        return Err(Error::bad_request(
            "The file must lie inside the skill's folder, and so must a link's target.",
        ));
    };
    if path.parent() == Some(&folder) && path.file_name() == main.file_name() {
        let refuse = |why: &str| Error::bad_request(format!("That is not a usable {FILE}: {why}."));
        let (front, _) = front_matter::split(&content).map_err(|why| refuse(&why))?;
        if front.description.is_none_or(|text| text.trim().is_empty()) {
            return Err(refuse(
                "it must open with `name: ...` and `description: ...` between lines of `---`",
            ));
        }
    } else if !main.exists() {
        return Err(Error::bad_request(format!("Write the skill's {FILE} first.")));
    }
    Ok(Revision::Write(vec![Draft::new(path, content)?]))
}

/// Of a skill that is linked in, only the link goes.
pub fn removal(name: &str, home: &Home) -> Result<Revision, Error> {
    Ok(Revision::Remove(home.skills().join(&super::find(name, home, None)?.name)))
}

pub fn revise(revision: &Revision, home: &Home) -> Result<(), Error> {
    let applied = revision.apply();
    shelf::forget(home);
    applied
}
