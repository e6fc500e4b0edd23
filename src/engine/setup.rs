//! A message on its way in, and the terms that its run would have.

use super::budget::{Account, Amount};
use super::conversation::{Image, Message};
use super::model::ModelRequest;
use super::schedule::Mandate;
use crate::home::Env;
use crate::protocol::{
    Cause, Error, ModelName, Origin, PermissionMode, QuestionId, Reasoning, Role, RunId, SessionId,
    is_default,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incoming {
    pub origin: Origin,
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub skill: Option<Document>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub insists: Insists,
    /// Who wrote it, in a chat.
    #[serde(default, skip_serializing_if = "is_default")]
    pub author: Option<Author>,
    /// The message that it replies to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quote: Option<String>,
    /// The open questions that its author's chat showed when it was written. It settles no other.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shown: Vec<QuestionId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attached: Vec<Attached>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: Vec<Image>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub task: Task,
}

/// What a message asks of its run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    #[default]
    Reply,
    /// Only to summarise the conversation.
    Compact,
    /// To go on from the reports of these background jobs. Errand wrote the message.
    FollowUp(Vec<String>),
}

/// The run that started a subagent, and what the subagent inherits of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parent {
    pub session: SessionId,
    pub run: RunId,
    pub call_id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub author: Option<String>,
    pub spent: Amount,
    pub is_exposed: bool,
    pub named_hosts: BTreeSet<String>,
    pub links: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Author {
    /// Unique among the people of one session.
    pub id: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attached {
    pub name: String,
    /// Where it was saved.
    pub path: Option<PathBuf>,
    /// For audio.
    #[serde(default, skip_serializing_if = "is_default")]
    pub heard: Option<Heard>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heard {
    /// Whether it is the sender speaking. Any other recording is data.
    pub is_voice: bool,
    pub words: Result<String, Error>,
}

/// Who reads a session's replies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    #[default]
    Private,
    Group,
}

/// A stateless run: the client brings the conversation, and nothing of it is stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stateless {
    pub mode: Mode,
    /// The client's own system text, conversation, tools and sampling fields. A call of one of its
    /// tools ends the run, and is the client's to make.
    pub request: ModelRequest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    /// With Errand's prompt and tools beside the client's.
    #[default]
    Agent,
    /// One reply, as the model gave it, to just what the client sent.
    Router,
}

/// The terms of a run, fixed when its message is accepted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    pub work_dir: PathBuf,
    pub permissions: PermissionMode,
    /// A model named here never falls back to another.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<ModelName>,
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning: Option<Reasoning>,
    #[serde(skip_serializing_if = "is_default")]
    pub excluded: BTreeSet<String>,
    /// The standard variables of the caller's shell. Without them, commands get the daemon's.
    #[serde(skip_serializing_if = "is_default")]
    pub shell: Option<Env>,
    /// The caller's values for `[sandbox] env`. They may be secrets, so a restart forgets them.
    #[serde(skip)]
    pub shell_extras: Env,
    #[serde(skip_serializing_if = "is_default")]
    pub persona: String,
    #[serde(skip_serializing_if = "is_default")]
    pub guide: Option<Document>,
    #[serde(skip_serializing_if = "is_default")]
    pub pinned_notes: String,
    /// The skills that could be loaded: a line each, with its name and what it is for.
    #[serde(skip_serializing_if = "is_default")]
    pub skills: Vec<String>,
    /// Whether any of them lies outside Errand's home, where others may write it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_project_skills: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub role: Role,
    #[serde(skip_serializing_if = "is_default")]
    pub audience: Audience,
    /// Whether a reply that comes after the run has ended would still reach a person.
    #[serde(skip_serializing_if = "is_default")]
    pub hears_later: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<Box<Parent>>,
    /// In a firing, and in its subagents.
    #[serde(skip_serializing_if = "is_default")]
    pub mandate: Option<Box<Mandate>>,
    #[serde(skip)]
    pub stateless: Option<Arc<Stateless>>,
}

impl Setup {
    pub fn account(&self, spent: Amount) -> Account {
        let parent = self.parent.as_ref().map(|parent| (parent.run.clone(), parent.spent));
        let firing_cap = self.mandate.as_ref().map(|mandate| mandate.budget);
        Account { role: self.role, spent, parent, firing_cap }
    }

