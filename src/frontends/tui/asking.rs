//! The question that is being asked, and which keys answer it.
//!
//! A key answers a confirmation only if it comes alone, with nothing typed, after a pause in which
//! the question could be seen, and does not turn out to begin a word. Any other key is text.

use super::composer::{Composer, Position, character, step, with_line_feeds};
use super::layout::*;
use crate::frontends::describe;
use crate::protocol::*;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use std::collections::BTreeSet;
use std::sync::Arc;

/// How long a question shows, with no key pressed, before one key answers it.
pub const PAUSE: Millis = 400;
/// How long an answering key waits for the rest of a word: "actually, no" begins with `a`.
const HOLD: Millis = 300;
/// Longer, since a grant lasts.
const HOLD_FOR_GRANT: Millis = 600;

struct Held {
    key: char,
    decision: Decision,
    until: Millis,
}

pub struct Asking {
    pub question: Arc<Question>,
    shown_at: Millis,
    /// When it was shown, or a key last came.
    quiet_since: Millis,
    /// Whether keys go to the composer although that is empty, or to the question although it is not.
    is_writing: Option<bool>,
    held: Option<Held>,
    /// Whether the text began with a key that would have answered, and so was not typed ahead.
    is_spelling: bool,
    /// To the prompts of `ask_user` so far.
    answers: Vec<Picked>,
    selected: usize,
    ticked: BTreeSet<usize>,
    /// Kept apart from the composer, whose text shows and is remembered.
    secret: String,
    /// Whether all of it is in the scrollback, since it does not fit on the screen.
    pub is_printed: bool,
    /// Whether something else has been printed since its diff was.
    pub is_parted: bool,
}

pub enum Outcome {
    /// The key is for the composer.
    Passed,
    Taken,
    Answered(Answer),
}

fn bar(text: Text) -> Text {
    text.behind(piece("▌ ", WARNING), piece("▌ ", WARNING))
}

impl Asking {
    pub fn new(question: Arc<Question>, now: Millis) -> Self {
        let (is_writing, answers, selected, ticked, secret, is_printed, is_parted) = Default::default();
        Self {
            question,
            shown_at: now,
            quiet_since: now,
            is_writing,
            held: None,
            is_spelling: false,
            answers,
            selected,
            ticked,
            secret,
            is_printed,
            is_parted,
        }
    }

    pub fn disturb(&mut self, now: Millis) {
        self.quiet_since = now;
    }

    /// When Enter begins to count, and when a single key does.
    pub fn changes_at(&self) -> [Millis; 2] {
        [self.shown_at + PAUSE, self.quiet_since + PAUSE]
    }

    /// When the key that is held answers, unless another comes first.
    pub fn held_until(&self) -> Option<Millis> {
        self.held.as_ref().map(|held| held.until)
    }

    pub fn ripe_answer(&mut self, now: Millis) -> Option<Answer> {
        self.held.take_if(|held| held.until <= now).map(|held| Answer::decide(held.decision, None))
    }

    /// Settles a held key by the one that follows it. `Passed` is for one that does its usual work too.
    pub fn follow(&mut self, next: KeyEvent, composer: &mut Composer) -> (Option<Answer>, Outcome) {
        let Some(held) = self.held.take() else { return (None, Outcome::Passed) };
        let answer = Some(Answer::decide(held.decision, None));
        let control = next.code.as_char().filter(|_| next.modifiers == KeyModifiers::CONTROL);
        match (next.code, character(next), control) {
            (KeyCode::Enter, ..) => (answer, Outcome::Taken),
            (_, Some(again), _) if again == held.key => (answer, Outcome::Taken),
            (_, Some(_), _) => {
                composer.paste(&held.key.to_string());
                (self.is_writing, self.is_spelling) = (None, true);
                (None, Outcome::Passed)
            }
            // These leave the question, and have nothing against the answer.
            (.., Some('d' | 'l' | 't' | 'z')) => (answer, Outcome::Passed),
            _ => (None, Outcome::Passed),
        }
    }

