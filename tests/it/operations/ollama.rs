//! Setting up a local model, against a mock of the routes in Ollama's API docs.

use super::*;
use crate::support::loopback::Step;
use std::sync::Mutex;

/// It has no model at first. A pull sends `lines`, and a `success` among them adds the model.
fn ollama(lines: Vec<Value>) -> Loopback {
    let models = Mutex::new(Vec::new());
    Loopback::start(move |incoming| {
        let document = |status, body: Value| whole_response(status, "application/json", body.to_string());
        let body: Value = serde_json::from_slice(&incoming.body).unwrap_or_default();
        match (incoming.method.as_str(), incoming.path.as_str(), body["model"].as_str()) {
            ("GET", "/api/tags", _) => document(200, json!({"models": *models.lock().unwrap()})),
            ("POST", "/api/show", Some(_)) => document(200, json!({"capabilities": ["completion", "tools"]})),
            ("POST", "/api/pull", Some(model)) => {
                if lines.contains(&json!({"status": "success"})) {
                    let tag = if model.contains(':') { "" } else { ":latest" };
                    models.lock().unwrap().push(json!({"name": format!("{model}{tag}")}));
                }
                let head = Step::Head(200, vec![("content-type".into(), "application/x-ndjson".into())]);
                let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
                let pieces = text.as_bytes().chunks(7).map(|piece| Step::Chunk(piece.into()));
                [head].into_iter().chain(pieces).chain([Step::End]).collect()
            }
            _ => document(404, json!({"error": "not found"})),
        }
    })
}

fn pull_ending_in(last: Value) -> Vec<Value> {
    vec![
        json!({"status": "pulling manifest"}),
        json!({"status": "pulling aa", "digest": "sha256:aa", "total": 3000}),
        json!({"status": "pulling aa", "digest": "sha256:aa", "total": 3000, "completed": 3000}),
        json!({"status": "pulling bb", "digest": "sha256:bb", "total": 72, "completed": 72}),
        json!({"status": "verifying sha256 digest"}),
        last,
    ]
}

#[test]
fn an_ollama_with_no_model_is_offered_first_and_downloads_one() {
    let (mut errand, server) = (Errand::new(), ollama(pull_ending_in(json!({"status": "success"}))));
    errand.set_env("ERRAND_DETECT_URLS", &server.url);
    let mut setup = errand.cli(&["setup"]).on_terminal();
    answer(&mut setup, "Where should", "");
    answer(&mut setup, "Which model?", DOWN);
    answer(&mut setup, "from a chat", "");
    assert_has(setup.finish().exits(0).stderr, &["Downloaded qwen3.5:9b"]);
    assert_eq!(errand.status().unwrap()["models"], json!(["ollama/qwen3.5:9b"]));
}

#[test]
fn a_pull_counts_only_if_ollama_says_that_it_succeeded() {
    let errand = Errand::new();
    let pull = |last: Value| {
        let server = ollama(pull_ending_in(last));
        errand
            .cli(&["setup", "--provider", "Ollama", "--base-url", &server.url, "--model", "tiny", "--pull"])
            .run()
    };
    assert_has(
        pull(json!({"error": "digest mismatch"})).exits(1).stderr,
        &["could not download tiny", "digest mismatch"],
    );
    assert_has(pull(json!({"status": "writing manifest"})).exits(1).stderr, &["ended its stream"]);
    assert_lacks(errand.read(errand.home.join("config.toml")), "ollama");
    assert_has(pull(json!({"status": "success"})).exits(0).stdout, &["ollama/tiny:latest"]);
}

#[tokio::test]
async fn progress_is_summed_over_the_layers() {
    let start = || ollama(pull_ending_in(json!({"status": "success"})));
    let server = tokio::task::spawn_blocking(start).await.unwrap();
    let (client, mut seen) =
        (errand::providers::pull::Ollama::at(&server.url, &Default::default()), Vec::new());
    client.unwrap().pull("tiny", |progress| seen.push((progress.completed, progress.total))).await.unwrap();
    assert_eq!(seen, [(0, 0), (0, 3000), (3000, 3000), (3072, 3072), (3072, 3072), (3072, 3072)]);
}
