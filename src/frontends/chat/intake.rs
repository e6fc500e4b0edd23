//! Acting on one message of the inbox: a command, a run, or a word on why it is neither.
//!
//! A chat's messages are taken in turn, but for `/stop`, and each leaves the inbox in the transaction
//! that stores what it is owed. So one that is taken again after a kill finds the chat still in the
//! same session, which knows its key and does not run it twice.

use super::admission::{self, Letter};
use super::job::Progress;
use super::line::Line;
use super::markdown::escape;
use super::platform::{Fault, Message, RemoteFile};
use super::readers::{Readers, Trouble};
use crate::actors::{Caller, Detail, Feed, Person, now};
use crate::courier::{Parcel, Show};
use crate::engine::setup::{Audience, Author};
use crate::frontends::commands::{self, Command};
use crate::protocol::*;
use crate::store::Durability;
use crate::store::chat::outbox::{self, Delivery};
use crate::store::chat::{inbox, pairing, rooms};
use crate::tools::files::attachments;
use std::time::Duration;
use tokio::sync::watch;

const DOWNLOAD_TRIES: u32 = 4;
/// About two minutes.
const SESSION_TRIES: u32 = 7;
pub const PAIR_HELP: &str = "Let this group's members talk to me, as guests";

/// Whether the daemon has had a message before, and may have acted on it.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    First,
    Again,
}

/// What the chat knows of a letter when its turn comes.
pub struct Standing {
    pub turn: Turn,
    /// The open questions that it may be the answer to.
    pub shown: Vec<QuestionId>,
    /// Becomes true if a `/stop` overtakes it.
    pub stopped: watch::Receiver<bool>,
}

/// What a message leads to.
#[derive(Default)]
struct Owed {
    parcels: Vec<Parcel>,
    /// Of the run among the parcels.
    feed: Option<Feed>,
    switch_to: Option<SessionId>,
}

impl Owed {
    fn text(text: impl Into<String>) -> Self {
        let text = text.into();
        Self {
            parcels: (!text.is_empty()).then_some(Parcel::Text(text)).into_iter().collect(),
            ..Self::default()
        }
    }
}

struct Intake<'a> {
    line: &'a Line,
    origin: Origin,
    id: i64,
    letter: &'a Letter,
    standing: &'a Standing,
}

/// Keeps trying while the daemon cannot store it. A session that stays unusable is then reported,
/// so that it does not hold up the `/new` which leaves it.
pub async fn take(
    line: &Line,
    id: i64,
    mut letter: Letter,
    mut standing: Standing,
) -> (Vec<Delivery>, Option<Feed>) {
    let (origin, mut failures) = (letter.message.place.address.origin(line.kind), 0);
    loop {
        let taken = async {
            let role = line.role_of(&letter.message).await?;
            let letter = &Letter { role: role.unwrap_or(Role::Guest), ..letter.clone() };
            Intake { line, origin: origin.clone(), id, letter, standing: &standing }
                .take(role.is_some(), failures)
                .await
        };
        match taken.await {
            Ok(taken) => return taken,
            Err(error) => tracing::warn!(%origin, %error, "cannot take a chat message yet"),
        }
        (standing.turn, failures, letter.begun) = (Turn::Again, failures + 1, true);
        line.agent.db().pause(super::pace::backoff(Duration::from_secs(1), failures)).await;
    }
}

/// Whether the daemon, and not the message, is at fault, so that it is to be taken again.
fn is_passing(error: &Error) -> bool {
    matches!(error.code, ErrorCode::Storage | ErrorCode::Unavailable)
}

