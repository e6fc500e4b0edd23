//! Adding, changing, testing and removing providers, and arranging their models.

use super::*;
use crate::support::loopback::{Loopback, whole_response};
use errand::config::edit::Edit;
use errand::protocol::{ModelChoice, Tier};
use proptest::prelude::*;
use std::sync::{Arc, Mutex};

const KEY: &str = "typed-provider-key-0123456789";

/// A server that lists models to whoever sends [`KEY`], and notes every key that it is sent.
struct Listing {
    url: String,
    keys: Arc<Mutex<Vec<String>>>,
    _server: Loopback,
}

impl Listing {
    fn start() -> Self {
        let keys = Arc::new(Mutex::new(Vec::new()));
        let seen = keys.clone();
        let server = Loopback::start(move |request| {
            let key = request.headers.get("authorization").cloned();
            seen.lock().unwrap().extend(key.clone());
            let (status, body) = match key {
                Some(key) if key.ends_with(KEY) => (
                    200,
                    json!({"data": [{"id": "big", "context_length": 9000}, {"id": "text-embed"}, {"id": "small"}]}),
                ),
                key => (401, json!({"error": {"message": format!("Incorrect API key: {key:?}")}})),
            };
            whole_response(status, "application/json", body.to_string())
        });
        Self { url: format!("{}/v1", server.url), keys, _server: server }
    }
}

fn bare() -> Errand {
    let mut errand = Errand::new();
    errand.serve();
    errand
}

fn config(errand: &Errand) -> String {
    errand.read(errand.home.join("config.toml"))
}

#[test]
fn a_first_provider_works_without_a_restart_and_its_key_goes_with_it() {
    let (errand, model) = (bare(), Model::start([say("Hello.")]));
    errand.message("hi", json!({})).fetch().error(409, "no_model");
    assert_has(each(&errand.get("/v1/catalog").ok()["presets"], "name"), &["anthropic", "ollama"]);
    let before = config(&errand);

    let added =
        errand.put("/v1/catalog/providers/my.box", json!({"base_url": model.base_url(), "api_key": KEY}));
    assert_lacks(&added.text, KEY);
    let provider = &added.ok()["providers"][0];
    assert_eq!([&provider["key"], &provider["key_name"]], ["stored", "MY_BOX_API_KEY"]);
    errand.send("hi").done();
    assert_eq!(model.last().key.as_deref(), Some(KEY));
    assert!(errand.files_holding(KEY).is_empty());

    assert_eq!(errand.remove("/v1/catalog/providers/my.box").ok()["models"], json!([]));
    assert_eq!((errand.get("/v1/secrets").ok(), config(&errand)), (json!({"secrets": []}), before));
    errand.remove("/v1/catalog/providers/my.box").error(404, "not_found");
}

#[test]
fn a_test_lists_the_chat_models_and_saves_nothing() {
    let (errand, server) = (bare(), Listing::start());
    let before = config(&errand);
    let test = |key| {
        errand.post("/v1/catalog/test", json!({"name": "box", "base_url": server.url, "api_key": key})).ok()
    };
    let passed = test(KEY);
    assert_eq!((&passed["ok"], each(&passed["models"], "id")), (&json!(true), json!(["big", "small"])));
    assert_eq!(passed["models"][0]["context_window"], 9000);
    let failed = test("a-wrong-key-0123456789");
    assert_eq!(failed["ok"], false);
    assert_has(&failed["message"], &["Incorrect API key"]);
    assert_lacks(failed, "a-wrong-key");
    assert_eq!((config(&errand), errand.get("/v1/secrets").ok()), (before, json!({"secrets": []})));
}

#[test]
fn a_key_goes_to_a_new_address_only_if_it_is_given_again() {
    let (errand, old, new) = (bare(), Listing::start(), Listing::start());
    let put = |change| errand.put("/v1/catalog/providers/box", change);
    put(json!({"base_url": old.url, "api_key": KEY})).ok();
    put(json!({"base_url": format!("{}/", old.url), "kind": "openai", "models": ["small"]})).ok();
    assert_eq!(errand.post("/v1/catalog/test", json!({"name": "box"})).ok()["ok"], true);

    assert_has(put(json!({"base_url": new.url})).error(400, "bad_request"), &["api_key"]);
    errand.post("/v1/catalog/test", json!({"name": "box", "base_url": new.url})).error(400, "bad_request");
    let keyless = json!({"name": "box", "base_url": new.url, "api_key": ""});
    assert_eq!(errand.post("/v1/catalog/test", keyless).ok()["ok"], false);
    assert!(new.keys.lock().unwrap().is_empty());

    put(json!({"base_url": new.url, "api_key": "the-key-of-the-new-address"})).ok();
    errand.post("/v1/catalog/test", json!({"name": "box"})).ok();
    assert_has(json!(*new.keys.lock().unwrap()), &["the-key-of-the-new-address"]);
    assert_lacks(json!(*new.keys.lock().unwrap()), KEY);
    assert_lacks(json!(*old.keys.lock().unwrap()), "the-key-of-the-new-address");
    assert_eq!(errand.get("/v1/secrets").ok()["secrets"], json!(["BOX_API_KEY_2"]));
}