    pub fn is_secret(&self) -> bool {
        matches!(self.question.body, QuestionBody::Secret(_))
    }

    fn prompt(&self) -> Option<&Prompt> {
        let QuestionBody::AskUser { questions } = &self.question.body else { return None };
        questions.get(self.answers.len())
    }

    /// Whether the composer is in use, for a reason or for an answer of one's own.
    pub fn is_writing(&self, composer: &Composer) -> bool {
        let is_free_text = self.prompt().is_some_and(|prompt| prompt.options.is_empty());
        !self.is_secret() && (is_free_text || self.is_writing.unwrap_or(!composer.is_empty()))
    }

    pub fn paste(&mut self, pasted: &str, composer: &mut Composer) {
        (self.is_writing, self.is_spelling) = (None, false);
        self.held.take().into_iter().for_each(|held| composer.paste(&held.key.to_string()));
        if self.is_secret() { self.secret += &with_line_feeds(pasted) } else { composer.paste(pasted) }
    }

    pub fn key(&mut self, key: KeyEvent, composer: &mut Composer, now: Millis) -> Outcome {
        let is_armed = now >= self.quiet_since + PAUSE;
        let is_writing = self.is_writing(composer);
        self.disturb(now);
        match key.code {
            KeyCode::Esc if is_writing && self.prompt().is_none_or(|prompt| !prompt.options.is_empty()) => {
                self.is_writing = Some(false)
            }
            KeyCode::Esc => return Outcome::Answered(Answer::decide(Decision::Cancel, None)),
            KeyCode::Tab => self.is_writing = Some(!is_writing),
            KeyCode::Enter if key.modifiers.is_empty() && now < self.shown_at + PAUSE => {}
            _ if self.is_secret() => return self.secret_key(key),
            KeyCode::Enter if key.modifiers.is_empty() && is_writing => return self.submit(composer),
            _ if is_writing => return Outcome::Passed,
            _ if self.prompt().is_some() => return self.choice_key(key),
            _ => return self.confirmation_key(key, is_armed, now),
        }
        Outcome::Taken
    }

    /// A key that is no answer, where the composer is not in use: a character starts it.
    fn stray(&mut self, key: KeyEvent) -> Outcome {
        if character(key).is_none() {
            return Outcome::Taken;
        }
        self.is_writing = None;
        Outcome::Passed
    }

    fn confirmation_key(&mut self, key: KeyEvent, is_armed: bool, now: Millis) -> Outcome {
        let Some(typed) = character(key).filter(|_| is_armed) else { return self.stray(key) };
        match describe::decision(&typed.to_string()) {
            Some(Decision::Always) if !self.has_grant() => self.stray(key),
            // "c" begins too many sentences, and Esc does it.
            Some(Decision::Cancel) | None => self.stray(key),
            Some(decision) => {
                let until = now + if decision == Decision::Always { HOLD_FOR_GRANT } else { HOLD };
                self.held = Some(Held { key: typed, decision, until });
                Outcome::Taken
            }
        }
    }

    fn has_grant(&self) -> bool {
        matches!(&self.question.body, QuestionBody::Confirm(Confirmation { grant: Some(_), .. }))
    }

    fn submit(&mut self, composer: &mut Composer) -> Outcome {
        let text = composer.take().trim().to_owned();
        self.is_writing = None;
        let is_spelled = std::mem::take(&mut self.is_spelling);
        match (self.prompt(), describe::decision(&text)) {
            _ if text.is_empty() => Outcome::Taken,
            (Some(_), _) => self.pick(Picked::One(text)),
            // It may have been typed before the question came. The keys show again.
            (None, Some(Decision::Approve | Decision::Always)) if !is_spelled => Outcome::Taken,
            (None, Some(Decision::Always)) if !self.has_grant() => Outcome::Taken,
            (None, Some(decision)) => Outcome::Answered(Answer::decide(decision, None)),
            (None, None) => Outcome::Answered(Answer::decide(Decision::Deny, Some(text))),
        }
    }

