//! `errand schedule` and `errand jobs`.

use super::client::Client;
use super::{Exit, Result, screen, unexpected};
use crate::engine::schedule::words;
use crate::home::Home;
use crate::protocol::socket::{Frame, Request};
use crate::protocol::{ScheduleAction, ScheduleDraft, WorkReply, WorkRequest};
use std::path::PathBuf;

const SCHEDULE_EXAMPLES: &str = "Examples:
  errand schedule add --at \"in 2h\" --reminder \"Take the bread out\"
  errand schedule add --cron \"0 8 * * MON-FRI\" \"Read https://example.com/news and tell me what changed\"
  errand schedule add --cron \"*/10 * * * *\" --check \"grep ERROR app.log\" \"Explain these errors\"
  errand schedule show 3fa9c2

Schedules fire while the daemon runs. Results go to the chat named by --chat, or else wait as unread.";

#[derive(clap::Args)]
#[command(after_help = SCHEDULE_EXAMPLES)]
pub struct Schedule {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print the reply as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the schedules, the newest first (the default)
    #[command(after_help = "Example:\n  errand schedule list --json")]
    List,
    /// Show one with its next firings and last results
    #[command(after_help = "Example:\n  errand schedule show 3fa9c2")]
    Show { id: String },
    /// Create one, to work in the current directory
    #[command(after_help = SCHEDULE_EXAMPLES)]
    Add {
        #[command(flatten)]
        terms: Terms,
        /// The session that results join; default: the chat's, else a new one
        #[arg(long)]
        session: Option<String>,
        /// Push results to this paired chat, such as tg-1234
        #[arg(long)]
        chat: Option<String>,
    },
    /// Change what is given, and keep the rest
    #[command(after_help = "Example:\n  errand schedule change 3fa9c2 --cron \"30 7 * * *\"")]
    Change {
        id: String,
        #[command(flatten)]
        terms: Terms,
    },
    /// Fire no more until it is resumed
    #[command(after_help = "Example:\n  errand schedule pause 3fa9c2")]
    Pause { id: String },
    /// Fire again, from now on
    #[command(after_help = "Example:\n  errand schedule resume 3fa9c2")]
    Resume { id: String },
    /// Fire once now, out of turn
    #[command(after_help = "Example:\n  errand schedule run 3fa9c2")]
    Run { id: String },
    /// Remove one with its history
    #[command(after_help = "Example:\n  errand schedule remove 3fa9c2")]
    Remove { id: String },
}

#[derive(clap::Args)]
struct Terms {
    /// What the model is to do; a firing sees only this and its previous result
    task: Option<String>,
    /// In place of a task: send this text, with no model call
    #[arg(long, value_name = "TEXT", conflicts_with = "task")]
    reminder: Option<String>,
    /// Repeat by this line: minute, hour, day, month, weekday
    #[arg(long, value_name = "LINE")]
    cron: Option<String>,
    /// Fire once: "in 2h", "17:30", "tomorrow 8:00" or "2027-03-01 09:00"
    #[arg(long, value_name = "TIME", conflicts_with = "cron")]
    at: Option<String>,
    /// An IANA zone; default: `timezone` in config.toml, else the machine's
    #[arg(long)]
    zone: Option<String>,
    /// Its name in lists and results
    #[arg(long)]
    title: Option<String>,
    /// A shell line that runs first, in the sandbox; if it prints nothing, the firing ends there
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// Tools that it may use unasked, such as run_command,edit_file
    #[arg(long, value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// Hosts that it may reach, besides those of URLs in the task
    #[arg(long, value_delimiter = ',')]
    hosts: Option<Vec<String>>,
    /// Stored secrets that http_request may send to those hosts
    #[arg(long, value_delimiter = ',')]
    secrets: Option<Vec<String>>,
    /// Give the check and commands network
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    network: Option<bool>,
    /// The most dollars for one firing; default 1
    #[arg(long, value_name = "DOLLARS")]
    budget_usd: Option<f64>,
    /// The most tokens for one firing; default 1000000
    #[arg(long, value_name = "TOKENS")]
    budget_tokens: Option<u64>,
    /// Work in this directory
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Use this model, as provider/model
    #[arg(long)]
    model: Option<String>,
}

