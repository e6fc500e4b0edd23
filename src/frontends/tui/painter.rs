//! A screen as the bytes that draw it.
//!
//! Finished rows are printed as any program's are, so the terminal scrolls and keeps them. The live
//! rows follow, and are found again by moving up from the cursor. Ratatui's inline viewport is not
//! used: its height is fixed, and it waits for the terminal to report the cursor's position.

use super::composer::Position;
use super::layout::Row;
use crossterm::Command;
use crossterm::cursor::{Hide, MoveDown, MoveTo, MoveToColumn, MoveUp, Show};
use crossterm::style::{ContentStyle, PrintStyledContent};
use crossterm::terminal::{self, Clear, ClearType};
use ratatui::backend::IntoCrossterm;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Place {
    /// After what has been printed.
    #[default]
    Inline,
    /// Likewise, on a cleared screen.
    Afresh,
    /// On the alternate screen.
    Apart,
}

#[derive(Default)]
pub struct Screen {
    /// To be printed once.
    pub finished: Vec<Row>,
    /// They fit on the screen, and replace the live rows before them.
    pub live: Vec<Row>,
    pub cursor: Option<Position>,
    pub place: Place,
}

#[derive(Clone, Copy)]
pub struct Traits {
    pub has_colour: bool,
    /// Whether the terminal wraps its rows anew when its width changes.
    pub reflows: bool,
}

pub struct Painter {
    traits: Traits,
    shown: Vec<Row>,
    cursor: Position,
    size: (usize, usize),
    pub is_apart: bool,
    out: String,
}

impl Painter {
    pub fn new(traits: Traits) -> Self {
        Self { traits, shown: Vec::new(), cursor: (0, 0), size: (0, 0), is_apart: false, out: String::new() }
    }

    pub fn paint(&mut self, screen: Screen, size: (usize, usize)) -> String {
        self.put(terminal::BeginSynchronizedUpdate);
        self.put(Hide);
        let is_apart = screen.place == Place::Apart;
        let is_moving = std::mem::replace(&mut self.is_apart, is_apart) != is_apart;
        match (is_moving, is_apart) {
            (false, true) => self.put(MoveTo(0, 0)),
            (true, false) => self.put(terminal::LeaveAlternateScreen),
            _ => self.up(self.rows_above(size.0)),
        }
        if screen.place == Place::Afresh {
            self.put(MoveTo(0, 0));
        }
        let is_resized = std::mem::replace(&mut self.size, size) != size;
        if is_moving || is_resized || screen.place == Place::Afresh || !screen.finished.is_empty() {
            self.erase_below();
            self.shown.clear();
        }
        if is_moving && is_apart {
            self.put(terminal::EnterAlternateScreen);
            self.put(MoveTo(0, 0));
        }
        for row in &screen.finished {
            self.row(row);
            self.out += "\r\n";
        }
        self.live(screen.live, screen.cursor);
        self.put(terminal::EndSynchronizedUpdate);
        std::mem::take(&mut self.out)
    }

    /// How many rows lie between the first live one and the cursor, at this width.
    fn rows_above(&self, width: usize) -> usize {
        let (column, row) = self.cursor;
        if !self.traits.reflows || width >= self.size.0 {
            return row;
        }
        let wrapped: usize = self.shown.iter().take(row).map(|row| row.width().div_ceil(width).max(1)).sum();
        let last_column = self.shown.get(row).map_or(0, |row| row.width().saturating_sub(1));
        wrapped + column.min(last_column) / width
    }

    fn live(&mut self, rows: Vec<Row>, cursor: Option<Position>) {
        // A terminal that takes an emoji to be wider must not wrap its row: the count would be off.
        self.put(terminal::DisableLineWrap);
        for (index, row) in rows.iter().enumerate() {
            self.out += if index == 0 { "\r" } else { "\r\n" };
            if self.shown.get(index) != Some(row) {
                self.put(Clear(ClearType::CurrentLine));
                self.row(row);
            }
        }
        self.put(terminal::EnableLineWrap);
        let mut at = rows.len().saturating_sub(1);
        if rows.len() < self.shown.len() {
            if !rows.is_empty() {
                self.put(MoveDown(1));
            }
            at = rows.len();
            self.erase_below();
        }
        self.cursor = cursor.unwrap_or_default();
        self.up(at.saturating_sub(self.cursor.1));
        self.put(MoveToColumn(self.cursor.0 as u16));
        if cursor.is_some() {
            self.put(Show);
        }
        self.shown = rows;
    }

    fn up(&mut self, rows: usize) {
        // Terminals take a move of no rows for a move of one.
        if rows > 0 {
            self.put(MoveUp(rows as u16));
        }
    }

    /// From the second column: erasing from the top left corner makes tmux save the screen first.
    fn erase_below(&mut self) {
        self.put(Clear(ClearType::CurrentLine));
        self.put(MoveToColumn(1));
        self.put(Clear(ClearType::FromCursorDown));
        self.out += "\r";
    }

    fn row(&mut self, row: &Row) {
        for span in &row.spans {
            let mut style: ContentStyle = span.style.into_crossterm();
            style.foreground_color.take_if(|_| !self.traits.has_colour);
            self.put(PrintStyledContent(style.apply(&*span.content)));
        }
    }

    fn put(&mut self, command: impl Command) {
        command.write_ansi(&mut self.out).expect("a string takes any text");
    }
}
