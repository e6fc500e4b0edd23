//! Reducing a parsed page to what a reader sees, in forms that survive as Markdown.

use super::elements::{Elements, is_within};
use dom_query::{Document, Element, NodeRef, Selection};
use url::Url;

const UNSEEN: &str = "script style template svg canvas iframe object embed audio video select datalist \
    input noembed noframes link";

/// For all links together: each short relative link could otherwise grow by a long base URL.
const MAX_LINK_BYTES: usize = 8 << 20;

/// Returns the title.
pub(super) fn tidy(document: &Document, url: &Url) -> String {
    let all = Elements::of(document);
    // Stray markup in the head moves the title to the body.
    let title = all.named("title").find(|title| !is_within(*title, "svg")).map(|title| title.text());
    all.named("frameset").for_each(|frames| frames.rename("body"));
    let others = link_to_other_documents(document, &all);
    // In a list of tasks, the box is all that says which are done.
    let is_box = |input: &NodeRef| input.attr_or("type", "").eq_ignore_ascii_case("checkbox");
    for input in all.named("input").filter(|input| is_box(input) && input.has_attr("disabled")) {
        input.insert_before(&document.tree.new_text(if input.has_attr("checked") { "[x] " } else { "[ ] " }));
    }
    let strays = all.named("meta title").filter(|node| is_within(*node, "body"));
    all.named(UNSEEN).chain(strays).for_each(|node| node.remove_from_parent());
    for formula in all.named("math") {
        let tex = Selection::from(formula).select_single("annotation[encoding*=tex]").text();
        let source = formula.attr("alttext").or((!tex.is_empty()).then_some(tex));
        let code = document.tree.new_element("code");
        code.set_text(source.unwrap_or_else(|| formula.text()));
        formula.replace_with(&code);
    }
    all.named("xmp listing plaintext textarea").for_each(|block| block.rename("pre"));
    remove_hidden(document, &all);
    resolve_links(all.named("a img").chain(others), &all, url);
    all.named("pre xmp listing plaintext textarea").for_each(|block| flatten_code(&block));
    all.named("table").for_each(|table| unwrap_layout(&table));
    title.unwrap_or_default().into()
}

pub(super) fn breaks_line(tag: &str) -> bool {
    matches!(
        tag,
        "br" | "p"
            | "div"
            | "li"
            | "dt"
            | "dd"
            | "tr"
            | "pre"
            | "blockquote"
            | "section"
            | "title"
            | "h1"
            | "h2"
            | "h3"
            | "h4"
            | "h5"
            | "h6"
    )
}

/// Shows as links the places that a browser would load by itself: a refresh, or frames.
fn link_to_other_documents<'a>(document: &'a Document, all: &Elements) -> Vec<NodeRef<'a>> {
    let mut links = Vec::new();
    let Some(body) = document.body() else { return links };
    let refreshes = |meta: &NodeRef| meta.attr_or("http-equiv", "").eq_ignore_ascii_case("refresh");
    for node in all.named("meta").filter(refreshes).chain(all.named("frame")) {
        let refresh = node.attr("content").and_then(|content| {
            Some(("Moves on to this page", content.split_once('=')?.1.trim_matches([' ', '\'', '"']).into()))
        });
        let Some((label, target)) = refresh.or_else(|| Some(("Frame", node.attr("src")?))) else { continue };
        let (line, link) = (document.tree.new_element("p"), document.tree.new_element("a"));
        link.set_attr("href", &target);
        link.set_text(label);
        line.append_child(&link);
        body.append_child(&line);
        links.push(link);
    }
    links
}

fn is_hidden(element: &Element) -> bool {
    element.attrs.iter().any(|attribute| match &*attribute.name.local {
        "hidden" => true,
        "aria-hidden" => &*attribute.value == "true",
        "style" => {
            let style = attribute.value.to_ascii_lowercase().replace(": ", ":");
            style.contains("display:none") || style.contains("visibility:hidden")
        }
        _ => false,
    })
}

/// Keeps code samples on closed tabs, and the bulk of a page that waits for a script to reveal it.
fn remove_hidden(document: &Document, all: &Elements) {
    let hidden: Vec<_> = all.such_as(is_hidden).filter(|node| is_within(*node, "body")).collect();
    let Some(body) = document.body().filter(|_| !hidden.is_empty()) else { return };
    let page_chars = body.normalized_char_count();
    for node in hidden {
        let has_code = node.has_name("pre")
            || node.descendants_it().any(|node| node.has_name("pre") || node.has_name("code"));
        if has_code || node.normalized_char_count() * 3 > page_chars {
            node.remove_attrs(&["hidden", "aria-hidden", "style"]);
        } else {
            node.remove_from_parent();
        }
    }
}

