//! Cutting long output: the model gets its start and end, and the whole is saved for `read_files`.

use super::CallContext;
use crate::{secrets, text};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// How much of one output is saved.
pub const MAX_SAVED_BYTES: usize = 32 << 20;

/// Past this, a session's oldest saved outputs make way for a new one.
const MAX_SESSION_BYTES: u64 = 256 << 20;

/// `text` with secrets masked, and cut to `cx.output_bytes`. Blocks on the disk only if it cuts.
pub fn cut(mut text: String, cx: &CallContext) -> String {
    if text.len() <= cx.output_bytes {
        secrets::mask_in_place(&mut text);
        if text.len() <= cx.output_bytes {
            return text;
        }
    }
    let mut spool = Spool::new(cx);
    for chunk in text.as_bytes().chunks(1 << 16) {
        spool.push(chunk);
    }
    spool.finish("")
}

/// Keeps a file that a result brought, where `read_files` reaches it unasked. Blocks on the disk.
pub fn save(bytes: &[u8], extension: &str, cx: &CallContext) -> io::Result<PathBuf> {
    let mut saved = Saved::create(&cx.home.outputs(&cx.session), extension)?;
    saved.file.write_all(bytes)?;
    Ok(saved.path)
}

/// Collects output of any length in bounded memory. It blocks on the disk once it has to cut.
pub struct Spool {
    limit: usize,
    folder: PathBuf,
    decoder: encoding_rs::Decoder,
    /// Decoded, but held back since it may be the start of a secret.
    held: String,
    /// The start of the output, from the moment that it outgrew the limit.
    head: String,
    /// All of the output until it outgrows the limit, and then at least `limit` bytes of its end.
    tail: String,
    bytes: usize,
    line_feeds: usize,
    saved: Option<io::Result<Saved>>,
}

impl Spool {
    pub fn new(cx: &CallContext) -> Self {
        Self::within(cx.output_bytes, cx.home.outputs(&cx.session))
    }

    fn within(limit: usize, folder: PathBuf) -> Self {
        Self {
            limit,
            folder,
            decoder: encoding_rs::UTF_8.new_decoder_without_bom_handling(),
            held: String::new(),
            head: String::new(),
            tail: String::new(),
            bytes: 0,
            line_feeds: 0,
            saved: None,
        }
    }

    /// Takes the next bytes, and returns the text that is now safe to show.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        self.decode(bytes, false);
        let rest = self.held.split_off(secrets::settled_len(&self.held));
        let settled = std::mem::replace(&mut self.held, rest);
        self.keep(settled)
    }

    /// The last `max` bytes so far, masked.
    pub fn recent(&self, max: usize) -> &str {
        text::tail(&self.tail, max)
    }

    /// The output within the limit, ending with `last_line` unless that is empty.
    pub fn finish(mut self, last_line: &str) -> String {
        self.decode(&[], true);
        let held = std::mem::take(&mut self.held);
        self.keep(held);
        if !last_line.is_empty() {
            let gap = if self.tail.is_empty() || self.tail.ends_with('\n') { "" } else { "\n" };
            self.keep(format!("{gap}{last_line}"));
        }
        let Some(saved) = &self.saved else { return self.tail };
        let room = self.limit.saturating_sub(self.note(saved, self.bytes, self.line_feeds + 1).len());
        let head = whole_lines_at_start(text::head(&self.head, room / 2));
        let tail = whole_lines_at_end(text::tail(&self.tail, room - head.len()));
        let note = self.note(saved, self.bytes - head.len() - tail.len(), line_feeds(head) + 1);
        [head, &note, tail].concat()
    }

    fn decode(&mut self, bytes: &[u8], last: bool) {
        self.held.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).expect("a chunk fits in memory"));
        let _all_read = self.decoder.decode_to_string(bytes, &mut self.held, last);
    }

    fn keep(&mut self, mut piece: String) -> String {
        secrets::mask_in_place(&mut piece);
        // A NUL would make the saved file count as binary, and unreadable.
        if piece.contains('\0') {
            piece = piece.replace('\0', "␀");
        }
        self.bytes += piece.len();
        self.line_feeds += line_feeds(&piece);
        self.tail.push_str(&piece);
        if self.bytes > self.limit {
            self.saved = Some(match self.saved.take() {
                Some(saved) => saved.and_then(|saved| saved.append(&piece)),
                None => {
                    self.head = text::head(&self.tail, self.limit).into();
                    Saved::create(&self.folder, "txt").and_then(|saved| saved.append(&self.tail))
                }
            });
        }
        if self.tail.len() > self.limit.saturating_mul(2) {
            self.tail = text::tail(&self.tail, self.limit).into();
        }
        piece
    }

    fn note(&self, saved: &io::Result<Saved>, bytes_cut: usize, from_line: usize) -> String {
        let lines = self.line_feeds + usize::from(!self.tail.ends_with('\n'));
        let rest = match saved {
            Ok(saved) if self.bytes <= MAX_SAVED_BYTES => {
                format!("read_files can page through the whole in {}", saved.path.display())
            }
            Ok(saved) => format!(
                "read_files can page through the first {} MiB in {}",
                MAX_SAVED_BYTES >> 20,
                saved.path.display()
            ),
            Err(error) => format!("The whole could not be saved: {error}"),
        };
        format!("\n[{bytes_cut} bytes cut here, from line {from_line} of {lines}. {rest} ]\n")
    }
}

