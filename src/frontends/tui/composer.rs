//! The text that is being typed, with its history and its long pastes.

use super::layout::*;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};
use unicode_width::UnicodeWidthStr;

/// A longer paste shows as a label.
const PASTE_BYTES: usize = 1000;
const PASTE_LINES: usize = 8;
const PROMPT: &str = "› ";

/// A column and a row.
pub type Position = (usize, usize);

pub struct Composer {
    area: TextArea<'static>,
    /// Each label, and what it stands for.
    pastes: Vec<(String, String)>,
    history: Vec<String>,
    /// How far back in the history it is, and what was typed before going there.
    recalled: Option<(usize, String)>,
    /// What was typed before a key put a command in its place.
    set_aside: Option<String>,
}

/// Terminals send a pasted line's end as a carriage return.
pub fn with_line_feeds(pasted: &str) -> String {
    pasted.replace("\r\n", "\n").replace('\r', "\n")
}

impl Composer {
    pub fn new() -> Self {
        let mut area = TextArea::default();
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_cursor_style(PLAIN);
        area.set_cursor_line_style(PLAIN);
        area.set_selection_style(PLAIN.reversed());
        Self { area, pastes: Vec::new(), history: Vec::new(), recalled: None, set_aside: None }
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    /// As it shows, with labels for its pastes.
    pub fn typed(&self) -> String {
        self.area.lines().join("\n")
    }

    /// The line that the cursor is in, up to the cursor.
    pub fn before_cursor(&self) -> String {
        let cursor = self.area.cursor();
        self.area.lines()[cursor.0].chars().take(cursor.1).collect()
    }

    /// Replaces `old`, which ends at the cursor.
    pub fn replace(&mut self, old: &str, new: &str) {
        let (cursor, count) = (self.area.cursor(), old.chars().count());
        self.area.cancel_selection();
        self.area.move_cursor(CursorMove::Jump(cursor.0 as u16, cursor.1.saturating_sub(count) as u16));
        self.area.delete_str(count);
        self.area.insert_str(new);
    }

    fn set(&mut self, text: &str) {
        self.area.clear();
        self.area.insert_str(text);
    }

    /// Puts `text` in its place, until that is sent or cleared.
    pub fn lend(&mut self, text: &str) {
        self.set_aside = self.set_aside.take().or_else(|| Some(self.typed()));
        self.set(text);
    }

    pub fn is_lent(&self) -> bool {
        self.set_aside.is_some()
    }

    pub fn clear(&mut self) {
        let earlier = self.set_aside.take().unwrap_or_default();
        self.recalled = None;
        self.set(&earlier);
    }

    /// Empties it, and gives the text with its pastes.
    pub fn take(&mut self) -> String {
        let typed = self.typed();
        self.clear();
        if !typed.trim().is_empty() && self.history.last() != Some(&typed) {
            self.history.push(typed.clone());
        }
        // The newest first: a paste may hold the text of a later label.
        self.pastes.iter().rev().fold(typed, |text, (label, pasted)| text.replace(label, pasted))
    }

    /// Puts what earlier terminals were told before what this one was.
    pub fn remember(&mut self, mut earlier: Vec<String>) {
        earlier.append(&mut self.history);
        earlier.dedup();
        self.history = earlier;
    }

    pub fn paste(&mut self, pasted: &str) {
        let pasted = with_line_feeds(pasted);
        let lines = pasted.lines().count();
        if pasted.len() <= PASTE_BYTES && lines <= PASTE_LINES {
            self.area.insert_str(pasted);
            return;
        }
        let size = if lines > 1 { format!("{lines} lines") } else { format!("{} bytes", pasted.len()) };
        let label = format!("[Paste {}: {size}]", self.pastes.len() + 1);
        self.area.insert_str(&label);
        self.pastes.push((label, pasted));
    }

    pub fn key(&mut self, key: KeyEvent) {
        let before = self.area.cursor();
        match (key.code, key.modifiers) {
            (KeyCode::Enter, _) | (KeyCode::Char('j'), KeyModifiers::CONTROL) => self.area.insert_newline(),
            (KeyCode::Char('u'), KeyModifiers::CONTROL) => drop(self.area.delete_line_by_head()),
            // Terminals send Ctrl+_ as Ctrl+7.
            (KeyCode::Char('_' | '7' | '/'), KeyModifiers::CONTROL) => drop(self.area.undo()),
            (KeyCode::Left, KeyModifiers::ALT) => self.area.move_cursor(CursorMove::WordBack),
            (KeyCode::Right, KeyModifiers::ALT) => self.area.move_cursor(CursorMove::WordForward),
            (KeyCode::Tab | KeyCode::BackTab, _) => {}
            _ => drop(self.area.input(key)),
        }
        if let Some(step) = step(key).filter(|_| self.area.cursor() == before) {
            self.recall(step);
        }
    }

    fn recall(&mut self, step: isize) {
        let (back, draft) = self.recalled.take().unwrap_or_else(|| (0, self.typed()));
        let wanted = back.saturating_add_signed(-step).min(self.history.len());
        if wanted != back {
            let text = self.history.get(self.history.len() - wanted).unwrap_or(&draft).clone();
            self.set(&text);
        }
        self.recalled = (wanted > 0).then_some((wanted, draft));
    }

    /// At most `height` rows, and where the cursor is in them.
    pub fn rows(&self, placeholder: &str, width: usize, height: usize) -> (Vec<Row>, Position) {
        let margin = PROMPT.width();
        if self.is_empty() {
            return (
                vec![Text::styled(placeholder, DIM).after(PROMPT, ACCENT.bold()).clipped(width)],
                (margin, 0),
            );
        }
        // The last column is for the cursor.
        let area = Rect::new(0, 0, width.saturating_sub(margin + 1).max(2) as u16, height.max(1) as u16);
        let mut buffer = Buffer::empty(area);
        self.area.render(area, &mut buffer);
        let cursor = self.area.screen_cursor();
        let row = cursor.row.saturating_sub(self.area.scroll_offset().0.into());
        let mut rows: Vec<_> = buffer.content.chunks(area.width.into()).map(pieces).collect();
        let used = rows.iter().rposition(|row| !row.is_empty()).unwrap_or(0).max(row) + 1;
        rows.truncate(used.max(self.area.lines().len()));
        let marks = std::iter::once(PROMPT).chain(std::iter::repeat("  "));
        let rows = rows.into_iter().zip(marks).map(|(row, mark)| Text::new(row).after(mark, ACCENT.bold()));
        (rows.map(|row| row.clipped(width)).collect(), (margin + cursor.col, row))
    }
}

/// Whether a key goes down or up a list.
pub fn step(key: KeyEvent) -> Option<isize> {
    match (key.code, key.modifiers) {
        (KeyCode::Down, KeyModifiers::NONE) | (KeyCode::Char('n'), KeyModifiers::CONTROL) => Some(1),
        (KeyCode::Up, KeyModifiers::NONE) | (KeyCode::Char('p'), KeyModifiers::CONTROL) => Some(-1),
        _ => None,
    }
}

/// The character that a key types.
pub fn character(key: KeyEvent) -> Option<char> {
    key.code.as_char().filter(|_| (key.modifiers - KeyModifiers::SHIFT).is_empty())
}

fn pieces(cells: &[ratatui::buffer::Cell]) -> Vec<Piece> {
    let end = cells.iter().rposition(|cell| cell.symbol() != " ").map_or(0, |last| last + 1);
    let (mut pieces, mut at) = (Vec::new(), 0);
    while let Some(cell) = cells[..end].get(at) {
        pieces.push(piece(cell.symbol(), PLAIN.add_modifier(cell.modifier)));
        at += cell.symbol().width().max(1);
    }
    pieces
}
