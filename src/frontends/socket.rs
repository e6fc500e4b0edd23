//! The Unix socket that terminals use: one actor for each connection.

pub mod client;
mod lines;
mod ui;

use super::{SignIns, Token, mcp};
use crate::actors::pending::{Listen, Notice};
use crate::actors::{Agent, Caller, Detail, Feed, Update};
use crate::protocol::socket::{Frame, Hello, ORIGIN_PREFIX, Request};
use crate::protocol::{Error, ErrorCode, Origin, Question};
use actix::prelude::*;
use futures_util::{SinkExt, StreamExt};
use lines::{Line, Lines};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::unix::OwnedWriteHalf;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};
use tokio_util::sync::CancellationToken;

const HELLO_TIME: Duration = Duration::from_secs(10);
const QUEUED_FRAMES: usize = 64;

pub struct Shared {
    pub agent: Agent,
    pub bots: super::chat::Bots,
    pub token: Token,
    pub sign_ins: SignIns,
    /// Where HTTP is served, for the status.
    pub url: String,
    /// Set when the daemon is to stop, by a terminal or by anything else.
    pub stop: CancellationToken,
}

/// The caller holds the home's lock, so a socket file that is there is a dead daemon's.
pub fn bind(path: &Path) -> io::Result<UnixListener> {
    let _ = std::fs::remove_file(path);
    by_short_path(path, |path| UnixListener::bind(path))
}

pub fn connect(path: &Path) -> io::Result<UnixStream> {
    let stream = by_short_path(path, |path| std::os::unix::net::UnixStream::connect(path))?;
    stream.set_nonblocking(true)?;
    UnixStream::from_std(stream)
}

/// A socket's address holds only about 100 bytes, so a longer path is reached through a link.
fn by_short_path<T>(path: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let too_long = std::os::unix::net::SocketAddr::from_pathname(path).is_err();
    let (true, Some(folder), Some(name)) = (too_long, path.parent(), path.file_name()) else {
        return open(path);
    };
    let scratch =
        tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir_in("/tmp")?;
    let link = scratch.path().join("home");
    std::os::unix::fs::symlink(folder, &link)?;
    open(&link.join(name))
}

pub fn serve(listener: UnixListener, shared: Shared) {
    let shared = Rc::new(shared);
    actix::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(actix::spawn(greet(stream, shared.clone()))),
                // Out of descriptors, most likely. The connection waits in the backlog.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    });
}

/// The socket's permissions are not enough: on older kernels a sandboxed command could reach it.
async fn greet(stream: UnixStream, shared: Rc<Shared>) -> Option<()> {
    let descriptor = stream.as_fd().try_clone_to_owned().ok();
    let (reader, writer) = stream.into_split();
    let mut lines = FramedRead::new(reader, Lines::hello());
    let (out, frames) = mpsc::channel(QUEUED_FRAMES);
    actix::spawn(write_frames(writer, frames, shared.stop.clone()));
    let hello = tokio::time::timeout(HELLO_TIME, lines.next()).await.ok()??.ok()?;
    if let Err(refusal) = admit(hello, &shared.token) {
        return out.send(Frame::Error(refusal)).await.ok();
    }
    *lines.decoder_mut() = Lines::requests();
    Connection::create(|ctx| {
        ctx.add_stream(lines);
        let origin = format!("{ORIGIN_PREFIX}{}", crate::secrets::random_hex(4)).into();
        Connection { shared, out, origin, descriptor, following: None, is_ui: false }
    });
    Some(())
}

fn admit(hello: Line, token: &Token) -> Result<(), Error> {
    if lines::parse(Ok(hello?)).is_ok_and(|hello: Hello| token.admits_terminal(&hello.token)) {
        return Ok(());
    }
    let message = "The daemon refused the token in Errand's home. Was it changed while the daemon ran?";
    Err(Error::new(ErrorCode::Unauthorized, message))
}

async fn write_frames(
    writer: OwnedWriteHalf,
    mut frames: mpsc::Receiver<Frame>,
    stop: CancellationToken,
) -> Option<()> {
    let mut lines = FramedWrite::new(writer, LinesCodec::new());
    while let Some(frame) = stop.run_until_cancelled(frames.recv()).await {
        lines.send(serde_json::to_string(&frame?).ok()?).await.ok()?;
    }
    lines.send(serde_json::to_string(&Frame::Stopping).ok()?).await.ok()?;
    // Dropping the writer would end the client's stream before the daemon has gone.
    lines.into_inner().forget();
    Some(())
}

struct Connection {
    shared: Rc<Shared>,
    out: mpsc::Sender<Frame>,
    origin: Origin,
    descriptor: Option<OwnedFd>,
    following: Option<SpawnHandle>,
    /// Whether it is told of every question, as the terminal UI is.
    is_ui: bool,
}

impl Actor for Connection {
    type Context = Context<Self>;
}

