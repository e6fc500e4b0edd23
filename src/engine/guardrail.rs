//! The marker with which the model refuses, and keeping it from people's eyes.

pub const MARKER: &str = "[REFUSED]";

/// What follows the marker, if the text begins with it.
pub fn refusal(text: &str) -> Option<&str> {
    text.trim_start().strip_prefix(MARKER).map(str::trim_start)
}

/// A finished reply as people see it.
pub fn shown(text: &str) -> &str {
    refusal(text).unwrap_or(text)
}

/// A reply that is still arriving as people see it: nothing while it may yet turn into the marker.
pub fn shown_so_far(text: &str) -> &str {
    if MARKER.starts_with(text.trim_start()) { "" } else { shown(text) }
}
