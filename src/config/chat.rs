//! `[telegram]` and `[discord]`.

use super::{HttpUrl, Seconds, VariableName};
use serde::Deserialize;
use std::num::NonZero;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChatConfig {
    /// The variable that holds the token, if not the platform's usual one.
    pub token_env: Option<VariableName>,
    /// User ids, beside those that have paired with a code.
    pub owners: Vec<u64>,
    pub api_url: Option<HttpUrl>,
    /// How long a reply in progress stays as it is before it is shown, and between its edits.
    pub edit_interval_s: Seconds,
    /// These two replace the platform's published limits.
    pub message_interval_s: Option<Seconds>,
    pub calls_per_second: Option<NonZero<u32>>,
    /// How long after one photo of an album the next may come.
    pub album_wait_s: Seconds,
    /// The first pause after a failure. It doubles with each further one.
    pub retry_wait_s: Seconds,
    /// How long a call, or a connection, may stay silent.
    pub timeout_s: Seconds,
}

impl Default for ChatConfig {
    fn default() -> Self {
        Self {
            token_env: None,
            owners: Vec::new(),
            api_url: None,
            edit_interval_s: Seconds::whole(1),
            message_interval_s: None,
            calls_per_second: None,
            album_wait_s: Seconds::whole(1),
            retry_wait_s: Seconds::whole(1),
            timeout_s: Seconds::whole(60),
        }
    }
}
