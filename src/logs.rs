//! Logging: to rotated files and, for a daemon in the foreground, to stderr.

use crate::{secrets, text};
use file_rotate::{ContentLimit, FileRotate, compression::Compression, suffix::AppendCount};
use std::io::{self, Write};
use std::path::Path;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

const FILE_BYTES: usize = 10 << 20;
const OLD_FILES: usize = 4;
const SERVICE_LOG_BYTES: u64 = 1 << 20;
/// Lines that may wait for a slow disk or pipe. Further ones are dropped rather than hold up a run.
const QUEUED_LINES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Echo {
    Stderr,
    Nowhere,
}

/// The logs are flushed when the guard is dropped.
pub fn start(folder: &Path, format: Format, echo: Echo) -> io::Result<WorkerGuard> {
    std::fs::create_dir_all(folder)?;
    let limit = ContentLimit::BytesSurpassed(FILE_BYTES);
    let file = FileRotate::new(
        folder.join("errand.log"),
        AppendCount::new(OLD_FILES),
        limit,
        Compression::None,
        None,
    );
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(QUEUED_LINES).finish(Sink { file, echo });
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,errand=info"));
    // It dumps frames in hexadecimal, where a bot's token would not be masked.
    let filter = filter.add_directive("tungstenite=off".parse().expect("a valid directive"));
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(writer)
        .with_ansi(false)
        .with_target(false);
    match format {
        Format::Text => logs.init(),
        Format::Json => logs.json().init(),
    }
    std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "panic")));
    Ok(guard)
}

/// Empties the file in which a service manager collects stderr, once it is long. Nothing rotates
/// that, and a daemon that cannot start adds to it at every attempt.
pub fn trim_service_log(path: &Path) {
    if path.metadata().is_ok_and(|log| log.len() > SERVICE_LOG_BYTES) {
        let _ = std::fs::File::create(path);
    }
}

struct Sink {
    file: FileRotate<AppendCount>,
    echo: Echo,
}

impl Write for Sink {
    /// Gets one whole line at a time.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let raw = String::from_utf8_lossy(line);
        let masked = secrets::mask(&raw);
        let shown = text::printable(&masked);
        if self.echo == Echo::Stderr {
            let _ = io::stderr().write_all(shown.as_bytes());
        }
        self.file.write_all(shown.as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
