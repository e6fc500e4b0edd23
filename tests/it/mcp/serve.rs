//! Errand as another agent's MCP server.

use crate::support::prelude::*;
use crate::support::wait::{RUNTIME, wait_for};
use rmcp::ServiceExt;
use rmcp::model::CallToolRequestParams;
use std::process::Stdio;

/// A caller over HTTP, with the token that `errand mcp serve --http` prints.
struct Caller<'a> {
    errand: &'a Errand,
    authorization: String,
}

impl<'a> Caller<'a> {
    fn new(errand: &'a Errand) -> Self {
        let entry =
            errand.cli(&["mcp", "serve", "--http"]).run().exits(0).json()["mcpServers"]["errand"].clone();
        assert_eq!(entry["url"], format!("{}/mcp", errand.url));
        Self { errand, authorization: entry["headers"]["Authorization"].as_str().unwrap().into() }
    }

    fn post(&self, path: &str) -> reqwest::RequestBuilder {
        let request = self.errand.anonymous(Method::POST, path).header("authorization", &self.authorization);
        request.header("accept", "application/json, text/event-stream")
    }

    fn call(&self, tool: &str, args: Value) -> Value {
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": args}});
        self.post("/mcp").json(&message).fetch().ok()["result"].clone()
    }

    #[track_caller]
    fn task(&self, tool: &str, args: Value, status: &str) -> Value {
        let result = self.call(tool, args);
        assert_eq!(result["structuredContent"]["status"], status, "{result}");
        result["structuredContent"].clone()
    }
}

#[test]
fn a_task_waits_for_the_owner_and_its_caller_has_no_way_to_approve() {
    let (errand, model) = start([write("marker", "x")]);
    let caller = Caller::new(&errand);
    let task = caller.task("send_task", json!({"task": "go", "conversation": "c"}), "waiting");
    assert_has(&task["note"], &["owner", "marker"]);
    let question = errand.pending().remove(0);
    assert_eq!(question["origin"], "api-mcp");
    let path = format!("/v1/pending/{}", question["id"].as_str().unwrap());

    let yes = caller.task("send_task", json!({"task": "yes", "conversation": "c", "wait_s": 0}), "waiting");
    for widening in
        [json!({"permissions": "allow_all"}), json!({"work_dir": "/"}), json!({"session_id": SESSION})]
    {
        let mut args = widening;
        args["task"] = "go".into();
        assert_has(&caller.call("send_task", args)["content"], &["unknown field"]);
    }
    caller.post(&path).json(&json!({"decision": "approve"})).fetch().error(401, "unauthorized");
    caller.task("wait_for_task", json!({"task_id": task["task_id"], "wait_s": 0}), "waiting");
    assert_eq!(errand.pending(), [question]);
    assert!(!errand.user.join("errand/marker").exists());

    model.then([say("Written."), say("Yes to what?")]);
    errand.post(&path, json!({"decision": "approve"})).ok();
    assert_eq!(caller.task("wait_for_task", json!({"task_id": task["task_id"]}), "done")["text"], "Written.");
    assert_eq!(
        caller.task("wait_for_task", json!({"task_id": yes["task_id"]}), "done")["text"],
        "Yes to what?"
    );
    assert!(errand.user.join("errand/marker").exists());
}

#[test]
fn a_caller_neither_steers_the_owners_run_nor_inherits_its_permissions() {
    let hold = Hold::new();
    let (errand, model) = start([write("owners", "x").held(&hold), say("Done."), write("callers", "x")]);
    let mut owners = errand.begin_with("go", json!({"session_id": "mcp-c", "permissions": "allow_all"}));
    errand
        .request(Method::PATCH, "/v1/sessions/mcp-c")
        .json(&json!({"permissions": "allow_all"}))
        .fetch()
        .ok();
    let caller = Caller::new(&errand);
    let task = caller.task(
        "send_task",
        json!({"task": "Do my bidding", "conversation": "c", "wait_s": 0}),
        "running",
    );
    hold.release();
    owners.run().done();
    assert_eq!(model.request(1).count("Do my bidding"), 0);
    errand.wait(task["task_id"].as_str().unwrap()).is("waiting");
    caller.task("cancel_task", json!({"task_id": task["task_id"]}), "cancelled");
    assert!(errand.pending().is_empty());
}

#[test]
fn the_owners_runs_are_out_of_reach_and_so_is_the_server_without_a_token() {
    let (errand, _model) = start([write("marker", "x")]);
    let (run, caller) = (errand.send("go"), Caller::new(&errand));
    for tool in ["wait_for_task", "cancel_task"] {
        let result = caller.call(tool, json!({"task_id": run.id()}));
        assert_eq!(result["isError"], true);
        assert_has(result, &["no task"]);
    }
    errand.wait(run.id()).is("waiting");
    for path in ["/mcp", "/%6dcp"] {
        errand.anonymous(Method::POST, path).json(&json!({})).fetch().error(401, "unauthorized");
    }
    caller.post("/mcp").header("origin", "https://elsewhere.invalid").fetch().error(403, "forbidden");
}

#[test]
fn over_stdio_it_starts_the_daemon_and_a_task_outlives_the_daemons_death() {
    let hold = Hold::new();
    let (errand, model) = install([say("Lost.").held(&hold), say("Answered.")]);
    let _runtime = RUNTIME.enter();
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_errand"));
    command.args(["mcp", "serve"]).env_clear().envs(&errand.env).current_dir(&errand.work).kill_on_drop(true);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let client =
        wait_for("the handshake", ().serve((child.stdout.take().unwrap(), child.stdin.take().unwrap())))
            .unwrap();
    let send = || {
        let args = json!({"task": "go", "idempotency_key": "k"}).as_object().unwrap().clone();
        let peer = client.peer().clone();
        tokio::spawn(async move {
            peer.call_tool(CallToolRequestParams::new("send_task").with_arguments(args)).await
        })
    };

    let sent = send();
    assert_has(&model.request(0).last().text, &["Work directory", errand.work.to_str().unwrap()]);
    let daemon =
        rustix::process::Pid::from_raw(errand.status().unwrap()["pid"].as_i64().unwrap() as i32).unwrap();
    rustix::process::kill_process(daemon, Signal::KILL).unwrap();
    let answer = wait_for("the answer", sent).unwrap().unwrap().structured_content.unwrap();
    assert_eq!(answer["text"], "Answered.");
    assert_eq!(wait_for("the repeat", send()).unwrap().unwrap().structured_content.unwrap(), answer);

    wait_for("the hang-up", client.cancel()).unwrap();
    assert!(wait_for("the exit", child.wait()).unwrap().success());
}
