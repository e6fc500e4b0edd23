//! What went wrong with a server, in words for a person or a model.

use super::MAX_MESSAGE_BYTES;
use crate::{secrets, text};
use rmcp::model::ErrorCode;
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use std::error::Error;

const MAX_REASON_BYTES: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// With the server's `WWW-Authenticate` header, if it sent one.
    SignIn(Option<String>),
    /// The server answered, with a JSON-RPC error.
    Refused(ErrorCode, String),
    Closed,
    /// Completes "The server failed: ...".
    Other(String),
}

impl Fault {
    pub fn reason(&self) -> String {
        match self {
            Self::SignIn(_) => "it wants a sign-in".into(),
            Self::Refused(code, message) => tidy(&format!("it answered with error {}: {message}", code.0)),
            Self::Closed => "it closed the connection".into(),
            Self::Other(reason) => tidy(reason),
        }
    }

    pub fn silent_for(limit: std::time::Duration) -> Self {
        Self::Other(format!("it did not answer within {} s", limit.as_secs_f64()))
    }

    fn too_large() -> Self {
        Self::Other(format!("it sent a message of over {} MiB", MAX_MESSAGE_BYTES >> 20))
    }

    fn of_transport(DynamicTransportError { error, .. }: DynamicTransportError) -> Self {
        match error.downcast_ref::<StreamableHttpError<reqwest_mcp::Error>>() {
            Some(StreamableHttpError::Client(error)) => {
                Self::Other(format!("it cannot be reached: {}", innermost(error)))
            }
            Some(StreamableHttpError::ResponseBodyTooLarge { .. }) => {
                Self::Other("it sent a message that is too large".into())
            }
            Some(StreamableHttpError::UnexpectedServerResponse(said)) if said.starts_with("HTTP 401") => {
                Self::SignIn(None)
            }
            Some(other) => Self::Other(other.to_string()),
            None => Self::Closed,
        }
    }
}

fn tidy(reason: &str) -> String {
    text::brief(&secrets::mask(reason), MAX_REASON_BYTES)
}

/// The outer causes hold the URL, and so perhaps a key.
fn innermost(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&cause| cause.source()).last().unwrap_or(error).to_string()
}

impl From<String> for Fault {
    fn from(reason: String) -> Self {
        Self::Other(reason)
    }
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        if error.auth_challenge().is_some() || error.is_authorization_required() {
            return Self::SignIn(error.auth_challenge().map(String::from));
        }
        match error {
            ServiceError::McpError(error) => Self::Refused(error.code, error.message.into()),
            ServiceError::TransportSend(error) => Self::of_transport(error),
            ServiceError::TransportClosed => Self::Closed,
            ServiceError::ResponseTooLarge { .. } => Self::too_large(),
            other => Self::Other(other.to_string()),
        }
    }
}

impl From<ClientInitializeError> for Fault {
    fn from(error: ClientInitializeError) -> Self {
        if error.auth_challenge().is_some() || error.is_authorization_required() {
            return Self::SignIn(error.auth_challenge().map(String::from));
        }
        match error {
            ClientInitializeError::JsonRpcError(error) => Self::Refused(error.code, error.message.into()),
            ClientInitializeError::TransportError { error, .. } => Self::of_transport(error),
            ClientInitializeError::ConnectionClosed(_) => Self::Closed,
            ClientInitializeError::ResponseTooLarge { .. } => Self::too_large(),
            other => Self::Other(other.to_string()),
        }
    }
}
