//! What a chat should show against what it does show, and the next call that brings them closer.
//!
//! Nothing is queued but the latest state, so a stale edit is never sent; and after a restart the
//! same posts, compared with the stored marks, go on from the first message that is missing.

use super::markdown::{self, Dialect, Part};
use super::platform::{Button, MessageId, Upload};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tokio::time::Instant;

/// Five Telegram messages, in UTF-16 units. Longer text goes as a file.
const MAX_TEXT: usize = 5 * 4096;

/// One thing said, which may take several messages. The default one takes back what was there.
#[derive(Clone, Debug, Default)]
pub struct Post {
    /// Markdown, like the footer.
    pub body: String,
    /// Stays with the buttons when the body goes as a file.
    pub footer: String,
    pub buttons: Vec<Button>,
    pub file: Option<Upload>,
    pub silent: bool,
    pub manner: Manner,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Manner {
    #[default]
    Due,
    /// It will change again, so it is shown only when the chat has calls to spare.
    Live,
    /// It only corrects what the chat shows already.
    Amendment,
}

impl Post {
    pub fn text(body: impl Into<String>) -> Self {
        Self { body: body.into(), ..Self::default() }
    }

    pub fn silent(self) -> Self {
        Self { silent: true, ..self }
    }

    pub fn manner(self, manner: Manner) -> Self {
        Self { manner, ..self }
    }

    fn is_long(&self) -> bool {
        self.body.len() > MAX_TEXT && self.body.encode_utf16().nth(MAX_TEXT).is_some()
    }

    fn pages(&self, dialect: Dialect) -> Vec<Page> {
        let texts =
            |text: &str| markdown::split(text, dialect).into_iter().map(|part| Page::Text(part, vec![]));
        let mut pages: Vec<_> = if self.is_long() {
            let whole = Upload { name: "message.md".into(), data: self.body.clone().into() };
            let start = texts(crate::text::head(&self.body, MAX_TEXT)).take(1);
            start.chain([Page::File(whole)]).chain(texts(&self.footer)).collect()
        } else if self.footer.is_empty() {
            texts(&self.body).collect()
        } else {
            texts(&format!("{}\n\n{}", self.body, self.footer)).collect()
        };
        // On the last message, so that nobody approves what has not all arrived.
        if let Some(Page::Text(_, buttons)) = pages.last_mut() {
            buttons.clone_from(&self.buttons);
        }
        pages.extend(self.file.clone().map(Page::File));
        pages
    }
}

#[derive(Clone, Debug)]
enum Page {
    Text(Part, Vec<Button>),
    File(Upload),
}

impl Page {
    /// A file is never replaced, so its name is enough.
    fn digest(&self) -> String {
        let content = match self {
            Self::Text(part, buttons) => serde_json::json!([part.markup, buttons]).to_string(),
            Self::File(file) => file.name.clone(),
        };
        crate::text::digest(content, 8)
    }
}

/// A message that the chat shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// `None` for a file, and for a message that someone has deleted.
    id: Option<MessageId>,
    /// Empty where it is not known what the message shows, or whether it is still there.
    digest: String,
    #[serde(default)]
    is_draft: bool,
}

/// By slot.
pub type Marks = BTreeMap<String, Vec<Mark>>;

/// In order of urgency.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Urgency {
    Due,
    /// Deleting what is no longer wanted.
    Tidy,
    /// What is live, and has been out of date since this time or before.
    Live(Instant),
}

#[derive(Clone, Debug)]
pub struct Step {
    pub slot: String,
    pub index: usize,
    digest: String,
    is_draft: bool,
    pub call: Call,
}

#[derive(Clone, Debug)]
pub enum Call {
    Send { part: Part, buttons: Vec<Button>, silent: bool, is_first: bool },
    Edit { id: MessageId, part: Part, buttons: Vec<Button> },
    Upload(Upload),
    Delete(MessageId),
}

