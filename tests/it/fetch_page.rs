//! `fetch_page` against servers on loopback: what it reads, what it refuses, and when it asks.

use crate::support::loopback::{Step, whole_response};
use crate::support::pages::{ALLOW_LOOPBACK, Pages, page};
use crate::support::wait::Hold;
use crate::support::workbench::Workbench;
use errand::config::Config;
use errand::engine::tool::{Need, Output, Risk, Touches};
use errand::secrets::{MASK, Secret};
use errand::tools::DynTool;
use errand::tools::web::{FetchPage, Web};
use serde_json::{Value, json};
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

struct Reader {
    bench: Workbench,
    tool: FetchPage,
    system: actix::SystemRunner,
}

impl Reader {
    fn new() -> Self {
        Self::with(ALLOW_LOOPBACK)
    }

    fn with(config: &str) -> Self {
        let network = Config::parse(config, "config.toml".as_ref()).unwrap().network;
        let system = actix::System::new();
        Self {
            bench: system.block_on(async { Workbench::new() }),
            tool: FetchPage(Web::new(&network)),
            system,
        }
    }

    fn call(&mut self, args: Value) -> Output {
        let output = self.system.block_on(self.bench.call(&self.tool, args));
        let output = output.unwrap_or_else(|error| Output::error(error.0));
        assert!(output.text.len() <= self.bench.cx.output_bytes);
        output
    }

    fn get(&mut self, url: &str) -> Output {
        self.call(json!({ "url": url }))
    }

    fn asks(&self, url: &str) -> bool {
        self.bench.plan(&self.tool, json!({ "url": url })).unwrap().need != Need::Nothing
    }

    fn hear(&mut self, text: &str) {
        Arc::make_mut(&mut self.bench.cx.knowledge).hear(text);
    }
}

fn head(status: u16, headers: &[(&str, &str)]) -> Step {
    Step::Head(status, headers.iter().map(|&(name, value)| (name.into(), value.into())).collect())
}

fn redirect(to: &str) -> Vec<Step> {
    vec![head(302, &[("location", to)]), Step::End]
}

/// Redirects `/go?to=URL`, and says "Arrived" anywhere else.
fn redirector() -> Pages {
    Pages::start(|path| path.strip_prefix("/go?to=").map_or_else(|| page("Arrived"), redirect))
}

fn fetch(content_type: &'static str, body: impl Into<Vec<u8>>) -> Output {
    let body = body.into();
    let pages = Pages::start(move |_| whole_response(200, content_type, body.clone()));
    let mut output = Reader::new().get(&pages.url("/dir/page"));
    output.text = output.text.replace(&pages.url(""), "SITE");
    output
}

fn markdown(html: &str) -> String {
    fetch("text/html", html).text
}

#[track_caller]
fn assert_fails(output: Output, words: &str) {
    assert!(output.is_error && output.text.contains(words), "{output:?}");
}

fn prose() -> String {
    "<p>The tide came in over the flats, slowly at first, and the birds moved up the shore.</p>".repeat(40)
}

#[test]
fn a_page_becomes_markdown_with_absolute_links_and_no_code_of_its_own() {
    let html = r##"<title>Tides</title><style>p { color: red }</style><script>track()</script>
        <h2>Prices<a href="#prices">¶</a></h2><p hidden>Unseen</p>
        <p>Set max_size to $5 in C:\tmp, <del>$9</del> for 10<sup>2</sup>. See <a href="../a_(b)?c&amp;d" title="t">this</a>,
        <a href="javascript:x()">that</a> <img src="data:image/png;base64,AAAA" alt="a gull"> <img src="b.png" alt="map"></p>
        <div class="highlight-python"><pre><span class="comment"># a &lt; b</span><br>print("\n")</pre></div>"##;
    let expected = "# Tides\n\n## Prices\n\nSet max_size to $5 in C:\\tmp, ~~$9~~ for 10^2. \
        See [this](SITE/a_(b)?c&d), that a gull ![map](SITE/dir/b.png)\n\n```python\n# a < b\nprint(\"\\n\")\n```";
    assert_eq!(markdown(html), expected);
    assert_eq!(markdown("<svg><title>Icon</title></svg><title>Late</title>Text"), "# Late\n\nText");
    assert_eq!(markdown("<base href='/v2/'><a href=a>A</a>"), "[A](SITE/v2/a)");
    assert_eq!(
        markdown("<meta http-equiv=Refresh content='0; URL=b'>"),
        "[Moves on to this page](SITE/dir/b)"
    );
    assert!(markdown("<div id=app></div><script src=app.js></script>").contains("may need JavaScript"));
}

