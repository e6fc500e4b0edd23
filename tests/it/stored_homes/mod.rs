//! The home of every release opens whole. Each is a backup in `tests/fixtures/homes`, beside a
//! record of what that release showed of it. Neither is ever changed.

mod make;

use crate::chat::stage::*;
use crate::chat::telegram::Telegram;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Stands for the user's home folder in what is stored.
const USER: &str = "/home/user";
const SECOND_OWNER: Room = Room::Private(3003);
const SECRET: &str = "made-up-secret-0123456789";

#[derive(Serialize, Deserialize)]
struct Record {
    made_at: i64,
    /// The API's answers, by path.
    views: BTreeMap<String, Value>,
    /// The messages of each session's last request to the model, less the system prompt.
    sent: BTreeMap<String, Vec<Value>>,
    /// The work directory's files.
    work: BTreeMap<String, String>,
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/homes")
}

fn releases() -> Vec<PathBuf> {
    let files = fixtures().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let backups: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == "zip")).collect();
    assert!(!backups.is_empty());
    backups
}

fn record_of(backup: &Path, errand: &Errand) -> Record {
    let text = std::fs::read_to_string(backup.with_extension("json")).unwrap();
    serde_json::from_str(&text.replace(USER, errand.user.to_str().unwrap())).unwrap()
}

/// Rewrites the paths in the database, whatever its schema.
fn relocate(errand: &Errand, from: &str, to: &str) {
    let columns = "SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c
                   WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' AND c.type = 'TEXT'";
    let db = rusqlite::Connection::open(errand.home.join("errand.db")).unwrap();
    let mut query = db.prepare(columns).unwrap();
    let found = query.query_map((), |row| <(String, String)>::try_from(row)).unwrap();
    for (table, column) in found.collect::<Result<Vec<_>, _>>().unwrap() {
        let update = format!(
            "UPDATE {table} SET `{column}` = replace(`{column}`, ?1, ?2) WHERE instr(`{column}`, ?1)"
        );
        db.execute(&update, [from, to]).unwrap();
    }
}

/// Points the stored configuration at this test's mocks.
fn reconnect(stage: &Stage<Telegram>) {
    let path = stage.errand.home.join("config.toml");
    let mut config: toml::Table = stage.errand.read(&path).parse().unwrap();
    config["providers"]["mock"]["base_url"] = stage.model.base_url().into();
    config["telegram"]["api_url"] = stage.driver.url().into();
    stage.errand.write(path, config.to_string());
}

/// It is the platform's first, so that its file has the same id in every run.
fn post_with_file(stage: &Stage<Telegram>) {
    let files = vec![("list.txt".into(), "eggs".into())];
    stage.driver.post(Post { files, ..Post::new(SECOND_OWNER, 3003, "Still in the inbox") });
}

fn messages(request: &Request) -> Vec<Value> {
    request.body()["messages"].as_array().unwrap()[1..].to_vec()
}

/// Where `now` lacks something of `then`. It may have gained fields and entries.
fn lost(then: &Value, now: &Value) -> Option<String> {
    match (then, now) {
        (Value::Object(then), Value::Object(_)) => {
            then.iter().find_map(|(key, value)| Some(format!("/{key}{}", lost(value, &now[key])?)))
        }
        (Value::Array(then), Value::Array(now)) => {
            let mut rest = now.iter();
            let at = then.iter().position(|entry| !rest.any(|found| lost(entry, found).is_none()))?;
            Some(format!("/{at}{}", lost(&then[at], now.get(at).unwrap_or(&Value::Null)).unwrap_or_default()))
        }
        _ => (then != now).then(|| format!(": was {then}, and is {now}")),
    }
}

#[track_caller]
fn assert_shows<'a>(errand: &Errand, views: impl IntoIterator<Item = (&'a String, &'a Value)>) {
    let losses: Vec<_> = (views.into_iter())
        .filter_map(|(path, then)| Some(format!("{path} at {}", lost(then, &view(errand, path))?)))
        .collect();
    assert!(losses.is_empty(), "{losses:#?}");
}

fn view(errand: &Errand, path: &str) -> Value {
    let response = errand.get(path);
    assert_eq!(response.status, 200, "{path}: {response:?}");
    serde_json::from_str(&response.text).unwrap_or(response.text.into())
}

