//! The command line: arguments and exit codes. Only `serve` runs models and tools; the other
//! commands are clients of the daemon, or work on the files of Errand's home.

mod admin;
mod ask;
mod backup;
mod completions;
mod doctor;
mod ext;
mod follow;
mod history;
mod layout;
mod mcp;
mod pair;
mod pending;
mod piped;
mod prompt;
mod schedule;
mod screen;
mod serve;
mod service;
mod setup;
mod signals;
mod status;
mod usage;
mod web;

use crate::frontends::{socket::client, tui};
use crate::home::Home;
use crate::protocol;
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
    after_help = "Examples:\n  errand\n  errand setup\n  errand ask \"fix the failing test\""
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
    /// Choose a provider and a model, and connect a chat
    Setup(setup::Setup),
    /// Open the dashboard, with a link that signs your browser in
    Web(web::Web),
    /// List the questions that wait for you, or answer one
    Pending(pending::Pending),
    /// List, create and manage reminders and tasks that run by themselves
    Schedule(Box<schedule::Schedule>),
    /// List, follow or stop background commands, subagents and firings
    Jobs(schedule::Jobs),
    /// List the conversations, from every front end
    Sessions(history::Sessions),
    /// Put back the files that a run edited
    Undo(history::Undo),
    /// Connect a Telegram or Discord bot, and pair with it
    Pair(pair::Pair),
    /// Show whether the daemon runs, and with which models
    #[command(after_help = "Examples:\n  errand status\n  errand status --json")]
    Status {
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Check the whole installation, and say how to mend it
    Doctor(doctor::Doctor),
    /// Show what the models have cost, and what tokens are spent on
    Usage(usage::Usage),
    /// Install, list or remove packs of tools
    #[command(subcommand, after_help = "Examples:\n  errand ext add ./weather\n  errand ext list")]
    Ext(ext::Ext),
    /// Manage the MCP servers whose tools Errand uses, or be one
    Mcp(mcp::Mcp),
    /// Write all that Errand keeps to one file
    Backup(backup::Backup),
    /// Put a backup in place of what Errand keeps now
    Restore(backup::Restore),
    /// Run the daemon as a systemd or launchd user service
    Service(service::Service),
    /// Print the script that completes these commands in a shell
    Completions(completions::Completions),
    /// Stop the daemon; unfinished runs resume when it next starts
    #[command(after_help = "Example:\n  errand stop")]
    Stop,
    #[command(hide = true)]
    Worker { job: crate::tools::worker::Job },
    /// Run the daemon in the foreground
    Serve(serve::Serve),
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
    #[error(transparent)]
    Config(#[from] crate::config::ConfigError),
    #[error("{0}")]
    Other(String),
}

type Result<T> = std::result::Result<T, CliError>;

fn unexpected(frame: &protocol::socket::Frame) -> CliError {
    CliError::Other(format!("the daemon gave an unexpected reply: {frame:?}"))
}

/// The whole tree of commands and options.
pub fn command() -> clap::Command {
    <Arguments as clap::CommandFactory>::command()
}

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
    let runtime = runtime()?;
    match runtime.block_on(setup::if_needed(&home))? {
        Exit::Done => {}
        left => return Ok(left),
    }
    match runtime.block_on(tui::run(&home, dir, session.map(Into::into))) {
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
    // These need no home, and a worker has no environment to find one by.
    let command = match command {
        Command::Worker { job } => return Ok(job.serve().map(|()| Exit::Done)?),
        Command::Completions(completions) => return Ok(completions.run()),
        command => command,
    };
    let home = Home::from_env()?;
    match command {
        Command::Ask(ask) => {
            let task = ask.task()?;
            runtime()?.block_on(task.run(&home))
        }
        Command::Web(web) => runtime()?.block_on(web.run(&home)),
        Command::Pending(pending) => runtime()?.block_on(pending.run(&home)),
        Command::Status { json } => runtime()?.block_on(status::status(&home, screen::Output::of(json))),
        Command::Schedule(schedule) => runtime()?.block_on(schedule.run(&home)),
        Command::Jobs(jobs) => runtime()?.block_on(jobs.run(&home)),
        Command::Pair(pair) => runtime()?.block_on(pair.run(&home)),
        Command::Usage(usage) => runtime()?.block_on(usage.run(&home)),
        Command::Ext(ext) => ext.run(&home),
        Command::Setup(setup) => runtime()?.block_on(setup.run(&home)),
        Command::Sessions(sessions) => runtime()?.block_on(sessions.run(&home)),
        Command::Undo(undo) => runtime()?.block_on(undo.run(&home)),
        Command::Doctor(doctor) => runtime()?.block_on(doctor.run(&home)),
        Command::Backup(backup) => backup.run(&home),
        Command::Restore(restore) => restore.run(&home),
        Command::Service(service) => runtime()?.block_on(service.run(&home)),
        Command::Worker { .. } | Command::Completions(_) => unreachable!("it was served above"),
        Command::Mcp(mcp) => runtime()?.block_on(mcp.run(&home)),
        Command::Stop => runtime()?.block_on(status::stop(&home)),
        Command::Serve(serve) => serve.run(&home),
    }
}

/// Parses one of the API's words, such as `allow_all`, in any case and with a hyphen too.
fn word<T: serde::de::DeserializeOwned>(text: &str) -> std::result::Result<T, serde::de::value::Error> {
    T::deserialize(serde::de::value::StringDeserializer::new(text.to_lowercase().replace('-', "_")))
}
