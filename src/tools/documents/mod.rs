//! PDF, Word, PowerPoint and Excel files as text. The parsing runs in a worker process.

mod office;
mod pdf;
mod sheets;
mod slides;
mod word;

use super::worker::Job;
use quick_cache::{OptionsBuilder, Weighter, sync::Cache};
use std::fs::File;
use std::sync::{Arc, LazyLock};

const PDF: &[u8] = b"%PDF-";
const ZIP: &[u8] = b"PK\x03\x04";
/// The container of Office files from before 2007, and of encrypted ones since.
const COMPOUND: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";
const CACHE_BYTES: u64 = 32 << 20;

pub fn is_document(start: &[u8]) -> bool {
    [PDF, ZIP, COMPOUND].iter().any(|magic| start.starts_with(magic))
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<String, Arc<str>> for ByBytes {
    fn weight(&self, _: &String, text: &Arc<str>) -> u64 {
        4096 + text.len() as u64
    }
}

/// The file's text. `version` changes when the file does; paging then converts it only once.
pub fn read(file: File, version: String) -> Result<Arc<str>, String> {
    static RECENT: LazyLock<Cache<String, Arc<str>, ByBytes>> = LazyLock::new(|| {
        let options =
            OptionsBuilder::new().shards(1).estimated_items_capacity(64).weight_capacity(CACHE_BYTES).build();
        Cache::with_options(
            options.expect("both capacities are set"),
            ByBytes,
            Default::default(),
            Default::default(),
        )
    });
    RECENT.get_or_insert_with(&version, || Job::Document.run(file).map(Arc::from))
}

/// Runs in the worker. A document with no text is an error that says why, never an empty text.
pub(super) fn convert(bytes: &[u8]) -> Result<String, String> {
    let text = if bytes.starts_with(PDF) {
        pdf::convert(bytes)?
    } else if bytes.starts_with(COMPOUND) {
        let why = "it is an Office file that is encrypted with a password, or in a format from before 2007";
        sheets::convert_other(bytes).map_err(|_| why)?
    } else {
        let mut package = office::Package::open(bytes)?;
        match package.main_part()?.as_deref().and_then(|part| Some((part, part.split_once('/')?.0))) {
            Some((part, "word")) => word::convert(&mut package, part)?,
            Some((part, "ppt")) => slides::convert(&mut package, part)?,
            Some((part, "xl")) if part.ends_with(".xml") => sheets::convert_xlsx(bytes)?,
            _ => sheets::convert_other(bytes)
                .map_err(|_| "it is a ZIP archive, and no Word, PowerPoint or Excel file. Unpack or convert it with run_command")?,
        }
    };
    if text.trim().is_empty() {
        Err("it holds no text; any pictures in it are not read".into())
    } else {
        Ok(text)
    }
}

fn damaged(error: impl std::fmt::Display) -> String {
    format!("it is damaged ({})", crate::text::brief(&error.to_string(), 200))
}

/// A Markdown table. The first row is the head.
fn table(rows: &[Vec<String>]) -> String {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row
            .iter()
            .map(|cell| cell.trim().replace('|', "\\|").replace("\r\n", "\n").replace('\n', "<br>"))
            .collect();
        format!("|{}|\n", cells.join("|"))
    };
    let Some((head, body)) = rows.split_first() else { return String::new() };
    let head = head.iter().cloned().chain(std::iter::repeat(String::new())).take(width).collect();
    [line(&head), "|-".repeat(width) + "|\n"].into_iter().chain(body.iter().map(line)).collect()
}
