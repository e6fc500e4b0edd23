//! `errand setup`, at its prompts and from a script.

use super::*;

#[test]
fn a_refused_key_is_asked_for_again_and_the_good_one_is_stored_unseen() {
    let (errand, provider) = (Errand::new(), keyed_provider());
    let mut setup = errand.cli(&["setup"]).on_terminal();
    answer(&mut setup, "Where should", &another_server());
    answer(&mut setup, "Its address", &format!("{}/v1", provider.url));
    answer(&mut setup, "Its API key", "sk-a-wrong-key-0123456789");
    setup.stderr.wait_for("refused the key");
    answer(&mut setup, "What now?", "");
    answer(&mut setup, "Its address", &format!(" {}/v1 ", provider.url.trim_start_matches("http://")));
    answer(&mut setup, "Its API key", KEY);
    answer(&mut setup, "Which model?", DOWN);
    answer(&mut setup, "from a chat", "");
    let screen = setup.finish().exits(0).stderr;
    assert_has(&screen, &["answers", "Errand uses server/large"]);
    ["0123456789", "text-embedding", "SERVER_API_KEY"]
        .iter()
        .for_each(|hidden| assert_lacks(&screen, hidden));

    assert_eq!(errand.status().unwrap()["models"], json!(["server/large"]));
    assert_eq!(stored(&errand, "SERVER_API_KEY").as_deref(), Some(KEY));
    assert!(errand.files_holding(KEY).is_empty());
}

#[test]
fn leaving_saves_nothing() {
    let errand = Errand::new();
    let before = errand.read(errand.home.join("config.toml"));
    for key in ["\x03", "\x1b"] {
        let mut setup = errand.cli(&["setup"]).on_terminal();
        answer(&mut setup, "Where should", "");
        setup.stderr.wait_for("Paste your anthropic API key");
        setup.press(&format!("half a key{key}"));
        assert_has(setup.finish().exits(130).stderr, &["Nothing was saved"]);
    }
    assert_eq!(errand.read(errand.home.join("config.toml")), before);
    assert_has(errand.cli(&["setup"]).run().exits(1).stderr, &["no terminal", "--provider"]);
}

#[test]
fn a_script_gives_the_key_by_pipe_or_variable_and_can_be_run_again() {
    let (mut errand, provider) = (Errand::new(), keyed_provider());
    let url = format!("{}/v1", provider.url);
    let flags = ["setup", "--provider", "office", "--base-url", &url];
    errand.cli(&[&flags[..], &["--key-stdin"]].concat()).piping(format!("\u{feff}{KEY}\r\n")).run().exits(0);
    assert_eq!(errand.status().unwrap()["models"], json!(["office/small"]));

    errand.set_env("MINE", KEY);
    for _ in 0..2 {
        errand.cli(&[&flags[..], &["--key-env", "MINE", "--model", "LARGE"]].concat()).run().exits(0);
        assert_eq!(errand.status().unwrap()["models"], json!(["office/large", "office/small"]));
    }
    assert_eq!(vault(&errand).names().unwrap(), ["OFFICE_API_KEY"]);
    assert!(errand.files_holding(KEY).is_empty());
}

#[test]
fn a_script_that_is_wrong_saves_nothing_and_is_told_why() {
    let (mut errand, provider) = (Errand::new(), keyed_provider());
    errand.set_env("GOOD", KEY);
    errand.set_env("BAD", "sk-a-wrong-key-0123456789");
    let (before, url) = (errand.read(errand.home.join("config.toml")), format!("{}/v1", provider.url));
    for (more, said) in [
        (&["--key-env", "BAD"][..], "refused the key"),
        (&["--key-env", KEY], "not set"),
        (&["--key-stdin"], "no key was piped"),
        (&["--key-env", "GOOD", "--model", "larg"], "Did you mean `large`"),
    ] {
        let flags = [&["setup", "--provider", "office", "--base-url", &url], more].concat();
        let refusal = errand.cli(&flags).run().exits(1).stderr;
        assert_has(&refusal, &[said]);
        assert_lacks(refusal, "0123456789");
    }
    assert_has(
        errand.cli(&["setup", "--provider", "office"]).run().exits(1).stderr,
        &["--base-url", "anthropic"],
    );
    assert_eq!(errand.read(errand.home.join("config.toml")), before);
    assert!(vault(&errand).names().unwrap().is_empty());
}

#[test]
fn a_chosen_model_comes_first_and_those_that_were_there_keep_their_settings() {
    let ((errand, _model), other) =
        (install_with("tier = 'S'\ncontext_window = 12345", []), Model::start([say("Hi.")]));
    errand
        .cli(&["setup", "--provider", "new", "--base-url", &other.base_url(), "--model", "scripted"])
        .run()
        .exits(0);
    assert_eq!(errand.status().unwrap()["models"], json!(["new/scripted", "mock/scripted"]));
    assert_has(errand.read(errand.home.join("config.toml")), &["12345"]);
    other.serve_many_conversations();
    assert_eq!(errand.cli(&["ask", "--reasoning", "none", "hi"]).run().exits(0).stdout, "Hi.\n");
}
