//! Writing a tidied page as Markdown that spends few tokens.
//!
//! A model reads this, not a renderer, so nothing is escaped: `max\_size` would be copied wrongly.
//! The converters that exist take only text, and parsing a page again costs as much as all the rest.

use super::layout::{Gap, Layout};
use dom_query::{NodeData, NodeRef};

/// Cells are stretched over columns and rows only this far to the right, since each span adds cells.
const MAX_SPANNED_COLUMNS: usize = 64;

pub(super) fn write(root: NodeRef) -> String {
    let mut out = Layout::default();
    children(root, &mut out);
    out.finish()
}

fn children(parent: NodeRef, out: &mut Layout) {
    parent.children_it(false).for_each(|child| any(child, out));
}

fn any(node: NodeRef, out: &mut Layout) {
    node.query(|inner| match &inner.data {
        NodeData::Text { contents } => out.words(contents),
        NodeData::Element(inner) => element(node, &inner.name.local, out),
        _ => {}
    });
}

fn element(node: NodeRef, tag: &str, out: &mut Layout) {
    let gap = if is_block(tag) { Gap::Paragraph } else { Gap::None };
    let is_sublist = is_list(node) && node.parent().is_some_and(|it| it.has_name("li") || is_list(it));
    out.gap(if is_sublist { Gap::Line } else { gap });
    match tag {
        "a" => link(node, out),
        "img" => image(node, out),
        "br" => out.line_break(),
        "b" | "strong" => out.emphasised("**", |out| children(node, out)),
        "i" | "em" => out.emphasised("*", |out| children(node, out)),
        // A struck-out price is not the price, and 10² is not 102. A footnote has its brackets.
        "del" | "s" | "strike" => out.emphasised("~~", |out| children(node, out)),
        "sup" if !is_footnote(node) => script(node, "^", out),
        "sub" if out.is_in_word() => script(node, "_", out),
        "code" if node.descendants_it().any(|inner| inner.has_name("pre")) => children(node, out),
        "code" => code_lines(node, out),
        "button" => {
            out.gap(Gap::Space);
            children(node, out);
            out.gap(Gap::Space);
        }
        "pre" if out.is_on_one_line() => code_span(&node.text(), out),
        "pre" => code_block(node, out),
        "table" => table(node, out),
        "li" if out.is_on_one_line() => marked(node, "- ", out),
        _ if out.is_on_one_line() => children(node, out),
        "hr" => out.put("---"),
        "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
            let level = tag.trim_start_matches('h').parse().unwrap_or(1);
            out.on_one_line(|out| marked(node, &format!("{} ", "#".repeat(level)), out));
        }
        "blockquote" => out.indented("> ".into(), "> ".into(), |out| children(node, out)),
        "ul" | "ol" | "menu" => list(node, out),
        "li" => item(node, "- ".into(), out),
        _ => children(node, out),
    }
    out.gap(gap);
}

fn is_block(tag: &str) -> bool {
    let others = "address article aside caption center details dialog dl fieldset figcaption figure footer \
        form header hr legend main menu nav ol search summary table td th ul";
    match tag {
        "a" | "b" | "br" | "code" | "span" => false,
        _ => super::tidy::breaks_line(tag) || others.split(' ').any(|other| other == tag),
    }
}

fn is_list(node: NodeRef) -> bool {
    node.has_name("ul") || node.has_name("ol")
}

fn is_footnote(node: NodeRef) -> bool {
    let is_link = |node: NodeRef| node.attr("href").is_some_and(|target| &*target != "#");
    node.text().trim_start().starts_with('[') || node.first_child().is_some_and(is_link)
}

fn marked(node: NodeRef, mark: &str, out: &mut Layout) {
    out.after(mark, |out| children(node, out));
}

/// Raised or lowered text. Brackets tell 2^(n+1) from 2^n+1, and log_(2)8 from log_28.
fn script(node: NodeRef, mark: &str, out: &mut Layout) {
    let (text, next) = (node.text(), node.next_sibling().filter(NodeRef::is_text).map(|next| next.text()));
    let has_parts = text.trim().chars().skip(1).any(|c| !c.is_alphanumeric());
    if !has_parts && !next.is_some_and(|next| next.starts_with(|c: char| c.is_ascii_alphanumeric())) {
        marked(node, mark, out);
    } else if out.after(&format!("{mark}("), |out| children(node, out)) {
        out.close(")");
    }
}

/// Drops tooltips, and links that have no label or lead to the same page.
fn link(node: NodeRef, out: &mut Layout) {
    let Some(target) = node.attr("href").filter(|target| &**target != "#") else {
        return children(node, out);
    };
    let label = |out: &mut Layout| out.words(node.attr_or("aria-label", "").trim());
    if out.after("[", |out| out.on_one_line(|out| children(node, out))) || out.after("[", label) {
        ["](", &target, ")"].into_iter().for_each(|part| out.close(part));
    }
}

