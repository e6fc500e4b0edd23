//! From the token to arrivals: the checks before a session, and what becomes of its events.

use super::incoming::{self, Reader};
use super::rest::{Call, Rest};
use super::{Discord, catch_up, gateway, outgoing, shard};
use crate::frontends::chat::platform::{Arrival, CommandHelp, Fault, Inlet};
use futures_util::future::{BoxFuture, FutureExt};
use futures_util::stream::{FuturesUnordered, StreamExt};
use serde::Deserialize;
use serde_json::Value;
use serenity::http::{LightMethod, Route};
use serenity::model::application::{ApplicationFlags, Interaction};
use serenity::model::event::Event;
use serenity::model::gateway::{BotGateway, SessionStartLimit};
use serenity::model::id::{ApplicationId, InteractionId};
use serenity::model::{Permissions, channel};
use std::convert::Infallible;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot, watch};

const PERMISSIONS: Permissions = Permissions::VIEW_CHANNEL
    .union(Permissions::SEND_MESSAGES)
    .union(Permissions::SEND_MESSAGES_IN_THREADS)
    .union(Permissions::READ_MESSAGE_HISTORY)
    .union(Permissions::ATTACH_FILES);

/// Discord resets the token of a bot that begins more sessions in a day than it may. Once this few
/// are left, they are spread over the rest of the day.
const FEW_SESSIONS: u64 = 200;

#[derive(Deserialize)]
struct Application {
    id: ApplicationId,
    flags: ApplicationFlags,
}

pub async fn listen(
    discord: &Discord,
    commands: &[CommandHelp],
    inlet: &dyn Inlet,
) -> Result<Infallible, Fault> {
    let rest = &discord.rest;
    let application = prepare(rest, commands).await?;
    let gateway: BotGateway = rest.read(Call::new(LightMethod::Get, Route::GatewayBot)).await?;
    if let Some(pause) = rationed(&gateway.session_start_limit) {
        inlet.reconnecting(format!(
            "few of today's connections are left; the next is in {} s",
            pause.as_secs()
        ));
        tokio::time::sleep(pause).await;
    }
    let (events, heard) = mpsc::unbounded_channel();
    let session = async {
        let Err(fault) =
            gateway::run(&discord.access, &gateway.url, inlet, move |event| drop(events.send(event))).await;
        Ok(fault)
    };
    // What was heard before the session ended is still taken.
    let (fault, ()) = tokio::try_join!(session, hear(rest, application, heard, inlet))?;
    Err(fault)
}

/// Checks the intent here because a session that the gateway refuses may still count as begun.
async fn prepare(rest: &Rest, commands: &[CommandHelp]) -> Result<ApplicationId, Fault> {
    let Application { id, flags } =
        rest.read(Call::new(LightMethod::Get, Route::Oauth2ApplicationCurrent)).await?;
    if !flags.intersects(
        ApplicationFlags::GATEWAY_MESSAGE_CONTENT | ApplicationFlags::GATEWAY_MESSAGE_CONTENT_LIMITED,
    ) {
        return Err(shard::missing_intent());
    }
    let register = Call::new(LightMethod::Put, Route::Commands { application_id: id });
    // Commands also work as ordinary messages, and the menu outlives a connection.
    if let Err(fault) = rest.send(register.json(outgoing::commands(commands))).await {
        tracing::warn!(%fault, "Discord's command menu was not updated");
    }
    Ok(id)
}

fn rationed(limit: &SessionStartLimit) -> Option<Duration> {
    (limit.remaining < FEW_SESSIONS)
        .then(|| Duration::from_millis(limit.reset_after / limit.remaining.max(1)))
}

