//! The routes for slash commands.

use super::{Api, Response, extract};
use crate::frontends::commands::{self, Command};
use crate::protocol::SessionId;
use actix_web::{HttpResponse, web};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
struct CommandView {
    name: &'static str,
    about: &'static str,
    /// What its optional argument is.
    argument: Option<&'static str>,
    /// It starts a run, and so goes to `/v1/send`.
    is_message: bool,
}

#[derive(Serialize, ToSchema)]
struct Commands {
    commands: Vec<CommandView>,
}

/// List the slash commands
#[utoipa::path(get, path = "/v1/commands", responses((status = 200, description = "The commands", body = Commands)))]
pub async fn list_commands() -> HttpResponse {
    let view = |command: &Command| CommandView {
        name: command.name(),
        about: command.about(),
        argument: command.argument(),
        is_message: command.is_message(),
    };
    HttpResponse::Ok().json(Commands { commands: Command::ALL.iter().map(view).collect() })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CommandLine {
    /// As a person types it.
    #[schema(example = "/status")]
    text: String,
}

/// Run a slash command in a session, which need not exist yet
#[utoipa::path(post, path = "/v1/sessions/{id}/commands", request_body = CommandLine, responses(
    (status = 200, description = "Its reply", body = commands::Reply),
    (status = 409, description = "It cannot be done just now"),
))]
pub async fn run_command(api: web::Data<Api>, id: web::Path<SessionId>, body: web::Payload) -> Response {
    let CommandLine { text } = extract::json(body).await?;
    Ok(HttpResponse::Ok().json(commands::run_for_owner(&api.agent, id.into_inner(), None, &text).await?))
}
