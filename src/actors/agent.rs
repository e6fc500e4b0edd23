//! The handle that front ends hold: everything that a client can ask of the daemon.

mod browse;
mod catalog;
mod hearing;
mod library;
mod mcp;
mod schedules;
mod secret_answers;
mod sessions;
mod storage;
mod undo;
mod usage;
mod work;

use super::executor::Executor;
use super::mcp::{self as servers, Mcp};
use super::pending::{self, Pending};
use super::router::{self, Router};
use super::scheduler::Scheduler;
use super::session::Command;
use super::sessions::{Halt, Sessions, ToSession};
use super::{Admission, Caller, Detail, Feed, prepare, retention, unavailable};
use crate::config::Config;
use crate::courier::{Courier, Parcel};
use crate::engine::record::Record;
use crate::engine::{Input, Rules};
use crate::home::{Env, Home};
use crate::protocol::*;
use crate::store::{self, Db, Durability};
use crate::studio::Studio;
use crate::tools::Registry;
use crate::tools::custom::Toolbox;
use actix::{Actor, Addr};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Notify, oneshot};

/// What every session works with.
pub struct Services {
    pub config: Config,
    pub home: Arc<Home>,
    pub db: Db,
    pub registry: Arc<Registry>,
    pub toolbox: Arc<Toolbox>,
    pub rules: Arc<Rules>,
    pub executor: Addr<Executor>,
    pub router: Addr<Router>,
    pub pending: Addr<Pending>,
    pub scheduler: Addr<Scheduler>,
    pub courier: Courier,
    pub studio: Studio,
    pub mcp: Addr<Mcp>,
    pub admission: Admission,
    /// Has old data swept away.
    pub run_ended: Notify,
    /// The thread that sessions run on.
    pub arbiter: actix::ArbiterHandle,
}

#[derive(Clone)]
pub struct Agent {
    pub(super) services: Arc<Services>,
    pub(super) sessions: Addr<Sessions>,
}

impl Agent {
    pub fn start(services: Services) -> Self {
        let services = Arc::new(services);
        actix::spawn(retention::keep(services.clone()));
        Self { sessions: Sessions::new(services.clone()).start(), services }
    }

    /// Resumes every unfinished run, and returns when their open questions are listed again.
    /// A session that cannot be read holds up no other.
    pub async fn recover(&self) -> Result<(), Error> {
        // On the writer's connection: a reader would be opened just for this.
        let unfinished = self.db().write(Durability::Committed, store::runs::unfinished_sessions).await?;
        let woken = unfinished.iter().map(|(session, is_orphan)| async move {
            let input = is_orphan.then(|| Input::CancelAll { role: Role::Owner, author: None }.into());
            if let Err(error) = self.command(session, Command::Apply { input, watcher: None }).await {
                tracing::error!(%session, %error, "cannot resume a session");
            }
        });
        futures_util::future::join_all(woken).await;
        Ok(())
    }

    /// Stops all work without ending it, so that it resumes at the next start.
    pub async fn halt(&self) -> Result<(), Error> {
        self.sessions.send(Halt).await.map_err(unavailable)?;
        self.db().write(Durability::Flushed, |_| Ok(())).await?;
        self.services.mcp.send(servers::Halt).await.map_err(unavailable)
    }

