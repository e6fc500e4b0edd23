//! Text with flat styles. With no tree, nothing nests deeply and any stretch can be written alone.

use std::ops::Range;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Text,
    /// What begins a line: indentation, a bullet, a number or a heading's sign.
    Marker,
    Code,
    /// A code block, with its language or an empty string.
    Block(String),
    /// A label that leads to this address.
    Link(String),
    /// An address that stands for itself.
    Address,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Style {
    pub kind: Kind,
    pub bold: bool,
    pub italic: bool,
    pub struck: bool,
    pub quoted: bool,
}

impl Style {
    /// This style for text of another kind. Only prose and labels have emphasis.
    pub fn of(&self, kind: Kind) -> Self {
        match kind {
            Kind::Text | Kind::Link(_) => Self { kind, ..*self },
            _ => Self { kind, quoted: self.quoted, ..Self::default() },
        }
    }
}

pub struct Run {
    pub text: String,
    pub style: Style,
}

/// Appends `text`, to the last run if that has the same style.
pub fn push(runs: &mut Vec<Run>, text: &str, style: Style) {
    let joins = matches!(style.kind, Kind::Text | Kind::Code | Kind::Block(_));
    match runs.last_mut() {
        _ if text.is_empty() => {}
        Some(last) if joins && last.style == style => last.text += text,
        _ => runs.push(Run { text: text.into(), style }),
    }
}

/// A run, or as much of it as lies in one message.
pub struct Piece<'a> {
    pub text: &'a str,
    pub style: &'a Style,
}

pub struct Document {
    text: String,
    styles: Vec<(Range<usize>, Style)>,
}

impl Document {
    pub fn new(runs: Vec<Run>) -> Self {
        let mut text = String::new();
        let place = |run: Run| {
            text += &run.text;
            (text.len() - run.text.len()..text.len(), run.style)
        };
        let styles = runs.into_iter().map(place).collect();
        Self { text, styles }
    }

    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// Up to `chars` characters from `start`.
    pub fn window(&self, start: usize, chars: usize) -> &str {
        let rest = self.text.split_at(start).1;
        rest.char_indices().nth(chars).map_or(rest, |(end, _)| rest.split_at(end).0)
    }

    /// A link stays whole, and a marker stays with what it marks.
    pub fn may_cut(&self, at: usize) -> bool {
        let (range, style) = &self.styles[self.styles.partition_point(|(range, _)| range.end < at)];
        match style.kind {
            Kind::Marker => false,
            Kind::Link(_) | Kind::Address => range.end == at,
            _ => true,
        }
    }

    /// What lies in `range`, without the blank lines before it and the white space after it.
    pub fn pieces(&self, range: Range<usize>) -> Vec<Piece<'_>> {
        let text = self.slice(range.clone()).trim_end();
        let blank = text.split_at(text.len() - text.trim_start().len()).0;
        let (start, end) = (range.start + blank.rfind('\n').map_or(0, |at| at + 1), range.start + text.len());
        let first = self.styles.partition_point(|(run, _)| run.end <= start);
        (self.styles[first..].iter())
            .take_while(|(run, _)| run.start < end)
            .map(|(run, style)| Piece { text: self.slice(run.start.max(start)..run.end.min(end)), style })
            .collect()
    }

    fn slice(&self, range: Range<usize>) -> &str {
        self.text.get(range).unwrap_or_default()
    }
}
