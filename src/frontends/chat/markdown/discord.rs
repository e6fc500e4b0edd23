//! Discord's Markdown. It is not CommonMark: emphasis ends at the first closing sign, inside code
//! too, so each stretch of a line opens and closes its own and none holds code or a link.

use super::document::{Kind, Piece, Style};
use super::{Dialect, units};

/// Shows as nothing, and keeps two signs from being read as one.
const GAP: char = '\u{200b}';

/// `None` if it is too long for one message.
pub fn write(pieces: &[Piece]) -> Option<String> {
    let mut message = Message::default();
    pieces.iter().for_each(|piece| message.piece(piece));
    (units(&message.markup) <= Dialect::Discord.limit()).then_some(message.markup)
}

/// `text` with a gap in whatever would read as a mention.
pub fn without_mentions(text: &str) -> String {
    text.replace("@everyone", "@\u{200b}everyone")
        .replace("@here", "@\u{200b}here")
        .replace("<@", "<\u{200b}@")
}

#[derive(Default)]
struct Message {
    markup: String,
    /// Whether the line has more than markers, spaces and digits, after which a sign begins a block.
    is_mid_line: bool,
    follows_sign: bool,
}

impl Message {
    fn piece(&mut self, &Piece { text, style }: &Piece) {
        match &style.kind {
            Kind::Text => self.lines(text, style, |message, line| message.prose(line, style)),
            Kind::Block(language) => {
                // Nothing escapes a fence inside a block.
                let mut text = text.to_owned();
                while text.contains("```") {
                    text = text.replace("```", "``\u{200b}`");
                }
                let block = format!("```{language}\n{text}\n```");
                self.lines(&block, style, |message, line| message.markup += line);
            }
            Kind::Marker => self.lines(text, style, |message, line| message.markup += line),
            Kind::Code if text.contains('`') => {
                let text = text.replace("``", "`\u{200b}`").replace("``", "`\u{200b}`");
                let pad = |is_needed| if is_needed { " " } else { "" };
                let (before, after) = (pad(text.starts_with('`')), pad(text.ends_with('`')));
                self.atom(&format!("``{before}{text}{after}``"), style);
            }
            Kind::Code => self.atom(&format!("`{text}`"), style),
            Kind::Link(url) => self.atom(&format!("[{text}](<{url}>)"), style),
            Kind::Address => self.atom(&format!("<{text}>"), style),
        }
    }

    fn lines(&mut self, text: &str, style: &Style, mut write: impl FnMut(&mut Self, &str)) {
        for line in text.split_inclusive('\n') {
            if style.quoted && (self.markup.is_empty() || self.markup.ends_with('\n')) {
                self.markup += "> ";
            }
            write(self, line.trim_end_matches('\n'));
            if line.ends_with('\n') {
                self.markup.push('\n');
                (self.is_mid_line, self.follows_sign) = (false, false);
            }
        }
    }

    fn atom(&mut self, markup: &str, style: &Style) {
        self.lines(markup, style, |message, line| {
            if line.starts_with('`') && message.markup.ends_with('`') {
                message.markup.push(GAP);
            }
            message.markup += line;
        });
        (self.is_mid_line, self.follows_sign) = (true, false);
    }

    fn prose(&mut self, line: &str, style: &Style) {
        let signs = [(style.struck, "~~"), (style.bold, "**"), (style.italic, "*")];
        let signs: Vec<_> = signs.into_iter().filter_map(|(is_on, sign)| is_on.then_some(sign)).collect();
        if signs.is_empty() || line.trim().is_empty() {
            return self.escaped(line);
        }
        // Emphasis neither begins nor ends with a space.
        let (before, rest) = line.split_at(line.len() - line.trim_start().len());
        let (words, after) = rest.split_at(rest.trim_end().len());
        self.escaped(before);
        self.markup.extend(self.follows_sign.then_some(GAP));
        self.markup.extend(signs.iter().copied());
        self.escaped(words);
        self.markup.extend(words.ends_with(['~', '*', '\\']).then_some(GAP));
        self.markup.extend(signs.iter().rev().copied());
        self.follows_sign = true;
        self.escaped(after);
    }

    fn escaped(&mut self, text: &str) {
        let text = without_mentions(text);
        for (at, c) in text.char_indices() {
            let rest = text.split_at(at + c.len_utf8()).1;
            let is_sign = match c {
                '\\' | '*' | '_' | '~' | '`' | '|' | '[' | '<' => true,
                '#' | '>' | '-' => !self.is_mid_line,
                '.' => !self.is_mid_line && !rest.starts_with(|c: char| c.is_ascii_digit()),
                // `steam://run` would be a link, and `:b:` an emoji.
                ':' => rest.starts_with('/') || is_shortcode(rest),
                _ => false,
            };
            self.markup.extend(is_sign.then_some('\\').into_iter().chain([c]));
            self.is_mid_line |= !c.is_whitespace() && !c.is_ascii_digit();
            self.follows_sign = false;
        }
    }
}

fn is_shortcode(after_colon: &str) -> bool {
    let rest = after_colon.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_+-".contains(c));
    rest.len() < after_colon.len() && rest.starts_with(':')
}
