//! Reading answers from the terminal itself, which works with stdin piped too.

use super::screen;
use crate::frontends::describe;
use crate::protocol::{Answer, Confirmation, Decision, Picked, Prompt, QuestionBody};
use rustix::termios::{self, LocalModes, OptionalActions, Termios};
use std::fs::File;
use std::io::{BufRead, BufReader, IsTerminal};
use std::rc::Rc;
use tokio::sync::{Mutex, OnceCell, mpsc};

/// A terminal drops what is typed past this, and says nothing.
const MAX_LINE_BYTES: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };
/// A line that follows another this soon was pasted with it.
const PASTE_GAP: std::time::Duration = std::time::Duration::from_millis(50);

type Lines = Mutex<mpsc::UnboundedReceiver<String>>;

#[derive(Clone)]
pub struct Terminal {
    device: Rc<File>,
    /// Nothing is read before the first question, so that what is typed ahead reaches the shell.
    lines: Rc<OnceCell<Lines>>,
}

impl Terminal {
    /// `None` where nobody could see a question, or answer it.
    pub fn open() -> Option<Self> {
        let device = File::open("/dev/tty").ok().filter(|_| std::io::stderr().is_terminal())?;
        Some(Self { device: Rc::new(device), lines: Rc::default() })
    }

    /// A line typed after the prompt was shown. What was typed before it answers nothing.
    async fn line(&self, prompt: &str) -> Option<String> {
        let _ = rustix::termios::tcflush(&*self.device, rustix::termios::QueueSelector::IFlush);
        let device = self.device.try_clone().ok()?;
        let mut lines = self.lines.get_or_init(|| async { read_lines(device) }).await.lock().await;
        while lines.try_recv().is_ok() {}
        screen::prompt(prompt);
        lines.recv().await.map(|line| line.trim().into())
    }
}

/// While it lives, what is typed does not show.
struct Unechoed<'a>(&'a File, Termios);

impl<'a> Unechoed<'a> {
    fn on(device: &'a File) -> Option<Self> {
        let usual = termios::tcgetattr(device).ok()?;
        let mut quiet = usual.clone();
        quiet.local_modes = (usual.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
        termios::tcsetattr(device, OptionalActions::Now, &quiet).ok()?;
        Some(Self(device, usual))
    }
}

impl Drop for Unechoed<'_> {
    /// Drops what is half typed too, or the shell would get it.
    fn drop(&mut self) {
        let _ = termios::tcsetattr(self.0, OptionalActions::Flush, &self.1);
    }
}

fn read_lines(device: File) -> Lines {
    let (sender, lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        let mut lines = BufReader::new(device).split(b'\n').map_while(Result::ok);
        lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
    });
    Mutex::new(lines)
}

/// `None` if the terminal's input ends first.
pub async fn ask(question: QuestionBody, terminal: Terminal) -> Option<Answer> {
    match question {
        QuestionBody::Confirm(confirmation) => confirm(&confirmation, &terminal).await,
        QuestionBody::Secret(_) => secret(&terminal).await,
        QuestionBody::AskUser { questions } => {
            let mut answers = Vec::new();
            for prompt in &questions {
                answers.push(pick(prompt, &filled(&terminal, &screen::describe_prompt(prompt)).await?));
            }
            Some(Answer { answers: Some(answers), ..Answer::default() })
        }
    }
}

async fn secret(terminal: &Terminal) -> Option<Answer> {
    let _unechoed = Unechoed::on(&terminal.device)?;
    loop {
        let line = terminal.line("Secret (it does not show; Enter alone declines): ").await?;
        let mut lines = terminal.lines.get()?.lock().await;
        let next = tokio::time::timeout(PASTE_GAP, lines.recv()).await.ok().flatten();
        if next.is_none_or(|next| next.trim().is_empty()) && line.len() < MAX_LINE_BYTES {
            return Some(if line.is_empty() {
                Answer::decide(Decision::Deny, None)
            } else {
                Answer::with_secret(line)
            });
        }
        screen::error("A terminal takes one short line. For more, use `errand pending secret ID < FILE`.");
    }
}

async fn filled(terminal: &Terminal, prompt: &str) -> Option<String> {
    loop {
        match terminal.line(prompt).await? {
            line if line.is_empty() => {}
            line => return Some(line),
        }
    }
}

async fn confirm(confirmation: &Confirmation, terminal: &Terminal) -> Option<Answer> {
    let always = if confirmation.grant.is_some() { " [a]lways," } else { "" };
    let line = filled(
        terminal,
        &format!("Allow? [y]es,{always} [n]o, [c]ancel the run, or say what to do instead: "),
    )
    .await?;
    Some(match describe::decision(&line) {
        Some(decision) => Answer::decide(decision, None),
        None => Answer::decide(Decision::Deny, Some(line)),
    })
}

/// The options that the line names by number, or else the line itself. An option's own text wins,
/// since options may be numbers.
pub fn pick(prompt: &Prompt, line: &str) -> Picked {
    let option = |word: &str| {
        let by_number = || prompt.options.get(word.parse::<usize>().ok()?.checked_sub(1)?);
        prompt.options.iter().find(|option| *option == word).or_else(by_number).cloned()
    };
    match line.split([',', ' ']).filter(|word| !word.is_empty()).map(option).collect::<Option<Vec<_>>>() {
        Some(chosen) if prompt.multiple => Picked::Many(chosen),
        Some(mut chosen) if chosen.len() == 1 => Picked::One(chosen.remove(0)),
        _ => Picked::One(line.into()),
    }
}
