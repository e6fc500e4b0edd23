//! The routes for notes.

use super::paging::{self, Paging};
use super::{Api, ApiError, Response, extract};
use crate::protocol::{Error, Note, NotePatch};
use actix_web::{HttpRequest, HttpResponse, web};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// Words to search for. The best matches come first, on one page.
    q: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct NotePage {
    notes: Vec<Note>,
    next_cursor: Option<String>,
}

/// List the notes, the newest first, or search them
#[utoipa::path(get, path = "/v1/notes", params(Wanted, Paging), responses((status = 200, description = "A page", body = NotePage)))]
pub async fn list_notes(api: web::Data<Api>, http: HttpRequest) -> Response {
    let ((limit, before), Wanted { q }) = (paging::asked(&http)?, extract::query(&http)?);
    let mut notes = match q.filter(|words| !words.trim().is_empty()) {
        Some(words) => api.agent.search_notes(words, limit).await?,
        None => api.agent.notes(before.unwrap_or(i64::MAX), limit + 1).await?,
    };
    let next_cursor = paging::cut(&mut notes, limit, |note| note.id);
    Ok(HttpResponse::Ok().json(NotePage { notes, next_cursor }))
}

/// List the pinned notes, as the model reads them
#[utoipa::path(get, path = "/v1/notes/pinned", responses((status = 200, description = "All of them, the oldest first", body = NotePage)))]
pub async fn list_pinned_notes(api: web::Data<Api>) -> Response {
    Ok(HttpResponse::Ok().json(NotePage { notes: api.agent.pinned_notes().await?, next_cursor: None }))
}

/// Add a note
#[utoipa::path(post, path = "/v1/notes", request_body = NotePatch, responses((status = 201, description = "The note", body = Note)))]
pub async fn add_note(api: web::Data<Api>, body: web::Payload) -> Response {
    Ok(HttpResponse::Created().json(api.agent.save_note(None, extract::json(body).await?).await?))
}

/// Change, pin or unpin a note
#[utoipa::path(patch, path = "/v1/notes/{id}", request_body = NotePatch, responses((status = 200, description = "The note", body = Note)))]
pub async fn change_note(api: web::Data<Api>, id: web::Path<String>, body: web::Payload) -> Response {
    Ok(HttpResponse::Ok().json(api.agent.save_note(Some(number(&id)?), extract::json(body).await?).await?))
}

/// Erase a note
#[utoipa::path(delete, path = "/v1/notes/{id}", responses((status = 204, description = "It is gone from the database's files")))]
pub async fn remove_note(api: web::Data<Api>, id: web::Path<String>) -> Response {
    api.agent.remove_note(number(&id)?).await?;
    Ok(HttpResponse::NoContent().finish())
}

fn number(id: &str) -> Result<i64, ApiError> {
    Ok(id.parse().map_err(|_| Error::not_found("note", id))?)
}
