//! A fetched text, and cutting it into parts that fit a tool's output.

use crate::text::{head, tail};
use crate::tools::ToolError;

/// The most that is read of a body, and kept of its text.
pub(super) const MAX_BYTES: usize = 10 << 20;
pub(super) const CUT_NOTE: &str = "The page is over 10 MiB; only its start was read.";

/// Room for the line that says where a part lies.
const POSITION_BYTES: usize = 100;

pub(super) struct Page {
    text: String,
    /// Remarks in brackets, shown after every part.
    notes: String,
}

pub(super) struct Part<'a> {
    /// What the server sent.
    pub content: &'a str,
    /// What Errand adds.
    pub footer: String,
}

impl Page {
    pub fn new(mut text: String, mut notes: Vec<String>) -> Self {
        // Half a secret, at the end of a part, would no longer be recognised.
        crate::secrets::mask_in_place(&mut text);
        if text.len() > MAX_BYTES && !notes.iter().any(|note| note == CUT_NOTE) {
            notes.push(CUT_NOTE.into());
        }
        text.truncate(text.floor_char_boundary(MAX_BYTES));
        text.shrink_to_fit();
        Self { text, notes: notes.iter().map(|note| format!("\n[{}]", crate::secrets::mask(note))).collect() }
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + self.notes.len()
    }

    /// The part that starts at byte `offset`. With its footer it takes at most `max` bytes.
    pub fn part(&self, offset: usize, max: usize) -> Result<Part<'_>, ToolError> {
        let total = self.text.len();
        if offset >= total && offset > 0 {
            return Err(ToolError(format!("Offset {offset} is past the end: the text has {total} bytes.")));
        }
        let start = self.text.floor_char_boundary(offset);
        let notes = head(&self.notes, max / 2);
        let content = up_to_a_break(tail(&self.text, total - start), max - notes.len() - POSITION_BYTES);
        let end = start + content.len();
        let position = match (start, end < total) {
            (_, true) => format!("\n[Bytes {start}-{end} of {total}. Continue with offset={end}]"),
            (1.., false) => format!("\n[Bytes {start}-{end} of {total}. End of page]"),
            (0, false) => String::new(),
        };
        Ok(Part { content, footer: format!("{notes}{position}") })
    }

    /// The start of the text, where there is no paging on.
    pub fn excerpt(&self, max: usize) -> &str {
        up_to_a_break(&self.text, max)
    }
}

/// At most `max` bytes of `text`, ending after a line or a word if one ends near, so that URLs stay whole.
fn up_to_a_break(text: &str, max: usize) -> &str {
    if text.len() <= max {
        return text;
    }
    let text = head(text, max);
    let near = |mark| text.rfind(mark).filter(|&at| at >= max - max / 4);
    ['\n', ' ', ','].into_iter().find_map(near).map_or(text, |at| head(text, at + 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::fuzz::config(64))]

        #[test]
        fn parts_fit_and_add_up_to_the_text(text in "([a漢😀]{0,500}[ \n,]){1,8}", note in ".{0,600}", max in 1024..3000usize) {
            let page = Page::new(text.clone(), vec![note]);
            let mut read = String::new();
            while read.len() < text.len() {
                let part = page.part(read.len(), max).unwrap();
                prop_assert!(!part.content.is_empty() && part.content.len() + part.footer.len() <= max);
                read += part.content;
                let next = format!("offset={}]", read.len());
                prop_assert_eq!(part.footer.ends_with(&next), read.len() < text.len());
            }
            prop_assert_eq!(read, text);
        }
    }
}
