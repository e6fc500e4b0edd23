//! The HTTP client for a server, which looks at the density of a message before it is parsed.
//!
//! rmcp's own has no place for that. It still makes the requests whose answers are never large.

use super::MAX_MESSAGE_BYTES;
use crate::protocol::density;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, future};
use http::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use reqwest_mcp::{Client, Response};
use rmcp::model::*;
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use rmcp::transport::streamable_http_client::*;
use sse_stream::{Sse, SseStream};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// However dense, such a message has about as many values as any may have.
const SMALL_BYTES: usize = 2 * density::MAX_VALUES;

type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Outcome<T> = Result<T, StreamableHttpError<reqwest_mcp::Error>>;

#[derive(Clone)]
pub struct Screened(pub Client);

impl StreamableHttpClient for Screened {
    type Error = reqwest_mcp::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        let id = match &message {
            JsonRpcMessage::Request(JsonRpcRequest {
                id,
                request: ClientRequest::CallToolRequest(_) | ClientRequest::ListToolsRequest(_),
                ..
            }) => id.clone(),
            _ => {
                let mut limits = StreamableHttpResponseLimits::default();
                (limits.max_sse_event_size, limits.max_json_response_size) = (SMALL_BYTES, SMALL_BYTES);
                return (self
                    .0
                    .post_message_with_response_limits(uri, message, session, token, headers, limits))
                .await;
            }
        };
        let request = self.0.post(&*uri).header(ACCEPT, "text/event-stream, application/json");
        let request = token.iter().fold(request, |request, token| request.bearer_auth(token));
        let request = session.iter().fold(request, |request, id| request.header(HEADER_SESSION_ID, &**id));
        let response = request.headers(headers.into_iter().collect()).json(&message).send().await?;
        answer(response, id, session.is_some()).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.0.delete_session(uri, session, token, headers).await
    }

    /// A message that is too dense is passed over.
    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        after: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<Events> {
        let events =
            self.0.get_stream_with_max_sse_event_size(uri, session, after, token, headers, MAX_MESSAGE_BYTES);
        Ok(events.await?.try_filter(|event| future::ready(!is_too_dense(event))).boxed())
    }
}

fn is_too_dense(event: &Sse) -> bool {
    event.data.as_ref().is_some_and(|data| density::is_too_dense(data.as_bytes()))
}

async fn answer(
    mut response: Response,
    id: RequestId,
    has_session: bool,
) -> Outcome<StreamableHttpPostResponse> {
    use StreamableHttpError::*;
    let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
    let (status, session) = (response.status(), header(HEADER_SESSION_ID));
    let is_stream =
        header(CONTENT_TYPE.as_str()).is_some_and(|kind| kind.to_lowercase().contains("event-stream"));
    match (status.as_u16(), header(WWW_AUTHENTICATE.as_str())) {
        (401, Some(challenge)) => return Err(AuthRequired(AuthRequiredError::new(challenge))),
        (403, Some(challenge)) => {
            return Err(InsufficientScope(InsufficientScopeError::new(challenge, None)));
        }
        (404, _) if has_session => return Err(SessionExpired),
        (202 | 204, _) => return Ok(StreamableHttpPostResponse::Accepted),
        (200, _) if is_stream => return Ok(StreamableHttpPostResponse::Sse(events(response, id), session)),
        _ => {}
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_MESSAGE_BYTES {
            return Err(UnexpectedServerResponse(oversize().into()));
        }
    }
    if density::is_too_dense(&body) {
        return Err(UnexpectedServerResponse(density::excess().into()));
    }
    let is_about_request = !matches!(status.as_u16(), 401 | 403 | 429);
    match serde_json::from_slice::<ServerJsonRpcMessage>(&body) {
        Ok(message)
            if status.is_success() || (is_about_request && matches!(message, JsonRpcMessage::Error(_))) =>
        {
            Ok(StreamableHttpPostResponse::Json(message, session))
        }
        _ => {
            let start = String::from_utf8_lossy(&body[..body.len().min(32 << 10)]);
            Err(UnexpectedServerResponse(format!("HTTP {status}: {start}").into()))
        }
    }
}

fn oversize() -> String {
    format!("a message of over {} MiB", MAX_MESSAGE_BYTES >> 20)
}

/// An event that is over a limit ends the stream with an error for the request `id`. If it only
/// broke off, rmcp would resume it.
fn events(response: Response, id: RequestId) -> Events {
    let since_event = Arc::new(AtomicUsize::new(0));
    let count = since_event.clone();
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(std::io::Error::other)?;
        let is_within = count.fetch_add(chunk.len(), Relaxed) <= MAX_MESSAGE_BYTES;
        is_within.then_some(chunk).ok_or(std::io::Error::from(std::io::ErrorKind::FileTooLarge))
    });
    let screen = move |has_ended: &mut bool, event: Result<Sse, SseError>| {
        let excess = match (&event, since_event.swap(0, Relaxed)) {
            (Err(_), bytes) if bytes > MAX_MESSAGE_BYTES => Some(oversize()),
            (Ok(event), _) if is_too_dense(event) => Some(density::excess()),
            _ => None,
        };
        let had_ended = std::mem::replace(has_ended, excess.is_some());
        let refusal = excess.map(|excess| {
            let said =
                format!("The server answered with {excess}, which Errand does not read. Ask for less.");
            let error = ServerJsonRpcMessage::error(ErrorData::internal_error(said, None), Some(id.clone()));
            Ok(Sse::default().data(serde_json::json!(error).to_string()))
        });
        future::ready((!had_ended).then(|| refusal.unwrap_or(event)))
    };
    SseStream::from_bytes_stream(bytes).scan(false, screen).boxed()
}
