//! Splits a response body into events, wherever the network cut it, in linear time.

use super::classify::Fault;

/// Some formats repeat the whole reply in their last event.
pub const MAX_EVENT_BYTES: usize = 64 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    /// Server-sent events, or one JSON document from a server that does not stream.
    Events,
    /// One JSON document on each line.
    Lines,
}

type Sink<'a> = dyn FnMut(&[u8]) -> Result<(), Fault> + 'a;

pub struct Framer {
    framing: Framing,
    /// Known once the first byte that is not white space has come.
    is_document: Option<bool>,
    line: Vec<u8>,
    after_return: bool,
    data: Vec<u8>,
    /// The start of the body, for as long as nothing in it looks like an event.
    foreign: Option<Vec<u8>>,
}

impl Framer {
    pub fn new(framing: Framing) -> Self {
        let (line, data) = Default::default();
        Self { framing, is_document: None, line, after_return: false, data, foreign: Some(Vec::new()) }
    }

    pub fn feed(&mut self, mut chunk: &[u8], sink: &mut Sink) -> Result<(), Fault> {
        if let Some(start) = &mut self.foreign {
            start.extend(chunk.iter().take(1024 - start.len()));
        }
        if self.is_document.is_none() {
            let is_padding = |byte: &u8| byte.is_ascii_whitespace() || BYTE_ORDER_MARK.contains(byte);
            let Some(start) = chunk.iter().position(|byte| !is_padding(byte)) else { return Ok(()) };
            chunk = &chunk[start..];
            self.is_document = Some(self.framing == Framing::Events && matches!(chunk[0], b'{' | b'['));
        }
        while self.is_document == Some(false)
            && let Some(end) = memchr::memchr2(b'\n', b'\r', chunk)
        {
            let completes_crlf = self.after_return && end == 0 && chunk[0] == b'\n';
            self.after_return = chunk[end] == b'\r';
            if !completes_crlf {
                self.extend(&chunk[..end])?;
                self.end_line(sink)?;
            }
            chunk = &chunk[end + 1..];
        }
        self.after_return &= chunk.is_empty();
        self.extend(chunk)
    }

    fn extend(&mut self, piece: &[u8]) -> Result<(), Fault> {
        self.line.extend_from_slice(piece);
        match self.line.len() + self.data.len() > MAX_EVENT_BYTES {
            true => Err(Fault::TooLarge("an event of more than 64 MiB")),
            false => Ok(()),
        }
    }

    /// The body has ended. A last event that lacks its blank line counts if it is whole.
    pub fn finish(&mut self, sink: &mut Sink) -> Result<(), Fault> {
        let result = if self.is_document == Some(true) {
            let result = sink(&self.line);
            self.foreign.take_if(|_| result.is_err());
            result
        } else {
            self.end_line(sink).and_then(|()| self.end_line(sink))
        };
        match result {
            Err(Fault::Malformed(error)) if !error.is_data() => Ok(()),
            result => result,
        }
    }

    /// The start of a body that was not a reply at all, such as a web page.
    pub fn foreign_text(&self) -> Option<String> {
        let start = self.foreign.as_deref().filter(|start| !start.trim_ascii().is_empty());
        start.map(|start| String::from_utf8_lossy(start).into())
    }

    fn end_line(&mut self, sink: &mut Sink) -> Result<(), Fault> {
        let line = self.line.as_slice();
        // A line that is not understood is skipped, which must not drop a piece of the reply.
        let is_parsed = line.starts_with(if self.framing == Framing::Lines { b"{" } else { b"data:" });
        if !is_parsed && line.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) {
            return Err(Fault::Garbled);
        }
        if self.framing == Framing::Lines {
            if line.starts_with(b"{") {
                self.foreign = None;
                sink(line)?;
            }
        } else if line.starts_with(b":") || line.starts_with(b"event:") {
            self.foreign = None;
        } else if let Some(data) = line.strip_prefix(b"data:") {
            self.foreign = None;
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        } else if let Some(error) = line.strip_prefix(b"error:") {
            // Older llama.cpp servers report a failure in a field of their own.
            return Err(Fault::in_stream(error));
        } else if line.is_empty() {
            let data = self.data.trim_ascii();
            if !data.is_empty() {
                sink(data)?;
            }
            self.data.clear();
        }
        self.line.clear();
        Ok(())
    }
}
