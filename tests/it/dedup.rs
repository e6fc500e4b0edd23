//! A read that was already made in this run is not made again, unless its result may have changed.

use crate::support::prelude::*;

/// A daemon whose work directory holds `a.txt`, which says "alpha".
fn with_file(script: impl IntoIterator<Item = Reply>) -> (Errand, Model) {
    let (errand, model) = start(script);
    errand.write("a.txt", "alpha");
    (errand, model)
}

#[test]
fn an_equal_read_gets_a_note_within_a_round_and_across_rounds_but_not_across_runs() {
    let twice = call("read_files", r#"{"paths":["a.txt"],"limit":5}"#)
        .and_call("read_files", r#"{ "limit": 5, "paths": ["a.txt"] }"#);
    let args = json!({"paths": ["a.txt"], "limit": 5});
    let script =
        [twice, deferred("read_files", args.clone()), say("One."), call("read_files", args), say("Two.")];
    let (errand, model) = with_file(script);
    errand.send("first").done();
    assert_eq!(model.last().count("alpha"), 1);
    assert_has(model.last().result(), &["earlier"]);
    errand.send("second").done();
    assert_has(model.last().result(), &["alpha"]);
}

#[test]
fn an_edit_voids_the_reads_that_cover_its_path_and_no_others() {
    let list = || call("find_files", json!({"mode": "list"}));
    let script = [list().and_read("a.txt"), write("b.txt", "beta"), list().and_read("a.txt"), say("Done.")];
    let (errand, model) = with_file(script);
    errand.send_trusted("go").done();
    assert_has(model.last().results()[0], &["b.txt"]);
    assert_eq!(model.last().count("alpha"), 1);
}

#[test]
fn a_command_voids_every_read_even_when_size_and_time_are_kept() {
    let sly = shell("cp -p a.txt old; printf OMEGA > a.txt; touch -r old a.txt");
    let (errand, model) = with_file([read("a.txt"), sly, read("a.txt"), say("Done.")]);
    errand.send_trusted("go").done();
    assert_has(model.last().result(), &["OMEGA"]);
}

#[test]
fn a_change_from_outside_is_seen() {
    let hold = Hold::new();
    let look = || read("a.txt").and_call("find_files", json!({"mode": "search", "pattern": "omega|alpha"}));
    let (errand, model) = with_file([look(), look().held(&hold), say("Done.")]);
    errand.write("deep/down/b.txt", "beta");
    let mut events = errand.begin("go");
    model.request(1);
    errand.write("a.txt", "the user's own edit");
    errand.write("deep/down/b.txt", "omega");
    hold.release();
    events.run().done();
    assert_has(model.last().results()[0], &["the user's own edit"]);
    assert_has(model.last().results()[1], &["b.txt", "omega"]);
}

#[test]
fn commands_and_failed_reads_run_again() {
    let pages = Pages::start(|_| crate::support::loopback::whole_response(404, "text/plain", "Not here"));
    let round = || shell("echo once >> log").and_shell("echo once >> log").and_fetch(&pages.url("/"));
    let (errand, _model) = start_with(ALLOW_LOOPBACK, [round(), round(), say("Done.")]);
    errand.send_trusted("go").done();
    assert_eq!((errand.read("log").lines().count(), pages.hits().len()), (4, 2));
}

#[test]
fn a_page_is_cached_for_its_session_unless_asked_for_afresh() {
    let pages = Pages::plain();
    let url = pages.url("/news");
    let fresh = || call("fetch_page", json!({"url": url, "fresh": true}));
    let (errand, model) =
        start_with(ALLOW_LOOPBACK, [fetch(&url), fetch(&url), say("One."), fetch(&url), say("Two.")]);
    errand.send_trusted("first").done();
    errand.send_trusted("second").done();
    assert_has(model.last().result(), &["The page at /news"]);
    assert_eq!(pages.hits().len(), 1);

    model.then([
        fresh(),
        fresh(),
        say("Three."),
        fetch(&url).expecting(Change::NewConversation),
        say("Four."),
    ]);
    errand.send_trusted("third").done();
    assert_eq!(pages.hits().len(), 3);
    errand.send_with("fourth", json!({"session_id": "other", "permissions": "allow_all"})).done();
    assert_eq!(pages.hits().len(), 4);
}
