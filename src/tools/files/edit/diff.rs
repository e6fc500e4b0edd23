//! Unified diffs for people. They are bounded by work and not by a clock, because a confirmation
//! must come out the same when it is checked after the approval.

use crate::tools::files::read::is_binary;
use crate::{secrets, text};
use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffTag};
use std::fmt::Write;

/// With more lines than this between the first difference and the last, all of them count as replaced.
const ALIGNED_LINES: usize = 2_000_000;
/// Once a diff is this long, only added lines are shown: nothing that will be in the file is hidden.
const FULL_BYTES: usize = 256 << 10;
const CONTEXT_LINES: usize = 3;

pub struct Diff {
    /// With secrets masked.
    pub text: String,
    /// Such as "+2 -1".
    pub extent: String,
}

impl Diff {
    /// `None` is a file that does not exist.
    pub fn between(name: &str, before: Option<&[u8]>, after: Option<&[u8]>) -> Self {
        let side = |bytes: Option<&[u8]>, prefix| match bytes {
            Some(_) => format!("{prefix}/{}", name.trim_start_matches('/')),
            None => "/dev/null".into(),
        };
        let mut text = format!("--- {}\n+++ {}\n", side(before, "a"), side(after, "b"));
        let [before, after] = [before, after].map(Option::unwrap_or_default);
        // A NUL must not be a way to keep text from the person who approves it.
        let is_opaque = |bytes| is_binary(bytes) && str::from_utf8(bytes).is_err();
        let [old, new] = [before, after].map(|bytes| match is_opaque(bytes) {
            true => {
                format!("[binary, {} bytes, digest {}]\n", bytes.len(), super::super::disk::digest(bytes))
            }
            false => secrets::mask(&text::from_file(bytes)).into_owned(),
        });
        let [old, new] = [&old, &new].map(|side| side.split_inclusive('\n').collect::<Vec<_>>());
        let (mut added, mut removed) = (0, 0);
        for hunk in similar::group_diff_ops(align(&old, &new), CONTEXT_LINES) {
            let _ = writeln!(text, "{}", UnifiedHunkHeader::new(&hunk));
            for (tag, from, to) in hunk.iter().map(DiffOp::as_tag_tuple) {
                if tag == DiffTag::Equal {
                    push_lines(&mut text, ' ', &old[from]);
                } else {
                    (added, removed) = (added + to.len(), removed + from.len());
                    push_lines(&mut text, '-', &old[from]);
                    push_lines(&mut text, '+', &new[to]);
                }
            }
        }
        Self { text, extent: format!("+{added} -{removed}") }
    }
}

fn push_lines(diff: &mut String, sign: char, lines: &[&str]) {
    for (index, line) in lines.iter().enumerate() {
        if sign != '+' && diff.len() + line.len() > FULL_BYTES {
            let kind = if sign == '-' { "removed line" } else { "unchanged line" };
            let _ = writeln!(diff, "\\ {} not shown", super::super::count(lines.len() - index, kind));
            return;
        }
        let end = if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
        let _ = write!(diff, "{sign}{line}{end}");
    }
}

/// Each with its line end.
pub fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

/// Which lines of `old` stay in `new`. `similar`'s Myers bounds its own search, as git's does.
pub fn align<T: Ord + std::hash::Hash>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (old_len, new_len) = (old.len() - head - tail, new.len() - head - tail);
    if old_len + new_len <= ALIGNED_LINES {
        return similar::capture_diff_slices(Algorithm::Myers, old, new);
    }
    let ops = [
        DiffOp::Equal { old_index: 0, new_index: 0, len: head },
        DiffOp::Replace { old_index: head, old_len, new_index: head, new_len },
        DiffOp::Equal { old_index: head + old_len, new_index: head + new_len, len: tail },
    ];
    ops.into_iter().filter(|op| !matches!(op, DiffOp::Equal { len: 0, .. })).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_long_a_middle_counts_as_replaced() {
        let old = vec![0u8; ALIGNED_LINES];
        let mut new = old.clone();
        (new[0], new[ALIGNED_LINES - 3]) = (1, 1);
        let middle = ALIGNED_LINES - 2;
        let replaced = DiffOp::Replace { old_index: 0, old_len: middle, new_index: 0, new_len: middle };
        assert_eq!(
            align(&old, &new),
            [replaced, DiffOp::Equal { old_index: middle, new_index: middle, len: 2 }]
        );
    }
}
