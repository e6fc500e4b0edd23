//! Markdown as chat messages: parsed once, written in the platform's own form, and cut to size.

mod discord;
mod document;
mod links;
mod parse;
mod table;
mod telegram;

pub use crate::text::escape_markdown as escape;

use crate::text::printable;
use document::{Document, Kind, Piece};
use std::ops::Range;
use unicode_segmentation::UnicodeSegmentation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    TelegramHtml,
    Discord,
}

impl Dialect {
    /// The longest message, in UTF-16 units. Discord counts code points, which are never more.
    pub fn limit(self) -> usize {
        match self {
            Self::TelegramHtml => 4096,
            Self::Discord => 2000,
        }
    }
}

/// One message. Both forms are within the platform's limits, and neither is blank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub markup: String,
    /// What to send if the platform refuses `markup`.
    pub plain: String,
}

/// The messages that show `markdown`: none if it shows nothing. Where a part ends depends only on
/// the text that could fit in it, so earlier parts stay as they are while more blocks are appended.
pub fn split(markdown: &str, dialect: Dialect) -> Vec<Part> {
    let document = Document::new(parse::runs(markdown, dialect));
    let mut parts = Vec::new();
    let mut start = 0;
    while start < document.len() {
        let (end, part) = next_part(&document, start, dialect);
        if !part.plain.chars().all(is_blank) {
            parts.push(part);
        }
        start = end;
    }
    parts
}

/// A fenced block that shows exactly `text`, with control characters spelled out. It must begin a
/// line, and it ends one.
pub fn code_block(text: &str, language: &str) -> String {
    let text = printable(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let text = text.strip_suffix('\n').unwrap_or(&text);
    format!("{fence}{}\n{text}\n{fence}\n", parse::language(language))
}

/// The part that begins at `start`, and where it ends.
fn next_part(document: &Document, start: usize, dialect: Dialect) -> (usize, Part) {
    let render = |end: usize| Some((end, render(document, start..end, dialect)?));
    let window = document.window(start, dialect.limit() + 1);
    if start + window.len() == document.len()
        && let Some(rest) = render(document.len())
    {
        return rest;
    }
    let last_that_fits = |boundaries: &mut dyn Iterator<Item = usize>| {
        let mut cuts: Vec<_> = boundaries.filter(|&at| at > 0 && document.may_cut(start + at)).collect();
        cuts.truncate(cuts.partition_point(|at| render(start + at).is_some()));
        let near = &cuts[cuts.len() / 2..];
        let after = |gap: &str| near.iter().rfind(|&&at| window.split_at(at).0.ends_with(gap));
        let gaps = ["\n\n", "\n", "。", " "].into_iter().filter_map(after);
        gaps.chain(cuts.iter().rev()).find_map(|at| render(start + at))
    };
    last_that_fits(&mut window.grapheme_indices(true).map(|(at, _)| at))
        // A pile of combining marks can be one grapheme and longer than a message.
        .or_else(|| last_that_fits(&mut window.char_indices().map(|(at, _)| at)))
        .expect("a character fits in a message, and so does a link after a list marker")
}

/// `range` as one message, unless it is too much for one.
fn render(document: &Document, range: Range<usize>, dialect: Dialect) -> Option<Part> {
    let pieces = document.pieces(range);
    let markup = match dialect {
        Dialect::TelegramHtml => telegram::write(&pieces)?,
        Dialect::Discord => discord::write(&pieces)?,
    };
    let plain = plain(&pieces, dialect);
    (units(&plain) <= dialect.limit()).then_some(Part { markup, plain })
}

fn plain(pieces: &[Piece], dialect: Dialect) -> String {
    let mut plain = String::new();
    for Piece { text, style } in pieces {
        plain += text;
        if let Kind::Link(url) = &style.kind {
            plain += &format!(" ({url})");
        }
    }
    match dialect {
        Dialect::TelegramHtml => telegram::without_mentions(&plain),
        Dialect::Discord => discord::without_mentions(&plain),
    }
}

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

/// A message of nothing but these is refused as empty.
fn is_blank(c: char) -> bool {
    c.is_whitespace()
        || matches!(c, '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{2800}' | '\u{3164}')
        || matches!(
            c,
            '\u{30a}' | '\u{333}' | '\u{33f}' | '\u{feff}' | '\u{fffc}' | '\u{e0000}'..='\u{e007f}'
        )
}
