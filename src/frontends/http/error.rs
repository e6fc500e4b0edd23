//! The one table from error code to HTTP status.

use crate::protocol::{Error, ErrorCode};
use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ApiError(#[from] pub Error);

#[derive(serde::Serialize, utoipa::ToSchema)]
pub struct ErrorBody {
    error: Error,
}

impl ApiError {
    /// In seconds, for what is likely to pass by itself.
    pub fn retry_after(&self) -> Option<u32> {
        matches!(self.0.code, ErrorCode::Overloaded | ErrorCode::Unavailable | ErrorCode::Storage)
            .then_some(2)
    }

    pub fn body(&self) -> serde_json::Value {
        serde_json::json!(ErrorBody { error: Error::new(self.0.code, crate::secrets::mask(&self.0.message)) })
    }
}

impl ResponseError for ApiError {
    fn status_code(&self) -> StatusCode {
        match self.0.code {
            ErrorCode::BadRequest => StatusCode::BAD_REQUEST,
            ErrorCode::Unauthorized => StatusCode::UNAUTHORIZED,
            ErrorCode::Forbidden => StatusCode::FORBIDDEN,
            ErrorCode::NotFound => StatusCode::NOT_FOUND,
            ErrorCode::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            // With no model, nothing has failed and waiting will not help: the owner must act.
            ErrorCode::Conflict | ErrorCode::NoModel => StatusCode::CONFLICT,
            ErrorCode::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorCode::Overloaded | ErrorCode::Budget => StatusCode::TOO_MANY_REQUESTS,
            ErrorCode::Provider | ErrorCode::ContextOverflow | ErrorCode::RunFailed => {
                StatusCode::BAD_GATEWAY
            }
            ErrorCode::Storage | ErrorCode::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        if self.0.code == ErrorCode::Unauthorized {
            response.insert_header((header::WWW_AUTHENTICATE, "Bearer"));
        }
        if let Some(seconds) = self.retry_after() {
            response.insert_header((header::RETRY_AFTER, seconds));
        }
        response.json(self.body())
    }
}
