//! Collecting a process's output until it ends, and showing a bounded sample of it meanwhile.

use crate::text;
use crate::tools::output::Spool;
use crate::tools::process::Process;
use crate::tools::{CallContext, ToolError, blocking};
use std::io::{self, PipeReader};
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::time::{Instant, sleep, sleep_until, timeout};

/// What a pipe holds by default.
const CHUNK_BYTES: usize = 64 << 10;

/// The most that an unprivileged process can make a pipe hold.
const MAX_PIPE_BYTES: usize = 1 << 20;

/// How long a killed process gets to die. One that is stuck in the kernel may never.
const KILL_LIMIT: Duration = Duration::from_secs(10);

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
const PROGRESS_BYTES: usize = 2048;

pub enum Ending {
    Exited(ExitStatus),
    TimedOut,
    Cancelled,
    Lost(io::Error),
}

pub async fn until_end(
    mut process: Process,
    output: PipeReader,
    limit: Duration,
    cx: &CallContext,
) -> Result<(Spool, Ending), ToolError> {
    let unreadable = |error| ToolError(format!("Cannot read the command's output: {error}."));
    let mut output = pipe::Receiver::from_owned_fd(output.into()).map_err(unreadable)?;
    let mut ended = pin!(async {
        let ending = tokio::select! {
            status = process.wait() => return status.map_or_else(Ending::Lost, Ending::Exited),
            () = sleep(limit) => Ending::TimedOut,
            () = cx.cancel.cancelled() => Ending::Cancelled,
        };
        process.kill();
        let _ = timeout(KILL_LIMIT, process.wait()).await;
        ending
    });
    let mut spool = Spool::new(cx);
    let mut live = Live { unsent: String::new(), skipped: false, due: Instant::now() };
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    let mut open = true;
    let ending = loop {
        tokio::select! {
            biased;
            ending = &mut ended => break ending,
            () = sleep_until(live.due), if !live.unsent.is_empty() => live.send(cx),
            read = output.read_buf(&mut chunk), if open => {
                open = read.map_err(unreadable)? > 0;
                (spool, chunk) = store(spool, chunk, &mut live).await?;
            }
        }
    };
    // All that was written is in the pipe by now. Its end may never come, if a process out of
    // reach holds it open, so this takes what is there and does not wait.
    let rest = std::fs::File::from(output.into_nonblocking_fd().map_err(unreadable)?);
    let _would_block = io::Read::read_to_end(&mut io::Read::take(rest, MAX_PIPE_BYTES as u64), &mut chunk);
    (spool, _) = store(spool, chunk, &mut live).await?;
    live.send(cx);
    Ok((spool, ending))
}

/// Empties `chunk` into `spool`, off this thread since that may write to the disk.
async fn store(mut spool: Spool, chunk: Vec<u8>, live: &mut Live) -> Result<(Spool, Vec<u8>), ToolError> {
    if chunk.is_empty() {
        return Ok((spool, chunk));
    }
    let (shown, spool, mut chunk) = blocking(move || Ok((spool.push(&chunk), spool, chunk))).await?;
    live.add(&shown);
    chunk.clear();
    Ok((spool, chunk))
}

/// The newest output that people have not yet been shown.
struct Live {
    unsent: String,
    skipped: bool,
    due: Instant,
}

impl Live {
    fn add(&mut self, piece: &str) {
        self.unsent.push_str(piece);
        if self.unsent.len() > PROGRESS_BYTES {
            self.unsent = text::tail(&self.unsent, PROGRESS_BYTES).into();
            self.skipped = true;
        }
    }

    fn send(&mut self, cx: &CallContext) {
        let unsent = std::mem::take(&mut self.unsent);
        if !unsent.is_empty() {
            (cx.progress)(if std::mem::take(&mut self.skipped) {
                format!("\n…\n{unsent}")
            } else {
                unsent
            });
        }
        self.due = Instant::now() + PROGRESS_INTERVAL;
    }
}
