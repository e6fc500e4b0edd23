//! Writing, patching and removing.

use super::*;
use errand::engine::tool::Touches;
use errand::protocol::Display;
use errand::secrets::{MASK, Secret};
use errand::store::Durability;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

#[actix::test]
async fn a_plan_shows_the_diff_and_changes_nothing() {
    let mut bench = Workbench::new();
    let path = bench.write("a", "one\ntwo\n");
    let args = json!({"mode": "patch", "path": "a", "edits": [{"old": "two", "new": "2"}]});
    let diff = "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n";
    let (_, confirmation) = approval(&bench, &EditFile, args.clone()).unwrap();
    assert_eq!((confirmation.summary.as_str(), confirmation.diff.unwrap().as_str()), ("Change a", diff));
    assert_eq!(bench.plan(&EditFile, args.clone()).unwrap().touches, Touches::Writes(vec![path]));
    assert_eq!(on_disk(&bench, "a").unwrap(), b"one\ntwo\n");
    let output = bench.call(&EditFile, args).await.unwrap();
    assert_eq!(
        (output.text.as_str(), output.display),
        ("a: changed (+1 -1)", Some(Display::Diff(diff.into())))
    );
    assert_eq!(on_disk(&bench, "a").unwrap(), b"one\n2\n");
    assert_eq!(bench.cx.work_dir.read_dir().unwrap().count(), 1);
}

#[actix::test]
async fn a_new_file_is_written_as_given_with_its_folders() {
    let mut bench = Workbench::new();
    assert_eq!(write(&mut bench, "a/b/c", "x\r\ny\n").await.unwrap(), "a/b/c: created (+2 -0)");
    assert_eq!(on_disk(&bench, "a/b/c").unwrap(), b"x\r\ny\n");
    write(&mut bench, ".env", "").await.unwrap();
    assert_eq!(bench.cx.work_dir.join(".env").metadata().unwrap().mode() & 0o777, 0o600);
    assert_refused(write(&mut bench, "a/b/c/d", "x").await, "not a directory");
    assert_refused(write(&mut bench, "folder/", "x").await, "names a folder");
}

#[actix::test]
async fn a_patch_is_all_or_nothing_and_says_what_to_try() {
    let mut bench = Workbench::new();
    let before = "fn main() {\n\tlet total = 1;\n\taaa();\n}\nfn other() {\n}\n";
    bench.write("a", before);
    let cases = [
        ("fn ", "more than once (lines 1, 5)"),
        ("aa", "more than once (lines 3, 3)"),
        ("fn main() {\n    let total = 1;", "line 2, which is exactly:\n\tlet total = 1;"),
        ("let totals = 1;", "line 2, which is exactly:\n\tlet total = 1;"),
        ("nothing like it", "Read the file"),
        ("", "old is empty"),
        ("other() {", "Edits 1 and 2 overlap"),
    ];
    for (old, advice) in cases {
        assert_refused(patch(&mut bench, "a", &[("other", "x"), (old, "y")]).await, advice);
        assert_eq!(on_disk(&bench, "a").unwrap(), before.as_bytes());
    }
    patch(&mut bench, "a", &[("other", "main"), ("main", "other")]).await.unwrap();
    assert!(read(&mut bench, "a").await.unwrap().starts_with("fn other"));
}

#[actix::test]
async fn an_invisible_cause_of_a_mismatch_is_named() {
    let mut bench = Workbench::new();
    let cases = [
        ("alpha \nbeta\n", "ends in white space: \"alpha \""),
        ("alpha\rbeta\r", "lone \\r"),
        ("", "is empty"),
    ];
    for (content, cause) in cases {
        bench.write("a", content);
        assert_refused(patch(&mut bench, "a", &[("alpha\nbeta", "")]).await, cause);
    }
}

#[actix::test]
async fn arguments_of_another_mode_are_refused() {
    let mut bench = Workbench::new();
    bench.write("a", "text");
    let edits = json!([{"old": "text", "new": ""}]);
    for args in [
        json!({"mode": "write", "path": "a"}),
        json!({"mode": "write", "path": "a", "content": "", "edits": edits}),
        json!({"mode": "patch", "path": "a", "content": "x"}),
        json!({"mode": "remove", "path": "a", "edits": edits}),
    ] {
        assert_refused(call(&mut bench, &EditFile, args).await, "take");
    }
}

