//! Reading what a terminal sends: one JSON value a line, within limits.

use crate::protocol::{Error, ErrorCode, MAX_REQUEST_BYTES, density};
use crate::text;
use bytes::BytesMut;
use serde::de::DeserializeOwned;
use std::io;
use tokio_util::codec::{Decoder, LinesCodec, LinesCodecError};

/// All that is held for a client that has not shown the token yet.
const MAX_HELLO_BYTES: usize = 4 << 10;

pub type Line = Result<String, Error>;

/// A bad line is an item here. As an error it would end the stream, before it could be answered.
pub struct Lines(LinesCodec);

impl Lines {
    pub fn hello() -> Self {
        Self(LinesCodec::new_with_max_length(MAX_HELLO_BYTES))
    }

    pub fn requests() -> Self {
        Self(LinesCodec::new_with_max_length(MAX_REQUEST_BYTES))
    }

    fn refusal(&self, error: LinesCodecError) -> Error {
        let limit = match (error, self.0.max_length()) {
            (LinesCodecError::Io(_), _) => return Error::bad_request("The request is not UTF-8."),
            (_, MAX_HELLO_BYTES) => format!("{} KiB", MAX_HELLO_BYTES >> 10),
            (_, bytes) => format!("{} MiB", bytes >> 20),
        };
        Error::new(ErrorCode::TooLarge, format!("The request is over {limit}."))
    }
}

impl Decoder for Lines {
    type Item = Line;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Line>> {
        Ok(self.0.decode(buffer).map_err(|error| self.refusal(error)).transpose())
    }
}

pub fn parse<T: DeserializeOwned>(line: Line) -> Result<T, Error> {
    let line = line?;
    density::check(line.as_bytes())
        .map_err(|excess| Error::new(ErrorCode::TooLarge, format!("The request has {excess}.")))?;
    serde_json::from_str(&line).map_err(|error| {
        Error::bad_request(format!(
            "The daemon cannot read this request ({}). If Errand was upgraded, run `errand stop` first.",
            text::brief(&error.to_string(), 500)
        ))
    })
}
