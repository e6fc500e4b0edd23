//! A chat's outbox: one call at a time, the most urgent first, within the platform's limits.

use super::Room;
use crate::actors::now;
use crate::courier::Show;
use crate::frontends::chat::job::{Job, Stage};
use crate::frontends::chat::markdown::escape;
use crate::frontends::chat::platform::{Fault, MessageId};
use crate::frontends::chat::questions;
use crate::frontends::chat::sheets::{Call, Landed, Post, Step, Urgency};
use crate::protocol::{Answer, Decision, RunStatus};
use crate::store::chat::{outbox, rooms};
use crate::store::schedules::firings;
use actix::prelude::*;
use tokio::time::Instant;

/// A file that never gets through must not hold up its chat for ever.
const UPLOAD_TRIES: u32 = 6;
const APOLOGY: &str = "apology";

#[derive(Default)]
pub struct Out {
    is_busy: bool,
    /// In a row.
    failures: u32,
    reach: Reach,
    typing_due: Option<Instant>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Reach {
    #[default]
    Unknown,
    Reached,
    /// Only what is due is tried.
    Blocked,
}

impl Out {
    /// Something has happened that may have mended the chat.
    pub fn hope(&mut self) {
        self.failures = 0;
        if self.reach == Reach::Blocked {
            self.reach = Reach::Unknown;
        }
    }
}

impl Room {
    fn is_group(&self) -> bool {
        self.line.groups.borrow().contains(&self.origin)
    }

    fn step(&mut self, urgency: Urgency) -> Option<(i64, Step)> {
        let mut current = self.jobs.iter_mut().filter(|job| job.is_current());
        current.find_map(|job| Some((job.id, job.sheets.next(urgency)?)))
    }

    pub(super) fn send_next(&mut self, ctx: &mut Context<Self>) {
        if self.out.is_busy {
            return;
        }
        let now = Instant::now();
        let due = self.step(Urgency::Due).or_else(|| self.step(Urgency::Tidy));
        self.finish_jobs();
        if let Some((job, step)) = due {
            let at = self.line.pacer.borrow_mut().due_at(&self.address.chat, self.is_group(), now);
            return if at <= now { self.start(job, step, ctx) } else { self.wake_at(at, ctx) };
        }
        if self.out.reach != Reach::Blocked && !self.send_live(now, ctx) {
            self.show_typing(now, ctx);
        }
    }

    /// Whether a call can be spared now for something that is wanted from `at`.
    fn can_spare(&mut self, at: Instant, now: Instant, ctx: &mut Context<Self>) -> bool {
        let at = self.line.pacer.borrow_mut().spare_at(&self.address.chat, now).max(at);
        if at > now {
            self.wake_at(at, ctx);
        }
        at <= now
    }

    fn send_live(&mut self, now: Instant, ctx: &mut Context<Self>) -> bool {
        let interval = self.line.config(|config| config.edit_interval_s.0);
        while let Some(since) =
            self.jobs.iter().filter(|job| job.is_current()).filter_map(|job| job.sheets.live_since()).min()
            && self.can_spare(since + interval, now, ctx)
        {
            if let Some((job, step)) = self.step(Urgency::Live(since)) {
                self.start(job, step, ctx);
                return true;
            }
        }
        false
    }

    /// Beside the other calls, so that an answer never waits for it.
    fn show_typing(&mut self, now: Instant, ctx: &mut Context<Self>) {
        let is_working =
            |job: &Job| job.show == Show::Live && job.stage == Stage::Following(RunStatus::Running);
        if !self.jobs.iter().any(is_working) || !self.can_spare(self.out.typing_due.unwrap_or(now), now, ctx)
        {
            return;
        }
        let (line, address, next) =
            (self.line.clone(), self.address.clone(), now + self.line.kind.typing_every);
        line.pacer.borrow_mut().book(now);
        self.out.typing_due = Some(next);
        self.wake_at(next, ctx);
        actix::spawn(async move {
            if let Err(Fault::RetryAfter(pause)) = line.typing(&address).await {
                line.pacer.borrow_mut().hold(&address.chat, Instant::now(), pause);
            }
        });
    }

