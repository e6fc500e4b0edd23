//! The terminal UI: a client of the daemon. [`App`] decides everything, and this file connects it to
//! the terminal, the socket, the disk and the clock.

mod app;
mod asking;
mod bookmark;
mod calls;
mod completion;
mod composer;
mod layout;
mod markdown;
mod pager;
mod painter;
mod picker;
mod stream;
mod table;
mod terminal;
mod transcript;

pub use app::{App, Effect, Input, Start};
pub use painter::{Painter, Screen, Traits};
pub use terminal::{ENDING_SIGNALS, Terminal, ending_signal};

use super::socket::client::Client;
use crate::actors::{fresh_ids, now};
use crate::home::{Home, process_env};
use crate::protocol::{Error, Millis, SessionId, socket};
use bookmark::Bookmark;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use std::path::PathBuf;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

/// News is drawn at most this often. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(16);
/// How often a daemon that was stopped is looked for.
const LOOK_AGAIN: Duration = Duration::from_millis(500);
/// How long leaving waits for a message to be accepted.
const LAST_WORDS: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum UiError {
    #[error(transparent)]
    Daemon(#[from] Error),
    #[error("cannot use the terminal: {0}")]
    Terminal(#[from] std::io::Error),
}

pub enum Ending {
    Quit,
    Signalled,
}

enum Link<'a> {
    Up(Client),
    Down(LocalBoxFuture<'a, Result<Client, Error>>),
}

struct Driver<'a> {
    home: &'a Home,
    app: App,
    link: Link<'a>,
    terminal: Terminal,
    bookmark: Bookmark,
    listed: mpsc::UnboundedSender<Input>,
}

/// With no `session`, it rejoins one that was left unfinished in `dir`, or else begins one.
pub async fn run(home: &Home, dir: PathBuf, session: Option<SessionId>) -> Result<Ending, UiError> {
    let mut bookmark = Bookmark::new(home, &dir);
    let session = session.or_else(|| bookmark.adopt()).unwrap_or_else(|| fresh_ids().0);
    let (user, logs, nonce) = (home.user.clone(), home.logs(), crate::secrets::random_hex(8));
    let app = App::new(Start { session, dir, user, logs, shell: process_env(), nonce });
    let signalled = ending_signal(ENDING_SIGNALS)?;

    let (listed, listings) = mpsc::unbounded_channel();
    let link = Link::Down(std::future::pending().boxed_local());
    let mut driver = Driver { home, app, link, terminal: Terminal::take()?, bookmark, listed };
    let ending = tokio::select! {
        ending = driver.drive(listings) => ending,
        _ = signalled => Ok(Ending::Signalled),
    };
    let size = driver.terminal.size();
    // The terminal may have been closed.
    let _ = driver.terminal.draw(driver.app.farewell(size.0), size);
    ending
}

impl Link<'_> {
    /// Cancel-safe.
    async fn next(&mut self) -> Result<Input, Error> {
        let connected = match self {
            Self::Up(client) => return Ok(client.next().await?.map_or(Input::Disconnected, Input::Frame)),
            Self::Down(connecting) => connecting.await,
        };
        let input;
        (*self, input) = match connected {
            Ok(client) => (Self::Up(client), Input::Connected),
            Err(error) => (Self::Down(std::future::pending().boxed_local()), Input::Unreachable(error)),
        };
        Ok(input)
    }
}

async fn await_daemon(home: &Home) -> Result<Client, Error> {
    loop {
        sleep(LOOK_AGAIN).await;
        if let Ok(Some(client)) = Client::connect(home).await {
            return Ok(client);
        }
    }
}

impl Driver<'_> {
    async fn drive(&mut self, mut listings: mpsc::UnboundedReceiver<Input>) -> Result<Ending, UiError> {
        let mut events = terminal::events();
        let (mut drawn, mut due) = (Instant::now(), Some(Instant::now()));
        loop {
            if self.carry_out().await? {
                return self.leave().await;
            }
            if due.is_some_and(|due| due <= Instant::now()) {
                let (size, now) = (self.terminal.size(), now());
                self.terminal.draw(self.app.screen(size, now), size)?;
                drawn = Instant::now();
                let after = |at: Millis| drawn + Duration::from_millis(at.abs_diff(now));
                due = self.app.next_change(now).map(after);
            }
            let (input, draw_at) = tokio::select! {
                biased;
                events = events.recv() => match events {
                    Some(events) => (Input::Terminal(events), drawn),
                    None => return Ok(Ending::Signalled),
                },
                Some(listed) = listings.recv() => (listed, drawn),
                input = self.link.next() => (input?, drawn + FRAME),
                () = sleep_until(due.unwrap_or(drawn)), if due.is_some() => (Input::Tick, drawn),
            };
            self.app.take(input, now());
            due = Some(due.map_or(draw_at, |due| due.min(draw_at)));
        }
    }

    /// Returns whether it is time to leave.
    async fn carry_out(&mut self) -> Result<bool, UiError> {
        if self.app.has_joined() {
            self.bookmark.set(self.app.unfinished());
        }
        let mut quits = false;
        for effect in self.app.effects() {
            match (effect, &mut self.link) {
                (Effect::Send(request), Link::Up(client)) => client.send(&socket::Request::Ui(request)).await,
                (Effect::Send(_), Link::Down(_)) => {}
                (Effect::Start, link) => {
                    *link = Link::Down(Client::connect_or_start(self.home).boxed_local())
                }
                (Effect::Await, link) => *link = Link::Down(await_daemon(self.home).boxed_local()),
                (Effect::List(listing), _) => {
                    // Not on the runtime's pool, which would hold up the exit.
                    let listed = self.listed.clone();
                    std::thread::spawn(move || {
                        drop(listed.send(Input::Listed(listing.clone(), listing.read())))
                    });
                }
                (Effect::Suspend, _) => self.terminal.suspend()?,
                (Effect::Quit, _) => quits = true,
                (Effect::Fail(error), _) => return Err(error.into()),
            }
        }
        Ok(quits)
    }

    async fn leave(&mut self) -> Result<Ending, UiError> {
        let deadline = Instant::now() + LAST_WORDS;
        while self.app.is_sending()
            && let Ok(input) = timeout_at(deadline, self.link.next()).await
        {
            self.app.take(input?, now());
            self.carry_out().await?;
        }
        Ok(Ending::Quit)
    }
}
