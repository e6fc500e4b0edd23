//! A run's events as posts. Replaying the journal gives the same posts in the same slots.

use super::markdown::escape;
use super::questions::{self, Picks};
use super::readers::{Readers, Trouble};
use super::sheets::{Manner, Post, Sheets};
use crate::courier::Show;
use crate::protocol::*;
use crate::text;
use std::collections::BTreeMap;

const TITLE_BYTES: usize = 80;

#[derive(Default)]
pub struct Transcript {
    /// The record of the last reply, which names the slot of the next.
    replied: u64,
    /// The record of the last post. The progress message follows it down the chat.
    posted: u64,
    progress_slot: Option<String>,
    checklist: Vec<TodoItem>,
    /// The calls that are running, as ids and lines.
    calls: Vec<(String, String)>,
    /// The line of the call that ended last.
    last_call: Option<String>,
    finished_calls: usize,
    /// The last reply that was posted.
    said: String,
    started: bool,
    pub question: Option<Question>,
    pub readers: Readers,
    /// The last notice that was posted.
    noticed: String,
}

impl Transcript {
    pub fn hear(
        &mut self,
        event: &Event,
        show: Show,
        picks: &BTreeMap<QuestionId, Picks>,
        sheets: &mut Sheets,
    ) {
        let seq = event.seq.unwrap_or(self.posted);
        match &event.kind {
            EventKind::RunStarted { .. } | EventKind::Joined { .. } => self.started = true,
            // A subagent's, which are followed in its own session.
            EventKind::Question { .. } | EventKind::QuestionSettled { .. } if event.seq.is_none() => {}
            EventKind::Question { question } => {
                (self.question, self.posted) = (Some((**question).clone()), seq);
                self.ask(picks, None, sheets);
            }
            EventKind::QuestionSettled { settlement, .. } => self.ask(picks, Some(settlement), sheets),
            EventKind::RunEnded(outcome) => self.end(outcome, show, picks, sheets),
            _ if show < Show::Live => {}
            EventKind::TextDelta { text } => sheets.append(&self.reply_slot(), text),
            EventKind::Withdrawn => sheets.put(&self.reply_slot(), Post::default()),
            EventKind::AssistantMessage { text, calls, .. } => {
                if calls.is_empty() {
                    self.close_progress(sheets);
                }
                // Words on the way to a tool call are not worth a notification.
                sheets.put(&self.reply_slot(), Post { silent: !calls.is_empty(), ..Post::text(text) });
                self.replied = seq;
                if !text.trim().is_empty() {
                    (self.said, self.posted) = (text.clone(), seq);
                }
            }
            EventKind::Notice { text } => {
                let text = self.readers.tell(Trouble::Notice(text));
                if text != self.noticed {
                    sheets.put(&format!("n{seq}"), Post::text(format!("ℹ️ {}", escape(text))).silent());
                    (self.noticed, self.posted) = (text.into(), seq);
                }
            }
            EventKind::ToolStarted { call_id, tool, title } => {
                self.calls.push((call_id.clone(), format!("{tool} {}", text::brief(title, TITLE_BYTES))));
                self.show_progress(sheets);
            }
            EventKind::ToolResult { call_id, display, .. } => {
                let ended = self.calls.extract_if(.., |(id, _)| id == call_id).last();
                self.last_call = ended.map(|(_, line)| line).or(self.last_call.take());
                self.finished_calls += 1;
                if let Some(Display::Todo(items)) = display {
                    self.checklist.clone_from(items);
                }
                self.show_progress(sheets);
            }
            _ => {}
        }
    }

    fn reply_slot(&self) -> String {
        format!("r{}", self.replied)
    }

    /// Shows the open question as it stands, or how it was settled.
    pub fn ask(
        &mut self,
        picks: &BTreeMap<QuestionId, Picks>,
        settled: Option<&Settlement>,
        sheets: &mut Sheets,
    ) {
        let Some(question) = &self.question else { return };
        let picks = picks.get(&question.id).cloned().unwrap_or_default();
        for (slot, post) in questions::posts(question, &picks, settled) {
            sheets.put(&slot, post);
        }
        self.question.take_if(|_| settled.is_some());
    }

    fn checklist(&self) -> String {
        let line = |TodoItem { text, status }: &TodoItem| {
            let mark = match status {
                TodoStatus::Pending => "☐",
                TodoStatus::InProgress => "▶",
                TodoStatus::Done => "☑",
            };
            format!("{mark} {}", escape(&text::brief(text, 2 * TITLE_BYTES)))
        };
        self.checklist.iter().map(line).collect::<Vec<_>>().join("  \n")
    }

    fn show_progress(&mut self, sheets: &mut Sheets) {
        let slot = format!("p{}", self.posted);
        if let Some(above) = self.progress_slot.replace(slot.clone()).filter(|earlier| *earlier != slot) {
            sheets.put(&above, Post::default());
        }
        let step = self.finished_calls + self.calls.len();
        let line = match self.calls.last().map(|(_, line)| line).or(self.last_call.as_ref()) {
            // As code, so that a URL or a path in it does not become a link.
            Some(call) => format!("⏳ Step {step}: `{}`", text::printable(call.trim()).replace('`', "'")),
            None => format!("⏳ Step {step}"),
        };
        sheets
            .put(&slot, Post::text(format!("{}\n\n{line}", self.checklist())).silent().manner(Manner::Live));
    }

    /// The checklist stays, and the progress line goes.
    fn close_progress(&mut self, sheets: &mut Sheets) {
        if let Some(slot) = self.progress_slot.take() {
            sheets.put(&slot, Post::text(self.checklist()).silent());
        }
    }

    fn end(
        &mut self,
        outcome: &Outcome,
        show: Show,
        picks: &BTreeMap<QuestionId, Picks>,
        sheets: &mut Sheets,
    ) {
        self.ask(picks, Some(&Settlement::Withdrawn), sheets);
        if show == Show::Questions {
            return;
        }
        self.close_progress(sheets);
        let is_unsaid = outcome.status == RunStatus::Done && outcome.text != self.said;
        sheets.put(&self.reply_slot(), Post::text(if is_unsaid { outcome.text.as_str() } else { "" }));
        let last_word = match (outcome.status, &outcome.error, outcome.stopped) {
            (_, Some(error), _) => format!("⚠️ {}", escape(self.readers.tell(Trouble::Error(error)))),
            (_, _, Some(reason)) => format!("⚠️ The task stopped because {}.", reason.explain()),
            (RunStatus::Cancelled, ..) if self.started => "Stopped.".into(),
            (RunStatus::Done, ..) if outcome.text.trim().is_empty() => "Done.".into(),
            _ => return,
        };
        sheets.put("end", Post::text(last_word));
    }
}
