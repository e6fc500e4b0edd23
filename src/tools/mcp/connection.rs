//! One connection to a server, from its handshake to its end.

use super::fault::Fault;
use super::http::Screened;
use super::meter::{Meter, Metered, MeteredRead};
use super::{Host, MAX_MESSAGE_BYTES, oauth, off_thread, reveal, stdio};
use crate::config::HttpUrl;
use crate::config::mcp::{McpConfig, McpName};
use crate::protocol::McpServer;
use crate::protocol::density::{Density, Excess};
use crate::{net, text};
use rmcp::model::*;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::auth::AuthClient;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig as HttpConfig;
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use rmcp::{ClientHandler, Peer, RoleClient};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Notify, broadcast};
use tokio_util::sync::CancellationToken;

const MAX_TOOLS: usize = 2000;
const MAX_PAGES: usize = 500;
const MAX_LISTING_BYTES: usize = MAX_MESSAGE_BYTES;
const PROGRESS_BYTES: usize = 200;
const QUEUED_PROGRESS: usize = 16;
const MAX_STREAM_RETRY_WAIT: Duration = Duration::from_secs(300);
/// For ending an HTTP session, or flushing a pipe.
const CLOSE_TIME: Duration = Duration::from_secs(1);

/// What requests are made through, from any thread.
#[derive(Clone)]
pub struct Line {
    peer: Peer<RoleClient>,
    progress: broadcast::Sender<(ProgressToken, String)>,
}

/// Hears what the server says unasked. It offers the server nothing: no sampling, roots or forms.
#[derive(Clone)]
struct Listener {
    tools_changed: Arc<Notify>,
    progress: broadcast::Sender<(ProgressToken, String)>,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("errand", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }

    async fn on_progress(&self, report: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let of_total = report.total.map(|total| format!("/{total}")).unwrap_or_default();
        let line = report.message.unwrap_or_else(|| format!("{}{of_total}", report.progress));
        let _ = self
            .progress
            .send((report.progress_token, text::brief(&crate::secrets::mask(&line), PROGRESS_BYTES)));
    }
}

/// It holds what has been started so far, so that `close` clears up however `open` ended.
#[derive(Default)]
pub struct Connection {
    pub tools_changed: Arc<Notify>,
    /// Set once the server has hung up, or has been hung up on.
    pub ended: CancellationToken,
    hang_up: CancellationToken,
    is_open: bool,
    child: Option<stdio::Child>,
    meter: Meter,
}

impl Connection {
    /// `initialize` comes first, since older servers may exit or hang at any other request. Those
    /// that only know the protocol of 2026 refuse it, and are then asked their way.
    pub async fn open(
        &mut self,
        name: &McpName,
        config: &McpConfig,
        host: &Arc<Host>,
    ) -> Result<Line, Fault> {
        let (entry, shared) = (config.clone(), host.clone());
        let server = off_thread(move || reveal(&entry, &shared.home, &shared.env)).await?;
        match self.open_by(ClientLifecycleMode::Initialize, name, &server, host).await {
            Err(Fault::Refused(ErrorCode::UNSUPPORTED_PROTOCOL_VERSION | ErrorCode::METHOD_NOT_FOUND, _)) => {
                std::mem::take(self).close().await;
                let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
                let line = self
                    .open_by(ClientLifecycleMode::Discover { preferred_versions }, name, &server, host)
                    .await?;
                tokio::spawn(subscribe(line.peer.clone(), self.tools_changed.clone()));
                Ok(line)
            }
            opened => opened,
        }
    }

