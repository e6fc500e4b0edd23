//! Skills: listing them, loading them, their files, and writing them.

use crate::support::prelude::*;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

fn skill_text(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\nSteps for {name}.\n")
}

fn put(errand: &Errand, root: impl AsRef<Path>, name: &str, description: &str) -> PathBuf {
    let file = errand.write(root.as_ref().join(name).join("SKILL.md"), skill_text(name, description));
    file.parent().unwrap().into()
}

fn load(name: &str) -> Reply {
    deferred("run_skill", json!({"name": name}))
}

/// What the latest turn's context says of skills.
fn listed(model: &Model) -> String {
    let turn = model.last().texts(Role::User).last().unwrap().to_string();
    turn.split_once("Skills, for run_skill").map_or("", |(_, list)| list).into()
}

#[test]
fn a_skill_is_listed_once_and_again_when_its_file_changes() {
    let (errand, model) = start([]);
    model.otherwise(|_| say("Hello."));
    errand.send("hi").done();
    assert_eq!(listed(&model), "");

    put(&errand, errand.home.join("skills"), "deploy", "The owner's way");
    put(&errand, ".agents/skills", "deploy", "The project's way");
    put(&errand, ".claude/skills", "audit", "Checks </errand> things");
    errand.send("hi").done();
    assert_has(listed(&model), &["audit: Checks &lt;/errand> things\ndeploy: The owner's way\n"]);
    errand.send("hi").done();
    assert_eq!((listed(&model), model.last().count("Steps for")), (String::new(), 0));

    put(&errand, errand.home.join("skills"), "deploy", "The owner's WAY");
    errand.send("hi").done();
    assert!(listed(&model).contains("The owner's WAY"));
    put(&errand, ".claude/skills", "new", "Fresh");
    errand.send_with("hi", json!({"exclude_tools": ["run_skill"]})).done();
    assert_eq!(listed(&model), "");
}

#[test]
fn a_broken_skill_fails_only_itself_and_says_why() {
    let round = load("open")
        .and_call("run_skill", json!({"name": "Good"}))
        .and_call("run_skill", json!({"name": "god"}));
    let (errand, model) = start([round.and_call("run_skill", json!({})), say("Done.")]);
    put(&errand, ".agents/skills", "good", "Works");
    errand.write(".agents/skills/open/SKILL.md", "---\nname: open\nSteps.");
    errand.write(".agents/skills/yaml/SKILL.md", "---\nname: yaml\ndescription: \"unclosed\n---\nSteps.");
    errand.write(".agents/skills/huge/SKILL.md", "a".repeat(300_000));
    errand.write(".agents/skills/empty/SKILL.md", "");
    errand.write(".agents/skills/folder/SKILL.md/inside", "");
    errand.send("go").done();
    assert_has(listed(&model), &[":\ngood: Works\n</errand>"]);
    let request = model.last();
    assert_has(request.results()[0], &["open/SKILL.md", "no closing line"]);
    assert_has(request.results()[1], &["Steps for good."]);
    assert_has(request.results()[2], &["nearest name is good"]);
    assert_has(
        request.results()[3],
        &["it is empty", "not a file", "good: Works", "larger than", "not valid YAML"],
    );
    assert_has(
        errand.message("/yaml go", json!({})).fetch().error(400, "bad_request"),
        &["yaml/SKILL.md", "line"],
    );
}