#[test]
fn a_presets_name_does_not_draw_its_key_to_another_server() {
    let ((mut errand, _model), server) = (install([]), Listing::start());
    errand.set_env("GROQ_API_KEY", "the-key-meant-for-groq");
    errand.serve();
    let at = |mut change: Value| {
        change["base_url"] = server.url.clone().into();
        change
    };
    for change in [
        json!({"name": "groq"}),
        json!({"name": "groq", "api_key": ""}),
        json!({"name": "x", "preset": "groq"}),
    ] {
        errand.post("/v1/catalog/test", at(change)).error(400, "bad_request");
    }
    let catalog = errand.put("/v1/catalog/providers/groq", at(json!({"api_key": KEY}))).ok();
    assert_eq!(each(&catalog["models"], "name"), json!(["mock/scripted", "groq/big"]));
    assert_lacks(json!(*server.keys.lock().unwrap()), "meant-for-groq");
}

#[test]
fn providers_that_were_detected_stay_when_the_first_is_added() {
    let (mut errand, detected, server) =
        (Errand::new(), Model::start([say("Still here.")]), Listing::start());
    errand.set_env("OPENAI_BASE_URL", &detected.base_url());
    errand.set_env("OPENAI_API_KEY", "the-key-from-the-environment");
    errand.serve();
    let before = errand.get("/v1/catalog").ok();
    assert_eq!(
        [&before["providers"][0]["detected"], &before["providers"][0]["key"]],
        [&json!(true), &json!("environment")]
    );
    errand.remove("/v1/catalog/providers/openai").error(409, "conflict");

    let after = errand.put("/v1/catalog/providers/box", json!({"base_url": server.url, "api_key": KEY})).ok();
    assert_eq!(each(&after["models"], "name"), json!([before["models"][0]["name"], "box/big"]));
    assert_lacks(config(&errand), "the-key-from-the-environment");
    assert_eq!(errand.send("hi").done(), "Still here.");
    assert_eq!(detected.last().key.as_deref(), Some("the-key-from-the-environment"));
}

#[test]
fn a_new_order_holds_from_the_next_message_and_cooldowns_are_shown() {
    let (mut errand, _first) = install([say("First.")]);
    let second = Model::start([fail(402, "No credit")]);
    errand.configure(&(second.config("second") + "[routing]\nselector = false"));
    errand.serve();
    let models = json!([{"name": "mock/scripted", "tier": "B"}, {"name": "second/scripted", "tier": "A"}]);
    errand.put("/v1/catalog/models", json!({"models": models})).ok();
    assert_eq!(errand.send("hi").done(), "First.");
    let models = &errand.get("/v1/catalog").ok()["models"];
    assert_eq!((each(models, "tier"), &models[0]["cooldown"]), (json!(["B", "A"]), &Value::Null));
    assert_has(&models[1]["cooldown"]["reason"], &["No credit"]);
}

#[test]
fn a_change_that_is_not_valid_leaves_the_files_alone() {
    let (errand, model) = start([]);
    let before = config(&errand);
    let name = |name| json!({"name": name});
    for (path, body) in [
        ("models", json!({"models": []})),
        ("models", json!({"models": [name("nobody/x")]})),
        ("models", json!({"models": [name("mock/x"), name("mock/x")]})),
        ("providers/box", json!({"api_key": KEY})),
        ("providers/box", json!({"base_url": "ftp://127.0.0.1"})),
        ("providers/box", json!({"base_url": model.base_url(), "api_key": "two\nlines"})),
        ("providers/box", json!({"base_url": model.base_url(), "api_key": KEY, "models": [""]})),
        ("providers/a%22%5D", json!({"base_url": model.base_url()})),
        ("providers/mock", json!({"preset": "none"})),
    ] {
        errand.put(&format!("/v1/catalog/{path}"), body).error(400, "bad_request");
    }
    assert_eq!((config(&errand), errand.get("/v1/secrets").ok()), (before, json!({"secrets": []})));

    errand.write(errand.home.join("config.toml"), "[server\n");
    assert_has(
        errand.put("/v1/catalog/models", json!({"models": [name("mock/x")]})).error(409, "conflict"),
        &["line 1"],
    );
    assert_eq!(config(&errand), "[server\n");
    errand.write(errand.home.join("config.toml"), b"# caf\xe9\n");
    assert_has(
        errand.put("/v1/catalog/providers/box", json!({"base_url": model.base_url()})).error(409, "conflict"),
        &["UTF-8"],
    );
}

