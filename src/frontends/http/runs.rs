//! Sending a message, and the routes for its run and its questions.

use super::{Api, Response, extract, sse};
use crate::actors::{Caller, Detail, Feed, Update};
use crate::config::Seconds;
use crate::protocol::{Error, QuestionId, RunId, RunStatus, SendRequest};
use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, web};
use futures_util::{Stream, stream};
use serde::Deserialize;
use serde_json::json;
use std::time::Duration;

pub async fn send(api: web::Data<Api>, http: HttpRequest, body: web::Payload) -> Response {
    let request: SendRequest = extract::json(body).await?;
    let caller = Caller::new("api-http".into(), extract::header(&http, "Idempotency-Key")?);
    if request.stream == Some(true) {
        let feed =
            api.agent.send(request, caller, Detail::Events, extract::header(&http, "Last-Event-ID")?).await?;
        return Ok(sse::respond(until_settled(feed)));
    }
    let run = api.agent.send(request, caller, Detail::Status, None).await?.settled(api.send_timeout).await?;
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

#[derive(Deserialize)]
struct Wait {
    wait: Option<Seconds>,
}

pub async fn get(api: web::Data<Api>, http: HttpRequest, id: web::Path<RunId>) -> Response {
    let patience = extract::query::<Wait>(&http)?.wait.map_or(Duration::ZERO, |wait| wait.0);
    Ok(HttpResponse::Ok().json(api.agent.run(id.into_inner(), patience).await?))
}

pub async fn cancel(api: web::Data<Api>, id: web::Path<RunId>) -> Response {
    Ok(HttpResponse::Ok().json(api.agent.cancel(id.into_inner()).await?))
}

pub async fn pending(api: web::Data<Api>) -> Response {
    Ok(HttpResponse::Ok().json(json!({"pending": api.agent.pending().await?})))
}

/// Answers with the run as it stands then.
pub async fn answer(api: web::Data<Api>, id: web::Path<QuestionId>, body: web::Payload) -> Response {
    let (run, _) = api.agent.answer(id.into_inner(), extract::json(body).await?).await?;
    Ok(HttpResponse::Ok().json(api.agent.run(run, Duration::ZERO).await?))
}
