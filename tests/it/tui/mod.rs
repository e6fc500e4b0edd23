//! The terminal UI: its state and its screens with a scripted daemon, and the binary in a terminal.

mod first_run;
mod flows;
mod keys;
mod properties;
mod pty;
mod screens;
mod stage;

use std::num::NonZeroU16;

fn emulator(width: u16, height: u16) -> vt100::Parser {
    let [width, height] = [width, height].map(|size| NonZeroU16::new(size).unwrap());
    vt100::Parser::new(height, width, 5000)
}

fn visible(screen: &vt100::Screen) -> Vec<String> {
    screen.rows(0, screen.size().1.get()).map(|row| row.trim_end().into()).collect()
}

/// The scrollback, and then the screen.
fn everything(emulator: &mut vt100::Parser) -> String {
    let (screen, mut rows) = (emulator.screen_mut(), Vec::new());
    screen.set_scrollback(usize::MAX);
    while let back @ 1.. = screen.scrollback() {
        let page = back.min(screen.size().0.get().into());
        rows.extend(visible(screen).into_iter().take(page));
        screen.set_scrollback(back - page);
    }
    [rows, visible(screen)].concat().join("\n").trim_end().into()
}
