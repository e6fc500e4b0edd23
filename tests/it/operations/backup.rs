//! `errand backup` and `errand restore`.

use super::*;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use zip::write::SimpleFileOptions;

fn back_up(errand: &Errand, flags: &[&str]) -> String {
    errand.cli(&[&["backup", "--json"], flags].concat()).run().exits(0).json()["path"]
        .as_str()
        .unwrap()
        .into()
}

fn mode(path: impl AsRef<Path>) -> u32 {
    path.as_ref().metadata().unwrap().permissions().mode() & 0o777
}

fn kept(errand: &Errand) -> Vec<PathBuf> {
    errand.home.join("backups").read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn all_that_a_user_made_moves_to_another_home_while_the_daemon_runs() {
    let (errand, model) = start([say("Noted."), say("Ada.").expecting(Change::System)]);
    errand.cli(&["ask", "-s", "main", "I am Ada"]).run().exits(0);
    vault(&errand).set("MINE", KEY).unwrap();
    let script = errand.write(errand.home.join("skills/日記 100%/run.sh"), "echo hi");
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o700)).unwrap();
    symlink(errand.write("../dotfiles/persona.md", "Be brief."), errand.home.join("persona.md")).unwrap();
    symlink(errand.folder("dotfiles"), errand.home.join("skills/linked")).unwrap();
    let said = errand.cli(&["backup", "--with-secrets", "all.zip"]).run().exits(0).stdout;
    assert_has(said, &["all.zip", "linked is only a link"]);
    assert_eq!(mode(errand.work.join("all.zip")), 0o600);
    assert_has(errand.cli(&["backup", "all.zip"]).run().exits(1).stderr, &["exists already"]);

    let moved = Errand::new();
    moved.cli(&["restore", errand.work.join("all.zip").to_str().unwrap()]).run().exits(0);
    assert_eq!((stored(&moved, "MINE").as_deref(), moved.token()), (Some(KEY), errand.token()));
    assert_eq!(moved.read(moved.home.join("persona.md")), "Be brief.");
    assert_eq!(moved.home.join("skills/linked").read_link().unwrap(), errand.user.join("dotfiles"));
    assert_eq!(
        ["skills/日記 100%/run.sh", "secret.key", "errand.db"].map(|name| mode(moved.home.join(name))),
        [0o700, 0o600, 0o600]
    );
    moved.cli(&["ask", "-s", "main", "who am I?"]).run().exits(0);
    assert!(model.last().messages.iter().any(|message| message.text.contains("I am Ada")));
}

#[test]
fn the_keys_stay_out_unless_asked_for_and_a_restore_keeps_all_that_it_replaces() {
    let (mut errand, _model) = start([say("Hello.")]);
    vault(&errand).set("MINE", KEY).unwrap();
    let file = back_up(&errand, &[]);
    let zip = zip::ZipArchive::new(std::fs::File::open(&file).unwrap()).unwrap();
    let mut names: Vec<_> = (0..zip.len()).map(|index| zip.name_for_index(index).unwrap().unwrap()).collect();
    names.sort();
    assert_eq!(names, ["errand-backup.json", "home/config.toml", "home/errand.db", "home/secrets.json"]);

    errand.cli(&["ask", "-s", "later", "hi"]).run().exits(0);
    errand.write(errand.home.join("persona.md"), "Later.");
    assert_has(errand.cli(&["restore", &file]).run().exits(1).stderr, &["running", "errand stop"]);
    errand.kill();
    errand.cli(&["restore", &file]).run().exits(0);
    assert!(!errand.home.join("persona.md").exists());
    assert_eq!(stored(&errand, "MINE").as_deref(), Some(KEY));
    assert_lacks(errand.cli(&["sessions"]).run().exits(0).stdout, "later");

    // What was set aside is a whole home.
    let mut before = Errand::new();
    before.set_env("ERRAND_HOME", kept(&errand)[0].to_str().unwrap());
    assert_has(before.cli(&["sessions"]).run().exits(0).stdout, &["later"]);
    assert!(["persona.md", "secret.key"].iter().all(|name| kept(&errand)[0].join(name).exists()));

    let elsewhere = Errand::new();
    assert_has(
        elsewhere.cli(&["restore", &file]).run().exits(0).stdout,
        &["MINE cannot be read", "secret.key"],
    );
}

#[test]
fn an_earlier_backup_in_the_home_does_not_bring_its_keys_along() {
    let (errand, _model) = start([]);
    errand.write(errand.home.join("skills/own.zip"), zip_of(&[("photo.jpg", b"x")]));
    back_up(&errand, &["--with-secrets", errand.home.join("skills/earlier").to_str().unwrap()]);
    assert_has(errand.cli(&["backup", "plain.zip"]).run().exits(0).stdout, &["earlier is left out"]);
    let mut zip = zip::ZipArchive::new(std::fs::File::open(errand.work.join("plain.zip")).unwrap()).unwrap();
    assert!(zip.by_name("home/skills/own.zip").is_ok());
    assert!(zip.by_name("home/skills/earlier").is_err());
}

