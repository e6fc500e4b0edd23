//! Styled text, and fitting it to a width. Every row that is drawn is made here, with its control
//! characters spelled out, so that no text can steer the terminal.

use crate::frontends::describe;
use crate::text;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use std::borrow::Cow;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();
pub const ACCENT: Style = Style::new().fg(Color::Cyan);
pub const GOOD: Style = Style::new().fg(Color::Green);
pub const BAD: Style = Style::new().fg(Color::Red);
pub const WARNING: Style = Style::new().fg(Color::Yellow);

/// The least room that margins leave.
const MIN_ROOM: usize = 2;
const TAB: &str = "    ";

pub type Row = Line<'static>;
pub type Piece = Span<'static>;

pub fn piece(text: impl Into<String>, style: Style) -> Piece {
    Span::styled(text.into(), style)
}

pub fn style_of(style: describe::Style) -> Style {
    use describe::Style::*;
    match style {
        Plain => PLAIN,
        Bold => BOLD,
        Dim => DIM,
        Red => BAD,
        Green => GOOD,
        Yellow => WARNING,
    }
}

/// A paragraph. It may hold line feeds.
#[derive(Clone, Debug, Default)]
pub struct Text {
    /// The margin of its first row, and of the others.
    lead: Vec<Piece>,
    hang: Vec<Piece>,
    pieces: Vec<Piece>,
    /// Whether every space matters, as in code.
    is_exact: bool,
}

/// A grapheme, its style and its width.
type Glyph<'a> = (&'a str, Style, usize);

impl Text {
    pub fn new(pieces: impl IntoIterator<Item = Piece>) -> Self {
        Self { pieces: pieces.into_iter().collect(), ..Self::default() }
    }

    pub fn styled(text: impl Into<String>, style: Style) -> Self {
        Self::new([piece(text, style)])
    }

    pub fn exact(self) -> Self {
        Self { is_exact: true, ..self }
    }

    /// With a further margin on its left.
    pub fn behind(mut self, lead: Piece, hang: Piece) -> Self {
        self.lead.insert(0, lead);
        self.hang.insert(0, hang);
        self
    }

    pub fn after(self, mark: &str, style: Style) -> Self {
        self.behind(piece(mark, style), piece(" ".repeat(mark.width()), PLAIN))
    }

    /// Rows no wider than `width`.
    pub fn rows(&self, width: usize) -> Vec<Row> {
        self.wrap(width, false)
    }

    /// For the scrollback. Code and addresses with no margin are left for the terminal to wrap, so
    /// that they are copied whole.
    pub fn lasting_rows(&self, width: usize) -> Vec<Row> {
        self.wrap(width, self.hang.is_empty())
    }

    /// Its first row, ending in an ellipsis if there is more.
    pub fn clipped(self, width: usize) -> Row {
        let text = self.exact();
        if let [row] = &text.rows(width)[..] {
            return row.clone();
        }
        let mut row = text.rows(width.saturating_sub(1)).swap_remove(0);
        row.push_span(piece("…", DIM));
        row
    }

    fn wrap(&self, width: usize, may_overflow: bool) -> Vec<Row> {
        let keeps_tabs = may_overflow && self.is_exact;
        let shown: Vec<_> = self.pieces.iter().map(|piece| spelled_out(&piece.content, keeps_tabs)).collect();
        let glyphs: Vec<Glyph> = (shown.iter().zip(&self.pieces))
            .flat_map(|(text, piece)| text.graphemes(true).map(|glyph| (glyph, piece.style, glyph.width())))
            .collect();
        let mut rows = Vec::new();
        for mut rest in glyphs.split(|glyph| glyph.0 == "\n") {
            loop {
                let mut row = Row::from(if rows.is_empty() { &self.lead } else { &self.hang }.clone());
                while row.width() + MIN_ROOM > width && row.spans.pop().is_some() {}
                let (now, later) = rest.split_at(self.fitting(rest, width - row.width(), may_overflow));
                let spaces = now.iter().rev().take_while(|glyph| glyph.0 == " " && !self.is_exact).count();
                for run in now[..now.len() - spaces].chunk_by(|a, b| a.1 == b.1) {
                    row.push_span(piece(run.iter().map(|glyph| glyph.0).collect::<String>(), run[0].1));
                }
                rows.push(row);
                rest = &later[later.iter().take_while(|glyph| glyph.0 == " " && !self.is_exact).count()..];
                if rest.is_empty() {
                    break;
                }
            }
        }
        rows
    }

