//! `errand mcp serve`: Errand as another agent's MCP server. It is a client of the daemon, so
//! tasks outlive it and it outlives restarts.

use super::{Client, Exit, Result, screen, unexpected};
use crate::frontends::mcp::TaskServer;
use crate::home::{Home, process_env};
use crate::protocol::socket::{Frame, Request};
use crate::protocol::{Error, ErrorCode, RunView, TaskSite};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use std::path::PathBuf;

/// How often a request is sent to a daemon that dies under it.
const ATTEMPTS: usize = 3;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  errand mcp serve --dir ~/notes\n  errand mcp serve --http")]
pub struct Serve {
    /// The work directory of its tasks, if not the current one
    #[arg(long, conflicts_with = "http")]
    dir: Option<PathBuf>,
    /// Print how a client reaches the daemon over HTTP, with a token that is good for nothing else
    #[arg(long)]
    http: bool,
}

impl Serve {
    pub async fn run(self, home: &Home) -> Result<Exit> {
        if self.http {
            return print_http_entry(home).await;
        }
        let work_dir = match self.dir {
            Some(dir) => Some(crate::actors::work_dir(
                Some(&std::path::absolute(crate::home::expand_tilde(&dir, &home.user))?),
                home,
            )?),
            // Desktop apps start their servers in / or the home folder, and all in it would be read unasked.
            None => std::env::current_dir().ok().filter(|here| !home.user.starts_with(here)),
        };
        let (home, site) = (home.clone(), TaskSite { work_dir, shell: Some(process_env()) });
        let server =
            TaskServer::new(move |request| relay(home.clone(), Request::Task(request, site.clone())));
        match server.serve(rmcp::transport::stdio()).await {
            Ok(service) => drop(service.waiting().await),
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => screen::error(&format!("the client does not speak MCP: {error}")),
        }
        Ok(Exit::Done)
    }
}

/// Every request can be repeated: a task is sent with a key.
async fn relay(home: Home, request: Request) -> std::result::Result<RunView, Error> {
    let unavailable =
        |why: String| Error::new(ErrorCode::Unavailable, format!("Errand is not available: {why}"));
    for _ in 0..ATTEMPTS {
        let mut client =
            Client::connect_or_start(&home).await.map_err(|error| unavailable(error.to_string()))?;
        client.send(&request).await;
        match client.next().await.map_err(|error| unavailable(error.to_string()))? {
            Some(Frame::Run(run)) => return Ok(run),
            Some(Frame::Error(error)) => return Err(error),
            Some(Frame::Stopping) => {
                return Err(unavailable("it was stopped. Tasks go on when it next starts.".into()));
            }
            Some(other) => return Err(unavailable(unexpected(&other).to_string())),
            None => {}
        }
    }
    Err(unavailable(format!("the daemon keeps ending. See {}.", home.logs().display())))
}

async fn print_http_entry(home: &Home) -> Result<Exit> {
    let (url, token) = match Client::connect_or_start(home).await?.call(&Request::McpEndpoint).await? {
        Frame::McpEndpoint { url, token } => (url, token),
        other => return Err(unexpected(&other)),
    };
    let headers = serde_json::json!({"Authorization": format!("Bearer {token}")});
    screen::print_json(
        &serde_json::json!({"mcpServers": {"errand": {"type": "http", "url": url, "headers": headers}}}),
    );
    Ok(Exit::Done)
}
