//! The state as rows. From the top: the work in progress, what waits, the question, the composer,
//! and the status line. Where there is too little room, the top gives way.

use super::{App, Link};
use crate::frontends::tui::Screen;
use crate::frontends::tui::asking::Asking;
use crate::frontends::tui::calls;
use crate::frontends::tui::composer::Position;
use crate::frontends::tui::layout::*;
use crate::frontends::tui::painter::Place;
use crate::protocol::ui::{self, Request};
use crate::protocol::{Choice, Millis, PermissionMode, QuestionBody, dollars};
use crate::text;
use unicode_width::UnicodeWidthStr;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const SPIN: Millis = 100;
/// How long after a key a message still counts as being typed.
const TYPING: Millis = 1500;
/// The most rows of each of these lists.
const CHECKLIST_ROWS: usize = 6;
const OFFER_ROWS: usize = 8;
const PICKER_ROWS: usize = 14;
const WAITING_ROWS: usize = 3;

impl App {
    pub(super) fn welcome(&mut self) {
        let name = Text::new([piece("Errand", BOLD), piece(format!(" {}", ui::VERSION), DIM)]);
        let keys = [("/help", "commands and keys"), ("@", "a file"), ("/sessions", "other conversations")];
        self.transcript.print([vec![name], hints(&keys, PLAIN, usize::MAX)].concat());
    }

    /// When the screen next changes by itself.
    pub fn next_change(&self, now: Millis) -> Option<Millis> {
        let change = match &self.asking {
            _ if self.pager.is_some() => None,
            Some(asking) => match asking.held_until() {
                Some(until) => Some(until.max(now)),
                None => asking.changes_at().into_iter().find(|at| *at > now),
            },
            None if self.is_put_off(now) => Some(self.typed_at + TYPING),
            None => (self.is_busy() && self.link == Link::Up).then_some(now + SPIN - now % SPIN),
        };
        change.into_iter().chain(self.next_look_at_jobs()).min().map(|at| at.max(now))
    }

    /// Whether a question waits for a message to be finished, the rest of which it would take for a
    /// secret or an answer. A confirmation need not: no text approves it.
    fn is_put_off(&self, now: Millis) -> bool {
        let is_typing = !self.composer.is_empty() && (self.typed_at..self.typed_at + TYPING).contains(&now);
        is_typing && self.due().is_some_and(|due| !matches!(due.body, QuestionBody::Confirm(_)))
    }

    /// What to draw. A question counts as shown from here.
    pub fn screen(&mut self, (width, height): (usize, usize), now: Millis) -> Screen {
        let news = if self.due().is_some() { "A question waits" } else { "" };
        if let Some(pager) = &mut self.pager {
            let all = || {
                let diff = self.asking.iter().filter_map(Asking::parted_diff).flat_map(calls::diff);
                let asked: Vec<_> = diff.chain(self.asking.iter().flat_map(Asking::texts)).collect();
                let asked = std::iter::once(Row::default()).chain(rows_of(&asked, width));
                self.transcript.whole(width).into_iter().chain(asked).collect()
            };
            return Screen {
                live: pager.rows(all, news, width, height),
                place: Place::Apart,
                ..Screen::default()
            };
        }
        let place = if std::mem::take(&mut self.is_clearing) { Place::Afresh } else { Place::Inline };
        if place == Place::Afresh {
            self.transcript.rewind(width, height);
        }
        let mut finished = self.transcript.finished(width);
        self.asking.iter_mut().for_each(|asking| asking.is_parted |= !finished.is_empty());
        let may_ask = self.asking.is_none() && self.picker.is_none() && !self.is_put_off(now);
        if let Some(question) = self.due().filter(|_| may_ask).cloned() {
            self.transcript.show_diff(&question);
            self.asking = Some(Asking::new(question, now));
        }
        let room = height.saturating_sub(1).max(1);
        let (bottom, cursor) = self.bottom(width, room, now);
        finished.extend(self.transcript.finished(width));

        let middle = last(self.progress(width, now), room.saturating_sub(bottom.len()));
        let left = room.saturating_sub(bottom.len() + middle.len());
        let top = if self.asking.is_some() { Vec::new() } else { self.transcript.going.work(width, left) };
        let (above, rows) = (top.len() + middle.len(), [top, middle, bottom].concat());
        let cut = rows.len().saturating_sub(room);
        let cursor = cursor.and_then(|(column, row)| Some((column, (above + row).checked_sub(cut)?)));
        Screen { finished, live: last(rows, room), cursor, place }
    }

