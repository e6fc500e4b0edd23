//! A Markdown table in columns or, where those would not fit, as a list of records.

use super::layout::{DIM, PLAIN, Row, Text, piece};
use pulldown_cmark::Alignment;

const GAP: &str = "  ";
/// No column is narrowed below this.
const MIN_COLUMN: usize = 10;

/// The first of `rows` is the header.
pub fn render(rows: &[Vec<Text>], alignments: &[Alignment], width: usize) -> Vec<Text> {
    let Some(widths) = widths(rows, alignments.len(), width) else { return records(rows) };
    let mut lines = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| cell.rows(*width)).collect();
        for depth in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let (mut line, mut owed) = (Vec::new(), 0);
            for ((cell, width), alignment) in cells.iter().zip(&widths).zip(alignments) {
                let part = cell.get(depth).cloned().unwrap_or_default();
                let spare = width.saturating_sub(part.width());
                let before = match alignment {
                    Alignment::Right => spare,
                    Alignment::Center => spare / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                line.push(piece(" ".repeat(owed + before), PLAIN));
                line.extend(part.spans);
                owed = spare - before + GAP.len();
            }
            lines.push(Text::new(line));
        }
        if index == 0 {
            let rules: Vec<_> = widths.iter().map(|width| "─".repeat(*width)).collect();
            lines.push(Text::styled(rules.join(GAP), DIM));
        }
    }
    lines
}

/// The widest columns give way first.
fn widths(rows: &[Vec<Text>], count: usize, width: usize) -> Option<Vec<usize>> {
    let natural = |column: usize| {
        let lines = rows.iter().filter_map(|row| row.get(column)).flat_map(|cell| cell.rows(usize::MAX / 2));
        lines.map(|line| line.width()).max().unwrap_or(0).max(1)
    };
    let natural: Vec<_> = (0..count).map(natural).collect();
    let room = width.checked_sub(GAP.len() * count.saturating_sub(1))?;
    let capped = |cap: usize| natural.iter().map(move |width| cap.min(*width));
    (MIN_COLUMN..=room).rev().find(|cap| capped(*cap).sum::<usize>() <= room).map(|cap| capped(cap).collect())
}

fn records(rows: &[Vec<Text>]) -> Vec<Text> {
    let [header, _, ..] = rows else { return rows.concat() };
    let whole = |cell: &Text| {
        let lines = cell.rows(usize::MAX / 2).into_iter();
        lines.flat_map(|line: Row| line.spans.into_iter().chain([piece(" ", PLAIN)])).collect::<Vec<_>>()
    };
    let mut lines = Vec::new();
    for row in &rows[1..] {
        for (index, (name, cell)) in header.iter().zip(row).enumerate() {
            let mut name = whole(name);
            name.pop();
            let field = Text::new([name, vec![piece(": ", DIM)], whole(cell)].concat());
            lines.push(field.after(if index == 0 { "- " } else { "  " }, DIM));
        }
    }
    lines
}
