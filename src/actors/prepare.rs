//! Prepare: checking a request, and gathering from disk what its run will need.

use super::{Services, executor};
use crate::engine::conversation::Message;
use crate::engine::schedule::{Mandate, Spec};
use crate::engine::setup::{
    Audience, Author, Document, Incoming, Insists, Mode, Setup, Stateless, Task, Term,
};
use crate::home::{Env, Home, expand_tilde};
use crate::protocol::*;
use crate::tools::{files::attachments, instructions, memory::notes, skills};
use crate::{secrets, store};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MAX_ID_BYTES: usize = 256;
/// Random bytes in a run or session id.
const ID_BYTES: usize = 10;

/// The front ends that show a reply which nobody is waiting for.
const UNPROMPTED_ORIGINS: [&str; 4] = [ui::ORIGIN_PREFIX, "chat-", "tg-", "dc-"];

/// Who sends a message.
pub struct Caller {
    pub origin: Origin,
    /// With the same key, a message is accepted once, however often it is sent.
    pub key: Option<String>,
    /// The whole environment of the terminal that it comes from.
    pub shell: Option<Arc<Env>>,
    /// In a chat. Every other caller holds the token, and so is the owner.
    pub person: Option<Person>,
    /// The message that it replies to.
    pub quote: Option<String>,
    /// Another agent, which has no say in a run once it has started.
    pub is_agent: bool,
    /// The open questions that the person's chat showed when they wrote.
    pub shown: Vec<QuestionId>,
}

#[derive(Clone, Debug)]
pub struct Person {
    pub author: Author,
    pub role: Role,
    pub audience: Audience,
}

impl Caller {
    pub fn new(origin: Origin, key: Option<String>) -> Self {
        Self { origin, key, shell: None, person: None, quote: None, is_agent: false, shown: Vec::new() }
    }
}

pub fn fresh_ids() -> (SessionId, RunId) {
    ids_from(&secrets::random_hex(ID_BYTES))
}

/// Ids that are the same for the same key within the same scope.
pub fn keyed_ids(scope: &str, key: &str) -> (SessionId, RunId) {
    ids_from(&crate::text::digest(format!("{scope}\n{key}"), ID_BYTES))
}

fn ids_from(unique: &str) -> (SessionId, RunId) {
    (format!("s{unique}").into(), format!("r{unique}").into())
}

/// The ids of the session and of the message. They follow from an idempotency key, so that a
/// repeat reaches the same session actor as the original, which knows whether it has it.
pub fn ids(request: &SendRequest, caller: &Caller) -> Result<(SessionId, RunId), Error> {
    let named = request.session_id.as_ref().map_or("", SessionId::as_str);
    request.session_id.iter().try_for_each(check_session_id)?;
    let (session, message) = caller.key.as_ref().map_or_else(fresh_ids, |key| keyed_ids(named, key));
    Ok((request.session_id.clone().unwrap_or(session), message))
}

pub fn check_session_id(id: &SessionId) -> Result<(), Error> {
    if !(1..=MAX_ID_BYTES).contains(&id.as_str().len()) || id.as_str().contains(char::is_control) {
        return Err(Error::bad_request(format!(
            "session_id must be 1 to {MAX_ID_BYTES} bytes, with no control characters."
        )));
    }
    Ok(())
}

/// Blocks on the disk.
pub fn prepare(
    services: &Services,
    (session, id): (&SessionId, &RunId),
    mut request: SendRequest,
    caller: Caller,
) -> Result<(Incoming, Setup), Error> {
    let (text, files) = (std::mem::take(&mut request.content), std::mem::take(&mut request.attachments));
    if text.trim().is_empty() && files.is_empty() {
        return Err(Error::bad_request("The message is empty."));
    }
    let mut message = Incoming::new(caller.origin, checked_text(text)?);
    let spelled_out = [
        request.work_dir.as_ref().map(|_| Term::WorkDir),
        request.permissions.map(|_| Term::Permissions),
        request.model.as_ref().map(|_| Term::Model),
        request.exclude_tools.as_ref().map(|_| Term::Excluded),
        caller.is_agent.then_some(Term::OwnRun),
    ];
    message.insists = Insists(spelled_out.into_iter().flatten().collect());
    message.quote = caller.quote.map(checked_text).transpose()?;
    message.shown = caller.shown;

    let (role, audience) =
        caller.person.as_ref().map(|person| (person.role, person.audience)).unwrap_or_default();
    message.author = caller.person.map(|person| person.author);
    let mut settings =
        services.db.read_blocking(|db| store::sessions::settings(db, session))?.unwrap_or_default();
    if role == Role::Guest {
        (settings.work_dir, settings.permissions, settings.guide, request.permissions) = Default::default();
    }
    let hears_later = UNPROMPTED_ORIGINS.iter().any(|prefix| message.origin.as_str().starts_with(prefix));
    let mut setup = Setup { role, audience, hears_later, ..setup(services, &request, settings)? };
    if let Some(shell) = caller.shell {
        let (standard, extras) = executor::split_shell(&shell, &services.config.sandbox);
        (setup.shell, setup.shell_extras) = (Some(standard), extras);
    }
    if role == Role::Owner {
        equip(services, &mut setup)?;
        if message.text.trim().eq_ignore_ascii_case("/compact") && files.is_empty() {
            message.task = Task::Compact;
        }
        message.skill = skill(request.skill.as_deref(), &message.text, &services.home, &setup.work_dir)?;
    }
    (message.attached, message.images) =
        attachments::take_in(files, &services.home.attachments(session, id), role)?;
    Ok((message, setup))
}

