//! Sending a message, and the routes for its run.

use super::{Api, Hold, Response, access, extract, sse};
use crate::actors::{Caller, Detail, Feed, Update};
use crate::config::Seconds;
use crate::protocol::{Error, RunId, RunStatus, RunView, SendRequest};
use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, web};
use futures_util::{Stream, StreamExt, stream};
use serde::Deserialize;
use std::time::Duration;

/// Send a message
///
/// It starts a run, or steers the one in progress. A disconnect does not cancel it.
#[utoipa::path(
    post, path = "/v1/send", request_body = SendRequest,
    params(
        Wait,
        ("Idempotency-Key" = Option<String>, Header, nullable = false, description = "A repeat joins the same run"),
        ("Last-Event-ID" = Option<u64>, Header, nullable = false, description = "Where a repeated stream goes on from"),
    ),
    responses(
        (
            status = 200, content((RunView = "application/json"), (String = "text/event-stream")),
            description = "The run, once it ends or waits for a person. With `stream`, its events and last an event `run`",
        ),
        (status = 409, description = "No model is set up, or the idempotency key belongs to another message"),
        (status = 429, description = "Too many runs are active, or too many messages are queued in the session"),
        (status = 502, description = "The run failed; its `error` says why", body = RunView),
    ),
)]
pub async fn send(api: web::Data<Api>, http: HttpRequest, body: web::Payload) -> Response {
    let patience = extract::query::<Wait>(&http)?.wait.map_or(api.send_timeout, |wait| wait.0);
    let request: SendRequest = extract::json(body).await?;
    let caller = Caller::new(access::who(&http).origin(), extract::header(&http, "Idempotency-Key")?);
    if request.stream == Some(true) || !patience.is_zero() {
        api.crowd.admit(Hold::Waiting)?;
    }
    if request.stream == Some(true) {
        let feed =
            api.agent.send(request, caller, Detail::Events, extract::header(&http, "Last-Event-ID")?).await?;
        return Ok(sse::respond(until_settled(feed).take_until(access::signed_out(&api, &http))));
    }
    let run = api.agent.send(request, caller, Detail::Status, None).await?.settled(patience).await?;
    let status =
        if run.outcome.status == RunStatus::Failed { StatusCode::BAD_GATEWAY } else { StatusCode::OK };
    Ok(HttpResponse::build(status).json(run))
}

/// The run's events, and last the run itself, when it ends or waits for a person.
fn until_settled(feed: Feed) -> impl Stream<Item = Result<Update, Error>> {
    stream::try_unfold(Some(feed), |feed| async move {
        let Some(mut feed) = feed else { return Ok(None) };
        loop {
            match feed.next().await? {
                Some(Update::Run(run)) if run.outcome.status == RunStatus::Running => {}
                Some(event @ Update::Event(_)) => return Ok(Some((event, Some(feed)))),
                last => return Ok(last.map(|run| (run, None))),
            }
        }
    })
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct Wait {
    /// For how many seconds to hold while the run is `running`.
    #[param(value_type = Option<f64>, minimum = 0, maximum = 31622400)]
    wait: Option<Seconds>,
}

/// Get a run
#[utoipa::path(get, path = "/v1/runs/{id}", params(Wait), responses((status = 200, description = "The run", body = RunView)))]
pub async fn get_run(api: web::Data<Api>, http: HttpRequest, id: web::Path<RunId>) -> Response {
    let patience = extract::query::<Wait>(&http)?.wait.map_or(Duration::ZERO, |wait| wait.0);
    if !patience.is_zero() {
        api.crowd.admit(Hold::Waiting)?;
    }
    Ok(HttpResponse::Ok().json(api.agent.run(id.into_inner(), patience).await?))
}

/// Cancel a run
#[utoipa::path(post, path = "/v1/runs/{id}/cancel", responses((status = 200, description = "The run", body = RunView)))]
pub async fn cancel_run(api: web::Data<Api>, id: web::Path<RunId>) -> Response {
    Ok(HttpResponse::Ok().json(api.agent.cancel(id.into_inner()).await?))
}
