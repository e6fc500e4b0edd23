//! Markdown, split and rendered for each chat platform, as strict readers of their markup see it.

use crate::fuzz::greek;
use crate::support::fuzz::{damage, holds};
use crate::support::markup::{self, Shown};
use errand::frontends::chat::markdown::Dialect::{self, Discord, TelegramHtml};
use errand::frontends::chat::markdown::{code_block, escape, split};
use proptest::prelude::*;

const BOTH: [Dialect; 2] = [TelegramHtml, Discord];

/// Every part as a reader sees it, having checked that it is accepted and notifies nobody.
#[track_caller]
fn read(markdown: &str, dialect: Dialect) -> Vec<Shown> {
    let read = |part: errand::frontends::chat::markdown::Part| {
        let shown = match dialect {
            TelegramHtml => markup::telegram_plain(&part.plain).and(markup::telegram_html(&part.markup)),
            Discord => markup::discord(&part.markup),
        };
        let shown = shown.unwrap_or_else(|why| panic!("{why} in {:?}", part.markup));
        assert!(shown.mentions.is_empty(), "{:?}", part.markup);
        assert!(part.plain.encode_utf16().count() <= dialect.limit());
        shown
    };
    split(markdown, dialect).into_iter().map(read).collect()
}

fn text(markdown: &str, dialect: Dialect) -> String {
    read(markdown, dialect).into_iter().map(|shown| shown.text).collect()
}

#[track_caller]
fn check(markdown: &str, telegram: &str, discord: &str) {
    for (dialect, expected) in BOTH.into_iter().zip([telegram, discord]) {
        let parts: Vec<_> = split(markdown, dialect).into_iter().map(|part| part.markup).collect();
        assert_eq!(parts, [expected]);
        read(markdown, dialect);
    }
}

#[test]
fn blocks_take_the_form_of_the_platform() {
    check("# One\n#### *Four*", "<b>One</b>\n\n<b><i>Four</i></b>", "# One\n\n***Four***");
    check("3. a\n   - b\n     c\n4. [x] d", "3. a\n   • b\n      c\n4. ☑ d", "3. a\n   - b\n      c\n4. ☑ d");
    check("> a\n>\n> > `b`\n\nc", "<blockquote>a\n\n<code>b</code></blockquote>\n\nc", "> a\n> \n> `b`\n\nc");
    check(
        "```rust,ignore\na < b\n```",
        "<pre><code class=\"language-rust\">a &lt; b</code></pre>",
        "```rust\na < b\n```",
    );
    check("**a `b` c**", "<b>a </b><code>b</code><b> c</b>", "**a** `b` **c**");
    check("~~a~~ ~b~", "<s>a</s> ~b~", "~~a~~ \\~b\\~");
}

#[test]
fn a_narrow_table_is_a_grid_and_a_wide_one_is_records() {
    let grid = "名前   n\n----  --\nab     1\nc     22";
    check("名前|n\n-|-:\nab|1\nc|22", &format!("<pre>{grid}</pre>"), &format!("```\n{grid}\n```"));
    let long = "x".repeat(60);
    check(
        &format!("A|B\n-|-\n1|{long}\n`2`|"),
        &format!("<b>A:</b> 1\n<b>B:</b> {long}\n\n<b>A:</b> <code>2</code>"),
        &format!("**A:** 1\n**B:** {long}\n\n**A:** `2`"),
    );
}

#[test]
fn what_the_parser_leaves_out_is_kept() {
    for dialect in BOTH {
        assert!(text("a|b\n-|-\nx|`ls | wc`", dialect).contains("ls | wc"));
        assert_eq!(
            text("See 1.\n\n[1]: https://example.com/a", dialect),
            "See 1.\n\n[1]: https://example.com/a"
        );
        assert!(text("- [Note]: important\n- next", dialect).contains("[Note]: important"));
    }
}

#[test]
fn html_and_crossed_markup_stay_text() {
    let crossed = "<a@example.com> **x _y** z_";
    check(crossed, "a@example.com <b>x _y</b> z_", "a@example.com **x \\_y** z\\_");
    assert_eq!(split(crossed, TelegramHtml)[0].plain, "a@example.com x _y z_");
    check(
        "<b onclick=x>a</b> &amp; b",
        "&lt;b onclick=x&gt;a&lt;/b&gt; &amp; b",
        "\\<b onclick=x>a\\</b> & b",
    );
}

