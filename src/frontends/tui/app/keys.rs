//! What each key does, by what has the focus.

use super::{App, Effect, Link};
use crate::frontends::commands::{self, Command};
use crate::frontends::tui::asking::Outcome;
use crate::frontends::tui::completion::{Kind, OWN_COMMANDS, Sources};
use crate::frontends::tui::composer::step;
use crate::frontends::tui::pager::Pager;
use crate::protocol::ui::Request;
use crate::protocol::{Answer, Decision, Millis};
use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

const KEYS: &str = "
| Key | Does |
|---|---|
| enter | Sends. During a task, the message steers it |
| ctrl+j, alt+enter, `\\` enter | A new line |
| ↑ ↓ | Earlier messages |
| `@`, `/` | Complete a file, or a command or skill |
| esc | Cancels the task |
| ctrl+t | The whole transcript. There, shift+p changes the directory |
| ctrl+l | Redraws the screen |
| ctrl+d | Leaves; the task goes on |
";

impl App {
    pub(super) fn terminal_events(&mut self, events: Vec<Event>, now: Millis) {
        let is_burst = events.len() > 1;
        for event in events {
            if let Some(asking) = self.asking.as_mut().filter(|_| is_burst || !matches!(event, Event::Key(_)))
            {
                asking.disturb(now);
            }
            match event {
                Event::Key(key) if key.kind != KeyEventKind::Release => self.key(key, now),
                Event::Paste(pasted) => self.paste(&pasted),
                _ => {}
            }
        }
    }

    fn paste(&mut self, pasted: &str) {
        match (&self.pager, &mut self.picker, &mut self.asking) {
            (Some(_), ..) => {}
            (_, Some(picker), _) => picker.type_in(&crate::text::brief(pasted, 200)),
            (.., Some(asking)) => asking.paste(pasted, &mut self.composer),
            _ => self.composer.paste(pasted),
        }
        self.completion.close();
    }

    fn key(&mut self, key: KeyEvent, now: Millis) {
        let was_leaving = std::mem::take(&mut self.is_leaving);
        self.typed_at = now;
        if let Some((answer, outcome)) = self.asking.as_mut().map(|it| it.follow(key, &mut self.composer)) {
            answer.into_iter().for_each(|answer| self.answer(answer));
            if matches!(outcome, Outcome::Taken) {
                return;
            }
        }
        let control = key.code.as_char().filter(|_| key.modifiers == KeyModifiers::CONTROL);
        let is_back = key.code == KeyCode::Esc || control == Some('c');
        match (control, &mut self.pager, &mut self.picker) {
            (Some('z'), ..) => self.effects.push(Effect::Suspend),
            (Some('l'), None, _) => self.is_clearing = true,
            (Some('t'), None, _) => self.pager = Some(Pager::default()),
            (_, Some(pager), _) => {
                match key.code {
                    KeyCode::Char('P') => self.composer.lend("/cd "),
                    KeyCode::Char('s') => self.request(Request::Sessions),
                    KeyCode::Tab | KeyCode::Char('q') => {}
                    _ if is_back || control == Some('t') => {}
                    _ => return pager.key(key),
                }
                self.pager = None;
                self.uncover(now);
            }
            (_, _, Some(picker)) if is_back || key.code == KeyCode::Enter => {
                let chosen = picker.selected().filter(|_| !is_back);
                self.picker = None;
                self.uncover(now);
                chosen.into_iter().for_each(|session| self.join(session));
            }
            (_, _, Some(picker)) => picker.key(key),
            (Some('d'), ..) if self.composer.is_empty() => self.effects.push(Effect::Quit),
            (Some('c'), ..) => self.interrupt(was_leaving),
            _ => self.typing_key(key, now),
        }
    }

    /// The question has been out of sight.
    fn uncover(&mut self, now: Millis) {
        self.asking.iter_mut().for_each(|asking| asking.disturb(now));
        if self.composer.is_lent() {
            self.complete();
        }
    }

    fn interrupt(&mut self, was_leaving: bool) {
        self.completion.close();
        if self.shows_composer() && (!self.composer.is_empty() || self.composer.is_lent()) {
            self.composer.clear();
        } else if was_leaving {
            self.effects.push(Effect::Quit);
        } else {
            self.is_leaving = true;
            match (self.link, &self.asking) {
                (Link::Stopped, _) => {}
                (_, Some(_)) => self.answer(Answer::decide(Decision::Cancel, None)),
                (_, None) if self.is_busy() => self.cancel(),
                (_, None) => {}
            }
        }
    }

