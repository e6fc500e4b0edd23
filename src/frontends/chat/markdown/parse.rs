//! Markdown's tree, flattened into styled runs with their line breaks, bullets and indentation.

use super::document::{Kind, Run, Style, push};
use super::table::Table;
use super::{Dialect, links};
use crate::text::printable;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use std::ops::Range;

/// Lists that nest deeper are indented no further.
const MAX_INDENT: usize = 6;

pub fn runs(markdown: &str, dialect: Dialect) -> Vec<Run> {
    let source = markdown.strip_prefix('\u{feff}').unwrap_or(markdown);
    let mut writer =
        Writer { source, dialect, runs: Vec::new(), open: Open::default(), next: Next::default(), seen: 0 };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        writer.event(event, range);
    }
    writer.keep_definitions(source.len());
    links::find_addresses(writer.runs)
}

/// The language that a fence's info string names, if both platforms can be told it.
pub fn language(info: &str) -> &str {
    let word = info.split([' ', ',']).next().unwrap_or_default();
    let is_name = word.len() <= 24 && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-#_.".contains(c));
    if is_name { word } else { "" }
}

struct Writer<'a> {
    source: &'a str,
    dialect: Dialect,
    runs: Vec<Run>,
    open: Open,
    next: Next,
    /// How much of the source the events so far account for.
    seen: usize,
}

/// What the current event lies in.
#[derive(Default)]
struct Open {
    bold: usize,
    italic: usize,
    struck: usize,
    quotes: usize,
    /// The next number of each list that has numbers.
    lists: Vec<Option<u64>>,
    /// The addresses of links and images, and the label that they share.
    links: Vec<String>,
    label: String,
    /// The text of a code or HTML block.
    verbatim: Option<(Kind, String)>,
    /// With the runs that precede it.
    table: Option<(Table, Vec<Run>)>,
}

/// What is owed before the next text, if any comes.
#[derive(Default)]
struct Next {
    line_breaks: usize,
    bullet: Option<String>,
    heading: &'static str,
    is_new_quote: bool,
}

