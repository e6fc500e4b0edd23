//! One page of a text stream, and the note that says how to go on.

use super::stream::TextStream;
use crate::text;
use std::io::{self, Read};

/// Room for the longest note.
const NOTE_BYTES: usize = 112;
const NOT_UTF8: &str = "[\u{fffd} stands for bytes that are not valid UTF-8]";

/// Both count from 1. Columns are bytes of the text as it is shown.
#[derive(Clone, Copy)]
pub struct Position {
    pub line: u64,
    pub column: u64,
}

pub struct Page {
    from: Position,
    text: String,
    /// Whether the file goes on after `text`.
    more: bool,
    /// The file's size in words, for the note.
    pub extent: String,
}

pub fn count_lines(mut stream: TextStream<impl Read>) -> io::Result<u64> {
    let (mut ends, mut open_line) = (0, false);
    while let Some(chunk) = stream.next_chunk()? {
        ends += line_feeds(&chunk);
        open_line = chunk.chars().next_back().map_or(open_line, |last| last != '\n');
    }
    Ok(ends + u64::from(open_line))
}

impl Page {
    /// Reads at most `lines` lines and `bytes` bytes, and never holds much more than that.
    pub fn read(
        mut stream: TextStream<impl Read>,
        from: Position,
        lines: u64,
        bytes: usize,
    ) -> io::Result<Self> {
        let mut at = Position { line: 1, column: 1 };
        let mut text = String::new();
        let mut end = None;
        while end.is_none_or(|end| end == text.len())
            && text.len() <= bytes
            && let Some(chunk) = stream.next_chunk()?
        {
            text += if text.is_empty() { at.advance(&chunk, from) } else { &chunk };
            end = line_ends(&text).nth(usize::try_from(lines - 1).unwrap_or(usize::MAX));
        }
        if text.is_empty() && (at.line, at.column) != (1, 1) {
            let last = at.line - u64::from(at.column == 1);
            return Err(io::Error::other(format!("nothing there: the file ends with line {last}")));
        }
        let end = text.floor_char_boundary(end.unwrap_or(bytes).min(bytes));
        let more = end < text.len();
        text.truncate(end);
        Ok(Self { from: at, text, more, extent: String::new() })
    }

    pub fn wanted_bytes(&self) -> usize {
        let has_note = self.more || self.text.is_empty();
        self.text.len() + if has_note { NOTE_BYTES } else { 0 } + self.warning_bytes()
    }

    /// The text in at most `room` bytes: whole lines, unless even the first does not fit.
    pub fn render(&self, room: usize) -> String {
        if self.text.is_empty() {
            return "[empty file]".into();
        }
        let mut page = self.text.clone();
        let mut note = None;
        if self.more || self.wanted_bytes() > room {
            let fits = text::head(&self.text, room.saturating_sub(NOTE_BYTES + self.warning_bytes()));
            page.truncate(line_ends(fits).next_back().unwrap_or(fits.len()));
            let Position { line, column } = self.from;
            let next = match line_feeds(&page) {
                0 => format!("offset={line} column={}", column + page.len() as u64),
                lines => format!("offset={}", line + lines),
            };
            note = Some(format!("[File has {}. Continue with {next}]", self.extent));
        }
        let warning = page.contains('\u{fffd}').then_some(NOT_UTF8);
        for line in warning.into_iter().chain(note.as_deref()) {
            super::end_line(&mut page);
            page += line;
        }
        page
    }

    fn warning_bytes(&self) -> usize {
        if self.text.contains('\u{fffd}') { NOT_UTF8.len() + 1 } else { 0 }
    }
}

impl Position {
    /// Moves through `chunk` towards `goal`, and returns what lies beyond. A column past the end of
    /// its line stops at that end.
    fn advance<'a>(&mut self, mut chunk: &'a str, goal: Self) -> &'a str {
        if self.line < goal.line {
            let passed = line_feeds(chunk).min(goal.line - self.line);
            self.line += passed;
            let arrived = self.line == goal.line;
            let end = if arrived {
                line_ends(chunk).nth(passed as usize - 1)
            } else {
                line_ends(chunk).next_back()
            };
            if let Some(end) = end {
                self.column = 1;
                chunk = chunk.split_at(end).1;
            }
            if !arrived {
                self.column += chunk.len() as u64;
                return "";
            }
        }
        let line = chunk.split('\n').next().unwrap_or_default();
        let skipped =
            text::head(line, usize::try_from(goal.column - self.column).unwrap_or(usize::MAX)).len();
        self.column += skipped as u64;
        chunk.split_at(skipped).1
    }
}

/// The offset just past each line feed.
fn line_ends(text: &str) -> impl DoubleEndedIterator<Item = usize> {
    memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1)
}

/// Several times faster than counting `line_ends`.
fn line_feeds(text: &str) -> u64 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64
}
