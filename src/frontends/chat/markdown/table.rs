//! Tables, which neither platform has: a grid in a code block if a phone can show it, else records.

use super::document::{Kind, Run, Style, push};
use crate::text::brief;
use pulldown_cmark::Alignment;
use unicode_width::UnicodeWidthStr;

const MAX_GRID_WIDTH: usize = 56;
/// A heading is repeated in every record.
const MAX_HEADING: usize = 60;

pub type Cell = Vec<Run>;

pub struct Table {
    pub alignments: Vec<Alignment>,
    /// The first holds the headings.
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn runs(self, style: &Style) -> Vec<Run> {
        match self.grid() {
            Some(text) => vec![Run { text, style: style.of(Kind::Block(String::new())) }],
            None => self.records(style),
        }
    }

    fn grid(&self) -> Option<String> {
        let mut widths = vec![1; self.alignments.len()];
        for (column, cell) in self.rows.iter().flat_map(|row| row.iter().enumerate()) {
            if cell.iter().any(|run| matches!(run.style.kind, Kind::Link(_) | Kind::Address)) {
                return None;
            }
            widths[column] = widths[column].max(text(cell).width());
        }
        if widths.iter().map(|width| width + 2).sum::<usize>() > MAX_GRID_WIDTH + 2 {
            return None;
        }
        let pad = |(column, cell): (usize, &Cell)| {
            let text = text(cell);
            let gap = " ".repeat(widths[column] - text.width());
            if self.alignments[column] == Alignment::Right { gap + &text } else { text + &gap }
        };
        let line = |row: &Vec<Cell>| row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ");
        let mut lines: Vec<String> = self.rows.iter().map(|row| line(row).trim_end().into()).collect();
        lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect::<Vec<_>>().join("  "));
        Some(lines.join("\n"))
    }

    fn records(self, style: &Style) -> Vec<Run> {
        let headings: Vec<_> = self.rows[0].iter().map(|cell| brief(&text(cell), MAX_HEADING)).collect();
        // The headings are a record of their own if repeating them would lose something.
        let is_repeated = |(column, cell): (usize, &Cell)| {
            text(cell).len() <= MAX_HEADING
                && cell.iter().all(|run| !matches!(run.style.kind, Kind::Link(_)))
                && self.rows[1..].iter().any(|row| row.get(column).is_some_and(|cell| !cell.is_empty()))
        };
        let skipped = usize::from(self.rows[0].iter().enumerate().all(is_repeated));
        let mut runs = Vec::new();
        for (number, row) in self.rows.into_iter().enumerate().skip(skipped) {
            let mut gap = "\n\n";
            for (heading, cell) in headings.iter().zip(row).filter(|(_, cell)| !cell.is_empty()) {
                if !runs.is_empty() {
                    push(&mut runs, gap, style.clone());
                }
                gap = "\n";
                if number > 0 && !heading.is_empty() {
                    push(&mut runs, &format!("{heading}:"), Style { bold: true, ..style.clone() });
                    push(&mut runs, " ", style.clone());
                }
                runs.extend(cell);
            }
        }
        runs
    }
}

fn text(cell: &Cell) -> String {
    cell.iter().map(|run| run.text.as_str()).collect()
}