    fn start(&mut self, job: i64, step: Step, ctx: &mut Context<Self>) {
        self.out.is_busy = true;
        let (line, address, now) = (self.line.clone(), self.address.clone(), Instant::now());
        let at = line.pacer.borrow_mut().book_in(&address.chat, self.is_group(), now);
        let (reply_to, nonce) = self.job(job).map(|job| (job.reply_to.clone(), job.nonce(&step))).unzip();
        let call = async move {
            // A timer that is already due still waits for the next millisecond.
            if at > now {
                tokio::time::sleep_until(at).await;
            }
            (line.perform(&address, &step.call, reply_to.flatten(), nonce).await, step)
        };
        let landed = call.into_actor(self).then(move |(outcome, step), room, _| {
            room.land(job, step, outcome);
            // The next call waits for this, so that a kill repeats one message at most.
            let progress = room.job(job).map(|job| job.progress());
            room.record(move |db| progress.map_or(Ok(()), |progress| outbox::save(db, job, &progress)))
                .into_actor(room)
        });
        ctx.spawn(landed.map(|(), room, ctx| {
            room.out.is_busy = false;
            room.advance(ctx);
        }));
    }

    fn land(&mut self, job: i64, step: Step, outcome: Result<Option<MessageId>, Fault>) {
        let landed = match outcome {
            Ok(id) => {
                // A new message ends "typing".
                self.out.typing_due.take_if(|_| id.is_some());
                if std::mem::replace(&mut self.out.reach, Reach::Reached) != Reach::Reached {
                    self.note_problem(None);
                }
                Landed::Done(id)
            }
            Err(Fault::Gone) if matches!(step.call, Call::Edit { .. } | Call::Delete(_)) => Landed::Gone,
            Err(fault) => {
                tracing::warn!(chat = %self.origin, %fault, "a call to a chat failed");
                self.out.failures += u32::from(!matches!(fault, Fault::RetryAfter(_)));
                let is_hopeless = matches!((&step.call, &fault), (Call::Upload(_), Fault::Unreachable(_)))
                    && self.out.failures >= UPLOAD_TRIES;
                if let Some(pause) = self.line.pause(&fault, self.out.failures).filter(|_| !is_hopeless) {
                    return self.line.pacer.borrow_mut().hold(&self.address.chat, Instant::now(), pause);
                }
                if !matches!(step.call, Call::Delete(_)) {
                    self.give_up(job, &step, &fault);
                }
                Landed::Failed
            }
        };
        self.out.failures = 0;
        if let Some(job) = self.job(job) {
            job.land(step, landed);
        }
    }

    /// Tells whoever can be told: the status, the chat, and a run that waits for an answer.
    fn give_up(&mut self, job: i64, step: &Step, fault: &Fault) {
        let kind = self.line.kind;
        let why = match fault {
            Fault::TooLarge => {
                format!("{} takes files of up to {} MB", kind.title, kind.max_upload / 1_000_000)
            }
            fault => crate::secrets::mask(&fault.to_string()).into(),
        };
        let is_blocked = matches!(fault, Fault::Blocked(_));
        self.out.reach = if is_blocked { Reach::Blocked } else { Reach::Unknown };
        self.note_problem(Some(why.clone()));
        let Some(job) = self.job(job) else { return };
        job.failure = Some(why.clone());
        // The question of a blocked chat stays open, for the dashboard and the terminal.
        if is_blocked || job.receipt.is_some() || step.slot == APOLOGY || job.sheets.is_live(&step.slot) {
            return;
        }
        job.sheets
            .put(APOLOGY, Post::text(format!("⚠️ One of my messages could not be sent: {}", escape(&why))));
        let unseen = job.question().filter(|question| step.slot.contains(&questions::token(&question.id)));
        if let Some(question) = unseen.map(|question| question.id.clone()) {
            let reason = format!("(Errand could not show this question to the user: {why})");
            self.answer(question, Answer::decide(Decision::Deny, Some(reason)), None);
        }
    }

    fn note_problem(&self, problem: Option<String>) {
        let origin = self.origin.clone();
        actix::spawn(self.record(move |db| rooms::set_problem(db, &origin, problem.as_deref())));
    }

    fn finish_jobs(&mut self) {
        let is_over = |job: &mut Job| job.stage == Stage::Complete && job.sheets.is_settled();
        for Job { id, receipt, failure, .. } in self.jobs.extract_if(.., is_over).collect::<Vec<_>>() {
            let why = failure.clone();
            actix::spawn(self.record(move |db| {
                outbox::finish(db, id, now()).and(firings::delivered(db, id, why.as_deref()))
            }));
            if let Some(receipt) = receipt {
                let _ = receipt.send(failure.map_or(Ok(()), Err));
            }
        }
    }
}