#[test]
fn a_label_hides_only_an_address_that_it_does_not_belie() {
    check(
        "[docs](https://example.com/a_(b)?x=1&y=2)",
        "<a href=\"https://example.com/a_%28b%29?x=1&amp;y=2\">docs</a>",
        "[docs](<https://example.com/a_%28b%29?x=1&y=2>)",
    );
    check(
        "[bank.com](https://evil.example)",
        "bank.com (https://evil.example/)",
        "bank.com (<https://evil.example/>)",
    );
    check("[me](tg://user?id=1)", "me (<code>tg://user?id=1</code>)", "me (`tg://user?id=1`)");
    check(
        "(see https://example.com/a_b_c).",
        "(see https://example.com/a_b_c).",
        "(see <https://example.com/a_b_c>).",
    );
    for dialect in BOTH {
        for address in
            ["javascript:alert(1)", "https://bank.com@evil.example/", "http://localhost:8080/", "a.md"]
        {
            let shown = read(&format!("![here]({address})"), dialect).remove(0);
            assert_eq!((shown.text, shown.links), (format!("here ({address})"), vec![]));
        }
        assert_eq!(text("a&#x202e;b", dialect), "a\\u{202e}b");
        assert_eq!(split("[a](https://example.com)", dialect)[0].plain, "a (https://example.com/)");
    }
}

#[test]
fn a_mention_notifies_nobody() {
    check(
        "@every&#111;ne <@&123>",
        "<code>@everyone</code> &lt;@&amp;123&gt;",
        "@\u{200b}everyone \\<\u{200b}@&123>",
    );
    let part = split("`@alice` @**bob** https://example.com/@carol", TelegramHtml).remove(0);
    assert_eq!(part.plain, "@\u{2060}alice @\u{2060}bob https://example.com/@carol");
}

#[test]
fn long_text_is_cut_between_graphemes() {
    for dialect in BOTH {
        for grapheme in ["😀", "👨‍👩‍👧", "🇯🇵", "e\u{301}", "&"] {
            let parts = read(&grapheme.repeat(5000), dialect);
            assert!(parts.len() > 1 && parts.iter().all(|part| part.text.replace(grapheme, "").is_empty()));
            assert_eq!(parts.iter().map(|part| part.text.len()).sum::<usize>(), grapheme.len() * 5000);
        }
        let pile = format!("a{}", "\u{301}".repeat(9000));
        assert_eq!(text(&pile, dialect), pile);
        let sizes = [dialect.limit(), dialect.limit() + 1].map(|size| read(&"a".repeat(size), dialect).len());
        assert_eq!(sizes, [1, 2]);
    }
}

#[test]
fn each_part_reopens_its_formatting() {
    let code: Vec<_> = (0..600).map(|number| format!("  let x = {number:04};")).collect();
    for (dialect, fence, quote, bold) in [
        (TelegramHtml, "<pre><code class=\"language-rust\">  let", "<blockquote>line", "<b>word"),
        (Discord, "```rust\n  let", "> line", "**word"),
    ] {
        let block = code_block(&code.join("\n"), "rust");
        let shown: Vec<_> = read(&block, dialect).into_iter().flat_map(|part| part.code).collect();
        assert_eq!(shown.join("\n"), code.join("\n"));
        let (quoted, strong) = ("> line\n".repeat(1250), format!("**{}word**", "word ".repeat(2000)));
        for (markdown, start) in [(block, fence), (quoted, quote), (strong, bold)] {
            let parts = split(&markdown, dialect);
            assert!(read(&markdown, dialect).len() > 1);
            assert!(parts.iter().all(|part| part.markup.starts_with(start)), "{parts:?}");
        }
    }
}

#[test]
fn telegram_gets_at_most_a_hundred_entities_at_once() {
    assert_eq!(read(&"`a` ".repeat(100), TelegramHtml).len(), 1);
    assert_eq!(read(&"`a` ".repeat(101), TelegramHtml).len(), 2);
}

#[test]
fn nothing_to_show_is_no_message() {
    for dialect in BOTH {
        for markdown in ["", " \n", "\u{200b}", "```\n\n```", "#", ">", "[]()"] {
            assert_eq!(split(markdown, dialect), [], "{markdown:?}");
        }
    }
}

#[test]
fn deep_nesting_and_huge_links_cost_no_more_than_their_text() {
    let nests = [("> ", ""), ("- ", ""), ("**a ", " a**"), ("![", "](https://example.com)")];
    let mut inputs =
        nests.map(|(open, close)| format!("{}x{}", open.repeat(3000), close.repeat(3000))).to_vec();
    for size in [290, 296, 3000] {
        inputs.push(format!("1. [{}](https://example.com/{})", "x".repeat(150), "@here".repeat(size)));
    }
    for (markdown, dialect) in inputs.iter().flat_map(|input| BOTH.map(|dialect| (input, dialect))) {
        let shown = text(markdown, dialect);
        assert!(shown.contains('x') && shown.len() < markdown.len() * 15);
    }
}