#[actix::test]
async fn line_ends_and_encodings_are_kept() {
    let mut bench = Workbench::new();
    let (before, after) = ("a\r\nb\r\n", "a\r\n漢\r\nb\r\n");
    let cases: [(Vec<u8>, Vec<u8>); 5] = [
        (before.into(), after.into()),
        (format!("\u{feff}{before}").into(), format!("\u{feff}{after}").into()),
        (utf16(before, u16::to_le_bytes), utf16(after, u16::to_le_bytes)),
        (utf16(before, u16::to_be_bytes), utf16(after, u16::to_be_bytes)),
        ("a\r\nb\n".into(), "a\r\n漢\r\nb\n".into()),
    ];
    for (number, (before, after)) in cases.into_iter().enumerate() {
        let (patched, written) = (format!("patched{number}"), format!("written{number}"));
        bench.write(&patched, &before);
        bench.write(&written, &before);
        patch(&mut bench, &patched, &[("a\nb", "a\n漢\nb")]).await.unwrap();
        write(&mut bench, &written, "a\n漢\nb\n").await.unwrap();
        assert_eq!(
            [on_disk(&bench, &patched).unwrap(), on_disk(&bench, &written).unwrap()],
            [after.clone(), after]
        );
    }
}

#[actix::test]
async fn bytes_in_an_unknown_encoding_are_never_corrupted() {
    let mut bench = Workbench::new();
    bench.write("a", b"caf\xe9 = 1\n");
    patch(&mut bench, "a", &[("= 1", "= 2")]).await.unwrap();
    assert_refused(patch(&mut bench, "a", &[("= 2", "= é")]).await, "not in UTF-8");
    assert_refused(patch(&mut bench, "a", &[("caf�", "tea")]).await, "anchor on the text beside");
    assert_refused(write(&mut bench, "a", "caf� = 3\n").await, "not in UTF-8");
    assert_eq!(on_disk(&bench, "a").unwrap(), b"caf\xe9 = 2\n");
    bench.write("half", b"\xff\xfea\0\0\xd8");
    assert_refused(patch(&mut bench, "half", &[("a", "b")]).await, "damaged");
}

#[actix::test]
async fn mode_owner_and_links_are_kept() {
    let mut bench = Workbench::new();
    let path = bench.write("script", "old");
    // This takes effect only for root.
    let _ = std::os::unix::fs::chown(&path, Some(4321), Some(4321));
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o751)).unwrap();
    let identity = || path.metadata().map(|found| (found.mode(), found.uid(), found.gid())).unwrap();
    let before = identity();
    link(&bench, "link", "script");
    link(&bench, "dangling", "made");
    write(&mut bench, "link", "new").await.unwrap();
    write(&mut bench, "dangling", "new").await.unwrap();
    assert_eq!(identity(), before);
    assert_eq!([on_disk(&bench, "script").unwrap(), on_disk(&bench, "made").unwrap()], [b"new", b"new"]);
    assert!(bench.cx.work_dir.join("link").is_symlink());
    assert_refused(
        call(&mut bench, &EditFile, json!({"mode": "remove", "path": "link"})).await,
        "symbolic link",
    );
}

#[actix::test]
async fn what_changed_since_it_was_read_is_not_overwritten() {
    let mut bench = Workbench::new();
    for padding in [String::new(), "padding\n".repeat(40_000)] {
        bench.write("a", format!("one\n{padding}"));
        read(&mut bench, "a").await.unwrap();
        bench.write("a", format!("one\n{padding}theirs\n"));
        assert_refused(write(&mut bench, "a", "mine").await, "changed since you read it");
        assert_refused(patch(&mut bench, "a", &[("one", "two")]).await, "changed since you read it");
        assert_refused(
            call(&mut bench, &EditFile, json!({"mode": "remove", "path": "a"})).await,
            "changed since",
        );
        read(&mut bench, "a").await.unwrap();
        patch(&mut bench, "a", &[("one", "two")]).await.unwrap();
        patch(&mut bench, "a", &[("two", "three")]).await.unwrap();
    }
}

