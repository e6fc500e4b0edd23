//! The errors that clients get: a stable code, and a message for a person.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    /// The question has been settled, or the idempotency key belongs to another message.
    Conflict,
    TooLarge,
    Overloaded,
    NoModel,
    /// The provider failed, and so did every retry and fallback.
    Provider,
    ContextOverflow,
    /// A spending cap stopped the run.
    Budget,
    /// The run could not go on: it crashed the daemon repeatedly, or its replies were unusable.
    RunFailed,
    Storage,
    Unavailable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, ToSchema)]
#[error("{message}")]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
}

/// Why no model answered, where a client can act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Cause {
    /// The message was only speech, which could not be transcribed.
    Unheard,
    RateLimit {
        retry_after_ms: Option<u64>,
    },
    Quota,
    Key,
    Timeout,
    /// The model that was named does not exist.
    UnknownModel,
    /// The provider found fault with the request.
    Request,
}

impl Error {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), cause: None }
    }

    pub fn caused_by(self, cause: Option<Cause>) -> Self {
        Self { cause, ..self }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::BadRequest, message)
    }

    pub fn settled(question: &super::QuestionId) -> Self {
        Self::new(ErrorCode::Conflict, format!("The question {question} has been settled already."))
    }

    pub fn needs_secret() -> Self {
        Self::bad_request("This question needs just a \"secret\", or a \"decision\" of deny or cancel.")
    }

    pub fn not_found(what: &str, id: impl std::fmt::Display) -> Self {
        Self::new(ErrorCode::NotFound, format!("There is no {what} with the id {id}."))
    }
}