    fn choice_key(&mut self, key: KeyEvent) -> Outcome {
        let Some(Prompt { options, multiple, .. }) = self.prompt().cloned() else { return Outcome::Taken };
        let number = character(key).and_then(|key| (key.to_digit(10)? as usize).checked_sub(1));
        let number = number.filter(|index| *index < options.len());
        let moved = step(key).and_then(|step| stepped(Some(self.selected), step, options.len()));
        self.selected = number.or(moved).unwrap_or(self.selected);
        match key.code {
            KeyCode::Enter if !multiple => return self.pick(Picked::One(options[self.selected].clone())),
            KeyCode::Enter => {
                if self.ticked.is_empty() {
                    self.ticked.insert(self.selected);
                }
                return self.pick(Picked::Many(self.ticked.iter().map(|at| options[*at].clone()).collect()));
            }
            code if multiple && (number.is_some() || code == KeyCode::Char(' ')) => {
                self.ticked = &self.ticked ^ &BTreeSet::from([self.selected]);
            }
            _ if number.is_none() => return self.stray(key),
            _ => {}
        }
        Outcome::Taken
    }

    fn pick(&mut self, picked: Picked) -> Outcome {
        self.answers.push(picked);
        (self.selected, self.ticked, self.is_writing, self.is_printed) = Default::default();
        match self.prompt() {
            Some(_) => Outcome::Taken,
            None => Outcome::Answered(Answer { answers: Some(self.answers.clone()), ..Answer::default() }),
        }
    }

    fn secret_key(&mut self, key: KeyEvent) -> Outcome {
        match (key.code, key.modifiers) {
            (KeyCode::Enter, _) => {
                return Outcome::Answered(match self.secret.trim() {
                    "" => Answer::decide(Decision::Deny, None),
                    secret => Answer::with_secret(secret.into()),
                });
            }
            (KeyCode::Backspace, _) => drop(self.secret.pop()),
            (KeyCode::Char('u' | 'w'), KeyModifiers::CONTROL) => self.secret.clear(),
            _ => self.secret.extend(character(key)),
        }
        Outcome::Taken
    }

    /// What is right above the question is then not its diff, and must not pass for it.
    pub fn parted_diff(&self) -> Option<&str> {
        self.question.body.diff().filter(|_| self.is_parted)
    }

    /// All that is asked, less the diff.
    pub fn texts(&self) -> Vec<Text> {
        let asker = self.question.subagent.as_ref().map(|_| Text::styled("A subagent asks:", DIM));
        let lines = match (&self.question.body, self.prompt()) {
            (QuestionBody::AskUser { questions }, Some(prompt)) => {
                let count = questions.len();
                let place =
                    if count > 1 { format!(" ({} of {count})", self.answers.len() + 1) } else { "".into() };
                let asked = Text::new([piece(&prompt.question, BOLD), piece(place, DIM)]);
                let option = |(index, option): (usize, &String)| self.option(prompt, index, option);
                std::iter::once(asked).chain(prompt.options.iter().enumerate().map(option)).collect()
            }
            (body, _) => {
                describe::asked(body).iter().flat_map(|(style, text)| lines(*style, text)).collect::<Vec<_>>()
            }
        };
        let parted = self.parted_diff().map(|_| Text::styled("Its diff is further up: see ctrl+t.", WARNING));
        asker.into_iter().chain(lines).chain(parted).map(bar).collect()
    }

    fn option(&self, prompt: &Prompt, index: usize, option: &str) -> Text {
        let (mark, style) = if index == self.selected { ("▸", ACCENT.bold()) } else { (" ", PLAIN) };
        let tick = match (prompt.multiple, self.ticked.contains(&index)) {
            (false, _) => "",
            (true, false) => "[ ] ",
            (true, true) => "[x] ",
        };
        Text::styled(option, style).after(&format!("{mark} {}. {tick}", index + 1), style)
    }

