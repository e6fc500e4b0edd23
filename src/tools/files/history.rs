//! `file_history`: what `edit_file` changed.

use super::place::{Scope, Zone, label};
use crate::engine::tool::{Class, Output, Plan, Touches};
use crate::store::Db;
use crate::store::file_versions::{self, Version};
use crate::tools::{CallContext, Tool, ToolError, blocking};

const LISTED: u32 = 200;
const CUT: &str = "[Older changes are left out.]";

pub struct FileHistory;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// List this file's changes; default: all of this session's
    path: Option<String>,
    /// Show this change's diff instead
    version: Option<i64>,
}

impl Tool for FileHistory {
    type Args = Args;
    const NAME: &'static str = "file_history";
    const DESCRIPTION: &'static str = "List the changes made by edit_file, newest first, or show one as a diff. \
        Restoring a version with edit_file brings back the file as it was just before that change.";
    const CLASS: Class = Class::ReadOnly;

    fn plan(&self, args: &Args, _: &CallContext) -> Result<Plan, ToolError> {
        let title = label(args.path.as_deref().unwrap_or_default());
        Ok(Plan { title, touches: Touches::Unstamped, ..Plan::default() })
    }

    async fn run(&self, args: Args, cx: &CallContext) -> Result<Output, ToolError> {
        let cx = cx.clone();
        let text = blocking(move || match args.version.filter(|&id| id != 0) {
            Some(id) => show(id, &cx),
            None => list(args.path.as_deref().filter(|path| !["", "."].contains(path)), &cx),
        });
        text.await.map(Output::text)
    }
}

/// Another session's change may be seen only where the file itself could be read unasked.
pub(super) fn is_visible(version: &Version, cx: &CallContext) -> bool {
    let place = || Scope::from(cx).resolve(&version.path);
    version.session == cx.session
        || place().is_ok_and(|place| place.zone == Zone::Work && place.as_str() == version.path)
}

/// Refuses a version that is listed, but whose content is gone.
pub(super) fn check_kept(id: i64, db: &Db) -> Result<(), ToolError> {
    match db.read_blocking(|db| file_versions::has_expired(db, id))? {
        false => Ok(()),
        true => Err(ToolError(format!(
            "Version {id} has expired, so nothing was changed: the file history keeps only the newest versions, up \
             to limits.file_history_bytes."
        ))),
    }
}

fn show(id: i64, cx: &CallContext) -> Result<String, ToolError> {
    let version = cx.db.read_blocking(|db| file_versions::get(db, id))?;
    let diff = match version.filter(|version| is_visible(version, cx)) {
        Some(_) => {
            check_kept(id, &cx.db)?;
            cx.db.read_blocking(|db| file_versions::diff(db, id))?
        }
        None => None,
    };
    diff.ok_or_else(|| ToolError(format!("There is no version {id} that this session may see.")))
}

fn list(path: Option<&str>, cx: &CallContext) -> Result<String, ToolError> {
    let scope = Scope::from(cx);
    let place = path.map(|path| scope.resolve(path)).transpose()?;
    let mut versions = cx.db.read_blocking(|db| match &place {
        Some(place) => file_versions::of_path(db, place.as_str(), LISTED + 1),
        None => file_versions::of_session(db, &cx.session, LISTED + 1),
    })?;
    versions.retain(|version| is_visible(version, cx));
    let (mut page, mut last_run) = (String::new(), None);
    for (listed, Version { id, run, path, at, summary, .. }) in (0..).zip(&versions) {
        let mut lines = String::new();
        if last_run.replace(run) != Some(run) {
            let time = jiff::Timestamp::from_second(at / 1000).unwrap_or_default();
            lines = format!("run {run}{}, {time}\n", if *run == cx.run { " (this one)" } else { "" });
        }
        lines += &format!("version {id}: {} {summary}\n", scope.show(path.as_ref()));
        if listed == LISTED || page.len() + lines.len() + CUT.len() > cx.output_bytes {
            return Ok(page + CUT);
        }
        page += &lines;
    }
    Ok(if page.is_empty() { "No changes by edit_file to show.".into() } else { page })
}
