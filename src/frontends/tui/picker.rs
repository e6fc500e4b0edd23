//! Choosing a conversation, from those of every front end.

use super::composer::{character, step};
use super::layout::*;
use crate::frontends::commands::ago;
use crate::protocol::{Millis, SessionId, SessionView};
use crossterm::event::{KeyCode, KeyEvent};

pub struct Picker {
    sessions: Vec<SessionView>,
    filter: String,
    selected: usize,
}

fn source(view: &SessionView) -> &str {
    match view.front_end.as_deref().unwrap_or_default() {
        "cli" => "terminal",
        "chat" => "dashboard",
        "tg" => "Telegram",
        "dc" => "Discord",
        "api" => "API",
        other => other,
    }
}

impl Picker {
    /// Those that wait for an answer, or to be read, come first.
    pub fn new(mut sessions: Vec<SessionView>) -> Self {
        sessions.sort_by_key(|view| (!view.waiting, view.unread == 0));
        Self { sessions, filter: String::new(), selected: 0 }
    }

    fn matching(&self) -> impl Iterator<Item = &SessionView> {
        let filter = self.filter.to_lowercase();
        self.sessions.iter().filter(move |view| {
            let text = format!("{} {}", view.title, source(view)).to_lowercase();
            filter.split_whitespace().all(|word| text.contains(word))
        })
    }

    pub fn selected(&self) -> Option<SessionId> {
        self.matching().nth(self.selected).map(|view| view.id.clone())
    }

    pub fn type_in(&mut self, text: &str) {
        self.filter += text;
        self.selected = 0;
    }

    pub fn key(&mut self, key: KeyEvent) {
        if let Some(step) = step(key) {
            self.selected = stepped(Some(self.selected), step, self.matching().count()).unwrap_or(0);
        } else if let Some(typed) = character(key) {
            self.type_in(&typed.to_string());
        } else if key.code == KeyCode::Backspace {
            self.filter.pop();
            self.selected = 0;
        }
    }

    /// The cursor belongs at the end of the first row.
    pub fn rows(&self, current: &SessionId, now: Millis, width: usize, height: usize) -> Vec<Row> {
        let entry = |view: &SessionView| {
            let state = match view {
                _ if view.id == *current => "this one".into(),
                SessionView { waiting: true, .. } => "waits for you".into(),
                SessionView { unread: unread @ 1.., .. } => format!("{unread} unread"),
                SessionView { run_id: Some(_), .. } => "in progress".into(),
                _ => ago(view.updated_at, now),
            };
            (view.title.clone(), format!("{:<9}  {state}", source(view)))
        };
        let entries: Vec<_> = self.matching().map(entry).collect();
        let mut rows = vec![Text::styled(&self.filter, PLAIN).after("Conversations: ", BOLD).clipped(width)];
        rows.extend(menu(&entries, Some(self.selected), width, height.saturating_sub(2).max(1)));
        rows.extend(entries.is_empty().then(|| Text::styled("  There are none.", DIM).clipped(width)));
        let keys = [("type", "to filter"), ("↑↓", "choose"), ("enter", "open"), ("esc", "back")];
        rows.push(hints(&keys, PLAIN, usize::MAX).remove(0).after("  ", PLAIN).clipped(width));
        rows
    }
}
