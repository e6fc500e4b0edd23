//! The MCP servers: which are configured, and starting and stopping them as that changes.

use crate::config::mcp::{McpConfig, McpName};
use crate::tools::mcp::{Host, Server};
use actix::prelude::*;
use futures_util::future::join_all;
use std::collections::BTreeMap;
use std::sync::Arc;

pub struct Mcp {
    host: Arc<Host>,
    servers: BTreeMap<McpName, Arc<Server>>,
    /// Servers' messages are parsed here, where a flood of them holds up no session. It is started
    /// with the first server.
    thread: Option<Arbiter>,
    halted: bool,
}

#[derive(Message)]
#[rtype("Vec<Arc<Server>>")]
pub struct List;

/// Makes these the servers. One whose entry is unchanged keeps running, unless it is to `restart`.
#[derive(Message)]
#[rtype("Vec<Arc<Server>>")]
pub struct Apply {
    pub wanted: BTreeMap<McpName, McpConfig>,
    pub restart: Vec<McpName>,
}

/// A run is about to start, so servers that were given up on get another try.
#[derive(Message)]
#[rtype("()")]
pub struct Nudge;

#[derive(Message)]
#[rtype("()")]
pub struct Halt;

impl Actor for Mcp {
    type Context = Context<Self>;
}

impl Mcp {
    /// Returns with the servers' remembered tools in the registry, and waits for none of them.
    pub fn new(host: Host, wanted: BTreeMap<McpName, McpConfig>) -> Self {
        let mut mcp = Self { host: Arc::new(host), servers: BTreeMap::new(), thread: None, halted: false };
        mcp.start_missing(wanted);
        mcp
    }

    fn start_missing(&mut self, wanted: BTreeMap<McpName, McpConfig>) {
        for (name, config) in wanted.into_iter().filter(|_| !self.halted) {
            self.servers.entry(name.clone()).or_insert_with(|| {
                let thread = self.thread.get_or_insert_with(Arbiter::new).handle();
                Server::start(name, config, self.host.clone(), &thread)
            });
        }
    }

    fn list(&self) -> Vec<Arc<Server>> {
        self.servers.values().cloned().collect()
    }
}

async fn stop(servers: Vec<Arc<Server>>) -> Vec<Arc<Server>> {
    join_all(servers.iter().map(|server| server.stop())).await;
    servers
}

impl Handler<List> for Mcp {
    type Result = Vec<Arc<Server>>;

    fn handle(&mut self, _: List, _: &mut Context<Self>) -> Self::Result {
        self.list()
    }
}

/// Other messages wait, for the few seconds at most that stopping takes. Two instances of a server
/// never overlap, since it may hold a port or a lock.
impl Handler<Apply> for Mcp {
    type Result = AtomicResponse<Self, Vec<Arc<Server>>>;

    fn handle(&mut self, Apply { wanted, restart }: Apply, _: &mut Context<Self>) -> Self::Result {
        let goes = |name: &McpName, server: &mut Arc<Server>| {
            wanted.get(name) != Some(&server.config) || restart.contains(name)
        };
        let going = self.servers.extract_if(.., goes).map(|(_, server)| server).collect();
        AtomicResponse::new(Box::pin(stop(going).into_actor(self).map(|stopped, mcp, _| {
            for server in &stopped {
                match wanted.get(&server.name) {
                    Some(config) if !config.disabled => {}
                    Some(_) => server.unlist(),
                    None => {
                        server.unlist();
                        server.forget();
                    }
                }
            }
            mcp.start_missing(wanted);
            mcp.list()
        })))
    }
}

impl Handler<Nudge> for Mcp {
    type Result = ();

    fn handle(&mut self, _: Nudge, _: &mut Context<Self>) {
        self.servers.values().for_each(|server| server.nudge());
    }
}

impl Handler<Halt> for Mcp {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: Halt, _: &mut Context<Self>) -> Self::Result {
        self.halted = true;
        let stopping = stop(self.list());
        Box::pin(async move { drop(stopping.await) })
    }
}
