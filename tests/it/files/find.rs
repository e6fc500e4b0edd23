//! Listing, globbing and searching.

use super::*;
use errand::secrets::{MASK, Secret};

fn project() -> Workbench {
    let bench = Workbench::new();
    bench.write(".gitignore", "target/\n*.log\n");
    for path in [".hidden", "a.rs", "src/b.rs", "src/c.md", "src/deep/d.rs", "src/e.log", "target/f.rs"] {
        bench.write(path, "hay\nneedle\n");
    }
    bench.write("logo.bin", "needle\n\0");
    bench
}

async fn glob(bench: &mut Workbench, dir: &str, pattern: &str) -> String {
    call(bench, &FindFiles, json!({"mode": "glob", "dir": dir, "pattern": pattern})).await.unwrap()
}

#[actix::test]
async fn ignore_files_hold_inside_and_outside_a_repository() {
    let mut bench = project();
    bench.write("../.gitignore", "*\n");
    for _ in ["outside", "inside"] {
        let listed = call(&mut bench, &FindFiles, json!({"mode": "list"})).await.unwrap();
        assert_eq!(listed, ".gitignore\n.hidden\na.rs\nlogo.bin\nsrc/\n");
        assert_eq!(glob(&mut bench, "src", "*").await, "src/b.rs\nsrc/c.md\nsrc/deep/d.rs\n");
        assert_eq!(glob(&mut bench, "target", "*").await, "target/f.rs\n");
        bench.write(".git/HEAD", "needle");
    }
}

#[actix::test]
async fn a_glob_without_a_slash_matches_at_any_depth() {
    let mut bench = project();
    let absolute = format!("{}/src/*.rs", bench.cx.work_dir.display());
    let cases = [
        ("*.rs", "a.rs\nsrc/b.rs\nsrc/deep/d.rs\n"),
        ("./*.rs", "a.rs\n"),
        ("src/*.{rs,md}", "src/b.rs\nsrc/c.md\n"),
        ("src/**/*.rs", "src/b.rs\nsrc/deep/d.rs\n"),
        ("deep/", "src/deep/d.rs\n"),
        (&absolute, "src/b.rs\n"),
        ("!src", ".gitignore\n.hidden\na.rs\nlogo.bin\n"),
    ];
    for (pattern, found) in cases {
        assert_eq!(glob(&mut bench, ".", pattern).await, found, "{pattern}");
    }
}

#[actix::test]
async fn a_search_skips_binary_and_ignored_files() {
    let mut bench = project();
    let found =
        call(&mut bench, &FindFiles, json!({"mode": "search", "pattern": "(?i)NEED", "glob": "!*.rs"})).await;
    assert_eq!(found.unwrap(), ".hidden\n2:needle\nsrc/c.md\n2:needle\n");
    assert_eq!(search(&mut bench, "src/e.log", "needle").await.unwrap(), "src/e.log\n2:needle\n");
    assert!(search(&mut bench, "logo.bin", "needle").await.unwrap().ends_with("[Skipped 1 binary file]"));
}

#[actix::test]
async fn bad_queries_say_what_is_wrong() {
    let mut bench = project();
    assert_refused(search(&mut bench, ".", "f(").await, "unclosed group");
    assert_refused(search(&mut bench, ".", "a\\nb").await, "within one line");
    assert_refused(search(&mut bench, ".", "").await, "needs a pattern");
    assert_refused(search(&mut bench, "srcs", "a").await, "Did you mean src?");
    assert_refused(
        call(&mut bench, &FindFiles, json!({"mode": "glob", "pattern": "[a"})).await,
        "Invalid glob",
    );
    bench.cx.cancel.cancel();
    assert_refused(search(&mut bench, ".", "needle").await, "cancelled");
}

#[actix::test]
async fn a_full_page_is_always_the_first_results_in_order() {
    let mut bench = Workbench::new();
    let paths: Vec<_> = (0..400).map(|number| format!("{:02}/{number:03}", number / 20)).collect();
    for path in &paths {
        bench.write(path, "needle");
    }
    let all: String = paths.iter().map(|path| format!("{path}\n1:needle\n")).collect();
    bench.cx.output_bytes = 1024;
    for _ in 0..10 {
        let page = search(&mut bench, ".", "needle").await.unwrap();
        assert_eq!(page.split_once("[Cut here").unwrap().0, all.split_at(768).0);
    }
}

#[actix::test]
async fn one_file_cannot_crowd_out_the_rest() {
    let mut bench = Workbench::new();
    bench.write("a", "needle\n".repeat(60));
    bench.write("b", format!("{0}needle{0}", "漢😀".repeat(5000)));
    let page = search(&mut bench, ".", "needle").await.unwrap();
    assert!(page.contains("50:needle\n[more: search with this file as dir]\nb\n1:…"), "{page}");
    assert!(page.contains("😀needle漢") && page.len() < 1000);
    assert!(search(&mut bench, "a", "needle").await.unwrap().ends_with("60:needle\n"));
}

#[actix::test]
async fn a_secret_can_be_neither_seen_nor_guessed() {
    let mut bench = Workbench::new();
    bench.write("a", format!("key={}\n", Secret::new("searched-secret-1").expose()));
    assert_eq!(search(&mut bench, ".", "key=").await.unwrap(), format!("a\n1:key={MASK}\n"));
    assert!(search(&mut bench, ".", "key=sea").await.unwrap().starts_with("No matches"));
    assert_refused(patch(&mut bench, "a", &[("key=sea", "key= sea")]).await, "not found");
}

#[actix::test]
async fn a_name_cannot_forge_a_line() {
    let mut bench = Workbench::new();
    bench.write("a\nb\x1b", "");
    assert_eq!(glob(&mut bench, ".", "*").await, "a\\nb\\u{1b}\n");
}

#[actix::test]
async fn a_pattern_or_an_ignore_file_that_would_take_gigabytes_is_refused_by_its_limit() {
    let mut bench = project();
    assert_refused(search(&mut bench, ".", &r"\w".repeat(9000)).await, "16 KiB");
    assert_refused(search(&mut bench, ".", r"(\w{1000}){1000}").await, "32 MiB");
    bench.write("src/.gitignore", "*a*b\n".repeat(60_000));
    let found = glob(&mut bench, ".", "*.rs").await;
    assert_eq!(found, "a.rs\n[Skipped 1 folder whose ignore file is special or over 256 KiB]");
    let found = glob(&mut bench, "src", "*.log").await;
    assert_eq!(found, "src/e.log\n[Skipped all ignore files, as one is special or over 256 KiB]");
}
