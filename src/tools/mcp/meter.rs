//! Cutting off a server that floods its connection, before it takes the daemon's memory or a core.

use super::MAX_MESSAGE_BYTES;
use crate::protocol::density::{self, Density};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::sync::Semaphore;

/// What a server may send in `WINDOW` without answering any request.
const MAX_BYTES: usize = 4 * MAX_MESSAGE_BYTES;
const MAX_LINES: usize = 50_000;
const MAX_MESSAGES: usize = 20_000;
const WINDOW: Duration = Duration::from_secs(30);

/// Messages to a server that it has not taken yet.
const MAX_UNSENT: usize = 1000;

#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<Counts>>);

#[derive(Default)]
struct Counts {
    since: Option<Instant>,
    bytes: usize,
    lines: usize,
    messages: usize,
    flooded: bool,
    is_too_dense: bool,
}

impl Meter {
    /// Why the server was cut off, if it was.
    pub fn offence(&self) -> Option<String> {
        match *self.counts() {
            Counts { is_too_dense: true, .. } => Some(format!("it sent {}", density::excess())),
            Counts { flooded, .. } => flooded.then(|| "it flooded its connection".into()),
        }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the server is still within its limits after `change`.
    fn count(&self, change: impl FnOnce(&mut Counts)) -> bool {
        let mut counts = self.counts();
        if counts.since.is_none_or(|since| since.elapsed() > WINDOW) {
            *counts = Counts { since: Some(Instant::now()), bytes: 0, lines: 0, messages: 0, ..*counts };
        }
        change(&mut counts);
        counts.flooded |=
            counts.bytes > MAX_BYTES || counts.lines > MAX_LINES || counts.messages > MAX_MESSAGES;
        !counts.flooded && !counts.is_too_dense
    }
}

/// A server's output. rmcp skips lines that are too long or not JSON, so only here do they show.
pub struct MeteredRead<R> {
    output: R,
    meter: Meter,
    line: Density,
}

impl<R> MeteredRead<R> {
    pub fn new(output: R, meter: Meter) -> Self {
        Self { output, meter, line: Density::default() }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for MeteredRead<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.output).poll_read(cx, buffer))?;
        let read = &buffer.filled()[before..];
        let is_too_dense = read.split(|byte| *byte == b'\n').enumerate().any(|(index, piece)| {
            if index > 0 {
                self.line = Density::default();
            }
            !self.line.admits(piece)
        });
        let is_within = self.meter.count(|counts| {
            counts.is_too_dense |= is_too_dense;
            counts.bytes += read.len();
            counts.lines += memchr::memchr_iter(b'\n', read).count();
        });
        if !is_within {
            // Reading nothing is the end of the stream.
            buffer.set_filled(before);
        }
        Poll::Ready(Ok(()))
    }
}

pub struct Metered<T> {
    transport: T,
    meter: Meter,
    unsent: Arc<Semaphore>,
}

impl<T> Metered<T> {
    pub fn new(transport: T, meter: Meter) -> Self {
        Self { transport, meter, unsent: Arc::new(Semaphore::new(MAX_UNSENT)) }
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Metered<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let place = self.unsent.clone().try_acquire_owned();
        self.meter.counts().flooded |= place.is_err();
        let sending = self.transport.send(message);
        async move {
            let _place = place;
            sending.await
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        // rmcp spawns a task for each message. Those run first, or they would pile up.
        tokio::task::yield_now().await;
        let message = self.transport.receive().await?;
        let is_within = self.meter.count(|counts| {
            counts.messages += 1;
            if matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)) {
                (counts.bytes, counts.lines) = (0, 0);
            }
        });
        is_within.then_some(message)
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.transport.close()
    }
}
