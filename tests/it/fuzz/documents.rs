//! The readers of Word and PowerPoint files, and what is ours in that of PDF, in their worker process.

use super::greek;
use crate::support::fuzz::{damage, holds};
use crate::support::prelude::*;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use std::io::{Cursor, Read, Write};
use zip::write::SimpleFileOptions;

type Parts = Vec<(String, Vec<u8>)>;

fn parts_of(fixture: &str) -> Parts {
    let file = std::fs::File::open(format!("{}/tests/fixtures/{fixture}", env!("CARGO_MANIFEST_DIR")));
    let mut archive = zip::ZipArchive::new(file.unwrap()).unwrap();
    let names: Vec<_> =
        (0..archive.len()).map(|at| archive.by_index(at).unwrap().name().unwrap().to_string()).collect();
    let read = |name: String| {
        let mut bytes = Vec::new();
        archive.by_name(&name).unwrap().read_to_end(&mut bytes).unwrap();
        (name, bytes)
    };
    names.into_iter().map(read).collect()
}

fn packed(parts: &Parts) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in parts {
        let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        archive.start_file(name, stored).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// The worker must answer, and not crash.
fn convert(errand: &Errand, file: Vec<u8>) -> Result<String, String> {
    serde_json::from_str(&errand.cli(&["worker", "document"]).piping(file).run().exits(0).stdout).unwrap()
}

/// Elements within each other. Each has `@` for what it holds.
fn tree(leaf: &'static str, elements: &'static [&'static str]) -> impl Strategy<Value = String> {
    let leaf = "[α-ω]{1,4}[ |\n]?".prop_map(move |word| leaf.replace('@', &word));
    leaf.prop_recursive(5, 30, 4, move |inner| {
        (select(elements), prop::collection::vec(inner, 1..4))
            .prop_map(|(element, inner)| element.replace('@', &inner.concat()))
    })
}

/// With `body` as the part's content, a file has its words in their order, and none that is deleted.
fn check_words(fixture: &str, part: &str, body: impl Strategy<Value = String>) {
    let (errand, parts) = (Errand::new(), parts_of(fixture));
    holds(30, body, |body| {
        let mut parts = parts.clone();
        parts.iter_mut().find(|(name, _)| name == part).unwrap().1 = format!("<root>{body}</root>").into();
        let text = convert(&errand, packed(&parts)).unwrap();
        assert_eq!(greek(&text), greek(&body), "{text}");
        assert_lacks(text, "deleted");
    });
}

#[test]
fn a_word_document_gives_each_word_once_and_in_order() {
    const ELEMENTS: &[&str] = &[
        "<sdt><sdtContent>@</sdtContent></sdt>",
        "<tbl><tr><tc>@</tc><tc/></tr><tr/></tbl>",
        "<tbl><sdt><tr><tc><tcPr><gridSpan val='255'/></tcPr>@</tc></tr></sdt></tbl>",
        "<p><pPr><numPr><ilvl val='8'/><numId val='1'/></numPr></pPr><r><txbxContent>@</txbxContent></r></p>",
        "<p><pPr><outlineLvl val='3'/></pPr><hyperlink><txbxContent>@</txbxContent></hyperlink></p>",
        "<Choice>@</Choice><Fallback><p><t>deleted</t></p></Fallback>",
        "<ins>@</ins><p><del><t>deleted</t></del><moveFrom><t>deleted</t></moveFrom></p>",
    ];
    check_words("clauses.docx", "word/document.xml", tree("<p><r><t>@</t></r></p>", ELEMENTS));
}

#[test]
fn a_slide_gives_each_word_once_and_in_order() {
    const ELEMENTS: &[&str] = &[
        "<grpSp>@<pic/></grpSp>",
        "<sp><txBody>@</txBody></sp>",
        "<tbl><tr><tc>@</tc><tc/></tr><tr/></tbl>",
        "<Choice>@</Choice><Fallback><p><t>deleted</t></p></Fallback>",
    ];
    check_words("talk.pptx", "ppt/slides/slide1.xml", tree("<p><r><t>@</t></r><br/></p>", ELEMENTS));
}

#[test]
fn a_file_with_odd_attributes_or_a_damaged_part_gives_text_or_a_reason() {
    let errand = Errand::new();
    let files = ["report.docx", "clauses.docx", "talk.pptx"].map(parts_of);
    let attribute = regex::bytes::Regex::new(r#"(val|ilvl|numId|Id|id|Target)="[^"]*""#).unwrap();
    let odd = select(
        &["", "0", "9", "-1", "65535", "18446744073709551615", "%9%0", "../..", "//[", "lowerRoman"][..],
    );
    let harm = prop::option::weighted(0.3, damage(&["<", ">", "</", "/>", "&", "&#0;", "<!DOCTYPE a>"]));
    holds(60, (0..3usize, any::<Index>(), 1..6usize, odd, harm), |(file, part, step, odd, harm)| {
        let mut parts = files[file].clone();
        let is_read =
            |name: &str| !["theme", "Layout", "Master", "docProps"].iter().any(|it| name.contains(it));
        let mut read: Vec<_> = parts.iter_mut().filter(|(name, _)| is_read(name)).collect();
        let (bytes, mut seen) = (&mut part.get_mut(&mut read).1, 0);
        *bytes = match harm {
            Some(harm) => harm.to_bytes(bytes.clone()),
            None => attribute
                .replace_all(bytes, |found: &regex::bytes::Captures| {
                    seen += 1;
                    let changed = [&found[1], b"=\"", odd.as_bytes(), b"\""].concat();
                    if seen % step == 0 { changed } else { found[0].to_vec() }
                })
                .into(),
        };
        let (Ok(said) | Err(said)) = convert(&errand, packed(&parts));
        assert!(!said.trim().is_empty());
    });
}

#[test]
fn a_pdf_loses_no_text_that_is_shown_with_the_next_line_operators() {
    use pdf_extract::{Document, Object, Stream, dictionary};
    let mut file = Document::with_version("1.4");
    let show = |words| {
        format!("BT /F 9 Tf 12 TL 50 700 Td ({words} one) Tj ({words} two) ' 1 0 ({words} three) \" ET")
    };
    let form = file.add_object(Stream::new(dictionary! {"Subtype" => "Form"}, show("form").into()));
    let font = dictionary! {"Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica"};
    let resources = dictionary! {"Font" => dictionary! {"F" => font}, "XObject" => dictionary! {"X" => form}};
    let tree = file.new_object_id();
    let pages = [show("first"), show("second") + " /X Do"].map(|content| {
        let content = file.add_object(Stream::new(dictionary! {}, content.into()));
        Object::from(file.add_object(dictionary! {"Type" => "Page", "Parent" => tree, "Contents" => content}))
    });
    let size = Vec::from([0, 0, 612, 792].map(Object::from));
    let pages = dictionary! {"Type" => "Pages", "Kids" => pages.to_vec(), "Resources" => resources, "MediaBox" => size};
    file.set_object(tree, pages);
    let catalog = file.add_object(dictionary! {"Type" => "Catalog", "Pages" => tree});
    file.trailer.set("Root", catalog);
    let mut bytes = Vec::new();
    file.save_to(&mut bytes).unwrap();
    let parts =
        ["Page 1 of 2", "first one\nfirst two\nfirst three", "Page 2 of 2", "second three", "form three"];
    assert_has(convert(&Errand::new(), bytes).unwrap(), &parts);
}
