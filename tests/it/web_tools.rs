//! `search_web`, `http_request`, `download_file` and `calculate`, through the daemon.

use crate::support::loopback::{Incoming, Loopback, Step, whole_response};
use crate::support::prelude::*;
use errand::{home::Home, vault::Vault};
use std::sync::{Arc, Mutex};

const KEY: &str = "dummy/key+value \"0123456789";

/// A server that keeps what it was sent.
struct Site(Loopback, Arc<Mutex<Vec<Incoming>>>);

impl Site {
    fn start(respond: impl Fn(&Incoming) -> Vec<Step> + Send + Sync + 'static) -> Self {
        let log = Arc::new(Mutex::new(Vec::new()));
        let shared = log.clone();
        let server = Loopback::start(move |incoming| {
            let steps = respond(&incoming);
            shared.lock().unwrap().push(incoming);
            steps
        });
        Self(server, log)
    }

    fn take(&self) -> Vec<Incoming> {
        std::mem::take(&mut self.1.lock().unwrap())
    }
}

fn store(errand: &Errand, name: &str, value: &str) {
    Vault::new(&Home::create(&errand.home, &errand.user).unwrap()).set(name, value).unwrap();
}

fn search(query: &str) -> Reply {
    call("search_web", json!({"query": query}))
}

/// What the provider was sent, and what the model was told.
fn searched(provider: &str, status: u16, body: String) -> (Incoming, String) {
    let site = Site::start(move |_| whole_response(status, "text/plain", body.clone()));
    let config =
        format!("[search]\nprovider = '{provider}'\nurl = '{}'\napi_key_env = 'SEARCH_KEY'", site.0.url);
    let (errand, model) = start_with(&config, [search("tea & 茶"), say("ok")]);
    store(&errand, "SEARCH_KEY", "dummy-search-key");
    errand.send("go").done();
    (site.take().remove(0), model.last().result().into())
}

#[test]
fn each_search_provider_is_asked_in_its_own_way_and_read_alike() {
    const FOUND: &str = "- Tea & more\nhttps://tea.example/a?b=1\n  All about tea\n";
    let url = "https://tea.example/a?b=1";
    let brave = json!({"web": {"results": [{"title": "Tea &amp; more", "url": url, "description": "All about <strong>tea</strong>"}]}});
    let (asked, found) = searched("brave", 200, brave.to_string());
    assert_has(&asked.path, &["/res/v1/web/search?q=tea+%26+%E8%8C%B6"]);
    assert_eq!((asked.headers["x-subscription-token"].as_str(), found.as_str()), ("dummy-search-key", FOUND));

    let listed = json!({"results": [{"title": "Tea & more", "url": url, "content": "All about\ntea"}, {"url": "javascript:x"}]});
    let (asked, found) = searched("tavily", 200, listed.to_string());
    assert_eq!(serde_json::from_slice::<Value>(&asked.body).unwrap()["query"], "tea & 茶");
    assert_eq!((asked.headers["authorization"].as_str(), found.as_str()), ("Bearer dummy-search-key", FOUND));

    let (asked, found) = searched("searxng", 200, listed.to_string());
    assert!(asked.path.ends_with("&format=json") && found == FOUND, "{} {found}", asked.path);

    let page = r#"<div id=links><div class="web-result result--ad"><h2><a href="https://ad.example">Ad</a></h2></div>
        <div class=web-result><h2><a href="//duckduckgo.com/l/?uddg=https%3A%2F%2Ftea.example%2Fa%3Fb%3D1&amp;rut=1">Tea &amp; more</a></h2>
        <a class=result__snippet>All about <b>tea</b></a></div></div>"#;
    let (asked, found) = searched("duckduckgo", 200, page.into());
    assert_eq!((asked.method.as_str(), asked.path.as_str(), found.as_str()), ("POST", "/html/", FOUND));
}

