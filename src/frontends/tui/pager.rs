//! The transcript with the focus: all of it, unfolded, on a screen of its own.

use super::layout::*;
use crossterm::event::{KeyCode, KeyEvent};

#[derive(Default)]
pub struct Pager {
    /// As they were when it opened, or when the width last changed.
    rows: Vec<Row>,
    width: usize,
    page: usize,
    /// How many rows lie below the screen.
    below: usize,
}

impl Pager {
    pub fn key(&mut self, key: KeyEvent) {
        self.below = match key.code {
            KeyCode::Up | KeyCode::Char('k') => self.below + 1,
            KeyCode::Down | KeyCode::Char('j') => self.below.saturating_sub(1),
            KeyCode::PageUp | KeyCode::Char('b') => self.below + self.page,
            KeyCode::PageDown | KeyCode::Char(' ' | 'f') => self.below.saturating_sub(self.page),
            KeyCode::Home | KeyCode::Char('g') => self.rows.len(),
            KeyCode::End | KeyCode::Char('G') => 0,
            _ => self.below,
        }
        .min(self.rows.len().saturating_sub(self.page));
    }

    pub fn rows(
        &mut self,
        all: impl FnOnce() -> Vec<Row>,
        news: &str,
        width: usize,
        height: usize,
    ) -> Vec<Row> {
        if std::mem::replace(&mut self.width, width) != width {
            self.rows = all();
        }
        self.page = height.saturating_sub(1);
        self.below = self.below.min(self.rows.len().saturating_sub(self.page));
        let end = self.rows.len() - self.below;
        let mut rows = self.rows[end.saturating_sub(self.page)..end].to_vec();
        rows.resize(self.page, Row::default());
        let keys = [("↑↓", "scroll"), ("shift+p", "directory"), ("s", "conversations"), ("esc", "back")];
        let place =
            format!(" {} {end}/{} ", if news.is_empty() { "Transcript" } else { news }, self.rows.len());
        let keys = hints(&keys, PLAIN, usize::MAX).remove(0);
        rows.push(keys.after(" ", PLAIN).after(&place, PLAIN.reversed()).clipped(width));
        rows
    }
}