#[test]
fn changes_at_the_same_time_all_take_effect() {
    let (errand, model) = start([]);
    let change = json!({"base_url": model.base_url(), "api_key": KEY, "models": ["m"]});
    std::thread::scope(|scope| {
        for name in ["a", "b", "c", "d"] {
            let request = errand.request(Method::PUT, &format!("/v1/catalog/providers/{name}")).json(&change);
            scope.spawn(|| request.fetch().ok());
        }
    });
    let catalog = errand.get("/v1/catalog").ok();
    assert_eq!(each(&catalog["providers"], "key"), json!(["stored", "stored", "stored", "stored", "none"]));
    assert_eq!(catalog["models"].as_array().unwrap().len(), 5);
}

const TYPED: &str = "\
# My Errand

# The box in the attic
[providers.p]
base_url = 'http://127.0.0.1:1'   # moved in May
# total_timeout_s = 5

# Fast
[[models]]
name = 'p/a'
tier = 'A' # for now
input_price = 1.0
output_price = 2.0
[models.long_prompt]
above = 10
input_price = 2.0
output_price = 4.0

[budget]
daily_usd = 5 # enough

# Slow
[[models]]
name = 'p/b'

# The end
";

/// The file after the change, which is reached through a link.
fn edited(text: &str, change: impl FnOnce(&mut Edit)) -> String {
    let scratch = tempfile::tempdir().unwrap();
    let (file, link) = (scratch.path().join("dotfile"), scratch.path().join("config.toml"));
    std::fs::write(&file, text).unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    let mut edit = Edit::open(&link).unwrap();
    change(&mut edit);
    edit.save().unwrap();
    std::fs::read_to_string(file).unwrap()
}

fn choice(id: &str, tier: Option<Tier>) -> ModelChoice {
    ModelChoice { name: format!("p/{id}").into(), tier }
}

#[test]
fn comments_stay_and_those_of_a_model_move_with_it() {
    for text in [TYPED.into(), TYPED.replace('\n', "\r\n")] {
        assert_eq!(
            edited(&text, |edit| edit.put_models(&[choice("a", Some(Tier::A)), choice("b", None)]).unwrap()),
            text
        );
    }
    let swapped =
        edited(TYPED, |edit| edit.put_models(&[choice("b", None), choice("a", Some(Tier::S))]).unwrap());
    assert_has(
        swapped,
        &[
            "# total_timeout_s",
            "# Slow",
            "p/b",
            "# enough",
            "# Fast",
            "\"S\" # for now",
            "above",
            "# The end",
        ],
    );
    let emptied = edited(TYPED, |edit| {
        edit.remove_provider("p");
        edit.put_models(&[]).unwrap();
    });
    assert_eq!(
        emptied,
        "# My Errand\n\n# total_timeout_s = 5\n\n\n[budget]\ndaily_usd = 5 # enough\n\n# The end\n"
    );
}

#[test]
fn any_list_of_models_reads_back_in_every_spelling_of_the_file() {
    let inline = "providers = {p = {base_url = 'http://127.0.0.1:1'}}\nmodels = [\n  {name = 'p/a', input_price = 1.0, output_price = 2.0},\n]\n";
    let dotted = "\u{feff}providers.p.base_url = 'http://127.0.0.1:1'\n[[models]]\nname = 'p/a'\ninput_price = 1.0\noutput_price = 2.0";
    let lists = prop::sample::subsequence(vec!["a", "b", "c", "d\"\\"], 0..=4).prop_shuffle();
    let config = crate::support::fuzz::config(48);
    proptest!(config, |(text in prop::sample::select(vec![TYPED, inline, dotted]), ids in lists)| {
        let after = edited(text, |edit| {
            edit.put_provider("ollama", &<_>::default());
            edit.put_models(&ids.iter().map(|id| choice(id, Some(Tier::C))).collect::<Vec<_>>()).unwrap();
        });
        let read = errand::config::Config::parse(&after, "config.toml".as_ref()).unwrap();
        prop_assert_eq!(read.providers.len(), 2);
        prop_assert_eq!(read.models.iter().map(|model| model.name.id()).collect::<Vec<_>>(), ids);
        for model in &read.models {
            let is_a = model.name.id() == "a";
            let kept = (model.input_price.is_some(), model.long_prompt.is_some());
            prop_assert_eq!((model.tier, kept), (Some(Tier::C), (is_a, is_a && text == TYPED)));
        }
    });
}