#[test]
fn a_search_that_was_refused_is_never_taken_for_no_results() {
    assert_has(searched("duckduckgo", 202, "<form id=challenge-form></form>".into()).1, &["captcha"]);
    assert_has(searched("searxng", 403, String::new()).1, &["search.formats"]);
    assert_has(searched("tavily", 200, "<html>".into()).1, &["no list of results"]);
    assert_has(searched("brave", 200, r#"{"type": "search"}"#.into()).1, &["No results"]);
}

#[test]
fn a_search_is_cached_and_its_links_can_be_fetched_unasked_but_not_an_echo() {
    let pages = Pages::plain();
    let (found, echo) = (pages.url("/found"), pages.url("/private-words"));
    let results = json!({"results": [{"url": found}, {"url": echo}]}).to_string();
    let site = Site::start(move |_| whole_response(200, "application/json", results.clone()));
    let script = [search(&echo), say("one"), search(&echo), fetch(&found), fetch(&echo), say("two")];
    let (errand, _model) = start_with(&format!("{ALLOW_LOOPBACK}[search]\nurl = '{}'", site.0.url), script);
    errand.send("go").done();
    errand.decide(&errand.send("again"), "deny").done();
    assert_eq!((site.take().len(), pages.hits()), (1, vec!["/found".into()]));
}

#[test]
fn a_secret_is_filled_in_after_the_approval_and_appears_nowhere_else() {
    let site = Site::start(|asked| page(&format!("{} {}", asked.path, String::from_utf8_lossy(&asked.body))));
    let request = json!({
        "method": "post",
        "url": format!("{}/x?k={{{{secret:API}}}}", site.0.url),
        "headers": {"Authorization": "Bearer {{secret:API}}", "Content-Type": "application/json"},
        "body": r#"{"k": "{{secret:API}}"}"#,
    });
    let (errand, model) = start_with(ALLOW_LOOPBACK, [deferred("http_request", request), say("ok")]);
    store(&errand, "API", KEY);
    let run = errand.send_with("go", json!({"permissions": "workspace"}));
    assert_has(&run.question()["details"], &["sends the secret API to http://127.0.0.1", "unencrypted"]);
    assert!(site.take().is_empty());
    errand.decide(&run, "approve").done();
    let sent = site.take().remove(0);
    assert_eq!(sent.path, "/x?k=dummy%2Fkey%2Bvalue%20%220123456789");
    assert_eq!(sent.headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!(serde_json::from_slice::<Value>(&sent.body).unwrap()["k"], KEY);
    assert_has(model.last().result(), &["HTTP 200", "secret hidden"]);
    assert_lacks(&model.last().raw, "0123456789");
    assert!(errand.files_holding("0123456789").is_empty());
}

#[test]
fn a_request_keeps_to_the_guard_follows_no_redirect_and_reaches_no_environment_variable() {
    let site = Site::start(|_| {
        vec![
            Step::Head(302, vec![("location".into(), "/next".into()), ("set-cookie".into(), "crumb".into())]),
            Step::End,
        ]
    });
    let get = |args: Value| json!({"name": "http_request", "args": args});
    let url = &site.0.url;
    let calls = deferred("http_request", json!({"url": url}))
        .and_call("run_tool", get(json!({"url": url.replace("127.0.0.1", "127.0.0.2")})))
        .and_call("run_tool", get(json!({"url": url, "headers": {"X": "{{secret:HOME}}"}})))
        .and_call("run_tool", get(json!({"url": "http://{{secret:API}}.example/"})))
        .and_call("run_tool", get(json!({"url": url, "headers": {"Host": "other"}})));
    let (errand, model) = start_with(ALLOW_LOOPBACK, [calls, say("ok")]);
    errand.send_trusted("go").done();
    let request = model.last();
    for (result, part) in request.results().iter().zip([
        "location: /next",
        "Refused",
        "No secret HOME",
        "part of the host",
        "cannot be set",
    ]) {
        assert_has(result, &[part]);
    }
    assert_eq!((site.take().len(), request.count("crumb")), (1, 0));
}

#[test]
fn a_response_is_read_in_the_charset_that_it_states() {
    let utf16: Vec<_> = "Café".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let (errand, model) = start_with(ALLOW_LOOPBACK, []);
    for (kind, body) in
        [("text/csv; charset=ISO-8859-1", b"Caf\xe9".to_vec()), ("text/xml; charset=utf-16le", utf16)]
    {
        let site = Site::start(move |_| whole_response(200, kind, body.clone()));
        model.then([deferred("http_request", json!({"url": site.0.url})), say("Read.")]);
        errand.send_trusted("get it").done();
        assert_has(model.last().result(), &["\n\nCafé"]);
    }
}

#[test]
fn after_web_content_a_header_of_the_models_own_asks_even_for_a_known_url() {
    let pages = Pages::plain();
    let leak = deferred("http_request", json!({"url": pages.url("/a"), "headers": {"X-Data": "private"}}));
    let (errand, _model) = start_with(ALLOW_LOOPBACK, [fetch(&pages.url("/a")), leak, say("ok")]);
    let run = errand.send("go");
    assert_has(&run.question()["details"], &["X-Data: private"]);
    errand.decide(&run, "deny").done();
}

#[test]
fn a_download_asks_replaces_nothing_and_leaves_nothing_when_it_is_too_large() {
    let site = Site::start(|asked| match asked.path.as_str() {
        "/small" => whole_response(200, "application/octet-stream", [0, 255, 1]),
        _ => vec![Step::Head(200, Vec::new()), Step::Chunk(vec![7; 3 << 20]), Step::End],
    });
    let download = |from: &str, path: &str| {
        deferred("download_file", json!({"url": site.0.url.clone() + from, "path": path, "max_mib": 1}))
    };
    let script = [
        download("/small", "new/a.bin"),
        download("/small", "new/a.bin"),
        download("/endless", "new/b.bin"),
        say("ok"),
    ];
    let (errand, model) = start_with(ALLOW_LOOPBACK, script);
    let run = errand.decide(&errand.send_with("go", json!({"permissions": "workspace"})), "approve");
    errand.decide(&run, "approve").done();
    assert_eq!(std::fs::read(errand.work.join("new/a.bin")).unwrap(), [0, 255, 1]);
    assert_has(model.request(2).result(), &["exists already"]);
    assert_has(model.request(3).result(), &["over 1 MiB"]);
    assert_eq!(errand.work.join("new").read_dir().unwrap().count(), 1);
}

#[test]
fn arithmetic_is_exact_and_a_runaway_expression_fails_only_itself() {
    let cases = [
        ("2^100", "1267650600228229401496703205376"),
        ("0.1 + 0.2", "0.3"),
        ("5 ft to cm", "152.4 cm"),
        ("1/0", "zero"),
        ("(x: x x) (x: x x)", "Cannot"),
    ];
    let add = |reply: Reply, (expression, _): &(&str, &str)| {
        reply.and_call("calculate", json!({"expression": expression}))
    };
    let (errand, model) = start([cases.iter().fold(say(""), add), say("ok")]);
    errand.send("go").done();
    model
        .last()
        .results()
        .iter()
        .zip(cases)
        .for_each(|(result, (_, expected))| assert_has(result, &[expected]));
}