/// The actor stops when the client hangs up. Its run goes on.
impl StreamHandler<io::Result<Line>> for Connection {
    fn handle(&mut self, line: io::Result<Line>, ctx: &mut Context<Self>) {
        let Ok(line) = line else { return ctx.stop() };
        match lines::parse(line) {
            Ok(Request::Stop) => {
                // Left open for the exit to close, which is how the client learns of it.
                std::mem::forget(self.descriptor.take());
                self.shared.stop.cancel();
            }
            Ok(Request::Ui(request)) => self.serve_ui(request, ctx),
            Ok(request) => {
                let served = answer(request, self.shared.clone(), self.origin.clone());
                ctx.spawn(served.into_actor(self).map(|served, connection, ctx| match served {
                    Ok(Served::Frame(frame)) => connection.write(frame, ctx),
                    Ok(Served::Feed(feed)) => connection.follow(feed, ctx),
                    Err(error) => connection.write(Frame::Error(error), ctx),
                }));
            }
            Err(error) => self.write(Frame::Error(error), ctx),
        }
    }
}

enum Served {
    Frame(Frame),
    Feed(Box<Feed>),
}

async fn answer(request: Request, shared: Rc<Shared>, origin: Origin) -> Result<Served, Error> {
    let agent = &shared.agent;
    Ok(Served::Frame(match request {
        Request::Send { request, key, shell, after } => {
            let caller = Caller { shell: Some(Arc::new(shell)), ..Caller::new(origin, Some(key)) };
            return Ok(Served::Feed(agent.send(request, caller, Detail::Events, after).await?.into()));
        }
        Request::Follow { run, after } => {
            return Ok(Served::Feed(agent.follow(run, Detail::Events, after).await?.into()));
        }
        Request::Answer { question, answer } => {
            agent.answer(question, answer).await.map(|(run, after)| Frame::Answered { run, after })?
        }
        Request::Cancel { run } => agent.cancel(run).await.map(|_| Frame::Done)?,
        Request::Ui(_) => unreachable!("the connection serves it"),
        Request::Pending => Frame::Pending(agent.pending().await?),
        Request::Status => Frame::Status(agent.status(shared.url.clone()).await?.into()),
        Request::Usage { days, session } => Frame::Usage(agent.usage_with(days, session).await?.into()),
        Request::SignInLink => Frame::SignInLink(shared.sign_ins.link().await?),
        Request::Pair { platform, role, shell } => {
            Frame::Invitation(shared.bots.invite(platform.as_deref(), role, &shell).await?)
        }
        Request::Admin(request) => Frame::Admin(super::admin::answer(request, agent, &shared.url).await?),
        Request::Unpair { whom } => Frame::Unpaired(shared.bots.remove(&whom).await?),
        Request::Work(request) => Frame::Work(agent.work(request).await?.into()),
        Request::Mcp(request) => Frame::Mcp(agent.mcp(request).await?),
        Request::Task(request, site) => Frame::Run(mcp::tasks::carry_out(agent, request, site).await?),
        Request::McpEndpoint => Frame::McpEndpoint {
            url: format!("{}{}", shared.url, mcp::http::PATH),
            token: shared.token.for_agents().expose().into(),
        },
        Request::Stop => Frame::Stopping,
    }))
}

impl Connection {
    fn write(&self, frame: Frame, ctx: &mut Context<Self>) {
        let out = self.out.clone();
        ctx.spawn(async move { drop(out.send(frame).await) }.into_actor(self));
    }

    fn follow(&mut self, mut feed: Box<Feed>, ctx: &mut Context<Self>) {
        let session = feed.session.clone();
        let only = Box::new(move |question: &Question| question.session_id == session);
        let mailbox = ctx.address().downgrade().recipient();
        self.shared.agent.listen(Listen { prefix: ORIGIN_PREFIX.into(), only: Some(only), mailbox });
        let out = self.out.clone();
        let relay = async move {
            out.send(Frame::Following { run: feed.run.clone()? }).await.ok()?;
            loop {
                match feed.next().await.transpose()? {
                    Ok(Update::Event(event)) => out.send(Frame::Event(event)).await.ok()?,
                    Ok(Update::Run(run)) => out.send(Frame::Run(run)).await.ok()?,
                    Err(error) => return out.send(Frame::Error(error)).await.ok(),
                }
            }
        };
        self.relay(relay, ctx);
    }

    /// A connection follows one thing at a time.
    fn relay(&mut self, relay: impl Future<Output = Option<()>> + 'static, ctx: &mut Context<Self>) {
        if let Some(earlier) = self.following.replace(ctx.spawn(async { _ = relay.await }.into_actor(self))) {
            ctx.cancel_future(earlier);
        }
    }
}

impl Handler<Notice> for Connection {
    type Result = ();

    /// That a question has closed, a client that follows a run sees from that.
    fn handle(&mut self, notice: Notice, ctx: &mut Context<Self>) {
        if self.is_ui {
            self.write(ui::news(notice), ctx);
        } else if let Notice::Opened(question) = notice {
            self.write(Frame::Offered(question.id.clone()), ctx);
        }
    }
}
