//! Making, changing and looking at schedules, for every front end and for the model.

use super::{Agent, Services};
use crate::actors::scheduler::{self, Mail};
use crate::actors::{now, prepare, unavailable};
use crate::engine::CallScope;
use crate::engine::schedule::{MAX_SCHEDULES, Spec, words};
use crate::engine::setup::Audience;
use crate::protocol::*;
use crate::store::chat::rooms;
use crate::store::schedules::{self, Schedule, firings};
use crate::store::{self, Durability};
use crate::tools::schedules::Drafter;
use jiff::tz::TimeZone;
use rusqlite::Connection;

/// How many firings a schedule is shown with, in text.
const SHOWN_FIRINGS: usize = 10;

/// The run whose model asks.
pub(in crate::actors) type Asker = (SessionId, CallScope);

/// A draft that was found good, and where it belongs.
struct Drawn {
    spec: Spec,
    /// `None` for a session of its own.
    session: Option<SessionId>,
    chat: Option<Origin>,
    before: Option<Schedule>,
}

impl Agent {
    /// Starts the timer, and takes up the firings that the last daemon left open.
    pub fn keep_schedules(&self) {
        self.services.scheduler.do_send(Mail::Begin(self.clone()));
    }

    pub async fn work(&self, request: WorkRequest) -> Result<WorkReply, Error> {
        self.work_for(request, None).await
    }

    pub(in crate::actors) async fn work_for(
        &self,
        request: WorkRequest,
        asker: Option<Asker>,
    ) -> Result<WorkReply, Error> {
        let in_group = asker.as_ref().filter(|(_, scope)| scope.setup.audience == Audience::Group);
        let group = in_group.map(|(_, scope)| scope.origin.clone());
        let saved = async |id, draft: Box<_>| {
            let schedule = self.save(id, *draft, asker).await?;
            Ok(WorkReply::Saved { details: self.details(&schedule).await?, schedule })
        };
        Ok(match request {
            WorkRequest::Schedules { limit } => {
                let (schedules, total) = match group {
                    Some(group) => self.schedules_of(group, limit).await?,
                    None => self.schedules(i64::MAX, limit.min(MAX_SCHEDULES)).await?,
                };
                WorkReply::Schedules { schedules, total }
            }
            WorkRequest::Show(id) => {
                let (schedule, mut firings) = (self.schedule(id.clone()).await?, self.firings(id).await?);
                firings.truncate(SHOWN_FIRINGS);
                self.mark_read(schedule.session_id.clone(), Some(schedule.id.clone())).await?;
                WorkReply::Shown { details: self.details(&schedule).await?, schedule, firings }
            }
            WorkRequest::Create(draft) => return saved(None, draft).await,
            WorkRequest::Change(id, draft) => return saved(Some(id), draft).await,
            WorkRequest::Act(id, action) => WorkReply::Acted(self.act_on_schedule(id, action).await?, action),
            WorkRequest::Jobs => WorkReply::Jobs(self.running_work().await?),
            WorkRequest::Tail(id) => WorkReply::Tail(self.tail_work(&id).await?),
            WorkRequest::Stop(id) => WorkReply::Stopped(self.stop_work(&id).await?),
        })
    }

    /// A reply in words.
    pub fn describe_work(&self, reply: &WorkReply) -> words::Blocks {
        words::reply(reply, &self.services.rules.zone, now())
    }

    /// The newest first, from just past the number `before`, and how many there are in all.
    pub async fn schedules(&self, before: i64, limit: usize) -> Result<(Vec<ScheduleView>, usize), Error> {
        let zone = self.services.rules.zone.clone();
        let page = move |db: &_| {
            let views =
                schedules::list(db, before, limit)?.into_iter().map(|schedule| view(db, schedule, &zone));
            Ok((views.collect::<store::Result<_>>()?, schedules::count(db)?))
        };
        Ok(self.db().read(page).await?)
    }

    async fn schedules_of(&self, chat: Origin, limit: usize) -> Result<(Vec<ScheduleView>, usize), Error> {
        let zone = self.services.rules.zone.clone();
        let page = move |db: &_| {
            let all = schedules::of_chat(db, &chat)?;
            let (total, views) =
                (all.len(), all.into_iter().take(limit).map(|schedule| view(db, schedule, &zone)));
            Ok((views.collect::<store::Result<_>>()?, total))
        };
        Ok(self.db().read(page).await?)
    }

