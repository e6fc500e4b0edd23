//! HTML as Markdown: parse within bounds, tidy, pick the article, write.

mod elements;
mod layout;
mod markdown;
mod parse;
mod tidy;

pub(super) use parse::declared_encoding;

use dom_query::{Document, Element, NodeData, NodeRef};
use dom_smoothie::{Config, Readability};
use elements::Elements;
use html5ever::local_name;
use parse::{Budget, Stop};
use tokio_util::sync::CancellationToken;
use url::Url;

/// A page with less text than this is cheap to show whole.
const MIN_ARTICLE_CHARS: usize = 1500;
const LONG_ARTICLE_CHARS: usize = 100_000;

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
            notes.push(format!(
                "The HTML is too large or too deeply nested to format (the limits are {} nodes and {} levels), \
                 so this is only its text.",
                parse::MAX_NODES,
                parse::MAX_DEPTH
            ));
            parse::bare_text(html, &budget)
        }
        other => other,
    };
    text.map_err(|_| format!("its HTML takes too long to parse (over {} s)", parse::PARSE_TIME.as_secs()))
}

fn convert(document: Document, url: &Url, notes: &mut Vec<String>, budget: &Budget) -> Result<String, Stop> {
    let title = crate::text::brief(&crate::secrets::mask(&tidy::tidy(&document, url)), 300);
    budget.check_cancel()?;
    let text = document.body().map_or_else(String::new, |body| {
        let all = Elements::of(&document);
        let parts =
            Parts { body, mains: all.such_as(is_main).collect(), articles: all.named("article").collect() };
        article(&document, &parts).unwrap_or_else(|| whole_page(&parts))
    });
    if text.is_empty() {
        notes.push("The page has no text. It may need JavaScript, which is not run.".into());
    }
    let first_line = text.lines().next().unwrap_or_default();
    let has_title = title.is_empty() || first_line.trim_start_matches(['#', ' ']) == title;
    Ok(if has_title { text } else { format!("# {title}\n\n{text}") })
}

/// Where a page itself says that its content is.
struct Parts<'a> {
    body: NodeRef<'a>,
    mains: Vec<NodeRef<'a>>,
    articles: Vec<NodeRef<'a>>,
}

/// The page's article, if it has one that holds what matters.
fn article(document: &Document, parts: &Parts) -> Option<String> {
    let page = Substance::of(parts.body);
    if page.chars < MIN_ARTICLE_CHARS {
        return None;
    }
    // The extractor is made for news. In a manual it takes signatures and lists of links for clutter.
    if let [main] = parts.mains[..]
        && page.code_blocks > 0
    {
        return Substance::of(main).holds_most_of(&page).then(|| markdown::write(main));
    }
    // In so long an article, what clutter there may be is not worth the extractor's time.
    if let [article] = parts.articles[..]
        && page.chars >= LONG_ARTICLE_CHARS
        && Substance::of(article).holds_most_of(&page)
    {
        return Some(markdown::write(article));
    }
    let config = Config { keep_classes: true, disable_json_ld: true, ..Config::default() };
    let mut reader = Readability::with_document(document.clone(), None, Some(config)).ok()?;
    let article = reader.parse().ok()?;
    let root = *reader.doc.select_single("#readability-page-1").nodes().first()?;
    // All of the article's links are content.
    root.rename("main");
    Substance::of(root).holds_most_of(&page).then(|| {
        let byline = reader.doc.tree.new_element("p");
        byline.set_text(article.byline.unwrap_or_default());
        root.prepend_child(&byline);
        markdown::write(root)
    })
}

/// The whole page, with its main part first so that menus do not fill the first part.
fn whole_page(Parts { body, mains, articles }: &Parts) -> String {
    let main = mains.first().or(articles.first().filter(|_| articles.len() == 1));
    if let Some(main) = main.filter(|main| main.ancestors_it(None).any(|ancestor| ancestor.id == body.id)) {
        body.prepend_child(main);
    }
    markdown::write(*body)
}

fn is_main(element: &Element) -> bool {
    element.name.local == local_name!("main") || element.attr_ref(local_name!("role")) == Some("main")
}

/// Whether it is of what surrounds a page's content.
fn is_chrome(node: NodeRef, element: &Element) -> bool {
    match &*element.name.local {
        "nav" | "aside" | "footer" => true,
        "header" if node.parent().is_some_and(|parent| parent.has_name("body")) => true,
        _ => matches!(
            element.attr_ref(local_name!("role")),
            Some("navigation" | "banner" | "contentinfo" | "complementary")
        ),
    }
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
        let mut substance = Self::default();
        substance.add(root, false);
        substance
    }

    fn add(&mut self, node: NodeRef, is_in_main: bool) {
        node.query(|inner| match &inner.data {
            NodeData::Text { contents } => {
                self.chars += contents.chars().filter(|c| !c.is_whitespace()).count()
            }
            NodeData::Element(element)
                if !is_chrome(node, element) && (is_in_main || !element.has_attr("href")) =>
            {
                self.code_blocks += usize::from(element.name.local == local_name!("pre"));
                self.tables += usize::from(element.name.local == local_name!("table"));
                let is_in_main = is_in_main || is_main(element);
                node.children_it(false).for_each(|child| self.add(child, is_in_main));
            }
            _ => {}
        });
    }

    fn holds_most_of(&self, page: &Self) -> bool {
        self.chars * 3 >= page.chars * 2 && self.code_blocks >= page.code_blocks && self.tables >= page.tables
    }
}