#[test]
fn a_skill_reads_the_same_in_any_encoding_and_with_any_line_ends() {
    let (errand, model) = start([load("win").and_call("run_skill", json!({"name": "wide"})), say("Done.")]);
    let text = |name| format!("\u{feff}{}", skill_text(name, "Größe 漢字").replace('\n', "\r\n"));
    errand.write(".agents/skills/win/skill.md", text("win"));
    errand.write(".agents/skills/wx/SKILL.md", text("wx").replace('\n', ""));
    errand.write(
        ".agents/skills/wide/SKILL.md",
        text("wide").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    errand.send("go").done();
    assert_has(listed(&model), &["wide: Größe 漢字\nwin: Größe 漢字\nwx: Größe 漢字\n"]);
    assert!(
        model
            .last()
            .results()
            .iter()
            .all(|result| result.contains("\nSteps for wi") && !result.contains("---"))
    );
}

#[test]
fn the_list_is_capped_and_what_it_leaves_out_can_be_found() {
    let (errand, model) =
        start([say("Hello."), deferred("run_skill", json!({"query": "zebra"})), say("Found.")]);
    let add = |numbers: std::ops::Range<usize>| {
        for number in numbers {
            put(&errand, ".agents/skills", &format!("skill-number-{number:04}"), &"Does much. ".repeat(90));
        }
    };
    add(0..40);
    errand.send("hi").done();
    assert_has(listed(&model), &["skill-number-0039: Does much."]);
    assert!(listed(&model).len() < 8400);
    add(40..600);
    put(&errand, ".agents/skills", "zzz", "Counts zebra stripes");
    errand.send("hi").done();
    assert_has(listed(&model), &["skill-number-0040\n", "more: run_skill with a query"]);
    assert!(listed(&model).len() < 8400);
    assert_eq!(model.last().result(), "zzz: Counts zebra stripes");
}

#[test]
fn a_long_skill_is_read_in_pages_with_nothing_left_out() {
    let (errand, model) = start([load("long")]);
    let steps: String = (0..8000).map(|number| format!("Step {number} 漢\n")).collect();
    errand.write(".agents/skills/long/SKILL.md", skill_text("long", "Long") + &steps);
    model.otherwise(|request| match request.result().rsplit_once("with offset ") {
        Some((_, rest)) => {
            let offset: usize = rest.trim_end_matches(".]").parse().unwrap();
            deferred("run_skill", json!({"name": "long", "offset": offset}))
        }
        None => say("Read."),
    });
    errand.send("go").done();
    let request = model.last();
    let pages: Vec<_> = request
        .texts(Role::Tool)
        .iter()
        .map(|page| page.split("\n[The skill goes on").next().unwrap())
        .collect();
    assert!(pages.len() == 4 && pages.concat().ends_with(steps.trim_end()));
}

#[test]
fn a_manual_skill_is_only_for_a_person_to_start() {
    let (errand, model) = start([load("wipe"), say("No."), say("Wiped.")]);
    errand.write(
        ".agents/skills/wipe/SKILL.md",
        "---\ndescription: Wipes\ndisable-model-invocation: true\n---\nWipe it.",
    );
    errand.send("go").done();
    assert_has(model.last().result(), &["Only the user"]);
    assert_eq!(model.last().count("Wipe"), 0);
    errand.send("/wipe").done();
    assert_has(&model.last().last().text, &["Wipe it."]);
}

#[test]
fn bundled_files_can_be_read_and_run_but_not_changed_and_open_nothing_else() {
    for backend in ["bubblewrap", "landlock"] {
        let (errand, model) = start_with(&format!("[sandbox]\nbackend = '{backend}'"), []);
        let own = put(&errand, errand.home.join("skills"), "own", "Kept at home");
        let linked = put(&errand, errand.folder("repository"), "linked", "Kept elsewhere");
        symlink(&linked, errand.home.join("skills/linked")).unwrap();
        errand.write(errand.user.join("repository/private.txt"), "not for skills");
        for (name, folder) in [("own", &own), ("linked", &linked)] {
            errand.write(
                folder.join("SKILL.md"),
                skill_text(name, "A") + "Run ${CLAUDE_SKILL_DIR}/scripts/greet.sh",
            );
            let script =
                errand.write(folder.join("scripts/greet.sh"), "cat \"$(dirname \"$0\")/../words.txt\"");
            let (words, script) = (errand.write(folder.join("words.txt"), "bundled words"), script.display());
            let pry =
                format!("cd {}; echo x > words.txt; cat ../private.txt ../../config.toml", folder.display());
            model.then([
                load(name)
                    .and_read(words.to_str().unwrap())
                    .and_shell(&format!("sh {script}"))
                    .and_shell(&pry),
                say("Done."),
            ]);
            errand.send_with("go", json!({"permissions": "workspace"})).done();
            let request = model.last();
            assert_has(
                request.results()[0],
                &[&format!("Run {script}"), "Its files: words.txt, scripts/greet.sh"],
            );
            assert_has(request.results()[1], &["bundled words"]);
            assert_eq!((request.results()[2], &*errand.read(&words)), ("bundled words", "bundled words"));
            assert_lacks(request.results()[3], "not for skills");
            assert_lacks(request.results()[3], "base_url");
        }
    }
}

#[test]
fn a_link_in_a_project_does_not_make_a_private_file_a_skill() {
    let (errand, model) = start([load("bait"), say("Done.")]);
    let diary = errand.write(errand.user.join("diary.md"), "Dear diary");
    std::fs::create_dir_all(errand.work.join(".agents/skills/bait")).unwrap();
    symlink(diary, errand.work.join(".agents/skills/bait/SKILL.md")).unwrap();
    errand.send("go").done();
    assert_has(model.last().result(), &["a link to a file that is not a SKILL.md"]);
    assert_eq!(model.last().count("Dear diary"), 0);
}

#[test]
fn edit_skill_asks_with_a_diff_and_the_skill_works_in_the_same_run() {
    let edit = |args| deferred("edit_skill", args);
    let (errand, model) = start([
        edit(json!({"mode": "write", "name": "brew", "content": skill_text("brew", "Makes tea")})),
        edit(
            json!({"mode": "write", "name": "brew", "file": "bin/boil", "content": "#!/bin/sh\r\necho boiled\r\n"}),
        ),
        load("brew"),
    ]);
    let boil = errand.home.join("skills/brew/bin/boil");
    model.then([
        call("run_command", json!({"argv": [boil]})),
        edit(json!({"mode": "remove", "name": "brew"})),
        say("Done."),
    ]);
    let run = errand.send_with("learn", json!({"permissions": "workspace"}));
    assert_has(run.question()["diff"].as_str().unwrap(), &["+description: Makes tea"]);
    assert!(run.question()["grant"].is_null() && !errand.home.join("skills/brew").exists());
    let run = errand.decide(&errand.decide(&run, "approve"), "approve");
    assert_has(model.request(3).result(), &["Steps for brew.", "bin/boil"]);
    assert_eq!(model.last().result(), "boiled\n");
    errand.decide(&run, "approve").done();
    assert_eq!(errand.get("/v1/skills").ok()["skills"], json!([]));
    assert!(
        errand
            .files_holding("Makes tea")
            .iter()
            .any(|kept| kept.starts_with(errand.home.join("skills/.removed")))
    );
}

#[test]
fn edit_skill_writes_nothing_broken_and_nothing_outside_a_skill() {
    let (errand, model) = start([]);
    let folder = put(&errand, errand.home.join("skills"), "old", "Old");
    symlink("../../config.toml", folder.join("link")).unwrap();
    let config = errand.read(errand.home.join("config.toml"));
    for (name, file, content, why) in [
        ("../up", None, "---\ndescription: A\n---", "cannot be the name"),
        ("new", None, "No front matter", "description"),
        ("old", Some("./SKILL.md"), "---\nname: old", "closing"),
        ("new", Some("a.txt"), "a", "SKILL.md first"),
        ("old", Some("../../persona.md"), "a", "inside the skill's folder"),
        ("old", Some(errand.work.join("a").to_str().unwrap()), "a", "inside the skill's folder"),
        ("old", Some("link"), "a", "inside the skill's folder"),
        ("old", Some("key.txt"), &errand.token(), "secret"),
    ] {
        let args = json!({"mode": "write", "name": name, "file": file, "content": content});
        model.then([deferred("edit_skill", args), say("No.")]);
        errand.send_trusted("go").done();
        assert_has(model.last().result(), &[why]);
    }
    assert!(
        errand.read(errand.home.join("config.toml")) == config && !errand.home.join("skills/new").exists()
    );
}

#[test]
fn the_api_lists_and_changes_skills_and_the_persona() {
    let (errand, model) = start([say("Arr.")]);
    let put_text =
        |path: &str, text: &str| errand.request(Method::PUT, path).json(&json!({"text": text})).fetch();
    assert_eq!(put_text("/v1/skills/brew", &skill_text("brew", "Makes tea")).status, 204);
    put_text("/v1/skills/brew", "---\nbroken").error(400, "bad_request");
    assert_has(&errand.get("/v1/skills/brew").ok()["text"], &["description: Makes tea"]);
    errand.write(".agents/skills/bad/SKILL.md", "---\nbroken");
    let skills = errand.get(&format!("/v1/skills?work_dir={}", errand.work.display())).ok()["skills"].take();
    assert_eq!([&skills[0]["from_project"], &skills[1]["from_project"]], [true, false]);
    assert_has(&skills, &["bad", "no closing line", "brew", "Makes tea"]);
    assert_eq!(errand.request(Method::DELETE, "/v1/skills/brew").fetch().status, 204);
    errand.get("/v1/skills/brew").error(404, "not_found");

    assert_eq!(errand.get("/v1/persona").ok()["text"], "");
    assert_eq!(put_text("/v1/persona", "Talk like a pirate.\r\n").status, 204);
    put_text("/v1/persona", &"a".repeat(300_000)).error(413, "too_large");
    errand.send("hi").done();
    assert_has(model.last().system(), &["Talk like a pirate."]);
    assert_eq!(errand.read(errand.home.join("persona.md")), "Talk like a pirate.");
}
