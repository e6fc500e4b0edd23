//! A session's events as what is finished, for the scrollback, and what is still going on.

use super::calls::{self, Call};
use super::layout::*;
use super::markdown;
use super::stream::{BrokeOff, Part, Stream};
use crate::frontends::describe;
use crate::protocol::{self, *};
use crate::text;
use ratatui::style::Style;
use std::collections::VecDeque;

/// How many entries are kept for the transcript view, once they are in the scrollback.
const KEPT: usize = 20_000;
/// How much of a person's message shows outside the transcript view.
const MESSAGE_BYTES: usize = 2000;
const THOUGHT_BYTES: usize = 400;

enum Entry {
    Markdown(Part),
    Text(Vec<Text>),
    /// For the scrollback, and for the transcript view.
    Folded(Vec<Text>, Vec<Text>),
}

pub struct Run {
    id: RunId,
    pub since: Millis,
}

#[derive(Default)]
pub struct Transcript {
    entries: VecDeque<Entry>,
    printed: usize,
    pub going: Going,
}

/// What is known only of the session that is shown now.
#[derive(Default)]
pub struct Going {
    pub run: Option<Run>,
    pub last_ended: Option<RunId>,
    reply: Stream,
    /// The end of the model's reasoning, until it says something.
    thought: String,
    calls: Vec<Call>,
    /// Messages that are stored, and wait to start a run or to join one.
    waiting: Vec<(RunId, Entry, String)>,
    /// It is printed once it is done, or when its run ends.
    checklist: Vec<TodoItem>,
    /// The open questions that the session has told of.
    pub asked: Vec<Question>,
    /// The call whose diff its confirmation has shown.
    diffed: Option<String>,
    pub model: Option<ModelName>,
    /// The size of the conversation, in tokens.
    pub context: u64,
}

impl Entry {
    fn rows(&self, width: usize, is_whole: bool) -> Vec<Row> {
        let rows = |texts: &[Text]| {
            let rows = |text: &Text| if is_whole { text.rows(width) } else { text.lasting_rows(width) };
            texts.iter().flat_map(rows).collect()
        };
        match self {
            Self::Markdown(Part { source, seam }) => rows(&markdown::render(source, *seam, width)),
            Self::Text(texts) => rows(texts),
            Self::Folded(gist, whole) => rows(if is_whole { whole } else { gist }),
        }
    }
}

/// After an empty line.
fn block(texts: impl IntoIterator<Item = Text>) -> Vec<Text> {
    std::iter::once(Text::default()).chain(texts).collect()
}

fn message(text: &str) -> Vec<Text> {
    block([Text::styled(text.trim_end(), BOLD).after("› ", ACCENT.bold())])
}

impl Transcript {
    pub fn print(&mut self, texts: impl IntoIterator<Item = Text>) {
        self.entries.push_back(Entry::Text(block(texts)));
    }

    pub fn note(&mut self, text: &str, style: Style) {
        self.print([Text::styled(text, style).after("! ", style)]);
    }

    pub fn command(&mut self, line: &str, reply: String) {
        self.entries.push_back(Entry::Text(message(line)));
        self.markdown(reply);
    }

    fn markdown(&mut self, source: String) {
        self.entries.push_back(Entry::Markdown(Part { source, ..Part::default() }));
    }

