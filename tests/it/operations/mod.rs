//! Setting Errand up and looking after it, from the command line.

mod backup;
mod doctor;
mod help;
mod history;
mod ollama;
mod service;
mod setup;
mod stored_data;

use crate::support::loopback::{Loopback, whole_response};
use crate::support::prelude::*;
use crate::support::process::Process;
use errand::config::presets;

const KEY: &str = "sk-made-up-for-the-tests-0123456789";
pub const DOWN: &str = "\x1b[B";

/// Waits for a prompt, and answers it.
#[track_caller]
pub fn answer(process: &mut Process, prompt: &str, keys: &str) {
    process.stderr.wait_for(prompt);
    process.press(&format!("{keys}\r"));
}

/// The keys that move to "Another server", in an installation with no model.
pub fn another_server() -> String {
    DOWN.repeat(presets::ALL.iter().filter(|preset| preset.is_hosted()).count() + 1)
}

/// A provider that lists two chat models, to whoever has [`KEY`].
fn keyed_provider() -> Loopback {
    Loopback::start(|incoming| {
        let (status, body) = match incoming.headers.get("authorization") == Some(&format!("Bearer {KEY}")) {
            true if incoming.path == "/v1/models" => {
                (200, json!({"data": [{"id": "small"}, {"id": "large"}, {"id": "text-embedding"}]}))
            }
            true => (404, json!({"error": {"message": "no such route"}})),
            false => {
                (401, json!({"error": {"message": "Incorrect API key provided", "code": "invalid_api_key"}}))
            }
        };
        whole_response(status, "application/json", body.to_string())
    })
}

fn vault(errand: &Errand) -> errand::vault::Vault {
    errand::vault::Vault::new(&errand::home::Home::create(&errand.home, &errand.user).unwrap())
}

fn stored(errand: &Errand, name: &str) -> Option<String> {
    vault(errand).open().secrets.get(name).map(|secret| secret.expose().into())
}

/// Overwrites the first page of the journal's table, which opening the database does not read.
pub fn damage_a_page(database: &std::path::Path) {
    use std::os::unix::fs::FileExt;
    let db = rusqlite::Connection::open(database).unwrap();
    let page: u32 = db
        .query_row("SELECT rootpage FROM sqlite_schema WHERE name = 'journal'", (), |row| row.get(0))
        .unwrap();
    db.close().unwrap();
    let file = std::fs::File::options().write(true).open(database).unwrap();
    file.write_all_at(&[0xAB; 4096], u64::from(page - 1) * 4096).unwrap();
}
