//! Searching one file for a regex.

use crate::tools::files::disk;
use crate::tools::{CallContext, ToolError};
use crate::{secrets, text};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use std::borrow::Cow;
use std::fmt::Write;
use std::io::{self, Read};
use std::path::Path;
use tokio_util::sync::CancellationToken;

/// So that one file does not crowd out the others. A file searched by itself has no such limit.
const MATCHES_PER_FILE: usize = 50;
/// How much of a line is shown, and how much of that comes before the match.
const SHOWN_BYTES: usize = 300;
const LEAD_BYTES: usize = 80;
/// A file with a longer line counts as unreadable.
const MAX_LINE_BYTES: usize = 32 << 20;
/// When compiled, and again for what each thread learns of it while searching.
const MAX_REGEX_BYTES: usize = 32 << 20;

pub fn compile(pattern: &str) -> Result<RegexMatcher, ToolError> {
    // `crlf` lets `$` match before a CR; the terminator is then set back to the searcher's.
    let mut builder = RegexMatcherBuilder::new();
    builder.multi_line(true).crlf(true).line_terminator(Some(b'\n'));
    builder.size_limit(MAX_REGEX_BYTES).dfa_size_limit(MAX_REGEX_BYTES).build(pattern).map_err(|error| {
        ToolError(match error.to_string() {
            why if why.starts_with("compiled regex exceeds") => format!(
                "The regex needs over {} MiB. Use smaller counts in {{}}, or [a-z] for \\w.",
                MAX_REGEX_BYTES >> 20
            ),
            why => format!(
                "Invalid regex. It matches within one line; escape literal ( [ {{ with \\.\n{}",
                text::shorten(&why, 1000, " … ")
            ),
        })
    })
}

/// One for each thread.
pub struct Search {
    matcher: RegexMatcher,
    searcher: Searcher,
}

impl Search {
    pub fn new(matcher: RegexMatcher) -> Self {
        let mut searcher = SearcherBuilder::new();
        searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_LINE_BYTES));
        Self { matcher, searcher: searcher.build() }
    }

    /// The file's matching lines, each after its number, or `None` if it is binary.
    pub fn file(&mut self, path: &Path, alone: bool, cx: &CallContext) -> io::Result<Option<String>> {
        let left = if alone { usize::MAX } else { MATCHES_PER_FILE };
        let mut hits =
            Hits { matcher: &self.matcher, lines: Some(String::new()), left, room: cx.output_bytes };
        let source = UntilCancelled(disk::open(path)?, &cx.cancel);
        self.searcher.search_reader(&self.matcher, source, &mut hits)?;
        Ok(hits.lines)
    }
}

struct Hits<'a> {
    matcher: &'a RegexMatcher,
    lines: Option<String>,
    left: usize,
    room: usize,
}

impl Sink for Hits<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, hit: &SinkMatch<'_>) -> io::Result<bool> {
        let Some(lines) = &mut self.lines else { return Ok(false) };
        let raw = String::from_utf8_lossy(hit.bytes());
        let masked = secrets::mask(raw.trim_end_matches(['\r', '\n']));
        let at = match self.matcher.find(masked.as_bytes()) {
            Ok(Some(found)) => found.start(),
            // Telling of a match inside a secret would let it be guessed letter by letter.
            _ if matches!(masked, Cow::Owned(_)) => return Ok(true),
            _ => 0,
        };
        if self.left == 0 {
            *lines += "[more: search with this file as dir]\n";
            return Ok(false);
        }
        self.left -= 1;
        let _ = writeln!(lines, "{}:{}", hit.line_number().unwrap_or_default(), around(&masked, at));
        Ok(lines.len() <= self.room)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.lines = None;
        Ok(false)
    }
}

/// `line`, or if it is long, the part of it near offset `at`.
fn around(line: &str, at: usize) -> Cow<'_, str> {
    if line.len() <= SHOWN_BYTES {
        return line.into();
    }
    let rest = text::tail(line, line.len() - at.saturating_sub(LEAD_BYTES));
    let shown = text::head(rest, SHOWN_BYTES);
    let gap = |cut: bool| if cut { "…" } else { "" };
    format!("{}{shown}{}", gap(rest.len() < line.len()), gap(shown.len() < rest.len())).into()
}

struct UntilCancelled<'a, R>(R, &'a CancellationToken);

impl<R: Read> Read for UntilCancelled<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        // The check takes a lock that all threads share, so small files are spared it.
        if read >= 4096 && self.1.is_cancelled() { Err(io::Error::other("cancelled")) } else { Ok(read) }
    }
}
