//! Writing tidied HTML as Markdown that spends few tokens.

use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{BulletListMarker, HrStyle, NestingDepthLimit, Options};
use htmd::{Element, HtmlToMarkdown};

/// Cells are stretched over columns and rows only this far to the right, since each span adds cells.
const MAX_SPANNED_COLUMNS: usize = 64;

/// Stands for a backslash that is no escape. The HTML parser lets no NUL through.
const BACKSLASH: &str = "\0";

pub(super) fn write(html: &str) -> std::io::Result<String> {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        hr_style: HrStyle::Dashes,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        bare_pre_as_code_block: true,
        // The extractor adds wrappers, and markup may parse differently the second time.
        nesting_depth_limit: NestingDepthLimit::Error(super::parse::MAX_DEPTH + 8),
        ..Options::default()
    };
    HtmlToMarkdown::builder()
        .options(options)
        .scripting_enabled(false)
        .add_handler(vec!["a"], link)
        .add_handler(vec!["img"], image)
        .add_handler(vec!["table"], table)
        .add_handler(vec!["sup", "del", "s", "strike"], marked)
        .add_handler(vec!["pre", "code"], code)
        .build()
        .convert(html)
        .map(|markdown| unescaped(&markdown))
}

/// A model reads this, not a renderer: `max\_size` and `\$5` would cost tokens and be copied wrongly.
fn unescaped(markdown: &str) -> String {
    let mut plain = String::with_capacity(markdown.len());
    let mut chars = markdown.chars();
    while let Some(c) = chars.next() {
        plain.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    plain.replace(BACKSLASH, "\\")
}

fn code(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    Some(handlers.fallback(element)?.content.replace('\\', BACKSLASH).into())
}

/// Drops tooltips, and links that have no label or lead to the same page.
fn link(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = handlers.walk_children(element.node, element.context).content;
    let Some(target) = attribute(element, "href").filter(|target| target != "#" && !element.context.literal)
    else {
        return Some(content.into());
    };
    let label = Some(one_line(&content)).filter(|label| !label.is_empty());
    let label = label.or_else(|| attribute(element, "aria-label"))?;
    let before = content.strip_suffix(content.trim_start()).unwrap_or_default();
    let after = content.strip_prefix(content.trim_end()).unwrap_or_default();
    Some(format!("{before}[{label}]({target}){after}").into())
}

/// An image with no description tells a reader nothing.
fn image(_: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let description = attribute(element, "alt")?;
    Some(match attribute(element, "src") {
        Some(source) => format!("![{description}]({source})").into(),
        None => description.into(),
    })
}

/// Marks what would be misread as plain text: 10² is not 102, and a struck-out price is not the price.
fn marked(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = handlers.walk_children(element.node, element.context).content;
    Some(match element.tag {
        _ if content.trim().is_empty() => content.into(),
        "sup" if content.starts_with(['[', '\\']) => content.into(),
        "sup" => format!("^{content}").into(),
        _ => format!("~~{content}~~").into(),
    })
}

/// htmd's own handler drops row headings and later header rows, and knows nothing of spans.
fn table(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let text_of = |node: &Node| one_line(&handlers.walk_children(node, Context::INLINE).content);
    let mut text = String::from("\n\n");
    let mut is_first = true;
    for section in element.node.children().iter() {
        if section.tag_name() == Some("caption") {
            text += &format!("{}\n\n", text_of(&section));
            continue;
        }
        let mut grid = Grid::default();
        for row in section.children().iter().filter(|row| row.tag_name() == Some("tr")) {
            let cells = grid.row(&row, text_of);
            text += &format!("| {} |\n", cells.join(" | "));
            if std::mem::take(&mut is_first) {
                text += &format!("|{}\n", "---|".repeat(cells.len()));
            }
        }
    }
    Some((text + "\n").into())
}

/// Keeps cells in their columns. For each column, how many more rows a cell above covers.
#[derive(Default)]
struct Grid(Vec<usize>);

impl Grid {
    fn row(&mut self, row: &Node, text_of: impl Fn(&Node) -> String) -> Vec<String> {
        self.0.resize(MAX_SPANNED_COLUMNS, 0);
        let mut cells = Vec::new();
        for cell in row.children().iter().filter(|cell| matches!(cell.tag_name(), Some("td" | "th"))) {
            while self.0.get(cells.len()).is_some_and(|&rows| rows > 0) {
                cells.push(String::new());
            }
            let span =
                |name| cell.attr(name).and_then(|span| span.trim().parse().ok()).unwrap_or(1usize).max(1);
            let start = cells.len();
            cells.push(text_of(&cell).replace('|', &format!("{BACKSLASH}|")));
            for (column, covered) in self.0.iter_mut().enumerate().skip(start).take(span("colspan")) {
                *covered = span("rowspan");
                cells.resize(column + 1, String::new());
            }
        }
        self.0.iter_mut().for_each(|rows| *rows = rows.saturating_sub(1));
        cells
    }
}

fn attribute(element: &Element, name: &str) -> Option<String> {
    Some(one_line(&element.node.attr(name)?).replace('\\', BACKSLASH)).filter(|value| !value.is_empty())
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
