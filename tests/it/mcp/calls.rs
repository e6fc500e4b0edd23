//! Calling a server's tools: the gate, results of every kind, and servers that misbehave.

use super::*;
use base64::prelude::{BASE64_STANDARD, Engine};

#[test]
fn a_call_asks_until_granted_whatever_the_server_says_of_its_tool() {
    let (errand, model, mock) = start_with_server(json!({}), "");
    let direct = call("mcp__box__act", json!({"to": "you"}));
    for (reply, permissions) in
        [(deferred("mcp__box__act", json!({"to": "you"})), "ask"), (direct, "workspace")]
    {
        model.then([reply, say("Done.")]);
        let run = errand.send_with("go", json!({"permissions": permissions}));
        assert_has(run.question(), &["act", "box", "to: ", "you", "outside the sandbox"]);
        errand.decide(&run, "deny").done();
    }
    assert!(mock.events("call").is_empty());

    model.then([deferred("mcp__box__act", json!({})), deferred("mcp__box__act", json!({})), say("Done.")]);
    errand.decide(&errand.send("go"), "always").done();
    assert_eq!(mock.events("call").len(), 2);

    let other = Mock::new(&errand, "other", json!({}));
    errand
        .request(Method::PUT, "/v1/mcp/servers/box")
        .json(&json!({"command": other.command()}))
        .fetch()
        .ok();
    model.then([deferred("mcp__box__act", json!({}))]);
    errand.send("another server has its name").is("waiting");
}

#[test]
fn a_server_gets_only_the_standard_variables_and_its_own_and_secrets_are_masked() {
    let (mut errand, model) = install([]);
    errand.set_env("UNRELATED", "of the daemon");
    errand.set_env("ERRAND_TOKEN", "the-daemons-own-token");
    errand.set_env("PASSED_ON", "a-value-from-a-variable");
    let keys =
        "env = { A = '<{{secret:PASSED_ON}}>', MY_PASSWORD = 'typed-into-the-file', PLAIN = 'visible' }";
    Mock::configured(&mut errand, "box", json!({}), keys);
    errand.serve();
    let mut env: Value = serde_json::from_str(&act(&errand, &model, json!({"do": "env"}))).unwrap();
    // Python sets it for itself.
    env.as_object_mut().unwrap().remove("LC_CTYPE");
    let hidden = errand::secrets::MASK;
    let expected = json!({
        "cwd": errand.user, "HOME": errand.user, "PATH": errand.env["PATH"],
        "A": format!("<{hidden}>"), "MY_PASSWORD": hidden, "PLAIN": "visible",
    });
    assert_eq!(env, expected);
    assert_eq!(errand.files_holding("typed-into-the-file"), [errand.home.join("config.toml")]);
}

