//! Bad requests, files and configuration get a clear error, and the daemon and the conversation go on.

use crate::support::prelude::*;

#[test]
fn a_bad_message_is_refused_with_its_cause_and_leaves_no_trace() {
    let (errand, _model) = start([say("Hello.")]);
    let file = errand.write("a.txt", "a");
    let cases = [
        (json!({"content": " \n"}), "empty"),
        (json!({"content": 5}), "string"),
        (json!({"workdir": "/tmp"}), "work_dir"),
        (json!({"work_dir": errand.work.join("missing")}), "missing"),
        (json!({"work_dir": file}), "a.txt"),
        (json!({"work_dir": "."}), "absolute"),
        (json!({"work_dir": errand.home}), "home"),
        (json!({"model": "nobody/nothing"}), "mock/scripted"),
        (json!({"reasoning": "max"}), "high"),
        (json!({"permissions": "all"}), "allow_all"),
        (json!({"skill": "missing"}), "missing"),
        (json!({"exclude_tools": ["run_comand"]}), "run_command"),
        (json!({"stream": true, "model": "nobody/nothing"}), "nobody"),
    ];
    for (fields, cause) in cases {
        assert_has(errand.message("hi", fields).fetch().error(400, "bad_request"), &[cause]);
    }
    errand.request(Method::POST, "/v1/send").body("[".repeat(100_000)).fetch().error(413, "too_large");
    for body in [&b""[..], b"{", b"null", b"{}", b"{\"content\": \"\xff\"}"] {
        let request = errand.request(Method::POST, "/v1/send").header("content-type", "application/json");
        request.body(body.to_vec()).fetch().error(400, "bad_request");
    }
    assert_eq!(errand.get("/v1/sessions").ok()["sessions"], json!([]));
    assert_eq!(errand.send("hi").done(), "Hello.");
}

#[test]
fn json_as_curl_and_windows_editors_send_it_is_read() {
    let (errand, _model) = start([say("Hello.")]);
    let request =
        errand.request(Method::POST, "/v1/send").header("content-type", "application/x-www-form-urlencoded");
    assert_eq!(request.body("\u{feff}{\"content\": \"hi\"}\r\n").fetch().run().done(), "Hello.");
}

#[test]
fn a_long_message_is_taken_and_an_absurd_one_is_refused_before_it_has_all_arrived() {
    use errand::protocol::{MAX_MESSAGE_BYTES, MAX_REQUEST_BYTES};
    use std::io::{Read, Write};
    let (errand, model) = start([say("Read.")]);
    errand.message(&"x".repeat(MAX_MESSAGE_BYTES + 1), json!({})).fetch().error(413, "too_large");

    // By hand, since a client that is still sending may not see the refusal.
    let host = errand.url.strip_prefix("http://").unwrap();
    let mut socket = std::net::TcpStream::connect(host).unwrap();
    socket.set_read_timeout(Some(crate::support::wait::PATIENCE)).unwrap();
    let headers =
        format!("host: {host}\r\nauthorization: Bearer {}\r\ncontent-length: 2000000000", errand.token());
    write!(socket, "POST /v1/send HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    socket.write_all(&vec![b' '; MAX_REQUEST_BYTES + 1]).unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");

    errand.send(&"word ".repeat(60_000)).done();
    assert_eq!(model.last().last().text.matches("word ").count(), 60_000);
}

#[test]
fn every_error_has_the_one_shape() {
    let (errand, _model) = start([say("Hello.")]);
    let run = errand.send("hi");
    for path in ["nothing", "runs/none", "sessions/none", "sessions/none/messages"] {
        errand.get(&format!("/v1/{path}")).error(404, "not_found");
    }
    errand.post("/v1/runs/none/cancel", json!({})).error(404, "not_found");
    errand.request(Method::DELETE, "/v1/sessions/none").fetch().error(404, "not_found");
    errand.get("/v1/send").error(405, "method_not_allowed");
    for wait in ["soon", "-1", "NaN"] {
        errand.get(&format!("/v1/runs/{}?wait={wait}", run.id())).error(400, "bad_request");
    }
    for query in ["?limit=-1", "?limit=many", "?cursor=junk", "/main/messages?cursor=junk"] {
        errand.get(&format!("/v1/sessions{query}")).error(400, "bad_request");
    }
    assert_eq!(errand.get("/v1/sessions").ok()["sessions"].as_array().unwrap().len(), 1);
}

#[test]
fn huge_binary_and_special_files_give_a_short_result() {
    let round =
        ["huge.txt", "binary", "sparse", "alive", "missing"].into_iter().fold(say(""), Reply::and_read);
    let (errand, model) = start([round, say("Read.")]);
    errand.write("huge.txt", "x".repeat(5_000_000));
    errand.write("binary", (0..=255).cycle().take(100_000).collect::<Vec<u8>>());
    std::fs::File::create(errand.work.join("sparse")).unwrap().set_len(1 << 33).unwrap();
    let _named_pipes = Tether::new(&errand);
    errand.send("read").done();
    let request = model.last();
    assert!(request.results().iter().all(|result| result.len() <= 32768 + 512));
    assert_has(request.results()[1], &["binary"]);
    assert!(request.results()[1..].iter().all(|result| result.len() < 1000));
}

