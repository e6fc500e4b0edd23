//! Markdown as styled paragraphs.

use super::layout::{ACCENT, BOLD, DIM, PLAIN, Piece, Text, piece};
use super::table;
use pulldown_cmark::{
    Alignment, CodeBlockKind, Event, HeadingLevel, OffsetIter, Options, Parser, Tag, TagEnd,
};
use ratatui::style::Style;
use std::ops::Range;

/// Quotes and lists that nest deeper are indented no further.
const MAX_MARGINS: usize = 8;

/// How a part of a reply follows on from the part before it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Seam {
    /// Its first block carries on the last block of that part.
    pub joined: bool,
    /// What its first list item is numbered.
    pub number: Option<u64>,
}

pub fn parse(source: &str) -> OffsetIter<'_> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    Parser::new_ext(source, options).into_offset_iter()
}

/// Whether a fenced block has its closing fence, given what follows its last line of code.
pub fn is_closed(after_code: &str) -> bool {
    ["```", "~~~"].iter().any(|fence| after_code.trim_end().ends_with(fence))
}

/// Each block begins with an empty line.
pub fn render(source: &str, seam: Seam, width: usize) -> Vec<Text> {
    let mut writer = Writer { source, seam, width, ..Writer::default() };
    let events = parse(source);
    // The link that uses a definition may be in a part that has been shown without it.
    let mut definitions: Vec<_> =
        events.reference_definitions().iter().map(|(_, it)| it.span.clone()).collect();
    definitions.sort_by_key(|span| span.start);
    events.for_each(|(event, range)| writer.event(event, range));
    writer.end_line();
    writer
        .texts
        .extend(definitions.into_iter().filter_map(|span| Some(Text::styled(source.get(span)?, DIM))));
    writer.texts
}

#[derive(Default)]
struct Writer<'a> {
    source: &'a str,
    seam: Seam,
    width: usize,
    texts: Vec<Text>,
    line: Vec<Piece>,
    styles: Vec<Style>,
    /// For the next line, and for those after it.
    margins: Vec<(Piece, Piece)>,
    /// The next number of each open list that has numbers.
    lists: Vec<Option<u64>>,
    /// The address of each open link, and where in the line its label begins.
    links: Vec<(String, usize)>,
    /// The text of a code or HTML block, and where in the source that ends.
    verbatim: Option<(String, usize)>,
    table: Option<(Vec<Alignment>, Vec<Vec<Text>>)>,
    /// No line has been written since a quote or an item began.
    is_fresh: bool,
}

