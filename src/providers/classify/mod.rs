//! What went wrong with a request, its class, and what a person can do about it. An error gets the
//! same class whether it came with a status or inside a stream.

mod report;
mod wait;
mod wording;

use super::handover::Prompt;
use super::model::Model;
use super::provider::Provider;
use crate::engine::model::{Failure, FailureKind};
use crate::{net, secrets, text};
use report::Report;
use reqwest::header::HeaderMap;
use std::time::Duration;

const MAX_REASON_BYTES: usize = 600;

#[derive(Debug)]
pub enum Fault {
    /// The provider's own error. Inside a stream it has no status.
    Refused {
        status: Option<u16>,
        headers: Box<HeaderMap>,
        body: String,
    },
    Transport(reqwest::Error),
    NoAnswer(Duration),
    Overdue {
        what: &'static str,
        limit: Duration,
        setting: &'static str,
    },
    Silent {
        probes: u32,
    },
    CutShort,
    /// Bytes that no text holds, between the events of a stream.
    Garbled,
    Malformed(serde_json::Error),
    /// The start of a body that is no reply in this wire format.
    Foreign(String),
    TooLarge(&'static str),
    /// What had it, such as "an event".
    Excess(&'static str, crate::protocol::density::Excess),
    /// The server answered, having read only this many tokens of a longer prompt.
    PromptCut(u64),
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        Self::Transport(error)
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error)
    }
}

/// The model that was called and what it was sent; `None` for a request that runs no model.
type Called<'a> = Option<(&'a Model, &'a Prompt<'a>)>;

impl Fault {
    pub fn in_stream(event: &[u8]) -> Self {
        Self::Refused { status: None, headers: Box::default(), body: String::from_utf8_lossy(event).into() }
    }

    /// A stop reason that is really a failure.
    pub fn stopped_with(reason: &str) -> Self {
        Self::in_stream(format!("the reply was stopped with {reason}").as_bytes())
    }

    pub fn into_failure(self, provider: &Provider, called: Called) -> Failure {
        use FailureKind::*;
        let mut retry_after_ms = None;
        let (kind, story) = match self {
            Self::Refused { status, headers, body } => {
                let report = Report::read(status, &body);
                let kind = wording::kind(&report, &provider.phrases, called.map(|(_, prompt)| prompt));
                retry_after_ms = wait::hint(&headers, &report, jiff::Timestamp::now());
                (kind, refusal(kind, &report, provider, called))
            }
            Self::Transport(error) if error.is_connect() || error.is_builder() => {
                let advice = "Check that it is running, and its address, your network and any proxy.";
                (Unreachable, format!("cannot be reached: {} {advice}", quote(&net::describe(error))))
            }
            Self::Transport(error) => {
                (Transient, format!("broke off the connection: {} Try again.", quote(&net::describe(error))))
            }
            Self::NoAnswer(limit) => {
                (Timeout, format!("did not answer in {} s. Check that it is running.", limit.as_secs_f64()))
            }
            Self::Overdue { what, limit, setting } => {
                let advice =
                    format!("If it is just slow, raise `{setting}` in `[providers.{}]`.", provider.name);
                (Timeout, format!("{what} {} s. {advice}", limit.as_secs_f64()))
            }
            Self::Silent { probes } => {
                (Silent, format!("went silent and failed {probes} health checks. Check that it is running."))
            }
            Self::CutShort => {
                (Transient, "ended its stream before the reply was complete. Try again.".into())
            }
            Self::Garbled => (Transient, "sent a reply that is garbled. Try again.".into()),
            Self::Malformed(error) => (
                Transient,
                format!("sent a reply that cannot be read: {} Try again.", quote(&error.to_string())),
            ),
            Self::Foreign(start) => (
                Rejected,
                format!("answered with something that is no reply: {} {CHECK_ADDRESS}", quote(&start)),
            ),
            Self::PromptCut(tokens) => {
                let advice = "Give it `kind = \"ollama\"` and the model a `context_window` that it can hold.";
                (Overflow, format!("cut the prompt to {tokens} tokens without saying so. {advice}"))
            }
            Self::Excess(what, excess) => {
                (Rejected, format!("sent {what} with {excess}, which is Errand's limit."))
            }
            Self::TooLarge(what) => (Rejected, format!("sent {what}, which is over Errand's limit.")),
        };
        Failure {
            kind,
            message: secrets::mask(&format!("{provider} {story}")).into(),
            retry_after_ms,
            received: 0,
        }
    }
}

const CHECK_ADDRESS: &str = "Check its `base_url`, which often ends in /v1, and its `kind`.";

fn refusal(kind: FailureKind, report: &Report, provider: &Provider, called: Called) -> String {
    use FailureKind::*;
    let id = called.map_or("", |(model, _)| model.name.id());
    let (what, advice) = match kind {
        Key => match &provider.key_variable {
            Some(variable) => {
                ("refused the key", format!("Check the key in {variable}, and what it may use."))
            }
            None => ("wants a key", "Name the variable that holds one in `api_key_env`.".into()),
        },
        Quota => {
            ("has no credit or quota left", "Add credit, wait for the reset, or use another model.".into())
        }
        RateLimit => ("is limiting requests", "Wait a little, or use another model.".into()),
        Overflow => ("found the request too long", "Send less, or use a model with a larger window.".into()),
        MediaRejected => ("refused an image", "Send a smaller one, or use a model that takes images.".into()),
        ReasoningRejected => ("refused the model's earlier reasoning", "Send the request without it.".into()),
        Timeout | Transient | Silent | Unreachable => ("failed", "Try again, or use another model.".into()),
        UnknownModel => {
            ("does not offer the model", format!("Check the id `{id}` against the models that it lists."))
        }
        Rejected if matches!(report.status, Some(300..400 | 404 | 405)) => {
            ("has no such route", CHECK_ADDRESS.into())
        }
        Rejected => ("refused the request", "Check the model's settings, or use another model.".into()),
    };
    let status = report.status.map(|status| format!(" (status {status})")).unwrap_or_default();
    format!("{what}{status}: {} {advice}", quote(&report.reason))
}

/// A provider's words as one short, inert sentence.
fn quote(words: &str) -> String {
    let brief = text::brief(&secrets::mask(words), MAX_REASON_BYTES);
    match text::printable(&brief) {
        words if words.is_empty() => "it gave no reason.".into(),
        words if words.ends_with(['.', '!', '?', '…']) => words.into(),
        words => format!("{words}."),
    }
}
