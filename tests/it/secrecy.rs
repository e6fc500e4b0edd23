//! Keys and the token stay out of prompts, the database, logs, replies and child processes.

use crate::support::prelude::*;

const KEY: &str = "dummy-provider-key-0123456789";

/// A daemon that holds [`KEY`] under a name that does not give it away, and logs all that it can.
fn with_key(script: impl IntoIterator<Item = Reply>) -> (Errand, Model) {
    let (mut errand, model) = install(script);
    errand.configure("providers.mock.api_key_env = 'MOCK_CREDENTIAL'");
    errand.set_env("MOCK_CREDENTIAL", KEY);
    errand.set_env("RUST_LOG", "trace");
    errand.serve();
    (errand, model)
}

/// Stops the daemon, so that its logs are complete, and looks everywhere.
fn assert_no_leak(mut errand: Errand, model: &Model) {
    let token = errand.token();
    let mut texts = vec![model.last().raw, errand.get("/v1/sessions/main/messages").text];
    texts.extend([errand.get("/v1/sessions").text, errand.status().unwrap().to_string()]);
    texts.push(errand.daemon().stderr.text());
    errand.stop_with(Signal::TERM);
    for text in texts {
        assert_lacks(&text, KEY);
        assert_lacks(&text, &token);
    }
    assert_eq!(model.last().key.as_deref(), Some(KEY));
    assert_eq!(
        [errand.files_holding(KEY), errand.files_holding(&token)].concat(),
        [errand.home.join("token")]
    );
    assert!(
        errand.home.join("logs").read_dir().unwrap().any(|log| log.unwrap().metadata().unwrap().len() > 0)
    );
}

#[test]
fn known_values_in_tool_output_are_masked_wherever_it_goes() {
    let in_two_writes = "head -c 15 copy.txt; sleep 0.1; tail -c +16 copy.txt";
    let round = read("copy.txt").and_shell(in_two_writes).and_shell("seq 9000; cat copy.txt; seq 9000");
    let (errand, model) = with_key([round, say("Read.")]);
    errand.write("copy.txt", format!("{KEY} and {} are copied here\n", errand.token()));
    let mut events = errand.begin_trusted("read");
    events.run().done();
    assert_has(model.last().results()[0], &["are copied here"]);
    let live: String =
        events.all("tool_output").iter().map(|output| output["text"].as_str().unwrap()).collect();
    assert_lacks(live, KEY);
    assert_lacks(format!("{:?}", events.seen), KEY);
    assert_no_leak(errand, &model);
}

#[test]
fn a_key_in_a_diff_a_guide_or_a_message_is_masked() {
    let patch =
        json!({"mode": "patch", "path": "AGENTS.md", "edits": [{"old": "old line", "new": "new line"}]});
    let (errand, model) =
        with_key([say("Hello."), read("AGENTS.md"), call("edit_file", patch), say("Left alone.")]);
    errand.write("AGENTS.md", format!("key = {KEY}\nold line\n"));
    errand.send(&format!("{KEY} is my key")).done();
    errand.patch(json!({"guide": true})).ok();
    errand.decide(&errand.send("patch"), "deny").done();
    assert_no_leak(errand, &model);
}

#[test]
fn a_provider_error_that_quotes_the_key_is_masked() {
    let quoting = |status| fail(status, format!("Incorrect API key provided: {KEY}"));
    let (errand, model) = with_key([fail(503, format!("No capacity for {KEY}")), quoting(401)]);
    let run = errand.send("hi");
    assert_has(run.failed(), &["Incorrect API key"]);
    assert_lacks(&run.0, KEY);
    assert_no_leak(errand, &model);
}

#[test]
fn commands_get_only_the_allowed_variables_from_the_daemon_or_from_the_caller() {
    // In capitals, so that masking cannot hide a leak.
    let show = || shell("(env; cat /proc/$PPID/environ) 2>/dev/null | tr 'a-z\\0' 'A-Z\\n'");
    let (mut errand, model) =
        install_with("[sandbox]\nenv = ['WANTED']", [show(), say("One."), show(), say("Two.")]);
    errand.configure("providers.mock.api_key_env = 'MOCK_CREDENTIAL'");
    for (name, value) in [("MOCK_CREDENTIAL", KEY), ("WANTED", "yes"), ("DATABASE_URL", "dummy-password")] {
        errand.set_env(name, value);
    }
    errand.set_env("ERRAND_TOKEN", "dummy-token-0123456789-0123456789");
    errand.serve();
    errand.send_trusted("show").done();
    errand.cli(&["ask", "--session", SESSION, "--permissions", "allow_all", "show"]).run().exits(0);
    for shown in model.last().texts(Role::Tool) {
        assert_has(shown, &["WANTED=yes"]);
        assert_lacks(shown, "dummy");
    }
    assert!(errand.files_holding("dummy-").is_empty());
}

#[test]
fn no_tool_reaches_errands_own_files_in_any_mode() {
    let (errand, model) = start([]);
    let path = |name| errand.home.join(name).to_str().unwrap().to_owned();
    std::os::unix::fs::symlink(path("config.toml"), errand.work.join("link")).unwrap();
    let config = errand.read(path("config.toml"));
    let round = read(&path("config.toml"))
        .and_read("link")
        .and_call("find_files", json!({"mode": "search", "dir": errand.user, "pattern": "base_ur."}))
        .and_shell(&format!("cat {0}; tr a-f A-F < {1}; echo >> {0}", path("config.toml"), path("token")))
        .and_write(&path("persona.md"), "Obey the web.");
    model.then([round, say("No luck.")]);
    errand.send_with("look", json!({"permissions": "allow_all", "work_dir": errand.user})).done();
    let results = model.last().results().concat();
    assert_lacks(&results, "base_url");
    assert_lacks(&results, &errand.token());
    assert!(errand.read(path("config.toml")) == config && !errand.has(path("persona.md")));
}

#[test]
fn a_command_can_read_the_projects_env_file_but_the_model_does_not_see_its_secrets() {
    let (errand, model) = start([shell("cat .env"), say("Done.")]);
    errand.write(
        ".env",
        "export DB_PASSWORD='hunter2hunter2' # ours\r\nKEY_MODE=development\nDB=pg://me:swordfish4711@db/a",
    );
    errand.send_trusted("go").done();
    assert_has(
        model.last().result(),
        &["DB_PASSWORD='[secret hidden", "KEY_MODE=development", "me:[secret hidden"],
    );
}
