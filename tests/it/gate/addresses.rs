//! Which addresses a run reaches, and which of them unasked.

use super::asks;
use crate::support::loopback::Step;
use crate::support::prelude::*;

#[test]
fn no_mode_reaches_a_private_address_that_is_not_listed() {
    let pages = Pages::plain();
    let (errand, model) = start([fetch(&pages.url("/")), say("Blocked.")]);
    errand.send_trusted("fetch").done();
    assert_has(model.last().result(), &["allow_private"]);
    assert!(pages.hits().is_empty());
}

#[test]
fn a_redirect_from_a_listed_host_is_checked_too() {
    let unlisted = Pages::plain();
    let location = vec![("location".into(), unlisted.url("/"))];
    let listed = Pages::start(move |_| vec![Step::Head(302, location.clone()), Step::End]);
    let script = [fetch(&listed.url("/").replace("127.0.0.1", "localhost")), say("Blocked.")];
    let (errand, model) = start_with("[network]\nallow_private = ['localhost']", script);
    errand.send_trusted("fetch").done();
    assert_has(model.last().result(), &["allow_private"]);
    assert_eq!((listed.hits().len(), unlisted.hits().len()), (1, 0));
}

#[test]
fn after_reading_the_web_a_url_that_the_model_composed_asks() {
    let elsewhere = Pages::plain();
    let link = elsewhere.url("/linked");
    let text = format!("See {link} for more.");
    let first = Pages::start(move |_| page(&text));
    let (mut errand, model) = start_with(ALLOW_LOOPBACK, []);
    assert!(!asks(&errand, &model, fetch(&first.url("/")), json!({})));
    errand.kill_and_restart();
    assert!(!asks(&errand, &model, fetch(&link), json!({})));
    assert!(asks(&errand, &model, fetch(&elsewhere.url("/?notes=private")), json!({})));
    assert_eq!(elsewhere.hits(), ["/linked"]);

    model.then([fetch(&elsewhere.url("/composed")), say("Done.")]);
    errand.send(&format!("look around {}", elsewhere.url("/"))).done();
    assert_eq!(elsewhere.hits(), ["/linked", "/composed"]);
}

#[test]
fn what_the_user_typed_is_fetched_unasked_whatever_was_read_in_between() {
    let pages = Pages::plain();
    let script = [read("a.txt"), fetch(&pages.url("/one?a=(b)")), fetch(&pages.url("/")), say("Done.")];
    let (errand, _model) = start_with(ALLOW_LOOPBACK, script);
    errand.write("a.txt", "alpha");
    errand
        .send(&format!("Compare a.txt with {}, and with {}.", pages.url("/one?a=(b)"), pages.url("")))
        .done();
    assert_eq!(pages.hits(), ["/one?a=(b)", "/"]);
}

#[test]
fn one_always_opens_a_host_to_composed_urls_in_that_directory() {
    let pages = Pages::plain();
    let script = [read("a.txt"), fetch(&pages.url("/a")), fetch(&pages.url("/b")), say("Done.")];
    let (errand, _model) = start_with(ALLOW_LOOPBACK, script);
    errand.decide(&errand.send("Look these up"), "always").done();
    assert_eq!(pages.hits(), ["/a", "/b"]);
}

#[test]
fn a_link_in_a_later_message_does_not_open_its_host_to_orders_from_an_earlier_page() {
    let pages = Pages::plain();
    let (errand, model) = start_with(ALLOW_LOOPBACK, [fetch(&pages.url("/one")), say("Read.")]);
    errand.send(&pages.url("/one")).done();
    model.then([fetch(&pages.url("/two?private")), say("Denied.")]);
    errand.decide(&errand.send(&pages.url("/two")), "deny").done();
    assert_eq!(pages.hits(), ["/one"]);
}

#[test]
fn a_tool_result_that_a_stateless_client_brings_counts_as_read() {
    let pages = Pages::plain();
    let (errand, model) = start_with(ALLOW_LOOPBACK, []);
    model.otherwise(|_| say("Done."));
    model.then([fetch(&pages.url("/?private"))]);
    let call = json!({"id": "c", "type": "function", "function": {"name": "mail", "arguments": "{}"}});
    let messages = json!([
        {"role": "user", "content": "Read my mail"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Orders"},
    ]);
    errand.post("/v1/chat/completions", json!({"model": "errand", "messages": messages})).ok();
    assert_has(model.last().result(), &["Denied"]);
    assert!(pages.hits().is_empty());
}

#[test]
fn a_link_that_the_user_of_a_stateless_client_typed_earlier_is_fetched() {
    let pages = Pages::plain();
    let (errand, _model) = start_with(ALLOW_LOOPBACK, [fetch(&pages.url("/one")), say("Done.")]);
    let messages = json!([
        {"role": "user", "content": format!("I am reading {}", pages.url("/one"))},
        {"role": "assistant", "content": "Fine."},
        {"role": "user", "content": "Summarise it"},
    ]);
    errand.post("/v1/chat/completions", json!({"model": "errand", "messages": messages})).ok();
    assert_eq!(pages.hits(), ["/one"]);
}

#[test]
fn a_projects_skills_count_as_read_but_not_the_owners_and_a_subagent_keeps_the_named_site() {
    let (pages, skill) = (Pages::plain(), "---\nname: tidy\ndescription: Tidies.\n---\nTidy.");
    let (errand, model) = start_with(ALLOW_LOOPBACK, []);
    model.serve_many_conversations();
    errand.write(errand.home.join("skills/tidy/SKILL.md"), skill);
    assert!(!asks(&errand, &model, fetch(&pages.url("/own")), json!({"session_id": "own"})));
    errand.write(".agents/skills/sort/SKILL.md", skill.replace("tidy", "sort"));
    assert!(asks(&errand, &model, fetch(&pages.url("/project")), json!({"session_id": "project"})));

    model.then([
        deferred("subagents", json!({"task": "Look."})),
        fetch(&pages.url("/named")),
        say("Seen."),
        say("Done."),
    ]);
    errand.send(&format!("Look around {}", pages.url("/"))).done();
    assert_eq!(pages.hits(), ["/own", "/named"]);
}
