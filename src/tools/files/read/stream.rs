//! A file of any size as a stream of clean text: decoded, with LF line ends, and secrets masked.

use crate::secrets;
use encoding_rs::Decoder;
use std::io::{self, Read};
use tokio_util::sync::CancellationToken;

const CHUNK_BYTES: u64 = 64 << 10;

/// Masking comes before any counting or cutting, so no choice of page shows part of a secret.
pub struct TextStream<'a, R> {
    source: R,
    cancel: &'a CancellationToken,
    decoder: Decoder,
    raw: Vec<u8>,
    /// A final CR, which the next chunk may make half of a line end.
    held_cr: bool,
    /// Text that may be the start of a secret.
    held: String,
    ended: bool,
}

impl<'a, R: Read> TextStream<'a, R> {
    pub fn new(source: R, cancel: &'a CancellationToken) -> Self {
        // It turns to UTF-16 if a byte-order mark says so.
        let decoder = encoding_rs::UTF_8.new_decoder();
        Self { source, cancel, decoder, raw: Vec::new(), held_cr: false, held: String::new(), ended: false }
    }

    /// The next stretch of text, which may be empty, or `None` after the last.
    pub fn next_chunk(&mut self) -> io::Result<Option<String>> {
        if self.ended {
            return Ok(None);
        }
        if self.cancel.is_cancelled() {
            return Err(io::Error::other("cancelled"));
        }
        self.raw.clear();
        self.ended = ((&mut self.source).take(CHUNK_BYTES).read_to_end(&mut self.raw)? as u64) < CHUNK_BYTES;
        let room = self.decoder.max_utf8_buffer_length(self.raw.len()).expect("a chunk is small");
        let mut fresh = String::with_capacity(room + 1);
        fresh.extend(self.held_cr.then_some('\r'));
        let _ = self.decoder.decode_to_string(&self.raw, &mut fresh, self.ended);
        self.held_cr = !self.ended && fresh.ends_with('\r');
        fresh.truncate(fresh.len() - usize::from(self.held_cr));
        if fresh.contains('\r') {
            fresh = fresh.replace("\r\n", "\n");
        }
        fresh.insert_str(0, &self.held);
        self.held = fresh.split_off(if self.ended { fresh.len() } else { secrets::settled_len(&fresh) });
        secrets::mask_in_place(&mut fresh);
        Ok(Some(fresh))
    }
}
