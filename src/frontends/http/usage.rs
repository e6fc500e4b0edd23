//! The routes for what has been spent, and what is left.

use super::{Api, Response, extract};
use crate::protocol::{DEFAULT_USAGE_DAYS, SessionId};
use actix_web::{HttpRequest, HttpResponse, web};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Query {
    days: Option<u32>,
    session: Option<SessionId>,
}

pub async fn usage(api: web::Data<Api>, http: HttpRequest) -> Response {
    let Query { days, session } = extract::query(&http)?;
    Ok(HttpResponse::Ok().json(api.agent.usage_with(days.unwrap_or(DEFAULT_USAGE_DAYS), session).await?))
}

pub async fn quota(api: web::Data<Api>) -> Response {
    Ok(HttpResponse::Ok().json(json!({"providers": api.agent.models().await?.catalog.quota().await})))
}