fn line_feeds(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

/// `text` less its broken last line, unless that is much of it.
fn whole_lines_at_start(text: &str) -> &str {
    let broken = text.rsplit_once('\n').map(|(_, broken)| broken.len()).filter(|len| *len < text.len() / 4);
    text::head(text, text.len() - broken.unwrap_or(0))
}

/// `text` less its broken first line, unless that is much of it.
fn whole_lines_at_end(text: &str) -> &str {
    text.split_once('\n').filter(|(broken, _)| broken.len() < text.len() / 4).map_or(text, |(_, rest)| rest)
}

struct Saved {
    path: PathBuf,
    file: File,
    room: usize,
}

impl Saved {
    fn create(folder: &Path, extension: &str) -> io::Result<Self> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        remove_oldest(folder, MAX_SESSION_BYTES - MAX_SAVED_BYTES as u64)?;
        let path = folder.join(format!("{}.{extension}", secrets::random_hex(6)));
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        Ok(Self { path, file, room: MAX_SAVED_BYTES })
    }

    fn append(mut self, piece: &str) -> io::Result<Self> {
        self.file.write_all(text::head(piece, self.room).as_bytes())?;
        self.room = self.room.saturating_sub(piece.len());
        Ok(self)
    }
}

/// Removes the oldest files in `folder` until the rest fit in `max` bytes.
fn remove_oldest(folder: &Path, max: u64) -> io::Result<()> {
    let described = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.ok()?;
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.filter_map(described).collect();
    files.sort();
    let mut total = 0;
    for (_, len, path) in files.iter().rev() {
        total += len;
        if total > max {
            // A parallel call may have removed it first.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const PIECES: [&str; 8] =
        ["a", "\n", "漢😀", "spool-secret-1", "-longer", "spool-sec", "1-overlapping", "a line of text\n"];

    proptest! {
        #![proptest_config(crate::fuzz::config(96))]

        #[test]
        fn chunk_boundaries_change_nothing(
            pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..400),
            chunk in 1..40usize,
        ) {
            for value in ["spool-secret-1", "spool-secret-1-longer", "secret-11-overlapping"] {
                secrets::Secret::new(value);
            }
            let folder = tempfile::tempdir().unwrap();
            let input = pieces.concat() + ".";
            let whole = secrets::mask(&input);
            let mut spool = Spool::within(1024, folder.path().into());
            let shown: String = input.as_bytes().chunks(chunk).map(|bytes| spool.push(bytes)).collect();
            prop_assert_eq!(&shown, &whole);

            let result = spool.finish("");
            prop_assert!(result.len() <= 1024);
            let saved = fs::read_dir(folder.path()).unwrap().next();
            prop_assert_eq!(saved.is_some(), whole.len() > 1024);
            let Some(saved) = saved else {
                prop_assert_eq!(result, whole);
                return Ok(());
            };
            prop_assert_eq!(&fs::read_to_string(saved.unwrap().path()).unwrap(), &whole);
            let (head, count) = result.split_once(" bytes cut").unwrap().0.rsplit_once("\n[").unwrap();
            let tail = result.split_once(".txt ]\n").unwrap().1;
            prop_assert!(whole.starts_with(head) && whole.ends_with(tail));
            prop_assert_eq!(count.parse(), Ok(whole.len() - head.len() - tail.len()));
        }
    }

    #[test]
    fn output_that_cannot_be_saved_is_still_cut() {
        let mut spool = Spool::within(1024, "/dev/null/outputs".into());
        spool.push(&[b'x'; 5000]);
        let result = spool.finish("last");
        assert!(result.len() <= 1024 && result.contains("could not be saved") && result.ends_with("x\nlast"));
    }

    #[test]
    fn the_oldest_saved_outputs_make_way() {
        let folder = tempfile::tempdir().unwrap();
        for (age, name) in ["new", "middle", "old"].into_iter().enumerate() {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(9 - age as u64))
                .unwrap();
        }
        remove_oldest(folder.path(), 25).unwrap();
        assert_eq!(
            ["new", "middle", "old"].map(|name| folder.path().join(name).exists()),
            [true, true, false]
        );
    }
}
