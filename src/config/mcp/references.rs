//! Secrets in a server's entry: telling them from other values, and `{{secret:NAME}}` in their place.

use crate::protocol::McpServer;
use regex::{Captures, Regex};
use std::sync::LazyLock;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{secret:([A-Za-z_][A-Za-z0-9_]*)\}\}"));

/// The password in a URL, or the value in `api_key=VALUE`, `Authorization: Bearer VALUE` and the like.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"://[^/:@ ]*:(?<password>[^/ ]+)@|",
        r#"(?<label>[A-Za-z0-9_-]*(?i-u:key|token|secret|pass|password|pwd|auth|authorization|sig))"#,
        r#"["']? *[=:] *["']?(?i-u:(?:bearer|basic|token) +)?(?<value>[^ &;"']+)"#
    ))
});

static LONG_WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:sha256:)?[A-Za-z0-9_+-]{20,}=*"));

const SECRET_ENDINGS: &str = "KEY TOKEN SECRET PASSWORD PASSWD PASSPHRASE CREDENTIAL CREDENTIALS COOKIE";
const SECRET_WORDS: &str = "PAT PASS PWD AUTH AUTHORIZATION BEARER DSN SIG";

pub fn to(name: &str) -> String {
    format!("{{{{secret:{name}}}}}")
}

pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    // Most entries have none, and the daemon's start need not compile a pattern for those.
    let found = text.contains("{{").then(|| REFERENCE.captures_iter(text));
    found.into_iter().flatten().map(|found| found.extract::<1>().1[0])
}

/// `text` in the letters that a variable's name may have.
pub fn as_variable(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_uppercase()
}

/// Whether a variable, header or option of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = as_variable(name);
    let last = name.rsplit('_').next().unwrap_or_default();
    SECRET_ENDINGS.split(' ').any(|ending| last.ends_with(ending))
        || SECRET_WORDS.split(' ').any(|word| word == last)
}

/// The entry with `change` applied to each string that may hold a secret, given the name that it
/// goes by: its variable, its header, or the option before it.
fn map_values(server: &McpServer, mut change: impl FnMut(&str, &str) -> String) -> McpServer {
    let mut mapped = server.clone();
    for (argument, before) in mapped.command.iter_mut().skip(1).zip(&server.command) {
        let follows_option = before.starts_with('-') && !before.contains('=') && !argument.starts_with('-');
        *argument = change(if follows_option { before } else { "arg" }, argument);
    }
    let named = mapped.env.iter_mut().chain(&mut mapped.headers).map(|(name, value)| (name.as_str(), value));
    let url = mapped.url.iter_mut().map(|url| ("url", url));
    let client_secret = mapped.oauth.client_secret.iter_mut().map(|secret| ("client_secret", secret));
    for (name, value) in named.chain(url).chain(client_secret) {
        *value = change(name, value);
    }
    mapped
}

/// The secrets that the entry refers to.
pub fn names(server: &McpServer) -> Vec<String> {
    let mut names = Vec::new();
    map_values(server, |_, value| {
        names.extend(names_in(value).map(String::from));
        String::new()
    });
    names
}

/// The entry with each reference replaced by what `value_of` gives for its name.
pub fn fill(server: &McpServer, value_of: impl Fn(&str) -> String) -> McpServer {
    map_values(server, |_, value| REFERENCE.replace_all(value, |found: &Captures| value_of(&found[1])).into())
}

/// The entry with whatever looks like a secret replaced by what `replace` gives for its name and
/// its value. Taking a plain value for a secret costs little, so it errs that way.
pub fn replace_secrets(server: &McpServer, mut replace: impl FnMut(&str, &str) -> String) -> McpServer {
    map_values(server, |name, value| {
        let is_path = value.starts_with(['/', '~']) && !value.contains(['+', '=']);
        if is_secret_name(name) && !is_path && !value.trim().is_empty() && !value.contains("{{secret:") {
            let (scheme, secret) = match value.trim().split_once(' ') {
                Some((scheme, secret)) if ["bearer", "basic", "token"].contains(&&*scheme.to_lowercase()) => {
                    (format!("{scheme} "), secret.trim())
                }
                _ => (String::new(), value.trim()),
            };
            return scheme + &replace(name, secret);
        }
        let labelled = between_references(value, |text| replace_labelled(text, &mut replace));
        if is_path && !is_secret_name(name) {
            return labelled;
        }
        between_references(&labelled, |text| {
            let word = |found: &Captures| {
                if is_random(&found[0]) { replace(name, &found[0]) } else { found[0].into() }
            };
            LONG_WORD.replace_all(text, word).into()
        })
    })
}

