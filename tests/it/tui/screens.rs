//! The main screens, as a terminal shows them. `INSTA_UPDATE=always` renews the snapshots.

use super::stage::{Stage, confirmation};
use crate::support::prelude::*;
use errand::frontends::tui::{Input, Traits};

const DIFF: &str = "--- a/src/cart.rs\n+++ b/src/cart.rs\n@@ -7,3 +7,3 @@\n fn total(items: &[Item]) -> u64 {\n\
-    items.iter().map(|item| item.price).sum()\n\
+    items.iter().map(|item| item.price * item.count).sum() // 数量を掛ける 🧮, which the old code forgot\n }\n";

const REPLY: &str = "## 合計が直りました 🎉\n\nThe total **ignored the count**, so three teas cost as much as one. \
See [the guide](https://example.com/cart) and `total`. 買い物かごの合計は、単価に数量を掛けて求めます。これでテストも通ります。\n\n\
1. Multiply by the count\n   - also for gifts 🎁\n2. Run the tests\n\n> Prices are in yen.\n\n\
| Item | Count | Note |\n|---|--:|---|\n| 緑茶 🍵 | 3 | Sold by weight, so the count is of whole bags and never of grams or of cups |\n| Cup | 12 | |\n\n\
```rust\nlet total = price * count;\n```\n";

fn job() -> Value {
    json!([{"id": "job1", "session_id": "s", "run_id": "r", "tool": "background_command",
            "call_id": "c", "title": "npm run build", "started_at": 0}])
}

fn snapshot(name: &str, play: impl Fn(&mut Stage)) {
    for (width, height) in [(80, 24), (200, 50)] {
        let mut stage = Stage::new(width, height);
        play(&mut stage);
        let text = stage.everything().replace(env!("CARGO_PKG_VERSION"), "VERSION");
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(format!("{name}_{width}x{height}"), text);
        });
    }
}

#[test]
fn a_reply_in_markdown() {
    snapshot("reply", |stage| {
        stage.begin("かごの合計を直して 🛒");
        REPLY.split_inclusive(' ').for_each(|word| stage.delta(word));
        stage.says(REPLY, &[]);
        stage.end();
        stage.keys("ありがとう 🙏\nand a second line");
        assert_eq!(stage.emulator.screen().cursor_position().1, 19);
    });
}

#[test]
fn work_in_progress() {
    snapshot("working", |stage| {
        stage.jobs = job();
        stage.begin("Fix the cart");
        let read = ("read_files", json!({"paths": ["src/cart.rs"]}));
        stage.says(
            "I'll look first.",
            &[read, ("write_todo", json!({})), ("edit_file", json!({"path": "src/cart.rs"}))],
        );
        stage.result("0", "fn total", json!({}));
        let items = [("Read 読む", "done"), ("Test 🧪", "in_progress"), ("Report", "pending")];
        let items = items.map(|(text, status)| json!({"text": text, "status": status}));
        stage.result("1", "ok", json!({"display": {"todo": items}}));
        stage.result("2", "Patched", json!({"display": {"diff": DIFF}}));
        let subagent = ("run_tool", json!({"name": "subagents", "args": {"task": "x"}}));
        stage.says("", &[("run_command", json!({"argv": ["cargo", "test"]})), subagent]);
        let running = [
            ("0", "cargo test", "10%\r100%\ntest 合計 ... ok\n"),
            ("1", "Find other sums", "find_files sum\n"),
        ];
        for (call, title, output) in running {
            stage.event("tool_started", json!({"call_id": call, "tool": "t", "title": title}));
            stage.event("tool_output", json!({"call_id": call, "text": output}));
        }
        stage.event_of("r2", "user_message", json!({"text": "and keep the old name"}));
        stage.wait(72_000);
    });
}