#[test]
fn a_run_that_was_under_way_at_the_backup_is_not_done_again() {
    let hold = Hold::new();
    let (mut errand, model) = start([shell("echo paid >> ledger").held(&hold), say("Done.")]);
    let ask = errand.cli(&["ask", "--json", "-p", "allow_all", "pay"]).spawn();
    model.request(0);
    let file = back_up(&errand, &[]);
    hold.release();
    let run = ask.finish().exits(0).json();
    errand.kill();
    assert_has(errand.cli(&["restore", &file]).run().exits(0).stdout, &["cancelled"]);
    errand.serve();
    errand.wait(run["run_id"].as_str().unwrap()).is("cancelled");
    assert_eq!(errand.read("ledger"), "paid\n");
}

#[test]
fn a_schedule_that_came_due_after_the_backup_is_paused_and_the_others_are_not() {
    let (mut errand, _model) = start([]);
    let [due, later] = ["Tea", "Cake"].map(|text| errand.schedule(json!({"reminder": text})));
    errand.kill();
    errand.tamper(&format!(
        "UPDATE schedules SET next_at = {} WHERE id = '{due}'",
        errand::actors::now() - 1000
    ));
    assert_has(errand.cli(&["restore", &back_up(&errand, &[])]).run().exits(0).stdout, &["paused"]);
    errand.serve();
    let state = |id: &str| errand.get(&format!("/v1/schedules/{id}")).ok()["state"].clone();
    assert_eq!((state(&due), state(&later)), (json!("paused"), json!("active")));
    assert!(errand.firings(&due, 0).is_empty());
    assert_has(errand.cli(&["doctor"]).run().exits(0).stdout, &["warning", &due, "restored backup"]);
}

/// An entry whose content begins with `->` is a link.
#[test]
fn a_backup_that_is_interrupted_leaves_nothing_behind() {
    let (errand, _model) = start([]);
    // It waits for this, with its copies under way.
    let _held = errand::home::lock_beside(&errand.home.join("config.toml")).unwrap();
    let names = |folder: &Path| {
        folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>()
    };
    let backup = errand.cli(&["backup"]).spawn();
    let has_begun =
        |name: &std::ffi::OsString| errand.work.join(name).metadata().is_ok_and(|found| found.len() > 0);
    poll("the backup to begin", || names(&errand.work).iter().any(has_begun).then_some(()));
    backup.signal(Signal::INT);
    backup.finish().exits(130);
    assert_eq!(names(&errand.work), [""; 0]);
    assert_lacks(format!("{:?}", names(&errand.home)), ".tmp");
}

fn zip_of(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, content) in entries {
        match content.strip_prefix(b"->") {
            Some(target) => zip.add_symlink(name, str::from_utf8(target).unwrap(), options).unwrap(),
            None => zip.start_file(name, options).map(|()| zip.write_all(content).unwrap()).unwrap(),
        }
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_damaged_or_foreign_file_is_refused_and_changes_nothing() {
    let (mut errand, _model) = start([]);
    errand.kill();
    let good = std::fs::read(back_up(&errand, &[])).unwrap();
    let manifest = ("errand-backup.json", &br#"{"format": 1, "version": "0", "created_at": "then"}"#[..]);
    let mut flipped = zip_of(&[manifest, ("home/persona.md", b"Be brief.")]);
    let at = memchr::memmem::find(&flipped, b"brief").unwrap();
    flipped[at] ^= 1;
    let link = format!("->{}", errand.work.display());
    let files = || {
        let all = ignore::WalkBuilder::new(&errand.user)
            .standard_filters(false)
            .sort_by_file_path(Ord::cmp)
            .build();
        let others = all.flatten().map(|entry| entry.into_path()).filter(|path| !path.ends_with("bad.zip"));
        others.map(|path| (std::fs::read(&path).ok(), path)).collect::<Vec<_>>()
    };
    let before = files();
    for (bytes, said) in [
        (Vec::new(), "not a backup"),
        (good[..good.len() / 2].to_vec(), "damaged"),
        (flipped, "damaged"),
        (zip_of(&[("photo.jpg", b"x")]), "not a backup"),
        (
            zip_of(&[(manifest.0, br#"{"format": 99, "version": "9", "created_at": "then"}"#)]),
            "newer version",
        ),
        (zip_of(&[manifest, ("home/errand.db", &[7; 5000])]), "damaged database"),
        (zip_of(&[manifest, ("home/../../../work/planted", b"x")]), "outside"),
        (
            zip_of(&[manifest, ("home/a/b", link.as_bytes()), ("home/a/b/planted", b"x")]),
            "cannot be unpacked",
        ),
        (zip_of(&[manifest, ("home/errand.db", link.as_bytes())]), "link"),
    ] {
        errand.write("bad.zip", bytes);
        assert_has(errand.cli(&["restore", "bad.zip"]).run().exits(1).stderr, &[said, "Nothing was changed"]);
        assert!(files() == before, "something changed on: {said}");
    }
}

#[test]
fn a_damaged_database_is_not_backed_up_and_is_mended_by_a_restore() {
    let (mut errand, _model) = start([say("Hello.")]);
    errand.cli(&["ask", "-s", "main", "hi"]).run().exits(0);
    errand.kill();
    let file = back_up(&errand, &[]);
    damage_a_page(&errand.home.join("errand.db"));
    assert_has(errand.cli(&["backup", "second.zip"]).run().exits(1).stderr, &["damaged"]);
    assert_eq!(errand.work.read_dir().unwrap().count(), 1);
    errand.cli(&["restore", &file]).run().exits(0);
    assert_has(errand.cli(&["sessions"]).run().exits(0).stdout, &["main"]);
}
