//! `errand mcp`: the servers whose tools Errand uses, and Errand as a server.

mod import;
mod login;
mod serve;

use super::client::Client;
use super::screen::{self, Output};
use super::{CliError, Exit, Result, unexpected};
use crate::config::mcp::McpName;
use crate::home::Home;
use crate::protocol::socket::{Frame, Request};
use crate::protocol::{McpOauth, McpRequest, McpServer, McpServerView, McpServers, McpState};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  errand mcp\n  errand mcp add docs https://example.com/mcp")]
pub struct Mcp {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print the servers as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the servers and what is wrong with them; with a name, that server's tools too
    #[command(after_help = "Examples:\n  errand mcp list --json\n  errand mcp list docs")]
    List { name: Option<String> },
    /// Add a server, and start it
    Add(Add),
    /// Add the servers of another program's `mcpServers` JSON
    #[command(after_help = "Example:\n  errand mcp import .mcp.json")]
    Import {
        /// The file, or - for standard input
        file: PathBuf,
        /// Replace servers of the same name
        #[arg(long)]
        replace: bool,
    },
    /// Stop a server, and remove it with its stored secrets
    #[command(after_help = "Example:\n  errand mcp remove docs")]
    Remove { name: String },
    /// Restart a server, or all
    #[command(after_help = "Example:\n  errand mcp restart docs")]
    Restart { name: Option<String> },
    /// Sign in to a server with OAuth
    Login(login::Login),
    /// Forget a server's sign-in
    #[command(after_help = "Example:\n  errand mcp logout docs")]
    Logout { name: String },
    /// Let another agent send tasks to Errand, over standard input and output
    Serve(serve::Serve),
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  errand mcp add files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  errand mcp add docs https://example.com/mcp --header \"Authorization: Bearer $KEY\"

Whatever looks like a secret goes to the secret store, and not into config.toml.")]
struct Add {
    name: String,
    /// A URL, or after -- a command and its arguments
    #[arg(required = true, value_name = "URL | COMMAND")]
    target: Vec<String>,
    /// A variable for the command; NAME alone passes on this shell's value
    #[arg(short, long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// A header for the URL
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// The time limit of a call
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// An OAuth client that you registered yourself
    #[arg(long)]
    client_id: Option<String>,
    #[arg(long, requires = "client_id")]
    client_secret: Option<String>,
    /// Replace a server of the same name
    #[arg(long)]
    replace: bool,
}

impl Mcp {
    pub async fn run(self, home: &Home) -> Result<Exit> {
        let output = Output::of(self.json);
        let request = match self.action.unwrap_or(Action::List { name: None }) {
            Action::List { name: None } => McpRequest::List,
            Action::List { name: Some(name) } => {
                let servers = ask(home, McpRequest::Show(name)).await?;
                show(&servers, output);
                let tools =
                    servers.iter().flat_map(|server| &server.tools).filter(|_| output == Output::Text);
                tools.for_each(|tool| screen::print(&format!("  {tool}\n")));
                return Ok(Exit::Done);
            }
            Action::Add(add) => add.request(home).await?,
            Action::Import { file, replace } => return import::run(&file, replace, home, output).await,
            Action::Remove { name } => {
                ask(home, McpRequest::Remove(name.clone())).await?;
                screen::print(&format!("Removed {name}.\n"));
                return Ok(Exit::Done);
            }
            Action::Restart { name } => McpRequest::Restart(name),
            Action::Login(login) => McpRequest::Restart(Some(login.run(home).await?)),
            Action::Logout { name } => McpRequest::Restart(Some(login::forget(name, home)?)),
            Action::Serve(serve) => return serve.run(home).await,
        };
        show(&ask(home, request).await?, output);
        Ok(Exit::Done)
    }
}

/// Starts the daemon if need be: it is what runs the servers.
async fn ask(home: &Home, request: McpRequest) -> Result<Vec<McpServerView>> {
    match Client::connect_or_start(home).await?.call(&Request::Mcp(request)).await? {
        Frame::Mcp(servers) => Ok(servers),
        other => Err(unexpected(&other)),
    }
}

async fn names(home: &Home) -> Result<Vec<String>> {
    Ok(ask(home, McpRequest::List).await?.into_iter().map(|server| server.name).collect())
}

fn show(servers: &[McpServerView], output: Output) {
    if output == Output::Json {
        return screen::print_json(&McpServers { servers: servers.to_vec() });
    }
    if servers.is_empty() {
        screen::print("There are no MCP servers. See `errand mcp add --help`.\n");
    }
    for server in servers {
        screen::print(&format!("{}\n  {}\n", summary(server), server.target));
        server.problems.iter().for_each(|problem| screen::print(&format!("  Problem: {problem}\n")));
    }
}

pub fn summary(McpServerView { name, state, tools, .. }: &McpServerView) -> String {
    match state {
        McpState::Ready => {
            format!("{name}: ready, {} tool{}", tools.len(), if tools.len() == 1 { "" } else { "s" })
        }
        McpState::Starting => format!("{name}: starting"),
        McpState::Failed => format!("{name}: failed"),
        McpState::NeedsSignIn => format!("{name}: needs a sign-in"),
        McpState::Disabled => format!("{name}: disabled"),
    }
}

impl Add {
    async fn request(self, home: &Home) -> Result<McpRequest> {
        McpName::try_from(self.name.clone()).map_err(CliError::Other)?;
        let variable = |entry: String| match entry.split_once('=') {
            Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
            None => std::env::var(&entry).map(|value| (entry, value)).map_err(|_| {
                CliError::Other("--env takes NAME=VALUE, or the name of a variable that is set here".into())
            }),
        };
        let header = |entry: String| {
            let parts = entry.split_once(':').map(|(name, value)| (name.trim().into(), value.trim().into()));
            parts.ok_or_else(|| CliError::Other("--header takes \"NAME: VALUE\"".into()))
        };
        let mut server = McpServer {
            env: self.env.into_iter().map(variable).collect::<Result<_>>()?,
            headers: self.header.into_iter().map(header).collect::<Result<_>>()?,
            oauth: McpOauth {
                client_id: self.client_id,
                client_secret: self.client_secret,
                ..McpOauth::default()
            },
            timeout_s: self.timeout,
            ..McpServer::default()
        };
        match self.target.as_slice() {
            [url] if url.contains("://") && !url.contains(' ') => server.url = Some(url.clone()),
            _ => set_command(&mut server, self.target, &std::env::current_dir()?),
        }
        if !self.replace && names(home).await?.contains(&self.name) {
            let message =
                format!("There is an MCP server named {} already. --replace replaces it.", self.name);
            return Err(CliError::Other(message));
        }
        Ok(McpRequest::Put(BTreeMap::from([(self.name, server)])))
    }
}

/// A command may come as one string. One with paths relative to `here` is to run there.
fn set_command(server: &mut McpServer, mut command: Vec<String>, here: &Path) {
    if let [line] = command.as_slice()
        && !here.join(line).exists()
    {
        command = shlex::split(line).unwrap_or(command);
    }
    let is_relative_path = |word: &String| {
        let path = word.split_once('=').map_or(word.as_str(), |(_, value)| value);
        path.contains(['/', '.']) && Path::new(path).is_relative() && here.join(path).exists()
    };
    if server.cwd.is_none() && command.iter().any(is_relative_path) {
        server.cwd = Some(here.to_string_lossy().into());
    }
    server.command = command;
}
