//! `find_note` and `edit_note`.

use super::notes;
use crate::engine::tool::{Class, Need, Output, Plan, Risk};
use crate::protocol::{Confirmation, Note, NotePatch};
use crate::tools::files::Diff;
use crate::tools::{CallContext, Tool, ToolError};
use crate::{store, text};
use serde::Deserialize;

const MAX_FOUND: usize = 10;
const MAX_LISTED: usize = 30;
/// How much of a note is shown among others.
const EXCERPT_BYTES: usize = 800;

pub struct FindNote;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindArgs {
    /// Words that the note may hold; leave out for the newest notes
    #[serde(default)]
    #[schemars(length(max = 1000))]
    query: String,
    /// One note, in full
    id: Option<i64>,
    /// With no query: list the notes before this id
    before: Option<i64>,
}

impl Tool for FindNote {
    type Args = FindArgs;
    const NAME: &'static str = "find_note";
    const DESCRIPTION: &'static str = "Search your memory: lasting notes about the user and their work.";
    const CLASS: Class = Class::ReadOnly;

    fn plan(&self, args: &FindArgs, _: &CallContext) -> Result<Plan, ToolError> {
        Ok(super::look_up(&args.query))
    }

    async fn run(
        &self,
        FindArgs { query, id, before }: FindArgs,
        cx: &CallContext,
    ) -> Result<Output, ToolError> {
        if let Some(id) = id {
            let note = cx.db.read(move |db| Ok(notes::find(db, id))).await??;
            return Ok(Output::text(describe(&note, usize::MAX)));
        }
        let lists = query.trim().is_empty();
        let read = move |db: &_| match lists {
            true => store::notes::list(db, before.unwrap_or(i64::MAX), MAX_LISTED + 1),
            false => store::notes::search(db, &query, MAX_FOUND),
        };
        let found = cx.db.read(read).await?;
        let mut lines: Vec<_> =
            found.iter().take(MAX_LISTED).map(|note| describe(note, EXCERPT_BYTES)).collect();
        if found.len() > MAX_LISTED {
            lines.push(format!("[For older notes, give before: {}.]", found[MAX_LISTED - 1].id));
        }
        Ok(Output::text(match (lines.is_empty(), lists) {
            (true, true) => "There are no notes.".into(),
            (true, false) => "No note has any of these words. Try others, or no query for the newest.".into(),
            (false, _) => lines.join("\n"),
        }))
    }
}

fn describe(note: &Note, max: usize) -> String {
    let (start, pinned) = (text::head(&note.text, max), if note.pinned { ", pinned" } else { "" });
    let more = if start.len() < note.text.len() { "… [give its id for the rest]" } else { "" };
    format!("#{} ({}{pinned}) {start}{more}", note.id, super::time(note.updated_at))
}

pub struct EditNote;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditArgs {
    mode: Mode,
    /// For update and remove
    id: Option<i64>,
    /// One fact, in words that a search would use
    text: Option<String>,
    /// Put it before you in every session; only for what always matters
    pinned: Option<bool>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Add,
    Update,
    Remove,
}

enum Edit {
    Save(Option<i64>, NotePatch),
    Remove(i64),
}

impl EditArgs {
    fn edit(&self) -> Result<Edit, ToolError> {
        let patch = NotePatch { text: self.text.clone(), pinned: self.pinned };
        match (&self.mode, self.id) {
            (Mode::Add, None) | (Mode::Update, Some(_)) => Ok(Edit::Save(self.id, patch)),
            (Mode::Remove, Some(id)) => Ok(Edit::Remove(id)),
            (Mode::Add, Some(_)) => Err(ToolError::new("add takes no id. To change a note, use update.")),
            (_, None) => Err(ToolError::new("Give the note's id, which find_note shows.")),
        }
    }
}

impl Tool for EditNote {
    type Args = EditArgs;
    const NAME: &'static str = "edit_note";
    const DESCRIPTION: &'static str = "Remember something for later sessions, or correct or forget it. \
        Update a note rather than add a second on the same fact. Never for passwords or keys.";
    const CLASS: Class = Class::Changing;

    fn plan(&self, args: &EditArgs, cx: &CallContext) -> Result<Plan, ToolError> {
        let edit = args.edit()?;
        let before =
            args.id.map(|id| cx.db.read_blocking(|db| Ok(notes::find(db, id)))).transpose()?.transpose()?;
        let (summary, after) = match &edit {
            Edit::Remove(id) => (format!("Remove note {id}"), None),
            Edit::Save(id, patch) => (
                id.map_or("Add a note".into(), |id| format!("Change note {id}")),
                Some(cx.db.read_blocking(|db| Ok(notes::draft(db, *id, patch)))??),
            ),
        };
        let [was_pinned, is_pinned] =
            [&before, &after].map(|note| note.as_ref().is_some_and(|note| note.pinned));
        let [old, new] = [&before, &after].map(|note| note.as_ref().map(|note| format!("{}\n", note.text)));
        let mut details = Vec::new();
        if old == new {
            details.extend(after.map(|note| text::brief(&note.text, usize::MAX)));
        }
        match (was_pinned, is_pinned) {
            (_, true) => details.push("Pinned: the model reads it in each of your private sessions.".into()),
            (true, false) => details.push("It is no longer pinned.".into()),
            (false, false) => {}
        }
        let [old_bytes, new_bytes] = [&old, &new].map(|text| text.as_deref().map(str::as_bytes));
        let diff = (old != new).then(|| Diff::between("note", old_bytes, new_bytes).text);
        // What is pinned steers every session, and a change loses the old text: those always ask.
        let grant =
            (before.is_none() && !is_pinned).then(|| cx.grant(Self::NAME, "add unpinned notes".into()));
        let need =
            Need::Approval(Risk::Wide, Confirmation { summary: summary.clone(), details, diff, grant });
        Ok(Plan { title: summary, need, ..Plan::default() })
    }

    async fn run(&self, args: EditArgs, cx: &CallContext) -> Result<Output, ToolError> {
        Ok(Output::text(match args.edit()? {
            Edit::Save(id, patch) => format!("Saved as note #{}.", notes::save(&cx.db, id, patch).await?.id),
            Edit::Remove(id) => notes::remove(&cx.db, id).await.map(|()| format!("Removed note #{id}."))?,
        }))
    }
}