    pub async fn schedule(&self, id: String) -> Result<ScheduleView, Error> {
        let (schedule, zone) = (self.stored_schedule(id).await?, self.services.rules.zone.clone());
        Ok(self.db().read(move |db| view(db, schedule, &zone)).await?)
    }

    /// All that are kept, the newest first.
    pub async fn firings(&self, id: String) -> Result<Vec<FiringView>, Error> {
        let Schedule { id, .. } = self.stored_schedule(id).await?;
        Ok(self.db().read(move |db| firings::history(db, &id, u32::MAX)).await?)
    }

    /// The results of all of a session's schedules, or of one, have been seen.
    pub async fn mark_read(&self, session: SessionId, schedule: Option<String>) -> Result<(), Error> {
        let mark = move |db: &_| firings::mark_read(db, &session, schedule.as_deref());
        Ok(self.db().write(Durability::Committed, mark).await?)
    }

    pub async fn preview_schedule(&self, draft: ScheduleDraft) -> Result<SchedulePreview, Error> {
        self.drafting(move |services, drafter| {
            let Spec { terms, work_dir, .. } = draw(services, drafter, None, draft, None)?.spec;
            drafter.preview(terms, &work_dir, Some(now()))
        })
        .await
    }

    /// Changes the schedule `id`, or else creates one.
    pub async fn save_schedule(
        &self,
        id: Option<String>,
        draft: ScheduleDraft,
    ) -> Result<ScheduleView, Error> {
        self.save(id, draft, None).await
    }

    async fn save(
        &self,
        id: Option<String>,
        draft: ScheduleDraft,
        asker: Option<Asker>,
    ) -> Result<ScheduleView, Error> {
        if draft.model.is_some() {
            self.admit(draft.model.clone(), None).await?;
        }
        let drawn = self.drafting(move |services, drafter| draw(services, drafter, id, draft, asker)).await?;
        let zone = self.services.rules.zone.clone();
        let id = self.reschedule(move |db| write(db, drawn, &zone)).await?;
        let full = format!("There are {MAX_SCHEDULES} schedules, which is the most. Remove one first.");
        self.schedule(id.ok_or_else(|| Error::new(ErrorCode::Conflict, full))?).await
    }

    pub async fn act_on_schedule(&self, id: String, action: ScheduleAction) -> Result<ScheduleView, Error> {
        let schedule = self.stored_schedule(id).await?;
        let (id, conflict) = (schedule.id.clone(), |why: &str| Error::new(ErrorCode::Conflict, why));
        match (action, schedule.state) {
            (ScheduleAction::Remove, _) => {
                let last = self.schedule(id.clone()).await?;
                return self.remove_schedule(id, Durability::Scrubbed).await.map(|()| last);
            }
            (ScheduleAction::Run, _) => {
                if !self.reschedule(move |db| firings::open_now(db, &schedule, now())).await? {
                    return Err(conflict("A firing of this schedule is still running."));
                }
            }
            (_, ScheduleState::Done) => {
                return Err(conflict("Its one time has come. Give it a new time, or run it now."));
            }
            (ScheduleAction::Pause, _) => {
                self.reschedule(move |db| schedules::pause(db, &schedule.id, None)).await?
            }
            (ScheduleAction::Resume, ScheduleState::Active) => {}
            (ScheduleAction::Resume, ScheduleState::Paused) => {
                let next =
                    schedule.timing(&self.services.rules.zone).map_err(|why| conflict(&why))?.first(now());
                self.reschedule(move |db| schedules::set_next(db, &schedule.id, next, now())).await?;
            }
        }
        self.schedule(id).await
    }

