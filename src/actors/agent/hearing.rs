//! Transcribing the audio that comes with a message, before the message is accepted.
//!
//! A message may be sent again under its key, after a crash or beside the first. So a recording is
//! marked on disk before it is paid for, and its transcript is kept there.

use super::Agent;
use crate::actors::unavailable;
use crate::config::Medium;
use crate::engine::budget::Account;
use crate::engine::setup::{Heard, Incoming};
use crate::protocol::{Attachment, Error, ErrorCode, Role, RunId, SessionId};
use crate::providers::media::{AudioFormat, Job, Recording};
use crate::studio::Order;
use crate::{home, text};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use tokio::task::spawn_blocking;

const INTERRUPTED: &str = "Errand was restarted while it was being transcribed, and does not pay twice.";

/// An attachment that is to be transcribed.
pub struct Audio {
    index: usize,
    is_voice: bool,
    recording: Result<Recording, String>,
}

/// A video is taken for speech only if it is a voice message.
pub fn audio_among(attachments: &[Attachment]) -> Vec<Audio> {
    let audio = |(index, Attachment { name, data, voice }): (usize, &Attachment)| {
        let recording = match AudioFormat::named(name) {
            Some(format) if *voice || !format.may_be_video() => Recording::read(format, data.as_slice()),
            None if *voice => Err("Its name does not end in a known format, such as .ogg or .mp3.".into()),
            _ => return None,
        };
        Some(Audio { index, is_voice: *voice, recording })
    };
    attachments.iter().enumerate().filter_map(audio).collect()
}

impl Agent {
    /// A recording that cannot be transcribed is noted as such, and the message still goes on.
    pub(super) async fn hear(
        &self,
        (session, id): (&SessionId, &RunId),
        role: Role,
        audio: Vec<Audio>,
        message: &mut Incoming,
    ) {
        let folder = self.services.home.attachments(session, id).join(".transcripts");
        for Audio { index, is_voice, recording } in audio {
            let file = &mut message.attached[index];
            let (agent, ids) = (self.clone(), (session.clone(), id.clone()));
            let path = folder.join(format!("{}.txt", file.name));
            let gap = format!("\n[Cut short. All of it is in {}]\n", path.display());
            // A task of its own, since a client that hangs up will send the message again.
            let transcript =
                tokio::spawn(async move { agent.transcript_of(recording, path, ids, role).await });
            let transcript = transcript.await.map_err(unavailable).flatten();
            let (gap, max) = (if role == Role::Owner { &gap } else { " […] " }, self.transcript_bytes());
            let words = transcript.map(|words| text::shorten(&words, max, gap).into());
            file.heard = Some(Heard { is_voice, words });
        }
    }

    fn transcript_bytes(&self) -> usize {
        self.services.config.limits.tool_output_bytes.0
    }

    async fn transcript_of(
        &self,
        recording: Result<Recording, String>,
        path: PathBuf,
        (session, run): (SessionId, RunId),
        role: Role,
    ) -> Result<String, Error> {
        let studio = &self.services.studio;
        let model = studio.model(Medium::Transcription)?;
        let job = Job::Transcription(recording.map_err(Error::bad_request)?);
        let claimed = spawn_blocking(move || Claim::on(path)).await.map_err(unavailable)?;
        let claim = match claimed.map_err(|error| Error::new(ErrorCode::Storage, format!("{error}.")))? {
            Claimed::First(claim) => claim,
            Claimed::Done(words) => return spoken(words),
            Claimed::Interrupted => return Err(Error::new(ErrorCode::Provider, INTERRUPTED)),
        };
        let account = Account { role, ..Account::default() };
        let words = studio.order(Order { model, job, session, run, account }).await.0.map(|made| made.text);
        let kept = words.as_ref().ok().cloned();
        if let Err(error) = spawn_blocking(move || claim.settle(kept)).await.map_err(unavailable)? {
            tracing::warn!(%error, "cannot keep a transcript");
        }
        spoken(words?)
    }
}

fn spoken(words: String) -> Result<String, Error> {
    if words.is_empty() { Err(Error::bad_request("No speech was heard in it.")) } else { Ok(words) }
}

/// The sole right to have one recording transcribed.
struct Claim {
    path: PathBuf,
    _lock: File,
}

enum Claimed {
    First(Claim),
    Done(String),
    Interrupted,
}

impl Claim {
    fn mark(path: &Path) -> PathBuf {
        path.with_extension("begun")
    }

    /// Waits for another's claim to end.
    fn on(path: PathBuf) -> io::Result<Claimed> {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let _lock = home::lock_beside(&path)?;
        Ok(match std::fs::read_to_string(&path) {
            Ok(words) => Claimed::Done(words),
            Err(_) if Self::mark(&path).exists() => Claimed::Interrupted,
            Err(_) => {
                home::replace_file(&Self::mark(&path), b"")?;
                Claimed::First(Self { path, _lock })
            }
        })
    }

    fn settle(self, words: Option<String>) -> io::Result<()> {
        words.map_or(Ok(()), |words| home::replace_file(&self.path, words.as_bytes()))?;
        std::fs::remove_file(Self::mark(&self.path))
    }
}
