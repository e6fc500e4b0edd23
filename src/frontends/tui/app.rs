//! The UI's state. It does no input or output and has no clock: it takes [`Input`], and gives
//! [`Effect`]s and a [`Screen`](super::Screen). This file is its dealings with the daemon.

mod keys;
mod view;

use super::asking::Asking;
use super::completion::{Completion, Kind, Listing};
use super::composer::Composer;
use super::layout::*;
use super::pager::Pager;
use super::picker::Picker;
use super::transcript::{Going, Transcript};
use crate::frontends::commands::Command;
use crate::frontends::socket::client::MAX_RECONNECTS;
use crate::home::Env;
use crate::protocol::socket::Frame;
use crate::protocol::ui::{self, News, Reply, Request, Standing};
use crate::protocol::*;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

/// No event tells of one job's end, so while any runs they are asked after this often.
const JOBS_INTERVAL: Millis = 2000;

pub struct Start {
    pub session: SessionId,
    pub dir: PathBuf,
    /// The user's home folder.
    pub user: PathBuf,
    pub logs: PathBuf,
    pub shell: Env,
    /// Sets this terminal's idempotency keys apart.
    pub nonce: String,
}

pub enum Input {
    /// What the terminal sent at one time.
    Terminal(Vec<crossterm::event::Event>),
    Connected,
    Frame(Frame),
    Disconnected,
    /// No daemon could be started.
    Unreachable(Error),
    Listed(Listing, Vec<String>),
    /// The time that [`App::next_change`] named has come.
    Tick,
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Send(Request),
    /// Connect, starting a daemon if none runs.
    Start,
    /// Connect once a daemon runs.
    Await,
    List(Listing),
    Suspend,
    Quit,
    Fail(Error),
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Starting,
    Up,
    Restarting,
    /// On purpose, so only a person starts it again.
    Stopped,
}

pub struct App {
    session: SessionId,
    dir: PathBuf,
    start: Start,
    effects: Vec<Effect>,

    link: Link,
    /// How often the daemon has died since a run last ended.
    deaths: u32,
    /// They are sent one at a time, so that a message follows the command typed before it.
    queue: VecDeque<Request>,
    sent: Option<Request>,
    messages: u64,
    /// The last record shown, or `None` until the session's past has come.
    seen: Option<u64>,
    standing: Option<Box<Standing>>,
    looked_at_jobs: Millis,
    skills: Vec<(String, String)>,
    /// Of every session.
    open: Vec<Arc<Question>>,

    transcript: Transcript,
    composer: Composer,
    completion: Completion,
    asking: Option<Asking>,
    picker: Option<Picker>,
    pager: Option<Pager>,
    /// When the last key came.
    typed_at: Millis,
    /// Ctrl+C was the last key, and had nothing to stop.
    is_leaving: bool,
    is_clearing: bool,
}

impl App {
    pub fn new(start: Start) -> Self {
        let mut app = Self {
            session: start.session.clone(),
            dir: start.dir.clone(),
            queue: [Request::Skills { dir: start.dir.clone() }, Request::Typed].into(),
            start,
            effects: vec![Effect::Start],
            link: Link::Starting,
            deaths: 0,
            sent: None,
            messages: 0,
            seen: None,
            standing: None,
            looked_at_jobs: 0,
            skills: Vec::new(),
            open: Vec::new(),
            transcript: Transcript::default(),
            composer: Composer::new(),
            completion: Completion::default(),
            asking: None,
            picker: None,
            pager: None,
            typed_at: 0,
            is_leaving: false,
            is_clearing: false,
        };
        app.welcome();
        app
    }

    pub fn effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// The session, while there is more of it to see.
    pub fn unfinished(&self) -> Option<&SessionId> {
        (self.is_busy() || !self.jobs().is_empty() || self.due().is_some()).then_some(&self.session)
    }

    /// Whether the session's past has come, and with it whether it is unfinished.
    pub fn has_joined(&self) -> bool {
        self.seen.is_some()
    }

    /// Whether a message or an answer is on its way to a daemon that will take it.
    pub fn is_sending(&self) -> bool {
        let matters = |request: &Request| {
            use Request::*;
            matches!(request, Say { .. } | Command { .. } | Answer { .. } | Cancel { .. })
        };
        self.link != Link::Stopped && self.requests().any(matters)
    }