impl Writer<'_> {
    fn event(&mut self, event: Event, range: Range<usize>) {
        match &event {
            Event::End(TagEnd::Item | TagEnd::List(_) | TagEnd::BlockQuote(_)) => {
                self.keep_definitions(range.end)
            }
            Event::End(TagEnd::TableRow) => self.keep_surplus_cells(range.end),
            Event::End(_) => {}
            _ => self.keep_definitions(range.start),
        }
        self.seen = self.seen.max(if matches!(event, Event::Start(_)) { range.start } else { range.end });
        // A lone tilde means "about" or a home directory far more often than a deletion.
        let is_lone_tilde = !self.source.as_bytes()[range.start..].starts_with(b"~~");
        match event {
            Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough) if is_lone_tilde => {
                self.write("~", Kind::Text);
            }
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Code(text) => self.write(&text, Kind::Code),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text, Kind::Text),
            Event::SoftBreak | Event::HardBreak if !self.open.links.is_empty() => self.open.label.push(' '),
            Event::SoftBreak | Event::HardBreak => self.break_lines(1),
            Event::TaskListMarker(is_done) => self.write(if is_done { "☑ " } else { "☐ " }, Kind::Text),
            Event::Rule => {
                self.break_block();
                self.write("———", Kind::Text);
                self.break_block();
            }
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Strong => self.open.bold += 1,
            Tag::Emphasis => self.open.italic += 1,
            Tag::Strikethrough => self.open.struck += 1,
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.open.links.push(printable(&dest_url).into());
            }
            Tag::Paragraph => self.break_block(),
            Tag::Heading { level, .. } => {
                self.break_block();
                self.next.heading = self.heading_sign(level);
                self.open.bold += usize::from(self.next.heading.is_empty());
            }
            Tag::BlockQuote(_) => {
                self.break_block();
                self.next.is_new_quote |= self.open.quotes == 0;
                self.open.quotes += 1;
            }
            Tag::CodeBlock(kind) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
                self.open.verbatim = Some((Kind::Block(language(info).into()), String::new()));
            }
            Tag::HtmlBlock => self.open.verbatim = Some((Kind::Text, String::new())),
            Tag::List(first) => {
                self.flush_bullet();
                self.break_block();
                self.open.lists.push(first);
            }
            Tag::Item => {
                self.break_lines(1);
                self.next.bullet = Some(match (self.open.lists.last_mut(), self.dialect) {
                    (Some(Some(number)), _) => format!("{}. ", std::mem::replace(number, *number + 1)),
                    (_, Dialect::TelegramHtml) => "• ".into(),
                    (_, Dialect::Discord) => "- ".into(),
                });
            }
            Tag::Table(alignments) => {
                self.begin_block();
                self.open.table =
                    Some((Table { alignments, rows: Vec::new() }, std::mem::take(&mut self.runs)));
            }
            Tag::TableHead | Tag::TableRow => {
                self.open.table.iter_mut().for_each(|(table, _)| table.rows.push(Vec::new()));
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong => self.open.bold -= 1,
            TagEnd::Emphasis => self.open.italic -= 1,
            TagEnd::Strikethrough => self.open.struck -= 1,
            TagEnd::Link | TagEnd::Image => self.end_link(),
            TagEnd::Paragraph => self.break_block(),
            TagEnd::Heading(_) => {
                (self.open.bold, self.next.heading) = (0, "");
                self.break_block();
            }
            TagEnd::BlockQuote(_) => {
                self.open.quotes -= 1;
                self.break_block();
            }
            TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                if let Some((kind, text)) =
                    self.open.verbatim.take().filter(|(_, text)| !text.trim().is_empty())
                {
                    self.begin_block();
                    self.write(text.trim_end_matches(['\r', '\n']), kind);
                    self.break_block();
                }
            }
            TagEnd::Item => self.flush_bullet(),
            TagEnd::List(_) => {
                self.open.lists.pop();
                self.break_block();
            }
            TagEnd::TableCell => {
                let cell = links::find_addresses(std::mem::take(&mut self.runs));
                if let Some(row) = self.open.table.as_mut().and_then(|(table, _)| table.rows.last_mut()) {
                    row.push(cell);
                }
            }
            TagEnd::Table => {
                if let Some((table, before)) = self.open.table.take() {
                    self.runs = before;
                    self.runs.extend(table.runs(&self.style()));
                    self.break_block();
                }
            }
            _ => {}
        }
    }

    fn end_link(&mut self) {
        let address = self.open.links.pop().unwrap_or_default();
        if !self.open.links.is_empty() {
            return self.open.label += &format!(" ({address})");
        }
        let (label, style) = (std::mem::take(&mut self.open.label), self.style());
        self.begin_line();
        links::push_link(&mut self.runs, &label, &address, &style, self.dialect);
    }

    fn heading_sign(&self, level: HeadingLevel) -> &'static str {
        let is_native = self.dialect == Dialect::Discord && self.open.lists.is_empty();
        ["# ", "## ", "### "].get(level as usize - 1).filter(|_| is_native).unwrap_or(&"")
    }

    fn style(&self) -> Style {
        let Open { bold, italic, struck, quotes, .. } = self.open;
        Style { kind: Kind::Text, bold: bold > 0, italic: italic > 0, struck: struck > 0, quoted: quotes > 0 }
    }

    fn write(&mut self, text: &str, kind: Kind) {
        if let Some((_, block)) = &mut self.open.verbatim {
            *block += text;
        } else if self.open.links.is_empty() {
            self.begin_line();
            let style = self.style().of(kind);
            push(&mut self.runs, &printable(text), style);
        } else {
            self.open.label += &printable(text);
        }
    }

    fn break_lines(&mut self, count: usize) {
        self.next.line_breaks = self.next.line_breaks.max(count);
    }

    fn break_block(&mut self) {
        self.break_lines(if self.open.lists.is_empty() { 2 } else { 1 });
    }

    /// Begins a block that takes whole lines, with no marker before it.
    fn begin_block(&mut self) {
        self.flush_bullet();
        self.break_block();
        self.write_line_breaks();
    }

    /// Gives a line to a bullet that no text follows.
    fn flush_bullet(&mut self) {
        if self.next.bullet.is_some() {
            self.begin_line();
            self.break_lines(1);
        }
    }

    fn write_line_breaks(&mut self) {
        let (count, is_new_quote) =
            (std::mem::take(&mut self.next.line_breaks), std::mem::take(&mut self.next.is_new_quote));
        if let Some(last) = self.runs.last() {
            let quoted = last.style.quoted && self.open.quotes > 0 && !is_new_quote;
            push(&mut self.runs, &"\n".repeat(count), Style { quoted, ..Style::default() });
        }
    }

    fn begin_line(&mut self) {
        if self.next.line_breaks == 0 {
            return;
        }
        self.write_line_breaks();
        let bullet = self.next.bullet.take();
        let depth = self.open.lists.len().saturating_sub(usize::from(bullet.is_some())).min(MAX_INDENT);
        let marker =
            "   ".repeat(depth) + &bullet.unwrap_or_default() + std::mem::take(&mut self.next.heading);
        let style = self.style().of(Kind::Marker);
        push(&mut self.runs, &marker, style);
    }

    /// The parser gives no event for `[1]: https://…`, which is often a list of sources.
    fn keep_definitions(&mut self, until: usize) {
        let skipped = self.source.get(self.seen..until).unwrap_or_default();
        let is_between_blocks = self.open.verbatim.is_none() && self.open.table.is_none();
        if let Some(start) = skipped.find('[').filter(|_| is_between_blocks && skipped.contains("]:")) {
            self.break_block();
            for line in
                skipped.split_at(start).1.lines().map(|line| line.trim_start_matches(['>', ' ', '\t']))
            {
                if !line.is_empty() {
                    self.write(line, Kind::Text);
                    self.break_lines(1);
                }
            }
        }
    }

    /// The parser drops the cells that a row has too many of, as after a `|` in code.
    fn keep_surplus_cells(&mut self, row_end: usize) {
        let surplus = self.source.get(self.seen..row_end).unwrap_or_default();
        let surplus = surplus.trim_end_matches(|c: char| c == '|' || c.is_whitespace());
        let style = self.style();
        if let Some(cell) = self.open.table.as_mut().and_then(|(table, _)| table.rows.last_mut()?.last_mut())
        {
            push(cell, format!(" {}", printable(surplus)).trim_end(), style);
        }
    }
}
