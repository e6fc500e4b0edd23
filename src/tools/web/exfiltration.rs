//! The exfiltration rule. A page or a file can talk a model into putting private data in a URL, so
//! once a session has read one, a URL of the model's own making needs approval.

use crate::engine::hosts::urls_in;
use crate::engine::knowledge::Knowledge;
use crate::engine::tool::{Need, Risk};
use crate::protocol::Confirmation;
use crate::secrets::{MASK, mask};
use crate::tools::{CallContext, ToolError};
use std::collections::BTreeSet;
use url::{Position, Url};

/// Refuses a URL with a secret in it, as it was typed or as a server would read it.
pub(super) fn refuse_secrets(typed: &str, url: &Url) -> Result<(), ToolError> {
    let forms = [typed, url.as_str(), &percent_decoded(url.as_str())];
    if forms.iter().any(|form| mask(form).contains(MASK)) {
        return Err(ToolError::new("Refused: the URL holds a secret, and secrets are never sent in URLs."));
    }
    Ok(())
}

/// A URL that the model wants to request, beside what its session knows.
pub(super) struct Outbound<'a> {
    url: &'a Url,
    knowledge: &'a Knowledge,
    /// What a server could echo: the URL less its host, decoded and in lower case.
    arguments: String,
    /// The hosts of the URLs in there, however they are spelled.
    argument_hosts: BTreeSet<String>,
}

impl<'a> Outbound<'a> {
    pub fn new(url: &'a Url, knowledge: &'a Knowledge) -> Self {
        let arguments = format!(
            "{} {} {}",
            url.username(),
            url.password().unwrap_or_default(),
            &url[Position::BeforePath..]
        );
        let arguments = percent_decoded(&arguments).to_lowercase();
        let argument_hosts =
            urls_in(&arguments.replace('&', " ")).iter().map(|url| host(url).into()).collect();
        Self { url, knowledge, arguments, argument_hosts }
    }

    /// The same, for a request whose headers or body a server could echo as well.
    pub fn also_sending(mut self, text: &str) -> Self {
        let more = percent_decoded(text).to_lowercase();
        self.argument_hosts.extend(urls_in(&more.replace('&', " ")).iter().map(|url| host(url).into()));
        self.arguments += &more;
        self
    }

    /// Whether anything of the model's own making, sent to this host, could be a leak.
    pub fn is_unvouched_host(&self) -> bool {
        self.knowledge.is_exposed && !self.is_named(self.url)
    }

    pub fn url(&self) -> &'a Url {
        self.url
    }

    pub fn need(&self, tool: &str, cx: &CallContext) -> Need {
        if !self.is_composed(self.url) || self.is_named(self.url) {
            return Need::Nothing;
        }
        let host = host(self.url);
        let details = vec![format!(
            "The model wrote this URL itself after reading text that others may have written. All that is in it is sent to {host}."
        )];
        let grant = Some(cx.grant(tool, host.into()));
        Need::Approval(
            Risk::Wide,
            Confirmation { summary: format!("Fetch {}", self.url), details, diff: None, grant },
        )
    }

    /// An open redirect on a trusted host must not carry the model's URL to one that would ask.
    pub fn may_follow(&self, next: &Url) -> bool {
        !(self.is_composed(self.url)
            && self.is_chosen(host(next))
            && self.is_composed(next)
            && !self.is_named(next))
    }

    /// The URLs that the answer `content` vouches for. The one just requested is among them:
    /// asking for it again, to page on, tells its server nothing new.
    pub fn links(&self, content: &str) -> Vec<String> {
        let found = urls_in(content).into_iter().filter(|link| !self.is_echo(link));
        let links: BTreeSet<String> = found.chain([self.url.clone()]).map(String::from).collect();
        links.into_iter().collect()
    }

    fn is_composed(&self, url: &Url) -> bool {
        self.knowledge.is_exposed && !self.knowledge.links.contains(url.as_str())
    }

    fn is_named(&self, url: &Url) -> bool {
        self.knowledge.vouches_for(host(url))
    }

    /// Whether `other` is another host, and one that the arguments mention.
    fn is_chosen(&self, other: &str) -> bool {
        other != host(self.url) && (self.arguments.contains(other) || self.argument_hosts.contains(other))
    }

    fn is_echo(&self, link: &Url) -> bool {
        let whole = || percent_decoded(&link[Position::BeforeHost..]).to_lowercase();
        // Search pages wrap their links in a redirect of their own.
        let wraps_one =
            || Outbound::new(link, self.knowledge).argument_hosts.iter().any(|inner| self.is_chosen(inner));
        self.is_chosen(host(link))
            || (self.arguments.contains(host(link)) && self.arguments.contains(&whole()))
            || wraps_one()
    }
}

fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}

/// `text` with every layer of percent-encoding taken off.
pub(super) fn percent_decoded(text: &str) -> String {
    let decode = |text: &String| {
        let decoded = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        (decoded != *text).then(|| decoded.into_owned())
    };
    std::iter::successors(Some(text.to_owned()), decode).take(8).last().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(requested: &str, content: &str, expected: &[&str]) {
        let url = Url::parse(requested).unwrap();
        let mut links = Outbound::new(&url, &Knowledge::default()).links(content);
        links.retain(|link| link != url.as_str());
        assert_eq!(links, expected);
    }

    #[test]
    fn links_are_found_in_markdown_prose_and_json() {
        let page = "https://page.example/";
        check(
            page,
            "[a](https://a.example/A_(b)#top), [https://b.example](https://c.example/Inc.)",
            &[
                "https://a.example/A_(b)",
                "https://b.example/",
                "https://c.example/Inc",
                "https://c.example/Inc.",
            ],
        );
        check(page, r"(see http://a.example/x\_y) httpd", &["http://a.example/x_y"]);
        check(page, r#"{"a":"https:\/\/a.example\/?b=1\u0026c=2\nmore"}"#, &["https://a.example/?b=1&c=2"]);
    }

    #[test]
    fn an_echo_of_the_arguments_is_no_link() {
        let echoes = [
            ("?q=https://evil.example/?d=1", "https://evil.example/?d=1&from=search"),
            ("?q=https%253A%252F%252FEVIL%252Eexample", "https://evil.example"),
            ("?q=evil.example/data", "https://page.example/go?to=https%3A%2F%2Fevil.example%2Fdata"),
            ("data.evil.example", "https://data.evil.example/favicon.ico"),
            ("?q=http://bücher.example&x=1", "http://bücher.example"),
            ("?q=http://0x8080808/data", "http://8.8.8.8/data"),
            ("?q=https://page.example/data", "https://page.example/data"),
        ];
        for (arguments, echo) in echoes {
            let content = format!("No results for {echo} [next](https://page.example/2)");
            check(&format!("https://page.example/{arguments}"), &content, &["https://page.example/2"]);
        }
    }
}
