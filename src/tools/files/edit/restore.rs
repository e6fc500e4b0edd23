//! Going back: to one version of a file, or to how things were before a run.

use super::change::{Author, Change, Target};
use crate::home::Home;
use crate::protocol::RunId;
use crate::store::Db;
use crate::store::file_versions::{self, Content, Version};
use crate::tools::files::place::{Place, Scope, label};
use crate::tools::files::{disk, history};
use crate::tools::{CallContext, ToolError, blocking};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Puts every file that `run` edited back as it was before, and returns those that it changed.
///
/// If any of them has been changed since, it refuses and touches none. Its own changes are stored
/// as the run `undo-<run>`, which can be undone in turn. After a failure midway, calling it again
/// finishes the job.
pub async fn undo_run(db: &Db, home: &Home, run: &RunId) -> Result<Vec<PathBuf>, ToolError> {
    let (db, home, run) = (db.clone(), home.clone(), run.clone());
    blocking(move || {
        let versions = db.read_blocking(|db| file_versions::of_run(db, &run))?;
        let Some(Version { session, .. }) = versions.first() else { return Ok(Vec::new()) };
        // With no work directory to speak of, messages name files by their whole path.
        let changes = reverse(&versions, Scope { work_dir: &home.root, home: &home, session }, &db)?;
        let author =
            Author { db: &db, session, run: &format!("undo-{run}").into(), cancel: &Default::default() };
        changes.into_iter().map(|change| change.make(&author).map(|_| change.target.place.path)).collect()
    })
    .await
}

/// The changes that undo `run` under `within`, where the work directory stands for everywhere.
pub fn run_for_model(run: &RunId, within: &Place, cx: &CallContext) -> Result<Vec<Change>, ToolError> {
    let mut versions = cx.db.read_blocking(|db| file_versions::of_run(db, run))?;
    versions
        .retain(|version| within.path == *cx.work_dir || Path::new(&version.path).starts_with(&within.path));
    if !versions.iter().all(|version| history::is_visible(version, cx)) {
        return Err(ToolError::new(
            "That run was in another session, and edited files that need an approval to see. Name a narrower path.",
        ));
    }
    let run = label(run.as_str());
    if versions.is_empty() {
        return Err(within.error(format!("run {run} edited nothing here. file_history lists the runs.")));
    }
    let changes = reverse(&versions, cx.into(), &cx.db)?;
    if changes.is_empty() {
        return Err(ToolError(format!("The edits of run {run} are undone already.")));
    }
    Ok(changes)
}

/// What the file held as version `id`, or before its last change. `None` if it did not exist then.
pub fn version(place: &Place, id: Option<i64>, cx: &CallContext) -> Result<Option<Content>, ToolError> {
    let version = cx.db.read_blocking(|db| match id {
        Some(id) => file_versions::get(db, id),
        None => Ok(file_versions::of_path(db, place.as_str(), 1)?.pop()),
    })?;
    let version = version.filter(|version| version.path == place.as_str());
    let version =
        version.ok_or_else(|| place.error("no such version is stored. file_history lists them."))?;
    history::check_kept(version.id, &cx.db)?;
    Ok(cx.db.read_blocking(|db| file_versions::content_before(db, version.id))?)
}

/// The changes that take each file back to before the first of its `versions`.
fn reverse(versions: &[Version], scope: Scope, db: &Db) -> Result<Vec<Change>, ToolError> {
    let mut by_path = BTreeMap::<_, Vec<_>>::new();
    for version in versions {
        by_path.entry(version.path.as_str()).or_default().push(version);
    }
    let (mut changes, mut conflicts) = (Vec::new(), Vec::new());
    for (path, versions) in by_path {
        let place = scope.resolve(path)?;
        if place.as_str() != path {
            conflicts.push(scope.show(path.as_ref()));
            continue;
        }
        let target = Target::load(place)?;
        history::check_kept(versions[0].id, db)?;
        let original = db.read_blocking(|db| file_versions::content_before(db, versions[0].id))?;
        let (bytes, mode) = original.map(|content| (content.bytes, content.mode)).unzip();
        if bytes.as_deref() == target.bytes() {
            continue;
        }
        // Any of the run's results will do: a crash can come between storing a change and making it.
        let now = target.bytes().map(disk::digest);
        if versions.iter().any(|version| version.digest_after == now) {
            changes.push(Change::new(target, bytes, mode)?);
        } else {
            conflicts.push(target.place.shown);
        }
    }
    if !conflicts.is_empty() {
        return Err(ToolError(format!(
            "Nothing was undone, because of later changes to {}. Each file can still be restored alone, to an earlier version.",
            conflicts.join(", ")
        )));
    }
    Ok(changes)
}
