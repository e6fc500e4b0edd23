//! The encrypted secret store.

use super::*;
use std::os::unix::fs::PermissionsExt;

const KEY: &str = "stored-provider-key-0123456789";

fn with_stored_key(script: impl IntoIterator<Item = Reply>) -> (Errand, Model) {
    let (mut errand, model) = start(script);
    errand.configure("providers.mock.api_key_env = 'MOCK_KEY'");
    errand.put("/v1/secrets/MOCK_KEY", json!({"value": format!(" {KEY}\n")})).ok();
    (errand, model)
}

#[test]
fn a_stored_key_is_used_at_once_and_is_nowhere_in_the_clear() {
    let (mut errand, model) = with_stored_key([say("One."), say("Two.")]);
    errand.send("hi").done();
    assert_eq!(model.last().key.as_deref(), Some(KEY));
    assert_eq!(errand.get("/v1/secrets").ok(), json!({"secrets": ["MOCK_KEY"]}));
    assert!(errand.files_holding(KEY).is_empty());
    for name in ["secret.key", "secrets.json"] {
        assert_eq!(errand.home.join(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    errand.set_env("MOCK_KEY", "from-the-environment");
    errand.kill_and_restart();
    errand.send(&format!("Is {KEY} masked, though nothing uses it?")).done();
    assert_eq!(model.last().key.as_deref(), Some("from-the-environment"));
    assert_lacks(model.last().raw, KEY);
    errand.remove("/v1/secrets/MOCK_KEY").ok();
    errand.remove("/v1/secrets/MOCK_KEY").error(404, "not_found");
}

#[test]
fn a_lost_wrong_or_damaged_key_is_named_and_nothing_is_destroyed() {
    let (mut errand, model) = with_stored_key([say("Hello.")]);
    let (key_file, store) = (errand.home.join("secret.key"), errand.home.join("secrets.json"));
    let (key, sealed) = (errand.read(&key_file), errand.read(&store));
    for (content, why) in
        [(None, "is missing"), (Some("ab".repeat(32)), "does not fit"), (Some("ab".into()), "is damaged")]
    {
        match &content {
            Some(content) => drop(errand.write(&key_file, content)),
            None => std::fs::remove_file(&key_file).unwrap(),
        }
        errand.kill_and_restart();
        assert_has(errand.message("hi", json!({})).fetch().error(409, "no_model"), &["secret.key", why]);
        assert_has(errand.put("/v1/secrets/OTHER", json!({"value": "v"})).error(409, "conflict"), &[why]);
        assert_eq!((std::fs::read_to_string(&key_file).ok(), &errand.read(&store)), (content, &sealed));
    }
    errand.write(&key_file, format!("\u{feff}{}\r\n", key.trim().to_uppercase()));
    errand.send("hi").done();
    assert_eq!(model.last().key.as_deref(), Some(KEY));
}

#[test]
fn a_value_is_bound_to_its_name_and_a_damaged_store_is_left_alone() {
    let (errand, _model) = with_stored_key([]);
    let store = errand.home.join("secrets.json");
    errand.put("/v1/secrets/OTHER", json!({"value": "another-secret"})).ok();
    let sealed: Value = serde_json::from_str(&errand.read(&store)).unwrap();
    errand.write(&store, json!({"MOCK_KEY": sealed["OTHER"]}).to_string());
    assert_has(&errand.get("/v1/status").ok()["problems"], &["MOCK_KEY cannot be read"]);

    errand.write(&store, "{\n\"MOCK_KEY");
    assert_has(errand.put("/v1/secrets/OTHER", json!({"value": "v"})).error(409, "conflict"), &["line 2"]);
    assert_eq!(errand.read(&store), "{\n\"MOCK_KEY");
}

#[test]
fn bad_names_and_values_are_refused_without_being_quoted() {
    let (errand, _model) = start([]);
    for (name, value) in [(KEY, "NAME"), ("NAME", " "), ("NAME", &"x".repeat(20_000))] {
        assert_lacks(
            errand.put(&format!("/v1/secrets/{name}"), json!({"value": value})).error(400, "bad_request"),
            KEY,
        );
    }
    assert!(!errand.home.join("secret.key").exists());
}

#[test]
fn a_stored_key_does_not_follow_a_base_url_from_the_environment() {
    let (mut errand, model) = (Errand::new(), Model::start([say("Hello.")]));
    errand.set_env("OPENAI_BASE_URL", &model.base_url());
    errand.serve();
    errand.put("/v1/secrets/OPENAI_API_KEY", json!({"value": KEY})).ok();
    errand.send("hi").done();
    assert_eq!(model.last().key, None);
}
