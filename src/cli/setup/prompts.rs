//! The line prompts of set-up. Esc or Ctrl-C at one gives an error of the kind `Interrupted`.

use crate::text::{printable, printable_line};
use rustix::termios::{self, LocalModes, OptionalActions};
use std::io::{self, stdin};
use tokio_util::sync::DropGuard;

const MAX_ROWS: usize = 16;

/// One entry of a list: its value, its label, and a hint that shows while it is selected.
pub type Item<T> = (T, String, String);

pub fn item<T>(value: T, label: &str, hint: &str) -> Item<T> {
    (value, printable_line(label), printable_line(hint))
}

/// Until the guard is dropped, a signal gives the terminal back as it is now and ends the process.
pub fn restore_on_signal() -> io::Result<DropGuard> {
    let usual = termios::tcgetattr(stdin())?;
    crate::cli::signals::before_ending(crate::frontends::tui::ENDING_SIGNALS, move || {
        let _ = crossterm::execute!(io::stderr(), crossterm::cursor::Show, crossterm::style::Print("\r\n"));
        let _ = termios::tcsetattr(stdin(), OptionalActions::Flush, &usual);
    })
}

/// cliclack leaves the terminal as it found it between two keys, where a pasted key would show and
/// Ctrl-C would leave the cursor hidden. Typing ahead is dropped, such as the line end after a paste.
fn unechoed<T>(prompt: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let usual = termios::tcgetattr(stdin())?;
    let mut quiet = usual.clone();
    quiet.local_modes -= LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG;
    termios::tcsetattr(stdin(), OptionalActions::Flush, &quiet)?;
    let answer = prompt();
    termios::tcsetattr(stdin(), OptionalActions::Flush, &usual)?;
    answer
}

/// A list that is too long to show can be narrowed by typing.
pub fn choose<T: Clone + Eq>(question: &str, items: &[Item<T>], first: Option<T>) -> io::Result<T> {
    let mut list = match items.len() > MAX_ROWS {
        true => cliclack::select(format!("{question} (type to narrow the list)")).filter_mode(),
        false => cliclack::select(question),
    };
    let height = termios::tcgetwinsize(stdin()).map_or(24, |size| usize::from(size.ws_row));
    list = list.items(items).max_rows(height.saturating_sub(5).clamp(3, MAX_ROWS));
    if let Some(first) = first {
        list = list.initial_value(first);
    }
    unechoed(|| list.interact())
}

/// With no `default`, something has to be typed.
pub fn line(question: &str, default: Option<&str>) -> io::Result<String> {
    let mut input = cliclack::input(question).validate(|typed: &String| match typed.trim() {
        "" => Err("Type something, or press Esc to leave"),
        _ => Ok(()),
    });
    if let Some(default) = default {
        input = input.default_input(default);
    }
    unechoed(|| input.interact::<String>()).map(|typed| typed.trim().into())
}

/// It may be empty.
pub fn secret(question: &str) -> io::Result<String> {
    unechoed(|| cliclack::password(question).allow_empty().interact()).map(|typed| typed.trim().into())
}

/// Runs `work` under a spinner.
pub async fn waiting<T>(doing: &str, work: impl Future<Output = T>) -> T {
    let spinner = cliclack::spinner();
    spinner.start(doing);
    let outcome = work.await;
    spinner.clear();
    outcome
}

pub fn success(text: &str) -> io::Result<()> {
    cliclack::log::success(fitted(text))
}

pub fn remark(text: &str) -> io::Result<()> {
    cliclack::log::info(fitted(text))
}

pub fn failure(text: &str) -> io::Result<()> {
    cliclack::log::error(fitted(text))
}

/// Inert, and in lines that fit beside cliclack's margin.
fn fitted(text: &str) -> String {
    textwrap::fill(printable(text).trim_end(), crate::cli::layout::to_fit(io::stderr(), 4))
}