    async fn open_by(
        &mut self,
        mode: ClientLifecycleMode,
        name: &McpName,
        server: &McpServer,
        host: &Arc<Host>,
    ) -> Result<Line, Fault> {
        let (entry, shared) = (server.clone(), host.clone());
        let Some(url) = &server.url else {
            let (child, output, input) = off_thread(move || stdio::start(&entry, &shared)).await?;
            self.child = Some(child);
            let pipes = AsyncRwTransport::new_client(MeteredRead::new(output, self.meter.clone()), input);
            return self.greet(pipes.with_max_line_length(MAX_MESSAGE_BYTES), mode).await;
        };
        let HttpUrl(url) =
            url.clone().try_into().map_err(|expected| format!("its `url` is wrong: {expected}"))?;
        let config = http_config(&url, server)?;
        let has_own_key = config.custom_headers.contains_key(&http::header::AUTHORIZATION);
        let signed_in =
            if has_own_key { None } else { oauth::resume(name, &url, &host.home, &host.network).await? };
        let client =
            off_thread(move || net::mcp::client(&url, &shared.network).map_err(|error| format!("{error:?}")))
                .await
                .map(Screened)?;
        match signed_in {
            Some(tokens) => {
                self.greet(
                    StreamableHttpClientTransport::with_client(AuthClient::new(client, tokens), config),
                    mode,
                )
                .await
            }
            None => self.greet(StreamableHttpClientTransport::with_client(client, config), mode).await,
        }
    }

    async fn greet(
        &mut self,
        transport: impl Transport<RoleClient> + 'static,
        mode: ClientLifecycleMode,
    ) -> Result<Line, Fault> {
        let progress = broadcast::Sender::new(QUEUED_PROGRESS);
        let listener = Listener { tools_changed: self.tools_changed.clone(), progress: progress.clone() };
        let service =
            listener.serve_with_lifecycle(Metered::new(transport, self.meter.clone()), mode).await?;
        let line = Line { peer: service.peer().clone(), progress };
        let (hang_up, ended, cancel) =
            (self.hang_up.clone(), self.ended.clone(), service.cancellation_token());
        tokio::spawn(async move {
            let mut waiting = std::pin::pin!(service.waiting());
            if hang_up.run_until_cancelled(&mut waiting).await.is_none() {
                cancel.cancel();
                let _ = waiting.await;
            }
            ended.cancel();
        });
        self.is_open = true;
        Ok(line)
    }

    /// Returns when nothing of it is left, with what is known of why it broke, if it did.
    pub async fn close(self) -> Aftermath {
        self.hang_up.cancel();
        if self.is_open {
            let _ = tokio::time::timeout(CLOSE_TIME, self.ended.cancelled()).await;
        }
        let (exit, last_words) = match self.child {
            Some(child) => child.end().await,
            None => Default::default(),
        };
        Aftermath { offence: self.meter.offence(), exit, last_words }
    }
}

pub struct Aftermath {
    offence: Option<String>,
    exit: Option<std::process::ExitStatus>,
    last_words: String,
}

impl Aftermath {
    pub fn explain(self, fault: Fault) -> Fault {
        let reason = match (&fault, self.offence, self.exit) {
            (Fault::SignIn(_), ..) => return fault,
            (_, Some(offence), _) => return Fault::Other(format!("{offence}, and was cut off")),
            (Fault::Closed, _, Some(status)) => format!("it ended ({status})"),
            _ => fault.reason(),
        };
        Fault::Other(if self.last_words.is_empty() {
            reason
        } else {
            format!("{reason}. It last wrote: {}", self.last_words)
        })
    }
}

/// rmcp repeats a request in two cases, and in both the server has said that it did not take it: a
/// 404 for an expired session, and a 401 for an expired token.
fn http_config(url: &url::Url, server: &McpServer) -> Result<HttpConfig, String> {
    let header = |(name, value): (&String, &String)| {
        let parsed = http::HeaderName::try_from(name).ok().zip(http::HeaderValue::try_from(value).ok());
        parsed.ok_or_else(|| format!("its header {name} is not valid in HTTP"))
    };
    let mut config = HttpConfig::with_uri(url.as_str())
        .custom_headers(server.headers.iter().map(header).collect::<Result<_, _>>()?);
    let mut backoff = ExponentialBackoff::default();
    backoff.max_delay = Some(MAX_STREAM_RETRY_WAIT);
    config.retry_config = Arc::new(backoff);
    Ok(config)
}