    fn cancel(&mut self) {
        self.request(Request::Cancel { session: self.session.clone() });
    }

    pub(super) fn answer(&mut self, answer: Answer) {
        if let Some(asking) = self.asking.take() {
            self.request(Request::Answer { question: asking.question.id.clone(), answer });
        }
    }

    fn typing_key(&mut self, key: KeyEvent, now: Millis) {
        let is_enter = key.code == KeyCode::Enter && key.modifiers.is_empty();
        let is_shown = self.shows_composer();
        if is_shown && self.completion.is_open() && self.completion_key(key, is_enter) {
            return;
        }
        if is_shown && is_enter && self.composer.before_cursor().ends_with('\\') {
            return self.composer.replace("\\", "\n");
        }
        if is_shown && key.code == KeyCode::Esc && self.composer.is_lent() {
            return self.composer.clear();
        }
        let is_command = is_shown && is_enter && is_command(&self.composer.typed());
        let asking = self.asking.as_mut().filter(|_| !is_command);
        match (asking.map_or(Outcome::Passed, |asking| asking.key(key, &mut self.composer, now)), key.code) {
            (Outcome::Answered(answer), _) => self.answer(answer),
            (Outcome::Taken, _) => {}
            _ if is_enter => self.submit(),
            (_, KeyCode::Esc) if self.is_busy() => self.cancel(),
            (_, KeyCode::Esc) => {}
            (_, KeyCode::Tab) if self.composer.is_empty() => self.pager = Some(Pager::default()),
            _ => {
                self.composer.key(key);
                // Offers for a line from the history would take the keys that go through it.
                if step(key).is_none() {
                    self.complete();
                }
                if self.composer.typed() == "/" {
                    self.refresh(Request::Skills { dir: self.dir.clone() });
                }
            }
        }
    }

    pub(super) fn shows_composer(&self) -> bool {
        self.asking.as_ref().is_none_or(|asking| asking.is_writing(&self.composer))
    }

    /// Whether the key is used up.
    fn completion_key(&mut self, key: KeyEvent, is_enter: bool) -> bool {
        if let Some(step) = step(key) {
            self.completion.step(step);
        } else if key.code == KeyCode::Esc {
            self.completion.close();
            return !self.composer.is_lent();
        } else if key.code == KeyCode::Tab || (is_enter && self.completion.selected.is_some()) {
            let (word, kind) = (self.completion.word.clone(), self.completion.kind);
            let chosen = self.completion.chosen();
            self.composer.replace(&word, &chosen);
            // A skill is likely to be followed by a task, and a file by more words.
            if is_enter && kind != Kind::File && (chosen.trim() == word || is_command(&self.composer.typed()))
            {
                self.completion.close();
                return false;
            }
            self.complete();
        } else {
            return false;
        }
        true
    }

    pub(super) fn complete(&mut self) {
        let models = self.standing.as_ref().map_or(&[][..], |standing| &standing.models);
        let sources = Sources { dir: &self.dir, user: &self.start.user, skills: &self.skills, models };
        let before = self.composer.before_cursor();
        let is_first_line = !self.composer.typed().contains('\n');
        self.effects.extend(self.completion.update(&before, is_first_line, &sources).map(Effect::List));
    }

    fn submit(&mut self) {
        let text = self.composer.take().trim_end().to_owned();
        self.complete();
        let (session, dir) = (self.session.clone(), self.dir.clone());
        match Command::parse(&text) {
            _ if text.is_empty() => {}
            _ if is_quit(&text) => self.effects.push(Effect::Quit),
            Some((Command::Help, _)) => {
                let own = OWN_COMMANDS.map(|(name, about)| format!("- /{name}: {about}\n")).concat();
                self.transcript.command(&text, commands::help(Command::ALL.iter().copied()) + &own + KEYS);
            }
            Some((Command::Sessions, "")) => self.request(Request::Sessions),
            Some(_) => self.request(Request::Command { session, dir, text }),
            None => {
                self.messages += 1;
                let (key, shell) =
                    (format!("{}{}", self.start.nonce, self.messages), self.start.shell.clone());
                self.request(Request::Say { session, dir, text, key, shell });
            }
        }
    }
}

fn is_quit(text: &str) -> bool {
    commands::split(text).is_some_and(|(name, _)| name == "quit" || name == "exit")
}

fn is_command(text: &str) -> bool {
    is_quit(text) || Command::parse(text).is_some()
}
