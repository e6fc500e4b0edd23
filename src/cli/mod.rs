//! The command line: arguments and exit codes. But for `serve`, every command is a client of the
//! daemon and runs nothing itself.

mod ask;
mod ext;
mod follow;
mod manage;
mod mcp;
mod pair;
mod prompt;
mod schedule;
mod screen;
mod usage;
mod web;

use crate::daemon::{self, Launch, StartError};
use crate::frontends::{socket::client, tui};
use crate::home::Home;
use crate::{logs, protocol};
use clap::{Parser, Subcommand};
use std::io::IsTerminal;
use std::process::ExitCode;

/// A self-hosted AI agent: a model in a loop with tools, that asks before it changes anything.
///
/// With no command, it opens the terminal UI in the current directory.
#[derive(Parser)]
#[command(
    version,
    args_conflicts_with_subcommands = true,
    after_help = "Example:\n  export OPENAI_API_KEY=...\n  errand ask \"fix the failing test\""
)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Open this conversation, or start it under this name
    #[arg(short, long, value_name = "ID")]
    session: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Run one task in the current directory
    Ask(ask::Ask),
    /// Open the dashboard, with a link that signs your browser in
    Web(web::Web),
    /// List the questions that wait for you, or answer one
    Pending(manage::Pending),
    /// List, create and manage reminders and tasks that run by themselves
    Schedule(Box<schedule::Schedule>),
    /// List, follow or stop background commands, subagents and firings
    Jobs(schedule::Jobs),
    /// Connect a Telegram or Discord bot, and print the code that pairs you with it
    Pair(pair::Pair),
    /// Show whether the daemon runs, and with which models
    Status {
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Show what the models have cost, and what a request's tokens are spent on
    Usage(usage::Usage),
    /// Install, list or remove packs of tools
    #[command(subcommand)]
    Ext(ext::Ext),
    /// Manage the MCP servers whose tools Errand uses, or be one
    Mcp(mcp::Mcp),
    /// Stop the daemon; unfinished runs resume when it next starts
    Stop,
    #[command(hide = true)]
    Worker { job: crate::tools::worker::Job },
    /// Run the daemon in the foreground
    Serve {
        /// The form of log lines; RUST_LOG filters them
        #[arg(long, value_enum, default_value = "text")]
        log_format: logs::Format,
        #[arg(long, hide = true)]
        detached: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Exit {
    Done = 0,
    Failed = 1,
    /// A question is open, and there is no terminal to ask it on.
    Waiting = 3,
    /// Between a terminal and the daemon that it started: another has the home.
    HomeTaken = client::HOME_TAKEN as isize,
    Interrupted = 130,
}

#[derive(Debug, thiserror::Error)]
enum CliError {
    #[error(transparent)]
    Refused(#[from] protocol::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Other(String),
}

type Result<T> = std::result::Result<T, CliError>;

pub fn main() -> ExitCode {
    let Arguments { command, session } = Arguments::parse();
    let exit = command.map_or_else(|| converse(session), run).unwrap_or_else(|error| {
        screen::error(&error.to_string());
        Exit::Failed
    });
    ExitCode::from(exit as u8)
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// `errand` with no command.
fn converse(session: Option<String>) -> Result<Exit> {
    let is_dumb = std::env::var_os("TERM").is_some_and(|kind| kind == "dumb");
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() || is_dumb {
        return Err(CliError::Other(
            "the UI needs a full terminal. In a pipe or a script, use: errand ask \"TEXT\"".into(),
        ));
    }
    let (home, dir) = (Home::from_env()?, current_dir()?);
    match runtime()?.block_on(tui::run(&home, dir, session.map(Into::into))) {
        Ok(tui::Ending::Quit) => Ok(Exit::Done),
        Ok(tui::Ending::Signalled) => Ok(Exit::Interrupted),
        Err(error) => Err(CliError::Other(error.to_string())),
    }
}

fn current_dir() -> Result<std::path::PathBuf> {
    let unusable =
        |why: &dyn std::fmt::Display| CliError::Other(format!("cannot use the current directory: {why}"));
    let dir = std::env::current_dir().map_err(|error| unusable(&error))?;
    if dir.to_str().is_some() { Ok(dir) } else { Err(unusable(&"its name is not UTF-8")) }
}

fn run(command: Command) -> Result<Exit> {
    // It has no environment, and so no home.
    if let Command::Worker { job } = command {
        return Ok(job.serve().map(|()| Exit::Done)?);
    }
    let home = Home::from_env()?;
    match command {
        Command::Ask(ask) => {
            let task = ask.task()?;
            runtime()?.block_on(task.run(&home))
        }
        Command::Web(web) => runtime()?.block_on(web.run(&home)),
        Command::Pending(pending) => runtime()?.block_on(pending.run(&home)),
        Command::Status { json } => runtime()?.block_on(manage::status(&home, screen::Output::of(json))),
        Command::Schedule(schedule) => runtime()?.block_on(schedule.run(&home)),
        Command::Jobs(jobs) => runtime()?.block_on(jobs.run(&home)),
        Command::Pair(pair) => runtime()?.block_on(pair.run(&home)),
        Command::Usage(usage) => runtime()?.block_on(usage.run(&home)),
        Command::Ext(ext) => ext.run(&home),
        Command::Worker { .. } => unreachable!("it was served above"),
        Command::Mcp(mcp) => runtime()?.block_on(mcp.run(&home)),
        Command::Stop => runtime()?.block_on(manage::stop(&home)),
        Command::Serve { log_format, detached } => {
            let launch = if detached { Launch::Detached } else { Launch::Foreground };
            if detached {
                // Leaves the terminal's session, so that closing it does not hang the daemon up.
                let _ = rustix::process::setsid();
            }
            match daemon::serve(home, launch, log_format) {
                Ok(()) => Ok(Exit::Done),
                Err(StartError::AlreadyRunning(_)) if detached => Ok(Exit::HomeTaken),
                Err(error) => Err(CliError::Other(error.to_string())),
            }
        }
    }
}

/// Parses one of the API's words, such as `allow_all`, in any case and with a hyphen too.
fn word<T: serde::de::DeserializeOwned>(text: &str) -> std::result::Result<T, serde::de::value::Error> {
    T::deserialize(serde::de::value::StringDeserializer::new(text.to_lowercase().replace('-', "_")))
}
