//! Reading what is piped to a command.

use super::{CliError, Result};
use crate::protocol::MAX_MESSAGE_BYTES;
use std::io::{IsTerminal, Read};

/// Empty on a terminal.
pub fn text() -> Result<String> {
    let refuse = |why: String| Err(CliError::Other(format!("the input is {why}")));
    let (stdin, mut bytes) = (std::io::stdin(), Vec::new());
    if !stdin.is_terminal()
        && stdin.take(MAX_MESSAGE_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_MESSAGE_BYTES
    {
        return refuse(format!("over {} MiB", MAX_MESSAGE_BYTES >> 20));
    }
    let text = crate::text::from_file(&bytes);
    if text.contains('\0') { refuse("not text".into()) } else { Ok(text) }
}
