//! Laying out what commands print: wrapped text, tables and times.

use crate::protocol::Millis;
use std::os::fd::AsFd;
use textwrap::{Options, WordSeparator, WordSplitter};
use unicode_width::UnicodeWidthStr;

/// Breaks lines only at spaces, so that a path or a link can be copied; and not at all for a pipe.
pub fn to_fit(terminal: impl AsFd, margin: usize) -> Options<'static> {
    let width = rustix::termios::tcgetwinsize(terminal).map_or(0, |size| usize::from(size.ws_col));
    Options::new(if width < 40 { usize::MAX } else { width - margin })
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
}

/// The first `labels` columns are set to the left, and the figures after them to the right.
pub fn table<const N: usize>(rows: &[[String; N]], labels: usize) -> String {
    let widths: [_; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).enumerate().map(|(column, (cell, width))| {
            let gap = " ".repeat(width - cell.width());
            if column < labels { format!("{cell}{gap}") } else { gap + cell }
        });
        format!("{}\n", cells.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// Rounded up.
pub fn minutes_until(time: Millis) -> u64 {
    (time - crate::actors::now()).unsigned_abs().div_ceil(60_000)
}

pub fn local_time(at: Millis) -> String {
    let at = jiff::Timestamp::from_millisecond(at).unwrap_or_default();
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %R").to_string()
}