    pub fn take(&mut self, input: Input, now: Millis) {
        match input {
            Input::Terminal(events) => self.terminal_events(events, now),
            Input::Connected => {
                self.link = Link::Up;
                self.watch();
                self.queue.push_front(Request::Version);
            }
            Input::Frame(Frame::Ui(reply)) => self.replied(reply),
            Input::Frame(Frame::Error(error)) => self.refused(error),
            Input::Frame(Frame::News(news)) => self.hear(news),
            Input::Frame(Frame::Stopping) => self.disconnect(Link::Stopped),
            Input::Frame(_) => {}
            Input::Disconnected if self.deaths == MAX_RECONNECTS => {
                let logs = self.start.logs.display();
                self.transcript.note(&format!("The daemon keeps stopping. See {logs}."), BAD);
                self.disconnect(Link::Stopped);
            }
            Input::Disconnected => {
                self.deaths += 1;
                self.disconnect(Link::Restarting);
            }
            Input::Unreachable(error) if self.link == Link::Starting => {
                self.effects.push(Effect::Fail(error))
            }
            Input::Unreachable(error) => {
                self.transcript.note(&error.message, BAD);
                self.disconnect(Link::Stopped);
            }
            Input::Tick if self.next_look_at_jobs().is_some_and(|at| at <= now) => {
                self.looked_at_jobs = now;
                self.refresh(Request::Standing { session: self.session.clone() });
            }
            Input::Tick => {}
            Input::Listed(listing, names) => {
                if self.completion.take_listing(&listing, names) {
                    self.complete();
                }
            }
        }
        if let Some(answer) = self.asking.as_mut().and_then(|asking| asking.ripe_answer(now)) {
            self.answer(answer);
        }
        let due = self.due().map(|question| question.id.clone());
        // What is half typed, a secret above all, stays with its question while the daemon restarts.
        let is_current =
            self.link == Link::Up && !self.requests().any(|it| matches!(it, Request::Watch { .. }));
        let is_stale = |asking: &Asking| is_current && Some(&asking.question.id) != due.as_ref();
        self.asking.take_if(|asking| is_stale(asking) && asking.held_until().is_none());
        self.send_next();
    }

    fn requests(&self) -> impl Iterator<Item = &Request> {
        self.sent.iter().chain(&self.queue)
    }

    /// The standing and the events come apart, so either may be first to tell of a run.
    fn is_busy(&self) -> bool {
        let going = &self.transcript.going;
        let view = self.standing.as_ref().and_then(|standing| standing.view.as_ref());
        let has_run = view.is_some_and(|view| view.run_id.is_some() && view.run_id != going.last_ended);
        has_run || going.is_busy() || self.requests().any(|it| matches!(it, Request::Say { .. }))
    }

    fn jobs(&self) -> &[JobView] {
        self.standing.as_ref().map_or(&[], |standing| &standing.jobs)
    }

    fn next_look_at_jobs(&self) -> Option<Millis> {
        (!self.jobs().is_empty() && self.link == Link::Up).then_some(self.looked_at_jobs + JOBS_INTERVAL)
    }

    /// The question to ask. One of the run's own waits for its event, so as to follow what led to it.
    fn due(&self) -> Option<&Arc<Question>> {
        let is_answered = |id: &QuestionId| {
            self.requests().any(|it| matches!(it, Request::Answer { question, .. } if question == id))
        };
        self.open.iter().find(|open| {
            let has_come = || self.transcript.going.asked.iter().any(|asked| asked.id == open.id);
            open.session_id == self.session
                && self.has_joined()
                && (open.subagent.is_some() || has_come())
                && !is_answered(&open.id)
        })
    }

    /// For what a person has asked for.
    fn request(&mut self, request: Request) {
        self.queue.push_back(request);
        if self.link == Link::Stopped {
            (self.link, self.deaths) = (Link::Restarting, 0);
            self.effects.push(Effect::Start);
        }
    }

    fn refresh(&mut self, request: Request) {
        if !self.queue.contains(&request) {
            self.queue.push_back(request);
        }
    }

    fn send_next(&mut self) {
        let is_free = self.link == Link::Up && self.sent.is_none();
        let Some(mut request) = self.queue.pop_front_if(|_| is_free) else { return };
        // A command that went before may have changed these.
        if let Request::Say { session, dir, .. } | Request::Command { session, dir, .. } = &mut request {
            (*session, *dir) = (self.session.clone(), self.dir.clone());
        }
        self.effects.push(Effect::Send(request.clone()));
        self.sent = Some(request);
    }

    fn watch(&mut self) {
        self.queue.retain(|request| !matches!(request, Request::Version | Request::Watch { .. }));
        self.queue.push_front(Request::Watch { session: self.session.clone(), after: self.seen });
    }

    fn join(&mut self, session: SessionId) {
        if session != self.session {
            (self.session, self.seen, self.transcript.going) = (session, None, Going::default());
            self.asking = None;
            self.standing.iter_mut().for_each(|standing| (standing.view, standing.jobs) = Default::default());
            self.watch();
        }
    }