#[test]
fn a_job_that_ends_with_no_event_leaves_the_screen() {
    let mut stage = Stage::new(80, 24);
    stage.jobs = job();
    stage.begin("go");
    stage.end();
    assert_has(stage.screen(), &["npm run build"]);
    stage.jobs = json!([]);
    assert!(stage.app.next_change(0).is_some());
    stage.take(Input::Tick);
    assert_lacks(stage.screen(), "npm run build");
    assert_eq!(stage.app.next_change(0), None);
}

#[test]
fn a_confirmation() {
    snapshot("confirmation", |stage| {
        stage.begin("Fix the cart");
        stage.says("", &[("edit_file", json!({"path": "src/cart.rs"}))]);
        stage.ask("q", confirmation("Edit src/cart.rs (+1 -1)", &["It is tracked by git."], Some(DIFF)));
        stage.wait(1000);
    });
}

#[test]
fn choices() {
    snapshot("choices", |stage| {
        stage.begin("Order tea");
        let prompt = json!({"question": "どのお茶にしますか?", "options": ["緑茶 🍵", "Oolong", "Mint"], "multiple": true});
        stage.ask("q", json!({"kind": "ask_user", "questions": [prompt, {"question": "How much?"}]}));
        stage.wait(1000);
        stage.keys(" ↓");
    });
}

#[test]
fn a_secret() {
    snapshot("secret", |stage| {
        stage.begin("Read my orders");
        stage.ask(
            "q",
            json!({"kind": "secret", "name": "SHOP_KEY", "purpose": "注文を読むため 🔑", "replaces": false}),
        );
        stage.keys("hunter2");
    });
}

#[test]
fn completion() {
    snapshot("commands", |stage| stage.keys("/re"));
    snapshot("files", |stage| stage.keys("look at @md"));
}

#[test]
fn the_picker() {
    snapshot("picker", |stage| stage.keys("/sessions\r"));
}

#[test]
fn the_transcript_unfolds_output_and_gives_the_screen_back() {
    let play = |stage: &mut Stage| {
        stage.begin("Count 🔢");
        stage.says("", &[("run_command", json!({"argv": ["seq", "9"]}))]);
        stage.result("0", "一\n2\n3\n4\n5\n6\n7\n8\n[exit code 1]", json!({"is_error": true}));
        stage.end();
    };
    snapshot("transcript", |stage| {
        play(stage);
        let before = stage.everything();
        assert_has(&before, &["一", "4 more lines", "6", "exit code 1"]);
        stage.keys("\x14\x1b");
        assert_eq!(stage.everything(), before);
        stage.keys("\x14");
    });
}

#[test]
fn changes_are_red_and_green_unless_colour_is_off() {
    for has_colour in [true, false] {
        let mut stage = Stage::with(Traits { has_colour, reflows: false }, 200, 50);
        stage.ask("q", confirmation("Edit", &[], Some(DIFF)));
        let colour = |start: &str| {
            let row = stage.screen().lines().position(|line| line.starts_with(start)).unwrap();
            stage.emulator.screen().cell(row as u16, 2).unwrap().fgcolor()
        };
        let wanted =
            [1, 2].map(|index| if has_colour { vt100::Color::Idx(index) } else { vt100::Color::Default });
        assert_eq!([colour("  -   "), colour("  +   ")], wanted);
    }
}

#[test]
fn control_codes_show_as_text_wherever_they_come_from() {
    const CODES: &str = "\x1b]0;x\x07\u{9b}\u{202e}\u{200f}";
    let mut stage = Stage::new(200, 50);
    stage.begin(CODES);
    stage.event("reasoning_delta", json!({"text": CODES}));
    let markdown = format!("{CODES} &#27;]0; [a](<{CODES}>)\n\n```{CODES}\n{CODES}\n```\n|{CODES}|\n|-|\n");
    stage.delta(&markdown);
    stage.says(&markdown, &[(CODES, json!({"path": CODES}))]);
    stage.event("tool_output", json!({"call_id": "0", "text": CODES}));
    stage.result("0", CODES, json!({}));
    stage.event("notice", json!({"text": CODES}));
    stage.ask("q", confirmation(CODES, &[CODES], Some(CODES)));
    stage.paste(CODES);
    assert_has(stage.screen(), &[r"▌ \u{1b}]0;x\u{7}\u{9b}\u{202e}\u{200f}"]);
    stage.keys("\x14");
    for code in ["\x1b]", "\x07", "\u{9b}", "\u{202e}", "\u{200f}"] {
        assert_lacks(&stage.written, code);
    }
}

