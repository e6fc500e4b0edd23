//! `api_*`, and the secrets that they use.

use super::result_of;
use crate::store_secret::{VALUE, ask_for_key, assert_nowhere};
use crate::support::loopback::{Incoming, Loopback};
use crate::support::prelude::*;
use std::sync::mpsc;

/// A server that answers with the `Authorization` header it got, and hands over each request.
fn shop() -> (Loopback, mpsc::Receiver<Incoming>) {
    let (log, requests) = mpsc::channel();
    let server = Loopback::start(move |incoming| {
        let answer = page(&format!("Two orders for {:?}", incoming.headers.get("authorization")));
        log.send(incoming).unwrap();
        answer
    });
    (server, requests)
}

fn definition(api: Value) -> Value {
    let parameters = json!({"type": "object", "properties": {"id": {}, "tags": {}, "note": {}}});
    json!({"mode": "write", "name": "api_shop", "description": "Orders", "parameters": parameters, "api": api})
}

#[test]
fn one_run_stores_a_secret_writes_a_tool_and_calls_the_api_with_it() {
    let (shop, requests) = shop();
    let api = json!({
        "url": format!("{}/orders/{{{{id}}}}", shop.url),
        "query": {"key": "{{secret:SHOP_KEY}}"},
        "headers": {"Authorization": "Bearer {{secret:SHOP_KEY}}"},
    });
    let orders = |id: u32| deferred("api_shop", json!({"id": id}));
    let script =
        [ask_for_key(), deferred("edit_tool", definition(api)), orders(1), orders(2), orders(2), say("Two.")];
    let (mut errand, model) = install_with(ALLOW_LOOPBACK, script);
    errand.set_env("RUST_LOG", "trace");
    errand.serve();
    let run = errand.send_with("list my orders", json!({"permissions": "workspace"}));
    let run = errand.decide(&errand.answer(&run, json!({"secret": VALUE})), "approve");
    assert_has(&run.question()["details"], &["GET", "/orders/1", "SHOP_KEY"]);
    assert!(requests.try_recv().is_err());
    errand.kill_and_restart();
    errand.decide(&run, "always").done();
    let sent: Vec<_> =
        requests.try_iter().map(|sent| (sent.path, sent.headers["authorization"].clone())).collect();
    assert_eq!(sent, [1, 2, 2].map(|id| (format!("/orders/{id}?key={VALUE}"), format!("Bearer {VALUE}"))));
    assert_has(model.last().result(), &["Two orders", "hidden by Errand"]);
    assert_nowhere(errand, &model);
}

#[test]
fn arguments_stay_data_in_the_path_the_query_and_the_body() {
    let ((shop, requests), (errand, model)) = (shop(), start_with(ALLOW_LOOPBACK, []));
    let mut api = json!({
        "method": "post",
        "url": format!("{}/orders/{{{{id}}}}", shop.url),
        "query": {"tag": "{{tags}}", "v": 2},
        "headers": {"X-Note": "{{note}}"},
        "body": {"id": "{{id}}", "text": "Note: {{note}}"},
    });
    result_of(&errand, &model, "edit_tool", definition(api.clone()));
    let call = |args| result_of(&errand, &model, "api_shop", args);
    let next = || requests.try_recv().map(|sent| (sent.path, String::from_utf8(sent.body).unwrap())).unwrap();
    call(json!({"id": "../a b?c#d", "tags": ["x&y=1", "漢"], "note": "\", \"admin\": true"}));
    let body = json!({"id": "../a b?c#d", "text": "Note: \", \"admin\": true"}).to_string();
    assert_eq!(next(), ("/orders/..%2Fa%20b%3Fc%23d?tag=x%26y%3D1&tag=%E6%BC%A2&v=2".into(), body));
    call(json!({"id": 7}));
    assert_eq!(next(), ("/orders/7?v=2".into(), r#"{"id":7}"#.into()));

    for (args, why) in [
        (json!({"id": ".."}), "just dots"),
        (json!({}), "needs these arguments: id"),
        (json!({"id": "{{secret:OTHER}}"}), "cannot name a secret"),
        (json!({"id": 1, "tags": ["{{secret:OTHER}}"]}), "cannot name a secret"),
        (json!({"id": 1, "note": "a\r\nX-Admin: 1"}), "header"),
    ] {
        assert_has(call(args), &[why]);
    }
    api["headers"] = json!({"content-type": "application/x-www-form-urlencoded"});
    result_of(&errand, &model, "edit_tool", definition(api.clone()));
    call(json!({"id": 8, "note": "a&b"}));
    assert_eq!(next(), ("/orders/8?v=2".into(), "id=8&text=Note%3A%20a%26b".into()));

    for (kind, body, sent) in [
        ("application/x-www-form-urlencoded", "n={{note}}", "n=%22%3C%26"),
        ("application/json", r#"{"n":"{{note}}"}"#, r#"{"n":"\"<&"}"#),
        ("text/xml", "<n>{{note}}</n>", "<n>&quot;&lt;&amp;</n>"),
        ("text/xml", "{{note}}", "\"<&"),
        ("text/plain", "Note: {{note}}", "Note: \"<&"),
    ] {
        (api["headers"], api["body"]) = (json!({"Content-Type": kind}), body.into());
        result_of(&errand, &model, "edit_tool", definition(api.clone()));
        call(json!({"id": 9, "note": "\"<&"}));
        assert_eq!(next().1, sent);
    }
}

#[test]
fn an_api_tool_reaches_no_private_address_and_a_changed_one_asks_again() {
    let ((shop, requests), (mut errand, model)) = (shop(), start([]));
    result_of(&errand, &model, "edit_tool", definition(json!({"url": shop.url})));
    assert_has(result_of(&errand, &model, "api_shop", json!({})), &["Refused"]);
    assert!(requests.try_recv().is_err());

    errand.configure(ALLOW_LOOPBACK);
    errand.kill_and_restart();
    for note in ["one", "two"] {
        result_of(
            &errand,
            &model,
            "edit_tool",
            definition(json!({"url": shop.url, "headers": {"X-Note": note}})),
        );
        model.then([deferred("api_shop", json!({})), say("Done.")]);
        errand.decide(&errand.send("go"), "always").done();
        assert_eq!(requests.try_recv().unwrap().headers["x-note"], note);
    }
}
