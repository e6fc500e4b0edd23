//! `errand sessions` and `errand undo`.

use super::client::Client;
use super::layout::{local_time, table};
use super::{CliError, Exit, Result, screen};
use crate::home::Home;
use crate::protocol::{AdminRequest, SessionView, StandingEdits, dollars};
use crate::text;
use std::path::Path;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  errand sessions
  errand sessions --limit 200 --json

`errand ask --session ID` carries one on.")]
pub struct Sessions {
    /// How many to list, the most recently used first
    #[arg(short = 'n', long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: u32,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
}

impl Sessions {
    pub async fn run(self, home: &Home) -> Result<Exit> {
        let request = AdminRequest::Sessions { limit: self.limit as usize };
        let sessions: Vec<SessionView> = Client::connect_or_start(home).await?.admin(request).await?;
        if self.json {
            screen::print_json(&serde_json::json!({"sessions": sessions}));
        } else if sessions.is_empty() {
            screen::print("There are no conversations yet.\n");
        } else {
            let heading = ["Id", "Last used", "State", "Cost", "Title"].map(String::from);
            let rows: Vec<_> = [heading].into_iter().chain(sessions.iter().map(row)).collect();
            screen::print(&table(&rows, rows[0].len()));
        }
        Ok(Exit::Done)
    }
}

fn row(session: &SessionView) -> [String; 5] {
    let state = match (session.waiting, &session.run_id) {
        (true, _) => "waiting",
        (false, Some(_)) => "running",
        (false, None) => "idle",
    };
    [
        text::printable_line(session.id.as_str()),
        local_time(session.updated_at),
        state.into(),
        session.cost_usd.map_or("-".into(), dollars),
        text::printable_line(&session.title),
    ]
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  errand undo
  errand undo --list
  errand undo rc0963df1a304af396080

It covers edits, and not what commands did. If a file has been changed since, nothing is undone.")]
pub struct Undo {
    /// The run's id [default: the latest that edited a file in this directory, or below it]
    #[arg(conflicts_with = "list")]
    run: Option<String>,
    /// List the runs that could be undone here, newest first
    #[arg(long)]
    list: bool,
    /// Print the list, or what was undone, as JSON
    #[arg(long)]
    json: bool,
}

impl Undo {
    pub async fn run(self, home: &Home) -> Result<Exit> {
        let here = super::current_dir()?;
        let (mut client, dir) = (Client::connect_or_start(home).await?, here.clone());
        if self.list {
            match client.admin::<Vec<StandingEdits>>(AdminRequest::Edits { dir }).await? {
                edits if self.json => screen::print_json(&serde_json::json!({"edits": edits})),
                edits if edits.is_empty() => screen::print("No run has edits to undo here.\n"),
                edits => edits.iter().for_each(|edits| screen::print(&describe(edits, &here))),
            }
            return Ok(Exit::Done);
        }
        let nothing = match &self.run {
            Some(run) => format!("run {run} edited no file, or its edits are undone already"),
            None => format!("no run has edits to undo in {}", here.display()),
        };
        let request = AdminRequest::Undo { dir, run: self.run.map(|run| run.trim().into()) };
        match client.admin::<Option<StandingEdits>>(request).await?.ok_or(CliError::Other(nothing))? {
            undone if self.json => screen::print_json(&undone),
            undone => screen::print(&format!("Undid {}", describe(&undone, &here))),
        }
        Ok(Exit::Done)
    }
}

fn describe(StandingEdits { run_id, title, at, paths, .. }: &StandingEdits, here: &Path) -> String {
    let name = |path: &Path| text::printable_line(&path.strip_prefix(here).unwrap_or(path).to_string_lossy());
    let files: String = paths.iter().map(|path| format!("  {}\n", name(path))).collect();
    format!("{run_id} ({}, in {title:?})\n{files}", local_time(*at))
}