    /// What is left on the screen at the end.
    pub fn farewell(&mut self, width: usize) -> Screen {
        for request in self.sent.iter().chain(&self.queue) {
            if let Request::Say { text, .. } = request {
                self.transcript.note(&format!("This may not have been sent: {text}"), WARNING);
            }
        }
        if self.unfinished().is_some() && self.link == Link::Up {
            self.transcript.note("The task goes on. Run errand here again to rejoin it.", DIM);
        }
        Screen { finished: self.transcript.finished(width), ..Screen::default() }
    }

    fn bottom(&mut self, width: usize, room: usize, now: Millis) -> (Vec<Row>, Option<Position>) {
        let mut rows = vec![Row::default()];
        if let Some(picker) = &self.picker {
            rows.extend(picker.rows(&self.session, now, width, PICKER_ROWS.min(room - 1)));
            let cursor = (rows[1].width(), 1);
            return (rows, Some(cursor));
        }
        let idle = if self.is_busy() { "Steer the task" } else { "Say what to do" };
        let (input, cursor) = match &self.asking {
            Some(asking) if asking.is_secret() => asking.secret_row(width),
            _ if !self.shows_composer() => Default::default(),
            asking => self.composer.rows(asking.as_ref().map_or(idle, Asking::placeholder), width, room / 3),
        };
        let footer = match self.completion.is_open() && self.shows_composer() {
            true => self.completion.rows(width, OFFER_ROWS.min(room / 3).max(1)),
            false => vec![self.status(width)],
        };
        if let Some(asking) = &mut self.asking {
            let keys = asking.keys(&self.composer, now, width);
            let left = room.saturating_sub(2 + keys.len() + input.len() + footer.len());
            let (asked, is_whole) = asking.rows(width, left);
            if !is_whole && !std::mem::replace(&mut asking.is_printed, true) {
                self.transcript.print(asking.texts());
            }
            rows.extend(asked.into_iter().chain(keys));
        }
        let cursor = (!input.is_empty()).then_some((cursor.0, rows.len() + cursor.1));
        let gap = (!self.completion.is_open()).then(Row::default);
        rows.extend(input.into_iter().chain(gap).chain(footer));
        (rows, cursor)
    }

    /// What is going on, and what waits to.
    fn progress(&self, width: usize, now: Millis) -> Vec<Row> {
        let going = &self.transcript.going;
        let mut rows: Vec<_> = self.activity(now).into_iter().map(|text| text.clipped(width)).collect();
        rows.extend(going.checklist(width, CHECKLIST_ROWS));
        let job = |title: &str| {
            Text::new([piece("In the background: ", DIM), piece(text::brief(title, 300), PLAIN)])
        };
        let jobs = self.jobs().iter().map(|it| job(&it.title).after("  ◦ ", DIM));
        let unsent = self.queue.iter().filter_map(|request| match request {
            Request::Say { text, .. } => Some(text::brief(text, 300)),
            _ => None,
        });
        let waiting = going.waiting().map(String::from).chain(unsent);
        let waiting = waiting.map(|text| Text::styled(text, DIM).after("  ↳ ", DIM));
        for list in [jobs.collect::<Vec<_>>(), waiting.collect()] {
            let more = list.len().checked_sub(WAITING_ROWS).filter(|more| *more > 0);
            let more = more.map(|more| Text::styled(format!("    and {more} more"), DIM));
            rows.extend(list.into_iter().take(WAITING_ROWS).chain(more).map(|text| text.clipped(width)));
        }
        if !rows.is_empty() {
            rows.insert(0, Row::default());
        }
        rows
    }