/// Blocks on the disk, but for a run that only relays.
pub fn stateless(
    services: &Services,
    client: Stateless,
    terms: SendRequest,
) -> Result<(Incoming, Setup), Error> {
    let said = client.request.messages.iter().rev().find_map(|message| match &**message {
        Message::User { text, .. } => Some(text.clone()),
        _ => None,
    });
    let setup = match client.mode {
        Mode::Agent => {
            let mut setup = setup(services, &terms, Settings::default())?;
            equip(services, &mut setup).map(|()| setup)?
        }
        Mode::Router => Setup {
            model: terms.model.and_then(Choice::fixed),
            reasoning: terms.reasoning.and_then(Choice::fixed),
            ..Setup::default()
        },
    };
    Ok((
        Incoming::new("api-completions".into(), said.unwrap_or_default()),
        Setup { stateless: Some(Arc::new(client)), ..setup },
    ))
}

/// A firing's terms: its schedule's, over the settings of the session that made it. Blocks on the disk.
pub fn firing(services: &Services, session: &SessionId, spec: Spec) -> Result<Setup, Error> {
    let Spec { terms, work_dir, model, excluded, shell, audience, .. } = spec;
    let settings = services.db.read_blocking(|db| store::sessions::settings(db, session))?;
    let request = SendRequest {
        work_dir: Some(work_dir),
        model: model.map(Choice::Fixed),
        permissions: Some(PermissionMode::Ask),
        ..SendRequest::default()
    };
    let (usual, mandate) = (setup(services, &request, settings.unwrap_or_default())?, Mandate::from(&terms));
    let mut setup = Setup { excluded, shell, audience, mandate: Some(mandate.into()), ..usual };
    equip(services, &mut setup).map(|()| setup)
}

/// A subagent's terms, with the skills and the guide of its own directory. Blocks on the disk.
pub fn moved(mut setup: Setup, left: &Path, home: &Home) -> Result<Setup, Error> {
    skills::list_in(&mut setup, home);
    if let Some(parents) = setup.guide.take() {
        setup.guide =
            instructions::guide(&setup.work_dir)?.or(setup.work_dir.starts_with(left).then_some(parents));
    }
    Ok(setup)
}

/// The request wins over the session's settings, and they over the defaults.
fn setup(services: &Services, request: &SendRequest, settings: Settings) -> Result<Setup, Error> {
    let work_dir = work_dir(
        request.work_dir.as_ref().or(settings.work_dir.as_ref()).map(PathBuf::as_path),
        &services.home,
    )?;
    services.toolbox.refresh();
    let excluded = request.exclude_tools.clone().unwrap_or_default();
    for name in &excluded {
        services
            .registry
            .get(name)
            .map_err(|unknown| Error::bad_request(format!("exclude_tools: {unknown}")))?;
    }
    Ok(Setup {
        permissions: request.permissions.unwrap_or(settings.permissions),
        model: request.model.clone().unwrap_or(settings.model).fixed(),
        reasoning: request.reasoning.clone().unwrap_or(settings.reasoning).fixed(),
        excluded: excluded.into_iter().collect(),
        persona: settings.persona.map_or_else(|| instructions::persona(&services.home), Ok)?,
        guide: if settings.guide { instructions::guide(&work_dir)? } else { None },
        work_dir,
        ..Setup::default()
    })
}

/// Adds what only an owner's run is told of.
fn equip(services: &Services, setup: &mut Setup) -> Result<(), Error> {
    skills::list_in(setup, &services.home);
    if setup.audience == Audience::Private {
        setup.pinned_notes = services.db.read_blocking(notes::pinned)?;
    }
    Ok(())
}

fn checked_text(mut text: String) -> Result<String, Error> {
    if text.len() > MAX_MESSAGE_BYTES {
        let message = format!(
            "The message is over {} MiB. Save it as a file, and name the file.",
            MAX_MESSAGE_BYTES >> 20
        );
        return Err(Error::new(ErrorCode::TooLarge, message));
    }
    secrets::mask_in_place(&mut text);
    Ok(text)
}

/// The directory resolved, or the default one, which is created.
pub fn work_dir(named: Option<&Path>, home: &Home) -> Result<PathBuf, Error> {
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
    let find = |name| skills::find(name, home, Some(work_dir));
    let skill = match named {
        Some(name) => Some(find(name).map_err(|missing| Error::bad_request(missing.message))?),
        None => text.split_whitespace().next().and_then(|word| find(word.strip_prefix('/')?).ok()),
    };
    skill.map(|skill| skill.load()).transpose()
}