    /// Returns once the message is stored, with a feed of the run that it starts or joins. For a
    /// message that was stored before, the feed starts from the record `after`.
    pub async fn send(
        &self,
        request: SendRequest,
        caller: Caller,
        detail: Detail,
        after: Option<u64>,
    ) -> Result<Feed, Error> {
        let (session, id) = prepare::ids(&request, &caller)?;
        if caller.key.is_some() && self.has_accepted(session.clone(), id.clone(), &request.content).await? {
            return self.follow(id, detail, after).await;
        }
        // Its files would be saved before it is refused, again with each retry.
        if let Some(error) = self.db().trouble().filter(|_| !request.attachments.is_empty()) {
            return Err(error);
        }
        let is_keyed = caller.key.is_some();
        let (agent, shell, (mut reply, replied)) = (self.clone(), caller.shell.clone(), oneshot::channel());
        // It goes on to the sessions' thread without coming back here, which saves waking three.
        tokio::task::spawn_blocking(move || {
            let audio = hearing::audio_among(&request.attachments);
            let prepared = prepare::prepare(&agent.services, (&session, &id), request, caller);
            let arbiter = agent.services.arbiter.clone();
            let accept = async move {
                let (mut message, setup) = prepared?;
                agent.admit(setup.model.clone(), shell).await?;
                agent.hear((&session, &id), setup.role, audio, &mut message).await;
                let mut feed = Feed::new(agent.clone(), session.clone(), Some(id.clone()), detail, after);
                let input = Input::Message { id: id.clone(), message: message.into(), setup };
                let accepted = feed.attach_with(Some(input)).await;
                // Under a key the message will be back, and finds its files and their transcripts.
                let is_final = |error: &Error| {
                    error.code == ErrorCode::Conflict || (error.code == ErrorCode::Overloaded && !is_keyed)
                };
                if accepted.as_ref().is_err_and(is_final) {
                    agent.discard_files(session, id).await?;
                }
                accepted.map(|()| feed)
            };
            arbiter.spawn(async move {
                tokio::select! {
                    biased;
                    () = reply.closed() => {}
                    feed = accept => drop(reply.send(feed)),
                }
            });
        });
        replied.await.map_err(unavailable)?
    }

    /// For a message that was refused. If that was for holding a secret, its files may hold it too.
    async fn discard_files(&self, session: SessionId, id: RunId) -> Result<(), Error> {
        let folder = self.services.home.attachments(&session, &id);
        let discard = move |db: &_| {
            let is_kept = store::journal::accepted(db, &session, &id)?.is_some();
            let _ = (!is_kept).then(|| std::fs::remove_dir_all(folder));
            Ok(())
        };
        Ok(self.db().read(discard).await?)
    }

    /// Whether this very message is stored. A repeat then needs nothing that its run needed, such
    /// as its work directory. The session itself refuses another message under the same key.
    async fn has_accepted(&self, session: SessionId, id: RunId, text: &str) -> Result<bool, Error> {
        let stored = self.db().read(move |db| store::journal::accepted(db, &session, &id)).await?;
        Ok(
            matches!(stored, Some(Record::Accepted { message, .. }) if message.text == crate::secrets::mask(text)),
        )
    }

    /// A feed of a run from the record `after`, or else from now.
    pub async fn follow(&self, run: RunId, detail: Detail, after: Option<u64>) -> Result<Feed, Error> {
        let run = self.stored_run(run).await?;
        let mut feed = Feed::new(self.clone(), run.session.clone(), None, detail, after);
        feed.attach_to(run).await?;
        Ok(feed)
    }

    /// A feed of all of a session's events from the record `after`, or else from now.
    pub async fn subscribe(&self, session: SessionId, after: Option<u64>) -> Result<Feed, Error> {
        let mut feed = Feed::new(self.clone(), session, None, Detail::Events, after);
        feed.attach().await?;
        Ok(feed)
    }

    /// As [`Self::subscribe`], for a session that need not exist yet.
    pub async fn watch(&self, session: SessionId, after: u64) -> Result<Feed, Error> {
        let mut feed = Feed::new(self.clone(), session, None, Detail::Events, Some(after));
        feed.attach_with(None).await?;
        Ok(feed)
    }

    /// The run, after waiting up to `patience` for it to end or to need a person.
    pub async fn run(&self, id: RunId, patience: Duration) -> Result<RunView, Error> {
        self.follow(id, Detail::Status, None).await?.settled(patience).await
    }

    /// Cancelling a run that has ended stops only its background jobs.
    pub async fn cancel(&self, id: RunId) -> Result<RunView, Error> {
        let run = self.stored_run(id.clone()).await?;
        self.apply(&run.session, Input::Cancel { run: run.id }).await?;
        self.run(id, Duration::ZERO).await
    }

    pub async fn pending(&self) -> Result<Vec<Question>, Error> {
        self.services.pending.send(pending::List).await.map_err(unavailable)
    }

    pub fn listen(&self, listener: pending::Listen) {
        self.services.pending.do_send(listener);
    }

