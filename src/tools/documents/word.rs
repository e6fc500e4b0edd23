//! Word documents as Markdown, with tracked changes as if accepted.

use super::office::{Package, Targets, at, attribute, children, name, related};
use super::table;
use roxmltree::Node;
use std::collections::HashMap;

const LEVELS: usize = 9;

pub fn convert(package: &mut Package, main: &str) -> Result<String, String> {
    let relations = package.relations(main)?;
    let part = |kind: &str| {
        relations.iter().find(|relation| relation.kind == kind).map_or("", |relation| &relation.target)
    };
    let mut writer = Writer {
        styles: package.read(part("styles"), styles)?.unwrap_or_default(),
        lists: package.read(part("numbering"), lists)?.unwrap_or_default(),
        targets: Targets::default(),
    };
    let asides = ["header", "footer", "footnotes", "endnotes", "comments"];
    let asides =
        asides.iter().flat_map(|kind| relations.iter().filter(move |relation| relation.kind == *kind));
    let mut texts = Vec::new();
    for (label, part) in [(String::new(), main)]
        .into_iter()
        .chain(asides.map(|aside| (format!("[{}]\n", aside.kind), &*aside.target)))
    {
        writer.targets = package.targets(part)?;
        let text = package.read(part, |root| writer.blocks(root))?.filter(|text| !text.trim().is_empty());
        texts.extend(text.map(|text| label + &text).filter(|text| !texts.contains(text)));
    }
    Ok(texts.join("\n"))
}

fn value<'a>(node: Node<'a, '_>, path: &[&'static str]) -> Option<&'a str> {
    attribute(at(node, path)?, "val")
}

/// What a paragraph's properties, or its style's, make of it.
#[derive(Clone, Default)]
struct Look {
    heading: Option<usize>,
    /// A list, and the level in it.
    item: Option<(String, usize)>,
}

impl Look {
    fn of(node: Node) -> Self {
        let level =
            |path| value(node, path).and_then(|level| level.parse().ok()).filter(|level| *level < LEVELS);
        let list = value(node, &["pPr", "numPr", "numId"]);
        Self {
            heading: level(&["pPr", "outlineLvl"]),
            item: list.map(|list| (list.into(), level(&["pPr", "numPr", "ilvl"]).unwrap_or(0))),
        }
    }
}

/// Style ids are translated; the names of built-in styles are not.
fn styles(root: Node) -> HashMap<String, Look> {
    let style = |node: Node| {
        let (look, name) = (Look::of(node), value(node, &["name"]).unwrap_or_default().to_lowercase());
        let by_name =
            name.strip_prefix("heading ").and_then(|level| level.parse::<usize>().ok()?.checked_sub(1));
        Some((
            attribute(node, "styleId")?.into(),
            Look { heading: look.heading.or(by_name).or((name == "title").then_some(0)), ..look },
        ))
    };
    children(root, "style").filter_map(style).collect()
}

#[derive(Clone)]
struct Level {
    format: String,
    /// Such as `%1.%2)`.
    label: String,
    start: usize,
    seen: usize,
}

fn lists(root: Node) -> HashMap<String, Vec<Level>> {
    let level = |node: Node| Level {
        format: value(node, &["numFmt"]).unwrap_or("decimal").into(),
        label: value(node, &["lvlText"]).unwrap_or_default().into(),
        start: value(node, &["start"]).and_then(|start| start.parse::<u16>().ok()).unwrap_or(1).into(),
        seen: 0,
    };
    let shapes: HashMap<_, _> =
        children(root, "abstractNum").map(|shape| (attribute(shape, "abstractNumId"), shape)).collect();
    let list = |node: Node| {
        let shape = *shapes.get(&value(node, &["abstractNumId"]))?;
        let mut levels: Vec<_> = children(shape, "lvl").map(level).collect();
        // "Set numbering value" makes a list of the same shape that starts elsewhere.
        for change in children(node, "lvlOverride") {
            let place = attribute(change, "ilvl").and_then(|place| place.parse::<usize>().ok());
            let Some(changed) = place.and_then(|place| levels.get_mut(place)) else { continue };
            *changed = at(change, &["lvl"]).map_or_else(|| changed.clone(), level);
            let start = value(change, &["startOverride"]).and_then(|start| start.parse::<u16>().ok());
            changed.start = start.map_or(changed.start, Into::into);
        }
        Some((attribute(node, "numId")?.into(), levels))
    };
    children(root, "num").filter_map(list).collect()
}