/// An image with no description tells a reader nothing.
fn image(node: NodeRef, out: &mut Layout) {
    let describe = |out: &mut Layout| out.words(node.attr_or("alt", "").trim());
    match node.attr("src") {
        Some(source) if out.after("![", describe) => out.close(&format!("]({source})")),
        Some(_) => {}
        None => describe(out),
    }
}

/// A run of backticks that nothing in `code` can close.
fn fence(code: &str, least: usize) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn code_span(code: &str, out: &mut Layout) {
    let (fence, padding) = (fence(code, 1), if code.contains('`') { " " } else { "" });
    if out.after(&format!("{fence}{padding}"), |out| out.words(code)) {
        out.close(&format!("{padding}{fence}"));
    }
}

/// Inline code, a span for each line that `<br>` or a block makes.
fn code_lines(node: NodeRef, out: &mut Layout) {
    if !node.descendants_it().any(|inner| inner.node_name().is_some_and(|tag| super::tidy::breaks_line(&tag)))
    {
        return code_span(&node.text(), out);
    }
    let mut code = String::new();
    super::tidy::write_code(&node, &mut code);
    for line in code.lines() {
        code_span(line, out);
        out.gap(Gap::Line);
    }
}

fn code_block(node: NodeRef, out: &mut Layout) {
    let (code, class) = (node.text(), node.attr_or("class", ""));
    if !code.trim().is_empty() {
        let (fence, language) = (fence(&code, 3), class.strip_prefix("language-").unwrap_or_default());
        out.lines(&format!("{fence}{language}\n{code}\n{fence}"));
    }
}

fn list(node: NodeRef, out: &mut Layout) {
    let stated = |node: NodeRef, name| node.attr(name)?.trim().parse::<i32>().ok();
    let (step, first) = match node.has_attr("reversed") {
        true => (-1, node.children_it(false).filter(|child| child.has_name("li")).count() as i32),
        false => (1, 1),
    };
    let (mut number, mut is_first) = (stated(node, "start").unwrap_or(first), true);
    for child in node.children_it(false) {
        if is_list(child) && !is_first {
            // Editors put a sublist beside its item, and browsers indent it all the same.
            out.indented("  ".into(), "  ".into(), |out| any(child, out));
        } else if !child.has_name("li") {
            any(child, out);
        } else {
            if !std::mem::take(&mut is_first) {
                out.tighten();
            }
            number = stated(child, "value").unwrap_or(number);
            item(child, marker(node, number), out);
            number = number.saturating_add(step);
        }
    }
}

/// The text may speak of "item b".
fn marker(list: NodeRef, number: i32) -> String {
    match (str::as_bytes(&list.attr_or("type", "")), number) {
        _ if !list.has_name("ol") => "- ".into(),
        (&[first @ (b'a' | b'A')], 1..=26) => format!("{}. ", char::from(first + number as u8 - 1)),
        _ => format!("{number}. "),
    }
}

fn item(node: NodeRef, marker: String, out: &mut Layout) {
    let rest = " ".repeat(marker.len());
    out.indented(marker, rest, |out| children(node, out));
}

fn table(node: NodeRef, out: &mut Layout) {
    let text_of = |cell: NodeRef| {
        let mut line = Layout::default();
        line.on_one_line(|line| children(cell, line));
        line.finish()
    };
    let mut is_first = true;
    for section in node.element_children() {
        if section.has_name("caption") {
            out.words(&text_of(section));
            out.gap(Gap::Paragraph);
            continue;
        }
        let mut grid = Grid::default();
        for row in section.children_it(false).filter(|row| row.has_name("tr")) {
            let cells = grid.row(row, text_of);
            out.lines(&format!("| {} |", cells.join(" | ")));
            if std::mem::take(&mut is_first) {
                out.lines(&format!("|{}", "---|".repeat(cells.len())));
            }
        }
    }
}

/// Keeps cells in their columns. For each column, how many more rows a cell above covers.
#[derive(Default)]
struct Grid(Vec<usize>);

impl Grid {
    fn row(&mut self, row: NodeRef, text_of: impl Fn(NodeRef) -> String) -> Vec<String> {
        self.0.resize(MAX_SPANNED_COLUMNS, 0);
        let mut cells = Vec::new();
        for cell in row.children_it(false).filter(|cell| cell.has_name("td") || cell.has_name("th")) {
            while self.0.get(cells.len()).is_some_and(|&rows| rows > 0) {
                cells.push(String::new());
            }
            let span =
                |name| cell.attr(name).and_then(|span| span.trim().parse().ok()).unwrap_or(1usize).max(1);
            let start = cells.len();
            cells.push(text_of(cell).replace('|', "\\|"));
            for (column, covered) in self.0.iter_mut().enumerate().skip(start).take(span("colspan")) {
                *covered = span("rowspan");
                cells.resize(column + 1, String::new());
            }
        }
        self.0.iter_mut().for_each(|rows| *rows = rows.saturating_sub(1));
        cells
    }
}
