//! Cutting and escaping text. Nothing else in the crate slices a string by byte offsets.

use std::borrow::Cow;

/// The longest start of `text` that fits in `max` bytes.
pub fn head(text: &str, max: usize) -> &str {
    text.split_at(text.floor_char_boundary(max)).0
}

/// The longest end of `text` that fits in `max` bytes.
pub fn tail(text: &str, max: usize) -> &str {
    text.split_at(text.ceil_char_boundary(text.len().saturating_sub(max))).1
}

/// `text` in about `max` bytes: its start and its end, with `gap` in place of the rest.
pub fn shorten<'a>(text: &'a str, max: usize, gap: &str) -> Cow<'a, str> {
    let half = max.saturating_sub(gap.len()) / 2;
    if text.len() <= max { text.into() } else { [head(text, half), gap, tail(text, half)].concat().into() }
}

/// `text` on one line, ending in an ellipsis if it is longer than `max` bytes.
pub fn brief(text: &str, max: usize) -> String {
    let text = text.trim();
    let line = head(text, max).split_whitespace().collect::<Vec<_>>().join(" ");
    if text.len() > max { line + "…" } else { line }
}

/// `text` with control and direction-changing characters spelled out, so that a terminal shows
/// them and does not obey them. Line feeds and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    let hidden = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(hidden) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.replace("\r\n", "\n").chars() {
        if hidden(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown.into()
}

/// As [`printable`], with line feeds spelled out too, so that `text` cannot pass for two lines.
pub fn printable_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}

/// Markdown that shows exactly `text`, with control characters spelled out. It is one line, so it
/// can stand inside any other Markdown.
pub fn escape_markdown(text: &str) -> String {
    let text = printable(text);
    let mut escaped = String::with_capacity(text.len() + 8);
    for (at, c) in text.char_indices() {
        let is_at_edge = at == 0 || at + c.len_utf8() == text.len();
        if c == '\n' || (c.is_whitespace() && is_at_edge) {
            escaped += &format!("&#{};", u32::from(c));
        } else {
            escaped.extend(c.is_ascii_punctuation().then_some('\\').into_iter().chain([c]));
        }
    }
    escaped
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = head(word, 128).to_lowercase();
    let likeness = |candidate: &str| strsim::jaro_winkler(&word, &candidate.to_lowercase());
    candidates.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// A file's bytes as text: UTF-8, or what its byte-order mark says, with LF line ends.
pub fn from_file(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n")
}

/// The first `bytes` bytes, of 32, of the SHA-256 of `data`, in hex.
pub fn digest(data: impl AsRef<[u8]>, bytes: usize) -> String {
    use sha2::Digest;
    hex::encode(&sha2::Sha256::digest(data)[..bytes])
}

/// With commas between the thousands.
pub fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters_at_every_offset() {
        let text = "a漢😀b";
        let heads: Vec<_> = (0..=10).map(|max| head(text, max)).collect();
        assert_eq!(heads, ["", "a", "a", "a", "a漢", "a漢", "a漢", "a漢", "a漢😀", text, text]);
        let tails: Vec<_> = (0..=10).map(|max| tail(text, max)).collect();
        assert_eq!(tails, ["", "b", "b", "b", "b", "😀b", "😀b", "😀b", "漢😀b", text, text]);
    }

    #[test]
    fn escape_sequences_are_shown_and_not_obeyed() {
        assert_eq!(printable("a\x1b[2K\rb\u{202e}\r\n\tc"), "a\\u{1b}[2K\\rb\\u{202e}\n\tc");
    }

    #[test]
    fn a_brief_is_one_line() {
        assert_eq!(brief(" one\n two  three", 9), "one two…");
    }
}
