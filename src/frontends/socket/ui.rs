//! The daemon's side of the terminal UI.

use super::Connection;
use crate::actors::pending::{Listen, Notice};
use crate::actors::{Agent, Caller, Detail, Feed, Update};
use crate::frontends::commands;
use crate::protocol::socket::Frame;
use crate::protocol::ui::{self, News, Reply, Request, Standing};
use crate::protocol::{Error, EventKind, Origin, SendRequest, SessionId};
use crate::{secrets, store};
use actix::prelude::*;
use std::sync::Arc;

/// How many events of a session's past are shown on joining it.
const PAST_EVENTS: usize = 400;
const LISTED_SESSIONS: usize = 1000;

impl Connection {
    pub(super) fn serve_ui(&mut self, request: Request, ctx: &mut Context<Self>) {
        if !self.origin.as_str().starts_with(ui::ORIGIN_PREFIX) {
            self.origin = format!("{}{}", ui::ORIGIN_PREFIX, secrets::random_hex(4)).into();
        }
        let Request::Watch { session, after } = request else {
            let reply = answer(request, self.shared.agent.clone(), self.origin.clone()).into_actor(self);
            ctx.spawn(
                reply.map(|reply, this, ctx| this.write(reply.map_or_else(Frame::Error, Frame::Ui), ctx)),
            );
            return;
        };
        if !std::mem::replace(&mut self.is_ui, true) {
            let mailbox = ctx.address().downgrade().recipient();
            self.shared.agent.listen(Listen { prefix: String::new(), only: None, mailbox });
        }
        let (agent, out) = (self.shared.agent.clone(), self.out.clone());
        let relay = async move {
            let (reply, mut feed) = match watch(&agent, session.clone(), after).await {
                Ok(watching) => watching,
                Err(error) => return out.send(Frame::Error(error)).await.ok(),
            };
            out.send(Frame::Ui(reply)).await.ok()?;
            loop {
                match feed.next().await.transpose()? {
                    Ok(Update::Event(event)) => {
                        if let EventKind::ScheduleResult { .. } = event.kind {
                            let _ = agent.mark_read(session.clone(), None).await;
                        }
                        out.send(Frame::News(News::Event(event))).await.ok()?
                    }
                    Ok(Update::Run(_)) => {}
                    Err(error) => return out.send(Frame::News(News::Lost(session, error))).await.ok(),
                }
            }
        };
        self.relay(relay, ctx);
    }
}

pub(super) fn news(notice: Notice) -> Frame {
    Frame::News(match notice {
        Notice::Opened(question) => News::Opened(question),
        Notice::Closed(id) => News::Closed(id),
    })
}

async fn watch(agent: &Agent, session: SessionId, after: Option<u64>) -> Result<(Reply, Feed), Error> {
    let mut standing = standing(agent, session.clone()).await?;
    if standing.work_dir.is_none() && after.is_none() {
        let id = session.clone();
        standing.work_dir = agent.db().read(move |db| store::sessions::last_work_dir(db, &id)).await?;
    }
    let (past, is_cut, after) = match (after, &standing.view) {
        (_, None) => (Vec::new(), false, 0),
        (Some(after), _) => (Vec::new(), false, after),
        (None, _) => {
            let (page, last) = agent.history(session.clone(), u64::MAX, PAST_EVENTS).await?;
            (page.events, page.reached.is_some(), last)
        }
    };
    if standing.view.as_ref().is_some_and(|view| view.unread > 0) {
        agent.mark_read(session.clone(), None).await?;
    }
    Ok((Reply::Watching { past, is_cut, after, standing }, agent.watch(session, after).await?))
}

async fn answer(request: Request, agent: Agent, origin: Origin) -> Result<Reply, Error> {
    Ok(match request {
        Request::Version => Reply::Version(ui::VERSION.into()),
        Request::Watch { .. } => unreachable!("the connection serves it"),
        Request::Say { session, dir, text, key, shell } => {
            let request = SendRequest {
                content: text,
                session_id: Some(session.clone()),
                work_dir: Some(dir),
                ..SendRequest::default()
            };
            let caller = Caller { shell: Some(Arc::new(shell)), ..Caller::new(origin, Some(key)) };
            agent.send(request, caller, Detail::Status, None).await?;
            Reply::Standing(standing(&agent, session).await?)
        }
        Request::Command { session, dir, text } => {
            let reply = commands::run_for_owner(&agent, session.clone(), Some(dir), &text).await?;
            let standing = standing(&agent, reply.switch_to.unwrap_or(session)).await?;
            Reply::Command { text: reply.text, standing }
        }
        Request::Answer { question, answer } => agent.answer(question, answer).await.map(|_| Reply::Done)?,
        Request::Cancel { session } => {
            if let Some(run) = agent.session(session).await.ok().and_then(|view| view.run_id) {
                agent.cancel(run).await?;
            }
            Reply::Done
        }
        Request::Standing { session } => Reply::Standing(standing(&agent, session).await?),
        Request::Sessions => {
            let sessions = agent.sessions(None, LISTED_SESSIONS).await?;
            Reply::Sessions(sessions.into_iter().filter(|view| !view.title.is_empty()).collect())
        }
        Request::Skills { dir } => {
            let usable = agent.skills(Some(dir)).await?.into_iter().filter(|skill| skill.problem.is_none());
            Reply::Skills(usable.map(|skill| (skill.name, skill.description)).collect())
        }
        Request::Typed => {
            let mut typed = agent.db().read(|db| store::sessions::typed(db, ui::ORIGIN_PREFIX)).await?;
            // A value may have become a known secret since it was stored.
            typed.retain(|text| !secrets::mask(text).contains(secrets::MASK));
            Reply::Typed(typed)
        }
    })
}

async fn standing(agent: &Agent, session: SessionId) -> Result<Box<Standing>, Error> {
    let id = session.clone();
    let read =
        move |db: &_| Ok((store::sessions::find(db, &id)?, store::sessions::unread_elsewhere(db, &id)?));
    let (view, unread) = agent.db().read(read).await?;
    let work_dir = view.as_ref().and_then(|view| view.settings.work_dir.clone());
    let overview = agent.models().await?;
    let mut models: Vec<_> =
        overview.catalog.models().iter().map(|model| (model.name.clone(), model.context_window)).collect();
    models
        .sort_by_key(|(name, _)| overview.order.iter().position(|first| first == name).unwrap_or(usize::MAX));
    let jobs = agent.jobs().await?.into_iter().filter(|job| job.session_id == session).collect();
    Ok(Standing { session, view, work_dir, models, jobs, unread }.into())
}
