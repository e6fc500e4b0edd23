//! The routes for schedules and for running work.

use super::paging::{self, Paging};
use super::{Api, Response, extract};
use crate::protocol::*;
use actix_web::{HttpRequest, HttpResponse, web};
use serde::Serialize;
use utoipa::ToSchema;

type Id = web::Path<String>;

#[derive(Serialize, ToSchema)]
struct SchedulePage {
    schedules: Vec<ScheduleView>,
    total: usize,
    next_cursor: Option<String>,
}

/// List the schedules, the newest first
#[utoipa::path(get, path = "/v1/schedules", params(Paging), responses((status = 200, description = "A page", body = SchedulePage)))]
pub async fn list_schedules(api: web::Data<Api>, http: HttpRequest) -> Response {
    let (limit, before) = paging::asked(&http)?;
    let (mut schedules, total) = api.agent.schedules(before.unwrap_or(i64::MAX), limit + 1).await?;
    let next_cursor = paging::cut(&mut schedules, limit, |last| last.number);
    Ok(HttpResponse::Ok().json(SchedulePage { schedules, total, next_cursor }))
}

/// Create a schedule
#[utoipa::path(post, path = "/v1/schedules", request_body = ScheduleDraft, responses(
    (status = 201, description = "The schedule", body = ScheduleView),
    (status = 404, description = "There is no such session"),
    (status = 409, description = "There are too many, or it names a model and none is set up"),
))]
pub async fn create_schedule(api: web::Data<Api>, body: web::Payload) -> Response {
    Ok(HttpResponse::Created().json(api.agent.save_schedule(None, extract::json(body).await?).await?))
}

/// Check a schedule without creating it
#[utoipa::path(post, path = "/v1/schedules/preview", request_body = ScheduleDraft, responses(
    (status = 200, description = "Its next firings, and what it may do", body = SchedulePreview),
    (status = 404, description = "There is no such session"),
))]
pub async fn preview_schedule(api: web::Data<Api>, body: web::Payload) -> Response {
    Ok(HttpResponse::Ok().json(api.agent.preview_schedule(extract::json(body).await?).await?))
}

/// Get a schedule
#[utoipa::path(get, path = "/v1/schedules/{id}", responses((status = 200, description = "The schedule", body = ScheduleView)))]
pub async fn get_schedule(api: web::Data<Api>, id: Id) -> Response {
    Ok(HttpResponse::Ok().json(api.agent.schedule(id.into_inner()).await?))
}

/// Change a schedule
#[utoipa::path(patch, path = "/v1/schedules/{id}", request_body = ScheduleDraft, responses(
    (status = 200, description = "The schedule", body = ScheduleView),
    (status = 409, description = "It cannot be read, or it names a model and none is set up"),
))]
pub async fn change_schedule(api: web::Data<Api>, id: Id, body: web::Payload) -> Response {
    Ok(HttpResponse::Ok()
        .json(api.agent.save_schedule(Some(id.into_inner()), extract::json(body).await?).await?))
}

/// Remove a schedule and its history
#[utoipa::path(delete, path = "/v1/schedules/{id}", responses((status = 204, description = "A firing that was running is cancelled")))]
pub async fn remove_schedule(api: web::Data<Api>, id: Id) -> Response {
    api.agent.act_on_schedule(id.into_inner(), ScheduleAction::Remove).await?;
    Ok(HttpResponse::NoContent().finish())
}

async fn act(api: web::Data<Api>, id: Id, action: ScheduleAction) -> Response {
    Ok(HttpResponse::Ok().json(api.agent.act_on_schedule(id.into_inner(), action).await?))
}

/// Pause a schedule
#[utoipa::path(post, path = "/v1/schedules/{id}/pause", responses(
    (status = 200, description = "The schedule", body = ScheduleView),
    (status = 409, description = "It is done"),
))]
pub async fn pause_schedule(api: web::Data<Api>, id: Id) -> Response {
    act(api, id, ScheduleAction::Pause).await
}

/// Resume a schedule from now
#[utoipa::path(post, path = "/v1/schedules/{id}/resume", responses(
    (status = 200, description = "The schedule", body = ScheduleView),
    (status = 409, description = "It is done, or cannot be read"),
))]
pub async fn resume_schedule(api: web::Data<Api>, id: Id) -> Response {
    act(api, id, ScheduleAction::Resume).await
}

/// Fire a schedule now, out of turn
#[utoipa::path(post, path = "/v1/schedules/{id}/run", responses(
    (status = 200, description = "The schedule, whose `last` is the new firing", body = ScheduleView),
    (status = 409, description = "A firing of it is running"),
))]
pub async fn run_schedule(api: web::Data<Api>, id: Id) -> Response {
    act(api, id, ScheduleAction::Run).await
}

#[derive(Serialize, ToSchema)]
struct Firings {
    firings: Vec<FiringView>,
}

/// List a schedule's firings, the newest first
#[utoipa::path(get, path = "/v1/schedules/{id}/firings", responses((status = 200, description = "All that are kept", body = Firings)))]
pub async fn list_firings(api: web::Data<Api>, id: Id) -> Response {
    Ok(HttpResponse::Ok().json(Firings { firings: api.agent.firings(id.into_inner()).await? }))
}

/// Mark the results of a session's schedules as read
#[utoipa::path(post, path = "/v1/sessions/{id}/read", responses((status = 204, description = "None is unread")))]
pub async fn mark_read(api: web::Data<Api>, id: web::Path<SessionId>) -> Response {
    api.agent.mark_read(api.agent.session(id.into_inner()).await?.id, None).await?;
    Ok(HttpResponse::NoContent().finish())
}

#[derive(Serialize, ToSchema)]
struct Jobs {
    jobs: Vec<WorkView>,
}

/// List the background commands, subagents and firings that are running
#[utoipa::path(get, path = "/v1/jobs", responses((status = 200, description = "The oldest first", body = Jobs)))]
pub async fn list_jobs(api: web::Data<Api>) -> Response {
    Ok(HttpResponse::Ok().json(Jobs { jobs: api.agent.running_work().await? }))
}

/// Get the last output of running work
#[utoipa::path(get, path = "/v1/jobs/{id}", responses((status = 200, description = "The work", body = WorkTail)))]
pub async fn tail_job(api: web::Data<Api>, id: Id) -> Response {
    Ok(HttpResponse::Ok().json(api.agent.tail_work(&id).await?))
}

/// Stop running work
#[utoipa::path(delete, path = "/v1/jobs/{id}", responses((status = 204, description = "It is stopped")))]
pub async fn stop_job(api: web::Data<Api>, id: Id) -> Response {
    api.agent.stop_work(&id).await?;
    Ok(HttpResponse::NoContent().finish())
}