    /// Returns once the answer is stored, with the run that asked and its last record before the
    /// answer. The first answer wins.
    pub async fn answer(&self, id: QuestionId, mut answer: Answer) -> Result<(RunId, u64), Error> {
        if answer.texts_mut().map(|text| text.len()).sum::<usize>() > MAX_MESSAGE_BYTES {
            let message = format!("The answer is over {} MiB.", MAX_MESSAGE_BYTES >> 20);
            return Err(Error::new(ErrorCode::TooLarge, message));
        }
        let Some(question) =
            self.services.pending.send(pending::Find(id.clone())).await.map_err(unavailable)?
        else {
            let (settled, unknown) = (Error::settled(&id), Error::not_found("question", &id));
            return Err(if self.db().read(move |db| store::runs::was_asked(db, &id)).await? {
                settled
            } else {
                unknown
            });
        };
        let _turn = self.take_secret(&question, &mut answer).await?;
        answer.texts_mut().for_each(crate::secrets::mask_in_place);
        let (session, settlement) = (&question.session_id, answer.clone().settle(&question.body)?);
        let asker = question.subagent.as_ref().unwrap_or(session);
        let mut seq = self.apply(asker, Input::Answer { question: id.clone(), answer }).await?;
        if asker != session {
            seq = match settlement {
                Settlement::Withdrawn => {
                    self.apply(session, Input::Cancel { run: question.run_id.clone() }).await?
                }
                settlement => self.apply(session, Input::ChildSettled { question: id, settlement }).await?,
            };
        }
        Ok((question.run_id.clone(), seq))
    }

    pub async fn status(&self, url: String) -> Result<Status, Error> {
        let router::Overview { order: models, cooldowns, mut problems, .. } = self.models().await?;
        problems.splice(0..0, self.storage_problems().await?);
        let mcp = self.mcp_views().await?;
        for McpServerView { name, problems: its, .. } in &mcp {
            problems.extend(its.iter().map(|problem| format!("MCP server {name}: {problem}")));
        }
        problems.extend(self.schedule_problems().await?);
        let config = self.services.config.sandbox.clone();
        let bots = self.courier().bots();
        let chat = self.db().read(move |db| store::chat::status(db, bots, super::now())).await?;
        Ok(Status {
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            url,
            home: self.services.home.root.clone(),
            models,
            cooldowns,
            sandbox: tokio::task::spawn_blocking(move || crate::tools::sandbox::describe(&config))
                .await
                .map_err(unavailable)?,
            mcp,
            pending: self.pending().await?.len(),
            problems: problems.into_iter().chain(chat.problems()).collect(),
            chat,
        })
    }

    pub async fn models(&self) -> Result<router::Overview, Error> {
        self.services.router.send(router::Describe).await.map_err(unavailable)
    }

    pub(super) async fn admit(&self, model: Option<ModelName>, shell: Option<Arc<Env>>) -> Result<(), Error> {
        self.services.mcp.do_send(servers::Nudge);
        self.services.router.send(router::Admit { model, shell }).await.map_err(unavailable)?
    }

    /// Delivers a run, a text or a file to the chat whose origin is `to`: see [`Courier::deliver`].
    pub async fn deliver(&self, to: Origin, key: String, parcel: Parcel) -> Result<(), Error> {
        Ok(self.courier().deliver(self.db(), to, key, parcel).await.map(drop)?)
    }

    pub fn admission(&self) -> &Admission {
        &self.services.admission
    }

    pub fn courier(&self) -> &Courier {
        &self.services.courier
    }

    /// For a front end's own tables. Sessions are reached through the methods above.
    pub fn db(&self) -> &Db {
        &self.services.db
    }

    pub(super) async fn stored_run(&self, id: RunId) -> Result<store::runs::StoredRun, Error> {
        let unknown = Error::not_found("run", &id);
        self.db().read(move |db| store::runs::find(db, &id)).await?.ok_or(unknown)
    }

    async fn apply(&self, session: &SessionId, input: Input) -> Result<u64, Error> {
        self.command(session, Command::apply(input)).await
    }

    /// For a command whose outcome nobody waits for.
    pub(super) fn tell(&self, session: &SessionId, command: Command) {
        self.sessions.do_send(ToSession { session: session.clone(), command, reply: oneshot::channel().0 });
    }

    /// Sent with a reply channel, so that it is carried out even if the caller goes away.
    pub(super) async fn command(&self, session: &SessionId, command: Command) -> Result<u64, Error> {
        let (reply, replied) = oneshot::channel();
        self.sessions.do_send(ToSession { session: session.clone(), command, reply });
        replied.await.map_err(unavailable)?
    }
}
