//! Finding the hosts and the URLs in a text.

use std::net::Ipv4Addr;
use url::{Host, Url};

/// Top-level domains that are common file extensions too. Anyone may register `setup.py`, and
/// a person who mentions that file has not vouched for the site.
const FILE_ENDINGS: [&str; 20] = [
    "ac", "am", "cc", "in", "java", "map", "md", "mk", "ml", "mm", "mov", "pl", "pm", "ps", "pub", "py",
    "rs", "sh", "so", "zip",
];

/// Markup and punctuation that may stand before a name.
const OPENERS: [char; 4] = ['[', '_', '-', ':'];

/// Well over a scheme, the longest host name and a port.
const MAX_SITE_BYTES: usize = 1024;

pub(super) fn named_in(text: &str) -> impl Iterator<Item = String> {
    words(text).filter_map(host_of)
}

/// Each host that a person names, and the URL that the mention stands for.
pub(super) fn addresses_in(text: &str) -> impl Iterator<Item = (String, Url)> {
    words(text).filter_map(|word| {
        let host = host_of(word)?;
        let (scheme, rest) = word.split_once("://").unwrap_or(("https", word.trim_start_matches(OPENERS)));
        let scheme = if scheme.to_lowercase().ends_with("http") { "http" } else { "https" };
        let rest = rest.trim_end_matches(['.', ':', '_', '-', '?', ']']);
        Some((host, Url::parse(&format!("{scheme}://{rest}")).ok()?))
    })
}

/// Each `http://HOST/` or `https://HOST/` in the text that a letter or a digit follows.
pub(super) fn sites_with_paths(text: &str) -> std::collections::BTreeSet<&str> {
    let site_at = |(at, _)| {
        let rest = text.split_at(at).1;
        let (slash, _) = crate::text::head(rest, MAX_SITE_BYTES).match_indices('/').nth(2)?;
        let (site, path) = rest.split_at(slash + 1);
        path.starts_with(char::is_alphanumeric).then_some(site)
    };
    text.match_indices("http").filter_map(site_at).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_in_word = |c: char| (c.is_alphanumeric() && !is_unspaced(c)) || ".-_:/@[]%?=&#~+".contains(c);
    text.split(move |c| !is_in_word(c))
}

/// Whether `c` is of a script, such as Thai or Chinese, that sets no space around a host name.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{d7ff}' | '\u{ff00}'..='\u{ffef}')
}

fn host_of(word: &str) -> Option<String> {
    if let Some((_, rest)) = word.split_once("://") {
        let rest = if rest.starts_with('[') { rest } else { rest.split(']').next()? };
        let url = Url::parse(&format!("http://{}", rest.trim_end_matches(['.', ':', '_']))).ok()?;
        return Some(url.host_str()?.trim_end_matches('.').into());
    }
    let word = word.trim_start_matches(OPENERS);
    let (name, rest) = word.split_at(word.find([':', '/', '?', '#', ']']).unwrap_or(word.len()));
    let name = name.trim_end_matches(['.', '-', '_']);
    if name.parse::<Ipv4Addr>().is_ok() || name.eq_ignore_ascii_case("localhost") {
        return Some(name.to_lowercase());
    }
    if name.len() > 253 || name.starts_with('.') || !name.contains('.') {
        return None;
    }
    // This leaves out mail addresses, which do not parse, and versions, which parse as IPv4.
    let Ok(Host::Domain(name)) = Host::parse(name) else { return None };
    let is_file = FILE_ENDINGS.contains(&name.rsplit('.').next()?);
    (!is_file || rest.starts_with('/') || name.starts_with("www.")).then_some(name)
}

/// The URLs in prose, Markdown, JSON or XML, less their fragments.
pub fn urls_in(text: &str) -> Vec<Url> {
    let text = unescaped(text);
    let mut urls = Vec::new();
    let mut rest = text.as_str();
    while let Some(at) = rest.find("http") {
        let candidate = rest.split_at(at).1;
        let is_url = candidate.starts_with("http://") || candidate.starts_with("https://");
        let (found, after) = candidate.split_at(if is_url { url_length(candidate) } else { "http".len() });
        // A full stop at the end may belong to the URL or to the sentence.
        let trimmed = found.trim_end_matches(['.', ',', ';', ':', '!', '?', '\'', '*', '_']);
        let forms = [found].into_iter().chain((trimmed != found).then_some(trimmed));
        urls.extend(forms.filter_map(|form| Url::parse(form.split('#').next()?).ok()));
        rest = after;
    }
    urls
}

/// Undoes the escapes that JSON, XML and Markdown put in URLs.
fn unescaped(text: &str) -> String {
    let text = text.replace("\\u0026", "&").replace("&amp;", "&");
    let mut pieces = text.split('\\');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if !piece.starts_with(|c: char| c.is_ascii_punctuation()) {
            plain.push(' ');
        }
        plain.push_str(piece);
    }
    plain
}

/// How much of `text` is the URL that it starts with. A bracket that the URL did not open ends it.
fn url_length(text: &str) -> usize {
    let mut open = 0;
    let ends = |c| {
        open += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        open < 0 || char::is_whitespace(c) || "<>\"`，。、）」".contains(c)
    };
    text.find(ends).unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, hosts: &[&str]) {
        assert_eq!(named_in(text).collect::<Vec<_>>(), hosts, "{text}");
    }

    #[test]
    fn hosts_are_found_as_people_type_them() {
        check(
            "See Example.COM, (docs.example.org) or **a.example**.",
            &["example.com", "docs.example.org", "a.example"],
        );
        check("[the docs](https://docs.rs/a) and <HTTP://wiki:8080/x>.", &["docs.rs", "wiki"]);
        check("[https://a.example](https://b.example).", &["a.example", "b.example"]);
        check("localhost:3000, 10.0.0.5:80/x and http://[::1]:80/", &["localhost", "10.0.0.5", "[::1]"]);
        check("请看example.com的首页，https://example.org。", &["example.com", "example.org"]);
        check("bücher.example? docs.rs/serde", &["xn--bcher-kva.example", "docs.rs"]);
    }

    #[test]
    fn files_mail_addresses_versions_and_parts_of_urls_name_no_host() {
        check("Fix setup.py, README.md, main.rs:12 and src/a.com for bob@mail.example in 1.2.3", &[]);
        check("https://a.example/b.example?c=https://d.example", &["a.example"]);
        check("https://a.example@b.example/", &["b.example"]);
    }
}