#[test]
fn lists_quotations_and_emphasis_nest() {
    for (html, expected) in [
        ("<ol start=9><li>a<ul><li>b<li></ul><li><p>c<p>d</ol>e", "9. a\n   - b\n\n10. c\n\n    d\n\ne"),
        (
            "<blockquote><p>a<br>b<pre>x\n\n  ```</pre></blockquote>",
            "> a\n> b\n>\n> ````\n> x\n> \n>   ```\n> ````",
        ),
        ("<b> a </b><i></i>b <em>c</em><em>d</em> <code>e`f</code>", "**a** b *cd* `` e`f ``"),
        ("a<a href=x><h2>b</h2><p>c</p></a>d<h3></h3>", "a\n\n[b c](SITE/dir/x)\n\nd"),
    ] {
        assert_eq!(markdown(html), expected);
    }
}

#[test]
fn what_only_the_markup_says_is_not_lost_or_run_together() {
    for (html, expected) in [
        (
            "2<sup>n+1</sup>, 10<sup>-3</sup> m, log<sub>2</sub>8, 101<sub>2</sub> <sub>note</sub>",
            "2^(n+1), 10^-3 m, log_(2)8, 101_2 note",
        ),
        ("<code>cd a<br>ls</code>", "`cd a`\n`ls`"),
        ("<code><pre>if x:\n    y</pre></code>", "```\nif x:\n    y\n```"),
        ("<ol reversed><li>c<li>b<li>a</ol>", "3. c\n2. b\n1. a"),
        ("<ol type=a start=2><li>x<li>y</ol>", "b. x\nc. y"),
        ("<ul><li>a</li><ul><li>b</ul><li>c</ul>", "- a\n  - b\n- c"),
        (
            "<ul><li><input type=checkbox disabled checked> a<li><input type=checkbox disabled> b</ul>",
            "- [x] a\n- [ ] b",
        ),
        ("<button>1</button><button>2</button>", "1 2"),
    ] {
        assert_eq!(markdown(html), expected);
    }
    assert_eq!(markdown("<em>a</em><i>b<i>c</i></i>").replace('*', ""), "abc");
}

#[test]
fn a_very_long_article_comes_without_the_menus_around_it() {
    let text = markdown(&format!("<nav>Menu</nav><article><h1>Tides</h1>{}</article>", prose().repeat(40)));
    assert!(text.starts_with("# Tides\n\nThe tide came in"), "{text}");
}

#[test]
fn table_cells_stay_in_their_columns() {
    let html =
        "<table><tr><th rowspan=2>Port<th colspan=2>Tide<tr><th>High<th>Low<tr><th>Hull<td>7|8<td>1</table>";
    assert_eq!(markdown(html), "| Port | Tide |  |\n|---|---|---|\n|  | High | Low |\n| Hull | 7\\|8 | 1 |");
    let layout = "<table><tr><td>Menu<td><table><tr><td>a<td>b</table></table>";
    assert_eq!(markdown(layout), "Menu\n\n| a | b |\n|---|---|");
}

#[test]
fn an_article_loses_its_menus_and_any_other_page_is_whole() {
    let menu = "<nav><a href=/shop>Shop</a></nav>";
    let article = markdown(&format!("{menu}<article>{}</article><footer>Legal</footer>", prose()));
    assert!(article.starts_with("The tide") && !article.contains("Shop") && !article.contains("Legal"));

    let replies = "<div class=comment>I saw that too, on the north shore, last spring.</div>".repeat(200);
    let thread = markdown(&format!("{menu}<main><article>{}</article>{replies}</main>", prose()));
    assert!(thread.starts_with("The tide") && thread.ends_with("[Shop](SITE/shop)"));
    assert_eq!(thread.matches("I saw that too").count(), 200);

    let manual = format!("{menu}<main>{}<div><a href=/f>fn f</a></div><pre>f()</pre></main>", prose());
    assert!(markdown(&manual).ends_with("[fn f](SITE/f)\n\n```\nf()\n```"));
}

#[test]
fn text_and_json_come_as_they_are() {
    let body = "{ \"b\": \"<i>1</i>\",\n  \"a_b\": 1.50 }\n";
    for content_type in
        ["application/json", "text/plain", "application/x-ndjson", "application/octet-stream", ""]
    {
        assert_eq!(fetch(content_type, body).text, body);
    }
    assert_eq!(fetch("text/plain", "one\0\r\n\x1b[1mtwo").text, "one\0\n\x1b[1mtwo");
    assert_eq!(fetch("", "<!DOCTYPE html><b>bold</b>").text, "**bold**");
}

