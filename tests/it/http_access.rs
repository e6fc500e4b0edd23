//! Who may use the API: only the holder of the token, under a name and from a page of Errand's own.

use crate::support::prelude::*;
use std::os::unix::fs::PermissionsExt;

fn routes(run: &Run) -> Vec<(Method, String)> {
    let session = |rest| format!("/v1/sessions/{SESSION}{rest}");
    vec![
        (Method::POST, "/v1/send".into()),
        (Method::GET, format!("/v1/runs/{}", run.id())),
        (Method::POST, format!("/v1/runs/{}/cancel", run.id())),
        (Method::GET, "/v1/pending".into()),
        (Method::POST, run.question_path()),
        (Method::GET, "/v1/sessions".into()),
        (Method::GET, session("")),
        (Method::PATCH, session("")),
        (Method::DELETE, session("")),
        (Method::GET, session("/messages")),
        (Method::GET, session("/events")),
    ]
}

#[test]
fn every_route_needs_the_token_and_a_host_and_origin_of_its_own() {
    let (errand, _model) = start([write("a.txt", "a")]);
    let run = errand.send("write");
    let approve = json!({"decision": "approve"});
    for (method, path) in routes(&run) {
        let anonymous = || errand.anonymous(method.clone(), &path).json(&approve);
        let owner = || anonymous().bearer_auth(errand.token());
        let unauthorized = [
            anonymous(),
            anonymous().bearer_auth(""),
            anonymous().bearer_auth(errand.token() + "0"),
            anonymous().bearer_auth(errand::text::head(&errand.token(), 8)),
            anonymous().query(&[("token", errand.token())]),
            anonymous().header("x-forwarded-for", "127.0.0.1").header("x-role", "admin"),
        ];
        for request in unauthorized {
            request.fetch().error(401, "unauthorized");
        }
        let foreign = [
            owner().header("host", "example.test"),
            owner().header("host", "localhost.example.test"),
            owner().header("host", "example.test").header("x-forwarded-host", "localhost"),
            owner().header("origin", "https://example.test"),
            owner().header("origin", "null"),
            owner().header("origin", "http://127.0.0.1:1"),
            owner().header("origin", format!("{}.example.test", errand.url)),
        ];
        for request in foreign {
            let response = request.fetch();
            response.error(403, "forbidden");
            assert!(!response.headers.contains_key("access-control-allow-origin"));
        }
    }
    assert_eq!(errand.wait(run.id()), run);
}

#[test]
fn only_the_health_check_is_open() {
    let (errand, _model) = start([]);
    assert_eq!(errand.anonymous(Method::GET, "/healthz").fetch().status, 200);
    errand.anonymous(Method::GET, "/v1/no-such-route").fetch().error(401, "unauthorized");
    let preflight =
        errand.anonymous(Method::OPTIONS, "/v1/send").header("origin", "https://example.test").fetch();
    assert!(preflight.status >= 400 && !preflight.headers.contains_key("access-control-allow-origin"));
}

#[test]
fn its_own_names_and_the_public_url_are_accepted() {
    let (errand, _model) = start_with("[server]\npublic_url = 'https://errand.example.test'", []);
    let localhost = errand.url.replace("127.0.0.1", "localhost");
    for origin in [&errand.url, &localhost, "https://errand.example.test"] {
        let host = origin.split_once("://").unwrap().1;
        errand.request(Method::GET, "/v1/pending").header("host", host).header("origin", origin).fetch().ok();
    }
    let plain = errand.request(Method::GET, "/v1/pending").header("origin", "http://errand.example.test");
    plain.fetch().error(403, "forbidden");
}

#[test]
fn the_token_is_generated_once_and_kept_private() {
    let (mut errand, _model) = start([]);
    let token = errand.token();
    assert!(token.len() >= 32 && token != start([]).0.token());
    let mode = |name| errand.home.join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(""), mode("token")), (0o700, 0o600));
    errand.kill_and_restart();
    assert_eq!(errand.token(), token);

    errand.set_env("ERRAND_TOKEN", "a-token-of-the-owners-choosing-0123");
    errand.kill_and_restart();
    errand.get("/v1/pending").ok();
    errand.anonymous(Method::GET, "/v1/pending").bearer_auth(token).fetch().error(401, "unauthorized");
    assert!(errand.status().is_some());
}

#[test]
fn an_empty_token_opens_nothing() {
    let (mut errand, _model) = install([]);
    errand.write(errand.home.join("token"), "\n");
    errand.set_env("ERRAND_TOKEN", "");
    errand.serve();
    errand.anonymous(Method::GET, "/v1/pending").bearer_auth("").fetch().error(401, "unauthorized");
}

#[test]
fn the_socket_needs_the_token_too() {
    use std::io::Write;
    let (errand, _model) = start([]);
    let hello = |token| json!({"token": token}).to_string();
    for opening in [hello(""), hello("wrong"), json!({"role": "admin"}).to_string(), "\"stop\"".into()] {
        let mut socket = std::os::unix::net::UnixStream::connect(errand.home.join("errand.sock")).unwrap();
        socket.write_all(format!("{opening}\n\"stop\"\n").as_bytes()).unwrap();
        assert_has(crate::support::process::Capture::of(socket).wait_for_end(), &["unauthorized"]);
    }
    assert!(errand.status().is_some());
}
