//! Keeping one server running and its tools listed. All sessions share it.

use super::connection::{Connection, Line};
use super::fault::Fault;
use super::listing::{self, Listing};
use super::tool::McpTool;
use super::{Host, off_thread};
use crate::config::mcp::{McpConfig, McpName};
use crate::protocol::{McpServerView, McpState};
use crate::tools::DynTool;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

/// Doubled after each failure in a row. After `MAX_RETRIES`, only use starts it again.
const FIRST_WAIT: Duration = Duration::from_millis(500);
const MAX_RETRIES: u32 = 7;
/// A server that has run this long has its failures forgiven.
const STEADY: Duration = Duration::from_secs(60);
/// For a server under suspicion to show that it still answers.
const PROBE_TIME: Duration = Duration::from_secs(10);
/// Between two listings, however often it reports a change.
const RELIST_PAUSE: Duration = Duration::from_millis(100);
const MAX_NAMED_SET_ASIDE: usize = 10;

pub struct Server {
    pub name: McpName,
    pub config: McpConfig,
    pub(super) host: Arc<Host>,
    status: watch::Sender<Status>,
    wake: Notify,
    suspicion: Notify,
    stop: CancellationToken,
}

#[derive(Default)]
struct Status {
    phase: Phase,
    listing: Option<Arc<Listing>>,
    /// How it refused a call that needs more scopes than the sign-in gave.
    challenge: Option<String>,
}

#[derive(Clone, Default)]
enum Phase {
    #[default]
    Starting,
    Ready(Line),
    /// Between losing the connection and knowing why.
    Closing,
    Down(Fault, Instant),
    Stopped,
}

impl Server {
    /// Lists the tools that it had last time, which keeps the prompt the same across restarts and
    /// lets a call wait for it. Then it starts, on `thread`.
    pub fn start(
        name: McpName,
        config: McpConfig,
        host: Arc<Host>,
        thread: &actix::ArbiterHandle,
    ) -> Arc<Self> {
        let (status, wake, suspicion, stop) = Default::default();
        let server = Arc::new(Self { name, config, host, status, wake, suspicion, stop });
        if server.config.disabled {
            server.enter(Phase::Stopped);
            return server;
        }
        match Listing::recall(&server.host.home, &server.name, &server.config.fingerprint()) {
            Some(listing) => server.publish(listing),
            None => server.host.registry.expect(&listing::prefix(&server.name)),
        }
        let running = server.clone();
        // Its future is not `Send`, so it is made on the thread.
        thread.spawn_fn(move || drop(actix::spawn(running.run())));
        server
    }

