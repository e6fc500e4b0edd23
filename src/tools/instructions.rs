//! Files that hold instructions for the model, such as the persona and a directory's guide.

use crate::engine::setup::Document;
use crate::home::Home;
use crate::protocol::{Error, ErrorCode};
use crate::{secrets, text};
use std::io::{ErrorKind, Read};
use std::path::Path;

/// The size of each such file. All of it is paid for with every request.
const MAX_BYTES: usize = 256 << 10;

pub fn persona(home: &Home) -> Result<String, Error> {
    Ok(read("persona", &home.persona())?.map(|persona| persona.text).unwrap_or_default())
}

pub fn put_persona(text: &str, home: &Home) -> Result<(), Error> {
    let path = home.persona();
    crate::home::replace_file(&path, text.as_bytes()).map_err(super::revision::cannot("write", &path))
}

/// A session's own persona, under the same rules as the file.
pub fn checked_persona(text: String) -> Result<String, Error> {
    if text.len() > MAX_BYTES {
        return Err(Error::new(
            ErrorCode::TooLarge,
            format!("The persona is larger than {} KiB.", MAX_BYTES >> 10),
        ));
    }
    Ok(secrets::mask(text.trim()).into())
}

pub fn guide(work_dir: &Path) -> Result<Option<Document>, Error> {
    ["AGENTS.md", "CLAUDE.md"]
        .iter()
        .find_map(|name| read(name, &work_dir.join(name)).transpose())
        .transpose()
}

/// Nobody is asked before these files are read, so a link must lead to a Markdown file: a
/// project's `AGENTS.md` could otherwise be a link to a private key.
pub(super) fn read(name: &str, path: &Path) -> Result<Option<Document>, Error> {
    let refuse =
        |why: &dyn std::fmt::Display| Error::bad_request(format!("Cannot use {}: {why}.", path.display()));
    match path.metadata() {
        Ok(metadata) if metadata.is_file() => {}
        Ok(_) => return Err(refuse(&"it is not a file")),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Err(error) => return Err(refuse(&error)),
    }
    let real = path.canonicalize().map_err(|error| refuse(&error))?;
    if !real.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) {
        return Err(refuse(&"it is a link to a file that is not Markdown"));
    }
    let mut bytes = Vec::new();
    let file = std::fs::File::open(real).map_err(|error| refuse(&error))?;
    if file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| refuse(&error))? > MAX_BYTES {
        return Err(refuse(&format_args!("it is larger than {} KiB", MAX_BYTES >> 10)));
    }
    let text = secrets::mask(text::from_file(&bytes).trim()).into();
    Ok(Some(Document { name: name.into(), path: path.into(), text }))
}
