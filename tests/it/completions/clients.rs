//! OpenAI's own clients against the daemon. `tests/conformance/run` installs them and runs these.

use super::*;
use crate::routing::vendor::*;
use std::process::Command;

/// The provider does what the last message says.
fn obey(body: &Value) -> Steps {
    let last = body["messages"].as_array().unwrap().last().unwrap();
    let text = last["content"].as_str().unwrap();
    answer(match text {
        _ if last["role"] == "tool" => Script::saying(&format!("The tool said: {text}")),
        "weather" => calling("weather", json!({"city": "Oslo"})).calling("weather", r#"{"city":"Rome"}"#),
        "write" => calling("edit_file", json!({"mode": "write", "path": "note.txt", "content": "noted"})),
        "json" => Script::saying(r#"{"city":"Oslo"}"#),
        "throttle" => return rate_limit("600"),
        "overflow" => return refusal(400, "prompt is too long"),
        "break" => return stream(Script::saying("Half").streamed(Wire::Chat).into_iter().take(2)),
        "fail" => return refusal(500, "On fire"),
        _ => Script::saying("Hello, 世界 😀").thinking("A greeting."),
    })
}

fn check(program: &str, script: &str) {
    let vendor = Vendor::new("p");
    vendor.otherwise(obey);
    let errand = serving(&[&vendor.config(""), "retry.rate_limit_waits_s = []"]);
    let installed = std::env::var("ERRAND_CONFORMANCE").expect("run this through tests/conformance/run");
    let mut client = Command::new(program.replace("{installed}", &installed));
    client.arg(format!("{}/tests/conformance/{script}", env!("CARGO_MANIFEST_DIR"))).arg(&errand.work);
    client.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    client.env("NODE_PATH", format!("{installed}/node_modules"));
    client.env("OPENAI_BASE_URL", format!("{}/v1", errand.url)).env("OPENAI_API_KEY", errand.token());
    assert!(client.status().unwrap().success());
    assert_eq!(errand.read("note.txt"), "noted");
    let failed = vendor.calls().iter().filter(|call| call["messages"][1]["content"] == "fail").count();
    assert_eq!(failed, 1, "the client must not retry the agent");
}

#[test]
#[ignore = "needs the packages that tests/conformance/run installs"]
fn the_python_client_works_unchanged() {
    check("{installed}/venv/bin/python", "client.py");
}

#[test]
#[ignore = "needs the packages that tests/conformance/run installs"]
fn the_node_client_works_unchanged() {
    check("node", "client.cjs");
}
