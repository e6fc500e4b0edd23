//! The HTTP API.

mod access;
mod error;
mod extract;
mod runs;
mod sessions;
mod sse;
mod usage;

use super::Token;
use crate::actors::Agent;
use crate::config::Config;
use crate::protocol::{Error, ErrorCode};
use actix_web::dev::ServerHandle;
use actix_web::{App, HttpResponse, HttpServer, Resource, middleware, web};
use error::ApiError;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

const BACKLOG: u32 = 4096;

/// What every handler is given.
struct Api {
    agent: Agent,
    access: access::Access,
    send_timeout: Duration,
}

type Response = Result<HttpResponse, ApiError>;

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket =
        if address.is_ipv4() { tokio::net::TcpSocket::new_v4() } else { tokio::net::TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)?.into_std()
}

pub fn serve(listener: TcpListener, agent: Agent, token: Token, config: &Config) -> io::Result<ServerHandle> {
    let access = access::Access::new(token, &config.server);
    let api = web::Data::new(Api { agent, access, send_timeout: config.limits.send_timeout_s.0 });
    let app =
        move || App::new().app_data(api.clone()).wrap(middleware::from_fn(access::check)).configure(routes);
    // The workers only parse and relay; runs happen elsewhere.
    let workers = std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 4));
    let server =
        HttpServer::new(app).workers(workers).tcp_nodelay(true).disable_signals().listen(listener)?.run();
    let handle = server.handle();
    actix::spawn(server);
    Ok(handle)
}

fn routes(app: &mut web::ServiceConfig) {
    app.service(resource(access::HEALTH).get(health))
        .service(resource("/v1/send").post(runs::send))
        .service(resource("/v1/runs/{id}").get(runs::get))
        .service(resource("/v1/runs/{id}/cancel").post(runs::cancel))
        .service(resource("/v1/pending").get(runs::pending))
        .service(resource("/v1/pending/{id}").post(runs::answer))
        .service(resource("/v1/sessions").get(sessions::list))
        .service(
            resource("/v1/sessions/{id}")
                .get(sessions::get)
                .patch(sessions::configure)
                .delete(sessions::erase),
        )
        .service(resource("/v1/sessions/{id}/messages").get(sessions::messages))
        .service(resource("/v1/sessions/{id}/events").get(sessions::events))
        .service(resource("/v1/usage").get(usage::usage))
        .service(resource("/v1/providers/quota").get(usage::quota))
        .default_service(web::to(|| refuse(ErrorCode::NotFound, "There is no such route.")));
}

fn resource(path: &str) -> Resource {
    web::resource(path).default_service(web::to(|| {
        refuse(ErrorCode::MethodNotAllowed, "This route does not take that method.")
    }))
}

async fn refuse(code: ErrorCode, message: &str) -> Response {
    Err(Error::new(code, message).into())
}

async fn health() -> HttpResponse {
    HttpResponse::Ok().json(serde_json::json!({"status": "ok"}))
}
