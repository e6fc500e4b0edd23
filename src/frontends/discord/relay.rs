//! Carries serenity's WebSocket over a connection of Errand's own.
//!
//! serenity would dial the gateway with an old certificate verifier, which trusts authorities whose
//! keys have leaked (RUSTSEC-2026-0382), and with no proxy. So it is given an address on loopback.

use crate::config::NetworkConfig;
use crate::frontends::chat::platform::Fault;
use crate::net;
use futures_util::stream::{self, BoxStream, StreamExt};
use reqwest::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use std::time::Duration;
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use url::Url;

/// A close frame with code 4000, "unknown error".
const CLOSE: [u8; 4] = [0x88, 2, 0x0f, 0xa0];
const MAX_HANDSHAKE: u64 = 4096;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

/// The address to give serenity, and its connections. The path is a secret, so that no other
/// program on this machine gets through.
pub async fn bind() -> io::Result<(String, BoxStream<'static, Caller>)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(io::Error::other)?;
    let path = format!("/{}", hex::encode(secret));
    let url = format!("ws://{}{path}", listener.local_addr()?);
    let sockets =
        stream::unfold(listener, |listener| async { Some((listener.accept().await.ok()?.0, listener)) });
    let callers = sockets
        .map(move |socket| tokio::time::timeout(HANDSHAKE_TIME, Caller::read(socket, path.clone())))
        .buffer_unordered(16)
        .filter_map(|caller| async { caller.ok().flatten() });
    Ok((url, callers.boxed()))
}

/// A connection from serenity, whose handshake awaits its answer.
pub struct Caller {
    socket: TcpStream,
    key: String,
}

impl Caller {
    async fn read(mut socket: TcpStream, path: String) -> Option<Self> {
        socket.set_nodelay(true).ok()?;
        let mut lines = BufReader::new((&mut socket).take(MAX_HANDSHAKE)).lines();
        lines.next_line().await.ok()?.filter(|line| line.starts_with(&format!("GET {path}?")))?;
        let mut key = None;
        while let Some((name, value)) = lines.next_line().await.ok()??.split_once(": ") {
            if SEC_WEBSOCKET_KEY == name {
                key = Some(value.into());
            }
        }
        Some(Self { socket, key: key? })
    }

    /// Joins the caller to `gateway`, until the caller leaves.
    pub async fn connect(mut self, mut gateway: Url, network: &NetworkConfig) -> Result<(), Fault> {
        let unreachable =
            |error| Fault::Unreachable(format!("cannot reach the gateway: {}", net::describe(error)));
        let _ = gateway.set_scheme(if gateway.scheme() == "ws" { "http" } else { "https" });
        gateway.set_query(Some("v=10&encoding=json"));
        let request = (net::upgrading_client(&gateway, network).map_err(unreachable)?.get(gateway))
            .header(CONNECTION, "upgrade")
            .header(UPGRADE, "websocket")
            .header(SEC_WEBSOCKET_VERSION, "13")
            .header(SEC_WEBSOCKET_KEY, &self.key);
        let response = request.send().await.map_err(unreachable)?;
        let accept = response.headers().get(SEC_WEBSOCKET_ACCEPT).and_then(|accept| accept.to_str().ok());
        let accept = accept
            .ok_or_else(|| Fault::Unreachable(format!("the gateway answered {}", response.status())))?;
        let answer = format!(
            "HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\n\
             sec-websocket-accept: {accept}\r\n\r\n"
        );
        let (mut from_gateway, mut to_gateway) = io::split(response.upgrade().await.map_err(unreachable)?);
        let (mut from_caller, mut to_caller) = self.socket.split();
        // serenity spins on the end of a stream. It reconnects on a close frame, or on a second one
        // where it let the first pass, so it gets one, and its socket stays open.
        let down = async {
            let _ = io::copy(&mut answer.as_bytes().chain(&mut from_gateway), &mut to_caller).await;
            let _ = to_caller.write_all(&CLOSE).await;
            std::future::pending().await
        };
        let up = async {
            let _ = io::copy(&mut from_caller, &mut to_gateway).await;
            let _ = io::copy(&mut from_caller, &mut io::sink()).await;
        };
        tokio::select! {
            () = down => {}
            () = up => {}
        }
        Ok(())
    }
}
