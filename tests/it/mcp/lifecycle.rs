//! Starting, sharing, restarting and ending servers.

use super::*;

#[test]
fn all_runs_share_one_instance_and_nothing_of_it_outlives_a_restart_or_the_daemon() {
    let (mut errand, model) = install([]);
    let mock = Mock::new(&errand, "box", json!({"stubborn": true}));
    let wrapper = [&["sh", "-c", r#"trap : TERM; "$@"; exit"#, "wrapper"], &mock.command()[..]].concat();
    errand.configure(&format!("[mcp.box]\ncommand = {}", json!(wrapper)));
    errand.serve();
    wait_until(&errand, "box", "ready");
    model.serve_many_conversations();
    for session in 0..20 {
        model.then([deferred("mcp__box__act", json!({})), say("Done.")]);
        errand.send_with("go", json!({"session_id": session.to_string(), "permissions": "allow_all"})).done();
    }
    let first = mock.processes();
    assert_eq!((mock.events("call").len(), first.len()), (20, 2));

    errand.cli(&["mcp", "restart"]).run().exits(0);
    let second = mock.processes();
    assert!(second.len() == 2 && second.iter().all(|pid| !first.contains(pid)), "{first:?}, then {second:?}");

    assert_eq!(errand.stop_with(Signal::TERM), Some(0));
    assert_eq!(mock.processes(), [""; 0]);
    let endings: Vec<_> =
        mock.events("").into_iter().filter(|event| event == "eof" || event == "term").collect();
    assert_eq!(endings, ["eof", "term", "eof", "term"]);
}

#[test]
fn a_server_that_is_slow_to_start_holds_up_only_calls_of_its_own_tools() {
    let (mut errand, model) = install([say("Hello.")]);
    let schema = json!({"type": "object", "required": ["n"]});
    let slow =
        Mock::configured(&mut errand, "box", json!({"tools": [{"name": "act", "inputSchema": schema}]}), "");
    Mock::configured(&mut errand, "quick", json!({}), "");
    slow.hold();
    errand.serve();
    assert_eq!(errand.send("hi").done(), "Hello.");
    assert_has(&model.last().last().text, &["mcp__box__*"]);
    assert_has(result_of(&errand, &model, "mcp__quick__act", json!({})), &["act got"]);

    let asked = model.requests().len();
    model.then([
        deferred("mcp__box__act", json!({})).and_call("mcp__box__act", json!({"n": 1})),
        say("Done."),
    ]);
    let mut events = errand.begin_trusted("go");
    model.request(asked);
    slow.release();
    events.run().done();
    assert_has(model.last().results().join("\n"), &["Invalid arguments", "required", "act got"]);
    assert_eq!(slow.events("call").len(), 1);
}

#[test]
fn the_ask_that_starts_the_daemon_knows_the_tools_from_last_time_and_its_call_waits() {
    let (mut errand, model, mock) = start_with_server(json!({"instructions": "Mind the gap."}), "");
    errand.stop_with(Signal::TERM);
    mock.hold();
    model.then([deferred("mcp__box__act", json!({})), say("Done.")]);
    let ask = errand.cli(&["ask", "--permissions", "allow_all", "go"]).spawn();
    let first = model.request(0);
    assert_has(first.system(), &["Mind the gap."]);
    assert_has(&first.last().text, &["mcp__box__act"]);
    mock.release();
    ask.finish().exits(0);
    assert_has(model.last().result(), &["act got"]);
}

#[test]
fn a_server_that_dies_while_idle_is_started_again() {
    let (errand, _model, mock) = start_with_server(json!({}), "");
    let pid = rustix::process::Pid::from_raw(mock.events("start")[0].parse().unwrap()).unwrap();
    rustix::process::kill_process(pid, Signal::KILL).unwrap();
    mock.wait_for("start", 2);
    wait_until(&errand, "box", "ready");
}

#[test]
fn status_says_what_is_wrong_with_each_server() {
    let (mut errand, model) = install([]);
    errand.configure(
        "[mcp.absent]\ncommand = ['no-such-program']
         [mcp.keyless]\ncommand = ['true', '{{secret:NOT_SET}}']
         [mcp.off]\ncommand = ['true']\ndisabled = true
         [mcp.quitter]\ncommand = ['sh', '-c', 'echo Set API_URL first >&2; exit 3']
         [mcp.silent]\ncommand = ['sleep', '600']\nstart_timeout_s = 0.1",
    );
    Mock::configured(&mut errand, "pager", json!({"endless_pages": true}), "");
    errand.serve();
    let expected: [(&str, &[&str]); 5] = [
        ("absent", &["no-such-program", "PATH"]),
        ("keyless", &["NOT_SET", "secret"]),
        ("quitter", &["exit status: 3", "Set API_URL first"]),
        ("silent", &["did not answer within 0.1 s"]),
        ("pager", &["500 pages"]),
    ];
    for (name, problem) in expected {
        assert_has(&wait_until(&errand, name, "failed")["problems"], problem);
    }
    assert_has(
        errand.cli(&["status"]).run().stdout,
        &["off: disabled", "Problem", "MCP server absent", "PATH"],
    );
    assert_has(result_of(&errand, &model, "mcp__absent__act", json!({})), &["no tool named"]);
}
