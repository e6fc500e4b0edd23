//! What holds for any Markdown, any keys and any size.

use super::stage::{Stage, confirmation};
use crate::support::prelude::json;
use proptest::prelude::*;
use proptest::sample::select;

const LINES: &[&str] = &[
    "",
    "",
    "",
    "plain **bold** words",
    "漢字と絵文字 🎉 のある長い行は、どこでも折り返せます",
    "# Title",
    "===",
    "---",
    "- item",
    "  - nested",
    "  more",
    "1. one",
    "1. again",
    "> quote",
    "> ```",
    "```",
    "```rust",
    "~~~",
    "    indented",
    "| a | b |",
    "|---|---|",
    "| 1 | 2 |",
    "<div>",
    "- ",
    "[a](b)",
    " - indented item",
    "\tx",
    "  ```",
];

fn shown(text: &str, chunk: usize) -> String {
    let mut stage = Stage::new(30, 40);
    stage.begin("go");
    let chars: Vec<_> = text.chars().collect();
    chars.chunks(chunk.max(1)).filter(|_| chunk > 0).for_each(|chunk| stage.delta(&String::from_iter(chunk)));
    stage.says(text, &[]);
    stage.everything()
}

proptest! {
    #![proptest_config(crate::support::fuzz::config(250))]

    #[test]
    fn a_reply_reads_the_same_however_it_arrived(lines in prop::collection::vec(select(LINES), 0..12), chunk in 3..30usize) {
        let text = lines.join("\n");
        prop_assert_eq!(shown(&text, chunk), shown(&text, 0), "{:?}", text);
    }

    #[test]
    fn any_markdown_fits_the_screen_and_keeps_the_words_that_it_shows(text in crate::markdown::soup(25), chunk in 0..30usize) {
        let text = errand::text::head(&text, 300);
        let events = pulldown_cmark::Parser::new_ext(text, pulldown_cmark::Options::ENABLE_TABLES);
        let words = events.filter_map(|event| match event {
            pulldown_cmark::Event::Text(words) | pulldown_cmark::Event::Code(words) => Some(crate::fuzz::greek(&words)),
            _ => None,
        });
        let (words, shown) = (words.collect::<String>(), shown(text, chunk));
        prop_assert!(words.chars().all(|c| shown.matches(c).count() >= words.matches(c).count()), "{}", shown);
    }
}

proptest! {
    #![proptest_config(crate::support::fuzz::config(60))]

    /// The stage checks that each screen fits.
    #[test]
    fn any_keys_fit_any_size_and_approve_nothing_without_a_pause(
        keys in "[ya/@漢🎉 \r\t\n\x7f\x14\x0c↑↓P]{0,25}", width in 3..50u16, height in 2..20u16,
    ) {
        let mut stage = Stage::new(width, height);
        stage.begin("漢字 go");
        stage.says("> - | a | 漢 |\n>   |-|-|\n>   | 1 | 2 |", &[("run_command", json!({"argv": ["ls"]}))]);
        stage.keys(&keys);
        stage.ask("q", confirmation("Run `ls`", &["detail"], Some("+漢")));
        stage.keys(&keys);
        let answers = stage.sent("answer", "answer");
        prop_assert!(answers.iter().all(|answer| answer["decision"] == "deny"), "{:?}", answers);
    }
}

#[test]
fn a_long_block_reaches_the_scrollback_while_it_is_still_arriving() {
    for (opening, line) in [("```\n", "row#"), ("", "- row#"), ("", "row#"), ("|a|\n|-|\n", "|row#|")] {
        let mut stage = Stage::new(30, 10);
        stage.delta(opening);
        let rows: Vec<_> = (0..500).map(|number| line.replace('#', &format!("{number}.")) + "\n").collect();
        rows.chunks(50).for_each(|rows| stage.delta(&rows.concat()));
        assert!(stage.everything().contains("row300."), "{line}");
        stage.says(&format!("{opening}{}", rows.concat()), &[]);
        assert_eq!(stage.everything().matches("row").count(), 500, "{line}");
    }
}
