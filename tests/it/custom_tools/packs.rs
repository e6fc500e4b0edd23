//! `errand ext`, and the tools of a pack.

use super::{put_script, result_of};
use crate::support::prelude::*;
use std::os::unix::fs::symlink;

fn pack(errand: &Errand, greeting: &str) {
    errand.write(
        "pack/pack.json",
        json!({"name": "kit", "version": "1.2", "description": "A kit"}).to_string(),
    );
    errand.write("pack/lib/words.txt", greeting);
    put_script(errand, "pack/greet", "cat \"$(dirname \"$0\")/words.txt\"", json!({}));
    let _ = symlink("../lib/words.txt", errand.work.join("pack/greet/words.txt"));
}

#[test]
fn a_pack_is_added_called_replaced_and_removed_while_the_daemon_runs() {
    let (errand, model) = start([]);
    let ext = |args: &[&str], code| errand.cli(&[&["ext"], args].concat()).run().exits(code);
    let call = || {
        model.then([deferred("ext_kit_greet", json!({})), say("Done.")]);
        errand.send("go")
    };
    pack(&errand, "hello");
    assert_has(
        ext(&["add", "pack"], 0).stdout,
        &["kit 1.2 A kit", "ext_kit_greet: Does a thing", "runs sh main.sh"],
    );
    errand.decide(&call(), "always").done();
    pack(&errand, "changed");
    call().done();
    assert_eq!(model.last().result(), "hello");

    assert_has(ext(&["add", "pack"], 1).stderr, &["--replace"]);
    ext(&["add", "pack/pack.json", "--replace"], 0);
    errand.decide(&call(), "approve").done();
    assert_eq!(model.last().result(), "changed");
    let removal = result_of(&errand, &model, "edit_tool", json!({"mode": "remove", "name": "ext_kit_greet"}));
    assert_has(removal, &["errand ext remove kit"]);

    assert_has(ext(&["list"], 0).stdout, &["kit", "ext_kit_greet"]);
    ext(&["remove", ".."], 1);
    ext(&["remove", "kit"], 0);
    assert_has(ext(&["list"], 0).stdout, &["No pack"]);
    call().done();
    assert_has(model.last().result(), &["There is no tool"]);
}

#[test]
fn a_faulty_pack_is_refused_whole() {
    type Spoil = fn(&Errand);
    let faults: [(Spoil, &str); 7] = [
        (
            |errand| std::fs::remove_file(errand.work.join("pack/pack.json")).unwrap(),
            "pack.json: there is no such file",
        ),
        (|errand| drop(errand.write("pack/pack.json", r#"{"name": "../up"}"#)), "cannot be the name"),
        (
            |errand| drop(errand.write("pack/pack.json", r#"{"name": "kit", "grants": ["all"]}"#)),
            "unknown field `grants`",
        ),
        (|errand| drop(errand.write("pack/second/tool.json", "{}")), "second/tool.json"),
        (|errand| std::fs::remove_dir_all(errand.work.join("pack/greet")).unwrap(), "no tools"),
        (
            |errand| symlink(errand.write("private.txt", "a"), errand.work.join("pack/link")).unwrap(),
            "within the pack",
        ),
        (|errand| symlink("../pack/pack.json", errand.work.join("pack/link")).unwrap(), "within the pack"),
    ];
    for (spoil, why) in faults {
        let errand = Errand::new();
        pack(&errand, "hello");
        spoil(&errand);
        assert_has(errand.cli(&["ext", "add", "pack"]).run().exits(1).stderr, &[why]);
        assert!(!errand.home.join("tools").exists());
    }
}
