//! The actor of one chat: its messages in turn, its deliveries, and the presses of its buttons.

mod sending;
mod taking;

use super::admission::Letter;
use super::intake::Turn;
use super::job::{self, Heard, Job, Stage};
use super::line::Line;
use super::platform::Address;
use super::questions::{self, CLOSED, Effect};
use crate::actors::{Feed, Update};
use crate::courier::{Dispatch, Parcel};
use crate::protocol::{Answer, ErrorCode, EventKind, Origin, QuestionId};
use crate::store::chat::outbox::{self, Delivery};
use crate::store::{self, Durability, chat::inbox};
use actix::prelude::*;
use std::collections::VecDeque;
use std::rc::Rc;
use tokio::sync::oneshot;
use tokio::time::Instant;

/// Takes what only the presser of a button is to be told.
type Note = oneshot::Sender<String>;

#[derive(Message)]
#[rtype("()")]
pub enum Mail {
    Letter(i64, Box<Letter>, Turn),
    Dispatch(Dispatch),
    /// An owner's, with the button's data. The note is dropped once the press has been stored.
    Press(String, Note),
    Heard(i64, Heard),
    /// The line has been replaced, so what failed may now work.
    Wake,
    Close,
}

struct Waiting {
    id: i64,
    letter: Letter,
    turn: Turn,
    since: Instant,
}

pub struct Room {
    line: Rc<Line>,
    origin: Origin,
    address: Address,
    inbox: VecDeque<Waiting>,
    taking: Option<taking::Taking>,
    presses: Vec<(String, Note)>,
    /// Oldest first.
    jobs: Vec<Job>,
    out: sending::Out,
    alarm: Option<(Instant, SpawnHandle)>,
}

impl Actor for Room {
    type Context = Context<Self>;
}

impl Handler<Mail> for Room {
    type Result = ();

    fn handle(&mut self, mail: Mail, ctx: &mut Context<Self>) {
        match mail {
            Mail::Letter(id, letter, turn) => {
                self.inbox.push_back(Waiting { id, letter: *letter, turn, since: Instant::now() });
                self.out.hope();
            }
            Mail::Dispatch(Dispatch(delivery, receipt)) => {
                let job = self.deliver(delivery, None, ctx);
                job.receipt = receipt.or(job.receipt.take());
            }
            Mail::Press(data, note) => self.presses.push((data, note)),
            Mail::Heard(id, heard) => {
                // The run may have begun elsewhere, and then the registry does not tell the bot.
                if let Heard::Update(Update::Event(event)) = &heard
                    && let (EventKind::Question { question }, None) = (&event.kind, event.seq)
                {
                    job::offer(&self.line.agent, self.origin.clone(), question);
                }
                if let Some(job) = self.job(id) {
                    job.hear(heard);
                }
            }
            Mail::Wake => self.out.hope(),
            Mail::Close => return ctx.stop(),
        }
        self.advance(ctx);
    }
}

impl Room {
    pub fn new(line: Rc<Line>, address: Address) -> Self {
        let (inbox, taking, presses, jobs, out, alarm) = Default::default();
        Self { origin: address.origin(line.kind), line, address, inbox, taking, presses, jobs, out, alarm }
    }

    fn job(&mut self, id: i64) -> Option<&mut Job> {
        self.jobs.iter_mut().find(|job| job.id == id)
    }

    /// Does all that can be done now. Every change ends with it.
    fn advance(&mut self, ctx: &mut Context<Self>) {
        // Until then it is not known which questions are open.
        if self.jobs.iter().all(|job| job.stage != Stage::CatchingUp) {
            for (data, note) in std::mem::take(&mut self.presses) {
                self.press(&data, note, ctx);
            }
            self.take_next(ctx);
            self.pass_on_picks();
        }
        self.send_next(ctx);
    }

    fn wake_at(&mut self, at: Instant, ctx: &mut Context<Self>) {
        if self.alarm.is_some_and(|(set, _)| set <= at) {
            return;
        }
        let ring = tokio::time::sleep_until(at).into_actor(self).map(|(), room, ctx| {
            room.alarm = None;
            room.advance(ctx);
        });
        if let Some((_, later)) = self.alarm.replace((at, ctx.spawn(ring))) {
            ctx.cancel_future(later);
        }
    }

    /// Queues a write at once, so that it is committed before any that follows. Until then, the
    /// work that it records is found undone after a restart.
    fn record<F>(&self, write: F) -> impl Future<Output = ()> + use<F>
    where
        F: FnOnce(&rusqlite::Connection) -> store::Result<()> + Clone + Send + 'static,
    {
        let written = self.line.agent.db().insist(Durability::Committed, write);
        async {
            _ = written.await.inspect_err(|error| tracing::error!(%error, "cannot store a chat's state"))
        }
    }

