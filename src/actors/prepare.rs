//! Prepare: checking a request, and gathering from disk what its run will need.

use super::{Services, executor};
use crate::engine::setup::{Document, Incoming, Insists, Setup, Term};
use crate::home::{Env, Home, expand_tilde};
use crate::protocol::{Error, ErrorCode, MAX_MESSAGE_BYTES, Origin, RunId, SendRequest, SessionId};
use crate::tools::instructions;
use crate::{secrets, store};
use sha2::{Digest, Sha256};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MAX_ID_BYTES: usize = 256;
/// Random bytes in a run or session id.
const ID_BYTES: usize = 10;

/// Who sends a message.
pub struct Caller {
    pub origin: Origin,
    /// With the same key, a message is accepted once, however often it is sent.
    pub key: Option<String>,
    /// The whole environment of the terminal that it comes from.
    pub shell: Option<Arc<Env>>,
}

/// The ids of the session and of the message. They follow from an idempotency key, so that a
/// repeat reaches the same session actor as the original, which knows whether it has it.
pub fn ids(request: &SendRequest, caller: &Caller) -> Result<(SessionId, RunId), Error> {
    let named = request.session_id.as_ref().map_or("", SessionId::as_str);
    if request.session_id.is_some()
        && (named.is_empty() || named.len() > MAX_ID_BYTES || named.contains(char::is_control))
    {
        return Err(Error::bad_request(format!(
            "session_id must be 1 to {MAX_ID_BYTES} bytes, with no control characters."
        )));
    }
    let unique = match &caller.key {
        Some(key) => hex::encode(&Sha256::digest(format!("{named}\n{key}"))[..ID_BYTES]),
        None => secrets::random_hex(ID_BYTES),
    };
    Ok((
        request.session_id.clone().unwrap_or_else(|| format!("s{unique}").into()),
        format!("r{unique}").into(),
    ))
}

/// Blocks on the disk.
pub fn prepare(
    services: &Services,
    session: &SessionId,
    request: SendRequest,
    caller: Caller,
) -> Result<(Incoming, Setup), Error> {
    let text = message_text(request.content)?;
    let spelled_out = [
        request.work_dir.as_ref().map(|_| Term::WorkDir),
        request.permissions.map(|_| Term::Permissions),
        request.model.as_ref().map(|_| Term::Model),
        request.exclude_tools.as_ref().map(|_| Term::Excluded),
    ];
    let work_dir = work_dir(request.work_dir.as_deref(), &services.home)?;
    let skill = skill(request.skill.as_deref(), &text, &services.home, &work_dir)?;
    let excluded = request.exclude_tools.unwrap_or_default();
    for name in &excluded {
        services
            .registry
            .get(name)
            .map_err(|unknown| Error::bad_request(format!("exclude_tools: {unknown}")))?;
    }
    let settings =
        services.db.read_blocking(|db| store::sessions::settings(db, session))?.unwrap_or_default();
    let (shell, shell_extras) =
        caller.shell.map(|shell| executor::split_shell(&shell, &services.config.sandbox)).unzip();
    let setup = Setup {
        permissions: request.permissions.unwrap_or_default(),
        model: request.model.unwrap_or(settings.model).fixed(),
        reasoning: request.reasoning.unwrap_or(settings.reasoning).fixed(),
        excluded: excluded.into_iter().collect(),
        shell,
        shell_extras: shell_extras.unwrap_or_default(),
        persona: settings.persona.map_or_else(|| instructions::persona(&services.home), Ok)?,
        guide: if settings.guide { instructions::guide(&work_dir)? } else { None },
        work_dir,
    };
    let insists = Insists(spelled_out.into_iter().flatten().collect());
    Ok((Incoming { origin: caller.origin, text, skill, insists }, setup))
}

fn message_text(mut content: String) -> Result<String, Error> {
    if content.trim().is_empty() {
        return Err(Error::bad_request("The message is empty."));
    }
    if content.len() > MAX_MESSAGE_BYTES {
        let message = format!(
            "The message is over {} MiB. Save it as a file, and name the file.",
            MAX_MESSAGE_BYTES >> 20
        );
        return Err(Error::new(ErrorCode::TooLarge, message));
    }
    secrets::mask_in_place(&mut content);
    Ok(content)
}

fn work_dir(named: Option<&Path>, home: &Home) -> Result<PathBuf, Error> {
    let path = named.map_or_else(|| home.default_work_dir(), |named| expand_tilde(named, &home.user));
    let refuse = |why: &dyn std::fmt::Display| {
        Error::bad_request(format!(
            "Cannot use {} as the work directory: {why}.",
            crate::text::head(&path.to_string_lossy(), 500)
        ))
    };
    if path.is_relative() {
        return Err(refuse(&"give an absolute path"));
    }
    if named.is_none() {
        std::fs::create_dir_all(&path).map_err(|error| refuse(&error))?;
    }
    match path.canonicalize() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err(refuse(&"it does not exist")),
        Err(error) => Err(refuse(&error)),
        Ok(real) if !real.is_dir() => Err(refuse(&"it is not a directory")),
        Ok(real) if real.starts_with(&home.root) => Err(refuse(&"it is inside Errand's own home")),
        Ok(real) if real.to_str().is_none() => Err(refuse(&"its name is not UTF-8")),
        Ok(real) => Ok(real),
    }
}

/// The skill that the caller names, which must exist; else one that the message begins with, as
/// `/name`. There, an unknown name is just text, since it may be a path.
fn skill(named: Option<&str>, text: &str, home: &Home, work_dir: &Path) -> Result<Option<Document>, Error> {
    let Some(name) = named else {
        let leading = text.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
        return leading.map_or(Ok(None), |name| instructions::skill(name, home, work_dir));
    };
    let missing = || {
        let (name, folder) = (crate::text::brief(name, 100), home.skills());
        Error::bad_request(format!(
            "There is no skill {name}. Skills are NAME/SKILL.md in {}, or in the work directory's .agents/skills or .claude/skills.",
            folder.display()
        ))
    };
    instructions::skill(name, home, work_dir)?.ok_or_else(missing).map(Some)
}
