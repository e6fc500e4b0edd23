//! Upgrading a database, and refusing one that cannot be used.

use super::*;
use rusqlite::Connection;
use std::path::{Path, PathBuf};

/// A database of the first schema, with one session.
fn old_database(errand: &Errand) -> PathBuf {
    let path = errand.home.join("errand.db");
    let db = Connection::open(&path).unwrap();
    db.execute_batch(include_str!("../../../migrations/0001_initial.sql")).unwrap();
    db.execute_batch(
        "PRAGMA user_version = 1; INSERT INTO sessions VALUES ('old', 'From before', 1, 1, '{}')",
    )
    .unwrap();
    path
}

fn version(path: &Path) -> u32 {
    Connection::open(path).unwrap().pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

#[track_caller]
fn assert_refused_unchanged(errand: &Errand, said: &[&str]) {
    let files = || {
        ["errand.db", "errand.db-wal"].map(|name| std::fs::read(errand.home.join(name)).unwrap_or_default())
    };
    let before = files();
    assert_has(errand.cli(&["serve"]).run().exits(1).stderr, said);
    assert_has(errand.cli(&["ask", "hi"]).run().exits(1).stderr, said);
    assert!(files() == before, "the database was changed");
}

#[test]
fn a_database_is_copied_before_it_is_upgraded_and_only_then() {
    let (mut errand, _model) = install([]);
    let path = old_database(&errand);
    errand.serve();
    errand.kill_and_restart();
    assert_has(errand.cli(&["sessions"]).run().exits(0).stdout, &["From before"]);
    let copies: Vec<_> =
        errand.home.join("backups").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(copies, [errand.home.join("backups/schema-1.db")]);
    let title =
        Connection::open(&copies[0]).unwrap().query_row("SELECT title FROM sessions", (), |row| row.get(0));
    assert_eq!((version(&copies[0]), title), (1, Ok(String::from("From before"))));
    assert!(version(&path) > 1);
}

#[test]
fn without_a_copy_or_with_a_damaged_page_there_is_no_upgrade() {
    let (errand, _model) = install([]);
    let path = old_database(&errand);
    let obstacle = errand.write(errand.home.join("backups"), "a file");
    assert_refused_unchanged(&errand, &["a copy cannot be kept", "backups"]);
    std::fs::remove_file(obstacle).unwrap();
    damage_a_page(&path);
    assert_refused_unchanged(&errand, &["errand.db", "damaged", "errand restore"]);
}

#[test]
fn a_newer_or_foreign_database_is_refused() {
    for (sql, said) in
        [("PRAGMA user_version = 9999", "newer version"), ("CREATE TABLE recipes (name)", "other program")]
    {
        let (errand, _model) = install([]);
        Connection::open(errand.home.join("errand.db")).unwrap().execute_batch(sql).unwrap();
        assert_refused_unchanged(&errand, &["errand.db", said]);
    }
}

#[test]
fn a_database_that_is_cut_short_is_refused_and_its_log_is_kept() {
    for (signal, length) in [(Signal::KILL, 0), (Signal::KILL, 1), (Signal::TERM, 8192)] {
        let (mut errand, _model) = start([]);
        errand.stop_with(signal);
        let path = errand.home.join("errand.db");
        if signal == Signal::TERM {
            Connection::open(&path).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        }
        std::fs::File::options().write(true).open(path).unwrap().set_len(length).unwrap();
        assert_refused_unchanged(&errand, &["errand.db", "damaged"]);
    }
}