/// Leaves each link and image with an absolute address, with `#` for this page, or with none.
fn resolve_links<'a>(links: impl Iterator<Item = NodeRef<'a>>, all: &Elements, url: &Url) {
    let base = all.named("base").find_map(|base| base.attr("href")).and_then(|base| url.join(&base).ok());
    let base = base
        .filter(|base| base.as_str().len() <= crate::tools::web::MAX_URL_BYTES)
        .unwrap_or_else(|| url.clone());
    all.named("base").for_each(|base| base.remove_from_parent());
    let mut bytes = 0;
    for node in links.filter(|node| node.has_attr("href") || node.has_name("img")) {
        let name = if node.has_name("a") { "href" } else { "src" };
        let target = node.attr("data-src").filter(|_| name == "src").or_else(|| node.attr(name));
        let target = target.filter(|_| bytes < MAX_LINK_BYTES).and_then(|target| base.join(&target).ok());
        // The extractor would put a lazy image's other addresses in its place.
        node.retain_attrs(&["alt", "class", "rel", "aria-label"]);
        let Some(target) =
            target.filter(|target| matches!(target.scheme(), "http" | "https" | "mailto" | "tel"))
        else {
            continue;
        };
        bytes += target.as_str().len();
        let is_anchor = target.fragment().is_some_and(|fragment| !fragment.starts_with(['/', '!']));
        if !(is_anchor && target[..url::Position::AfterQuery] == *url.as_str()) {
            node.set_attr(name, target.as_str());
        } else if matches!(node.text().trim(), "¶" | "§" | "#" | "🔗") {
            node.remove_from_parent();
        } else {
            node.set_attr(name, "#");
        }
    }
}

/// Makes a code block plain text. The extractor would take a highlighter's `comment` for a reader's.
fn flatten_code(block: &NodeRef) {
    let around = block.ancestors_it(Some(2));
    let language = [*block].into_iter().chain(block.first_element_child()).chain(around).find_map(|node| {
        let classes = node.class()?;
        let prefixes = ["language-", "lang-", "highlight-source-", "highlight-"];
        let mut names = classes
            .split_whitespace()
            .filter_map(|class| prefixes.iter().find_map(|prefix| class.strip_prefix(prefix)));
        let is_name = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "+#-".contains(c));
        names.find(is_name).filter(|name| !matches!(*name, "default" | "none")).map(str::to_owned)
    });
    let mut code = String::new();
    write_code(block, &mut code);
    block.set_text(code.trim_end());
    block.remove_all_attrs();
    if let Some(language) = language {
        block.set_attr("class", &format!("language-{language}"));
    }
}

pub(super) fn write_code(parent: &NodeRef, code: &mut String) {
    for node in parent.children_it(false) {
        let Some(tag) = node.node_name() else {
            code.push_str(&node.text());
            continue;
        };
        let is_gutter = node.has_class("linenos") || node.has_attr("data-nosnippet");
        if &*tag != "button" && !is_gutter {
            write_code(&node, code);
        }
        if &*tag == "br" || (breaks_line(&tag) && !code.is_empty() && !code.ends_with('\n')) {
            code.push('\n');
        }
    }
}

/// Turns a table that only arranges the page, or that a Markdown row cannot hold, into blocks.
fn unwrap_layout(table: &NodeRef) {
    let sections = table.element_children();
    let rows: Vec<_> =
        sections.iter().flat_map(NodeRef::element_children).filter(|row| row.has_name("tr")).collect();
    let is_layout = table.attr("role").is_some_and(|role| &*role == "presentation")
        || rows.iter().all(|row| row.element_children().len() < 2)
        || table
            .descendants_it()
            .any(|node| ["table", "pre", "h1", "h2"].iter().any(|tag| node.has_name(tag)));
    if is_layout {
        let cells = rows.iter().flat_map(NodeRef::element_children);
        for node in cells.chain(rows.iter().copied()).chain(sections).chain([*table]) {
            node.rename("div");
        }
    }
}
