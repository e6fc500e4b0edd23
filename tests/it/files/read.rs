//! Reading text.

use super::*;
use errand::engine::tool::Touches;
use errand::secrets::{MASK, Secret};

#[actix::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let mut bench = Workbench::new();
    let (clean, windows) = ("one 漢😀\ntwo\n", "one 漢😀\r\ntwo\r\n");
    let marked = format!("\u{feff}{windows}").into_bytes();
    for bytes in [clean.into(), marked, utf16(windows, u16::to_le_bytes), utf16(clean, u16::to_be_bytes)] {
        bench.write("a", bytes);
        assert_eq!(read(&mut bench, "a").await.unwrap(), clean);
        assert_eq!(search(&mut bench, ".", "^one.*😀$").await.unwrap(), "a\n1:one 漢😀\n");
    }
}

#[actix::test]
async fn what_is_not_plain_text_is_named() {
    let mut bench = Workbench::new();
    bench.write("empty", "");
    bench.write("latin", b"caf\xe9\n");
    bench.write("a.out", b"\x7fELF\0\0");
    assert_eq!(read(&mut bench, "empty").await.unwrap(), "[empty file]");
    assert_eq!(
        read(&mut bench, "latin").await.unwrap(),
        "caf�\n[� stands for bytes that are not valid UTF-8]"
    );
    assert_refused(read(&mut bench, "a.out").await, "it is binary");
    assert_refused(read(&mut bench, ".").await, "a folder");
    assert_refused(read(&mut bench, "Empty").await, "no such file or folder. Did you mean empty?");
}

#[actix::test]
async fn offset_and_limit_count_lines() {
    let mut bench = Workbench::new();
    bench.write("a", "1\n2\n3\n4");
    let mut page = async |offset: i64, limit: u64| {
        call(&mut bench, &ReadFiles, json!({"paths": ["a"], "offset": offset, "limit": limit})).await
    };
    assert_eq!(page(2, 2).await.unwrap(), "2\n3\n[File has 4 lines. Continue with offset=4]");
    assert_eq!(page(0, 1).await.unwrap(), "1\n[File has 4 lines. Continue with offset=2]");
    assert_eq!(page(4, 1).await.unwrap(), "4");
    assert_eq!(page(-2, 9).await.unwrap(), "3\n4");
    assert_eq!(page(i64::MIN, u64::MAX).await.unwrap(), "1\n2\n3\n4");
    assert_refused(page(i64::MAX, 1).await, "the file ends with line 4");
}

#[actix::test]
async fn a_large_file_is_paged_from_either_end() {
    let mut bench = Workbench::new();
    bench.write("log", (1..=100_000).map(|number| format!("{number:06}\r\n")).collect::<String>());
    let middle = call(&mut bench, &ReadFiles, json!({"paths": ["log"], "offset": 70_000, "limit": 1})).await;
    assert_eq!(middle.unwrap(), "070000\n[File has 800000 bytes. Continue with offset=70001]");
    let end = call(&mut bench, &ReadFiles, json!({"paths": ["log"], "offset": -2})).await;
    assert_eq!(end.unwrap(), "099999\n100000\n");
    bench.cx.cancel.cancel();
    assert_refused(read(&mut bench, "log").await, "cancelled");
}

#[actix::test]
async fn paths_share_the_page_and_a_bad_one_spoils_nothing() {
    let mut bench = Workbench::new();
    bench.write("x", "x\n".repeat(50_000));
    bench.write("y", "y\n".repeat(50_000));
    bench.write("small", "whole");
    let page = call(&mut bench, &ReadFiles, json!({"paths": ["x", "gone.txt", "small", "y"]})).await.unwrap();
    assert!(
        page.contains(
            "==> gone.txt <==\ngone.txt: no such file or folder.\n==> small <==\nwhole\n==> y <==\n"
        )
    );
    assert!((32_500..=32_768).contains(&page.len()), "{}", page.len());
    assert!(page.matches("x\n").count().abs_diff(page.matches("y\n").count()) <= 1);
}

#[actix::test]
async fn the_most_paths_with_the_longest_names_still_fit() {
    let mut bench = Workbench::new();
    let name = "漢".repeat(80);
    bench.write(&name, [b"\xff", "漢😀".repeat(5000).as_bytes()].concat());
    let page = call(&mut bench, &ReadFiles, json!({"paths": vec![&name; 64]})).await.unwrap();
    assert!(
        page.len() <= 32_768 && page.matches("offset=1 column=").count() == 64 && !page.contains("column=1]")
    );
    assert_refused(call(&mut bench, &ReadFiles, json!({"paths": vec![&name; 65]})).await, "1 to 64 paths");
}

#[actix::test]
async fn no_page_shows_part_of_a_secret() {
    let mut bench = Workbench::new();
    let secret = Secret::new("QQQQ-paged-QQQQ\nQQQQ");
    // Wherever it lies across the boundary of the 64 KiB that are read at a time.
    for padding in 65_490..65_540 {
        bench.write("a", ".".repeat(padding) + &secret.expose().replace('\n', "\r\n") + &".".repeat(50));
        let page =
            call(&mut bench, &ReadFiles, json!({"paths": ["a"], "column": padding + 3})).await.unwrap();
        assert_eq!(page, MASK.split_at(2).1.to_owned() + &".".repeat(50));
    }
}

#[actix::test]
async fn a_read_is_stamped_unless_a_file_is_missing() {
    let bench = Workbench::new();
    let path = bench.write("a", "12345");
    let touches = |paths: &[&str]| bench.plan(&ReadFiles, json!({"paths": paths})).unwrap().touches;
    assert!(
        matches!(touches(&["a"]), Touches::Files(stamps) if stamps[0].path == path && stamps[0].len == 5)
    );
    assert_eq!(touches(&["a", "missing"]), Touches::Unstamped);
}