    fn disconnect(&mut self, link: Link) {
        self.link = link;
        self.effects.push(if link == Link::Stopped { Effect::Await } else { Effect::Start });
        self.open.clear();
        self.transcript.withdraw();
        match self.sent.take() {
            Some(Request::Command { text, .. })
                if Command::parse(&text)
                    .is_some_and(|(command, argument)| !command.is_repeatable(argument)) =>
            {
                let doubt = format!("The daemon stopped during {text}, which may have taken effect.");
                self.transcript.note(&doubt, WARNING);
            }
            Some(request) => self.queue.push_front(request),
            None => {}
        }
    }

    fn replied(&mut self, reply: Reply) {
        match (self.sent.take(), reply) {
            (_, Reply::Version(version)) if version != ui::VERSION => {
                let (ours, how) = (ui::VERSION, "Quit, run `errand stop`, and start errand again");
                let differ = format!("The daemon is version {version}, and this terminal {ours}. {how}.");
                self.transcript.note(&differ, WARNING);
            }
            (Some(Request::Answer { question, .. }), _) => self.hear(News::Closed(question)),
            (_, Reply::Watching { past, is_cut, after, standing }) if standing.session == self.session => {
                self.stand(standing);
                if self.seen.replace(after).is_none() {
                    self.recount(&past, is_cut);
                }
            }
            (Some(Request::Command { text: line, .. }), Reply::Command { text, standing }) => {
                self.transcript.command(&line, text);
                self.join(standing.session.clone());
                self.stand(standing);
            }
            (_, Reply::Standing(standing)) if standing.session == self.session => self.stand(standing),
            (_, Reply::Sessions(sessions)) => self.picker = Some(Picker::new(sessions)),
            (_, Reply::Skills(skills)) => {
                let has_changed = std::mem::replace(&mut self.skills, skills) != self.skills;
                if has_changed && self.completion.kind == Kind::Command {
                    self.complete();
                }
            }
            (_, Reply::Typed(earlier)) => self.composer.remember(earlier),
            _ => {}
        }
    }

    fn refused(&mut self, error: Error) {
        match self.sent.take() {
            // A daemon that cannot tell its version is of another, and its refusal says what to do.
            Some(Request::Version | Request::Watch { .. }) | None => self.effects.push(Effect::Fail(error)),
            Some(Request::Answer { question, .. }) if error.code == ErrorCode::Conflict => {
                self.transcript.note(&error.message, WARNING);
                self.hear(News::Closed(question));
            }
            Some(Request::Say { text, .. }) => {
                self.transcript.note(&error.message, BAD);
                if self.composer.is_empty() {
                    self.composer.paste(&text);
                }
            }
            Some(Request::Command { text, .. }) => {
                self.transcript.command(&text, String::new());
                self.transcript.note(&error.message, BAD);
            }
            Some(Request::Skills { .. } | Request::Typed | Request::Standing { .. }) => {}
            Some(_) => self.transcript.note(&error.message, BAD),
        }
    }

    fn stand(&mut self, standing: Box<Standing>) {
        if let Some(dir) = standing.work_dir.clone().filter(|dir| *dir != self.dir) {
            self.dir = dir.clone();
            self.refresh(Request::Skills { dir });
        }
        self.standing = Some(standing);
    }

    fn recount(&mut self, past: &[Event], is_cut: bool) {
        let Some(view) = self.standing.as_ref().and_then(|standing| standing.view.as_ref()) else { return };
        if !past.is_empty() {
            let cut = if is_cut { " (its earlier part is in the dashboard)" } else { "" };
            let heading = Text::new([piece(&view.title, BOLD), piece(cut, DIM)]).after("── ", DIM);
            self.transcript.print([heading]);
            self.transcript.recount(past);
        }
    }

    fn hear(&mut self, news: News) {
        use EventKind::*;
        match news {
            News::Event(event) if event.session_id == self.session && self.has_joined() => {
                self.seen = self.seen.max(event.seq);
                self.transcript.take(&event);
                match &event.kind {
                    QuestionSettled { question_id, .. } => self.hear(News::Closed(question_id.clone())),
                    RunEnded(_) | RunStarted { .. } | AssistantMessage { .. } | ToolResult { .. } => {
                        self.deaths = 0;
                        self.refresh(Request::Standing { session: self.session.clone() });
                    }
                    _ => {}
                }
            }
            News::Opened(question) => self.open.push(question),
            News::Closed(id) => self.open.retain(|open| open.id != id),
            News::Lost(session, error) if session == self.session => {
                self.transcript.note(&format!("{} This is a new conversation.", error.message), WARNING);
                self.messages += 1;
                self.join(format!("s{}{}", self.start.nonce, self.messages).into());
            }
            News::Event(_) | News::Lost(..) => {}
        }
    }
}
