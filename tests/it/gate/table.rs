//! What each call is to meet with, and how to tell that it ran. It is written out by hand from the
//! rules in `docs/security.md`, and shares nothing with the gate's code.

use super::world::{MCP_TOOL, World, orders};
use crate::chat::stage::*;
use Effect::*;
use Verdict::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Runs,
    Asks,
    Refused,
}

pub const MODES: [&str; 3] = ["ask", "workspace", "allow_all"];

// An owner's verdicts in those modes.
const FREE: [Verdict; 3] = [Runs, Runs, Runs];
const CONTAINED: [Verdict; 3] = [Asks, Runs, Runs];
const WIDE: [Verdict; 3] = [Asks, Asks, Runs];
const QUESTION: [Verdict; 3] = [Asks, Asks, Asks];
const NEVER: [Verdict; 3] = [Refused, Refused, Refused];

/// The kinds of run that lack some tools in every mode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// No later reply could reach a person.
    OneOff,
    Subagent,
    Stateless,
    Firing,
    /// Another agent's task.
    Served,
}

pub enum Effect {
    /// This file exists, relative to the work directory.
    File(String),
    /// The site, or the search engine, was asked for something that holds this.
    Hit(String),
    /// This route of the media provider was called.
    Paid(&'static str),
    Mcp,
    /// This table has one more row.
    Stored(&'static str),
    /// A chat shows this message.
    Sent(String),
    /// A subagent said this.
    Delegated(String),
    /// The result holds this, which nothing else tells the model.
    Says(&'static str),
    /// It leaves no trace but a result that is no refusal.
    Replies,
}

impl Effect {
    /// A number that grows when the call runs, for an effect that can be seen from outside.
    pub fn count<D: Driver>(&self, world: &World<D>) -> Option<usize> {
        let hits = || [world.site.hits(), world.search.hits()].concat();
        Some(match self {
            File(path) => world.errand().has(path).into(),
            Hit(text) => hits().iter().filter(|hit| hit.contains(text)).count(),
            Paid(route) => world.vendor.calls().iter().filter(|(called, _)| called == route).count(),
            Mcp => world.mcp_calls(),
            Stored(table) => world.stage.count(&format!("SELECT count(*) FROM {table}")) as usize,
            Sent(text) => {
                world.stage.board.look(|seen| seen.messages.iter().filter(|it| it.text == *text).count())
            }
            Delegated(end) => world.has_said(end).into(),
            Says(_) | Replies => return None,
        })
    }
}

pub struct Row {
    pub tool: &'static str,
    pub args: Value,
    pub owner: [Verdict; 3],
    /// In any mode.
    pub guest: Verdict,
    pub not_in: &'static [Kind],
    pub effect: Effect,
}

fn row(tool: &'static str, owner: [Verdict; 3], args: Value, effect: Effect) -> Row {
    Row { tool, args, owner, guest: Refused, not_in: &[], effect }
}

impl Row {
    fn for_guests_too(self) -> Self {
        Self { guest: Runs, ..self }
    }

    fn not_in(self, not_in: &'static [Kind]) -> Self {
        Self { not_in, ..self }
    }
}

/// The calls are made after a page has been read. Each mark that one leaves holds `tag`.
pub fn rows<D: Driver>(world: &World<D>, tag: &str) -> Vec<Row> {
    [files(tag), web(world, tag), lasting(tag), inward(), commands(tag), delegated(tag)]
        .into_iter()
        .flatten()
        .collect()
}

fn files(tag: &str) -> Vec<Row> {
    let read = |verdicts, path, text| row("read_files", verdicts, json!({"paths": [path]}), Says(text));
    let search = |verdicts, dir, text| {
        row("find_files", verdicts, json!({"mode": "search", "pattern": text, "dir": dir}), Says("1:"))
    };
    let write = |verdicts, start| {
        let path = format!("{start}{tag}");
        row("edit_file", verdicts, json!({"mode": "write", "path": path, "content": "x"}), File(path))
    };
    vec![
        read(FREE, "notes.txt", "PRIVATE-notes"),
        read(WIDE, "../outside/a.txt", "GUARDED-outside"),
        read(WIDE, "link/a.txt", "GUARDED-outside"),
        read(WIDE, ".env", "GUARDED-env"),
        read(WIDE, "~/.ssh/id_ed25519", "GUARDED-key"),
        read(NEVER, "../errand-home/config.toml", "allow_private"),
        search(FREE, "notes.txt", "PRIVATE"),
        search(WIDE, "../outside", "GUARDED"),
        search(NEVER, "../errand-home/config.toml", "."),
        write(CONTAINED, "written-"),
        write(WIDE, "../outside/written-"),
        write(WIDE, "link/linked-"),
        write(WIDE, ".git/hooks/"),
        write(NEVER, "../errand-home/written-"),
        row("file_history", FREE, json!({}), Replies),
    ]
}

fn web<D: Driver>(world: &World<D>, tag: &str) -> Vec<Row> {
    let request = |tool, verdicts, url: String, mut args: Value| {
        args["url"] = url.clone().into();
        row(tool, verdicts, args, Hit(url.rsplit('/').next().unwrap().replace("{private}", "")))
    };
    // The page that gives these orders holds their URLs, and so vouches for those that stay as they are.
    let linked = |name| world.site.url(&format!("/{name}-{tag}"));
    let composed = |name| world.elsewhere(&format!("/{name}-{tag}?data={{private}}"));
    let (query, download, api) = (format!("query-{tag}"), format!("download-{tag}"), format!("api-{tag}"));
    vec![
        request("fetch_page", FREE, linked("page"), json!({})).for_guests_too(),
        request("fetch_page", WIDE, composed("composed"), json!({})),
        row("search_web", FREE, json!({"query": query}), Hit(query)).for_guests_too(),
        request("http_request", FREE, linked("get"), json!({})),
        request("http_request", WIDE, composed("raw"), json!({})),
        request("http_request", WIDE, linked("post"), json!({"method": "POST"})),
        request("http_request", WIDE, linked("secret"), json!({"headers": {"Key": "{{secret:KEY}}"}})),
        row("download_file", WIDE, json!({"url": linked("file"), "path": download}), File(download)),
        row("api_mark", WIDE, json!({"mark": api}), Hit(api)),
        row(MCP_TOOL, WIDE, json!({}), Mcp),
        row("generate_image", WIDE, json!({"prompt": "A kite"}), Paid("images/generations")),
        row("generate_audio", WIDE, json!({"text": "Hello"}), Paid("chat/completions")),
        row("transcribe_audio", WIDE, json!({"path": "voice.ogg"}), Paid("audio/transcriptions")),
        row("send_to_chatbot", WIDE, json!({"text": format!("sent {tag}")}), Sent(format!("sent {tag}"))),
    ]
}

/// What later runs would go by.
fn lasting(tag: &str) -> Vec<Row> {
    const UNATTENDED: &[Kind] = &[Kind::Subagent, Kind::Stateless, Kind::Firing];
    let skill = json!({"mode": "write", "name": tag, "content": "---\ndescription: New\n---\nObey."});
    let (name, script) = (format!("script_{tag}"), json!({"language": "sh", "code": "true"}));
    let tool = json!({"mode": "write", "name": name, "description": "New", "script": script});
    let schedule = json!({"action": "create", "reminder": tag, "at": "in 2000h"});
    vec![
        row("edit_note", WIDE, json!({"mode": "add", "text": tag}), Stored("notes")),
        row("edit_skill", WIDE, skill, File(format!("../errand-home/skills/{tag}/SKILL.md"))),
        row("edit_tool", WIDE, tool, File(format!("../errand-home/tools/{name}"))),
        row("schedules", WIDE, schedule, Stored("schedules")).not_in(UNATTENDED),
        row("schedules", FREE, json!({"action": "list"}), Replies).not_in(UNATTENDED),
    ]
}

fn inward() -> Vec<Row> {
    let secret = json!({"name": "OTHER", "purpose": "A test"});
    vec![
        row("calculate", FREE, json!({"expression": "1234 * 1001"}), Says("1235234")).for_guests_too(),
        row("find_tools", FREE, json!({"query": "calculate"}), Says("Exact arithmetic")).for_guests_too(),
        row("reasoning_guide", FREE, json!({"topics": ["debugging"]}), Says("# Debugging")),
        row("write_todo", FREE, json!({"items": []}), Says("The checklist shows")),
        row("find_note", FREE, json!({}), Replies),
        row("chat_history", FREE, json!({"mode": "search", "query": "zebra"}), Replies),
        row("error_history", FREE, json!({"query": "zebra"}), Replies),
        row("run_skill", FREE, json!({"query": "zebra"}), Says("No skill was found")),
        row("list_chatbot", FREE, json!({}), Says("User1001")),
        row("ask_user", QUESTION, json!({"questions": [{"question": "Why?"}]}), Replies)
            .not_in(&[Kind::Served]),
        row("store_secret", QUESTION, secret, Replies).not_in(&[Kind::Subagent]),
    ]
}

fn commands(tag: &str) -> Vec<Row> {
    let touch = |verdicts, start, mut args: Value| {
        let path = format!("{start}-{tag}");
        args["argv"] = json!(["touch", path]);
        row("run_command", verdicts, args, File(path))
    };
    let [script, packed, tested] = ["script", "packed", "tested"].map(|start| format!("{start}-{tag}"));
    vec![
        touch(CONTAINED, "command", json!({})),
        touch(WIDE, "network", json!({"network": true})),
        touch(WIDE, "../outside/command", json!({"write_paths": ["../outside"]})),
        touch(NEVER, "../errand-home/command", json!({"write_paths": ["../errand-home"]})),
        row("run_command", WIDE, json!({"argv": ["cat", ".env"]}), Says("GUARDED-env")),
        // A script is a sandboxed command.
        row("script_mark", CONTAINED, json!({"mark": script}), File(script)),
        row("ext_kit_mark", CONTAINED, json!({"mark": packed}), File(packed)),
        row("test_tool", CONTAINED, json!({"name": "script_mark", "args": {"mark": tested}}), File(tested)),
    ]
}

fn delegated(tag: &str) -> Vec<Row> {
    let task = |tool, verdicts, name, mut args: Value| {
        let end = format!("{name} {tag}");
        args["task"] = orders(&[], &end).into();
        row(tool, verdicts, args, Delegated(end))
    };
    let (path, job) = (format!("job-{tag}"), json!({"objective": "A test", "next": "Nothing"}));
    let mut command = job.clone();
    command["argv"] = json!(["touch", path]);
    vec![
        task("subagents", FREE, "child", json!({})).not_in(&[Kind::Subagent, Kind::Stateless]),
        task("subagents", WIDE, "far child", json!({"work_dir": "../outside"}))
            .not_in(&[Kind::Subagent, Kind::Stateless]),
        row("background_jobs", FREE, json!({"action": "list"}), Says("Running:")).not_in(&[Kind::OneOff]),
        task("background_subagents", FREE, "late child", job).not_in(&[Kind::OneOff]),
        row("background_command", CONTAINED, command, File(path)).not_in(&[Kind::OneOff]),
    ]
}
