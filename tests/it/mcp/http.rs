//! Servers over streamable HTTP, and signing in to them.

use super::*;
use crate::support::loopback::{Incoming, Loopback, Step, whole_response};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

/// An MCP server that is its own authorization server, and rotates refresh tokens.
struct Remote {
    server: Loopback,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The one bearer token that is valid.
    access: String,
    refresh: String,
    issued: usize,
    code_challenge: String,
    session: usize,
    /// It refuses an unknown session with an ordinary error, as the SDK's examples do.
    has_no_404: bool,
    calls: usize,
}

fn fields(encoded: &[u8]) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(encoded).into_owned().collect()
}

fn json_response(status: u16, body: Value) -> Vec<Step> {
    whole_response(status, "application/json", body.to_string())
}

fn bare(status: u16, name: &str, value: String) -> Vec<Step> {
    vec![Step::Head(status, vec![(name.into(), value)]), Step::End]
}

impl State {
    fn respond(&mut self, request: Incoming) -> Vec<Step> {
        let base = format!("http://{}", request.headers["host"]);
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        match path {
            "/mcp" => bare(307, "location", format!("{base}/mcp/")),
            "/mcp/" if request.headers.get("authorization") != Some(&format!("Bearer {}", self.access)) => {
                bare(401, "www-authenticate", format!(r#"Bearer resource_metadata="{base}/about""#))
            }
            "/mcp/" if request.method == "POST" => self.rpc(&request),
            "/mcp/" => bare(405, "allow", "POST".into()),
            "/about" => json_response(
                200,
                json!({"resource": format!("{base}/mcp"), "authorization_servers": [base]}),
            ),
            "/.well-known/oauth-authorization-server" => json_response(
                200,
                json!({
                    "issuer": base, "authorization_endpoint": format!("{base}/authorize"), "token_endpoint": format!("{base}/token"),
                    "registration_endpoint": format!("{base}/register"), "code_challenge_methods_supported": ["S256"],
                }),
            ),
            "/register" => {
                let asked: Value = serde_json::from_slice(&request.body).unwrap();
                json_response(
                    201,
                    json!({"client_id": "me", "client_secret": "the-client-secret", "redirect_uris": asked["redirect_uris"]}),
                )
            }
            "/authorize" => {
                let asked = fields(query.as_bytes());
                self.code_challenge = asked["code_challenge"].clone();
                bare(
                    302,
                    "location",
                    format!("{}?code=agreed&state={}", asked["redirect_uri"], asked["state"]),
                )
            }
            "/token" => self.token(&request),
            _ => json_response(404, json!({})),
        }
    }

    fn token(&mut self, request: &Incoming) -> Vec<Step> {
        let form = fields(&request.body);
        let is_granted = match form["grant_type"].as_str() {
            "refresh_token" => form["refresh_token"] == self.refresh,
            _ => BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"])) == self.code_challenge,
        };
        let client = format!("Basic {}", BASE64_STANDARD.encode("me:the-client-secret"));
        if !is_granted
            || request.headers.get("authorization") != Some(&client)
            || !form["resource"].ends_with("/mcp")
        {
            return json_response(400, json!({"error": "invalid_grant"}));
        }
        self.issued += 1;
        (self.access, self.refresh) =
            (format!("access-token-{}", self.issued), format!("refresh-token-{}", self.issued));
        json_response(
            200,
            json!({"token_type": "Bearer", "access_token": self.access, "refresh_token": self.refresh, "expires_in": 3600}),
        )
    }

    fn rpc(&mut self, request: &Incoming) -> Vec<Step> {
        let message: Value = serde_json::from_slice(&request.body).unwrap();
        let session = ("mcp-session-id".to_owned(), self.session.to_string());
        let result = match message["method"].as_str().unwrap() {
            "initialize" => {
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "remote", "version": "1"}})
            }
            _ if request.headers.get(&session.0) != Some(&session.1) => {
                let error = json!({"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32000, "message": "No session"}});
                return json_response(if self.has_no_404 { 400 } else { 404 }, error);
            }
            "tools/list" => json!({"tools": [tool("act")]}),
            "tools/call" => {
                self.calls += 1;
                match message["params"]["arguments"]["do"].as_str() {
                    Some("drop") => return Vec::new(),
                    Some("fail") => return whole_response(503, "text/plain", "Busy"),
                    Some("oversize") => return whole_response(200, "application/json", vec![b' '; 17 << 20]),
                    Some("dense") => return json_response(200, json!(vec![0; 600_000])),
                    Some("dense event") => json!({"structuredContent": {"zeros": vec![0; 600_000]}}),
                    Some("oversize event") => {
                        return whole_response(
                            200,
                            "text/event-stream",
                            [&b"data: "[..], &vec![b' '; 17 << 20]].concat(),
                        );
                    }
                    _ => {
                        json!({"content": [{"type": "text", "text": format!("Called with {}", self.access)}]})
                    }
                }
            }
            _ => return bare(202, &session.0, session.1),
        };
        let event = format!("data: {}\n\n", json!({"jsonrpc": "2.0", "id": message["id"], "result": result}));
        vec![
            Step::Head(200, vec![session, ("content-type".into(), "text/event-stream".into())]),
            Step::Chunk(event.into()),
            Step::End,
        ]
    }
}

impl Remote {
    fn start(access: &str) -> Self {
        let state = Arc::new(Mutex::new(State { access: access.into(), ..State::default() }));
        let shared = state.clone();
        Self { server: Loopback::start(move |request| shared.lock().unwrap().respond(request)), state }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn add_to(&self, errand: &Errand, options: &[&str]) -> String {
        let url = format!("{}/mcp", self.server.url);
        errand.cli(&[&["mcp", "add", "box", &url, "--replace"], options].concat()).run().exits(0).stdout
    }
}

/// Where a browser that opens `page` is sent.
fn agree(page: &str) -> String {
    let browser =
        reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap();
    browser.get(page).fetch().headers["location"].to_str().unwrap().into()
}

fn sign_in(errand: &Errand) {
    let mut login = errand.cli(&["mcp", "login", "box"]).spawn();
    login.stderr.wait_for("open:\n");
    let back = agree(login.stderr.wait_for("\n").trim());
    assert_eq!(CLIENT.get(back.replace("state=", "state=stale")).fetch().status, 400);
    assert_eq!(CLIENT.get(back).fetch().status, 200);
    assert_has(login.finish().exits(0).stdout, &["box: ready"]);
}

#[test]
fn a_header_is_sent_from_the_secret_store_and_a_wrong_one_is_named() {
    let ((errand, model), remote) = (start([]), Remote::start("a-static-token"));
    assert_has(
        remote.add_to(&errand, &["-H", "Authorization: Bearer mistyped-token"]),
        &["refuses its Authorization header"],
    );
    assert_has(remote.add_to(&errand, &["-H", "Authorization: Bearer a-static-token"]), &["ready"]);
    assert_eq!(act(&errand, &model, json!({})), format!("Called with {}", errand::secrets::MASK));
    assert_eq!(errand.files_holding("a-static-token"), Vec::<PathBuf>::new());
    assert_eq!(errand.get("/v1/secrets").ok()["secrets"].as_array().unwrap().len(), 1);
}

#[test]
fn a_call_that_the_server_may_have_taken_is_never_sent_again() {
    let ((errand, model), remote) = (start([]), Remote::start("a-static-token"));
    remote.add_to(&errand, &["-H", "Authorization: Bearer a-static-token"]);
    for (fault, why) in [("drop", "connection closed"), ("fail", "503"), ("oversize", "16 MiB")] {
        assert_has(act(&errand, &model, json!({"do": fault})), &[why, "not repeated"]);
    }
    for (excess, why) in
        [("dense", "JSON values"), ("dense event", "JSON values"), ("oversize event", "16 MiB")]
    {
        assert_has(act(&errand, &model, json!({"do": excess})), &[why]);
    }
    assert_eq!(remote.state().calls, 6);
}

/// No fault may come first: the check that follows one could find the lost session before the call does.
#[test]
fn a_lost_session_is_begun_anew_whether_or_not_the_server_says_404() {
    let ((errand, model), remote) = (start([]), Remote::start("a-static-token"));
    remote.add_to(&errand, &["-H", "Authorization: Bearer a-static-token"]);
    remote.state().session += 1;
    assert_has(act(&errand, &model, json!({})), &["Called"]);
    assert_eq!(remote.state().calls, 1);

    remote.state().session += 1;
    remote.state().has_no_404 = true;
    assert_has(act(&errand, &model, json!({})), &["No session", "Call it again"]);
    assert_has(act(&errand, &model, json!({})), &["Called"]);
    assert_eq!(remote.state().calls, 2);
}

#[test]
fn a_sign_in_is_stored_encrypted_and_refreshed_across_restarts() {
    let ((mut errand, model), remote) = (start([]), Remote::start("none yet"));
    assert_has(remote.add_to(&errand, &[]), &["needs a sign-in", "errand mcp login box"]);
    sign_in(&errand);
    assert_eq!(act(&errand, &model, json!({})), format!("Called with {}", errand::secrets::MASK));
    for issued in [2, 3] {
        remote.state().access = "expired".into();
        assert_eq!(act(&errand, &model, json!({})), format!("Called with {}", errand::secrets::MASK));
        assert_eq!(remote.state().issued, issued);
        errand.kill_and_restart();
        wait_until(&errand, "box", "ready");
    }
    assert_eq!(remote.state().calls, 3);
    for secret in ["access-token-", "refresh-token-", "the-client-secret"] {
        assert_eq!(errand.files_holding(secret), Vec::<PathBuf>::new());
    }

    *remote.state() = State { access: "revoked".into(), ..State::default() };
    assert_has(act(&errand, &model, json!({})), &["errand mcp login box", "did not run"]);
    sign_in(&errand);
    assert_has(errand.cli(&["mcp", "logout", "box"]).run().exits(0).stdout, &["needs a sign-in"]);
}

#[test]
fn a_pasted_address_finishes_a_sign_in_whose_tokens_go_to_no_other_url() {
    let ((errand, _model), remote) = (start([]), Remote::start("none yet"));
    remote.add_to(&errand, &[]);
    let mut login = errand.cli(&["mcp", "login", "box"]).on_terminal();
    login.stderr.wait_for("open:");
    login.stderr.wait_for("\n");
    let page = login.stderr.wait_for("\n");
    login.press(&(agree(page.trim()) + "\n"));
    assert_has(login.finish().exits(0).stdout, &["box: ready"]);
    assert_has(Remote::start("access-token-1").add_to(&errand, &[]), &["needs a sign-in"]);
}