impl Terms {
    fn draft(self) -> Result<ScheduleDraft> {
        Ok(ScheduleDraft {
            task: self.task,
            reminder: self.reminder,
            cron: self.cron,
            at: self.at,
            zone: self.zone,
            title: self.title,
            check: self.check,
            tools: self.tools,
            hosts: self.hosts,
            secrets: self.secrets,
            network: self.network,
            budget_usd: self.budget_usd,
            budget_tokens: self.budget_tokens,
            work_dir: self.dir.map(std::path::absolute).transpose()?,
            model: self.model.map(Into::into),
            ..ScheduleDraft::default()
        })
    }
}

impl Schedule {
    pub async fn run(self, home: &Home) -> Result<Exit> {
        let request = match self.action.unwrap_or(Action::List) {
            Action::List => WorkRequest::Schedules { limit: usize::MAX },
            Action::Show { id } => WorkRequest::Show(id),
            Action::Add { mut terms, session, chat } => {
                terms.dir.get_or_insert(".".into());
                let (session_id, chat) = (session.map(Into::into), chat.map(Into::into));
                WorkRequest::Create(ScheduleDraft { session_id, chat, ..terms.draft()? }.into())
            }
            Action::Change { id, terms } => WorkRequest::Change(id, terms.draft()?.into()),
            Action::Pause { id } => WorkRequest::Act(id, ScheduleAction::Pause),
            Action::Resume { id } => WorkRequest::Act(id, ScheduleAction::Resume),
            Action::Run { id } => WorkRequest::Act(id, ScheduleAction::Run),
            Action::Remove { id } => WorkRequest::Act(id, ScheduleAction::Remove),
        };
        ask(home, request, screen::Output::of(self.json)).await
    }
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  errand jobs\n  errand jobs tail 5be0417c\n  errand jobs stop 5be0417c")]
pub struct Jobs {
    #[command(subcommand)]
    action: Option<JobAction>,
    /// Print the reply as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum JobAction {
    /// List the background commands, subagents and firings that are running (the default)
    #[command(after_help = "Example:\n  errand jobs list --json")]
    List,
    /// Show a command's last output, or the last steps of a subagent or a firing
    #[command(after_help = "Example:\n  errand jobs tail 5be0417c")]
    Tail { id: String },
    /// Stop one, with all its processes
    #[command(after_help = "Example:\n  errand jobs stop 5be0417c")]
    Stop { id: String },
}

impl Jobs {
    pub async fn run(self, home: &Home) -> Result<Exit> {
        let request = match self.action.unwrap_or(JobAction::List) {
            JobAction::List => WorkRequest::Jobs,
            JobAction::Tail { id } => WorkRequest::Tail(id),
            JobAction::Stop { id } => WorkRequest::Stop(id),
        };
        ask(home, request, screen::Output::of(self.json)).await
    }
}

async fn ask(home: &Home, request: WorkRequest, output: screen::Output) -> Result<Exit> {
    let reply = match Client::connect_or_start(home).await?.call(&Request::Work(request)).await? {
        Frame::Work(reply) => *reply,
        other => return Err(unexpected(&other)),
    };
    match (output, reply) {
        (screen::Output::Text, reply) => screen::print(&words::plain(&words::reply(
            &reply,
            &jiff::tz::TimeZone::system(),
            crate::actors::now(),
        ))),
        (_, WorkReply::Schedules { schedules, .. }) => screen::print_json(&schedules),
        (_, WorkReply::Shown { schedule, firings, .. }) => {
            screen::print_json(&serde_json::json!({"schedule": schedule, "firings": firings}))
        }
        (_, WorkReply::Saved { schedule, .. } | WorkReply::Acted(schedule, _)) => {
            screen::print_json(&schedule)
        }
        (_, WorkReply::Jobs(jobs)) => screen::print_json(&jobs),
        (_, WorkReply::Tail(tail)) => screen::print_json(&tail),
        (_, WorkReply::Stopped(work)) => screen::print_json(&work),
    }
    Ok(Exit::Done)
}