    /// Whether the run only relays a client's request.
    pub fn is_relay(&self) -> bool {
        self.stateless.as_ref().is_some_and(|client| client.mode == Mode::Router)
    }

    /// Whether the model is told things that others may have written: a project's guide and skills,
    /// a group's messages, or the earlier turns that a stateless client brings.
    pub fn brings_foreign_text(&self) -> bool {
        let mut brought = self.stateless.iter().flat_map(|client| client.request.messages.iter());
        self.guide.is_some()
            || self.has_project_skills
            || self.audience == Audience::Group
            || brought.any(|message| !matches!(&**message, Message::User { images, .. } if images.is_empty()))
    }

    pub fn is_client_tool(&self, name: &str) -> bool {
        self.stateless.iter().flat_map(|client| client.request.tools.iter()).any(|tool| tool.name == name)
    }
}

/// Instructions from a file: a skill, or a work directory's guide.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub name: String,
    pub path: PathBuf,
    pub text: String,
}

/// The terms that a request spelled out, as against those that it left to defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Insists(pub BTreeSet<Term>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    WorkDir,
    Permissions,
    Model,
    Excluded,
    /// It neither steers a run nor answers its question.
    OwnRun,
}

impl Incoming {
    /// Tells its text from another. Snapshots hold it, so it is the same in every build.
    pub fn fingerprint(&self) -> u64 {
        let digest = <sha2::Sha256 as sha2::Digest>::digest(&self.text);
        u64::from_le_bytes(*digest.first_chunk().expect("a digest has 32 bytes"))
    }

    /// A message of text alone.
    pub fn new(origin: Origin, text: String) -> Self {
        let (skill, insists, author, quote, shown, attached, images, task) = Default::default();
        Self { origin, text, skill, insists, author, quote, shown, attached, images, task }
    }

    fn voices(&self) -> impl Iterator<Item = &Result<String, Error>> {
        let heard = self.attached.iter().filter_map(|file| file.heard.as_ref());
        heard.filter(|heard| heard.is_voice).map(|heard| &heard.words)
    }

    /// What its sender wrote and said. Only `text` answers a question or names a host, since speech
    /// may be misheard.
    pub fn words(&self) -> String {
        let all = std::iter::once(&self.text).chain(self.voices().flatten());
        all.map(String::as_str).filter(|words| !words.is_empty()).collect::<Vec<_>>().join("\n")
    }

    /// Whether it comes with more than its sender's own words.
    pub fn brings_foreign_text(&self) -> bool {
        self.quote.is_some()
            || self.skill.is_some()
            || !self.images.is_empty()
            || self.attached.len() > self.voices().count()
    }

    /// Why no model need be asked: it is only a voice message, and that was not transcribed.
    pub fn unheard(&self) -> Option<Error> {
        let error = self.voices().find_map(|words| words.as_ref().err())?;
        let kept = self.attached.iter().any(|file| file.path.is_some());
        let message = format!(
            "I could not transcribe your voice message{}. {error} Type it instead{}.",
            if kept { ", and have kept it" } else { "" },
            if kept { ", or ask me to transcribe it later" } else { "" },
        );
        let error = Error::new(error.code, message).caused_by(Some(Cause::Unheard));
        self.words().trim().is_empty().then_some(error)
    }

    /// The terminal UI answers by id: its "ok" may have been typed before the question was shown.
    pub fn may_settle(&self, question: &QuestionId) -> bool {
        let is_from_ui = self.origin.as_str().starts_with(crate::protocol::ui::ORIGIN_PREFIX);
        (self.author.is_none() && !is_from_ui) || self.shown.contains(question)
    }

    /// Whether a run with the terms `running` is one that this message, whose own run would have
    /// the terms `own`, could be part of. One that insists on others waits for a run of its own, so
    /// that it is never carried out in the wrong directory or with more permission than it gave.
    pub fn fits(&self, own: &Setup, running: &Setup) -> bool {
        self.skill.is_none()
            && self.task == Task::Reply
            && self.insists.0.iter().all(|term| match term {
                Term::WorkDir => own.work_dir == running.work_dir,
                Term::Permissions => own.permissions == running.permissions,
                Term::Model => own.model == running.model,
                Term::Excluded => own.excluded == running.excluded,
                Term::OwnRun => false,
            })
    }
}
