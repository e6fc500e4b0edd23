//! Errors in OpenAI's shape, with the statuses and codes that its clients act on.

use crate::engine::setup::Mode;
use crate::frontends::http::ApiError;
use crate::protocol::{Cause, Error, ErrorCode};
use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct OpenAiError {
    pub error: Error,
    pub mode: Mode,
}

#[derive(Serialize, ToSchema)]
#[schema(as = OpenAiErrorBody)]
pub struct Failed {
    #[schema(inline)]
    error: Details,
}

#[derive(Serialize, ToSchema)]
struct Details {
    message: String,
    r#type: &'static str,
    param: Option<String>,
    #[schema(value_type = String)]
    code: Value,
}

/// For an error that comes before anything has run, or after the headers have gone.
impl From<Error> for OpenAiError {
    fn from(error: Error) -> Self {
        Self { error, mode: Mode::Router }
    }
}

impl OpenAiError {
    fn status_and_code(&self) -> (StatusCode, Value) {
        let (status, code) = match (self.error.code, self.error.cause) {
            (_, Some(Cause::RateLimit { .. })) => (StatusCode::TOO_MANY_REQUESTS, "rate_limit_exceeded"),
            (_, Some(Cause::Quota)) | (ErrorCode::Budget, _) => {
                (StatusCode::TOO_MANY_REQUESTS, "insufficient_quota")
            }
            (_, Some(Cause::UnknownModel)) => (StatusCode::NOT_FOUND, "model_not_found"),
            (_, Some(Cause::Request | Cause::Unheard)) => (StatusCode::BAD_REQUEST, "provider_refused"),
            // A 401 would tell the client that its own token is wrong.
            (_, Some(Cause::Key)) => (StatusCode::BAD_GATEWAY, "provider_key"),
            (_, Some(Cause::Timeout)) => (StatusCode::GATEWAY_TIMEOUT, "timeout"),
            (ErrorCode::ContextOverflow, _) => (StatusCode::BAD_REQUEST, "context_length_exceeded"),
            (code, None) => return (ApiError(self.error.clone()).status_code(), json!(code)),
        };
        (status, code.into())
    }

    pub fn body(&self) -> Value {
        let (status, code) = self.status_and_code();
        let kind = match status {
            _ if code == "insufficient_quota" => "insufficient_quota",
            StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
            _ if status.is_client_error() => "invalid_request_error",
            _ => "server_error",
        };
        let message = crate::secrets::mask(&self.error.message).into();
        json!(Failed { error: Details { message, r#type: kind, param: None, code } })
    }

    /// The agent may have run tools, which a retry would run again.
    fn is_worth_a_retry(&self) -> bool {
        self.mode == Mode::Router
            && !matches!(self.error.code, ErrorCode::Budget | ErrorCode::NoModel)
            && !matches!(self.error.cause, Some(Cause::Quota | Cause::Key))
    }
}

impl ResponseError for OpenAiError {
    fn status_code(&self) -> StatusCode {
        self.status_and_code().0
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        if !self.is_worth_a_retry() {
            response.insert_header(("x-should-retry", "false"));
        }
        if let Some(Cause::RateLimit { retry_after_ms: Some(wait) }) = self.error.cause {
            response.insert_header((header::RETRY_AFTER, wait.div_ceil(1000)));
        } else if let Some(seconds) = ApiError(self.error.clone()).retry_after() {
            response.insert_header((header::RETRY_AFTER, seconds));
        }
        response.json(self.body())
    }
}
