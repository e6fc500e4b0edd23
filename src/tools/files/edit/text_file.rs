//! A text file's encoding and line ends, which models never see and edits keep.

use super::diff::{align, lines};
use crate::secrets::{self, MASK};
use crate::tools::files::read::is_binary;
use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use memchr::memmem;
use similar::DiffTag;
use std::borrow::Cow;

pub struct TextFile<'a> {
    bom: &'a [u8],
    encoding: &'static Encoding,
    /// UTF-8, except that a file in some unknown encoding keeps its bytes as they are.
    pub body: Cow<'a, [u8]>,
}

impl<'a> TextFile<'a> {
    pub fn decode(bytes: &'a [u8]) -> Result<Self, String> {
        let (encoding, bom_len) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (bom, rest) = bytes.split_at(bom_len);
        let body = match encoding {
            _ if is_binary(bytes) => None,
            encoding if encoding == UTF_8 => Some(rest.into()),
            encoding => {
                let text = encoding.decode_without_bom_handling_and_without_replacement(rest);
                text.map(|text| text.into_owned().into_bytes().into())
            }
        };
        Ok(Self { bom, encoding, body: body.ok_or("it is binary or damaged, so it cannot be patched.")? })
    }

    /// `content` in the manner of the file that it replaces, if that is text.
    pub fn rewrite(before: Option<&[u8]>, content: &str) -> Result<Vec<u8>, String> {
        let Some(file) = before.and_then(|bytes| TextFile::decode(bytes).ok()) else {
            return Ok(content.into());
        };
        let content = if file.bom.is_empty() { content } else { content.trim_start_matches('\u{feff}') };
        let body = match file.body.contains(&b'\n') {
            true => with_line_ends(content, &file.body, line_end_at(&file.body, 0)),
            false => content.into(),
        };
        file.encode(&body, [content])
    }

    /// The file's bytes with a new `body`, of which the model wrote the parts in `written`.
    pub fn encode<'t>(
        &self,
        body: &[u8],
        written: impl IntoIterator<Item = &'t str>,
    ) -> Result<Vec<u8>, String> {
        let masks = |bytes| memmem::find_iter(bytes, MASK).count();
        if masks(body) > masks(&self.body) && !secrets::spans(&without_cr(&self.body).0).is_empty() {
            return Err(format!(
                "{MASK} only stands in for a secret in this file, and writing it would destroy that \
                 secret. Patch the text around it."
            ));
        }
        let is_ascii_text = |text: &str| text.is_ascii() && !text.contains('\0');
        if str::from_utf8(&self.body).is_err() && !written.into_iter().all(is_ascii_text) {
            return Err("it is not in UTF-8, so only ASCII can be written into it without corrupting it. \
                        Patch around the other characters, or convert it first, as with iconv."
                .into());
        }
        let mut bytes = self.bom.to_vec();
        if self.encoding == UTF_8 {
            bytes.extend_from_slice(body);
        } else {
            // `encoding_rs` has no encoder for UTF-16.
            let order = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            bytes.extend(String::from_utf8_lossy(body).encode_utf16().flat_map(order));
        }
        Ok(bytes)
    }
}

/// `bytes` with LF for each CRLF, and the offsets of those line feeds in the result.
pub fn without_cr(bytes: &[u8]) -> (Vec<u8>, Vec<usize>) {
    let (mut plain, mut shortened, mut copied) = (Vec::with_capacity(bytes.len()), Vec::new(), 0);
    for at in memmem::find_iter(bytes, "\r\n") {
        plain.extend_from_slice(&bytes[copied..at]);
        shortened.push(plain.len());
        copied = at + 1;
    }
    plain.extend_from_slice(&bytes[copied..]);
    (plain, shortened)
}

/// How the line at offset `at` ends or, if it has no end, the line before it.
pub fn line_end_at(body: &[u8], at: usize) -> &'static [u8] {
    let feed =
        memchr::memchr(b'\n', &body[at..]).map(|found| at + found).or_else(|| memchr::memrchr(b'\n', body));
    if feed.is_some_and(|feed| body[..feed].ends_with(b"\r")) { b"\r\n" } else { b"\n" }
}

/// `new` with the line ends of `old`, which it replaces. Where those are mixed, a line that stays
/// keeps its own, and any other takes that of the line whose place it takes, or of the one before.
pub fn with_line_ends(new: &str, old: &[u8], otherwise: &'static [u8]) -> Vec<u8> {
    let (new, (plain, shortened)) = (without_cr(new.as_bytes()).0, without_cr(old));
    let mut result = Vec::with_capacity(new.len());
    let mut push = |line: &[u8], end: &[u8]| match line.strip_suffix(b"\n") {
        Some(text) => result.extend(text.iter().chain(end)),
        None => result.extend_from_slice(line),
    };
    let feeds = memchr::memchr_iter(b'\n', old).count();
    if shortened.is_empty() || shortened.len() == feeds {
        let end = if feeds == 0 { otherwise } else { line_end_at(old, 0) };
        lines(&new).for_each(|line| push(line, end));
        return result;
    }
    let ends: Vec<_> = lines(old).take(feeds).map(|line| line_end_at(line, 0)).collect();
    let (old_lines, new_lines): (Vec<_>, Vec<_>) = (lines(&plain).collect(), lines(&new).collect());
    for (tag, from, to) in align(&old_lines, &new_lines).iter().map(|op| op.as_tag_tuple()) {
        let last = if tag == DiffTag::Delete { continue } else { from.end.saturating_sub(1).min(feeds - 1) };
        for (index, line) in new_lines[to].iter().enumerate() {
            push(line, ends[(from.start + index).min(last)]);
        }
    }
    result
}
