//! A stateless run: the same loop, in a session that nothing else can reach and nothing is kept of.

use super::session::{Command, Session};
use super::sessions::ToSession;
use super::watch::{self, Detail, Update, Updates};
use super::{Agent, prepare, unavailable};
use crate::engine::Input;
use crate::engine::conversation::Message;
use crate::engine::setup::{Mode, Stateless};
use crate::protocol::{Error, Role, RunId, SendRequest, SessionId};
use actix::Addr;
use std::sync::Arc;

/// Dropping it cancels the run, whose answer could then reach nobody.
pub struct Completion {
    pub id: RunId,
    session: SessionId,
    actor: Addr<Session>,
    updates: Updates,
}

impl Agent {
    /// `terms` gives the model, the reasoning level and, for the agent, the work directory and
    /// permissions. Its content and session are not used.
    pub async fn complete(&self, mut client: Stateless, terms: SendRequest) -> Result<Completion, Error> {
        mask(&mut client);
        let (session, id) = prepare::fresh_ids();
        let (message, setup) = match client.mode {
            Mode::Router => prepare::stateless(&self.services, client, terms)?,
            Mode::Agent => {
                let services = self.services.clone();
                tokio::task::spawn_blocking(move || prepare::stateless(&services, client, terms))
                    .await
                    .map_err(unavailable)??
            }
        };
        self.admit(setup.model.clone(), None).await?;
        self.services.admission.check()?;
        let actor = Session::start_stateless(session.clone(), self.services.clone());
        let (watcher, updates) = watch::channel(Some(id.clone()), Detail::Events);
        let input = Input::Message { id: id.clone(), message: message.into(), setup };
        let completion = Completion { id, session, actor, updates };
        completion.tell(Command::Apply { input: Some(input.into()), watcher: Some(watcher.never_cut_off()) });
        Ok(completion)
    }
}

fn mask(client: &mut Stateless) {
    use crate::secrets::{mask, mask_in_place};
    client.request.system = mask(&client.request.system).into();
    for message in &mut client.request.messages {
        match Arc::make_mut(message) {
            Message::User { text, .. } => mask_in_place(text),
            Message::Tool(result) => mask_in_place(&mut result.text),
            Message::Assistant(reply) => mask_in_place(&mut reply.text),
        }
    }
}

impl Completion {
    /// The last update is the run, ended. It never waits for a person.
    pub async fn next(&mut self) -> Result<Update, Error> {
        self.updates.next().await.ok_or_else(|| unavailable(()))
    }

    fn tell(&self, command: Command) {
        self.actor.do_send(ToSession {
            session: self.session.clone(),
            command,
            reply: tokio::sync::oneshot::channel().0,
        });
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        let cancel = Input::CancelAll { role: Role::Owner, author: None };
        self.tell(Command::apply(cancel));
    }
}
