//! The source keeps to the direction of imports that docs/architecture.md gives.

use std::path::Path;

/// Each may use those after it.
const LAYERS: &str = "cli daemon frontends actors tools providers store engine protocol";
const IMPURE: &str = r"\b(actix|tokio|rusqlite|getrandom|std::fs)::|::now\(\)";

/// The lines of a layer that match, but for comments.
fn lines_matching(layer: &str, pattern: &str) -> Vec<String> {
    let (top, pattern) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer), regex::Regex::new(pattern).unwrap());
    let entries = ignore::WalkBuilder::new(&top).add(top.with_extension("rs")).build().flatten();
    let files: Vec<_> = entries
        .map(|entry| entry.into_path())
        .filter(|path| path.extension().is_some_and(|it| it == "rs"))
        .collect();
    assert!(!files.is_empty(), "{layer} has no source");
    let matching = |path: &std::path::PathBuf| {
        let text = std::fs::read_to_string(path).unwrap();
        let lines =
            text.lines().filter(|line| !line.trim_start().starts_with("//") && pattern.is_match(line));
        lines.map(|line| format!("{}: {line}", path.display())).collect::<Vec<_>>()
    };
    files.iter().flat_map(matching).collect()
}

#[test]
fn imports_go_one_way() {
    let layers: Vec<_> = LAYERS.split(' ').collect();
    for (at, layer) in layers.iter().enumerate().skip(1) {
        let upwards = format!(r"crate::(\{{([^}}]*, )?)?({})\b", layers[..at].join("|"));
        assert_eq!(lines_matching(layer, &upwards), [""; 0]);
    }
}

#[test]
fn the_engine_does_no_input_or_output() {
    assert_eq!(lines_matching("engine", IMPURE), [""; 0]);
}