/// How a step ended, unless it is to be tried again.
pub enum Landed {
    /// With the id of a new message.
    Done(Option<MessageId>),
    Gone,
    /// The rest of the post is given up, until it changes.
    Failed,
}

struct Sheet {
    slot: String,
    post: Post,
    /// Made when they are needed, which is far less often than a stream changes the post.
    pages: Option<Vec<(Page, String)>>,
    /// Since when it may differ from what the chat shows.
    stale: Option<Instant>,
}

/// The posts of one delivery, each in a named slot, in the order that they are to appear.
pub struct Sheets {
    dialect: Dialect,
    sheets: Vec<Sheet>,
    marks: Marks,
}

impl Sheets {
    /// Whatever is marked and not put again is taken back.
    pub fn new(dialect: Dialect, mut marks: Marks) -> Self {
        // The last daemon may have died as it edited or deleted a draft, whose text may come again.
        marks.values_mut().flatten().filter(|mark| mark.is_draft).for_each(|mark| mark.digest.clear());
        let mut sheets = Self { dialect, sheets: Vec::new(), marks };
        sheets.clear();
        sheets
    }

    /// Forgets the posts, which are about to be put again.
    pub fn clear(&mut self) {
        let blank = |slot: &String| Sheet {
            slot: slot.clone(),
            post: Post::default(),
            pages: None,
            stale: Some(Instant::now()),
        };
        self.sheets = self.marks.keys().map(blank).collect();
    }

    pub fn marks(&self) -> &Marks {
        &self.marks
    }

    pub fn put(&mut self, slot: &str, post: Post) {
        self.change(slot, |old| *old = post);
    }

    /// Adds to a live text. Once that is too long for messages, the rest waits for the file.
    pub fn append(&mut self, slot: &str, text: &str) {
        self.change(slot, |post| {
            post.manner = Manner::Live;
            if post.footer.is_empty() && post.body.len() + text.len() <= MAX_TEXT {
                post.body += text;
            } else {
                post.footer = "…".into();
            }
        });
    }

    fn change(&mut self, slot: &str, change: impl FnOnce(&mut Post)) {
        // A slot that holds nothing has no place in the order.
        self.sheets.retain(|sheet| sheet.slot != slot || !sheet.post.body.is_empty());
        let at = self.sheets.iter().rposition(|sheet| sheet.slot == slot).unwrap_or_else(|| {
            self.sheets.push(Sheet { slot: slot.into(), post: Post::default(), pages: None, stale: None });
            self.sheets.len() - 1
        });
        let sheet = &mut self.sheets[at];
        change(&mut sheet.post);
        sheet.pages = None;
        sheet.stale.get_or_insert_with(Instant::now);
    }

    /// Takes back whatever is live, since it will never be finished.
    pub fn end_live(&mut self) {
        for sheet in self.sheets.iter_mut().filter(|sheet| sheet.post.manner == Manner::Live) {
            (sheet.post, sheet.pages, sheet.stale) = (Post::default(), None, Some(Instant::now()));
        }
    }

    pub fn is_live(&self, slot: &str) -> bool {
        self.sheets.iter().any(|sheet| sheet.slot == slot && sheet.post.manner == Manner::Live)
    }

    /// The message that ends a post, and so has its buttons, once all of the post has landed.
    pub fn last_message(&self, slot: &str) -> Option<&MessageId> {
        let pages = self.sheets.iter().find(|sheet| sheet.slot == slot)?.post.pages(self.dialect);
        self.marks.get(slot)?.get(pages.len().checked_sub(1)?)?.id.as_ref()
    }

    pub fn is_settled(&self) -> bool {
        self.sheets.iter().all(|sheet| sheet.stale.is_none())
    }

    /// Since when something live has been out of date.
    pub fn live_since(&self) -> Option<Instant> {
        let live = self.sheets.iter().filter(|sheet| sheet.post.manner == Manner::Live);
        live.filter_map(|sheet| sheet.stale).min()
    }

