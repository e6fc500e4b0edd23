//! Pairing codes, and the people who are paired.

use super::*;
use crate::support::loopback::{Loopback, whole_response};

#[test]
fn a_code_needs_a_bot_whose_token_may_come_from_the_secret_store() {
    let telegram = Loopback::start(|_| whole_response(502, "text/plain", "Bad Gateway"));
    let (errand, _model) = start_with(&format!("[telegram]\napi_url = '{}'", telegram.url), []);
    let invite = || errand.post("/v1/pairing/codes", json!({"role": "guest"}));
    assert_has(invite().error(400, "bad_request"), &["token"]);

    errand.put("/v1/secrets/TELEGRAM_BOT_TOKEN", json!({"value": "1234:a-made-up-token"})).ok();
    let invitation = invite().ok();
    let pairing = errand.get("/v1/pairing").ok();
    assert_eq!(pairing["codes"], json!([{"role": "guest", "expires_at": invitation["expires_at"]}]));
    assert_eq!(each(&pairing["bots"], "platform"), json!(["telegram"]));
    assert_lacks(pairing, invitation["code"].as_str().unwrap());
}

#[test]
fn someone_who_is_paired_is_listed_until_they_are_removed() {
    let (errand, _model) = start([]);
    let db = rusqlite::Connection::open(errand.home.join("errand.db")).unwrap();
    db.execute("INSERT INTO chat_paired VALUES ('telegram', 0, '7', 'User7', 0, 1)", ()).unwrap();
    let paired = || each(&errand.get("/v1/pairing").ok()["paired"], "name");
    errand.remove("/v1/pairing/discord/7").error(404, "not_found");
    assert_eq!(paired(), json!(["User7"]));
    errand.remove("/v1/pairing/telegram/7").ok();
    assert_eq!(paired(), json!([]));
}
