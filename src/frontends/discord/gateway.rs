//! One gateway session: where it connects, how often it may resume, and when it is given up.

use super::relay::{self, Caller};
use super::{may_reach, shard};
use crate::frontends::chat::platform::{Access, Fault, Inlet};
use futures_util::stream::{FuturesUnordered, StreamExt};
use serenity::model::event::Event;
use std::convert::Infallible;
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until};
use url::Url;

/// The pause before each attempt to resume. After the last, a new session is begun.
const RESUME_PAUSES: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(500), Duration::from_secs(2)];

/// Passes on the session's events, in order, until it ends.
pub async fn run(
    access: &Access,
    url: &str,
    inlet: &dyn Inlet,
    pass_on: impl Fn(Box<Event>),
) -> Result<Infallible, Fault> {
    let local = |error| Fault::Unreachable(format!("cannot start the gateway's client: {error}"));
    let mut url = address(access, url)?;
    let (relay_url, mut callers) = relay::bind().await.map_err(local)?;
    let mut signals = shard::start(relay_url, access.token.clone()).map_err(local)?;
    let connect = |caller: Caller, url, pause: Option<Duration>| async move {
        if let Some(pause) = pause {
            sleep(pause).await;
        }
        caller.connect(url, &access.network).await
    };
    let mut connections = FuturesUnordered::new();
    // `None` until the session has begun.
    let mut pauses: Option<std::slice::Iter<Duration>> = None;
    let mut deadline = Some(Instant::now() + access.patience);
    loop {
        tokio::select! {
            biased;
            signal = signals.recv() => {
                let event = signal.unwrap_or_else(|| Err(Fault::Unreachable("the gateway's client stopped".into())))?;
                if let Event::Ready(event) = &*event {
                    url = address(access, &event.ready.resume_gateway_url).unwrap_or(url);
                }
                if matches!(*event, Event::Ready(_) | Event::Resumed(_)) {
                    (pauses, deadline) = (Some(RESUME_PAUSES.iter()), None);
                }
                pass_on(event);
            }
            Some(caller) = callers.next() => {
                let mut pause = None;
                if let Some(pauses) = &mut pauses {
                    let next = *pauses.next().ok_or(Fault::Unreachable("the session cannot be resumed".into()))?;
                    inlet.reconnecting("the connection was lost".into());
                    (pause, deadline) = (Some(next), Some(Instant::now() + next + access.patience));
                }
                connections.push(connect(caller, url.clone(), pause));
            }
            Some(outcome) = connections.next() => outcome?,
            () = async { sleep_until(deadline.unwrap_or_else(Instant::now)).await }, if deadline.is_some() => {
                return Err(Fault::Unreachable("the gateway does not answer".into()));
            }
        }
    }
}

fn address(access: &Access, url: &str) -> Result<Url, Fault> {
    let url = Url::parse(url).ok().filter(|url| may_reach(access.api_url.as_ref(), url));
    url.ok_or_else(|| {
        Fault::Misconfigured("the server names a gateway that is not on the host of `api_url`".into())
    })
}
