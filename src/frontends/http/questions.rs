//! The routes for open questions, and for the grants that answers have left.

use super::{Api, ApiError, Hold, Response, access, extract, sse};
use crate::actors::pending::{Listen, Notice};
use crate::protocol::{Answer, Error, Question, QuestionId, RunView, StoredGrant};
use actix::{Actor, Context, Handler};
use actix_web::{HttpRequest, HttpResponse, web};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use std::time::Duration;
use tokio::sync::watch;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
struct Questions {
    /// The first to expire first.
    pending: Vec<Question>,
}

/// List the open questions of every front end
#[utoipa::path(get, path = "/v1/pending", responses((status = 200, description = "The questions", body = Questions)))]
pub async fn list_questions(api: web::Data<Api>) -> Response {
    Ok(HttpResponse::Ok().json(Questions { pending: api.agent.pending().await? }))
}

/// A listener that keeps only the fact that something changed, so a client that lags costs nothing.
struct Bell(watch::Sender<()>);

impl Actor for Bell {
    type Context = Context<Self>;
}

impl Handler<Notice> for Bell {
    type Result = ();

    fn handle(&mut self, _: Notice, _: &mut Context<Self>) {
        self.0.send_replace(());
    }
}

/// Follow the open questions
#[utoipa::path(get, path = "/v1/pending/events", responses((
    status = 200, body = String, content_type = "text/event-stream",
    description = "An event `pending` with the whole list, at once and after every change",
)))]
pub async fn follow_questions(api: web::Data<Api>, http: HttpRequest) -> Response {
    api.crowd.admit(Hold::Waiting)?;
    let (ring, mut rung) = watch::channel(());
    let bell = Bell(ring).start();
    api.agent.listen(Listen { prefix: String::new(), only: None, mailbox: bell.downgrade().recipient() });
    rung.mark_changed();
    let lists =
        stream::unfold((api.agent.clone(), bell, rung, None), async |(agent, bell, mut rung, shown)| {
            loop {
                rung.changed().await.ok()?;
                let pending = agent.pending().await.ok()?;
                let ids = Some(pending.iter().map(|question| question.id.clone()).collect::<Vec<_>>());
                if ids != shown {
                    return Some((
                        sse::frame("pending", None, &Questions { pending }),
                        (agent, bell, rung, ids),
                    ));
                }
            }
        });
    Ok(sse::respond_with(lists.take_until(access::signed_out(&api, &http))))
}

/// Answer a question
#[utoipa::path(post, path = "/v1/pending/{id}", request_body = Answer, responses(
    (status = 200, description = "The run as it stands once the answer is stored", body = RunView),
    (status = 409, description = "The question has been settled"),
))]
pub async fn answer(api: web::Data<Api>, id: web::Path<QuestionId>, body: web::Payload) -> Response {
    let (run, _) = api.agent.answer(id.into_inner(), extract::json(body).await?).await?;
    Ok(HttpResponse::Ok().json(api.agent.run(run, Duration::ZERO).await?))
}

#[derive(Serialize, ToSchema)]
struct Grants {
    /// Newest first.
    grants: Vec<StoredGrant>,
}

/// List what the answer "always" has allowed
#[utoipa::path(get, path = "/v1/grants", responses((status = 200, description = "The grants", body = Grants)))]
pub async fn list_grants(api: web::Data<Api>) -> Response {
    Ok(HttpResponse::Ok().json(Grants { grants: api.agent.grants().await? }))
}

/// Revoke a grant
#[utoipa::path(delete, path = "/v1/grants/{id}", responses((status = 204, description = "Such calls ask again")))]
pub async fn revoke_grant(api: web::Data<Api>, id: web::Path<String>) -> Response {
    api.agent.revoke(id.parse().map_err(|_| ApiError(Error::not_found("grant", &id)))?).await?;
    Ok(HttpResponse::NoContent().finish())
}
