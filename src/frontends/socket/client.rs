//! The connection to the daemon, and starting one where none runs.

use crate::frontends::{Token, socket};
use crate::home::Home;
use crate::protocol::socket::{Frame, Hello, Request};
use crate::protocol::{Error, ErrorCode};
use futures_util::{SinkExt, StreamExt};
use std::io::ErrorKind;
use std::process::Stdio;
use std::time::{Duration, Instant};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio_util::codec::{Framed, LinesCodec};

/// How long to wait for a daemon that another terminal is starting or stopping.
const START_TIME: Duration = Duration::from_secs(20);

/// How a daemon that a terminal started exits where another has the home.
pub const HOME_TAKEN: u8 = 75;
/// What the binary's errors begin with.
pub const ERROR_PREFIX: &str = "errand: ";
/// How often in a row the daemon may die under one client before that gives up.
pub const MAX_RECONNECTS: u32 = 5;

type Result<T> = std::result::Result<T, Error>;

fn failed(why: impl ToString) -> Error {
    Error::new(ErrorCode::Unavailable, why.to_string())
}

pub fn keeps_stopping(home: &Home) -> Error {
    failed(format!("the daemon keeps stopping. See {}.", home.logs().display()))
}

pub struct Client(Framed<UnixStream, LinesCodec>);

impl Client {
    /// `None` if no daemon runs.
    pub async fn connect(home: &Home) -> Result<Option<Self>> {
        let stream = match socket::connect(&home.socket()) {
            Ok(stream) => stream,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
                return Ok(None);
            }
            Err(error) => {
                return Err(failed(format!("cannot connect to {}: {error}", home.socket().display())));
            }
        };
        let token =
            Token::stored(home).map_err(failed)?.map(|token| token.expose().into()).unwrap_or_default();
        let mut client = Self(Framed::new(stream, LinesCodec::new()));
        client.write(&Hello { token }).await;
        Ok(Some(client))
    }

    pub async fn connect_or_start(home: &Home) -> Result<Self> {
        let began = Instant::now();
        while began.elapsed() < START_TIME {
            if let Some(client) = Self::connect(home).await? {
                return Ok(client);
            }
            start_daemon(home).await.map_err(failed)?;
        }
        Err(failed(format!("a daemon holds {}, but does not answer on its socket", home.lock().display())))
    }

    /// A connection that has broken shows at the next read.
    async fn write(&mut self, value: &impl serde::Serialize) {
        let _ = self.0.send(serde_json::to_string(value).expect("requests hold only Unicode")).await;
    }

    pub async fn send(&mut self, request: &Request) {
        self.write(request).await;
    }

    /// `None` when the daemon has gone.
    pub async fn next(&mut self) -> Result<Option<Frame>> {
        let Some(Ok(line)) = self.0.next().await else { return Ok(None) };
        let foreign = |error| {
            failed(format!(
                "cannot read the daemon's reply ({error}). If Errand was upgraded, run `errand stop` first."
            ))
        };
        serde_json::from_str(&line).map(Some).map_err(foreign)
    }

    /// For a connection that follows no run, where the next frame is the reply.
    pub async fn call(&mut self, request: &Request) -> Result<Frame> {
        self.send(request).await;
        match self.next().await? {
            Some(Frame::Error(error)) => Err(error),
            Some(Frame::Stopping) | None => Err(failed("the daemon stopped before it answered")),
            Some(frame) => Ok(frame),
        }
    }
}

/// Returns when the daemon is ready, or has found the home taken.
async fn start_daemon(home: &Home) -> std::io::Result<()> {
    let mut command = tokio::process::Command::new(std::env::current_exe()?);
    command.args(["serve", "--detached"]).env("ERRAND_HOME", &home.root).current_dir("/");
    let mut daemon = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    if let Some(stdout) = daemon.stdout.take()
        && BufReader::new(stdout).lines().next_line().await?.is_some()
    {
        return Ok(());
    }
    let output = daemon.wait_with_output().await?;
    if output.status.code() == Some(HOME_TAKEN.into()) {
        tokio::time::sleep(Duration::from_millis(20)).await;
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(std::io::Error::other(match said.trim().trim_start_matches(ERROR_PREFIX) {
        "" => format!("the daemon ended as it started ({}). See {}.", output.status, home.logs().display()),
        reason => reason.into(),
    }))
}
