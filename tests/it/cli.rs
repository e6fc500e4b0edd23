//! The command line, for scripts: output, exit codes, and starting and stopping the daemon.

use crate::support::prelude::*;

#[test]
fn ask_starts_a_daemon_that_stays_until_it_is_stopped() {
    let (errand, model) = install([say("One."), say("Two.").expecting(Change::NewConversation)]);
    errand.cli(&["status"]).run().exits(1);
    assert_eq!(errand.cli(&["ask", "first"]).run().exits(0).stdout, "One.\n");
    assert_has(&model.last().last().text, &[&format!("Work directory: {}", errand.work.display()), "first"]);

    let status = errand.status().unwrap();
    assert_eq!(
        (&status["version"], &status["home"]),
        (&json!(env!("CARGO_PKG_VERSION")), &json!(errand.home))
    );
    assert_has(&status["models"], &["mock/scripted"]);
    assert_has(
        errand.cli(&["status"]).run().exits(0).stdout,
        &[status["url"].as_str().unwrap(), "mock/scripted"],
    );
    errand.cli(&["ask", "second"]).run().exits(0);
    assert_eq!(errand.status().unwrap()["pid"], status["pid"]);

    errand.cli(&["stop"]).run().exits(0);
    errand.cli(&["status"]).run().exits(1);
    errand.cli(&["stop"]).run().exits(0);
}

#[test]
fn several_asks_at_once_share_one_daemon_even_after_a_kill() {
    let (mut errand, model) = start((0..4).map(|_| say("Hello.")));
    model.serve_many_conversations();
    errand.kill();
    for ask in [(); 4].map(|()| errand.cli(&["ask", "hi"]).spawn()) {
        assert_eq!(ask.finish().exits(0).stdout, "Hello.\n");
    }
}

#[test]
fn stdout_holds_the_answer_and_nothing_else() {
    let script = [say("Let me look.").and_read("a.txt"), say("Half an answer").cut(), say("It says alpha.")];
    let (errand, _model) = start(script);
    errand.write("a.txt", "alpha");
    let ask = errand.cli(&["ask", "read"]).run().exits(0);
    assert_eq!(ask.stdout, "It says alpha.\n");
    assert_has(ask.stderr, &["a.txt"]);
}

#[test]
fn piped_input_joins_the_task_or_is_the_task() {
    let (errand, model) = start([say("One."), say("Two.")]);
    model.serve_many_conversations();
    errand.cli(&["ask", "explain this"]).piping(b"error: caf\xe9 not found\n").run().exits(0);
    assert_has(&model.last().last().text, &["explain this", "error: caf", "not found"]);
    errand.cli(&["ask"]).piping("\u{feff}the whole task\r\n").run().exits(0);
    assert!(model.last().last().text.trim_end().ends_with("\nthe whole task"), "{:?}", model.last().last());
}

#[test]
fn session_model_and_json_options_do_what_they_say() {
    let other = Model::start([say("Two.")]);
    let (errand, _model) = start_with(&other.config("other"), [say("One.")]);
    errand.cli(&["ask", "--session", "notes", "first"]).run().exits(0);
    let ask =
        errand.cli(&["ask", "--session", "notes", "--model", "other/scripted", "--json", "second"]).run();
    let run = Run(ask.exits(0).json());
    assert_eq!((run.done(), &run["session_id"]), ("Two.", &json!("notes")));
    assert_eq!(run, errand.wait(run.id()));
    assert_eq!(other.last().texts(Role::Assistant), ["One."]);
}

#[test]
fn only_a_finished_task_exits_0() {
    let script = [fail(400, "Not today"), fail(400, "Not today"), read("a"), say("I ran out of rounds.")];
    let (errand, model) = start_with("[limits]\nmax_tool_iterations = 1", script);
    model.serve_many_conversations();
    let failed = errand.cli(&["ask", "hi"]).run().exits(1);
    assert_has(failed.stderr, &["Not today"]);
    assert_eq!(failed.stdout, "");
    Run(errand.cli(&["ask", "--json", "hi"]).run().exits(1).json()).failed();
    assert_eq!(errand.cli(&["ask", "hi"]).run().exits(1).stdout, "I ran out of rounds.\n");

    assert_has(
        errand.cli(&["ask", "--model", "nobody/nothing", "hi"]).run().exits(1).stderr,
        &["mock/scripted"],
    );
    assert_has(errand.cli(&["ask", "--permissions", "all", "hi"]).run().exits(2).stderr, &["allow_all"]);
    assert_ne!(errand.cli(&["ask"]).run().code, Some(0));
}

