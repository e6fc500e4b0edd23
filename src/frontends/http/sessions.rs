//! The routes for sessions.

use super::{Api, ApiError, Response, extract, sse};
use crate::protocol::{Error, SessionId};
use actix_web::{HttpRequest, HttpResponse, web};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as CURSOR};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

const DEFAULT_PAGE: usize = 50;
const MAX_PAGE: usize = 1000;

#[derive(Deserialize)]
struct Paging {
    limit: Option<usize>,
    cursor: Option<String>,
}

/// The size of the page asked for, and the place that its cursor stands for.
fn paging<T: DeserializeOwned>(http: &HttpRequest) -> Result<(usize, Option<T>), ApiError> {
    let Paging { limit, cursor } = extract::query(http)?;
    let limit = limit.unwrap_or(DEFAULT_PAGE);
    if !(1..=MAX_PAGE).contains(&limit) {
        return Err(Error::bad_request(format!("limit must be from 1 to {MAX_PAGE}.")).into());
    }
    let place = |cursor| CURSOR.decode(cursor).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let invalid = || Error::bad_request("cursor must be the next_cursor of an earlier page.");
    Ok((limit, cursor.map(|cursor| place(cursor).ok_or_else(invalid)).transpose()?))
}

fn cursor(place: impl Serialize) -> String {
    CURSOR.encode(json!(place).to_string())
}

pub async fn list(api: web::Data<Api>, http: HttpRequest) -> Response {
    let (limit, before) = paging(&http)?;
    let mut sessions = api.agent.sessions(before, limit + 1).await?;
    let more = sessions.len() > limit;
    sessions.truncate(limit);
    let next = sessions.last().filter(|_| more).map(|last| cursor((last.updated_at, &last.id)));
    Ok(HttpResponse::Ok().json(json!({"sessions": sessions, "next_cursor": next})))
}

pub async fn get(api: web::Data<Api>, id: web::Path<SessionId>) -> Response {
    Ok(HttpResponse::Ok().json(api.agent.session(id.into_inner()).await?))
}

pub async fn configure(api: web::Data<Api>, id: web::Path<SessionId>, body: web::Payload) -> Response {
    Ok(HttpResponse::Ok().json(api.agent.configure(id.into_inner(), extract::json(body).await?).await?))
}

pub async fn erase(api: web::Data<Api>, id: web::Path<SessionId>) -> Response {
    api.agent.erase(id.into_inner()).await?;
    Ok(HttpResponse::NoContent().finish())
}

pub async fn messages(api: web::Data<Api>, http: HttpRequest, id: web::Path<SessionId>) -> Response {
    let (limit, before) = paging(&http)?;
    let (messages, reached) = api.agent.messages(id.into_inner(), before.unwrap_or(u64::MAX), limit).await?;
    Ok(HttpResponse::Ok().json(json!({"messages": messages, "next_cursor": reached.map(cursor)})))
}

pub async fn events(api: web::Data<Api>, http: HttpRequest, id: web::Path<SessionId>) -> Response {
    let feed = api.agent.subscribe(id.into_inner(), extract::header(&http, "Last-Event-ID")?).await?;
    Ok(sse::respond(feed.into_stream()))
}
