//! Telegram's HTML. Code lies in no entity but a quotation and holds none, and quotations do not nest.

use super::document::{Kind, Piece};

const MAX_BYTES: usize = 32 * 1024;
/// Telegram ignores the entities after these.
const MAX_ENTITIES: usize = 100;

/// `None` if there is too much markup for one message. The caller checks the length of the text.
pub fn write(pieces: &[Piece]) -> Option<String> {
    let mut html = Html::default();
    for group in pieces.chunk_by(|a, b| a.style.quoted == b.style.quoted) {
        let quote: &[_] = if group[0].style.quoted { &["blockquote"] } else { &[] };
        html.within(quote, |html| group.iter().for_each(|piece| html.piece(piece)));
    }
    (html.entities <= MAX_ENTITIES && html.markup.len() <= MAX_BYTES).then_some(html.markup)
}

/// `text` with a word joiner in each mention, so that nobody is notified.
pub fn without_mentions(text: &str) -> String {
    let mut quiet = String::with_capacity(text.len());
    for word in text.split_inclusive(char::is_whitespace) {
        // In an address such as `https://example.com/@name`, Telegram sees no mention.
        let is_address = word.trim_start_matches('(').starts_with("https://") && !word.contains("//@");
        let mut rest = word;
        while let Some((before, mention, after)) = next_mention(rest).filter(|_| !is_address) {
            quiet.extend([before, "@\u{2060}", mention.split_at(1).1]);
            rest = after;
        }
        quiet += rest;
    }
    quiet
}

/// Cuts `text` around the first `@name` in it, or around a last `@` that a name might follow.
fn next_mention(text: &str) -> Option<(&str, &str, &str)> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.match_indices('@').find_map(|(at, _)| {
        let (before, rest) = text.split_at(at);
        let after = rest.split_at(1).1.trim_start_matches(is_in_name);
        let mention = rest.split_at(rest.len() - after.len()).0;
        (!before.ends_with(is_in_name) && (mention.len() > 1 || after.is_empty()))
            .then_some((before, mention, after))
    })
}

#[derive(Default)]
struct Html {
    markup: String,
    entities: usize,
}

impl Html {
    fn piece(&mut self, &Piece { text, style }: &Piece) {
        let tags = [(style.bold, "b"), (style.italic, "i"), (style.struck, "s")];
        let emphasis: Vec<_> = tags.into_iter().filter_map(|(is_on, tag)| is_on.then_some(tag)).collect();
        match &style.kind {
            Kind::Marker | Kind::Address => self.text(text),
            Kind::Code => self.tagged(&["code"], text),
            Kind::Block(language) if language.is_empty() => self.tagged(&["pre"], text),
            Kind::Block(language) => self.within(&["pre"], |html| {
                html.markup += &format!("<code class=\"language-{language}\">");
                html.text(text);
                html.markup += "</code>";
            }),
            Kind::Link(url) => self.within(&emphasis, |html| {
                html.entities += 1;
                html.markup += &format!("<a href=\"{}\">", url.replace('&', "&amp;").replace('"', "%22"));
                html.text(text);
                html.markup += "</a>";
            }),
            // Telegram finds mentions in any text but code, and notifies the people named.
            Kind::Text => {
                let mut rest = text;
                while let Some((before, mention, after)) = next_mention(rest) {
                    self.tagged(&emphasis, before);
                    self.tagged(&["code"], mention);
                    rest = after;
                }
                self.tagged(&emphasis, rest);
            }
        }
    }

    fn tagged(&mut self, tags: &[&str], text: &str) {
        if !text.is_empty() {
            self.within(tags, |html| html.text(text));
        }
    }

    fn within(&mut self, tags: &[&str], content: impl FnOnce(&mut Self)) {
        self.entities += tags.len();
        self.markup.extend(tags.iter().flat_map(|tag| ["<", tag, ">"]));
        content(self);
        self.markup.extend(tags.iter().rev().flat_map(|tag| ["</", tag, ">"]));
    }

    fn text(&mut self, text: &str) {
        for c in text.chars() {
            match c {
                '<' => self.markup += "&lt;",
                '>' => self.markup += "&gt;",
                '&' => self.markup += "&amp;",
                _ => self.markup.push(c),
            }
        }
    }
}
