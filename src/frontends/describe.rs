//! How questions and runs read in a terminal: the same in `errand ask` and in the UI.

use crate::protocol::*;

pub const BROKE_OFF: &str = "(That reply broke off, and is discarded.)";

/// The values are the terminal's own codes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

pub fn wants_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// A question in full. The summary comes last, next to the prompt, where no length of diff can push
/// it off the screen.
pub fn question(question: &Question) -> Vec<(Style, String)> {
    let changes = question.body.diff().into_iter().flat_map(diff);
    changes.map(|(style, line)| (style, format!("  {line}"))).chain(asked(&question.body)).collect()
}

pub fn diff(diff: &str) -> impl Iterator<Item = (Style, &str)> {
    diff.lines().map(|line| match line.chars().next() {
        Some('+') => (Style::Green, line),
        Some('-') => (Style::Red, line),
        Some('@') => (Style::Dim, line),
        _ => (Style::Plain, line),
    })
}

/// A question less its diff.
pub fn asked(question: &QuestionBody) -> Vec<(Style, String)> {
    match question {
        QuestionBody::AskUser { questions } => {
            let line = |prompt: &Prompt| match prompt.options.is_empty() {
                true => (Style::Bold, prompt.question.clone()),
                false => (Style::Bold, format!("{} ({})", prompt.question, prompt.options.join(" / "))),
            };
            questions.iter().map(line).collect()
        }
        QuestionBody::Secret(SecretRequest { name, purpose, replaces }) => {
            let replacing = if *replaces { ", in place of the one that is stored" } else { "" };
            let asked = format!("Enter the secret {name}{replacing}. The model will not see it.");
            vec![(Style::Plain, purpose.clone()), (Style::Bold, asked)]
        }
        QuestionBody::Confirm(Confirmation { summary, details, .. }) => {
            let details = details.iter().flat_map(|detail| detail_lines(detail));
            std::iter::once((Style::Bold, summary.clone())).chain(details).collect()
        }
    }
}

/// Lines after the first are marked, so that none can pass for a detail of its own.
fn detail_lines(detail: &str) -> impl Iterator<Item = (Style, String)> {
    let margins = std::iter::once("  ").chain(std::iter::repeat("    : "));
    margins.zip(detail.split('\n')).map(|(margin, line)| (Style::Plain, format!("{margin}{line}")))
}

/// What a typed word decides of a confirmation.
pub fn decision(word: &str) -> Option<Decision> {
    Some(match word.trim().to_lowercase().as_str() {
        "y" | "yes" => Decision::Approve,
        "a" | "always" => Decision::Always,
        "n" | "no" => Decision::Deny,
        "c" | "cancel" => Decision::Cancel,
        _ => return None,
    })
}

pub fn todo_mark(status: TodoStatus) -> &'static str {
    match status {
        TodoStatus::Pending => "[ ]",
        TodoStatus::InProgress => "[>]",
        TodoStatus::Done => "[x]",
    }
}

/// Why a run that did not fail ended short of its task.
pub fn shortfall(outcome: &Outcome) -> Option<String> {
    match outcome.stopped {
        Some(reason) => Some(format!("The run stopped because {}.", reason.explain())),
        None => (outcome.status == RunStatus::Cancelled).then(|| "The run was cancelled.".into()),
    }
}