    /// In `height` rows, and whether that is all. Else they are its two ends, or around the selection.
    pub fn rows(&self, width: usize, height: usize) -> (Vec<Row>, bool) {
        let texts = self.texts();
        let rows = rows_of(&texts, width);
        if rows.len() <= height {
            return (rows, true);
        }
        let (room, options) = (height.saturating_sub(1), self.prompt().map_or(0, |it| it.options.len()));
        let more = format!("… {} more rows: all of it is above, and in ctrl+t", rows.len() - room);
        let more = [bar(Text::styled(more, WARNING)).clipped(width)];
        let shown = match texts.len().checked_sub(options).filter(|_| options > 0) {
            Some(before) => {
                let end = rows_of(&texts[..=before + self.selected], width).len().max(room);
                [&rows[end - room..end], &more].concat()
            }
            None => [&rows[..room.div_ceil(2)], &more, &rows[rows.len() - room / 2..]].concat(),
        };
        (shown, false)
    }

    pub fn secret_row(&self, width: usize) -> (Vec<Row>, Position) {
        let dots = "•".repeat(self.secret.chars().count().min(width.saturating_sub(4)));
        let row = Text::styled(dots, PLAIN).after("› ", ACCENT.bold()).clipped(width);
        let cursor = (row.width(), 0);
        (vec![row], cursor)
    }

    pub fn placeholder(&self) -> &'static str {
        if self.prompt().is_some() { "Your answer" } else { "What to do instead" }
    }

    /// The keys, which show only once they would answer.
    pub fn keys(&self, composer: &Composer, now: Millis, width: usize) -> Vec<Row> {
        let (cancel, is_writing) = (("esc", "cancel the run"), self.is_writing(composer));
        let own = ("tab", "your own answer");
        let (mut keys, since) = match self.prompt() {
            _ if self.is_secret() && self.secret.is_empty() => {
                (vec![("enter", "decline"), cancel], self.shown_at)
            }
            _ if self.is_secret() => {
                (vec![("enter", "store it"), ("ctrl+u", "clear"), cancel], self.shown_at)
            }
            Some(prompt) if prompt.options.is_empty() => (vec![("enter", "answer"), cancel], self.shown_at),
            Some(_) if is_writing => {
                (vec![("enter", "answer"), ("tab", "back to the options")], self.shown_at)
            }
            Some(prompt) if prompt.multiple => {
                (vec![("space", "tick"), ("enter", "answer"), own, cancel], self.shown_at)
            }
            Some(_) => (vec![("↑↓", "choose"), ("enter", "answer"), own, cancel], self.shown_at),
            None if is_writing => {
                (vec![("enter", "deny, and say this"), ("tab", "back to yes or no")], self.shown_at)
            }
            None => {
                let keys = vec![
                    ("y", "yes"),
                    ("a", "always"),
                    ("n", "no"),
                    ("tab", "say what to do instead"),
                    cancel,
                ];
                (keys, self.quiet_since)
            }
        };
        keys.retain(|(key, _)| *key != "a" || self.has_grant());
        let keys = hints(&keys, ACCENT.bold(), width.saturating_sub(2));
        let pending = match self.held.as_ref().map(|held| held.decision) {
            Some(Decision::Approve) => Text::styled("Yes…", BOLD),
            Some(Decision::Always) => Text::styled("Always…", BOLD),
            Some(_) => Text::styled("No…", BOLD),
            None => Text::styled("…", DIM),
        };
        let is_armed = now >= since + PAUSE && self.held.is_none();
        let shown = |keys: Text| if is_armed { keys } else { pending.clone() };
        keys.into_iter().map(|keys| bar(shown(keys)).clipped(width)).collect()
    }
}

/// The rest of a long line is marked or indented, so that it cannot pass for a line of its own.
fn lines(style: describe::Style, text: &str) -> impl Iterator<Item = Text> {
    text.split('\n').map(move |line| {
        let text = Text::styled(line, style_of(style));
        let is_action = style == describe::Style::Bold && line.contains('`') || line.starts_with("  : ");
        let (text, hang) = if is_action { (text.exact(), "↪") } else { (text, "    ") };
        text.behind(piece("", PLAIN), piece(hang, DIM))
    })
}