    fn activity(&self, now: Millis) -> Option<Text> {
        let warn = |text| Some(Text::styled(text, WARNING).after("! ", WARNING));
        match self.link {
            Link::Restarting => return warn("The daemon is gone; starting it again…"),
            Link::Stopped => return warn("The daemon was stopped. Sending a message starts it again."),
            _ if self.asking.is_some() => return None,
            _ if self.is_put_off(now) => return warn("A question waits until you stop typing."),
            _ if !self.is_busy() => return None,
            Link::Starting | Link::Up => {}
        }
        let going = &self.transcript.going;
        let time = match going.run.as_ref().map_or(0, |run| (now - run.since).max(0) / 1000) {
            seconds @ ..60 => format!("{seconds}s"),
            seconds => format!("{}m {:02}s", seconds / 60, seconds % 60),
        };
        let (doing, thought) = going.activity();
        let remark =
            format!(" {time} · esc to cancel{}{thought}", if thought.is_empty() { "" } else { " · " });
        let spinner = format!("{} ", SPINNER[(now / SPIN) as usize % SPINNER.len()]);
        Some(Text::new([piece(doing, BOLD), piece(remark, DIM)]).after(&spinner, ACCENT))
    }

    fn status(&self, width: usize) -> Row {
        if self.is_leaving {
            return Text::styled("  Press ctrl+c again to leave.", WARNING).clipped(width);
        }
        let (going, standing) = (&self.transcript.going, self.standing.as_deref());
        let (view, models) =
            (standing.and_then(|it| it.view.as_ref()), standing.map_or(&[][..], |it| &it.models));
        let model = match view.map(|view| &view.settings.model) {
            Some(Choice::Fixed(model)) => Some(model),
            _ => going.model.as_ref().or(models.first().map(|(name, _)| name)),
        };
        let window = models.iter().find(|(name, _)| Some(name) == model).and_then(|(_, window)| *window);
        let context = match window.filter(|window| *window > 0) {
            Some(window) => format!("{}% of context", (going.context.saturating_mul(100)).div_ceil(window)),
            None => format!("{} tokens", text::grouped(going.context)),
        };
        let mode = match view.map(|view| view.settings.permissions) {
            Some(PermissionMode::Workspace) => Some("workspace"),
            Some(PermissionMode::AllowAll) => Some("allow_all"),
            _ => None,
        };
        let elsewhere = self.open.iter().filter(|open| open.session_id != self.session).count();
        let counts = [(elsewhere, "waiting"), (standing.map_or(0, |it| it.unread as usize), "unread")];
        let counts = counts.into_iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} {what}"));
        let alerts = mode.map(String::from).into_iter().chain(counts);
        let figures =
            standing.map(|_| context).into_iter().chain(view.and_then(|view| view.cost_usd).map(dollars));
        let rest = figures.map(|text| (text, DIM)).chain(alerts.map(|text| (text, WARNING)));
        let rest: Vec<_> = rest.flat_map(|(text, style)| [piece(" · ", DIM), piece(text, style)]).collect();
        let model = model.map(|name| name.to_string()).or(standing.map(|_| "no model".into()));
        let model = model.map(|name| format!("{name} · ")).unwrap_or_default();
        let taken = 2 + model.width() + rest.iter().map(Piece::width).sum::<usize>();
        let start = piece(format!("  {model}{}", self.short_dir(width.saturating_sub(taken))), DIM);
        Text::new(std::iter::once(start).chain(rest)).clipped(width)
    }

    /// With as many of its last folders as fit, and one at least.
    fn short_dir(&self, room: usize) -> String {
        let dir = match self.dir.strip_prefix(&self.start.user) {
            Ok(rest) => format!("~/{}", rest.display()).trim_end_matches('/').to_owned(),
            Err(_) => self.dir.display().to_string(),
        };
        let ends = dir.match_indices('/').map(|(at, _)| format!("…{}", dir.split_at(at).1));
        let forms: Vec<_> = std::iter::once(dir.clone()).chain(ends).collect();
        let shortest = forms.iter().min_by_key(|form| form.width());
        forms.iter().find(|form| form.width() <= room).or(shortest).cloned().unwrap_or_default()
    }
}
