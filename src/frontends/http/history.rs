//! The routes for what was said: a session's past, its present as it happens, and search.

use super::paging::{self, Paging};
use super::{Api, Hold, Response, access, extract, sse};
use crate::protocol::{Event, Hit, SessionId, SessionView};
use actix_web::{HttpRequest, HttpResponse, web};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Serialize, ToSchema)]
struct HistoryPage {
    /// Oldest first.
    events: Vec<Event>,
    /// The last record that this page covers. Follow the session from the first page's.
    after: u64,
    /// Leads to older events.
    next_cursor: Option<String>,
}

/// Get a session's stored events, the newest page first
#[utoipa::path(get, path = "/v1/sessions/{id}/history", params(Paging), responses((status = 200, description = "A page", body = HistoryPage)))]
pub async fn history(api: web::Data<Api>, http: HttpRequest, id: web::Path<SessionId>) -> Response {
    let (limit, before) = paging::asked(&http)?;
    let (page, after) = api.agent.history(id.into_inner(), before.unwrap_or(u64::MAX), limit).await?;
    Ok(HttpResponse::Ok().json(HistoryPage {
        events: page.events,
        after,
        next_cursor: page.reached.map(paging::cursor),
    }))
}

#[derive(Serialize, ToSchema)]
struct MessagePage {
    /// Oldest first.
    messages: Vec<Event>,
    next_cursor: Option<String>,
}

/// Get the messages of people, models and tools, the newest page first
#[utoipa::path(get, path = "/v1/sessions/{id}/messages", params(Paging), responses((status = 200, description = "A page", body = MessagePage)))]
pub async fn messages(api: web::Data<Api>, http: HttpRequest, id: web::Path<SessionId>) -> Response {
    let (limit, before) = paging::asked(&http)?;
    let (messages, reached) = api.agent.messages(id.into_inner(), before.unwrap_or(u64::MAX), limit).await?;
    Ok(HttpResponse::Ok().json(MessagePage { messages, next_cursor: reached.map(paging::cursor) }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Start {
    /// The record to go on from. By default, the stream starts from now.
    after: Option<u64>,
}

/// Follow a session's events
#[utoipa::path(
    get, path = "/v1/sessions/{id}/events",
    params(Start, ("Last-Event-ID" = Option<u64>, Header, nullable = false, description = "Wins over `after`")),
    responses((
        status = 200, body = String, content_type = "text/event-stream",
        description = "Each event is an `Event`, named by its `type`, with its `seq` as the id",
    )),
)]
pub async fn follow_session(api: web::Data<Api>, http: HttpRequest, id: web::Path<SessionId>) -> Response {
    let after = extract::header(&http, "Last-Event-ID")?.or(extract::query::<Start>(&http)?.after);
    api.crowd.admit(Hold::Watching)?;
    let feed = api.agent.subscribe(id.into_inner(), after).await?;
    Ok(sse::respond(feed.into_stream().take_until(access::signed_out(&api, &http))))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Words {
    /// Plain words, in up to 500 bytes. The last may be a beginning.
    q: String,
}

#[derive(Serialize, ToSchema)]
struct SearchPage {
    /// On the first page, up to 10 whose title contains the text.
    sessions: Vec<SessionView>,
    /// Newest first.
    hits: Vec<Hit>,
    next_cursor: Option<String>,
}

/// Search the messages of every session
#[utoipa::path(get, path = "/v1/search", params(Words, Paging), responses((status = 200, description = "A page", body = SearchPage)))]
pub async fn search(api: web::Data<Api>, http: HttpRequest) -> Response {
    let ((limit, before), Words { q }) = (paging::asked(&http)?, extract::query(&http)?);
    let mut hits = api.agent.search(q.clone(), before.unwrap_or(i64::MAX), limit + 1).await?;
    let next_cursor = paging::cut(&mut hits, limit, |(place, _)| *place);
    let sessions = if before.is_none() { api.agent.sessions_titled(q).await? } else { Vec::new() };
    let hits = hits.into_iter().map(|(_, hit)| hit).collect();
    Ok(HttpResponse::Ok().json(SearchPage { sessions, hits, next_cursor }))
}
