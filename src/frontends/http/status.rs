//! The routes by which the daemon tells how it is.

use super::{Api, Response};
use crate::protocol::Status;
use actix_web::{HttpResponse, web};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
}

/// Check that the daemon answers
#[utoipa::path(get, path = "/healthz", responses((status = 200, description = "It does", body = Health)))]
pub async fn health() -> HttpResponse {
    HttpResponse::Ok().json(Health { status: "ok" })
}

/// Get the version, the models, the sandbox and any problems
#[utoipa::path(get, path = "/v1/status", responses((status = 200, description = "The status", body = Status)))]
pub async fn status(api: web::Data<Api>) -> Response {
    Ok(HttpResponse::Ok().json(api.agent.status(api.url.clone()).await?))
}

/// Get counts and latencies since the daemon started, for Prometheus
#[utoipa::path(get, path = "/metrics", responses(
    (status = 200, description = "OpenMetrics text", body = String, content_type = "application/openmetrics-text"),
))]
pub async fn metrics(api: web::Data<Api>) -> Response {
    let text = crate::actors::metrics::render(api.agent.pending().await?.len(), api.agent.admission());
    Ok(HttpResponse::Ok()
        .content_type("application/openmetrics-text; version=1.0.0; charset=utf-8")
        .body(text))
}