#[actix::test]
async fn saving_the_same_content_again_is_no_change() {
    let mut bench = Workbench::new();
    let path = bench.write("a", "one");
    read(&mut bench, "a").await.unwrap();
    std::fs::File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(write(&mut bench, "a", "two").await.unwrap(), "a: changed (+1 -1)");
    assert_refused(write(&mut bench, "a", "two").await, "like that already");
}

#[actix::test]
async fn of_sessions_that_race_to_replace_what_they_read_one_wins() {
    let mut bench = Workbench::new();
    bench.write("a", "one");
    read(&mut bench, "a").await.unwrap();
    let calls: Vec<_> =
        (0..8).map(|n| json!({"mode": "write", "path": "a", "content": n.to_string()})).collect();
    let results =
        futures_util::future::join_all(calls.iter().map(|args| EditFile.run(args, &bench.cx))).await;
    let winners =
        (0..).zip(results).filter(|(_, result)| result.as_ref().is_ok_and(|output| !output.is_error));
    assert_eq!(winners.map(|(number, _)| b'0' + number).collect::<Vec<_>>(), on_disk(&bench, "a").unwrap());
    assert_eq!(bench.cx.work_dir.read_dir().unwrap().count(), 1);
}

#[actix::test]
async fn nothing_is_written_unless_the_old_content_was_stored() {
    let mut bench = Workbench::new();
    bench.write("a", "one");
    let dropped =
        bench.cx.db.write(Durability::Committed, |db| Ok(db.execute_batch("DROP TABLE file_versions")?));
    dropped.await.unwrap();
    assert_refused(write(&mut bench, "a", "two").await, "database");
    assert_eq!(on_disk(&bench, "a").unwrap(), b"one");
}

#[actix::test]
async fn a_cancelled_edit_leaves_no_trace() {
    let mut bench = Workbench::new();
    bench.cx.cancel.cancel();
    assert_refused(write(&mut bench, "a", "two").await, "cancelled");
    assert_eq!(bench.cx.work_dir.read_dir().unwrap().count(), 0);
    let history = call(&mut bench, &errand::tools::files::FileHistory, json!({})).await;
    assert!(history.unwrap().starts_with("No changes"));
}

#[actix::test]
async fn the_mask_never_replaces_a_secret() {
    let mut bench = Workbench::new();
    let secret = Secret::new("edited-secret-1");
    bench.write("a", format!("key={}\nport=1\n", secret.expose()));
    let seen = read(&mut bench, "a").await.unwrap();
    assert_refused(write(&mut bench, "a", &seen.replace('1', "2")).await, "would destroy");
    assert_refused(patch(&mut bench, "a", &[(&seen, "")]).await, "anchor on the text beside");
    let args = json!({"mode": "patch", "path": "a", "edits": [{"old": "port=1", "new": "port=2"}]});
    assert!(approval(&bench, &EditFile, args.clone()).unwrap().1.diff.unwrap().contains(MASK));
    call(&mut bench, &EditFile, args).await.unwrap();
    assert_eq!(on_disk(&bench, "a").unwrap(), b"key=edited-secret-1\nport=2\n");
    assert!(write(&mut bench, "copy", &seen).await.unwrap().contains("not a secret"));
}

#[actix::test]
async fn a_long_diff_hides_only_what_is_removed() {
    let bench = Workbench::new();
    bench.write("a", "old line\n".repeat(40_000));
    let args = json!({"mode": "write", "path": "a", "content": "漢😀\0\n"});
    let diff = approval(&bench, &EditFile, args).unwrap().1.diff.unwrap();
    assert!(diff.len() < 263_000 && diff.ends_with("removed lines not shown\n+漢😀\0\n"));
}

#[actix::test]
async fn a_file_over_the_limit_is_refused() {
    let mut bench = Workbench::new();
    std::fs::File::create(bench.cx.work_dir.join("a")).unwrap().set_len((16 << 20) + 1).unwrap();
    assert_refused(call(&mut bench, &EditFile, json!({"mode": "remove", "path": "a"})).await, "up to 16 MiB");
}