/// The daemon as it would start a minute after the release was killed.
fn opened(backup: &Path) -> (Stage<Telegram>, Record) {
    let mut stage = Stage::<Telegram>::install([]);
    let errand = &mut stage.errand;
    let record = record_of(backup, errand);
    zip::ZipArchive::new(std::fs::File::open(backup).unwrap()).unwrap().extract(&errand.user).unwrap();
    std::fs::remove_dir_all(&errand.home).unwrap();
    std::fs::rename(errand.user.join("home"), &errand.home).unwrap();
    relocate(errand, USER, errand.user.to_str().unwrap());
    record.work.iter().for_each(|(name, text)| drop(errand.write(name, text)));
    // Questions expire, and old output is let go. Debian's libfaketime sets the daemon's clock back.
    let offset = record.made_at + 60 - jiff::Timestamp::now().as_second();
    errand.set_env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1");
    errand.set_env("FAKETIME", &format!("{offset:+}"));
    errand.set_env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    reconnect(&stage);
    post_with_file(&stage);
    stage.model.serve_any_conversation();
    stage.model.otherwise(|_| say("Carried on."));
    stage.serve();
    (stage, record)
}

#[test]
fn all_that_a_release_showed_is_shown_still_and_its_work_goes_on() {
    for backup in releases() {
        let (stage, record) = opened(&backup);
        let (errand, model) = (&stage.errand, &stage.model);
        stage.sees(HOME, "Not delivered yet.");
        stage.sees(SECOND_OWNER, "Carried on.");
        poll("the killed run to end", || {
            errand.get("/v1/sessions/killed").ok()["run_id"].is_null().then_some(())
        });
        assert_has(errand.get("/v1/sessions/killed/messages").text, &["unknown", "Carried on."]);
        assert_eq!(errand.read("starts"), "started\n");
        assert_shows(errand, &record.views);
        assert_eq!(errand.status().unwrap()["problems"], json!([]));

        for (session, sent) in &record.sent {
            errand.send_with("Go on.", json!({"session_id": session})).done();
            assert_eq!(messages(&model.last())[..sent.len()], sent[..], "{session}");
        }
        let clock = errand.get("/v1/sessions/main").ok()["updated_at"].as_i64().unwrap() / 1000;
        assert!((60..3600).contains(&(clock - record.made_at)), "this test needs libfaketime");
        errand.post("/v1/sessions/main/undo", json!({})).ok();
        assert_eq!(errand.read("plan.txt"), "the first plan\n");

        let questions = errand.pending();
        assert_eq!(questions.len(), 3);
        for question in &questions {
            let answer = match question["kind"].as_str().unwrap() {
                "confirm" => json!({"decision": "approve"}),
                "secret" => json!({"secret": "another made-up secret"}),
                _ => json!({"answers": ["Tea"]}),
            };
            errand.post(&format!("/v1/pending/{}", question["id"].as_str().unwrap()), answer).ok();
            errand.wait(question["run_id"].as_str().unwrap()).done();
        }
        assert_eq!(errand.read("approved.txt"), "later");

        // The grant spares the question, and the secret is still known, since it is masked.
        errand.write("secret.txt", SECRET);
        model.then([shell("echo granted").and_read("secret.txt")]);
        errand.send("Once more.").done();
        assert_has(model.last().results().concat(), &["granted", "hidden by Errand"]);
        assert_eq!(stage.reply_to(Room::Private(OTHER), OTHER, "A guest again."), "Carried on.");
    }
}

#[test]
fn a_backup_of_a_release_is_restored_and_its_conversations_do_not_age() {
    for backup in releases() {
        let mut stage = Stage::<Telegram>::install([]);
        let record = record_of(&backup, &stage.errand);
        stage.errand.cli(&["restore", backup.to_str().unwrap()]).run().exits(0);
        relocate(&stage.errand, USER, stage.errand.user.to_str().unwrap());
        reconnect(&stage);
        stage.serve();
        // What was in the inbox has most likely been run since.
        stage.rest();
        assert_eq!((stage.calls(Verb::Download).len(), stage.model.requests().len()), (0, 0));
        let is_lasting =
            |path: &str| ["/main/history", "/attachments/", "/notes"].iter().any(|it| path.contains(it));
        assert_shows(&stage.errand, record.views.iter().filter(|(path, _)| is_lasting(path)));
    }
}

#[test]
fn a_lost_field_entry_or_order_is_noticed() {
    let then = json!({"a": [1, {"b": 2}]});
    assert_eq!(lost(&then, &json!({"a": [0, 1, {"b": 2, "c": 3}], "d": 4})), None);
    assert_eq!(lost(&then, &json!({"a": [1, {}]})).unwrap(), "/a/1/b: was 2, and is null");
    assert!(lost(&then, &json!({"a": [{"b": 2}, 1]})).is_some());
}
