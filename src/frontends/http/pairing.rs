//! The routes by which people are paired with the chat bots.

use super::{Api, Response, extract};
use crate::home::Env;
use crate::protocol::{Chat, ChatStatus, Error, Invitation, Role};
use actix_web::{HttpResponse, web};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Get the bots, who is paired with them, and the codes that are open
#[utoipa::path(get, path = "/v1/pairing", responses((status = 200, description = "The bots", body = ChatStatus)))]
pub async fn get_pairing(api: web::Data<Api>) -> Response {
    Ok(HttpResponse::Ok().json(api.agent.status(api.url.clone()).await?.chat))
}

#[derive(Serialize, ToSchema)]
struct Chats {
    chats: Vec<Chat>,
}

/// List the paired chats, which a schedule's results can be sent to
#[utoipa::path(get, path = "/v1/chats", responses((status = 200, description = "Owners' private chats first", body = Chats)))]
pub async fn list_chats(api: web::Data<Api>) -> Response {
    let chats = api.agent.db().read(crate::store::chat::rooms::list).await.map_err(Error::from)?;
    Ok(HttpResponse::Ok().json(Chats { chats }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Invite {
    role: Role,
    /// `telegram` or `discord`: starts that bot, with its token from the environment or the secret store.
    platform: Option<String>,
}

/// Make a code with which one person pairs
#[utoipa::path(post, path = "/v1/pairing/codes", request_body = Invite, responses(
    (status = 200, description = "The code, and the bots to send it to", body = Invitation),
    (status = 400, description = "The request is not valid, or no bot is set up"),
))]
pub async fn create_code(api: web::Data<Api>, body: web::Payload) -> Response {
    let Invite { role, platform } = extract::json(body).await?;
    Ok(HttpResponse::Ok().json(api.bots.invite(platform.as_deref(), role, &Env::new()).await?))
}

/// Unpair a person or a group, and stop their tasks
#[utoipa::path(delete, path = "/v1/pairing/{platform}/{id}", responses((status = 204, description = "They are unpaired")))]
pub async fn unpair(api: web::Data<Api>, path: web::Path<(String, String)>) -> Response {
    let ((platform, id), bots) = (path.into_inner(), api.bots.clone());
    // A task of its own, so that their runs are stopped even if the caller goes away.
    let removed = actix::spawn(async move { bots.remove(&format!("{platform}:{id}")).await });
    removed.await.map_err(crate::actors::unavailable)??;
    Ok(HttpResponse::NoContent().finish())
}
