//! An opt-in test against a real server of OpenAI chat completions:
//!
//! ```sh
//! ERRAND_LIVE_URL=http://127.0.0.1:8080/v1 cargo test --test it live:: -- --ignored --nocapture
//! ```
//!
//! `ERRAND_LIVE_MODEL` names the model, and `ERRAND_LIVE_KEY` holds a key, where the server needs them.

use crate::support::prelude::*;

#[test]
#[ignore = "needs a model server at ERRAND_LIVE_URL"]
fn a_real_server_streams_calls_a_tool_and_hits_its_cache() {
    let url = std::env::var("ERRAND_LIVE_URL").expect("ERRAND_LIVE_URL names the server");
    let live = format!("live/{}", std::env::var("ERRAND_LIVE_MODEL").unwrap_or("default".into()));
    let config =
        format!("[providers.live]\nkind = 'openai'\nbase_url = '{url}'\n[[models]]\nname = '{live}'");
    let (mut errand, model) = install_with(&config, []);
    if let Ok(key) = std::env::var("ERRAND_LIVE_KEY") {
        errand.set_env("LIVE_KEY", &key);
        errand.configure("providers.live.api_key_env = 'LIVE_KEY'");
    }
    errand.configure("limits.max_tool_iterations = 3");
    errand.serve();

    // A very small model calls a tool only when it has examples to follow.
    for (path, text) in [("a.txt", "apples"), ("b.txt", "bread")] {
        errand.write(path, text);
        model.then([read(path), say(&format!("The file {path} says: {text}"))]);
        errand.send_with(&format!("Read {path}"), json!({"model": "mock/scripted"})).done();
    }

    let mut hits = Vec::new();
    for (path, text) in [("notes.txt", "milk"), ("list.txt", "eggs"), ("todo.txt", "rice")] {
        errand.write(path, text);
        let mut events = errand.begin_with(&format!("Read {path}"), json!({"model": live}));
        let run = events.run();
        let usage: Vec<_> = events.all("assistant_message").iter().map(|reply| &reply["usage"]).collect();
        let deltas = events.all("text_delta").len();
        println!("Read {path}: {:?}, in {deltas} deltas", run.done());
        for usage in &usage {
            println!(
                "  {} input tokens, {} from the cache",
                usage["input_tokens"], usage["cache_hit_tokens"]
            );
        }
        let result = *events.all("tool_result").first().expect("the model calls a tool");
        assert_has(&result["text"], &[text]);
        assert!(deltas > 1, "the answer is streamed");
        hits.push(usage.last().unwrap()["cache_hit_tokens"].as_u64().unwrap());
    }
    // Hosted caches count in blocks that can be longer than a turn.
    assert!(hits.is_sorted() && hits.first() < hits.last(), "the cache hits do not rise: {hits:?}");
}
