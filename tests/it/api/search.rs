//! Searching the messages of every session.

use super::*;
use errand::store::{open_writer, search};
use proptest::prelude::*;

/// A daemon with a session for each text, named by its index.
fn with_messages(texts: &[&str]) -> (Errand, Model) {
    let (errand, model) = start([]);
    model.otherwise(|_| say("Noted."));
    model.serve_many_conversations();
    for (index, text) in texts.iter().enumerate() {
        errand.send_with(text, json!({"session_id": index.to_string()})).done();
    }
    (errand, model)
}

fn find(errand: &Errand, words: &str) -> Value {
    errand.request(Method::GET, "/v1/search").query(&[("q", words)]).fetch().ok()
}

fn sessions_with(errand: &Errand, words: &str) -> String {
    let ids = each(&find(errand, words)["hits"], "session_id");
    ids.as_array().unwrap().iter().map(|id| id.as_str().unwrap()).collect()
}

#[test]
fn words_are_found_in_any_script_case_and_order_and_are_never_syntax() {
    let (errand, _model) = with_messages(&[
        "The Café in MÜNCHEN opens at nine",
        "我们明天去北京大学用Rust写代码",
        "東京タワーへ行きました",
        "서울에서 만나요 ❤️love",
        "cats NOT dogs: see src/main.rs, \"quoted\" text",
        "यह किताब अच्छी है ภาษาไทยง่าย",
    ]);
    for (words, sessions) in [
        ("münchen cafe", "0"),
        ("cafe ope", "0"),
        ("cafe dogs", ""),
        ("北京", "1"),
        ("京", "21"),
        ("京北", ""),
        ("用rust写", "1"),
        ("タワー", "2"),
        ("서울 love", "3"),
        ("cats NOT dogs", "4"),
        ("cafe OR dogs", ""),
        ("main.rs - \"quoted", "4"),
        ("text:cats", ""),
        ("* ( \0", ""),
        ("किताब ไทย", "5"),
        ("कातिब", ""),
        ("noted", "543210"),
    ] {
        assert_eq!(sessions_with(&errand, words), sessions, "{words}");
    }
    errand.get(&format!("/v1/search?q={}", "x".repeat(501))).error(400, "bad_request");
}

#[test]
fn a_hit_shows_the_text_around_the_match() {
    let long = format!("{} <b>the\u{1}needle</b> {}", "hay ".repeat(500), "straw ".repeat(500));
    let (errand, _model) = with_messages(&[&long, "我们去北京大学"]);
    let hit = &find(&errand, "needle")["hits"][0];
    assert_eq!(
        (&hit["role"], &hit["seq"], each(&hit["snippet"], "matched")),
        (&json!("user"), &json!(1), json!([false, true, false]))
    );
    assert_has(each(&hit["snippet"], "text"), &["…", "hay", "<b>the \",\"needle\",\"</b> straw", "…"]);
    assert!(hit["snippet"].to_string().len() < 500);
    assert_eq!(each(&find(&errand, "北京")["hits"][0]["snippet"], "text"), json!(["我们去", "北京", "大学"]));
}

#[test]
fn hits_come_in_pages_and_titles_are_searched_too() {
    let (errand, _model) = with_messages(&["a", "b", "c"]);
    let first = errand.get("/v1/search?q=noted&limit=2").ok();
    let second = errand
        .get(&format!("/v1/search?q=noted&limit=2&cursor={}", first["next_cursor"].as_str().unwrap()))
        .ok();
    assert_eq!(
        [&first, &second].map(|page| each(&page["hits"], "session_id")),
        [json!(["2", "1"]), json!(["0"])]
    );
    assert_eq!(second["next_cursor"], Value::Null);
    errand.request(Method::PATCH, "/v1/sessions/1").json(&json!({"title": "100% Ärger"})).fetch().ok();
    assert_eq!(each(&find(&errand, "% ärg")["sessions"], "id"), json!(["1"]));
}

#[test]
fn a_turn_indexes_nothing_and_erasing_leaves_no_word_behind() {
    for turns in [1, 110] {
        let (errand, _model) = with_messages(&["kept"]);
        for _ in 0..turns {
            errand.send("zyxwvprivate").done();
        }
        let count = errand.database().query_row("SELECT count(*) FROM search_entries", (), |row| row.get(0));
        assert_eq!(count, Ok(0));
        assert_has(sessions_with(&errand, "zyxwvprivate"), &["main"]);
        errand.remove("/v1/sessions/main").ok();
        assert_eq!(errand.files_holding("xwvprivate"), Vec::<std::path::PathBuf>::new());

        // These records take the places in the journal that the erased ones had.
        errand.send("afterwards").done();
        assert_eq!(
            ["kept", "afterwards", "zyxwvprivate"].map(|word| sessions_with(&errand, word)),
            ["0", "main", ""]
        );
    }
}

#[test]
fn any_text_is_a_valid_search() {
    let scratch = tempfile::tempdir().unwrap();
    let db = open_writer(&scratch.path().join("errand.db")).unwrap();
    let config = crate::support::fuzz::config(256);
    proptest!(config, |(words in r#"(["*^:(){}+,' \x00-]|AND|NEAR|abc|京|\PC){0,12}"#)| {
        prop_assert!(search::find(&db, &words, i64::MAX, 10).is_ok());
    });
}
