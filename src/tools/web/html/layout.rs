//! Markdown's white space. Spaces, breaks and opening marks wait for the next word, so that none is
//! doubled and an empty element leaves nothing behind.

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    #[default]
    None,
    Space,
    Line,
    Paragraph,
}

#[derive(Default)]
pub(super) struct Layout {
    text: String,
    gap: Gap,
    opening: String,
    margins: Vec<Margin>,
    /// Where the text begins that must stay on one line.
    one_line_from: Option<usize>,
    /// Where the last emphasis ended, and its mark.
    emphasis_end: (usize, &'static str),
}

/// What the lines of a list item or a quotation begin with.
struct Margin {
    first: Option<String>,
    rest: String,
}

impl Layout {
    pub fn finish(self) -> String {
        self.text
    }

    pub fn gap(&mut self, gap: Gap) {
        self.gap = self.gap.max(gap);
    }

    /// Two in a row leave an empty line.
    pub fn line_break(&mut self) {
        self.gap(if self.gap == Gap::Line { Gap::Paragraph } else { Gap::Line });
    }

    /// Takes back the empty line that a paragraph asks for.
    pub fn tighten(&mut self) {
        self.gap = Gap::Line;
    }

    pub fn is_on_one_line(&self) -> bool {
        self.one_line_from.is_some()
    }

    /// Whether what comes next would be joined to a word.
    pub fn is_in_word(&self) -> bool {
        self.gap == Gap::None && !self.text.is_empty()
    }

    /// Text whose runs of white space are one space each.
    pub fn words(&mut self, text: &str) {
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            if index > 0 {
                self.gap(Gap::Space);
            }
            if !word.is_empty() {
                self.put(word);
            }
        }
    }

    /// Lines as they are.
    pub fn lines(&mut self, text: &str) {
        if self.is_on_one_line() {
            return self.words(text);
        }
        for line in text.lines() {
            self.put(line);
            self.gap(Gap::Line);
        }
    }

    pub fn put(&mut self, text: &str) {
        let is_midline = self.one_line_from.is_some_and(|start| self.text.len() > start);
        match std::mem::take(&mut self.gap) {
            _ if self.text.is_empty() => self.begin_line(),
            Gap::None => {}
            Gap::Space => self.text.push(' '),
            _ if is_midline => self.text.push(' '),
            gap => {
                self.text.push('\n');
                if gap == Gap::Paragraph {
                    let begun = self.margins.iter().filter(|margin| margin.first.is_none());
                    self.text += begun.map(|margin| margin.rest.as_str()).collect::<String>().trim_end();
                    self.text.push('\n');
                }
                self.begin_line();
            }
        }
        self.text += &self.opening;
        self.opening.clear();
        self.text += text;
    }

    fn begin_line(&mut self) {
        for margin in &mut self.margins {
            self.text += margin.first.take().as_ref().unwrap_or(&margin.rest);
        }
    }

    /// Puts `open` before what `write` writes. Returns whether it wrote anything.
    pub fn after(&mut self, open: &str, write: impl FnOnce(&mut Self)) -> bool {
        let (written, waiting) = (self.text.len(), self.opening.len());
        self.opening += open;
        write(self);
        self.opening.truncate(waiting);
        self.text.len() > written
    }

    /// Editors cut a word into several emphasised runs, which are joined again.
    pub fn emphasised(&mut self, mark: &'static str, write: impl FnOnce(&mut Self)) {
        let goes_on =
            self.gap == Gap::None && self.opening.is_empty() && self.emphasis_end == (self.text.len(), mark);
        if goes_on {
            self.text.truncate(self.text.len() - mark.len());
            self.emphasis_end = Default::default();
        }
        if self.after(if goes_on { "" } else { mark }, write) || goes_on {
            self.close(mark);
            self.emphasis_end = (self.text.len(), mark);
        }
    }

    /// Follows the last word directly, before any gap that is waiting.
    pub fn close(&mut self, mark: &str) {
        self.text += mark;
    }

    pub fn on_one_line(&mut self, write: impl FnOnce(&mut Self)) {
        let outer = self.one_line_from;
        self.one_line_from.get_or_insert(self.text.len());
        write(self);
        self.one_line_from = outer;
    }

    pub fn indented(&mut self, first: String, rest: String, write: impl FnOnce(&mut Self)) {
        self.margins.push(Margin { first: Some(first), rest });
        write(self);
        self.margins.pop();
    }
}
