//! `chat_history`: this session's past, from the journal, which compaction never shortens.

use crate::engine::tool::{Class, Output, Plan};
use crate::protocol::{Event, EventKind, SessionId, Speaker};
use crate::store::{self, Durability};
use crate::text;
use crate::tools::{CallContext, Tool, ToolError};
use rusqlite::Connection;
use serde::Deserialize;

const MAX_LISTED: usize = 40;
const MAX_FOUND: usize = 20;
const LINE_BYTES: usize = 200;
/// How much of a call or a result is shown, unless the page begins with it.
const TOOL_BYTES: usize = 400;
/// Less than the output limit, since it is read to save room.
const PAGE_BYTES: usize = 12 << 10;

pub struct ChatHistory;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// list: the user's messages. read: everything, from `at` on. search: messages with all words of `query`
    mode: Mode,
    #[schemars(length(max = 1000))]
    query: Option<String>,
    /// A message's number. list and search go back from it
    at: Option<u64>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    List,
    Read,
    Search,
}

impl Tool for ChatHistory {
    type Args = Args;
    const NAME: &'static str = "chat_history";
    const DESCRIPTION: &'static str =
        "List, read or search this conversation's past word for word, also the parts that were summarised.";
    const CLASS: Class = Class::ReadOnly;

    fn plan(&self, args: &Args, _: &CallContext) -> Result<Plan, ToolError> {
        Ok(super::look_up(args.query.as_deref().unwrap_or_default()))
    }

    async fn run(&self, Args { mode, query, at }: Args, cx: &CallContext) -> Result<Output, ToolError> {
        let (session, room) = (cx.session.clone(), PAGE_BYTES.min(cx.output_bytes / 2));
        let before = at.unwrap_or(u64::MAX);
        let lines = match (mode, query) {
            (Mode::List, _) => cx.db.read(move |db| list(db, &session, before)).await?,
            (Mode::Read, _) => cx.db.read(move |db| read(db, &session, at.unwrap_or(0), room)).await?,
            (Mode::Search, None) => return Err(ToolError::new("search needs a query.")),
            (Mode::Search, Some(query)) => {
                while cx.db.write(Durability::Committed, store::search::index_some).await? {}
                cx.db.read(move |db| search(db, &session, &query, before)).await?
            }
        };
        Ok(Output::text(if lines.is_empty() {
            "No such message was found.".into()
        } else {
            lines.join("\n")
        }))
    }
}

/// The newest first.
fn list(db: &Connection, session: &SessionId, before: u64) -> store::Result<Vec<String>> {
    let (mut found, mut next) = (Vec::new(), Some(before));
    while let Some(before) = next.filter(|_| found.len() <= MAX_LISTED) {
        let page = store::journal::messages_before(db, session, before, 200)?;
        let said = page.events.iter().filter(|event| matches!(event.kind, EventKind::UserMessage { .. }));
        found.extend(
            said.filter_map(|event| Some((event.seq?, text::brief(&describe(event, 0)?, LINE_BYTES)))),
        );
        next = page.reached;
    }
    Ok(going_back(found, MAX_LISTED))
}

/// The newest first.
fn search(db: &Connection, session: &SessionId, query: &str, before: u64) -> store::Result<Vec<String>> {
    let hits = store::search::find_in_session(db, session, query, before, MAX_FOUND + 1)?;
    let found = hits.into_iter().map(|hit| {
        let snippet: String = hit.snippet.into_iter().map(|part| part.text).collect();
        let who = if matches!(hit.role, Speaker::User) { "user" } else { "you" };
        (hit.seq, format!("[{}] {who}, {}: {snippet}", hit.seq, super::time(hit.at)))
    });
    Ok(going_back(found.collect(), MAX_FOUND))
}

fn going_back(found: Vec<(u64, String)>, max: usize) -> Vec<String> {
    let more = (found.len() > max).then(|| format!("[For earlier ones, give at: {}.]", found[max - 1].0));
    found.into_iter().take(max).map(|(_, line)| line).chain(more).collect()
}

/// The first message is given whole, however long it is.
fn read(db: &Connection, session: &SessionId, from: u64, room: usize) -> store::Result<Vec<String>> {
    let (mut lines, mut bytes, mut next) = (Vec::new(), 0, Some(from.saturating_sub(1)));
    while let Some(after) = next {
        let page = store::journal::events_between(db, session, after, u64::MAX)?;
        for event in &page.events {
            let Some(line) = describe(event, if lines.is_empty() { usize::MAX } else { TOOL_BYTES }) else {
                continue;
            };
            bytes += line.len() + 1;
            if bytes > room && !lines.is_empty() {
                lines.push(format!("[To read on, give at: {}.]", event.seq.unwrap_or_default()));
                return Ok(lines);
            }
            lines.push(line);
        }
        next = page.reached;
    }
    Ok(lines)
}

fn describe(event: &Event, tool_bytes: usize) -> Option<String> {
    let cut = |whole: &str| match text::head(whole, tool_bytes) {
        start if start.len() < whole.len() => format!("{start}… [read from here for the rest]"),
        _ => whole.into(),
    };
    let said = match &event.kind {
        EventKind::UserMessage { text, attachments, author, .. } => {
            let who = author.as_ref().map_or("user".into(), |name| format!("user {name:?}"));
            let files: String = attachments.iter().map(|name| format!(" (attached: {name})")).collect();
            format!("{who}, {}: {text}{files}", super::time(event.at))
        }
        EventKind::AssistantMessage { text, calls, .. } => {
            let calls = calls.iter().map(|call| format!("\n> {} {}", call.tool, cut(&call.arguments)));
            format!("you: {text}{}", calls.collect::<String>())
        }
        EventKind::ScheduleResult { schedule_id, text, .. } => {
            format!("schedule {schedule_id}, {}: {}", super::time(event.at), cut(text))
        }
        EventKind::ToolResult { tool, text, is_error, .. } => {
            format!("{tool} {}: {}", if *is_error { "failed" } else { "returned" }, cut(text))
        }
        _ => return None,
    };
    Some(format!("[{}] {said}", event.seq?))
}
