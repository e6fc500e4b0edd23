//! Configuration errors that name the line and the nearest valid key.

use crate::text;
use std::ops::Range;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {source}", path.display())]
    Unreadable { path: PathBuf, source: std::io::Error },
    #[error("{}, line {line}: {problem}", path.display())]
    Invalid { path: PathBuf, line: usize, problem: String },
}

impl ConfigError {
    /// The line itself is not quoted: a key pasted into it by mistake would reach the logs.
    pub(super) fn at(span: Range<usize>, problem: String, source: &str, path: &Path) -> Self {
        let line = text::head(source, span.start).matches('\n').count() + 1;
        Self::Invalid { path: path.into(), line, problem }
    }

    pub(super) fn from_toml(error: &toml::de::Error, source: &str, path: &Path) -> Self {
        let span = error.span().unwrap_or_default();
        let message = error.message().trim();
        let before = text::head(source, span.start).rsplit('\n').next().unwrap_or_default();
        let problem = match before.split_once('=') {
            Some((key, _)) => format!("{}: {}", key.trim(), with_suggestion(message)),
            None => with_suggestion(message),
        };
        Self::at(span, problem, source, path)
    }
}

/// Serde says "unknown field `x`, expected one of `a`, `b`", and likewise of variants.
fn with_suggestion(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let nearest = quoted
        .next()
        .filter(|_| message.starts_with("unknown "))
        .and_then(|word| text::nearest(word, quoted));
    let message =
        message.replacen("unknown field", "unknown key", 1).replacen("unknown variant", "unknown value", 1);
    match nearest {
        Some(nearest) => format!("{message}. Did you mean `{nearest}`?"),
        None => message,
    }
}
