//! `errand doctor`.

use super::*;

/// The messages of the findings of this check that are in this state.
fn found(report: &Value, check: &str, state: &str) -> String {
    let findings = report["findings"].as_array().unwrap().iter();
    let fitting = findings.filter(|finding| finding["check"] == check && finding["state"] == state);
    fitting.map(|finding| format!("{}\n", finding["message"].as_str().unwrap())).collect()
}

fn examine(errand: &Errand, code: i32) -> Value {
    let report = errand.cli(&["doctor", "--json"]).run().exits(code).json();
    assert_eq!(report["ok"], code == 0);
    report
}

#[test]
fn a_sound_installation_passes_without_a_model_call_and_a_warning_does_not_fail_it() {
    let (mut errand, _model) = install([]);
    let said = errand.cli(&["doctor"]).run().exits(0).stdout;
    assert_has(said, &["config", "database", "sandbox", "daemon", "answers", "mock/scripted", "No problems"]);
    errand.configure("sandbox.enabled = false");
    let report = examine(&errand, 0);
    assert_has(found(&report, "sandbox", "warning"), &["sandbox.enabled = false"]);
    assert_has(found(&report, "database", "ok"), &["intact"]);
}

#[test]
fn with_no_model_it_points_to_setup() {
    assert_has(found(&examine(&Errand::new(), 1), "models", "problem"), &["errand setup"]);
}

#[test]
fn keys_models_bots_and_servers_that_do_not_work_are_each_named() {
    let (mut errand, provider) = (Errand::new(), keyed_provider());
    for (name, variable) in [("good", "GOOD"), ("refused", "REFUSED"), ("keyless", "UNSET")] {
        errand.configure(&format!(
            "providers.{name} = {{ base_url = '{}/v1', api_key_env = '{variable}' }}\nmodels = [{{ name = '{name}/gone' }}]",
            provider.url
        ));
    }
    errand.configure(&format!(
        "telegram.api_url = '{}'\nmcp.files.command = ['no-such-program']",
        provider.url
    ));
    errand.set_env("GOOD", KEY);
    errand.set_env("REFUSED", "sk-a-wrong-key-0123456789");
    let report = examine(&errand, 1);
    assert_has(found(&report, "provider", "ok"), &["good", "GOOD"]);
    assert_has(found(&report, "provider", "problem"), &["keyless", "UNSET", "refused the key", "REFUSED"]);
    assert_has(found(&report, "models", "warning"), &["good/gone"]);
    assert_has(found(&report, "bot", "problem"), &["token is missing", "errand pair telegram"]);
    assert_has(found(&report, "mcp", "problem"), &["files", "no-such-program", "errand mcp restart files"]);
    assert_lacks(report, "0123456789");
}

#[test]
fn it_tells_all_that_keeps_the_daemon_from_starting() {
    let (mut errand, _model) = start([]);
    errand.stop_with(Signal::TERM);
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    errand.configure(&format!("server.listen = '{}'", taken.local_addr().unwrap()));
    assert_has(found(&examine(&errand, 1), "daemon", "problem"), &["listen", "[server]"]);

    vault(&errand).set("MINE", KEY).unwrap();
    std::fs::remove_file(errand.home.join("secret.key")).unwrap();
    damage_a_page(&errand.home.join("errand.db"));
    errand.configure("limits.max_tool_iteration = 3");
    let report = examine(&errand, 1);
    assert_has(found(&report, "config", "problem"), &["line", "max_tool_iterations"]);
    assert_has(found(&report, "database", "problem"), &["damaged", "errand restore"]);
    assert_has(found(&report, "secrets", "problem"), &["MINE", "secret.key"]);
    assert_has(found(&report, "daemon", "skipped"), &["bots"]);
}
