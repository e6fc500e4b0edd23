//! One request and its streamed reply, under deadlines.

use super::classify::Fault;
use super::draft::Draft;
use super::framing::Framer;
use super::model::Model;
use super::provider::Provider;
use crate::config::{ProviderConfig, Seconds};
use crate::engine::model::{Delta, FailureKind};
use crate::protocol::density;
use std::cell::Cell;
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until, timeout};

const FAILED_PROBES: u32 = 3;
/// How long the token counts and the end of the body may lag behind a finished reply.
const TRAILER_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug)]
pub struct Deadlines {
    first_token: Duration,
    progress: Duration,
    total: Duration,
    probe_interval: Duration,
    probe_retry: Duration,
}

impl Deadlines {
    /// A nearby server may have to load the model and read a long prompt on a CPU. Hosted ones go
    /// quiet too, while they reason in private or hold back a tool call until it is whole.
    pub fn new(entry: &ProviderConfig, is_nearby: bool) -> Self {
        let [first_token, progress, total] = if is_nearby { [1800, 900, 14400] } else { [300, 300, 3600] };
        let or = |set: Option<Seconds>, default| set.unwrap_or(Seconds::whole(default)).0;
        Self {
            first_token: or(entry.first_token_timeout_s, first_token),
            progress: or(entry.progress_timeout_s, progress),
            total: or(entry.total_timeout_s, total),
            probe_interval: or(entry.probe_interval_s, 30),
            probe_retry: or(entry.probe_retry_s, 10),
        }
    }

    /// No later than any deadline.
    fn trailer_due(&self, progress: &Progress<'_>) -> Instant {
        let pause = progress.quiet_since() + self.progress.min(self.first_token);
        (Instant::now() + TRAILER_WAIT).min(pause).min(progress.started + self.total)
    }
}

/// When the reply last grew. Comments, pings and empty deltas do not count.
struct Progress<'a> {
    started: Instant,
    latest: Cell<Option<Instant>>,
    received: &'a Cell<usize>,
    /// The provider has said why the reply stopped, and only its counts are still to come.
    is_finished: Cell<bool>,
}

impl Progress<'_> {
    fn quiet_since(&self) -> Instant {
        self.latest.get().unwrap_or(self.started)
    }

    /// The fault, unless the reply is finished by then: none may fail a reply that is complete.
    async fn unless_finished(&self, fault: impl Future<Output = Fault>) -> Option<Fault> {
        Some(fault.await).filter(|_| !self.is_finished.get())
    }
}

/// `received` follows the size of the reply so far.
pub async fn run(
    model: &Model,
    body: Vec<u8>,
    received: &Cell<usize>,
    on_delta: &mut dyn FnMut(Delta),
) -> Result<Draft, Fault> {
    let progress = Progress {
        started: Instant::now(),
        latest: Cell::new(None),
        received,
        is_finished: Cell::new(false),
    };
    // A stream that never pauses uses up the task's budget, which would starve the timers.
    let overdue = tokio::task::unconstrained(overdue(&model.provider.deadlines, &progress));
    tokio::select! {
        biased;
        result = receive(model, body, &progress, on_delta) => result,
        Some(fault) = progress.unless_finished(overdue) => Err(fault),
        Some(fault) = progress.unless_finished(gone_silent(&model.provider, &progress)) => Err(fault),
    }
}

async fn receive(
    model: &Model,
    body: Vec<u8>,
    progress: &Progress<'_>,
    on_delta: &mut dyn FnMut(Delta),
) -> Result<Draft, Fault> {
    let wire = model.provider.wire;
    let mut response = model.provider.send(&wire.call_route(model), Some(body)).await?;
    let (mut framer, mut decoder, mut draft) =
        (Framer::new(wire.framing()), wire.decoder(), Draft::default());
    let mut trailer_due = None;
    loop {
        // Once the provider has said why the reply stopped, losing the rest loses only the counts.
        let chunk = match trailer_due {
            None => response.chunk().await?,
            Some(due) => {
                let chunk = tokio::time::timeout_at(due, response.chunk()).await;
                chunk.ok().and_then(Result::ok).flatten()
            }
        };
        let before = draft.size();
        let mut on_event = |event: &[u8]| match draft.is_closed() {
            true => Ok(()),
            false => {
                density::check(event).map_err(|excess| Fault::Excess("an event", excess))?;
                decoder.event(event, &mut draft).and_then(|()| draft.check_size())
            }
        };
        let fed = match &chunk {
            Some(chunk) => framer.feed(chunk, &mut on_event),
            None => framer.finish(&mut on_event),
        };
        // What follows the end marker is not read, unless it happens to share its chunk.
        fed.or_else(|fault| if draft.is_closed() { draft.check_size() } else { Err(fault) })?;
        if draft.size() > before {
            progress.latest.set(Some(Instant::now()));
            progress.received.set(draft.size());
        }
        draft.take_deltas().for_each(&mut *on_delta);
        if chunk.is_none() || draft.is_closed() {
            if !draft.is_finished() {
                return Err(framer.foreign_text().map_or(Fault::CutShort, Fault::Foreign));
            }
            if chunk.is_some() {
                release(response).await;
            }
            decoder.finish(&mut draft);
            return draft.check_arguments().map(|()| draft);
        }
        if draft.is_finished() {
            progress.is_finished.set(true);
            trailer_due.get_or_insert_with(|| model.provider.deadlines.trailer_due(progress));
        }
    }
}

/// A connection is reused only if its body was read to the end, which mostly follows at once.
async fn release(mut response: reqwest::Response) {
    async fn drain(response: &mut reqwest::Response) {
        while let Ok(Some(_)) = response.chunk().await {}
    }
    if timeout(Duration::from_millis(1), drain(&mut response)).await.is_err() {
        tokio::spawn(async move { timeout(TRAILER_WAIT, drain(&mut response)).await });
    }
}

async fn overdue(limits: &Deadlines, progress: &Progress<'_>) -> Fault {
    loop {
        let pause = match progress.latest.get() {
            None => {
                (progress.started, limits.first_token, "did not begin its reply in", "first_token_timeout_s")
            }
            Some(latest) => (latest, limits.progress, "stalled in its reply for", "progress_timeout_s"),
        };
        let total = (progress.started, limits.total, "did not finish its reply in", "total_timeout_s");
        let (since, limit, what, setting) = std::cmp::min_by_key(pause, total, |next| next.0 + next.1);
        let now = Instant::now();
        if since + limit <= now {
            return Fault::Overdue { what, limit, setting };
        }
        // The first token may bring the deadline forward.
        sleep_until((since + limit).min(now + limits.progress)).await;
    }
}

async fn gone_silent(provider: &Provider, progress: &Progress<'_>) -> Fault {
    let Deadlines { probe_interval, probe_retry, .. } = provider.deadlines;
    // Too short for a call to count its own last probe again.
    let recent = probe_interval.min(probe_retry) / 2;
    loop {
        let since = progress.quiet_since();
        sleep_until(since + probe_interval).await;
        let mut failures = 0;
        while progress.quiet_since() == since {
            // A refusal, such as a rate limit, still shows that the server is there.
            let down = provider.health_within(recent).await.err().filter(|failure| {
                matches!(
                    failure.kind,
                    FailureKind::Timeout | FailureKind::Unreachable | FailureKind::Transient
                )
            });
            failures = if down.is_some() { failures + 1 } else { 0 };
            if failures == FAILED_PROBES && progress.quiet_since() == since {
                return Fault::Silent { probes: failures };
            }
            sleep(if failures == 0 { probe_interval } else { probe_retry }).await;
        }
    }
}
