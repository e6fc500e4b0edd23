//! `edit_file`: its arguments, and what it asks before a change is made.

mod change;
mod diff;
mod patch;
mod restore;
mod text_file;

pub use diff::Diff;
pub use restore::undo_run;

use super::place::{Place, Scope, Zone, label};
use crate::engine::tool::{Class, Need, Output, Plan, Risk, Touches};
use crate::protocol::{Confirmation, Display};
use crate::secrets::MASK;
use crate::tools::{CallContext, Tool, ToolError, blocking};
use change::{Author, Change, Target};
use patch::Edit;
use text_file::TextFile;

pub struct EditFile;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    mode: Mode,
    path: String,
    /// For write
    content: Option<String>,
    /// For patch. Each old must occur exactly once in the file as it is now
    edits: Option<Vec<Edit>>,
    /// For restore; default: before the last edit
    version: Option<i64>,
    /// For restore: undo this run's edits (path "." for all); see file_history
    run: Option<String>,
}

#[derive(Clone, Copy, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Write,
    Patch,
    Remove,
    Restore,
}

impl Tool for EditFile {
    type Args = Args;
    const NAME: &'static str = "edit_file";
    const DESCRIPTION: &'static str =
        "Write a whole file (folders are created), patch it, remove it, or restore an earlier version.";
    const CLASS: Class = Class::Changing;

    fn plan(&self, args: &Args, cx: &CallContext) -> Result<Plan, ToolError> {
        let place = Scope::from(cx).resolve(&args.path)?;
        let title = label(&place.shown);
        let (need, paths) = match args.prepare(place.clone(), cx) {
            Ok(changes) => {
                let paths = changes.iter().map(|change| change.target.place.path.clone()).collect();
                (need_to_change(&changes, args, cx), paths)
            }
            // Even that an anchor is missing tells something of what the file holds.
            Err(Refusal::Revealing(_)) if let Some(why) = place.guard() => {
                let confirmation = Confirmation {
                    summary: format!("Tell the model why its edit does not fit {}", place.full()),
                    details: vec![format!("{} {why}, and the reason may quote it.", place.full())],
                    diff: None,
                    grant: Some(cx.grant(<Self as Tool>::NAME, grant_scope(&place))),
                };
                (Need::Approval(Risk::Wide, confirmation), vec![place.path])
            }
            Err(refusal) => return Err(refusal.into()),
        };
        Ok(Plan { title, need, touches: Touches::Writes(paths) })
    }

    async fn run(&self, args: Args, cx: &CallContext) -> Result<Output, ToolError> {
        let cx = cx.clone();
        blocking(move || {
            let changes = args.prepare(Scope::from(&cx).resolve(&args.path)?, &cx)?;
            cx.check_cleared(&need_to_change(&changes, &args, &cx))?;
            let mut output = make(&changes, &args, &cx);
            if !output.is_error && args.new_text().any(|text| text.contains(MASK)) {
                output.text += &format!("\nThe file holds the words {MASK}, not a secret.");
            }
            Ok(output)
        })
        .await
    }
}

/// Why a call cannot be carried out.
enum Refusal {
    Plain(ToolError),
    /// It depends on what the file holds.
    Revealing(ToolError),
}

impl From<ToolError> for Refusal {
    fn from(error: ToolError) -> Self {
        Self::Plain(error)
    }
}

impl From<Refusal> for ToolError {
    fn from((Refusal::Plain(error) | Refusal::Revealing(error)): Refusal) -> Self {
        error
    }
}

impl Args {
    fn run(&self) -> Option<&str> {
        self.run.as_deref().filter(|run| self.mode == Mode::Restore && !run.is_empty())
    }

    fn edits(&self) -> &[Edit] {
        self.edits.as_deref().unwrap_or_default()
    }

    fn new_text(&self) -> impl Iterator<Item = &str> {
        self.content.iter().chain(self.edits().iter().map(|edit| &edit.new)).map(String::as_str)
    }

    /// An argument of another mode means that the model has mixed them up, and guessing could lose
    /// text. Empty ones pass: some models fill in every argument.
    fn check(&self) -> Result<(), ToolError> {
        let has_content = self.content.as_ref().is_some_and(|content| !content.is_empty());
        let has_edits = !self.edits().is_empty();
        let problem = match self.mode {
            Mode::Write if self.content.is_none() || has_edits => "write takes content, and no edits.",
            Mode::Patch if !has_edits || has_content => "patch takes edits: [{old, new}], and no content.",
            Mode::Remove | Mode::Restore if has_content || has_edits => {
                "remove and restore act on a whole file, and take no content or edits. To remove text, patch."
            }
            Mode::Restore if self.run().is_some() && self.version.is_some_and(|id| id != 0) => {
                "restore takes a version or a run, not both."
            }
            _ => return Ok(()),
        };
        Err(ToolError::new(problem))
    }

