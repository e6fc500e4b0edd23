//! Paging and patching, on generated files.

use super::*;
use crate::support::fuzz::{damage, holds, joined};
use errand::secrets::{Secret, mask};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use std::cell::RefCell;

/// Runs `check` on generated cases, all on one workbench, which forgets what was read in between.
fn for_all<S: Strategy>(cases: u32, strategy: S, check: impl AsyncFn(&mut Workbench, S::Value)) {
    let system = actix::System::new();
    let bench = RefCell::new(system.block_on(async { Workbench::new() }));
    holds(cases, strategy, |case| {
        let bench = &mut *bench.borrow_mut();
        bench.cx.knowledge = Default::default();
        system.block_on(check(bench, case));
    });
}

fn saved(text: &str, encoding: u8) -> Vec<u8> {
    match encoding {
        0 => text.into(),
        1 => format!("\u{feff}{text}").into(),
        2 => utf16(text, u16::to_le_bytes),
        _ => utf16(text, u16::to_be_bytes),
    }
}

#[test]
fn following_the_notes_yields_the_whole_text_once() {
    const SECRET: &str = "generated-secret-1";
    Secret::new(SECRET);
    let piece =
        (select(&["a", "漢😀", "\n", "\r\n", "\r", "line\n", SECRET][..]), select(&[1, 1, 2, 90, 2500][..]));
    let case =
        (prop::collection::vec(piece, 1..12), 0..4u8, 1024..40_000usize, prop::option::of(300..3000u64));
    for_all(48, case, async |bench, (pieces, encoding, room, limit)| {
        let text: String = pieces.iter().map(|(piece, times)| piece.repeat(*times)).collect();
        bench.write("a", saved(&text, encoding));
        bench.cx.output_bytes = room;
        let (mut seen, mut args) = (String::new(), json!({"paths": ["a"], "limit": limit}));
        loop {
            let page = call(bench, &ReadFiles, args.clone()).await.unwrap();
            assert!(page.len() <= room);
            let Some((shown, note)) = page.split_once("[File has ") else { break seen += &page };
            let next = note.trim_end_matches(']').split_once("offset=").unwrap().1;
            let (line, column) = next.split_once(" column=").map_or((next, None), |(a, b)| (a, Some(b)));
            let shown = if column.is_some() { shown.strip_suffix('\n').unwrap() } else { shown };
            assert!(!shown.is_empty() && limit.is_none_or(|limit| shown.lines().count() as u64 <= limit));
            seen += shown;
            args["offset"] = line.parse().unwrap();
            args["column"] = column.unwrap_or("1").parse().unwrap();
        }
        assert!(seen == mask(&text.replace("\r\n", "\n")));
    });
}

#[test]
fn a_patch_changes_its_one_place_or_nothing_and_can_be_restored() {
    let old_text = joined(&["a", "b", "c", "漢", "\n", "\r\n"], 30);
    let case = (old_text, any::<Index>(), 1..9usize, joined(&["x", "😀", "\n"], 5), 0..4u8);
    for_all(128, case, async |bench, (before, start, len, new, encoding)| {
        // Characters, except that a CRLF is one unit.
        let marked = format!("^{before}").replace("\r\n", "\r");
        let units: Vec<_> =
            marked.chars().map(|c| if c == '\r' { "\r\n".into() } else { c.to_string() }).collect();
        let start = start.index(units.len());
        let end = (start + len).min(units.len());
        let plain = |units: &[String]| units.concat().replace("\r\n", "\n");
        let old = plain(&units[start..end]);
        let is_unique = units.windows(end - start).filter(|window| plain(window) == old).count() == 1;
        let original = saved(&units.concat(), encoding);
        bench.write("a", &original);
        let result = patch(bench, "a", &[(&old, &new)]).await;
        assert_eq!(result.is_ok(), is_unique && old != new, "{result:?}");
        if result.is_ok() {
            let after = on_disk(bench, "a").unwrap();
            let text = encoding_rs::UTF_8.decode(&after).0;
            let middle = text.strip_prefix(&units[..start].concat()).unwrap();
            let middle = middle.strip_suffix(&units[end..].concat()).unwrap();
            assert_eq!((middle.replace("\r\n", "\n"), saved(&text, encoding)), (new, after.clone()));
            call(bench, &EditFile, json!({"mode": "restore", "path": "a"})).await.unwrap();
        }
        assert_eq!(on_disk(bench, "a").unwrap(), original);
    });
}

#[test]
fn rewriting_one_line_keeps_every_line_end() {
    let case = (prop::collection::vec(select(&["\n", "\r\n"][..]), 1..20), any::<Index>());
    for_all(48, case, async |bench, (ends, changed)| {
        let lines = |changed: usize| -> String {
            let line = |(number, end)| format!("{number}{}{end}", if number == changed { "!" } else { "" });
            ends.iter().enumerate().map(line).collect()
        };
        bench.write("a", lines(usize::MAX));
        let after = lines(changed.index(ends.len()));
        write(bench, "a", &after.replace("\r\n", "\n")).await.unwrap();
        assert_eq!(on_disk(bench, "a").unwrap(), after.as_bytes());
    });
}

#[test]
fn many_edits_of_a_damaged_file_are_all_made_or_none_and_touch_no_other_line() {
    let ends = prop::collection::vec(select(&["\n", "\r\n"][..]), 8);
    let edits = prop::collection::vec((0..9usize, joined(&["x", "\n", "\r\n", "<1>", "é"], 3)), 1..4);
    for_all(100, (ends, edits, damage(&["\r\n", "<2>", "é"])), async |bench, (ends, edits, harm)| {
        let before =
            harm.to_bytes(ends.iter().enumerate().map(|(n, end)| format!("<{n}>{end}")).collect::<String>());
        bench.write("a", &before);
        let edits: Vec<_> = edits.iter().map(|(line, new)| (format!("<{line}>"), new.as_str())).collect();
        let given: Vec<_> = edits.iter().map(|(old, new)| (old.as_str(), *new)).collect();
        let result = patch(bench, "a", &given).await;
        let after = on_disk(bench, "a").unwrap();
        let place = |old: &str| match Vec::from_iter(memchr::memmem::find_iter(&before, old))[..] {
            [only] => Some(only),
            _ => None,
        };
        let places: Option<std::collections::BTreeMap<_, _>> =
            given.iter().map(|(old, new)| Some((place(old)?, new))).collect();
        let Some(places) = places.filter(|places| places.len() == given.len()) else {
            return assert!(result.is_err() && after == before);
        };
        if let Err(why) = result {
            let is_known = ["binary", "not in UTF-8", "like that already"].iter().any(|it| why.contains(it));
            return assert!(is_known && after == before, "{why}");
        }
        // New lines end as the line does that they are put into or, if it has no end, the one before.
        let mut expected = before.clone();
        for (at, new) in places.into_iter().rev() {
            let feed = (at..before.len()).chain((0..at).rev()).find(|at| before[*at] == b'\n');
            let end = if feed.is_some_and(|feed| before[..feed].ends_with(b"\r")) { "\r\n" } else { "\n" };
            expected.splice(at..at + 3, new.replace("\r\n", "\n").replace('\n', end).into_bytes());
        }
        assert_eq!(after.escape_ascii().to_string(), expected.escape_ascii().to_string());
    });
}