#[test]
fn a_work_directory_that_vanishes_fails_its_calls_and_nothing_else() {
    let (errand, model) = start([shell("true"), say("It is gone.")]);
    let doomed = errand.folder("doomed");
    let run = errand.send_with("go", json!({"work_dir": doomed}));
    std::fs::remove_dir(&doomed).unwrap();
    errand.decide(&run, "approve").done();
    assert_has(model.last().result(), &["doomed"]);
}

#[test]
fn wide_characters_survive_every_cut_at_every_offset() {
    let (errand, model) = start_with("[limits]\ntool_output_bytes = 2000", []);
    model.serve_many_conversations();
    for offset in 0..4 {
        let text = "x".repeat(offset) + &"漢😀".repeat(5000);
        let round = say(&text).and_write(&format!("{offset}.txt"), &text).and_shell(&format!("echo {text}"));
        let round = round.and_read(&format!("{offset}.txt")).and_read(&text).and_call("read_files", &text);
        model.then([round.and_call("run_tool", json!({"name": text, "args": {}})), fail(400, text.as_str())]);
        let session = format!("session-{offset}");
        errand.cli(&["ask", "--session", &session, &text]).run().exits(3);
        errand.cli(&["pending"]).run().exits(0);
        for code in [3, 1] {
            let id = errand.pending()[0]["id"].as_str().unwrap().to_owned();
            let shown = errand.cli(&["pending", "approve", &id]).run().exits(code).stderr;
            assert_lacks(shown, "\u{fffd}");
        }
        assert_eq!(errand.read(format!("{offset}.txt")), text);
        assert_lacks(model.last().raw, "\u{fffd}");
        assert_has(&errand.get(&format!("/v1/sessions/{session}")).ok()["title"], &["漢😀"]);
    }
    assert_lacks(errand.daemon().stderr.text(), "panic");
}

#[test]
fn a_configuration_error_names_the_line_and_the_cause_for_serve_and_for_ask() {
    let errand = Errand::new();
    let cases: [(&str, &[&str]); 6] = [
        ("[limits]\nmax_tool_iteratons = 5", &["config.toml", "line 4", "max_tool_iterations"]),
        ("[limits]\nmax_tool_iterations = 'many'", &["line 4", "max_tool_iterations"]),
        ("[sandbx]", &["line 3", "sandbox"]),
        ("[retry]\ncooldown_s = -1", &["line 4", "cooldown_s"]),
        ("[providers.mine]\nbase_url = 'localhost'", &["line 4", "http://"]),
        ("[[models]]\nname = 'nobody/nothing'", &["nobody"]),
    ];
    for (config, parts) in cases {
        errand.write(errand.home.join("config.toml"), format!("[server]\nlisten = '127.0.0.1:0'\n{config}"));
        for command in [&["serve"][..], &["ask", "hi"]] {
            assert_has(errand.cli(command).run().exits(1).stderr, parts);
        }
    }
}

#[test]
fn a_configuration_saved_on_windows_is_read() {
    let (mut errand, _model) = install([say("Hello.")]);
    let path = errand.home.join("config.toml");
    errand.write(&path, format!("\u{feff}{}", errand.read(&path).replace('\n', "\r\n")));
    errand.serve();
    assert_eq!(errand.send("hi").done(), "Hello.");
}

#[test]
fn a_port_that_is_taken_is_named() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let (errand, _model) = install_with(&format!("[server]\nlisten = '{address}'"), []);
    assert_has(errand.cli(&["serve"]).run().exits(1).stderr, &[&address]);
}

#[test]
fn a_daemon_with_no_model_stays_up_and_says_how_to_add_one() {
    let mut errand = Errand::new();
    errand.serve();
    let error = &errand.message("hi", json!({})).fetch().json()["error"];
    assert_eq!(error["code"], "no_model");
    assert_has(&error["message"], &["OPENAI_API_KEY"]);
}

#[test]
fn arguments_nested_too_deep_to_parse_are_not_replayed() {
    let deep = format!("{{\"paths\":{}{}}}", "[".repeat(5000), "]".repeat(5000));
    let (errand, _model) = start([call("read_files", deep), say("Oops.")]);
    errand.send("go").done();
}

#[test]
fn arguments_too_deep_for_a_stored_question_are_refused_and_the_session_stays_readable() {
    let deep = format!("{{\"a\":{}{}}}", "[".repeat(126), "]".repeat(126));
    let (mut errand, model) = start([call("script_any", deep), say("Oops."), say("Still here.")]);
    let manifest = json!({"description": "Takes anything.", "script": {"command": ["true"]}});
    errand.write(errand.home.join("tools/script_any/tool.json"), manifest.to_string());
    errand.send("go").done();
    assert_has(model.last().result(), &["100 levels"]);
    errand.kill_and_restart();
    assert_eq!(errand.send("again").done(), "Still here.");
}
