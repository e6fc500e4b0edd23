//! Server-sent events.

use super::ApiError;
use crate::actors::Update;
use crate::protocol::Error;
use actix_web::HttpResponse;
use actix_web::http::header;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;
use std::convert::Infallible;
use std::time::Duration;

/// A comment this often keeps proxies from closing a quiet stream, and finds a client that has gone.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub fn respond(updates: impl Stream<Item = Result<Update, Error>> + 'static) -> HttpResponse {
    respond_with(updates.map(|update| match update {
        Ok(Update::Event(event)) => frame((&event.kind).into(), event.seq, &event),
        Ok(Update::Run(run)) => frame("run", None, &run),
        Err(error) => frame("error", None, &ApiError(error).body()),
    }))
}

pub fn respond_with(frames: impl Stream<Item = Bytes> + 'static) -> HttpResponse {
    let comment = || Bytes::from_static(b":\n\n");
    let frames = stream::unfold(Box::pin(frames), move |mut frames| async move {
        let frame = tokio::time::timeout(KEEP_ALIVE, frames.next()).await.unwrap_or(Some(comment()))?;
        Some((frame, frames))
    });
    HttpResponse::Ok()
        .content_type("text/event-stream")
        .insert_header((header::CACHE_CONTROL, "no-store"))
        // nginx buffers a response unless told not to.
        .insert_header(("X-Accel-Buffering", "no"))
        .streaming(stream::iter([comment()]).chain(frames).map(Ok::<_, Infallible>))
}

pub fn frame(name: &str, id: Option<u64>, data: &impl Serialize) -> Bytes {
    let id = id.map(|id| format!("id: {id}\n")).unwrap_or_default();
    let data = serde_json::to_string(data).expect("events have only string keys");
    format!("event: {name}\n{id}data: {data}\n\n").into()
}
