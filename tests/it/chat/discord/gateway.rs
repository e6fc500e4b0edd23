//! The mock's gateway. A session outlives its socket, and replays what was missed when it is resumed.

use super::objects::{self, BOT};
use super::{Discord, Shared, World};
use crate::chat::driver::Driver;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};
use tokio_tungstenite::tungstenite::protocol::CloseFrame;

/// Servers, their messages, private messages, and the text of messages.
const INTENTS: u64 = 1 | 1 << 9 | 1 << 12 | 1 << 15;

/// `None` drops the connection.
type Socket = mpsc::UnboundedSender<Option<Message>>;

#[derive(Default)]
pub struct State {
    pub url: String,
    /// What the REST API names in place of `url`.
    pub advertised: Option<String>,
    /// In milliseconds, if not the usual.
    pub heartbeat: Option<u64>,
    /// How many of the next heartbeats get no answer, and of the next sockets no greeting.
    pub withheld_acks: usize,
    pub withheld_hellos: usize,
    pub withholds_servers: bool,
    /// The code with which every attempt to identify, or to resume, is closed.
    pub refuses_identify: Option<u16>,
    pub refuses_resume: Option<u16>,
    pub identified: usize,
    pub resume_attempts: usize,
    pub acks: usize,
    /// Every dispatch of the session.
    log: Vec<Value>,
    socket: Option<Socket>,
}

impl State {
    pub fn is_live(&self) -> bool {
        self.socket.as_ref().is_some_and(|socket| !socket.is_closed())
    }

    pub fn dispatch(&mut self, event: &str, data: Value) {
        let payload = json!({ "op": 0, "s": self.log.len() + 1, "t": event, "d": data });
        self.socket.iter().for_each(|socket| send(socket, &payload));
        self.log.push(payload);
    }

    /// With no code, the connection drops.
    pub fn close(&mut self, code: Option<u16>) {
        self.socket.take().iter().for_each(|socket| close(socket, code));
    }

    /// Sends one last frame.
    pub fn end_with(&mut self, frame: Message) {
        self.socket.take().into_iter().for_each(|socket| drop(socket.send(Some(frame.clone()))));
    }
}

fn send(socket: &Socket, payload: &Value) {
    let _ = socket.send(Some(Message::text(payload.to_string())));
}

fn close(socket: &Socket, code: Option<u16>) {
    let _ = socket
        .send(code.map(|code| Message::Close(Some(CloseFrame { code: code.into(), reason: "".into() }))));
}

/// Uses up one of `count`, if any is left.
fn spend(count: &mut usize) -> bool {
    std::mem::replace(count, count.saturating_sub(1)) > 0
}

pub(super) async fn serve(listener: TcpListener, world: Shared) {
    while let Ok((stream, _)) = listener.accept().await {
        let world = world.clone();
        tokio::spawn(async move {
            converse(stream, &world).await;
            // Whoever waits on `is_live` looks again.
            world.change(|_| ());
        });
    }
}

async fn converse(stream: TcpStream, world: &Shared) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut target = String::new();
    let note = |request: &Request, response: Response| {
        target = request.uri().to_string();
        Ok(response)
    };
    let mut stream = tokio_tungstenite::accept_hdr_async(stream, note).await.ok()?;
    let (socket, mut frames) = mpsc::unbounded_channel();
    world.change(|world| {
        if !spend(&mut world.gateway.withheld_hellos) {
            send(&socket, &json!({ "op": 10, "d": { "heartbeat_interval": world.gateway.heartbeat.unwrap_or(41_250) } }));
        }
    });
    loop {
        tokio::select! {
            frame = frames.recv() => {
                let frame = frame??;
                let is_last = frame.is_close();
                stream.send(frame).await.ok().filter(|()| !is_last)?;
            }
            frame = stream.next() => if let Message::Text(text) = frame?.ok()? {
                world.change(|world| world.hear(&serde_json::from_str(&text).unwrap(), &target, &socket));
            },
        }
    }
}

impl World {
    fn hear(&mut self, payload: &Value, target: &str, socket: &Socket) {
        let data = &payload["d"];
        let token = data["token"].as_str().map(|token| token.trim_start_matches("Bot "));
        let is_known = !self.is_revoked && token == Some(Discord::TOKEN);
        match (payload["op"].as_u64(), target) {
            (Some(1), _) if spend(&mut self.gateway.withheld_acks) => {}
            (Some(1), _) => {
                self.gateway.acks += 1;
                send(socket, &json!({ "op": 11 }));
            }
            (Some(2 | 6), _) if !is_known => close(socket, Some(4004)),
            (Some(2), "/?v=10&encoding=json") if data["intents"] == INTENTS => self.identify(socket),
            (Some(6), "/resume?v=10&encoding=json") => self.resume(data, socket),
            _ => self.fault(format!("the gateway got op {} at {target}", payload["op"])),
        }
    }

    fn identify(&mut self, socket: &Socket) {
        let gateway = &mut self.gateway;
        gateway.identified += 1;
        if let Some(code) = gateway.refuses_identify.or(self.lacks_intent.then_some(4014)) {
            return close(socket, Some(code));
        }
        (gateway.log, gateway.socket) = (Vec::new(), Some(socket.clone()));
        let servers = self.rooms.iter().copied().filter_map(objects::guild_id);
        let servers: Value = servers.map(|id| json!({ "id": id, "unavailable": true })).collect();
        let ready = json!({
            "v": 10, "user": objects::user(BOT), "guilds": servers, "session_id": gateway.identified.to_string(),
            "resume_gateway_url": format!("{}/resume", gateway.url), "application": { "id": BOT.to_string(), "flags": 0 },
        });
        gateway.dispatch("READY", ready);
        if !gateway.withholds_servers {
            self.describe_servers();
        }
    }

    pub(super) fn describe_servers(&mut self) {
        let gateway = &mut self.gateway;
        self.rooms
            .iter()
            .copied()
            .filter_map(objects::guild)
            .for_each(|guild| gateway.dispatch("GUILD_CREATE", guild));
    }

    fn resume(&mut self, data: &Value, socket: &Socket) {
        let gateway = &mut self.gateway;
        gateway.resume_attempts += 1;
        let is_current = objects::id_of(&data["session_id"]) == gateway.identified as u64;
        let missed =
            data["seq"].as_u64().filter(|_| is_current).and_then(|seq| gateway.log.get(seq as usize..));
        match (gateway.refuses_resume, missed) {
            (Some(code), _) => close(socket, Some(code)),
            (None, None) => send(socket, &json!({ "op": 9, "d": false })),
            (None, Some(missed)) => {
                missed.iter().for_each(|payload| send(socket, payload));
                gateway.socket = Some(socket.clone());
                gateway.dispatch("RESUMED", json!({}));
            }
        }
    }
}