#[test]
fn all_of_a_command_that_is_taller_than_the_screen_can_be_read() {
    let mut stage = Stage::new(40, 12);
    let words: Vec<_> = (0..200).map(|number| format!("w{number}")).collect();
    stage.ask("q", confirmation(&format!("Run `{}`", words.join(" ")), &["It has the network."], None));
    stage.wait(1000);
    assert_has(stage.screen(), &["Run `w0", "more rows", "y yes"]);
    assert_has(stage.everything().replace("\n▌ ↪", "").replace(' ', ""), &[&words.concat(), "network"]);
}

#[test]
fn other_output_cannot_pass_for_a_questions_diff() {
    let mut stage = Stage::new(80, 24);
    stage.ask("q", confirmation("Change a.txt", &[], Some("+asked")));
    assert_lacks(stage.screen(), "further up");
    stage.result("9", "", json!({"display": {"diff": "+other"}}));
    assert_has(stage.screen(), &["+asked", "+other", "Change a.txt", "further up"]);
    stage.keys("\x14");
    assert_has(stage.screen(), &["+other", "+asked", "Change a.txt"]);
}

#[test]
fn a_line_of_code_is_left_whole_for_copying() {
    let mut stage = Stage::new(40, 12);
    let line = format!("\techo {}", "word ".repeat(20));
    stage.says(&format!("```\n{line}\n```"), &[]);
    assert_has(&stage.written, &[&line]);
}

#[test]
fn a_table_that_cannot_fit_becomes_a_list() {
    let mut stage = Stage::new(24, 20);
    stage.says("| Manufacturer | Description | Availability |\n|-|-|-|\n| Acme | Anvil | Now |", &[]);
    assert_has(stage.screen(), &["- Manufacturer: Acme\n  Description: Anvil\n  Availability: Now"]);
}

#[test]
fn a_resize_leaves_one_of_everything() {
    let mut stage = Stage::new(80, 24);
    stage.begin("first");
    stage.delta("a reply that is still arriving, and is longer than the narrow screen is wide");
    stage.keys("draft");
    for (width, height) in [(30, 24), (120, 40), (50, 12)] {
        stage.resize(width, height);
        let text = stage.everything();
        assert_eq!(
            ["first", "arriving", "draft", "acme"].map(|word| text.matches(word).count()),
            [1; 4],
            "{text}"
        );
    }
}

#[test]
fn a_withdrawn_reply_is_not_shown_twice_and_one_that_differs_is_called_off() {
    let mut stage = Stage::new(80, 50);
    stage.begin("go");
    stage.delta("alpha\n\nbeta\n");
    stage.event("withdrawn", json!({}));
    stage.delta("alpha\n\nbeta\n\ngamma\n");
    assert_eq!(stage.everything().matches("alpha").count(), 1);
    assert_lacks(stage.everything(), "broke off");
    stage.event("withdrawn", json!({}));
    stage.delta("al");
    stage.says("also", &[]);
    assert_has(stage.everything(), &["beta", "broke off", "\nalso"]);
    assert_lacks(stage.everything(), "gamma");
}

#[test]
fn a_daemon_of_another_version_is_pointed_out() {
    let mut stage = Stage::new(200, 24);
    stage.version = "9.9.9";
    stage.take(Input::Disconnected);
    assert_has(stage.screen(), &["starting it again"]);
    stage.take(Input::Connected);
    assert_has(stage.screen(), &["version 9.9.9", "errand stop"]);
}
