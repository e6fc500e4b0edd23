//! The file tools, called directly on scratch folders.

mod access;
mod edit;
mod find;
mod images;
mod properties;
mod read;
mod restore;

use crate::support::workbench::Workbench;
use errand::engine::tool::{Need, Risk};
use errand::protocol::Confirmation;
use errand::tools::DynTool;
use errand::tools::files::{EditFile, FindFiles, ReadFiles};
use serde_json::{Value, json};

/// What the model reads of a call, as an `Err` if it failed.
async fn call(bench: &mut Workbench, tool: &dyn DynTool, args: Value) -> Result<String, String> {
    let output = bench.call(tool, args).await.map_err(|error| error.0)?;
    if output.is_error { Err(output.text) } else { Ok(output.text) }
}

async fn read(bench: &mut Workbench, path: &str) -> Result<String, String> {
    call(bench, &ReadFiles, json!({"paths": [path]})).await
}

async fn write(bench: &mut Workbench, path: &str, content: &str) -> Result<String, String> {
    call(bench, &EditFile, json!({"mode": "write", "path": path, "content": content})).await
}

async fn patch(bench: &mut Workbench, path: &str, edits: &[(&str, &str)]) -> Result<String, String> {
    let edits: Vec<_> = edits.iter().map(|(old, new)| json!({"old": old, "new": new})).collect();
    call(bench, &EditFile, json!({"mode": "patch", "path": path, "edits": edits})).await
}

async fn search(bench: &mut Workbench, dir: &str, pattern: &str) -> Result<String, String> {
    call(bench, &FindFiles, json!({"mode": "search", "dir": dir, "pattern": pattern})).await
}

fn approval(bench: &Workbench, tool: &dyn DynTool, args: Value) -> Option<(Risk, Confirmation)> {
    match bench.plan(tool, args).unwrap().need {
        Need::Approval(risk, confirmation) => Some((risk, confirmation)),
        _ => None,
    }
}

fn on_disk(bench: &Workbench, path: &str) -> Option<Vec<u8>> {
    std::fs::read(bench.cx.work_dir.join(path)).ok()
}

fn link(bench: &Workbench, name: &str, target: &str) {
    std::os::unix::fs::symlink(target, bench.cx.work_dir.join(name)).unwrap();
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
}

#[track_caller]
fn assert_refused(result: Result<String, String>, words: &str) {
    assert!(result.as_ref().is_err_and(|error| error.contains(words)), "wanted {words:?} in {result:?}");
}

#[test]
fn the_core_tools_are_described_in_two_thousand_bytes() {
    let tools: [&dyn DynTool; 3] = [&ReadFiles, &FindFiles, &EditFile];
    let specs = tools.map(
        |tool| json!({"name": tool.name(), "description": tool.description(), "parameters": tool.schema()}),
    );
    let sent = json!(specs).to_string();
    assert!(sent.len() <= 2000, "{} bytes: {sent}", sent.len());
    assert!(!sent.contains("Of\"") && !sent.contains("$ref"), "{sent}");
}
