//! Hands messages over in order. A new session replays nothing, so each known channel is first read
//! from where the last one left off, and its new messages wait: taking one would move its cursor.

use super::id;
use super::incoming::Reader;
use super::rest::{Call, Rest};
use crate::frontends::chat::platform::{Arrival, Fault, Inlet, Message, MessageId, Place};
use futures_util::stream::{FuturesUnordered, StreamExt};
use serde::Deserialize;
use serde_json::Value;
use serenity::http::{LightMethod, Route};
use serenity::model::channel;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

const PAGE: usize = 100;
const CHANNELS_AT_ONCE: usize = 4;
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// How long a channel waits for the gateway to describe its server.
const SERVER_PATIENCE: Duration = Duration::from_secs(30);

/// A message, with whoever is to be told once it is stored.
pub type Live = (Message, Option<oneshot::Sender<()>>);

/// Returns when `live` has ended. What is still held then is read again by the next session.
pub async fn deliver(
    rest: &Rest,
    reader: &watch::Receiver<Reader>,
    mut live: mpsc::UnboundedReceiver<Live>,
    inlet: &dyn Inlet,
) -> Result<(), Fault> {
    let mut known = inlet.last_seen().await?;
    // The channels that were used last are the likeliest to have someone waiting.
    known.sort_by_key(|(_, last)| Reverse(last.parse::<u64>().unwrap_or(0)));
    let mut held: HashMap<_, _> =
        known.iter().map(|(place, _)| (place.address.clone(), Vec::new())).collect();
    let history = History { rest, reader, inlet, turns: Semaphore::new(CHANNELS_AT_ONCE) };
    let mut reading: FuturesUnordered<_> =
        known.into_iter().map(|(place, last)| history.read(place, last)).collect();
    let mut batch = Vec::new();
    loop {
        let (mut ready, mut waiting) = (Vec::new(), Vec::new());
        tokio::select! {
            count = live.recv_many(&mut batch, PAGE) => {
                if count == 0 {
                    return Ok(());
                }
                for (message, stored) in batch.drain(..) {
                    waiting.extend(stored);
                    // A command is in no history, so it must not be held, and it moves no cursor.
                    match held.get_mut(&message.place.address).filter(|_| message.id.is_some()) {
                        Some(held) => held.push(message),
                        None => ready.push(message),
                    }
                }
            }
            Some(place) = reading.next() => ready = held.remove(&place?.address).unwrap_or_default(),
        }
        take(inlet, ready).await?;
        waiting.into_iter().for_each(|stored| _ = stored.send(()));
    }
}

async fn take(inlet: &dyn Inlet, messages: Vec<Message>) -> Result<(), Fault> {
    if messages.is_empty() {
        Ok(())
    } else {
        inlet.take(messages.into_iter().map(Arrival::Message).collect()).await
    }
}

struct History<'a> {
    rest: &'a Rest,
    reader: &'a watch::Receiver<Reader>,
    inlet: &'a dyn Inlet,
    turns: Semaphore,
}

impl History<'_> {
    async fn read(&self, place: Place, mut after: MessageId) -> Result<Place, Fault> {
        // A message from the REST API does not name its server, and would pass for a private one.
        let guild_id = place.group.as_ref().map(|group| id(&group.id)).transpose()?;
        // Until then a mention of the bot's role would pass for talk among people.
        let mut reader = self.reader.clone();
        let described = reader.wait_for(|reader| !guild_id.is_some_and(|id| reader.awaits(id)));
        drop(tokio::time::timeout(SERVER_PATIENCE, described).await);
        loop {
            let page = self.page(&place, &after).await?;
            let read = |message| match channel::Message::deserialize(message) {
                Ok(mut message) => {
                    message.guild_id = guild_id;
                    self.reader.borrow().message(&message)
                }
                Err(error) => {
                    tracing::warn!(%error, "a message on Discord is unreadable");
                    None
                }
            };
            // A page holds the messages next after the cursor, newest first.
            let messages = page.iter().rev().filter_map(read).collect();
            take(self.inlet, messages).await?;
            match page.first().and_then(|newest| newest["id"].as_str()) {
                Some(newest) if page.len() == PAGE => after = newest.into(),
                _ => return Ok(place),
            }
        }
    }

    /// Empty if the channel is gone or closed to the bot. An outage holds up this channel alone.
    async fn page(&self, place: &Place, after: &str) -> Result<Vec<Value>, Fault> {
        let route = Route::ChannelMessages { channel_id: id(&place.address.chat)? };
        let call = Call::new(LightMethod::Get, route)
            .query(vec![("after", after.into()), ("limit", PAGE.to_string())]);
        let mut backoff = Duration::from_millis(250);
        loop {
            let turn = self.turns.acquire().await;
            let outcome = self.rest.read::<Option<_>>(call.clone()).await;
            drop(turn);
            let pause = match outcome {
                Ok(page) => return Ok(page.unwrap_or_default()),
                Err(Fault::RetryAfter(pause)) => pause,
                Err(Fault::Unreachable(_)) => {
                    backoff = (backoff * 2).min(MAX_PAUSE);
                    backoff
                }
                Err(Fault::Revoked) => return Err(Fault::Revoked),
                Err(fault) => {
                    tracing::info!(channel = place.address.chat, %fault, "a channel on Discord cannot be read");
                    return Ok(Vec::new());
                }
            };
            tokio::time::sleep(pause).await;
        }
    }
}
