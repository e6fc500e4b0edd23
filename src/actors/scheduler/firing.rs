//! One firing, from its open row to its report: the check, the run, and telling people.
//!
//! Every step finds out what an earlier process did of it, so all of them can be taken again.

use super::{Mail, Slots, check};
use crate::actors::session::Command;
use crate::actors::{Agent, Detail, Feed, Update, now, prepare, unavailable};
use crate::courier::Parcel;
use crate::engine::record::Record;
use crate::engine::schedule::words::{self, News};
use crate::engine::schedule::{Checked, Ending, MAX_FAILURES, Report, Spec, zone_of};
use crate::engine::setup::{Incoming, Setup};
use crate::engine::{Input, gate};
use crate::protocol::*;
use crate::store::chat::{outbox, rooms};
use crate::store::schedules::firings::{self, Firing, Sent};
use crate::store::{self, Durability, schedules};
use crate::{secrets, text};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

/// After this many errors of Errand's own, the firing is failed with the last.
const ATTEMPTS: u64 = 3;
const MAX_RESULT_BYTES: usize = 64 << 10;
const MAX_DENIED: usize = 10;
const UNWELCOME: &str = "Its chat, or the person who made it there, is no longer paired as it was.";

/// Those of a firing's run, and of the session that has it.
pub(in crate::actors) fn ids(schedule: &str, firing: i64) -> (SessionId, RunId) {
    prepare::keyed_ids(&format!("schedule\n{schedule}"), &firing.to_string())
}

pub(super) async fn conduct(agent: Agent, id: i64, slots: Arc<Slots>, stop: CancellationToken) {
    let mut fatal = None;
    for attempt in 1.. {
        // Boxed once its turn has come, so that a firing takes next to no memory while it waits.
        let Ok(clerk) = slots.clerks.acquire().await else { return };
        let Err(error) = Box::pin(attempt_once(&agent, id, &slots, clerk, &stop, fatal.take())).await else {
            return;
        };
        tracing::error!(firing = id, %error, "a firing is held up");
        fatal = (attempt >= ATTEMPTS).then_some(error);
        agent.db().pause(Duration::from_secs((attempt * 5).min(60))).await;
    }
}

async fn attempt_once(
    agent: &Agent,
    id: i64,
    slots: &Slots,
    clerk: SemaphorePermit<'_>,
    stop: &CancellationToken,
    fatal: Option<Error>,
) -> Result<(), Error> {
    let found = agent.db().read(move |db| {
        let Some(firing) = firings::find_open(db, id)? else { return Ok(None) };
        let is_welcome = firing.schedule.is_welcome(db)?;
        Ok(Some((firing, is_welcome)))
    });
    let Some((firing, is_welcome)) = found.await? else { return Ok(()) };
    let (session, run) = ids(&firing.schedule.id, id);
    let spec = firing.schedule.spec.clone().unwrap_or_default();
    let work = Work { agent, firing, spec, session, run, is_welcome };
    let kept = work.is_plain_reminder().then_some(clerk);
    let mut ending = match (fatal.map(|error| error.message), &work.firing.schedule.spec) {
        (Some(why), _) => Ending::failed(why),
        (_, Err(why)) => Ending::failed(why),
        _ if !is_welcome => Ending::failed(UNWELCOME),
        _ if work.firing.view.status == FiringStatus::Missed => Ending::new(
            FiringStatus::Missed,
            "It was over a day late: Errand was not running, or it was paused.",
        ),
        _ => match stop.run_until_cancelled(work.carry_out(&slots.runs)).await {
            Some(ending) => ending?,
            None => Ending::new(FiringStatus::Cancelled, ""),
        },
    };
    let _clerk = match kept {
        Some(clerk) => clerk,
        None => slots.clerks.acquire().await.map_err(unavailable)?,
    };
    if work.spec.terms.kind == ScheduleKind::Task {
        ending = work.wind_up(ending).await?;
    }
    ending.text = text::shorten(&secrets::mask(&ending.text), MAX_RESULT_BYTES, "\n[...]\n").into();
    work.tell(ending).await
}

struct Work<'a> {
    agent: &'a Agent,
    firing: Firing,
    spec: Spec,
    session: SessionId,
    run: RunId,
    is_welcome: bool,
}

