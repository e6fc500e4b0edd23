//! `errand web`, and the sign-in that its link leads to.

use super::*;
use std::os::unix::fs::PermissionsExt;

fn check(browser: &Browser, errand: &Errand) -> u16 {
    browser.request(errand, Method::GET, "/v1/auth/session").fetch().status
}

#[test]
fn errand_web_starts_the_daemon_and_opens_a_link_that_works_once() {
    let (mut errand, _model) = install([]);
    let browser = errand.write("browser", "#!/bin/sh\necho \"$1\" > tmp && mv tmp opened\n");
    std::fs::set_permissions(&browser, PermissionsExt::from_mode(0o755)).unwrap();
    errand.set_env("BROWSER", browser.to_str().unwrap());
    let link = errand.cli(&["web"]).run().exits(0).stdout;
    errand.url = errand.status().unwrap()["url"].as_str().unwrap().into();
    assert!(link.starts_with(&format!("{}/#code=", errand.url)), "{link}");
    poll("the browser", || errand.has("opened").then_some(()));
    assert_eq!(errand.read("opened"), link);

    let signed_in = exchange(&errand, &link);
    let cookie = signed_in.headers["set-cookie"].to_str().unwrap();
    assert_has(cookie, &["Max-Age=2592000", "HttpOnly", "SameSite=Strict"]);
    assert_lacks(cookie, "Secure");
    assert_eq!(check(&Browser::from(&signed_in), &errand), 200);
    assert_has(exchange(&errand, &link).error(401, "unauthorized"), &["errand web"]);
}

#[test]
fn a_link_from_a_clock_that_was_ahead_does_not_work() {
    let (mut errand, _model) = start([]);
    errand.set_env("BROWSER", "true");
    let link = errand.cli(&["web"]).run().exits(0).stdout;
    errand.tamper("UPDATE sign_ins SET expires_at = expires_at + 3600000");
    exchange(&errand, &link).error(401, "unauthorized");
}

#[test]
fn a_sign_in_is_stored_hashed_and_lasts_until_the_token_changes() {
    let (mut errand, _model) = start([]);
    let browser = Browser::sign_in(&errand);
    errand.kill_and_restart();
    assert_eq!(check(&browser, &errand), 200);
    for secret in [&browser.proof, browser.cookie.split_once('=').unwrap().1] {
        assert!(errand.files_holding(secret).is_empty());
    }
    errand.set_env("ERRAND_TOKEN", "another-token-0123456789");
    errand.kill_and_restart();
    assert_eq!(check(&browser, &errand), 401);
}

#[test]
fn links_and_sign_ins_expire() {
    let (errand, _model) = start([]);
    let (browser, link) = (Browser::sign_in(&errand), errand.post("/v1/auth/links", json!({})).ok());
    let db = rusqlite::Connection::open(errand.home.join("errand.db")).unwrap();
    let pass = |minutes: i64| {
        db.execute("UPDATE sign_ins SET expires_at = expires_at - ?", [minutes * 60_000]).unwrap()
    };
    pass(10);
    exchange(&errand, link["url"].as_str().unwrap()).error(401, "unauthorized");
    assert_eq!(check(&browser, &errand), 200);
    pass(30 * 24 * 60);
    assert_eq!(check(&browser, &errand), 401);
}

#[test]
fn neither_half_of_a_sign_in_is_enough() {
    let (errand, _model) = start([]);
    let (browser, other) = (Browser::sign_in(&errand), Browser::sign_in(&errand));
    let get = || errand.anonymous(Method::GET, "/v1/sessions").header("origin", &errand.url);
    for request in [
        get().header("cookie", &browser.cookie),
        get().header("errand-proof", &browser.proof),
        get().bearer_auth(&browser.proof),
        get().header("cookie", &browser.cookie).header("errand-proof", &other.proof),
    ] {
        request.fetch().error(401, "unauthorized");
    }
    get().header("cookie", &browser.cookie).query(&[("proof", &browser.proof)]).fetch().ok();
    browser.request(&errand, Method::POST, "/v1/auth/links").fetch().error(403, "forbidden");
}

#[test]
fn two_homes_and_other_servers_on_one_host_do_not_disturb_each_other() {
    let homes = [start([]), start([])];
    let browsers = homes.each_ref().map(|(errand, _)| Browser::sign_in(errand));
    let [first, second] = browsers.each_ref().map(|browser| browser.cookie.split_once('=').unwrap().0);
    assert_ne!(first, second);
    let cookie = format!("theme=thé; {first}=stale; {}; {}", browsers[0].cookie, browsers[1].cookie);
    for (browser, (errand, _)) in browsers.iter().zip(&homes) {
        assert_eq!(check(&Browser { cookie: cookie.clone(), ..browser.clone() }, errand), 200);
    }
    assert_eq!(check(&browsers[0], &homes[1].0), 401);
}

#[test]
fn a_change_with_the_cookie_needs_our_own_origin_and_its_run_is_the_dashboards() {
    let (errand, _model) = start([write("a.txt", "a")]);
    let browser = Browser::sign_in(&errand);
    let send = || browser.sign(errand.anonymous(Method::POST, "/v1/send")).json(&json!({"content": "write"}));
    for request in [send(), send().header("origin", "http://127.0.0.1:1"), send().header("origin", "null")] {
        request.fetch().error(403, "forbidden");
    }
    assert_eq!(send().header("origin", &errand.url).fetch().run().question()["origin"], "chat-web");
    assert_eq!(each(&errand.get("/v1/sessions").ok()["sessions"], "front_end"), json!(["chat"]));
}

#[test]
fn signing_out_ends_that_browsers_requests_and_streams() {
    let (errand, _model) = start([]);
    let [first, second, third] = [(); 3].map(|()| Browser::sign_in(&errand));
    let session = errand.post("/v1/sessions", json!({})).ok();
    let paths =
        ["/v1/pending/events".into(), format!("/v1/sessions/{}/events", session["id"].as_str().unwrap())];
    let streams = paths.map(|path| first.request(&errand, Method::GET, &path).stream());
    let signed_out = first.request(&errand, Method::DELETE, "/v1/auth/session").fetch();
    assert_has(signed_out.headers["set-cookie"].to_str().unwrap(), &["Max-Age=0"]);
    streams.into_iter().for_each(|mut stream| while stream.read().is_some() {});
    assert_eq!([&first, &second].map(|browser| check(browser, &errand)), [401, 200]);

    second.request(&errand, Method::DELETE, "/v1/auth/session?everywhere=true").fetch().ok();
    assert_eq!([&second, &third].map(|browser| check(browser, &errand)), [401, 401]);
}

#[test]
fn no_spelling_of_an_api_path_is_open() {
    let (errand, _model) = start([]);
    for path in ["/%761/sessions", "/v%31/sessions", "//v1/sessions", "/%6detrics", "/metrics/", "/v1"] {
        errand.anonymous(Method::GET, path).fetch().error(401, "unauthorized");
    }
    assert_ne!(errand.anonymous(Method::GET, "/favicon.svg").fetch().status, 401);
    let huge = errand.anonymous(Method::POST, "/v1/auth/session").json(&json!({"code": "x".repeat(5000)}));
    huge.fetch().error(413, "too_large");
}
