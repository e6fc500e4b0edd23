//! HTML as Markdown, through `fetch_page`.

use super::greek;
use crate::support::fuzz::{damage, holds};
use crate::support::loopback::whole_response;
use crate::support::prelude::*;
use crate::support::workbench::Workbench;
use errand::config::Config;
use errand::tools::DynTool;
use errand::tools::web::{FetchPage, Web};
use proptest::prelude::*;
use proptest::sample::select;
use std::sync::{Arc, Mutex};

/// Elements whose text a reader sees, each with `@` for what it holds.
const SHOWN: &str = "<p>@</p> <div>@</div> <b>@</b> <em>@</em> <s>@</s> <sup>@</sup> <sub>@</sub> <h2>@</h2> \
    <code>@</code> <pre>@</pre> <blockquote>@</blockquote> <ul><li>@</ul> <ol\treversed\tstart=-2147483648><li>@<li></ol> \
    <ul>@</ul> <li>@</li> <dl><dt>@</dl> <a\thref=/a>@</a> <a\thref=#>@</a> <nav>@</nav> <span>@<br></span> <hr>@ \
    <table><tr><td\tcolspan=99999999999\trowspan=3>@<td>1<tr><td>2</table> <table><caption>@<tr><td>1<td>2</table> \
    <table><tr><th>@</table> <table>@</table> <details><summary>@</summary></details> <img\tsrc=a\talt=b>@";

fn page() -> impl Strategy<Value = String> {
    let text = prop_oneof![3 => "[α-ω]{1,5}", 1 => select(&[" ", "\n", "`", "|", "**", "&lt;"][..]).prop_map(String::from)];
    text.prop_recursive(6, 40, 4, |inner| {
        (select(Vec::from_iter(SHOWN.split(' '))), prop::collection::vec(inner, 1..4))
            .prop_map(|(element, inner)| element.replace('@', &inner.concat()))
    })
}

/// Gives `test` a way from HTML to what the model gets.
fn with_converter(test: impl FnOnce(&dyn Fn(Vec<u8>) -> Result<String, String>)) {
    let served = Arc::new(Mutex::new(Vec::new()));
    let body = served.clone();
    let pages =
        Pages::start(move |_| whole_response(200, "text/html; charset=utf-8", body.lock().unwrap().clone()));
    let tool = FetchPage(Web::new(&Config::parse(ALLOW_LOOPBACK, "".as_ref()).unwrap().network));
    let system = actix::System::new();
    let bench = system.block_on(async { Workbench::new() });
    test(&|html| {
        *served.lock().unwrap() = html;
        let output = system.block_on(tool.run(&json!({"url": pages.url("/"), "fresh": true}), &bench.cx));
        output.map_err(|error| error.0).and_then(|it| if it.is_error { Err(it.text) } else { Ok(it.text) })
    });
}

#[test]
fn every_word_of_a_page_is_there_once_however_its_elements_nest() {
    // Browsers too move what is misplaced in a table.
    let letters = |text: &str| {
        let mut letters = Vec::from_iter(greek(text).chars());
        letters.sort();
        letters
    };
    with_converter(|convert| {
        holds(150, page(), |html| {
            let markdown = convert(html.clone().into()).unwrap();
            assert_eq!(letters(&markdown), letters(&html), "{markdown}");
        })
    });
}

#[test]
fn a_damaged_page_is_read_or_called_binary() {
    const TAGS: &[&str] = &[
        "<",
        ">",
        "</",
        "<!--",
        "<main>",
        "<article>",
        "<math>",
        "<svg>",
        "<template>",
        "<frameset><frame src=a>",
        "<title>",
        "<body hidden>",
        "<p hidden>",
        "<select>",
        "<textarea>",
        "<base href=a:>",
        "</body>",
        "&#0;",
        "<meta http-equiv=refresh content=0;url=a>",
        "<input type=checkbox disabled>",
        "<math><math>",
    ];
    // A page with this much text goes to the extractor of articles.
    let article = "<p>A sentence, of the kind that articles have, and long enough to count.</p>".repeat(30);
    with_converter(|convert| {
        holds(100, (page(), damage(TAGS), prop::bool::weighted(0.3)), |(html, harm, is_long)| {
            let rest = if is_long { article.as_bytes() } else { &[] };
            if let Err(why) = convert([&harm.to_bytes(html), rest].concat()) {
                assert_has(why, &["binary"]);
            }
        })
    });
}
