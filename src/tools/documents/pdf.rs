//! PDF, a page at a time, so that one bad page spoils no other.

use super::damaged;
use pdf_extract::{Document, PlainTextOutput, output_doc_page};
use std::panic::{AssertUnwindSafe, catch_unwind};

const ENCRYPTED: &str = "it is a PDF that is encrypted with a password";

pub fn convert(bytes: &[u8]) -> Result<String, String> {
    let mut document = Document::load_mem(bytes).map_err(damaged)?;
    // Many files are encrypted with the empty password, just to limit printing.
    if document.is_encrypted() {
        document.decrypt("").map_err(|_| ENCRYPTED)?;
    }
    let pages: Vec<_> = document.get_pages().into_keys().map(|number| page(&document, number)).collect();
    if pages.iter().all(Option::is_none) {
        return Err(damaged("no page of the PDF can be read"));
    }
    if pages.iter().flatten().all(String::is_empty) {
        return Err(
            "it is a PDF with no text in it, such as a scan. It needs OCR, or its pages read as images"
                .into(),
        );
    }
    let shown = pages.iter().zip(1..).map(|(text, number)| {
        let text = match text.as_deref() {
            None => "[This page could not be read.]",
            Some("") => "[No text on this page: it is blank, a picture or a scan.]",
            Some(text) => text,
        };
        format!("[Page {number} of {}]\n{text}\n", pages.len())
    });
    Ok(shown.collect())
}

/// The library panics on fonts and operators that it does not know.
fn page(document: &Document, number: u32) -> Option<String> {
    let mut text = String::new();
    catch_unwind(AssertUnwindSafe(|| {
        output_doc_page(document, &mut PlainTextOutput::new(&mut text), number)
    }))
    .ok()?
    .ok()?;
    Some(text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"))
}