    pub fn next(&mut self, urgency: Urgency) -> Option<Step> {
        for sheet in &mut self.sheets {
            let is_live = sheet.post.manner == Manner::Live;
            match (sheet.stale, urgency) {
                (Some(since), Urgency::Live(before)) if is_live && since <= before => {}
                (Some(_), Urgency::Due | Urgency::Tidy) if !is_live => {}
                _ => continue,
            }
            match sheet.step(self.marks.get(&sheet.slot).map_or(&[], Vec::as_slice), self.dialect) {
                None => (sheet.stale, sheet.pages) = (None, None),
                Some((_, Urgency::Tidy)) if urgency == Urgency::Due => {}
                Some((step, _)) => {
                    // A call whose answer is lost may still have been carried out.
                    let mark = self.marks.get_mut(&step.slot).and_then(|marks| marks.get_mut(step.index));
                    mark.into_iter().for_each(|mark| mark.digest.clear());
                    return Some(step);
                }
            }
        }
        None
    }

    pub fn land(&mut self, Step { slot, index, digest, is_draft, call }: Step, landed: Landed) {
        let marks = self.marks.entry(slot.clone()).or_default();
        let mut given_up = false;
        let mark = match (call, landed) {
            (Call::Delete(_), _) | (Call::Edit { .. }, Landed::Gone) => Some(Mark::default()),
            (Call::Edit { id, .. }, Landed::Done(_)) => Some(Mark { id: Some(id), digest, is_draft }),
            (_, Landed::Done(id)) => Some(Mark { id, digest, is_draft }),
            (_, Landed::Gone | Landed::Failed) => {
                given_up = true;
                None
            }
        };
        if let Some(mark) = mark {
            marks.resize(marks.len().max(index + 1), Mark::default());
            marks[index] = mark;
        }
        while marks.pop_if(|mark| *mark == Mark::default()).is_some() {}
        if marks.is_empty() {
            self.marks.remove(&slot);
        }
        if !self.sheets.iter().any(|sheet| sheet.slot == slot) {
            self.put(&slot, Post::default());
        }
        if let Some(sheet) = self.sheets.iter_mut().find(|sheet| sheet.slot == slot) {
            // A post that changed during the call is not the one that failed.
            sheet.stale = (!given_up || sheet.pages.is_none()).then(Instant::now);
        }
    }
}

