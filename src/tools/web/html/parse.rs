//! Parsing HTML from strangers within bounds of depth, size and time.
//!
//! The later steps recurse, and a stack overflow cannot be caught. The parser itself is quadratic
//! in nesting and in one tag's attributes, so it is fed in small pieces and watched in between.

use dom_query::{Document, NodeData, NodeRef};
use encoding_rs::Encoding;
use html5ever::tendril::TendrilSink;
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{BufferQueue, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer};
use html5ever::tree_builder::TreeBuilderOpts;
use html5ever::{ParseOpts, Parser, TokenizerResult};
use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};
use tokio_util::sync::CancellationToken;

pub(super) const MAX_DEPTH: usize = 200;
pub(super) const MAX_NODES: usize = 300_000;
/// Lines times their depth, which bounds the indentation in the Markdown and the work of scoring.
const MAX_WEIGHT: usize = 16_000_000;
pub(super) const PARSE_TIME: Duration = Duration::from_secs(10);
const PIECE_BYTES: usize = 2048;
/// Browsers look at 1,024 bytes first, but honour a later `<meta>` too.
const META_BYTES: usize = 16 << 10;

pub(super) enum Stop {
    TooComplex,
    OutOfTime,
}

pub(super) struct Budget<'a> {
    deadline: Instant,
    cancel: &'a CancellationToken,
}

impl<'a> Budget<'a> {
    pub fn new(cancel: &'a CancellationToken) -> Self {
        Self { deadline: Instant::now() + PARSE_TIME, cancel }
    }

    pub fn check_cancel(&self) -> Result<(), Stop> {
        if self.cancel.is_cancelled() { Err(Stop::OutOfTime) } else { Ok(()) }
    }

    fn feed(&self, mut html: &str, mut take: impl FnMut(&str) -> Result<(), Stop>) -> Result<(), Stop> {
        while !html.is_empty() {
            self.check_cancel()?;
            if Instant::now() > self.deadline {
                return Err(Stop::OutOfTime);
            }
            let piece = crate::text::head(html, PIECE_BYTES);
            take(piece)?;
            html = crate::text::tail(html, html.len() - piece.len());
        }
        Ok(())
    }
}

fn parser() -> Parser<Document> {
    // No script runs, so what `<noscript>` holds is markup.
    let tree_builder = TreeBuilderOpts { scripting_enabled: false, ..Default::default() };
    html5ever::parse_document(Document::default(), ParseOpts { tree_builder, ..Default::default() })
}

/// The encoding that a `<meta>` tag declares.
pub fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let parser = parser();
    parser
        .input_buffer
        .push_back(String::from_utf8_lossy(&bytes[..bytes.len().min(META_BYTES)]).as_ref().into());
    loop {
        match parser.tokenizer.feed(&parser.input_buffer) {
            TokenizerResult::Done => return None,
            TokenizerResult::Script(_) => {}
            // A tag that could be read as ASCII is not in UTF-16, whatever it says.
            TokenizerResult::EncodingIndicator(label) => {
                return Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding);
            }
        }
    }
}

pub(super) fn document(html: &str, budget: &Budget) -> Result<Document, Stop> {
    let mut parser = parser();
    budget.feed(html, |piece| {
        parser.process(piece.into());
        let document = &parser.tokenizer.sink.sink;
        document.errors.borrow_mut().clear();
        let is_deep =
            std::iter::successors(Some(document.root()), NodeRef::last_child).nth(MAX_DEPTH + 1).is_some();
        if is_deep || document.tree.len() > MAX_NODES { Err(Stop::TooComplex) } else { Ok(()) }
    })?;
    let document = parser.finish();
    weigh(document.root(), 0, &mut 0)?;
    Ok(document)
}

fn weigh(node: NodeRef, depth: usize, weight: &mut usize) -> Result<(), Stop> {
    let lines = node.query_or(1, |node| match &node.data {
        NodeData::Text { contents } => contents.bytes().filter(|byte| *byte == b'\n').count() + 1,
        _ => 1,
    });
    *weight += depth * lines;
    if depth > MAX_DEPTH || *weight > MAX_WEIGHT {
        return Err(Stop::TooComplex);
    }
    node.children_it(false).try_for_each(|child| weigh(child, depth + 1, weight))
}

/// The text of a page, found without building a tree.
pub(super) fn bare_text(html: &str, budget: &Budget) -> Result<String, Stop> {
    let tokenizer = Tokenizer::new(TextSink::default(), Default::default());
    let input = BufferQueue::default();
    budget.feed(html, |piece| {
        input.push_back(piece.into());
        let _ = tokenizer.feed(&input);
        Ok(())
    })?;
    tokenizer.end();
    let text = tokenizer.sink.text.take();
    Ok(text
        .lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty())
        .flat_map(|line| [line, "\n"])
        .collect())
}

#[derive(Default)]
struct TextSink {
    text: RefCell<String>,
    is_in_code: Cell<bool>,
}

impl TokenSink for TextSink {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let mut text = self.text.borrow_mut();
        match token {
            Token::CharacterTokens(characters) if !self.is_in_code.get() => text.push_str(&characters),
            Token::TagToken(tag) => {
                let opens = tag.kind == TagKind::StartTag;
                self.is_in_code.set(opens && matches!(&*tag.name, "script" | "style"));
                match &*tag.name {
                    "script" if opens => return TokenSinkResult::RawData(RawKind::ScriptData),
                    "style" if opens => return TokenSinkResult::RawData(RawKind::Rawtext),
                    "td" | "th" if opens => text.push('\t'),
                    name if super::tidy::breaks_line(name) => text.push('\n'),
                    _ => {}
                }
            }
            _ => {}
        }
        TokenSinkResult::Continue
    }
}
