//! All that the command line prints. Text from a model or a tool passes through
//! [`text::printable`] on its way to a terminal, so that it cannot disguise a confirmation.

use super::client::ERROR_PREFIX;
use crate::frontends::describe::{self, Style};
use crate::protocol::*;
use crate::text;
use std::io::{IsTerminal, Write, stderr, stdout};

/// How many lines of a command's output are shown as it runs.
const LIVE_LINES: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    Text,
    Json,
}

impl Output {
    pub fn of(json: bool) -> Self {
        if json { Self::Json } else { Self::Text }
    }
}

/// Writes to stderr. A closed pipe is no reason to leave a run.
fn show(style: Style, text: &str) {
    let text = text::printable(text);
    let colour = stderr().is_terminal() && describe::wants_colour();
    let styled = if colour { format!("\x1b[{}m{text}\x1b[0m", style as u8) } else { text.into() };
    let _ = stderr().write_all(styled.as_bytes());
}

/// Writes to stdout: exactly, unless it is a terminal.
pub fn print(text: &str) {
    let mut out = stdout().lock();
    let text = if out.is_terminal() { text::printable(text) } else { text.into() };
    let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
}

pub fn print_json(value: &impl serde::Serialize) {
    print(&(serde_json::to_string(value).expect("it was read from JSON") + "\n"));
}

pub fn error(message: &str) {
    show(Style::Red, &format!("{ERROR_PREFIX}{message}\n"));
}

pub fn prompt(text: &str) {
    show(Style::Bold, text);
}

pub fn describe_prompt(prompt: &Prompt) -> String {
    let options: String =
        prompt.options.iter().zip(1..).map(|(option, number)| format!("  {number}. {option}\n")).collect();
    let how = match (options.is_empty(), prompt.multiple) {
        (true, _) => "Answer",
        (false, false) => "A number, or your own answer",
        (false, true) => "Numbers, or your own answer",
    };
    format!("{}\n{options}{how}: ", prompt.question)
}

pub fn print_question(question: &Question) {
    print(&format!("{} (session {}, from {})\n", question.id, question.session_id, question.origin));
    describe::question(question).iter().for_each(|(_, line)| print(&format!("  {line}\n")));
}

pub fn how_to_answer(question: &Question) -> String {
    match question.body {
        QuestionBody::Confirm(_) => format!("errand pending approve {}  (or always, deny)", question.id),
        QuestionBody::AskUser { .. } => format!("errand pending answer {} ANSWER...", question.id),
        QuestionBody::Secret(_) => format!("errand pending secret {}  (or deny)", question.id),
    }
}

/// A run's progress.
pub struct Screen {
    output: Output,
    /// Only a terminal gets text as it arrives. A pipe cannot take back a reply that was withdrawn
    /// or turned out to precede tool calls, so it gets the answer alone.
    streams: bool,
    /// What has been streamed of the current reply.
    streamed: String,
    /// The last reply was shown in full.
    answered: bool,
    mid_line: bool,
    live_lines: usize,
}

impl Screen {
    pub fn new(output: Output) -> Self {
        let streams = output == Output::Text && stdout().is_terminal();
        Self { output, streams, streamed: String::new(), answered: false, mid_line: false, live_lines: 0 }
    }

    fn line(&mut self, style: Style, text: &str) {
        self.end_line();
        show(style, &format!("{text}\n"));
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.mid_line) {
            if self.streamed.is_empty() { show(Style::Plain, "\n") } else { print("\n") }
        }
    }

    pub fn note(&mut self, text: &str) {
        self.line(Style::Yellow, text);
    }

    pub fn event(&mut self, event: &EventKind) {
        match event {
            EventKind::TextDelta { text } if self.streams => self.stream(text),
            EventKind::AssistantMessage { text, calls, .. } => {
                if self.streams {
                    let rest = text.strip_prefix(&self.streamed);
                    rest.is_none().then(|| self.end_line());
                    self.stream(rest.unwrap_or(text));
                    self.end_line();
                } else if !calls.is_empty() && !text.trim().is_empty() {
                    self.line(Style::Plain, text.trim());
                }
                (self.answered, self.streamed) = (self.streams, String::new());
            }
            EventKind::Withdrawn if !self.streamed.is_empty() => {
                self.note(describe::BROKE_OFF);
                self.streamed.clear();
            }
            EventKind::Skill { name } => self.line(Style::Dim, &format!("Using the skill {name}")),
            EventKind::Joined { .. } => self.line(Style::Dim, "The message joined the run in progress."),
            EventKind::Notice { text } => self.note(text),
            EventKind::ToolStarted { tool, title, .. } => {
                self.live_lines = 0;
                self.line(Style::Dim, format!("> {tool} {title}").trim_end());
            }
            EventKind::ToolOutput { text, .. } => self.live_output(text),
            EventKind::ToolResult { display: Some(Display::Todo(items)), .. } => {
                items.iter().for_each(|item| self.todo(item))
            }
            EventKind::ToolResult { tool, text, is_error: true, .. } => {
                let mut lines = text.trim().lines();
                let reason =
                    if std::mem::take(&mut self.live_lines) > 0 { lines.next_back() } else { lines.next() };
                self.line(Style::Red, &format!("  {tool}: {}", text::brief(reason.unwrap_or_default(), 200)));
            }
            _ => {}
        }
    }

    fn stream(&mut self, text: &str) {
        if self.streamed.is_empty() {
            self.end_line();
        }
        if !text.is_empty() {
            print(text);
            self.streamed += text;
            self.mid_line = !text.ends_with('\n');
        }
    }

    /// Behind a bar, so that it cannot pass for Errand's own words.
    fn live_output(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            self.live_lines += usize::from(!self.mid_line);
            if self.live_lines > LIVE_LINES {
                if self.live_lines == LIVE_LINES + 1 {
                    self.line(Style::Dim, "  | ...");
                }
                continue;
            }
            show(Style::Dim, &format!("{}{}", if self.mid_line { "" } else { "  | " }, piece));
            self.mid_line = !piece.ends_with('\n');
        }
    }

    fn todo(&mut self, item: &TodoItem) {
        self.line(Style::Plain, &format!("  {} {}", describe::todo_mark(item.status), item.text));
    }

    /// What precedes the prompt. An `ask_user` question is all in its prompts.
    pub fn question(&mut self, question: &Question) {
        self.line(Style::Plain, "");
        if let QuestionBody::Confirm(_) | QuestionBody::Secret(_) = question.body {
            describe::question(question).iter().for_each(|(style, line)| self.line(*style, line));
        }
    }

    /// The run waits on a question that cannot be asked here. Its id goes to stdout, for scripts.
    pub fn waiting(&mut self, run: &RunView) {
        for question in &run.pending {
            describe::question(question).iter().for_each(|(style, line)| self.line(*style, line));
            self.note(&format!("This waits for your answer: {}", how_to_answer(question)));
            if self.output == Output::Text {
                print(&format!("{}\n", question.id));
            }
        }
        if self.output == Output::Json {
            print_json(run);
        }
    }

    pub fn finish(&mut self, run: &RunView) {
        self.end_line();
        let Outcome { status, text, error, .. } = &run.outcome;
        match self.output {
            Output::Json => print_json(run),
            Output::Text if *status == RunStatus::Done && !self.answered => {
                print(&format!("{}\n", text.trim_end()))
            }
            Output::Text => {}
        }
        match (error, describe::shortfall(&run.outcome)) {
            (Some(failure), _) => self::error(&failure.message),
            (None, Some(shortfall)) => self.note(&shortfall),
            (None, None) => {}
        }
    }
}
