//! The routes for the MCP servers that Errand uses, and the one at which it is a server itself.

use super::{Api, Hold, Response, extract};
use crate::protocol::{McpRequest, McpServer, McpServers};
use actix_web::{HttpRequest, HttpResponse, web};
use utoipa::IntoResponses;

#[derive(IntoResponses)]
#[expect(dead_code)]
enum Listed {
    /// The servers that the request concerns
    #[response(status = 200)]
    Done(McpServers),
    /// `config.toml` or the secret store needs mending first
    #[response(status = 409)]
    Refused,
}

async fn answer(api: &Api, request: McpRequest) -> Response {
    Ok(HttpResponse::Ok().json(McpServers { servers: api.agent.mcp(request).await? }))
}

/// It has a token of its own, since the API's would let a caller approve.
pub async fn serve(api: web::Data<Api>, request: HttpRequest, body: web::Payload) -> Response {
    api.access.admit_agent(&request)?;
    api.crowd.admit(Hold::Waiting)?;
    Ok(crate::frontends::mcp::http::respond(api.agent.clone(), &request, body).await)
}

/// List the MCP servers, with their tools and problems
#[utoipa::path(get, path = "/v1/mcp/servers", responses(Listed))]
pub async fn list_mcp_servers(api: web::Data<Api>) -> Response {
    answer(&api, McpRequest::List).await
}

/// Add or replace an MCP server
///
/// Whatever looks like a secret goes to the secret store. It waits up to 30 s for the server to start.
#[utoipa::path(put, path = "/v1/mcp/servers/{name}", request_body = McpServer, responses(Listed))]
pub async fn put_mcp_server(api: web::Data<Api>, name: web::Path<String>, body: web::Payload) -> Response {
    answer(&api, McpRequest::Put([(name.into_inner(), extract::json(body).await?)].into())).await
}

/// Stop an MCP server, and remove it with its stored secrets
#[utoipa::path(delete, path = "/v1/mcp/servers/{name}", responses(
    (status = 204, description = "It is gone"),
    (status = 409, description = "`config.toml` or the secret store needs mending first"),
))]
pub async fn remove_mcp_server(api: web::Data<Api>, name: web::Path<String>) -> Response {
    api.agent.mcp(McpRequest::Remove(name.into_inner())).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Restart an MCP server
///
/// It waits up to 30 s for the server to start.
#[utoipa::path(post, path = "/v1/mcp/servers/{name}/restart", responses(Listed))]
pub async fn restart_mcp_server(api: web::Data<Api>, name: web::Path<String>) -> Response {
    answer(&api, McpRequest::Restart(Some(name.into_inner()))).await
}
