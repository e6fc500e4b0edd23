//! PDF, a page at a time, so that one bad page spoils no other.

use super::damaged;
use pdf_extract::content::{Content, Operation};
use pdf_extract::{Dictionary, Document, Object, ObjectId, PlainTextOutput, Stream, output_doc_page};
use std::panic::{AssertUnwindSafe, catch_unwind};

const ENCRYPTED: &str = "it is a PDF that is encrypted with a password";

pub fn convert(bytes: &[u8]) -> Result<String, String> {
    let mut document = Document::load_mem(bytes).map_err(damaged)?;
    // Many files are encrypted with the empty password, just to limit printing.
    if document.is_encrypted() {
        document.decrypt("").map_err(|_| ENCRYPTED)?;
    }
    document.objects.values_mut().filter_map(|object| object.as_stream_mut().ok()).for_each(mend_form);
    let pages: Vec<_> = document.get_pages().into_values().map(|id| page(&mut document, id)).collect();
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

fn page(document: &mut Document, id: ObjectId) -> Option<String> {
    // The library finds a page by listing them all, so it is shown a tree with just this one.
    let tree = document.catalog().ok()?.get(b"Pages").and_then(Object::as_reference).ok()?;
    document.get_dictionary_mut(tree).ok()?.set("Kids", vec![Object::Reference(id)]);
    if let Some(content) = spelled_out(&document.get_page_content(id).ok()?) {
        let content = document.add_object(Stream::new(Dictionary::new(), content));
        document.get_dictionary_mut(id).ok()?.set("Contents", content);
    }
    let mut text = String::new();
    // The library panics on fonts and operators that it does not know.
    catch_unwind(AssertUnwindSafe(|| output_doc_page(document, &mut PlainTextOutput::new(&mut text), 1)))
        .ok()?
        .ok()?;
    Some(text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"))
}

/// A form is content that pages draw by its name.
fn mend_form(stream: &mut Stream) {
    if stream.dict.get(b"Subtype").and_then(Object::as_name).is_ok_and(|kind| kind == b"Form")
        && let Some(content) = stream.get_plain_content().ok().and_then(|content| spelled_out(&content))
    {
        stream.set_plain_content(content);
    }
}

/// The library passes over the operators `'` and `"`, which show text on the next line. This gives
/// `content` with what the standard defines them as, if it has any.
fn spelled_out(content: &[u8]) -> Option<Vec<u8>> {
    memchr::memchr2(b'\'', b'"', content)?;
    let (mut operations, mut has_any) = (Vec::new(), false);
    for operation in Content::decode(content).ok()?.operations {
        match (operation.operator.as_str(), operation.operands.as_slice()) {
            ("'" | "\"", [spacing @ .., text]) => {
                let with =
                    |(operator, operand): (&str, &Object)| Operation::new(operator, vec![operand.clone()]);
                operations.extend(["Tw", "Tc"].into_iter().zip(spacing).map(with));
                operations.extend([Operation::new("T*", Vec::new()), with(("Tj", text))]);
                has_any = true;
            }
            // An inline image holds no text, and would not be written back as one.
            ("BI", _) => {}
            _ => operations.push(operation),
        }
    }
    has_any.then(|| Content { operations }.encode().ok())?
}