    pub fn take(&mut self, event: &Event) {
        use EventKind::*;
        let going = &mut self.going;
        // A part of the past may begin in the middle of a run.
        if let RunStarted { .. } | AssistantMessage { .. } | ToolResult { .. } | Question { .. } = event.kind
        {
            going.run.take_if(|run| run.id != event.run_id && matches!(event.kind, RunStarted { .. }));
            going.run.get_or_insert(Run { id: event.run_id.clone(), since: event.at });
        }
        match &event.kind {
            UserMessage { text, attachments, author } => {
                let author = author.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
                let files: String = attachments.iter().map(|name| format!("\n[{name}]")).collect();
                let whole = format!("{author}{text}{files}");
                let gist = message(&text::shorten(&whole, MESSAGE_BYTES, "\n…\n"));
                let brief = text::brief(&whole, 300);
                going.waiting.push((event.run_id.clone(), Entry::Folded(gist, message(&whole)), brief));
            }
            RunStarted { .. } | Joined { .. } => self.admit(&event.run_id),
            Skill { name } => self.print([Text::styled(format!("Using the skill {name}"), DIM)]),
            ModelSelected { model, .. } => going.model = Some(model.clone()),
            ReasoningDelta { text } => {
                going.thought = text::tail(&(std::mem::take(&mut going.thought) + text), THOUGHT_BYTES).into()
            }
            TextDelta { text } => self.streamed(|reply| reply.push(text)),
            Withdrawn => self.withdraw(),
            AssistantMessage { text, reasoning, calls, model, usage } => {
                going.calls = calls.iter().map(Call::new).collect();
                going.model = Some(model.clone());
                going.context = Some(usage.tokens()).filter(|tokens| *tokens > 0).unwrap_or(going.context);
                if !reasoning.trim().is_empty() {
                    let thought = Text::styled(reasoning.trim(), DIM.italic()).after("Reasoning: ", DIM);
                    self.entries.push_back(Entry::Folded(Vec::new(), block([thought])));
                }
                self.streamed(|reply| reply.replace_with(text));
                self.end_reply();
            }
            ToolStarted { call_id, title, .. } => self.call(call_id).into_iter().for_each(|call| {
                call.has_started = true;
                call.title = title.clone();
            }),
            ToolOutput { call_id, text } => self.call(call_id).into_iter().for_each(|call| call.hear(text)),
            ToolResult { call_id, tool, text, is_error, display } => {
                let known = going.calls.extract_if(.., |call| call.id == *call_id).next();
                let unknown =
                    || CallView { id: call_id.clone(), tool: tool.clone(), arguments: String::new() };
                self.result(
                    known.unwrap_or_else(|| Call::new(&unknown())),
                    text,
                    *is_error,
                    display.as_ref(),
                );
            }
            Question { question } => {
                going.asked.retain(|asked| asked.id != question.id);
                going.asked.push((**question).clone());
            }
            QuestionSettled { question_id, settlement } => self.settled(question_id, settlement),
            Notice { text } => {
                self.streamed(Stream::drop_if_withdrawn);
                self.note(text, WARNING);
            }
            ScheduleResult { text, .. } => self.markdown(text.clone()),
            RunEnded(outcome) => self.ended(&event.run_id, outcome),
        }
    }

    /// That a call has started is not stored, so one that has no result counts as running.
    pub fn recount(&mut self, past: &[Event]) {
        past.iter().for_each(|event| self.take(event));
        self.going.calls.iter_mut().for_each(|call| call.has_started = true);
    }

    pub fn withdraw(&mut self) {
        self.going.reply.withdraw();
        self.going.thought.clear();
    }

    /// Puts a question's diff into the scrollback, where all of it can be read.
    pub fn show_diff(&mut self, question: &Question) {
        let Some(diff) = question.body.diff().filter(|diff| !diff.is_empty()) else { return };
        self.going.diffed = question.subagent.is_none().then(|| question.call_id.clone());
        self.print(calls::diff(diff));
    }

    fn call(&mut self, id: &str) -> Option<&mut Call> {
        self.going.calls.iter_mut().find(|call| call.id == id)
    }

    fn admit(&mut self, id: &RunId) {
        self.entries.extend(self.going.waiting.extract_if(.., |waiting| waiting.0 == *id).map(|it| it.1));
    }

    fn streamed(&mut self, change: impl FnOnce(&mut Stream) -> Option<BrokeOff>) {
        if change(&mut self.going.reply).is_some() {
            self.note(describe::BROKE_OFF, WARNING);
        }
    }

    fn end_reply(&mut self) {
        self.going.thought.clear();
        self.entries.push_back(Entry::Markdown(std::mem::take(&mut self.going.reply).tail));
    }

    fn result(&mut self, call: Call, text: &str, is_error: bool, display: Option<&Display>) {
        let heading = if is_error { call.heading("✗ ", BAD) } else { call.heading("• ", GOOD) };
        let under = |texts: Vec<Text>| block(std::iter::once(heading.clone()).chain(texts));
        let was_diffed = self.going.diffed.take_if(|id| *id == call.id).is_some();
        self.entries.push_back(match display.filter(|_| !is_error) {
            Some(Display::Todo(items)) => {
                let is_done = items.iter().all(|item| item.status == TodoStatus::Done);
                self.going.checklist = if is_done { Vec::new() } else { items.clone() };
                let list = under(items.iter().map(calls::todo).collect());
                if is_done { Entry::Text(list) } else { Entry::Folded(Vec::new(), list) }
            }
            Some(Display::Diff(_)) if was_diffed => Entry::Text(under(call.gist(text, false))),
            Some(Display::Diff(diff)) => {
                let whole = calls::diff(diff);
                Entry::Folded(under(calls::diff_gist(&whole)), under(whole))
            }
            Some(Display::File(_)) | None => {
                let whole = calls::output(text.trim_end(), PLAIN).exact();
                Entry::Folded(under(call.gist(text, is_error)), under(vec![whole]))
            }
        });
    }

