//! What every request must satisfy: a shape that strict providers take, and a prefix that caches.

use super::{Message, Request, Role};
use std::collections::BTreeSet;

/// A way for a request not to extend the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It holds only a system prompt and one message, and those before it live on.
    NewConversation,
    System,
    Tools,
    History,
}

pub fn shape(request: &Request) -> Result<(), String> {
    if request.messages.first().is_none_or(|first| first.role != Role::System) {
        return Err("the first message is not the system prompt".into());
    }
    let mut seen = BTreeSet::new();
    let mut open = BTreeSet::new();
    for (at, pair) in request.messages.windows(2).enumerate() {
        let (before, message) = (&pair[0], &pair[1]);
        let empty = message.text.trim().is_empty() && message.calls.is_empty() && message.images.is_empty();
        let problem = match message.role {
            Role::System => "is a second system message",
            Role::Tool if message.call_id.as_ref().is_some_and(|id| open.remove(id)) => continue,
            Role::Tool => "is the result of no open call",
            _ if !open.is_empty() => "follows a call that has no result",
            role if role == before.role => "has the role of the one before, and roles must alternate",
            _ if empty => "is empty",
            _ if message.calls.iter().any(|call| call.id.is_empty() || !seen.insert(&call.id)) => {
                "has a call whose id is empty or already used"
            }
            _ => {
                open.extend(message.calls.iter().map(|call| &call.id));
                continue;
            }
        };
        return Err(format!("message {} {problem}", at + 1));
    }
    match request.last().role {
        Role::User | Role::Tool if open.is_empty() => Ok(()),
        _ => Err("the messages end with an open call, or with nothing to reply to".into()),
    }
}

/// The latest request of each conversation, the most recent last.
#[derive(Default)]
pub struct Conversations {
    latest: Vec<Request>,
    /// Whether a new one may start unannounced.
    pub many: bool,
    /// Whether one may turn up whose past this mock has not seen.
    pub any: bool,
}

impl Conversations {
    /// Checks that the request extends a conversation but for the `expected` changes, all of which happen.
    pub fn admit(&mut self, request: &Request, expected: &[Change]) -> Result<(), String> {
        let fits = |before: &Request| {
            let found = changes(before, request);
            found.len() == expected.len() && found.iter().all(|change| expected.contains(change))
        };
        let may_open = self.many || expected == [Change::NewConversation];
        let problem = match (self.latest.iter().rposition(fits), self.latest.last()) {
            (Some(at), _) => {
                self.latest.remove(at);
                None
            }
            (None, None) => None,
            _ if self.any => None,
            _ if may_open && request.messages.len() == 2 => None,
            (None, Some(before)) => Some(format!(
                "it changes {:?} of the request before, and the test expects {expected:?}",
                changes(before, request)
            )),
        };
        self.latest.push(request.clone());
        problem.map_or(Ok(()), Err)
    }
}

fn changes(before: &Request, after: &Request) -> Vec<Change> {
    let kept = |at: usize| {
        let (old, is_last) = (&before.messages[at], at + 1 == before.messages.len());
        after.messages.get(at).is_some_and(|new| new.raw == old.raw || is_last && has_grown(old, new))
    };
    let held = [
        (Change::System, kept(0)),
        (Change::Tools, before.tools == after.tools),
        (Change::History, (1..before.messages.len()).all(kept)),
    ];
    held.into_iter().filter(|(_, held)| !held).map(|(change, _)| change).collect()
}

fn has_grown(old: &Message, new: &Message) -> bool {
    (old.role, new.role) == (Role::User, Role::User)
        && new.text.starts_with(&old.text)
        && new.images.starts_with(&old.images)
}
