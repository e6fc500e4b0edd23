//! Tools that the user or the model defines.

mod apis;
mod packs;
mod scripts;

use crate::support::prelude::*;
use std::path::Path;

/// A tool folder as a person would write it.
fn put_script(errand: &Errand, folder: impl AsRef<Path>, code: &str, mut manifest: Value) {
    manifest["description"] = "Does a thing".into();
    manifest["script"]["command"] = json!(["sh", "main.sh"]);
    errand.write(folder.as_ref().join("main.sh"), code);
    errand.write(folder.as_ref().join("tool.json"), manifest.to_string());
}

/// The result of one call, made with no question asked.
fn result_of(errand: &Errand, model: &Model, tool: &str, args: Value) -> String {
    model.then([deferred(tool, args), say("Done.")]);
    errand.send_trusted("go").done();
    model.last().result().into()
}

#[test]
fn the_guides_examples_are_tools_that_can_be_written() {
    let (errand, model) = start([]);
    let guide =
        result_of(&errand, &model, "reasoning_guide", json!({"topics": ["debugging", "tool_generate"]}));
    assert_has(&guide, &["# Making a tool", "# Debugging"]);
    let examples: Vec<_> = guide.lines().filter(|line| line.starts_with('{')).collect();
    assert_eq!(examples.len(), 2);
    for example in examples {
        assert_has(result_of(&errand, &model, "edit_tool", example.parse().unwrap()), &["Saved"]);
    }
    assert_eq!(result_of(&errand, &model, "script_count_words", json!({"text": "a b c"})), "3\n");
}