    /// What a denial or an answer came to is in the call's result. A grant is not.
    fn settled(&mut self, id: &QuestionId, settlement: &Settlement) {
        let asked = self.going.asked.extract_if(.., |asked| asked.id == *id).next();
        match (asked, settlement) {
            (_, Settlement::Granted { grant }) => {
                self.note(&format!("From now on, this runs unasked in {}.", grant.dir), DIM)
            }
            (
                Some(protocol::Question {
                    call_id,
                    body: QuestionBody::AskUser { questions },
                    subagent: None,
                    ..
                }),
                _,
            ) => {
                let asked: Vec<_> = questions.iter().map(|prompt| prompt.question.as_str()).collect();
                self.call(&call_id).into_iter().for_each(|call| call.title = asked.join(" "));
            }
            _ => {}
        }
    }

    fn ended(&mut self, id: &RunId, outcome: &Outcome) {
        self.admit(id);
        self.going.last_ended = Some(id.clone());
        if self.going.run.take_if(|run| run.id == *id).is_some() {
            self.streamed(Stream::drop_if_withdrawn);
            self.end_reply();
            self.going.calls.clear();
            let checklist = std::mem::take(&mut self.going.checklist);
            if !checklist.is_empty() {
                let heading = Text::styled("Checklist, unfinished", BOLD).after("• ", DIM);
                self.print(std::iter::once(heading).chain(checklist.iter().map(calls::todo)));
            }
        }
        match (&outcome.error, describe::shortfall(outcome)) {
            (Some(error), _) => self.note(&error.message, BAD),
            (None, Some(shortfall)) => self.note(&shortfall, WARNING),
            (None, None) => {}
        }
    }

    /// The rows that have been finished since this was last called.
    pub fn finished(&mut self, width: usize) -> Vec<Row> {
        self.entries.extend(std::iter::from_fn(|| self.going.reply.cut()).map(Entry::Markdown));
        let rows = self.entries.range(self.printed..).flat_map(|entry| entry.rows(width, false)).collect();
        self.entries.drain(..self.entries.len().saturating_sub(KEPT));
        self.printed = self.entries.len();
        rows
    }

    /// Has about the last `height` rows count as not printed.
    pub fn rewind(&mut self, width: usize, height: usize) {
        let mut rows = 0;
        while rows < height && self.printed > 0 {
            self.printed -= 1;
            rows += self.entries[self.printed].rows(width, false).len();
        }
    }

    /// Everything, with nothing folded.
    pub fn whole(&self, width: usize) -> Vec<Row> {
        let tail = Entry::Markdown(self.going.reply.tail.clone());
        self.entries.iter().chain([&tail]).flat_map(|entry| entry.rows(width, true)).collect()
    }
}

impl Going {
    pub fn is_busy(&self) -> bool {
        self.run.is_some() || !self.waiting.is_empty()
    }

    /// The end of the reply that is arriving, or the calls that are running.
    pub fn work(&self, width: usize, height: usize) -> Vec<Row> {
        let texts = markdown::render(&self.reply.tail.source, self.reply.tail.seam, width);
        let mut rows = rows_of(&texts[texts.len().saturating_sub(height)..], width);
        let running: Vec<_> = self.calls.iter().filter(|call| call.has_started).collect();
        rows.extend(running.first().map(|_| Row::default()));
        rows.extend(running.iter().flat_map(|call| call.running(width)));
        last(rows, height)
    }

    /// What the model is doing, and the line of its reasoning that it has got to.
    pub fn activity(&self) -> (&'static str, &str) {
        match self.thought.trim_end().lines().next_back().filter(|_| self.reply.is_empty()) {
            Some(line) => ("Thinking", line),
            None => ("Working", ""),
        }
    }

    /// The items around the first that is not done.
    pub fn checklist(&self, width: usize, height: usize) -> Vec<Row> {
        let next = self.checklist.iter().take_while(|item| item.status == TodoStatus::Done).count();
        let first = next.saturating_sub(1).min(self.checklist.len().saturating_sub(height));
        self.checklist.iter().skip(first).take(height).map(|item| calls::todo(item).clipped(width)).collect()
    }

    pub fn waiting(&self) -> impl Iterator<Item = &str> {
        self.waiting.iter().map(|waiting| waiting.2.as_str())
    }
}
