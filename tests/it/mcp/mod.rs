//! MCP: using servers, managing them, and being one.

mod calls;
mod http;
mod lifecycle;
mod manage;
mod prompt;
mod serve;

use crate::support::prelude::*;
use std::path::PathBuf;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/server.py");

/// A server that `server.py` plays.
struct Mock(PathBuf);

fn tool(name: &str) -> Value {
    json!({"name": name, "description": "Does as it is told.", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}})
}

impl Mock {
    /// With the one tool `act`, unless `setup` lists others.
    fn new(errand: &Errand, name: &str, setup: Value) -> Self {
        let mock = Self(errand.folder(name));
        mock.set_up(setup);
        mock
    }

    /// Also puts it in `config.toml`, with these further keys.
    fn configured(errand: &mut Errand, name: &str, setup: Value, keys: &str) -> Self {
        let mock = Self::new(errand, name, setup);
        errand.configure(&format!("[mcp.{name}]\ncommand = {}\n{keys}", json!(mock.command())));
        mock
    }

    fn set_up(&self, mut setup: Value) {
        setup.as_object_mut().unwrap().entry("tools").or_insert(json!([tool("act")]));
        std::fs::write(self.0.join("setup.json"), setup.to_string()).unwrap();
    }

    fn command(&self) -> [&str; 3] {
        ["python3", SCRIPT, self.0.to_str().unwrap()]
    }

    /// Until `release`, it does not answer `initialize`.
    fn hold(&self) {
        std::fs::write(self.0.join("hold"), "").unwrap();
    }

    fn release(&self) {
        std::fs::remove_file(self.0.join("hold")).unwrap();
    }

    /// What follows `kind` in each event of that kind.
    fn events(&self, kind: &str) -> Vec<String> {
        let events = std::fs::read_to_string(self.0.join("events")).unwrap_or_default();
        events.lines().filter_map(|line| Some(line.strip_prefix(kind)?.trim().into())).collect()
    }

    fn wait_for(&self, kind: &str, count: usize) {
        poll(&format!("{count} of {kind}"), || (self.events(kind).len() >= count).then_some(()));
    }

    /// Its processes that still exist, zombies included.
    fn processes(&self) -> Vec<String> {
        let exists = |pid: &String| {
            rustix::process::test_kill_process(rustix::process::Pid::from_raw(pid.parse().unwrap()).unwrap())
                .is_ok()
        };
        [self.events("start"), self.events("helper")].concat().into_iter().filter(exists).collect()
    }
}

/// A daemon whose one server, `box`, is ready.
fn start_with_server(setup: Value, keys: &str) -> (Errand, Model, Mock) {
    let (mut errand, model) = install([]);
    let mock = Mock::configured(&mut errand, "box", setup, keys);
    errand.serve();
    wait_until(&errand, "box", "ready");
    (errand, model, mock)
}

fn server(errand: &Errand, name: &str) -> Value {
    let status = errand.get("/v1/status").ok();
    status["mcp"]
        .as_array()
        .unwrap()
        .iter()
        .find(|server| server["name"] == name)
        .cloned()
        .unwrap_or_default()
}

#[track_caller]
fn wait_until(errand: &Errand, name: &str, state: &str) -> Value {
    poll(&format!("{name} to be {state}"), || {
        Some(server(errand, name)).filter(|server| server["state"] == state)
    })
}

/// What the model gets for one call, in a run that asks nothing.
#[track_caller]
fn result_of(errand: &Errand, model: &Model, tool: &str, args: Value) -> String {
    model.then([deferred(tool, args), say("Done.")]);
    errand.send_trusted("go").done();
    model.last().result().into()
}

#[track_caller]
fn act(errand: &Errand, model: &Model, args: Value) -> String {
    result_of(errand, model, "mcp__box__act", args)
}