/// Since 2026, a server tells of changes only those who ask. It ends with the connection.
async fn subscribe(peer: Peer<RoleClient>, tools_changed: Arc<Notify>) -> Option<()> {
    peer.peer_info()?.capabilities.tools.as_ref()?.list_changed.filter(|offered| *offered)?;
    let mut changes = peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await.ok()?;
    loop {
        // The first covers whatever changed before the subscription began.
        tools_changed.notify_one();
        changes.next().await.ok()??;
    }
}

impl Line {
    pub fn instructions(&self) -> String {
        self.peer.peer_info().and_then(|info| info.instructions.clone()).unwrap_or_default()
    }

    /// Every page of its tools. They stay JSON, so that a malformed one costs only itself.
    pub async fn tools(&self) -> Result<Vec<Value>, Fault> {
        let has_tools = self.peer.peer_info().is_some_and(|info| info.capabilities.tools.is_some());
        let (mut tools, mut bytes, mut cursor, mut density) = (Vec::new(), 0, None, Density::default());
        for _ in 0..MAX_PAGES {
            let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
            let mut page = match self.request(ClientRequest::ListToolsRequest(request), &drop).await {
                Err(Fault::Refused(..)) if !has_tools => return Ok(tools),
                page => page?,
            };
            let json = page.to_string();
            bytes += json.len();
            match page.get_mut("tools") {
                Some(Value::Array(more)) => tools.append(more),
                _ if has_tools => return Err(Fault::Other("its answer to tools/list has no tools".into())),
                _ => {}
            }
            if tools.len() > MAX_TOOLS || bytes > MAX_LISTING_BYTES || !density.admits(json.as_bytes()) {
                break;
            }
            cursor = page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()).map(String::from);
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        let size = MAX_LISTING_BYTES >> 20;
        Err(Fault::Other(format!(
            "its list of tools is over {MAX_TOOLS} tools, {MAX_PAGES} pages or {size} MiB, or has {}",
            Excess::Values
        )))
    }

    pub async fn call(&self, tool: &str, args: &Value, progress: &dyn Fn(String)) -> Result<Value, Fault> {
        let args = args.as_object().cloned().unwrap_or_default();
        let request = CallToolRequest::new(CallToolRequestParams::new(tool.to_owned()).with_arguments(args));
        let result = self.request(ClientRequest::CallToolRequest(request), progress).await?;
        match result["resultType"].as_str() {
            None | Some("complete") => Ok(result),
            Some(kind) => {
                Err(Fault::Other(format!("its answer is of the kind `{kind}`, which Errand does not take")))
            }
        }
    }

    /// Dropping the future tells the server to stop.
    async fn request(&self, request: ClientRequest, progress: &dyn Fn(String)) -> Result<Value, Fault> {
        let mut reports = self.progress.subscribe();
        let handle = self.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
        let (token, mut unanswered) =
            (handle.progress_token.clone(), Unanswered(Some((self.peer.clone(), handle.id.clone()))));
        let mut answer = std::pin::pin!(handle.await_response());
        let answer = loop {
            tokio::select! {
                biased;
                answer = &mut answer => break answer,
                report = reports.recv() => {
                    if let Some((_, line)) = report.ok().filter(|(of, _)| *of == token) {
                        progress(line + "\n");
                    }
                }
            }
        };
        unanswered.0 = None;
        let answer = answer?;
        Ok(off_thread(move || serde_json::to_value(answer).map_err(|error| error.to_string())).await?)
    }
}

struct Unanswered(Option<(Peer<RoleClient>, RequestId)>);

impl Drop for Unanswered {
    fn drop(&mut self) {
        if let (Some((peer, id)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move {
                peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await
            });
        }
    }
}