impl Sheet {
    fn step(&mut self, marks: &[Mark], dialect: Dialect) -> Option<(Step, Urgency)> {
        if self.post.manner == Manner::Amendment && marks.is_empty() {
            return None;
        }
        let with_digest = |page: Page| {
            let digest = page.digest();
            (page, digest)
        };
        let pages =
            self.pages.get_or_insert_with(|| self.post.pages(dialect).into_iter().map(with_digest).collect());
        let (slot, is_draft) = (&self.slot, self.post.manner == Manner::Live);
        let step = |index, digest: &str, call| Step {
            slot: slot.clone(),
            index,
            digest: digest.into(),
            is_draft,
            call,
        };
        let delete_from = |first: usize| {
            let mut marks = marks.iter().enumerate().skip(first).rev();
            marks.find_map(|(index, mark)| Some(step(index, "", Call::Delete(mark.id.clone()?))))
        };
        let differs = |index: &usize| marks.get(*index).is_none_or(|mark| mark.digest != pages[*index].1);
        let Some(index) = (0..pages.len()).find(differs) else {
            return Some((delete_from(pages.len())?, Urgency::Tidy));
        };
        let (page, digest) = pages[index].clone();
        let call = match (page, marks.get(index).and_then(|mark| mark.id.clone())) {
            (Page::Text(part, buttons), Some(id)) => Call::Edit { id, part, buttons },
            (Page::Text(part, buttons), None) => {
                Call::Send { part, buttons, silent: self.post.silent || index > 0, is_first: index == 0 }
            }
            (Page::File(_), Some(_)) => return Some((delete_from(index)?, Urgency::Due)),
            (Page::File(file), None) => Call::Upload(file),
        };
        Some((step(index, &digest, call), Urgency::Due))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[derive(Clone, Debug)]
    enum Move {
        Put(u8, usize),
        Append(u8, usize),
        Call,
        /// Only the marks survive, and the posts are put again.
        Restart,
    }

    /// Carries out the next step on a chat of messages by their ids.
    fn call(sheets: &mut Sheets, chat: &mut BTreeMap<u32, String>, sent: &mut u32) -> bool {
        let urgencies = [Urgency::Due, Urgency::Tidy, Urgency::Live(Instant::now())];
        let Some(step) = urgencies.into_iter().find_map(|urgency| sheets.next(urgency)) else { return false };
        *sent += 1;
        match &step.call {
            Call::Send { part, .. } => drop(chat.insert(*sent, part.plain.clone())),
            Call::Edit { id, part, .. } => *chat.get_mut(&id.parse().unwrap()).unwrap() = part.plain.clone(),
            Call::Delete(id) => drop(chat.remove(&id.parse().unwrap()).unwrap()),
            Call::Upload(_) => unreachable!("no post is that long"),
        }
        sheets.land(step, Landed::Done(Some(sent.to_string())));
        true
    }

    #[test]
    fn an_answer_is_shown_though_an_equal_draft_was_deleted_unbeknown() {
        for restarts in [false, true] {
            let mut sheets = Sheets::new(Dialect::Discord, Marks::new());
            sheets.append("reply", "Done.");
            call(&mut sheets, &mut BTreeMap::new(), &mut 0);
            let stored = sheets.marks().clone();
            sheets.put("reply", Post::default());
            assert!(matches!(sheets.next(Urgency::Tidy).unwrap().call, Call::Delete(_)));
            if restarts {
                sheets = Sheets::new(Dialect::Discord, stored);
            }
            sheets.put("reply", Post::text("Done."));
            let edit = sheets.next(Urgency::Due).unwrap();
            sheets.land(edit, Landed::Gone);
            assert!(matches!(sheets.next(Urgency::Due).unwrap().call, Call::Send { .. }));
        }
    }

    proptest! {
        #![proptest_config(crate::fuzz::config(60))]

        #[test]
        fn the_chat_ends_up_with_each_post_once_whenever_the_daemon_restarts(
            moves in prop::collection::vec(prop_oneof![
                (0..3u8, prop_oneof![Just(0usize), 1..900usize]).prop_map(|(slot, words)| Move::Put(slot, words)),
                (0..3u8, 1..90usize).prop_map(|(slot, words)| Move::Append(slot, words)),
                Just(Move::Call),
                Just(Move::Call),
                Just(Move::Restart),
            ], 0..25)
        ) {
            let mut sheets = Sheets::new(Dialect::Discord, Marks::new());
            let (mut wanted, mut chat, mut sent) = (BTreeMap::<u8, String>::new(), BTreeMap::new(), 0);
            for next in moves {
                match next {
                    Move::Put(slot, words) => {
                        wanted.insert(slot, format!("w{slot} ").repeat(words));
                        sheets.put(&slot.to_string(), Post::text(&wanted[&slot]));
                    }
                    Move::Append(slot, words) => {
                        let text = format!("w{slot} ").repeat(words);
                        *wanted.entry(slot).or_default() += &text;
                        sheets.append(&slot.to_string(), &text);
                    }
                    Move::Call => drop(call(&mut sheets, &mut chat, &mut sent)),
                    Move::Restart => {
                        sheets = Sheets::new(Dialect::Discord, sheets.marks().clone());
                        wanted.iter().for_each(|(slot, text)| sheets.put(&slot.to_string(), Post::text(text)));
                    }
                }
            }
            while call(&mut sheets, &mut chat, &mut sent) {}
            prop_assert!(sheets.is_settled());
            let mut shown: Vec<_> = chat.values().flat_map(|text| text.split_whitespace()).collect();
            shown.sort_unstable();
            prop_assert_eq!(shown, wanted.values().flat_map(|text| text.split_whitespace()).collect::<Vec<_>>());
        }
    }
}