    /// Returns when its processes are gone. Its tools stay listed.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.until(|phase| matches!(phase, Phase::Stopped)).await;
    }

    /// For a server that has stopped.
    pub fn unlist(&self) {
        self.host.registry.set(&listing::prefix(&self.name), Vec::new(), String::new());
    }

    pub fn forget(&self) {
        Listing::forget(&self.host.home, &self.name);
    }

    /// Tries again, if it has long been down: the network or the program may be back.
    pub fn nudge(&self) {
        if matches!(&self.status.borrow().phase, Phase::Down(Fault::Other(_), since) if since.elapsed() > STEADY)
        {
            self.revive();
        }
    }

    fn revive(&self) {
        self.status.send_if_modified(|status| {
            let is_down = matches!(status.phase, Phase::Down(..));
            if is_down {
                status.phase = Phase::Starting;
            }
            is_down
        });
        self.wake.notify_waiters();
    }

    /// Returns when it has started or failed to.
    pub async fn settled(&self) {
        self.until(|phase| !matches!(phase, Phase::Starting | Phase::Closing)).await;
    }

    /// Waits for a start under way. A server that is down gets another at once.
    pub(super) async fn line(&self) -> Result<Line, Fault> {
        self.until(|phase| !matches!(phase, Phase::Closing)).await;
        self.revive();
        match self.until(|phase| !matches!(phase, Phase::Starting | Phase::Closing)).await {
            Phase::Ready(line) => Ok(line),
            Phase::Down(fault, _) => Err(fault),
            _ => Err(Fault::Other("it is being stopped or restarted".into())),
        }
    }

    /// After a call's `fault`, has the server checked, and returns what is known by then.
    pub(super) async fn after(&self, fault: Fault) -> Fault {
        if let Fault::SignIn(challenge) = &fault {
            self.status.send_modify(|status| status.challenge.clone_from(challenge));
        }
        self.suspicion.notify_one();
        if fault != Fault::Closed {
            return fault;
        }
        let closed = self.until(|phase| !matches!(phase, Phase::Ready(_)));
        if timeout(FIRST_WAIT, closed).await.is_err() {
            return fault;
        }
        match self.until(|phase| !matches!(phase, Phase::Closing)).await {
            Phase::Down(known, _) => known,
            _ => fault,
        }
    }

    /// Whether a refusal was of the whole session. A restarted HTTP server should say so with a 404,
    /// but many send an ordinary error.
    pub(super) async fn has_lost_session(&self, line: &Line) -> bool {
        self.config.url.is_some() && matches!(within(PROBE_TIME, line.tools()).await, Err(Fault::Refused(..)))
    }

    pub(super) fn call_timeout(&self) -> Duration {
        self.config.timeout().unwrap_or(self.host.timeout)
    }

    /// What a person should know of `fault`, and do about it.
    pub(super) fn describe(&self, fault: &Fault) -> String {
        let has_own_key = self.config.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
        match fault {
            Fault::SignIn(_) if has_own_key => "it refuses its Authorization header".into(),
            Fault::SignIn(_) => format!("it wants a sign-in: run `errand mcp login {}`", self.name),
            other => other.reason(),
        }
    }

    pub fn view(&self) -> McpServerView {
        let Status { phase, listing, challenge } = &*self.status.borrow();
        let (state, fault) = match phase {
            Phase::Starting | Phase::Closing => (McpState::Starting, None),
            Phase::Ready(_) => (McpState::Ready, challenge.clone().map(|header| Fault::SignIn(Some(header)))),
            Phase::Down(fault @ Fault::SignIn(_), _) => (McpState::NeedsSignIn, Some(fault.clone())),
            Phase::Down(fault, _) => (McpState::Failed, Some(fault.clone())),
            Phase::Stopped if self.config.disabled => (McpState::Disabled, None),
            Phase::Stopped => (McpState::Starting, None),
        };
        let set_aside = listing.as_ref().map_or(&[][..], |listing| &listing.set_aside);
        let mut problems: Vec<_> = fault.iter().map(|fault| self.describe(fault)).collect();
        problems.extend(set_aside.iter().take(MAX_NAMED_SET_ASIDE).cloned());
        if set_aside.len() > MAX_NAMED_SET_ASIDE {
            problems.push(format!(
                "{} more tools are set aside; the log names them",
                set_aside.len() - MAX_NAMED_SET_ASIDE
            ));
        }
        McpServerView {
            name: self.name.to_string(),
            target: crate::secrets::mask(&self.config.target()).into(),
            state,
            tools: listing.iter().flat_map(|listing| listing.tools.keys().cloned()).collect(),
            problems,
            challenge: if let Some(Fault::SignIn(header)) = fault { header } else { None },
        }
    }

    fn enter(&self, phase: Phase) {
        self.status.send_modify(|status| status.phase = phase);
    }

    async fn until(&self, reached: impl Fn(&Phase) -> bool) -> Phase {
        let mut status = self.status.subscribe();
        let status =
            status.wait_for(|status| reached(&status.phase) || matches!(status.phase, Phase::Stopped)).await;
        status.map_or(Phase::Stopped, |status| status.phase.clone())
    }

    async fn run(self: Arc<Self>) {
        let _stopped = OnExit(&self);
        let mut failures = 0;
        loop {
            let (mut connection, mut ready_at) = (Connection::default(), None);
            let fault = self.stop.run_until_cancelled(self.serve(&mut connection, &mut ready_at)).await;
            self.enter(Phase::Closing);
            let aftermath = connection.close().await;
            let Some(fault) = fault.map(|fault| aftermath.explain(fault)) else { return };
            tracing::warn!(server = %self.name, reason = self.describe(&fault), "an MCP server is down");
            if self.status.borrow().listing.is_none() {
                self.unlist();
            }
            failures = if ready_at.is_some_and(|at| at.elapsed() > STEADY) { 0 } else { failures };
            let retries = failures < MAX_RETRIES && !matches!(fault, Fault::SignIn(_));
            let woken = self.wake.notified();
            self.enter(Phase::Down(fault, Instant::now()));
            tokio::select! {
                biased;
                () = self.stop.cancelled() => return,
                () = woken => {}
                () = sleep(FIRST_WAIT * 2u32.pow(failures)), if retries => {}
            }
            failures = MAX_RETRIES.min(failures + 1);
            self.enter(Phase::Starting);
        }
    }

    /// Returns only when the server has failed.
    async fn serve(self: &Arc<Self>, connection: &mut Connection, ready_at: &mut Option<Instant>) -> Fault {
        let limit = self.config.start_timeout();
        let start = async {
            let line = connection.open(&self.name, &self.config, &self.host).await?;
            let tools = line.tools().await?;
            Ok((line, tools))
        };
        let (line, mut tools) = match within(limit, start).await {
            Ok(started) => started,
            Err(fault) => return fault,
        };
        loop {
            self.update(tools, line.instructions()).await;
            if ready_at.is_none() {
                tracing::info!(server = %self.name, "an MCP server is ready");
                *ready_at = Some(Instant::now());
                self.enter(Phase::Ready(line.clone()));
            }
            let relist = async {
                sleep(RELIST_PAUSE).await;
                loop {
                    let limit = tokio::select! {
                        () = connection.tools_changed.notified() => limit.max(self.call_timeout()),
                        () = self.suspicion.notified() => PROBE_TIME.min(self.call_timeout()),
                    };
                    match within(limit, line.tools()).await {
                        // A process that answers is left to finish its calls.
                        Err(Fault::Refused(..)) if self.config.url.is_none() => sleep(RELIST_PAUSE).await,
                        listed => return listed,
                    }
                }
            };
            tools = match connection.ended.run_until_cancelled(relist).await {
                Some(Ok(tools)) => tools,
                Some(Err(fault)) => return fault,
                None => return Fault::Closed,
            };
        }
    }

    async fn update(self: &Arc<Self>, tools: Vec<serde_json::Value>, instructions: String) {
        let (server, known) = (self.clone(), self.status.borrow().listing.clone());
        let changed = off_thread(move || {
            let Self { name, config, host, .. } = &*server;
            let listing = Listing::new(name, config.fingerprint(), tools, &instructions);
            if known.as_deref() == Some(&listing) {
                return Ok(None);
            }
            listing.set_aside.iter().for_each(|why| tracing::warn!(server = %name, "{why}"));
            if let Err(error) = listing.remember(&host.home, name) {
                tracing::warn!(server = %name, %error, "cannot save an MCP server's list of tools");
            }
            Ok(Some(listing))
        });
        match changed.await {
            Ok(Some(listing)) => self.publish(listing),
            Ok(None) => {}
            Err(_) => self.unlist(),
        }
    }

    fn publish(self: &Arc<Self>, listing: Listing) {
        let listing = Arc::new(listing);
        let tool =
            |name: &String| Box::new(McpTool::new(self, listing.clone(), name.clone())) as Box<dyn DynTool>;
        let tools = listing.tools.keys().map(tool).collect();
        self.host.registry.set(&listing::prefix(&self.name), tools, listing.instructions.clone());
        self.status.send_modify(|status| status.listing = Some(listing));
    }
}

pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    timeout(limit, work).await.unwrap_or_else(|_| Err(Fault::silent_for(limit)))
}

/// So that nobody waits for ever on a task that panicked.
struct OnExit<'a>(&'a Server);

impl Drop for OnExit<'_> {
    fn drop(&mut self) {
        self.0.enter(Phase::Stopped);
    }
}
