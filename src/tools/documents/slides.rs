//! PowerPoint presentations: each slide's text, tables and speaker's notes.

use super::office::{Package, at, attribute, children, name, related};
use super::table;
use roxmltree::Node;

pub fn convert(package: &mut Package, main: &str) -> Result<String, String> {
    let targets = package.targets(main)?;
    let in_order = |root: Node| {
        let listed = root.descendants().filter(|node| name(node) == "sldId");
        listed.filter_map(|slide| related(slide, &targets).map(String::from)).collect::<Vec<_>>()
    };
    let mut text = String::new();
    for (number, slide) in (1..).zip(package.read(main, in_order)?.unwrap_or_default()) {
        let words = package.read(&slide, shapes)?.filter(|words| !words.is_empty());
        text += &format!("## Slide {number}\n{}", words.as_deref().unwrap_or("[No text on this slide.]\n"));
        for notes in package.relations(&slide)?.iter().filter(|relation| relation.kind == "notesSlide") {
            text.extend(
                package
                    .read(&notes.target, shapes)?
                    .filter(|notes| !notes.is_empty())
                    .map(|notes| format!("Notes: {notes}")),
            );
        }
    }
    Ok(text)
}

fn shapes(parent: Node) -> String {
    let is_slide_number = |shape: Node| {
        at(shape, &["nvSpPr", "nvPr", "ph"]).and_then(|holder| attribute(holder, "type")) == Some("sldNum")
    };
    let piece = |node: Node| match name(&node) {
        "tbl" => format!(
            "\n{}\n",
            table(
                &children(node, "tr")
                    .map(|row| children(row, "tc").map(shapes).collect())
                    .collect::<Vec<_>>()
            )
        ),
        "p" => {
            let runs = node.descendants().filter_map(|run| match name(&run) {
                "t" => run.text(),
                "br" => Some("\n"),
                _ => None,
            });
            Some(runs.collect::<String>())
                .filter(|line| !line.trim().is_empty())
                .map_or_else(String::new, |line| line + "\n")
        }
        "pic" => "[picture]\n".into(),
        "chart" => "[chart]\n".into(),
        "Fallback" => String::new(),
        "sp" if is_slide_number(node) => String::new(),
        _ => shapes(node),
    };
    parent.children().map(piece).collect()
}