    pub(super) async fn remove_schedule(&self, id: String, durability: Durability) -> Result<(), Error> {
        let paused = id.clone();
        let halt =
            move |db: &_| schedules::pause(db, &paused, None).and_then(|()| firings::open_of(db, &paused));
        for firing in self.db().write(Durability::Committed, halt).await? {
            self.services.scheduler.send(scheduler::Stop(firing)).await.map_err(unavailable)?;
        }
        let erased = self.db().write(durability, move |db| schedules::remove(db, &id)).await?;
        scheduler::remove_outputs(self, erased);
        self.services.scheduler.do_send(Mail::Look);
        Ok(())
    }

    /// For `errand status`.
    pub(super) async fn schedule_problems(&self) -> Result<Vec<String>, Error> {
        let line = |schedule: Schedule| {
            format!(
                "The schedule {} ({}) is paused. {}",
                schedule.id,
                schedule.title(),
                schedule.problem.as_deref().unwrap_or_default()
            )
        };
        Ok(self.db().read(schedules::in_trouble).await?.into_iter().map(line).collect())
    }

    /// Writes a change and tells the scheduler, even if the caller goes away.
    async fn reschedule<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Connection) -> store::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let written = self.db().write(Durability::Flushed, change);
        // Its look is queued behind the write.
        self.services.scheduler.do_send(Mail::Look);
        Ok(written.await?)
    }

    async fn stored_schedule(&self, id: String) -> Result<Schedule, Error> {
        let unknown = Error::not_found("schedule", &id);
        self.db().read(move |db| schedules::find(db, &id)).await?.ok_or(unknown)
    }

    async fn details(&self, view: &ScheduleView) -> Result<Vec<String>, Error> {
        let (terms, work_dir, from) =
            (view.terms.clone(), view.work_dir.clone(), view.next.first().map(|next| next - 1));
        let preview = self.drafting(move |_, drafter| drafter.preview(terms, &work_dir, from)).await;
        Ok(preview.map(|preview| preview.details).unwrap_or_default())
    }

    async fn drafting<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Services, &Drafter) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let services = self.services.clone();
        let drafted = move || {
            let Services { config, rules, registry, .. } = &*services;
            work(&services, &Drafter { zone: &rules.zone, sandbox: &config.sandbox, registry })
        };
        tokio::task::spawn_blocking(drafted).await.map_err(unavailable)?
    }
}

fn view(db: &Connection, schedule: Schedule, zone: &TimeZone) -> store::Result<ScheduleView> {
    let (timing, title) = (schedule.timing(zone), schedule.title().to_owned());
    let Schedule { number, id, session, chat, spec, created_at, next_at, state, problem, .. } = schedule;
    let Spec { terms, work_dir, model, .. } = spec.unwrap_or_default();
    Ok(ScheduleView {
        last: firings::history(db, &id, 1)?.pop(),
        id,
        number,
        terms: ScheduleTerms { title, ..terms },
        when: timing.as_ref().map_or_else(|_| "Unknown".into(), |timing| timing.describe()),
        state,
        next: timing.iter().flat_map(|timing| timing.times_from(next_at).take(words::AHEAD)).collect(),
        problem: problem.or(timing.err()),
        session_id: session,
        chat,
        work_dir,
        model,
        created_at,
    })
}

/// Blocks on the disk.
fn draw(
    services: &Services,
    drafter: &Drafter,
    id: Option<String>,
    draft: ScheduleDraft,
    asker: Option<Asker>,
) -> Result<Drawn, Error> {
    let mut drawn = match (id, &asker) {
        (Some(_), _) if draft.session_id.is_some() || draft.chat.is_some() => {
            return Err(Error::bad_request(
                "A schedule's session and chat cannot be changed. Make a new one.",
            ));
        }
        (Some(id), _) => {
            let before = services
                .db
                .read_blocking(|db| schedules::find(db, &id))?
                .ok_or_else(|| Error::not_found("schedule", &id))?;
            let spec = before.spec.clone().map_err(|why| Error::new(ErrorCode::Conflict, why))?;
            Drawn {
                spec,
                session: Some(before.session.clone()),
                chat: before.chat.clone(),
                before: Some(before),
            }
        }
        (None, Some(asker)) => of_run(asker),
        (None, None) => of_request(services, &draft)?,
    };
    let Drawn { spec, before, .. } = &mut drawn;
    if let Some(dir) = &draft.work_dir {
        spec.work_dir = prepare::work_dir(Some(dir), &services.home)?;
    }
    spec.model = draft.model.clone().or(spec.model.take());
    let mut asked_at = now();
    if let Some((session, scope)) = &asker {
        spec.excluded.extend(scope.setup.excluded.iter().cloned());
        asked_at = services.db.read_blocking(|db| schedules::asked_at(db, session))?;
    }
    if draft.tools.is_some() {
        services.toolbox.refresh();
    }
    spec.terms = drafter.terms(draft, before.as_ref().map(|_| &spec.terms), asked_at)?;
    let check = spec.terms.check.as_ref().map(|_| "run_command");
    match spec.terms.tools.iter().map(String::as_str).chain(check).find(|tool| spec.excluded.contains(*tool))
    {
        Some(tool) => {
            Err(Error::bad_request(format!("{tool} is excluded, and so it is for a schedule made here.")))
        }
        None => Ok(drawn),
    }
}