impl Writer<'_> {
    fn event(&mut self, event: Event, range: Range<usize>) {
        match event {
            Event::Start(tag) => self.open(tag, range),
            Event::End(tag) => self.close(tag, range),
            Event::Text(text) | Event::Html(text) | Event::InlineMath(text) | Event::DisplayMath(text) => {
                match &mut self.verbatim {
                    Some((code, end)) => {
                        code.push_str(&text);
                        *end = range.end.max(*end);
                    }
                    None => self.write(&text, PLAIN),
                }
            }
            Event::InlineHtml(tag) if tag.starts_with("<br") && self.table.is_some() => {
                self.write("\n", PLAIN)
            }
            Event::InlineHtml(text) | Event::FootnoteReference(text) => self.write(&text, PLAIN),
            Event::Code(code) => self.write(&code, ACCENT),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(is_done) => self.write(if is_done { "[x] " } else { "[ ] " }, DIM),
            Event::Rule => {
                self.begin_block();
                self.emit(Text::styled("─".repeat(self.width.min(40) / 2), DIM));
            }
        }
    }

    fn open(&mut self, tag: Tag, range: Range<usize>) {
        match tag {
            Tag::Paragraph => self.begin_block(),
            Tag::Heading { level, .. } => {
                self.begin_block();
                self.style(if level <= HeadingLevel::H2 { BOLD.underlined() } else { BOLD });
            }
            Tag::BlockQuote(_) => {
                self.begin_block();
                self.indent(piece("│ ", DIM), piece("│ ", DIM));
            }
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                let is_carried_on = self.seam.joined;
                self.begin_block();
                if !is_carried_on {
                    self.emit(Text::styled(format!("```{info}"), DIM));
                }
                let fence = self.source.get(range.clone()).and_then(|block| block.find('\n'));
                self.verbatim = Some((String::new(), fence.map_or(range.end, |end| range.start + end)));
            }
            Tag::CodeBlock(CodeBlockKind::Indented) | Tag::HtmlBlock => {
                self.begin_block();
                self.verbatim = Some((String::new(), range.end));
            }
            Tag::List(first) => {
                if self.lists.is_empty() {
                    self.begin_block()
                } else {
                    self.end_line()
                }
                self.lists.push(self.seam.number.take().or(first));
            }
            Tag::Item => {
                let number = self.lists.last_mut().and_then(|next| next.replace((*next)? + 1));
                let mark = number.map_or("- ".into(), |number| format!("{number}. "));
                self.indent(piece(&mark, DIM), piece(" ".repeat(mark.len()), PLAIN));
            }
            Tag::Table(alignments) => {
                self.begin_block();
                self.table = Some((alignments, Vec::new()));
            }
            Tag::TableHead | Tag::TableRow => {
                self.style(if tag == Tag::TableHead { BOLD } else { PLAIN });
                self.table.iter_mut().for_each(|(_, rows)| rows.push(Vec::new()));
            }
            Tag::Emphasis => self.style(PLAIN.italic()),
            Tag::Strong => self.style(BOLD),
            Tag::Strikethrough => self.style(PLAIN.crossed_out()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), self.line.len()));
                self.style(PLAIN.underlined());
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd, range: Range<usize>) {
        use TagEnd::*;
        if matches!(tag, Heading(_) | TableHead | TableRow | Emphasis | Strong | Strikethrough | Link | Image)
        {
            self.styles.pop();
        }
        match tag {
            Paragraph | Heading(_) => self.end_line(),
            BlockQuote(_) | Item => {
                self.end_line();
                if self.is_fresh {
                    self.emit(Text::default());
                }
                self.margins.pop();
            }
            CodeBlock | HtmlBlock => {
                let (code, end) = self.verbatim.take().unwrap_or_default();
                let style = if tag == CodeBlock { ACCENT } else { PLAIN };
                code.lines().for_each(|line| self.emit(Text::styled(line, style).exact()));
                if self.source.get(end..range.end).is_some_and(is_closed) {
                    self.emit(Text::styled("```", DIM));
                }
            }
            List(_) => drop(self.lists.pop()),
            TableCell => {
                let cell = Text::new(std::mem::take(&mut self.line));
                if let Some(row) = self.table.as_mut().and_then(|(_, rows)| rows.last_mut()) {
                    row.push(cell);
                }
            }
            Table => {
                let (alignments, rows) = self.table.take().unwrap_or_default();
                let margin: usize = self.margins.iter().take(MAX_MARGINS).map(|(_, hang)| hang.width()).sum();
                let lines = table::render(&rows, &alignments, self.width.saturating_sub(margin));
                lines.into_iter().for_each(|line| self.emit(line));
            }
            // The address always shows: a label can claim to be another.
            Link | Image => {
                let (address, start) = self.links.pop().unwrap_or_default();
                let label = self.line.iter().skip(start).flat_map(|piece| piece.content.bytes());
                if label.ne(address.bytes()) && !address.is_empty() {
                    self.write(&format!(" ({address})"), DIM);
                }
            }
            _ => {}
        }
    }

    fn current(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn style(&mut self, style: Style) {
        self.styles.push(self.current().patch(style));
    }

    fn write(&mut self, text: &str, style: Style) {
        self.line.push(piece(text, self.current().patch(style)));
    }

    fn indent(&mut self, lead: Piece, hang: Piece) {
        self.margins.push((lead, hang));
        self.is_fresh = true;
    }

    fn begin_block(&mut self) {
        self.end_line();
        if !std::mem::take(&mut self.seam.joined) && !self.is_fresh {
            self.emit(Text::default());
        }
    }

    fn end_line(&mut self) {
        if !self.line.is_empty() {
            let line = std::mem::take(&mut self.line);
            self.emit(Text::new(line));
        }
    }

    fn emit(&mut self, mut text: Text) {
        for (lead, hang) in self.margins.iter_mut().take(MAX_MARGINS).rev() {
            text = text.behind(std::mem::replace(lead, hang.clone()), hang.clone());
        }
        self.texts.push(text);
        self.is_fresh = false;
    }
}