#[test]
fn comments_that_end_a_model_move_and_go_with_it() {
    let head = "providers.p.base_url = 'http://127.0.0.1:1'\n\n";
    let a = "[[models]]\nname = 'p/a' # fast\n# tier = 'S'\n  # of a\n";
    let b = "# Above b\n[[models]]\nname = 'p/b'\n";
    let c = "[[models]]\nname = 'p/c'\n# of c\n";
    let text = format!("{head}{a}\n{b}{c}");
    let arranged = |text: &str, ids: &[&str]| {
        edited(text, |edit| {
            edit.put_models(&ids.iter().map(|id| choice(id, None)).collect::<Vec<_>>()).unwrap()
        })
    };
    assert_eq!(arranged(&text, &["a", "b", "c"]), text);
    let moved = arranged(&text, &["c", "a", "b"]);
    assert_eq!(moved, format!("{head}{c}\n{a}\n{b}"));
    assert_eq!(arranged(&moved, &["b"]), format!("{head}{b}"));
}

#[test]
fn an_inline_list_with_comments_is_not_rearranged() {
    let (errand, model) = (bare(), Model::start([]));
    let list = "models = [\n  {name = 'p/a'}, # fast\n  {name = 'p/b'},\n]";
    let text = format!("{list}\nproviders.p.base_url = '{}'\n", model.base_url());
    errand.write(errand.home.join("config.toml"), &text);
    let put = |models: Value| errand.put("/v1/catalog/models", json!({"models": models}));
    assert_has(put(json!([{"name": "p/b"}, {"name": "p/a"}])).error(409, "conflict"), &["[[models]]"]);
    assert_eq!(config(&errand), text);
    put(json!([{"name": "p/a"}, {"name": "p/b", "tier": "A"}])).ok();
    assert_has(config(&errand), &["p/a", "# fast", "p/b", "tier"]);
}

#[test]
fn a_secret_that_was_stored_by_hand_outlives_its_provider() {
    let (mut errand, model) = install([]);
    let provider = |name: &str| {
        format!("[providers.{name}]\nbase_url = '{}'\napi_key_env = '{name}_API_KEY'\n", model.base_url())
    };
    errand.configure(&(provider("A") + &provider("B")));
    errand.serve();
    for name in ["A_API_KEY", "B_API_KEY"] {
        errand.put(&format!("/v1/secrets/{name}"), json!({"value": "a-key-that-a-script-uses-too"})).ok();
    }
    errand.put("/v1/catalog/providers/B", json!({"api_key": KEY})).ok();
    assert_eq!(errand.get("/v1/secrets").ok()["secrets"], json!(["A_API_KEY", "B_API_KEY", "B_API_KEY_2"]));
    errand.remove("/v1/catalog/providers/A").ok();
    errand.remove("/v1/catalog/providers/B").ok();
    assert_eq!(errand.get("/v1/secrets").ok()["secrets"], json!(["A_API_KEY", "B_API_KEY"]));
}

#[test]
fn the_decision_model_is_not_removed_and_a_missing_one_is_reported() {
    let ((mut errand, _first), second) = (install([]), Model::start([]));
    errand.configure(&(second.config("second") + "[routing]\ndecision_model = 'second/scripted'"));
    errand.serve();
    let before = config(&errand);
    for refused in [
        errand.remove("/v1/catalog/providers/second"),
        errand.put("/v1/catalog/providers/second", json!({"models": ["other"]})),
        errand.put("/v1/catalog/models", json!({"models": [{"name": "mock/scripted"}]})),
    ] {
        assert_has(refused.error(409, "conflict"), &["second/scripted", "routing.decision_model"]);
    }
    assert_eq!(config(&errand), before);
    assert_lacks(&errand.get("/v1/status").ok()["problems"], "decision_model");

    let by_hand = before.replace(r#"decision_model = "second/"#, r#"decision_model = "gone/"#);
    errand.write(errand.home.join("config.toml"), by_hand);
    errand.kill_and_restart();
    assert_has(&errand.get("/v1/status").ok()["problems"], &["routing.decision_model", "gone/scripted"]);
}
