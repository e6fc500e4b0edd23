//! Reading a request's body, query and headers, with errors in the API's own form.

use super::ApiError;
use crate::protocol::{Error, ErrorCode, MAX_REQUEST_BYTES, density};
use crate::text;
use actix_web::{HttpRequest, web};
use serde::de::DeserializeOwned;
use std::time::Duration;

const MAX_HEADER_BYTES: usize = 1024;
/// A body gets this long, and a second more for each `SLOWEST_UPLOAD` bytes that it may have. One that
/// never ended would hold its connection for good, and signing in needs no token.
const BODY_TIME: Duration = Duration::from_secs(10);
const SLOWEST_UPLOAD: usize = 64 << 10;

/// The body as JSON, whatever its `Content-Type` says: `curl -d` gives the wrong one.
pub async fn json<T: DeserializeOwned>(payload: web::Payload) -> Result<T, ApiError> {
    json_within(payload, MAX_REQUEST_BYTES).await
}

pub async fn json_within<T: DeserializeOwned>(
    payload: web::Payload,
    max_bytes: usize,
) -> Result<T, ApiError> {
    let limit = if max_bytes < 1 << 20 { (max_bytes >> 10, "KiB") } else { (max_bytes >> 20, "MiB") };
    let too_large = |_| Error::new(ErrorCode::TooLarge, format!("The body is over {} {}.", limit.0, limit.1));
    let invalid = |error: &dyn std::fmt::Display| {
        Error::bad_request(format!("The body is not valid: {}", text::brief(&error.to_string(), 500)))
    };
    let patience = BODY_TIME + Duration::from_secs((max_bytes / SLOWEST_UPLOAD) as u64);
    let body = tokio::time::timeout(patience, payload.to_bytes_limited(max_bytes)).await;
    let body = body
        .map_err(|_| invalid(&"it did not arrive in time"))?
        .map_err(too_large)?
        .map_err(|error| invalid(&error))?;
    let (body, _, malformed) = encoding_rs::UTF_8.decode(&body);
    if malformed {
        return Err(invalid(&"it is not UTF-8").into());
    }
    density::check(body.as_bytes())
        .map_err(|excess| Error::new(ErrorCode::TooLarge, format!("The body has {excess}.")))?;
    let mut json = serde_json::Deserializer::from_str(&body);
    let value = serde_path_to_error::deserialize(&mut json).map_err(|error| invalid(&error))?;
    json.end().map_err(|error| invalid(&error))?;
    Ok(value)
}

pub fn query<T: DeserializeOwned>(request: &HttpRequest) -> Result<T, ApiError> {
    let query = web::Query::<T>::from_query(request.query_string());
    Ok(query.map_err(|error| Error::bad_request(format!("The query is not valid: {error}")))?.into_inner())
}

pub fn header<T: std::str::FromStr>(request: &HttpRequest, name: &str) -> Result<Option<T>, ApiError> {
    let Some(value) = request.headers().get(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let value = value
        .to_str()
        .ok()
        .filter(|value| value.len() <= MAX_HEADER_BYTES)
        .and_then(|value| value.parse().ok());
    let invalid = || format!("The {name} header is not valid, or is over {MAX_HEADER_BYTES} bytes.");
    Ok(Some(value.ok_or_else(|| Error::bad_request(invalid()))?))
}