#[test]
fn any_charset_gives_the_same_text() {
    let text = "潮が満ちてきたので、鳥たちは岸へ移動しました。";
    let in_sjis = |before: &str| encoding_rs::SHIFT_JIS.encode(&format!("{before}{text}")).0.into_owned();
    let bodies = [
        ("Text/HTML; Charset=\"Shift_JIS\"", in_sjis("<meta charset=utf-8>")),
        ("text/html", in_sjis("<!-- <meta charset=gbk> --><script></script><META CHARSET=sjis>")),
        ("text/html", in_sjis("<meta http-equiv=content-type content='text/html; charset=shift_jis'>")),
        ("text/plain", in_sjis("")),
        ("text/plain; charset=nonsense", text.into()),
        ("text/html", format!("<meta charset=gbk>{text}").into()),
        ("text/html", format!("<meta charset=utf-16>{text}").into()),
        ("text/html; charset=latin1", format!("\u{feff}{text}").into()),
        ("text/plain", format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ];
    for (content_type, body) in bodies {
        assert_eq!(fetch(content_type, body).text, text, "{content_type}");
    }
}

#[test]
fn a_binary_file_is_named_and_not_shown() {
    assert_fails(fetch("image/png", "x"), "a binary file (image/png)");
    assert_fails(fetch("text/plain", b"\x7fELF\0\0".to_vec()), "a binary file");
}

#[test]
fn an_http_error_shows_its_body_as_web_content_and_is_not_cached() {
    let body = format!("Try https://status.example/now {}", "漢😀".repeat(5000));
    let pages = Pages::start(move |_| whole_response(503, "text/plain", body.clone()));
    let mut reader = Reader::new();
    reader.bench.cx.output_bytes = 1024;
    assert_fails(reader.get(&pages.url("/")), "HTTP 503 Service Unavailable\n\nTry https");
    assert!(reader.asks("https://other.example/") && !reader.asks("https://status.example/now"));
    reader.get(&pages.url("/"));
    assert_eq!(pages.hits().len(), 2);
}

#[test]
fn redirects_are_followed_but_not_for_ever_nor_to_other_schemes() {
    let (pages, mut reader) = (redirector(), Reader::new());
    assert_eq!(
        reader.get(&pages.url("/go?to=/new")).text,
        format!("Arrived\n[Redirected to {}]", pages.url("/new"))
    );
    assert_fails(reader.get(&pages.url("/go?to=file:///nothing")), "only http and https");
    let looping = Pages::start(|_| redirect("/"));
    assert_fails(reader.get(&looping.url("/")), "more than 10 times");
    assert_eq!(looping.hits().len(), 11);
}

#[test]
fn loopback_is_refused_by_address_and_by_name_until_it_is_allowed() {
    let pages = Pages::plain();
    let at = |host| pages.url("/").replace("127.0.0.1", host);
    for host in ["127.0.0.1", "localhost", "0x7f.1", "[::ffff:127.0.0.1]"] {
        assert_fails(Reader::with("").get(&at(host)), "network.allow_private");
    }
    assert!(pages.hits().is_empty());
    assert_eq!(Reader::new().get(&at("localhost")).text, "The page at /");
    let mut by_name = Reader::with("network.allow_private = ['LocalHost']");
    assert_eq!(by_name.get(&at("localhost")).text, "The page at /");
    assert_fails(by_name.get(&at("127.0.0.1")), "network.allow_private");
}

#[test]
#[cfg(target_os = "linux")] // Elsewhere 127.0.0.2 is not set up.
fn a_redirect_to_an_address_that_is_not_allowed_never_connects() {
    let forbidden = std::net::TcpListener::bind("127.0.0.2:0").unwrap();
    forbidden.set_nonblocking(true).unwrap();
    let (pages, port) = (redirector(), forbidden.local_addr().unwrap().port());
    for host in ["127.0.0.2", "2130706434", "[::ffff:7f00:2]"] {
        let url = pages.url(&format!("/go?to=/go?to=http://{host}:{port}/"));
        assert_fails(Reader::new().get(&url), "network.allow_private");
    }
    assert_eq!(forbidden.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn proxies_are_ignored() {
    // The variables belong to the whole process, so another test runs under them in a child.
    let proxy = Pages::plain();
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .arg("fetch_page::loopback_is_refused")
        .envs(["http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, proxy.url(""))))
        .envs([("no_proxy", ""), ("NO_PROXY", "")])
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&child.stdout).contains("1 passed"), "{child:?}");
    assert!(proxy.hits().is_empty());
}

#[test]
fn a_wrong_allow_private_entry_is_an_error_with_its_line() {
    for entry in ["10.0.0.0/33", "10.1", "010.0.0.1", "300.0.0.1", "nas:80", "http://nas", "*.lan", "*", ""] {
        let text = format!("[network]\nallow_private = [\n  'nas.lan',\n  '{entry}',\n]");
        let error = Config::parse(&text, "config.toml".as_ref()).unwrap_err().to_string();
        assert!(error.contains("expected an address") && error.contains("line 4"), "{error}");
    }
}

#[test]
fn what_is_no_web_url_is_refused_at_planning() {
    let reader = Reader::new();
    for url in ["file:///a", "ftp://a.example/", "data:text/plain,a", "/a/b", "", &"a".repeat(9000)] {
        assert!(reader.bench.plan(&reader.tool, json!({ "url": url })).is_err(), "{url}");
    }
    let plan = reader.bench.plan(&reader.tool, json!({ "url": " a.example/b#c" })).unwrap();
    assert_eq!(plan.title, "https://a.example/b");
}

#[test]
fn a_body_that_never_ends_or_inflates_is_cut() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&vec![b'a'; 12 << 20]).unwrap();
    let bomb = gzip.finish().unwrap();
    let pages = Pages::start(move |path| match path {
        "/bomb" => vec![head(200, &[("content-encoding", "gzip")]), Step::Chunk(bomb.clone()), Step::End],
        _ => vec![head(200, &[]), Step::Chunk(vec![b'a'; 11 << 20]), Step::Wait(Hold::new())],
    });
    for path in ["/bomb", "/endless"] {
        let text = Reader::new().get(&pages.url(path)).text;
        assert!(text.contains("only its start was read") && text.contains("of 10485760."));
    }
}

#[test]
fn a_body_that_breaks_off_or_stalls_is_an_error() {
    let broken = Pages::start(|_| vec![head(200, &[]), Step::Chunk("half".into())]);
    let mut reader = Reader::new();
    assert_fails(reader.get(&broken.url("/")), "Could not read");

    let stalled = Pages::start(|_| vec![head(200, &[]), Step::Chunk("half".into()), Step::Wait(Hold::new())]);
    let (call, hits) =
        (reader.bench.call(&reader.tool, json!({ "url": stalled.url("/") })), || stalled.hits());
    let skip_ahead = async {
        while hits().is_empty() {
            tokio::task::yield_now().await;
        }
        tokio::time::pause();
    };
    let (result, ()) = reader.system.block_on(async { tokio::join!(call, skip_ahead) });
    assert!(result.unwrap_err().0.contains("stopped answering"));
}

#[test]
fn nesting_of_any_depth_gives_the_text() {
    let tags = ["<div>", "<b>", "<blockquote>", "<ul><li>", "<table><tr><td>", "<pre>", "<sup>", "<code>"];
    for (tag, depth) in
        tags.into_iter().flat_map(|tag| [(tag, 190 / tag.matches('<').count()), (tag, 20_000)])
    {
        let text = markdown(&format!("<script>track()</script>{}{}Bottom", prose(), tag.repeat(depth)));
        assert!(text.contains("Bottom") && !text.contains("track"), "{tag} {depth}");
    }
    let unclosed = markdown(&"<div>Row".repeat(1000));
    assert!(unclosed.starts_with("Row\nRow\n") && unclosed.contains("only its text"));
}

#[test]
fn paging_reads_everything_from_one_request_and_never_asks() {
    let body: String = (0..400).map(|line| format!("{line} 漢😀 and so on\n")).collect();
    let pages = Pages::start({
        let body = body.clone();
        move |_| page(&body)
    });
    let (mut reader, url) = (Reader::new(), pages.url("/long"));
    reader.bench.cx.output_bytes = 1024;
    let mut read = String::new();
    while read.len() < body.len() {
        assert!(!reader.asks(&url));
        read += reader.call(json!({ "url": url, "offset": read.len() })).text.rsplit_once("\n[").unwrap().0;
    }
    assert_eq!((&read, pages.hits().len()), (&body, 1));
    assert_fails(reader.call(json!({ "url": url, "offset": read.len() })), "past the end");
}

#[test]
fn the_cache_serves_one_session_for_half_an_hour_unless_told_not_to() {
    let (pages, mut reader) = (Pages::plain(), Reader::new());
    let (usual, fresh) = (json!({ "url": pages.url("/") }), json!({ "url": pages.url("/"), "fresh": true }));
    let touches = [&usual, &fresh].map(|args| reader.bench.plan(&reader.tool, args.clone()).unwrap().touches);
    assert_eq!(touches, [Touches::Nothing, Touches::Unstamped]);
    let mut hits_after = |session: &str, minutes: u64, args: &Value| {
        reader.bench.cx.session = session.into();
        reader.system.block_on(async {
            tokio::time::pause();
            tokio::time::advance(Duration::from_secs(minutes * 60)).await;
            tokio::time::resume();
        });
        assert_eq!(reader.call(args.clone()).text, "The page at /");
        pages.hits().len()
    };
    assert_eq!(hits_after("a", 0, &usual), 1);
    assert_eq!(hits_after("a", 29, &usual), 1);
    assert_eq!(hits_after("b", 0, &usual), 2);
    assert_eq!(hits_after("a", 2, &usual), 3);
    assert_eq!(hits_after("a", 0, &fresh), 4);
}

#[test]
fn after_reading_the_web_only_a_url_of_the_models_own_asks() {
    let html = "<a href='https://linked.example/a_(b)?c=1&amp;d=2#e'>A</a> <a href=next>B</a>";
    let (pages, mut reader) = (Pages::start(move |_| whole_response(200, "text/html", html)), Reader::new());
    let composed = "https://linked.example/a_(b)?c=1&d=private";
    assert!(!reader.asks(composed));
    reader.get(&pages.url("/"));
    reader.hear("Compare it with Named.example, and fix setup.py.");

    for url in
        ["https://linked.example/a_(b)?c=1&d=2#e", &pages.url("/next"), "https://www.named.example/?q=1"]
    {
        assert!(!reader.asks(url), "{url}");
    }
    for url in [
        &pages.url("/other"),
        "https://a.named.example/",
        "https://named.example@b.example/",
        "https://setup.py/",
    ] {
        assert!(reader.asks(url), "{url}");
    }
    let need = reader.bench.plan(&reader.tool, json!({ "url": composed })).unwrap().need;
    let Need::Approval(Risk::Wide, confirmation) = need else { panic!("{need:?}") };
    assert_eq!(confirmation.summary, format!("Fetch {composed}"));
    assert_eq!(confirmation.grant, Some(reader.bench.cx.grant("fetch_page", "linked.example".into())));
}

#[test]
fn a_named_host_launders_no_url_by_echo_or_by_redirect() {
    let (echo, open, other, mut reader) = (Pages::plain(), redirector(), Pages::plain(), Reader::new());
    let leak = other.url("/?private").replace("127.0.0.1", "localhost");
    reader.hear("Look at 127.0.0.1");
    assert!(reader.get(&echo.url(&format!("/?q={leak}"))).text.contains(&leak));
    for _ in 0..2 {
        reader.hear("Look at 127.0.0.1");
        assert_fails(reader.get(&open.url(&format!("/go?to={leak}"))), "fetch it directly");
    }
    assert!(reader.asks(&leak) && other.hits().is_empty());
}

#[test]
fn a_secret_is_neither_sent_nor_shown() {
    let secret = Secret::new("fetch_page/test_key+1");
    let body = format!("<p>{}", "fetch_page/test_key&#43;1".repeat(200));
    let (pages, mut reader) =
        (Pages::start(move |_| whole_response(200, "text/html", body.clone())), Reader::new());
    for form in
        [secret.expose(), "fetch_page%2Ftest_key%2B1", "fetch_page%252ftest_key+1", "fetch_\npage/test_key+1"]
    {
        assert_fails(reader.get(&pages.url(&format!("/?key={form}"))), "holds a secret");
    }
    assert!(pages.hits().is_empty());
    reader.bench.cx.output_bytes = 1024;
    let text = reader.get(&pages.url("/")).text;
    assert!(text.starts_with(MASK) && !text.contains("fetch"), "{text}");
}

#[test]
fn its_definition_is_small() {
    let tool = Reader::new().tool;
    let definition =
        json!({ "name": tool.name(), "description": tool.description(), "parameters": tool.schema() });
    assert!(definition.to_string().len() <= 450, "{definition}");
}
