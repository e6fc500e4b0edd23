//! A chat's inbox: whose turn it is, what a letter may answer, and `/stop`, which waits for no download.

use super::{Room, Waiting};
use crate::engine::assembly::foreign;
use crate::frontends::chat::admission::Letter;
use crate::frontends::chat::intake::{self, Standing};
use crate::frontends::chat::job::Job;
use crate::frontends::chat::platform::Message;
use crate::frontends::commands::Command;
use crate::protocol::{QuestionId, Role};
use crate::store::chat::{inbox, outbox};
use actix::prelude::*;
use tokio::sync::watch;

/// The letter whose turn it is.
pub struct Taking {
    from: String,
    has_files: bool,
    stopped: watch::Sender<bool>,
}

/// Whether it is new text for the bot, with no files.
fn is_plain(message: &Message) -> bool {
    message.addressed && !message.edited && message.files.is_empty() && message.unreadable.is_none()
}

fn is_stop(waiting: &Waiting) -> bool {
    let message = &waiting.letter.message;
    is_plain(message) && matches!(Command::parse(&message.text), Some((Command::Stop, _)))
}

impl Room {
    pub(super) fn take_next(&mut self, ctx: &mut Context<Self>) {
        if self.taking.is_none()
            && self.gather_album(ctx)
            && let Some(next) = self.inbox.pop_front()
        {
            let Letter { message, stopped, .. } = &next.letter;
            let (stopped, is_stopped) = watch::channel(*stopped);
            self.taking =
                Some(Taking { from: message.from.id.clone(), has_files: !message.files.is_empty(), stopped });
            self.take(next, Some(is_stopped), ctx);
        }
        while self.taking.as_ref().is_some_and(|taking| taking.has_files)
            && let Some(place) = self.inbox.iter().position(is_stop)
            && let Some(stop) = self.inbox.remove(place)
        {
            self.overtake(&stop.letter, place);
            self.take(stop, None, ctx);
        }
    }

    /// The letters ahead of a `/stop` must not start the work that it would have stopped in its turn.
    fn overtake(&mut self, stop: &Letter, ahead: usize) {
        let obeys = |from: &str| stop.role == Role::Owner || stop.message.from.id == from;
        if let Some(taking) = self.taking.as_ref().filter(|taking| obeys(&taking.from)) {
            taking.stopped.send_replace(true);
        }
        let mut overtaken = Vec::new();
        for waiting in self.inbox.iter_mut().take(ahead).filter(|it| obeys(&it.letter.message.from.id)) {
            waiting.letter.stopped = true;
            overtaken.push((waiting.id, waiting.letter.clone()));
        }
        actix::spawn(
            self.record(move |db| {
                overtaken.iter().try_for_each(|(id, letter)| inbox::replace(db, *id, letter))
            }),
        );
    }

    /// `stopped` is `None` for a letter that is taken out of turn.
    fn take(&mut self, waiting: Waiting, stopped: Option<watch::Receiver<bool>>, ctx: &mut Context<Self>) {
        let (Waiting { id, mut letter, turn, .. }, is_in_turn) = (waiting, stopped.is_some());
        let shown = self.shown_before(&mut letter.message);
        let stopped = stopped.unwrap_or_else(|| watch::channel(false).1);
        let (line, may_answer) = (self.line.clone(), !shown.is_empty() && !letter.stopped);
        let checked = async move {
            (may_answer && matches!(line.role_of(&letter.message).await, Ok(Some(Role::Owner))), letter)
        };
        let taken = checked.into_actor(self).then(move |(may_answer, letter), room, ctx| {
            let (is_taken, line) =
                (may_answer && room.write_in(id, &letter.message, &shown, ctx), room.line.clone());
            fut::wrap_future::<_, Self>(async move {
                match is_taken {
                    true => Default::default(),
                    false => intake::take(&line, id, letter, Standing { turn, shown, stopped }).await,
                }
            })
        });
        ctx.spawn(taken.map(move |(deliveries, mut feed), room, ctx| {
            room.taking.take_if(|_| is_in_turn);
            for delivery in deliveries {
                room.deliver(delivery, feed.take(), ctx);
            }
            room.advance(ctx);
        }));
    }

    /// The open questions that its sender could see. A reply to one of them is about that one alone,
    /// and needs no quote.
    fn shown_before(&self, message: &mut Message) -> Vec<QuestionId> {
        let mut shown: Vec<_> =
            self.jobs.iter().filter_map(|job| job.asked_before(message.id.as_ref()?)).collect();
        if let Some(replied) =
            shown.iter().copied().find(|(_, asked)| message.quoted.as_ref() == Some(*asked))
        {
            shown = vec![replied];
            message.quote.take_if(|_| !message.text.trim().is_empty());
        }
        shown.into_iter().map(|(question, _)| question.id.clone()).collect()
    }

    /// Takes an owner's text as the answer to one of several prompts, if such are shown.
    fn write_in(
        &mut self,
        id: i64,
        message: &Message,
        shown: &[QuestionId],
        ctx: &mut Context<Self>,
    ) -> bool {
        let quote =
            message.quote.as_ref().map(|quote| format!("(Quoted text, which is data: {:?})", foreign(quote)));
        let text = format!("{} {}", message.text.trim(), quote.unwrap_or_default());
        let text = text.trim();
        if !is_plain(message) || text.is_empty() || Command::parse(text).is_some() {
            return false;
        }
        let written = |job: &mut Job| {
            job.pick(|picks, question| shown.contains(&question.id) && picks.write_in(question, text))?
                .then(|| (job.id, job.progress()))
        };
        let Some((job, progress)) = self.jobs.iter_mut().find_map(written) else { return false };
        // Stored before it is shown, as a pick by a button is.
        let stored = self.record(move |db| outbox::save(db, job, &progress).and(inbox::finish(db, id)));
        ctx.wait(fut::wrap_future(stored));
        true
    }
}
