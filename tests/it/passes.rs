//! Tool dispatch: pre-flight checks, order and parallelism, timeouts, and what is stored.

use crate::support::loopback::Step;
use crate::support::prelude::*;
use std::sync::Arc;

#[test]
fn a_call_that_fails_validation_gets_the_error_and_the_schema_and_nobody_is_asked() {
    let round = call("edit_file", json!({"mode": "append", "path": "a.txt", "content": "a"}))
        .and_call("run_command", json!({"argv": "touch a.txt"}))
        .and_call("run_tool", json!({"name": "write_todo", "args": {"items": [{"text": "Plan"}]}}))
        .and_call("read_files", json!({"paths": ["b.txt"], "lines": 3}))
        .and_read("b.txt");
    let (errand, model) = start([round, say("Oops.")]);
    errand.write("b.txt", "beta");
    errand.send("go").done();
    let request = model.last();
    let results = request.results();
    assert_has(results[0], &["mode", "\"properties\"", "\"edits\""]);
    assert_has(results[1], &["argv", "\"properties\"", "\"write_paths\""]);
    assert_has(results[2], &["status", "\"properties\"", "in_progress"]);
    assert_has(results[3], &["lines", "\"properties\""]);
    assert_has(results[4], &["beta"]);
    assert!(!errand.has("a.txt"));
}

#[test]
fn broken_calls_get_an_error_each_and_leave_a_history_that_providers_take() {
    let round = call("read_files", "{\"paths\": [")
        .and_call("read_files", "[1, 2]")
        .and_call("read_file", json!({"paths": ["a"]}))
        .and_call("run_tool", json!({"name": "no_such_tool", "args": {}}))
        .and_call("run_tool", json!({"args": {}}))
        .and_call("multi_tool_use.parallel", "{}");
    let (mut errand, model) = start([round, say("Oops."), say("Fine.")]);
    let mut events = errand.begin("go");
    events.run().done();
    assert_eq!(events.all("tool_result").iter().filter(|result| result["is_error"] == true).count(), 6);
    let request = model.last();
    for (result, word) in
        request.results().into_iter().zip(["JSON", "object", "read_files", "no_such_tool", "name"])
    {
        assert_has(result, &[word]);
    }
    errand.kill_and_restart();
    errand.send("hello?").done();
}

#[test]
fn a_null_stands_for_an_argument_left_out() {
    let (errand, model) = start([call("read_files", json!({"paths": ["a"], "offset": null})), say("Read.")]);
    errand.write("a", "alpha");
    errand.send("read").done();
    assert_has(model.last().result(), &["alpha"]);
}

#[test]
fn a_read_listed_after_an_edit_sees_the_edit() {
    let round = read("a").and_write("a", "second").and_read("a").and_shell("echo third > a").and_read("a");
    let (errand, model) = start([round, say("Done.")]);
    errand.write("a", "first");
    errand.send_trusted("go").done();
    let request = model.last();
    for (at, text) in [(0, "first"), (2, "second"), (4, "third")] {
        assert_has(request.results()[at], &[text]);
    }
}

/// Pages `/0`, `/1` and so on, each held until released, and a round that fetches them all.
fn held_pages(count: usize) -> (Pages, Arc<Vec<Hold>>, Reply) {
    let holds = Arc::new((0..count).map(|_| Hold::new()).collect::<Vec<_>>());
    let shared = holds.clone();
    let pages = Pages::start(move |path| {
        let hold = shared[path.trim_start_matches('/').parse::<usize>().unwrap()].clone();
        [Step::Wait(hold)].into_iter().chain(page(&format!("The page at {path}"))).collect()
    });
    let round = (0..count).fold(say(""), |round, at| round.and_fetch(&pages.url(&format!("/{at}"))));
    (pages, holds, round)
}

#[test]
fn reads_run_at_once_and_their_results_keep_call_order() {
    let (pages, holds, round) = held_pages(3);
    let (errand, model) = start_with(ALLOW_LOOPBACK, [round, say("Done.")]);
    let mut events = errand.begin_trusted("fetch");
    pages.wait_for_hits(3);
    holds.iter().rev().for_each(Hold::release);
    events.run().done();
    assert_has(model.last().results().concat(), &["at /0", "at /1", "at /2"]);
}