impl Work<'_> {
    fn is_plain_reminder(&self) -> bool {
        self.spec.terms.kind == ScheduleKind::Reminder && self.spec.terms.check.is_none()
    }

    async fn carry_out(&self, slots: &Semaphore) -> Result<Ending, Error> {
        let terms = &self.spec.terms;
        if self.is_plain_reminder() {
            return Ok(Ending::new(FiringStatus::Done, words::reminder(terms, None)));
        }
        let _slot = slots.acquire().await.map_err(unavailable)?;
        if self.stored_run().await?.is_some() {
            return self.outcome(self.agent.follow(self.run.clone(), Detail::Status, None).await?).await;
        }
        let setup = match self.setup().await {
            Ok(setup) => setup,
            Err(error) => return Ok(Ending::failed(error.message)),
        };
        let printed = match self.check(&setup).await? {
            None => None,
            Some(Checked::Printed(text)) => Some(text),
            Some(Checked::Quiet) => return Ok(Ending::new(FiringStatus::Quiet, "")),
            Some(Checked::Failed(why)) => return Ok(Ending::failed(format!("Its check failed: {why}"))),
            Some(Checked::Started) => {
                return Ok(Ending::failed(
                    "Errand stopped while its check was running. The check was not run again.",
                ));
            }
        };
        Ok(match terms.kind {
            ScheduleKind::Reminder => {
                Ending::new(FiringStatus::Done, words::reminder(terms, printed.as_deref()))
            }
            ScheduleKind::Task => self.start(setup, printed.as_deref()).await?,
        })
    }

    async fn stored_run(&self) -> Result<Option<store::runs::StoredRun>, Error> {
        let run = self.run.clone();
        Ok(self.agent.db().read(move |db| store::runs::find(db, &run)).await?)
    }

    async fn setup(&self) -> Result<Setup, Error> {
        let (services, home, spec) =
            (self.agent.services.clone(), self.firing.schedule.session.clone(), self.spec.clone());
        tokio::task::spawn_blocking(move || prepare::firing(&services, &home, spec))
            .await
            .map_err(unavailable)?
    }

    /// A command may change things, so it is on disk as started first, and is never started twice.
    async fn check(&self, setup: &Setup) -> Result<Option<Checked>, Error> {
        let (None, Some(line)) = (&self.firing.checked, &self.spec.terms.check) else {
            return Ok(self.firing.checked.clone());
        };
        let (db, id) = (self.agent.db(), self.firing.view.id);
        db.write(Durability::Flushed, move |db| firings::set_checked(db, id, &Checked::Started)).await?;
        let checked = check::run(self.agent, (&self.session, &self.run), setup.clone(), line).await?;
        let stored = checked.clone();
        db.insist(Durability::Committed, move |db| firings::set_checked(db, id, &stored)).await?;
        Ok(Some(checked))
    }

    async fn start(&self, setup: Setup, printed: Option<&str>) -> Result<Ending, Error> {
        let Firing { view, schedule, .. } = &self.firing;
        if let Err(error) = self.agent.admit(setup.model.clone(), None).await {
            return Ok(Ending::failed(error.message));
        }
        let (id, owner, session, run) = (view.id, schedule.clone(), self.session.clone(), self.run.clone());
        let housed = move |db: &_| firings::house(db, id, &owner, (&session, &run), now());
        if !self.agent.db().write(Durability::Committed, housed).await? {
            return Ok(Ending::new(FiringStatus::Cancelled, ""));
        }
        let due = words::local(view.due_at, &self.zone());
        let text = words::task(&self.spec.terms, &due, schedule.previous.as_deref(), printed);
        let message = Incoming::new(format!("schedule-{}", schedule.id).into(), text).into();
        let mut feed =
            Feed::new(self.agent.clone(), self.session.clone(), Some(self.run.clone()), Detail::Status, None);
        feed.attach_with(Some(Input::Message { id: self.run.clone(), message, setup })).await?;
        self.outcome(feed).await
    }

    async fn outcome(&self, mut feed: Feed) -> Result<Ending, Error> {
        let Outcome { status, text, error, stopped, .. } = loop {
            match feed.next().await?.ok_or_else(|| unavailable(()))? {
                Update::Run(run) if run.outcome.status.has_ended() => break run.outcome,
                _ => {}
            }
        };
        Ok(match (status, error, stopped) {
            (_, Some(error), _) => Ending::failed(error.message),
            (RunStatus::Cancelled, ..) => Ending::new(FiringStatus::Cancelled, ""),
            (_, _, None | Some(Stopped::OutputLimit)) => Ending::new(FiringStatus::Done, text),
            (_, _, Some(reason)) => {
                Ending::failed(format!("It stopped because {}. It said: {text}", reason.explain()))
            }
        })
    }

    /// Leaves nothing of its run going, however the firing ended, and adds what the run spent and met with.
    async fn wind_up(&self, mut ending: Ending) -> Result<Ending, Error> {
        let (id, db) = (self.firing.view.id, self.agent.db());
        // Through the writer, where a write that was dropped on its way is ahead of this.
        let sessions = db.write(Durability::Committed, move |db| firings::sessions_of(db, id)).await?;
        if ending.status != FiringStatus::Done {
            for session in &sessions {
                // One whose journal cannot be read refuses this, and is not running either.
                let _ = self.agent.stop(session, Role::Owner, None).await;
            }
        }
        let bare = ending.clone();
        let found = db.read(move |db| {
            for session in sessions {
                store::journal::entries(db, &session)?
                    .iter()
                    .for_each(|entry| note(&entry.record, &mut ending));
            }
            Ok(ending)
        });
        Ok(found.await.unwrap_or(bare))
    }

    fn zone(&self) -> jiff::tz::TimeZone {
        let machines = &self.agent.services.rules.zone;
        zone_of(self.spec.terms.zone.as_deref(), machines).unwrap_or_else(|_| machines.clone())
    }

    /// The session has the report before the chat does, so that it can be asked about at once.
    async fn tell(&self, ending: Ending) -> Result<(), Error> {
        let Firing { view, schedule, .. } = &self.firing;
        let pauses = ending.status == FiringStatus::Failed
            && schedule.state == ScheduleState::Active
            && schedule.failures + 1 >= MAX_FAILURES;
        let news = News {
            id: &schedule.id,
            terms: &self.spec.terms,
            audience: self.spec.audience,
            zone: &self.zone(),
            due_at: view.due_at,
            started_at: view.started_at,
            ending: &ending,
            pauses,
        };
        let (report, chat) = (news.report(), schedule.chat.clone().filter(|_| self.is_welcome));
        if let Some(report) = &report {
            self.join_sessions(report, chat.clone()).await?;
        }
        let problem = match self.is_welcome {
            true => pauses.then(|| {
                format!("It failed {MAX_FAILURES} times in a row. {}", text::brief(&ending.text, 300))
            }),
            false => Some(UNWELCOME.into()),
        };
        tracing::info!(schedule = schedule.id, status = %ending.status, "firing ended");
        let (id, schedule, key) = (view.id, schedule.id.clone(), self.run.clone());
        // A power cut must not bring back a firing that a chat has had.
        let durability = if report.is_some() { Durability::Flushed } else { Durability::Committed };
        let closed = self.agent.db().write(durability, move |db| {
            let parcel = chat.zip(report.as_ref().map(|report| Parcel::Text(report.text.clone())));
            let owed = parcel
                .map_or(Ok(None), |(chat, parcel)| outbox::add(db, &chat, key.as_str(), parcel, now()))?;
            let sent = match (&owed, report) {
                (Some(delivery), _) => Sent::ToOutbox(delivery.id),
                (None, Some(_)) => Sent::ToSession,
                (None, None) => Sent::Nowhere,
            };
            firings::close(db, id, &ending, sent, now())?;
            problem.iter().try_for_each(|problem| schedules::pause(db, &schedule, Some(problem)))?;
            Ok((owed, firings::prune(db, &schedule, firings::KEPT)?, firings::open_of(db, &schedule)?))
        });
        let (owed, mut erased, waiting) = closed.await?;
        if !waiting.is_empty() {
            self.agent.services.scheduler.do_send(Mail::Look);
        }
        owed.into_iter().for_each(|delivery| self.agent.courier().dispatch(delivery, None));
        // A check that led to no run may have left long output, and no session to erase it with.
        if self.spec.terms.check.is_some() && self.stored_run().await?.is_none() {
            erased.push(self.session.clone());
        }
        super::remove_outputs(self.agent, erased);
        Ok(())
    }

    /// The session that made the schedule, and the one that its chat has moved on to since.
    async fn join_sessions(&self, report: &Report, chat: Option<Origin>) -> Result<(), Error> {
        let (id, home) = (self.firing.view.id, self.firing.schedule.session.clone());
        let sessions = self.agent.db().read(move |db| {
            let current =
                chat.map_or(Ok(None), |chat| rooms::session(db, &chat))?.filter(|current| *current != home);
            Ok(firings::find_open(db, id)?.map(|_| [home].into_iter().chain(current).collect::<Vec<_>>()))
        });
        for session in sessions.await?.unwrap_or_default() {
            let input =
                Input::Report { id: format!("{}-report", self.run).into(), report: report.clone().into() };
            match self.agent.command(&session, Command::apply(input)).await {
                // A journal that cannot be read must not keep the result from its chat.
                Err(error) if error.code == ErrorCode::Storage => {
                    tracing::error!(%session, %error, "a result cannot join its session")
                }
                joined => drop(joined?),
            }
        }
        Ok(())
    }
}

/// Adds what a record of its run, or of a subagent's, shows: spending, or a denied call.
fn note(record: &Record, ending: &mut Ending) {
    match record {
        Record::CallFinished { tool, output, .. } => {
            // A subagent's spending is counted from its own journal.
            output.usage.iter().filter(|_| tool != "subagents").for_each(|usage| ending.usage.add(usage));
            let denied =
                gate::denied_in_firing(output).map(|title| format!("{tool} {title}").trim().to_owned());
            let has_room = ending.denied.len() < MAX_DENIED;
            ending.denied.extend(denied.filter(|line| has_room && !ending.denied.contains(line)));
        }
        Record::Helped { usage } | Record::Briefed { usage, .. } => ending.usage.add(usage),
        record => record.spend().iter().for_each(|spend| ending.usage.add(&spend.usage)),
    }
}
