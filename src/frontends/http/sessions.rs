//! The routes for sessions as wholes.

use super::paging::{self, Paging};
use super::{Api, Response, access, extract};
use crate::protocol::{Role, RunEdits, RunId, SessionId, SessionView, SettingsPatch};
use actix_web::{HttpRequest, HttpResponse, web};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
struct SessionPage {
    sessions: Vec<SessionView>,
    next_cursor: Option<String>,
}

/// List the sessions of every front end, the last used first
#[utoipa::path(get, path = "/v1/sessions", params(Paging), responses((status = 200, description = "A page", body = SessionPage)))]
pub async fn list_sessions(api: web::Data<Api>, http: HttpRequest) -> Response {
    let (limit, before) = paging::asked(&http)?;
    let mut sessions = api.agent.sessions(before, limit + 1).await?;
    let next_cursor = paging::cut(&mut sessions, limit, |last| (last.updated_at, last.id.clone()));
    // Someone has opened the dashboard, and may search next.
    if access::who(&http).sign_in().is_some() {
        actix::spawn(async move { api.agent.index_messages().await });
    }
    Ok(HttpResponse::Ok().json(SessionPage { sessions, next_cursor }))
}

/// Create an empty session
#[utoipa::path(post, path = "/v1/sessions", request_body = SettingsPatch, responses(
    (status = 201, description = "The session", body = SessionView),
    (status = 409, description = "It names a model, and none is set up"),
))]
pub async fn create_session(api: web::Data<Api>, body: web::Payload) -> Response {
    Ok(HttpResponse::Created().json(api.agent.create(extract::json(body).await?).await?))
}

/// Get a session
#[utoipa::path(get, path = "/v1/sessions/{id}", responses((status = 200, description = "The session", body = SessionView)))]
pub async fn get_session(api: web::Data<Api>, id: web::Path<SessionId>) -> Response {
    Ok(HttpResponse::Ok().json(api.agent.session(id.into_inner()).await?))
}

/// Rename a session, or change its settings from its next run
#[utoipa::path(patch, path = "/v1/sessions/{id}", request_body = SettingsPatch, responses(
    (status = 200, description = "The session", body = SessionView),
    (status = 409, description = "It names a model, and none is set up"),
))]
pub async fn configure_session(
    api: web::Data<Api>,
    id: web::Path<SessionId>,
    body: web::Payload,
) -> Response {
    Ok(HttpResponse::Ok().json(api.agent.configure(id.into_inner(), extract::json(body).await?).await?))
}

/// Cancel a session's runs and erase it
#[utoipa::path(delete, path = "/v1/sessions/{id}", responses(
    (status = 204, description = "Only its usage and grants remain"),
    (status = 409, description = "A message reached it meanwhile, so it was kept"),
))]
pub async fn erase_session(api: web::Data<Api>, id: web::Path<SessionId>) -> Response {
    api.agent.erase(id.into_inner()).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Cancel a session's runs, queued ones too
#[utoipa::path(post, path = "/v1/sessions/{id}/stop", responses((status = 204, description = "Nothing runs in it")))]
pub async fn stop_session(api: web::Data<Api>, id: web::Path<SessionId>) -> Response {
    let session = api.agent.session(id.into_inner()).await?;
    api.agent.stop(&session.id, Role::Owner, None).await?;
    Ok(HttpResponse::NoContent().finish())
}

#[derive(Serialize, ToSchema)]
struct Edits {
    /// Newest first.
    edits: Vec<RunEdits>,
}

/// List the runs whose edits stand
#[utoipa::path(get, path = "/v1/sessions/{id}/edits", responses((status = 200, description = "The runs", body = Edits)))]
pub async fn list_edits(api: web::Data<Api>, id: web::Path<SessionId>) -> Response {
    Ok(HttpResponse::Ok().json(Edits { edits: api.agent.edits(id.into_inner()).await? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Undo {
    /// By default, the newest run whose edits still stand.
    run_id: Option<RunId>,
}

#[derive(Serialize, ToSchema)]
struct Undone {
    /// Empty if there was nothing to undo.
    #[schema(value_type = Vec<String>)]
    restored: Vec<PathBuf>,
}

/// Put back the files that a run edited
#[utoipa::path(post, path = "/v1/sessions/{id}/undo", request_body = Undo, responses(
    (status = 200, description = "The files", body = Undone),
    (status = 409, description = "A run is in progress, a file has changed since, or its earlier version has expired"),
))]
pub async fn undo(api: web::Data<Api>, id: web::Path<SessionId>, body: web::Payload) -> Response {
    let Undo { run_id } = extract::json(body).await?;
    Ok(HttpResponse::Ok().json(Undone { restored: api.agent.undo(id.into_inner(), run_id).await? }))
}
