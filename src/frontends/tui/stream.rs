//! A reply that is arriving. The parts that nothing later can change are cut off for the scrollback,
//! so that the work for each frame does not grow with the reply.

use super::markdown::{self, Seam};
use pulldown_cmark::{CodeBlockKind, Event, Tag};

/// A paragraph or a table with more lines than this is shown in parts.
const LONG_BLOCK: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Part {
    pub source: String,
    pub seam: Seam,
}

#[derive(Default)]
pub struct Stream {
    /// All of it so far.
    said: String,
    /// What has not been cut off.
    pub tail: Part,
    /// Whether a line has ended since the last cut was looked for.
    has_grown: bool,
    has_been_cut: bool,
    /// After a withdrawal, how much of it has come again.
    repeated: Option<usize>,
}

/// What was cut off is not the start of the reply after all.
pub struct BrokeOff;

impl Stream {
    pub fn is_empty(&self) -> bool {
        self.said.is_empty()
    }

    pub fn push(&mut self, text: &str) -> Option<BrokeOff> {
        let Some(count) = self.repeated.take() else {
            self.said += text;
            self.tail.source += text;
            self.has_grown |= text.contains('\n');
            return None;
        };
        let (again, expected) = self.said.split_at(count);
        if expected.starts_with(text) {
            self.repeated = Some(count + text.len());
            return None;
        }
        self.replace_with(&[again, text].concat())
    }

    /// The scrollback cannot be taken back. A client that fell behind is sent the same reply again,
    /// so it counts as broken off only once something else comes.
    pub fn withdraw(&mut self) {
        if self.has_been_cut { self.repeated = Some(0) } else { *self = Self::default() }
    }

    pub fn drop_if_withdrawn(&mut self) -> Option<BrokeOff> {
        self.repeated.map(|_| *self = Self::default()).map(|()| BrokeOff)
    }

    /// Makes it `whole`, keeping what it has of that.
    pub fn replace_with(&mut self, whole: &str) -> Option<BrokeOff> {
        self.repeated = None;
        match whole.strip_prefix(&self.said) {
            Some(more) => self.push(more),
            None if whole.trim() == self.said.trim() => None,
            None => {
                let broke_off = std::mem::take(self).has_been_cut.then_some(BrokeOff);
                self.push(whole);
                broke_off
            }
        }
    }

    /// The next part that is settled, if any.
    pub fn cut(&mut self) -> Option<Part> {
        let cut = self.has_grown.then(|| find_cut(&self.tail)).flatten();
        self.has_grown = cut.is_some();
        let (at, mut rest) = cut?;
        rest.source += &self.tail.source.split_off(at);
        self.has_been_cut = true;
        Some(std::mem::replace(&mut self.tail, rest))
    }
}

/// Where to cut, and how what follows must begin if it is to read as it does in the whole.
fn find_cut(Part { source, seam }: &Part) -> Option<(usize, Part)> {
    let line_start = |at: usize| source.split_at(at).0.rfind('\n').map_or(0, |end| end + 1);
    let lines = source.split_at(line_start(source.len())).0;
    let (mut depth, mut blocks, mut items, mut code_end) = (0, Vec::new(), Vec::new(), 0);
    for (event, range) in markdown::parse(lines) {
        // A list that is indented starts, by the parser's account, in the line before.
        let start = lines.len() - lines.split_at(range.start).1.trim_start().len();
        match &event {
            Event::Start(_) | Event::Rule if depth == 0 => blocks.push((event.clone(), start)),
            Event::Start(Tag::Item) if depth == 1 => items.push(start),
            Event::Text(_) => code_end = range.end,
            _ => {}
        }
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }
    let (block, start) = blocks.last()?;
    if blocks.len() > 1 {
        return Some((line_start(*start), Part::default())).filter(|(at, _)| *at > 0);
    }
    let opening = |count| lines.split_at(line_start(*start)).1.split_inclusive('\n').take(count).collect();
    let joined = |source, number| Part { source, seam: Seam { joined: true, number } };
    let last_line = line_start(lines.len() - 1);
    let is_long = || lines.lines().nth(LONG_BLOCK).is_some();
    let stays_prose = || {
        matches!(markdown::parse(lines.split_at(last_line).1).next(), Some((Event::Start(Tag::Paragraph), _)))
    };
    match block {
        Event::Start(Tag::List(first)) if items.len() > 1 => {
            let number = seam.number.or(*first).map(|first| first + items.len() as u64 - 1);
            Some((line_start(*items.last()?), joined(String::new(), number)))
        }
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) if code_end == lines.len() => {
            Some((lines.len(), joined(opening(1), None)))
        }
        Event::Start(Tag::Table(_)) if is_long() && !lines.split_at(last_line).1.trim().is_empty() => {
            Some((last_line, Part { source: opening(2), seam: Seam::default() }))
        }
        Event::Start(Tag::Paragraph) if is_long() && stays_prose() => {
            Some((last_line, joined(String::new(), None)))
        }
        _ => None,
    }
}