fn replace_labelled(text: &str, replace: &mut impl FnMut(&str, &str) -> String) -> String {
    let replaced = LABELLED.replace_all(text, |found: &Captures| {
        let whole = &found[0];
        if let Some(password) = found.name("password") {
            let before = crate::text::head(whole, whole.len() - password.len() - 1);
            return format!("{before}{}@", replace("password", password.as_str()));
        }
        let (label, value) = (&found["label"], &found["value"]);
        // What is left of `Authorization: Bearer {{secret:NAME}}`, or a host and its port.
        let is_plain = ["bearer", "basic", "token"].contains(&&*value.to_lowercase())
            || value.split('/').next().is_some_and(|port| port.parse::<u16>().is_ok() && whole.contains(':'));
        if is_plain || !is_secret_name(label) {
            return whole.into();
        }
        crate::text::head(whole, whole.len() - value.len()).to_owned() + &replace(label, value)
    });
    replaced.into()
}

fn between_references(text: &str, mut change: impl FnMut(&str) -> String) -> String {
    let mut references = REFERENCE.find_iter(text).map(|found| found.as_str());
    REFERENCE.split(text).map(|plain| change(plain) + references.next().unwrap_or_default()).collect()
}

/// Names have few digits, and keep them together.
fn is_random(word: &str) -> bool {
    let runs_of_digits = word.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty()).count();
    let longest_part = word.split(['-', '_']).map(str::len).max().unwrap_or(0);
    runs_of_digits >= 3 && longest_part >= 12 && !word.starts_with("sha256:")
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn command(words: &[&str]) -> McpServer {
        McpServer { command: words.iter().map(|word| word.to_string()).collect(), ..McpServer::default() }
    }

    #[test]
    fn secrets_are_found_by_name_by_label_and_by_look() {
        let cases = [
            ("GITHUB_PERSONAL_ACCESS_TOKEN", "hunter2", "#"),
            ("apiKey", "hunter2", "#"),
            ("PGPASSWORD", "two words", "#"),
            ("Authorization", "Bearer hunter2", "Bearer #"),
            ("DATABASE_URL", "postgres://me:p@ss@db.example/app", "postgres://me:#@db.example/app"),
            (
                "HEADERS",
                r#"{"Authorization": "Bearer ntn_1", "V": "2"}"#,
                r##"{"Authorization": "Bearer #", "V": "2"}"##,
            ),
            (
                "HOOK",
                "https://example.com/s/aB3dE5fG7hI9jK1lM3nO/mcp?api_key=k&v=2",
                "https://example.com/s/#/mcp?api_key=#&v=2",
            ),
            ("MAX_TOKENS", "4096", "4096"),
            ("TOKEN_FILE", "/home/me/token", "/home/me/token"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/home/me/key.json", "/home/me/key.json"),
            ("MODEL", "claude-3-5-sonnet-20241022", "claude-3-5-sonnet-20241022"),
            ("UPSTREAM", "http://auth:8080/mcp", "http://auth:8080/mcp"),
            (
                "HEADER",
                "Authorization: Bearer {{secret:A1B2C3D4E5F6G7H8I9J0K1}}",
                "Authorization: Bearer {{secret:A1B2C3D4E5F6G7H8I9J0K1}}",
            ),
        ];
        for (name, value, expected) in cases {
            let server = McpServer { env: [(name.into(), value.into())].into(), ..McpServer::default() };
            assert_eq!(replace_secrets(&server, |_, _| "#".into()).env[name], expected);
        }
        let hidden =
            replace_secrets(&command(&["x", "--api-key", "k", "--token=t", "--auth", "-y", "z"]), |_, _| {
                "#".into()
            });
        assert_eq!(hidden, command(&["x", "--api-key", "#", "--token=#", "--auth", "-y", "z"]));
    }

    proptest! {
        #![proptest_config(crate::fuzz::config(256))]

        #[test]
        fn filling_in_what_was_taken_out_gives_the_entry_back(
            words in prop::collection::vec("(--token|key=|://u:|@|/|é|&|Auth: |[a-z0-9]{1,24}){1,6}x", 1..5),
        ) {
            let (server, mut taken) = (McpServer { command: words, ..McpServer::default() }, Vec::new());
            let stripped = replace_secrets(&server, |_, value| {
                taken.push(value.to_owned());
                to(&format!("S{}", taken.len() - 1))
            });
            let filled = fill(&stripped, |name| taken[name.trim_start_matches('S').parse::<usize>().unwrap()].clone());
            prop_assert_eq!(filled, server);
        }
    }
}