#[test]
fn no_more_calls_run_at_once_than_the_limit() {
    let (pages, holds, round) = held_pages(3);
    let config = format!("{ALLOW_LOOPBACK}[limits]\nmax_parallel_tools = 2");
    let (errand, _model) = start_with(&config, [round, say("Done.")]);
    let mut events = errand.begin_trusted("fetch");
    pages.wait_for_hits(2);
    errand.get("/v1/sessions/main/messages").ok();
    assert_eq!(pages.hits().len(), 2);
    holds[1].release();
    pages.wait_for_hits(3);
    holds.iter().for_each(Hold::release);
    events.run().done();
}

#[test]
fn a_call_that_hangs_times_out_and_the_run_goes_on() {
    let (_pages, _holds, round) = held_pages(1);
    let config = format!("{ALLOW_LOOPBACK}[limits]\ntool_timeout_s = 0.2");
    let (errand, model) = start_with(&config, [round, say("Too slow.")]);
    errand.send_trusted("fetch").done();
    assert_has(model.last().result(), &["timed out"]);
}

#[test]
fn a_command_neither_outlasts_its_limit_nor_waits_for_what_it_left_behind() {
    let stuck = json!({"argv": ["sh", "-c", "sleep 300 | cat"], "timeout_s": 1});
    let (errand, model) =
        start([shell("sleep 300 & echo o''k; cat").and_call("run_command", stuck), say("Done.")]);
    errand.send_trusted("go").done();
    assert_has(model.last().results()[0], &["ok"]);
    assert_has(model.last().results()[1], &["timed out"]);
}

#[test]
fn cd_is_refused_with_a_way_round() {
    let (errand, model) = start([call("run_command", json!({"argv": ["cd", "src"]})), say("Oh.")]);
    errand.send("go").done();
    assert_has(model.last().result(), &["sh", "-c", "cd "]);
}

#[test]
fn long_output_is_cut_once_and_the_whole_can_be_paged_unasked() {
    let (mut errand, model) = start([shell("seq -f 'line %g.' 10000")]);
    let home = errand.home.to_str().unwrap().to_owned();
    model.then([computed(move |request| {
        let path = regex::Regex::new(&format!(r"{}[\w/.-]*\w", regex::escape(&home))).unwrap();
        let path = path.find(request.result()).expect("the note names a file").as_str();
        call("read_files", json!({"paths": [path], "offset": 4990, "limit": 20}))
    })]);
    model.then(["a", "b", "c", "d"].map(read).into_iter().chain([say("Done."), say("Fine.")]));
    errand.decide(&errand.send("count"), "approve").done();
    let request = model.request(1);
    assert!(request.result().len() <= 32768 + 512, "{}", request.result().len());
    assert_has(request.result(), &["line 1.", "line 10000."]);
    assert_lacks(request.result(), "line 5000.");
    assert_has(model.request(2).result(), &["line 5000."]);

    errand.configure("limits.tool_output_bytes = 2000");
    errand.kill_and_restart();
    errand.send("hello?").done();
    assert_eq!(model.last().texts(Role::Tool)[0], request.result());
}

#[test]
fn images_follow_the_rounds_results_as_one_user_message() {
    let (mut errand, model) =
        start([read("a.png").and_read("b.txt").and_read("c.png"), say("Seen."), say("Fine.")]);
    image::RgbImage::new(8, 8).save(errand.work.join("a.png")).unwrap();
    image::RgbImage::new(9, 9).save(errand.work.join("c.png")).unwrap();
    errand.write("b.txt", "beta");
    errand.send("look").done();
    use Role::*;
    assert_eq!(model.last().roles(), [System, User, Assistant, Tool, Tool, Tool, User]);
    let images = model.last().last().images.clone();
    assert_eq!(images.iter().filter(|image| image.starts_with("data:image/png;base64,")).count(), 2);

    errand.kill_and_restart();
    errand.send("hello?").done();
    assert_eq!(model.last().messages[6].images, images);
}
