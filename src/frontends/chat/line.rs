//! A bot's line to its platform, which all of its chats use: the client, its limits and its pace.

use super::pace::{self, Pacer};
use super::platform::*;
use super::sheets::Call;
use crate::actors::Agent;
use crate::config::ChatConfig;
use crate::protocol::{Error, Origin, Role};
use crate::store::{self, chat::pairing};
use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

/// How many times as long as any other call a file may take.
const FILE_PATIENCE: u32 = 5;

/// Shared by the actors of one thread.
pub struct Line {
    pub kind: &'static Kind,
    pub agent: Agent,
    /// Replaced when the token or the configuration changes, while the chats go on.
    client: RefCell<(Arc<dyn Platform>, ChatConfig)>,
    pub pacer: RefCell<Pacer>,
    /// The chats that have a group's slower pace.
    pub groups: RefCell<HashSet<Origin>>,
}

fn pacer(kind: &Kind, config: &ChatConfig) -> Pacer {
    let interval = |usual| config.message_interval_s.map_or(usual, |interval| interval.0);
    Pacer::new(Pace {
        private: interval(kind.pace.private),
        group: interval(kind.pace.group),
        per_second: config.calls_per_second.map_or(kind.pace.per_second, Into::into),
    })
}

impl Line {
    pub fn new(kind: &'static Kind, agent: Agent, platform: Arc<dyn Platform>, config: ChatConfig) -> Self {
        let pacer = pacer(kind, &config).into();
        Self { kind, agent, client: (platform, config).into(), pacer, groups: RefCell::default() }
    }

    pub fn replace(&self, platform: Arc<dyn Platform>, config: ChatConfig) {
        self.pacer.replace(pacer(self.kind, &config));
        self.client.replace((platform, config));
    }

    pub fn platform(&self) -> Arc<dyn Platform> {
        self.client.borrow().0.clone()
    }

    pub fn config<T>(&self, read: impl FnOnce(&ChatConfig) -> T) -> T {
        read(&self.client.borrow().1)
    }

    /// How long to wait before the next try, after this many failures. `None` if none would work.
    pub fn pause(&self, fault: &Fault, failures: u32) -> Option<Duration> {
        match fault {
            Fault::RetryAfter(pause) => Some(*pause),
            Fault::Unreachable(_) | Fault::Misconfigured(_) | Fault::Revoked => {
                Some(pace::backoff(self.config(|config| config.retry_wait_s.0), failures))
            }
            _ => None,
        }
    }

    async fn within<T>(&self, times: u32, call: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let limit = self.config(|config| config.timeout_s.0) * times;
        let late = |_| Fault::Unreachable(format!("no answer in {} s", limit.as_secs_f64()));
        tokio::time::timeout(limit, call).await.map_err(late)?
    }

    /// Returns the id of a new message.
    pub async fn perform(
        &self,
        to: &Address,
        call: &Call,
        reply_to: Option<MessageId>,
        nonce: Option<String>,
    ) -> Result<Option<MessageId>, Fault> {
        let platform = self.platform();
        let (part, buttons, id, silent, reply_to) = match call {
            Call::Upload(file) if file.data.len() as u64 > self.kind.max_upload => {
                return Err(Fault::TooLarge);
            }
            Call::Upload(file) => {
                let upload = platform.send_file(to, file, nonce.as_deref());
                return self.within(FILE_PATIENCE, upload).await.map(|()| None);
            }
            Call::Delete(id) => return self.within(1, platform.delete(to, id)).await.map(|()| None),
            Call::Edit { id, part, buttons } => (part, buttons, Some(id), true, None),
            Call::Send { part, buttons, silent, is_first } => {
                (part, buttons, None, *silent, reply_to.filter(|_| *is_first && !silent))
            }
        };
        let attempt = async |text: &String, format| {
            let (text, buttons, reply_to) = (text.clone(), buttons.clone(), reply_to.clone());
            let message = Outgoing { text, format, buttons, reply_to, silent, nonce: nonce.clone() };
            match id {
                Some(id) => self.within(1, platform.edit(to, id, &message)).await.map(|()| None),
                None => self.within(1, platform.send(to, &message)).await.map(Some),
            }
        };
        match attempt(&part.markup, Format::Markup).await {
            Err(Fault::Markup) => attempt(&part.plain, Format::Plain).await,
            outcome => outcome,
        }
    }

    /// The role that a message's sender has there now.
    pub async fn role_of(&self, message: &Message) -> store::Result<Option<Role>> {
        let (platform, user, group) = (self.kind.name, message.from.id.clone(), message.place.group.clone());
        let role =
            move |db: &_| pairing::role_of(db, platform, &user, group.as_ref().map(|group| &*group.id));
        self.agent.db().read(role).await
    }

    /// Tells a paired sender that their message waits for the database, and so does without the outbox.
    pub async fn say_held(&self, message: &Message, error: &Error) {
        let (Ok(Some(role)), true) = (self.role_of(message).await, message.addressed) else { return };
        let why = if role == Role::Owner && message.place.group.is_none() { &*error.message } else { "" };
        let text = format!("⚠️ I can't take your message just now, and will as soon as I can. {why}");
        let (text, format) = (text.trim_end().into(), Format::Plain);
        let note = Outgoing { text, format, buttons: Vec::new(), reply_to: None, silent: false, nonce: None };
        if let Err(fault) = self.within(1, self.platform().send(&message.place.address, &note)).await {
            tracing::debug!(%fault, "cannot say that a message is held");
        }
    }

    pub async fn typing(&self, at: &Address) -> Result<(), Fault> {
        self.within(1, self.platform().typing(at)).await
    }

    pub async fn answer_press(&self, receipt: &str, note: Option<&str>) -> Result<(), Fault> {
        self.within(1, self.platform().answer_press(receipt, note)).await
    }

    pub async fn download(&self, file: &RemoteFile, max_bytes: u64) -> Result<Vec<u8>, Fault> {
        if file.size.is_some_and(|size| size > max_bytes) {
            return Err(Fault::TooLarge);
        }
        self.within(FILE_PATIENCE, self.platform().download(file, max_bytes)).await
    }
}