impl Intake<'_> {
    async fn take(&self, is_paired: bool, failures: u32) -> Result<(Vec<Delivery>, Option<Feed>), Error> {
        let acted = if is_paired { self.act().await } else { Ok(Owed::default()) };
        // Such as one that came while a secret was asked for, and so may hold it.
        let is_refused = acted.as_ref().is_err_and(|error| error.code == ErrorCode::Conflict);
        let durability = if is_refused { Durability::Scrubbed } else { Durability::Committed };
        let Owed { parcels, feed, switch_to } = match acted {
            Ok(owed) => owed,
            Err(error) if is_passing(&error) && failures < SESSION_TRIES => return Err(error),
            Err(error) if is_passing(&error) => {
                Owed::text(format!("⚠️ {}", escape(self.readers().tell(Trouble::Error(&error)))))
            }
            Err(error) => Owed::text(format!("⚠️ {}", escape(&error.message))),
        };
        let (id, origin, Message { key, place, id: message, .. }) =
            (self.id, self.origin.clone(), &self.letter.message);
        let (key, reply_to) = (key.clone(), message.clone().filter(|_| place.group.is_some()));
        let progress = serde_json::json!(Progress { reply_to, ..Progress::default() }).to_string();
        let store = move |db: &_| {
            inbox::finish(db, id)?;
            switch_to.iter().try_for_each(|session| rooms::set_session(db, &origin, session))?;
            let mut deliveries = Vec::new();
            for parcel in parcels {
                let Some(mut delivery) = outbox::add(db, &origin, &key, parcel, now())? else { continue };
                outbox::save(db, delivery.id, delivery.progress.get_or_insert_with(|| progress.clone()))?;
                deliveries.push(delivery);
            }
            Ok(deliveries)
        };
        let deliveries = self.line.agent.db().write(durability, store).await?;
        // A feed starts from now, so that of a message which was accepted earlier has missed some.
        Ok((deliveries, feed.filter(|_| self.standing.turn == Turn::First)))
    }

    async fn act(&self) -> Result<Owed, Error> {
        let (message, origin) = (&self.letter.message, self.origin.clone());
        let session = self.line.agent.db().read(move |db| rooms::session(db, &origin)).await?;
        // With no session, its sender has been removed since.
        let Some(session) = session.filter(|_| message.addressed) else { return Ok(Owed::default()) };
        if message.edited {
            return Ok(Owed::text(
                "I saw your edit, but I act only on new messages. Send it again if you want it done.",
            ));
        }
        if let Some(what) = &message.unreadable {
            return Ok(Owed::text(format!(
                "I can't read {}. Send me text, photos or documents.",
                escape(what)
            )));
        }
        match (Command::parse(&message.text), commands::split(&message.text)) {
            _ if !message.files.is_empty() => self.run(session).await,
            (Some((Command::Help, _)), _) => Ok(Owed::text(self.help())),
            (Some((command, argument)), _) => self.command(command, argument, session).await,
            (_, Some((name, _))) if name == "start" => Ok(Owed::text(self.help())),
            (_, Some((name, _))) if name == "pair" => self.pair_group().await,
            _ if message.text.trim().is_empty() && message.quote.is_none() => Ok(Owed::text(self.help())),
            _ => self.run(session).await,
        }
    }

    fn audience(&self) -> Audience {
        if self.letter.message.place.group.is_some() { Audience::Group } else { Audience::Private }
    }

    fn readers(&self) -> Readers {
        let is_owners = (self.letter.role, self.audience()) == (Role::Owner, Audience::Private);
        if is_owners { Readers::Owner } else { Readers::Others }
    }

    /// Why a command that the sender's role allows is not for this chat.
    fn bar(&self, command: Command) -> Option<&'static str> {
        match (command, self.audience(), self.letter.role) {
            (Command::Sessions, Audience::Group, Role::Owner) => {
                Some("/sessions works only in a private chat.")
            }
            (Command::Schedules | Command::Jobs, Audience::Group, Role::Owner) => {
                Some("/schedules and /jobs work only in a private chat: they show those of every chat.")
            }
            (Command::New, Audience::Group, Role::Guest) => Some("In a group, only an owner can use /new."),
            _ => None,
        }
    }

    fn help(&self) -> String {
        let (role, audience) = (self.letter.role, self.audience());
        let opening = match role {
            Role::Owner => {
                "Tell me what you need; photos and documents are welcome. A message during a task steers it."
            }
            Role::Guest => "Ask me anything. I can read the web, and look at photos.",
        };
        let usable = |command: &Command| command.is_open_to(role) && self.bar(*command).is_none();
        let mut list = commands::help(Command::ALL.iter().copied().filter(usable));
        if (role, audience) == (Role::Owner, Audience::Group) {
            list += &format!("- /pair: {PAIR_HELP}\n");
        }
        let how = if audience == Audience::Group { " Here, mention me or reply to me." } else { "" };
        format!("{opening}{how}\n\n{list}")
    }

    async fn command(&self, command: Command, argument: &str, session: SessionId) -> Result<Owed, Error> {
        let (agent, id, name) = (&self.line.agent, self.id, command.name());
        if let Some(why) = self.bar(command) {
            return Err(Error::new(ErrorCode::Forbidden, why));
        }
        if !command.is_repeatable(argument) {
            if self.letter.begun {
                return Ok(Owed::text(format!(
                    "⚠️ Errand was interrupted during /{name}, which may have taken effect. Check before you send it again."
                )));
            }
            let begun = Letter { begun: true, ..self.letter.clone() };
            agent.db().write(Durability::Flushed, move |db| inbox::replace(db, id, &begun)).await?;
        }
        // Another chat's conversation would show what is said here to its readers.
        let own = format!("{}.", self.origin);
        let may_open =
            |id: &SessionId| id.as_str().starts_with(&own) || !crate::courier::is_chats(id.as_str());
        let cx = commands::Context {
            agent,
            session,
            role: self.letter.role,
            author: Some(self.letter.message.from.id.clone()),
            fresh: admission::new_session(&self.origin),
            may_open: &may_open,
            here: None,
        };
        let commands::Reply { text, switch_to } = command.run(argument, &cx).await?;
        let mut owed = Owed { switch_to, ..Owed::text(text) };
        if let Some(session) = owed.switch_to.clone()
            && let Ok(SessionView { run_id: Some(run), .. }) = agent.session(session).await
        {
            owed.parcels.push(Parcel::Run { run, show: Show::Result });
        }
        Ok(owed)
    }

    async fn pair_group(&self) -> Result<Owed, Error> {
        let group = match (&self.letter.message.place.group, self.letter.role) {
            (_, Role::Guest) => return Ok(Owed::text("You are paired already, as a guest.")),
            (None, _) => {
                return Ok(Owed::text(
                    "You are paired already. To let in someone else, give them the code from `errand pair --guest`. To let in a group, send /pair there.",
                ));
            }
            (Some(group), _) => group.clone(),
        };
        let paired = Paired {
            platform: self.line.kind.name.into(),
            id: group.id,
            name: group.title,
            is_group: true,
            role: Role::Guest,
            paired_at: Some(now()),
        };
        self.line.agent.db().write(Durability::Committed, move |db| pairing::add(db, &paired)).await?;
        Ok(Owed::text(
            "Everyone here can now talk to me as a guest, by a mention or a reply. Guests get conversation and the web, but no files or commands.",
        ))
    }

    async fn run(&self, session: SessionId) -> Result<Owed, Error> {
        let (message, mut stopped) = (&self.letter.message, self.standing.stopped.clone());
        let attachments = tokio::select! {
            biased;
            true = async { stopped.wait_for(|stopped| *stopped).await.is_ok() } => {
                return Ok(Owed::text("Stopped before I began on this."));
            }
            files = self.files() => files?,
        };
        // A download may take minutes, in which its sender may have been removed.
        let role =
            if attachments.is_empty() { Some(self.letter.role) } else { self.line.role_of(message).await? };
        let Some(role) = role else { return Ok(Owed::default()) };
        let content = match message.text.trim() {
            "" if attachments.is_empty() => "(See the quoted text.)".into(),
            text => text.into(),
        };
        let request =
            SendRequest { content, session_id: Some(session), attachments, ..SendRequest::default() };
        let author = Author { id: message.from.id.clone(), name: message.from.name.clone() };
        let caller = Caller {
            person: Some(Person { author, role, audience: self.audience() }),
            quote: message.quote.clone(),
            shown: self.standing.shown.clone(),
            ..Caller::new(self.origin.clone(), Some(format!("{}/{}", self.origin, message.key)))
        };
        let told = |error: Error| match is_passing(&error) {
            true => error,
            false => Error::new(error.code, self.readers().tell(Trouble::Error(&error))),
        };
        let feed = self.line.agent.send(request, caller, Detail::Events, None).await.map_err(told)?;
        // The `/stop` may have reached the session first.
        if let Some(run) = feed.run.clone().filter(|_| *stopped.borrow()) {
            self.line.agent.cancel(run).await?;
        }
        let parcels = feed.run.iter().map(|run| Parcel::Run { run: run.clone(), show: Show::Live }).collect();
        Ok(Owed { parcels, feed: Some(feed), switch_to: None })
    }

    async fn files(&self) -> Result<Vec<Attachment>, Error> {
        let Letter { message, role, .. } = self.letter;
        let mut named = message.files.iter().filter(|file| !file.voice);
        named.try_for_each(|file| attachments::check_name(&file.name, *role))?;
        let mut files = Vec::<Attachment>::new();
        for file in &message.files {
            let taken: usize = files.iter().map(|file| file.data.len()).sum();
            let data = self.download(file, MAX_ATTACHMENT_BYTES.saturating_sub(taken) as u64).await?;
            files.push(Attachment { name: file.name.clone(), data, voice: file.voice });
        }
        Ok(files)
    }

    /// `room` is what the message's other files have left.
    async fn download(&self, file: &RemoteFile, room: u64) -> Result<Vec<u8>, Error> {
        let (kind, name, mut failures) = (self.line.kind, crate::text::brief(&file.name, 100), 0);
        let fault = loop {
            let fault = match self.line.download(file, kind.max_download.min(room)).await {
                Ok(data) => return Ok(data),
                Err(fault) => fault,
            };
            failures += 1;
            match self.line.pause(&fault, failures).filter(|_| failures < DOWNLOAD_TRIES) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => break fault,
            }
        };
        Err(Error::bad_request(match fault {
            Fault::TooLarge if kind.max_download <= room => format!(
                "{name} is too large: {} lets me fetch files of up to {} MB.",
                kind.title,
                kind.max_download / 1_000_000
            ),
            Fault::TooLarge => {
                format!(
                    "{name} is too large: I take up to {} MB of files with a message.",
                    MAX_ATTACHMENT_BYTES >> 20
                )
            }
            fault => format!("I could not fetch {name} ({fault}). Please send your message again."),
        }))
    }
}
