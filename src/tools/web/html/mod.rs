//! HTML as Markdown: parse within bounds, tidy, pick the article, write.

mod markdown;
mod parse;
mod tidy;

pub(super) use parse::declared_encoding;

use dom_query::{Document, Matcher, NodeRef};
use dom_smoothie::{Config, Readability};
use parse::{Budget, Stop};
use tokio_util::sync::CancellationToken;
use url::Url;

/// A page with less text than this is cheap to show whole.
const MIN_ARTICLE_CHARS: usize = 1500;

const MAIN: &str = "main, [role=main]";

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
    let budget = Budget::new(cancel);
    let converted =
        parse::document(html, &budget).and_then(|document| convert(document, url, notes, &budget));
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

fn convert(document: Document, url: &Url, notes: &mut Vec<String>, budget: &Budget) -> Result<String, Stop> {
    // Stray markup in the head moves the title to the body.
    let title = document.select_single("title:not(svg title)").text();
    let title = crate::text::brief(&crate::secrets::mask(&title), 300);
    tidy::tidy(&document, url);
    budget.check_cancel()?;
    let content = article(&document).unwrap_or_else(|| whole_page(&document));
    budget.check_cancel()?;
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
    // The extractor is made for news. In a manual it takes signatures and lists of links for clutter.
    if let [main] = document.select(MAIN).nodes()
        && page.code_blocks > 0
    {
        return Substance::of(*main).holds_most_of(&page).then(|| main.inner_html().into());
    }
    let config = Config { keep_classes: true, disable_json_ld: true, ..Config::default() };
    let mut reader = Readability::with_document(document.clone(), None, Some(config)).ok()?;
    let article = reader.parse().ok()?;
    let root = *reader.doc.select_single("#readability-page-1").nodes().first()?;
    // All of the article's links are content.
    root.rename("main");
    let byline = document.tree.new_element("p");
    byline.set_text(article.byline.unwrap_or_default());
    Substance::of(root).holds_most_of(&page).then(|| format!("{}{}", byline.html(), article.content))
}

/// The HTML of the whole page, with its main part first so that menus do not fill the first part.
fn whole_page(document: &Document) -> String {
    let Some(body) = document.body() else { return String::new() };
    let (main, articles) = (document.select_single(MAIN), document.select("article"));
    match main.nodes().first().or(articles.nodes().first().filter(|_| articles.length() == 1)) {
        Some(main) if main.ancestors_it(None).any(|ancestor| ancestor.id == body.id) => {
            body.prepend_child(main)
        }
        _ => {}
    }
    body.inner_html().into()
}

/// How much content there is under a node. Menus do not count, nor links outside the main part.
#[derive(Default)]
struct Substance {
    chars: usize,
    code_blocks: usize,
    tables: usize,
}

impl Substance {
    fn of(root: NodeRef) -> Self {
        let [chrome, main] = [CHROME, MAIN].map(|css| Matcher::new(css).expect("the selector is valid"));
        let mut substance = Self::default();
        let mut stack = vec![(root, false)];
        while let Some((node, is_in_main)) = stack.pop() {
            if node.is_text() {
                substance.chars += node.text().chars().filter(|c| !c.is_whitespace()).count();
            } else if node.is_element() && !node.is_match(&chrome) && (is_in_main || !node.has_attr("href")) {
                substance.code_blocks += usize::from(node.has_name("pre"));
                substance.tables += usize::from(node.has_name("table"));
                let is_in_main = is_in_main || node.is_match(&main);
                stack.extend(node.children_it(false).map(|child| (child, is_in_main)));
            }
        }
        substance
    }

    fn holds_most_of(&self, page: &Self) -> bool {
        self.chars * 3 >= page.chars * 2 && self.code_blocks >= page.code_blocks && self.tables >= page.tables
    }
}
