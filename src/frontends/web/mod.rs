//! The dashboard's files, as `web/` builds them. They hold no data, and need no sign-in.
//!
//! A release build has them in its read-only data, where they cost nothing until they are asked
//! for. A debug build reads them from disk, so that the dashboard can change without Rust being built.

use actix_web::http::header::{self, EntityTag, IfNoneMatch};
use actix_web::{HttpMessage, HttpRequest, HttpResponse, guard, web};
use bytes::Bytes;
use rust_embed::Embed;
use std::borrow::Cow;

#[derive(Embed)]
#[folder = "web/dist"]
struct Files;

/// Nothing inline, nothing from elsewhere, and no HTML from a string but through the sanitiser.
/// `blob:` is for pictures and sounds, which are fetched with the sign-in's proof.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
    media-src blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types dompurify";

const HEADERS: [(&str, &str); 7] = [
    ("Content-Security-Policy", POLICY),
    ("X-Content-Type-Options", "nosniff"),
    ("X-Frame-Options", "DENY"),
    ("X-DNS-Prefetch-Control", "off"),
    ("Referrer-Policy", "same-origin"),
    ("Cross-Origin-Opener-Policy", "same-origin"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
];

/// Answers for the paths that name a file, and leaves all others to the routes after it.
pub fn configure(app: &mut web::ServiceConfig) {
    // A guard, since actix would compile a regular expression at start for a pattern.
    let names_a_file = guard::fn_guard(|request| {
        request.head().method.is_safe() && stored_name(request.head().uri.path()).is_some()
    });
    app.service(web::scope("").guard(names_a_file).default_service(web::to(serve)));
}

fn stored_name(path: &str) -> Option<String> {
    let name = match path {
        "/" => "index.html".into(),
        "/licenses.txt" => "licenses.txt".into(),
        _ => format!("assets/{}.gz", path.strip_prefix("/assets/")?),
    };
    Files::iter().any(|stored| stored == name).then_some(name)
}

async fn serve(request: HttpRequest) -> HttpResponse {
    let found = stored_name(request.path()).and_then(|name| Some((Files::get(&name)?, name)));
    let Some((file, name)) = found else { return HttpResponse::NotFound().finish() };
    let tag = EntityTag::new_strong(hex::encode(&file.metadata.sha256_hash()[..12]));
    let is_known = matches!(request.get_header(), Some(IfNoneMatch::Items(tags)) if tags.iter().any(|known| known.weak_eq(&tag)));

    let mut response = if is_known { HttpResponse::NotModified() } else { HttpResponse::Ok() };
    for header in HEADERS {
        response.insert_header(header);
    }
    response.insert_header(header::ETag(tag));
    // Only the files with a hash in their name are compressed, and every browser takes gzip.
    let hashed = name.strip_suffix(".gz");
    let keep = if hashed.is_some() { "public, max-age=31536000, immutable" } else { "no-cache" };
    response.insert_header((header::CACHE_CONTROL, keep));
    if is_known {
        return response.finish();
    }
    if hashed.is_some() {
        response.insert_header((header::CONTENT_ENCODING, "gzip"));
    }
    response.content_type(content_type(hashed.unwrap_or(&name))).body(match file.data {
        Cow::Borrowed(bytes) => Bytes::from_static(bytes),
        Cow::Owned(bytes) => bytes.into(),
    })
}

fn content_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    }
}