impl Level {
    fn number(&self) -> String {
        const ROMAN: [&str; 10] = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"];
        let number = self.start + self.seen.saturating_sub(1);
        let text = match self.format.as_str() {
            "lowerLetter" | "upperLetter" if (1..=26).contains(&number) => {
                char::from(b'a' + number as u8 - 1).into()
            }
            "lowerRoman" | "upperRoman" if number < 40 => "x".repeat(number / 10) + ROMAN[number % 10],
            _ => number.to_string(),
        };
        if self.format.starts_with("upper") { text.to_uppercase() } else { text }
    }
}

struct Writer {
    styles: HashMap<String, Look>,
    lists: HashMap<String, Vec<Level>>,
    targets: Targets,
}

impl Writer {
    fn blocks(&mut self, parent: Node) -> String {
        let block = |node: Node| match name(&node) {
            "p" => self.paragraph(node),
            "tbl" => format!(
                "\n{}\n",
                table(&within(node, "tr").into_iter().map(|row| self.row(row)).collect::<Vec<_>>())
            ),
            "footnote" | "endnote" | "comment" => match self.blocks(node) {
                text if text.is_empty() => text,
                text => format!("[{} {}] {text}", name(&node), attribute(node, "id").unwrap_or_default()),
            },
            "del" | "moveFrom" | "Fallback" => String::new(),
            _ => self.blocks(node),
        };
        parent.children().map(block).collect()
    }

    fn row(&mut self, row: Node) -> Vec<String> {
        let mut cells = Vec::new();
        for cell in within(row, "tc") {
            let span =
                value(cell, &["tcPr", "gridSpan"]).and_then(|span| span.parse::<u8>().ok()).unwrap_or(1);
            cells.push(self.blocks(cell));
            cells.extend((1..span).map(|_| String::new()));
        }
        cells
    }

    fn paragraph(&mut self, node: Node) -> String {
        let own = Look::of(node);
        let style =
            value(node, &["pPr", "pStyle"]).and_then(|id| self.styles.get(id)).cloned().unwrap_or_default();
        let label =
            own.item.or(style.item).and_then(|(list, level)| self.label(&list, level)).unwrap_or_default();
        match (self.inline(node).trim(), own.heading.or(style.heading)) {
            ("", _) => String::new(),
            (text, Some(level)) => format!("{} {}{text}\n", "#".repeat(level.min(5) + 1), label.trim_start()),
            (text, None) => format!("{label}{text}\n"),
        }
    }

    /// The numbers are not in the text, yet the text refers to them.
    fn label(&mut self, list: &str, depth: usize) -> Option<String> {
        let levels = self.lists.get_mut(list)?;
        levels.get_mut(depth)?.seen += 1;
        levels.iter_mut().skip(depth + 1).for_each(|deeper| deeper.seen = 0);
        let label = match levels[depth].format.as_str() {
            "none" => return None,
            "bullet" => "-".into(),
            _ => (1..).zip(&*levels).fold(levels[depth].label.clone(), |label, (place, level)| {
                label.replace(&format!("%{place}"), &level.number())
            }),
        };
        Some(format!("{}{label} ", "  ".repeat(depth)))
    }

    fn inline(&mut self, parent: Node) -> String {
        let piece = |node: Node| match name(&node) {
            "t" => node.text().unwrap_or_default().into(),
            "tab" => "\t".into(),
            "br" | "cr" => "\n".into(),
            "noBreakHyphen" => "-".into(),
            "pPr" | "rPr" | "del" | "moveFrom" | "Fallback" => String::new(),
            "txbxContent" => format!("\n{}", self.blocks(node)),
            "blip" => "[picture]".into(),
            kind @ ("footnoteReference" | "endnoteReference" | "commentReference") => {
                format!(
                    "[{} {}]",
                    kind.trim_end_matches("Reference"),
                    attribute(node, "id").unwrap_or_default()
                )
            }
            "hyperlink" => match (self.inline(node), related(node, &self.targets)) {
                (text, Some(url)) if text != url => format!("[{text}]({url})"),
                (text, _) => text,
            },
            _ => self.inline(node),
        };
        parent.children().map(piece).collect()
    }
}

/// The nearest descendants of this name: rows and cells may be wrapped in content controls.
fn within<'a, 'i>(node: Node<'a, 'i>, wanted: &str) -> Vec<Node<'a, 'i>> {
    node.children()
        .flat_map(|child| if name(&child) == wanted { vec![child] } else { within(child, wanted) })
        .collect()
}
