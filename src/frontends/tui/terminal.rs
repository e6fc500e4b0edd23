//! The terminal itself: taking it over, reading it, and giving it back however the process ends.

use super::painter::{Painter, Screen, Traits};
use crate::frontends::describe;
use crossterm::event::{self, Event, KeyboardEnhancementFlags};
use crossterm::{cursor, execute, terminal};
use rustix::process::Signal;
use std::io::{self, Write, stdout};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

/// For the panic hook, which can reach nothing else.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);
static IS_APART: AtomicBool = AtomicBool::new(false);

/// Waits for a signal that would have ended the process, and from now on does not.
pub fn ending_signal(kinds: &[SignalKind]) -> io::Result<impl Future<Output = ()> + use<>> {
    let mut signals = kinds.iter().copied().map(signal).collect::<io::Result<Vec<_>>>()?;
    Ok(async move {
        futures_util::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}

/// What ends a program that uses the terminal.
pub const ENDING_SIGNALS: &[SignalKind] =
    &[SignalKind::terminate(), SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit()];

pub struct Terminal(Painter);

impl Terminal {
    pub fn take() -> io::Result<Self> {
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            usual(panic);
            // On another thread, the UI would otherwise go on in a terminal that is no longer its own.
            std::process::exit(101);
        }));
        let this = Self(Painter::new(Traits {
            has_colour: describe::wants_colour(),
            reflows: std::env::var_os("XTERM_VERSION").is_none() || std::env::var_os("TMUX").is_some(),
        }));
        enter().map(|()| this)
    }

    /// Its columns and rows. A terminal that has not been given a size reports none.
    pub fn size(&self) -> (usize, usize) {
        match terminal::window_size() {
            Ok(size) if size.columns > 0 && size.rows > 0 => (size.columns.into(), size.rows.into()),
            _ => (80, 24),
        }
    }

    pub fn draw(&mut self, screen: Screen, size: (usize, usize)) -> io::Result<()> {
        let bytes = self.0.paint(screen, size);
        IS_APART.store(self.0.is_apart, Relaxed);
        let mut out = stdout().lock();
        out.write_all(bytes.as_bytes()).and_then(|()| out.flush())
    }

    /// Returns when the shell has resumed the process.
    pub fn suspend(&mut self) -> io::Result<()> {
        self.draw(Screen::default(), self.size())?;
        give_back();
        rustix::process::kill_current_process_group(Signal::TSTP)?;
        enter()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

/// The keyboard flag lets terminals that know it tell Shift+Enter from Enter. Others ignore it.
fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    IS_TAKEN.store(true, Relaxed);
    let flags = KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES;
    execute!(stdout(), event::EnableBracketedPaste, event::PushKeyboardEnhancementFlags(flags))
}

/// A terminal that has been closed takes none of this, and needs none.
fn give_back() {
    if IS_APART.swap(false, Relaxed) {
        let _ = execute!(stdout(), terminal::LeaveAlternateScreen);
    }
    if IS_TAKEN.swap(false, Relaxed) {
        let erase = terminal::Clear(terminal::ClearType::FromCursorDown);
        let _ = execute!(
            stdout(),
            event::PopKeyboardEnhancementFlags,
            event::DisableBracketedPaste,
            erase,
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
    }
}

/// What arrives together stays together: it was pasted or typed ahead, and so answers no question.
pub fn events() -> mpsc::UnboundedReceiver<Vec<Event>> {
    let (sender, events) = mpsc::unbounded_channel();
    let burst = || -> io::Result<Vec<Event>> {
        let mut burst = vec![event::read()?];
        while event::poll(Duration::ZERO)? {
            burst.push(event::read()?);
        }
        Ok(burst)
    };
    std::thread::spawn(move || while burst().is_ok_and(|burst| sender.send(burst).is_ok()) {});
    events
}