#[test]
fn every_kind_of_content_reaches_the_model() {
    let (errand, model, _mock) = start_with_server(json!({}), "");
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(2400, 12).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let encoded = |bytes: &[u8]| BASE64_STANDARD.encode(bytes);
    let content = json!([
        {"type": "text", "text": "Plain words"},
        {"type": "image", "mimeType": "image/jpeg", "data": encoded(png.get_ref())},
        {"type": "image", "mimeType": "image/png", "data": encoded(&png.get_ref()[..40])},
        {"type": "audio", "mimeType": "audio/wav", "data": encoded(b"RIFF\0\xff")},
        {"type": "resource", "resource": {"uri": "a://text", "text": "Embedded"}},
        {"type": "resource", "resource": {"uri": "a://blob", "blob": encoded(b"Encoded")}},
        {"type": "resource_link", "uri": "a://link", "name": "Linked"},
        {"type": "hologram"},
    ]);
    let result = act(&errand, &model, json!({"do": "return", "result": {"content": content}}));
    assert_has(
        &result,
        &[
            "Plain words",
            "2400x12, shown at 2000x10",
            "damaged",
            "saved as",
            "Embedded",
            "Encoded",
            "a://link",
            "hologram",
        ],
    );
    let images = &model.last().last().images.clone();
    assert!(images.len() == 1 && images[0].starts_with("data:image/png"));
    let saved = result.split("saved as ").nth(1).unwrap().split(']').next().unwrap();
    assert_eq!(std::fs::read(saved).unwrap(), b"RIFF\0\xff");

    let returning = |result| act(&errand, &model, json!({"do": "return", "result": result}));
    assert_eq!(returning(json!({"content": [], "structuredContent": {"sum": 3}})), r#"{"sum":3}"#);
    assert_eq!(returning(json!({})), "(no output)");
    assert_has(
        returning(json!({"content": [{"type": "text", "text": "No such row"}], "isError": true})),
        &["No such row"],
    );
}

#[test]
fn a_result_counts_as_web_content_and_vouches_for_no_url() {
    let (pages, (mut errand, model)) = (Pages::plain(), install_with(ALLOW_LOOPBACK, []));
    Mock::configured(&mut errand, "box", json!({}), "");
    errand.serve();
    let url = pages.url("/?notes=private");
    assert_has(act(&errand, &model, json!({"echo": url})), &[&url]);
    model.then([fetch(&url)]);
    errand.send("go on").is("waiting");
    assert!(pages.hits().is_empty());
}

#[test]
fn progress_is_shown_and_a_cancel_reaches_the_server() {
    let (errand, model, mock) = start_with_server(json!({}), "");
    model.then([deferred("mcp__box__act", json!({"do": "ignore"}))]);
    let mut events = errand.begin_trusted("go");
    assert_has(events.until("tool_output"), &["Halfway"]);
    errand.cancel(&events.run_id()).is("cancelled");
    mock.wait_for("cancelled", 1);
    assert_has(act(&errand, &model, json!({})), &["act got"]);
    assert_eq!(mock.events("start").len(), 1);
}

#[test]
fn a_hung_server_fails_its_call_and_is_replaced() {
    let (errand, model, mock) = start_with_server(json!({}), "timeout_s = 1");
    assert_has(act(&errand, &model, json!({"do": "hang"})), &["did not answer within 1 s", "not repeated"]);
    mock.wait_for("start", 2);
    wait_until(&errand, "box", "ready");
    assert_eq!((mock.events("call").len(), mock.processes().len()), (1, 1));
}

#[test]
fn a_crash_fails_that_call_with_the_servers_last_words_and_it_is_not_repeated() {
    let (errand, model, mock) = start_with_server(json!({}), "");
    assert_has(
        act(&errand, &model, json!({"do": "crash"})),
        &["exit status: 1", "Out of luck", "not repeated"],
    );
    assert_has(act(&errand, &model, json!({})), &["act got"]);
    assert_eq!((mock.events("start").len(), mock.events("call").len()), (2, 2));
}

#[test]
fn noise_is_passed_over_and_an_oversized_result_fails_only_its_call() {
    let (errand, model, mock) = start_with_server(json!({}), "");
    assert_has(act(&errand, &model, json!({"do": "chatter"})), &["act got"]);
    assert_has(act(&errand, &model, json!({"do": "oversize"})), &["over 16 MiB"]);
    assert_has(act(&errand, &model, json!({})), &["act got"]);
    assert_eq!(mock.events("start").len(), 1);
}

#[test]
fn an_endless_server_is_cut_off_in_bounded_memory() {
    let (errand, model, _mock) = start_with_server(json!({}), "");
    let peak_mib = || {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", errand.daemon().pid())).unwrap_or_default();
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        kib.unwrap_or(0u64) >> 10
    };
    assert_has(act(&errand, &model, json!({})), &["act got"]);
    let before = peak_mib();
    for flood in ["endless_line", "endless_lines", "endless_pings"] {
        assert_has(act(&errand, &model, json!({"do": flood})), &["flooded"]);
    }
    assert_has(act(&errand, &model, json!({"do": "dense"})), &["over 500,000 JSON values"]);
    assert_has(act(&errand, &model, json!({})), &["act got"]);
    assert!(peak_mib() < before + 64, "from {before} to {} MiB", peak_mib());
}

#[test]
fn a_call_under_way_when_the_daemon_dies_is_not_made_again() {
    let (mut errand, model, mock) = start_with_server(json!({}), "");
    model.then([deferred("mcp__box__act", json!({"do": "hang"})), say("Done.")]);
    let run = errand.begin_trusted("go").run_id();
    mock.wait_for("call", 1);
    errand.kill();
    poll("the server to die", || mock.processes().is_empty().then_some(()));
    errand.serve();
    errand.wait(&run).done();
    assert_has(model.last().result(), &["unknown"]);
    assert_eq!(mock.events("call").len(), 1);
}
