//! The directory of session actors: starts one on demand, retires idle ones, and rebuilds one
//! that died with work in hand.
//!
//! Every command passes through here, so a session that has handled all that it was sent can be
//! retired without a race, and no session ever has two actors.

use super::Services;
use super::session::{Command, Reply, Session, Stop};
use crate::protocol::SessionId;
use actix::{WeakAddr, prelude::*};
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

const IDLE_TIME: Duration = Duration::from_secs(60);
const MAX_IDLE: usize = 256;
const REBUILD_DELAY: Duration = Duration::from_secs(2);

#[derive(Message)]
#[rtype("()")]
pub(super) struct ToSession {
    pub session: SessionId,
    pub command: Command,
    pub reply: Reply,
}

#[derive(Message)]
#[rtype("()")]
pub(super) enum Report {
    /// The actor has nothing to do after this many commands.
    Idle { session: SessionId, actor: WeakAddr<Session>, handled: u64 },
    /// The actor is gone, and its work is not done.
    Lost(SessionId),
}

/// Stops every session for good.
#[derive(Message)]
#[rtype("()")]
pub(super) struct Halt;

pub(super) struct Sessions {
    services: Arc<Services>,
    /// Each actor, and how many commands it was sent.
    live: HashMap<SessionId, (Addr<Session>, u64)>,
    idle: VecDeque<Idle>,
    sweep_is_due: bool,
    halted: bool,
}

struct Idle {
    since: Instant,
    session: SessionId,
    actor: WeakAddr<Session>,
    handled: u64,
}

impl Actor for Sessions {
    type Context = Context<Self>;
}

impl Sessions {
    pub fn new(services: Arc<Services>) -> Self {
        Self { services, live: HashMap::new(), idle: VecDeque::new(), sweep_is_due: false, halted: false }
    }

    fn sweep(&mut self, ctx: &mut Context<Self>) {
        while let Some(idle) = self.idle.front()
            && (self.idle.len() > MAX_IDLE || idle.since.elapsed() >= IDLE_TIME)
        {
            let still_idle = |(actor, sent): &(Addr<Session>, u64)| {
                *sent == idle.handled && actor.downgrade() == idle.actor
            };
            if self.live.get(&idle.session).is_some_and(still_idle)
                && let Some((actor, _)) = self.live.remove(&idle.session)
            {
                actor.do_send(Stop);
            }
            self.idle.pop_front();
        }
        if !self.idle.is_empty() && !std::mem::replace(&mut self.sweep_is_due, true) {
            ctx.run_later(IDLE_TIME, |sessions, ctx| {
                sessions.sweep_is_due = false;
                sessions.sweep(ctx);
            });
        }
    }
}

impl Handler<ToSession> for Sessions {
    type Result = ();

    fn handle(&mut self, message: ToSession, ctx: &mut Context<Self>) {
        if self.halted {
            return;
        }
        let start =
            || (Session::new(message.session.clone(), self.services.clone(), Some(ctx.address())).start(), 0);
        let entry = self.live.entry(message.session.clone()).or_insert_with(start);
        if !entry.0.connected() {
            *entry = start();
        }
        entry.1 += 1;
        entry.0.do_send(message);
    }
}

impl Handler<Report> for Sessions {
    type Result = ();

    fn handle(&mut self, report: Report, ctx: &mut Context<Self>) {
        match report {
            Report::Idle { session, actor, handled } => {
                self.idle.push_back(Idle { since: Instant::now(), session, actor, handled });
                self.sweep(ctx);
            }
            Report::Lost(session) => {
                let (command, reply) =
                    (Command::Apply { input: None, watcher: None }, tokio::sync::oneshot::channel().0);
                ctx.notify_later(ToSession { session, command, reply }, REBUILD_DELAY);
            }
        }
    }
}

impl Handler<Halt> for Sessions {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: Halt, _: &mut Context<Self>) -> Self::Result {
        self.halted = true;
        let stopped =
            futures_util::future::join_all(self.live.drain().map(|(_, (actor, _))| actor.send(Stop)));
        Box::pin(async { drop(stopped.await) })
    }
}
