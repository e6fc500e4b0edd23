//! How a tool call reads, while it runs and when it has ended.

use super::layout::*;
use crate::frontends::describe;
use crate::protocol::{CallView, TodoItem, TodoStatus};
use crate::text;
use serde_json::Value;

/// How much of its output a call that is running keeps, and shows.
const LIVE_BYTES: usize = 4096;
const LIVE_LINES: usize = 4;
/// How much of a result shows outside the transcript.
const RESULT_LINES: usize = 5;
const DIFF_LINES: usize = 40;
const LINE_BYTES: usize = 300;

/// The arguments that name what a call works on. The first that is given is shown.
const SUBJECTS: [&str; 11] =
    ["argv", "paths", "path", "pattern", "glob", "url", "query", "task", "name", "expression", "dir"];

pub struct Call {
    pub id: String,
    pub tool: String,
    pub title: String,
    pub has_started: bool,
    output: String,
}

impl Call {
    /// The title that a call gets as it starts is not stored, so this one is from its arguments.
    pub fn new(CallView { id, tool, arguments }: &CallView) -> Self {
        let outer: Value = serde_json::from_str(arguments).unwrap_or_default();
        let (tool, args) = match outer["name"].as_str().filter(|_| tool == "run_tool") {
            Some(target) => (target, &outer["args"]),
            None => (tool.as_str(), &outer),
        };
        let subject = SUBJECTS.iter().find_map(|name| match &args[name] {
            Value::String(text) => Some(text.clone()),
            Value::Array(words) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok(),
            _ => None,
        });
        let title = text::brief(&subject.unwrap_or_default(), LINE_BYTES);
        Self { id: id.clone(), tool: tool.into(), title, has_started: false, output: String::new() }
    }

    pub fn hear(&mut self, more: &str) {
        self.output = text::tail(&(std::mem::take(&mut self.output) + more), LIVE_BYTES).into();
    }

    pub fn heading(&self, mark: &str, style: ratatui::style::Style) -> Text {
        let verb = match self.tool.as_str() {
            "read_files" => "Read",
            "find_files" => "Find",
            "edit_file" => "Edit",
            "run_command" => "Run",
            "fetch_page" => "Fetch",
            "search_web" => "Search",
            "subagents" => "Subagent",
            "background_subagents" => "Background subagent",
            "background_command" => "Background command",
            "write_todo" => "Checklist",
            "ask_user" => "Question",
            "store_secret" => "Secret",
            other => other,
        };
        let title = text::brief(&self.title, LINE_BYTES);
        Text::new([piece(verb, BOLD), piece(format!(" {title}").trim_end(), PLAIN)]).after(mark, style)
    }

    /// A subagent's output is its own calls, a line each.
    pub fn running(&self, width: usize) -> Vec<Row> {
        // A progress bar redraws its line after a carriage return.
        let lines = self.output.lines().rev().take(LIVE_LINES).filter_map(|line| line.rsplit('\r').next());
        let mut rows: Vec<_> = lines.map(|line| output(line, DIM).clipped(width)).collect();
        rows.push(self.heading("◦ ", DIM).clipped(width));
        rows.reverse();
        rows
    }

    /// The little of a result that is worth the room. What was read is for the model.
    pub fn gist(&self, result: &str, is_error: bool) -> Vec<Text> {
        let tool = self.tool.as_str();
        let is_reading = ["read_", "find_", "fetch_", "search_"].iter().any(|verb| tool.starts_with(verb));
        if !is_error && (is_reading || matches!(tool, "run_skill" | "reasoning_guide" | "store_secret")) {
            return Vec::new();
        }
        let lines: Vec<_> = result.trim_end().lines().collect();
        let line =
            |line: &&str| output(&text::shorten(line, LINE_BYTES, "…"), if is_error { BAD } else { DIM });
        let Some(hidden @ 2..) = lines.len().checked_sub(RESULT_LINES) else {
            return lines.iter().map(line).collect();
        };
        // A command's verdict comes last.
        let head = if tool == "run_command" { 1 } else { RESULT_LINES };
        let [head, tail] = [&lines[..head], &lines[head + hidden..]].map(|part| part.iter().map(line));
        head.chain([more(hidden)]).chain(tail).collect()
    }
}

/// Behind a bar, so that it cannot pass for Errand's own words.
pub fn output(text: &str, style: ratatui::style::Style) -> Text {
    Text::styled(text, style).behind(piece("  │ ", DIM), piece("  │ ", DIM))
}

fn more(lines: usize) -> Text {
    Text::styled(format!("… {} more lines (ctrl+t)", text::grouped(lines as u64)), DIM).after("  ", PLAIN)
}

/// The rest of a long line is marked, so that it cannot pass for a line of its own.
pub fn diff(diff: &str) -> Vec<Text> {
    let line = |(style, line)| {
        Text::styled(line, style_of(style)).exact().behind(piece("  ", PLAIN), piece("  ↪", DIM))
    };
    describe::diff(diff).map(line).collect()
}

pub fn diff_gist(whole: &[Text]) -> Vec<Text> {
    match whole.len().checked_sub(DIFF_LINES) {
        Some(hidden @ 2..) => [&whole[..DIFF_LINES], &[more(hidden)]].concat(),
        _ => whole.to_vec(),
    }
}

pub fn todo(TodoItem { text, status }: &TodoItem) -> Text {
    let style = match status {
        TodoStatus::Pending => PLAIN,
        TodoStatus::InProgress => ACCENT.bold(),
        TodoStatus::Done => DIM,
    };
    Text::styled(text, style).after(&format!("  {} ", describe::todo_mark(*status)), style)
}
