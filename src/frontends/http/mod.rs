//! The HTTP API.

mod access;
mod auth;
mod catalog;
mod commands;
mod crowd;
mod downloads;
mod error;
mod extract;
mod history;
mod library;
mod mcp;
mod notes;
mod openai;
mod openapi;
mod paging;
mod pairing;
mod questions;
mod routes;
mod runs;
mod schedules;
mod sessions;
mod sse;
mod status;
mod usage;

use super::chat::Bots;
use super::{SignIns, Token};
use crate::actors::Agent;
use crate::config::Config;
use crate::protocol::{Error, ErrorCode};
use actix_web::dev::ServerHandle;
use actix_web::{App, HttpResponse, HttpServer, middleware, web};
use crowd::{Crowd, Hold};
use error::ApiError;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

const BACKLOG: u32 = 4096;
const BLOCKING_THREADS: usize = 4;

/// What every handler is given.
struct Api {
    agent: Agent,
    bots: Bots,
    access: access::Access,
    crowd: Crowd,
    sign_ins: SignIns,
    url: String,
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

pub fn serve(
    listener: TcpListener,
    agent: Agent,
    bots: Bots,
    token: Token,
    sign_ins: SignIns,
    config: &Config,
) -> io::Result<ServerHandle> {
    let (access, url) =
        (access::Access::new(token, &config.server), format!("http://{}", listener.local_addr()?));
    let crowd = Crowd::default();
    let api = web::Data::new(Api {
        crowd: crowd.clone(),
        agent,
        bots,
        access,
        sign_ins,
        url,
        send_timeout: config.limits.send_timeout_s.0,
    });
    let unknown = async || Response::Err(Error::new(ErrorCode::NotFound, "There is no such route.").into());
    let app = move || {
        App::new()
            .app_data(api.clone())
            .wrap(middleware::from_fn(access::check))
            .wrap(middleware::from_fn(crowd::thin))
            .route(super::mcp::http::PATH, web::to(mcp::serve))
            .configure(routes::configure)
            .configure(super::web::configure)
            .default_service(web::to(unknown))
    };
    // The workers only parse and relay; runs happen elsewhere.
    let workers = std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 4));
    // Without this, a client that hangs up goes unnoticed until something is written to it.
    let server = HttpServer::new(app).h1_allow_half_closed(false);
    // A burst of messages would otherwise start a thread and a database connection for each.
    let server = server.worker_max_blocking_threads(BLOCKING_THREADS);
    let server = server.max_connections(Crowd::most() / workers);
    let server = server.on_connect(move |_, data| drop(data.insert(crowd.count())));
    let server = server.workers(workers).tcp_nodelay(true).disable_signals().listen(listener)?.run();
    let handle = server.handle();
    actix::spawn(server);
    Ok(handle)
}
