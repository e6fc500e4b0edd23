//! serenity's gateway client, for the length of one session.
//!
//! Its `Client` restarts by itself with no growing pause, and falls back to Discord's own gateway, so
//! only its runner is used. That has a thread to itself: it spins on a socket that has ended, and
//! it gives each event a task, which only a runtime of one thread runs in order.

use crate::frontends::chat::platform::Fault;
use async_trait::async_trait;
use serenity::client::{Context, RawEventHandler};
use serenity::gateway::{
    GatewayError, Shard, ShardManager, ShardManagerOptions, ShardRunner, ShardRunnerOptions,
};
use serenity::http::HttpBuilder;
use serenity::model::event::Event;
use serenity::model::gateway::{GatewayIntents, ShardInfo};
use serenity::model::id::ShardId;
use std::sync::Arc;
use tokio::sync::mpsc;

const INTENTS: GatewayIntents = GatewayIntents::GUILDS
    .union(GatewayIntents::GUILD_MESSAGES)
    .union(GatewayIntents::DIRECT_MESSAGES)
    .union(GatewayIntents::MESSAGE_CONTENT);

/// The session's events, and last why it ended.
pub type Signal = Result<Box<Event>, Fault>;

/// Dropping the receiver ends the session.
pub fn start(url: String, token: String) -> std::io::Result<mpsc::UnboundedReceiver<Signal>> {
    let (signals, receiver) = mpsc::unbounded_channel();
    let runtime = move || tokio::runtime::Builder::new_current_thread().enable_all().build();
    let session = async move {
        let outcome = tokio::select! {
            outcome = Box::pin(run(url, &token, Forward(signals.clone()))) => outcome,
            () = signals.closed() => return,
        };
        // The last events are still in their tasks.
        tokio::task::yield_now().await;
        let _ = signals.send(Err(fault(outcome)));
    };
    std::thread::Builder::new()
        .name("discord".into())
        .spawn(move || runtime().map(|runtime| runtime.block_on(session)))?;
    Ok(receiver)
}

pub fn missing_intent() -> Fault {
    Fault::Misconfigured(
        "turn on Message Content Intent, on the Bot page of your application at discord.com/developers"
            .into(),
    )
}

fn fault(outcome: serenity::Result<()>) -> Fault {
    match outcome {
        Err(serenity::Error::Gateway(GatewayError::InvalidAuthentication)) => Fault::Revoked,
        Err(serenity::Error::Gateway(GatewayError::DisallowedGatewayIntents)) => missing_intent(),
        Err(error) => Fault::Unreachable(format!("the gateway failed: {error}")),
        Ok(()) => Fault::Unreachable("the gateway ended the session".into()),
    }
}

async fn run(url: String, token: &str, forward: Forward) -> serenity::Result<()> {
    // The runner insists on an HTTP client and a manager. With no token and no address, they can do nothing.
    let client = reqwest::Client::builder().tls_built_in_root_certs(false).build()?;
    let http = Arc::new(HttpBuilder::new("").client(client).ratelimiter_disabled(true).build());
    let (manager, _outcomes) = ShardManager::new(ShardManagerOptions {
        data: Arc::default(),
        event_handlers: Vec::new(),
        raw_event_handlers: Vec::new(),
        shard_index: 0,
        shard_init: 0,
        shard_total: 1,
        ws_url: Arc::default(),
        http: http.clone(),
        intents: INTENTS,
        presence: None,
    });
    // Without this, a runner that ends waits five seconds for itself.
    manager.shutdown_finished(ShardId(0));
    let info: ShardInfo = serde_json::from_str("[0, 1]")?;
    let shard = Shard::new(Arc::new(url.into()), token, info, INTENTS, None).await?;
    let raw_event_handlers = vec![Arc::new(forward) as Arc<dyn RawEventHandler>];
    let options = ShardRunnerOptions {
        data: Arc::default(),
        event_handlers: Vec::new(),
        raw_event_handlers,
        manager,
        shard,
        http,
    };
    ShardRunner::new(options).run().await
}

struct Forward(mpsc::UnboundedSender<Signal>);

#[async_trait]
impl RawEventHandler for Forward {
    async fn raw_event(&self, _: Context, event: Event) {
        let _ = self.0.send(Ok(Box::new(event)));
    }
}
