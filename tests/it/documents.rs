//! Documents through `read_files`, `fetch_page` and attachments. LibreOffice wrote the fixtures.

use crate::support::loopback::whole_response;
use crate::support::prelude::*;
use base64::prelude::{BASE64_STANDARD, Engine};

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn text_of(bytes: &[u8]) -> String {
    let (errand, model) = start([read("file"), say("ok")]);
    errand.write("file", bytes);
    errand.send("go").done();
    model.last().result().into()
}

#[test]
fn a_word_document_keeps_its_headings_numbers_tables_and_links() {
    let parts = [
        "# Report",
        "Café & 茶",
        "[site](https://site.example/)",
        "1. First",
        "2. Second",
        "- Point",
        "|Item|Cost|\n|-|-|\n|A \\| B|12|",
        "A remark",
    ];
    assert_has(text_of(&fixture("report.docx")), &parts);
}

#[test]
fn slides_come_in_order_with_their_tables_and_notes() {
    assert_has(
        text_of(&fixture("talk.pptx")),
        &["## Slide 1\nOpening", "Notes: Say hello", "## Slide 2", "|Left|Right|"],
    );
}

#[test]
fn sheets_keep_their_names_places_dates_and_numbers_in_every_format() {
    for name in ["books.xlsx", "books.xls", "books.ods"] {
        assert_has(
            text_of(&fixture(name)),
            &[
                "## Sheet: Käufe",
                "||A|B|D|",
                "|1|When|Sum|Code|",
                "|3|2026-03-01|0.3|007|",
                "## Sheet: Empty\n[No cells.]",
            ],
        );
    }
}

#[test]
fn a_formula_that_was_never_calculated_is_shown_and_a_list_may_start_anywhere() {
    assert_has(text_of(&fixture("formula.xlsx")), &["|1|2|3|=A1*B1|"]);
    assert_has(text_of(&fixture("clauses.docx")), &["1. First", "7. Seventh", "8. Eighth"]);
}

#[test]
fn a_pdf_reads_by_page_from_a_file_the_web_and_an_attachment() {
    let pdf = fixture("report.pdf");
    let parts = ["[Page 1 of 1]", "Report", "Café", "Second"];
    assert_has(text_of(&pdf), &parts);
    let attachments = json!([{"name": "../my report.pdf", "data": BASE64_STANDARD.encode(&pdf)}]);
    let pages = Pages::start(move |_| whole_response(200, "application/pdf", pdf.clone()));
    let open = computed(|request| {
        read(request.last().text.lines().find_map(|line| line.strip_prefix("Attached: ")).unwrap())
    });
    let (errand, model) = start_with(ALLOW_LOOPBACK, [open, fetch(&pages.url("/a")), say("ok")]);
    errand.send_with("", json!({"attachments": attachments, "permissions": "allow_all"})).done();
    assert_has(model.request(1).result(), &parts);
    assert_has(model.request(2).result(), &parts);
}

#[test]
fn a_scanned_encrypted_or_damaged_file_says_so_and_is_never_empty() {
    assert_has(text_of(&fixture("scan.pdf")), &["no text", "scan"]);
    assert_has(text_of(&fixture("locked.pdf")), &["encrypted"]);
    for name in ["report.pdf", "report.docx", "books.xlsx"] {
        assert_has(text_of(&fixture(name)[..600]), &["damaged"]);
    }
}
