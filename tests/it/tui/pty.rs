//! A program on a pseudo-terminal, and what that shows.

use crate::support::prelude::*;
use crate::support::wait::PATIENCE;
use rustix::termios::{LocalModes, tcgetattr};
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::sync::mpsc;

const FRAME_END: &[u8] = b"\x1b[?2026l";
pub const IDLE: &str = "› Say what to do";

pub struct Ui {
    child: std::process::Child,
    pub terminal: pty_process::blocking::Pty,
    output: mpsc::Receiver<Vec<u8>>,
    /// What follows the last whole frame.
    unread: Vec<u8>,
    pub emulator: vt100::Parser,
    pub written: Vec<u8>,
}

impl Errand {
    pub fn ui(&self, args: &[&str]) -> Ui {
        let mut ui = self.bare_ui(args);
        ui.sees(&["Errand"]);
        ui
    }

    /// Waits for no frame.
    pub fn bare_ui(&self, args: &[&str]) -> Ui {
        let command = pty_process::blocking::Command::new(env!("CARGO_BIN_EXE_errand")).args(args);
        Ui::start(command.env_clear().envs(&self.env).current_dir(&self.work))
    }
}

impl Ui {
    pub fn start(command: pty_process::blocking::Command) -> Self {
        let (terminal, side) = pty_process::blocking::open().unwrap();
        terminal.resize(pty_process::Size::new(30, 160)).unwrap();
        let child = command.env("TERM", "xterm-256color").spawn(side).unwrap();
        let (sender, output) = mpsc::channel();
        let mut reader = File::from(terminal.as_fd().try_clone_to_owned().unwrap());
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                let _ = sender.send(buffer[..count].to_vec());
            }
        });
        Self {
            child,
            terminal,
            output,
            unread: Vec::new(),
            emulator: super::emulator(160, 30),
            written: Vec::new(),
        }
    }

    pub fn press(&mut self, keys: &str) {
        (&self.terminal).write_all(keys.as_bytes()).unwrap();
    }

    /// A line prompt is in raw mode only while it waits for a key.
    pub fn wait_until_raw(&self) {
        let is_raw = || !tcgetattr(&self.terminal).unwrap().local_modes.contains(LocalModes::IEXTEN);
        poll("raw mode", || is_raw().then_some(()));
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    fn show(&mut self, bytes: usize) {
        self.emulator.process(&self.unread[..bytes]);
        self.written.extend(self.unread.drain(..bytes));
    }

    /// Waits for a line prompt, which comes in no frame, and presses these keys.
    #[track_caller]
    pub fn answers(&mut self, prompt: &str, keys: &str) {
        loop {
            if let Some(at) = memchr::memmem::find(&self.unread, prompt.as_bytes()) {
                self.show(at + prompt.len());
                return self.press(keys);
            }
            self.unread.extend(self.output.recv_timeout(PATIENCE).expect(prompt));
        }
    }

    /// Waits until the scrollback and the screen hold these, in this order, and returns them.
    #[track_caller]
    pub fn sees(&mut self, parts: &[&str]) -> String {
        let deadline = std::time::Instant::now() + PATIENCE;
        loop {
            let text = super::everything(&mut self.emulator);
            if parts.iter().try_fold(text.as_str(), |rest, part| Some(rest.split_once(part)?.1)).is_some() {
                return text;
            }
            match self.output.recv_timeout(deadline.saturating_duration_since(std::time::Instant::now())) {
                Ok(bytes) => self.unread.extend(bytes),
                Err(_) => {
                    panic!("{parts:?} never came in:\n{text}\n{}", String::from_utf8_lossy(&self.unread))
                }
            }
            self.show(memchr::memmem::rfind(&self.unread, FRAME_END).map_or(0, |at| at + FRAME_END.len()));
        }
    }

    /// Waits for the exit, checks that the terminal is as it was, and returns what it shows.
    #[track_caller]
    pub fn exits(&mut self, code: i32) -> String {
        let status = poll("the UI to exit", || self.child.try_wait().unwrap());
        while let Ok(bytes) = self.output.recv_timeout(PATIENCE) {
            self.unread.extend(bytes);
        }
        self.show(self.unread.len());
        let (text, screen) = (super::everything(&mut self.emulator), self.emulator.screen());
        assert_eq!(status.code(), Some(code), "{text}");
        assert!(!screen.hide_cursor() && !screen.bracketed_paste() && !screen.alternate_screen());
        let usual = LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG;
        assert!(tcgetattr(&self.terminal).unwrap().local_modes.contains(usual));
        text
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