fn of_run((session, CallScope { setup, origin, author, .. }): &Asker) -> Drawn {
    let (work_dir, model, shell) = (setup.work_dir.clone(), setup.model.clone(), setup.shell.clone());
    Drawn {
        spec: Spec {
            work_dir,
            model,
            shell,
            audience: setup.audience,
            author: author.clone(),
            ..Spec::default()
        },
        session: Some(session.clone()),
        chat: crate::courier::is_chats(origin.as_str()).then(|| origin.clone()),
        before: None,
    }
}

fn of_request(services: &Services, draft: &ScheduleDraft) -> Result<Drawn, Error> {
    let (db, mut spec, mut session) = (&services.db, Spec::default(), draft.session_id.clone());
    if let Some(chat) = &draft.chat {
        let chats = db.read_blocking(rooms::list)?;
        let Some(found) = chats.iter().find(|known| known.id == *chat) else {
            let known: Vec<_> = chats.iter().map(Chat::describe).collect();
            return Err(Error::bad_request(match known.is_empty() {
                true => "No chat is paired yet. See `errand pair`.".into(),
                false => format!("No such chat is paired. These are: {}", known.join("; ")),
            }));
        };
        // Notes and the details of failures are for an owner's private chat alone.
        spec.audience = if found.role == Role::Owner { Audience::Private } else { Audience::Group };
        session = session.or(db.read_blocking(|db| rooms::session(db, chat))?);
    }
    let settings =
        session.as_ref().map_or(Ok(None), |id| db.read_blocking(|db| store::sessions::settings(db, id)))?;
    if let (Some(named), None) = (&draft.session_id, &settings) {
        return Err(Error::not_found("session", named));
    }
    if draft.work_dir.is_none() {
        spec.work_dir =
            prepare::work_dir(settings.and_then(|settings| settings.work_dir).as_deref(), &services.home)?;
    }
    Ok(Drawn { spec, session, chat: draft.chat.clone(), before: None })
}

/// Returns the schedule's id, or `None` if there are too many.
fn write(
    db: &Connection,
    Drawn { spec, session, chat, before }: Drawn,
    zone: &TimeZone,
) -> store::Result<Option<String>> {
    let timing = |terms: &ScheduleTerms| {
        (terms.cron.clone(), terms.at, terms.zone.clone().filter(|_| terms.cron.is_some()))
    };
    let id = match before {
        Some(before) => {
            schedules::change(db, &before.id, &spec)?;
            let is_retimed = before.spec.is_ok_and(|old| timing(&old.terms) != timing(&spec.terms));
            if !is_retimed || before.state == ScheduleState::Paused {
                return Ok(Some(before.id));
            }
            before.id
        }
        None if schedules::count_not_done(db)? >= MAX_SCHEDULES => return Ok(None),
        None => {
            let session = session.unwrap_or_else(|| prepare::fresh_ids().0);
            store::sessions::touch(db, &session, &spec.terms.title, now())?;
            schedules::insert(db, &session, chat.as_ref(), &spec, now())?
        }
    };
    let next =
        crate::engine::schedule::Timing::of(&spec.terms, zone).ok().and_then(|timing| timing.first(now()));
    schedules::set_next(db, &id, next, now()).map(|()| Some(id))
}