/// Signs in any order, among words. The words are Greek, so that they can be told from all that is added.
pub fn soup(pieces: usize) -> impl Strategy<Value = String> {
    const SIGNS: &[&str] = &[
        " ",
        " ",
        "\n",
        "\n",
        "\n\n",
        "\r\n",
        "\t",
        "    ",
        "*",
        "**",
        "***",
        "_",
        "__",
        "~",
        "~~",
        "`",
        "``",
        "```",
        "\n```\n",
        "\n```rust\n",
        "\n> ",
        "\n- ",
        "\n  - ",
        "\n1. ",
        "\n# ",
        "\n#### ",
        "\n---\n",
        "-# ",
        "[",
        "]",
        "![",
        "](https://example.com/a_b)",
        "](tg://user?id=1)",
        "]: ",
        "(",
        ")",
        "<",
        ">",
        "<b>",
        "</i>",
        "<div>",
        "&",
        "&lt;",
        "&#10;",
        "\\",
        "|",
        "||",
        "\n\na|b\n-|-\n",
        "@",
        "@everyone",
        "<@123>",
        ":b:",
        "😀",
        "👨‍👩‍👧",
        "漢",
        " https://example.com/x_*y ",
        "\u{202e}",
        "\u{200b}",
        "\0",
        "[ ] ",
    ];
    let piece = prop_oneof![
        60 => prop::sample::select(SIGNS).prop_map(String::from),
        30 => "[α-ω]{1,8}",
        1 => ("[α-ω]{1,3}[ \n*<]?", 1..900usize).prop_map(|(word, times)| word.repeat(times)),
    ];
    prop::collection::vec(piece, 0..pieces).prop_map(|pieces| pieces.concat())
}

#[test]
fn any_markdown_is_accepted_and_loses_no_text() {
    holds(250, soup(80), |markdown| {
        // A fence's info string and a link's title are not text.
        let parser = pulldown_cmark::Parser::new(&markdown).into_offset_iter();
        let mut expected = markdown.clone().into_bytes();
        for (event, range) in parser {
            use pulldown_cmark::{CodeBlockKind::Fenced, Event::Start, Tag::CodeBlock};
            if matches!(event, Start(CodeBlock(Fenced(_)))) {
                expected[range].iter_mut().take_while(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            }
        }
        let expected = greek(&String::from_utf8_lossy(&expected));
        for dialect in BOTH {
            let plain: String = split(&markdown, dialect).into_iter().map(|part| part.plain).collect();
            for shown in [text(&markdown, dialect), plain] {
                // A table's headings may be repeated.
                let mut shown = shown.chars();
                assert!(expected.chars().all(|letter| shown.any(|c| c == letter)), "{dialect:?}");
            }
        }
    });
}

#[test]
fn a_damaged_reply_is_still_accepted() {
    let reply = "# Title\n\n1. **Bold** `code` [a](https://example.com/a)\n   - [x] ~~b~~ @name\n\n> ```sh\n> ls\n> ```\n\n\
        |a|b|\n|-|:-:|\n|*c*|![d](https://example.com/d)|\n\n[1]: https://example.com\n";
    let harm = damage(&["*", "`", "```", "[", "](", ")", "|", "> ", "- ", "<", "&#", "@", "999999999. "]);
    holds(40, (harm, prop::sample::select(&[1, 1, 30][..])), |(harm, times)| {
        for dialect in BOTH {
            read(&harm.to_text(reply).repeat(times), dialect);
        }
    });
}

#[test]
fn escaped_text_and_code_show_exactly_as_given() {
    holds(300, soup(30), |given| {
        let given =
            format!("a{}z", errand::text::printable(errand::text::head(&given, 500))).replace('\u{200b}', "");
        for dialect in BOTH {
            assert_eq!(text(&escape(&given), dialect), given);
            assert_eq!(read(&code_block(&given, "a\"b"), dialect)[0].code, [given.as_str()]);
        }
    });
    assert_eq!(text(&format!("a**{}**", escape("b")), TelegramHtml), "ab");
    assert_eq!(text(&escape("    # a\n\n1. b"), TelegramHtml), "    # a\n\n1. b");
}

#[test]
fn earlier_parts_stay_as_they_are_while_a_reply_streams() {
    let section = "## Title\n\nSome **bold** words, `code` and [a link](https://example.com).\n\n- one\n- two\n\n\
                   ```sh\nls -l\nwc\n```\n\n> A quotation\n\n";
    let reply = section.repeat(90);
    for dialect in BOTH {
        let whole = split(&reply, dialect);
        assert!(whole.len() > 2);
        for end in (1..reply.len()).step_by(211) {
            let parts = split(reply.split_at(end).0, dialect);
            let settled = parts.len().saturating_sub(1);
            assert_eq!(parts[..settled], whole[..settled], "at {end}");
        }
    }
}