    fn deliver(&mut self, delivery: Delivery, feed: Option<Feed>, ctx: &mut Context<Self>) -> &mut Job {
        let at = self.jobs.iter().position(|job| job.id == delivery.id).unwrap_or_else(|| {
            self.jobs.push(Job::new(&delivery, self.line.kind.dialect));
            self.jobs.len() - 1
        });
        let job = &mut self.jobs[at];
        if let Parcel::Run { run, show } = delivery.parcel
            && (job.follower.is_none() || show > job.show)
        {
            let (id, room) = (job.id, ctx.address());
            let report = move |heard| room.do_send(Mail::Heard(id, heard));
            let follower = job::follow(self.line.agent.clone(), self.origin.clone(), id, run, feed, report);
            (job.show, job.stage) = (show, Stage::CatchingUp);
            if let Some(earlier) = job.follower.replace(ctx.spawn(fut::wrap_future(follower))) {
                ctx.cancel_future(earlier);
            }
        }
        job
    }

    /// Makes one message of an album that is next in turn. Returns false while more of it may come.
    fn gather_album(&mut self, ctx: &mut Context<Self>) -> bool {
        let Some(album) = self.inbox.front().and_then(|first| first.letter.message.album.clone()) else {
            return true;
        };
        let is_part = |waiting: &Waiting| waiting.letter.message.album.as_ref() == Some(&album);
        let latest = self.inbox.iter().filter(|waiting| is_part(waiting)).map(|part| part.since).max();
        let wait = self.line.config(|config| config.album_wait_s.0);
        if let Some(whole) = latest.map(|latest| latest + wait).filter(|whole| *whole > Instant::now()) {
            self.wake_at(whole, ctx);
            return false;
        }
        let (mut parts, others): (VecDeque<_>, _) = self.inbox.drain(..).partition(is_part);
        self.inbox = others;
        let Some(mut first) = parts.pop_front() else { return true };
        let (whole, merged): (_, Vec<_>) =
            (&mut first.letter.message, parts.iter().map(|part| part.id).collect());
        for part in parts.into_iter().map(|part| part.letter.message) {
            whole.text = format!("{}\n{}", whole.text, part.text).trim().into();
            whole.addressed |= part.addressed;
            whole.files.extend(part.files);
        }
        whole.album = None;
        // Stored as one, so that after a kill it is the same message, whatever else has come.
        let (id, letter) = (first.id, first.letter.clone());
        actix::spawn(self.record(move |db| {
            merged.into_iter().try_for_each(|id| inbox::finish(db, id))?;
            inbox::replace(db, id, &letter)
        }));
        self.inbox.push_front(first);
        true
    }

    /// A button counts only in the chat that its question was put to, and only while that is open.
    fn press(&mut self, data: &str, note: Note, ctx: &mut Context<Self>) {
        let (token, action) = data.split_once(':').unwrap_or_default();
        let asks =
            |job: &&mut Job| job.question().is_some_and(|question| questions::token(&question.id) == token);
        let pressed = self.jobs.iter_mut().find(asks).and_then(|job| {
            let (effect, question) =
                job.pick(|picks, question| (picks.press(question, action), question.id.clone()))?;
            Some((effect, question, job.id, job.progress()))
        });
        match pressed {
            None => drop(note.send(CLOSED.into())),
            Some((Effect::Refused(why), ..)) => drop(note.send(why.into())),
            Some((Effect::Decided(decision), question, ..)) => {
                self.answer(question, Answer::decide(decision, None), Some(note))
            }
            Some((Effect::Picked, _, job, progress)) => {
                // No call goes out meanwhile: after a kill, a pick that is shown but not stored would
                // leave the question without buttons.
                ctx.wait(fut::wrap_future(self.record(move |db| outbox::save(db, job, &progress))));
            }
        }
    }

    /// Picks are stored before they are passed on, so this also completes what a kill cut short.
    fn pass_on_picks(&mut self) {
        let complete = |job: &mut Job| {
            let (picks, question) =
                job.picks().filter(|(_, question)| job.answered.as_ref() != Some(&question.id))?;
            let (id, answer) = (question.id.clone(), picks.complete(question)?);
            job.answered = Some(id.clone());
            Some((id, answer))
        };
        for (question, answer) in self.jobs.iter_mut().filter_map(complete).collect::<Vec<_>>() {
            self.answer(question, answer, None);
        }
    }

    fn answer(&self, question: QuestionId, answer: Answer, note: Option<Note>) {
        let agent = self.line.agent.clone();
        actix::spawn(async move {
            let attempt = || agent.answer(question.clone(), answer.clone());
            // With nobody to tell, nobody would give the answer again.
            let Some(note) = note else { return drop(agent.db().outlast(attempt).await) };
            if let Err(error) = attempt().await {
                let is_closed = matches!(error.code, ErrorCode::Conflict | ErrorCode::NotFound);
                let _ = note.send(if is_closed { CLOSED.into() } else { error.message });
            }
        });
    }
}