    /// Works out the changes, and makes none.
    fn prepare(&self, place: Place, cx: &CallContext) -> Result<Vec<Change>, Refusal> {
        self.check()?;
        if let Some(run) = self.run() {
            return Ok(restore::run_for_model(&run.into(), &place, cx)?);
        }
        if self.mode == Mode::Remove && place.is_link {
            let message = format!(
                "{} is a symbolic link to {}. Name that file to remove it, or remove the link with run_command.",
                label(&self.path),
                place.shown
            );
            return Err(ToolError(message).into());
        }
        if self.path.ends_with('/') {
            return Err(place.error("a path that ends in / names a folder, not a file.").into());
        }
        let target = Target::load(place)?;
        target.check_unchanged_since_read(&cx.knowledge)?;
        let revealing = |why: String| Refusal::Revealing(target.place.error(why));
        let (after, mode) = match (self.mode, target.bytes()) {
            (Mode::Patch | Mode::Remove, None) => return Err(target.place.missing().into()),
            (Mode::Remove, Some(_)) => (None, None),
            (Mode::Restore, _) => restore::version(&target.place, self.version.filter(|&id| id != 0), cx)?
                .map(|content| (content.bytes, content.mode))
                .unzip(),
            (Mode::Write, before) => {
                let content = self.content.as_deref().unwrap_or_default();
                (Some(TextFile::rewrite(before, content).map_err(revealing)?), None)
            }
            (Mode::Patch, Some(before)) => {
                (Some(patch::apply(before, self.edits()).map_err(revealing)?), None)
            }
        };
        if after.as_deref() == target.bytes() {
            let kept = "Line ends and encoding are always kept: to change them, remove it and write it anew.";
            let why = if self.mode == Mode::Restore { "" } else { kept };
            return Err(revealing(
                format!("it is like that already; nothing was changed. {why}").trim().into(),
            ));
        }
        Ok(vec![Change::new(target, after, mode)?])
    }
}

fn grant_scope(place: &Place) -> String {
    format!("change {:?}", place.as_str())
}

fn need_to_change(changes: &[Change], args: &Args, cx: &CallContext) -> Need {
    let run = args.run();
    let mut risk = Risk::Contained;
    let mut details = Vec::new();
    for change in changes {
        let place = &change.target.place;
        let executed = place.is_executed_later(&cx.home.user).then_some("is run or obeyed by other programs");
        for why in place.guard().into_iter().chain(executed) {
            risk = Risk::Wide;
            details.push(format!("{} {why}.", place.full()));
        }
        if args.mode == Mode::Write && change.is_blind(&cx.knowledge) {
            details.push(format!("The model has not read {}. Its content can be restored.", place.shown));
        }
    }
    let (summary, grant) = match (run, changes) {
        (None, [change]) => {
            let place = &change.target.place;
            let name = if place.zone == Zone::Work { place.shown.clone() } else { place.full() };
            (
                format!("{} {name}", change.verb()),
                Some(cx.grant(<EditFile as Tool>::NAME, grant_scope(place))),
            )
        }
        _ => {
            let names: Vec<_> = changes.iter().map(|change| change.target.place.shown.as_str()).collect();
            (
                format!("Undo the edits of run {} to {}", label(run.unwrap_or_default()), names.join(", ")),
                None,
            )
        }
    };
    let diff = Some(changes.iter().map(|change| change.diff.text.as_str()).collect());
    Need::Approval(risk, Confirmation { summary, details, diff, grant })
}

/// Makes the changes in order. What was done before a failure is still reported and learned.
fn make(changes: &[Change], args: &Args, cx: &CallContext) -> Output {
    let author = Author { db: &cx.db, session: &cx.session, run: &cx.run, cancel: &cx.cancel };
    let (mut output, mut lines, mut diff) = (Output::default(), Vec::new(), String::new());
    for change in changes {
        let place = &change.target.place;
        match change.make(&author) {
            Ok(made) => {
                let mut line = format!("{}: {}", place.shown, change.summary());
                if args.mode == Mode::Write && change.is_blind(&cx.knowledge) {
                    line += &format!(". You had not read it; what it held is version {}", made.id);
                }
                lines.push(line);
                diff += &change.diff.text;
                output.learned.files.push((place.path.clone(), made.version));
            }
            Err(error) => {
                lines.push(error.0);
                output.is_error = true;
                break;
            }
        }
    }
    Output { text: lines.join("\n"), display: (!diff.is_empty()).then_some(Display::Diff(diff)), ..output }
}