    /// How many of the glyphs go on a row with this much room: one at least.
    fn fitting(&self, glyphs: &[Glyph], room: usize, may_overflow: bool) -> usize {
        let mut used = 0;
        let overflows = |glyph: &Glyph| {
            used += glyph.2;
            used > room
        };
        let Some(full) = glyphs.iter().position(overflows).map(|full| full.max(1)) else {
            return glyphs.len();
        };
        // Chinese and Japanese have no spaces, and break between any two characters.
        let breaks = |at: &usize| {
            let Some([before, after]) = glyphs.get(at - 1..=*at) else { return true };
            !self.is_exact && (before.0 == " " || after.0 == " " || before.2 > 1 || after.2 > 1)
        };
        let first_word = glyphs.iter().take(full).position(|glyph| glyph.0 != " ").unwrap_or(0);
        let beyond = || (full..=glyphs.len()).take_while(|_| may_overflow).find(breaks);
        (first_word + 1..=full).rev().find(breaks).or_else(beyond).unwrap_or(full)
    }
}

/// Direction marks are allowed in a chat's prose, but here they could reorder a command.
fn spelled_out(text: &str, keeps_tabs: bool) -> Cow<'_, str> {
    let mut shown = text::printable(text);
    for mark in ['\u{61c}', '\u{200e}', '\u{200f}', '\u{2028}', '\u{2029}'] {
        if shown.contains(mark) {
            shown = shown.replace(mark, &mark.escape_default().to_string()).into();
        }
    }
    if keeps_tabs || !shown.contains('\t') { shown } else { shown.replace('\t', TAB).into() }
}

pub fn rows_of<'a>(texts: impl IntoIterator<Item = &'a Text>, width: usize) -> Vec<Row> {
    texts.into_iter().flat_map(|text| text.rows(width)).collect()
}

/// The last `count` of the rows.
pub fn last(mut rows: Vec<Row>, count: usize) -> Vec<Row> {
    rows.split_off(rows.len().saturating_sub(count))
}

/// Keys, each with what it does. A row ends between two of them where it can.
pub fn hints(hints: &[(&str, &str)], key_style: Style, width: usize) -> Vec<Text> {
    let mut rows: Vec<Row> = Vec::new();
    for (key, does) in hints {
        let hint = [piece(*key, key_style), piece(format!(" {does}"), DIM)];
        match rows.last_mut().filter(|row| row.width() + key.width() + does.width() + 4 <= width) {
            Some(row) => row.spans.extend([piece(" · ", DIM)].into_iter().chain(hint)),
            None => rows.push(hint.to_vec().into()),
        }
    }
    rows.into_iter().map(|row| Text::new(row.spans)).collect()
}

/// The `height` entries of a list, each a name and a remark, around the one that is selected.
pub fn menu(entries: &[(String, String)], selected: Option<usize>, width: usize, height: usize) -> Vec<Row> {
    let first = (selected.unwrap_or(0) + 1).saturating_sub(height);
    let shown = || entries.iter().enumerate().skip(first).take(height);
    let widest = |of: fn(&(String, String)) -> &String| shown().map(|(_, entry)| of(entry).width()).max();
    let [names, remarks] =
        [widest(|entry| &entry.0), widest(|entry| &entry.1)].map(Option::unwrap_or_default);
    let column = names.min(width.saturating_sub(4 + remarks.min(width / 2)));
    let row = |(index, (name, remark)): (usize, &(String, String))| {
        let (mark, style) = if Some(index) == selected { ("▸ ", ACCENT.bold()) } else { ("  ", PLAIN) };
        let mut name = Text::styled(name, style).clipped(column);
        if !remark.is_empty() {
            let gap = " ".repeat((column + 2).saturating_sub(name.width()));
            name.push_span(piece(gap + remark, DIM));
        }
        Text::new(name.spans).after(mark, style).clipped(width)
    };
    shown().map(row).collect()
}

/// The selection of a list of `count` after a step down or up, round its ends.
pub fn stepped(selected: Option<usize>, step: isize, count: usize) -> Option<usize> {
    let from = selected.map_or(if step > 0 { -1 } else { 0 }, |selected| selected as isize);
    (from + step).checked_rem_euclid(count as isize).map(|index| index as usize)
}
