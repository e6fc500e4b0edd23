//! The server over streamable HTTP. It keeps no sessions, so clients outlive a restart.

use super::{TaskServer, tasks};
use crate::actors::Agent;
use crate::protocol::{MAX_MESSAGE_BYTES, TaskSite, density};
use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, web};
use http_body_util::{BodyExt, Full};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

pub const PATH: &str = "/mcp";

/// A message of the greatest size, however it is escaped.
const MAX_BODY_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

/// For a request that has been admitted. It carries it between two versions of the `http` crate.
pub async fn respond(agent: Agent, request: &HttpRequest, body: web::Payload) -> HttpResponse {
    let body = match body.to_bytes_limited(MAX_BODY_BYTES).await {
        Ok(Ok(body)) => body,
        Ok(Err(error)) => return error.error_response(),
        Err(_) => {
            return HttpResponse::PayloadTooLarge()
                .body(format!("The body is over {} MiB.", MAX_BODY_BYTES >> 20));
        }
    };
    if let Err(excess) = density::check(&body) {
        return HttpResponse::PayloadTooLarge().body(format!("The body has {excess}."));
    }
    let start = http::Request::builder().method(request.method().as_str()).uri(PATH);
    let start = request
        .headers()
        .iter()
        .fold(start, |start, (name, value)| start.header(name.as_str(), value.as_bytes()));
    let Ok(request) = start.body(Full::new(body)) else { return HttpResponse::BadRequest().finish() };

    let server = TaskServer::new(move |request| {
        let agent = agent.clone();
        async move { tasks::carry_out(&agent, request, TaskSite::default()).await }
    });
    // Host and Origin have been checked, as for every route.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_BODY_BYTES);
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), NeverSessionManager::default().into(), config);
    let (head, body) = service.handle(request).await.into_parts();

    let mut response = HttpResponse::build(StatusCode::from_u16(head.status.as_u16()).unwrap_or_default());
    for (name, value) in &head.headers {
        response.append_header((name.as_str(), value.as_bytes()));
    }
    response.streaming(body.into_data_stream())
}
