//! The scheduler actor: one timer, for the schedule that is due first, and the firings under way.
//!
//! Schedules stay in the database, so any number of them costs two index look-ups. A firing is a
//! row there before it is a task here, and a restart takes up each row that is still open.

mod check;
mod firing;

use super::{Agent, now};
use crate::engine::schedule::DAY;
use crate::protocol::{Millis, SessionId};
use crate::store::{Durability, schedules};
use actix::prelude::*;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub(super) use firing::ids;

/// How many checks and runs go on at once. Reminders wait for none of them.
const RUNS: usize = 4;
/// How many firings are read or reported at once, so that a crowd does not take a thread each.
const CLERKS: usize = 16;
/// Timers stand still while the machine sleeps, and know nothing of a clock that is set.
const LONGEST_SLEEP: Millis = 10_000;
const RETRY: Millis = 5_000;

#[derive(Default)]
pub struct Scheduler {
    /// From when the daemon is ready for firings.
    agent: Option<Agent>,
    alarm: Option<SpawnHandle>,
    under_way: HashMap<i64, UnderWay>,
    slots: Arc<Slots>,
}

struct Slots {
    runs: Semaphore,
    clerks: Semaphore,
}

impl Default for Slots {
    fn default() -> Self {
        Self { runs: Semaphore::new(RUNS), clerks: Semaphore::new(CLERKS) }
    }
}

#[derive(Clone, Default)]
struct UnderWay {
    stop: CancellationToken,
    ended: CancellationToken,
}

#[derive(Message)]
#[rtype("()")]
pub(super) enum Mail {
    Begin(Agent),
    /// The time has come, or the schedules have changed.
    Look,
    Ended(i64),
}

/// Cancels a firing, and is answered when it has ended.
#[derive(Message)]
#[rtype("()")]
pub(super) struct Stop(pub i64);

impl Actor for Scheduler {
    type Context = Context<Self>;
}

impl Scheduler {
    /// No mail is read meanwhile, so whoever stops a firing finds it here.
    fn look(&mut self, ctx: &mut Context<Self>) {
        let Some(agent) = self.agent.clone() else { return };
        let zone = agent.services.rules.zone.clone();
        let found = agent.db().write(Durability::Committed, move |db| {
            let erased = schedules::claim_due(db, &zone, now())?;
            Ok((erased, schedules::firings::in_turn(db)?, schedules::next_due(db)?))
        });
        ctx.wait(found.into_actor(self).map(move |found, scheduler, ctx| {
            let (erased, open, next) = found.unwrap_or_else(|error| {
                tracing::error!(%error, "cannot look at the schedules");
                (Vec::new(), Vec::new(), Some(now() + RETRY))
            });
            remove_outputs(&agent, erased);
            open.into_iter().for_each(|id| scheduler.take_up(&agent, id, ctx));
            scheduler.alarm.take().map(|alarm| ctx.cancel_future(alarm));
            scheduler.alarm = next.map(|at| {
                ctx.spawn(
                    until(at, now).into_actor(scheduler).map(|(), _, ctx| ctx.address().do_send(Mail::Look)),
                )
            });
        }));
    }

    fn take_up(&mut self, agent: &Agent, id: i64, ctx: &mut Context<Self>) {
        self.under_way.entry(id).or_insert_with(|| {
            let (handle, scheduler) = (UnderWay::default(), ctx.address());
            let conducted = firing::conduct(agent.clone(), id, self.slots.clone(), handle.stop.clone());
            let ended = handle.ended.clone().drop_guard();
            actix::spawn(async move {
                let _ended = ended;
                conducted.await;
                scheduler.do_send(Mail::Ended(id));
            });
            handle
        });
    }
}

/// Returns when the clock says `at`, or has been set back by more than a day.
async fn until(at: Millis, clock: impl Fn() -> Millis) {
    let waiting = clock() - DAY..at;
    while waiting.contains(&clock()) {
        tokio::time::sleep(Duration::from_millis((at - clock()).clamp(1, LONGEST_SLEEP) as u64)).await;
    }
}

/// The long tool output of sessions that have been erased.
pub(super) fn remove_outputs(agent: &Agent, sessions: Vec<SessionId>) {
    let folders: Vec<_> = sessions.iter().map(|session| agent.services.home.outputs(session)).collect();
    if !folders.is_empty() {
        tokio::task::spawn_blocking(|| {
            folders.into_iter().for_each(|folder| drop(std::fs::remove_dir_all(folder)))
        });
    }
}

impl Handler<Mail> for Scheduler {
    type Result = ();

    fn handle(&mut self, mail: Mail, ctx: &mut Context<Self>) {
        match mail {
            Mail::Begin(agent) => self.agent = Some(agent),
            Mail::Look => {}
            Mail::Ended(id) => return drop(self.under_way.remove(&id)),
        }
        self.look(ctx);
    }
}

impl Handler<Stop> for Scheduler {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, Stop(id): Stop, ctx: &mut Context<Self>) -> Self::Result {
        if let Some(agent) = self.agent.clone() {
            self.take_up(&agent, id, ctx);
        }
        let handle = self.under_way.get(&id).cloned().inspect(|handle| handle.stop.cancel());
        Box::pin(async {
            if let Some(UnderWay { ended, .. }) = handle {
                ended.cancelled().await;
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::time::Instant;

    /// How many seconds the wait for hour 8 lasts, if the clock moves by `jump` after 90 of them.
    async fn seconds_waited(jump: Millis) -> u64 {
        let began = Instant::now();
        let elapsed = || began.elapsed().as_millis() as Millis;
        until(DAY / 3, || elapsed() + if elapsed() > 90_000 { jump } else { 0 }).await;
        began.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn the_timer_follows_the_clock_through_a_sleep_and_through_being_set() {
        assert_eq!(seconds_waited(0).await, 8 * 3600);
        assert_eq!(seconds_waited(DAY).await, 100);
        assert_eq!(seconds_waited(-DAY / 24).await, 9 * 3600);
        assert_eq!(seconds_waited(-400 * DAY).await, 100);
    }
}