async fn hear(
    rest: &Rest,
    application: ApplicationId,
    mut events: mpsc::UnboundedReceiver<Box<Event>>,
    inlet: &dyn Inlet,
) -> Result<(), Fault> {
    let Some(Event::Ready(ready)) = events.recv().await.map(|event| *event) else { return Ok(()) };
    let invitation = format!(
        "https://discord.com/oauth2/authorize?client_id={application}&scope=bot+applications.commands&permissions={}",
        PERMISSIONS.bits()
    );
    let connected = || inlet.connected(ready.ready.user.tag(), Some(invitation.clone()));
    connected();
    let (reader, current) = watch::channel(Reader::new(&ready.ready));
    let (queue, queued) = mpsc::unbounded_channel();
    let sort = async move {
        let sorter = Sorter { rest, inlet, reader, queue };
        // Off the queue: an interaction must be acknowledged within three seconds.
        let mut answers = FuturesUnordered::new();
        loop {
            tokio::select! {
                event = events.recv() => match event.map(|event| *event) {
                    Some(Event::Resumed(_)) => connected(),
                    Some(event) => answers.extend(sorter.sort(event)),
                    None => break,
                },
                Some(()) = answers.next() => {}
            }
        }
        answers.count().await;
        Ok(())
    };
    tokio::try_join!(sort, catch_up::deliver(rest, &current, queued, inlet)).map(drop)
}

struct Sorter<'a> {
    rest: &'a Rest,
    inlet: &'a dyn Inlet,
    reader: watch::Sender<Reader>,
    queue: mpsc::UnboundedSender<catch_up::Live>,
}

impl<'a> Sorter<'a> {
    /// Queues what a person wrote. For an interaction, returns the work of answering it.
    fn sort(&self, event: Event) -> Option<BoxFuture<'a, ()>> {
        let (rest, inlet) = (self.rest, self.inlet);
        match event {
            Event::GuildCreate(event) => self.reader.send_modify(|reader| reader.join(event.guild)),
            Event::MessageCreate(event) => {
                self.queue.send((self.reader.borrow().message(&event.message)?, None)).ok()?
            }
            Event::MessageUpdate(event) => {
                let mut message = channel::Message::default();
                event.apply_to_message(&mut message);
                self.queue.send((self.reader.borrow().edit(&message)?, None)).ok()?;
            }
            Event::InteractionCreate(event) => match event.interaction {
                Interaction::Command(command) => {
                    let message = self.reader.borrow().command(&command);
                    let echo = outgoing::commanded(&message.text);
                    let (stored, is_stored) = oneshot::channel();
                    self.queue.send((message, Some(stored))).ok()?;
                    // A command is in no history: the echo must not say that it was taken before it is.
                    let answer = async move {
                        if is_stored.await.is_ok() {
                            acknowledge(rest, command.id, command.token, echo).await;
                        }
                    };
                    return Some(answer.boxed());
                }
                Interaction::Component(component) => {
                    let press = Arrival::Press(incoming::press(&component));
                    let answer = async move {
                        acknowledge(rest, component.id, component.token, outgoing::pressed()).await;
                        if let Err(fault) = inlet.take(vec![press]).await {
                            tracing::warn!(%fault, "a press on Discord was not taken");
                        }
                    };
                    return Some(answer.boxed());
                }
                _ => {}
            },
            Event::Unknown(event) if matches!(&*event.kind, "MESSAGE_CREATE" | "INTERACTION_CREATE") => {
                tracing::warn!(event.kind, "an event from Discord is unreadable");
            }
            _ => {}
        }
        None
    }
}

/// If this fails, as for an event that is replayed late, what the person asked for is still done.
async fn acknowledge(rest: &Rest, interaction_id: InteractionId, token: String, body: Value) {
    let route = Route::InteractionResponse { interaction_id, token: &token };
    if let Err(fault) = rest.send(Call::new(LightMethod::Post, route).json(body)).await {
        tracing::warn!(%fault, "an interaction on Discord was not acknowledged");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_sessions_of_a_day_are_spread_over_it() {
        let pause = |remaining| {
            let limit = serde_json::json!({ "remaining": remaining, "reset_after": 60_000, "total": 1000, "max_concurrency": 1 });
            rationed(&serde_json::from_value(limit).unwrap()).map(|pause| pause.as_secs())
        };
        assert_eq!([1000, 200, 30, 0].map(pause), [None, None, Some(2), Some(60)]);
    }
}
