//! The OpenAI-compatible routes: chat completions, and the list of models.

mod error;
mod messages;
mod reply;
mod request;

use super::{Api, Hold, extract};
use crate::engine::setup::Mode;
use crate::protocol::{Cause, Error, ErrorCode};
use actix_web::{HttpRequest, HttpResponse, web};
use error::{Failed, OpenAiError};
use reply::Answer;
use request::ChatRequest;
use serde_json::{Value, json};

/// The model that is the agent with its tools.
const AGENT: &str = "errand";
/// The model that leaves the choice to the router.
const AUTO: &str = "auto";

type Response = Result<HttpResponse, OpenAiError>;

/// Create a chat completion, in OpenAI's format
///
/// The model `errand` is the agent, and also takes `work_dir` and `permissions`. `auto` and
/// `provider/model` are the router alone. Nothing but the usage is stored.
#[utoipa::path(post, path = "/v1/chat/completions", request_body = Object, responses(
    (status = 200, description = "The completion, or with `stream` its chunks", content(
        (Object = "application/json"), (String = "text/event-stream"),
    )),
    (status = 400, description = "The request is not valid, or too long for the model", body = Failed),
    (status = 404, description = "There is no such model", body = Failed),
    (status = 409, description = "No model is set up, or this is an automatic retry of the agent", body = Failed),
    (status = 429, description = "Too many runs, a rate limit, no credit, or a budget that is spent", body = Failed),
    (status = 502, description = "Every model failed", body = Failed),
    (status = 504, description = "Every model timed out", body = Failed),
))]
pub async fn complete(api: web::Data<Api>, http: HttpRequest, body: web::Payload) -> Response {
    let request: ChatRequest = extract::json(body).await.map_err(|error| error.0)?;
    let mode = request.mode();
    answer(&api, &http, request).await.map_err(|error| OpenAiError { error, mode })
}

async fn answer(api: &Api, http: &HttpRequest, request: ChatRequest) -> Result<HttpResponse, Error> {
    let (mode, delivery) = (request.mode(), request.delivery());
    // OpenAI's clients also retry after a timeout or a lost connection, where no header reaches them.
    let is_retry = http.headers().get("x-stainless-retry-count").is_some_and(|count| count != "0");
    if is_retry && mode == Mode::Agent {
        let message = "This is your client's automatic retry of a request that may already have run tools, so it \
                       was not run. Check what was done and send it anew, with a longer timeout if it timed out.";
        return Err(Error::new(ErrorCode::Conflict, message));
    }
    api.crowd.admit(Hold::Waiting)?;
    let (client, terms) = request.translate()?;
    Answer::new(api.agent.complete(client, terms).await?, mode).deliver(delivery).await
}

/// List the models that a chat completion can name, in OpenAI's format
#[utoipa::path(get, path = "/v1/models", responses((status = 200, description = "The list", body = Object)))]
pub async fn list_models(api: web::Data<Api>) -> Response {
    Ok(HttpResponse::Ok().json(json!({"object": "list", "data": listing(&api).await?})))
}

/// Get one of those models
#[utoipa::path(get, path = "/v1/models/{id}", responses(
    (status = 200, description = "The model", body = Object),
    (status = 404, description = "There is no such model", body = Failed),
))]
pub async fn get_model(api: web::Data<Api>, id: web::Path<String>) -> Response {
    let found = listing(&api).await?.into_iter().find(|model| model["id"] == **id);
    let unknown = || Error::not_found("model", &id).caused_by(Some(Cause::UnknownModel));
    Ok(HttpResponse::Ok().json(found.ok_or_else(unknown)?))
}

async fn listing(api: &Api) -> Result<Vec<Value>, Error> {
    let catalog = api.agent.models().await?.catalog;
    let theirs = catalog.models().iter().map(|model| (model.name.as_str(), model.name.provider()));
    let entry = |(id, owner)| json!({"id": id, "object": "model", "created": 0, "owned_by": owner});
    Ok([(AGENT, AGENT), (AUTO, AGENT)].into_iter().chain(theirs).map(entry).collect())
}
