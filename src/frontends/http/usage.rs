//! The routes for what has been spent, and what is left.

use super::{Api, Response, extract};
use crate::protocol::{DEFAULT_USAGE_DAYS, Quota, SessionId, UsageReport};
use actix_web::{HttpRequest, HttpResponse, web};
use serde::{Deserialize, Serialize};

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct Query {
    #[param(minimum = 1, maximum = 3660, default = 7)]
    days: Option<u32>,
    /// Also tells what this session's next request would be spent on.
    #[param(value_type = Option<String>)]
    session: Option<SessionId>,
}

/// Get spending by day and model, against the caps
#[utoipa::path(get, path = "/v1/usage", params(Query), responses(
    (status = 200, description = "The report", body = UsageReport),
    (status = 404, description = "There is no such session"),
))]
pub async fn usage(api: web::Data<Api>, http: HttpRequest) -> Response {
    let Query { days, session } = extract::query(&http)?;
    Ok(HttpResponse::Ok().json(api.agent.usage_with(days.unwrap_or(DEFAULT_USAGE_DAYS), session).await?))
}

#[derive(Serialize, utoipa::ToSchema)]
struct Quotas {
    providers: Vec<Quota>,
}

/// Ask each provider what credit remains
#[utoipa::path(get, path = "/v1/providers/quota", responses((status = 200, description = "Their answers", body = Quotas)))]
pub async fn quota(api: web::Data<Api>) -> Response {
    Ok(HttpResponse::Ok().json(Quotas { providers: api.agent.models().await?.catalog.quota().await }))
}
