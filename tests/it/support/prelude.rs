//! What a test of the whole daemon needs, and the calls that such tests script most.

pub use super::api::*;
pub use super::daemon::*;
pub use super::model::*;
pub use super::pages::*;
pub use super::tether::Tether;
pub use super::wait::{Hold, poll};
pub use reqwest::Method;
pub use rustix::process::Signal;
pub use serde_json::{Value, json};

pub fn read(path: &str) -> Reply {
    say("").and_read(path)
}

pub fn write(path: &str, content: &str) -> Reply {
    say("").and_write(path, content)
}

pub fn shell(script: &str) -> Reply {
    say("").and_shell(script)
}

pub fn fetch(url: &str) -> Reply {
    say("").and_fetch(url)
}

pub fn deferred(name: &str, args: Value) -> Reply {
    call("run_tool", json!({"name": name, "args": args}))
}

impl Reply {
    pub fn and_read(self, path: &str) -> Self {
        self.and_call("read_files", json!({"paths": [path]}))
    }

    pub fn and_write(self, path: &str, content: &str) -> Self {
        self.and_call("edit_file", json!({"mode": "write", "path": path, "content": content}))
    }

    pub fn and_shell(self, script: &str) -> Self {
        self.and_call("run_command", json!({"argv": ["sh", "-c", script]}))
    }

    pub fn and_fetch(self, url: &str) -> Self {
        self.and_call("fetch_page", json!({"url": url}))
    }
}

/// Asserts that `text` holds each of `parts`, in this order and in any letter case.
#[track_caller]
pub fn assert_has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    let lower = text.to_lowercase();
    let mut rest = lower.as_str();
    for part in parts {
        let Some((_, after)) = rest.split_once(&part.to_lowercase()) else {
            panic!("{part:?} of {parts:?} is missing from:\n{}", errand::text::head(&text, 4000));
        };
        rest = after;
    }
}

#[track_caller]
pub fn assert_lacks(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(
        !text.to_lowercase().contains(&part.to_lowercase()),
        "{part:?} is in:\n{}",
        errand::text::head(&text, 4000)
    );
}
