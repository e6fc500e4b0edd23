//! HTML as Markdown: parse within bounds, tidy, pick the article, write.

mod markdown;
mod parse;
mod tidy;

pub(super) use parse::declared_encoding;

use dom_query::{Document, NodeRef};
use dom_smoothie::{Config, Readability};
use parse::Stop;
use tokio_util::sync::CancellationToken;
use url::Url;

/// A page with less text than this is cheap to show whole.
const MIN_ARTICLE_CHARS: usize = 1500;

/// What surrounds a page's content.
const CHROME: &str = "nav, aside, footer, body > header, [role=navigation], [role=banner], [role=contentinfo], \
    [role=complementary]";

/// Adds to `notes` what the reader should know of the result.
pub(super) fn to_markdown(
    html: &str,
    url: &Url,
    notes: &mut Vec<String>,
    cancel: &CancellationToken,
) -> Result<String, String> {
    let budget = parse::Budget::new(cancel);
    let converted = parse::document(html, &budget).and_then(|document| convert(document, url, notes));
    let text = match converted {
        Err(Stop::TooComplex) => {
            notes.push(
                "The HTML is too large or too deeply nested to format, so this is only its text.".into(),
            );
            parse::bare_text(html, &budget)
        }
        other => other,
    };
    text.map_err(|_| "its HTML takes too long to parse".into())
}

fn convert(document: Document, url: &Url, notes: &mut Vec<String>) -> Result<String, Stop> {
    let title =
        crate::text::brief(&crate::secrets::mask(&document.select_single("head > title").text()), 300);
    tidy::tidy(&document, url);
    let content = article(&document).unwrap_or_else(|| whole_page(&document));
    drop(document);
    let text = markdown::write(&content).map_err(|_| Stop::TooComplex)?;
    if text.trim().is_empty() {
        notes.push("The page has no text. It may need JavaScript, which is not run.".into());
    }
    let first_line = text.lines().next().unwrap_or_default();
    let has_title = title.is_empty() || first_line.trim_start_matches(['#', ' ']) == title;
    Ok(if has_title { text } else { format!("# {title}\n\n{text}") })
}

/// The HTML of the page's article, if it has one that holds what matters.
fn article(document: &Document) -> Option<String> {
    let page = Substance::of(document.body()?);
    if page.chars < MIN_ARTICLE_CHARS {
        return None;
    }
    let config = Config { keep_classes: true, disable_json_ld: true, ..Config::default() };
    let mut reader = Readability::with_document(document.clone(), None, Some(config)).ok()?;
    let article = reader.parse().ok()?;
    let kept = Substance::of(*reader.doc.select_single("#readability-page-1").nodes().first()?);
    // The extractor is made for news. It takes much of a manual, an index or a thread for clutter.
    let is_whole = kept.chars * 3 >= page.chars * 2
        && kept.code_blocks >= page.code_blocks
        && kept.tables >= page.tables;
    let byline = article.byline.map(|byline| {
        let line = document.tree.new_element("p");
        line.set_text(byline);
        line.html().to_string()
    });
    is_whole.then(|| byline.unwrap_or_default() + &article.content)
}

/// The HTML of the whole page, with its main part first so that menus do not fill the first part.
fn whole_page(document: &Document) -> String {
    let Some(body) = document.body() else { return String::new() };
    let main = document.select_single("main, [role=main]");
    match main.nodes().first() {
        Some(main) if main.ancestors_it(None).any(|ancestor| ancestor.id == body.id) => {
            body.prepend_child(main)
        }
        _ => {}
    }
    body.inner_html().into()
}

/// How much content there is under a node, menus and footers aside.
#[derive(Default)]
struct Substance {
    chars: usize,
    code_blocks: usize,
    tables: usize,
}

impl Substance {
    fn of(root: NodeRef) -> Self {
        let chrome = dom_query::Matcher::new(CHROME).expect("the selector is valid");
        let mut substance = Self::default();
        let mut stack = vec![root];
        while let Some(node) = stack.pop() {
            if node.is_text() {
                substance.chars += node.text().chars().filter(|c| !c.is_whitespace()).count();
            } else if node.is_element() && !node.is_match(&chrome) {
                substance.code_blocks += usize::from(node.has_name("pre"));
                substance.tables += usize::from(node.has_name("table"));
                stack.extend(node.children_it(false));
            }
        }
        substance
    }
}
