//! From a response's headers and bytes to text.

use super::html;
use super::page::{CUT_NOTE, Page};
use crate::net::Body;
use crate::tools::{documents, worker::Job};
use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use reqwest::{Response, header};
use tokio_util::sync::CancellationToken;
use url::Url;

/// What a response says of its body.
pub(super) struct Content {
    /// After redirects.
    url: Url,
    media_type: Option<Mime>,
    stated: Option<&'static Encoding>,
}

fn media_type(response: &Response) -> Option<Mime> {
    let value = response.headers().get(header::CONTENT_TYPE)?.to_str().ok()?;
    value.parse().or_else(|_| value.split([';', ',']).next().unwrap_or_default().trim().parse()).ok()
}

pub(super) fn stated_encoding(response: &Response) -> Option<&'static Encoding> {
    Encoding::for_label(media_type(response)?.get_param(mime::CHARSET)?.as_str().as_bytes())
}

impl Content {
    /// Fails, with the reason, where the headers show that the body is not worth reading.
    pub fn of(response: &Response) -> Result<Self, String> {
        let get = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        // The client removes this header when it decompresses.
        if let Some(coding @ ("br" | "zstd" | "deflate" | "compress")) = get(header::CONTENT_ENCODING) {
            return Err(format!("the server compressed it with {coding}, which was not asked for"));
        }
        let content = Self {
            url: response.url().clone(),
            media_type: media_type(response),
            stated: stated_encoding(response),
        };
        match content.essence().split_once('/') {
            Some(("image", "svg+xml")) => Ok(content),
            Some(("image" | "audio" | "video" | "font", _) | ("application", "zip" | "gzip")) => {
                Err(not_text(content.essence()))
            }
            _ => Ok(content),
        }
    }

    /// Slow for a large page: call it on the blocking pool.
    pub fn read(
        &self,
        body: Body,
        mut notes: Vec<String>,
        cancel: &CancellationToken,
    ) -> Result<Page, String> {
        if documents::is_document(&body.bytes) {
            let too_large =
                || "it is a document of over 10 MiB. Save it with download_file, then use read_files".into();
            return if body.is_cut {
                Err(too_large())
            } else {
                Job::Document.run_on(&body.bytes).map(|text| Page::new(text, notes))
            };
        }
        let mut text = self.encoding(&body).decode(&body.bytes).0.replace("\r\n", "\n");
        notes.extend(body.is_cut.then(|| CUT_NOTE.into()));
        drop(body);
        let start = crate::text::head(&text, 1024).trim_start().to_lowercase();
        let is_html = match self.essence() {
            "text/html" | "application/xhtml+xml" => true,
            mime if mime == UNKNOWN => {
                ["<!doctype html", "<html", "<head", "<body"].iter().any(|tag| start.starts_with(tag))
            }
            _ => false,
        };
        // Servers mislabel binary files as text, and real text may hold a stray NUL or terminal colours.
        let is_binary = |byte: &u8| matches!(byte, 0..=8 | 14..=26 | 28..=31);
        if start.bytes().filter(is_binary).count() * 40 > start.len().max(40) {
            return Err(not_text(self.essence()));
        }
        if is_html {
            text = html::to_markdown(&text, &self.url, &mut notes, cancel)?;
        } else if text.trim().is_empty() {
            notes.push("The page is empty.".into());
        }
        Ok(Page::new(text, notes))
    }

    fn essence(&self) -> &str {
        self.media_type.as_ref().map_or(UNKNOWN, Mime::essence_str)
    }

    /// By the header, a `<meta>` tag or a guess. `decode` lets a byte-order mark overrule them all.
    fn encoding(&self, body: &Body) -> &'static Encoding {
        let may_be_html = self.essence().contains("html") || self.essence() == UNKNOWN;
        self.stated
            // A page that was saved again as UTF-8 keeps its old tag, and no other encoding passes for UTF-8.
            .or_else(|| (!body.bytes.is_ascii() && str::from_utf8(&body.bytes).is_ok()).then_some(UTF_8))
            .or_else(|| may_be_html.then(|| html::declared_encoding(&body.bytes))?)
            .unwrap_or_else(|| guess(&body.bytes))
    }
}

const UNKNOWN: &str = "application/octet-stream";

fn guess(bytes: &[u8]) -> &'static Encoding {
    // The detector is slow, so it sees only a sample, from where the text stops being ASCII.
    let start = Encoding::ascii_valid_up_to(bytes);
    if start == bytes.len() {
        return UTF_8;
    }
    let sample = &bytes[start.saturating_sub(16)..bytes.len().min(start + 8192)];
    let mut detector = chardetng::EncodingDetector::new(chardetng::Iso2022JpDetection::Deny);
    detector.feed(sample, false);
    detector.guess(None, chardetng::Utf8Detection::Allow)
}

fn not_text(media_type: &str) -> String {
    format!("it is a binary file ({}). download_file can save it", crate::text::head(media_type, 100))
}