#[test]
fn with_no_terminal_a_question_exits_3_and_can_be_answered_later() {
    let name = deferred("ask_user", json!({"questions": [{"question": "What name?"}]}));
    let (errand, model) =
        start([write("a.txt", "a"), write("b.txt", "b"), name, shell("true"), shell("true"), say("Done.")]);
    let id = || errand.pending()[0]["id"].as_str().unwrap().to_owned();
    let ask = errand.cli(&["ask", "write"]).piping("y\nyes\n").run().exits(3);
    assert_has(ask.stdout + &ask.stderr, &[&id()]);
    assert!(!errand.has("a.txt"));
    assert_has(errand.cli(&["pending"]).run().exits(0).stdout, &[&id(), "a.txt"]);

    let first = id();
    errand.cli(&["pending", "approve", &first]).run().exits(3);
    errand.cli(&["pending", "approve", &first]).run().exits(1);
    errand.cli(&["pending", "deny", &id()]).run().exits(3);
    errand.cli(&["pending", "answer", &id(), "Ada"]).run().exits(3);
    assert_has(model.last().result(), &["Ada"]);
    assert_eq!(errand.cli(&["pending", "always", &id()]).run().exits(0).stdout, "Done.\n");
    assert!(errand.has("a.txt") && !errand.has("b.txt"));
}

#[test]
fn commands_get_the_callers_path_and_not_the_daemons() {
    use std::os::unix::fs::PermissionsExt;
    let (mut errand, model) = start([call("run_command", json!({"argv": ["venv-tool"]})), say("Done.")]);
    let tool = errand.write(".venv/bin/venv-tool", "#!/bin/sh\necho from the virtualenv");
    std::fs::set_permissions(&tool, PermissionsExt::from_mode(0o755)).unwrap();
    errand.set_env("PATH", &format!("{}:{}", tool.parent().unwrap().display(), errand.env["PATH"]));
    errand.cli(&["ask", "--permissions", "workspace", "go"]).run().exits(0);
    assert_has(model.last().result(), &["from the virtualenv"]);
}

#[test]
fn ask_restarts_a_daemon_that_is_killed_under_it_and_prints_the_answer_once() {
    let (mut errand, model) =
        start([say("Half an answer").held_midway(&Hold::new()), say("A whole answer.")]);
    let ask = errand.cli(&["ask", "hi"]).spawn();
    model.request(0);
    errand.kill();
    assert_eq!(ask.finish().exits(0).stdout, "A whole answer.\n");
}

#[test]
fn ask_outlasts_any_number_of_kills_while_its_run_gets_further() {
    const KILLS: usize = 11;
    let life = |number: usize| [read(&number.to_string()), say("Lost.").held(&Hold::new())];
    let (errand, model) = start((0..KILLS).flat_map(life).chain([say("Done.")]));
    let ask = errand.cli(&["ask", "hi"]).spawn();
    for number in 0..KILLS {
        model.request(2 * number + 1);
        let pid = poll("the daemon", || errand.status()?["pid"].as_i64());
        rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), Signal::KILL)
            .unwrap();
    }
    assert_eq!(ask.finish().exits(0).stdout, "Done.\n");
}

#[test]
fn with_no_model_it_says_how_to_add_one_and_then_an_exported_key_works() {
    let model = Model::start([say("Hello.")]);
    let mut errand = Errand::new();
    assert_has(errand.cli(&["ask", "hi"]).run().exits(1).stderr, &["OPENAI_API_KEY"]);
    errand.set_env("OPENAI_BASE_URL", &model.base_url());
    errand.set_env("OPENAI_API_KEY", "sk-dummy-key-0123456789");
    assert_eq!(errand.cli(&["ask", "hi"]).run().exits(0).stdout, "Hello.\n");
    assert_eq!(
        (model.last().model, model.last().key),
        ("scripted".into(), Some("sk-dummy-key-0123456789".into()))
    );
    assert_has(&errand.status().unwrap()["models"], &["scripted"]);
}

#[test]
fn with_no_model_it_says_so_and_then_a_configured_one_works() {
    let model = Model::start([say("Hello.")]);
    let mut errand = Errand::new();
    assert_has(errand.cli(&["ask", "hi"]).run().exits(1).stderr, &["config.toml"]);
    errand.configure(&model.config("mock"));
    assert_eq!(errand.cli(&["ask", "hi"]).run().exits(0).stdout, "Hello.\n");
}

#[test]
fn a_base_url_alone_is_enough_and_errand_model_overrides_the_choice() {
    let model = Model::start([say("Hello.")]);
    let mut errand = Errand::new();
    errand.set_env("OPENAI_BASE_URL", &model.base_url());
    errand.set_env("ERRAND_MODEL", "openai/chosen");
    errand.cli(&["ask", "hi"]).run().exits(0);
    assert_eq!((model.last().model, model.last().key), ("chosen".into(), None));
}

#[test]
fn a_home_with_a_path_too_long_for_a_socket_works() {
    let (mut errand, _model) = install([say("Hello.")]);
    errand.home = errand.user.join("a long name ".repeat(12));
    errand.set_env("ERRAND_HOME", errand.home.clone().to_str().unwrap());
    errand.configure("");
    assert_eq!(errand.cli(&["ask", "hi"]).run().exits(0).stdout, "Hello.\n");
}

#[test]
fn the_further_lines_of_a_detail_are_marked() {
    let (errand, model) = start_with(ALLOW_LOOPBACK, []);
    let request = json!({"method": "POST", "url": model.base_url(), "body": "a\nIn the sandbox."});
    model.then([deferred("http_request", request)]);
    errand.send("post it").question();
    assert_has(errand.cli(&["pending"]).run().exits(0).stdout, &["Body: a\n      : In the sandbox.\n"]);
}
