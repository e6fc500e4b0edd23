//! Replacing unique stretches of a file's text, all of them or none.

use super::text_file::{TextFile, line_end_at, with_line_ends, without_cr};
use crate::secrets::{self, MASK};
use crate::text;
use memchr::memmem::Finder;
use std::ops::Range;

/// Each edit is a pass over the file.
const MAX_EDITS: usize = 500;
/// How many places of an ambiguous anchor are named.
const LISTED: usize = 5;
const QUOTED_BYTES: usize = 300;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub old: String,
    pub new: String,
}

/// The file's bytes after `edits`. Every anchor refers to the file as it is before any of them.
pub fn apply(bytes: &[u8], edits: &[Edit]) -> Result<Vec<u8>, String> {
    if edits.len() > MAX_EDITS {
        return Err(format!("a patch may have at most {MAX_EDITS} edits."));
    }
    let file = TextFile::decode(bytes)?;
    let (plain, shortened) = without_cr(&file.body);
    let haystack = Haystack { secrets: secrets::spans(&plain), text: &plain };
    let (mut places, mut problems) = (Vec::new(), Vec::new());
    for (number, edit) in (1..).zip(edits) {
        match haystack.locate(&edit.old.replace("\r\n", "\n")) {
            Ok(place) => places.push((place, number, &edit.new)),
            Err(why) => problems.push(format!("Edit {number}: {why}")),
        }
        if problems.len() == LISTED {
            break;
        }
    }
    places.sort_by_key(|(place, ..)| place.start);
    for pair in places.windows(2).filter(|pair| pair[0].0.end > pair[1].0.start).take(LISTED) {
        problems.push(format!("Edits {} and {} overlap. Merge them into one.", pair[0].1, pair[1].1));
    }
    if !problems.is_empty() {
        return Err(format!("nothing was changed.\n{}", problems.join("\n")));
    }
    let in_body = |at: usize| at + shortened.partition_point(|&feed| feed < at);
    let (mut body, mut copied) = (Vec::with_capacity(file.body.len()), 0);
    for (place, _, new) in places {
        let (start, end) = (in_body(place.start), in_body(place.end));
        body.extend_from_slice(&file.body[copied..start]);
        body.extend(with_line_ends(new, &file.body[start..end], line_end_at(&file.body, start)));
        copied = end;
    }
    body.extend_from_slice(&file.body[copied..]);
    file.encode(&body, edits.iter().map(|edit| edit.new.as_str()))
}

/// A file's text with LF line ends.
struct Haystack<'a> {
    text: &'a [u8],
    secrets: Vec<Range<usize>>,
}

impl Haystack<'_> {
    fn locate(&self, anchor: &str) -> Result<Range<usize>, String> {
        if anchor.is_empty() && !self.text.is_empty() {
            return Err("old is empty. To insert, put a neighbouring line in both old and new.".into());
        }
        match self.occurrences(anchor).take(LISTED + 1).collect::<Vec<_>>().as_slice() {
            [] => Err(format!("old was not found. {}", self.hint(anchor))),
            [only] => Ok(only.clone()),
            several => {
                let line =
                    |place: &Range<usize>| memchr::memchr_iter(b'\n', &self.text[..place.start]).count() + 1;
                let lines: Vec<_> =
                    several.iter().take(LISTED).map(|place| line(place).to_string()).collect();
                let (lines, more) = (lines.join(", "), if several.len() > LISTED { " and more" } else { "" });
                Err(format!("old occurs more than once (lines {lines}{more}). Add surrounding text to it."))
            }
        }
    }

    /// Overlapping ones count, as in "aa" within "aaa". One that begins or ends inside a secret does
    /// not: the model was not shown that text, and could guess it letter by letter.
    fn occurrences(&self, anchor: &str) -> impl Iterator<Item = Range<usize>> {
        let (finder, mut from) = (Finder::new(anchor), 0);
        let all = std::iter::from_fn(move || {
            let start = from + finder.find(self.text.get(from..)?)?;
            from = start + 1;
            Some(start..start + anchor.len())
        });
        let in_secret = |at: usize| {
            let next = self.secrets.get(self.secrets.partition_point(|secret| secret.end <= at));
            next.is_some_and(|secret| secret.start < at)
        };
        all.filter(move |place| !in_secret(place.start) && !in_secret(place.end))
    }

    /// What to try instead of an anchor that is not there.
    fn hint(&self, anchor: &str) -> String {
        if anchor.contains(MASK) {
            return format!("{MASK} stands in for a secret: anchor on the text beside it.");
        }
        if anchor.contains('\u{fffd}') {
            return "\u{fffd} stands in for bytes that are not UTF-8: anchor on the text beside them.".into();
        }
        let text = String::from_utf8_lossy(self.text);
        let text = secrets::mask(&text);
        if text.is_empty() {
            return "The file is empty.".into();
        }
        if anchor.contains('\n') && text.contains('\r') && !text.contains('\n') {
            return "This file's lines end in a lone \\r: use that in old and new.".into();
        }
        match first_difference(&text, anchor) {
            Some((number, line)) if line != line.trim_end() => {
                format!(
                    "The closest text differs at line {number}, which ends in white space: {:?}",
                    text::tail(line, QUOTED_BYTES)
                )
            }
            Some((number, line)) => format!(
                "The closest text differs at line {number}, which is exactly:\n{}",
                text::head(line, QUOTED_BYTES)
            ),
            None => "Read the file, and copy the text exactly. Edits do not see each other's results.".into(),
        }
    }
}

/// Lays `anchor` over the part of `text` that is most like it, and finds the first line to differ.
fn first_difference<'a>(text: &'a str, anchor: &str) -> Option<(usize, &'a str)> {
    /// Bounds the work: places tried, and lines compared by likeness.
    const CANDIDATES: usize = 200;
    const COMPARED_LINES: usize = 20_000;
    let wanted: Vec<_> = anchor.lines().collect();
    let lines: Vec<_> = text.lines().collect();
    let mut rank = std::collections::HashMap::new();
    for (index, line) in wanted.iter().enumerate().filter(|(_, line)| line.trim().len() > 3) {
        rank.entry(line.trim()).or_insert(index);
    }
    let starts = lines.iter().enumerate().filter_map(|(at, line)| at.checked_sub(*rank.get(line.trim())?));
    let agreement = |&start: &usize| {
        let same = lines[start..].iter().zip(&wanted).filter(|(line, wanted)| line.trim() == wanted.trim());
        (same.count(), std::cmp::Reverse(start))
    };
    if let Some(start) = starts.take(CANDIDATES).max_by_key(agreement) {
        // An anchor may begin and end in the middle of a line.
        let agrees = |index: usize, line: &str| {
            line == wanted[index]
                || (index == 0 && line.ends_with(wanted[index]))
                || (index + 1 == wanted.len() && !anchor.ends_with('\n') && line.starts_with(wanted[index]))
        };
        let mut overlaid = lines[start..].iter().take(wanted.len()).enumerate();
        return overlaid
            .find(|(index, line)| !agrees(*index, line))
            .map(|(index, line)| (start + index + 1, *line));
    }
    let first =
        text::head(wanted.iter().map(|line| line.trim()).find(|line| !line.is_empty())?, QUOTED_BYTES);
    let likeness = |line: &str| strsim::sorensen_dice(first, text::head(line.trim(), QUOTED_BYTES));
    let scored =
        lines.iter().zip(1..).take(COMPARED_LINES).map(|(line, number)| (likeness(line), number, *line));
    let (score, number, line) = scored.min_by(|a, b| b.0.total_cmp(&a.0))?;
    (score >= 0.6).then_some((number, line))
}
